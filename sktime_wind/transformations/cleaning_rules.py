"""The rules of ScadaCleaner, one column at a time: what each learns, and what it rejects."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.curtailment import TOLERANCE
from ..data.quantities import ANGLES, turn
from ..data.ranges import (
    ABSURD,
    OVERLOAD,
    UNLIMITED,
    USUAL_CODES,
    gross_range,
    implausible_codes,
    physical_range,
    within,
)
from ..data.streaks import streak_lengths

REASONS = ("sentinel", "range", "stuck", "box_plot", "power_curve")
KEPT, SENTINEL, RANGE, STUCK, BOX_PLOT, POWER_CURVE = range(-1, len(REASONS))
CALM_SPEED = 1.5
FEWEST_CURVE_ROWS = 120
WEAKEST_CURVE = 0.7

_FALSE_ALARM_RATE = 1e-8
_STORM_SPEED = 20.0
_SPEED_SLACK = 1.15  # the wind at the turbines differs from that at the mast
# Skewed, bounded or circular, so that their tails are calms, storms and rated power.
_NO_BOX_PLOT = ("power", "ceiling", "speed", "u", "v", *ANGLES)
IDLE_DRAW = 0.1  # the most that a farm consumes, as a share of its capacity
_ROWS_WITHOUT_A_REPEAT = 500  # that show a meter to be too fine to hit a code by chance


def power_codes(values: np.ndarray, readings: np.ndarray, capacity: float | None) -> tuple[float, ...]:
    """The implausible codes, and those in a meter's range, as in kW, that it would hardly hit by chance."""
    implausible = implausible_codes(readings)
    if not len(readings):
        return implausible
    top = readings.max()
    changing = readings[1:][np.diff(readings) != 0]
    counts = np.unique(changing[within(changing, (0.02 * top, 0.9 * top))], return_counts=True)[1]
    never_repeats = counts.sum() >= _ROWS_WITHOUT_A_REPEAT and len(counts) >= 0.999 * counts.sum()
    too_often = 5 * counts.max(initial=1)
    return tuple(
        code
        for code in USUAL_CODES
        if code != capacity
        and not 0.98 * top <= code <= 1.02 * top  # it may be rated power
        and (code in implausible or never_repeats or np.count_nonzero(values == code) > too_often)
    )


def possible_range(kind: str | None, readings: np.ndarray, capacity: float | None) -> tuple[float, float]:
    """What a column of this kind can read, given its training readings, which are free of sentinels."""
    if kind == "power" and capacity is not None:
        return -IDLE_DRAW * capacity, OVERLOAD * capacity
    if kind == "ceiling":  # Past setpoints do not bound future ones.
        return -ABSURD, ABSURD
    physical = physical_range(kind, readings)
    return gross_range(readings) if physical == UNLIMITED else physical


def moving_range(kind: str | None, values: np.ndarray) -> tuple[float, float, float]:
    """The (low, high, least magnitude) between which a working sensor keeps changing.

    Outside it, a constant value may be a calm, rated power or idling.
    """
    if kind == "speed":
        return CALM_SPEED, np.inf, 0
    if kind in ("temperature", "pressure", *ANGLES):
        return *UNLIMITED, -1
    low, high = np.quantile(values, [0.005, 0.995]) if len(values) else (0, 0)
    return low + 0.02 * (high - low), high - 0.1 * (high - low), 0.02 * max(high, -low)


def run_lengths(values: np.ndarray) -> np.ndarray:
    """How many equal readings in a row end at each row."""
    return 1 + streak_lengths(np.diff(values, prepend=np.nan) == 0)


def stuck_limit(lengths: np.ndarray, shortest: int) -> float:
    """The run length that chance repeats do not reach. It is longer for a coarse sensor."""
    # Runs are counted, not rows, so that one long freeze does not raise the limit.
    repeat_chance = ((lengths == 2).sum() + 1) / ((lengths == 1).sum() + 2)
    if repeat_chance >= 0.5:
        # A column that mostly repeats itself is a setting, a schedule or upsampled.
        return np.inf
    return max(int(np.ceil(np.log(_FALSE_ALARM_RATE) / np.log(repeat_chance))), shortest)


