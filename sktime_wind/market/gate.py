"""A day-ahead market's gate, as rows of a series."""

import datetime
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..checks import check_choice, to_duration
from ..data.timegrid import TimeGrid
from .intervals import DAY, STAMPS, Intervals, on_clock, time_of_day, wall_time

_CLOCK_CHANGE_CYCLE = 372 * DAY  # clock changes keep to a weekday, so they can be 53 weeks apart


class Auctions(NamedTuple):
    """For each day's gate: when it closes, the last row known by then, and the leads of the next day."""

    closes: pd.DatetimeIndex
    cutoffs: np.ndarray
    first_leads: np.ndarray
    last_leads: np.ndarray


@dataclass(frozen=True)
class Gate:
    """The time of day by which tomorrow's bids are due, and what is known of the meter by then.

    Parameters
    ----------
    time : str or datetime.time, default="12:00"
        On the market's clock.
    zone : str or tzinfo, optional
        The market's time zone, such as "Europe/Brussels". The default is the index's own.
    stamps : {"start", "end"}, default="start"
        Which end of its interval a row's stamp marks.
    meter_delay : str or timedelta, default="0min"
        From the end of an interval until you have its reading.
    day_start : str or datetime.time, default="00:00"
        When the market's day begins: "23:00" in Great Britain. A gate is for the first day to begin after it.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.market import Gate
    >>> hours = pd.date_range("2024-10-20", "2024-10-26 11:00", freq="h", tz="Europe/Brussels")
    >>> Gate("12:00").leads(hours)  # the 27th has 25 hours
    range(13, 38)
    """

    time: str | datetime.time = "12:00"
    _: KW_ONLY
    zone: str | datetime.tzinfo | None = None
    stamps: str = "start"
    meter_delay: str | datetime.timedelta = "0min"
    day_start: str | datetime.time = "00:00"

    def __post_init__(self) -> None:
        time_of_day("time", self.time)
        time_of_day("day_start", self.day_start)
        check_choice("stamps", self.stamps, STAMPS)
        to_duration("meter_delay", self.meter_delay)
        try:
            pd.Timestamp(0, tz=self.zone)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"zone must be a name such as 'Europe/Brussels', not {self.zone!r}.") from error

    def leads(self, seen: Any, now: Any = None) -> range:
        """The leads of tomorrow's bid, for `predict`.

        Parameters
        ----------
        seen : fitted forecaster, or the index of the rows that it has been given
            Without `now`, its last row must lie within the 12 hours before the gate's.
        now : stamp, optional
            The leads are then those of the market's next day, whether or not the gate has closed.
            Without a time zone, it is on the market's clock.
        """
        grid, row = _grid_and_last_row(seen)
        intervals = Intervals.of(grid, self.stamps)
        end = intervals.starts(np.array([row + 1]))
        zone = self.clock(grid)
        if now is None:
            day = (wall_time(end + self._delay, zone) - time_of_day("time", self.time)).round("D")
        else:
            moment = pd.DatetimeIndex([now])
            moment = moment if moment.tz is None else wall_time(moment, zone)
            day = (moment + DAY - self._opening).normalize()
        auction = self._on_days(grid, day)
        if now is None and end[0] > auction.closes[0]:
            raise ValueError(
                f"The last row ends at {end[0]}, after the gate of {auction.closes[0]}. Bid from the rows "
                "that were complete by the gate. If the meter is silent, pass its rows until now as NaN."
            )
        n_missing_rows = int(auction.cutoffs[0]) - row
        return range(auction.first_leads[0] + n_missing_rows, auction.last_leads[0] + n_missing_rows + 1)

    def all_leads(self, index: pd.Index) -> range:
        """Every lead that a bid can need on y's index, for `fit` and `align_runs`, even on a 25-hour day."""
        grid, last = _grid_and_last_row(index)
        auctions = self.auctions(grid, 0, last + _CLOCK_CHANGE_CYCLE // Intervals.of(grid).length)
        return range(auctions.first_leads.min(), auctions.last_leads.max() + 1)

    def auctions(self, grid: TimeGrid, first: int, last: int) -> Auctions:
        """The gates whose cutoffs lie from the row `first` to the row `last`."""
        span = Intervals.of(grid, self.stamps).starts(np.array([first, last + 2])) + self._delay
        auctions = self._on_days(grid, pd.date_range(*wall_time(span, self.clock(grid)).normalize()))
        inside = (auctions.cutoffs >= first) & (auctions.cutoffs <= last)
        return Auctions(*(values[inside] for values in auctions))

    def clock(self, grid: TimeGrid) -> Any:
        """The zone whose days are traded; None for stamps that have none."""
        own = getattr(grid.origin, "tz", None)
        if own is None and self.zone is not None:
            raise ValueError(
                f"The gate is in {self.zone}, and the index has no time zone. Give it its own with "
                "tz_localize, such as y.tz_localize('UTC')."
            )
        return own if self.zone is None else self.zone

    @property
    def _delay(self) -> pd.Timedelta:
        return to_duration("meter_delay", self.meter_delay)

    @property
    def _opening(self) -> pd.Timedelta:
        """From the midnight before the gate to the start of the day that it is for."""
        start = time_of_day("day_start", self.day_start)
        return start if start > time_of_day("time", self.time) else start + DAY

    def _on_days(self, grid: TimeGrid, days: pd.DatetimeIndex) -> Auctions:
        intervals, zone = Intervals.of(grid, self.stamps), self.clock(grid)
        closes = on_clock(days + time_of_day("time", self.time), zone)
        cutoffs = intervals.last_complete(closes - self._delay)
        rows_before = []
        for edges in (on_clock(days + self._opening + later, zone) for later in (0 * DAY, DAY)):
            rows = intervals.last_complete(edges)
            if (is_split := intervals.starts(rows + 1) != edges).any():
                raise ValueError(
                    f"The market's day begins at {edges[is_split][0]}, inside a row of "
                    f"{grid.step.freqstr}. Convert y with to_step, on the market's clock."
                )
            rows_before.append(rows)
        return Auctions(closes, cutoffs, rows_before[0] + 1 - cutoffs, rows_before[1] - cutoffs)


def _grid_and_last_row(seen: Any) -> tuple[TimeGrid, int]:
    index = seen.index if isinstance(seen, pd.Series | pd.DataFrame) else getattr(seen, "cutoff", seen)
    if not isinstance(index, pd.Index) or index.empty:
        raise TypeError(f"Expected a fitted forecaster, or y's index, not {seen!r}.")
    grid = TimeGrid.infer(index if index.nlevels > 1 else index.sort_values())
    return grid, int(grid.rows(index).max())
