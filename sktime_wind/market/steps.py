"""Measurements and scenarios at another step, with their energy kept."""

from collections.abc import Collection, Hashable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..checks import check_real, name_list, to_duration
from ..data.panel import Panel, index_of
from ..data.quantities import ANGLES, quantity
from ..data.ranges import is_usual_code
from ..data.roles import Roles
from ..data.run_columns import parse_run_column
from ..data.sites import MAX_VALUES
from ..data.timegrid import TimeGrid
from .bids import holds_quantiles
from .intervals import DAY, HOUR, Intervals, on_clock, wall_time

_ROUNDING = 1e-9


def to_step(
    data: pd.Series | pd.DataFrame,
    step: str | timedelta,
    *,
    stamps: str = "start",
    min_share: float = 2 / 3,
    directions: Collection[Hashable] | None = None,
    energies: Collection[Hashable] | None = None,
    freq: str | timedelta | None = None,
) -> pd.Series | pd.DataFrame:
    """The mean over each of a market's periods. A row that straddles two counts in each by its overlap.

    Periods are counted from midnight on the index's clock. One that a site's rows do not reach from end
    to end is left out, so an unfinished period is never given.

    Parameters
    ----------
    data : pd.Series or pd.DataFrame
        Measurements, prices, a mean forecast or scenarios, on time or on (site, time). Not quantiles.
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
        The step of `data`. Give it in service: a few new rows with a gap do not show their step.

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
    panel = Panel.from_frames(None, frame, Roles(tuple(columns), has_power=False), grid_of(frame.index, freq))
    intervals = Intervals.of(panel.grid, stamps)
    if panel.values.size * (intervals.length / length) > MAX_VALUES:
        raise ValueError(f"step={step!r} gives more than {MAX_VALUES:,} values. Convert a part at a time.")

    row_edges = intervals.starts(np.arange(panel.first_row, panel.last_row + 2))
    edges = _period_edges(row_edges[0], row_edges[-1], length)
    overlaps = _overlaps(row_edges, edges)
    values = panel.values.swapaxes(0, 1)
    means = _means(overlaps, values, min_share)
    if is_angle.any():
        means[..., is_angle] = _mean_angles(overlaps, values[..., is_angle], min_share)
    means[..., is_energy] *= overlaps.sum(axis=1)[:, None, None]

    times = (edges[1:] if stamps == "end" else edges[:-1]).as_unit(panel.grid.origin.unit)
    index = index_of(panel.sites, times, panel.index_names)
    result = pd.DataFrame(means.swapaxes(0, 1).reshape(len(index), len(columns)), index, frame.columns)
    if index.nlevels > 1:
        result = result[_is_within_own_rows(frame.index, panel, intervals, edges)]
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
    if holds_quantiles(frame):
        raise ValueError(
            "The mean of quantiles is no quantile of the mean. Convert scenarios, and take their quantiles."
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


def _period_edges(first: pd.Timestamp, last: pd.Timestamp, length: pd.Timedelta) -> pd.DatetimeIndex:
    """The edges of the whole periods between two instants."""
    days = wall_time(pd.DatetimeIndex([first, last + DAY]), first.tz).normalize()
    if first.tz is not None and HOUR % length:
        # A block keeps its time of day, and so gains or loses the hour of a clock change.
        edges = on_clock(pd.date_range(*days, freq=length), first.tz).unique()
        return edges[(edges >= first) & (edges <= last)]
    midnight = on_clock(days, first.tz)[0]
    return pd.date_range(first + (midnight - first) % length, last, freq=length)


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
    sums, covered = overlaps @ np.where(is_gap, 0, flat), overlaps @ (~is_gap).astype(float)
    is_enough = (covered > 0) & (covered >= (min_share - _ROUNDING) * overlaps.sum(axis=1)[:, None])
    means = np.divide(sums, covered, out=np.full_like(sums, np.nan), where=is_enough)
    return means.reshape(len(means), *values.shape[1:])


def _mean_angles(overlaps: sparse.csr_array, degrees: np.ndarray, min_share: float) -> np.ndarray:
    # Once it is turned into an angle, a code such as 9999 would pass for a reading.
    radians = np.radians(np.where(is_usual_code(degrees) & (np.abs(degrees) > 360), np.nan, degrees))
    east, north = (_means(overlaps, part(radians), min_share) for part in (np.sin, np.cos))
    angles = np.degrees(np.arctan2(east, north)).round(9) % 360
    return np.where(np.hypot(east, north) > _ROUNDING, angles, np.nan)


def _is_within_own_rows(
    given: pd.MultiIndex, panel: Panel, intervals: Intervals, edges: pd.DatetimeIndex
) -> np.ndarray:
    """Which periods, site by site, lie between the site's own first row and its last."""
    sites = pd.Index(panel.sites).get_indexer(given.droplevel(-1))
    rows = pd.Series(panel.grid.rows(given)).groupby(sites)
    begins, ends = (intervals.starts(row.to_numpy()).values[:, None] for row in (rows.min(), rows.max() + 1))
    return ((edges.values[:-1] >= begins) & (edges.values[1:] <= ends)).ravel()
