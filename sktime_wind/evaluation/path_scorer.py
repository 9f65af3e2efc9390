"""Reduces each cutoff's paths to scores as they are drawn, so that no two cutoffs' are held at once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_integer, check_real
from ..data.timegrid import TimeGrid
from ..market.intervals import hours_in_step
from . import formulas, path_formulas
from .capacities import capacity_by_row
from .labelling import label_cutoffs
from .scenario_summary import ScenarioSummary
from .schedule import Schedule
from .site_index import number_sites, times_of
from .totals import total_capacity, total_power

MAX_SCENARIOS = 2000  # the energy score takes every pair of them
_MEASURES = ("crps", "rank_from", "rank_to", "rise", "fall", "ramp")


@dataclass(frozen=True)
class ScenarioSettings:
    """How many paths a backtest draws, and what it takes for a ramp."""

    n_scenarios: int
    ramp_threshold: float
    ramp_window: int

    def __post_init__(self) -> None:
        check_integer("n_scenarios", self.n_scenarios, 2, MAX_SCENARIOS)
        check_real("ramp_threshold", self.ramp_threshold, 0, 1, strict=True)
        check_integer("ramp_window", self.ramp_window, 1)


class PathScorer:
    """Scores the paths of a series, or of a fleet and of its total. `y` and `capacity` are a result's."""

    def __init__(
        self, settings: ScenarioSettings, y: pd.Series, capacity: Any, schedule: Schedule, alpha: list[float]
    ) -> None:
        self.settings, self.schedule, self.alpha = settings, schedule, alpha
        self.labels, self.sites = label_cutoffs(y, schedule.cutoffs), number_sites(y.index)[1]
        self.hours = hours_in_step(TimeGrid.infer(times_of(y.index)))
        self.power = y.to_numpy().reshape(len(self.sites), -1)
        self.capacity = capacity_by_row(capacity, y.index).reshape(self.power.shape)

        n_sites, n_cutoffs, n_leads = len(self.sites), len(schedule.cutoffs), len(schedule.leads)
        self.by_lead = np.full((n_sites, n_cutoffs, len(_MEASURES), n_leads), np.nan)
        self.energy = np.full((n_sites, n_cutoffs, len(alpha)), np.nan)
        self.by_cutoff = np.full((n_cutoffs, 3), np.nan)
        self.total = None
        if y.index.nlevels > 1:
            self.total = PathScorer(settings, total_power(y), total_capacity(capacity, y), schedule, alpha)
            self.total_quantiles = np.full((n_cutoffs, len(alpha), n_leads), np.nan)

    def add(self, place: int, asked: np.ndarray, paths: np.ndarray) -> None:
        """Score one cutoff's paths [site, lead, scenario], drawn for this mask of the schedule's leads."""
        wanted = self.schedule.wanted[place]
        paths = paths[:, wanted[asked]]
        if self.total:
            total = paths.sum(axis=0, keepdims=True)
            self.total.add(place, wanted, total)
            self.total_quantiles[place][:, wanted] = np.quantile(total[0], self.alpha, axis=-1)
        rows = self.schedule.cutoffs[place] + self.schedule.leads[wanted]
        actual = np.where(np.isnan(paths).any(axis=-1), np.nan, self.power[:, rows])
        measures = [
            path_formulas.crps(actual, paths),
            *path_formulas.rank_span(actual, paths),
            *self._ramps(actual, paths, rows),
        ]
        self.by_lead[:, place][..., wanted] = np.stack(measures, axis=1)
        self.energy[:, place] = np.quantile(self.hours * paths.sum(axis=1), self.alpha, axis=-1).T
        self.by_cutoff[place] = (
            np.count_nonzero(~np.isnan(actual)),
            path_formulas.energy_score(actual, paths),
            path_formulas.variogram_score(actual, paths),
        )

    def summary(self) -> ScenarioSummary:
        """All that was scored, labelled as a result's frames are."""
        labels, leads, (usual_rise, usual_fall) = self.labels, self.schedule.leads, self._climatology()
        by_forecast = {
            "n_leads": np.tile(self.schedule.wanted.sum(axis=1), len(self.sites)),
            "usual_rise": usual_rise.repeat(len(self.schedule.cutoffs)),
            "usual_fall": usual_fall.repeat(len(self.schedule.cutoffs)),
        }
        measures = pd.MultiIndex.from_product([_MEASURES, leads], names=["measure", "lead"])
        joint_scores = ["n_observed", "energy_score", "variogram_score"]
        summary = ScenarioSummary(
            **vars(self.settings),
            by_lead=pd.DataFrame(self.by_lead.reshape(len(labels), -1), labels, measures, copy=False),
            by_forecast=pd.DataFrame(by_forecast, labels),
            energy=pd.DataFrame(self.energy.reshape(len(labels), -1), labels, self.alpha),
            by_cutoff=pd.DataFrame(self.by_cutoff, times_of(labels), joint_scores),
            sites=[],
        )
        if not self.total:
            return summary
        levels = pd.MultiIndex.from_product([self.alpha, leads], names=["alpha", "lead"])
        quantiles = pd.DataFrame(self.total_quantiles.reshape(-1, len(levels)), self.total.labels, levels)
        total = replace(self.total.summary(), quantiles=quantiles)
        return replace(summary, sites=self.sites.tolist(), total=total)

    def _ramps(self, actual: np.ndarray, paths: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The probabilities of a rise and of a fall, and what happened, each as [site, lead]."""
        threshold, ramps = self.settings.ramp_threshold, np.full((3, *actual.shape), np.nan)
        starts, ends = formulas.ramp_windows(rows, self.settings.ramp_window)
        capacity = self.capacity[:, rows[ends]]
        changes = (paths[:, ends] - paths[:, starts]) / capacity[..., None]
        happened = formulas.ramp_direction((actual[:, ends] - actual[:, starts]) / capacity, threshold)
        ramps[..., ends] = [*path_formulas.ramp_shares(changes, threshold), happened]
        return ramps

    def _climatology(self) -> tuple[np.ndarray, np.ndarray]:
        """Each site's shares of rises and of falls, up to the first cutoff."""
        starts, ends = formulas.ramp_windows(
            np.arange(self.schedule.cutoffs[0] + 1), self.settings.ramp_window
        )
        changes = (self.power[:, ends] - self.power[:, starts]) / self.capacity[:, ends]
        return path_formulas.ramp_shares(changes, self.settings.ramp_threshold)
