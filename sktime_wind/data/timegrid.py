"""Time indexes as row numbers on a regular grid, so that an absent stamp is just a gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..schema import Part, Schema
from .frames import check_unique, describe_stamp

MAX_ROWS = 20_000_000
_MOST_ROWS_IN_AN_HOUR = 60
_DAY = pd.Timedelta(days=1).value
_YEAR = pd.Timedelta(days=365.25).value
_COMMON_SHARE = 0.25  # a spacing is common if it occurs this often beside the most frequent
# A gap this long before a few last stamps, or the next before any update, is taken for a mistyped year.
_LONE_GAP_DAYS, _LONGEST_GAP_DAYS = 300, 700
_ONE_YEAR_DAYS = range(363, 369)  # and so is an update that resumes a year on, nearly to the day
_LONE_GAP_ROWS = 50  # and at least this many steps; without a clock, a thousand times as many
_FEW_STAMPS = 3


@dataclass(frozen=True)
class TimeGrid(Part):
    """Row 0 is at `origin`, and each row is one `step` after the last."""

    origin: Any  # a Timestamp, Period, Timedelta or integer
    step: Any  # a pandas offset, or 1 for integers, which is how sktime counts leads

    schema = Schema("grid", "origin step")

    @classmethod
    def infer(cls, index: pd.Index) -> Self:
        """The grid that begins at the earliest stamp of a series or a panel."""
        times = index.unique(-1).sort_values() if index.nlevels > 1 else index
        return cls(times.min(), _infer_step(times))

    def locate(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The row at or before each stamp of a series or a panel, and whether the stamp is off the grid."""
        if len(index) == 0:
            return np.empty(0, np.int64), np.empty(0, bool)
        times = index.get_level_values(-1)
        if (given := _kind(times[0])) != (expected := _kind(self.origin)):
            raise ValueError(f"This index holds {given}, but the series has {expected}. Convert it to match.")
        rows, remainder = self._divide(times)
        return rows.astype(np.int64, copy=False), remainder.astype(bool)

    def rows(self, index: pd.Index) -> np.ndarray:
        """The row of each stamp of a series or a panel; negative before the origin."""
        rows, is_off = self.locate(index)
        if is_off.any():
            raise ValueError(
                f"The stamp {describe_stamp(index[is_off][0])} is off the grid of step "
                f"{getattr(self.step, 'freqstr', self.step)} through {self.origin}. "
                "Resample the data to one regular step, as sktime_wind.market.to_step does."
            )
        if len(rows) and rows.max() - rows.min() >= MAX_ROWS:
            times = index.get_level_values(-1)
            raise ValueError(
                f"The stamps from {times.min()} to {times.max()} span more than {MAX_ROWS:,} steps. "
                "Look for a mistyped date."
            )
        return rows

    def row(self, stamp: Any) -> int:
        return int(self.rows(pd.Index([stamp]))[0])

    def stamps(self, rows: np.ndarray) -> pd.Index:
        """The inverse of `rows`. Consecutive rows give an index with a freq."""
        rows = np.asarray(rows, np.int64)
        origin = self.origin
        step = self.step
        if isinstance(origin, pd.Period):
            return pd.PeriodIndex.from_ordinals(origin.ordinal + rows * step.n, freq=step)
        if not isinstance(origin, pd.Timestamp | pd.Timedelta):
            return pd.Index(origin + rows * step)
        first, last = (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)
        make_range = pd.date_range if isinstance(origin, pd.Timestamp) else pd.timedelta_range
        span = make_range(origin + first * step, periods=last - first + 1, freq=step)
        return span if np.array_equal(rows, np.arange(first, last + 1)) else span[rows - first]

    def stamp(self, row: int) -> Any:
        return self.stamps(np.array([row]))[0]

    def strays(self, rows: np.ndarray, known_until: int | None = None) -> np.ndarray:
        """Which rows lie years from the rest, or from the last row that is already known."""
        is_stray = np.zeros(len(rows), bool)
        for stray, other in self._stray_gaps(rows, known_until):
            is_stray |= rows >= stray if stray > other else rows <= stray
        return is_stray

    def check_no_stray(
        self, rows: np.ndarray, known_until: int | None = None, index: pd.Index | None = None
    ) -> None:
        """Refuse `strays`. `index` holds the labels of `rows`, by which the error names a panel's site."""
        for stray, other in self._stray_gaps(rows, known_until):
            label = self.stamp(stray) if index is None else describe_stamp(index[rows == stray][0])
            raise ValueError(
                f"The stamp {label} lies {abs(stray - other):,} steps from the nearest, {self.stamp(other)}. "
                "Correct it if it is mistyped. If the outage is real, pass its rows as NaN, as reindex does."
            )

    def _stray_gaps(self, rows: np.ndarray, known_until: int | None) -> Iterator[tuple[int, int]]:
        """For each gap that is too long, the stray row beside it, and the row on its other side."""
        if known_until is not None:
            rows = np.r_[known_until, rows[rows > known_until]]
        if not len(rows) or np.ptp(rows) <= _LONE_GAP_ROWS:
            return
        distinct = sorted_unique(rows)
        has_clock = isinstance(self.origin, pd.Timestamp | pd.Period)
        gaps = np.diff(distinct)
        for place in np.flatnonzero(gaps > _LONE_GAP_ROWS * (1 if has_clock else 1000)):
            ends = [self.stamp(row) for row in distinct[place : place + 2]]
            times = [end.start_time if isinstance(end, pd.Period) else end for end in ends]
            days = (times[1] - times[0]).days if has_clock else _LONE_GAP_DAYS
            n_before = place + 1 if known_until is None else np.inf
            n_after = len(gaps) - place
            lone = min(n_before, n_after) <= max(_FEW_STAMPS, len(distinct) // 100)
            is_mistyped = known_until is not None and (days >= _LONGEST_GAP_DAYS or days in _ONE_YEAR_DAYS)
            if days >= _LONE_GAP_DAYS and (lone or is_mistyped):
                before, after = distinct[place : place + 2].tolist()
                yield (before, after) if n_before < n_after else (after, before)

    def time_of_day(self, rows: np.ndarray) -> np.ndarray:
        """Each row's share of the day, or NaN on a grid with no clock.

        It is in UTC where there is a zone, since the sun ignores clock changes.
        """
        return self._share_of(_DAY, rows)

    def time_of_year(self, rows: np.ndarray) -> np.ndarray:
        """Each row's share of the year, or NaN on a grid with no clock."""
        return self._share_of(_YEAR, rows)

    def _share_of(self, period: int, rows: np.ndarray) -> np.ndarray:
        if not (isinstance(self.origin, pd.Timestamp | pd.Period) and _is_fixed(self.step)):
            return np.full(len(rows), np.nan)
        start = self.origin.start_time if isinstance(self.origin, pd.Period) else self.origin
        return (start.value % period + rows * self.step.nanos) % period / period

    def _divide(self, times: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Whole steps from the origin to each stamp, and what is left over."""
        origin, step = self.origin, self.step
        if isinstance(times, pd.PeriodIndex):
            return np.divmod(times.asi8 - origin.ordinal, step.n)
        if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
            return np.divmod(times.to_numpy(np.int64) - origin, step)
        zone = getattr(origin, "tz", None)
        if _is_fixed(step) or (isinstance(step, pd.offsets.Day) and zone is None):
            return np.divmod(_instants(times) - origin.asm8, pd.Timedelta(step.nanos).asm8)
        # Months and local days differ in length, so they are counted on the calendar.
        local = times if zone is None else times.tz_convert(zone)
        before = pd.date_range(origin, min(local.min(), origin), freq=-step)
        after = pd.date_range(origin, max(local.max(), origin), freq=step)
        found = before[:0:-1].append(after).get_indexer(local)
        return found - (len(before) - 1), found < 0


def rows_per_day(step: Any) -> int:
    """How many steps make a day; 0 unless that is a whole number above 1."""
    count, remainder = divmod(_DAY, step.nanos) if _is_fixed(step) else (0, 0)
    return count if count > 1 and not remainder else 0


def rows_in_a_day(step: Any) -> int:
    """Rows in a day, for spans that need only be about that long: at least a day of hours."""
    return max(rows_per_day(step), 24)


def rows_in_an_hour(step: Any) -> int:
    """Likewise for an hour. At steps of seconds it is fewer, so that weeks of them fit in memory."""
    return min(rows_in_a_day(step) // 24, _MOST_ROWS_IN_AN_HOUR)


def hours_in(step: Any) -> float:
    """A step's length; NaN if it has no fixed one."""
    return 24 * step.nanos / _DAY if _is_fixed(step) else np.nan


def sorted_unique(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, but in linear time on the usual, sorted input."""
    ordered = np.sort(values, kind="stable")
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def infer_spacing(instants: np.ndarray) -> np.timedelta64:
    """The step of two or more distinct, ascending instants, some of which may be absent or stray."""
    spacings, counts = np.unique(np.diff(instants), return_counts=True)
    finest = np.gcd.reduce(spacings.view(np.int64)).astype(spacings.dtype)
    # Scattered rows have no usual spacing, but still lie on the logger's grid.
    if counts.max() < counts.sum() / 2 and not finest % np.timedelta64(1, "m"):
        return finest
    # A stray stamp is rare, and gaps only lengthen spacings.
    return spacings[counts >= _COMMON_SHARE * counts.max()][0]


def _infer_step(times: pd.Index) -> Any:
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return 1
    if times.freq is not None:
        return times.freq
    check_unique(times)
    if len(times) < 2:
        raise ValueError("The time step cannot be told from one row. Set the index's freq.")
    if (on_calendar := type(times)(times, freq="infer").freq) is not None:
        return on_calendar
    step = pd.Timedelta(infer_spacing(np.sort(_instants(times))))
    return to_offset(f"{step.days}D" if step == pd.Timedelta(days=step.days) else step)


def _instants(times: pd.DatetimeIndex | pd.TimedeltaIndex) -> np.ndarray:
    """numpy's view of the stamps, in UTC where there is a zone."""
    return times.asi8.view(f"{times.dtype.kind}8[{times.unit}]")


def _is_fixed(step: Any) -> bool:
    # A day is 23 or 25 hours long at a clock change.
    return isinstance(step, pd.offsets.Tick) and not isinstance(step, pd.offsets.Day)


def _kind(stamp: Any) -> str:
    if isinstance(stamp, pd.Timestamp):
        return "dates without a time zone" if stamp.tz is None else "dates with a time zone"
    if isinstance(stamp, pd.Period):
        return f"periods of {stamp.freqstr}"
    return "durations" if isinstance(stamp, pd.Timedelta) else "integers"
