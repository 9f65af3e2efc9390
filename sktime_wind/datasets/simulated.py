"""A simulated wind farm or fleet, for examples and tests that need no download."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from ..checks import check_integer, check_real
from ..data.timegrid import MAX_ROWS
from ..io.tables.options import as_step
from ..io.tables.time_formats import HOUR
from .simulated_weather import Region, red_noise

_START = "2024-01-01"
_WEIBULL_SHAPE, _WEIBULL_SCALE = 2.1, 8.5
_CUT_IN, _RATED, _CUT_OUT = 3.0, 12.0, 25.0
_HOURS_BETWEEN_OUTAGES, _OUTAGE_HOURS = 500.0, 6.0
_MAX_FLEET_ROWS = 100_000_000
_SMALLEST_SITE = 0.1  # as a share of the largest


def make_wind_farm(
    n_rows: int = 8_640,
    freq: str | pd.Timedelta | pd.DateOffset = "15min",
    capacity: float = 99.0,
    random_state: int | None = 0,
    *,
    n_sites: int | None = None,
) -> tuple[Any, pd.DataFrame]:
    """Simulate a wind farm's power, its met mast and a weather forecast.

    The wind is Weibull distributed and persistent, with a daily cycle. It drives a power curve that
    cuts in at 3 m/s, is rated at 12 m/s and cuts out around 25 m/s, with corrections for air density
    and wakes. Now and then, part or all of the farm is out of service. The forecast knows the passing
    weather systems roughly and the local wind not at all: it misses the speed by about 1.7 m/s.

    In a fleet, the weather travels from the west-south-west at 30 km/h, so a site sees what those
    upwind of it saw some hours before. Sites are numbered in the order in which a front reaches them.

    Parameters
    ----------
    n_rows : int, default=8640
        Number of rows, from 1 January 2024. The default is 90 days.
    freq : str, Timedelta or offset, default="15min"
        The step, of a fixed length.
    capacity : float, default=99.0
        Rated power, in the unit that y is to have. In a fleet it is the largest site's, and the others
        have down to a tenth of it.
    random_state : int or None, default=0
        Seed. With the same seed, a longer series starts with the shorter one.
    n_sites : int, optional
        Simulate a fleet of this many sites, each with `n_rows` rows, on a (site, time) index.

    Returns
    -------
    y : pd.Series, or for a fleet a pd.DataFrame of one column
        Simulated ``power``, from 0 to `capacity`, which is also in ``y.attrs["capacity"]``. For a fleet
        that is a dict by site, and ``y.attrs["coordinates"]`` holds each site's (latitude, longitude).
    X : pd.DataFrame
        Measured: ``mast_speed`` (m/s), ``mast_direction`` (degrees), ``temperature`` (°C) and
        ``pressure`` (hPa). Forecast, so fit for `known_future`: ``nwp_speed`` and ``nwp_direction``.

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> y, X = make_wind_farm(n_rows=960)
    >>> y.name, X.shape
    ('power', (960, 6))
    >>> y, X = make_wind_farm(n_rows=960, n_sites=3)
    >>> list(y.attrs["capacity"]), X.shape
    (['site_0', 'site_1', 'site_2'], (2880, 6))
    """
    check_integer("n_rows", n_rows, 1, MAX_ROWS)
    check_real("capacity", capacity, 0, strict=True)
    if random_state is not None:
        check_integer("random_state", random_state, 0)
    step = as_step(freq) / HOUR
    times = pd.date_range(_START, periods=n_rows, freq=freq)
    rng = np.random.default_rng(random_state)
    if n_sites is None:
        power, X = _simulate(rng, n_rows, step, np.array([capacity], float))
        y = pd.Series(power, times, name="power")
        y.attrs["capacity"] = float(capacity)
        return y, pd.DataFrame(X, times)

    check_integer("n_sites", n_sites, 1, _MAX_FLEET_ROWS // n_rows)
    region = Region.scatter(rng.spawn(1)[0], n_sites)
    sizes = _SMALLEST_SITE ** rng.spawn(1)[0].random(n_sites)
    capacities = capacity * np.round(sizes / sizes.max(), 3)
    power, X = _simulate(rng, n_rows, step, capacities, region)
    sites = [f"site_{number:0{len(str(n_sites - 1))}}" for number in range(n_sites)]
    index = pd.MultiIndex.from_product([sites, times], names=["site", "time"])
    y = pd.DataFrame({"power": power}, index)
    y.attrs["capacity"] = dict(zip(sites, capacities.tolist(), strict=True))
    y.attrs["coordinates"] = dict(zip(sites, region.coordinates(), strict=True))
    return y, pd.DataFrame(X, index)


def _simulate(
    rng: np.random.Generator, n_rows: int, step: float, capacities: np.ndarray, region: Region | None = None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Power and the columns of X, one site after another. `step` is in hours."""

    # Each noise has its own generator, so that none depends on the length of another.
    def local(memory_hours: float) -> np.ndarray:
        return red_noise(rng.spawn(1)[0], (n_rows, len(capacities)), step / memory_hours).T

    def travelling(memory_hours: float) -> np.ndarray:
        if region is None:
            return local(memory_hours)
        return region.travelling_noise(rng.spawn(1)[0], n_rows, step, memory_hours)

    hours = np.arange(n_rows) * step
    afternoon = np.cos(2 * np.pi * (hours - 15) / 24)
    winter = np.cos(2 * np.pi * (hours / 24 - 20) / 365.25)
    systems, cycle = travelling(30), 0.25 * afternoon + 0.15 * winter
    speed = _weibull(0.93 * systems + 0.28 * travelling(2.5) + 0.08 * local(0.2) + cycle)
    nwp_speed = 1.04 * _weibull(0.88 * systems + 0.27 * travelling(10) + cycle)
    veering = 245 + 75 * travelling(60)
    direction = veering + 12 * local(2)
    temperature = 10 - 9 * winter + 3.5 * afternoon + 3 * travelling(72)
    pressure = 1005 - 2 * systems + 7 * travelling(96)

    density = 100 * pressure / (287.05 * (temperature + 273.15))
    wakes = 1 - 0.05 * np.cos(np.radians(direction - 180)) ** 8
    load = _power_curve(speed * wakes * np.cbrt(density / 1.225))
    load = np.clip(load + 0.05 * np.sqrt(load * (1 - load)) * local(0.5), 0, 1)
    availability = np.array([_availability(site_rng, hours) for site_rng in rng.spawn(len(capacities))])
    power = capacities[:, None] * load * availability
    X = {
        "mast_speed": speed * (1 + 0.04 * local(0.1)),
        "mast_direction": (direction + 3 * local(0.1)) % 360,
        "temperature": temperature,
        "pressure": pressure,
        "nwp_speed": nwp_speed,
        "nwp_direction": (veering + 15 * travelling(10)) % 360,
    }
    return power.ravel(), {name: values.ravel() for name, values in X.items()}


def _weibull(normal: np.ndarray) -> np.ndarray:
    return _WEIBULL_SCALE * (-log_ndtr(-normal)) ** (1 / _WEIBULL_SHAPE)


def _power_curve(speed: np.ndarray) -> np.ndarray:
    """Share of capacity. Turbines see different wind, which rounds the knee and spreads the cut-out."""
    cubic = np.clip((speed**3 - _CUT_IN**3) / (_RATED**3 - _CUT_IN**3), 0, np.pi / 2)
    return np.sin(cubic) * np.clip((_CUT_OUT + 1 - speed) / 2, 0, 1)


def _availability(rng: np.random.Generator, hours: np.ndarray) -> np.ndarray:
    available = np.ones(len(hours))
    start = rng.exponential(_HOURS_BETWEEN_OUTAGES)
    while start <= hours[-1]:
        first, last = np.searchsorted(hours, [start, start + rng.exponential(_OUTAGE_HOURS)])
        available[first:last] = rng.choice([0.0, 0.5, 0.75])
        start += rng.exponential(_HOURS_BETWEEN_OUTAGES)
    return available
