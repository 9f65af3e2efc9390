"""Whether one forecast is really more accurate than another."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, special

from ...checks import check_choice, check_integer, check_real


class DieboldMarianoResult(NamedTuple):
    """The statistic, negative where the first forecast is the better, and its two-sided p-value."""

    statistic: float
    pvalue: float


def diebold_mariano(
    e1: Any, e2: Any, h: int = 1, power: float = 2, *, weights: str = "uniform"
) -> DieboldMarianoResult:
    """Test two forecasts for equal accuracy, with the Harvey-Leybourne-Newbold correction.

    Parameters
    ----------
    e1, e2 : array-like of shape (cutoffs,) or (cutoffs, leads)
        Errors from the same cutoffs, in time order. Losses are averaged over the leads, which leaves one
        difference per cutoff. A pair with a NaN is left out. A fleet's errors, on (site, cutoff), are
        averaged over the sites too, since sites share their weather and so are not independent.
    h : int, default=1
        How many successive cutoffs overlap: the largest lead over the step between cutoffs, rounded up.
    power : float, default=2
        The loss is ``abs(error) ** power``.
    weights : {"uniform", "bartlett"}, default="uniform"
        Of the h − 1 autocovariances. Where uniform weights give no positive variance, Bartlett's are used.

    Returns
    -------
    DieboldMarianoResult
        `statistic` is negative where `e1` is the smaller; `pvalue` is two-sided.

    Examples
    --------
    >>> from sktime_wind import diebold_mariano
    >>> test = diebold_mariano([1, -1, 2, 0, 1], [2, -3, 3, 2, -2])
    >>> round(test.statistic, 2), round(test.pvalue, 3)
    (-4.96, 0.008)
    """
    check_integer("h", h, 1)
    check_real("power", power, 0, strict=True)
    check_choice("weights", weights, ("uniform", "bartlett"))
    differences = _loss_differences(e1, e2, power)
    n = int(np.isfinite(differences).sum())
    if n <= h:
        raise ValueError(f"The test needs more than h={h} cutoffs with both errors, and has {n}.")
    mean = np.nanmean(differences)
    # A gap stays in place as a zero, so that the lags on either side of it keep their length.
    centred = np.nan_to_num(differences - mean)
    size = fft.next_fast_len(len(centred) + h, real=True)
    covariances = fft.irfft(np.abs(fft.rfft(centred, size)) ** 2, size)[:h] / n
    variance = 2 * covariances.sum() - covariances[0]
    if weights == "bartlett" or variance <= 0:
        variance = 2 * covariances @ (1 - np.arange(h) / h) - covariances[0]
    if variance > 0:
        statistic = mean * np.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / variance)
    else:
        statistic = np.copysign(np.inf, mean) if mean else 0.0
    return DieboldMarianoResult(float(statistic), float(2 * special.stdtr(n - 1, -abs(statistic))))


def _loss_differences(e1: Any, e2: Any, power: float) -> np.ndarray:
    first, second = np.abs(np.asarray(e1, float)), np.abs(np.asarray(e2, float))
    if first.shape != second.shape or first.ndim not in (1, 2) or first.size == 0:
        raise ValueError(
            f"e1 and e2 must share one shape, (cutoffs,) or (cutoffs, leads), not {first.shape} and "
            f"{second.shape}."
        )
    labelled = all(isinstance(errors, pd.Series | pd.DataFrame) for errors in (e1, e2))
    if labelled and not all(ours.equals(theirs) for ours, theirs in zip(e1.axes, e2.axes, strict=True)):
        raise ValueError("e1 and e2 are labelled with different cutoffs or leads. Align them first.")
    if np.isinf(first).any() or np.isinf(second).any():
        raise ValueError("e1 or e2 holds an infinite error. Replace it with NaN to leave it out.")
    # The statistic has no unit, and errors of at most 1 cannot overflow at any power.
    scale = np.nan_to_num([first, second]).max() or 1
    differences = (first / scale) ** power - (second / scale) ** power
    # In one memory order, so that equal errors are summed alike.
    by_row = pd.DataFrame(np.ascontiguousarray(differences)).mean(axis=1)
    for errors in (e1, e2):
        if isinstance(errors, pd.Series | pd.DataFrame) and errors.index.nlevels > 1:
            cutoffs = errors.index.get_level_values("cutoff" if "cutoff" in errors.index.names else -1)
            return by_row.groupby(cutoffs).mean().to_numpy()
    return by_row.to_numpy()
