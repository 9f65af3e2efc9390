"""An estimator for each series of a panel, matched to its data by name."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import pandas as pd
from sktime.utils.parallel import parallelize

from .data import tally
from .data.frames import naming_site
from .data.sites import find_totals, rating_of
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
        sites: dict[Hashable, pd.DataFrame] = {None: frame}
        if by_site and (levels := list(range(frame.index.nlevels - 1))):
            groups = frame.groupby(level=levels if len(levels) > 1 else 0, sort=False, observed=True)
            sites = {site: group.droplevel(levels) for site, group in groups}
        if not (by_column and frame.shape[1] > 1):
            return cls(name, {(site, None): rows for site, rows in sites.items()})
        return cls(name, {(site, column): rows[[column]] for site, rows in sites.items() for column in frame})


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
    def fit(cls, parent: Any, data: Split, beside: Split, **shared: Any) -> Self:
        """A clone of `parent`, fitted to each series of `data`."""
        totals = find_totals(list(dict.fromkeys(site for site, _ in data.series)))
        clones = cls({key: _clone_for(parent, key, totals) for key in data.series})
        return cls(clones.map(partial(call, "fit", **shared), parent.get_config(), beside, data))

    def map(
        self,
        work: Callable[[Series], Any],
        config: Mapping[str, Any],
        beside: Split,
        data: Split | None = None,
        needs_all: bool = True,
    ) -> dict[Key, Any]:
        """The work on each series of `data`, or on every one, on the backend of sktime's `config`."""
        if data is not None:
            _check_names(data, list(self.estimators), needs_all)
        tasks, places = [], {key: place for place, key in enumerate(self.estimators)}
        for key in self.estimators if data is None else data.series:
            if beside.series and (key[0], None) not in beside.series:
                raise ValueError(
                    f"{beside.name} has no rows for the site {key[0]!r}. Pass some, as NaN if need be."
                )
            arguments = {beside.name: beside.series.get((key[0], None))}
            if data is not None:
                arguments[data.name] = data.series[key]
            tasks.append(Series(key, places[key], copy(self.estimators[key]), arguments))
        backend, settings = config.get("backend:parallel"), config.get("backend:parallel:params")
        outcomes = parallelize(_run, tasks, {"work": work}, backend, settings)
        for _, found in outcomes:
            tally.report(found)
        return {task.key: result for task, (result, _) in zip(tasks, outcomes, strict=True)}

    def table(self, label: str) -> pd.DataFrame:
        """The estimators by site and column, as sktime shows them. `label` stands in for an absent axis."""
        sites, columns = (list(dict.fromkeys(axis)) for axis in zip(*self.estimators, strict=True))
        rows = [[self.estimators[site, column] for column in columns] for site in sites]
        return pd.DataFrame(
            rows, *(pd.Index([label] if axis == [None] else axis) for axis in (sites, columns))
        )


def call(method: str, series: Series, **shared: Any) -> Any:
    """Call a method of a series' estimator with its own arguments."""
    return getattr(series.estimator, method)(**series.arguments, **shared)


def join(frames: dict[Key, pd.DataFrame], site_levels: tuple[Hashable, ...]) -> pd.DataFrame:
    """One frame of the series' own, with the sites as index levels of these names."""
    by_site: dict[Hashable, list[pd.DataFrame]] = {}
    for (site, _), frame in frames.items():
        by_site.setdefault(site, []).append(frame)
    rows = {site: pd.concat(parts, axis=1) if len(parts) > 1 else parts[0] for site, parts in by_site.items()}
    return pd.concat(rows, names=list(site_levels)) if site_levels else rows[None]


def _clone_for(parent: Any, key: Key, totals: dict[Hashable, list[Hashable]]) -> Any:
    """A clone with the series' own capacity. A total's is the sum of its sites'."""
    (site, column), capacity = key, getattr(parent, "capacity", None)
    if isinstance(capacity, str | None) or not (isinstance(capacity, Mapping) or site in totals):
        return parent.clone()
    names = [column if member is None else member for member in totals.get(site, [site])]
    return parent.clone().set_params(capacity=sum(rating_of(capacity, name) or 0 for name in names))


def _run(series: Series, meta: dict[str, Any]) -> tuple[Any, tally.Tally]:
    site, column = series.key
    name = site if column is None else column if site is None else (site, column)
    with naming_site(name), tally.collecting() as found:
        result = meta["work"](series)
    return result, {(name, label): readings for (_, label), readings in found.items()}


def _check_names(data: Split, fitted: list[Key], needs_all: bool) -> None:
    for axis, kind in enumerate(("site", "column")):
        own, known = (dict.fromkeys(key[axis] for key in keys) for keys in (data.series, fitted))
        if new := [name for name in own if name not in known]:
            found = "only one series" if new[0] is None else f"the {kind} {new[0]!r}"
            raise ValueError(f"{data.name} has {found}, but fit saw {list(known)}. Fit again to change them.")
        if needs_all and (absent := [name for name in known if name not in own]):
            raise ValueError(
                f"{data.name} lacks the {kind} {absent[0]!r}, which fit saw. "
                "Pass it too, with NaN where there is no value."
            )
