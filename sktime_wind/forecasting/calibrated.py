"""The predictor of every forecaster that has a `WindModel`, however it came by it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_capacity, instance_of, integer, optional
from ..data.history import ChangedRows
from ..data.panel import Panel
from ..data.sites import Capacity, SiteChange
from ..model.calibration import Calibration
from ..model.devices import Compute, resolve_device
from ..model.forecast import Forecast
from ..model.probing import probed
from ..model.wind_model import WindModel
from ..schema import Schema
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


def compute_of(backend: Backend) -> Compute:
    """Fit refuses an absent device, so only a model loaded on another machine falls back to the CPU."""
    return Compute(resolve_device(backend.device, fall_back=True), backend.cuda_options)


@dataclass(frozen=True, eq=False, repr=False)
class CalibratedModel(Predictor):
    """A model, the widths of its quantiles, which follow its errors, and the weights that updates teach."""

    model: WindModel
    calibration: Calibration
    losses: pd.DataFrame | None = None  # of training, by step
    n_skipped: int = 0  # training cutoffs that had no weather forecast
    trial: Trial | None = None  # once an update has been learned from

    schema = Schema("calibrated_model", "model calibration losses n_skipped trial")

    @property
    def trained_until(self) -> Any:
        return self.model.trained_until

    @property
    def capacity(self) -> Capacity:  # type: ignore[override]
        return self.model.scope.capacity

    @property
    def reads_the_past(self) -> bool:
        return self.model.memory > 1

    @property
    def takes_new_sites(self) -> bool:
        return all(member.takes_new_sites for member in self.model.members)

    def forecast(
        self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray, with_quantiles: bool, backend: Backend
    ) -> Forecast:
        # The mean under a limit depends on how much of the distribution the limit cuts off.
        with_quantiles = with_quantiles or bool(panel.roles.limit)
        forecast = self.model.forecast(panel, cutoffs, leads, compute_of(backend), with_quantiles)
        return self.calibration.apply(forecast, cutoffs, leads) if with_quantiles else forecast

    def memory(self, n_new: int = 0) -> int:
        model, scope = self.model, self.model.scope
        # A row of the last week, or a new one, is a target of the cutoffs up to one horizon before it.
        n_cutoffs = model.reach(np.array([scope.horizon])) + scope.week + n_new
        return max(model.memory, scope.rows_in_a_day + 1) + n_cutoffs

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        for member in self.model.members:
            member.check_leads(leads)
        return self.model.reach(leads)

    def with_sites(self, change: SiteChange, recent: Panel, newcomers: Panel) -> Self:
        needed = max(_FEWEST_ROWS_TO_JOIN, *(member.rows_to_join for member in self.model.members))
        for site, n_rows in zip(newcomers.sites, newcomers.n_measured, strict=True):
            if n_rows < needed:
                raise ValueError(
                    f"y has the site {site!r}, which fit did not see. Correct the name if it is mistyped. "
                    f"To join the fleet it needs {needed} rows of power in one update, and it has {n_rows}."
                )
        model, trial = (
            self.model.with_sites(change, recent, newcomers),
            self.trial and self.trial.with_sites(change),
        )
        return replace(self, model=model, calibration=self.calibration.with_sites(change), trial=trial)

    def observed(self, panel: Panel, changed: ChangedRows, backend: Backend) -> Self:
        first = max(changed.first_changed, changed.first_new - self.model.scope.week)
        calibration = probed(self.calibration, self.model, panel, first, changed.cutoff, compute_of(backend))
        return replace(self, calibration=calibration)

    def learned(self, panel: Panel, n_new: int, backend: Backend) -> Self:
        if not (n_new and backend.recipe):
            return self
        trial = self.trial or Trial.begin(self.model, panel.last_row - n_new)
        trial, model = trial.run(self.model, panel, n_new, backend.recipe, compute_of(backend))
        trained_until = max(model.trained_until, panel.grid.stamp(panel.last_row))
        return replace(self, model=replace(model, trained_until=trained_until), trial=trial)

    def waiting(self, n_rows: int) -> Self:
        schedule = replace(self.calibration.schedule, delay=self.calibration.schedule.delay + n_rows)
        return replace(self, calibration=replace(self.calibration, schedule=schedule))

    def trimmed(self) -> Self:
        return replace(self, calibration=self.calibration.trimmed())
