"""Missing weather, filled in from a site's other variables, from its neighbours, or from the step before."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.sites import SiteChange
from ..schema import Part, Schema
from .fleet import correlations
from .leads import thin

_N_NEIGHBOURS = 8
_MOST_SAMPLES, _MOST_SAMPLES_OF_A_SITE, _FEWEST_SAMPLES_OF_A_SITE = 300_000, 30_000, 2000
_PENALTY, _PENALTY_PER_SAMPLE = 10.0, 0.002
_PENALTY_OF_IMPORTANCE = 0.05
_MEASURED_LAGS = 6
_FURTHEST = 6.0  # standard deviations
_CHUNK_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class SiteWeather(Part):
    """What each site's weather is like, and which other sites' is most like it."""

    centre: np.ndarray  # [site, variable]
    scale: np.ndarray
    is_read: np.ndarray  # like them: not a variable of which training saw too little there
    neighbours: np.ndarray  # [site, neighbour], as places
    likeness: np.ndarray  # [site, neighbour, variable]: correlations

    schema = Schema("site_weather", "centre scale is_read neighbours likeness")

    @classmethod
    def alone(cls, samples: np.ndarray, is_read: np.ndarray) -> Self:
        """From samples [site, sample, variable]. A site that lacks a variable takes the fleet's units."""
        known = np.ma.masked_invalid(np.where(is_read[:, None], samples, np.nan))
        centre, spread = (
            np.where(is_read, own.filled(0), own.mean(0).filled(0)) for own in (known.mean(1), known.std(1))
        )
        scale = np.where(spread > 1e-9 * np.abs(centre), spread, 1)
        neighbours = np.zeros((len(samples), _N_NEIGHBOURS), int)
        return cls(centre, scale, is_read, neighbours, np.zeros((*neighbours.shape, samples.shape[-1])))

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Values [site, ..., variable], with NaN for those that are not read."""
        shape = len(values), *[1] * (values.ndim - 2), -1
        centre = np.where(self.is_read, self.centre, np.nan).reshape(shape)
        return ((values - centre) / self.scale.reshape(shape)).clip(-_FURTHEST, _FURTHEST).astype(np.float32)

    def with_neighbours(self, samples: np.ndarray, importance: np.ndarray) -> Self:
        """Those whose weather is most alike, in the variables that matter. The samples are standardised."""
        pairs = [correlations(own, own) * (1 - np.eye(len(own))) for own in np.moveaxis(samples, -1, 0)]
        by_variable = np.stack(pairs, -1, dtype=np.float32)
        order = np.argsort(-(by_variable @ importance), axis=1, kind="stable")
        neighbours = order.take(range(_N_NEIGHBOURS), 1, mode="wrap")
        return replace(
            self, neighbours=neighbours, likeness=np.take_along_axis(by_variable, neighbours[..., None], 1)
        )


@dataclass(frozen=True, eq=False)
class Filling(Part):
    """Values are [site, sequence, step, variable]: one sequence of valid times, or one of leads for each run.

    Each missing one takes its expected value, given whichever source leaves the least of it unexplained.
    """

    sites: SiteWeather
    correlation: np.ndarray  # [variable, variable], over all the sites
    persistence: np.ndarray  # [lag, variable]; it is 0 at the last lag
    importance: np.ndarray  # [variable]: how much of the load's variance each explains

    schema = Schema("filling", "sites correlation persistence importance")

    @classmethod
    def learn(cls, values: np.ndarray, load: np.ndarray, is_read: np.ndarray, n_lags: int) -> Self:
        """Learn beside the `load` [site, sequence, step]. A value is carried over fewer than `n_lags`."""
        samples, load = _sampled(values), _sampled(load[..., None])
        sites, of_load = SiteWeather.alone(samples, is_read), SiteWeather.alone(load, ~np.isnan(load).all(1))
        together = np.concatenate([of_load.standardise(load), sites.standardise(samples)], -1)
        mean, covariance = _joint_normal(together.reshape(-1, together.shape[-1]).astype(float))
        spread = np.sqrt(covariance.diagonal())
        joint = covariance / np.outer(spread, spread)
        # A short archive shows one season, which the other variables put right.
        sites = replace(sites, centre=sites.centre + sites.scale * mean[1:], scale=sites.scale * spread[1:])
        correlation, with_load = joint[1:, 1:], joint[0, 1:]
        weights = np.linalg.solve(correlation + _PENALTY_OF_IMPORTANCE * np.eye(len(with_load)), with_load)
        importance = (weights * with_load).clip(1e-6)  # Pratt's measure
        sites = sites.with_neighbours(sites.standardise(samples), importance)
        some = values[:, :: max(1, values[..., 0].size // _MOST_SAMPLES)]
        return cls(sites, correlation, _persistence(sites.standardise(some), n_lags), importance)

    def apply(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values with no gaps, and [site, sequence, step] what those cost.

        That is the sum of each variable's `importance` times the standard deviation of its filling's error.
        """
        is_missing, lost = np.isnan(values) | ~self.sites.is_read[:, None, None], np.zeros(values.shape[:-1])
        if not len(sequences := np.flatnonzero(is_missing.any((0, 2, 3)))):
            return values, lost
        filled, size = values.copy(), max(1, _CHUNK_VALUES // values[:, 0].size)
        for chunk in np.split(sequences, range(size, len(sequences), size)):
            guesses, explained = self._guess(self.sites.standardise(values[:, chunk]))
            restored = self.sites.centre[:, None, None] + self.sites.scale[:, None, None] * guesses
            filled[:, chunk] = np.where(is_missing[:, chunk], restored, values[:, chunk])
            lost[:, chunk] = np.sqrt(1 - explained.clip(max=1)) @ self.importance
        return filled, lost

    def with_sites(self, change: SiteChange, newcomers: np.ndarray | None) -> Self:
        """Once sites have joined or left. Newcomers have no neighbours until the next fit."""
        sites, added = self.sites, None
        places = change.new_places(len(sites.neighbours))[sites.neighbours]
        kept = replace(sites, neighbours=places.clip(0), likeness=sites.likeness * (places >= 0)[..., None])
        if newcomers is not None:
            samples = _sampled(newcomers)
            added = SiteWeather.alone(samples, ~np.isnan(samples).all(1) & sites.is_read.any(0))
            centre = np.where(added.is_read, added.centre, sites.centre.mean(0))
            added = replace(
                added, centre=centre, scale=np.where(added.is_read, added.scale, sites.scale.mean(0))
            )
        return replace(self, sites=change.apply(kept, added))

    def _guess(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For standardised values, the best guess of each, and the share of its variance explained."""
        guesses, explained = _given_the_rest(values.reshape(-1, values.shape[-1]), self.correlation)
        guesses, explained = guesses.reshape(values.shape), explained.reshape(values.shape)
        cells = np.nonzero(np.isnan(values))
        best, most = guesses[cells], explained[cells]
        for source, correlation in self._stand_ins(values, cells):
            is_better = (correlation**2 > most) & ~np.isnan(source)
            best, most = (
                np.where(is_better, correlation * source, best),
                np.where(is_better, correlation**2, most),
            )
        guesses[cells], explained[cells] = best, most
        return guesses, explained

    def _stand_ins(
        self, values: np.ndarray, cells: tuple[np.ndarray, ...]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Other values of each cell's variable, with their correlations. None is of a later step."""
        site, sequence, step, variable = cells
        steps = np.arange(values.shape[2], dtype=np.int32)[:, None]
        last = np.maximum.accumulate(np.where(np.isnan(values), 0, steps), 2)[cells]
        lag = np.minimum(step - last, len(self.persistence) - 1)
        yield values[site, sequence, last, variable], self.persistence[lag, variable]
        for place in range(min(len(values) - 1, self.sites.neighbours.shape[1])):
            other = self.sites.neighbours[site, place]
            yield values[other, sequence, step, variable], self.sites.likeness[site, place, variable]


def _sampled(values: np.ndarray) -> np.ndarray:
    """[site, sample, variable]"""
    most = np.clip(_MOST_SAMPLES // len(values), _FEWEST_SAMPLES_OF_A_SITE, _MOST_SAMPLES_OF_A_SITE)
    cells = np.linspace(0, values[0, ..., 0].size - 1, min(most, values[0, ..., 0].size)).astype(int)
    return values[:, cells // values.shape[2], cells % values.shape[2]]


def _joint_normal(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of samples with gaps. Each variable is regressed on those with fewer.

    Unlike covariances taken pair by pair, these agree with each other.
    """
    is_known, size = ~np.isnan(samples), samples.shape[1]
    order = np.r_[0, 1 + np.argsort(-is_known[:, 1:].sum(0), kind="stable")]
    terms = np.column_stack([np.ones(len(samples)), samples[:, order]])
    # Each term as a sum of the constant and of independent shocks.
    shocks, rows, gram = np.eye(size + 1), np.zeros(0, bool), np.empty(0)
    for place, variable in enumerate(order, 1):
        if not np.array_equal(rows, is_known[:, variable]):
            rows = is_known[:, variable]
            own = np.nan_to_num(terms[rows])
            gram = own.T @ own
        penalty = (_PENALTY + _PENALTY_PER_SAMPLE * gram[0, 0]) * np.eye(place)
        weights = np.linalg.solve(gram[:place, :place] + penalty, gram[:place, place])
        unexplained = (gram[place, place] - weights @ gram[:place, place] + _PENALTY) / (
            gram[0, 0] + _PENALTY
        )
        shocks[place] = weights @ shocks[:place] + np.sqrt(unexplained) * shocks[place]
        terms[~rows, place] = terms[~rows, :place] @ weights
    shocks = shocks[1 + np.argsort(order)]
    return shocks[:, 0], shocks[:, 1:] @ shocks[:, 1:].T


def _persistence(values: np.ndarray, n_lags: int) -> np.ndarray:
    """Each standardised variable's correlation with its value that many steps later, [lag, variable]."""
    lags = thin(np.arange(1, max(min(n_lags, values.shape[2]), 2)), at_most=_MEASURED_LAGS)
    found = np.zeros((len(lags), values.shape[-1]))
    for place, lag in enumerate(lags):
        changes = (values[:, :, lag:] - values[:, :, :-lag]).reshape(-1, values.shape[-1])
        found[place] = 1 - np.ma.masked_invalid(changes**2).mean(0).filled(2) / 2
    table = [np.interp(np.arange(n_lags + 1), [0, *lags, n_lags + 1e-9], [1, *own, 0]) for own in found.T]
    return np.transpose(table).clip(0, 1).round(6)


def _given_the_rest(values: np.ndarray, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of a standard normal with each gap's conditional mean, and the share of variance that explains."""
    is_known = ~np.isnan(values)
    guesses, explained = np.where(is_known, values, 0), is_known.astype(np.float32)
    rows = np.flatnonzero(is_known.any(1) & ~is_known.all(1))
    patterns = np.packbits(is_known[rows], axis=1)
    order = np.lexsort(patterns.T)
    starts = 1 + np.flatnonzero(np.diff(patterns[order], axis=0).any(1))
    for alike in np.split(rows[order], starts) if len(rows) else ():
        known, missing = np.flatnonzero(is_known[alike[0]]), np.flatnonzero(~is_known[alike[0]])
        across = correlation[known[:, None], missing]
        weights = np.linalg.solve(correlation[known[:, None], known], across)
        guesses[alike[:, None], missing] = values[alike[:, None], known] @ weights
        explained[alike[:, None], missing] = (weights * across).sum(0)
    return guesses, explained
