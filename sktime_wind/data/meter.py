"""How large a site is, as its power shows it day by day, and which high readings that leaves in doubt.

A calm, an outage or a half-built farm can be any small share of the whole, so a peak bounds later readings
only once power has come back to it on several days. A reading above the bound is a gap until the rows after
it show growth. Growth that is not seen again becomes a gap once more.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..schema import Part, Schema
from .ranges import ABSURD, OVERLOAD, SUSTAINED, find_peak, held_levels, is_usual_code
from .streaks import streak_lengths

_HEADROOM = 1.03  # above the peak, which is held, for single readings
_SAME_PEAK = 1.15  # levels within this factor are the same peak
_HITS_TO_SETTLE = 5  # after these, 16 of 430,000 days of real series passed 1.5 times the peak
_WINDY_DAYS_FOR_A_UNIT, _WINDY_DAYS_FOR_A_CEILING = 3, 12
# As multiples of the peak: what is believed at once, what once it lasts, and what no growth reaches.
_SETTLED_JUMP, _EARLY_JUMP = 1.5, 4.0
_FLAT_JUMP, _LASTING_JUMP = 5.0, 30.0
OTHER_UNIT = 300.0
_DEEPEST_DRAW = 0.1  # of the size; a series that often goes lower swings, as a mode does
_DAYS_TO_LAPSE, _DAYS_TO_CONFIRM = 5, 10
_MOST_FALSE_DAYS = 3  # above a farm's rating in its training rows


@dataclass
class Verdict:
    """One site's power as it is judged at its last row, and how the verdict came about."""

    power: np.ndarray  # with a gap for each reading that is not believed
    peaks: np.ndarray  # as known at each row since the last revision
    has_ceiling: np.ndarray
    revisions: dict[int, int] = field(default_factory=dict)  # a row, and the first whose verdict it changed
    meters: list["Meter"] = field(default_factory=list)  # as each day began
    open_days: set[int] = field(default_factory=set)  # that began while a verdict could still change

    def revise(self, time: int, since: int) -> None:
        """Note that the row at `time` changed the verdict on those from `since` on."""
        if since < time:
            self.revisions[time] = min(since, self.revisions.get(time, since))


@dataclass
class _Leap:
    """Readings above the bound, each within days of the one before."""

    bound: float
    first: int
    last: int
    is_believed: bool = False


