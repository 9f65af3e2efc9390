"""The bid with the lowest expected cost of imbalance, and what a bid costs once it is settled."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..checks import check_real
from ..data.frames import describe_stamp, to_numbers
from ..data.names import number_sites
from ..data.sites import rating_of
from .prices import Penalties, Prices, check_prices

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
WITHIN = (0.1, 0.9)
_ROUNDING, _N_HALVINGS = 1e-9, 45
_EVEN_LEVELS = (np.arange(50) + 0.5) / 50


def optimal_bid(
    forecast: pd.DataFrame,
    prices: Prices,
    *,
    cutoff: Any = None,
    capacity: float | Mapping[Any, float] | None = None,
    within: tuple[float, float] = WITHIN,
) -> pd.Series | pd.DataFrame:
    """The bid with the lowest expected cost of imbalance. For a backtest, use its result's method.

    With no impact or bands, it is the quantile at the level (day_ahead - surplus) / (shortfall - surplus).

    Parameters
    ----------
    forecast : pd.DataFrame
        On time or (site, time): quantiles, whose columns are their levels, as from `predict_quantiles`;
        or scenarios, whose columns are numbered.
    prices : Prices
    cutoff : stamp, or a forecaster's `cutoff`, optional
        Needed with settled prices, of which only those published by then are read. A forecaster's also
        tells y's step, which the prices must have, where the leads skip some.
    capacity : float or mapping by site, optional
        Needed with bands.
    within : pair of levels, default=(0.1, 0.9)
        The bid stays between these quantiles, so that a guess at a price cannot stake the whole farm.

    Returns
    -------
    pd.Series
        Or for a forecast of several columns of y, a frame of them.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.market import Prices, optimal_bid
    >>> quantiles = pd.DataFrame({0.25: [10.0, 40.0], 0.5: [20.0, 55.0], 0.75: [35.0, 70.0]})
    >>> optimal_bid(quantiles, Prices(day_ahead=50, surplus=40, shortfall=80)).tolist()
    [10.0, 40.0]
    """
    check_prices(prices)
    if not (isinstance(forecast, pd.DataFrame) and (holds_quantiles(forecast) or _holds_scenarios(forecast))):
        raise TypeError(
            "forecast must be a frame of quantiles, whose columns are their levels, or of scenarios, whose "
            "columns are numbered. For a backtest, call result.optimal_bid(prices)."
        )
    if forecast.columns.nlevels > 1 and len(variables := forecast.columns.unique(0)) > 1:
        of_one = partial(optimal_bid, prices=prices, cutoff=cutoff, within=within)
        return pd.DataFrame(
            {name: of_one(forecast[name], capacity=rating_of(capacity, name)) for name in variables}
        )
    values, times = to_numbers(forecast), forecast.index.get_level_values(-1)
    if (has_gap := np.isnan(values).any(axis=1)).any():
        raise ValueError(f"The forecast for {describe_stamp(forecast.index[has_gap][0])} has a NaN. Drop it.")
    cutoffs = None if cutoff is None else _as_index(cutoff, times).repeat(len(times))
    # A forecaster's cutoff has y's step, which leads such as 2, 4 and 6 do not show.
    shows_step = isinstance(cutoff, pd.Index) and getattr(cutoff, "freq", None)
    hours = prices.hours_of(cutoff if shows_step else times)
    ratings: Any = capacity
    if isinstance(capacity, Mapping):
        numbers, sites = number_sites(forecast.index)
        ratings = np.array([rating_of(capacity, site) for site in sites], float)[numbers]
    penalties = prices.shaped(prices.expected(times, cutoffs), hours, ratings)
    alpha = forecast.columns.get_level_values(-1).to_numpy(float) if holds_quantiles(forecast) else None
    return pd.Series(best_bids(penalties, times, values, alpha, within), forecast.index, name="bid")


def hourly_costs(
    prices: Prices, times: pd.Index, bids: np.ndarray, actual: np.ndarray, hours: float | None, capacity: Any
) -> np.ndarray:
    """The money that an hour of each imbalance loses. Where a bid or an actual is NaN, no price is needed."""
    costs, settled = np.full(len(bids), np.nan), ~np.isnan(bids - actual)
    capacity = capacity[settled] if np.ndim(capacity) else capacity
    penalties = prices.shaped(prices.settled(times[settled]), hours, capacity)
    costs[settled] = penalties.cost(bids[settled], actual[settled])
    return costs


def best_bids(
    penalties: Penalties, times: pd.Index, values: np.ndarray, alpha: Any, within: tuple[float, float]
) -> np.ndarray:
    """For each row of quantiles at `alpha`, or with None of scenarios, where the marginal cost is zero."""
    check_real("within[1]", within[1], 0, 1)
    check_real("within[0]", within[0], 0, within[1])
    if (crossed := penalties.surplus + penalties.shortfall < -_ROUNDING * np.abs(penalties.surplus)).any():
        raise ValueError(
            f"The surplus price expected for {times[crossed][0]} is above the shortfall price, so any error "
            "would earn money. Are the two swapped?"
        )
    # Where no error costs anything, this makes the bid the median.
    penalties = penalties._replace(surplus=penalties.surplus + 1e-12, shortfall=penalties.shortfall + 1e-12)
    values, levels = np.sort(values), np.array(within)
    if alpha is None:
        (low, high), mean = np.quantile(values, levels, axis=1), values.mean(1)
    else:
        alpha = np.sort(alpha)
        levels = levels.clip(alpha[0], alpha[-1])
        low, high = _quantiles(values, alpha, levels).T
        mean = _quantiles(values, alpha, _EVEN_LEVELS).mean(1)
    slope = partial(penalties.marginal_cost, cdf=partial(_cdf, values, alpha), mean=mean)
    is_held = (slope(low - _ROUNDING) > _ROUNDING) & (levels[0] > within[0])
    if (is_held := is_held | ((slope(high + _ROUNDING) < -_ROUNDING) & (levels[1] < within[1]))).any():
        warnings.warn(
            f"{is_held.sum():,} of {len(values):,} bids are held at the outermost quantile, of {levels[0]:g} "
            f"or {levels[1]:g}. Widen alpha to follow the prices.",
            stacklevel=3,
        )
    for _ in range(_N_HALVINGS):
        middle = (low + high) / 2
        is_too_high = slope(middle) >= 0
        low, high = np.where(is_too_high, low, middle), np.where(is_too_high, middle, high)
    return high.round(9)


def _quantiles(knots: np.ndarray, alpha: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """[row, level], linear in the normal score of the level, also past the ends, and not below zero there."""
    if len(alpha) == 1:
        return knots.repeat(len(levels), 1)
    left = (np.searchsorted(alpha, levels) - 1).clip(0, len(alpha) - 2)
    share = (ndtri(levels) - ndtri(alpha[left])) / np.diff(ndtri(alpha))[left]
    return np.maximum(knots[:, left] + share * np.diff(knots)[:, left], np.minimum(knots[:, :1], 0))


def _cdf(knots: np.ndarray, alpha: np.ndarray | None, power: np.ndarray) -> np.ndarray:
    """The inverse of `_quantiles` at one power for each row; without `alpha`, the share of scenarios."""
    n_below = np.count_nonzero(knots <= power[:, None], axis=1)
    if alpha is None or len(alpha) == 1:
        return n_below / knots.shape[1]
    left = (n_below - 1).clip(0, len(alpha) - 2)
    rows = np.arange(len(knots))
    scores = ndtri(alpha)
    share = (power - knots[rows, left]) / np.maximum(knots[rows, left + 1] - knots[rows, left], 1e-100)
    return ndtr(scores[left] + share * np.diff(scores)[left]) * (power >= np.minimum(knots[:, 0], 0))


def holds_quantiles(frame: pd.DataFrame) -> bool:
    """Whether the columns are labelled by levels between 0 and 1."""
    labels = frame.columns.get_level_values(-1)
    return len(labels) > 0 and all(isinstance(label, float) and 0 < label < 1 for label in labels)


def _holds_scenarios(frame: pd.DataFrame) -> bool:
    return frame.shape[1] > 1 and frame.columns.get_level_values(-1).inferred_type == "integer"


def _as_index(cutoff: Any, times: pd.Index) -> pd.Index:
    index = cutoff if isinstance(cutoff, pd.Index) else pd.Index([cutoff])
    if isinstance(cutoff, str):
        index = pd.DatetimeIndex([cutoff], tz=getattr(times, "tz", None))
    if len(index) != 1 or not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        raise TypeError(f"cutoff must be one stamp, or a forecaster's cutoff, not {cutoff!r}.")
    return index
