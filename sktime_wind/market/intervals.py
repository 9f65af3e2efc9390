"""The span of time that each row covers, and times on a local clock."""

import datetime
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_choice
from ..data.timegrid import TimeGrid

DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)
STAMPS = ("start", "end")


@dataclass(frozen=True)
class Intervals:
    """Row 0 begins at `start`, and each row lasts for `length`."""

    start: pd.Timestamp
    length: pd.Timedelta

    @classmethod
    def of(cls, grid: TimeGrid, stamps: str = "start") -> Self:
        """The intervals of a grid whose stamps mark their "start" or their "end"."""
        check_choice("stamps", stamps, STAMPS)
        origin, length = grid.origin, step_length(grid)
        if isinstance(origin, pd.Period):
            if stamps == "end":
                raise ValueError('A period is a whole interval, not its end. Leave out stamps="end".')
            origin = origin.start_time
        if origin.tz is not None and isinstance(grid.step, pd.offsets.Day):
            raise ValueError("Local days differ in length. Pass rows of less than a day, or drop the zone.")
        return cls(origin - length if stamps == "end" else origin, length)

    def starts(self, rows: np.ndarray) -> pd.DatetimeIndex:
        """When these rows begin."""
        return self.start + pd.TimedeltaIndex(rows * self.length.to_timedelta64())

    def last_complete(self, instants: pd.DatetimeIndex) -> np.ndarray:
        """The last row that has ended by each instant."""
        return np.asarray((instants - self.start) // self.length, np.int64) - 1


def step_length(grid: TimeGrid) -> pd.Timedelta:
    """How long a step lasts. Refuses a grid with no dates, or with steps such as months."""
    if not isinstance(grid.origin, pd.Timestamp | pd.Period):
        raise ValueError(f"This needs an index of dates, and this one begins at {grid.origin!r}.")
    if not has_fixed_length(grid):
        raise ValueError(f"This needs a step of a fixed length, not {grid.step.freqstr}. Resample the data.")
    return pd.Timedelta(grid.step.nanos)


def hours_in_step(grid: TimeGrid) -> float:
    """What turns a row's power into its energy. A step with no dates, or no fixed length, counts as 1."""
    return grid.step.nanos / HOUR.value if has_fixed_length(grid) else 1.0


def has_fixed_length(grid: TimeGrid) -> bool:
    """Whether a step is a count of days, hours or less."""
    return isinstance(grid.step, pd.offsets.Tick | pd.offsets.Day)


def as_instants(times: pd.Index) -> pd.Index:
    """Periods as the instants at which they begin. Any other index is left as it is."""
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times


def wall_time(instants: Any, zone: Any) -> Any:
    """What a clock in this zone shows at an instant, or at several. Without a zone, they are unchanged."""
    return instants if zone is None else instants.tz_convert(zone).tz_localize(None)


def on_clock(wall_times: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    """The first instant at which a clock in this zone has reached each of these times."""
    is_summer_time = np.ones(len(wall_times), bool)  # the first of a repeated hour
    return wall_times.tz_localize(zone, ambiguous=is_summer_time, nonexistent="shift_forward")


def time_of_day(name: str, time: Any) -> pd.Timedelta:
    """A time on a clock, as the time since midnight."""
    problem = f"{name} must be a time of day such as '12:00', not {time!r}. Give a gate's zone as zone=."
    if not isinstance(time, str | datetime.time):
        raise TypeError(problem)
    try:
        parsed = datetime.time.fromisoformat(time.zfill(5)) if isinstance(time, str) else time
    except ValueError as error:
        raise ValueError(problem) from error
    if parsed.tzinfo is not None or ":" not in str(time):
        raise ValueError(problem)
    return pd.Timedelta(parsed.isoformat())
