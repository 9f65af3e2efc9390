"""The state of a forecaster that is fitted to each series by itself. It answers as `FittedState` does."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pandas as pd

from ..by_site import BySite, Key, Series, Split, call, join
from ..schema import Part, Schema
from ..sktime_patches import called_from_a_loop, in_a_loop
from .state import FittedState, Request, Result

View = Callable[[FittedState, Request], Result]


@dataclass(frozen=True, eq=False, repr=False)
class PerSite(Part):
    """Each column of y has its own forecaster, and so has each site if there are `site_levels`."""

    forecasters: BySite
    site_levels: tuple[Hashable, ...]  # the names of the index levels that tell sites apart

    schema = Schema("per_site", "forecasters site_levels")
    grid_of_one_series = None

    @classmethod
    def fit(cls, parent: Any, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any, by_site: bool) -> Self:
        """A clone of `parent` for each series."""
        forecasters = BySite.fit(parent, Split.of("y", y, by_site, True), Split.of("X", X, by_site), fh=fh)
        return cls(forecasters, tuple(y.index.names[:-1]) if by_site else ())

    @property
    def cutoff(self) -> pd.Index:
        """The latest of the series' cutoffs."""
        return max((own.cutoff for own in self.forecasters.estimators.values()), key=lambda cutoff: cutoff[0])

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns of y in the order of fit, if there are several."""
        return tuple(dict.fromkeys(column for _, column in self.forecasters.estimators if column is not None))

    def read(self, view: View[pd.DataFrame], request: Request, config: Any) -> pd.DataFrame:
        """The frames that a view makes of each series' state, as one."""
        return join(
            self._map(partial(_read, view, request._replace(X=None)), request, config), self.site_levels
        )

    def read_each(self, view: View[Result], request: Request, config: Any) -> list[Result]:
        """What a view makes of each series' state, in order of name."""
        results = self._map(partial(_read, view, request._replace(X=None, y=None)), request, config)
        return [results[key] for key in sorted(results)]

    def updated(self, request: Request, learns: bool, config: Any) -> Self:
        """The state with the request's rows in it."""
        updated = self._map(partial(_update, learns, called_from_a_loop()), request, config)
        return replace(self, forecasters=BySite(self.forecasters.estimators | updated))

    def _map(self, work: Callable[[Series], Result], request: Request, config: Any) -> dict[Key, Result]:
        by_site = bool(self.site_levels)
        power = None if request.y is None else Split.of("y", request.y, by_site, by_column=True)
        return self.forecasters.map(work, config, Split.of("X", request.X, by_site), power)


def _read(view: View[Result], request: Request, series: Series) -> Result:
    names = request.names if series.key[1] is None else series.key[1:]
    own = request._replace(
        X=series.arguments["X"], y=series.arguments.get("y"), names=names, stream=series.place
    )
    return view(series.estimator._fitted, own)


def _update(learns: bool, is_in_a_loop: bool, series: Series) -> Any:
    with in_a_loop(is_in_a_loop):  # a worker can see neither the caller's stack nor its context
        return call("update", series, update_params=learns)
