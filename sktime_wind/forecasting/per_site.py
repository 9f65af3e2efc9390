"""The state of a forecaster that is fitted to each series by itself. It answers as `FittedState` does."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..by_site import BySite, Key, Series, Split, call, capacity_for, join, name_of
from ..data import tally
from ..data.frames import naming_site
from ..data.names import in_order_of_name
from ..data.roles import Roles
from ..data.sites import Capacity, check_rates_any, find_totals, report_unrated
from ..data.tally import Problem
from ..data.triage import Reasons, report_left_out
from ..data.weather_gaps import NEVER_GIVEN
from ..schema import Part, Schema, adding
from ..sktime_patches import called_from_a_loop, in_a_loop
from .newcomers import CANNOT_JOIN
from .state import FittedState, Request, Result

View = Callable[[FittedState, Request], Result]


@dataclass(frozen=True, eq=False, repr=False)
class PerSite(Part):
    """Each column of y has its own forecaster, and so has each site if there are `site_levels`.

    What a series' forecaster refuses is an error only if every other one refuses its share too.
    """

    forecasters: BySite
    site_levels: tuple[Hashable, ...]  # the names of the index levels that tell sites apart
    left_out: Reasons = field(default_factory=dict)

    schema = Schema("per_site", "forecasters site_levels left_out", migrations=(adding(left_out={}),))
    grid_of_one_series = None

    @classmethod
    def fit(cls, parent: Any, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any, by_site: bool) -> Self:
        """A clone of `parent` for each series."""
        power = Split.of("y", y, by_site, y.shape[1] > 1)
        capacity = getattr(parent, "capacity", None)
        totals = power.totals
        names = [column if site is None else site for site, column in power.series if site not in totals]
        check_rates_any(capacity, names)
        report_unrated(capacity, names)
        blank = cls(BySite.clones(parent, power), tuple(y.index.names[:-1]) if by_site else ())
        fitted, errors = blank._map(partial(_fit, fh), power, X, parent.get_config())
        report_left_out(left_out := {name_of(key): str(error) for key, error in errors.items()})
        return replace(blank, forecasters=BySite(fitted), left_out=left_out)

    @property
    def cutoff(self) -> pd.Index:
        """The latest of the series' cutoffs."""
        return max((state.cutoff for state in self.states), key=lambda cutoff: cutoff[0])

    @property
    def labels(self) -> tuple[Hashable, ...]:
        sites = dict.fromkeys(site for site, _ in self.forecasters.estimators)
        return tuple(sites) if self.site_levels else self.states[0].labels

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(column for _, column in self.forecasters.estimators if column is not None))

    @property
    def sites(self) -> tuple[Hashable, ...]:
        return tuple(map(name_of, self._sorted_keys))

    @property
    def states(self) -> list[FittedState]:
        return [own._fitted for own in self.forecasters.estimators.values()]

    def read(self, view: View[pd.DataFrame], request: Request) -> pd.DataFrame:
        """The frames that a view makes of each series' state, as one."""
        return join(self._read(view, request), self.site_levels)

    def read_each(self, view: View[Result], request: Request) -> list[Result]:
        """What a view makes of each series' state, in order of name."""
        results = self._read(view, request)
        return [results[key] for key in self._sorted_keys]

    def updated(self, request: Request, learns: bool) -> Self:
        """The state with the request's rows in it. A series without usable rows has a gap there."""
        work = partial(_update, learns, called_from_a_loop())
        updated, errors = self._map(work, self._power(request), request.X, request.config)
        for key, error in errors.items():
            problem = Problem("Rows that cannot be used are set aside", str(error))
            tally.report_one(name_of(key), "y", problem)
        forecasters = self.forecasters.estimators | updated
        cutoff = replace(self, forecasters=BySite(forecasters)).cutoff
        for key in [key for key in forecasters if key not in updated]:
            with tally.at_site(name_of(key)):
                forecasters[key] = _moved_on(forecasters[key], cutoff)
        return replace(self, forecasters=BySite(forecasters))

    def without(self, names: Sequence[Hashable]) -> tuple[Self, list[Hashable]]:
        kept = {key: own for key, own in self.forecasters.estimators.items() if not set(key) & set(names)}
        if inside := self._shared_labels(names):
            kept = {key: copy(own).drop_sites(inside) for key, own in kept.items()}
        gone = [*names, *(name_of(key) for key in self.forecasters.estimators if key not in kept)]
        left_out = {site: reason for site, reason in self.left_out.items() if site not in gone}
        return replace(self, forecasters=BySite(kept), left_out=left_out), gone

    def renamed(self, names: Mapping[Hashable, Hashable]) -> tuple[Self, dict[Hashable, Hashable]]:
        old = self.forecasters.estimators
        if inside := {name: names[name] for name in self._shared_labels(names)}:
            old = {key: copy(own).rename_sites(inside) for key, own in old.items()}
        new = {(names.get(site, site), names.get(column, column)): own for (site, column), own in old.items()}
        new_names = dict(zip(map(name_of, old), map(name_of, new), strict=True))
        return replace(self, forecasters=BySite(new)), new_names

    def with_capacity(self, capacity: Capacity) -> Self:
        totals = find_totals(self.labels)
        forecasters = dict(self.forecasters.estimators)
        for key, own in self.forecasters.estimators.items():
            if rating := capacity_for(capacity, key, totals):
                forecasters[key] = copy(own).set_capacity(rating)
        return replace(self, forecasters=BySite(forecasters))

    @property
    def _sorted_keys(self) -> list[Key]:
        keys = list(self.forecasters.estimators)
        return [keys[place] for place in in_order_of_name(list(map(name_of, keys)))]

    def _shared_labels(self, names: Iterable[Hashable]) -> list[Hashable]:
        """Those of these names that every column's forecaster has among its sites."""
        return [] if self.site_levels else [name for name in names if name in self.labels]

    def _power(self, request: Request) -> Split:
        """The series of the request's y that have a forecaster."""
        assert request.y is not None
        by_column = bool(self.columns) or request.y.shape[1] > 1
        series = Split.of("y", request.y, bool(self.site_levels), by_column).series
        known = {key: rows for key, rows in series.items() if key in self.forecasters.estimators}
        if not known:
            raise ValueError(
                f"y has none of the series that fit saw, {list(self.sites)}. Fit again to change them."
            )
        for key in (key for key in series if key not in known):
            tally.report_one(name_of(key), "y", CANNOT_JOIN, series[key].index.unique(-1))
        return Split("y", known)

    def _read(self, view: View[Result], request: Request) -> dict[Key, Result]:
        power: dict[Key, Any] = dict.fromkeys(self.forecasters.estimators)
        if request.y is not None:
            none = request.y.iloc[:0, :1].droplevel(list(range(len(self.site_levels))))
            power = dict.fromkeys(power, none) | self._power(request).series
        plain = request._replace(X=None, y=None, config={})
        results, errors = self._map(partial(_read, view, plain), Split("y", power), request.X, request.config)
        if errors:
            work = partial(_read, view, plain._replace(needs_horizon=False))
            again = Split("y", {key: power[key] for key in errors})
            results |= self.forecasters.map(work, {}, Split("X", {}), again)
        return {key: results[key] for key in power}

    def _map(
        self, work: Callable[[Series], Result], power: Split, X: pd.DataFrame | None, config: Any
    ) -> tuple[dict[Key, Result], dict[Key, ValueError]]:
        """The results, and the errors of the series that have none. Raises the first if all are errors."""
        weather = Split.of("X", X, bool(self.site_levels))
        if X is not None and X.index.nlevels > 1 and self.site_levels:
            none = X.iloc[:0].droplevel(list(range(X.index.nlevels - 1)))
            weather = Split("X", {(site, None): none for site, _ in power.series} | weather.series)
        outcomes = self.forecasters.map(partial(_attempt, work), config, weather, power)
        errors = {key: own for key, own in outcomes.items() if isinstance(own, ValueError)}
        if len(errors) == len(outcomes):
            key, error = next(iter(errors.items()))
            with naming_site(name_of(key)):
                raise error
        return {key: own for key, own in outcomes.items() if key not in errors}, errors


