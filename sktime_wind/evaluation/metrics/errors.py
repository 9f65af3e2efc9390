"""Metrics of the size of errors, and of their cost."""

from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from ...checks import check_choice, check_real
from ...market.bids import hourly_costs
from ...market.prices import Prices
from ..docstrings import FOUR_ROWS, documented
from ..scores import formulas
from .base import CapacityMetric, MetricInput, ObservedMetric


@documented(FOUR_ROWS)
class R2Score(ObservedMetric):
    """The share of the actuals' variance that the forecast explains; NaN where they are constant.

    >>> print(R2Score()(actual, forecast).round(3))
    0.625
    """

    _tags = {"lower_is_better": False}
    _test_params = ({}, {"multilevel": "uniform_average_time"})

    def _score(self, data: MetricInput) -> np.ndarray:
        shifted = data.actual - np.fmax.reduce(data.actual)  # constant actuals then give exactly zero
        variance = data.pooled_mean((shifted - data.pooled_mean(shifted)) ** 2)
        return formulas.skill(data.mean(data.error**2), variance)


@documented(FOUR_ROWS)
class NormalizedMAE(CapacityMetric):
    """Mean absolute error as a share of capacity.

    >>> print(NormalizedMAE(capacity=100)(actual, forecast).round(3))
    0.15
    """

    _score_name = "nmae"


@documented(FOUR_ROWS)
class NormalizedRMSE(CapacityMetric):
    """Root mean squared error as a share of capacity.

    >>> print(NormalizedRMSE(capacity=100)(actual, forecast).round(3))
    0.173
    """

    _score_name = "nrmse"


@documented(FOUR_ROWS)
class GridAccuracy(CapacityMetric):
    """The grid operators' accuracy: 1 − NRMSE.

    >>> print(GridAccuracy(capacity=100)(actual, forecast).round(3))
    0.827
    """

    _tags = {"lower_is_better": False}
    _score_name = "accuracy"


