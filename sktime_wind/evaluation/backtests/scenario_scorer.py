"""Reduces each cutoff's paths to scores as they are drawn, so that no two cutoffs' are held at once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.timegrid import TimeGrid
from ...market.intervals import hours_in_step
from ..capacities import capacity_by_row, sum_power_and_capacity
from ..indexes import cutoff_index, lead_columns, sites_of, split_by_site, times_of, to_frame
from ..scores import formulas, path_formulas
from ..scores.scenario_summary import ScenarioSummary
from .schedule import CutoffSchedule

MAX_SCENARIOS = 2000  # the energy score takes every pair of them
_MEASURES = ["crps", "rank_from", "rank_to", "rise", "fall", "ramp"]
_JOINT_SCORES = ["n_observed", "energy_score", "variogram_score"]


@dataclass(eq=False)
class ScenarioScorer:
    """Scores the paths of a series, or of a fleet and of its total. `y` and `capacity` are a result's."""

    y: pd.Series
    capacity: Any
    schedule: CutoffSchedule
    alpha: list[float]
    n_scenarios: int
    ramp_threshold: float
    ramp_window: int

    def __post_init__(self) -> None:
        index, (n_cutoffs, n_leads) = self.y.index, self.schedule.wanted.shape
        self.hours = hours_in_step(TimeGrid.infer(index))
        self.power = split_by_site(self.y, index)
        self.rating = split_by_site(capacity_by_row(self.capacity, index), index)
        self.by_lead = np.full((n_cutoffs, len(self.power), n_leads, len(_MEASURES)), np.nan)
        self.energy = np.full((len(self.power), n_cutoffs, len(self.alpha)), np.nan)
        self.by_cutoff = np.full((n_cutoffs, len(_JOINT_SCORES)), np.nan)
        self.total = None
        if index.nlevels > 1:
            self.total = replace(self, **sum_power_and_capacity(self.y, self.capacity))
            self.total_quantiles = np.full((n_cutoffs, 1, n_leads, len(self.alpha)), np.nan)

    def add(self, position: int, paths: np.ndarray) -> None:
        """Score the paths [site, lead, scenario] of one of the schedule's cutoffs, at its wanted leads."""
        wanted = self.schedule.wanted[position]
        if self.total:
            total = paths.sum(axis=0, keepdims=True)
            self.total.add(position, total)
            self.total_quantiles[position, 0, wanted] = np.quantile(total[0], self.alpha, axis=-1).T
        rows = self.schedule.cutoffs[position] + self.schedule.leads[wanted]
        actual = np.where(np.isnan(paths).any(axis=-1), np.nan, self.power[:, rows])
        drawn_changes = formulas.changes(paths, rows, self.ramp_window) / self.rating[:, rows, None]
        measures = [
            path_formulas.crps(actual, paths),
            *path_formulas.rank_span(actual, paths),
            *path_formulas.ramp_shares(drawn_changes, self.ramp_threshold),
            formulas.ramp_direction(self._changes(actual, rows), self.ramp_threshold),
        ]
        self.by_lead[position][:, wanted] = np.dstack(measures)
        self.energy[:, position] = np.quantile(self.hours * paths.sum(axis=1), self.alpha, axis=-1).T
        self.by_cutoff[position] = (
            np.count_nonzero(~np.isnan(actual)),
            path_formulas.energy_score(actual, paths),
            path_formulas.variogram_score(actual, paths),
        )

    def summary(self) -> ScenarioSummary:
        """All that was scored, labelled as a result's frames are."""
        cutoffs, leads = self.schedule.cutoffs, self.schedule.leads
        index = cutoff_index(self.y.index, cutoffs)
        training_rows = np.arange(cutoffs[0] + 1)
        past_changes = self._changes(self.power[:, training_rows], training_rows)
        usual_rise, usual_fall = path_formulas.ramp_shares(past_changes, self.ramp_threshold)
        by_forecast = {
            "n_leads": np.tile(self.schedule.wanted.sum(axis=1), len(self.power)),
            "usual_rise": usual_rise.repeat(len(cutoffs)),
            "usual_fall": usual_fall.repeat(len(cutoffs)),
        }
        total = self.total.summary() if self.total else None
        if total:
            columns = lead_columns(self.alpha, leads)
            total.quantiles = to_frame(self.total_quantiles, total.by_lead.index, columns)
        measures = lead_columns(_MEASURES, leads, "measure")
        return ScenarioSummary(
            self.n_scenarios,
            self.ramp_threshold,
            self.ramp_window,
            by_lead=to_frame(self.by_lead, index, measures),
            by_forecast=pd.DataFrame(by_forecast, index),
            energy=pd.DataFrame(self.energy.reshape(len(index), -1), index, self.alpha),
            by_cutoff=pd.DataFrame(self.by_cutoff, times_of(index), _JOINT_SCORES),
            sites=sites_of(index) if total else [],
            total=total,
        )

    def _changes(self, power: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return formulas.changes(power, rows, self.ramp_window) / self.rating[:, rows]
