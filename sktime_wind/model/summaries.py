"""What the zero-shot network reads: eight weeks of power in a hundred numbers, whatever the step or unit.

A summary at one row depends on no later row, and on none before `context_rows`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..networks.constants import ZERO_SHOT_DEFAULTS, ZeroShotConstants

_DAYS = 56
_N_LAGS = 8
BLOCK_HOURS = np.array([1, 2, 3, 4.5, 6, 9, 12, 18, 24, 36, 48, 72, 120, 192, 384, 24 * _DAYS])
_MOMENT_HOURS = np.array([3, 24, 240, 24 * _DAYS])
_VARIOGRAM_STEPS, _VARIOGRAM_HOURS = np.array([1, 2, 4]), np.array([3, 6, 12, 24, 48])
_CYCLE_DAYS = np.array([2, 7, 21, _DAYS])
HARMONICS = np.array([1, 2, 3])  # of the day
_OTHERS_HOURS = np.array([1, 2, 4, 8, 16, 32, 24 * _DAYS])
_CORRELATION_HOURS = 336


class Summaries(NamedTuple):
    """Each is [window, ...]. All but `scale` are in shares of it."""

    scale: np.ndarray  # the capacity, the highest power in the eight weeks, or the site's size
    last: np.ndarray
    change: np.ndarray  # the usual size of one step's change
    step_hours: np.ndarray
    blocks: np.ndarray  # [window, block]: means between successive `BLOCK_HOURS` ago
    levels: np.ndarray  # [window, span]: means over the last `_MOMENT_HOURS`
    cycle: np.ndarray  # [window, span, harmonic, 2]: the daily cycle, with the cutoff at phase 0
    details: np.ndarray  # [window, k]: the latest changes, gustiness, gaps
    others: np.ndarray  # [window, k]: the rest of the fleet; 0 without one


def context_rows(step_hours: float) -> int:
    """How many rows up to the cutoff are read."""
    return round(24 * (_DAYS + 2) / step_hours) + 1


def summarise(
    power: np.ndarray,
    times: np.ndarray,
    step_hours: float,
    capacity: np.ndarray,
    size: np.ndarray,
    others: np.ndarray | None = None,
    constants: ZeroShotConstants = ZERO_SHOT_DEFAULTS,
    is_size_known: np.ndarray | bool = False,
) -> Summaries:
    """The summaries of power [site, time] at these places; its windows run site by site.

    `capacity` [site] is 0 where it is not known, and `size` is the scale of eight weeks with no power.
    At the places where `is_size_known`, it is also that of weeks too empty or too idle to show the peak.
    `others`, like power, is the rest of the fleet's mean load.
    """
    first = times.min() + 1 - context_rows(step_hours)
    power, ends = _from(power, first, times.max()), times - first
    longest, peaks = _rows(BLOCK_HOURS[-1], step_hours), _peaks(power, ends, step_hours)
    moments = _rows(_MOMENT_HOURS, step_hours)
    totals, counts = _sums(np.stack([power, power**2, np.abs(_change(power, 1))]), ends, moments)
    capacity, size = capacity[:, None], size[:, None]
    # Eight whole weeks of a working site reach half of its size.
    least_peak = is_size_known * size * (1 - counts[0, ..., -1] / longest / 2)
    true_scale = np.where((capacity > 0) | (peaks > least_peak), np.maximum(peaks, capacity), size)
    scale = np.where(true_scale > 0, true_scale, 1)
    unit = scale[..., None]

    latest = np.maximum.accumulate(np.where(np.isnan(power), 0, np.arange(power.shape[1])), 1)[:, ends]
    age = np.minimum(ends - latest, longest)
    last = np.where(age < longest, np.take_along_axis(power, latest, 1) / scale, constants.usual_load)
    means, squares, changes = _ratio(totals, counts)
    blocks = _or(_means_between(power, ends, _rows(BLOCK_HOURS, step_hours)) / unit, last)
    levels, changes = _or(means / unit, last), _or_zero(changes / unit)
    spreads = np.sqrt(np.fmax(squares / unit**2 - levels**2, 0))
    least = constants.least_change * step_hours
    change = changes[..., 1:].mean(-1) + least
    lags = _or_zero(-np.diff(power[:, ends[:, None] - np.arange(_N_LAGS + 1)]) / unit)
    numbers = np.broadcast_arrays(
        np.log1p(counts[0, ..., -1] * step_hours) / 3,
        np.log1p(age * step_hours),
        np.log(change) + 3,
        np.log(2 * step_hours),
        capacity > 0,
        peaks / scale,
        np.log(np.abs(last) + 0.01) + 2,
    )
    details = [
        np.arcsinh(lags / change[..., None]),
        np.log((changes + least) / change[..., None]),
        constants.level_gain * spreads,
        _variogram(power, ends, step_hours, (spreads[..., -1] * scale) ** 2),
        1 - counts[0] / moments,
        np.stack(numbers, -1),
    ]
    others = None if others is None else _from(others, first, times.max())
    summaries = Summaries(
        scale=true_scale,
        last=last,
        change=change,
        step_hours=np.full(scale.shape, step_hours),
        blocks=blocks,
        levels=levels,
        cycle=constants.cycle_gain * _daily_cycle(power, ends, step_hours) / scale[..., None, None, None],
        details=np.concatenate(details, -1),
        others=constants.level_gain * _of_others(power, others, ends, step_hours),
    )
    return Summaries(*(part.reshape(-1, *part.shape[2:]) for part in summaries))


def _totals(values: np.ndarray, ends: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Sums of values [..., time] over ever longer spans that end at each of `ends`, as [..., end, span]."""
    if len(ends) == 1:  # plain sums are several times faster than a running one
        stop = int(ends[0]) + 1
        parts = np.add.reduceat(values[..., None, :stop], stop - spans[::-1], -1)
        return parts[..., ::-1].cumsum(-1)
    running = np.cumsum(values, -1)
    return running[..., ends, None] - running[..., ends[:, None] - spans]


