"""The capacity that a backtest screens by and divides by."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ..checks import check_real
from ..data.frames import describe_site
from ..data.sites import Capacity, capacity_of
from .regular_fleet import RegularFleet
from .site_index import number_sites


def choose_capacity(given: Any, forecaster: BaseForecaster | None, fleet: RegularFleet) -> Capacity:
    """The capacity that was given, or else the forecaster's, or else y's own."""
    # Not a nested forecaster's: behind a transformer, its capacity may be in other units.
    capacity = getattr(forecaster, "capacity", None) if given is None else given
    source = "capacity"
    if capacity is None:
        capacity, source = fleet.attrs.get("capacity"), 'y.attrs["capacity"]'
        # One site cut from a fleet still has the fleet's attrs, but no longer its own name.
        if fleet.form == "series" and isinstance(capacity, Mapping):
            capacity = capacity.get(fleet.name)
    if isinstance(capacity, str):
        if fleet.X is None or capacity not in fleet.X.columns:
            raise ValueError(f"capacity names {capacity!r}, which is not a column of X.")
    elif fleet.form != "series" and isinstance(capacity, Mapping | pd.Series):
        by_site = dict(capacity.items())
        return {site: _of_site(by_site, site, source) for site in fleet.sites.tolist()}
    elif capacity is not None:
        check_real("capacity", capacity, 0, strict=True)
    return capacity


def capacity_by_row(capacity: Any, index: pd.Index) -> np.ndarray:
    """A result's capacity at each row of its y, which has this index; NaN where there is none."""
    if isinstance(capacity, dict):
        numbers, sites = number_sites(index)
        return np.array([capacity.get(site, np.nan) for site in sites])[numbers]
    return pd.Series(capacity, index, float).to_numpy()


def _of_site(by_site: dict[Hashable, Any], site: Hashable, source: str) -> float:
    rating: Any = capacity_of(by_site, site, source)
    check_real(f"{source}{describe_site(site)}", rating, 0, strict=True)
    return float(rating)
