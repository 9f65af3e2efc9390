"""Sites by name: their capacities, sktime's totals over them, and new ones among the old."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

Capacity: TypeAlias = float | str | Mapping[Any, float] | None
TOTAL = "__total"  # sktime's label for a sum over a level of a hierarchy
MAX_SITES = 2000
MAX_VALUES = 250_000_000


def capacity_of(capacity: Capacity, site: Hashable, source: str = "capacity") -> float | str | None:
    """One site's capacity. In a hierarchy, a mapping may name a site in full or by its last level."""
    if not isinstance(capacity, Mapping):
        return capacity
    if site is None:
        raise ValueError("capacity is a mapping by site, but y is one series. Pass that site's number.")
    for key in (site, site[-1]) if isinstance(site, tuple) else (site,):
        if key in capacity:
            return capacity[key]
    raise ValueError(f"{source} has no value for the site {site!r}. Pass capacity= with every site.")


def rating_of(capacity: Capacity, site: Hashable) -> float | None:
    """One site's capacity, if it is known as a number."""
    own = capacity_of(capacity, site)
    return None if isinstance(own, str) else own


def find_totals(labels: Sequence[Hashable]) -> dict[Hashable, list[Hashable]]:
    """Each label that is a total, with the sites that it sums. One with no site below it is a site."""
    levels = {label: label if isinstance(label, tuple) else (label,) for label in labels}
    sites = [label for label in labels if TOTAL not in levels[label]]
    totals = {}
    for label in (label for label in labels if TOTAL in levels[label]):
        fixed = [(depth, name) for depth, name in enumerate(levels[label]) if name != TOTAL]
        if members := [site for site in sites if all(levels[site][depth] == name for depth, name in fixed)]:
            totals[label] = members
    return totals


def check_fleet_size(n_sites: int, n_values: int) -> None:
    """Refuse a fleet that is too large for one model."""
    if n_sites > MAX_SITES or (n_sites > 1 and n_values > MAX_VALUES):
        raise ValueError(
            f"One model takes up to {MAX_SITES:,} sites and {MAX_VALUES:,} values, and this fleet has "
            f"{n_sites:,} and {n_values:,}. Fit regions side by side: index y by (region, site, time), wrap "
            'the forecaster in sktime\'s ForecastByLevel(forecaster, groupby="panel"), and call '
            'set_config(**{"backend:parallel": "dask"}) on that.'
        )


def interleave(old: np.ndarray, new: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """One array by site, from those of the old sites and of the new."""
    return np.concatenate([old, new])[interleaving(is_new)]


def interleaving(is_new: np.ndarray) -> np.ndarray:
    """For each site, its place in a list of the old sites and then the new."""
    return np.argsort(np.argsort(is_new, kind="stable"))
