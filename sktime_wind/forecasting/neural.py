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
from ..data.roles import Roles
from ..data.sites import Capacity
from ..data.timegrid import rows_per_day
from ..model.calibration import Calibration
from ..model.configuration import Configuration
from ..model.devices import CUDA_OPTIONS, Compute, resolve_device
from ..model.forecast import Forecast
from ..model.wind_model import WindModel
from ..sktime_patches import ANY_FRAME
from ..training.recipe import RECIPES, Recipe
from ..training.train import fine_tune, train
from .base import PanelForecaster

MAX_WINDOW = 4096
MAX_HORIZON = 10_000
_DEFAULT_HORIZONS = (48, 288)  # a day's rows, within these limits
_WINDOWS_IN_A_HISTORY = 4  # the default window shrinks until this many fit
_FEWEST_ROWS_TO_JOIN = 100  # which show a site's size


def _check_capacity(name: str, capacity: Any) -> None:
    if isinstance(capacity, Mapping):
        for site, value in capacity.items():
            POSITIVE(f"{name}[{site!r}]", value)
    elif not isinstance(capacity, str | None):
        POSITIVE(name, capacity)


class NeuralForecaster(PanelForecaster):
    """Holds a `WindModel`, its `Calibration` and the recent `Panel`. A subclass names its architecture."""

    _tags = {
        "y_inner_mtype": ANY_FRAME,
        "X_inner_mtype": ANY_FRAME,
        "capability:multivariate": True,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }
    # With these, sktime fits a forecaster for each series.
    _per_site_tags = {
        "y_inner_mtype": "pd.DataFrame",
        "X_inner_mtype": "pd.DataFrame",
        "capability:multivariate": False,
    }
    _constraints = {
        "window_length": optional(integer(2, MAX_WINDOW)),
        "capacity": _check_capacity,
        "per_site": BOOLEAN,
        "recipe": one_of(*RECIPES),
        "n_members": integer(1, 100),
        "max_steps": optional(integer(1, 10_000_000)),
        "batch_size": integer(1, 65_536),
        "learning_rate": POSITIVE,
        "device": lambda _, value: resolve_device(value),
        "cuda_options": tuple_of(one_of(*CUDA_OPTIONS)),
        "random_state": optional(integer(0)),
        "verbose": BOOLEAN,
    }
    _architecture: str  # a key of `ARCHITECTURES`
    _settings: Mapping[str, Constraint]  # the parameters that it takes
    _default_window: int

    window_length: int | None
    known_future: Any
    capacity: Capacity
    per_site = False
    recipe = "tuned"
    n_members: int
    max_steps: int | None
    batch_size: int
    learning_rate: float
    device: str
    cuda_options: Sequence[str]
    random_state: int | None
    verbose: bool

    _model: WindModel
    _calibration: Calibration

    def __post_init__(self) -> None:
        if self.per_site:
            self.set_tags(**self._per_site_tags)

    @property
    def trained_until_(self) -> Any:
        """The last stamp whose power the networks may have learned."""
        return self._model.trained_until

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), {**self._constraints, **self._settings})

    def _assign_roles(self, columns: list[Any]) -> Roles:
        # Sorted, so that the order of the columns cannot matter.
        return Roles.assign(sorted(columns, key=str), self.known_future, self.capacity)

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> None:
        configuration = self._configure(panel, leads)
        trained = train(panel, configuration, self._recipe(), self._start(), **self._run_options())
        self._model, self._calibration, self.history_, self.n_skipped_ = trained
        if configuration.has_past:
            self.window_length_, self.horizon_ = configuration.window_length, configuration.horizon

    def _relearn(self, panel: Panel, n_new: int) -> None:
        if n_new:
            self._model = fine_tune(self._model, panel, n_new, self._recipe(), self._compute())

    def _takes_new_sites(self) -> bool:
        return self._model.fleet is not None

    def _admit(self, newcomers: Panel, recent: Panel) -> None:
        needed = max(self._model.configuration.window_length, _FEWEST_ROWS_TO_JOIN)
        for site, n_rows in zip(newcomers.sites, newcomers.n_measured, strict=True):
            if n_rows < needed:
                raise ValueError(
                    f"y has the site {site!r}, which fit did not see. Correct the name if it is mistyped. "
                    f"To join the fleet it needs {needed} rows of power in one update, and it has {n_rows}."
                )
        self._model = self._model.joined(newcomers, recent)

    def _memory(self, n_new: int = 0) -> int:
        configuration = self._model.configuration
        # The first new row is a target of the cutoffs up to one horizon before it.
        earlier_cutoffs = configuration.horizon if n_new and configuration.has_past else 0
        return self._model.memory + earlier_cutoffs + n_new

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        configuration = self._model.configuration
        if configuration.has_past and leads.max() > configuration.horizon:
            raise ValueError(
                f"fh asks for lead {leads.max()}, but this forecaster was trained for leads up to "
                f"{configuration.horizon}. Pass the longest horizon that you need as fh to fit."
            )
        return self._model.reach(leads)

    def _forecast(
        self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Forecast:
        forecast = self._model.forecast(panel, cutoffs, leads, self._compute(), with_quantiles)
        return self._calibration.apply(forecast) if with_quantiles else forecast

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        return self._quantile_frame(fh, X, alpha)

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
            capacity=dict(self.capacity) if isinstance(self.capacity, Mapping) else self.capacity,
            n_sites=len(panel.sites),
            step=panel.grid.step,
            window_length=window_length,
            horizon=horizon,
            leads=tuple(leads.tolist()),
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
