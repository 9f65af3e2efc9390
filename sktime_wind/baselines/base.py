"""What the baselines share: a trailing window that follows `update`, scaling, and the batched path."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon

from ..checks import check_integer, check_real
from ..forecasting.guarded import GuardedForecaster
from ..saving import Versioned
from ..timegrid import check_unique, infer_step, positions, stamps
from .windows import Windows

DEFAULT_HORIZON = 24
MAX_STEPS = 10_000  # of a window or a horizon
_BATCH = 256


class WindowBaseline(Versioned, GuardedForecaster):
    """A point forecaster that maps the last `window_length` rows to the leads.

    `update` moves the window on and never retrains, whatever `update_params` says.
    Subclasses see standardised arrays: power, then X's columns, then the time of day as sine and cosine.
    """

    _tags = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "y_inner_mtype": "pd.Series",
        "X_inner_mtype": "pd.DataFrame",
        "capability:exogenous": True,
        "capability:categorical_in_X": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:update": True,
        "requires-fh-in-fit": False,
        "X-y-must-have-same-index": False,
    }
    # Whether the model has parameters for each lead, and so cannot forecast past those it was fitted for.
    _learns_each_lead = True

    window_length: int | None
    capacity: float | None

    def _learn(self, windows: Windows) -> None:
        """Fit the model to the training windows."""
        raise NotImplementedError

    def _forecast(self, past: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Power as `[window, lead]` from `past[window, time, variable]`."""
        raise NotImplementedError

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        if self.window_length is not None:
            check_integer("window_length", self.window_length, 1, MAX_STEPS)
        if self.capacity is not None:
            check_real("capacity", self.capacity, 0, strict=True)
        self._step, self._name = infer_step(y.index), y.name
        self._columns = [] if X is None else list(X.columns)
        self._move_to(y.index[-1])
        values = self._read(y, X, self._end, 1 - positions(y.index, self._end, self._step)[0])
        n_rows = len(values)
        self.horizon_ = (
            int(self._leads(fh).max()) if fh is not None else min(DEFAULT_HORIZON, n_rows // 4) or 1
        )
        needed = self.horizon_ + 4 if self._learns_each_lead else 1
        if (n_measured := y.count()) < needed:
            raise ValueError(
                f"y has {n_measured} measured rows, and {type(self).__name__} needs {needed}. "
                "Pass a longer history."
            )
        self.window_length_ = self.window_length or max(self.horizon_, DEFAULT_HORIZON)
        if self._learns_each_lead:
            self.window_length_ = min(self.window_length_, (n_rows - self.horizon_) // 2)
        frame = pd.DataFrame(values)
        self._centre = frame.mean().to_numpy()
        # A constant column keeps a spread of rounding error, which must not become its unit.
        self._scale = frame.std(ddof=0).where(frame.max() > frame.min(), 1.0).to_numpy()
        self._floor = min(0.0, float(y.min()))
        self._learn(self._windows(values, self._end))
        self.trained_until_ = self._end
        self._recent = self._read(y, X, self._end, self.window_length_)
        return self

    def _update(self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True) -> Self:
        moved = positions(y.index, self._end, self._step)[-1]
        kept = np.full_like(self._recent, np.nan)
        _place(kept, np.arange(1 - len(kept), 1) - moved, self._recent)
        end = stamps(np.array([moved]), self._end, self._step)[0]
        self._recent = self._read(y, X, end, len(kept), kept)
        self._move_to(end)
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.Series:
        leads = self._leads(fh)
        windows, last = self._windows(self._recent, self._end), np.array([self.window_length_ - 1])
        if not windows.has_power(last)[0]:
            raise ValueError(
                f"Power is missing in all {self.window_length_} rows up to {self._end}. "
                "Call update with a measurement, or raise window_length."
            )
        index = stamps(leads, self._end, self._step).rename(self.cutoff.name)
        return pd.Series(self._forecast_at(windows, last, leads)[0], index, name=self._name)

    def predict_rolling(
        self,
        y: pd.Series,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        alpha: None = None,
    ) -> tuple[np.ndarray, None]:
        """Forecast from many cutoffs at once, as `update` and `predict` would, and change nothing.

        Parameters
        ----------
        y : pd.Series
            The whole series, training rows included.
        X : pd.DataFrame or None
            The columns given to `fit`. A forecast reads no row after its cutoff.
        cutoffs : pd.Index
            The last observed stamp of each forecast.
        leads : sequence of int
            Steps ahead.
        alpha : None
            There are no quantiles.

        Returns
        -------
        mean : np.ndarray of shape (cutoff, lead)
            A row is NaN where the window holds no power.
        quantiles : None
        """
        self.check_is_fitted()
        if alpha is not None:
            raise ValueError(f"{type(self).__name__} gives no quantiles. Leave alpha out.")
        for lead in leads:
            check_integer("Each lead", lead, 1, MAX_STEPS)
        mean = np.full((len(cutoffs), len(leads)), np.nan)
        if mean.size == 0:
            return mean, None
        ends = positions(cutoffs, self._end, self._step)
        end = stamps(ends.max(keepdims=True), self._end, self._step)[0]
        windows = self._windows(self._read(y, X, end, np.ptp(ends) + self.window_length_), end)
        ends = ends - ends.min() + self.window_length_ - 1
        usable = np.flatnonzero(windows.has_power(ends))
        for first in range(0, len(usable), _BATCH):
            batch = usable[first : first + _BATCH]
            mean[batch] = self._forecast_at(windows, ends[batch], np.asarray(leads))
        return mean, None

    def _forecast_at(self, windows: Windows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        if self._learns_each_lead and leads.max() > self.horizon_:
            raise ValueError(
                f"Lead {leads.max()} is past the {self.horizon_} that this model was fitted for. "
                f"Fit again with fh=range(1, {leads.max() + 1})."
            )
        power = self._forecast(windows.past(ends), leads) * self._scale[0] + self._centre[0]
        return np.clip(power, self._floor, self.capacity)

    def _move_to(self, end: Any) -> None:
        self._end = end
        # sktime counts leads with the cutoff's freq, which an index with gaps or of one row lacks.
        self._cutoff = stamps(np.zeros(1), end, self._step).rename(self.cutoff.name)

    def _leads(self, fh: ForecastingHorizon) -> np.ndarray:
        leads = super()._leads(fh)
        if min(leads) < 1:
            raise NotImplementedError(f"{type(self).__name__} can not perform in-sample prediction.")
        check_integer("The largest lead", max(leads), 1, MAX_STEPS)
        return leads

    def _read(
        self, y: pd.Series, X: pd.DataFrame | None, end: Any, n_rows: int, kept: np.ndarray | None = None
    ) -> np.ndarray:
        """Power and X's columns in the `n_rows` rows up to `end`, written over those already `kept`."""
        values = np.full((n_rows, 1 + len(self._columns)), np.nan) if kept is None else kept
        parts = [(y.to_frame("y"), values[:, :1])]
        if self._columns:
            if absent := [name for name in self._columns if X is None or name not in X.columns]:
                raise ValueError(f"X lacks the column {absent[0]!r}, which fit was given. Pass it in X.")
            assert X is not None
            if X.columns.has_duplicates:
                raise ValueError(
                    f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}. Rename one."
                )
            parts.append((X[self._columns], values[:, 1:]))
        for frame, into in parts:
            check_unique(frame.index)
            rows = positions(frame.index, end, self._step)
            wanted = (rows > -n_rows) & (rows <= 0)
            part = frame[wanted].to_numpy(float, na_value=np.nan)
            if np.isinf(part).any():
                row, column = np.argwhere(np.isinf(part))[0]
                raise ValueError(
                    f"{frame.columns[column]!r} is infinite at {frame.index[wanted][row]}. "
                    "Replace it with NaN."
                )
            _place(into, rows[wanted], part)
        return values

    def _windows(self, values: np.ndarray, end: Any) -> Windows:
        # A column that training never saw has a NaN centre, so it stays masked in service too.
        variables = (values - self._centre) / self._scale
        if self.get_tag("capability:exogenous") and isinstance(end, pd.Timestamp | pd.Period):
            clock = stamps(np.arange(1 - len(values), 1), end, self._step)
            angle = 2 * np.pi * (clock.hour + clock.minute / 60).to_numpy() / 24
            variables = np.column_stack([variables, np.sin(angle), np.cos(angle)])
        return Windows(variables, self.window_length_)


def _place(into: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Write `values` at `rows`, where row 0 is the last of `into`, dropping those outside it."""
    inside = (rows > -len(into)) & (rows <= 0)
    into[rows[inside] - 1] = values[inside]
