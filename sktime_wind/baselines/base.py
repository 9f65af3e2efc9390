"""What the baselines share: their scaling, and the windows that they are given."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import POSITIVE, check_integer, integer, optional
from ..data.panel import Panel
from ..data.roles import Roles
from ..forecasting.base import PanelForecaster
from ..model.forecast import Bounds, Forecast
from .windows import TrailingWindows

DEFAULT_HORIZON = 24
MAX_STEPS = 10_000  # of a window or a horizon
_SPARE_ROWS = 4  # of measured power, beyond the horizon, that learning needs
_BATCH = 256


class WindowBaseline(PanelForecaster):
    """A point forecaster that maps the last `window_length` rows, and any weather forecasts, to the leads.

    `update` moves the window on and never retrains, whatever `update_params` says.
    Subclasses see standardised arrays: power, then X's columns, then the time of day as sine and cosine.
    """

    _constraints = {"window_length": optional(integer(1, MAX_STEPS)), "capacity": optional(POSITIVE)}
    # Whether the model has parameters for each lead, and so cannot forecast past those it was fitted for.
    _learns_each_lead = True
    _reads_clock = True

    window_length: int | None
    known_future: Any
    capacity: float | None

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> None:
        """Fit the model to the training windows, for these leads."""
        raise NotImplementedError

    def _power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Standardised power as `[window, lead]`."""
        raise NotImplementedError

    def _assign_roles(self, columns: list[Any]) -> Roles:
        if not self.get_tag("capability:exogenous"):
            return Roles()
        return Roles.assign(columns, self.known_future, capacity=None)

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> None:
        n_rows, roles = len(panel.rows), panel.roles
        if leads is None:
            default = np.arange(1, max(min(DEFAULT_HORIZON, n_rows // 4), 1) + 1)
            leads = roles.run_leads if roles.runs else default
        roles.run_columns_for(leads)
        self.horizon_ = int(leads.max())
        check_integer("The largest lead", self.horizon_, 1, MAX_STEPS)
        needed = self.horizon_ + _SPARE_ROWS if self._learns_each_lead else 1
        if (n_measured := panel.n_measured[0]) < needed:
            raise ValueError(
                f"y has {n_measured} measured rows, and {type(self).__name__} needs {needed}. "
                "Pass a longer history."
            )
        self.window_length_ = self.window_length or max(self.horizon_, DEFAULT_HORIZON)
        if self._learns_each_lead:
            self.window_length_ = min(self.window_length_, (n_rows - self.horizon_) // 2)
        frame = pd.DataFrame(panel.values[0])
        self._centre = frame.mean().to_numpy()
        # A constant column keeps a spread of rounding error, which must not become its unit.
        self._scale = frame.std(ddof=0).where(frame.max() > frame.min(), 1.0).to_numpy()
        self._floor = min(0.0, float(frame[0].min()))
        every_lead = np.arange(1, self.horizon_ + 1)
        self._train(
            self._windows(panel), np.intersect1d(every_lead, roles.run_leads) if roles.runs else every_lead
        )
        self.trained_until_ = panel.grid.stamp(panel.last_row)

    def _memory(self, n_new: int = 0) -> int:
        return self.window_length_

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        check_integer("The largest lead", int(leads.max()), 1, MAX_STEPS)
        if self._learns_each_lead and leads.max() > self.horizon_:
            raise ValueError(
                f"Lead {leads.max()} is past the {self.horizon_} that this model was fitted for. "
                f"Fit again with fh=range(1, {leads.max() + 1})."
            )
        return self.horizon_

    def _check_forecast(self, forecast: Forecast) -> None:
        if np.isnan(forecast.outputs).all():
            raise ValueError(
                f"Power is missing in all {self.window_length_} rows up to {self.cutoff[0]}. "
                "Call update with a measurement, or raise window_length."
            )

    def _forecast(
        self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> Forecast:
        panel = panel.span(cutoffs.min() + 1 - self.window_length_, panel.last_row)
        windows, ends = self._windows(panel), cutoffs - panel.first_row
        power = np.full((len(ends), len(leads)), np.nan)
        usable = np.flatnonzero(windows.has_power(ends))
        for first in range(0, len(usable), _BATCH):
            batch = usable[first : first + _BATCH]
            power[batch] = self._power(windows, ends[batch], leads) * self._scale[0] + self._centre[0]
        return Forecast(power[:, None, :, None], Bounds(self._floor, self.capacity or np.inf))

    def _windows(self, panel: Panel) -> TrailingWindows:
        # A column that training never saw has a NaN centre, so it stays masked in service too.
        panel = replace(panel, values=(panel.values - self._centre) / self._scale)
        variables = panel.values[0, :, : panel.roles.n_series]
        angle = 2 * np.pi * panel.grid.time_of_day(panel.rows)
        if self._reads_clock and not np.isnan(angle[0]):
            variables = np.column_stack([variables, np.sin(angle), np.cos(angle)])
        ahead, runs = panel.select(panel.roles.ahead)[0], panel.runs(self.horizon_)[0]
        return TrailingWindows(variables, self.window_length_, ahead, runs)


def changes_at(windows: TrailingWindows, ends: np.ndarray, lead: int, start: np.ndarray) -> np.ndarray:
    """How far power at `lead` lies from `start`; NaN where there is no target."""
    changes = windows.targets(ends, lead) - start
    if np.count_nonzero(~np.isnan(changes)) < 2:
        also = ", with a weather forecast" if windows.n_weather else ""
        raise ValueError(
            f"Too few measurements of y lie {lead} steps after a window{also}. Pass a longer history."
        )
    return changes
