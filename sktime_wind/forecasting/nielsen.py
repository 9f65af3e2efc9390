"""Nielsen's reference forecast: persistence that decays to the mean."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import fft
from sktime.forecasting.base import ForecastingHorizon

from .. import timegrid
from ..saving import Versioned, public
from .guarded import GuardedForecaster

_NEGLIGIBLE_VARIANCE = 1e-9


@public()
class NielsenForecaster(Versioned, GuardedForecaster):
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

    _tags = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "y_inner_mtype": "pd.Series",
        "requires-fh-in-fit": False,
        "capability:exogenous": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:update": True,
    }

    def __init__(self) -> None:
        super().__init__()

    def _fit(self, y: pd.Series, X: Any, fh: Any) -> "NielsenForecaster":
        self._step = timegrid.infer_step(y.index)
        self._name, self._index_name = y.name, y.index.name
        rows, values = self._observations(y, y.index[-1])
        if len(values) == 0:
            raise ValueError("y has no observed value to fit on.")
        self._recent = np.full(1 - rows[0], np.nan)
        self._recent[rows - 1] = values
        self._move_to(y.index[-1])
        self._estimate()
        return self

    def _update(self, y: pd.Series, X: Any = None, update_params: bool = True) -> "NielsenForecaster":
        end, size = y.index[-1], len(self._recent)
        rows, values = self._observations(y, end)
        shift = timegrid.positions(y.index[-1:], self._end, self._step)[0]
        recent = np.full(size, np.nan)
        for offsets, source in ((np.arange(1 - size, 1) - shift, self._recent), (rows, values)):
            kept = (offsets > -size) & (offsets <= 0)
            recent[offsets[kept] - 1] = source[kept]
        self._recent = recent
        self._move_to(end)
        if update_params and not np.isnan(recent).all():
            self._estimate()
        return self

    def _predict(self, fh: ForecastingHorizon, X: Any = None) -> pd.Series:
        leads = self._leads(fh)
        age = int(np.argmax(~np.isnan(self._recent[::-1])))
        last = np.nan_to_num(self._recent[-1 - age], nan=self.mean_)
        index = timegrid.stamps(leads, self._end, self._step).rename(self._index_name)
        return pd.Series(self._blend(last, age + leads), index, name=self._name)

    def predict_rolling(
        self, y: pd.Series, X: Any, cutoffs: pd.Index, leads: Any, alpha: Any = None
    ) -> tuple[np.ndarray, None]:
        """Forecasts from many cutoffs at once, each reading `y` only up to itself.

        Parameters
        ----------
        y : pd.Series
            The whole series.
        X : ignored
        cutoffs : pd.Index
            The last stamp that each forecast may read.
        leads : sequence of int
        alpha : None
            This forecaster gives no quantiles.

        Returns
        -------
        mean : np.ndarray of shape (cutoffs, leads)
            NaN for a cutoff before the first observed value.
        quantiles : None
        """
        self.check_is_fitted()
        if alpha is not None:
            raise ValueError("NielsenForecaster gives no quantiles. Leave out alpha.")
        rows, values = self._observations(y.sort_index(), self._end)
        origins = timegrid.positions(cutoffs, self._end, self._step)
        latest = np.searchsorted(rows, origins, side="right") - 1
        mean, seen = np.full((len(origins), len(leads)), np.nan), latest >= 0
        lags = (origins[seen] - rows[latest[seen]])[:, None] + np.asarray(leads)
        mean[seen] = self._blend(values[latest[seen], None], lags)
        return mean, None

    def _observations(self, y: pd.Series, origin: Any) -> tuple[np.ndarray, np.ndarray]:
        """The observed values, and how many steps after `origin` each lies."""
        timegrid.check_unique(y.index)
        rows, values = timegrid.positions(y.index, origin, self._step), y.to_numpy(float, na_value=np.nan)
        if (infinite := np.isinf(values)).any():
            raise ValueError(f"y is infinite at {y.index[infinite][0]}. Replace it with NaN.")
        observed = ~np.isnan(values)
        return rows[observed], values[observed]

    def _move_to(self, end: Any) -> None:
        self._end = end
        # sktime needs the cutoff to carry the step, which an index with gaps does not.
        self._set_cutoff(timegrid.stamps(np.zeros(1), end, self._step).rename(self._index_name))

    def _estimate(self) -> None:
        self.mean_ = float(np.nanmean(self._recent))
        self.correlations_ = _lag_correlations(self._recent - self.mean_)
        self.trained_until_ = self._end
        self._floor = min(0.0, float(np.nanmin(self._recent)))

    def _blend(self, last: np.ndarray, lags: np.ndarray) -> np.ndarray:
        weights = self.correlations_.take(lags, mode="clip") * (lags < len(self.correlations_))
        return np.maximum(weights * last + (1 - weights) * self.mean_, self._floor)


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
