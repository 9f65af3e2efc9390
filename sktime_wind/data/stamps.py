"""Rows whose stamps are off the grid, or stray from the rest, set aside at their own site."""

from contextlib import suppress

import numpy as np
import pandas as pd

from .intake import is_widespread, set_aside
from .names import site_numbers
from .stretches import check_one_step, own_steps
from .tally import Problem
from .timegrid import MAX_ROWS, TimeGrid, rows_in_a_day

_OFF_GRID = Problem("Rows off the time grid are set aside", "sktime_wind.market.to_step puts them on it.")
_STRAY = Problem(
    "Rows far from the other stamps are set aside", "Look for a mistyped date, or a wrong clock."
)
_OTHER_STEP = Problem("Rows at another step are set aside", "sktime_wind.market.to_step converts them.")
_MOST_ROWS_AHEAD = 2  # of the other sites, after a gap


def for_training(y: pd.DataFrame) -> tuple[pd.DataFrame, TimeGrid]:
    """The rows of power, in one column, that lie on the grid that most sites keep to, and that grid."""
    y = _at_one_step(y)
    grid = _usual_grid(y.index)
    y = _without_strays(on_grid(y, grid, "y"), grid, None)
    sites, rows = site_numbers(y.index), grid.rows(y.index)
    if sites.max() > 1:
        end = np.sort(_last_rows(sites, rows))[(sites.max() + 1) // 2]
        later = np.unique(rows[rows >= end])
        if (is_gap := np.diff(later) > rows_in_a_day(grid.step)).any():
            y = set_aside(y, rows > later[is_gap.argmax()], "y", _STRAY)
    return y, TimeGrid(y.index.get_level_values(-1).min(), grid.step)


def for_update(y: pd.DataFrame, grid: TimeGrid, cutoff: int, known_until: int) -> pd.DataFrame:
    """The rows of y that may move the cutoff. One site's clock must not move it for the others."""
    y = _without_strays(_without_strays(on_grid(y, grid, "y"), grid, None), grid, known_until)
    if y.index.nlevels == 1:
        return y
    sites, rows = site_numbers(y.index), grid.rows(y.index)
    ends = _last_rows(sites, rows)
    end = max(np.sort(ends)[(len(ends) - 1) // 2], cutoff)
    if ends.max() <= end:
        return y
    before = np.maximum(np.where(np.diff(sites, prepend=-1) == 0, np.roll(rows, 1), cutoff), cutoff)
    leaps = (rows - before > 1 + _MOST_ROWS_AHEAD) & (rows > end) & (ends[sites] > end + _MOST_ROWS_AHEAD)
    is_stray = pd.Series(leaps).groupby(sites).cummax().to_numpy()
    is_kept = (rows <= end) | y.notna().to_numpy().any(1)  # a file may hold blanks for the rows to come
    return set_aside(y[is_kept], is_stray[is_kept], "y", _STRAY)


def on_grid(frame: pd.DataFrame, grid: TimeGrid, name: str) -> pd.DataFrame:
    """The rows that lie on the grid. Refuses a frame that is off it at every site."""
    rows, is_off = grid.locate(frame.index)
    if is_off.any():
        if is_widespread(frame.index, is_off):
            grid.rows(frame.index)
        # A reading at a finer step is no value for a whole interval, even where it falls on the grid.
        intervals = pd.Series(is_off).groupby([site_numbers(frame.index), rows + is_off])
        is_off |= intervals.transform("sum").to_numpy() > 1
        frame = set_aside(frame, is_off, name, _OFF_GRID)
        rows = rows[~is_off]
    if len(rows) and np.ptp(rows) >= MAX_ROWS:
        frame = set_aside(frame, np.abs(rows - np.median(rows)) >= MAX_ROWS / 2, name, _STRAY)
    return frame


def _at_one_step(power: pd.DataFrame) -> pd.DataFrame:
    """Less the stretches at another step than the usual one. Refuses power in which every site has one."""
    try:
        check_one_step(power)
        return power
    except ValueError:
        power = power.dropna()
        sites = site_numbers(power.index)
        step = _usual_grid(power.index).step.nanos
        instants = power.index.get_level_values(-1).as_unit("ns").asi8
        is_other = np.zeros(len(power), bool)
        for site in np.flatnonzero(np.bincount(sites) > 1):
            is_other[sites == site] = own_steps(instants[sites == site], {step}) != step
        if np.bincount(sites, is_other).all():
            raise
    return set_aside(power, is_other, "y", _OTHER_STEP)


def _without_strays(y: pd.DataFrame, grid: TimeGrid, known_until: int | None) -> pd.DataFrame:
    rows = grid.rows(y.index)
    is_stray = grid.strays(rows, known_until)
    if is_stray.any() and is_widespread(y.index, is_stray):
        grid.check_no_stray(rows, known_until, y.index)
    return set_aside(y, is_stray, "y", _STRAY)


def _last_rows(sites: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows[np.diff(sites, append=-1) != 0]


def _usual_grid(index: pd.Index) -> TimeGrid:
    """That of all the stamps if they fill it, or else that of the site whose stamps are most shared."""
    grid, sites = TimeGrid.infer(index), site_numbers(index)
    rows, is_off = grid.locate(index)
    if not is_off.any() and 3 * len(index) > 2 * np.ptp(rows) * (sites.max() + 1):
        return grid
    times = index.get_level_values(-1)
    if sites.max():
        numbers = times.factorize()[0]
        is_round = times.second == 0 if isinstance(times, pd.DatetimeIndex) else True
        shared = np.bincount(sites, np.bincount(numbers)[numbers] - 1 + is_round / len(times))
        if isinstance(times, pd.DatetimeIndex):  # one at a finer step shares as many
            steps = pd.Series(times).groupby(sites).diff().groupby(sites).median()
            shared *= (steps == steps.mode().min()).to_numpy()
        times = times[sites == shared.argmax()]
        with suppress(ValueError):  # it may have one row
            grid = TimeGrid.infer(times)
    # The first stamp may be the one that is off.
    grids = [TimeGrid(origin, grid.step) for origin in times[[0, len(times) // 2, -1]]]
    return min(grids, key=lambda own: own.locate(times)[1].sum())
