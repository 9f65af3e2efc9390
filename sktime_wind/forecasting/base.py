"""The one adapter under every forecaster: sktime's calls, on a state that never changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.validation.forecasting import check_alpha

from ..checks import Constraint, check_integer, check_parameters
from ..data.history import History
from ..data.layout import Layout
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..data.stretches import check_one_step
from ..data.tally import one_warning
from ..extras import import_extra
from ..schema import saved_as
from ..sktime_patches import ANY_FRAME, PatchedForecaster, next_state
from . import moving_cutoff, views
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
    _saved = saved_as("_fitted pretrained_")
    _fitted: FittedState | PerSite

    known_ahead_ = fitted(
        "history.recent.roles.known_ahead", "The columns of X that are read after the cutoff."
    )
    trained_until_ = fitted("predictor.trained_until", "The last stamp whose power may have been learned.")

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
        check_one_step(power := layout.power(y))
        panel = Panel.from_frames(power, layout.weather(X), roles)
        history, screened = History.begin(panel, self._capacity(), y.columns[0])
        predictor = self._learn(screened.panel, None if fh is None else leads_of(fh, history))
        predictor = predictor.waiting(history.screen.rows_to_interpolate)
        self._hold(FittedState(layout, history.trimmed(screened, predictor.memory()), predictor.trimmed()))

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> None:
        self._hold(self._fitted.updated(Request(self._backend(), X, y), update_params, self._parallelism()))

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
            return moving_cutoff.update_predict(
                draft, draft._fitted.grid_of_one_series, y, cv, X, update_params
            )

    # Beyond sktime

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
        request = Request(self._backend(), X, frame := pd.DataFrame(y))
        if alpha is not None and not self.get_tag("capability:pred_int"):
            raise ValueError(f"{type(self).__name__} gives no quantiles. Leave out alpha.")
        levels = [] if alpha is None else check_alpha(list(alpha), name="alpha")
        view = partial(views.rolling, cutoffs=pd.Index(cutoffs), leads=_checked_leads(leads), alpha=levels)
        with one_warning():
            forecasts = np.concatenate(self._fitted.read_each(view, request, self._parallelism()), axis=1)
        if frame.index.nlevels == 1 and frame.shape[1] == 1:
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
        [site, lead, scenario], with the sites sorted by name, and NaN at one that has no forecast.
        """
        seed, cutoffs = self._seed_of_paths(n_scenarios, random_state), pd.Index(cutoffs)
        if not cutoffs.is_monotonic_increasing:
            raise ValueError("cutoffs must be in order of time.")
        view = partial(
            views.rolling_scenarios,
            cutoffs=cutoffs,
            leads=_checked_leads(leads),
            n_scenarios=n_scenarios,
            seed=seed,
        )
        # With no config there are no workers, which a generator could not leave.
        each = self._fitted.read_each(view, Request(self._backend(), X, pd.DataFrame(y)), config={})
        return each[0] if len(each) == 1 else map(np.concatenate, zip(*each, strict=True))

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        request = Request(Backend(), None)
        return max(self._fitted.read_each(lambda state, _: state.rows_read_ahead(leads), request, config={}))

    def _weather_steps(self) -> dict[Any, int]:
        """The step in rows of each forecast column that is interpolated."""
        request = Request(Backend(), None)
        return self._fitted.read_each(
            lambda state, _: state.history.screen.weather_steps, request, config={}
        )[0]

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), self._constraints)

    def _capacity(self) -> Capacity:
        """The capacity, safe from later changes to the user's mapping."""
        capacity = getattr(self, "capacity", None)
        return dict(capacity) if isinstance(capacity, Mapping) else capacity

    def _parallelism(self) -> Mapping[str, Any]:
        return self.get_config() if isinstance(self._fitted, PerSite) else {}

    def _hold(self, state: FittedState | PerSite) -> None:
        self._fitted = state
        self._set_cutoff(state.cutoff)
        if state.columns:
            self._label_forecasts(state.columns)

    def _read(self, view: Callable[..., pd.DataFrame], fh: Any, X: pd.DataFrame | None) -> pd.DataFrame:
        request = Request(self._backend(), X, fh=fh, names=self._get_columns("predict"))
        return self._fitted.read(view, request, self._parallelism())

    def _ask(self, view: Callable[..., pd.DataFrame], fh: Any, X: Any) -> pd.DataFrame:
        """`_read`, with a user's own arguments."""
        self.check_is_fitted()
        with self._snapshot() as snapshot:
            return snapshot._read(view, *snapshot._checked_horizon_and_X(fh, X))

    def _named(self, table: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
        """A table whose columns are y's and then these levels, less the first if y has only one."""
        table = table.rename_axis(columns=[None, *levels])
        return table if len(self._get_columns("predict")) > 1 else table.droplevel(0, axis=1)

    def _check_has_distribution(self) -> None:
        if not self.get_tag("capability:pred_int"):
            raise NotImplementedError(
                f"{type(self).__name__} gives a mean, and no probabilistic predictions."
            )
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
    """The leads of a batch as an array."""
    steps = np.asarray(leads, np.int64)
    if not len(steps) or steps.min() < 1 or (steps != leads).any():
        raise ValueError(f"leads must be positive integers, not {leads!r}.")
    return steps
