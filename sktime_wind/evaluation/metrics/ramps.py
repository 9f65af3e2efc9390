"""Metrics for ramps: large changes of power within a few steps."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.names import number_sites
from ..scores import formulas
from .base import CapacityMetric, MetricInput


class _RampMetric(CapacityMetric):
    def __init__(
        self,
        capacity: float,
        threshold: float = formulas.RAMP_THRESHOLD,
        window: int = formulas.RAMP_WINDOW,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        formulas.check_ramp(threshold, window)
        self.threshold, self.window = threshold, window
        super().__init__(capacity, multioutput, multilevel, by_index)

    def _score(self, data: MetricInput) -> np.ndarray:
        sites = number_sites(data.y_true.index)[0]  # a window never spans two of them
        if (n_rows := np.bincount(sites).min()) <= self.window:
            raise ValueError(f"A ramp over window={self.window} needs more than {n_rows} rows. Shorten it.")
        directions = []
        for power in (data.actual, data.forecast):
            change = pd.DataFrame(power).groupby(sites).diff(self.window).to_numpy()
            directions.append(formulas.ramp_direction(change / self.capacity, self.threshold))
        return formulas.ramp_rates(data.mean, *directions)[self._score_name]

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
    _score_name = "hit_rate"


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

    _score_name = "false_alarm_rate"
