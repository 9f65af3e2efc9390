"""Measurements and scenarios at another step, with their energy kept."""

from collections.abc import Collection, Hashable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..checks import check_real, name_list, to_duration
from ..data.frames import VARIANCES
from ..data.names import places_among
from ..data.panel import Panel, index_of
from ..data.quantities import ANGLES, quantity
from ..data.ranges import ABSURD, Ranges, find_peak, is_usual_code, within, without_codes
from ..data.roles import Roles
from ..data.run_columns import parse_run_column
from ..data.screen import tally_of
from ..data.sites import MAX_VALUES
from ..data.stretches import finest_spacings, own_steps
from ..data.tally import one_warning, report
from ..data.timegrid import TimeGrid
from .bids import holds_quantiles
from .intervals import DAY, HOUR, Intervals, on_clock, time_of_day, wall_time

_ROUNDING = 1e-9
_HIGHEST_PRICE = 1e5
_WIDEST_LEAP = 20  # times the highest level that a series has held
_ENOUGH_ROWS = 100


def to_step(
    data: pd.Series | pd.DataFrame,
    step: str | timedelta,
    *,
    stamps: str = "start",
    min_share: float = 2 / 3,
    directions: Collection[Hashable] | None = None,
    energies: Collection[Hashable] | None = None,
    freq: str | timedelta | None = None,
    day_start: str = "00:00",
) -> pd.Series | pd.DataFrame:
    """The mean over each of a market's periods. A row that straddles two counts in each by its overlap.

    Periods are counted from `day_start` on the index's clock. One that a site's rows do not reach from end
    to end is left out, so an unfinished period is never given. Each site, column and stretch of time is
    converted by its own step. Readings that cannot be true are gaps, with an `ImpossibleReadingsWarning`.

    Parameters
    ----------
    data : pd.Series or pd.DataFrame
        Measurements, prices, a mean forecast or scenarios, on time or on (site, time).
        Not quantiles, intervals or variances.
    step : str or timedelta
        It must divide a day, as "15min", "4h" and "1D" do.
    stamps : {"start", "end"}, default="start"
        Which end of its interval a stamp marks, in `data` and in the result.
    min_share : float, default=2/3
        A period is NaN where readings cover less of it than this.
    directions : collection of column names, optional
        Columns in degrees, which are averaged as angles. By default, those named so.
    energies : collection of column names, optional
        Columns that hold each row's energy, which are summed. A gap counts at the mean of the rest.
    freq : str or timedelta, optional
        The step of all of `data`. Give it in service: a few new rows with a gap do not show their step.
    day_start : str, default="00:00"
        When the market's day, and so its first block, begins.

    Returns
    -------
    pd.Series or pd.DataFrame
        Like `data`, with its sites sorted; at most 250 million values.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.market import to_step
    >>> scada = pd.Series([30.0, 60, 90, 50], pd.date_range("2024-01-01", periods=4, freq="10min"))
    >>> to_step(scada, "15min").tolist()
    [40.0, 80.0]
    """
    length = to_duration("step", step)
    if not length or DAY % length:
        raise ValueError(f"step must divide a day, as '15min' and '4h' do, not {step!r}.")
    check_real("min_share", min_share, 0, 1)
    frame = _checked_frame(data)
    columns = frame.columns.tolist()
    if directions is None:
        directions = [column for column in columns if quantity(column).kind in ANGLES]
    is_angle = _column_mask("directions", directions, columns)
    is_energy = _column_mask("energies", energies, columns)
    grid = _finest_grid(frame.index) if freq is None else grid_of(frame.index, freq)
    intervals = Intervals.of(grid, stamps)
    panel = Panel.from_frames(None, frame, Roles(tuple(columns), has_power=False), grid)
    if panel.values.size * (intervals.length / length) > MAX_VALUES:
        raise ValueError(f"step={step!r} gives more than {MAX_VALUES:,} values. Convert a part at a time.")
    is_junk = _impossible(panel, is_angle, are_paths=frame.columns.get_level_values(-1).dtype.kind == "i")
    with one_warning():
        report(tally_of(panel, is_junk))
    values, begins, ends = _spread(frame, panel, is_junk, is_energy, stamps, infers=freq is None)

    row_edges = intervals.starts(np.arange(begins.min(), ends.max() + 1))
    edges = _period_edges(row_edges[0], row_edges[-1], length, time_of_day("day_start", day_start))
    overlaps = _overlaps(row_edges, edges)
    means = _means(overlaps, values, min_share)
    if is_angle.any():
        means[..., is_angle] = _mean_angles(overlaps, values[..., is_angle], min_share)
    means[..., is_energy] *= overlaps.sum(axis=1)[:, None, None]

    times = (edges[1:] if stamps == "end" else edges[:-1]).as_unit(panel.grid.origin.unit)
    index = index_of(panel.sites, times, panel.index_names)
    result = pd.DataFrame(means.swapaxes(0, 1).reshape(len(index), len(columns)), index, frame.columns)
    if index.nlevels > 1:
        own = zip(intervals.starts(begins), intervals.starts(ends), strict=True)
        result = result[np.concatenate([(edges[:-1] >= begin) & (edges[1:] <= end) for begin, end in own])]
    result = result.iloc[:, 0].rename(data.name) if isinstance(data, pd.Series) else result
    result.attrs = data.attrs
    return result


