"""What one site's power can be, as that changes when the farm grows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .limits import ABSURD, IDLE_DRAW, OVERLOAD, SUSTAINED, find_peak, gross_range, held_levels, within

_DAYS_TO_SHOW_THE_PEAK = 14
_FEWEST_ROWS_TO_SHOW_THE_PEAK, _ROWS_WITHOUT_A_CLOCK = 300, 1000
_CEILING = 1.03  # of the peak
# As multiples of the peak: how far a reading may jump at once, the most that a farm grows without a new
# fit, and the gap that sets faults apart from true readings. A short history may have seen only a calm.
_JUMP, _GROWTH, _GAP = 1.5, 10.0, 2.0
_EARLY_JUMP, _EARLY_GROWTH, _EARLY_GAP = 4.0, 100.0, 50.0
_OFTEN = 0.01  # of the rows
_SMALLEST_PEAK = 0.05  # of capacity, once the peak has been shown
_LATEST = 12  # readings that tell whether a fault has become the rule
_KILO = 1000


@dataclass(frozen=True)
class Meter:
    """Power outside `low` to `high` is never true. Between them, a new peak must be held to be believed."""

    low: float
    high: float
    size: float  # the capacity, or the training rows' peak; 0 for a series that is not like power
    capacity: float | None = None
    peak: float = 0.0  # of the rows before `peak_known_at`
    peak_known_at: int = 0
    peak_shown_at: int = 0  # the row from which the history is long enough to have shown the peak

    @classmethod
    def learn(cls, readings: np.ndarray, last_row: int, rows_per_day: int, capacity: float | None) -> Self:
        """Learn from training readings that hold no usual code. The errors say what is wrong with y."""
        if not len(readings):
            return cls(-ABSURD, ABSURD, 0.0)
        rows_short = rows_to_show_the_peak(rows_per_day) - len(readings)
        shown = rows_short <= 0
        peak = find_peak(readings, _GAP if shown else _EARLY_GAP)
        _refuse_negative(readings, peak)
        if capacity is not None:
            _check_capacity(readings, peak, capacity, shown)
        bottom, top = np.quantile(readings, [0.15, 0.85])
        # Changes of power and its modes swing both ways, and have no peak to keep to.
        if bottom < -0.25 * max(top, 0) and len(np.unique(readings[readings < 0])) > SUSTAINED:
            low, high = gross_range(readings)
            return cls(low, min(high, OVERLOAD * capacity) if capacity else high, 0.0)
        if capacity is not None:
            return cls(min(-IDLE_DRAW * capacity, 2 * bottom), OVERLOAD * capacity, capacity, capacity)
        if not peak:
            return cls(-ABSURD, ABSURD, 0.0)
        low = min(-IDLE_DRAW * peak * (1 if shown else _EARLY_JUMP), 2 * bottom)
        high = peak * (_GROWTH if shown else _EARLY_GROWTH)
        return cls(low, high, peak, peak=peak, peak_shown_at=0 if shown else last_row + rows_short)

    @property
    def follows_peak(self) -> bool:
        """Whether the readings alone say how large the farm is."""
        return self.size > 0 and self.capacity is None

    def peaks(self, power: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The peak as it was known at each row, from power that holds nothing outside `low` to `high`."""
        measured, levels = ~np.isnan(power), np.zeros(len(power))
        levels[measured] = held_levels(power[measured])
        return np.maximum(
            np.maximum.accumulate(levels), np.where(rows >= self.peak_known_at, self.peak, self.size)
        )

    def highest_believed(self, peaks: np.ndarray | float, rows: np.ndarray) -> np.ndarray:
        """The highest reading that is believed at once."""
        return peaks * np.where(rows >= self.peak_shown_at, _JUMP, _EARLY_JUMP)

    def ceiling(self, peaks: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """What no forecast from each row may pass."""
        return np.where(rows >= self.peak_shown_at, _CEILING * peaks, np.inf)

    def knowing(self, peak: float, row: int) -> Self:
        """The meter with the peak of the rows before `row`, which can then be forgotten."""
        return replace(self, peak=peak, peak_known_at=row)

    def fault_of(self, power: np.ndarray, is_new: np.ndarray) -> tuple[int, str] | None:
        """Where new power, free of codes, begins to be wrong as a whole, and how. None if it is not."""
        times = np.flatnonzero((np.abs(power) > 0) & (np.abs(power) < ABSURD))
        new = times[is_new[times]]
        if not (self.size and len(new)):
            return None
        latest = times[times <= new[-1]][-_LATEST:]
        for beyond, fault in ((power > self.high, self._too_high()), (power < self.low, _NEGATIVE)):
            if not beyond[new].any():
                continue
            common = beyond[new].mean() > 0.3 and _varies(power[new][beyond[new]])
            lasting = (
                beyond[new[-1]] and beyond[latest].mean() >= 0.75 and _varies(power[latest][beyond[latest]])
            )
            if common or lasting or (beyond[new].all() and self._reads_like_kilo(power[new])):
                return new[beyond[new]][0], fault
        tiny = power[new]
        if len(np.unique(tiny)) >= 2 * _LATEST and within(tiny, (0, _JUMP * self.size / _KILO)).all():
            return new[0], _TOO_LOW
        return None

    def _too_high(self) -> str:
        if self.capacity is not None:
            return (
                f"lies above capacity={self.capacity:g}. Give both in the same unit, or raise the capacity."
            )
        return (
            f"lies far above {self.size:.4g}, the peak at fit. Convert it to the unit of fit, "
            "such as kW to MW; if the farm has grown so much, fit again."
        )

    def _reads_like_kilo(self, readings: np.ndarray) -> bool:
        """Whether even one reading is surely in a smaller unit: a code is a round number."""
        in_range = within(readings, (2 * _GROWTH * self.size, OVERLOAD * _KILO * self.size))
        return bool(in_range.all() and (np.round(readings, 1) != readings).all())


_NEGATIVE = "is metered as negative. Generation must be positive: multiply y by -1."
_TOO_LOW = (
    "is a thousandth of what it was at fit. Convert it to the unit of fit, such as MW to kW; if the farm "
    "stood still, pass zeros."
)


def rows_to_show_the_peak(rows_per_day: int) -> int:
    """How long a history must be to have seen a strong wind."""
    if not rows_per_day:
        return _ROWS_WITHOUT_A_CLOCK
    return max(_DAYS_TO_SHOW_THE_PEAK * rows_per_day, _FEWEST_ROWS_TO_SHOW_THE_PEAK)


def _varies(readings: np.ndarray) -> bool:
    return len(np.unique(readings)) >= SUSTAINED


def _refuse_negative(readings: np.ndarray, peak: float) -> None:
    negative = readings[readings < 0]
    if (
        len(negative) > 0.3 * len(readings)
        and _varies(negative)
        and find_peak(-readings, _EARLY_GAP) > 5 * peak
    ):
        raise ValueError(f"y {_NEGATIVE}")


def _check_capacity(readings: np.ndarray, peak: float, capacity: float, peak_shown: bool) -> None:
    above = readings[within(readings, (OVERLOAD * capacity, _JUMP * peak))]
    if peak > OVERLOAD * capacity and len(above) > _OFTEN * len(readings):
        finding = f"y often reaches {peak:.4g}, above"
    elif peak_shown and 0 < peak < _SMALLEST_PEAK * capacity:
        finding = f"y never passes {peak:.4g}, far below"
    else:
        return
    raise ValueError(
        f"{finding} capacity={capacity:g}. Give the farm's true capacity, in y's unit. "
        "If it came from y.attrs, note that pandas keeps those when y is rescaled."
    )