@dataclass(frozen=True)
class Meter(Part):
    """What the days so far have shown of one site. With a `capacity`, they need show nothing."""

    capacity: float | None
    bottom: float  # the training rows' usual low
    peak: float  # the highest level that power has held
    n_hits: int  # windy days on which it came back to that peak
    n_windy_days: int
    counted_until: int  # the row before which days are already in those counts
    grown_at: int | None = None  # the row of a first sight of growth, which a second confirms
    headroom: float = _HEADROOM  # no forecast passes the peak times this

    schema = Schema("meter", "capacity bottom peak n_hits n_windy_days counted_until grown_at headroom")

    @classmethod
    def learn(cls, power: np.ndarray, first_row: int, day: int, capacity: float | None = None) -> Self:
        """Learn from training power that holds no code, and begins with a day."""
        readings = power[~np.isnan(power)]
        bottom = min(float(np.quantile(readings, 0.15)), 0.0) if len(readings) else 0.0
        top = find_peak(readings, widest_gap=2)
        power = np.where((power > 2 * top) | (power < 4 * bottom - 0.2 * top), np.nan, power)
        levels = _daily_highs(held_levels(power), day).clip(0)
        n_days = len(power) // day
        is_windy = _windy_days(power[: n_days * day], day)
        # A few days far above a level that many others keep to are left for the rows round them to prove.
        highest = np.sort(levels)[::-1]
        ratings = [top for top in highest[: _MOST_FALSE_DAYS + 1] if _n_near(highest, top, 1.1) > 8]
        peak = float(ratings[0] if ratings else highest[0])
        n_hits = max(_n_near(levels[:n_days][is_windy], peak, _SAME_PEAK) - 1, 0)
        return cls(capacity, bottom, peak, n_hits, int(is_windy.sum()), first_row + n_days * day)

    @cached_property
    def size(self) -> float:
        """The capacity or the peak; 0 for a site that has only stood still, and for a series that swings."""
        size = self.capacity or (self.peak if self.n_windy_days else 0.0)
        return size if self.bottom >= -_DEEPEST_DRAW * size else 0.0

    @cached_property
    def is_settled(self) -> bool:
        """Whether the size is the site's own, and not that of a calm."""
        return self.size > 0 and (self.capacity is not None or self.n_hits >= _HITS_TO_SETTLE)

    @cached_property
    def knows_unit(self) -> bool:
        """Whether a thousand times the size, or a thousandth, must be in another unit."""
        return self.is_settled or (self.size > 0 and self.n_windy_days >= _WINDY_DAYS_FOR_A_UNIT)

    @cached_property
    def has_ceiling(self) -> bool:
        """Whether forecasts are held to the peak, for want of a capacity."""
        return not self.capacity and self.size > 0 and self.n_windy_days >= _WINDY_DAYS_FOR_A_CEILING

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest reading that is believed at once."""
        if not (size := self.size):
            return -ABSURD, OVERLOAD * (self.capacity or ABSURD)
        low, high = (-_DEEPEST_DRAW, _SETTLED_JUMP) if self.is_settled else (-1, _EARLY_JUMP)
        return low * size, (OVERLOAD if self.capacity else high) * size

    def judge(self, power: np.ndarray, first_row: int, day: int) -> Verdict:
        """Judge power from the day at whose first row the meter stands. Every usual code is a gap."""
        power = np.where(is_usual_code(power), np.nan, power)
        meter, leap, n_days = self, None, -(-len(power) // day)
        verdict = Verdict(power.copy(), np.zeros(len(power)), np.zeros(len(power), bool))
        believed = verdict.power
        is_windy = _windy_days(power, day)
        highest = _daily_highs(power, day)
        levels = _daily_highs(held_levels(power), day)
        for number in range(n_days):
            start = number * day
            stop = min((number + 1) * day, len(power))
            if leap and start - leap.last > _DAYS_TO_LAPSE * day:
                if leap.is_believed:  # the peak may have crept up to it since
                    leap.bound = meter.bounds[1]
                    usual = _HEADROOM * meter.peak
                    verdict.revise(start, _doubt_spells(believed, power[:start], leap, usual))
                leap = None
            elif leap and not leap.is_believed and start - leap.first > _DAYS_TO_CONFIRM * day:
                meter = meter._after_long_doubt(power[leap.first : start], leap.bound, day)
                leap = None
            verdict.meters.append(meter)
            if leap:
                verdict.open_days.add(number)
            verdict.peaks[start:stop] = meter.peak
            verdict.has_ceiling[start:stop] = meter.has_ceiling
            low, high = meter.bounds
            believed[start:stop][power[start:stop] < low] = np.nan
            level = levels[number]
            if is_above := highest[number] > high:
                above = start + np.flatnonzero(power[start:stop] > high)
                leap = replace(leap or _Leap(high, above[0], above[0]), last=above[-1])
            if leap and (is_above or not leap.is_believed):
                meter._judge_leap(verdict, power[:stop], leap, start, day)
                since = leap.first if leap.is_believed else start
                level = np.fmax.reduce(held_levels(believed[:stop])[since:], initial=0)
            if stop - start == day:
                is_believed = leap is None or leap.is_believed or not is_above
                meter = meter._after_day(first_row + start, level, is_believed and is_windy[number], day)
                leap = None if leap and leap.bound < level <= meter.peak else leap
        held = np.fmax(held_levels(believed), 0)
        span = _DAYS_TO_LAPSE * day
        recent = maximum_filter1d(held, span, origin=(span - 1) // 2, mode="constant")
        verdict.peaks = np.maximum(verdict.peaks, recent)
        return verdict

    def _judge_leap(self, verdict: Verdict, power: np.ndarray, leap: _Leap, start: int, day: int) -> None:
        """Judge the rows of a leap from `start` on, with which the earlier ones stand or fall."""
        usual = _HEADROOM * self.peak
        if not leap.is_believed:
            grown = leap.first + np.flatnonzero(self._shows_growth(power[leap.first :], leap.bound, day))
            until = max(int(grown[0]), start) if len(grown) else len(power)  # today's meter shows it today
            is_above = np.r_[False, power[:until] > leap.bound]
            for time in (start + np.flatnonzero(is_above[start + 1 :] & ~is_above[start:-1])).tolist():
                verdict.revise(time, _spell_start(power, time, usual))
            since = _doubt_spells(verdict.power, power[:until], leap, usual)
            if len(grown):
                own = power[since:until]
                top = np.nanmax(power[max(until - day, 0) : until + 1])
                np.copyto(verdict.power[since:until], own, where=(own > 0) & (own <= _SETTLED_JUMP * top))
                verdict.power[since:until][own > _SETTLED_JUMP * top] = np.nan
                leap.is_believed = True
                verdict.revise(until, since)
        if leap.is_believed:  # and a spike is still no reading
            own = power[leap.first :]
            is_spike = own > _EARLY_JUMP * np.fmax.accumulate(np.fmax(held_levels(own), leap.bound))
            verdict.power[leap.first : len(power)][is_spike] = np.nan

    def _shows_growth(self, power: np.ndarray, bound: float, day: int) -> np.ndarray:
        """At each row of a leap, whether it has behaved as the wind does, and unlike codes or a ramp."""
        if self.capacity:
            return np.zeros(len(power), bool)
        is_above = power > bound
        ratio = np.fmax.accumulate(power) / self.peak
        moves = np.r_[np.nan, np.where(is_above[1:] & is_above[:-1], np.diff(power), np.nan)]
        excess = np.where(is_above, power, 0)
        falls = np.cumsum(np.fmax(-moves, 0))
        # A reading with none beside it is as rough as can be.
        roughness = np.cumsum(np.where(np.isnan(moves), excess, moves) ** 2) / np.cumsum(excess**2)
        wanders = (roughness < 0.1) & (falls >= 2 * (ratio * self.peak - bound)) & (is_above.cumsum() >= 12)
        is_near = (power > _SAME_PEAK * self.peak) & (power <= _EARLY_JUMP * self.peak)
        n_smooth = streak_lengths(is_near & (np.abs(np.diff(power, prepend=np.nan)) <= 0.4 * power))
        n_flat = streak_lengths(np.abs(moves) <= 0.002 * power)
        n_above = streak_lengths(is_above)
        is_held = (n_above >= SUSTAINED) & ((streak_lengths(moves == 0) < n_above - 1) | (n_above >= day))
        lasts = wanders if self.is_settled else is_held
        has_crested = (n_smooth >= 11) & (n_flat < n_smooth) & (power <= np.roll(power, 6))
        return (
            has_crested
            | ((n_flat >= day - 1) & (ratio <= _FLAT_JUMP))
            | (lasts & (ratio <= _LASTING_JUMP))
            | (wanders & (not self.knows_unit))
        )

    def _after_long_doubt(self, power: np.ndarray, bound: float, day: int) -> Self:
        """Power that goes on as wind does, far above the bound, shows that the size was a trickle's."""
        is_other_unit = self.is_settled and np.nanmax(power) > OTHER_UNIT * self.peak
        n_windy = _windy_days(np.where(power > bound, power, 0), day).sum()
        varies = len(np.unique(power[power > bound])) >= day
        goes_on = varies and n_windy >= _DAYS_TO_LAPSE and not (is_other_unit or self.capacity)
        return replace(self, n_hits=0, n_windy_days=0) if goes_on else self

    def _after_day(self, row: int, level: float, is_windy: bool, day: int) -> Self:
        """The meter after the day that began at this row, on which power held this level."""
        meter = self
        is_counted = is_windy and row >= self.counted_until
        if is_counted and self.n_windy_days < _WINDY_DAYS_FOR_A_CEILING:
            meter = replace(meter, n_windy_days=self.n_windy_days + 1)
        if level <= _SAME_PEAK * self.peak:
            is_hit = bool(is_counted and not self.is_settled and _SAME_PEAK * level >= self.peak)
            if is_hit or level > self.peak:
                return replace(meter, peak=max(self.peak, float(level)), n_hits=self.n_hits + is_hit)
            return meter
        if not self.is_settled:
            return replace(meter, peak=float(level), n_hits=0)
        if self.grown_at is not None and row - self.grown_at >= _DAYS_TO_CONFIRM * day:
            return replace(meter, peak=float(level), grown_at=None)
        return meter if self.grown_at is not None else replace(meter, grown_at=row)


