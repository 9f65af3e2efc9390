"""The width of a forecast's quantiles, learned from errors on held-out rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .forecast import LEVELS, Forecast

_LOWER, _MEDIAN, _UPPER = (LEVELS.index(level) for level in (0.1, 0.5, 0.9))
_COVERAGE = 0.8
_CANDIDATES = np.geomspace(0.6, 2.0, 41)
_TIE_BREAK = 1e-3  # of two spreads that cover alike, the nearer to 1 wins
_ROUNDING = 1e-5  # power at a bound counts as covered by a quantile at that bound
_PRIOR_SAMPLES = 15  # independent errors that weigh as much as the networks' own width


@dataclass(frozen=True)
class Calibration:
    """One factor by which quantiles are stretched about their median."""

    spread: float = 1.0

    @classmethod
    def learn(cls, forecast: Forecast, truth: np.ndarray, n_independent: float) -> Self:
        """The stretch with which 80% intervals cover 80% of `truth`, trusted as far as the sample allows."""
        measured = ~np.isnan(truth)
        if not measured.any():
            return cls()
        knots = np.sort(forecast.outputs[..., 1:], -1)
        median = knots[..., [_MEDIAN]]
        reach = knots[..., [_LOWER, _UPPER]] - median

        def coverage(spread: float) -> float:
            low, high = np.moveaxis(forecast.bounds.hold(median + spread * reach), -1, 0)
            return ((truth >= low - _ROUNDING) & (truth <= high + _ROUNDING))[measured].mean()

        misses = np.abs(np.array([coverage(spread) for spread in _CANDIDATES]) - _COVERAGE)
        best = _CANDIDATES[np.argmin(misses + _TIE_BREAK * np.abs(np.log(_CANDIDATES)))]
        return cls(float(best ** (n_independent / (n_independent + _PRIOR_SAMPLES))))

    def apply(self, forecast: Forecast) -> Forecast:
        """The forecast with its quantiles stretched."""
        mean, knots = forecast.outputs[..., :1], np.sort(forecast.outputs[..., 1:], -1)
        median = knots[..., [_MEDIAN]]
        return replace(forecast, outputs=np.concatenate([mean, median + self.spread * (knots - median)], -1))
