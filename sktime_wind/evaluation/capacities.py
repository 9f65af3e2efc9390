"""A result's capacity: a number, a dict by site, a series like its y, or None."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_real
from ..data.frames import describe_site
from ..data.names import number_sites
from ..data.sites import check_rates_any, rating_of
from .indexes import sites_of


def capacity_by_site(capacity: Any, sites: Iterable[Hashable], source: str = "capacity") -> dict[Any, float]:
    """Each site's capacity, checked, from one number or a mapping, which may lack some."""
    capacity = capacity.to_dict() if isinstance(capacity, pd.Series) else capacity
    ratings = {}
    check_rates_any(capacity, sites := list(sites), source)
    for site in sites:
        if (rating := rating_of(capacity, site) if isinstance(capacity, Mapping) else capacity) is not None:
            check_real(f"{source}{describe_site(site)}", rating, 0, strict=True)
            ratings[site] = float(rating)
    return ratings


def capacity_by_row(capacity: Any, index: pd.Index) -> np.ndarray:
    """A result's capacity at each row of its y, which has this index; NaN where there is none."""
    if isinstance(capacity, dict):
        numbers, sites = number_sites(index)
        return np.array([capacity.get(site, np.nan) for site in sites])[numbers]
    return pd.Series(capacity, index, float).to_numpy()


def sum_power_and_capacity(y: pd.Series, capacity: Any) -> dict[str, Any]:
    """The `y` and the `capacity` of a fleet's total. A sum of power that lacks a site is a gap."""
    sites = sites_of(y.index)
    if isinstance(capacity, pd.Series):  # here NaN is a site with nothing available
        capacity = capacity.reindex(y.index).groupby(level=-1).sum(min_count=1)
    elif isinstance(capacity, dict):
        capacity = sum(capacity[site] for site in sites) if capacity.keys() >= set(sites) else None
    elif capacity is not None:
        capacity = capacity * len(sites)
    total = y.groupby(level=-1).sum(min_count=len(sites))
    total.attrs = {}  # they describe the sites
    return {"y": total, "capacity": capacity}
