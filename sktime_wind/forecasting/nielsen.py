"""Nielsen's reference forecast: persistence that decays to the mean."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.panel import Panel
from ..model.forecast import Bounds, Forecast
from ..model.reference import lag_correlations
from ..schema import Schema
from .base import PanelForecaster, fitted
from .predictor import Backend, Predictor


class NielsenForecaster(PanelForecaster):
    """Nielsen's reference, which a wind power forecast should beat at every lead.

    The forecast at lead k is aₖ·P(t) + (1 − aₖ)·mean, where aₖ is the correlation of the training rows
    with themselves k steps later. It is persistence at short leads and the mean at long ones.
    After a gap, k counts from the last observed value.

    ``update(update_params=True)`` estimates both again, on as many of the latest rows as `fit` had.

    Attributes
    ----------
    mean_ : float
    correlations_ : np.ndarray
        aₖ by lag, from 0 to half the training rows. Later lags count as uncorrelated.
    trained_until_ : stamp
        The last row that they were estimated from.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind import NielsenForecaster
    >>> y = pd.Series([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> NielsenForecaster().fit(y).predict(fh=[1, 50]).round(2).tolist()
    [5.0, 3.0]
    """

    _tags = {"capability:exogenous": False}

    mean_ = fitted("predictor.mean")
    correlations_ = fitted("predictor.correlations")

    def __init__(self) -> None:
        super().__init__()

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> Predictor:
        return DecayToMean.learn(panel, len(panel.rows))


@dataclass(frozen=True, eq=False)
class DecayToMean(Predictor):
    """What Nielsen's reference has learned."""

    mean: float
    correlations: np.ndarray  # by lag
    floor: float
    n_rows: int  # that it learns from
    trained_until: Any

    schema = Schema("nielsen", "mean correlations floor n_rows trained_until")
    capacity = None

    @classmethod
    def learn(cls, panel: Panel, n_rows: int) -> Self:
        """Learn from a panel that has some power."""
        power = panel.power[0]
        last_stamp = panel.grid.stamp(panel.last_row)
        mean = float(np.nanmean(power))
        floor = min(0.0, float(np.nanmin(power)))
        return cls(mean, lag_correlations(power - mean), floor, n_rows, last_stamp)

    def learned(self, panel: Panel, n_new: int, backend: Backend) -> Self:
        return self.learn(panel, self.n_rows) if panel.n_measured[0] else self

    def memory(self, n_new: int = 0) -> int:
        return self.n_rows

    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
        backend: Backend,
        ceilings: np.ndarray,
    ) -> Forecast:
        power, times = panel.power[0], cutoffs - panel.first_row
        latest = np.maximum.accumulate(np.where(np.isnan(power), 0, np.arange(len(power))))[times]
        last = np.nan_to_num(power[latest, None], nan=self.mean)
        lags = (times - latest)[:, None] + leads
        weights = self.correlations.take(lags, mode="clip") * (lags < len(self.correlations))
        blend = weights * last + (1 - weights) * self.mean
        return Forecast(blend[:, None, :, None], Bounds(low=self.floor))
