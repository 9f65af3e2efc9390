"""The fields of a result: arrays [cutoff, site, lead] as its frames, and its capacity."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_real
from ..data.frames import describe_site, describe_stamp
from ..data.names import number_sites
from ..data.sites import check_rates_any, rating_of
from .indexes import sites_of, split_by_site, times_of


def cutoff_index(index: pd.Index, cutoffs: np.ndarray) -> pd.Index:
    """The index of a result's frames, if every site were forecast from each of these rows of its y."""
    labels = index[split_by_site(np.arange(len(index)), index)[:, cutoffs].ravel()]
    labels = labels.set_names([*index.names[:-1], "cutoff"])
    return labels.remove_unused_levels() if labels.nlevels > 1 else labels


def lead_columns(outputs: Any, leads: Any, name: str = "alpha") -> pd.MultiIndex:
    """The columns of a frame with several outputs, such as quantiles, at each lead."""
    return pd.MultiIndex.from_product([outputs, leads], names=[name, "lead"])


def to_frame(values: np.ndarray, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """Values [cutoff, site, lead, output] with rows on (site, cutoff), and columns on (output, lead)."""
    return pd.DataFrame(values.transpose(1, 0, 3, 2).reshape(len(index), -1), index, columns, float)


def label_forecasts(
    y: pd.Series, cutoffs: np.ndarray, leads: np.ndarray, mean: Any, quantiles: Any, alpha: Any, wanted: Any
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None, pd.Index]:
    """The forecasts, actuals and quantiles of the usable cutoffs, and the labels of the others."""
    index, power = cutoff_index(y.index, cutoffs), split_by_site(y, y.index)
    shape = len(cutoffs), len(power), len(leads)
    wanted = np.broadcast_to(wanted, shape)[..., None]
    is_used = wanted.any(axis=(0, 1, 3))
    columns = pd.Index(leads[is_used], name="lead")

    def label(values: np.ndarray, columns: pd.Index) -> pd.DataFrame:
        return to_frame(np.where(wanted, values.reshape(*shape, -1), np.nan)[:, :, is_used], index, columns)

    forecasts = label(mean, columns)
    levels = None if quantiles is None else label(quantiles, lead_columns(alpha, columns))
    actuals = label(power.take(cutoffs[:, None] + leads, axis=1, mode="clip").swapaxes(0, 1), columns)
    n_wanted = wanted.sum(axis=(2, 3)).T.ravel()
    usable = (n_wanted > 0) & (_count_finite(forecasts) == n_wanted)
    if levels is not None:
        usable &= _count_finite(levels) == n_wanted * len(alpha)
    if not usable.any():
        raise ValueError(
            f"None of the {len(cutoffs):,} cutoffs from {times_of(index)[0]} has a usable forecast. "
            "Check that X covers the test rows."
        )
    return forecasts[usable], actuals[usable], None if levels is None else levels[usable], index[~usable]


def _count_finite(forecasts: pd.DataFrame) -> np.ndarray:
    if (is_infinite := np.isinf(forecasts.to_numpy()).any(axis=1)).any():
        origin = describe_stamp(forecasts.index[is_infinite][0])
        raise ValueError(f"The forecast from {origin} is infinite: the model diverged.")
    return np.isfinite(forecasts.to_numpy()).sum(axis=1)


def capacity_by_site(capacity: Any, sites: Iterable[Hashable], source: str = "capacity") -> dict[Any, float]:
    """Each site's capacity, checked, from one number or a mapping, which may lack some."""
    capacity, ratings = capacity.to_dict() if isinstance(capacity, pd.Series) else capacity, {}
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
