"""What the neural forecasters share: their parameters, as a configuration and a recipe."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from .. import checks
from ..checks import BOOLEAN, POSITIVE, Constraint, integer, one_of, optional
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..data.timegrid import rows_per_day
from ..data.winds import windiest
from ..model.configuration import Configuration
from ..model.devices import resolve_device
from ..model.explanation import explain, parts_of
from ..sktime_patches import next_state
from ..training.job import Job, Pretrained
from ..training.recipe import RECIPES, Recipe
from ..training.train import pretrain, train
from ..training.trials import networks_of
from . import calibrated, pretraining
from .base import PanelForecaster, fitted
from .calibrated import CalibratedModel
from .predictor import Backend
from .state import FittedState, Request

MAX_WINDOW, MAX_HORIZON = 4096, 10_000
_DEFAULT_HORIZONS = (48, 288)  # a day's rows, within these limits
_WINDOWS_IN_A_HISTORY = 4  # the default window shrinks until this many fit
_VALUES_FOR_EACH_PART = 4  # about as many as `explain` holds at once
_FREE_SETTINGS = ("dropout",)  # no weight depends on these


class NeuralForecaster(PanelForecaster):
    """Trains its model, and goes on learning from updates. A subclass names its architecture."""

    _tags = calibrated.TAGS
    _constraints = {
        **calibrated.CONSTRAINTS,
        "window_length": optional(integer(2, MAX_WINDOW)),
        "use_zero_shot": BOOLEAN,
        "use_shortfall": BOOLEAN,
        "cut_out": optional(POSITIVE),
        "per_site": BOOLEAN,
        "recipe": one_of(*RECIPES),
        "n_members": integer(1, 100),
        "max_steps": optional(integer(1, 10_000_000)),
        "batch_size": integer(1, 65_536),
        "learning_rate": POSITIVE,
        "device": lambda _, value: resolve_device(value),
        "verbose": BOOLEAN,
    }
    _architecture: str  # a key of `ARCHITECTURES`
    _settings: Mapping[str, Constraint]  # the parameters that it takes
    _default_window: int
    _derives_weather = True

    window_length: int | None
    known_future: Any
    capacity: Capacity
    limit: str | None
    per_site = False
    recipe = "tuned"
    n_members: int
    max_steps: int | None
    batch_size: int
    learning_rate: float
    device: str
    random_state: int | None
    verbose: bool

    history_ = fitted("predictor.losses")
    n_skipped_ = fitted("predictor.n_skipped")
    horizon_ = fitted("predictor.model.scope.horizon")
    _model = fitted("predictor.model")

    @property
    def window_length_(self) -> int:
        """The window in use."""
        return networks_of(self._model).configuration.window_length

    def explain(self, fh: Any = None, X: Any = None) -> pd.DataFrame:
        """Split `predict`'s forecast into parts that sum to it, in y's unit.

        The reference is the forecast with every input at its training mean. Each other part is what one
        input adds to that, averaged over the orders in which the inputs could be brought in.

        Returns
        -------
        pd.DataFrame
            `predict`'s index, and columns on (kind, name). The kinds are "reference", "recent power",
            "shortfall", "measurement" and "weather" by column of X, "neighbour" by site, "other sites",
            "missing weather" if any is, and "limit". If y has a column for each site, that is the columns'
            first level.
        """
        return self._named(self._ask(_explanation, fh, X), ["kind", "name"])

    def pretrain(self, y: Any, X: Any = None, fh: Any = None) -> Self:
        """Learn from a panel of farms, for the leads `fh`. Each later `fit` starts from what was learned."""
        checks.check_horizon_size(fh)
        with next_state(self) as draft:
            BaseForecaster.pretrain(draft, y, X, fh)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, keeping pretrained weights; one that they depend on cannot be changed."""
        if (pretrained := self._start()) is None:
            return super().set_params(**params)
        for name in ("window_length", "recipe", *self._settings):
            changed = name in params and not np.array_equal(params[name], getattr(self, name))
            if changed and name not in _FREE_SETTINGS:
                raise ValueError(
                    f"{name}={params[name]!r} does not fit the weights pretrained with "
                    f"{name}={getattr(self, name)!r}. Set it before pretrain."
                )
        try:
            return super().set_params(**params)
        finally:
            self._keep_pretrained("pretrained_", pretrained)

    def _pretrain_networks(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, fh: ForecastingHorizon | None = None
    ) -> Self:
        """The `_pretrain` of a subclass that can be pretrained."""
        self._check_parameters()
        if fh is not None and not (fh.is_relative and fh.to_pandas().dtype.kind == "i" and min(fh) > 0):
            raise ValueError(
                "pretrain takes fh as leads, such as range(1, 25), since its series share no cutoff."
            )
        roles, start = self._roles([] if X is None else list(X.columns)), self._start()
        farms, screens = zip(*pretraining.each_farm(y, X, roles, self._capacity()), strict=True)
        longest = farms[np.argmax([farm.n_measured[0] for farm in farms])]
        job = self._job(longest, None if fh is None else fh.to_numpy())
        for farm in farms:
            pretraining.in_its_units(start, farm)
        winds = start.winds if start else windiest([screen.winds[0] for screen in screens])
        self.pretrained_ = replace(pretrain(farms, job), winds=winds)
        return self

    def _start(self) -> Pretrained | None:
        """The networks that training goes on from, if any."""
        return getattr(self, "pretrained_", None)

    def _check_parameters(self) -> None:
        checks.check_parameters(self.get_params(deep=False), {**self._constraints, **self._settings})

    def _roles(self, columns: list[Any]) -> Roles:
        # Sorted, so that the order of the columns cannot matter.
        roles = Roles.assign(sorted(columns, key=str), self.known_future, self.capacity, self.limit)
        roles.warn_of_unused_forecasts(columns)
        return roles

    def _separates(self) -> tuple[bool, bool]:
        return self.per_site, self.per_site

    def _backend(self) -> Backend:
        return Backend(self.device, self._recipe())

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> CalibratedModel:
        panel = pretraining.in_its_units(self._start(), panel)
        trained = train(panel, self._job(panel, leads), self.get_params(deep=False))
        standby = trained.standby and CalibratedModel(trained.standby.model, trained.standby.calibration)
        return CalibratedModel(
            trained.model, trained.calibration, trained.losses, trained.n_skipped, standby=standby
        )

    def _job(self, panel: Panel, leads: np.ndarray | None) -> Job:
        window_length, horizon, leads = self._shape(panel, leads)
        panel.roles.check_run_leads(leads)
        configuration = Configuration(
            architecture=self._architecture,
            settings=deepcopy({name: getattr(self, name) for name in self._settings}),
            head="linear" if self.recipe == "plain" else "wind",
            n_networks=self.n_members,
            roles=panel.roles,
            n_sites=len(panel.sites),
            step=panel.grid.step,
            window_length=window_length,
            horizon=horizon,
            leads=tuple(leads.tolist()),
            fixed_reach=horizon if window_length or panel.roles.runs else 0,
            mean_of_quantiles=self.recipe == "tuned",
        )
        return Job(
            configuration,
            self._recipe(),
            self._capacity(),
            self._start(),
            seed=int(np.random.default_rng(self.random_state).integers(2**31)),
            device=self._backend().device,
            verbose=self.verbose,
            derives_weather=self._derives_weather and self.recipe == "tuned",
        )

    def _shape(self, panel: Panel, leads: np.ndarray | None) -> tuple[int, int, np.ndarray]:
        """The window, the horizon and the leads that suit this history."""
        if start := self._start():
            pretrained = start.networks.configuration
            return (
                pretrained.window_length,
                pretrained.horizon,
                pretraining.leads_within(start, panel, leads),
            )
        n_rows = int(panel.n_measured.max())
        if leads is None and panel.roles.runs:
            leads = panel.roles.run_leads
        elif leads is None:
            a_day = np.clip(rows_per_day(panel.grid.step), *_DEFAULT_HORIZONS)
            leads = np.arange(1, max(1, min(a_day, n_rows // 2)) + 1)
        horizon = int(leads.max())
        checks.check_integer("the largest lead of fh", horizon, 1, MAX_HORIZON)
        fitting = (n_rows - horizon) // _WINDOWS_IN_A_HISTORY
        window_length = self.window_length or int(np.clip(fitting, 2, self._default_window))
        if n_rows < (needed := window_length + horizon + 1):
            raise ValueError(
                f"Training needs {needed} rows of measured power, for window_length={window_length} and "
                f"{horizon} leads, but y has {n_rows}. Give more history, or a shorter fh or window_length."
            )
        return window_length, horizon, leads

    def _recipe(self) -> Recipe:
        preset = RECIPES[self.recipe]
        return replace(
            preset, max_steps=self.max_steps, batch_size=self.batch_size, learning_rate=self.learning_rate
        )


def _explanation(state: FittedState, request: Request) -> pd.DataFrame:
    assert isinstance(state.predictor, CalibratedModel)
    (screened, leads), model = state.rows_to_read(request), state.predictor.model
    panel = state.history.screen.with_capacity_held(screened.panel)
    served, _ = state.forecast(request, with_quantiles=False)
    parts, n_sites = parts_of(model, panel, served), model.scope.n_sites
    checks.check_size(n_sites, len(leads), _VALUES_FOR_EACH_PART * len(parts), "Ask for fewer leads.")
    columns = pd.MultiIndex.from_tuples([(name, *part) for name in request.names for part in parts])
    cutoffs = np.array([state.history.cutoff])
    values = explain(model, panel, cutoffs, leads, served, screened.ceilings_at(cutoffs))
    return state.frame(leads, values, columns)
