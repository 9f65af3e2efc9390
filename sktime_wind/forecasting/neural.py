"""The adapter under the neural forecasters: parameters to a configuration and a recipe, and no more."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon

from ..checks import (
    BOOLEAN,
    POSITIVE,
    Constraint,
    check_integer,
    check_parameters,
    integer,
    one_of,
    optional,
    tuple_of,
)
from ..data.panel import Panel
from ..data.timegrid import hours_in, rows_per_day
from ..model.configuration import Configuration
from ..model.devices import CUDA_OPTIONS, Compute, resolve_device
from ..model.explanation import explain, parts_of
from ..model.wind_model import WindModel
from ..model.zero_shot import COARSEST_STEP_HOURS, FINEST_STEP_HOURS, ZeroShotMember
from ..training.recipe import RECIPES, Recipe
from ..training.train import train
from ..training.trials import Trial
from .distribution import check_size
from .with_model import MAX_HORIZON, ModelForecaster
from .zero_shot import shipped_model

MAX_WINDOW = 4096
_DEFAULT_HORIZONS = (48, 288)  # a day's rows, within these limits
_WINDOWS_IN_A_HISTORY = 4  # the default window shrinks until this many fit
_VALUES_FOR_EACH_PART = 4  # about as many as `explain` holds at once


class NeuralForecaster(ModelForecaster):
    """Trains its model, and goes on learning from updates. A subclass names its architecture."""

    # With these, sktime fits a forecaster for each series.
    _per_site_tags = {
        "y_inner_mtype": "pd.DataFrame",
        "X_inner_mtype": "pd.DataFrame",
        "capability:multivariate": False,
    }
    _constraints = {
        **ModelForecaster._constraints,
        "window_length": optional(integer(2, MAX_WINDOW)),
        "use_zero_shot": BOOLEAN,
        "per_site": BOOLEAN,
        "recipe": one_of(*RECIPES),
        "n_members": integer(1, 100),
        "max_steps": optional(integer(1, 10_000_000)),
        "batch_size": integer(1, 65_536),
        "learning_rate": POSITIVE,
        "device": lambda _, value: resolve_device(value),
        "cuda_options": tuple_of(one_of(*CUDA_OPTIONS)),
        "verbose": BOOLEAN,
    }
    _architecture: str  # a key of `ARCHITECTURES`
    _settings: Mapping[str, Constraint]  # the parameters that it takes
    _default_window: int

    window_length: int | None
    use_zero_shot = False
    per_site = False
    recipe = "tuned"
    n_members: int
    max_steps: int | None
    batch_size: int
    learning_rate: float
    device: str
    cuda_options: Sequence[str]
    verbose: bool

    _trial: Trial | None = None  # once an update has been learned from

    def __post_init__(self) -> None:
        if self.per_site:
            self.set_tags(**self._per_site_tags)

    def explain(self, fh: Any = None, X: Any = None) -> pd.DataFrame:
        """Split `predict`'s forecast into parts that sum to it, in y's unit.

        The reference is the forecast with every input at its training mean. Each other part is what one
        input adds to that, averaged over the orders in which the inputs could be brought in.

        Returns
        -------
        pd.DataFrame
            `predict`'s index, and columns on (kind, name). The kinds are "reference", "recent power",
            "measurement" and "weather" by column of X, "neighbour" by site, "other sites", and "limit".
            If y has a column for each site, that is the columns' first level.
        """
        self.check_is_fitted()
        with self._snapshot() as snapshot:
            return self._named(snapshot._call_predictor("_explanation", fh, X), ["kind", "name"])

    def _explanation(self, fh: ForecastingHorizon, X: pd.DataFrame | None = None) -> pd.DataFrame:
        (screened, leads), cutoff = self._read_ahead(fh, X), self._history.cutoff
        sites = screened.panel.sites
        parts = parts_of(self._model, sites)
        check_size(len(sites), len(leads), _VALUES_FOR_EACH_PART * len(parts), "Ask for fewer leads.")
        served = self._bounded_forecast(screened, np.array([cutoff]), leads, with_quantiles=False)
        columns = [(column, *part) for column in self._get_columns("predict") for part in parts]
        values = explain(self._model, screened.panel, cutoff, leads, served)
        return self._frame(leads, values, pd.MultiIndex.from_tuples(columns))

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), {**self._constraints, **self._settings})

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> None:
        configuration = self._configure(panel, leads)
        trained = train(
            panel,
            configuration,
            self._recipe(),
            self._start(),
            zero_shot=self._zero_shot(configuration),
            **self._run_options(),
        )
        self._model, self._calibration, self.history_, self.n_skipped_ = trained
        if configuration.has_past:
            self.window_length_, self.horizon_ = configuration.window_length, configuration.horizon

    def _relearn(self, panel: Panel, n_new: int) -> None:
        if n_new:
            trial = self._trial or Trial.begin(self._model, panel.last_row - n_new)
            self._trial, model = trial.run(self._model, panel, n_new, self._recipe(), self._compute())
            self._model = model.trained_to(panel.grid.stamp(panel.last_row))

    def _takes_new_sites(self) -> bool:
        return self._model.fleet is not None

    def _admit(self, newcomers: Panel, recent: Panel, is_new: np.ndarray) -> None:
        super()._admit(newcomers, recent, is_new)
        self._trial = self._trial and self._trial.joined(is_new)

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        configuration = self._model.configuration
        if configuration.has_past and leads.max() > configuration.horizon:
            raise ValueError(
                f"fh asks for lead {leads.max()}, but this forecaster was trained for leads up to "
                f"{configuration.horizon}. Pass the longest horizon that you need as fh to fit."
            )
        return self._model.reach(leads)

    def _zero_shot(self, configuration: Configuration) -> ZeroShotMember | None:
        """The pretrained member, where it suits the data. With weather forecasts it has nothing to add."""
        hours = hours_in(configuration.step)
        wanted = self.use_zero_shot and self.recipe == "tuned" and not configuration.roles.n_weather
        if not (wanted and FINEST_STEP_HOURS <= hours <= COARSEST_STEP_HOURS):
            return None
        return ZeroShotMember.of(shipped_model(), hours, configuration.horizon, reads_others=False)

    def _start(self) -> WindModel | None:
        """The model that training goes on from, if any."""
        return None

    def _configure(self, panel: Panel, leads: np.ndarray | None) -> Configuration:
        """Choose the horizon and the window that suit this history."""
        n_rows = int(panel.n_measured.max())
        if leads is None and panel.roles.runs:
            leads = panel.roles.run_leads
        elif leads is None:
            a_day = np.clip(rows_per_day(panel.grid.step), *_DEFAULT_HORIZONS)
            leads = np.arange(1, max(1, min(a_day, n_rows // 2)) + 1)
        horizon = int(leads.max())
        check_integer("the largest lead of fh", horizon, 1, MAX_HORIZON)
        fitting = (n_rows - horizon) // _WINDOWS_IN_A_HISTORY
        window_length = self.window_length or int(np.clip(fitting, 2, self._default_window))
        if n_rows < (needed := window_length + horizon + 1):
            raise ValueError(
                f"Training needs {needed} rows of measured power, for window_length={window_length} and "
                f"{horizon} leads, but y has {n_rows}. Give more history, or a shorter fh or window_length."
            )
        return self._configuration(panel, window_length, horizon, leads)

    def _configuration(
        self, panel: Panel, window_length: int, horizon: int, leads: np.ndarray
    ) -> Configuration:
        panel.roles.run_columns_for(leads)
        return Configuration(
            architecture=self._architecture,
            settings=deepcopy({name: getattr(self, name) for name in self._settings}),
            head="linear" if self.recipe == "plain" else "wind",
            n_members=self.n_members,
            roles=panel.roles,
            capacity=self._own_capacity(),
            n_sites=len(panel.sites),
            step=panel.grid.step,
            window_length=window_length,
            horizon=horizon,
            leads=tuple(leads.tolist()),
            mean_of_quantiles=self.recipe == "tuned",
        )

    def _recipe(self) -> Recipe:
        preset = RECIPES[self.recipe]
        return replace(
            preset, max_steps=self.max_steps, batch_size=self.batch_size, learning_rate=self.learning_rate
        )

    def _compute(self) -> Compute:
        # Fit refuses an absent device, so only a model loaded on another machine falls back.
        return Compute(resolve_device(self.device, fall_back=True), tuple(self.cuda_options))

    def _run_options(self) -> dict[str, Any]:
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        return {"seed": seed, "compute": self._compute(), "verbose": self.verbose}
