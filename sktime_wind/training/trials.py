"""Learning from updates without harm: new weights serve only once they have won on rows new to them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import torch

from ..data.panel import Panel
from ..data.sites import SiteChange
from ..model.devices import CPU
from ..model.leads import thin
from ..model.members.networks import Networks
from ..model.probing import in_an_outage, outcomes
from ..model.threads import plain_torch
from ..model.weather import TRUSTED
from ..model.weights import Weights, weights_for_sites, weights_of
from ..model.wind_model import WindModel
from ..schema import Part, Schema
from .recipe import Recipe
from .side_by_side import Trainers
from .split import Samples, usable_origins
from .train import task_of
from .trainer import Course

_CHALLENGER, _ORIGINAL = 0, 1


@dataclass(frozen=True, eq=False)
class Trial(Part):
    """Two rivals of the weights in service: a challenger that goes on learning, and those of fit."""

    rivals: tuple[tuple[Weights, ...], ...]
    gains: np.ndarray  # [part of a round, rival]: how far its error was below that in service; NaN if untried
    until: int  # the last row that they have been tried on

    schema = Schema("trial", "rivals gains until")

    @classmethod
    def begin(cls, model: WindModel, row: int) -> Self:
        """A trial on the rows after this one."""
        weights = networks_of(model).weights
        return cls((weights, weights), np.zeros((0, 2)), row)

    def with_sites(self, change: SiteChange) -> Self:
        """The trial once sites have joined or left."""
        return replace(self, rivals=tuple(weights_for_sites(weights, change) for weights in self.rivals))

    @plain_torch()
    def run(
        self, model: WindModel, panel: Panel, n_new: int, recipe: Recipe, device: torch.device
    ) -> tuple[Self, WindModel]:
        """Hold a round for each week of the panel's last rows, if a week has passed since the last."""
        week, last = model.scope.week, panel.last_row
        first = max(self.until, last - n_new - week)
        n_rounds = min((last - first) // week, recipe.most_rounds)
        trial = self
        for start, end in pairwise(np.linspace(first, last, max(n_rounds, 0) + 1).astype(int).tolist()):
            rows = panel.span(start + 1 - model.memory - model.scope.horizon, end)
            trial, model = trial._scored(model, rows, start, recipe, device)._judged(model, recipe)
            weights = fine_tune(
                _with_weights(model, trial.rivals[_CHALLENGER]), rows, end - start, recipe, device
            )
            trial = replace(trial, rivals=(weights, trial.rivals[_ORIGINAL]), until=end)
        return trial, model

    def _scored(
        self, model: WindModel, panel: Panel, start: int, recipe: Recipe, device: torch.device
    ) -> Self:
        """With the rivals' gains on the rows after `start`, which none of them has learned."""
        networks = networks_of(model)
        differs = [not _same(weights, networks.weights) for weights in self.rivals]
        if not any(differs):
            return self
        leads = thin(np.array(networks.configuration.leads), at_most=recipe.validation_leads)
        n_cutoffs = np.clip(recipe.trial_windows // len(panel.sites), recipe.parts_of_a_round, None)
        cutoffs = np.unique(np.linspace(start, panel.last_row - 1, n_cutoffs).astype(int))
        panel = panel.span(panel.first_row, panel.last_row + model.reach(leads))
        power = outcomes(model, panel, cutoffs, leads)
        size = (
            np.nanmax(panel.select(panel.roles.capacity), (1, 2), initial=1e-9) if panel.roles.capacity else 1
        )
        scale = (model.scaling.scale[:, 0] * size)[:, None]

        def errors(own: WindModel) -> np.ndarray:
            return ((own.forecast(panel, cutoffs, leads, device).mean() - power) / scale) ** 2

        in_service = errors(model)
        gains = np.full((recipe.parts_of_a_round, len(self.rivals)), np.nan)
        for rival in np.flatnonzero(differs):
            gain = in_service - errors(_with_weights(model, self.rivals[rival]))
            for number, part in enumerate(np.array_split(gain, len(gains))):
                if (measured := ~np.isnan(part)).any():
                    gains[number, rival] = part[measured].mean()
        gains = np.concatenate([self.gains, gains[~np.isnan(gains).all(1)]])
        return replace(self, gains=gains[-recipe.most_parts :])

    def _judged(self, model: WindModel, recipe: Recipe) -> tuple[Self, WindModel]:
        """Put a clear winner in service. A challenger that clearly loses starts again."""
        evidence = [_standard_errors_above_zero(gains, recipe.parts_of_a_round) for gains in self.gains.T]
        is_tried = np.count_nonzero(~np.isnan(self.gains[:, _CHALLENGER])) >= recipe.fewest_parts_to_serve
        if is_tried and evidence[_CHALLENGER] > recipe.evidence_to_serve:
            winner = self.rivals[_CHALLENGER]
        elif evidence[_ORIGINAL] > recipe.evidence_to_go_back:
            winner = self.rivals[_ORIGINAL]
        elif evidence[_CHALLENGER] < -recipe.evidence_to_go_back:
            rivals = networks_of(model).weights, self.rivals[_ORIGINAL]
            return replace(self, rivals=rivals, gains=self.gains * [np.nan, 1]), model
        else:
            return self, model
        trial = replace(self, rivals=(winner, self.rivals[_ORIGINAL]), gains=self.gains[:0])
        return trial, _with_weights(model, winner)


def networks_of(model: WindModel) -> Networks:
    """The first member of a trained model, which is the one that updates teach."""
    assert isinstance(model.members[0], Networks)
    return model.members[0]


def fine_tune(
    model: WindModel, panel: Panel, n_new: int, recipe: Recipe, device: torch.device = CPU
) -> tuple[Weights, ...]:
    """The networks' weights after the panel's last `n_new` rows. An outage says nothing of the wind."""
    networks, panel = networks_of(model), model.extended(panel, TRUSTED)
    values = panel.values.copy()
    values[in_an_outage(model, panel), 0] = np.nan
    tables = networks.tables(replace(panel, values=values), model.scaling)
    task = task_of(networks, tables, model.scaling, recipe, device)
    windows, n_rows = task.windows, len(panel.rows)
    times = np.arange(max(0, n_rows - n_new - windows.horizon) - 1, n_rows - 1)
    candidates = torch.from_numpy(np.add.outer(times, windows.starts).ravel()).to(windows.device)
    origins, _ = usable_origins(windows, windows.targets, candidates)
    # Counting the rows of a gap would spend their steps on the few targets beside it.
    n_measured = np.any([~np.isnan(table.targets[-n_new:]) for table in tables], (0, 2)).sum()
    if not (len(origins) and n_measured):
        return networks.weights
    origins = origins[-windows.max_origins(sharing=True) :]
    windows.prepare(origins)
    modules, n_days = networks.new_modules(device), n_measured / model.scope.rows_in_a_day
    steps = round(np.clip(recipe.update_steps_per_day * n_days, 1, recipe.most_update_steps))
    course = Course(Samples(origins, windows.targets), steps, recipe.update_rate_share * recipe.learning_rate)
    with Trainers(modules, task, networks.seed + abs(panel.last_row)) as trainers:
        trainers.run(course)
    return tuple(map(weights_of, modules))


def _with_weights(model: WindModel, weights: tuple[Weights, ...]) -> WindModel:
    return replace(model, members=(replace(networks_of(model), weights=weights), *model.members[1:]))


def _standard_errors_above_zero(gains: np.ndarray, fewest: int) -> float:
    gains = gains[~np.isnan(gains)]
    if len(gains) < fewest or not gains.std():
        return 0.0
    return gains.mean() / gains.std(ddof=1) * np.sqrt(len(gains))


def _same(weights: tuple[Weights, ...], others: tuple[Weights, ...]) -> bool:
    return all(
        np.array_equal(own[name], other[name])
        for own, other in zip(weights, others, strict=True)
        for name in own
    )
