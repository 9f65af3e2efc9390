"""Indexes whose last level is time, and whose other levels, if there are any, name a site."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.names import number_sites

_MOST_NAMED = 10


def times_of(index: pd.Index) -> pd.Index:
    """The distinct stamps, in order."""
    return index.unique(-1).sort_values()


def sites_of(index: pd.Index) -> list[Hashable]:
    """The distinct sites, in the order in which they first occur. A single series has the site None."""
    return number_sites(index)[1].tolist()


def is_at(index: pd.Index, sites: list[Hashable]) -> np.ndarray:
    """Which rows belong to these sites."""
    numbers, labels = number_sites(index)
    wanted = set(sites)
    return np.array([site in wanted for site in labels], bool)[numbers]


def drop_site_levels(table: Any) -> Any:
    """A frame, series or index of one site, on time alone."""
    return table.droplevel(list(range(getattr(table, "index", table).nlevels - 1)))


def split_by_site(values: Any, index: pd.Index) -> np.ndarray:
    """Values on an index that has every stamp at every site, as [site, time, ...]."""
    values = np.asarray(values)
    n_times = len(index.unique(-1) if index.nlevels > 1 else index)
    return values.reshape(-1, n_times, *values.shape[1:])


def forward_fill(table: Any) -> Any:
    """A frame or series with each site's last value carried into its gaps."""
    return table.groupby(number_sites(table.index)[0]).ffill() if table.index.nlevels > 1 else table.ffill()


def plain_name(label: Hashable) -> str:
    """A label in words. That of a site in a hierarchy is a tuple."""
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def name_sites(sites: Sequence[Hashable]) -> str:
    """The first few names, for a message."""
    rest = len(sites) - _MOST_NAMED
    return ", ".join(map(repr, sites[:_MOST_NAMED])) + (f" and {rest:,} more" if rest > 0 else "")


def cutoff_index(index: pd.Index, cutoffs: np.ndarray) -> pd.Index:
    """The index of a result's frames, if every site were forecast from each of these rows of its y."""
    labels = index[split_by_site(np.arange(len(index)), index)[:, cutoffs].ravel()]
    labels = labels.set_names([*index.names[:-1], "cutoff"])
    return labels.remove_unused_levels() if labels.nlevels > 1 else labels


def lead_columns(outputs: Any, leads: Any, name: str = "alpha") -> pd.MultiIndex:
    """The columns of a frame with several outputs, such as quantiles, at each lead."""
    return pd.MultiIndex.from_product([outputs, leads], names=[name, "lead"])


def to_frame(values: np.ndarray, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """Values [cutoff, site, lead, output] with rows on (site, cutoff), and columns on (output, lead)."""
    return pd.DataFrame(values.transpose(1, 0, 3, 2).reshape(len(index), -1), index, columns, float)
