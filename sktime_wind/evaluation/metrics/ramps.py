"""Metrics for ramps: large changes of power within a few steps."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.names import number_sites
from ..docstrings import FOUR_ROWS, documented
from ..scores import formulas
from .base import CapacityMetric, MetricInput


class _RampMetric(CapacityMetric):
    _test_params = ({"capacity": 12.0, "threshold": 0.1, "window": 1}, {"capacity": 5.0, "window": 1})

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


@documented(FOUR_ROWS)
class RampHitRate(_RampMetric):
    """The share of ramps that were forecast, at the same rows and in the same direction; NaN if none.

    >>> print(RampHitRate(capacity=100, window=1)(actual, forecast))
    0.5
    """

    _tags = {"lower_is_better": False}
    _score_name = "hit_rate"


@documented(FOUR_ROWS)
class RampFalseAlarmRate(_RampMetric):
    """The share of windows without a ramp in which one was forecast; NaN if every window had one.

    >>> print(RampFalseAlarmRate(capacity=100, window=1)(actual, forecast))
    1.0
    """

    _score_name = "false_alarm_rate"
