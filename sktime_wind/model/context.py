"""Causal summaries of a series: row t of each depends on rows up to t, and on a bounded number of them.

Time is the last axis of power, so that a fleet takes one call. Rows before `first` are read, but not given.
"""

from collections.abc import Sequence

import numpy as np
import torch

from ..networks.constants import DEFAULTS, Constants

_LONGEST = 50_000


def _spans(day: int, constants: Constants) -> tuple[int, int]:
    """Rows in the level's mean, and days in the daily profile, given rows in a day (0 if unknown)."""
    level_span = min(max(constants.level_days * day, constants.trend_spans[-1]), _LONGEST)
    return level_span, min(constants.level_days, _LONGEST // day) if day else 0


def context_length(day: int, constants: Constants = DEFAULTS) -> int:
    """How many rows the summaries reach back."""
    level_span, days = _spans(day, constants)
    return max(level_span, (days + 3) * day if days else 0)


def fade_gaps(values: np.ndarray, fade: int) -> np.ndarray:
    """Fill [row, column] with the last value seen, fading to 0, the training mean, over `fade` rows."""
    filled = values.copy()
    for column in filled.T:
        gaps = np.flatnonzero(missing := np.isnan(column))
        if len(gaps):
            last = np.maximum.accumulate(np.where(missing, -fade, np.arange(len(column))))[gaps]
            weight = np.maximum(1 - (gaps - last) / fade, 0)
            column[gaps] = np.where(last >= 0, column[np.maximum(last, 0)] * weight, 0)
    return filled


def trailing_means(values: np.ndarray, spans: Sequence[int]) -> np.ndarray:
    """The mean over each span, [..., row, span]. Where few values were measured, it shrinks to 0."""
    return _means(*_totals_and_counts(values), spans, 0)


def _totals_and_counts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = ~np.isnan(values)
    return _running(np.where(seen, values, 0), torch.float64), _running(seen, torch.int32)


def _means(totals: np.ndarray, counts: np.ndarray, spans: Sequence[int], first: int) -> np.ndarray:
    means = np.empty((*totals[..., first:].shape, len(spans)), np.float32)
    for place, span in enumerate(spans):
        n_seen = np.maximum(_trailing(counts, span, first), span / 4, dtype=np.float32)
        np.divide(_trailing(totals, span, first), n_seen, out=means[..., place])
    return means


def long_context(
    power: np.ndarray, day: int, first: int = 0, constants: Constants = DEFAULTS
) -> tuple[np.ndarray, np.ndarray]:
    """The means over the trends' spans and then the level's, [..., row, span], and the daily profile."""
    level_span, days = _spans(day, constants)
    totals, counts = _totals_and_counts(power)
    means = _means(totals, counts, (*constants.trend_spans, level_span), first)
    if not days:
        return means, np.zeros_like(power[..., first:])
    *sites, n_rows = power.shape
    anomaly = np.zeros((*sites, n_rows + -n_rows % day), np.float32)
    daily_mean = _means(totals, counts, [day], 0)[..., 0]
    np.subtract(power, daily_mean, out=anomaly[..., :n_rows], where=~np.isnan(power))
    return means, _daily_profile(anomaly.reshape(*sites, -1, day), days, first, n_rows)


def _daily_profile(anomaly: np.ndarray, days: int, first: int, n_rows: int) -> np.ndarray:
    """For each row, how far power has lately been above its daily mean at that time of day.

    `anomaly` is how far it was at each row, as [..., day, time of day].
    """
    *sites, _, day = anomaly.shape
    first_day = max(first // day - 1, 0)
    totals = _trailing(_running(anomaly.swapaxes(-1, -2), torch.float64), days, first_day).swapaxes(-1, -2)
    n_dropped = first_day * day
    profile, start = totals.reshape(*sites, -1)[..., : n_rows - n_dropped] / days, first - n_dropped
    daily_mean = _trailing(_running(profile, torch.float64), day, start) / day
    return (profile[..., start:] - daily_mean).astype(np.float32)


def _running(values: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    # torch's running sum is several times faster than numpy's.
    return torch.from_numpy(values).cumsum(-1, dtype=dtype).numpy()


def _trailing(running: np.ndarray, span: int, first: int) -> np.ndarray:
    """Sums over the last `span` rows, from a running sum."""
    sums = running[..., first:].copy()
    sums[..., max(span - first, 0) :] -= running[..., max(first - span, 0) : -span]
    return sums


def autocorrelation(series: list[np.ndarray], horizon: int) -> np.ndarray:
    """The pooled correlation of standardised power at lags 1 to `horizon`, over measured pairs."""
    products, pairs = np.zeros((2, horizon + 1))
    for x in series:
        size = 1 << (len(x) + horizon).bit_length()
        spectra = np.fft.rfft([np.nan_to_num(x), ~np.isnan(x)], size)
        sums = np.fft.irfft(np.abs(spectra) ** 2, size)[:, : horizon + 1]
        products, pairs = products + sums[0], pairs + sums[1]
    covariance = products / np.maximum(pairs, 1)
    return np.clip(covariance[1:] / max(covariance[0], 1e-12), 0, 0.9995).astype(np.float32)
