"""The adapter under every forecaster that holds a `WindModel`, however it came by it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..checks import POSITIVE, Constraint, instance_of, integer, optional
from ..data.history import History, News
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..model.devices import CPU, Compute
from ..model.forecast import Forecast
from ..model.probing import probed
from ..model.wind_model import WindModel
from ..sktime_patches import ANY_FRAME
from .distribution import DistributionForecaster

MAX_HORIZON = 10_000
_FEWEST_ROWS_TO_JOIN = 100  # which show a site's size


def _check_capacity(name: str, capacity: Any) -> None:
    if isinstance(capacity, Mapping):
        for site, value in capacity.items():
            POSITIVE(f"{name}[{site!r}]", value)
    elif not isinstance(capacity, str | None):
        POSITIVE(name, capacity)


class ModelForecaster(DistributionForecaster):
    """Forecasts by its model, and keeps its `Calibration` up to date. A subclass makes the model."""

    _tags = {
        "y_inner_mtype": ANY_FRAME,
        "X_inner_mtype": ANY_FRAME,
        "capability:multivariate": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }
    _constraints: Mapping[str, Constraint] = {
        "capacity": _check_capacity,
        "limit": optional(instance_of(str)),
        "random_state": optional(integer(0)),
    }

    known_future: Any = ()
    capacity: Capacity
    limit: str | None
    random_state: int | None

    _model: WindModel

    @property
    def trained_until_(self) -> Any:
        """The last stamp whose power the model may have learned from."""
        return self._model.trained_until

    def _assign_roles(self, columns: list[Any]) -> Roles:
        # Sorted, so that the order of the columns cannot matter.
        return Roles.assign(sorted(columns, key=str), self.known_future, self.capacity, self.limit)

    def _observe(self, panel: Panel, news: News) -> None:
        first = max(news.first_changed, news.first_new - self._model.week)
        self._calibration = probed(self._calibration, self._model, panel, first, news.cutoff, self._compute())

    def _keep(self, history: History) -> None:
        super()._keep(history)
        self._calibration = self._calibration.trimmed()

    def _admit(self, newcomers: Panel, recent: Panel, is_new: np.ndarray) -> None:
        needed = max(self._model.configuration.window_length, _FEWEST_ROWS_TO_JOIN)
        for site, n_rows in zip(newcomers.sites, newcomers.n_measured, strict=True):
            if n_rows < needed:
                raise ValueError(
                    f"y has the site {site!r}, which fit did not see. Correct the name if it is mistyped. "
                    f"To join the fleet it needs {needed} rows of power in one update, and it has {n_rows}."
                )
        self._model = self._model.joined(newcomers, recent, is_new)
        self._calibration = self._calibration.joined(is_new)

    def _memory(self, n_new: int = 0) -> int:
        model, configuration = self._model, self._model.configuration
        # A row of the last week, or a new one, is a target of the cutoffs up to one horizon before it.
        cutoffs = model.reach(np.array([configuration.horizon])) + model.week + n_new
        return max(model.memory, configuration.rows_in_a_day + 1) + cutoffs

    def _forecast(
        self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Forecast:
        # The mean under a limit depends on how much of the distribution the limit cuts off.
        with_quantiles = with_quantiles or bool(panel.roles.limit)
        forecast = self._model.forecast(panel, cutoffs, leads, self._compute(), with_quantiles)
        return self._calibration.apply(forecast, cutoffs, leads) if with_quantiles else forecast

    def _compute(self) -> Compute:
        return CPU

    def _own_capacity(self) -> Capacity:
        """The capacity, safe from later changes to the user's mapping."""
        return dict(self.capacity) if isinstance(self.capacity, Mapping) else self.capacity
