"""What the baselines share: their scaling, and the windows that they are given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import POSITIVE, check_integer, integer, optional
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..forecasting.base import PanelForecaster, fitted
from ..forecasting.predictor import Backend, Predictor
from ..model.forecast import Bounds, Forecast
from ..schema import Part, Schema
from .windows import TrailingWindows

DEFAULT_HORIZON = 24
MAX_STEPS = 10_000  # of a window or a horizon
_SPARE_ROWS = 4  # of measured power, beyond the horizon, that learning needs
_BATCH = 256


class Rule(Part):
    """What one kind of baseline has learned."""

    def power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Standardised power as `[window, lead]`."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class WindowModel(Predictor):
    """A rule, and how its windows are cut and scaled."""

    rule: Rule
    window_length: int
    horizon: int
    centre: np.ndarray  # [variable]
    scale: np.ndarray
    floor: float
    capacity: float | None
    reads_clock: bool
    is_learned: bool  # otherwise it serves any lead, and repeats a new high as it is
    trained_until: Any

    schema = Schema(
        "window_model",
        "rule window_length horizon centre scale floor capacity reads_clock is_learned trained_until",
    )

    @property
    def needs_ceiling(self) -> bool:
        return self.is_learned and self.capacity is None

    def memory(self, n_new: int = 0) -> int:
        return self.window_length

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        check_integer("The largest lead", int(leads.max()), 1, MAX_STEPS)
        if self.is_learned and leads.max() > self.horizon:
            raise ValueError(
                f"Lead {leads.max()} is past the {self.horizon} that this model was fitted for. "
                f"Fit again with fh=range(1, {leads.max() + 1})."
            )
        return self.horizon

    def with_capacity(self, capacity: Capacity, ratings: Mapping[int, float]) -> Self:
        return replace(self, capacity=ratings[0])

    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
        backend: Backend,
        ceilings: np.ndarray,
    ) -> Forecast:
        panel = panel.span(cutoffs.min() + 1 - self.window_length, panel.last_row)
        windows, ends = self.windows(panel), cutoffs - panel.first_row
        power = np.full((len(ends), len(leads)), self.centre[0])  # for a window with no power
        usable = np.flatnonzero(windows.has_power(ends))
        for first in range(0, len(usable), _BATCH):
            batch = usable[first : first + _BATCH]
            power[batch] = self.rule.power(windows, ends[batch], leads) * self.scale[0] + self.centre[0]
        return Forecast(power[:, None, :, None], Bounds(self.floor, self.capacity or np.inf))

    def windows(self, panel: Panel) -> TrailingWindows:
        """The panel as the rule reads it."""
        # A column that training never saw has a NaN centre, so it stays masked in service too.
        panel = replace(panel, values=(panel.values - self.centre) / self.scale)
        variables = panel.values[0, :, : panel.roles.n_series]
        angle = 2 * np.pi * panel.grid.time_of_day(panel.rows)
        if self.reads_clock and not np.isnan(angle[0]):
            variables = np.column_stack([variables, np.sin(angle), np.cos(angle)])
        ahead, runs = panel.select(panel.roles.ahead)[0], panel.runs(self.horizon)[0]
        return TrailingWindows(variables, self.window_length, ahead, runs)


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

    horizon_ = fitted("predictor.horizon")
    window_length_ = fitted("predictor.window_length")

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> Rule:
        """Learn from the training windows, for these leads."""
        raise NotImplementedError

    def _roles(self, columns: list[Any]) -> Roles:
        roles = Roles()
        if self.get_tag("capability:exogenous"):
            roles = Roles.assign(columns, self.known_future, None)
        roles.warn_of_unused_forecasts(columns)
        return roles

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> WindowModel:
        n_rows, roles = len(panel.rows), panel.roles
        if leads is None:
            default = np.arange(1, max(min(DEFAULT_HORIZON, n_rows // 4), 1) + 1)
            leads = roles.run_leads if roles.runs else default
        roles.check_run_leads(leads)
        horizon = int(leads.max())
        check_integer("The largest lead", horizon, 1, MAX_STEPS)
        needed = horizon + _SPARE_ROWS if self._learns_each_lead else 1
        if (n_measured := panel.n_measured[0]) < needed:
            raise ValueError(
                f"y has {n_measured} measured rows, and {type(self).__name__} needs {needed}. "
                "Pass a longer history."
            )
        window_length = self.window_length or max(horizon, DEFAULT_HORIZON)
        if self._learns_each_lead:
            window_length = min(window_length, (n_rows - horizon) // 2)
        frame = pd.DataFrame(panel.values[0])
        untrained = WindowModel(
            rule=Rule(),
            window_length=window_length,
            horizon=horizon,
            centre=frame.mean().to_numpy(),
            # A constant column keeps a spread of rounding error, which must not become its unit.
            scale=frame.std(ddof=0).where(frame.max() > frame.min(), 1.0).to_numpy(),
            floor=min(0.0, float(frame[0].min())),
            capacity=self.capacity,
            reads_clock=self._reads_clock,
            is_learned=self._learns_each_lead,
            trained_until=panel.grid.stamp(panel.last_row),
        )
        leads = np.arange(1, horizon + 1)
        if roles.runs:
            leads = np.intersect1d(leads, roles.run_leads)
        return replace(untrained, rule=self._train(untrained.windows(panel), leads))


def changes_at(windows: TrailingWindows, ends: np.ndarray, lead: int, start: np.ndarray) -> np.ndarray:
    """How far power at `lead` lies from `start`; NaN where there is no target."""
    changes = windows.targets(ends, lead) - start
    if np.count_nonzero(~np.isnan(changes)) < 2:
        also = ", with a weather forecast" if windows.n_weather else ""
        raise ValueError(
            f"Too few measurements of y lie {lead} steps after a window{also}. Pass a longer history."
        )
    return changes
