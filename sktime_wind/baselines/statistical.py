"""Baselines that read power alone: persistence and ARIMA."""

import warnings
from typing import Any

import numpy as np

from ..checks import check_integer
from ..saving import public
from .base import WindowBaseline
from .quiet import import_quietly
from .windows import Windows


@public("sktime_wind.baselines")
class PersistenceBaseline(WindowBaseline):
    """Forecasts the last measured power at every lead.

    Parameters
    ----------
    window_length : int, default=96
        How many rows back to look for a measurement.
    capacity : float, optional
        Upper limit of the forecast.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.baselines import PersistenceBaseline
    >>> PersistenceBaseline().fit(pd.Series([3.0, 5.0, None])).predict([1, 2]).tolist()
    [5.0, 5.0]
    """

    _tags = {"capability:exogenous": False}
    _learns_each_lead = False

    def __init__(self, window_length: int = 96, capacity: float | None = None) -> None:
        self.window_length = window_length
        self.capacity = capacity
        super().__init__()

    def _learn(self, windows: Windows) -> None:
        # Unscaled, so the forecast is the measurement to the last digit; and a new low is repeated too.
        self._centre, self._scale, self._floor = np.zeros(1), np.ones(1), -np.inf

    def _forecast(self, past: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return np.repeat(past[:, -1], len(leads), axis=1)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's estimator checks."""
        return [{}, {"window_length": 2}]


@public("sktime_wind.baselines")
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

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import ARIMABaseline
    >>> y, _ = make_wind_farm(n_rows=300)
    >>> ARIMABaseline(order=(1, 0, 0), window_length=8).fit(y, fh=[1, 2]).predict().shape
    (2,)
    """

    _tags = {"capability:exogenous": False}

    def __init__(
        self, order: tuple[int, int, int] = (3, 0, 1), window_length: int = 96, capacity: float | None = None
    ) -> None:
        self.order = order
        self.window_length = window_length
        self.capacity = capacity
        super().__init__()

    def _learn(self, windows: Windows) -> None:
        if not isinstance(self.order, tuple | list) or len(self.order) != 3:
            raise TypeError(f"order must be three integers (p, d, q), not {self.order!r}.")
        for term in self.order:
            check_integer("Each term of order", term, 0, 100)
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

    def _forecast(self, past: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return (past[..., 0] @ self.coef_ + self.intercept_)[:, leads - 1]

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's estimator checks."""
        return [{"order": (1, 0, 0), "window_length": 1}, {"order": (0, 1, 0), "window_length": 2}]