def _by_day(power: np.ndarray, day: int) -> np.ndarray:
    """Power as [day, row], with NaN in the rest of the last day."""
    return np.append(power, np.full(-len(power) % day, np.nan)).reshape(-1, day)


def _daily_highs(power: np.ndarray, day: int) -> np.ndarray:
    return np.fmax.reduce(_by_day(power, day), 1, initial=-np.inf)


def _windy_days(power: np.ndarray, day: int) -> np.ndarray:
    """The days on which power was generated, and rose and fell smoothly, as no idle draw or noise does."""
    days = _by_day(power, day)
    counts = np.maximum(np.count_nonzero(~np.isnan(days), axis=1), 1)
    deviations = days - (np.nansum(days, 1) / counts)[:, None]
    is_smooth = np.nansum(np.diff(days) ** 2, 1) < np.nansum(deviations**2, 1)
    lowest = np.fmin.reduce(days, 1)
    highest = np.fmax.reduce(days, 1)
    return is_smooth & (counts >= day / 4) & (lowest < 0.7 * highest) & (lowest >= -0.2 * highest)


def _n_near(levels: np.ndarray, peak: float, factor: float) -> int:
    return int(np.count_nonzero((levels <= peak) & (factor * levels >= peak) & (levels > 0)))


def _spell_start(power: np.ndarray, time: int, peak: float) -> int:
    """Where power last rose above the peak, before this row."""
    while time and power[time - 1] > peak:
        time -= 1
    return time


def _doubt_spells(believed: np.ndarray, power: np.ndarray, leap: _Leap, peak: float) -> int:
    """Make a gap of each reading above the bound, and of its climb from the peak. Gives the first."""
    first = _spell_start(power, leap.first, peak)
    own = power[first:]
    spells = np.cumsum(~(own > peak))
    believed[first : len(power)][(own > peak) & np.isin(spells, spells[own > leap.bound])] = np.nan
    return first
