"""WeatherToPowerForecaster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import MAX_LEAD, integer
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..training.recipe import Recipe
from .neural import NeuralForecaster
from .parameter_docs import with_shared_docs
from .state import FittedState

_SETTINGS = {"width": integer(1, 1024), "n_layers": integer(1, 64)}
_SEGMENT = 32  # rows in a training window; the convolutions then serve any horizon
_ROWS_PER_STEP = 16  # of history, for the default number of training steps
_FEWEST_ROWS = 4


@with_shared_docs
class WeatherToPowerForecaster(NeuralForecaster):
    """Bi-TGCN over weather forecasts alone, for any horizon and with no need for recent power.

    It reads the columns that `known_future` names and those of `align_runs`, and no other. With no X it
    forecasts from the time of day. On a panel (site, time) it trains one network for all sites, each of
    which can read the others' weather; all sites share the latest cutoff.

    Parameters
    ----------
    width : int
        Channels of the convolutions.
    n_layers : int
        Bi-TGCN layers. Each reads four more steps of weather to either side.
    {training}
    known_future : tuple of str or "all", default=()
        Columns of X that are weather forecasts. An X with no forecast in it is refused.

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from sktime_wind import WeatherToPowerForecaster, make_wind_farm
    >>> y, X = make_wind_farm(600)
    >>> model = WeatherToPowerForecaster(known_future=("nwp_speed", "nwp_direction"), max_steps=10)
    >>> model = model.fit(y[:400], X=X[:400])
    >>> len(model.predict(fh=range(1, 201), X=X[400:]))
    200
    """

    _architecture = "weather_to_power"
    _settings = _SETTINGS

    reads_recent_power = False  # tells backtest that a forecast which ignores `update` is not stale
    _tiny = {"width": 4, "n_members": 1, "max_steps": 1, "batch_size": 2, "known_future": "all"}
    _test_params = [_tiny, _tiny | {"width": 3, "n_members": 2}]

    def __init__(
        self,
        capacity: Capacity = None,
        width: int = 32,
        n_layers: int = 1,
        n_members: int = 2,
        max_steps: int | None = None,
        batch_size: int = 12,
        learning_rate: float = 6e-3,
        device: str = "auto",
        random_state: int | None = None,
        verbose: bool = True,
        known_future: Sequence[str] = (),
        limit: str | None = None,
        cut_out: float | None = 25.0,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _roles(self, columns: list[Any]) -> Roles:
        roles = super()._roles(columns)
        if roles.measured and not roles.n_weather:
            raise ValueError(
                f"This forecaster reads only weather forecasts, and none of {list(roles.measured)} is "
                'declared one. Name them in known_future=, or pass known_future="all" if all are.'
            )
        return replace(roles, measured=())

    def _separates(self) -> tuple[bool, bool]:
        return False, True

    def _fit(self, y: Any, X: Any, fh: Any) -> None:
        super()._fit(y, X, fh)
        if isinstance(self._fitted, FittedState):
            self._hold(replace(self._fitted, layout=self._fitted.layout.sorted()))

    def _shape(self, panel: Panel, leads: np.ndarray | None) -> tuple[int, int, np.ndarray]:
        if (n_rows := panel.n_measured.max()) < _FEWEST_ROWS:
            raise ValueError(f"Training needs {_FEWEST_ROWS} rows of measured power, but y has {n_rows}.")
        leads = panel.roles.run_leads if panel.roles.runs else np.arange(1, _SEGMENT + 1)
        return 0, int(leads.max()), leads

    def _recipe(self) -> Recipe:
        # It has no past to disturb and no head to train alone, and it convolves along every lead.
        return replace(
            super()._recipe(),
            rows_per_step=_ROWS_PER_STEP,
            is_quick=False,
            augmentation=None,
            steps_for_each_body_step=1,
            leads_per_step=MAX_LEAD,
            leads_per_step_with_weather=MAX_LEAD,
        )
