"""The one adapter under every forecaster: sktime's calls, on a state that never changes."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.validation.forecasting import check_alpha

from ..checks import Constraint, check_integer, check_parameters
from ..data import stamps, tally
from ..data.intake import tidied
from ..data.layout import Layout
from ..data.names import as_known, find_named, sites_in
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity, check_rates_any, report_unrated
from ..data.triage import NO_POWER, report_left_out, triage
from ..data.weather_gaps import report_empty_columns
from ..extras import import_extra
from ..schema import saved_as
from ..sktime_patches import ANY_FRAME, PatchedForecaster, next_state
from . import fleet_changes, moving_cutoff, status, views
from .newcomers import Newcomers
from .per_site import PerSite
from .predictor import Backend, Predictor
from .state import FittedState, Request, leads_of


def fitted(path: str, doc: str | None = None) -> Any:
    """An attribute that is read from the fitted state, and is absent without one."""
    return property(attrgetter(f"_fitted.{path}"), doc=doc)


class PanelForecaster(PatchedForecaster):
    """A subclass says which columns it reads, and learns a `Predictor` from a screened `Panel`."""

    _tags = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "y_inner_mtype": ANY_FRAME,
        "X_inner_mtype": ANY_FRAME,
        "X-y-must-have-same-index": False,
        "requires-fh-in-fit": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:categorical_in_X": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }
    _constraints: Mapping[str, Constraint] = {}
    _saved = saved_as("_fitted pretrained_ _journal")
    _fitted: FittedState | PerSite

    known_ahead_ = fitted("history.recent.roles.known_ahead", "X's columns that are read after the cutoff.")
    trained_until_ = fitted("predictor.trained_until", "The last stamp whose power may have been learned.")

    @property
    def sites_(self) -> list[Hashable]:
        """The sites that are forecast, in order of name; None stands for a single series."""
        return list(attrgetter("_fitted.sites")(self))

    @property
    def forecasters_(self) -> pd.DataFrame:
        """The forecaster of each site and column, if each series has its own."""
        return attrgetter("_fitted.forecasters")(self).table("forecasters")

    # What a subclass supplies

    def _roles(self, columns: list[Any]) -> Roles:
        """The roles of X's columns."""
        return Roles()

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> Predictor:
        """Fit to the screened training rows."""
        raise NotImplementedError

    def _separates(self) -> tuple[bool, bool]:
        """Whether each site, and each column of y, gets a forecaster of its own."""
        return True, True

    def _backend(self) -> Backend:
        return Backend()

    # sktime's side

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> None:
        by_site, by_column = self._separates()
        if (by_site and y.index.nlevels > 1) or (by_column and y.shape[1] > 1):
            self._hold(PerSite.fit(self, y, X, fh, by_site))
            return
        self._check_parameters()
        roles = self._roles([] if X is None else list(X.columns))
        layout = Layout.of(y, 1 + len(roles.columns))
        capacity = self._capacity()
        power, grid = stamps.for_training(layout.power(y))
        X = layout.weather(stamps.on_grid(X, grid, "X")) if X is not None and roles.columns else None
        panel = Panel.from_frames(power, X, roles, grid)
        check_rates_any(capacity, panel.sites)
        history, screened, reasons = triage(panel, capacity, y.columns[0])
        given = layout.without(layout.totals).sites
        layout = layout.of_sites(screened.panel.sites)
        forecast = set(layout.sites)
        left_out = {site: reasons.get(site, NO_POWER) for site in given if site not in forecast}
        report_left_out(left_out)
        report_unrated(capacity, screened.panel.sites)
        report_empty_columns(screened.panel)
        predictor = self._learn(screened.panel, None if fh is None else leads_of(fh, history))
        predictor = predictor.waiting(history.screen.rows_to_interpolate)
        history = history.trimmed(screened, predictor.memory())
        self._hold(FittedState(layout, history, predictor.trimmed(), Newcomers(left_out)))

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> None:
        self._hold(self._fitted.updated(self._request(X, y), update_params))

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        return self._read(views.mean, fh, X)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        return self._read(partial(views.quantiles, alpha=alpha), fh, X)

    def _predict_var(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None = None, cov: bool = False
    ) -> pd.DataFrame:
        return self._read(partial(views.variance, cov=cov), fh, X)

    def predict_proba(self, fh: Any = None, X: Any = None, marginal: bool = True) -> Any:
        """The forecast as skpro's `Empirical`. Without `marginal`, its samples are whole paths."""
        self._check_has_distribution()
        try:
            empirical = import_extra("skpro.distributions", "proba").Empirical
        except ModuleNotFoundError as error:
            # This is how sktime tells its callers that a forecaster has no distribution to give.
            raise NotImplementedError(f"{error} Or use predict_quantiles or predict_scenarios.") from error
        n_paths = views.N_OWN_PATHS
        paths = self._ask(partial(views.scenarios, n_scenarios=n_paths, seed=views.OWN_SEED), fh, X)
        columns = pd.Index(self._get_columns("predict"))
        values = paths.to_numpy().reshape(len(paths), len(columns), n_paths)
        tables = (pd.DataFrame(table, paths.index, columns) for table in np.moveaxis(values, -1, 0))
        samples = pd.concat(tables, keys=range(n_paths))
        return empirical(samples, time_indep=marginal, index=paths.index, columns=columns)

    def update_predict(
        self, y: Any, cv: Any = None, X: Any = None, update_params: bool = True, reset_forecaster: bool = True
    ) -> Any:
        """`update` and `predict` for each window of `cv`; without `update_params`, in one batch."""
        self.check_is_fitted()
        with next_state(copy(self) if reset_forecaster else self) as draft:
            return moving_cutoff.update_predict(draft, y, cv, X, update_params)

    # Beyond sktime

    def status(self, X: Any = None, fh: Any = None) -> pd.DataFrame:
        """What each site's forecast rests on. It changes nothing, and warns of nothing.

        Parameters
        ----------
        X, fh : optional
            As for `predict`. With X, the table also tells of the weather.

        Returns
        -------
        pd.DataFrame
            A row for each site, with these columns:

            - state: "ok"; "degraded" if it lacks weather, or had input set aside in the last day; "silent"
              with no reading for over a day, though it is still forecast and summed; or "not forecast".
            - last_reading, silent_for: the stamp of the last believed reading, and the time from it to the
              cutoff.
            - availability: the share of the site that the model takes to be running; NaN if it infers none.
            - set_aside, why: how many values went unused in the faults of the last week, and the reasons.
            - missing_weather, weather_lost: the variables that are missing, and the share of what the
              weather usually tells of power that is lost with them.
            - run_age: the time since `align_runs`' columns last showed a new run; of several weather
              models, the longest. Add the runs' `delay` for the time since its issue.
        """
        self.check_is_fitted()
        own = copy(self)
        with tally.collecting():
            if X is not None:
                leads = range(1, getattr(own, "horizon_", 1) + 1) if fh is None and own._fh is None else fh
                fh, X = own._checked_horizon_and_X(leads, X)
            return status.table(own._fitted, Request(own._backend(), X, fh=fh), own._journal)

    def drop_sites(self, sites: Any) -> Self:
        """Stop forecasting these sites, with no new fit. The others take them for silent neighbours."""
        self.check_is_fitted()
        with next_state(self) as draft:
            state, gone = draft._fitted.without(fleet_changes.to_drop(draft._fitted, sites))
            draft._hold(state)
            if isinstance(capacity := draft._capacity(), Mapping):  # or its rows would be gathered again
                names = [name for site in gone for name in find_named(site, capacity)]
                draft._hold_capacity({name: value for name, value in capacity.items() if name not in names})
        self._journal = self._journal.without(gone)
        return self

    def rename_sites(self, names: Mapping[Any, Any]) -> Self:
        """Give sites new names, as ``{old: new}``, with no new fit. The `capacity` parameter follows."""
        self.check_is_fitted()
        with next_state(self) as draft:
            names = fleet_changes.to_rename(draft._fitted, names)
            state, of_sites = draft._fitted.renamed(names)
            draft._hold(state)
            if isinstance(capacity := draft._capacity(), Mapping):
                draft._hold_capacity(fleet_changes.under_new_names(capacity, names))
        self._journal = self._journal.renamed(of_sites)
        return self

    def set_capacity(self, capacity: float | Mapping[Any, float]) -> Self:
        """Give some sites a capacity, or all one number, with no new fit. The `capacity` parameter follows.

        A site that is not forecast yet is then expected: its rows are gathered until it can join.
        """
        self.check_is_fitted()
        if "capacity" not in self.get_param_names():
            raise TypeError(f"{type(self).__name__} takes no capacity.")
        with next_state(self) as draft:
            draft._hold_capacity(fleet_changes.with_ratings(draft._fitted, draft._capacity(), capacity))
        return self

    def predict_scenarios(
        self, fh: Any = None, X: Any = None, n_scenarios: int = 500, random_state: int | None = None
    ) -> pd.DataFrame:
        """Equally likely paths of power, joint over the leads and the sites.

        At each lead they have the quantiles of `predict_quantiles`, and they go together as past errors did.
        So any sum or difference can be taken path by path.

        Parameters
        ----------
        fh, X
            As for `predict`.
        n_scenarios : int, default=500
        random_state : int, optional
            The same seed gives the same paths. By default it is the forecaster's own.

        Returns
        -------
        pd.DataFrame
            `predict`'s index, and a column for each path. If y has a column for each site, the columns
            are (site, scenario).
        """
        seed = self._seed_of_paths(n_scenarios, random_state)
        paths = self._ask(partial(views.scenarios, n_scenarios=n_scenarios, seed=seed), fh, X)
        return self._named(paths, ["scenario"])

    def predict_together(
        self, fh: Any = None, X: Any = None, alpha: Any = (0.1, 0.9), n_scenarios: int = 500
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The frames of `predict`, `predict_quantiles` and `predict_scenarios`, in the time of one."""
        seed = self._seed_of_paths(n_scenarios, None)
        levels = check_alpha(list(alpha), name="alpha")
        table = self._ask(partial(views.everything, alpha=levels, n_scenarios=n_scenarios, seed=seed), fh, X)
        paths = table["scenarios"].rename(columns=int, level=1)
        return table["mean"].droplevel(1, axis=1), table["quantiles"], self._named(paths, ["scenario"])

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
            For a fleet, both arrays have an axis of `sites_` after the first.
        quantiles : np.ndarray [cutoff, lead, alpha] or None
        """
        self.check_is_fitted()
        if alpha is not None and not self.get_tag("capability:pred_int"):
            raise ValueError(f"{type(self).__name__} gives no quantiles. Leave out alpha.")
        levels = [] if alpha is None else check_alpha(list(alpha), name="alpha")
        view = partial(views.rolling, cutoffs=pd.Index(cutoffs), leads=_checked_leads(leads), alpha=levels)
        with tally.one_warning():
            each = self._fitted.read_each(view, self._batch_request(y, X))
        forecasts = np.concatenate(each, axis=1)
        if self._fitted.grid_of_one_series:
            forecasts = forecasts[:, 0]
        return forecasts[..., 0], None if alpha is None else forecasts[..., 1:]

    def predict_rolling_scenarios(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        n_scenarios: int = 500,
        random_state: int | None = None,
    ) -> Iterator[np.ndarray]:
        """For each cutoff in turn, what `update` without learning, then `predict_scenarios`, would give.

        The arguments are those of `predict_rolling`, with the cutoffs in order. Each item is
        [site, lead, scenario], for the sites of `sites_`.
        """
        seed = self._seed_of_paths(n_scenarios, random_state)
        cutoffs = pd.Index(cutoffs)
        if not cutoffs.is_monotonic_increasing:
            raise ValueError("cutoffs must be in order of time.")
        steps = _checked_leads(leads)
        view = partial(views.rolling_scenarios, cutoffs=cutoffs, leads=steps, n_paths=n_scenarios, seed=seed)
        # With no config there are no workers, which a generator could not leave.
        with tally.one_warning():
            each = self._fitted.read_each(view, self._batch_request(y, X)._replace(config={}))
        return each[0] if len(each) == 1 else map(np.concatenate, zip(*each, strict=True))

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        return max(state.rows_read_ahead(leads) for state in self._fitted.states)

    def _weather_steps(self) -> dict[Any, int]:
        """The step in rows of each forecast column that is interpolated."""
        return self._fitted.states[0].history.screen.weather_steps

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), self._constraints)

    def _capacity(self) -> Capacity:
        """The capacity, safe from later changes to the user's mapping."""
        capacity = getattr(self, "capacity", None)
        return dict(capacity) if isinstance(capacity, Mapping) else capacity

    def _hold(self, state: FittedState | PerSite) -> None:
        self._fitted = state
        self._set_cutoff(state.cutoff)
        if state.columns:
            self._label_forecasts(state.columns)

    def _hold_capacity(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self._hold(self._fitted.with_capacity(self._capacity()))

    def _tidied(self, y: Any, X: Any) -> tuple[Any, Any]:
        state = getattr(self, "_fitted", None)
        if state and state.columns and isinstance(y, pd.Series | pd.DataFrame):
            y = pd.DataFrame(y)
            y = y.set_axis(as_known(y.columns, [*state.columns, *state.left_out]), axis=1)
        known = [*state.labels, *state.left_out] if state and state.labels else []
        y = tidied(y, "y", known)
        if isinstance(y, pd.Series | pd.DataFrame) and y.index.nlevels > 1:
            known += sites_in(y.index).tolist()
        return y, tidied(X, "X", known)

    def _request(self, X: pd.DataFrame | None, y: pd.DataFrame | None = None, fh: Any = None) -> Request:
        config = self.get_config() if isinstance(self._fitted, PerSite) else {}
        return Request(self._backend(), X, y, fh, self._get_columns("predict"), config)

    def _batch_request(self, y: Any, X: Any) -> Request:
        y, X = self._tidied(y, X)
        return self._request(X, pd.DataFrame(y))

    def _read(self, view: Callable[..., pd.DataFrame], fh: Any, X: pd.DataFrame | None) -> pd.DataFrame:
        return self._fitted.read(view, self._request(X, fh=fh))

    def _ask(self, view: Callable[..., pd.DataFrame], fh: Any, X: Any) -> pd.DataFrame:
        """`_read`, with a user's own arguments."""
        self.check_is_fitted()
        with self._snapshot() as snapshot:
            return snapshot._read(view, *snapshot._checked_horizon_and_X(fh, X))

    def _named(self, table: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
        """A table whose columns are y's and then these levels, less the first if y has only one."""
        table = table.rename_axis(columns=[None, *levels])
        return table if self._fitted.columns else table.droplevel(0, axis=1)

    def _check_has_distribution(self) -> None:
        if not self.get_tag("capability:pred_int"):
            name = type(self).__name__
            raise NotImplementedError(f"{name} gives a mean, and no probabilistic predictions.")
        self.check_is_fitted()

    def _seed_of_paths(self, n_scenarios: int, random_state: int | None) -> int:
        self._check_has_distribution()
        check_integer("n_scenarios", n_scenarios, 1)
        if random_state is None:
            random_state = getattr(self, "random_state", None)
        else:
            check_integer("random_state", random_state, 0)
        return int(np.random.default_rng(random_state).integers(2**63))


def _checked_leads(leads: Sequence[int] | np.ndarray) -> np.ndarray:
    steps = np.asarray(leads, np.int64)
    if not len(steps) or steps.min() < 1 or (steps != leads).any():
        raise ValueError(f"leads must be positive integers, not {leads!r}.")
    return steps
