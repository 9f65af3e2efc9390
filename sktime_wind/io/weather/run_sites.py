"""Which weather runs belong to which rows of a fleet's index."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

TIMES = ["issue_time", "valid_time"]
_SITE = "site"


class SiteRuns(NamedTuple):
    """One site's runs, and its rows."""

    site: Hashable  # None for a single series
    runs: pd.DataFrame  # on (issue time, valid time)
    places: np.ndarray  # in the index of the result


def runs_by_site(runs: pd.DataFrame | pd.Series, index: pd.Index) -> tuple[pd.Index, list[SiteRuns]]:
    """The index of the result, and the runs for each of its sites. Runs that name no site serve them all."""
    table = _indexed(runs, index.names[:-1])
    names = table.index.names[:-2]
    by_site = _split(table) if names else {}
    if index.nlevels == 1:
        if not names:
            return index, [SiteRuns(None, table, np.arange(len(index)))]
        index = pd.concat({site: index.to_series() for site in by_site}, names=[_SITE, index.name]).index
    levels = list(range(index.nlevels - 1))
    if names and set(names) <= set(index.names[:-1]) - {None}:
        levels = [index.names.index(name) for name in names]
    elif names and len(levels) > 1:
        raise ValueError(f"runs must name their sites by some of the index's levels, {index.names[:-1]}.")
    places = (
        pd.Series(0, index).groupby(level=levels if len(levels) > 1 else levels[0], observed=True).indices
    )
    if sum(map(len, places.values())) < len(index):
        raise ValueError("index has a row with no site. Drop it.")
    if absent := [site for site in places if names and site not in by_site]:
        raise ValueError(f"runs has no row for the site {absent[0]!r}. Add its runs, or drop it from index.")
    return index, [SiteRuns(site, by_site.get(site, table), own) for site, own in places.items()]


def _indexed(runs: pd.DataFrame | pd.Series, site_names: list[Hashable]) -> pd.DataFrame:
    """The variables, on the levels of the site if there are any, then the issue and the valid time."""
    if not isinstance(runs, pd.DataFrame | pd.Series):
        raise TypeError(f"runs must be a pandas DataFrame, not {type(runs).__name__}.")
    table = pd.DataFrame(runs)
    labels = {*table.columns, *table.index.names} - {None}
    sites = [name for name in site_names if name in labels] or [_SITE] * (_SITE in labels)
    if set(TIMES) <= labels:
        levels = [name for name in [*sites, *TIMES] if name not in table.columns]
        table = (table.reset_index(levels) if levels else table).set_index([*sites, *TIMES])
    elif sites:
        if columns := [name for name in sites if name not in table.index.names]:
            table = table.set_index(columns, append=True)
        first = [table.index.names.index(name) for name in sites]
        rest = [level for level in range(table.index.nlevels) if level not in first]
        table = table.reorder_levels([*first, *rest]) if rest else table
    if table.index.nlevels != len(sites) + 2:
        raise ValueError(
            "runs needs an issue time and a valid time: two index levels, or columns named issue_time "
            "and valid_time. For other names, pass runs.set_index([issue_column, valid_column]). A fleet's "
            "also need a column or level named site, or named as in index."
        )
    if table.empty or not table.columns.is_unique:
        raise ValueError("runs needs at least one row and one variable, and no column name twice.")
    return table


def _split(table: pd.DataFrame) -> dict[Hashable, pd.DataFrame]:
    if any((codes < 0).any() for codes in table.index.codes[:-2]):
        raise ValueError("runs has a row with no site. Drop it.")
    levels = list(range(table.index.nlevels - 2))
    groups = table.groupby(level=levels if len(levels) > 1 else 0, observed=True)
    return {site: group.droplevel(levels) for site, group in groups}
