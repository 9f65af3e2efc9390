"""Baselines that read no measurement but power: persistence and ARIMA."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from ..checks import check_integer, name_list
from ..data.roles import Roles
from .base import WindowBaseline, changes_at
from .quiet import import_quietly
from .windows import TrailingWindows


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

    def __init__(
        self, window_length: int = 96, capacity: float | None = None, known_future: Sequence[str] = ()
    ) -> None:
        self.window_length = window_length
        self.capacity = capacity
        self.known_future = known_future
        super().__init__()

    def _needs_ceiling(self) -> bool:
        return False  # a new high is repeated as it is

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> None:
        # Unscaled, so the forecast is the measurement to the last digit; and a new low is repeated too.
        self._centre, self._scale, self._floor = np.zeros(1), np.ones(1), -np.inf

    def _power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return np.repeat(windows.past(ends)[:, -1], len(leads), axis=1)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's estimator checks."""
        return [{}, {"window_length": 2}]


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

    def __init__(
        self,
        order: tuple[int, int, int] = (3, 0, 1),
        window_length: int = 96,
        capacity: float | None = None,
        known_future: Sequence[str] = (),
    ) -> None:
        self.order = order
        self.window_length = window_length
        self.capacity = capacity
        self.known_future = known_future
        super().__init__()

    def __dynamic_tags__(self) -> None:
        if name_list("known_future", self.known_future):
            self.set_tags(**{"capability:exogenous": True})

    def _assign_roles(self, columns: list[Any]) -> Roles:
        return replace(super()._assign_roles(columns), measured=())

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> None:
        arima = import_quietly("statsmodels.tsa.arima.model").ARIMA
        with warnings.catch_warnings():
            # These are about the optimiser's starting point, not its result.
            warnings.filterwarnings("ignore", ".*starting")
            model = arima(windows.values[:, 0], order=self.order)
            # statsmodels' 50 iterations are too few near a unit root, where power lies.
            self.params_ = model.fit(return_params=True, method_kwargs={"maxiter": 300})
        # The forecast is affine in the window, so filtering a basis once gives every later forecast.
        basis = np.eye(windows.length + 1, windows.length, -1)
        responses = np.array(
            [
                arima(row, order=self.order).filter(self.params_, cov_type="none").forecast(self.horizon_)
                for row in basis
            ]
        )
        self.intercept_, self.coef_ = responses[0], responses[1:] - responses[0]
        if windows.n_weather:
            self._learn_correction(windows, leads)

    def _learn_correction(self, windows: TrailingWindows, leads: np.ndarray) -> None:
        """For each lead, a regression of ARIMA's error on its forecast and the weather's."""
        ends = windows.training_ends()
        alone, weights = self._arima(windows, ends), {}
        for lead in leads.tolist():
            errors = changes_at(windows, ends, lead, start=alone[:, lead - 1])
            table, seen = (
                np.column_stack([alone[:, lead - 1], windows.bent_weather(ends, lead)]),
                ~np.isnan(errors),
            )
            model = Ridge().fit(table[seen], errors[seen])
            weights[lead] = np.r_[model.intercept_, model.coef_]
        self._corrections = weights

    def _arima(self, windows: TrailingWindows, ends: np.ndarray) -> np.ndarray:
        return windows.past(ends)[..., 0] @ self.coef_ + self.intercept_

    def _power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        alone = self._arima(windows, ends)[:, leads - 1]
        if not windows.n_weather:
            return alone
        table = np.dstack([np.ones_like(alone), alone, windows.bent_weather(ends[:, None], leads)])
        return alone + np.einsum("wlk,lk->wl", table, [self._corrections[lead] for lead in leads])

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's estimator checks."""
        return [{"order": (1, 0, 0), "window_length": 1}, {"order": (0, 1, 0), "window_length": 2}]