def _attempt(work: Callable[[Series], Result], series: Series) -> Result | ValueError:
    try:
        return work(series)
    except ValueError as error:
        return error


def _fit(fh: Any, series: Series) -> Any:
    """A site that has no weather forecast is fitted without one."""
    forecaster, X = series.estimator, series.arguments["X"]
    if X is not None and hasattr(forecaster, "known_future") and series.key[0] is not None:
        roles = Roles.assign(list(X.columns), forecaster.known_future, None)
        kept = [getattr(forecaster, name, None) for name in ("capacity", "limit")]
        weather = [name for name in (*roles.ahead, *roles.runs) if name not in kept]
        if weather and X[weather].isna().all(axis=None):
            tally.report_one(None, "X", NEVER_GIVEN)
            X = X.drop(columns=weather) if len(weather) < X.shape[1] and len(X) else None
            return forecaster.set_params(known_future=()).fit(series.arguments["y"], X, fh)
    return call("fit", series, fh=fh)


def _read(view: View[Result], request: Request, series: Series) -> Result:
    names = request.names if series.key[1] is None else series.key[1:]
    own = request._replace(X=series.arguments["X"], y=series.arguments["y"], names=names, stream=series.place)
    return view(series.estimator._fitted, own)


def _update(learns: bool, is_in_a_loop: bool, series: Series) -> Any:
    with in_a_loop(is_in_a_loop):  # a worker can see neither the caller's stack nor its context
        return call("update", series, update_params=learns)


def _moved_on(forecaster: Any, stamp: pd.Index) -> Any:
    """A copy that has been given a blank row at this stamp, if that is later than its cutoff."""
    y = pd.DataFrame(np.nan, stamp, forecaster._get_columns("predict"))
    X = y.reindex(columns=list(forecaster._fitted.history.recent.roles.columns))
    with suppress(ValueError):  # it may be on a grid of its own
        if stamp[0] > forecaster.cutoff[0]:
            return copy(forecaster).update(y, X if X.shape[1] else None, update_params=False)
    return forecaster
