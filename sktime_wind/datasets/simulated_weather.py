"""The noise that simulated weather is made of, at one place or carried over a region by the wind."""

from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

_CENTRE = 52.0, 10.0  # latitude and longitude
_KM_PER_DEGREE = 111.2
_HEADING = np.radians(65.0)  # where the weather goes, clockwise from north
_KM_PER_HOUR = 30.0
_LENGTH_KM = 150.0, 1500.0  # of the region along the wind, for the smallest and the largest fleets
_SPACING_KM = 50.0
_FRONT_WIDTH_KM = 150.0
_FINEST_STEP_HOURS = 1 / 60


def red_noise(rng: np.random.Generator, shape: tuple[int, ...], decay: float) -> np.ndarray:
    """Stationary standard normal series along axis 0, whose correlation falls by exp(-decay) a step."""
    correlation = np.exp(-decay)
    shocks = rng.standard_normal(shape)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1.0], [1.0, -correlation], shocks, axis=0)


class Region(NamedTuple):
    """Where the sites stand, in kilometres from the region's centre."""

    downwind: np.ndarray  # rising
    crosswind: np.ndarray

    @classmethod
    def scatter(cls, rng: np.random.Generator, n_sites: int) -> Self:
        """Sites at random, but spread along the wind, so that even two are hours apart."""
        length = np.clip(_SPACING_KM * np.sqrt(n_sites), *_LENGTH_KM)
        downwind = (np.arange(n_sites) + rng.uniform(0.2, 0.8, n_sites)) / n_sites - 0.5
        return cls(length * downwind, length * rng.uniform(-0.25, 0.25, n_sites))

    def coordinates(self) -> list[tuple[float, float]]:
        """Each site's latitude and longitude."""
        north = self.downwind * np.cos(_HEADING) - self.crosswind * np.sin(_HEADING)
        east = self.downwind * np.sin(_HEADING) + self.crosswind * np.cos(_HEADING)
        latitude = _CENTRE[0] + north / _KM_PER_DEGREE
        longitude = _CENTRE[1] + east / (_KM_PER_DEGREE * np.cos(np.radians(latitude)))
        return list(zip(latitude.round(4).tolist(), longitude.round(4).tolist(), strict=True))

    def travelling_noise(
        self, rng: np.random.Generator, n_rows: int, step_hours: float, memory_hours: float
    ) -> np.ndarray:
        """Standard normal noise as [site, time], which reaches each site later than those upwind of it.

        Independent series blow down parallel lanes, and a site feels the lanes near it.
        """
        reach = np.abs(self.crosswind).max() + _FRONT_WIDTH_KM
        lanes = np.arange(-reach, reach + _FRONT_WIDTH_KM, _FRONT_WIDTH_KM)
        weights = np.exp(-(((self.crosswind[:, None] - lanes) / _FRONT_WIDTH_KM) ** 2) / 2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        # A floor on the step keeps the hours that a front needs to cross from filling the memory.
        tick = max(step_hours, _FINEST_STEP_HOURS)
        head_start = np.rint((self.downwind[-1] - self.downwind) / _KM_PER_HOUR / tick).astype(int)
        ticks = np.rint(np.arange(n_rows) * step_hours / tick).astype(int)
        noise = red_noise(rng, (head_start[0] + ticks[-1] + 1, len(lanes)), tick / memory_hours)
        return np.take_along_axis(weights @ noise.T, head_start[:, None] + ticks, axis=1)
