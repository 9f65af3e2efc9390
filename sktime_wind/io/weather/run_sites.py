"""The runs that `align_runs` is given: checked, sorted, and matched to the sites of an index."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from ...data.frames import naming_site
from .keys import ISSUE, SITE, VALID

_TIMES = [ISSUE, VALID]


class SiteRuns(NamedTuple):
    """One site's runs, sorted by issue time and then by valid time, both in nanoseconds."""

    issued: np.ndarray
    valid: np.ndarray
    table: pd.DataFrame
    positions: np.ndarray  # of the site's rows in the result


def runs_by_site(runs: pd.DataFrame | pd.Series, index: pd.Index) -> tuple[pd.Index, list[SiteRuns]]:
    """The index of the result, and the runs for each of its sites. Runs that name no site serve them all."""
    table = _set_run_index(runs, index.names[:-1])
    names = table.index.names[:-2]
    tables = _split_by_site(table) if names else {}
    if names and index.nlevels == 1:
        index = pd.concat(dict.fromkeys(tables, index.to_series()), names=[SITE, index.name]).index
    rows = _rows_by_site(index, names)
    if absent := [site for site in rows if names and site not in tables]:
        raise ValueError(f"runs has no row for the site {absent[0]!r}. Add its runs, or drop it from index.")
    has_zone = getattr(index[:1].get_level_values(-1), "tz", None) is not None
    sites = []
    for site, positions in rows.items():
        with naming_site(site):
            sites.append(_sorted_runs(tables.get(site, table), has_zone, positions))
    return index, sites


def _rows_by_site(index: pd.Index, names: list[Hashable]) -> dict[Hashable, np.ndarray]:
    """The positions of each site's rows. The site of a single series is None."""
    if index.nlevels == 1:
        return {None: np.arange(len(index))}
    levels = list(range(index.nlevels - 1))
    if names and set(names) <= set(index.names[:-1]):
        levels = [index.names.index(name) for name in names]
    elif names and len(levels) > 1:
        raise ValueError(f"runs must name their sites by some of the index's levels, {index.names[:-1]}.")
    rows = pd.Series(0, index).groupby(level=levels if len(levels) > 1 else levels[0], observed=True).indices
    if sum(map(len, rows.values())) < len(index):
        raise ValueError("index has a row with no site. Drop it.")
    return rows


def _set_run_index(runs: pd.DataFrame | pd.Series, site_names: list[Hashable]) -> pd.DataFrame:
    """The variables, on the levels of the site if there are any, then the issue and the valid time."""
    if not isinstance(runs, pd.DataFrame | pd.Series):
        raise TypeError(f"runs must be a pandas DataFrame, not {type(runs).__name__}.")
    table = pd.DataFrame(runs)
    labels = {*table.columns, *table.index.names} - {None}
    sites = [name for name in site_names if name in labels]
    if not sites and SITE in labels:
        sites = [SITE]
    if set(_TIMES) <= labels:
        levels = [name for name in [*sites, *_TIMES] if name not in table.columns]
        table = (table.reset_index(levels) if levels else table).set_index([*sites, *_TIMES])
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


def _split_by_site(table: pd.DataFrame) -> dict[Hashable, pd.DataFrame]:
    if any((codes < 0).any() for codes in table.index.codes[:-2]):
        raise ValueError("runs has a row with no site. Drop it.")
    levels = list(range(table.index.nlevels - 2))
    groups = table.groupby(level=levels if len(levels) > 1 else 0, observed=True)
    return {site: group.droplevel(levels) for site, group in groups}


def _sorted_runs(table: pd.DataFrame, has_zone: bool, positions: np.ndarray) -> SiteRuns:
    times = [table.index.get_level_values(level) for level in (0, 1)]
    for name, level in zip(_TIMES, times, strict=True):
        if not is_datetime64_any_dtype(level) or level.hasnans:
            raise ValueError(f"Every {name} of runs must be a date. Convert them with pd.to_datetime.")
        if (level.tz is not None) != has_zone:
            raise ValueError(
                f"Only one of the index and the {name} of runs has a time zone. Give the other its "
                "own with tz_localize; weather runs are usually in UTC."
            )
    issued, valid = map(to_nanoseconds, times)
    if (valid < issued).any() and not (valid > issued).any():
        raise ValueError("Every valid time of runs precedes its issue time. Put the issue time first.")
    if not table.index.is_unique:
        issue, target = table.index[table.index.duplicated()][0]
        raise ValueError(
            f"The run of {issue} has several rows for {target}. Keep one member, and name sites in a "
            "column 'site'."
        )
    for variable, column in table.items():
        if not is_numeric_dtype(column):
            raise TypeError(f"The column {variable!r} of runs is not numeric. Convert it or drop it.")
        if len(infinite := column.index[column.isin([np.inf, -np.inf])]):
            raise ValueError(f"{variable!r} is infinite in the run of {infinite[0][0]}. Make it NaN.")
    order = np.lexsort((valid, issued))
    return SiteRuns(issued[order], valid[order], table.iloc[order].astype(float), positions)


def to_nanoseconds(index: pd.Index) -> np.ndarray:
    """Stamps, or the starts of periods, since 1970."""
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return dates.as_unit("ns").asi8
