"""The rules of ScadaCleaner, one column at a time: what each learns, and what it rejects."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.limits import (
    ABSURD,
    IDLE_DRAW,
    OVERLOAD,
    UNLIMITED,
    gross_range,
    implausible_codes,
    physical_range,
    power_codes,
    within,
    without_codes,
)
from ..data.quantities import ANGLES, quantity, turn
from ..data.run_columns import parse_run_column
from .ceilings import TOLERANCE
from .inputs import is_auto

REASONS = ("sentinel", "range", "stuck", "box_plot", "power_curve")
KEPT, SENTINEL, RANGE, STUCK, BOX_PLOT, POWER_CURVE = range(-1, len(REASONS))
CALM_SPEED = 1.5
FEWEST_CURVE_ROWS = 120
WEAKEST_CURVE = 0.7

_CHANCE_OF_AN_HONEST_RUN = 1e-8
_STORM_SPEED = 20.0
# The turbines feel another wind than the mast does.
_SPEED_SLACK = 1.15
# Skewed, bounded or circular, so that their tails are calms, storms and rated power.
_NO_BOX_PLOT = ("power", "ceiling", "speed", "u", "v", *ANGLES)


def learn_limits(
    name: Hashable,
    kind: str | None,
    values: np.ndarray,
    possible: tuple[float, float] | None,
    sentinels: Any,
    capacity: float | None,
    stuck_after: int | None,
    whisker: float | None,
) -> dict[str, Any]:
    """The limits of each rule, from a column's training values and the cleaner's parameters."""
    real = without_codes(values)
    possible = possible_range(kind, real, capacity) if possible is None else possible
    real = real[within(real, possible)]
    if is_auto(sentinels):
        sentinels = power_codes(values, real, capacity) if kind == "power" else implausible_codes(real)
    real = real[~np.isin(real, tuple(sentinels))]
    limits: dict[str, Any] = {
        "kind": kind,
        "sentinels": tuple(sentinels),
        "range": tuple(possible),
        "moving": moving_range(kind, real),
        "stuck_after": np.inf,
        "box_plot": box_plot_fences(kind, real, None if quantity(name).is_forecast else whisker),
        # A gap in a limit means that there is none. The row above in a run column is for another time.
        "fillable": kind not in ("power", "ceiling") and parse_run_column(name) is None,
    }
    if stuck_after is not None and can_stick(name, kind):
        moving = is_moving(values, limits["moving"]) & np.isin(values, real)
        limits["stuck_after"] = stuck_limit(run_lengths(values)[moving], stuck_after)
    return limits


def can_stick(name: Hashable, kind: str | None) -> bool:
    """A nacelle holds its heading for hours, and neither a ceiling nor a forecast is a sensor."""
    return kind not in ("yaw", "ceiling") and not quantity(name).is_forecast


def possible_range(kind: str | None, readings: np.ndarray, capacity: float | None) -> tuple[float, float]:
    """What a column of this kind can read, given its training readings, which hold no code."""
    if kind == "power" and capacity is not None:
        return -IDLE_DRAW * capacity, OVERLOAD * capacity
    if kind == "ceiling":  # Those of the training rows say nothing of the next.
        return -ABSURD, ABSURD
    physical = physical_range(kind, readings)
    return gross_range(readings) if physical == UNLIMITED else physical


def moving_range(kind: str | None, values: np.ndarray) -> tuple[float, float, float]:
    """Where a healthy reading keeps changing: above the first, below the second, and further from zero
    than the third. Elsewhere it may rest: in a calm, at rated power, or idling."""
    if kind == "speed":
        return CALM_SPEED, np.inf, 0
    if kind in ("temperature", "pressure", *ANGLES):
        return *UNLIMITED, -1
    low, high = np.quantile(values, [0.005, 0.995]) if len(values) else (0, 0)
    return low + 0.02 * (high - low), high - 0.1 * (high - low), 0.02 * max(high, -low)


def run_lengths(values: np.ndarray) -> np.ndarray:
    """How many equal readings in a row end at each row."""
    rows = np.arange(len(values))
    repeats = (values == np.roll(values, 1)) & (rows > 0)
    return rows - np.maximum.accumulate(np.where(repeats, 0, rows)) + 1


def stuck_limit(lengths: np.ndarray, shortest: int) -> float:
    """The run length that honest repeats do not reach. A coarse sensor repeats itself often."""
    # Runs are counted, not rows, so that one long freeze does not excuse the next.
    repeat_chance = ((lengths == 2).sum() + 1) / ((lengths == 1).sum() + 2)
    if repeat_chance >= 0.5:
        # A column that mostly repeats itself is a setting, a schedule or upsampled.
        return np.inf
    return max(int(np.ceil(np.log(_CHANCE_OF_AN_HONEST_RUN) / np.log(repeat_chance))), shortest)


def box_plot_fences(kind: str | None, values: np.ndarray, whisker: float | None) -> tuple[float, float]:
    """Tukey's fences, for the kinds whose tails are not simply weather."""
    if whisker is None or kind in _NO_BOX_PLOT or len(values) == 0:
        return UNLIMITED
    first, third = np.quantile(values, [0.25, 0.75])
    reach = whisker * (third - first)
    return (first - reach, third + reach) if reach > 0 else UNLIMITED


