"""History replayed to a forecaster through sktime's public calls, never past the cutoff."""

from collections.abc import Hashable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ..data.run_columns import parse_run_column
from ..sktime_patches import as_a_loop
from .chains import Chain, Forecasts
from .inputs import rows_of
from .parts import follows_update, ignores_recent_power, part_without_update, rows_read_ahead


class Replay:
    """Hands a forecaster what it could have had at a cutoff. Cutoffs are rows of the regular `y`."""

    def __init__(
        self,
        forecaster: BaseForecaster,
        y: pd.Series,
        X: pd.DataFrame | None,
        leads: np.ndarray,
        alpha: list[float] | None,
    ) -> None:
        self.leads, self.alpha = leads, alpha
        self.observed_y = y
        self.observed_X = X if forecaster.get_tag("capability:exogenous") else None
        self.takes_gaps = forecaster.get_tag("capability:missing_values")
        self.y, self.X = y, self.observed_X
        if not self.takes_gaps:
            self.y, self.X = y.ffill(), None if self.X is None else self.X.ffill()

    def fit(self, template: BaseForecaster, cutoff: int) -> BaseForecaster:
        """A clone fitted on the rows up to the cutoff."""
        y, X = self._rows(0, cutoff)
        if not self.takes_gaps:
            y, X = self._rows(self._first_complete_row(y, X), cutoff)
        return template.clone().fit(y, X=X, fh=self.leads.tolist())

    def batch(self, chain: Chain, cutoffs: np.ndarray, known: list[Hashable]) -> Forecasts:
        """Forecasts by `predict_rolling`, which answers for reading nothing after each cutoff."""
        y, X, stamps = self.observed_y, self.observed_X, self.y.index[cutoffs]
        if not chain.steps:
            return chain.predict_rolling(y, X, stamps, self.leads, self.alpha)
        # As in a loop, the steps are given only the rows that they have not seen.
        new = slice(self.cutoff_row(chain.forecaster) + 1, None)
        y, X = y.iloc[new], None if X is None else X.iloc[new]
        mean, quantiles = chain.predict_rolling(y, X, stamps, self.leads, self.alpha)
        return np.where(self._has_weather(cutoffs, known)[:, None], mean, np.nan), quantiles

    def loop(self, fitted: BaseForecaster, cutoffs: np.ndarray, known: list[Hashable]) -> Forecasts:
        """Forecasts by `update` and `predict`, on a copy. A cutoff with no weather forecast is NaN."""
        mean = np.full((len(cutoffs), len(self.leads)), np.nan)
        quantiles = np.full((*mean.shape, len(self.alpha or ())), np.nan)
        forecaster, seen = deepcopy(fitted), self.cutoff_row(fitted)
        latest = None if self.X is None else self.X.iloc[: cutoffs[-1] + 1].ffill()
        reach = rows_read_ahead(fitted, self.leads)
        for i in np.flatnonzero(self._has_weather(cutoffs, known)):
            cutoff = cutoffs[i]
            try:
                if cutoff > seen:
                    as_a_loop(forecaster.update, *self._rows(seen + 1, cutoff), update_params=False)
                    seen = cutoff
                ahead = self._ahead(latest, cutoff, reach, known)
                mean[i], quantiles[i] = self._forecast(forecaster, cutoff, ahead)
            except Exception as error:
                error.add_note(f"The backtest of {type(fitted).__name__} was at {self.y.index[cutoff]}.")
                raise
        return mean, quantiles if self.alpha else None

    def stale_part(self, fitted: BaseForecaster, cutoffs: np.ndarray, known: list[Hashable]) -> Any:
        """The part, if any, that would not follow `update` over these cutoffs."""
        seen = self.cutoff_row(fitted)
        later = cutoffs[(cutoffs > seen) & self._has_weather(cutoffs, known)]
        if len(later) == 0:
            return None
        if (part := part_without_update(fitted)) is not None:
            return part
        if follows_update(fitted) or ignores_recent_power(fitted):
            return None
        low, high = self.y.iloc[: later[0] + 1].agg(["min", "max"])
        # Having an `_update` proves nothing: see whether a calm and a gale leave the same forecast.
        forecasts = []
        for level in (low, high if high > low else low + 1):
            steady = pd.Series(level, self.y.index, name=self.y.name)
            probe = Replay(fitted, steady, self.observed_X, self.leads, None)
            forecasts.append(probe.loop(fitted, later[-1:], known)[0])
        return fitted if np.array_equal(forecasts[0], forecasts[1]) else None

    def cutoff_row(self, fitted: BaseForecaster) -> int:
        """The last row that a fitted forecaster has been given."""
        return int(rows_of(fitted.cutoff, self.y.index)[0])

    def _forecast(self, forecaster: BaseForecaster, cutoff: int, X: pd.DataFrame | None) -> tuple[Any, Any]:
        fh = self.leads.tolist()
        try:
            mean = forecaster.predict(fh, X)
        except ValueError:
            # Deep in an outage of the meter, a forecaster may rightly decline.
            if self.takes_gaps and np.isnan(self.y.iloc[cutoff]):
                return np.nan, np.nan
            raise
        levels = (
            self._values(forecaster.predict_quantiles(fh, X, self.alpha), cutoff) if self.alpha else np.nan
        )
        return self._values(mean, cutoff)[:, 0], levels

    def _rows(self, first: int, last: int) -> tuple[pd.Series, pd.DataFrame | None]:
        # Copies, since a view would keep the later rows within the forecaster's reach.
        rows = slice(first, last + 1)
        return self.y.iloc[rows].copy(), None if self.X is None else self.X.iloc[rows].copy()

    def _ahead(
        self, latest: pd.DataFrame | None, cutoff: int, reach: int, known: list[Hashable]
    ) -> pd.DataFrame | None:
        """X over the horizon, with each measured column held at its last value."""
        if latest is None or self.X is None:
            return None
        future = self.X.iloc[cutoff + 1 : cutoff + 1 + reach]
        ahead = latest.take(np.full(len(future), cutoff)).set_axis(future.index)
        for name in known:
            ahead[name] = future[name].copy()
        return ahead

    def _has_weather(self, cutoffs: np.ndarray, known: list[Hashable]) -> np.ndarray:
        X = self.observed_X
        if X is None:
            return np.ones(len(cutoffs), bool)
        runs = [name for name in X.columns if (run := parse_run_column(name)) and run[1] in self.leads]
        has_known, has_runs = (X[names].notna().all(axis=1).to_numpy() for names in (known, runs))
        return has_known[cutoffs[:, None] + self.leads].all(axis=1) & has_runs[cutoffs]

    def _values(self, forecast: pd.Series | pd.DataFrame, cutoff: int) -> np.ndarray:
        expected = self.y.index[cutoff + self.leads]
        if len(forecast) != len(expected) or not (forecast.index == expected).all():
            raise ValueError(
                f"The forecast is stamped {forecast.index[0]} to {forecast.index[-1]}, where "
                f"{expected[0]} to {expected[-1]} was asked for."
            )
        return forecast.to_numpy(float).reshape(len(expected), -1)

    @staticmethod
    def _first_complete_row(y: pd.Series, X: pd.DataFrame | None) -> int:
        """Where every column has begun: carrying values forward cannot fill a leading gap."""
        gaps = y.isna().to_frame("y") if X is None else pd.concat([y.isna().rename("y"), X.isna()], axis=1)
        if (empty := gaps.iloc[-1].to_numpy()).any():
            raise ValueError(
                f"{gaps.columns[empty][0]!r} has no value up to {y.index[-1]}, and this forecaster takes no "
                "gaps. Drop the column or start later."
            )
        return int(gaps.any(axis=1).sum())