def _checked_frame(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.Series | pd.DataFrame):
        raise TypeError(f"data must be a pandas Series or DataFrame, not {type(data).__name__}.")
    frame, times = pd.DataFrame(data), data.index.get_level_values(-1)
    if not isinstance(times, pd.DatetimeIndex):
        raise TypeError(f"data must have dates as its index or its last level, not {times.dtype}.")
    if frame.empty or times.hasnans:
        raise ValueError("data needs at least one value, and a stamp on every row.")
    is_interval = frame.columns.nlevels > 1 and frame.columns.isin(["lower", "upper"], level=-1).all()
    if holds_quantiles(frame) or is_interval or VARIANCES in data.attrs:
        raise ValueError(
            "The mean of quantiles, intervals or variances is not that of the mean. Convert scenarios, and "
            "take their quantiles or their variance."
        )
    if runs := [column for column in frame.columns if parse_run_column(column)]:
        raise ValueError(f"{runs[0]!r} counts its lead in the old step. Call align_runs on the new index.")
    return frame if frame.index.nlevels > 1 or times.is_monotonic_increasing else frame.sort_index()


def _column_mask(parameter: str, names: Any, columns: list[Hashable]) -> np.ndarray:
    names = name_list(parameter, names)
    if unknown := [name for name in names if name not in columns]:
        raise ValueError(f"{parameter} names {unknown[0]!r}, which is not a column of data.")
    return np.array([column in names for column in columns])


def grid_of(index: pd.Index, freq: str | timedelta | None) -> TimeGrid:
    """The grid of an index, whose step is inferred unless `freq` gives it."""
    if freq is None:
        return TimeGrid.infer(index)
    if not isinstance(index.get_level_values(-1), pd.DatetimeIndex):
        raise ValueError("freq is for an index of dates. Periods and integers show their own step.")
    if not (length := to_duration("freq", freq)):
        raise ValueError(f"freq must be the step of data, such as '10min', not {freq!r}.")
    return TimeGrid(index.get_level_values(-1).min(), pd.tseries.frequencies.to_offset(length))


def _finest_grid(index: pd.Index) -> TimeGrid:
    """A grid that holds the stamps of every step. A stamp that is astray by seconds stays off it."""
    grid = TimeGrid.infer(index)
    finest = pd.Timedelta(np.gcd.reduce(np.diff(index.unique(-1).as_unit("ns").asi8)))
    is_finer = finest and finest < Intervals.of(grid).length and not finest % pd.Timedelta(minutes=1)
    return grid_of(index, finest) if is_finer else grid


def _impossible(panel: Panel, is_angle: np.ndarray, are_paths: bool) -> np.ndarray:
    """Which readings cannot be true, [site, time, column]. A column of no known kind may hold prices."""
    names = list(map(_judged_as, panel.roles.columns, is_angle))
    kinds = [quantity(name).kind for name in names]
    is_code = is_usual_code(panel.values)
    is_huge = np.abs(panel.values) > _HIGHEST_PRICE
    impossible = np.zeros_like(is_code)
    for site, column in np.argwhere((is_code | is_huge).any(1) | np.array(kinds).astype(bool)):
        own = site, np.flatnonzero(~np.isnan(panel.values[site, :, column])), column
        values, kind = panel.values[own], kinds[column]
        ranges = Ranges.learn(values[:, None], [names[column]])
        is_outside = ~within(values, (ranges.low, ranges.high))
        if kind in (None, "power"):
            # Prices spike, and power that leaps in its last rows may be starting after a stop.
            may_leap = (kind is None) | (np.arange(len(values)) >= len(values) - 2)
            peak = find_peak(np.abs(without_codes(values)), np.inf)
            is_outside &= (np.abs(values) > _WIDEST_LEAP * peak) & (is_huge[own] | ~may_leap)
        impossible[own] = is_outside | (np.abs(values) >= ABSURD)
        if is_code[own].any():
            # A path may leap to a setpoint that the others approach.
            readings = without_codes(panel.values[site] if are_paths else values[~is_outside])
            impossible[own] |= is_code[own] & ~within(values, _reach(readings, kind))
    return impossible


def _judged_as(column: Hashable, is_angle: bool) -> Hashable:
    """The name by which a column's range is looked up. A price has none."""
    if is_angle and quantity(column).kind not in ANGLES:
        return "yaw"
    return None if "price" in str(column).lower() else column


