"""Training power that is wrong as a whole: its sign, its unit, or the capacity that is given for it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .ranges import OVERLOAD, SUSTAINED, held_levels, within

StampOf = Callable[[int], Any]  # from a place among the readings
_EVIDENCE = 48  # readings that show whether a stretch moves as the wind does
_OFTEN = 0.01  # of the rows
_SMALLEST_PEAK = 0.05  # of capacity, once the peak has been shown
# How far below the peak a stretch must stay to be in another unit. A short one may be a calm.
_UNIT_RATIO, _UNIT_RATIO_OF_FEW_ROWS = 50, 400
_ABRUPT = 10  # no commissioning multiplies the peak so much within hours


def moves_like_wind(readings: np.ndarray) -> bool:
    """Whether readings are varied and smooth, as no code, junk or idle draw is."""
    if len(readings) <= 2 * SUSTAINED:
        return False
    bottom, top = np.quantile(np.abs(readings), [0.05, 0.95])
    return bool(
        len(np.unique(readings)) >= min(len(readings), _EVIDENCE) / 2
        and bottom < 0.7 * top
        and np.mean(np.diff(readings) ** 2) < readings.var()
    )


def check_one_sign(readings: np.ndarray, stamp_of: StampOf) -> None:
    """Refuse power whose sign is turned round part of the way through."""
    size = np.quantile(np.abs(readings), 0.95)
    signs = np.sign(readings[np.abs(readings) > 0.2 * size])
    n_swells = np.count_nonzero(np.diff(np.abs(readings) > 0.2 * size)) // 2
    negative = readings[readings < -0.2 * size]
    # A mode or a detrended series changes sign with nearly every swell.
    seldom_turns = 0 < 10 * np.count_nonzero(np.diff(signs)) < n_swells
    if seldom_turns and len(negative) >= _EVIDENCE and moves_like_wind(negative):
        raise ValueError(
            f"Part of y is metered as negative, first at {stamp_of(int((readings < -0.2 * size).argmax()))}. "
            "Generation must be positive: multiply it by -1."
        )


def check_one_unit(readings: np.ndarray, rows_to_show_the_peak: int, stamp_of: StampOf) -> None:
    """Refuse power that changes its unit part of the way through."""
    for places in (np.flatnonzero(readings > 0), np.flatnonzero(readings > 0)[::-1]):
        positive = readings[places]
        peaks = np.maximum.accumulate(held_levels(positive))
        for leap in np.flatnonzero(peaks[1:] > 2 * peaks[:-1]) + 2 - SUSTAINED:
            small, large = positive[:leap], positive[leap : leap + _EVIDENCE]
            if min(len(small), len(large)) < _EVIDENCE:
                continue
            ratio = _UNIT_RATIO if leap >= rows_to_show_the_peak / 2 else _UNIT_RATIO_OF_FEW_ROWS
            top = peaks[leap]
            is_apart = peaks[-1] > ratio * top and np.median(large) > _ABRUPT * top
            if is_apart and moves_like_wind(small[small <= 2 * top]) and moves_like_wind(large):
                raise ValueError(
                    f"y leaps between {top:.4g} at most and about {np.median(large):.4g}, near "
                    f"{stamp_of(places[leap])}, so part of it is in another unit, such as kW for MW. "
                    "Convert it to one unit."
                )


def check_capacity(readings: np.ndarray, peak: float, capacity: float, peak_shown: bool, name: str) -> None:
    """Refuse a capacity that is not the farm's. `name` is how the user gave it."""
    above = readings[within(readings, (OVERLOAD * capacity, 1.5 * peak))]
    if peak > OVERLOAD * capacity and len(above) > _OFTEN * len(readings):
        finding = f"y often reaches {peak:.4g}, above"
    elif peak_shown and 0 < peak < _SMALLEST_PEAK * capacity:
        finding = f"y never passes {peak:.4g}, far below"
    else:
        return
    raise ValueError(
        f"{finding} {name}. Give the farm's true capacity, in y's unit. "
        "If it came from y.attrs, note that pandas keeps those when y is rescaled."
    )