def _sums(values: np.ndarray, ends: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`_totals` of the measured values, and how many those are."""
    seen = ~np.isnan(values)
    return _totals(np.where(seen, values, 0), ends, spans), _totals(seen, ends, spans)


def _means_between(values: np.ndarray, ends: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Means over the rows that each span adds to the one before it."""
    return _ratio(*(np.diff(sums, prepend=0) for sums in _sums(values, ends, spans)))


def _variogram(power: np.ndarray, ends: np.ndarray, step_hours: float, variance: np.ndarray) -> np.ndarray:
    """How smooth a series is, and how soon it forgets: its squared changes over ever longer lags."""
    lags = [*_VARIOGRAM_STEPS, *_rows(_VARIOGRAM_HOURS, step_hours)]
    squares = np.stack([_change(power, lag) for lag in lags]) ** 2
    squares = np.moveaxis(_ratio(*_sums(squares, ends, _rows(_MOMENT_HOURS[2:], step_hours))), 0, -1)
    squares = squares / (2 * variance[..., None, None] + 1e-300) + 1e-6
    growth = np.log(squares[..., 1:3] / squares[..., :2]).reshape(*variance.shape, -1) - 1
    return _or_zero(3 * np.concatenate([growth, squares[..., -1, 3:].clip(max=2) - 0.5], -1))


def _daily_cycle(power: np.ndarray, ends: np.ndarray, step_hours: float) -> np.ndarray:
    """Harmonics of the departures from the day's mean. Over fewer days than a span, they shrink."""
    day, spans, seen = _rows(24, step_hours), _rows(24 * _CYCLE_DAYS, step_hours), ~np.isnan(power)
    running = np.cumsum([np.where(seen, power, 0), seen], -1)
    anomaly = _or_zero(power[:, day:] - _ratio(*(running[..., day:] - running[..., :-day])))
    waves, ends = _waves(anomaly.shape[1], step_hours), ends - day
    cycle = _totals(anomaly * waves, ends, spans) / waves[..., ends, None] * 2 / spans
    return np.moveaxis(np.stack([cycle.real, cycle.imag], -1), 0, -2)


@lru_cache(maxsize=2)
def _waves(n_rows: int, step_hours: float) -> np.ndarray:
    return np.exp(-2j * np.pi * step_hours / 24 * np.arange(n_rows)) ** HARMONICS[:, None, None]


def _of_others(
    power: np.ndarray, others: np.ndarray | None, ends: np.ndarray, step_hours: float
) -> np.ndarray:
    """The others' load and its changes, and how far the site's changes go with them, or follow them."""
    if others is None:
        return np.zeros((len(power), len(ends), len(_OTHERS_HOURS) + 9))
    last, blocks = others[:, ends, None], _means_between(others, ends, _rows(_OTHERS_HOURS, step_hours))
    earlier = np.concatenate([others[:, ends[:, None] - [1, 2]], blocks], -1)
    span, correlations = _rows(np.array([_CORRELATION_HOURS]), step_hours), []
    for lag in _rows(np.array([1, 6]), step_hours):
        own, theirs = (_or_zero(_change(series, lag)) for series in (power, others))
        # Changes that go together, the site's that follow the others', and the reverse.
        products = own * theirs, own * np.roll(theirs, lag, 1), np.roll(own, lag, 1) * theirs
        *totals, own_size, their_size = _totals(np.stack([*products, own**2, theirs**2]), ends, span)
        correlations += [(total / np.sqrt(own_size * their_size).clip(1e-30)).clip(-1, 1) for total in totals]
    loads = np.concatenate([last, 2 * (last - earlier)], -1)
    loads /= _peaks(others, ends, step_hours)[..., None].clip(1e-30)
    return np.where(np.isnan(last), 0, _or_zero(np.concatenate([loads, *correlations], -1)))


def _peaks(series: np.ndarray, ends: np.ndarray, step_hours: float) -> np.ndarray:
    span = _rows(BLOCK_HOURS[-1], step_hours)
    sizes = np.fmax(np.abs(series), 0)
    if len(ends) == 1:
        return sizes[:, ends[0] + 1 - span : ends[0] + 1].max(1, keepdims=True)
    return maximum_filter1d(sizes, span, origin=(span - 1) // 2)[:, ends]


def _change(series: np.ndarray, lag: int) -> np.ndarray:
    change = np.empty_like(series)
    change[:, :lag] = np.nan
    np.subtract(series[:, lag:], series[:, :-lag], out=change[:, lag:])
    return change


def _from(series: np.ndarray, first: int, last: int) -> np.ndarray:
    return np.hstack([np.full((len(series), max(-first, 0)), np.nan), series[:, max(first, 0) : last + 1]])


def _ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return totals / np.where(counts, counts, np.nan)


def _rows(hours: np.ndarray | float, step_hours: float) -> np.ndarray:
    return np.maximum(np.round(np.asarray(hours) / step_hours), 1).astype(int)


def _or(values: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), last[..., None], values)


def _or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)
