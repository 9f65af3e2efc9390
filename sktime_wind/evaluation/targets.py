"""A result's forecasts by the time that they are for: stitched into one series, settled, and bid."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data.timegrid import TimeGrid
from ..market.bids import best_levels, quantiles_at
from ..market.intervals import HOUR, step_length
from ..market.prices import Prices, check_prices
from .site_index import number_sites, times_of

if TYPE_CHECKING:
    from .result import BacktestResult


def cutoff_rows(result: "BacktestResult") -> np.ndarray:
    """The row of y that each forecast was made at."""
    return result.y.index.get_indexer(result.forecasts.index)


def target_rows(result: "BacktestResult") -> np.ndarray:
    """The row of y that each forecast is for, as [forecast, lead]."""
    # A horizon ends within its site's rows, so in a fleet too a lead is a count of rows.
    return cutoff_rows(result)[:, None] + result.forecasts.columns.to_numpy()


def flat_quantiles(result: "BacktestResult") -> np.ndarray | None:
    """The quantiles as [forecast and lead, alpha]."""
    if result.quantiles is None:
        return None
    levels = result.quantiles.to_numpy().reshape(len(result.quantiles), len(result.alpha), -1)
    return levels.swapaxes(1, 2).reshape(-1, len(result.alpha))


def stitch(result: "BacktestResult") -> pd.DataFrame:
    """The newest forecast for each row of y, from each site's first target to its last."""
    forecasts, targets = result.forecasts.to_numpy().ravel(), target_rows(result).ravel()
    leads = np.tile(result.forecasts.columns, len(result.forecasts))
    made = np.flatnonzero(~np.isnan(forecasts))
    made = made[np.argsort(leads[made], kind="stable")]
    rows, shortest = np.unique(targets[made], return_index=True)
    cells = made[shortest]
    table = pd.DataFrame({"forecast": forecasts[cells], "lead": leads[cells]}, rows)
    if (quantiles := flat_quantiles(result)) is not None:
        table = table.join(pd.DataFrame(quantiles[cells], rows, result.alpha))
    spans = pd.Series(rows).groupby(number_sites(result.y.index)[0][rows]).agg(["min", "max"])
    shown = np.concatenate([rows[:0], *(np.arange(first, last + 1) for first, last in spans.to_numpy())])
    actual = result.y.to_numpy()[shown]
    actual[shown.searchsorted(rows)] = result.actuals.to_numpy().ravel()[cells]  # `compare` may mask more
    table = table.reindex(shown).set_axis(result.y.index[shown])
    table.insert(0, "actual", actual)
    return table


def hourly_costs(result: "BacktestResult", prices: Prices) -> np.ndarray:
    """The cost for an hour of each forecast's imbalance, flat; NaN where nothing was observed."""
    _checked_grid(result, prices)
    times = result.y.index.get_level_values(-1)[target_rows(result).ravel()]
    return _cost(prices, times, result.forecasts.to_numpy().ravel(), result.actuals.to_numpy().ravel())


def settle(result: "BacktestResult", prices: Prices) -> pd.Series:
    """The money lost in each period, on its newest forecast."""
    hours, table = step_length(_checked_grid(result, prices)) / HOUR, stitch(result)
    bids, actual = table["forecast"].to_numpy(), table["actual"].to_numpy()
    costs = _cost(prices, table.index.get_level_values(-1), bids, actual)
    return pd.Series(hours * costs, table.index, name="cost")


def optimal_bids(result: "BacktestResult", prices: Prices) -> pd.DataFrame:
    """Shaped like `forecasts`. Each reads only the prices that were known at its cutoff."""
    _checked_grid(result, prices)
    if (quantiles := flat_quantiles(result)) is None:
        raise ValueError(
            "The optimal bid is a quantile, and this result has none. Pass alpha= to backtest, "
            "or for a fleet's total, n_scenarios=."
        )
    forecasts, times = result.forecasts, result.y.index.get_level_values(-1)
    made = forecasts.notna().to_numpy()
    targets, cutoffs = times[target_rows(result)[made]], times[cutoff_rows(result)[made.nonzero()[0]]]
    levels = best_levels(prices.expected(targets, cutoffs), targets)
    bids = np.full(made.shape, np.nan)
    bids[made] = quantiles_at(levels, quantiles[made.ravel()], np.array(result.alpha))
    return pd.DataFrame(bids, forecasts.index, forecasts.columns)


def _cost(prices: Prices, times: pd.Index, bids: np.ndarray, actual: np.ndarray) -> np.ndarray:
    costs, settled = np.full(len(bids), np.nan), ~np.isnan(bids - actual)
    costs[settled] = prices.settled(times[settled]).cost(bids[settled], actual[settled])
    return costs


def _checked_grid(result: "BacktestResult", prices: Prices) -> TimeGrid:
    check_prices(prices)
    grid = TimeGrid.infer(times_of(result.y.index))
    prices.check_step(grid)
    return grid
