"""A ridge regression of each site's coming change on the recent rows of the whole fleet.

Which turbine shelters which is a fact about a pair, and a short training run meets each pair too seldom
to learn it. Least squares reads every row, and the networks learn how far to trust the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from ..data.sites import SiteChange
from ..schema import Part, Schema
from .leads import knot_leads
from .threads import matmul

_LARGEST_GROUP = 160  # sites that read each other, which keeps the cost linear in the sites
_MOST_ROWS = 20_000
_N_FOLDS = 5
_PENALTIES = np.geomspace(30, 3e6, 11)
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Features(Part):
    """Each site's level, and its change since each of some blocks of rows."""

    blocks: tuple[tuple[int, int], ...] = ((1, 2), (2, 3), (3, 5), (5, 13), (13, 48))  # of rows back
    furthest: float = 6.0  # standard deviations; a site that outgrows its history must not mislead the others

    schema = Schema("regression_features", "blocks furthest")

    def at(self, power: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The features [time, site × feature]. A silent site's are the mean of the others'."""
        reach, first = self.blocks[-1][1], times.min()
        recent = power[:, max(first - reach, 0) : times.max() + 1].T.clip(-self.furthest, self.furthest)
        recent = np.pad(recent, ((max(reach - first, 0), 0), (0, 0)), constant_values=np.nan)
        rows = times - first + reach
        sums = np.nancumsum(recent, 0, dtype=np.float64)
        counts = np.cumsum(~np.isnan(recent), 0, dtype=np.int32)
        features = np.empty((1 + len(self.blocks), len(times), len(power)), np.float32)
        features[0] = recent[rows]
        with np.errstate(invalid="ignore"):
            for feature, (near, far) in zip(features[1:], self.blocks, strict=True):
                mean = (sums[rows - near] - sums[rows - far]) / (counts[rows - near] - counts[rows - far])
                feature[:] = features[0] - mean
        silent = np.isnan(features)
        features[silent] = 0
        typical = features.sum(-1, keepdims=True) / np.maximum((~silent).sum(-1, keepdims=True), 1)
        np.copyto(features, typical, where=silent)
        return features.transpose(1, 2, 0).reshape(len(times), -1)

    def weighted(self, weights: np.ndarray, power: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The features times the weights, as [site, time, knot]."""
        chunks = np.array_split(times, len(times) // _CHUNK_ROWS + 1)
        matrix = weights.reshape(len(weights), -1)
        products = np.concatenate([matmul(self.at(power, chunk), matrix) for chunk in chunks])
        return products.reshape(len(times), *weights.shape[1:]).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Regression(Part):
    """Sites are regressed on those of their own group. One that joined later has none, and gets zeros."""

    groups: np.ndarray  # [site]: a number, or -1
    weights: tuple[np.ndarray, ...]  # for each group, [source × feature, site, knot]
    features: Features

    schema = Schema("regression", "groups weights features")

    @classmethod
    def learn(cls, power: np.ndarray, correlation: np.ndarray) -> tuple[Self, np.ndarray]:
        """Learn from standardised power [site, time] and its autocorrelation [site, lead].

        Also gives `forecast` for every row, each from a fit that left out the rows round it. A network
        that was shown the fit's own rows would trust it too far.
        """
        knots = knot_leads(correlation.shape[1])
        groups, weights, features = np.empty(len(power), int), [], Features()
        ridge_forecast = np.empty((*power.shape, len(knots)), np.float32)
        for number, sites in enumerate(_split_into_groups(power, np.arange(len(power)))):
            groups[sites] = number
            decay = correlation[sites][:, knots - 1]
            own, ridge_forecast[sites] = _cross_fit(features, power[sites], decay, knots)
            weights.append(own)
        return cls(groups, tuple(weights), features), ridge_forecast

    def forecast(self, power: np.ndarray, times: np.ndarray) -> np.ndarray:
        """How far power will be from its own decay to the mean, as [site, time, knot]."""
        ridge_forecast = np.zeros((len(power), len(times), self.weights[0].shape[-1]), np.float32)
        for sites, weights in self._each_group():
            ridge_forecast[sites] = self.features.weighted(weights, power[sites], times)
        return ridge_forecast

    def terms(self, power: np.ndarray, time: int) -> np.ndarray:
        """What `forecast` sums at one time, as [site, source, knot]."""
        terms = np.zeros((len(power), len(power), self.weights[0].shape[-1]), np.float32)
        for sites, weights in self._each_group():
            products = self.features.at(power[sites], np.array([time])).reshape(-1, 1, 1) * weights
            by_source = products.reshape(len(sites), -1, *weights.shape[1:]).sum(1)
            terms[np.ix_(sites, sites)] = by_source.swapaxes(0, 1)
        return terms

    def with_sites(self, change: SiteChange) -> Self:
        """The regression after the change. A site that has left counts as a silent one."""
        stays, weights = np.isin(np.arange(len(self.groups)), change.sources), []
        for number, own in enumerate(self.weights):
            kept = stays[self.groups == number]
            by_source = own.reshape(len(kept), 1 + len(self.features.blocks), *own.shape[1:])[:, :, kept]
            shared = by_source[kept] + by_source[~kept].sum(0) / max(int(kept.sum()), 1)
            weights.append(shared.reshape(len(shared) * shared.shape[1], *shared.shape[2:]))
        return replace(self, groups=change.apply(self.groups, -1), weights=tuple(weights))

    def _each_group(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for number, weights in enumerate(self.weights):
            if len(sites := np.flatnonzero(self.groups == number)):
                yield sites, weights


def _split_into_groups(power: np.ndarray, sites: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the fleet along the line on which its sites differ most, until each part is small enough."""
    if len(sites) <= _LARGEST_GROUP:
        yield sites
        return
    sample = np.nan_to_num(power[sites, :: power.shape[1] // _LARGEST_GROUP + 1])
    direction = np.linalg.svd(sample - sample.mean(0), full_matrices=False)[0][:, 0]
    for half in np.array_split(sites[np.argsort(direction, kind="stable")], 2):
        yield from _split_into_groups(power, np.sort(half))


def _cross_fit(
    features: Features, power: np.ndarray, decay: np.ndarray, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One group's weights, and what they forecast of each stretch of time when it is left out."""
    n_sites, n_rows = power.shape
    folds = np.array_split(np.arange(n_rows), min(_N_FOLDS, n_rows))
    ahead = np.pad(power, ((0, 0), (0, knots[-1])), constant_values=np.nan)
    grams, moments = [], []
    for fold in folds:
        times = fold[:: n_rows // _MOST_ROWS + 1]
        table = features.at(power, times)
        surprise = ahead[:, times[:, None] + knots] - decay[:, None] * power[:, times, None]
        surprise = np.nan_to_num(surprise).clip(-features.furthest, features.furthest).swapaxes(0, 1)
        grams.append(table.T @ table)
        moments.append(table.T @ surprise.reshape(len(times), -1))
    # One penalty suits all the features once each kind has the same size.
    squares = np.diag(sum(grams)).reshape(n_sites, -1).mean(0)
    gain = np.tile(np.sqrt(squares[0] / np.maximum(squares, 1e-4 * squares[0] + 1e-9)), n_sites)[:, None]
    gram, moment = np.array(grams) * gain * gain.T, np.array(moments) * gain
    fits = [_Ridge(gram.sum(0) - own, moment.sum(0) - its) for own, its in zip(gram, moment, strict=True)]
    errors = np.sum([fit.errors(own, its) for fit, own, its in zip(fits, gram, moment, strict=True)], 0)
    by_knot = errors.reshape(len(_PENALTIES), n_sites, len(knots)).sum(1)
    penalties = np.tile(_PENALTIES[by_knot.argmin(0)], n_sites)

    def weights(fit: _Ridge) -> np.ndarray:
        return (gain * fit.weights(penalties)).reshape(-1, n_sites, len(knots)).astype(np.float32)

    ridge_forecast = [
        features.weighted(weights(fit), power, fold) for fit, fold in zip(fits, folds, strict=True)
    ]
    return weights(_Ridge(gram.sum(0), moment.sum(0))), np.concatenate(ridge_forecast, 1)


class _Ridge:
    """Solves for any penalty from one decomposition."""

    def __init__(self, gram: np.ndarray, moment: np.ndarray) -> None:
        values, self.vectors = linalg.eigh(gram, driver="evd")
        self.values, self.projected = values.clip(0)[:, None], self.vectors.T @ moment

    def weights(self, penalties: np.ndarray) -> np.ndarray:
        return self.vectors @ (self.projected / (self.values + penalties))

    def errors(self, gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
        """The squared error on other rows, less a constant, as [penalty, target]."""
        gram, moment = self.vectors.T @ gram @ self.vectors, self.vectors.T @ moment
        solutions = (self.projected / (self.values + float(penalty)) for penalty in _PENALTIES)
        return np.array([(weights * (gram @ weights - 2 * moment)).sum(0) for weights in solutions])
