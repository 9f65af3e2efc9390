"""Indexes whose last level is time, and whose other levels, if there are any, name a site."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

_MOST_NAMED = 10


def site_time_index(sites: pd.Index, times: pd.Index) -> pd.MultiIndex:
    """Every time at every site, site by site. The level of time keeps its freq, which sktime needs."""
    nested = pd.MultiIndex.from_arrays([sites.get_level_values(level) for level in range(sites.nlevels)])
    codes = [np.repeat(level, len(times)) for level in nested.codes]
    return pd.MultiIndex(
        [*nested.levels, times],
        [*codes, np.tile(np.arange(len(times)), len(sites))],
        names=[*sites.names, times.name],
        verify_integrity=False,
    )


def times_of(index: pd.Index) -> pd.Index:
    """The distinct stamps, in order."""
    return index.unique(-1).sort_values()


def number_sites(index: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Each row's site as a number, and the site of each number, in the order in which they first occur."""
    if index.nlevels == 1:
        return np.zeros(len(index), int), pd.Index([None])
    combined = np.ravel_multi_index(index.codes[:-1], index.levshape[:-1])
    numbers = pd.factorize(combined)[0]
    return numbers, index[np.unique(numbers, return_index=True)[1]].droplevel(-1)


def is_at(index: pd.Index, sites: list[Hashable]) -> np.ndarray:
    """Which rows belong to these sites."""
    numbers, labels = number_sites(index)
    wanted = set(sites)
    return np.array([site in wanted for site in labels], bool)[numbers]


def plain_name(label: Hashable) -> str:
    """A label in words. That of a site in a hierarchy is a tuple."""
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def name_sites(sites: pd.Index) -> str:
    """The first few names, for a message."""
    rest = len(sites) - _MOST_NAMED
    return ", ".join(map(repr, sites[:_MOST_NAMED].tolist())) + (f" and {rest:,} more" if rest > 0 else "")
