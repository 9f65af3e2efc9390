"""A fitted forecaster's state: how its frames lie, its recent rows, and what it has learned."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon

from ..checks import MAX_LEAD, check_integer
from ..data.frames import describe_stamp
from ..data.history import History
from ..data.layout import Layout, OfTotal
from ..data.panel import Panel
from ..data.screen import Screened
from ..data.strays import last_sure_row
from ..data.timegrid import TimeGrid
from ..model.forecast import Forecast
from ..schema import Part, Schema
from ..sktime_patches import called_from_a_loop
from .predictor import Backend, Predictor

Result = TypeVar("Result")


class Request(NamedTuple):
    """The arguments of one call."""

    backend: Backend
    X: pd.DataFrame | None
    y: pd.DataFrame | None = None
    fh: Any = None
    names: Sequence[Hashable] = ()  # of y's columns
    stream: int = 0  # tells apart the random draws of sites that are fitted one by one


class Block(NamedTuple):
    """The forecasts from some of a batch's cutoffs."""

    places: np.ndarray  # among the cutoffs
    is_usable: np.ndarray  # [cutoff, site]
    forecast: Forecast
    predictor: Predictor  # as it was at the last of them


@dataclass(frozen=True, eq=False, repr=False)
class FittedState(Part):
    """One forecast and a batch of them end in the same call of the predictor, so they cannot disagree."""

    layout: Layout
    history: History
    predictor: Predictor

    schema = Schema("fitted", "layout history predictor")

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
        return self.history.recent.grid if len(self.history.recent.index_names) == 1 else None

    def read(self, view: Callable[[Self, Request], Result], request: Request, config: Any) -> Result:
        """What a view makes of this state."""
        return view(self, request)

    def read_each(
        self, view: Callable[[Self, Request], Result], request: Request, config: Any
    ) -> list[Result]:
        """`read`, as a list with an item for each state that the forecaster has."""
        return [view(self, request)]

    def updated(self, request: Request, learns: bool, config: Any) -> Self:
        """The state with the request's rows in it."""
        assert request.y is not None
        layout, history, predictor = self.layout.extended(request.y), self.history, self.predictor
        y, X, newcomers = layout.power(request.y), layout.weather(request.X), None
        progress = history.progress_after(y, called_from_a_loop())
        if predictor.takes_new_sites and (is_new := history.is_of_new_sites(y)).any():
            rows = Panel.from_frames(y[is_new], X, history.recent.roles, history.recent.grid)
            theirs, newcomers = History.begin(rows, predictor.capacity)
            history, change = history.with_sites(theirs)
        old_cutoff, cutoff = history.cutoff, progress.cutoff
        needs_X = predictor.reads_the_past or learns or history.recent.roles.runs
        if X is not None or (cutoff > old_cutoff and needs_X):
            history.require_columns(X)
        before = history
        history, screened, changed = history.updated(y, X, progress, predictor.memory())
        panel = screened.panel.span(changed.first_new - predictor.memory(), cutoff)
        if newcomers is not None:
            predictor = predictor.with_sites(change, panel, newcomers.panel)
        predictor = predictor.observed(panel, changed, request.backend)
        if learns:  # but not from rows that may prove stray
            sure = last_sure_row(screened.panel, cutoff)
            n_new = max(0, sure - before.last_sure_row(screened.panel))
            rows = screened.panel.span(sure + 1 - predictor.memory(n_new), sure)
            predictor = predictor.learned(rows, n_new, request.backend)
        return replace(self, layout=layout, history=history, predictor=predictor.trimmed())

    def rows_to_read(self, request: Request) -> tuple[Screened, np.ndarray]:
        """All that a forecast from the cutoff reads, and its leads."""
        leads = leads_of(request.fh, self.history)
        return self.history.ahead(self.layout.weather(request.X), leads, self.rows_read_ahead(leads)), leads

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows of X after the cutoff are read for these leads."""
        return self.predictor.rows_read_ahead(leads) + self.history.screen.rows_to_interpolate

    def forecast(self, request: Request, with_quantiles: bool) -> tuple[Forecast, np.ndarray]:
        """The forecast from the cutoff, and its leads."""
        (screened, leads), cutoff = self.rows_to_read(request), self.history.cutoff
        forecast = self._bounded(screened, np.array([cutoff]), leads, with_quantiles, request.backend)
        if np.isnan(forecast.outputs).all():
            n_rows = self.predictor.memory()
            if not screened.panel.span(cutoff + 1 - n_rows, cutoff).n_measured.any():
                raise ValueError(
                    f"Power is missing in all {n_rows} rows up to {self.cutoff[0]}. "
                    "Call update with a measurement, or raise window_length."
                )
        return forecast, leads

    def forecasts_in_blocks(
        self, request: Request, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Iterator[Block]:
        """The forecasts from these rows, as the request's y and X are observed in their order."""
        assert request.y is not None
        layout, history, state = self.layout.extended(request.y), self.history, self
        y, X = layout.power(request.y), layout.weather(request.X)
        memory, reach = self.predictor.memory(), self.rows_read_ahead(leads)
        for places, screened, changed in history.blocks(y, X, cutoffs, memory, reach):
            panel = screened.panel
            if with_quantiles or panel.roles.limit:
                state = replace(state, predictor=state.predictor.observed(panel, changed, request.backend))
            is_usable = panel.has_forecasts(cutoffs[places], leads)
            places, is_usable = places[is_usable.any(1)], is_usable[is_usable.any(1)]
            if len(places):
                forecast = state._bounded(screened, cutoffs[places], leads, with_quantiles, request.backend)
                yield Block(places, is_usable, forecast, state.predictor)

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

    def _bounded(
        self,
        screened: Screened,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
        backend: Backend,
    ) -> Forecast:
        forecast = self.predictor.forecast(screened.panel, cutoffs, leads, with_quantiles, backend)
        if not self.predictor.needs_ceiling:
            return forecast
        return forecast.capped(screened.ceilings[:, cutoffs - screened.panel.first_row].T)


def leads_of(fh: ForecastingHorizon, history: History) -> np.ndarray:
    """The horizon as steps after the history's cutoff."""
    values, grid, cutoff = fh.to_pandas(), history.recent.grid, history.cutoff
    if isinstance(values, pd.TimedeltaIndex) and fh.is_relative:
        leads = grid.rows(values + grid.stamp(cutoff)) - cutoff
    else:
        leads = values.to_numpy(np.int64) if fh.is_relative else grid.rows(values) - cutoff
    check_integer("the largest lead of fh", int(leads.max()), 1, MAX_LEAD)
    return leads
