"""A fitted forecaster's state: how its frames lie, its recent rows, and what it has learned."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon

from ..checks import MAX_LEAD, check_integer
from ..data import stamps
from ..data.frames import describe_stamp
from ..data.history import History
from ..data.intake import set_aside
from ..data.layout import Layout, OfTotal
from ..data.names import in_order_of_name
from ..data.screen import Screened
from ..data.sites import Capacity, SiteChange, rating_of, report_unrated
from ..data.strays import last_sure_row
from ..data.timegrid import TimeGrid
from ..data.triage import Reasons
from ..data.weather_gaps import report_missing_weather
from ..model.forecast import Forecast
from ..schema import Part, Schema, adding
from ..sktime_patches import called_from_a_loop
from .newcomers import CANNOT_JOIN, Newcomers
from .predictor import Backend, Predictor

Result = TypeVar("Result")


class Request(NamedTuple):
    """The arguments of one call."""

    backend: Backend
    X: pd.DataFrame | None
    y: pd.DataFrame | None = None
    fh: Any = None
    names: Sequence[Hashable] = ()  # of y's columns
    config: Mapping[str, Any] = {}  # sktime's, which may give each series' work to a worker
    stream: int = 0  # tells apart the random draws of sites that are fitted one by one
    needs_horizon: bool = True  # whether an X that lacks it is an error


class Block(NamedTuple):
    """The forecasts from some of a batch's cutoffs."""

    places: np.ndarray  # among the cutoffs
    forecast: Forecast
    predictor: Any  # as it was at the last of them


