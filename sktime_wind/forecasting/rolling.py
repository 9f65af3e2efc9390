"""Forecasts from many cutoffs in one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sktime.datatypes import convert_to
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.validation.forecasting import check_alpha

from ..timegrid import stamps
from .windowed import WindowForecaster

_BLOCK = 50_000  # cutoffs at a time, which bounds the working memory


class RollingForecaster(WindowForecaster):
    """Adds the batched path that `backtest` and `update_predict` take."""

    def predict_rolling(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        alpha: Sequence[float] | None = None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Forecast from each cutoff as `update` without fine-tuning, then `predict`, would.

        The forecaster is not changed. Prefer `backtest`, which also refuses cutoffs in the training rows.

        Parameters
        ----------
        y, X : pd.Series and pd.DataFrame or None
            The series. Each forecast reads only what was known at its cutoff.
        cutoffs : pd.Index
            The last observed stamp of each forecast.
        leads : sequence of int
        alpha : sequence of float, optional
            Levels of the quantiles.

        Returns
        -------
        mean : np.ndarray [cutoff, lead]
            A row is NaN where a weather forecast that it needs is missing.
        quantiles : np.ndarray [cutoff, lead, alpha] or None
        """
        self.check_is_fitted()
        frame, steps, origins = pd.DataFrame(y), np.asarray(leads, np.int64), self._rows(pd.Index(cutoffs))
        if self._is_vectorized or frame.shape[1] > 1:
            raise ValueError("predict_rolling takes one series, on a forecaster that was fitted to one.")
        if not len(steps) or steps.min() < 1 or (steps != leads).any():
            raise ValueError(f"leads must be positive integers, not {leads!r}.")
        self._check_leads(steps)
        levels = None if alpha is None else check_alpha(list(alpha), name="alpha")
        forecasts = np.empty((len(origins), len(steps), 1 + len(levels or ())))
        for block in np.unique(origins // _BLOCK):
            chosen = np.flatnonzero(origins // _BLOCK == block)
            rows = np.arange(
                origins[chosen].min() + 1 - self._memory, origins[chosen].max() + steps.max() + 1
            )
            values = self._merge(frame, X, rows)
            mean, quantiles = self._forecast_from(values, rows, origins[chosen] - rows[0], steps, levels)
            forecasts[chosen, :, 0] = mean
            if quantiles is not None:
                forecasts[chosen, :, 1:] = quantiles
        forecasts[np.isnan(forecasts[..., 0]).any(1)] = np.nan
        return forecasts[..., 0], None if alpha is None else forecasts[..., 1:]

    def _predict_moving_cutoff(
        self,
        y: pd.DataFrame,
        cv: Any,
        X: Any = None,
        update_params: bool = True,
        reset_forecaster: bool = True,
    ) -> pd.Series | pd.DataFrame:
        fh: ForecastingHorizon = cv.get_fh()
        batched = not (update_params or self._is_vectorized) and fh.is_relative
        spans = [(train[0], train[-1]) if len(train) else None for train, _ in cv.split(y)] if batched else []
        if not spans or None in spans or not (np.diff(spans, axis=0) >= [0, 1]).all():  # type: ignore[arg-type]
            return super()._predict_moving_cutoff(y, cv, X, update_params, reset_forecaster)

        starts, ends = np.array(spans).T
        # Rows between two windows are never handed to `update`.
        window = np.searchsorted(ends, np.arange(len(y))).clip(max=len(ends) - 1)
        seen = y[(np.arange(len(y)) >= starts[window]) & (np.arange(len(y)) <= ends[-1])]
        cutoffs, leads = y.index[ends], self._leads(fh)
        mean, _ = self.predict_rolling(seen, X, cutoffs, leads)
        if (unusable := np.isnan(mean[:, 0])).any():
            raise ValueError(
                f"X lacks a value that the forecast from {cutoffs[unusable][0]} needs ahead. "
                "Complete it, or use backtest, which skips and counts such cutoffs."
            )
        targets = self._rows(cutoffs)[:, None] + leads
        rows, slots = np.unique(targets, return_inverse=True)
        index = stamps(rows, self._origin, self._step).rename(y.index.name)
        if not reset_forecaster:
            self._update_y_X(seen, X)
            self._update(seen, X, update_params=False)
        names, mtype = self._get_columns("predict"), self._y_metadata["mtype"]
        if len(leads) == 1:
            series = pd.DataFrame(mean, index, names)
            return convert_to(series, mtype, store=self._converter_store_y, store_behaviour="freeze")
        dense = np.full((len(rows), len(cutoffs)), np.nan)
        dense[slots.reshape(targets.shape), np.arange(len(cutoffs))[:, None]] = mean
        columns = pd.Index(list(cutoffs))
        return pd.DataFrame(
            dense,
            index,
            columns if mtype == "pd.Series" else pd.MultiIndex.from_product([columns, names]),
            copy=False,
        )
