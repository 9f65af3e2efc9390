"""Weather forecasts as they were known at each stamp."""

from collections.abc import Collection, Hashable
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pandas.tseries.frequencies import to_offset

from ...checks import check_integer, to_duration
from ...data.frames import check_unique
from ...data.quantities import ANGLES, quantity, turn
from ...data.run_columns import run_column
from ...data.timegrid import MAX_ROWS, TimeGrid
from .run_ages import LONGEST_DAY, run_ages, warn_of_stale_runs
from .run_sites import SiteRuns, runs_by_site, to_nanoseconds

MAX_VALUES = 250_000_000
_MIN_ROWS_TO_INFER_STEP = 12
_FIXED_STEP = (pd.offsets.Tick, pd.offsets.Day)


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
    between its own valid times, but never over a hole in it. A code such as -999, or two different values
    for one time, count as empty. A site with no usable runs gets NaN. Each gives an `InputFaultWarning`.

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
        Time from a run's issue time until you have it, such as ``"9h"`` for ECMWF's open data. It has
        no default, because too short a delay lets a backtest see the future.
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
    delay_ns = to_duration("delay", delay).value
    age_limit = pd.Timedelta(delay_ns) + LONGEST_DAY if max_age is None else to_duration("max_age", max_age)
    times = _checked_times(index)
    index, sites = runs_by_site(runs, index)
    time_grid = _time_grid(times, freq, sites)
    variables = sites[0].table.columns
    angles = _direction_columns(variables, directions)
    if horizon is None:
        reach = max((site.valid - site.issued).max() for site in sites)
        horizon = max(int(reach - delay_ns) // time_grid.step.nanos, 0)
    check_integer("horizon", horizon, 0)
    width = horizon + 1
    if len(index) * len(variables) * width > MAX_VALUES or width > MAX_ROWS:
        raise ValueError(
            f"{len(index):,} rows of {len(variables)} variables at {width:,} leads are too many: the limit "
            f"is {MAX_VALUES:,} values. Give a shorter horizon, or look for a mistyped date in runs."
        )

    rows = time_grid.rows(index)
    time_grid.check_no_stray(rows, index=index)
    grid = to_nanoseconds(time_grid.stamps(np.arange(rows.max() + width)))
    aligned = np.full((len(index), len(variables), width), np.nan)
    for site in sites:
        _align_site(site, rows, grid, delay_ns, angles, aligned)
    warn_of_stale_runs(run_ages(index, sites, delay_ns), age_limit)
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
    delay_ns = to_duration("delay", delay).value
    _checked_times(index)
    return run_ages(*runs_by_site(runs, index), delay_ns)


def _align_site(
    site: SiteRuns, rows: np.ndarray, grid: np.ndarray, delay_ns: int, angles: Collection, aligned: np.ndarray
) -> None:
    """Fill the site's rows of `aligned`, which is [row, variable, lead].

    Each run is written over the older ones, and the result is copied to the rows before the next is out.
    """
    positions = site.positions[np.argsort(rows[site.positions])]
    rows, width = rows[positions], aligned.shape[-1]
    grid = grid[: rows[-1] + width]
    for number, (variable, column) in enumerate(site.table.items()):
        issued, slots, values = _interpolate(site, column.to_numpy(), grid, variable in angles)
        starts = np.flatnonzero(np.diff(issued, prepend=issued[:1] - 1))
        known_from = np.searchsorted(grid[rows], issued[starts] + delay_ns)
        run_spans = pairwise([*starts.tolist(), len(issued)])
        row_spans = pairwise([*known_from.tolist(), len(rows)])
        newest = np.full(len(grid), np.nan)
        ahead, out = sliding_window_view(newest, width), aligned[:, number]
        for (start, stop), (first_row, end_row) in zip(run_spans, row_spans, strict=True):
            newest[slots[start:stop]] = values[start:stop]
            out[positions[first_row:end_row]] = ahead[rows[first_row:end_row]]


def _interpolate(
    site: SiteRuns, values: np.ndarray, grid: np.ndarray, is_angle: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's values at the grid's stamps: each one's issue time, its grid slot and the value."""
    present = np.flatnonzero(~np.isnan(values))
    issued, valid, values = site.issued[present], site.valid[present], values[present]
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
    if is_angle:
        result[share > 0] %= 360
    return issued[point], slots, result


def _is_hole(issued: np.ndarray, gap: np.ndarray, spans_empty_rows: np.ndarray) -> np.ndarray:
    """Which gaps between a run's values are wider than its own spacing there. A run's last gap is 0."""
    backwards = pd.Series(np.where(gap > 0, gap, np.inf)[::-1]).groupby(issued[::-1])
    finest_later, finest = (
        gaps.to_numpy()[::-1] for gaps in (backwards.cummin(), backwards.transform("min"))
    )
    adjacent = np.maximum(np.roll(gap, 1), np.roll(gap, -1))
    # Runs get coarser with lead and never finer again, and a new spacing lasts for more than one gap.
    is_irregular = (gap > finest_later) | ((adjacent > 0) & (gap > adjacent))
    return is_irregular | (spans_empty_rows & ((gap > finest) | (adjacent == 0)))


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


def _time_grid(index: pd.Index, freq: Any, sites: list[SiteRuns]) -> TimeGrid:
    """The index's grid, whose step must have a fixed length."""
    is_guess = freq is None and len(index) < _MIN_ROWS_TO_INFER_STEP and isinstance(index, pd.DatetimeIndex)
    if is_guess and (index.freq is None or (len(index) > 1 and _is_coarser(index.freq, sites))):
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


def _is_coarser(step: pd.DateOffset, sites: list[SiteRuns]) -> bool:
    """pandas gives any evenly spaced rows a freq, so one coarser than the runs may be wrong."""
    spacings = np.concatenate([np.diff(site.valid)[np.diff(site.issued) == 0] for site in sites])
    return isinstance(step, _FIXED_STEP) and (spacings < step.nanos).any()


def _direction_columns(variables: pd.Index, directions: Collection[Hashable] | None) -> Collection[Hashable]:
    if directions is None:
        return [variable for variable in variables if quantity(variable).kind in ANGLES]
    names = [directions] if isinstance(directions, str) else list(directions)
    if unknown := [name for name in names if name not in variables]:
        raise ValueError(f"directions names {unknown[0]!r}, but runs has only {list(variables)}.")
    return names
