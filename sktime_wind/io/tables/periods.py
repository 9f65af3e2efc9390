"""Settlement periods and hours that are numbered within a day, whose length changes with the clocks."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from .spelling import DAY, HOUR, MINUTE
from .stamps import NO_OFFSET, Stamps
from .table import FLOAT, matches, quote, refuse
from .zones import localize

_LENGTHS = (HOUR, 30 * MINUTE, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE)


def start_of_periods(dates: Stamps, periods: pd.Series, tz: tzinfo | None, step: int | None) -> Stamps:
    """Periods count on from local midnight, whatever the clocks do."""
    if tz is None:
        raise ValueError(f"{quote(periods)}, a period of a local day. Pass, say, tz='Europe/London'.")
    numbers = _whole_numbers(periods)
    elapsed = numbers - min(numbers.min(), 1)
    # A single day may be incomplete, but British periods are half hours.
    if step is None and str(tz) == "Europe/London" and numbers.max() <= 50:
        step = 30 * MINUTE
    elif step is None and np.ptp(dates.wall) > 0:
        step = next((length for length in _LENGTHS if abs((elapsed.max() + 1) * length - DAY) <= HOUR), None)
    if step is None:
        raise ValueError(f"{quote(periods, elapsed.argmax())}. Pass a period's length, such as freq='30min'.")
    midnight, next_midnight = (localize(dates.wall + days, tz, True, "shift_forward") for days in (0, DAY))
    starts = midnight + elapsed * step
    refuse(periods, starts >= next_midnight, f"which is past the end of that day in {tz}.")
    return Stamps(dates.cells, starts, np.zeros_like(starts), "", set())


def start_of_hours(stamps: Stamps, hours: pd.Series | None, tz: tzinfo | None, series: np.ndarray) -> Stamps:
    """Hours that go by their end: `hours` numbers them within each date, or else the stamps give it."""
    wall = stamps.wall - HOUR + (0 if hours is None else _whole_numbers(hours) * HOUR)
    days = wall // DAY * DAY if hours is None else stamps.wall
    in_day, counted = (wall >= days) & (wall < days + DAY), np.zeros(len(wall), bool)
    if tz is not None and not (stamps.stated or stamps.names or (stamps.offset != NO_OFFSET).any()):
        # Operators number the day of a clock change in many ways, but a whole day's rows follow one another.
        midnight, next_midnight = (localize(days + later, tz, True, "shift_forward") for later in (0, DAY))
        rows = pd.Series(wall).where(in_day).ffill().groupby([series, days])
        length = next_midnight - midnight
        is_whole = (rows.transform("size") * HOUR == length) & (length != DAY)
        counted = (is_whole & ~(rows.diff() < 0).groupby([series, days]).transform("any")).to_numpy()
        wall = np.where(counted, midnight + rows.cumcount() * HOUR, wall)
    if hours is not None:
        refuse(hours, ~in_day & ~counted, "but hours end from 1 to 24. A whole day of 25 hours needs tz=.")
    return stamps._replace(wall=wall, offset=np.where(counted, 0, stamps.offset))


def _whole_numbers(column: pd.Series) -> np.ndarray:
    spelling = r"(?:HE\s*)?(\d{1,3})(?::00|\.0+)*(?:\s*DST|[X*])?"
    refuse(column, ~matches(column, spelling), "which is not the number of a period. Correct the row.")
    return column.str.replace(f"^{spelling}$", r"\1", regex=True).astype(FLOAT).to_numpy(np.int64)
