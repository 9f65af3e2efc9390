"""The cost of imbalance, as an sktime metric."""

from typing import Any

import numpy as np
import pandas as pd

from ...market.bids import hourly_costs
from ...market.prices import Prices
from .base import MetricInput, ObservedMetric


class ImbalanceCost(ObservedMetric):
    """The mean money lost in an hour by bidding the forecast, against a perfect bid.

    Parameters
    ----------
    day_ahead, surplus, shortfall : float or pd.Series
        As in `sktime_wind.market.Prices`: paid for the bid, paid for energy above it, and charged for
        energy below it. A Series has the stamps and the step of y.
    multioutput, multilevel, by_index
        As in sktime's metrics.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import ImbalanceCost
    >>> actual, forecast = pd.Series([0, 40, 40, 80]), pd.Series([10, 30, 70, 70])
    >>> print(ImbalanceCost(day_ahead=50, surplus=40, shortfall=80)(actual, forecast))
    350.0
    """

    def __init__(
        self,
        day_ahead: float | pd.Series,
        surplus: float | pd.Series,
        shortfall: float | pd.Series,
        multioutput: Any = "uniform_average",
        multilevel: str = "uniform_average",
        by_index: bool = False,
    ) -> None:
        # Checked here, since `evaluate` turns an error at scoring time into a NaN.
        Prices(day_ahead, surplus, shortfall)
        self.day_ahead, self.surplus, self.shortfall = day_ahead, surplus, shortfall
        super().__init__(multioutput, multilevel, by_index)

    def _score(self, data: MetricInput) -> np.ndarray:
        prices, index = Prices(self.day_ahead, self.surplus, self.shortfall), data.y_true.index
        # The rows to score may skip some leads, and then only the training rows show y's step.
        history = data.options.get("y_train")
        prices.check_stamps(index if history is None or len(history) < 2 else history.index)
        times = index.get_level_values(-1).repeat(data.actual.shape[1])
        costs = hourly_costs(prices, times, data.forecast.ravel(), data.actual.ravel())
        return data.mean(costs.reshape(data.actual.shape))

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's checks."""
        return [
            {"day_ahead": 50, "surplus": 40, "shortfall": 80},
            {"day_ahead": 0.0, "surplus": -1.0, "shortfall": 1.0},
        ]
