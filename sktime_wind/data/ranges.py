"""Which readings can be true: loggers' codes, physical ranges, and the peak of power.

The forecasters' `Screen`, `ScadaCleaner` and the other transformers all learn their ranges here.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..schema import Part, Schema
from .quantities import is_kelvin, pascals_per_unit, quantity

UNLIMITED = (-np.inf, np.inf)
USUAL_CODES = (
    *(-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999, -32767, -32768),
    *(999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 32767, 65535),
)
ABSURD = 1e15  # no reading is this large in any unit, and the fill values of weather files are larger
OVERLOAD = 1.1  # the most that a farm produces, as a multiple of its capacity
SUSTAINED = 3  # rows for which a level of power must be held to count as reached

_FIXED_RANGES = {"direction": (-180, 360), "yaw": (-720, 720), "humidity": (0, 105)}
_FASTEST_WIND = 90.0  # m/s
_MOST_ROWS = 50_000  # that a column's limits are learned from
_ENOUGH_ROWS = 100
_NARROW = 16  # columns
_BULK = (0.15, 0.85)  # wide of the tenth of the rows that may be faults
# Without a physical range, a reading may lie this many times a column's size outside its bulk.
_REACH, _REACH_OF_FEW_ROWS = 20, 1000
_LARGEST_SETTING = 1e5  # the reach of a column that has only ever been zero
_TOLERANCE = 0.03  # of the bulk, by which a noisy column may overstep its physical range


@dataclass(frozen=True, eq=False)
class Ranges(Part):
    """For each variable, the range of true readings, and the usual codes that cannot be one."""

    low: np.ndarray  # [..., variable]
    high: np.ndarray
    is_code: np.ndarray  # [..., variable, code of `USUAL_CODES`]

    schema = Schema("ranges", "low high is_code")

    @classmethod
    def learn(cls, values: np.ndarray, names: Sequence[Hashable]) -> Self:
        """Learn from training values [row, variable], by what each name says that it measures."""
        ranges = np.empty((len(names), 2))
        codes = np.empty((len(names), len(USUAL_CODES)), bool)
        for place, name in enumerate(names):
            readings = without_codes(values[:: len(values) // _MOST_ROWS + 1, place])
            ranges[place] = possible_range(quantity(name).kind, readings)
            codes[place] = np.isin(USUAL_CODES, implausible_codes(readings[within(readings, ranges[place])]))
        return cls(ranges[:, 0], ranges[:, 1], codes)

    @classmethod
    def of_any_signal(cls, values: np.ndarray) -> Self:
        """Learn from training values [row, variable] that may measure anything."""
        return cls.learn(values, [None] * values.shape[1])

    def impossible(self, values: np.ndarray) -> np.ndarray:
        """Which of the values [..., row, variable] cannot be true. Gaps and infinities are not counted."""
        # numpy is slow to reduce down a narrow table.
        by_variable = values.mT.copy() if 1 < values.shape[-1] < _NARROW else values.mT
        lowest, highest = (own.reduce(by_variable, -1, initial=np.nan) for own in (np.fmin, np.fmax))
        is_suspect = (lowest < np.maximum(self.low, -98)) | (highest > np.minimum(self.high, 998))
        own = np.flatnonzero(is_suspect.any(tuple(range(is_suspect.ndim - 1))))
        if len(own) < values.shape[-1]:  # most variables, and nearly all of a run's, need no closer look
            impossible = np.zeros(values.shape, bool)
            if len(own):
                ranges = Ranges(self.low[..., own], self.high[..., own], self.is_code[..., own, :])
                impossible[..., own] = ranges.impossible(values[..., own])
            return impossible
        impossible = (values < self.low[..., None, :]) | (values > self.high[..., None, :])
        if (suspects := is_usual_code(values)).any():
            *sites, _, variables = places = np.unravel_index(np.flatnonzero(suspects), suspects.shape)
            codes = np.abs(values[places][:, None] - USUAL_CODES).argmin(1)
            impossible[places] |= self.is_code[*sites, variables, codes]
        return impossible & np.isfinite(values)


# A file of float32 does not hold -99.9 exactly.
_CODES_AS_STORED = np.unique([*USUAL_CODES, *np.array(USUAL_CODES, np.float32).tolist()])


def is_usual_code(values: np.ndarray) -> np.ndarray:
    found = (values <= -99) | (values >= 9999) | ((values >= 999) & (values < 1000))  # a quick first look
    suspects = values[found]
    found[found] = _CODES_AS_STORED.take(_CODES_AS_STORED.searchsorted(suspects), mode="clip") == suspects
    return found


def without_codes(values: np.ndarray) -> np.ndarray:
    """A column's readings, less its gaps and all that may be a code."""
    return values[(np.abs(values) < ABSURD) & ~is_usual_code(values)]


