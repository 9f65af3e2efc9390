"""Forecasts from many cutoffs, for many sites: the mean, and quantiles at any level."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_EXTREME_LEVEL = 1e-12


class Bounds(NamedTuple):
    """What a forecast cannot pass, and the width round `zero` within which a quantile is exactly zero.

    Each is a number, or an array that ends in the axes [site, 1, 1].
    """

    low: np.ndarray | float = -np.inf
    high: np.ndarray | float = np.inf
    zero: np.ndarray | float = 0.0
    dead_band: np.ndarray | float = 0.0

    def hold(self, quantiles: np.ndarray) -> np.ndarray:
        """Quantiles within the bounds; their order is kept."""
        snapped = np.where(np.abs(quantiles - self.zero) < self.dead_band, self.zero, quantiles)
        return np.clip(snapped, self.low, self.high)


UNBOUNDED = Bounds()


@dataclass(frozen=True, eq=False)
class Forecast:
    """A model's outputs, with the physical limits that everything read from them keeps.

    With a capacity column, `outputs` and `bounds` are shares of `available`.
    """

    outputs: np.ndarray  # [cutoff, site, lead, output]: the mean, then any quantiles at `LEVELS`
    bounds: Bounds = UNBOUNDED
    available: np.ndarray | None = None  # [cutoff, site, lead, 1]
    floor: np.ndarray | float = -np.inf  # the least power, where `available` scales a negative share

    def mean(self) -> np.ndarray:
        """The mean as [cutoff, site, lead]."""
        return self._as_power(np.clip(self.outputs[..., :1], self.bounds.low, self.bounds.high))[..., 0]

    def quantiles(self, alpha: list[float]) -> np.ndarray:
        """Quantiles as [cutoff, site, lead, alpha]. They never cross."""
        return self._as_power(self.bounds.hold(interpolate(np.sort(self.outputs[..., 1:], -1), alpha)))

    def capped(self, ceiling: np.ndarray) -> Self:
        """The forecast under a further upper bound, [cutoff, site]."""
        return replace(
            self, bounds=self.bounds._replace(high=np.minimum(self.bounds.high, ceiling[..., None, None]))
        )

    def _as_power(self, values: np.ndarray) -> np.ndarray:
        return values if self.available is None else np.maximum(values * self.available, self.floor)


def interpolate(knots: np.ndarray, alpha: list[float]) -> np.ndarray:
    """Quantiles [..., alpha] from sorted knots [..., level], linear in the normal score of the level."""
    known, wanted = _normal_scores(LEVELS), _normal_scores(alpha)
    left = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 2)
    share = (wanted - known[left]) / (known[left + 1] - known[left])
    return knots[..., left] + share * (knots[..., left + 1] - knots[..., left])


def _normal_scores(levels: tuple[float, ...] | list[float]) -> np.ndarray:
    held = np.clip(levels, _MOST_EXTREME_LEVEL, 1 - _MOST_EXTREME_LEVEL)
    return np.array([NormalDist().inv_cdf(level) for level in held.tolist()])
