"""Forecasts from many cutoffs, for many sites: one distribution, and its mean, quantiles and paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LOWER, MEDIAN, UPPER = (LEVELS.index(level) for level in (0.1, 0.5, 0.9))
_KNOT_SCORES = ndtri(LEVELS)
_MOST_EXTREME_LEVEL = 1e-12
_FURTHEST_SCORE = 3.5
_TINY = 1e-300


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
    limit: np.ndarray | None = None  # [cutoff, site, lead, 1]: a setpoint, NaN where there is none
    stretch: np.ndarray | float = 1.0  # of the quantiles about their median
    centring_rounds: int = 0  # in which the quantiles are then scaled to have the mean
    shutdown: np.ndarray | None = None  # [cutoff, site, lead, 1]: its chance, which the mean allows for
    doubt: np.ndarray | None = None  # [cutoff, site, lead]: how much of what weather tells is missing, to 1

    @cached_property
    def knots(self) -> np.ndarray:
        """The quantiles at `LEVELS`, before the bounds and the limit."""
        knots = np.sort(self.outputs[..., 1:], -1)
        median = knots[..., MEDIAN, None]
        knots = median + self.stretch * (knots - median)
        if self.shutdown is not None:
            knots = _under_shutdown(knots, self.shutdown)
        if self.centring_rounds:
            # Scaling, unlike a shift, leaves a calm's quantiles at zero.
            low, wanted = self.bounds.low, self._possible_mean()
            for _ in range(self.centring_rounds):
                found = mean_of(np.clip(knots, low, self.bounds.high))
                knots = low + (knots - low) * np.where(found > low, (wanted - low) / (found - low + _TINY), 1)
        return knots

    def mean(self) -> np.ndarray:
        """The mean as [cutoff, site, lead]."""
        mean = self._as_power(self._possible_mean())
        if self.limit is not None:
            possible = self._as_power(self.bounds.hold(interpolate(self.knots, _EVEN_LEVELS)))
            lost = (possible - np.fmin(possible, self.limit)).mean(-1, keepdims=True)
            mean = np.fmin(np.maximum(mean - lost, self.floor), self.limit)
        return mean[..., 0]

    def quantiles(self, alpha: Sequence[float] | np.ndarray) -> np.ndarray:
        """Quantiles as [cutoff, site, lead, alpha]. They never cross."""
        possible = self._as_power(self.bounds.hold(interpolate(self.knots, alpha)))
        return possible if self.limit is None else np.fmin(possible, self.limit)

    def paths(self, ranks: np.ndarray) -> np.ndarray:
        """From one cutoff: evenly spaced quantiles, in the order of `ranks` [site, lead, path]."""
        return np.take_along_axis(self.quantiles(even_levels(ranks.shape[-1]))[0], ranks, -1)

    def at(self, place: int) -> Self:
        """The forecast from one of the cutoffs."""

        def part(values: np.ndarray | float | None) -> np.ndarray | float | None:
            return values[place, None] if isinstance(values, np.ndarray) and values.ndim == 4 else values

        arrays: dict = {
            name: part(getattr(self, name))
            for name in ("outputs", "available", "limit", "stretch", "shutdown")
        }
        return replace(self, bounds=self.bounds._replace(high=part(self.bounds.high)), **arrays)  # type: ignore[arg-type]

    def with_shutdown(self, chance: np.ndarray) -> Self:
        """The forecast with at least this `chance` [cutoff, site, lead] of no power."""
        outputs, knots = self.outputs.copy(), self.knots.clip(0, self.bounds.high)
        outputs[..., :1] = self._possible_mean() - mean_of(knots - _under_shutdown(knots, chance[..., None]))
        return replace(self, outputs=outputs, shutdown=chance[..., None])

    def leaning_on(self, other: "Forecast", places: np.ndarray) -> Self:
        """At these of its cutoffs, a blend by the `doubt` with a forecast that reads no weather."""
        assert self.doubt is not None
        outputs, doubt = self._settled(), self.doubt[places, ..., None]
        ours, theirs = outputs[places], other._settled()[..., : outputs.shape[-1]]
        outputs[places] = np.where(doubt < 1, ours + doubt * (theirs - ours), theirs)
        return replace(self, outputs=outputs, stretch=1.0, centring_rounds=0, shutdown=None)

    def capped(self, ceiling: np.ndarray) -> Self:
        """The forecast under a further upper bound, [cutoff, site]."""
        return replace(
            self, bounds=self.bounds._replace(high=np.minimum(self.bounds.high, ceiling[..., None, None]))
        )

    def stretch_to_cover(self, power: np.ndarray) -> np.ndarray:
        """The least stretch with which the 80% interval would hold `power`, [cutoff, site, lead]."""
        truth, bounds = self.uncensored_actuals(power), self.bounds
        lower, median, upper = (self.knots[..., knot, None] for knot in (LOWER, MEDIAN, UPPER))
        distance = np.abs(truth - median) - bounds.dead_band * (
            np.abs(truth - bounds.zero) < bounds.dead_band / 100
        )
        is_on_the_median = np.abs(truth - np.clip(median, bounds.low, bounds.high)) <= bounds.dead_band / 100
        reach = np.where(truth > median, upper - median, median - lower)
        return np.where(is_on_the_median, 0, distance.clip(0) / (reach + _TINY))[..., 0]

    def normal_scores(self, power: np.ndarray) -> np.ndarray:
        """Where `power` [cutoff, site, lead] fell in the distribution, on the standard normal's scale."""
        truth, knots = self.uncensored_actuals(power), self.knots
        right = (knots < truth).sum(-1, keepdims=True).clip(1, len(LEVELS) - 1)
        below, above = (np.take_along_axis(knots, place, -1) for place in (right - 1, right))
        share = (truth - below) / (above - below + _TINY)
        levels = ndtr(_KNOT_SCORES[right - 1] + share * (_KNOT_SCORES[right] - _KNOT_SCORES[right - 1]))
        # Power at a bound could be anywhere among the levels that the bound holds.
        levels = np.where(truth <= self.bounds.zero, levels / 2, levels)
        levels = np.where(truth >= self.bounds.high, (1 + levels) / 2, levels)
        return ndtri(levels).clip(-_FURTHEST_SCORE, _FURTHEST_SCORE)[..., 0]

    def uncensored_actuals(self, power: np.ndarray) -> np.ndarray:
        """Power in the outputs' units; NaN under a limit low enough to hide how wide the error was."""
        truth = power[..., None]
        if self.limit is not None:
            truth = np.where(self.limit < self._as_power(self.knots[..., -2:-1]), np.nan, truth)
        if self.available is not None:
            truth = truth / np.where(self.available > 0, self.available, np.nan)
        return np.clip(truth, self.bounds.low, self.bounds.high)

    def _settled(self) -> np.ndarray:
        """Outputs that need no more stretching or centring."""
        knots = [self.knots] if self.outputs.shape[-1] > 1 else []
        return np.concatenate([self._possible_mean(), *knots], -1)

    def _possible_mean(self) -> np.ndarray:
        return np.clip(self.outputs[..., :1], self.bounds.low, self.bounds.high)

    def _as_power(self, values: np.ndarray) -> np.ndarray:
        return values if self.available is None else np.maximum(values * self.available, self.floor)