def within(values: np.ndarray, limits: Sequence[float | np.ndarray] | np.ndarray) -> np.ndarray:
    """Which values are finite and inside the limits, ends included."""
    return np.isfinite(values) & (values >= limits[0]) & (values <= limits[1])


def physical_range(kind: str | None, readings: np.ndarray) -> tuple[float, float]:
    """What a weather sensor of this kind can read. The training `readings` only tell the unit."""
    typical = float(np.median(np.abs(readings))) if len(readings) else 0.0
    if kind in ("speed", "u", "v"):
        fastest = max(_FASTEST_WIND, 8 * typical)  # stretched for a column in km/h or knots
        return (0 if kind == "speed" else -fastest), fastest
    if kind == "temperature":
        return (180, 345) if len(readings) and is_kelvin(float(np.median(readings))) else (-90, 200)
    if kind == "pressure" and not np.isnan(pascals_per_unit(typical)):
        return 0.8 * typical, 1.2 * typical
    return _FIXED_RANGES.get(kind or "", UNLIMITED)


def gross_range(readings: np.ndarray) -> tuple[float, float]:
    """What a column of no known kind can read: anything not far beyond its training readings."""
    if not len(readings):
        return -ABSURD, ABSURD
    bottom, top = np.quantile(readings, _BULK)
    if bottom == top == 0:  # such as rain, or a flag
        others = np.abs(readings[readings != 0])
        reach = max(_LARGEST_SETTING, _REACH * np.median(others) if len(others) >= _ENOUGH_ROWS else 0)
    else:
        reach = max(top - bottom, abs(top), abs(bottom))
        reach *= _REACH if len(readings) >= _ENOUGH_ROWS else _REACH_OF_FEW_ROWS
    return float(bottom - reach), float(top + reach)


def possible_range(kind: str | None, readings: np.ndarray) -> tuple[float, float]:
    """The physical range, unless the column is of no known kind, or was rescaled and kept its name."""
    physical = physical_range(kind, readings)
    gross = gross_range(readings)
    if physical == UNLIMITED or not len(readings):
        return gross if physical == UNLIMITED else physical
    bulk = np.ptp(np.quantile(readings, _BULK))
    low = physical[0] - _TOLERANCE * bulk
    high = physical[1] + _TOLERANCE * bulk
    outside = readings[~within(readings, (low, high))]
    # A fault lies far outside or repeats itself. Many different values just outside are the column's own.
    just_outside = np.unique(outside[within(outside, (low - bulk, high + bulk))])
    return gross if len(just_outside) > SUSTAINED or len(outside) > len(readings) / 2 else (low, high)


def implausible_codes(readings: np.ndarray) -> tuple[float, ...]:
    """The usual codes that the true training `readings` come nowhere near: 999 is a real pressure."""
    low, high = np.quantile(readings, [0.005, 0.995]) if len(readings) else (0, 0)
    return tuple(code for code in USUAL_CODES if (low > code / 2 if code < 0 else high < code / 2))


def held_levels(power: np.ndarray) -> np.ndarray:
    """For each row of [..., time], the level that it and the readings just before it all reach, or NaN."""
    levels = power.copy()
    for lag in range(1, SUSTAINED):
        np.minimum(levels[..., lag:], np.fmin(power[..., :-lag], np.inf), out=levels[..., lag:])
    return levels


def find_peak(readings: np.ndarray, widest_gap: float) -> float:
    """The highest true power, or 0 if there is none.

    True power takes every value up to its peak, so what lies above a gap of `widest_gap` times is not it.
    """
    positive = readings[readings > 0]
    if not len(positive):
        return 0.0
    distinct = np.unique(positive)
    surely_true = min(np.quantile(values, 0.75, method="higher") for values in (positive, distinct))
    upper = distinct[distinct >= surely_true]
    gaps = np.flatnonzero(upper[1:] > widest_gap * upper[:-1])
    highest = upper[gaps[0]] if len(gaps) else upper[-1]
    below = readings[readings <= highest]
    # A spike is not held, and a code does not vary.
    varies = held_levels(below) < -held_levels(-below)
    return float(held_levels(below)[SUSTAINED - 1 :][varies[SUSTAINED - 1 :]].max(initial=surely_true))