@documented(FOUR_ROWS)
class NormalizedBias(CapacityMetric):
    """Mean of forecast minus actual, as a share of capacity: positive is an over-forecast.

    Parameters
    ----------
    absolute : bool, default=False
        Drop the sign. A search needs this, and refuses the signed bias, whose lowest is not its best.

    >>> print(NormalizedBias(capacity=100)(actual, forecast).round(3))
    0.05
    """

    def __init__(
        self,
        capacity: float,
        absolute: bool = False,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        check_choice("absolute", absolute, (True, False))
        self.absolute = absolute
        super().__init__(capacity, multioutput, multilevel, by_index)

    def get_tag(self, tag_name: str, *args: Any, **kwargs: Any) -> Any:
        """A tag's value. sktime's searches rank by `lower_is_better`, so the signed bias has none."""
        if tag_name == "lower_is_better" and not self.absolute:
            raise ValueError(
                "The lowest bias is the worst under-forecast. To rank by bias, pass absolute=True."
            )
        return super().get_tag(tag_name, *args, **kwargs)

    def _score(self, data: MetricInput) -> np.ndarray:
        bias = data.mean(data.error / self.capacity)
        return abs(bias) if self.absolute else bias


@documented(FOUR_ROWS)
class QualificationRate(CapacityMetric):
    """The grid operators' qualification rate: the share of errors under a share of capacity.

    Parameters
    ----------
    threshold : float, default=0.25
        An error qualifies if it is smaller than this share of capacity.

    >>> print(QualificationRate(capacity=100)(actual, forecast))
    0.75
    """

    _tags = {"lower_is_better": False}

    def __init__(
        self,
        capacity: float,
        threshold: float = formulas.QUALIFYING_ERROR,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        check_real("threshold", threshold, 0, 1, strict=True)
        self.threshold = threshold
        super().__init__(capacity, multioutput, multilevel, by_index)

    def _score(self, data: MetricInput) -> np.ndarray:
        scores = formulas.normalized_scores(data.mean, data.error / self.capacity, self.threshold)
        return scores["qualification_rate"]


@documented(FOUR_ROWS)
class SkillScore(ObservedMetric):
    """1 − MSE / a reference's MSE; NaN where the reference is perfect.

    The reference is `y_pred_benchmark` if the call has one. Otherwise it is forecast from `y_train`, which
    `evaluate` and the searches pass.

    Parameters
    ----------
    reference : sktime forecaster, optional
        Fitted on `y_train`, such as `NielsenForecaster`. The default is persistence.

    >>> print(SkillScore()(actual, forecast, y_pred_benchmark=actual + 20))
    0.25
    """

    _tags = {"lower_is_better": False, "requires-y-train": True}

    def __init__(
        self,
        reference: BaseForecaster | None = None,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        if not (reference is None or isinstance(reference, BaseForecaster)):
            raise TypeError(f"reference must be an sktime forecaster or None, not {reference!r}.")
        self.reference = reference
        super().__init__(multioutput, multilevel, by_index)

    def _score(self, data: MetricInput) -> np.ndarray:
        benchmark = data.options.get("y_pred_benchmark")
        history = data.options.get("y_train")
        if benchmark is None:
            if history is None:
                raise ValueError("SkillScore needs a reference forecast. Pass y_train= or y_pred_benchmark=.")
            benchmark = self._reference_forecast(history, data.y_true.index)
        if benchmark.shape != (shape := data.actual.shape):
            raise ValueError(f"The reference forecast has shape {benchmark.shape}, and y_true {shape}.")
        reference_error = benchmark.to_numpy(float, na_value=np.nan) - data.actual
        return formulas.skill(data.mean(data.error**2), data.pooled_mean(reference_error**2))

    def _reference_forecast(self, history: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
        if self.reference is not None:
            fh = ForecastingHorizon(index.unique(-1), is_relative=False)
            return self.reference.clone().fit(history, fh=fh).predict().reindex(index)
        if index.nlevels > 1:
            return history.groupby(level=list(range(index.nlevels - 1))).last().loc[index.droplevel(-1)]
        return history.ffill().iloc[[-1] * len(index)]

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's checks."""
        from sktime.forecasting.naive import NaiveForecaster

        return [{}, {"reference": NaiveForecaster("mean")}]


@documented(FOUR_ROWS)
class ImbalanceCost(ObservedMetric):
    """The mean money lost in an hour by bidding the forecast, against a perfect bid.

    Parameters
    ----------
    day_ahead, surplus, shortfall : float or pd.Series
        As in `sktime_wind.market.Prices`: paid for the bid, paid for energy above it, and charged for
        energy below it. A Series has y's step, or a longer one.
    impact, bands : optional
        As in `Prices`.
    capacity : float, optional
        What the bands are shares of.

    >>> print(ImbalanceCost(day_ahead=50, surplus=40, shortfall=80)(actual, forecast))
    350.0
    """

    _test_params = (
        {"day_ahead": 50, "surplus": 40, "shortfall": 80},
        {"day_ahead": 0.0, "surplus": -1.0, "shortfall": 1.0},
    )

    def __init__(
        self,
        day_ahead: float | pd.Series,
        surplus: float | pd.Series,
        shortfall: float | pd.Series,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
        impact: float = 0.0,
        bands: Any = None,
        capacity: float | None = None,
    ) -> None:
        # Checked here, since `evaluate` turns an error at scoring time into a NaN.
        Prices(day_ahead, surplus, shortfall, impact=impact, bands=bands)
        self._store_parameters(locals())
        super().__init__(multioutput, multilevel, by_index)

    def _score(self, data: MetricInput) -> np.ndarray:
        prices = Prices(self.day_ahead, self.surplus, self.shortfall, impact=self.impact, bands=self.bands)
        index = data.y_true.index
        # The rows to score may skip some leads, and then only the training rows show y's step.
        history = data.options.get("y_train")
        hours = prices.hours_of(index if history is None or len(history) < 2 else history.index)
        times = index.get_level_values(-1).repeat(data.actual.shape[1])
        costs = hourly_costs(prices, times, data.forecast.ravel(), data.actual.ravel(), hours, self.capacity)
        return data.mean(costs.reshape(data.actual.shape))
