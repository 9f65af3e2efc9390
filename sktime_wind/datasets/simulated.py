"""A simulated wind farm or fleet, for examples and tests that need no download."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from scipy.special import log_ndtr

from ..checks import check_integer, check_real
from ..data.timegrid import MAX_ROWS
from .simulated_weather import Region, red_noise

_START = "2024-01-01"
_WEIBULL_SHAPE, _WEIBULL_SCALE = 2.1, 8.5
_CUT_IN, _RATED, _CUT_OUT = 3.0, 12.0, 25.0
_HOURS_BETWEEN_OUTAGES, _OUTAGE_HOURS = 500.0, 6.0
_MAX_FLEET_ROWS = 100_000_000
_SMALLEST_SITE = 0.1  # as a share of the largest

Drift = Callable[[float], np.ndarray]  # takes a memory in hours, and gives new standard normal noise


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
    step = _step_hours(freq)
    index = pd.date_range(_START, periods=n_rows, freq=freq)
    hours = np.arange(n_rows) * step
    root = np.random.default_rng(random_state)
    if n_sites is not None:
        check_integer("n_sites", n_sites, 1, _MAX_FLEET_ROWS // n_rows)
        return _make_fleet(root, index, step, capacity, n_sites)

    def drift(memory_hours: float) -> np.ndarray:
        # A generator each, so that no stream depends on the length of another.
        return red_noise(root.spawn(1)[0], (n_rows,), step / memory_hours)

    power, X = _simulate(hours, capacity, drift, drift, lambda: _availability(root.spawn(1)[0], hours))
    y = pd.Series(power, index, name="power")
    y.attrs["capacity"] = float(capacity)
    return y, pd.DataFrame(X, index)


def _make_fleet(
    root: np.random.Generator, times: pd.DatetimeIndex, step: float, capacity: float, n_sites: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    hours = np.arange(len(times)) * step
    region = Region.scatter(root.spawn(1)[0], n_sites)
    sizes = _SMALLEST_SITE ** root.spawn(1)[0].random(n_sites)
    capacities = capacity * np.round(sizes / sizes.max(), 3)

    def travelling(memory_hours: float) -> np.ndarray:
        return region.travelling_noise(root.spawn(1)[0], len(times), step, memory_hours)

    def local(memory_hours: float) -> np.ndarray:
        return red_noise(root.spawn(1)[0], (len(times), n_sites), step / memory_hours).T

    def availability() -> np.ndarray:
        return np.array([_availability(rng, hours) for rng in root.spawn(n_sites)])

    power, X = _simulate(hours, capacities[:, None], travelling, local, availability)
    sites = [f"site_{number:0{len(str(n_sites - 1))}}" for number in range(n_sites)]
    index = pd.MultiIndex.from_product([sites, times], names=["site", "time"])
    y = pd.DataFrame({"power": power.ravel()}, index)
    y.attrs["capacity"] = dict(zip(sites, capacities.tolist(), strict=True))
    y.attrs["coordinates"] = dict(zip(sites, region.coordinates(), strict=True))
    return y, pd.DataFrame({name: values.ravel() for name, values in X.items()}, index)


def _simulate(
    hours: np.ndarray, capacity: Any, travelling: Drift, local: Drift, availability: Callable[[], np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Power and the columns of X, each as [time] or [site, time]."""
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
    return capacity * load * availability(), {
        "mast_speed": speed * (1 + 0.04 * local(0.1)),
        "mast_direction": (direction + 3 * local(0.1)) % 360,
        "temperature": temperature,
        "pressure": pressure,
        "nwp_speed": nwp_speed,
        "nwp_direction": (veering + 15 * travelling(10)) % 360,
    }


def _step_hours(freq: str | pd.Timedelta | pd.DateOffset) -> float:
    message = f"freq must be a positive step of a fixed length, such as '10min' or 'h', not {freq!r}."
    try:
        hours = to_offset(freq).nanos / 3.6e12
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(message) from error
    if hours <= 0:
        raise ValueError(message)
    return hours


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
