"""Metrics for ramps: large changes of power within a few steps."""

from typing import Any

import numpy as np

from ..checks import check_integer, check_real
from . import formulas
from .formulas import Weights
from .metric_base import CapacityMetric


class _RampMetric(CapacityMetric):
    _rate: str

    def __init__(
        self,
        capacity: float,
        threshold: float = formulas.RAMP_THRESHOLD,
        window: int = formulas.RAMP_WINDOW,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        check_real("threshold", threshold, 0, 1, strict=True)
        check_integer("window", window, 1)
        self.threshold, self.window = threshold, window
        super().__init__(capacity, multioutput, multilevel, by_index)

    def _points(self, actual: np.ndarray, forecast: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        if len(actual) <= self.window:
            raise ValueError(
                f"A ramp over window={self.window} needs more than {len(actual)} rows. Shorten it."
            )
        # A change belongs to the row at which its window ends.
        before = np.full(self.window, np.nan)
        return [
            (power - np.r_[before, power[: -self.window]]) / self.capacity for power in (actual, forecast)
        ]

    def _score(self, actual: np.ndarray, forecast: np.ndarray, weights: Weights) -> float:
        return formulas.ramps(actual, forecast, self.threshold, weights)[self._rate]

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's checks."""
        return [{"capacity": 12.0, "threshold": 0.1, "window": 1}, {"capacity": 5.0, "window": 1}]


class RampHitRate(_RampMetric):
    """The share of ramps that were forecast, at the same rows and in the same direction; NaN if none.

    Parameters
    ----------
    capacity : float
        Rated power, in the unit of y.
    threshold : float, default=0.2
        The smallest change that is a ramp, as a share of capacity.
    window : int, default=4
        Rows that the change is taken over.
    multioutput, multilevel, by_index
        As in sktime's metrics.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import RampHitRate
    >>> actual, forecast = pd.Series([0, 40, 40, 80]), pd.Series([10, 30, 70, 70])
    >>> print(RampHitRate(capacity=100, window=1)(actual, forecast))
    0.5
    """

    _tags = {"lower_is_better": False}
    _rate = "hit_rate"


class RampFalseAlarmRate(_RampMetric):
    """The share of windows without a ramp in which one was forecast; NaN if every window had one.

    Parameters
    ----------
    capacity : float
        Rated power, in the unit of y.
    threshold : float, default=0.2
        The smallest change that is a ramp, as a share of capacity.
    window : int, default=4
        Rows that the change is taken over.
    multioutput, multilevel, by_index
        As in sktime's metrics.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import RampFalseAlarmRate
    >>> actual, forecast = pd.Series([0, 40, 40, 80]), pd.Series([10, 30, 70, 70])
    >>> print(RampFalseAlarmRate(capacity=100, window=1)(actual, forecast))
    1.0
    """

    _rate = "false_alarm_rate"
