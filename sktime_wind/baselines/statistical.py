"""Baselines that read no measurement but power: persistence and ARIMA."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from ..checks import check_integer, name_list
from ..data.panel import Panel
from ..data.roles import Roles
from ..schema import Schema
from .base import Rule, WindowBaseline, WindowModel, changes_at
from .quiet import import_quietly
from .windows import TrailingWindows


@dataclass(frozen=True)
class Persistence(Rule):
    """The window's last power."""

    schema = Schema("persistence", "")

    def power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return np.repeat(windows.past(ends)[:, -1], len(leads), axis=1)


class PersistenceBaseline(WindowBaseline):
    """Forecasts the last measured power at every lead.

    Parameters
    ----------
    window_length : int, default=96
        How many rows back to look for a measurement.
    capacity : float, optional
        Upper limit of the forecast.
    known_future : tuple of str, default=()
        Not read. It is taken so that one set of settings serves every baseline.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.baselines import PersistenceBaseline
    >>> PersistenceBaseline().fit(pd.Series([3.0, 5.0, None])).predict([1, 2]).tolist()
    [5.0, 5.0]
    """

    _tags = {"capability:exogenous": False}
    _learns_each_lead = False
    _reads_clock = False
    _test_params = [{}, {"window_length": 2}]

    def __init__(
        self, window_length: int = 96, capacity: float | None = None, known_future: Sequence[str] = ()
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> WindowModel:
        # Unscaled, so the forecast is the measurement to the last digit; and a new low is repeated too.
        return replace(super()._learn(panel, leads), centre=np.zeros(1), scale=np.ones(1), floor=-np.inf)

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> Rule:
        return Persistence()


@dataclass(frozen=True, eq=False)
class Arima(Rule):
    """ARIMA's forecast, which is affine in the window, and any regression on the weather that corrects it."""

    coefficients: np.ndarray  # [time, lead]
    intercepts: np.ndarray  # [lead]
    corrections: dict[int, np.ndarray]  # by lead: the weights of 1, the forecast, and the weather

    schema = Schema("arima", "coefficients intercepts corrections")

    def power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        alone = (windows.past(ends)[..., 0] @ self.coefficients + self.intercepts)[:, leads - 1]
        if not self.corrections:
            return alone
        table = np.dstack([np.ones_like(alone), alone, windows.bent_weather(ends[:, None], leads)])
        return alone + np.einsum("wlk,lk->wl", table, [self.corrections[lead] for lead in leads])


def _check_order(name: str, order: Any) -> None:
    if not isinstance(order, tuple | list) or len(order) != 3:
        raise TypeError(f"{name} must be three integers (p, d, q), not {order!r}.")
    for term in order:
        check_integer(f"Each term of {name}", term, 0, 100)


class ARIMABaseline(WindowBaseline):
    """statsmodels' ARIMA, fitted by maximum likelihood and filtered over the trailing window.

    Parameters
    ----------
    order : tuple of int, default=(3, 0, 1)
        Autoregressive order, differences and moving-average order. Without differencing there is a
        constant, and forecasts decay to the mean, as bounded power does.
    window_length : int, default=96
        Rows that a forecast is conditioned on.
    capacity : float, optional
        Upper limit of the forecast.
    known_future : tuple of str, default=()
        Columns of X, or variables of its weather runs, that are forecasts. For each lead, a regression on
        them then corrects ARIMA's forecast.

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import ARIMABaseline
    >>> y, _ = make_wind_farm(n_rows=300)
    >>> ARIMABaseline(order=(1, 0, 0), window_length=8).fit(y, fh=[1, 2]).predict().shape
    (2,)
    """

    _tags = {"capability:exogenous": False}
    _constraints = {**WindowBaseline._constraints, "order": _check_order}
    _reads_clock = False
    _test_params = [{"order": (1, 0, 0), "window_length": 1}, {"order": (0, 1, 0), "window_length": 2}]

    def __init__(
        self,
        order: tuple[int, int, int] = (3, 0, 1),
        window_length: int = 96,
        capacity: float | None = None,
        known_future: Sequence[str] = (),
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def __dynamic_tags__(self) -> None:
        if name_list("known_future", self.known_future):
            self.set_tags(**{"capability:exogenous": True})

    def _roles(self, columns: list[Any]) -> Roles:
        return replace(super()._roles(columns), measured=())

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> Rule:
        arima = import_quietly("statsmodels.tsa.arima.model").ARIMA
        with warnings.catch_warnings():
            # These are about the optimiser's starting point, not its result.
            warnings.filterwarnings("ignore", ".*starting")
            model = arima(windows.values[:, 0], order=self.order)
            # statsmodels' 50 iterations are too few near a unit root, where power lies.
            parameters = model.fit(return_params=True, method_kwargs={"maxiter": 300})
        # The forecast is affine in the window, so filtering a basis once gives every later forecast.
        basis = np.eye(windows.length + 1, windows.length, -1)
        responses = np.array(
            [
                arima(row, order=self.order).filter(parameters, cov_type="none").forecast(windows.horizon)
                for row in basis
            ]
        )
        alone = Arima(responses[1:] - responses[0], responses[0], {})
        if not windows.n_weather:
            return alone
        ends, corrections = windows.training_ends(), {}
        for lead, forecast in zip(leads.tolist(), alone.power(windows, ends, leads).T, strict=True):
            errors = changes_at(windows, ends, lead, start=forecast)
            table, seen = np.column_stack([forecast, windows.bent_weather(ends, lead)]), ~np.isnan(errors)
            ridge = Ridge().fit(table[seen], errors[seen])
            corrections[lead] = np.r_[ridge.intercept_, ridge.coef_]
        return replace(alone, corrections=corrections)
