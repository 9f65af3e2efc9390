"""Nielsen's reference: persistence that decays to the mean, as fast as the series forgets."""

import numpy as np
from scipy import fft

from .forecast import LEVELS

_NEGLIGIBLE_VARIANCE = 1e-9


def reference_outputs(power: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The mean, then quantiles at `LEVELS`, [lead, output], after these rows of one site; NaN without any."""
    if not len(measured := np.flatnonzero(~np.isnan(power))):
        return np.full((len(leads), 1 + len(LEVELS)), np.nan)
    mean, lags = power[measured].mean(), leads + len(power) - 1 - measured[-1]
    centred = power[measured[0] : measured[-1] + 1] - mean
    weights = np.append(lag_correlations(centred), 0).take(lags, mode="clip")[:, None]
    return mean + weights * centred[-1] + np.sqrt(1 - weights**2) * np.r_[0, np.nanquantile(centred, LEVELS)]


def lag_correlations(centred: np.ndarray) -> np.ndarray:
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
