"""The bid with the lowest expected cost of imbalance, and what a bid costs once it is settled."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..data.frames import describe_stamp, to_numbers
from ..data.timegrid import TimeGrid
from .intervals import HOUR, step_length
from .prices import Prices, check_prices

_ROUNDING = 1e-9


def optimal_bid(forecast: pd.DataFrame, prices: Prices, *, cutoff: Any = None) -> pd.Series | pd.DataFrame:
    """The quantile at which the risks of a surplus and of a shortfall balance.

    Its level is (day_ahead - surplus) / (shortfall - surplus). For a backtest, use its result's method.

    Parameters
    ----------
    forecast : pd.DataFrame
        On time or (site, time): quantiles, whose columns are their levels, as from `predict_quantiles`;
        or scenarios, whose columns are numbered.
    prices : Prices
    cutoff : stamp, or a forecaster's `cutoff`, optional
        Needed with settled prices, of which only those published by then are read. A forecaster's also
        tells y's step, which the prices must have, where the leads skip some.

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
        return pd.DataFrame({name: optimal_bid(forecast[name], prices, cutoff=cutoff) for name in variables})
    values, times = to_numbers(forecast), forecast.index.get_level_values(-1)
    if (has_gap := np.isnan(values).any(axis=1)).any():
        raise ValueError(f"The forecast for {describe_stamp(forecast.index[has_gap][0])} has a NaN. Drop it.")
    cutoffs = None if cutoff is None else _as_index(cutoff, times).repeat(len(times))
    # A forecaster's cutoff has y's step, which leads such as 2, 4 and 6 do not show.
    prices.check_stamps(cutoff if isinstance(cutoff, pd.Index) and getattr(cutoff, "freq", None) else times)
    levels = best_levels(prices, times, cutoffs)
    if holds_quantiles(forecast):
        bids = quantiles_at(levels, values, forecast.columns.get_level_values(-1).to_numpy(float))
    else:
        ranks = np.ceil(levels * values.shape[1] - _ROUNDING).astype(int).clip(1) - 1
        bids = np.sort(values)[np.arange(len(values)), ranks]
    return pd.Series(bids, forecast.index, name="bid")


def settle(bids: pd.DataFrame, prices: Prices, index: pd.Index) -> pd.Series:
    """The money lost in each period by the columns `forecast` and `actual`. `index` is that of y."""
    check_prices(prices, index)
    hours, times = step_length(TimeGrid.infer(index)) / HOUR, bids.index.get_level_values(-1)
    costs = hourly_costs(prices, times, bids["forecast"].to_numpy(), bids["actual"].to_numpy())
    return pd.Series(hours * costs, bids.index, name="cost")


def hourly_costs(prices: Prices, times: pd.Index, bids: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The money that an hour of each imbalance loses. Where a bid or an actual is NaN, no price is needed."""
    costs, settled = np.full(len(bids), np.nan), ~np.isnan(bids - actual)
    costs[settled] = prices.settled(times[settled]).cost(bids[settled], actual[settled])
    return costs


def best_levels(prices: Prices, times: pd.Index, cutoffs: pd.Index | None) -> np.ndarray:
    """The level of the quantile to bid: 0 or 1 where one side costs nothing, 0.5 where neither does."""
    surplus, shortfall = prices.expected(times, cutoffs)
    if (crossed := surplus + shortfall < -_ROUNDING * np.abs(surplus)).any():
        raise ValueError(
            f"The surplus price expected for {times[crossed][0]} is above the shortfall price, so any error "
            "would earn money. Are the two swapped?"
        )
    surplus, shortfall = np.maximum(surplus, 0), np.maximum(shortfall, 0)
    both = surplus + shortfall
    return np.divide(surplus, both, out=np.full(len(both), 0.5), where=both > 0)


def quantiles_at(levels: np.ndarray, quantiles: np.ndarray, alpha: Any) -> np.ndarray:
    """Each row of quantiles [row, alpha] at its own level, linear in the level's normal score."""
    quantiles, alpha = np.sort(quantiles), np.sort(alpha)
    held = levels.clip(alpha[0], alpha[-1])
    if (outside := np.abs(held - levels) > _ROUNDING).any():
        warnings.warn(
            f"{outside.sum():,} of {len(levels):,} bids are held at the outermost quantile: the prices ask "
            f"for levels from {levels.min():.3g} to {levels.max():.3g}, and the forecast has {alpha[0]:g} "
            f"to {alpha[-1]:g}. Widen alpha to follow them.",
            stacklevel=3,
        )
    place = np.interp(ndtri(held), ndtri(alpha), np.arange(len(alpha)))
    rows, below, above = np.arange(len(levels)), np.floor(place).astype(int), np.ceil(place).astype(int)
    return quantiles[rows, below] + (place - below) * (quantiles[rows, above] - quantiles[rows, below])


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
