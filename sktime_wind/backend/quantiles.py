"""The levels that networks learn, their loss, their calibration, and quantiles at any other level."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MEDIAN = LEVELS.index(0.5)
_PINBALL_WEIGHT = 8.0
_SLOPE_BELOW_FLOOR = 0.1


def forecast_loss(outputs: Tensor, truth: Tensor, levels: Tensor, floor: Tensor) -> Tensor:
    """Squared error of the mean plus pinball loss of the quantiles, over the targets that are not NaN."""
    measured = ~truth.isnan()
    # Forecasts are clipped at the floor, so going below it costs little, and a calm can be exactly zero.
    outputs = floor + functional.leaky_relu(outputs.float() - floor, _SLOPE_BELOW_FLOOR)
    errors = (truth.nan_to_num()[..., None] - outputs) * measured[..., None]
    squared, misses = errors[..., 0].square().sum(), errors[..., 1:]
    pinball = (misses * (levels - (misses < 0).float())).sum() / len(levels)
    return (squared + _PINBALL_WEIGHT * pinball) / measured.sum().clamp(min=1)


class Bounds(NamedTuple):
    """What a forecast cannot pass, and the width round `zero` within which a quantile is exactly zero."""

    low: np.ndarray | float
    high: np.ndarray | float
    zero: np.ndarray | float
    dead_band: np.ndarray | float

    def hold(self, quantiles: np.ndarray) -> np.ndarray:
        """Quantiles within the bounds; their order is kept."""
        snapped = np.where(np.abs(quantiles - self.zero) < self.dead_band, self.zero, quantiles)
        return np.clip(snapped, self.low, self.high)


def widen(knots: np.ndarray, spread: float) -> np.ndarray:
    """Sort [..., level] and stretch it about the median."""
    knots = np.sort(knots, -1)
    median = knots[..., _MEDIAN, None]
    return median + spread * (knots - median)


def calibrate(knots: np.ndarray, truth: np.ndarray, bounds: Bounds, n_independent: float) -> float:
    """The stretch with which held-out 80% intervals cover 80%, trusted as far as the sample allows."""
    measured = ~np.isnan(truth)
    if not measured.any():
        return 1.0
    lower, median, upper = np.sort(knots, -1)[..., [LEVELS.index(0.1), _MEDIAN, LEVELS.index(0.9)]].T
    spreads = np.geomspace(0.6, 2.0, 41)
    coverage = []
    for spread in spreads:
        low, high = (
            bounds.hold((median + spread * (edge - median)).T[..., None])[..., 0] for edge in (lower, upper)
        )
        coverage.append(((truth >= low - 1e-5) & (truth <= high + 1e-5))[measured].mean())
    best = spreads[np.argmin(np.abs(np.array(coverage) - 0.8) + 1e-3 * np.abs(np.log(spreads)))]
    return float(best ** (n_independent / (n_independent + 15)))


def interpolate(knots: np.ndarray, alpha: list[float]) -> np.ndarray:
    """Quantiles [..., alpha] from sorted knots [..., level], linear in the normal score of the level."""
    known, wanted = (
        np.array([NormalDist().inv_cdf(min(max(level, 1e-12), 1 - 1e-12)) for level in levels])
        for levels in (LEVELS, alpha)
    )
    left = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 2)
    share = (wanted - known[left]) / (known[left + 1] - known[left])
    return knots[..., left] + share * (knots[..., left + 1] - knots[..., left])