def _under_shutdown(knots: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Sorted knots, of which those at levels below the chance fall to zero."""
    running = (0.5 + (np.array(LEVELS) - chance) / (np.minimum(chance, 1 - chance) + 1e-12)).clip(0, 1)
    return np.minimum(knots, running * knots[..., -1:].clip(0))


def even_levels(count: int) -> np.ndarray:
    """The middles of `count` equally likely parts of a distribution."""
    return (np.arange(count) + 0.5) / count


def interpolate(knots: np.ndarray, alpha: Sequence[float] | np.ndarray) -> np.ndarray:
    """Quantiles [..., alpha] from sorted knots [..., level], linear in the normal score of the level."""
    known, wanted = _KNOT_SCORES, ndtri(np.clip(alpha, _MOST_EXTREME_LEVEL, 1 - _MOST_EXTREME_LEVEL))
    left = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 2)
    share = (wanted - known[left]) / (known[left + 1] - known[left])
    return knots[..., left] + share * np.diff(knots)[..., left]


def mean_of(knots: np.ndarray) -> np.ndarray:
    """The mean [..., 1] of the distribution that `interpolate` makes of these knots."""
    return (knots @ KNOT_WEIGHTS)[..., None]


_EVEN_LEVELS = even_levels(50)
KNOT_WEIGHTS = interpolate(np.eye(len(LEVELS)), even_levels(10_000)).mean(1)
