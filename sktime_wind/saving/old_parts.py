"""What estimators of earlier formats need beyond a migration: their grids, and the screens that they lack."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.indexes import datetimes

from ..data.meter import OTHER_UNIT
from ..data.panel import Panel
from ..data.quantities import quantity
from ..data.ranges import ABSURD, Ranges, physical_range
from ..data.screen import Screen
from ..data.timegrid import TimeGrid, rows_in_a_day
from ..schema import BUILDERS, Schema, State, assemble
from .migrations.format_2 import NEVER


@dataclass(frozen=True)
class WallClockGrid(TimeGrid):
    """The grid of a format 1 baseline, whose weights were learned on the local time of day."""

    schema = Schema("wall_clock_grid", "origin step")

    def time_of_day(self, rows: np.ndarray) -> np.ndarray:
        stamps = self.stamps(rows)
        return (stamps.hour + stamps.minute / 60).to_numpy() / 24


@dataclass(frozen=True)
class TickGrid(TimeGrid):
    """The grid of a format 1 cleaner, which kept stamps as bare numbers, and so takes any kind of index."""

    schema = Schema("tick_grid", "origin step")

    def rows(self, index: pd.Index) -> np.ndarray:
        if isinstance(index, pd.DatetimeIndex):
            index = index.as_unit("ns")
        ticks = index.asi8 if hasattr(index, "freq") else index.to_numpy(np.int64)
        rows = np.round((ticks - self.origin) / self.step).astype(np.int64)
        if len(np.unique(rows)) < index.nunique():
            raise ValueError("Two stamps lie within one step. Resample the data to the step of fit.")
        return rows


def _rows_of_moments(like: Panel, centre: np.ndarray, scale: np.ndarray, lowest: np.ndarray) -> Panel:
    """Rows that stand in for the training rows, of which only the moments [site, variable] were kept."""
    roles = like.roles
    if centre.shape[1] != 1 + len(roles.columns):  # a network's has none of a capacity, and one of a run
        variables = np.arange(1 + len(roles.columns)).clip(max=roles.n_series - 1)
        for number, name in enumerate(roles.run_variables, roles.n_series):
            variables[roles.places_of_run(name)] = number
        centre = centre[:, variables]
        scale = scale[:, variables]
    if roles.capacity:  # power's moments are those of a share
        centre[:, [0, *roles.places(roles.capacity)]] = np.nan
    values = centre[:, None] + scale[:, None] * np.linspace(-2, 2, 100)[:, None]
    values[..., 0] = np.maximum(values[..., 0], lowest[:, None])
    for place, column in enumerate(roles.columns, 1):
        low, high = physical_range(quantity(column).kind, centre[:, place])
        if (centre[:, place] - scale[:, place] > low).all() and (centre[:, place] < high).all():
            values[..., place] = values[..., place].clip(low, high)
    return replace(like, values=values)


def _screen_of_rows(rows: Panel, capacity: float | None) -> Screen:
    """A screen that sets no ceiling, since a model that opens must give the forecasts that it gave."""
    values = rows.values.copy()
    values[..., 0] = np.minimum(rows.power, capacity or np.inf)
    try:
        screen = Screen.learn(replace(rows, values=values[:]), capacity)
    except ValueError:  # fit would now refuse this power, so nothing is known of what it can be
        values[..., 0] = np.nan
        screen = Screen.learn(replace(rows, values=values), None)
    meters = tuple(replace(meter, headroom=np.inf, counted_until=-NEVER) for meter in screen.meters)
    return replace(screen, meters=meters, meters_at_fit=meters)


def _screen_of_format_2(ranges: Ranges, winds: tuple, meters: tuple, recent: Panel) -> Screen:
    """It held the bounds of power and of a capacity column among its ranges, for good."""
    low = ranges.low.copy()
    high = ranges.high.copy()
    is_code = ranges.is_code.copy()
    low[:, 0] = -ABSURD
    high[:, 0] = ABSURD
    is_code[:, 0] = False
    available = np.full((len(low), 2), np.nan)
    for place in recent.roles.places(recent.roles.capacity):
        available = high[:, [place]] / 10 * [1 / OTHER_UNIT, 1]
        high[:, place] = ABSURD
    first_row = recent.first_row - recent.first_row % rows_in_a_day(recent.grid.step)
    return Screen(Ranges(low, high, is_code), winds, available, meters, meters, first_row)


def _from_fields(build: Callable[..., Any], state: State) -> Any:
    return build(**assemble(dict(state)))


_LEARNED_ON_OPENING: dict[str, Callable[..., Any]] = {
    "rows_of_moments": _rows_of_moments,
    "screen_of_rows": _screen_of_rows,
    "screen_of_format_2": _screen_of_format_2,
    "winds_of_screen": lambda screen: screen.winds[0],
    "ranges_of_rows": Ranges.of_any_signal,
    "row_of_stamp": lambda grid, stamp: grid.row(stamp),
}
BUILDERS.update({kind: functools.partial(_from_fields, build) for kind, build in _LEARNED_ON_OPENING.items()})


def open_indexes_of_newer_pandas() -> None:
    """Let pandas before 3.1 unpickle a later one's `DatetimeIndex`, where it would fail an assertion.

    Format 1 holds such indexes, and pickle builds them before any code of ours could step in.
    """
    unpickle = datetimes._new_DatetimeIndex

    @functools.wraps(unpickle)
    def with_freq(cls: type, fields: dict[str, Any]) -> Any:
        data, freq = fields.get("data"), fields.get("freq")
        if isinstance(data, pd.arrays.DatetimeArray) and freq is not None and data.freq is None:
            data.freq = freq
        return unpickle(cls, fields)

    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        datetimes._new_DatetimeIndex = with_freq
