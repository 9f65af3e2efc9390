"""An estimator for each series of a panel, matched to its data by name."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd
from sktime.utils.parallel import parallelize

from .data import tally
from .data.frames import split_sites
from .data.sites import Capacity, find_totals, rating_of
from .schema import Part, Schema

Key = tuple[Hashable, Hashable]  # a site and a column, each None where the data is not split by it


class Split(NamedTuple):
    """An argument, such as y, as its series."""

    name: str
    series: dict[Key, pd.DataFrame]

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame | None, by_site: bool = True, by_column: bool = False) -> Self:
        """The sites in the order in which they come."""
        if frame is None:
            return cls(name, {})
        sites = split_sites(frame, sort=False) if by_site else {None: frame}
        if not by_column:
            return cls(name, {(site, None): rows for site, rows in sites.items()})
        return cls(name, {(site, column): rows[[column]] for site, rows in sites.items() for column in frame})

    @property
    def totals(self) -> dict[Hashable, list[Hashable]]:
        """Each site that is a total, with those that it sums."""
        return find_totals(list(dict.fromkeys(site for site, _ in self.series)))


class Series(NamedTuple):
    """One series, its estimator, and its share of a call's arguments."""

    key: Key
    place: int  # among the fitted series
    estimator: Any  # a copy, which may be changed
    arguments: dict[str, pd.DataFrame | None]


@dataclass(frozen=True, eq=False, repr=False)
class BySite(Part):
    """The composite under every estimator that is fitted to each series by itself."""

    estimators: dict[Key, Any]

    schema = Schema("by_site", "estimators")

    @classmethod
    def clones(cls, parent: Any, data: Split) -> Self:
        """A clone of `parent` for each series of `data`, with its own capacity."""
        capacity = getattr(parent, "capacity", None)
        totals = data.totals
        clones = {key: parent.clone() for key in data.series}
        for key, clone in clones.items():
            if (own := capacity_for(capacity, key, totals)) is not capacity:
                clone.set_params(capacity=own)
        return cls(clones)

    def map(
        self, work: Callable[[Series], Any], config: Mapping[str, Any], beside: Split, data: Split
    ) -> dict[Key, Any]:
        """The work on each series of `data`, on the backend of sktime's `config`."""
        tasks = []
        places = {key: place for place, key in enumerate(self.estimators)}
        for key, rows in data.series.items():
            if key not in places:
                found = "only one series" if key[0] is None else f"the site {key[0]!r}"
                raise ValueError(
                    f"{data.name} has {found}, but fit saw {list(map(name_of, places))}. "
                    "Fit again to change them."
                )
            if beside.series and (key[0], None) not in beside.series:
                raise ValueError(
                    f"{beside.name} has no rows for the site {key[0]!r}. Pass some, as NaN if need be."
                )
            arguments = {beside.name: beside.series.get((key[0], None)), data.name: rows}
            tasks.append(Series(key, places[key], copy(self.estimators[key]), arguments))
        backend = config.get("backend:parallel")
        settings = config.get("backend:parallel:params")
        outcomes = parallelize(_run, tasks, {"work": work}, backend, settings)
        for _, found in outcomes:
            tally.report(found)
        return {task.key: result for task, (result, _) in zip(tasks, outcomes, strict=True)}

    def table(self, label: str) -> pd.DataFrame:
        """The estimators by site and column, as sktime shows them. `label` stands in for an absent axis."""
        sites, columns = (list(dict.fromkeys(axis)) for axis in zip(*self.estimators, strict=True))
        rows = [[self.estimators.get((site, column)) for column in columns] for site in sites]
        axes = (pd.Index([label] if axis == [None] else axis) for axis in (sites, columns))
        return pd.DataFrame(rows, *axes)


def call(method: str, series: Series, **shared: Any) -> Any:
    return getattr(series.estimator, method)(**series.arguments, **shared)


def join(frames: dict[Key, pd.DataFrame], site_levels: tuple[Hashable, ...]) -> pd.DataFrame:
    """One frame of the series' own, with the sites as index levels of these names."""
    by_site: dict[Hashable, list[pd.DataFrame]] = {}
    for (site, _), frame in frames.items():
        by_site.setdefault(site, []).append(frame)
    rows = {site: pd.concat(parts, axis=1) if len(parts) > 1 else parts[0] for site, parts in by_site.items()}
    return pd.concat(rows, names=list(site_levels)) if site_levels else rows[None]


def name_of(key: Key) -> Hashable:
    """A series' name: its site, its column, or both."""
    site, column = key
    return site if column is None else column if site is None else key


def capacity_for(capacity: Capacity, key: Key, totals: dict[Hashable, list[Hashable]]) -> Capacity:
    """A series' own capacity. A total's is the sum of its sites', if they all have one."""
    site, column = key
    if isinstance(capacity, str | None) or not (isinstance(capacity, Mapping) or site in totals):
        return capacity
    members = [column] if site is None else totals.get(site, [site])
    ratings = [rating_of(capacity, member) for member in members]
    return sum(filter(None, ratings)) if all(ratings) else None


def _run(series: Series, meta: dict[str, Any]) -> tuple[Any, tally.Tally]:
    with tally.collecting() as found, tally.at_site(name_of(series.key)):
        return meta["work"](series), found
