"""Each site's power curve, over the mix of forecast speeds that suits it best."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..schema import Part, Schema

_N_KNOTS = 24
_PENALTY, _PENALTY_OF_A_SITE = 30.0, 300.0  # in hours of rows; the second draws a site towards its fleet
_MOST_ROWS = 20_000  # of each site
_CHUNK_ROWS = 20_000
_FURTHEST = 5.0  # standard deviations


@dataclass(frozen=True, eq=False)
class PowerCurves(Part):
    """A linear mix of the drivers, times and plus what the direction adds, is an index with one curve."""

    centre: np.ndarray  # [site, driver]
    scale: np.ndarray
    mix: np.ndarray  # [site, driver + 1]
    by_direction: np.ndarray  # [site, term of `_directional_terms`]
    indexes: np.ndarray  # [site, knot]
    loads: np.ndarray

    schema = Schema("power_curves", "centre scale mix by_direction indexes loads")

    @classmethod
    def learn(cls, drivers: np.ndarray, bearing: np.ndarray, load: np.ndarray, rows_per_sample: int) -> Self:
        """Learn from the load [site, ...]. `rows_per_sample` of its values tell as much as an hour."""
        n_sites, stride = len(load), load[0].size // _MOST_ROWS // 2 * 2 + 1
        drivers, bearing, load = (
            values.reshape(n_sites, load[0].size, -1)[:, ::stride] for values in (drivers, bearing, load)
        )
        known = np.ma.masked_invalid(drivers)
        centre, spread = known.mean(1).filled(0), known.std(1).filled(0)
        scale = np.where(spread > 1e-9 * np.abs(centre), spread, 1)
        terms, load, hour = _standardised(drivers, centre, scale), load[..., 0], rows_per_sample / stride
        mix = _ridge(terms, load, hour)
        terms = _directional_terms(terms, mix, bearing)
        by_direction = _ridge(terms, load, hour)
        indexes, loads = zip(*map(_knots, _weighted(terms, by_direction), load), strict=True)
        return cls(centre, scale, mix, by_direction, np.array(indexes), np.array(loads))

    def apply(self, drivers: np.ndarray, bearing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The index and the expected load [site, ...]; NaN where a driver is missing."""
        index, n_sites = np.empty((len(drivers), drivers[0, ..., 0].size)), len(drivers)
        size = max(_CHUNK_ROWS // index.shape[1], 1)
        for sites in (slice(first, first + size) for first in range(0, n_sites, size)):
            own, its = (values[sites].reshape(*index[sites].shape, -1) for values in (drivers, bearing))
            terms = _standardised(own, self.centre[sites], self.scale[sites])
            index[sites] = _weighted(
                _directional_terms(terms, self.mix[sites], its), self.by_direction[sites]
            )
        load = np.array(list(map(np.interp, index, self.indexes, self.loads)))
        return index.reshape(drivers.shape[:-1]), load.reshape(drivers.shape[:-1])

    def shares_of_drivers(self) -> np.ndarray:
        """How much of the mix each is, [site, driver]."""
        weights = np.abs(self.mix[:, :-1]) + 1e-12
        return weights / weights.sum(1, keepdims=True)


def _standardised(drivers: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """[site, row, driver], and a constant."""
    terms = ((drivers - centre[:, None]) / scale[:, None]).clip(-_FURTHEST, _FURTHEST)
    return np.concatenate([terms, np.ones_like(terms[..., :1])], -1)


def _directional_terms(terms: np.ndarray, mix: np.ndarray, bearing: np.ndarray) -> np.ndarray:
    """With two harmonics of the direction, for wakes and terrain, each alone and times the mix."""
    sin, cos = bearing[..., :1], bearing[..., 1:]
    harmonics = np.concatenate([bearing, 2 * sin * cos, cos**2 - sin**2], -1)
    return np.concatenate([terms, harmonics / 2, harmonics * _weighted(terms, mix)[..., None]], -1)


def _weighted(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("srk,sk->sr", terms, weights)


def _ridge(terms: np.ndarray, load: np.ndarray, hour: float) -> np.ndarray:
    """Weights [site, term], between those of the whole fleet and each site's own."""
    is_known = ~np.isnan(terms.sum(-1) + load)
    terms, load = np.where(is_known[..., None], terms, 0), np.where(is_known, load, 0)
    gram, moment, identity = terms.mT @ terms, terms.mT @ load[..., None], np.eye(terms.shape[-1])
    pooled = np.linalg.solve(gram.sum(0) + _PENALTY * hour * identity, moment.sum(0))
    penalty = _PENALTY_OF_A_SITE * hour
    return np.linalg.solve(gram + penalty * identity, moment + penalty * pooled)[..., 0]


def _knots(index: np.ndarray, load: np.ndarray) -> np.ndarray:
    """The mean index and load [2, knot] of equal parts of the rows, in order of the index."""
    pairs = np.stack([index, load])[:, ~np.isnan(index + load)]
    if not pairs.size:
        return np.zeros((2, _N_KNOTS))
    n_parts = int(np.clip(pairs.shape[1] // _N_KNOTS, min(pairs.shape[1], 4), _N_KNOTS))
    parts = np.array_split(pairs[:, np.argsort(pairs[0], kind="stable")], n_parts, axis=1)
    return np.pad(np.transpose([part.mean(1) for part in parts]), ((0, 0), (0, _N_KNOTS - n_parts)), "edge")
