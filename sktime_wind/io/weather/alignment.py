"""Weather forecasts as they were known at each stamp."""

from collections.abc import Collection, Hashable
from datetime import timedelta

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from pandas.tseries.frequencies import to_offset

from ...checks import check_integer, to_duration
from ...data.frames import check_unique, naming_site
from ...data.quantities import ANGLES, quantity, turn
from ...data.run_columns import run_column
from ...data.timegrid import MAX_ROWS, TimeGrid
from .run_ages import LONGEST_DAY, ages_at, warn_of_stale_runs
from .run_sites import TIMES, SiteRuns, runs_by_site

MAX_VALUES = 250_000_000
_ROWS_THAT_SHOW_A_STEP = 12
_FIXED_STEP = (pd.offsets.Tick, pd.offsets.Day)

SortedRuns = tuple[np.ndarray, np.ndarray, pd.DataFrame]


def align_runs(
    runs: pd.DataFrame | pd.Series,
    index: pd.DatetimeIndex | pd.PeriodIndex | pd.MultiIndex,
    delay: str | timedelta,
    horizon: int | None = None,
    directions: Collection[Hashable] | None = None,
    freq: str | timedelta | pd.DateOffset | None = None,
    max_age: str | timedelta | None = None,
) -> pd.DataFrame:
    """Lay weather runs out on y's index, so that each row holds only what was published by then.

    Row t of the column ``"speed[t+13]"`` is the newest forecast of ``speed`` for 13 steps after t that
    was published by t. Where the newest run is empty or does not reach, the one before it stands in,
    and so on; where none does, the value is NaN. A run coarser than the index is interpolated linearly
    between its own valid times, but never over a hole in it.

    Parameters
    ----------
    runs : pd.DataFrame or pd.Series
        One numeric column per variable. The times are two index levels, issue time first, or are named
        ``issue_time`` and ``valid_time``, as columns or levels. A fleet's runs also have a column or level
        named ``site``, or named as in `index`; without one, they serve every site.
    index : pd.DatetimeIndex, pd.PeriodIndex, or pd.MultiIndex of (site, time)
        The index of y. It and the runs both have a time zone, not necessarily the same, or neither has.
        With a fleet's runs, an index of time alone is repeated for each of their sites.
    delay : str or timedelta
        Time from a run's issue time until you have it, such as ``"5h"``. It has no default, because
        too short a delay lets a backtest see the future.
    horizon : int, optional
        The largest lead, in steps of the index. By default, as far as any run reaches.
    directions : collection of column names, optional
        Variables in degrees, which are interpolated the short way round. By default, those named so.
    freq : str, timedelta or offset, optional
        The step of y, in which leads are counted. Give it in service: a few new rows do not show their step.
    max_age : str or timedelta, optional
        Rows whose `run_age` is above this get a `StaleRunWarning`. The default is `delay` plus 25 hours.

    Returns
    -------
    pd.DataFrame
        On `index`, or for a fleet on (site, time), a column for each variable and each lead from 0 to
        `horizon`; at most 250 million values. Lead 0 is the variable's history. The neural forecasters
        know these columns by name.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind import align_runs
    >>> hours = pd.date_range("2024-03-01", periods=4, freq="h")
    >>> runs = pd.DataFrame(
    ...     {"issue_time": hours[[0, 0, 1, 1]], "valid_time": hours[[1, 3, 2, 3]], "speed": [5, 7, 8, 9]}
    ... )
    >>> align_runs(runs, hours[:3], delay="1h", horizon=1)
                         speed[t+0]  speed[t+1]
    2024-03-01 00:00:00         NaN         NaN
    2024-03-01 01:00:00         5.0         6.0
    2024-03-01 02:00:00         8.0         9.0
    """
    wait = to_duration("delay", delay).value
    oldest = pd.Timedelta(wait) + LONGEST_DAY if max_age is None else to_duration("max_age", max_age)
    times = _checked_times(index)
    index, sites = runs_by_site(runs, index)
    sorted_runs = _sorted_by_site(sites, times)
    spacings = [np.diff(valid)[np.diff(issued) == 0] for issued, valid, _ in sorted_runs]
    time_grid, variables = _time_grid(times, freq, np.concatenate(spacings)), sites[0].runs.columns
    angles = _angles(variables, directions)
    if horizon is None:
        reach = max((valid - issued).max() for issued, valid, _ in sorted_runs)
        horizon = max(int(reach - wait) // time_grid.step.nanos, 0)
    check_integer("horizon", horizon, 0)
    width = horizon + 1
    if len(index) * len(variables) * width > MAX_VALUES or width > MAX_ROWS:
        raise ValueError(
            f"{len(index):,} rows of {len(variables)} variables at {width:,} leads are too many: the limit "
            f"is {MAX_VALUES:,} values. Give a shorter horizon, or look for a mistyped date in runs."
        )

    rows = time_grid.rows(index)
    time_grid.check_no_stray(rows, index=index)
    grid = _nanoseconds(time_grid.stamps(np.arange(rows.max() + width)))
    aligned = np.full((len(index), len(variables), width), np.nan)
    for (issued, valid, table), (_, _, unordered) in zip(sorted_runs, sites, strict=True):
        places = unordered[np.argsort(rows[unordered])]
        # For each row of the runs, the first of the site's rows that may know it.
        known_from = np.searchsorted(grid[rows[places]], issued + wait)
        for number, (variable, column) in enumerate(table.items()):
            source, slots, values = _onto_grid(issued, valid, column.to_numpy(), grid, variable in angles)
            _replay(
                issued[source], known_from[source], slots, values, rows[places], aligned[:, number], places
            )
    warn_of_stale_runs(_ages(index, sites, sorted_runs, wait), oldest)
    names = [run_column(variable, lead) for variable in variables for lead in range(width)]
    return pd.DataFrame(aligned.reshape(len(index), -1), index, names, copy=False)


def run_age(runs: pd.DataFrame | pd.Series, index: pd.Index, delay: str | timedelta) -> pd.Series:
    """The time since the issue of the run that a forecast from each stamp rests on.

    That is the newest published run, unless it is empty or ends before an earlier one does. Of several
    variables, the oldest counts.

    Parameters
    ----------
    runs, index, delay
        As in `align_runs`. The index may be a backtest's cutoffs, or a forecaster's `cutoff`.

    Returns
    -------
    pd.Series of timedelta
        NaT where no run reaches past the stamp.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind import run_age
    >>> hours = pd.date_range("2024-03-01", periods=48, freq="h")
    >>> runs = pd.DataFrame({"issue_time": hours[0], "valid_time": hours, "speed": 7.0})
    >>> print(run_age(runs, hours[[35]], delay="5h").item())
    1 days 11:00:00
    """
    wait, times = to_duration("delay", delay).value, _checked_times(index)
    index, sites = runs_by_site(runs, index)
    return _ages(index, sites, _sorted_by_site(sites, times), wait)


def _sorted_by_site(sites: list[SiteRuns], times: pd.Index) -> list[SortedRuns]:
    sorted_runs = []
    for site, own_runs, _ in sites:
        with naming_site(site):
            sorted_runs.append(_sorted_runs(own_runs, zoned=getattr(times, "tz", None) is not None))
    return sorted_runs


def _ages(index: pd.Index, sites: list[SiteRuns], sorted_runs: list[SortedRuns], wait: int) -> pd.Series:
    stamps, ages = _nanoseconds(index.get_level_values(-1)), np.empty(len(index))
    for (_, _, places), own_runs in zip(sites, sorted_runs, strict=True):
        ages[places] = ages_at(stamps[places], wait, *own_runs)
    return pd.Series(pd.to_timedelta(ages, unit="ns"), index, name="run_age")


def _onto_grid(
    issued: np.ndarray, valid: np.ndarray, values: np.ndarray, grid: np.ndarray, is_angle: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's values at the grid's stamps: the row each comes from, its grid slot and the value."""
    present = np.flatnonzero(~np.isnan(values))
    issued, valid, values = issued[present], valid[present], values[present]
    gap = np.diff(valid, append=valid[-1:]) * (np.diff(issued, append=issued[-1:]) == 0)
    span = np.where((gap > 0) & ~_is_hole(issued, gap, np.diff(present, append=present[-1:]) > 1), gap, 1)

    first = np.searchsorted(grid, valid)
    counts = np.searchsorted(grid, valid + span) - first
    point = np.repeat(np.arange(len(valid)), counts)
    slots = np.arange(len(point)) + (first - np.cumsum(counts) + counts)[point]
    following = np.roll(values, -1)
    change = turn(values, following) if is_angle else following - values
    share = (grid[slots] - valid[point]) / span[point]
    result = values[point] + share * change[point]
    return present[point], slots, np.where(share > 0, result % 360, result) if is_angle else result


def _is_hole(issued: np.ndarray, gap: np.ndarray, spans_empty_rows: np.ndarray) -> np.ndarray:
    """Which gaps between a run's values are wider than its own spacing there. A run's last gap is 0."""
    backwards = pd.Series(np.where(gap > 0, gap, np.inf)[::-1]).groupby(issued[::-1])
    finest_later, finest = (
        gaps.to_numpy()[::-1] for gaps in (backwards.cummin(), backwards.transform("min"))
    )
    beside = np.maximum(np.roll(gap, 1), np.roll(gap, -1))
    # Runs get coarser with lead and never finer again, and a new spacing lasts for more than one gap.
    out_of_line = (gap > finest_later) | ((beside > 0) & (gap > beside))
    return out_of_line | (spans_empty_rows & ((gap > finest) | (beside == 0)))


def _replay(
    issued: np.ndarray,
    known_from: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    aligned: np.ndarray,
    places: np.ndarray,
) -> None:
    """Let the runs overwrite one forecast in order of issue, and copy it to the rows between them.

    `places` says where each of `rows` lies in `aligned`.
    """
    newest = np.full(rows[-1] + aligned.shape[1], np.nan)
    ahead = sliding_window_view(newest, aligned.shape[1])
    starts = np.flatnonzero(np.diff(issued, prepend=issued[:1] - 1))
    entries = [*starts.tolist(), len(issued)]
    readers = [*known_from[starts].tolist(), len(rows)]
    for run in range(len(starts)):
        own, current = slice(*entries[run : run + 2]), slice(*readers[run : run + 2])
        newest[slots[own]] = values[own]
        aligned[places[current]] = ahead[rows[current]]


def _sorted_runs(table: pd.DataFrame, zoned: bool) -> SortedRuns:
    """Issue times, valid times and variables, checked and in order of issue, then validity."""
    times = [table.index.get_level_values(level) for level in (0, 1)]
    for name, level in zip(TIMES, times, strict=True):
        if not is_datetime64_any_dtype(level) or level.hasnans:
            raise ValueError(f"Every {name} of runs must be a date. Convert them with pd.to_datetime.")
        if (level.tz is not None) != zoned:
            raise ValueError(
                f"Only one of the index and the {name} of runs has a time zone. Give the other its "
                "own with tz_localize; weather runs are usually in UTC."
            )
    issued, valid = map(_nanoseconds, times)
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
    return issued[order], valid[order], table.iloc[order].astype(float)


def _checked_times(index: pd.Index) -> pd.Index:
    """The index's stamps in order; a panel's may come in any."""
    times = index.unique(-1).sort_values() if isinstance(index, pd.MultiIndex) else index
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        raise TypeError(
            "index must be y's DatetimeIndex or PeriodIndex, or have one as its last level, not "
            f"{type(times).__name__}."
        )
    check_unique(index)
    if times.empty or not times.is_monotonic_increasing:
        raise ValueError("index must hold at least one stamp, in increasing order. Sort y by time.")
    return times


def _time_grid(
    index: pd.Index, freq: str | timedelta | pd.DateOffset | None, run_spacings: np.ndarray
) -> TimeGrid:
    """The index's grid, whose step must have a fixed length."""
    is_guess = freq is None and len(index) < _ROWS_THAT_SHOW_A_STEP and isinstance(index, pd.DatetimeIndex)
    if is_guess and (index.freq is None or (len(index) > 1 and _is_coarser(index.freq, run_spacings))):
        raise ValueError(
            f"{len(index)} rows do not show the step of y. Pass it as freq=, such as freq='15min'."
        )
    try:
        grid = TimeGrid.infer(index) if freq is None else TimeGrid(index[0], to_offset(freq))
    except (TypeError, ValueError) as error:
        raise ValueError(f"freq must be the step of y, such as '15min', not {freq!r}.") from error
    if not isinstance(grid.step, _FIXED_STEP) or grid.step.n < 1:
        raise ValueError(f"index must have a step of a fixed length, not {grid.step.freqstr}. Resample y.")
    return grid


def _is_coarser(step: pd.DateOffset, run_spacings: np.ndarray) -> bool:
    """pandas gives a freq to any evenly spaced choice of rows, so one coarser than the runs is in doubt."""
    return isinstance(step, _FIXED_STEP) and step.nanos > run_spacings.min(initial=step.nanos)


def _angles(variables: pd.Index, directions: Collection[Hashable] | None) -> Collection[Hashable]:
    if directions is None:
        return [variable for variable in variables if quantity(variable).kind in ANGLES]
    names = [directions] if isinstance(directions, str) else list(directions)
    if unknown := [name for name in names if name not in variables]:
        raise ValueError(f"directions names {unknown[0]!r}, but runs has only {list(variables)}.")
    return names


def _nanoseconds(index: pd.Index) -> np.ndarray:
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return dates.as_unit("ns").asi8
