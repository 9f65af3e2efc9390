"""Finding the columns that are a ceiling on power, such as a setpoint or the available capacity.

The cleaner must not treat these as sensors. A pipeline does not tell it which columns the forecaster
uses as limits, so they are recognised by their names or their values.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..data.curtailment import FAR_ABOVE, MOST_IGNORED, OTHER_UNIT, TOLERANCE
from ..data.quantities import WORD, quantity
from ..data.ranges import ABSURD, find_peak, is_usual_code

_LIMIT_WORDS = frozenset({"limit", "limits", "setpoint", "setpoints", "cap", "curtailment"})
_CAPACITY_WORDS = frozenset({"capacity", "available", "availability"})
_ESTIMATE_WORDS = frozenset({"available", "possible", "potential", "theoretical", "expected"})
_MIN_ROWS = 5
_MAX_SHARE_ABOVE = 0.02  # of the rows, since power takes a step to come down to a new limit


def is_named_ceiling(name: Hashable) -> bool:
    """Whether a column is named like a ceiling. Available power and a capacity factor are not."""
    words, kind = _words(name), quantity(name).kind
    is_capacity = bool(words & _CAPACITY_WORDS) and kind is None and "factor" not in words
    return is_capacity or (bool(words & _LIMIT_WORDS) and kind in (None, "power"))


def find_ceilings(X: pd.DataFrame, y: pd.DataFrame | None) -> tuple[list[Hashable], dict[Hashable, float]]:
    """The ceilings in X, and the columns that may be either a ceiling or a sensor, each with power's peak.

    Power is y, or else the one power column of X.
    """
    named = list(filter(is_named_ceiling, X.columns))
    powers = [name for name in X.columns if quantity(name).kind == "power" and _may_be_power(name)]
    if y is not None and y.shape[1] == 1 and _may_be_power(y.columns[0]) and powers != list(X.columns):
        power, peak, columns = _upper_bounds(X.drop(columns=named), y.iloc[:, 0])
    elif len(powers) == 1:
        power, peak, columns = _upper_bounds(X.drop(columns=named + powers), X[powers[0]])
    else:
        return named, {}
    ceilings = [name for name in columns if _acts_as_ceiling(power, columns[name], peak)]
    # An estimate of possible power is an upper bound too, but it is a measurement, and can get stuck.
    candidates = [name for name in columns if not _words(name) & _ESTIMATE_WORDS]
    return named + ceilings, {name: peak for name in candidates if _may_bind(power, columns[name], peak)}


def ceilings_over(frame: pd.DataFrame, power: pd.Series) -> list[Hashable]:
    """The upper bounds of this power that are named as a ceiling or act as one."""
    readings, peak, columns = _upper_bounds(frame, power)
    return [
        name for name in columns if is_named_ceiling(name) or _acts_as_ceiling(readings, columns[name], peak)
    ]


def lowest_ceiling(power: np.ndarray, ceilings: list[np.ndarray], peak: float) -> np.ndarray:
    """The ceiling in force at each row, or NaN. One that power lies far above is not in force."""
    in_force = [np.where(power > values + FAR_ABOVE * peak, np.nan, values) for values in ceilings]
    lowest = np.fmin.reduce([np.full(len(power), np.nan), *in_force])
    return np.where((lowest >= 0) & (lowest < (1 - TOLERANCE) * peak), lowest, np.nan)


def _upper_bounds(
    frame: pd.DataFrame, power: pd.Series
) -> tuple[np.ndarray, float, dict[Hashable, np.ndarray]]:
    """Power's readings, its peak, and the readings of each column that it stays below."""
    power = power[~power.index.duplicated()]
    aligned = frame[~frame.index.duplicated()].reindex(power.index)
    readings = _readings(power)
    peak = find_peak(readings, widest_gap=2)
    columns = {
        name: _readings(column)
        for name, column in aligned.select_dtypes("number").items()
        if is_named_ceiling(name) or _may_be_power(name)
    }
    return readings, peak, {name: v for name, v in columns.items() if _is_upper_bound(readings, v, peak)}


def _words(name: Hashable) -> set[str]:
    return {word.lower() for word in WORD.findall(str(name))}


def _may_be_power(name: Hashable) -> bool:
    parsed = quantity(name)
    return parsed.kind in (None, "power") and not parsed.is_forecast and not is_named_ceiling(name)


def _readings(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where((np.abs(values) < ABSURD) & ~is_usual_code(values), values, np.nan)


def _is_upper_bound(power: np.ndarray, values: np.ndarray, peak: float) -> bool:
    """Whether the column is in power's unit, and seldom far below it."""
    is_violated = (power > values + FAR_ABOVE * peak) | (values > OTHER_UNIT * (peak or np.inf))
    return bool(is_violated.sum() <= MOST_IGNORED * np.count_nonzero(~np.isnan(power + values)))


def _acts_as_ceiling(power: np.ndarray, values: np.ndarray, peak: float) -> bool:
    """Whether the column is mostly constant, or power sits at it now and then.

    Power would often exceed a sensor's readings, and nearly always match a second meter's.
    """
    changes = np.diff(values[~np.isnan(values) & (values != 0)])  # Rain, which is mostly 0, is no ceiling.
    if np.count_nonzero(changes) <= len(changes) / 2:
        return True
    # Any two signals of like size meet near zero and near rated power.
    reached = (power >= values - TOLERANCE * peak) & (values > 0.1 * peak) & (values < 0.9 * peak)
    n_at_ceiling = np.count_nonzero(reached & (power <= values + TOLERANCE * peak))
    n_partial_load = np.count_nonzero((power > 0.1 * peak) & (power < 0.9 * peak))
    return bool(max(_MIN_ROWS, 0.5 * reached.sum()) <= n_at_ceiling <= 0.8 * n_partial_load)


def _may_bind(power: np.ndarray, values: np.ndarray, peak: float) -> bool:
    """Whether power seldom exceeds the column, and at times is far below it, unlike a second meter."""
    headroom = (values - power)[~np.isnan(values - power)]
    n_above = (headroom < -TOLERANCE * peak).sum()
    n_far_below = (headroom > FAR_ABOVE * peak).sum()
    return bool(n_above <= _MAX_SHARE_ABOVE * len(headroom) and n_far_below >= _MIN_ROWS)
