"""Readings within a site's range that only their neighbours show to be false, or true."""

import numpy as np

from .meter import Verdict
from .ranges import OVERLOAD, is_usual_code
from .streaks import streaks

KILO = 1000
_FEWEST_SMALL_READINGS, _MANY_SMALL_READINGS = 6, 48
_LONG_STRETCH = 24  # readings, which must then be smooth


def judge_codes(verdict: Verdict, power: np.ndarray, capacity: float | None, day: int) -> None:
    """Believe a usual code, such as 999 kW, if power passes through it, or holds it as a setpoint."""
    if not (is_code := is_usual_code(power)).any():
        return
    believed = np.r_[np.nan, verdict.power, np.nan]
    for start, stop in streaks(is_code):
        code = power[start]
        neighbours = believed[[start, stop + 1]]
        is_near_before, is_near_after = (neighbours / code >= 0.5) & (neighbours / code <= 1.25)
        is_possible = 0 < code <= OVERLOAD * (capacity or verdict.peaks[start])
        if stop - start == 1 and (is_near_before or is_near_after):
            shown_at = start if is_near_before else stop
        elif stop - start >= day and is_possible:
            shown_at = start + day - 1
        elif is_near_before and is_near_after:
            shown_at = stop
        else:
            shown_at = None
        if is_near_before and stop - start > 1:  # its first row was believed until it was repeated
            verdict.revise(start + 1, start)
        if shown_at is not None and (power[start:stop] == code).all():
            verdict.power[start:stop] = code
            verdict.revise(shown_at, start)


def is_small(power: np.ndarray, size: np.ndarray | float) -> np.ndarray:
    """Where power is within what a site of this size would read in a unit a thousand times as large."""
    return np.abs(power) <= 1.2 * size / KILO


def judge_small_readings(verdict: Verdict, capacity: float | None, day: int) -> None:
    """Doubt a stretch in a larger unit, as MW among kW: a thousand times it would carry the series on."""
    times = np.flatnonzero(~np.isnan(verdict.power))
    knows_unit = np.array([meter.knows_unit for meter in verdict.meters])[times // day]
    readings = verdict.power[times]
    sizes = np.where(knows_unit, capacity or verdict.peaks[times], np.nan)
    n_positive = np.append(0, np.cumsum(readings > 0))
    for start, stop in streaks(is_small(readings, sizes), at_least=_FEWEST_SMALL_READINGS):
        if n_positive[stop] - n_positive[start] < _FEWEST_SMALL_READINGS:
            continue
        size, own = sizes[start], times[start:stop]
        shares = KILO * readings[start:stop] / size
        positive = np.flatnonzero(shares > 0)
        # A leap at either end speaks for a standstill, until many readings say otherwise.
        leaps_in, leaps_out = (
            0 <= other < len(times)
            and abs(times[other] - own[end]) <= day / 12
            and abs(shares[end] - readings[other] / size) > 0.3
            for end, other in ((0, start - 1), (-1, stop))
        )
        if leaps_in and readings[start - 1] < 0.05 * size:  # it sank into a calm
            continue
        # The verdict is reviewed each time that the readings above zero have doubled.
        is_doubted = False
        count = _MANY_SMALL_READINGS if leaps_in else _FEWEST_SMALL_READINGS
        while count <= len(positive):
            last = positive[count - 1]
            if _is_like_generation(shares[positive[0] : last + 1]) != is_doubted:
                is_doubted = not is_doubted
                verdict.revise(own[last], own[0])
            count *= 2
        if is_doubted and leaps_out and len(positive) < _MANY_SMALL_READINGS:
            verdict.revise(times[stop], own[0])
        elif is_doubted:
            verdict.power[own[shares != 0]] = np.nan
            verdict.open_days.update(range(own[0] // day + 1, own[-1] // day + 1))


def _is_like_generation(shares: np.ndarray) -> bool:
    """A meter's noise at standstill is as small, but jumps about, or lies round zero."""
    moves = np.diff(shares)
    is_smooth = np.mean(moves**2) < shares.var()
    is_steady = len(shares) < _LONG_STRETCH and np.abs(moves).mean() < 0.2 * shares.mean()
    varies = len(np.unique(shares)) >= _FEWEST_SMALL_READINGS - 1
    is_generated = shares.max() >= 0.1 and shares.min() >= -0.1 * shares.max()
    return bool(is_generated and varies and (is_smooth or is_steady))
