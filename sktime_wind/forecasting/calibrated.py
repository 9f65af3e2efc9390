"""The predictor of every forecaster that has a `WindModel`, however it came by it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_capacity, instance_of, integer, optional
from ..data.history import ChangedRows
from ..data.panel import Panel
from ..data.sites import Capacity, SiteChange
from ..data.timegrid import hours_in
from ..model.calibration import Calibration
from ..model.forecast import Forecast
from ..model.members.zero_shot import COARSEST_STEP_HOURS, FINEST_STEP_HOURS, ZeroShot, shipped_weights
from ..model.probing import probed
from ..model.weather import doubt_at
from ..model.wind_model import WindModel
from ..schema import Schema, adding
from ..training.trials import Trial
from .predictor import Backend, Predictor

# What such a forecaster declares
TAGS = {"capability:pred_int": True, "capability:random_state": True, "property:randomness": "derandomized"}
CONSTRAINTS = {
    "capacity": check_capacity,
    "limit": optional(instance_of(str)),
    "random_state": optional(integer(0)),
}
_FEWEST_ROWS_TO_JOIN = 100  # which show a site's size


@dataclass(frozen=True, eq=False, repr=False)
class CalibratedModel(Predictor):
    """A model, the widths of its quantiles, which follow its errors, and the weights that updates teach."""

    model: WindModel
    calibration: Calibration
    losses: pd.DataFrame | None = None  # of training, by step
    n_skipped: int = 0  # training cutoffs that had no weather forecast
    trial: Trial | None = None  # once an update has been learned from
    standby: "CalibratedModel | None" = None  # reads no weather, and stands in as far as that is missing

    schema = Schema(
        "calibrated_model",
        "model calibration losses n_skipped trial standby",
        migrations=(adding(standby=None),),
    )

    @property
    def trained_until(self) -> Any:
        return self.model.trained_until

    @property
    def capacity(self) -> Capacity:  # type: ignore[override]
        return self.model.scope.capacity

    @property
    def reads_the_past(self) -> bool:
        return self.model.has_past

    @property
    def takes_new_sites(self) -> bool:
        return all(member.takes_new_sites for member in self.model.members)

    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
        backend: Backend,
        ceilings: np.ndarray,
    ) -> Forecast:
        # The mean under a limit depends on how much of the distribution the limit cuts off.
        with_quantiles = with_quantiles or bool(panel.roles.limit)
        forecast = self.model.forecast(panel, cutoffs, leads, backend.device, with_quantiles, ceilings)
        forecast = self.calibration.apply(forecast, cutoffs, leads) if with_quantiles else forecast
        assert forecast.doubt is not None
        if not len(places := np.flatnonzero(forecast.doubt.any((1, 2)))):
            return forecast
        other = self._standby.forecast(
            panel.without_weather(), cutoffs[places], leads, with_quantiles, backend, ceilings[:, places]
        )
        return forecast.leaning_on(other, places)

    @cached_property
    def _standby(self) -> "CalibratedModel":
        """A model that trained none, for want of rows or in an early format, has the pretrained network."""
        if self.standby:
            return self.standby
        scope, hours = self.model.scope, np.fmin(hours_in(self.model.scope.step), COARSEST_STEP_HOURS)
        member = ZeroShot(shipped_weights(), max(float(hours), FINEST_STEP_HOURS), False, scope.horizon)
        model = WindModel.of(member, scope, self.model.scaling, self.trained_until)
        return CalibratedModel(model, Calibration.learn(None, scope, self.calibration.schedule))

    def memory(self, n_new: int = 0) -> int:
        model, scope = self.model, self.model.scope
        # A row of the last week, or a new one, is a target of the cutoffs up to one horizon before it.
        n_cutoffs = model.reach(np.array([scope.horizon])) + scope.week + n_new
        of_standby = self._standby.model.memory if model.reads_weather else 0
        return max(model.memory, of_standby, scope.rows_in_a_day + 1) + n_cutoffs

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        for member in self.model.members:
            member.check_leads(leads)
        return self.model.reach(leads)

    @property
    def rows_to_join(self) -> int:
        return max(_FEWEST_ROWS_TO_JOIN, *(member.rows_to_join for member in self.model.members))

    def with_sites(self, change: SiteChange, recent: Panel, newcomers: Panel | None) -> Self:
        plain = recent.without_weather(), newcomers and newcomers.without_weather()
        return replace(
            self,
            model=self.model.with_sites(change, recent, newcomers),
            calibration=self.calibration.with_sites(change),
            trial=self.trial and self.trial.with_sites(change),
            standby=self.standby and self.standby.with_sites(change, *plain),
        )

    def with_capacity(self, capacity: Capacity, ratings: Mapping[int, float]) -> Self:
        model, ceiling = self.model, self.model.scaling.ceiling.copy()
        ceiling[list(ratings)] = list(ratings.values())
        model = replace(
            model,
            scope=replace(model.scope, capacity=capacity),
            scaling=replace(model.scaling, ceiling=ceiling),
        )
        return replace(
            self, model=model, standby=self.standby and self.standby.with_capacity(capacity, ratings)
        )

    def doubt(self, panel: Panel, cutoff: int, leads: np.ndarray) -> np.ndarray:
        if (reader := self.model.reader) is None:
            return super().doubt(panel, cutoff, leads)
        panel = panel.span(cutoff - reader.memory, cutoff + leads.max())
        return doubt_at(reader.read(panel)[1], panel, np.array([cutoff]), leads)[0]

    def availability(self, panel: Panel) -> np.ndarray:
        own = self.model.availability(panel)
        if self.standby and np.isnan(own).any():
            return np.where(np.isnan(own), self.standby.availability(panel.without_weather()), own)
        return own

    def observed(self, panel: Panel, changed: ChangedRows, backend: Backend) -> Self:
        first = max(changed.first_changed, changed.first_new - self.model.scope.week)
        calibration = probed(self.calibration, self.model, panel, first, changed.cutoff, backend.device)
        standby = self.standby and self.standby.observed(panel.without_weather(), changed, backend)
        return replace(self, calibration=calibration, standby=standby)

    def learned(self, panel: Panel, n_new: int, backend: Backend) -> Self:
        if not (n_new and backend.recipe):
            return self
        trial = self.trial or Trial.begin(self.model, panel.last_row - n_new)
        trial, model = trial.run(self.model, panel, n_new, backend.recipe, backend.device)
        trained_until = max(model.trained_until, panel.grid.stamp(panel.last_row))
        return replace(self, model=replace(model, trained_until=trained_until), trial=trial)

    def waiting(self, n_rows: int) -> Self:
        schedule = replace(self.calibration.schedule, delay=self.calibration.schedule.delay + n_rows)
        return replace(self, calibration=replace(self.calibration, schedule=schedule))

    def trimmed(self) -> Self:
        return replace(
            self, calibration=self.calibration.trimmed(), standby=self.standby and self.standby.trimmed()
        )
