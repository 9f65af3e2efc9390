"""Sites by name: their capacities, sktime's totals over them, and those that join or leave."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .names import as_known
from .tally import Problem, report_one

Capacity: TypeAlias = float | str | Mapping[Any, float] | None
TOTAL = "__total"  # sktime's label for a sum over a level of a hierarchy
_UNRATED = Problem(
    "capacity has no value, so only the readings bound the forecast",
    "Give it with set_capacity.",
    sets_aside=False,
)
MAX_SITES = 2000
MAX_VALUES = 250_000_000


def rating_of(capacity: Capacity, site: Hashable) -> float | None:
    """One site's capacity, if it is known as a number. In a hierarchy, its last level may name it."""
    if not isinstance(capacity, Mapping):
        return None if isinstance(capacity, str) else capacity
    if site is None:
        raise ValueError("capacity is a mapping by site, but y is one series. Pass that site's number.")
    names = as_known((site, site[-1]) if isinstance(site, tuple) else (site,), capacity)
    return next((capacity[name] for name in names if name in capacity), None)


def report_unrated(capacity: Capacity, sites: Sequence[Hashable]) -> None:
    """Name the sites that a mapping lacks."""
    for site in sites:
        if isinstance(capacity, Mapping) and not rating_of(capacity, site):
            report_one(site, "y", _UNRATED)


def check_rates_any(capacity: Capacity, sites: Sequence[Hashable], source: str = "capacity") -> None:
    """Refuse a mapping that lacks all these sites."""
    if isinstance(capacity, Mapping) and not any(rating_of(capacity, site) for site in sites):
        raise ValueError(f"{source} has no value for the site {sites[0]!r}, nor for any other.")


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
    if n_sites > MAX_SITES or (n_sites > 1 and n_values > MAX_VALUES):
        raise ValueError(
            f"One model takes up to {MAX_SITES:,} sites and {MAX_VALUES:,} values, and this fleet has "
            f"{n_sites:,} and {n_values:,}. Fit regions side by side: index y by (region, site, time), wrap "
            'the forecaster in sktime\'s ForecastByLevel(forecaster, groupby="panel"), and call '
            'set_config(**{"backend:parallel": "dask"}) on that.'
        )


class SiteChange(NamedTuple):
    """Sites that join a fleet or leave it."""

    sources: np.ndarray  # for each site afterwards, its place before; -1 for one that joins

    @property
    def is_new(self) -> np.ndarray:
        return self.sources < 0

    def new_places(self, n_before: int) -> np.ndarray:
        """For each site before the change, its place afterwards; -1 for one that has left."""
        places = np.full(n_before, -1)
        places[self.sources[~self.is_new]] = np.flatnonzero(~self.is_new)
        return places

    def apply(self, old: Any, new: Any = None, axis: int = 0) -> Any:
        """Rearrange an array or a tuple by site, or a dataclass of those.

        `new` is the like of the sites that join or, for arrays, one value for all of them: by default, 0.
        """
        if is_dataclass(old) and not isinstance(old, type):
            parts = {name: (getattr(old, name), getattr(new, name, new)) for name in old.__dataclass_fields__}
            return replace(old, **{name: self.apply(*pair) for name, pair in parts.items()})
        n_old = len(old) if isinstance(old, tuple) else old.shape[axis]
        places = np.where(self.is_new, n_old + self.is_new.cumsum() - 1, self.sources)
        if isinstance(old, tuple):
            return tuple(old[place] if place < n_old else new[place - n_old] for place in places)
        added = np.empty((*old.shape[:axis], self.is_new.sum(), *old.shape[axis + 1 :]), old.dtype)
        added[:] = 0 if new is None else new
        return np.concatenate([old, added], axis).take(places, axis)
