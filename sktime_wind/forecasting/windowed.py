"""Forecasters that read a window of the past: fit, update and predict."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd
import torch
from sktime.forecasting.base import ForecastingHorizon
from torch import nn

from ..backend.context import TREND_SPANS, autocorrelation, context_length
from ..backend.inference import forecast
from ..backend.quantiles import LEVELS
from ..backend.scaling import SUSTAINED
from ..backend.windows import Decomposition, Table, Windows
from ..checks import check_choice, check_integer
from ..networks.heads import Headed, LinearHead, WindHead
from ..timegrid import rows_per_day, time_of_day
from .base import BackendForecaster
from .columns import assign_roles, place, read_rows, require_forecasts, run_columns_for, run_leads
from .units import Units, learn_units, make_table, to_power

MAX_WINDOW = 4096
MAX_HORIZON = 10_000


class Shape(TypedDict):
    """What fit, or pretraining, settled about the network."""

    window_length: int
    horizon: int
    correlation: np.ndarray  # of power with its value at each lead


class WindowForecaster(BackendForecaster):
    """A subclass supplies `_body`, a network that turns a window into features."""

    _default_window = 48
    _auxiliary_weight = 0.0

    window_length: int | None
    known_future: Any
    recipe: str
    _shape: Shape

    def _body(self) -> nn.Module:
        """A module from `Inputs` to features and an auxiliary loss, with `n_features` set."""
        raise NotImplementedError

    def _decomposition(self) -> Decomposition | None:
        """How to get the modes that the body reads, if it reads any."""
        return None

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.window_length is not None:
            check_integer("window_length", self.window_length, 2, MAX_WINDOW)
        check_choice("recipe", self.recipe, ("tuned", "plain"))

    @property
    def _n_variables(self) -> int:
        return 1 + len(self._roles["measured"]) + len(self._roles["ahead"])

    @property
    def _n_weather(self) -> int:
        return len(self._roles["ahead"]) + len(self._roles["run_variables"])

    @property
    def _memory(self) -> int:
        """How many rows up to the cutoff a forecast can depend on."""
        decomposition = self._decomposition()
        # The window, the fading of a gap before it, and the reach of a decomposition before that.
        recent = 2 * self._shape["window_length"] + (decomposition.reach if decomposition else 0)
        return max(recent, context_length(rows_per_day(self._step))) + SUSTAINED

    def _build(self, member: int) -> nn.Module:
        body: Any = self._body()
        sizes = {"n_features": body.n_features, "n_weather": self._n_weather}
        if self.recipe == "plain":
            linear = LinearHead(**sizes, horizon=self._shape["horizon"], n_outputs=1 + len(LEVELS), width=12)
            return Headed(body, linear, 1.0)
        head = WindHead(
            **sizes,
            window_length=self._shape["window_length"],
            n_variables=self._n_variables,
            n_trends=len(TREND_SPANS),
            correlation=torch.tensor(self._shape["correlation"]),
            levels=torch.tensor(LEVELS),
            width=48,
            # The daily cycle shifts with the seasons, so every second member has only the recent one.
            use_clock=member % 2 == 0 or self._n_weather > 0,
        )
        return Headed(body, head, self._auxiliary_weight)

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> None:
        self._check_settings()
        self._roles = assign_roles(X, self.known_future, self.capacity)
        rows = np.arange(self._rows(self._cutoff)[0] + 1)
        values = self._read(y, X, rows)
        self._units = learn_units(values, self._roles, self.capacity)
        self._fit_networks(values, rows, None if fh is None else self._leads(fh))
        self._recent, self._recent_end = values[-self._memory :].copy(), int(rows[-1])
        self.window_length_, self.horizon_ = self._shape["window_length"], self._shape["horizon"]

    def _fit_networks(self, values: np.ndarray, rows: np.ndarray, leads: np.ndarray | None) -> None:
        self._fit_leads = self._settle_shape(leads, int((~np.isnan(values[:, 0])).sum()))
        table = self._table(values, rows, self._units)
        self._shape["correlation"] = autocorrelation([table.targets[:, 0]], self._shape["horizon"])
        self._keep(*self._train(self._windows([table]), self._fit_leads, [self._units]))

    def _settle_shape(self, leads: np.ndarray | None, n_rows: int) -> np.ndarray:
        """Choose the horizon and the window for this many measured rows; return the leads to train for."""
        if leads is None:
            leads = np.arange(1, max(1, min(np.clip(rows_per_day(self._step), 48, 288), n_rows // 2)) + 1)
            if self._roles["runs"]:
                leads = run_leads(self._roles)
        horizon = int(leads.max())
        check_integer("the largest lead of fh", horizon, 1, MAX_HORIZON)
        run_columns_for(self._roles, leads)
        window_length = self.window_length or int(np.clip((n_rows - horizon) // 4, 2, self._default_window))
        if n_rows < (needed := window_length + horizon + 1):
            raise ValueError(
                f"Training needs {needed} rows of measured power, for window_length={window_length} and "
                f"{horizon} leads, but y has {n_rows}. Give more history, or a shorter fh or window_length."
            )
        self._shape = Shape(window_length=window_length, horizon=horizon, correlation=np.zeros(horizon))
        return leads

    def _table(self, values: np.ndarray, rows: np.ndarray, units: Units, origin: Any = None) -> Table:
        clock = time_of_day(rows, self._origin if origin is None else origin, self._step)
        return make_table(values, self._roles, units, self._shape["horizon"], clock)

    def _windows(self, tables: list[Table]) -> Windows:
        sizes = self._shape["window_length"], self._shape["horizon"], rows_per_day(self._step)
        return Windows(tables, *sizes, self._device(), self._decomposition())

    def _merge(self, y: pd.DataFrame, X: pd.DataFrame | None, rows: np.ndarray) -> np.ndarray:
        """The values at these consecutive rows: as given where y or X has the stamp, else as remembered."""
        values = self._read(y, X, rows)
        remembered = np.arange(self._recent_end + 1 - len(self._recent), self._recent_end + 1)
        overlap = (remembered >= rows[0]) & (remembered <= rows[-1])
        for frame, columns in ((y, slice(1)), (X, slice(1, None))):
            if frame is not None and values[:, columns].size:
                kept = overlap & ~np.isin(remembered, self._rows(frame.index))
                values[remembered[kept] - rows[0], columns] = self._recent[kept, columns]
        return values

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> None:
        given = self._rows(y.index)
        cutoff = int(given.max())
        n_new = cutoff - max(self._recent_end, int(given.min()) - 1) if update_params else 0
        reach = self._memory + (n_new + self._shape["horizon"] if n_new > 0 else 0)
        rows = np.arange(cutoff + 1 - reach, cutoff + 1)
        values = self._merge(y, X, rows)
        if n_new > 0:
            windows = self._windows([self._table(values, rows, self._units)])
            self._fine_tune(windows, self._fit_leads, [self._units], n_new)
        self._recent, self._recent_end = values[-self._memory :].copy(), cutoff

    def _check_leads(self, leads: np.ndarray) -> None:
        if leads.max() > self._shape["horizon"]:
            raise ValueError(
                f"fh asks for lead {leads.max()}, but this forecaster was trained for leads up to "
                f"{self._shape['horizon']}. Pass the longest horizon that you need as fh to fit."
            )
        run_columns_for(self._roles, leads)

    def _forecast(
        self, leads: np.ndarray, X: pd.DataFrame | None, alpha: list[float] | None
    ) -> tuple[pd.Index, np.ndarray]:
        self._check_leads(leads)
        roles, index = self._roles, self._stamps_ahead(leads)
        future = np.full((leads.max(), self._recent.shape[1]), np.nan)
        if known := [*roles["ahead"], *roles["capacity"]]:
            ahead = read_rows(X, known, self._recent_end + leads, self._origin, self._step)
            require_forecasts(ahead, known, index)
            future[np.ix_(leads - 1, place(roles, known))] = ahead
        if runs := run_columns_for(roles, leads):
            require_forecasts(self._recent[-1:, place(roles, runs)], runs, self._cutoff)
        rows = np.arange(1 - len(self._recent), len(future) + 1) + self._recent_end
        cutoff = np.array([len(self._recent) - 1])
        mean, quantiles = self._forecast_from(np.vstack([self._recent, future]), rows, cutoff, leads, alpha)
        return index, mean.T if quantiles is None else quantiles[0]

    def _forecast_from(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        alpha: list[float] | None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The mean [cutoff, lead] and quantiles, with `cutoffs` as places in `values`. The one path."""
        windows = self._windows([self._table(values, rows, self._units)])
        n_outputs = 1 if alpha is None else 1 + len(LEVELS)
        outputs = forecast(self._networks(), windows, cutoffs, leads, n_outputs)[:, :, 0]
        available = values[:, place(self._roles, self._roles["capacity"])][cutoffs[:, None] + leads]
        return to_power(outputs, self._units, available, self._spread, alpha)