def _reach(readings: np.ndarray, kind: str | None) -> tuple[float, float]:
    """The range in which a code may be a reading. A few rows need not show how high a series goes."""
    if not len(readings):
        return -99, 999
    low, high = readings.min(initial=0), readings.max()
    if len(readings) < _ENOUGH_ROWS:
        return 2 * low, max(2 * high, min(4 * high, 999))
    return 2 * low, (1.1 if kind == "power" else 2) * high


def _spread(
    frame: pd.DataFrame, panel: Panel, is_junk: np.ndarray, is_energy: np.ndarray, stamps: str, infers: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each reading on all the rows of its own step, [row, site, column], and where sites begin and end."""
    # With time reversed, a stamp at an interval's end is at its start.
    sign, origin = (-1, panel.last_row) if stamps == "end" else (1, panel.first_row)
    sites = places_among(panel.sites, frame.index)
    given = pd.DataFrame({"site": sites, "row": sign * (panel.grid.rows(frame.index) - origin)})
    begins, lasts = given.groupby("site")["row"].agg(["min", "max"]).to_numpy().T
    is_read = ~np.isnan(panel.values[:, ::sign])
    values = np.where(is_junk, np.nan, panel.values)[:, ::sign]
    series = {
        (site, column): np.flatnonzero(is_read[site, :, column])
        for site, column in np.argwhere(is_read.any(1) & ~is_read.all(1) & infers)
    }
    shows_grid = is_read.all(1).any() or frame.isna().all(axis=1).any()
    known = finest_spacings(series.values()) | ({1} if shows_grid else set())
    steps = {key: own_steps(rows, known) for key, rows in series.items()}
    # A site ends where the first of its columns is due again.
    waits = np.where(is_read.any(1), 1, np.inf)
    for (site, column), rows in series.items():
        waits[site, column] = 1 + (rows[-1] - lasts[site] - 1) % steps[site, column][-1]
    ends = lasts + np.nan_to_num(waits.min(1), posinf=1).astype(int)
    spread = np.pad(values, ((0, 0), (0, ends.max() - values.shape[1]), (0, 0)), constant_values=np.nan)
    for (site, column), rows in series.items():
        own = steps[site, column]
        covered = np.arange(own.sum()) + (rows + own - own.cumsum()).repeat(own)
        readings = (values[site, rows, column] / (own if is_energy[column] else 1)).repeat(own)
        spread[site, covered[covered < ends.max()], column] = readings[covered < ends.max()]
    begins, ends = (origin + 1 - ends, origin + 1 - begins) if sign < 0 else (origin + begins, origin + ends)
    return spread[:, ::sign].swapaxes(0, 1), begins, ends


def _period_edges(
    first: pd.Timestamp, last: pd.Timestamp, length: pd.Timedelta, day_start: pd.Timedelta
) -> pd.DatetimeIndex:
    """The edges of the whole periods between two instants."""
    days = wall_time(pd.DatetimeIndex([first - DAY, last + DAY]), first.tz).normalize() + day_start
    if first.tz is not None and HOUR % length:
        # A block keeps its time of day, and so gains or loses the hour of a clock change.
        edges = on_clock(pd.date_range(*days, freq=length), first.tz).unique()
        return edges[(edges >= first) & (edges <= last)]
    opening = on_clock(days, first.tz)[0]
    return pd.date_range(first + (opening - first) % length, last, freq=length)


def _overlaps(row_edges: pd.DatetimeIndex, edges: pd.DatetimeIndex) -> sparse.csr_array:
    """How much of each row lies in each period, as [period, row]."""
    rows, periods = row_edges.as_unit("ns").asi8, edges.as_unit("ns").asi8
    shape = max(len(periods) - 1, 0), len(rows) - 1
    if not shape[0]:
        return sparse.csr_array(shape)
    cuts = np.union1d(periods, rows[(rows > periods[0]) & (rows < periods[-1])])
    places = [np.searchsorted(among, cuts[:-1], side="right") - 1 for among in (periods, rows)]
    return sparse.csr_array((np.diff(cuts) / (rows[1] - rows[0]), tuple(places)), shape)


def _means(overlaps: sparse.csr_array, values: np.ndarray, min_share: float) -> np.ndarray:
    """The means [period, site, column] of values [row, site, column]."""
    flat = values.reshape(len(values), -1)
    is_gap = np.isnan(flat)
    sums = overlaps @ np.where(is_gap, 0, flat)
    covered = overlaps @ (~is_gap).astype(float)
    is_enough = (covered > 0) & (covered >= (min_share - _ROUNDING) * overlaps.sum(axis=1)[:, None])
    means = np.divide(sums, covered, out=np.full_like(sums, np.nan), where=is_enough)
    return means.reshape(len(means), *values.shape[1:])


def _mean_angles(overlaps: sparse.csr_array, degrees: np.ndarray, min_share: float) -> np.ndarray:
    east, north = (_means(overlaps, part(np.radians(degrees)), min_share) for part in (np.sin, np.cos))
    angles = np.degrees(np.arctan2(east, north)).round(9) % 360
    return np.where(np.hypot(east, north) > _ROUNDING, angles, np.nan)