def is_moving(values: np.ndarray, limits: tuple[float, float, float]) -> np.ndarray:
    """Which values lie in a `moving_range`."""
    return (values > limits[0]) & (values < limits[1]) & (np.abs(values) > limits[2])


def is_held(power: np.ndarray, ceiling: np.ndarray, peak: float) -> np.ndarray:
    """Which readings lie at their ceiling."""
    return power >= ceiling - TOLERANCE * peak


def verdicts(values: np.ndarray, may_rest: Any, limits: dict[str, Any]) -> np.ndarray:
    """For each reading, KEPT or the first rule that rejects it. Nothing is stuck where it `may_rest`."""
    verdict = np.full(len(values), KEPT, np.int8)
    verdict[~within(values, limits["box_plot"])] = BOX_PLOT
    if np.isfinite(limits["stuck_after"]):
        frozen = run_lengths(values) >= limits["stuck_after"]
        verdict[frozen & is_moving(values, limits["moving"]) & np.logical_not(may_rest)] = STUCK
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
    centres, (first, median, third) = quartiles.index.to_numpy(), quartiles.to_numpy().T
    rated = np.quantile(power, 0.995)
    # Faults lose power and seldom make it, so the band reaches further up than down.
    down, up = (np.maximum(whisker * (third - first), 0.2 * rated) for whisker in (1.5, 3))
    # However wide curtailment makes the band, standing still in a good wind is outside it.
    low = np.maximum(first - down, np.where(first > 0.25 * rated, 0.02 * rated, -np.inf))
    # Turbines shut down in storms, so the curve ends at the last well-known speed.
    speeds = np.unique(np.append(centres, np.quantile(speed, 0.999)))
    curve = {
        "low": np.interp(speeds / _SPEED_SLACK, centres, low),
        "median": np.interp(speeds, centres, median),
        "high": np.interp(speeds * _SPEED_SLACK, centres, third + up, right=np.nan),
    }
    return pd.DataFrame(curve, pd.Index(speeds, name="speed"))


def off_curve(curve: pd.DataFrame, speed: np.ndarray, power: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Which rows lie outside the band. A speed of exactly zero is as likely an iced anemometer.

    `share` is the part of rated power that a ceiling allows, or NaN. The band's floor sinks with it.
    """
    low = np.interp(speed, curve.index, curve["low"], left=-np.inf, right=-np.inf)
    low[share <= TOLERANCE] = -np.inf  # A farm that is told to stop draws a little.
    np.multiply(low, share, out=low, where=(low > 0) & ~np.isnan(share))
    high = np.interp(speed, curve.index, curve["high"], right=np.inf)
    return (speed > 0) & ((power < low) | (power > high))


def fill_forward(values: np.ndarray, limit: int) -> np.ndarray:
    """Carry each reading on for at most `limit` rows."""
    before = _last_reading(values)
    return np.where(np.arange(len(values)) - before <= limit, values[before], np.nan)


def fill_linearly(values: np.ndarray, limit: int, end: int, kind: str | None) -> np.ndarray:
    """Bridge gaps of at most `limit` rows, but never from the row `end` or before to after it."""
    rows = np.arange(len(values))
    before, after = _last_reading(values), len(values) - 1 - _last_reading(values[::-1])[::-1]
    span = after - before
    bridged = np.isnan(values) & (span <= limit + 1) & ~((rows <= end) & (after > end))
    change = turn(values[before], values[after]) if kind in ANGLES else values[after] - values[before]
    line = values[before] + change * (rows - before) / np.maximum(span, 1)
    return np.where(bridged, line % 360 if kind in ANGLES else line, values)


def _last_reading(values: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
