"""What the metric classes share: gaps, weights and several columns."""

from typing import Any

import numpy as np
import pandas as pd
from sktime.performance_metrics.forecasting._base import BaseForecastingErrorMetric

from ..checks import check_real
from ..saving import Versioned
from .formulas import Weights


class ObservedMetric(Versioned, BaseForecastingErrorMetric):
    """Scores each column on its observed rows. A NaN forecast of an observed row makes the score NaN."""

    _tags: dict[str, Any] = {"authors": "sktime_wind developers", "maintainers": "sktime_wind developers"}

    def _evaluate(self, y_true: pd.DataFrame, y_pred: pd.DataFrame, **kwargs: Any) -> Any:
        weights = self._set_sample_weight_on_kwargs(**kwargs)
        arrays = [frame.to_numpy(float, na_value=np.nan).T for frame in (y_true, y_pred)]
        scores = []
        for actual, forecast, *others in zip(*arrays, *self._other_arrays(y_true, **kwargs), strict=True):
            failed = (np.isnan(forecast) & ~np.isnan(actual)).any()
            first, second = self._points(actual, forecast, *others)
            seen = ~np.isnan(first)
            # A point that spans several rows takes the weight of its last.
            kept = None if weights is None else weights[len(actual) - len(seen) :][seen]
            scores.append(np.nan if failed else self._score(first[seen], second[seen], kept))
        return self._handle_multioutput(pd.Series(scores, y_true.columns, float), self.multioutput)

    def _other_arrays(self, y_true: pd.DataFrame, **kwargs: Any) -> list[np.ndarray]:
        """Further inputs of `_points`, each shaped (column, row)."""
        return []

    def _points(self, actual: np.ndarray, forecast: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        """The arrays that `_score` takes, the first of them NaN where nothing was observed."""
        return [forecast - actual, actual]

    def _score(self, first: np.ndarray, second: np.ndarray, weights: Weights, /) -> float:
        raise NotImplementedError


class CapacityMetric(ObservedMetric):
    """Scores errors as shares of capacity."""

    def __init__(
        self,
        capacity: float,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        # Checked here, since `evaluate` turns an error at scoring time into a NaN.
        check_real("capacity", capacity, 0, strict=True)
        self.capacity = capacity
        super().__init__(multioutput, multilevel, by_index)

    def _points(self, actual: np.ndarray, forecast: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        return [(forecast - actual) / self.capacity, actual]

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's checks."""
        return [{"capacity": 1.0}, {"capacity": 4}]
