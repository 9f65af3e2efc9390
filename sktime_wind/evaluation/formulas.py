"""Each score, once, on arrays with no gaps. The metric classes and the score tables share them."""

import numpy as np

QUALIFYING_ERROR = 0.25
RAMP_THRESHOLD = 0.2
RAMP_WINDOW = 4

Weights = np.ndarray | None


def mean(values: np.ndarray, weights: Weights = None) -> float:
    """The mean, or NaN where there is nothing to average."""
    return float(np.average(values, weights=weights)) if values.size else np.nan


def mae(error: np.ndarray, weights: Weights = None) -> float:
    return mean(np.abs(error), weights)


def mse(error: np.ndarray, weights: Weights = None) -> float:
    return mean(error**2, weights)


def rmse(error: np.ndarray, weights: Weights = None) -> float:
    return mse(error, weights) ** 0.5


def skill(error: np.ndarray, reference_error: np.ndarray, weights: Weights = None) -> float:
    """1 - MSE / the reference's MSE; NaN where the reference is perfect."""
    reference = mse(reference_error, weights)
    return 1 - mse(error, weights) / reference if reference > 0 else np.nan


def skill_of_each(error: np.ndarray, reference_error: np.ndarray) -> np.ndarray:
    """1 - each squared error / the reference's MSE, so that the mean of these is the skill."""
    return 1 - error**2 / (mse(reference_error) or np.nan)


def r2(error: np.ndarray, actual: np.ndarray, weights: Weights = None) -> float:
    """Skill over the mean of the actuals; NaN where they are constant."""
    centred = actual - actual[:1]  # so that constant actuals give exactly zero, whatever the rounding
    return skill(error, centred - mean(centred, weights), weights)


def accuracy(share_error: np.ndarray, weights: Weights = None) -> float:
    return 1 - rmse(share_error, weights)


def qualification_rate(
    share_error: np.ndarray, weights: Weights = None, threshold: float = QUALIFYING_ERROR
) -> float:
    return mean(np.abs(share_error) < threshold, weights)


def pinball(actual: np.ndarray, quantiles: np.ndarray, alpha: np.ndarray) -> float:
    """Mean pinball loss of `quantiles[point, level]`."""
    shortfall = actual[:, None] - quantiles
    return mean(np.maximum(alpha * shortfall, (alpha - 1) * shortfall))


def coverage(actual: np.ndarray, quantiles: np.ndarray) -> float:
    """The share of actuals between the outermost of `quantiles[point, level]`."""
    return mean((quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1]))


def ramp_windows(rows: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The places at which each window starts and ends, among distinct rows or leads."""
    _, starts, ends = np.intersect1d(rows + window, rows, assume_unique=True, return_indices=True)
    return starts, ends


def ramp_direction(change: np.ndarray, threshold: float) -> np.ndarray:
    """1 for a rise, -1 for a fall and 0 for neither, of changes as shares of capacity. NaN stays NaN."""
    return np.sign(change) * (np.abs(change) >= threshold)


def ramps(
    actual_change: np.ndarray, forecast_change: np.ndarray, threshold: float, weights: Weights = None
) -> dict[str, float]:
    """Count of ramps, the share that were forecast, and the share of other windows given a false one."""
    actual, forecast = (ramp_direction(change, threshold) for change in (actual_change, forecast_change))
    weights, ramped = np.ones(len(actual)) if weights is None else weights, actual != 0
    return {
        "n_ramps": int(ramped.sum()),
        "hit_rate": mean(forecast[ramped] == actual[ramped], weights[ramped]),
        "false_alarm_rate": mean(forecast[~ramped] != 0, weights[~ramped]),
    }