@dataclass(frozen=True, eq=False, repr=False)
class FittedState(Part):
    """One forecast and a batch of them end in the same call of the predictor, so they cannot disagree."""

    layout: Layout
    history: History
    predictor: Predictor
    newcomers: Newcomers = field(default_factory=Newcomers)

    schema = Schema("fitted", "layout history predictor newcomers", (adding(newcomers=Newcomers()),))

    @property
    def sites(self) -> tuple[Hashable, ...]:
        """In order of name, which the panel's need not be once sites have joined or been renamed."""
        return tuple(self.history.recent.sites[place] for place in self.order)

    @property
    def order(self) -> np.ndarray:
        """The places of `sites` in the panel."""
        return in_order_of_name(self.history.recent.sites)

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """Of the rows of y, less their stamps."""
        return self.layout.labels

    @property
    def left_out(self) -> Reasons:
        """The sites that have been given, and are not forecast."""
        return self.newcomers.reasons

    @property
    def cutoff(self) -> pd.Index:
        """It carries the step, which sktime's loses on an index with gaps or of one row."""
        recent = self.history.recent
        return recent.grid.stamps(np.array([self.history.cutoff])).rename(recent.index_names[-1])

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns of y in the order of fit, if there are several."""
        return self.layout.columns

    @property
    def grid_of_one_series(self) -> TimeGrid | None:
        """The time grid, unless there are several series."""
        return None if self.history.recent.is_fleet else self.history.recent.grid

    @property
    def states(self) -> list[Self]:
        """One for each forecaster that there is."""
        return [self]

    def read(self, view: Callable[[Self, Request], Result], request: Request) -> Result:
        return view(self, request)

    def read_each(self, view: Callable[[Self, Request], Result], request: Request) -> list[Result]:
        """`read`, as a list with an item for each state that the forecaster has."""
        return [view(self, request)]

    def updated(self, request: Request, learns: bool) -> Self:
        """The state with the request's rows in it."""
        assert request.y is not None
        layout = self.layout.extended(request.y)
        history = self.history
        predictor = self.predictor
        y = layout.power(request.y)
        X = self._weather(layout, request)
        y = stamps.for_update(y, history.recent.grid, history.cutoff, history.recent.last_row)
        newcomers, joining = self.newcomers, None
        if (is_new := history.is_of_new_sites(y)).any():
            newcomers, joining = newcomers.offered(y[is_new], X, history, predictor)
        if joining:
            sites = joining.history.recent.sites
            report_unrated(predictor.capacity, sites)
            self.newcomers.report_if_renamed(sites, y, history, predictor)
            change = SiteChange(np.r_[np.arange(len(history.recent.sites)), [-1] * len(sites)])
            history = history.with_sites(change, joining.history)
            is_new = history.is_of_new_sites(y)
        if is_new.all() and y.index.droplevel(-1).isin(list(newcomers.reasons)).any():
            return replace(self, newcomers=newcomers)
        self._check_has_a_fitted_site(y, is_new)
        y = y[~is_new] if is_new.any() else y
        layout = layout if layout is self.layout else layout.of_sites(history.recent.sites)
        progress = history.progress_after(y, called_from_a_loop())
        old_cutoff, cutoff = history.cutoff, progress.cutoff
        needs_X = predictor.reads_the_past or learns or history.recent.roles.runs
        if request.X is not None or (cutoff > old_cutoff and needs_X):
            history.require_columns(X)
        before = history
        history, screened, changed = history.updated(y, X, progress, predictor.memory())
        panel = screened.panel.span(changed.first_new - predictor.memory(), cutoff)
        if joining:
            predictor = predictor.with_sites(change, panel, joining.screened.panel)
        predictor = predictor.observed(panel, changed, request.backend)
        if learns:  # but not from rows that may prove stray
            sure = last_sure_row(screened.panel, cutoff)
            n_new = max(0, sure - before.last_sure_row(screened.panel))
            rows = screened.panel.span(sure + 1 - predictor.memory(n_new), sure)
            predictor = predictor.learned(rows, n_new, request.backend)
        return type(self)(layout, history, predictor.trimmed(), newcomers)

    def rows_to_read(self, request: Request) -> tuple[Screened, np.ndarray]:
        """All that a forecast from the cutoff reads, and its leads."""
        leads = leads_of(request.fh, self.history)
        X = self._weather(self.layout, request)
        reach = self.rows_read_ahead(leads)
        if request.needs_horizon:
            self.history.require_horizon(X, reach)
        return self.history.ahead(X, leads, reach), leads

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows of X after the cutoff are read for these leads."""
        self.history.recent.roles.check_run_leads(leads)
        return self.predictor.rows_read_ahead(leads) + self.history.screen.rows_to_interpolate

    def forecast(self, request: Request, with_quantiles: bool) -> tuple[Forecast, np.ndarray]:
        """The forecast from the cutoff, and its leads."""
        screened, leads = self.rows_to_read(request)
        cutoff = self.history.cutoff
        report_missing_weather(screened.panel, cutoff, leads)
        return self._bounded(screened, np.array([cutoff]), leads, with_quantiles, request.backend), leads

    def forecasts_in_blocks(
        self, request: Request, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Iterator[Block]:
        """The forecasts from these rows, as the request's y and X are observed in their order."""
        assert request.y is not None
        layout = self.layout.extended(request.y)
        history = self.history
        state = self
        y = stamps.on_grid(layout.power(request.y), history.recent.grid, "y")
        X = self._weather(layout, request)
        if (is_new := history.is_of_new_sites(y)).any():
            self._check_has_a_fitted_site(y, is_new)
            y = set_aside(y, is_new, "y", CANNOT_JOIN)
        if request.needs_horizon:
            history.require_columns(X)
        memory = self.predictor.memory()
        reach = self.rows_read_ahead(leads)
        for places, screened, changed in history.blocks(y, X, cutoffs, memory, reach):
            panel = screened.panel
            if with_quantiles or panel.roles.limit:
                state = replace(state, predictor=state.predictor.observed(panel, changed, request.backend))
            if len(places):
                forecast = state._bounded(screened, cutoffs[places], leads, with_quantiles, request.backend)
                yield Block(places, forecast, state.predictor)

    def frame(
        self, leads: np.ndarray, values: np.ndarray, columns: Any, of_total: OfTotal | None = None
    ) -> pd.DataFrame:
        """`values` [site, lead, k] from the cutoff, laid out as y was."""
        index, table = self.layout.arrange(self.history.recent, self.history.cutoff, leads, values, of_total)
        if (bad := ~np.isfinite(table).all(1)).any():
            raise FloatingPointError(
                f"The forecast for {describe_stamp(index[bad][0])} is not finite. "
                "Look for inputs far outside the range of the training rows."
            )
        return pd.DataFrame(table, index, columns)

    def without(self, names: Sequence[Hashable]) -> tuple[Self, list[Hashable]]:
        """The state less these labels, columns or sites that are left out; and the sites that have gone."""
        recent = self.history.recent
        layout = self.layout.without(names)
        kept = set(layout.sites)
        gone = [*names, *(site for site in recent.sites if site not in kept)]
        change = SiteChange(np.flatnonzero([site in kept for site in recent.sites]))
        history = self.history.with_sites(change)
        predictor = self.predictor.with_sites(change, history.screened().panel, None)
        layout = layout.of_sites(history.recent.sites)
        newcomers = self.newcomers.without(tuple(gone))
        return type(self)(layout, history, predictor, newcomers), gone

    def renamed(self, names: Mapping[Hashable, Hashable]) -> tuple[Self, dict[Hashable, Hashable]]:
        """The state with new names for these labels or columns, and each site's new name."""
        layout, new_names = self.layout.renamed(names)
        recent = self.history.recent
        sites = tuple(new_names.get(site, site) for site in recent.sites)
        history = replace(self.history, recent=replace(recent, sites=sites))
        newcomers = self.newcomers.without(tuple(new_names.values()))
        return replace(self, layout=layout, history=history, newcomers=newcomers), new_names

    def with_capacity(self, capacity: Capacity) -> Self:
        """The state with these ratings, for its sites and for those that may join."""
        each = enumerate(self.history.recent.sites)
        ratings = {place: rating for place, site in each if (rating := rating_of(capacity, site))}
        history = replace(self.history, screen=self.history.screen.with_ratings(ratings))
        return replace(self, history=history, predictor=self.predictor.with_capacity(capacity, ratings))

    def _weather(self, layout: Layout, request: Request) -> pd.DataFrame | None:
        if request.X is None or not self.history.recent.roles.columns:
            return None
        return layout.weather(stamps.on_grid(request.X, self.history.recent.grid, "X"))

    def _check_has_a_fitted_site(self, y: pd.DataFrame, is_new: np.ndarray) -> None:
        if is_new.all():
            site = y.index.droplevel(-1)[0]
            predictor = self.predictor
            remedy = "Fit again to add it."
            if predictor.takes_new_sites:
                remedy = f"To join the fleet it needs {predictor.rows_to_join} rows of power in one update."
            raise ValueError(
                f"y has the site {site!r}, which fit did not see, and none that it did. "
                f"If it was renamed, call rename_sites. {remedy}"
            )

    def _bounded(
        self,
        screened: Screened,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
        backend: Backend,
    ) -> Forecast:
        panel = self.history.screen.with_capacity_held(screened.panel)
        ceilings = screened.ceilings_at(cutoffs)
        forecast = self.predictor.forecast(panel, cutoffs, leads, with_quantiles, backend, ceilings)
        return forecast.capped(ceilings.T) if self.predictor.needs_ceiling else forecast


def leads_of(fh: ForecastingHorizon, history: History) -> np.ndarray:
    """The horizon as steps after the history's cutoff."""
    values = fh.to_pandas()
    grid = history.recent.grid
    cutoff = history.cutoff
    if isinstance(values, pd.TimedeltaIndex) and fh.is_relative:
        leads = grid.rows(values + grid.stamp(cutoff)) - cutoff
    else:
        leads = values.to_numpy(np.int64) if fh.is_relative else grid.rows(values) - cutoff
    check_integer("the largest lead of fh", int(leads.max()), 1, MAX_LEAD)
    return leads
