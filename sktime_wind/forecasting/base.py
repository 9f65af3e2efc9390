"""The adapter under every forecaster: frames in, a panel of recent rows kept, frames out."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.validation.forecasting import check_alpha

from ..checks import MAX_LEAD, Constraint, check_integer, check_parameters
from ..data.frames import describe_stamp
from ..data.history import History, News
from ..data.layout import Layout, OfTotal
from ..data.panel import Panel
from ..data.quantities import quantity
from ..data.roles import Roles
from ..data.run_columns import parse_run_column
from ..data.screen import Screened
from ..data.sites import Capacity
from ..data.tally import one_warning
from ..data.timegrid import TimeGrid
from ..model.forecast import Forecast
from ..saving import Versioned
from ..sktime_patches import called_from_a_loop
from . import moving_cutoff
from .atomic import AtomicForecaster


class PanelForecaster(Versioned, AtomicForecaster):
    """A subclass learns from a screened `Panel`, and forecasts from any of its rows.

    `predict`, `predict_rolling` and `update_predict` all end in `_forecast`, so they cannot disagree.
    """

    _tags = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "y_inner_mtype": "pd.DataFrame",
        "X_inner_mtype": "pd.DataFrame",
        "X-y-must-have-same-index": False,
        "requires-fh-in-fit": False,
        "capability:exogenous": True,
        "capability:categorical_in_X": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:update": True,
    }
    _constraints: Mapping[str, Constraint] = {}

    _history: History
    _layout = Layout()

    @property
    def known_ahead_(self) -> tuple[Any, ...]:
        """The columns of X that are read after the cutoff."""
        return self._history.recent.roles.known_ahead

    # What a subclass supplies

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        return 0

    def _assign_roles(self, columns: list[Any]) -> Roles:
        """The roles of X's columns."""
        return Roles()

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> None:
        """Fit to the training rows."""
        raise NotImplementedError

    def _observe(self, panel: Panel, news: News) -> None:
        """Take note of new and corrected rows, whether or not they are to be learned from."""

    def _relearn(self, panel: Panel, n_new: int) -> None:
        """Learn from an update, whose last `n_new` rows lie after the old cutoff."""

    def _memory(self, n_new: int = 0) -> int:
        """How many rows up to the cutoff are read to forecast, or to take in `n_new` rows."""
        raise NotImplementedError

    def _forecast(
        self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Forecast:
        """Forecast from rows of the panel's grid; NaN from a cutoff with nothing to go on."""
        raise NotImplementedError

    def _update_needs_X(self, n_new: int) -> bool:
        """Whether an update that moves on, and learns from `n_new` rows, must be given the columns of fit."""
        return True

    def _check_forecast(self, forecast: Forecast) -> None:
        """Say why, if there was nothing to go on at the forecaster's own cutoff."""

    def _takes_new_sites(self) -> bool:
        """Whether an update may add sites, which `_admit` is then told of."""
        return False

    def _admit(self, newcomers: Panel, recent: Panel, is_new: np.ndarray) -> None:
        """Learn what is needed of new sites. `recent` holds the last rows of every site."""

    def _rated_power(self) -> Capacity:
        """The capacity that readings are screened against."""
        return getattr(self, "capacity", None)

    def _needs_ceiling(self) -> bool:
        """Whether only the readings say how high a forecast can be."""
        return getattr(self, "capacity", None) is None

    # sktime's side

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> None:
        self._check_parameters()
        roles = self._roles_of(X)
        self._layout = layout = Layout.of(y, 1 + len(roles.columns))
        panel = Panel.from_frames(layout.power(y), layout.weather(X), roles)
        history, panel = History.begin(panel, self._rated_power())
        self._history = history
        self._learn(panel, None if fh is None else leads_of(fh, panel.grid, history.cutoff))
        self._keep(history.trimmed(self._memory()))

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> None:
        self._layout = layout = self._layout.extended(y)
        if layout.columns:
            self._label_forecasts(layout.columns)
        y, X, history, newcomers = layout.power(y), layout.weather(X), self._history, None
        first, last = history.span_of(y)
        if self._takes_new_sites() and (is_new := history.is_of_new_sites(y)).any():
            history, newcomers = history.joined(y[is_new], X, self._rated_power())
        # Rows that end before the cutoff correct the past, unless the caller is replaying it.
        moves = last >= history.cutoff or history.is_replayed_by(first, last) or called_from_a_loop()
        cutoff = last if moves else history.cutoff
        n_new = max(0, last - max(history.cutoff, first - 1)) if update_params else 0
        if X is not None or (cutoff > history.cutoff and self._update_needs_X(n_new)):
            history.require_columns(X)
        n_wanted = self._memory(max(0, cutoff - history.cutoff))
        self._history, panel, news = history.updated(y, X, cutoff, self._memory(), n_wanted)
        if newcomers is not None:
            self._admit(newcomers, panel, np.array([site in newcomers.sites for site in panel.sites]))
        self._observe(panel, news)
        if update_params:
            self._relearn(panel, n_new)
        self._keep(self._history)

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        forecast, leads = self._forecast_from_cutoff(fh, X, with_quantiles=False)
        return self._frame(leads, forecast.mean()[0, ..., None], self._get_columns("predict"))

    def _forecast_from_cutoff(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, with_quantiles: bool
    ) -> tuple[Forecast, np.ndarray]:
        """The forecast from the forecaster's own cutoff, and its leads."""
        screened, leads = self._read_ahead(fh, X)
        forecast = self._bounded_forecast(screened, np.array([self._history.cutoff]), leads, with_quantiles)
        self._check_forecast(forecast)
        return forecast, leads

    def _read_ahead(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> tuple[Screened, np.ndarray]:
        """All that a forecast from the cutoff reads, and its leads."""
        history = self._history
        leads = leads_of(fh, history.recent.grid, history.cutoff)
        return history.ahead(self._layout.weather(X), leads, self.rows_read_ahead(leads)), leads

    def _frame(
        self, leads: np.ndarray, values: np.ndarray, columns: Any, of_total: OfTotal | None = None
    ) -> pd.DataFrame:
        """`values` [site, lead, k] from the cutoff, laid out as y was."""
        history = self._history
        index, table = self._layout.arrange(history.recent, history.cutoff, leads, values, of_total)
        if (bad := ~np.isfinite(table).all(1)).any():
            raise FloatingPointError(
                f"The forecast for {describe_stamp(index[bad][0])} is not finite. "
                "Look for inputs far outside the range of the training rows."
            )
        return pd.DataFrame(table, index, columns)

    def _bounded_forecast(
        self, screened: Screened, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Forecast:
        forecast = self._forecast(screened.panel, cutoffs, leads, with_quantiles)
        if not self._needs_ceiling():
            return forecast
        return forecast.capped(self._history.screen.ceiling(screened, cutoffs))

    def _check_parameters(self) -> None:
        """Refuse a bad parameter before any work is done."""
        check_parameters(self.get_params(deep=False), self._constraints)

    def _roles_of(self, X: pd.DataFrame | None) -> Roles:
        columns = [] if X is None else list(X.columns)
        roles = self._assign_roles(columns)
        _warn_of_unused_forecasts(columns, roles)
        return roles

    def _keep(self, history: History) -> None:
        self._history, recent = history, history.recent
        # This cutoff carries the step, which sktime's loses on an index with gaps or of one row.
        self._set_cutoff(recent.grid.stamps(np.array([history.cutoff])).rename(recent.index_names[-1]))

    # Many cutoffs at once

    def predict_rolling(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        alpha: Sequence[float] | None = None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Forecast from each cutoff as `update` without learning, then `predict`, would.

        The forecaster is not changed. Prefer `backtest`, which also refuses cutoffs in the training rows.

        Parameters
        ----------
        y, X : pd.Series and pd.DataFrame or None
            The series, or a panel of the fitted sites. Each forecast reads only what was known at its cutoff.
        cutoffs : pd.Index
            The last observed stamp of each forecast.
        leads : sequence of int
        alpha : sequence of float, optional
            Levels of the quantiles, for a forecaster that gives them.

        Returns
        -------
        mean : np.ndarray [cutoff, lead]
            A row is NaN where a weather forecast that it needs is missing, or a baseline has no power
            in its window. For a fleet, both arrays have an axis of sites after the first, sorted by name;
            one model of a hierarchy leaves out its totals.
        quantiles : np.ndarray [cutoff, lead, alpha] or None
        """
        self.check_is_fitted()
        snapshot, frame, steps = copy(self), pd.DataFrame(y), checked_leads(leads)
        if alpha is not None and not self.get_tag("capability:pred_int"):
            raise ValueError(f"{type(self).__name__} gives no quantiles. Leave out alpha.")
        levels = [] if alpha is None else check_alpha(list(alpha), name="alpha")
        with one_warning():
            forecasts = snapshot._forecast_in_blocks(frame, X, pd.Index(cutoffs), steps, levels)
        if frame.index.nlevels == 1 and frame.shape[1] == 1:
            forecasts = forecasts[:, 0]
        return forecasts[..., 0], None if alpha is None else forecasts[..., 1:]

    def update_predict(
        self, y: Any, cv: Any = None, X: Any = None, update_params: bool = True, reset_forecaster: bool = True
    ) -> Any:
        """`update` and `predict` for each window of `cv`; without `update_params`, in one batch."""
        self.check_is_fitted()
        with (copy(self) if reset_forecaster else self)._next_state() as draft:
            grid = draft._history.recent.grid if draft._holds_one_series() else None
            return moving_cutoff.update_predict(draft, grid, y, cv, X, update_params)

    def _holds_one_series(self) -> bool:
        return not hasattr(self, "forecasters_") and len(self._history.recent.index_names) == 1

    def _forecast_in_blocks(
        self,
        y: pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: np.ndarray,
        alpha: list[float],
    ) -> np.ndarray:
        """The mean and the quantiles, as [cutoff, site, lead, 1 + alpha]."""
        if hasattr(self, "forecasters_"):
            options = {"cutoffs": cutoffs, "leads": leads, "alpha": alpha}
            return np.concatenate(self._call_each_series("_forecast_in_blocks", y, X, options), axis=1)
        recent = self._history.recent
        rows = recent.grid.rows(cutoffs)
        forecasts = np.full((len(rows), len(recent.sites), len(leads), 1 + len(alpha)), np.nan)
        for chosen, usable, forecast in self._rolling_forecasts(
            y, X, rows, leads, with_quantiles=bool(alpha)
        ):
            forecasts[chosen, ..., 0] = np.where(usable[..., None], forecast.mean(), np.nan)
            if alpha:
                forecasts[chosen, ..., 1:] = forecast.quantiles(alpha)
        forecasts[np.isnan(forecasts[..., 0]).any(-1)] = np.nan
        return forecasts

    def _rolling_forecasts(
        self,
        y: pd.DataFrame,
        X: pd.DataFrame | None,
        rows: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Forecast]]:
        """Block by block: places among `rows`, which sites are usable there, and the forecast.

        It is for a copy of the forecaster, which observes the rows as they pass.
        """
        layout, history = self._layout.extended(y), self._history
        y, X = layout.power(y), layout.weather(X)
        for chosen, screened, news in history.blocks(y, X, rows, self._memory(), self.rows_read_ahead(leads)):
            panel = screened.panel
            if with_quantiles or panel.roles.limit:
                self._observe(panel, news)
            leaps = history.screen.capacity_leaps(panel, rows[chosen], leads).any(-1)
            usable = panel.has_forecasts(rows[chosen], leads) & ~leaps
            chosen, usable = chosen[usable.any(1)], usable[usable.any(1)]
            if len(chosen):
                yield chosen, usable, self._bounded_forecast(screened, rows[chosen], leads, with_quantiles)


def checked_leads(leads: Sequence[int] | np.ndarray) -> np.ndarray:
    """The leads of a batch as an array."""
    steps = np.asarray(leads, np.int64)
    if not len(steps) or steps.min() < 1 or (steps != leads).any():
        raise ValueError(f"leads must be positive integers, not {leads!r}.")
    return steps


def leads_of(fh: ForecastingHorizon, grid: TimeGrid, cutoff: int) -> np.ndarray:
    """The horizon as steps after the row `cutoff`."""
    values = fh.to_pandas()
    if isinstance(values, pd.TimedeltaIndex) and fh.is_relative:
        leads = grid.rows(values + grid.stamp(cutoff)) - cutoff
    else:
        leads = values.to_numpy(np.int64) if fh.is_relative else grid.rows(values) - cutoff
    check_integer("the largest lead of fh", int(leads.max()), 1, MAX_LEAD)
    return leads


def _warn_of_unused_forecasts(columns: list[Any], roles: Roles) -> None:
    # The direction itself need not be read ahead once its sine and cosine are.
    stems = {str(name).removesuffix("_sin").removesuffix("_cos") for name in roles.known_ahead}
    unused = [name for name in columns if quantity(name).is_forecast and not parse_run_column(name)]
    if unused := [name for name in unused if name not in roles.known_ahead and name not in stems]:
        warnings.warn(
            f"The columns {unused} are named as forecasts, but known_future leaves them out, so they are "
            "taken for measurements and not read after the cutoff. Add them to known_future, or rename them.",
            stacklevel=6,
        )
