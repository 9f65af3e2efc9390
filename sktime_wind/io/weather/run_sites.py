"""The runs that `align_runs` is given: checked, sorted, and matched to the sites of an index."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from ...data import tally
from ...data.frames import naming_site
from ...data.intake import REPEATED
from ...data.names import as_known
from ...data.ranges import ABSURD, Ranges, is_usual_code
from ...data.tally import Fault, Problem
from .keys import ISSUE, SITE, VALID

_TIMES = [ISSUE, VALID]
_UNPLACED = Problem("Rows with no site or no time are set aside")


class SiteRuns(NamedTuple):
    """One site's runs, sorted by issue time and then by valid time, both in nanoseconds."""

    issued: np.ndarray
    valid: np.ndarray
    table: pd.DataFrame
    positions: np.ndarray  # of the site's rows in the result


@tally.one_warning()
def runs_by_site(runs: pd.DataFrame | pd.Series, index: pd.Index) -> tuple[pd.Index, list[SiteRuns]]:
    """The index of the result, and the runs for each of its sites. Runs that name no site serve them all."""
    table = _set_run_index(runs, index.names[:-1])
    names = table.index.names[:-2]
    if names and index.nlevels == 1:
        stamps = dict.fromkeys(_split_by_site(table), index.to_series())
        index = pd.concat(stamps, names=[SITE, index.name]).index
    rows = _rows_by_site(index, names)
    tables = _split_by_site(table, rows) if names else dict.fromkeys(rows, table)
    has_zone = getattr(index[:1].get_level_values(-1), "tz", None) is not None
    sites, errors = [], {}
    for site, positions in rows.items():
        try:
            if site not in tables:
                raise ValueError("runs has no row for it.")
            sites.append(_sorted_runs(tables[site], site if names else None, has_zone, positions))
        except (TypeError, ValueError) as error:
            errors[site] = error
            tally.report_one(site, "runs", Problem("No usable runs, so the weather is NaN", str(error)))
    if not sites:
        with naming_site(site := next(iter(errors))):
            raise errors[site]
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


def _split_by_site(table: pd.DataFrame, known: Collection[Hashable] = ()) -> dict[Hashable, pd.DataFrame]:
    levels = list(range(table.index.nlevels - 2))
    if any((codes < 0).any() for codes in table.index.codes[:-2]):
        tally.report_one(None, "runs", _UNPLACED)
    groups = dict(iter(table.groupby(level=levels if len(levels) > 1 else 0, observed=True)))
    by_site: dict[Hashable, list[pd.DataFrame]] = {}
    for site, group in zip(as_known(groups, known), groups.values(), strict=True):
        by_site.setdefault(site, []).append(group.droplevel(levels))
    return {site: pd.concat(parts) for site, parts in by_site.items()}


def _sorted_runs(table: pd.DataFrame, site: Hashable, has_zone: bool, positions: np.ndarray) -> SiteRuns:
    if 0 < (is_placed := np.all([codes >= 0 for codes in table.index.codes], 0)).sum() < len(table):
        tally.report_one(site, "runs", _UNPLACED)
        table = table[is_placed]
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
    table = _true_values(table, site)
    if not table.index.is_unique:
        table = _one_row_for_each_time(table, site)
        issued, valid = (to_nanoseconds(table.index.get_level_values(level)) for level in (0, 1))
    order = np.lexsort((valid, issued))
    return SiteRuns(issued[order], valid[order], table.iloc[order], positions)


def _true_values(table: pd.DataFrame, site: Hashable) -> pd.DataFrame:
    """Floats, less text and codes: interpolation would turn a code into a likely value."""
    values = np.empty(table.shape)
    for place, (variable, column) in enumerate(table.items()):
        values[:, place] = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if column.dtype.kind in "Mm" or (np.isnan(values[:, place]).all() and column.notna().any()):
            raise TypeError(f"The column {variable!r} of runs is not numeric. Convert it or drop it.")
    if (is_false := is_usual_code(values)).any():
        is_false &= Ranges.learn(values, list(table)).impossible(values)
    is_false |= table.notna().to_numpy() & ~(np.abs(values) < ABSURD)
    numbers = pd.DataFrame(values, table.index, table.columns)
    return _masked(numbers, is_false, site, tally.IMPOSSIBLE)


def _one_row_for_each_time(table: pd.DataFrame, site: Hashable) -> pd.DataFrame:
    by_time = table.groupby(level=[0, 1])
    differs = by_time.nunique() > 1
    if differs.any(axis=1).mean() > 0.5:
        issue, target = differs.any(axis=1).idxmax()
        raise ValueError(
            f"The run of {issue} has several rows for {target}. Keep one member, and name sites in a "
            "column 'site'."
        )
    return _masked(by_time.first(), differs.to_numpy(), site, REPEATED._replace(remedy=""))


def _masked(table: pd.DataFrame, is_bad: np.ndarray, site: Hashable, problem: Problem) -> pd.DataFrame:
    for place in np.flatnonzero(is_bad.any(0)):
        values = table.iloc[is_bad[:, place], place].droplevel(0)
        tally.report({Fault(site, f"{table.columns[place]!r} of runs", problem): values})
    return table.mask(is_bad) if is_bad.any() else table


def to_nanoseconds(index: pd.Index) -> np.ndarray:
    """Stamps, or the starts of periods, since 1970."""
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return dates.as_unit("ns").asi8
