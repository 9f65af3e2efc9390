"""Each score, once. The metric classes and the score tables share them.

A score is given the function that averages: plainly for a table, over the weighted and observed rows
for a metric, or not at all for a metric by row.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_integer, check_real

QUALIFYING_ERROR = 0.25
RAMP_THRESHOLD = 0.2
RAMP_WINDOW = 4

Mean = Callable[[np.ndarray], Any]
Scores = dict[str, Any]


def ratio(numerator: Any, denominator: Any) -> Any:
    """The quotient, or NaN unless the denominator is above zero."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def overall_mean(values: np.ndarray) -> float:
    """The mean, or NaN where there is nothing to average."""
    return float(values.sum() / values.size) if values.size else np.nan


def mean_where(mean: Mean, kept: np.ndarray) -> Mean:
    """The same mean, over the targets that a mask keeps."""
    share = mean(kept)
    return lambda values: ratio(mean(np.where(kept, values, 0)), share)


def skill(mse: Any, reference_mse: Any) -> Any:
    """The share of the reference's MSE that is removed; NaN where the reference is perfect."""
    return 1 - ratio(mse, reference_mse)


def normalized_scores(mean: Mean, error: np.ndarray, threshold: float = QUALIFYING_ERROR) -> Scores:
    """The scores of errors that are shares of capacity."""
    nrmse = np.sqrt(mean(error**2))
    return {
        "nmae": mean(np.abs(error)),
        "nrmse": nrmse,
        "nbias": mean(error),
        "accuracy": 1 - nrmse,
        "qualification_rate": mean(np.abs(error) < threshold),
    }


def quantile_scores(mean: Mean, actual: np.ndarray, quantiles: np.ndarray, alpha: Sequence[float]) -> Scores:
    """The pinball loss of `quantiles[target, level]`, and the coverage between the outermost two."""
    shortfall, levels = actual[:, None] - quantiles, np.array(alpha)
    scores = {"pinball": mean(np.maximum(levels * shortfall, (levels - 1) * shortfall).mean(axis=1))}
    if len(alpha) > 1:
        scores["coverage"] = mean((quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1]))
    return scores


def check_ramp(threshold: float, window: int, prefix: str = "") -> None:
    """Check the two parameters that define a ramp."""
    check_real(f"{prefix}threshold", threshold, 0, 1, strict=True)
    check_integer(f"{prefix}window", window, 1)


def changes(power: np.ndarray, rows: np.ndarray, window: int) -> np.ndarray:
    """The change of power [site, row, ...] over the window that ends at each row; NaN if it has no start."""
    starts = pd.Index(rows).get_indexer(rows - window)
    change = power - power[:, starts]
    change[:, starts < 0] = np.nan
    return change


def ramp_direction(change: np.ndarray, threshold: float) -> np.ndarray:
    """1 for a rise, -1 for a fall and 0 for neither, of changes as shares of capacity. NaN stays NaN."""
    return np.sign(change) * (np.abs(change) >= threshold)


def ramp_rates(mean: Mean, actual: np.ndarray, forecast: np.ndarray) -> Scores:
    """The share of ramps that were forecast, and of other windows given a false one, from directions."""
    return {
        "hit_rate": mean_where(mean, np.abs(actual) == 1)(forecast == actual),
        "false_alarm_rate": mean_where(mean, actual == 0)(forecast != 0),
    }
