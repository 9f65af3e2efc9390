"""Which sites each site of a fleet reads, and what their histories say of each pair."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.sites import SiteChange
from ..schema import Part, Schema
from .context import autocorrelation
from .regression import Regression

MAX_NEIGHBOURS = 16  # which keeps the cost linear in the sites
_MOST_ROWS = 8000  # that correlations are taken over
_PRIOR_ROWS = 100  # shared rows at which a pair's correlations are believed by half
_PRIOR_SITE_ROWS = 2000  # and a site's own autocorrelation, beside the fleet's
_LEVEL_WEIGHT = 0.2  # of two sites' correlation, beside what one predicts of the other, in choosing


@dataclass(frozen=True, eq=False)
class Fleet(Part):
    """It is learned from power alone, and needs no weights, so a site can be added later."""

    neighbours: np.ndarray  # [site, neighbour], as places; a site's own stands for one that has left
    pair_correlations: np.ndarray  # [site, neighbour, feature]: correlations of the pair
    correlation: np.ndarray  # [site, lead]: of a site's power with its value at each lead
    has_seasons: bool  # whether training saw every time of year
    influence: float = 1.0  # of the neighbours, from 0 to 1, as validation chose it
    regression: Regression | None = None  # if the sites read each other

    schema = Schema("fleet", "neighbours pair_correlations correlation has_seasons influence regression")

    @classmethod
    def learn(cls, power: np.ndarray, pooled: np.ndarray, has_seasons: bool) -> Self:
        """Learn from standardised power [site, time] and the sites' `pooled` autocorrelation."""
        everyone = np.arange(len(power))
        n_neighbours = min(MAX_NEIGHBOURS, len(power) - 1)
        return cls(*_describe(power, everyone, everyone, pooled, n_neighbours), has_seasons)

    def with_sites(self, change: SiteChange, power: np.ndarray, pooled: np.ndarray) -> Self:
        """The fleet after the change. New sites read the others, and none reads them."""
        kept, new = np.flatnonzero(~change.is_new), np.flatnonzero(change.is_new)
        places = change.new_places(len(self.neighbours))
        added = _describe(power, new, kept, pooled, self.neighbours.shape[1]) if len(new) else (0, 0, 0)
        neighbours = change.apply(places[self.neighbours], added[0])
        return replace(
            self,
            neighbours=np.where(neighbours < 0, np.arange(len(neighbours))[:, None], neighbours),
            pair_correlations=change.apply(self.pair_correlations, added[1]),
            correlation=change.apply(self.correlation, added[2]),
            regression=self.regression and self.regression.with_sites(change),
        )


def shows_the_seasons(power: np.ndarray, time_of_year: np.ndarray) -> bool:
    """Whether power [site, time] spans over a year. With less, a network would learn its weather by date."""
    months = np.floor(12 * time_of_year[~np.isnan(power).all(0)])
    return bool(np.count_nonzero(np.diff(months) % 12 > 0) > 12)


def _describe(
    power: np.ndarray, readers: np.ndarray, sources: np.ndarray, pooled: np.ndarray, n_neighbours: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first three fields of `Fleet` for the sites `readers`, with neighbours among `sources`."""
    horizon = len(pooled)
    own = np.array([autocorrelation([series], horizon) for series in power[readers]])
    n_rows = np.count_nonzero(~np.isnan(power[readers]), axis=1)[:, None]
    correlation = (pooled + (own - pooled) * n_rows / (n_rows + _PRIOR_SITE_ROWS)).astype(np.float32)

    lags = np.clip([1, horizon // 4, horizon], 1, max(1, (power.shape[1] - 1) // 4))
    times = np.arange(lags[-1], power.shape[1] - lags[-1])
    times = times[:: len(times) // _MOST_ROWS + 1]
    now = power[:, times]
    level = correlations(now[readers], now[sources])
    of_level, of_change = [], []
    for lag in lags:
        surprise = power[readers[:, None], times + lag] - correlation[:, [lag - 1]] * now[readers]
        change = now - power[:, times - lag]
        # What a neighbour's level adds to the site's own, and what its last change does.
        of_level.append(correlations(surprise, now[sources]) / np.sqrt(1.02 - level**2))
        of_change.append(correlations(surprise, change[sources]))
    step = now - power[:, times - 1]
    pair_correlations = np.stack(
        [level, correlations(step[readers], step[sources]), *of_level, *of_change], -1
    )

    worth = np.mean(of_level, 0) + np.mean(of_change, 0) + _LEVEL_WEIGHT * level
    worth[readers[:, None] == sources] = -np.inf
    # Where sites have left, too few may remain, and the best fill the spare places.
    chosen = np.argsort(-worth, axis=1, kind="stable").take(np.arange(n_neighbours), 1, mode="wrap")
    return sources[chosen], np.take_along_axis(pair_correlations, chosen[..., None], 1), correlation


def correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of one and each of the other, over the times that they share; 0 if those are few."""
    (a, seen_a), (b, seen_b) = _normalised(first), _normalised(second)
    return np.clip((a @ b.T) / (seen_a @ seen_b.T + _PRIOR_ROWS), -1, 1)


def _normalised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = (~np.isnan(values)).astype(np.float32)
    count = np.maximum(seen.sum(1, keepdims=True), 1)
    centred = np.nan_to_num(values - np.nansum(values, 1, keepdims=True) / count)
    return centred / np.sqrt((centred**2).sum(1, keepdims=True) / count + 1e-9), seen
