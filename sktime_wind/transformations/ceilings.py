"""Which columns are a ceiling on power, such as a setpoint or the available capacity, and so no sensor.

A pipeline tells a transformer nothing of the forecaster after it, so a column's name or its values must.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..data.curtailment import FAR_ABOVE, MOST_IGNORED, OTHER_UNIT, TOLERANCE
from ..data.limits import ABSURD, find_peak, is_usual_code
from ..data.quantities import WORD, quantity

_LIMIT_WORDS = frozenset({"limit", "limits", "setpoint", "setpoints", "cap", "curtailment"})
_CAPACITY_WORDS = frozenset({"capacity", "available", "availability"})
_ESTIMATE_WORDS = frozenset({"available", "possible", "potential", "theoretical", "expected"})
_FEWEST_HELD_ROWS = 5
_MOST_PASSED = 0.02  # of the rows, since power takes a step to come down to a new limit


def is_named_ceiling(name: Hashable) -> bool:
    """Whether a name says so. Available power and a capacity factor are measurements."""
    words, kind = _words(name), quantity(name).kind
    is_capacity = bool(words & _CAPACITY_WORDS) and kind is None and "factor" not in words
    return is_capacity or (bool(words & _LIMIT_WORDS) and kind in (None, "power"))


def find_ceilings(X: pd.DataFrame, y: pd.DataFrame | None) -> tuple[list[Hashable], dict[Hashable, float]]:
    """The ceilings among the training rows of X, whose power is y, or else a column of its own.

    Also the columns that could be a sensor or a ceiling, each with the level below which it would hold power.
    """
    named = list(filter(is_named_ceiling, X.columns))
    powers = [name for name in X.columns if quantity(name).kind == "power" and _may_be_power(name)]
    if y is not None and y.shape[1] == 1 and _may_be_power(y.columns[0]) and powers != list(X.columns):
        power, peak, columns = _kept_under(X.drop(columns=named), y.iloc[:, 0])
    elif len(powers) == 1:
        power, peak, columns = _kept_under(X.drop(columns=named + powers), X[powers[0]])
    else:
        return named, {}
    # Power keeps under an estimate of what was possible too, but that is a measurement, and can freeze.
    doubtful = [name for name in columns if not _words(name) & _ESTIMATE_WORDS]
    possible = {name: peak for name in doubtful if _may_bind(power, columns[name], peak)}
    return named + _ceilings_among(power, peak, columns), possible


def ceilings_over(frame: pd.DataFrame, power: pd.Series) -> list[Hashable]:
    """The columns that this power keeps under, and that are named as a ceiling or behave as one."""
    return _ceilings_among(*_kept_under(frame, power))


def lowest_ceiling(power: np.ndarray, ceilings: list[np.ndarray], peak: float) -> np.ndarray:
    """The ceiling in force at each row, or NaN. One that power lies far above is not in force."""
    obeyed = [np.where(power > values + FAR_ABOVE * peak, np.nan, values) for values in ceilings]
    lowest = np.fmin.reduce([np.full(len(power), np.nan), *obeyed])
    return np.where((lowest >= 0) & (lowest < (1 - TOLERANCE) * peak), lowest, np.nan)


def _ceilings_among(power: np.ndarray, peak: float, columns: dict[Hashable, np.ndarray]) -> list[Hashable]:
    return [
        name
        for name, values in columns.items()
        if is_named_ceiling(name) or _is_held(values) or _binds(power, values, peak)
    ]


def _kept_under(
    frame: pd.DataFrame, power: pd.Series
) -> tuple[np.ndarray, float, dict[Hashable, np.ndarray]]:
    """Power's readings, its peak, and the readings of each column that it keeps under."""
    power = power[~power.index.duplicated()]
    beside, readings = frame[~frame.index.duplicated()].reindex(power.index), _readings(power)
    peak = find_peak(readings, widest_gap=2)
    columns = {
        name: _readings(column)
        for name, column in beside.select_dtypes("number").items()
        if is_named_ceiling(name) or _may_be_power(name)
    }
    return readings, peak, {name: v for name, v in columns.items() if _keeps_under(readings, v, peak)}


def _words(name: Hashable) -> set[str]:
    return {word.lower() for word in WORD.findall(str(name))}


def _may_be_power(name: Hashable) -> bool:
    what = quantity(name)
    return what.kind in (None, "power") and not what.is_forecast and not is_named_ceiling(name)


def _readings(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where((np.abs(values) < ABSURD) & ~is_usual_code(values), values, np.nan)


def _keeps_under(power: np.ndarray, values: np.ndarray, peak: float) -> bool:
    """Whether the column is in power's unit, and seldom far below it."""
    is_broken = (power > values + FAR_ABOVE * peak) | (values > OTHER_UNIT * (peak or np.inf))
    return bool(is_broken.sum() <= MOST_IGNORED * np.count_nonzero(~np.isnan(power + values)))


def _is_held(values: np.ndarray) -> bool:
    """Whether most readings repeat the last. A limit that was never set counts; rain, mostly 0, does not."""
    changes = np.diff(values[~np.isnan(values) & (values != 0)])
    return bool(np.count_nonzero(changes) <= len(changes) / 2)


def _binds(power: np.ndarray, values: np.ndarray, peak: float) -> bool:
    """Whether power stops at the column now and then. It passes a sensor, and follows a second meter."""
    # Any two signals of like size meet near zero and near rated power.
    reached = (power >= values - TOLERANCE * peak) & (values > 0.1 * peak) & (values < 0.9 * peak)
    n_held = np.count_nonzero(reached & (power <= values + TOLERANCE * peak))
    n_partial_load = np.count_nonzero((power > 0.1 * peak) & (power < 0.9 * peak))
    return bool(max(_FEWEST_HELD_ROWS, 0.5 * reached.sum()) <= n_held <= 0.8 * n_partial_load)


def _may_bind(power: np.ndarray, values: np.ndarray, peak: float) -> bool:
    """Whether power neither passes the column, as it would a sensor, nor follows it, as a second meter."""
    headroom = (values - power)[~np.isnan(values - power)]
    n_passed, n_far_below = (headroom < -TOLERANCE * peak).sum(), (headroom > FAR_ABOVE * peak).sum()
    return bool(n_passed <= _MOST_PASSED * len(headroom) and n_far_below >= _FEWEST_HELD_ROWS)
