"""What the sites that are most like a site say of it, in the same row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.sites import SiteChange
from ..schema import Part, Schema
from .fleet import correlations

N_NEIGHBOURS = 10
_MOST_ROWS = 20_000
_PENALTY, _PENALTY_PER_ROW = 10.0, 0.002


@dataclass(frozen=True, eq=False)
class Neighbourhood(Part):
    """A ridge regression for each site, on a load of each of its neighbours. Alone, it gives a constant."""

    means: np.ndarray  # [site], of the loads that are read
    intercepts: np.ndarray  # [site]
    neighbours: np.ndarray  # [site, neighbour], as places
    weights: np.ndarray  # like them
    is_heard: np.ndarray  # like them: not one that has left, or a place that a small fleet leaves spare

    schema = Schema("neighbourhood", "means intercepts neighbours weights is_heard")

    @classmethod
    def learn(
        cls, loads: np.ndarray, targets: np.ndarray, n_neighbours: int, reads_own: bool = False
    ) -> Self:
        """Learn to tell the `targets` [site, ...] from the `loads` of the same shape."""
        stride, n_sites = loads[0].size // _MOST_ROWS + 1, len(loads)
        loads, targets = (values.reshape(n_sites, -1)[:, ::stride] for values in (loads, targets))
        means, intercepts = (np.ma.masked_invalid(values).mean(1).filled(0) for values in (loads, targets))
        likeness = correlations(loads, loads)
        np.fill_diagonal(likeness, np.inf if reads_own else -np.inf)
        neighbours = np.argsort(-likeness, axis=1, kind="stable").take(range(n_neighbours), 1, mode="wrap")
        is_heard = np.tile(np.arange(n_neighbours) < n_sites - (not reads_own), (n_sites, 1))
        blank = cls(means, intercepts, neighbours, np.zeros(neighbours.shape), is_heard)
        weights, excess = np.empty(neighbours.shape), blank._excess(loads)
        for site, target in enumerate(targets - intercepts[:, None]):
            terms = blank._terms(excess, slice(site, site + 1))[0][:, ~np.isnan(target)]
            penalty = (_PENALTY + _PENALTY_PER_ROW * terms.shape[1]) * np.eye(n_neighbours)
            weights[site] = np.linalg.solve(terms @ terms.T + penalty, terms @ target[~np.isnan(target)])
        return replace(blank, weights=weights)

    def apply(self, loads: np.ndarray) -> np.ndarray:
        """The regression's value for the loads [site, ...]. A silent neighbour is like the others."""
        excess = self._excess(loads.reshape(len(loads), -1))
        values, size = np.empty_like(excess), max(_MOST_ROWS // excess.shape[1], 1)
        for sites in (slice(first, first + size) for first in range(0, len(loads), size)):
            values[sites] = np.einsum("sn,snt->st", self.weights[sites], self._terms(excess, sites))
        return (values + self.intercepts[:, None]).reshape(loads.shape)

    def with_sites(self, change: SiteChange, added: "Neighbourhood | None") -> Self:
        """Once sites have joined or left. Newcomers take theirs from `added`, the new fleet's, or give 0."""
        neighbours = change.new_places(len(self.means))[self.neighbours]
        kept = replace(self, neighbours=neighbours.clip(0), is_heard=self.is_heard & (neighbours >= 0))
        return change.apply(kept, added and SiteChange(np.flatnonzero(change.is_new)).apply(added))

    def _excess(self, loads: np.ndarray) -> np.ndarray:
        return (loads.clip(0, 1) - self.means[:, None]).astype(np.float32)

    def _terms(self, excess: np.ndarray, sites: slice) -> np.ndarray:
        """[site, neighbour, time]"""
        terms = excess[self.neighbours[sites]]
        is_seen = ~np.isnan(terms) & self.is_heard[sites, :, None]
        terms[~is_seen] = 0
        typical = terms.sum(1, keepdims=True) / np.maximum(is_seen.sum(1, keepdims=True, dtype=np.float32), 1)
        return np.where(is_seen, terms, typical)
