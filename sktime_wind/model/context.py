"""Causal summaries of a series: row t of each depends on rows up to t, and on a bounded number of them."""

import numpy as np

TREND_SPANS = (32, 64, 128, 256, 512)
_DAYS = 21
_LONGEST = 50_000


def _spans(day: int) -> tuple[int, int]:
    """Rows in the level's mean, and days in the daily profile, given rows in a day (0 if unknown)."""
    return int(np.clip(_DAYS * day, TREND_SPANS[-1], _LONGEST)), min(_DAYS, _LONGEST // day) if day else 0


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


def trailing_means(x: np.ndarray, spans: tuple[int, ...]) -> np.ndarray:
    """Means [row, span] of the measured values; where there are few, they shrink to 0."""
    seen = ~np.isnan(x)
    totals = np.cumsum([np.where(seen, x, 0), seen], axis=1, dtype=np.float64)
    means = np.empty((len(spans), len(x)), np.float32)
    for mean, span in zip(means, spans, strict=True):
        sums = totals.copy()
        sums[:, span:] -= totals[:, :-span]
        mean[:] = sums[0] / np.maximum(sums[1], span / 4)
    return means.T


def long_means(power: np.ndarray, day: int) -> np.ndarray:
    """The means over `TREND_SPANS`, then the three-week level, as [row, span]."""
    return trailing_means(power, (*TREND_SPANS, _spans(day)[0]))


def daily_profile(power: np.ndarray, day: int) -> np.ndarray:
    """For each row, how far power has lately been above its daily mean at that time of day."""
    days = _spans(day)[1]
    if not days:
        return np.zeros_like(power)
    anomaly = np.nan_to_num(power - trailing_means(power, (day,))[:, 0])
    totals = np.pad(anomaly, (0, -len(power) % day)).reshape(-1, day).cumsum(0, dtype=np.float64)
    totals[days:] = totals[days:] - totals[:-days]
    profile = totals.ravel()[: len(power)] / days
    sums = profile.cumsum()
    sums[day:] = sums[day:] - sums[:-day]
    return (profile - sums / day).astype(np.float32)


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
