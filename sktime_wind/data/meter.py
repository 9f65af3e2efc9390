"""What one site's power can be, as that changes when the farm grows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..schema import Part, Schema
from .ranges import (
    ABSURD,
    IDLE_DRAW,
    OVERLOAD,
    SUSTAINED,
    find_peak,
    gross_range,
    held_levels,
    is_usual_code,
    within,
)
from .training_faults import StampOf, check_capacity, check_one_sign, check_one_unit, moves_like_wind

_DAYS_TO_SHOW_THE_PEAK = 14
_FEWEST_ROWS_TO_SHOW_THE_PEAK, _ROWS_WITHOUT_A_CLOCK = 300, 1000
# As multiples of the peak: how far a reading may jump at once, the most that a farm grows without a new
# fit, and the gap that sets faults apart from true readings. A short history may have seen only a calm.
_JUMP, _GROWTH, _GAP = 1.5, 10.0, 2.0
_EARLY_JUMP, _EARLY_GROWTH, _EARLY_GAP = 4.0, 100.0, 50.0
_LATEST = 12  # readings that tell whether a fault, or a far higher level, has become the rule
_KILO = 1000


@dataclass(frozen=True)
class Meter(Part):
    """Power outside `low` to `high` is never true. Between them, a new peak must be held to be believed."""

    low: float
    high: float
    size: float  # the capacity, or the training rows' peak; 0 for a series that is not like power
    capacity: float | None = None
    peak: float = 0.0  # of the rows before `peak_known_at`
    peak_known_at: int = 0
    peak_shown_at: int = 0  # the row from which the history is long enough to have shown the peak
    headroom: float = 1.03  # no forecast passes the peak times this

    schema = Schema("meter", "low high size capacity peak peak_known_at peak_shown_at headroom")

    @classmethod
    def learn(
        cls,
        readings: np.ndarray,
        stamp_of: StampOf,
        last_row: int,
        rows_per_day: int,
        capacity: float | None,
        column: tuple[Hashable, float] | None = None,
    ) -> Self:
        """Learn from training readings that hold no usual code. The errors say what is wrong with y.

        `column` is the name and the highest usual value of a capacity column.
        """
        if not len(readings):
            return cls(-ABSURD, ABSURD, 0.0)
        rows_short = rows_to_show_the_peak(rows_per_day) - len(readings)
        shown = rows_short <= 0
        peak = find_peak(readings, _GAP if shown else _EARLY_GAP)
        stood_still = _stood_still(readings, peak)
        check_one_sign(readings, stamp_of)
        check_one_unit(readings, rows_to_show_the_peak(rows_per_day), stamp_of)
        if capacity is not None:
            check_capacity(readings, peak, capacity, shown, f"capacity={capacity:g}")
        elif column is not None:
            name, highest = column
            check_capacity(readings, peak, highest, shown, f"{highest:g} in the capacity column {name!r}")
        if stood_still and capacity is None:
            return cls(-ABSURD, ABSURD, 0.0)
        bottom, top = np.quantile(readings, [0.15, 0.85])
        # Changes of power and its modes swing both ways, and have no peak to keep to.
        swings = bottom < -0.25 * max(top, 0) and len(np.unique(readings[readings < 0])) > SUSTAINED
        if swings and not stood_still:
            low, high = gross_range(readings)
            return cls(low, min(high, OVERLOAD * capacity) if capacity else high, 0.0)
        if capacity is not None:
            return cls(min(-IDLE_DRAW * capacity, 2 * bottom), OVERLOAD * capacity, capacity, capacity)
        if not peak:
            return cls(-ABSURD, ABSURD, 0.0)
        if len(readings) < rows_to_show_the_peak(rows_per_day) / _DAYS_TO_SHOW_THE_PEAK:
            # A few hours of calm can be any small share of the farm.
            return cls(-ABSURD, ABSURD, peak, peak=peak, peak_shown_at=last_row + rows_short)
        low = min(-IDLE_DRAW * peak * (1 if shown else _EARLY_JUMP), 2 * bottom)
        high = peak * (_GROWTH if shown else _EARLY_GROWTH)
        return cls(low, high, peak, peak=peak, peak_shown_at=0 if shown else last_row + rows_short)

    @classmethod
    def stack(cls, meters: Sequence["Meter"]) -> Self:
        """A meter whose numbers are columns [site, 1], so that its bounds serve a whole fleet at once."""
        names = [field.name for field in fields(cls) if field.name != "capacity"]
        columns: dict = {
            name: np.array([getattr(meter, name) for meter in meters])[:, None] for name in names
        }
        return cls(**columns)

    @property
    def follows_peak(self) -> bool:
        """Whether the readings alone say how large the farm is."""
        return self.size > 0 and self.capacity is None

    def known_peaks(self, rows: np.ndarray) -> np.ndarray:
        """The peak at each row, unless power has since held a higher level."""
        return np.where(rows >= self.peak_known_at, self.peak, self.size)

    def peaks(self, power: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The peak as it was known at each row, from power that holds nothing outside `low` to `high`."""
        measured, levels, known = ~np.isnan(power), np.zeros(len(power)), self.known_peaks(rows)
        levels[measured] = held_levels(power[measured])
        # A few rows of junk can hold a level too, or climb by steps. So one that is far above the
        # training rows' peak must have the readings before it near, or it counts as low as those.
        is_leap = (levels > np.maximum(_GAP * self.size, known)) & (rows >= self.peak_shown_at)
        for time in np.flatnonzero(is_leap).tolist():
            if levels[time] > _GAP * (lasting := _lasting_level(power[: time + 1])):
                levels[time] = lasting
        return np.maximum(np.maximum.accumulate(levels), known)

    def codes_in_range(self, power: np.ndarray) -> np.ndarray:
        """Usual codes that the meter could hit by chance, but not twice on end, nor with a leap."""
        codes, times = np.zeros(len(power), bool), np.flatnonzero(is_usual_code(power[1:])) + 1
        change, is_rated = (
            np.abs(power[times] - power[times - 1]),
            np.abs(power[times] - self.size) < 0.03 * self.size,
        )
        codes[times] = ((change == 0) | (change > 0.2 * self.size)) & ~is_rated & (self.size > 0)
        return codes

    def highest_believed(self, peaks: np.ndarray | float, rows: np.ndarray) -> np.ndarray:
        """The highest reading that is believed at once."""
        return peaks * np.where(rows >= self.peak_shown_at, _JUMP, _EARLY_JUMP)

    def may_disbelieve(self, power: np.ndarray) -> np.ndarray:
        """Whether power is above `highest_believed` at its lowest."""
        return power > _JUMP * self.size

    def ceiling(self, peaks: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """What no forecast from each row may pass."""
        return np.where(rows >= self.peak_shown_at, self.headroom * peaks, np.inf)

    def with_peak_before(self, peak: float, row: int) -> Self:
        """The meter with the peak of the rows before `row`, which can then be forgotten."""
        return replace(self, peak=peak, peak_known_at=row)

    def is_suspect(self, power: np.ndarray) -> np.ndarray:
        """The readings that could be part of a `fault_of`."""
        return (
            (power > self.high) | (power < self.low) | ((power != 0) & (power <= _JUMP * self.size / _KILO))
        )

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
        recent = np.union1d(new, times[times <= new[-1]][-2 * _LATEST :])
        for stretch in (new, recent):
            if self._reads_like_mega(power[stretch]):
                return stretch[0], _TOO_LOW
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

    def _reads_like_mega(self, readings: np.ndarray) -> bool:
        """Whether readings are a thousandth of the farm's. An idle draw is as small, but negative."""
        top = readings.max()
        is_tiny = top <= _JUMP * self.size / _KILO and readings.min() >= -IDLE_DRAW * top
        return bool(is_tiny and len(np.unique(readings)) >= 2 * _LATEST)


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


def _lasting_level(power: np.ndarray) -> float:
    """The level that the latest readings all reach; 0 if they are few, or repeat themselves."""
    recent = power[-2 * _LATEST :]
    latest = recent[~np.isnan(recent)][-_LATEST:]
    return float(latest.min()) if len(latest) == _LATEST and len(np.unique(latest)) >= _LATEST / 2 else 0.0


def _varies(readings: np.ndarray) -> bool:
    return len(np.unique(readings)) >= SUSTAINED


def _stood_still(readings: np.ndarray, peak: float) -> bool:
    """Whether the training rows hold little but an idle draw or a meter's noise. Refuses negative power."""
    negative = readings[readings < 0]
    if len(negative) > 0.3 * len(readings) and find_peak(-readings, _EARLY_GAP) > 5 * peak:
        if moves_like_wind(negative):
            raise ValueError(f"y {_NEGATIVE}")
        return True
    positive = readings[readings > 0]
    return len(positive) < 0.1 * len(readings) and len(np.unique(positive)) < _LATEST
