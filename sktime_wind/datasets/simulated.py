"""A simulated wind farm, for examples and tests that need no download."""

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from scipy.signal import lfilter
from scipy.special import log_ndtr

from ..checks import check_integer, check_real
from ..data.timegrid import MAX_ROWS

_START = "2024-01-01"
_WEIBULL_SHAPE, _WEIBULL_SCALE = 2.1, 8.5
_CUT_IN, _RATED, _CUT_OUT = 3.0, 12.0, 25.0
_HOURS_BETWEEN_OUTAGES, _OUTAGE_HOURS = 500.0, 6.0


def make_wind_farm(
    n_rows: int = 8_640,
    freq: str | pd.Timedelta | pd.DateOffset = "15min",
    capacity: float = 99.0,
    random_state: int | None = 0,
) -> tuple[pd.Series, pd.DataFrame]:
    """Simulate a wind farm's power, its met mast and a weather forecast.

    The wind is Weibull distributed and persistent, with a daily cycle. It drives a power curve that
    cuts in at 3 m/s, is rated at 12 m/s and cuts out around 25 m/s, with corrections for air density
    and wakes. Now and then, part or all of the farm is out of service. The forecast knows the passing
    weather systems roughly and the local wind not at all: it misses the speed by about 1.7 m/s.

    Parameters
    ----------
    n_rows : int, default=8640
        Number of rows, from 1 January 2024. The default is 90 days.
    freq : str, Timedelta or offset, default="15min"
        The step, of a fixed length.
    capacity : float, default=99.0
        Rated power, in the unit that y is to have.
    random_state : int or None, default=0
        Seed. With the same seed, a longer series starts with the shorter one.

    Returns
    -------
    y : pd.Series
        Simulated ``power``, from 0 to `capacity`, which is also in ``y.attrs["capacity"]``.
    X : pd.DataFrame
        Measured: ``mast_speed`` (m/s), ``mast_direction`` (degrees), ``temperature`` (°C) and
        ``pressure`` (hPa). Forecast, so fit for `known_future`: ``nwp_speed`` and ``nwp_direction``.

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> y, X = make_wind_farm(n_rows=960)
    >>> y.name, X.shape
    ('power', (960, 6))
    """
    check_integer("n_rows", n_rows, 1, MAX_ROWS)
    check_real("capacity", capacity, 0, strict=True)
    if random_state is not None:
        check_integer("random_state", random_state, 0)
    step = _step_hours(freq)
    index = pd.date_range(_START, periods=n_rows, freq=freq)
    hours = np.arange(n_rows) * step
    root = np.random.default_rng(random_state)

    def drift(memory_hours: float) -> np.ndarray:
        # A generator each, so that no stream depends on the length of another.
        return _red_noise(root.spawn(1)[0], n_rows, step / memory_hours)

    afternoon = np.cos(2 * np.pi * (hours - 15) / 24)
    winter = np.cos(2 * np.pi * (hours / 24 - 20) / 365.25)
    systems, cycle = drift(30), 0.25 * afternoon + 0.15 * winter
    speed = _weibull(0.93 * systems + 0.28 * drift(2.5) + 0.08 * drift(0.2) + cycle)
    nwp_speed = 1.04 * _weibull(0.88 * systems + 0.27 * drift(10) + cycle)
    veering = 245 + 75 * drift(60)
    direction = veering + 12 * drift(2)
    temperature = 10 - 9 * winter + 3.5 * afternoon + 3 * drift(72)
    pressure = 1005 - 2 * systems + 7 * drift(96)

    density = 100 * pressure / (287.05 * (temperature + 273.15))
    wakes = 1 - 0.05 * np.cos(np.radians(direction - 180)) ** 8
    load = _power_curve(speed * wakes * np.cbrt(density / 1.225))
    load = np.clip(load + 0.05 * np.sqrt(load * (1 - load)) * drift(0.5), 0, 1)
    y = pd.Series(capacity * load * _availability(root.spawn(1)[0], hours), index, name="power")
    y.attrs["capacity"] = float(capacity)
    X = {
        "mast_speed": speed * (1 + 0.04 * drift(0.1)),
        "mast_direction": (direction + 3 * drift(0.1)) % 360,
        "temperature": temperature,
        "pressure": pressure,
        "nwp_speed": nwp_speed,
        "nwp_direction": (veering + 15 * drift(10)) % 360,
    }
    return y, pd.DataFrame(X, index)


def _step_hours(freq: str | pd.Timedelta | pd.DateOffset) -> float:
    message = f"freq must be a positive step of a fixed length, such as '10min' or 'h', not {freq!r}."
    try:
        hours = to_offset(freq).nanos / 3.6e12
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(message) from error
    if hours <= 0:
        raise ValueError(message)
    return hours


def _red_noise(rng: np.random.Generator, n_rows: int, decay: float) -> np.ndarray:
    """A stationary standard normal series whose correlation falls by exp(-decay) a step."""
    kept = np.exp(-decay)
    shocks = rng.standard_normal(n_rows)
    shocks[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1.0], [1.0, -kept], shocks)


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
