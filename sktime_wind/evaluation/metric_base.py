"""What the metric classes share: gaps, weights and several columns."""

from collections.abc import Iterator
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
        weights, scores = self._set_sample_weight_on_kwargs(**kwargs), []
        for first, second, failed in self._points_by_column(y_true, y_pred, **kwargs):
            seen = ~np.isnan(first)
            kept = None if weights is None else weights[seen]
            scores.append(np.nan if failed.any() else self._score(first[seen], second[seen], kept))
        return self._handle_multioutput(pd.Series(scores, y_true.columns, float), self.multioutput)

    def _evaluate_by_index(self, y_true: pd.DataFrame, y_pred: pd.DataFrame, **kwargs: Any) -> Any:
        """Each row's own score, or NaN where it has none. sktime's default is jackknife values."""
        weights, columns = self._set_sample_weight_on_kwargs(**kwargs), []
        for first, second, failed in self._points_by_column(y_true, y_pred, **kwargs):
            seen, scores = ~np.isnan(first) & ~failed, np.full(len(first), np.nan)
            scores[seen] = self._row_scores(first[seen], second[seen])
            columns.append(scores if weights is None else scores * weights)
        return self._handle_multioutput(
            pd.DataFrame(np.transpose(columns), y_true.index, y_true.columns), self.multioutput
        )

    def _points_by_column(
        self, y_true: pd.DataFrame, y_pred: pd.DataFrame, **kwargs: Any
    ) -> Iterator[list[np.ndarray]]:
        """The two arrays of `_points`, with a value for each row, and where the forecast is missing."""
        levels = list(range(y_true.index.nlevels - 1))
        sites = y_true.groupby(level=levels, observed=True).indices.values() if levels else [slice(None)]
        arrays = [frame.to_numpy(float, na_value=np.nan).T for frame in (y_true, y_pred)]
        for actual, forecast, *others in zip(*arrays, *self._other_arrays(y_true, **kwargs), strict=True):
            points = np.empty((2, len(actual)))
            for rows in sites:  # a point may span several rows, but never two sites
                points[:, rows] = self._points(*(values[rows] for values in (actual, forecast, *others)))
            yield [*points, np.isnan(forecast) & ~np.isnan(actual)]

    def _row_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The score of each point taken alone."""
        return np.array([self._score(first[[row]], second[[row]], None) for row in range(len(first))])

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