def box_plot_fences(kind: str | None, values: np.ndarray, whisker: float | None) -> tuple[float, float]:
    """Tukey's fences, for the kinds whose tails are not simply weather."""
    if whisker is None or kind in _NO_BOX_PLOT or len(values) == 0:
        return UNLIMITED
    q1, q3 = np.quantile(values, [0.25, 0.75])
    reach = whisker * (q3 - q1)
    return (q1 - reach, q3 + reach) if reach > 0 else UNLIMITED


def is_moving(values: np.ndarray, limits: tuple[float, float, float]) -> np.ndarray:
    """Which values lie in a `moving_range`."""
    return (values > limits[0]) & (values < limits[1]) & (np.abs(values) > limits[2])


def verdicts(values: np.ndarray, exempt: Any, limits: dict[str, Any]) -> np.ndarray:
    """For each reading, KEPT or the first rule that rejects it. An `exempt` one is never stuck."""
    verdict = np.full(len(values), KEPT, np.int8)
    verdict[~within(values, limits["box_plot"])] = BOX_PLOT
    if np.isfinite(limits["stuck_after"]):
        frozen = run_lengths(values) >= limits["stuck_after"]
        verdict[frozen & is_moving(values, limits["moving"]) & np.logical_not(exempt)] = STUCK
    verdict[~within(values, limits["range"])] = RANGE
    verdict[np.isin(values, limits["sentinels"])] = SENTINEL
    verdict[np.isnan(values)] = KEPT
    return verdict


def learn_power_curve(speed: np.ndarray, power: np.ndarray) -> pd.DataFrame | None:
    """The median power and the band round it, by wind speed; None from too few rows."""
    usable = (speed > 0) & (speed <= _STORM_SPEED) & ~np.isnan(power)
    speed, power = speed[usable], power[usable]
    if len(speed) < FEWEST_CURVE_ROWS:
        return None
    bins = np.array_split(np.argsort(speed, kind="stable"), min(len(speed) // 30, 40))
    quartiles = pd.DataFrame([np.quantile(power[rows], [0.25, 0.5, 0.75]) for rows in bins])
    quartiles = quartiles.groupby(np.array([np.median(speed[rows]) for rows in bins])).mean()
    centres = quartiles.index.to_numpy()
    q1, median, q3 = quartiles.to_numpy().T
    rated = np.quantile(power, 0.995)
    # Faults lose power and seldom make it, so the band reaches further up than down.
    down, up = (np.maximum(whisker * (q3 - q1), 0.2 * rated) for whisker in (1.5, 3))
    # However wide curtailment makes the band, standing still in a good wind is outside it.
    low = np.maximum(q1 - down, np.where(q1 > 0.25 * rated, 0.02 * rated, -np.inf))
    # Turbines shut down in storms, so the curve ends at the highest speed with enough data.
    speeds = np.unique(np.append(centres, np.quantile(speed, 0.999)))
    curve = {
        "low": np.interp(speeds / _SPEED_SLACK, centres, low),
        "median": np.interp(speeds, centres, median),
        "high": np.interp(speeds * _SPEED_SLACK, centres, q3 + up, right=np.nan),
    }
    return pd.DataFrame(curve, pd.Index(speeds, name="speed"))


def off_curve(curve: pd.DataFrame, speed: np.ndarray, power: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Which rows lie outside the band. A speed of exactly zero may be an iced anemometer, and is skipped.

    `share` is the part of rated power that a ceiling allows, or NaN. It scales the band's lower edge.
    """
    low = np.interp(speed, curve.index, curve["low"], left=-np.inf, right=-np.inf)
    low[share <= TOLERANCE] = -np.inf  # A stopped farm has some standby consumption.
    np.multiply(low, share, out=low, where=(low > 0) & ~np.isnan(share))
    high = np.interp(speed, curve.index, curve["high"], right=np.inf)
    return (speed > 0) & ((power < low) | (power > high))


def fill_linearly(values: np.ndarray, limit: int, end: int, kind: str | None) -> np.ndarray:
    """Interpolate gaps of at most `limit` rows. No row up to `end` is filled from a row after it."""
    rows = np.arange(len(values))
    before = _last_valid_row(values)
    after = len(values) - 1 - _last_valid_row(values[::-1])[::-1]
    span = after - before
    bridged = np.isnan(values) & (span <= limit + 1) & ~((rows <= end) & (after > end))
    change = turn(values[before], values[after]) if kind in ANGLES else values[after] - values[before]
    line = values[before] + change * (rows - before) / np.maximum(span, 1)
    return np.where(bridged, line % 360 if kind in ANGLES else line, values)


def _last_valid_row(values: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
