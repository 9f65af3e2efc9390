"""Learning from updates without harm: new weights serve only once they have won on rows new to them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from ..data.panel import Panel
from ..model.devices import Compute
from ..model.probing import outcomes
from ..model.weights import Weights, with_new_sites
from ..model.wind_model import WindModel
from .recipe import Recipe
from .train import fine_tune

_CHALLENGER, _ORIGINAL = 0, 1


@dataclass(frozen=True, eq=False)
class Trial:
    """Two rivals of the weights in service: a challenger that goes on learning, and those of fit."""

    rivals: tuple[tuple[Weights, ...], ...]
    gains: np.ndarray  # [part of a round, rival]: how far its error was below that in service; NaN if untried
    until: int  # the last row that they have been tried on

    @classmethod
    def begin(cls, model: WindModel, row: int) -> Self:
        """A trial on the rows after this one."""
        return cls((model.weights, model.weights), np.zeros((0, 2)), row)

    def joined(self, is_new: np.ndarray) -> Self:
        """The trial with room for new sites."""
        return replace(self, rivals=tuple(with_new_sites(weights, is_new) for weights in self.rivals))

    def run(
        self, model: WindModel, panel: Panel, n_new: int, recipe: Recipe, compute: Compute
    ) -> tuple[Self, WindModel]:
        """Hold a round for each week of the panel's last rows, if a week has passed since the last."""
        week, last = model.week, panel.last_row
        first = max(self.until, last - n_new - week)
        n_rounds = min((last - first) // week, recipe.most_rounds)
        trial = self
        for start, end in pairwise(np.linspace(first, last, max(n_rounds, 0) + 1).astype(int).tolist()):
            rows = panel.span(start + 1 - model.memory - model.configuration.horizon, end)
            trial, model = trial._scored(model, rows, start, recipe, compute)._judged(model, recipe)
            challenger = replace(model, weights=trial.rivals[_CHALLENGER])
            weights = fine_tune(challenger, rows, end - start, recipe, compute).weights
            trial = replace(trial, rivals=(weights, trial.rivals[_ORIGINAL]), until=end)
        return trial, model

    def _scored(self, model: WindModel, panel: Panel, start: int, recipe: Recipe, compute: Compute) -> Self:
        """With the rivals' gains on the rows after `start`, which none of them has learned."""
        differs = [not _same(weights, model.weights) for weights in self.rivals]
        if not any(differs):
            return self
        leads = np.array(model.configuration.leads)
        leads = leads[:: -(-len(leads) // recipe.validation_leads)]
        n_cutoffs = np.clip(recipe.trial_windows // len(panel.sites), recipe.parts_of_a_round, None)
        cutoffs = np.unique(np.linspace(start, panel.last_row - 1, n_cutoffs).astype(int))
        panel = panel.span(panel.first_row, panel.last_row + model.reach(leads))
        power = outcomes(model, panel, cutoffs, leads)
        size = (
            np.nanmax(panel.select(panel.roles.capacity), (1, 2), initial=1e-9) if panel.roles.capacity else 1
        )
        scale = (model.scaling.scale[:, 0] * size)[:, None]

        def errors(own: WindModel) -> np.ndarray:
            return ((own.forecast(panel, cutoffs, leads, compute).mean() - power) / scale) ** 2

        in_service = errors(model)
        gains = np.full((recipe.parts_of_a_round, len(self.rivals)), np.nan)
        for rival in np.flatnonzero(differs):
            gain = in_service - errors(replace(model, weights=self.rivals[rival]))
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
            gains = self.gains * [np.nan, 1]
            return replace(self, rivals=(model.weights, self.rivals[_ORIGINAL]), gains=gains), model
        else:
            return self, model
        trial = replace(self, rivals=(winner, self.rivals[_ORIGINAL]), gains=self.gains[:0])
        return trial, replace(model, weights=winner)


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
