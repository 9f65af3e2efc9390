"""A fleet's result summed over its sites. A sum that lacks a site is a gap, not a smaller sum."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from .site_index import number_sites, times_of

if TYPE_CHECKING:
    from .result import BacktestResult


def total_power(y: pd.Series) -> pd.Series:
    """The sum of a result's `y` over its sites."""
    total = _sum_of_all(y, len(number_sites(y.index)[1]))
    total.attrs = {}  # they describe the sites
    return total


def total_capacity(capacity: Any, y: pd.Series) -> Any:
    """The sum of a result's `capacity` over the sites of its `y`."""
    sites = number_sites(y.index)[1].tolist()
    if isinstance(capacity, pd.Series):
        # Here NaN is a site with nothing available.
        return capacity.reindex(y.index).groupby(level=-1).sum(min_count=1)
    if isinstance(capacity, dict):
        return sum(capacity[site] for site in sites) if capacity.keys() >= set(sites) else None
    return None if capacity is None else capacity * len(sites)


def sum_sites(fleet: "BacktestResult") -> "BacktestResult":
    """The total, from the cutoffs at which every site was forecast, which may be none."""
    sites, summary = number_sites(fleet.y.index)[1].tolist(), fleet.scenarios
    sums = _sum_of_all(fleet.forecasts, len(sites))
    forecasts = sums.dropna(how="all")
    # Only the total of all the sites was drawn.
    total, quantiles = summary.total if summary and summary.sites == sites else None, None
    if total and total.quantiles is not None:
        columns = pd.MultiIndex.from_product([fleet.alpha, forecasts.columns], names=["alpha", "lead"])
        quantiles = total.quantiles.reindex(index=forecasts.index, columns=columns)
    return replace(
        fleet,
        forecasts=forecasts,
        actuals=_sum_of_all(fleet.actuals, len(sites)).loc[forecasts.index],
        quantiles=quantiles,
        skipped=times_of(fleet.skipped).union(sums.index).difference(forecasts.index),
        y=total_power(fleet.y),
        capacity=total_capacity(fleet.capacity, fleet.y),
        scenarios=total,
    )


def _sum_of_all(table: Any, n_sites: int) -> Any:
    return table.groupby(level=-1).sum(min_count=n_sites)
