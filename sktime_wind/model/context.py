"""Causal summaries of a series: row t of each depends on rows up to t, and on a bounded number of them.

Time is the last axis of power, so that a fleet takes one call. Rows before `first` are read, but not given.
"""

import numpy as np
import torch

TREND_SPANS = (32, 64, 128, 256, 512)
_DAYS = 21
_LONGEST = 50_000


def _spans(day: int) -> tuple[int, int]:
    """Rows in the level's mean, and days in the daily profile, given rows in a day (0 if unknown)."""
    return min(max(_DAYS * day, TREND_SPANS[-1]), _LONGEST), min(_DAYS, _LONGEST // day) if day else 0


def context_length(day: int) -> int:
    """How many rows the summaries reach back."""
    level_span, days = _spans(day)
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


def long_means(power: np.ndarray, day: int, first: int = 0) -> np.ndarray:
    """The means over `TREND_SPANS`, then the three-week level, as [..., row, span]."""
    return np.stack(_trailing_means(power, (*TREND_SPANS, _spans(day)[0]), first), -1)


def daily_profile(power: np.ndarray, day: int, first: int = 0) -> np.ndarray:
    """For each row, how far power has lately been above its daily mean at that time of day."""
    days, (*sites, n_rows) = _spans(day)[1], power.shape
    if not days:
        return np.zeros_like(power[..., first:])
    anomaly = np.zeros((*sites, n_rows + -n_rows % day), np.float32)
    (daily_mean,) = _trailing_means(power, (day,), 0)
    np.subtract(power, daily_mean, out=anomaly[..., :n_rows], where=~np.isnan(power))
    by_day, first_day = anomaly.reshape(*sites, -1, day), max(first // day - 1, 0)
    totals = _trailing_sums(by_day.swapaxes(-1, -2), (days,), first_day)[0].swapaxes(-1, -2)
    n_dropped = first_day * day
    profile, start = totals.reshape(*sites, -1)[..., : n_rows - n_dropped] / days, first - n_dropped
    return (profile[..., start:] - _trailing_sums(profile, (day,), start)[0] / day).astype(np.float32)


def _trailing_means(x: np.ndarray, spans: tuple[int, ...], first: int) -> list[np.ndarray]:
    """Means of the measured values over each span; where there are few, they shrink to 0."""
    seen = ~np.isnan(x)
    totals, counts = _trailing_sums(np.where(seen, x, 0), spans, first), _trailing_sums(seen, spans, first)
    return [
        (total / np.maximum(count, span / 4)).astype(np.float32)
        for total, count, span in zip(totals, counts, spans, strict=True)
    ]


def _trailing_sums(x: np.ndarray, spans: tuple[int, ...], first: int) -> list[np.ndarray]:
    # torch's running sum is several times faster than numpy's.
    totals, sums = torch.from_numpy(x).cumsum(-1, dtype=torch.float64).numpy(), []
    for span in spans:
        sums.append(totals[..., first:].copy())
        sums[-1][..., max(span - first, 0) :] -= totals[..., max(first - span, 0) : -span]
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
