"""Nielsen's reference forecast: persistence that decays to the mean."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import fft

from ..data.history import History
from ..data.panel import Panel
from ..model.forecast import Bounds, Forecast
from ..schema import Schema
from .base import PanelForecaster, fitted
from .predictor import Backend, Predictor

_NEGLIGIBLE_VARIANCE = 1e-9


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

    def _learn(self, panel: Panel, history: History, leads: np.ndarray | None) -> Predictor:
        if not panel.n_measured[0]:
            raise ValueError("y has no observed value to fit on.")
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
        power, last_stamp = panel.power[0], panel.grid.stamp(panel.last_row)
        mean, floor = float(np.nanmean(power)), min(0.0, float(np.nanmin(power)))
        return cls(mean, _lag_correlations(power - mean), floor, n_rows, last_stamp)

    def learned(self, panel: Panel, n_new: int, backend: Backend) -> Self:
        return self.learn(panel, self.n_rows) if panel.n_measured[0] else self

    def memory(self, n_new: int = 0) -> int:
        return self.n_rows

    def forecast(
        self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool, backend: Backend
    ) -> Forecast:
        power, times = panel.power[0], cutoffs - panel.first_row
        latest = np.maximum.accumulate(np.where(np.isnan(power), 0, np.arange(len(power))))[times]
        last = np.nan_to_num(power[latest, None], nan=self.mean)
        lags = (times - latest)[:, None] + leads
        weights = self.correlations.take(lags, mode="clip") * (lags < len(self.correlations))
        blend = weights * last + (1 - weights) * self.mean
        return Forecast(blend[:, None, :, None], Bounds(low=self.floor))


def _lag_correlations(centred: np.ndarray) -> np.ndarray:
    """Pearson's correlation over the observed pairs at each lag, up to half the length."""
    observed, size = ~np.isnan(centred), fft.next_fast_len(2 * len(centred), real=True)
    values = np.where(observed, centred, 0) / (np.nanstd(centred) or 1)
    ones, first, second = fft.rfft([observed, values, values**2], size)

    def lagged_sum(early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return fft.irfft(early.conj() * late, size)[: len(centred) // 2 + 1]

    pairs = np.maximum(lagged_sum(ones, ones).round(), 1)
    early, late = lagged_sum(first, ones) / pairs, lagged_sum(ones, first) / pairs
    covariance = lagged_sum(first, first) / pairs - early * late
    variances = lagged_sum(second, ones) / pairs - early**2, lagged_sum(ones, second) / pairs - late**2
    varied = np.minimum(*variances) > _NEGLIGIBLE_VARIANCE
    spread = np.sqrt(np.where(varied, variances[0] * variances[1], np.inf))
    return np.clip(covariance / spread, -1, 1)
