"""What the metric classes share: gaps, weights and several columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sktime.performance_metrics.forecasting._base import BaseForecastingErrorMetric

from ...checks import check_real
from ...saving import Versioned
from ..scores import formulas


@dataclass(frozen=True, eq=False)
class MetricInput:
    """What a metric is asked to score, as [row, column]."""

    y_true: pd.DataFrame
    actual: np.ndarray
    forecast: np.ndarray
    weights: np.ndarray  # zero where the actual or the forecast is NaN
    by_row: bool
    options: dict[str, Any]  # the call's other arguments, such as y_train

    @property
    def error(self) -> np.ndarray:
        return self.forecast - self.actual

    def pooled_mean(self, values: np.ndarray) -> np.ndarray:
        """Each column's weighted mean over its observed rows."""
        totals = np.where(self.weights > 0, self.weights * values, 0).sum(axis=0)
        return formulas.ratio(totals, self.weights.sum(axis=0))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The pooled mean, or for scores by row, each observed row's own value."""
        return np.where(self.weights > 0, values, np.nan) if self.by_row else self.pooled_mean(values)


class ObservedMetric(Versioned, BaseForecastingErrorMetric):
    """Scores each column on its observed rows. A NaN forecast of an observed row makes the score NaN."""

    _tags: dict[str, Any] = {"authors": "sktime_wind developers", "maintainers": "sktime_wind developers"}

    def _evaluate(self, y_true: pd.DataFrame, y_pred: pd.DataFrame, **kwargs: Any) -> Any:
        scores = self._scores(y_true, y_pred, self._set_sample_weight_on_kwargs(**kwargs), False, kwargs)
        return self._handle_multioutput(pd.Series(scores, y_true.columns), self.multioutput)

    def _evaluate_by_index(self, y_true: pd.DataFrame, y_pred: pd.DataFrame, **kwargs: Any) -> Any:
        """Each row's own score, or NaN where it has none. sktime's default is jackknife values."""
        scores = pd.DataFrame(self._scores(y_true, y_pred, None, True, kwargs), *y_true.axes)
        return self._handle_multioutput(self._get_weighted_df(scores, **kwargs), self.multioutput)

    def _scores(self, y_true: pd.DataFrame, y_pred: Any, weights: Any, by_row: bool, options: Any) -> Any:
        actual, forecast = (frame.to_numpy(float, na_value=np.nan) for frame in (y_true, y_pred))
        has_failed = np.isnan(forecast) & ~np.isnan(actual)
        weights = ~np.isnan(forecast - actual) * np.reshape(1 if weights is None else weights, (-1, 1))
        scores = self._score(MetricInput(y_true, actual, forecast, weights, by_row, options))
        return np.where(has_failed if by_row else has_failed.any(axis=0), np.nan, scores)

    def _score(self, data: MetricInput) -> np.ndarray:
        raise NotImplementedError


class CapacityMetric(ObservedMetric):
    """Scores errors as shares of capacity."""

    _score_name: str  # as in the score tables
    _test_params: Sequence[dict[str, Any]] = ({"capacity": 1.0}, {"capacity": 4})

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

    def _score(self, data: MetricInput) -> np.ndarray:
        return formulas.normalized_scores(data.mean, data.error / self.capacity)[self._score_name]
