"""What validation decides once the networks are trained: the pretrained member's share, and widths."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from torch import nn

from ..data.panel import Panel
from ..model.calibration import HeldOut
from ..model.forecast import Forecast, mean_of
from ..model.leads import knot_shares
from ..model.wind_model import WindModel
from .recipe import Recipe
from .split import Rows
from .trainer import Task


class Validation(NamedTuple):
    """The networks' forecast of the validation rows, standardised, as [origin, site, lead].

    In a model with a past each origin is of one site, and the second axis has length 1.
    """

    forecast: Forecast
    truth: np.ndarray
    tables: np.ndarray  # [origin]
    times: np.ndarray  # [origin]: places in the table
    leads: np.ndarray
    n_independent: float

    @classmethod
    def of(cls, networks: Sequence[nn.Module], task: Task, rows: Rows) -> Self | None:
        """None if there are no such rows."""
        if not len(rows.origins):
            return None
        windows, origins = task.windows, rows.origins.cpu().numpy()
        outputs, truth, leads = task.held_out(networks, rows)
        censoring = windows.censoring_at(rows.origins, leads)
        limit = None if censoring is None else censoring.mT.cpu().numpy()[..., None]
        tables = np.searchsorted(windows.starts, origins, side="right") - 1
        n_targets = int((~rows.targets.isnan()).sum())
        return cls(
            forecast=Forecast(
                outputs.transpose(1, 2).double().cpu().numpy(), task.bounds_at(rows.origins), limit=limit
            ),
            truth=truth.mT.double().cpu().numpy(),
            tables=tables,
            times=origins - windows.starts[tables],
            leads=1 + leads.cpu().numpy(),
            n_independent=n_targets / max(windows.horizon, task.recipe.rows_per_independent_error),
        )

    def held_out(self) -> HeldOut:
        """What calibration learns from."""
        stretch = self.forecast.stretch_to_cover(self.truth)
        origin, site, lead = np.nonzero(~np.isnan(stretch))
        return HeldOut(
            stretch[origin, site, lead], site + self.tables[origin], self.leads[lead], self.n_independent
        )


def weigh_zero_shot(
    model: WindModel, panel: Panel, validation: Validation | None, recipe: Recipe, days: float
) -> tuple[WindModel, Validation | None]:
    """The model with its pretrained member's share at each lead, and the validation of the two together.

    The fewer `days` of history, the less its validation rows can say, and the more the member is trusted.
    """
    assert model.zero_shot is not None
    usual = recipe.zero_shot_share + (1 - recipe.zero_shot_share) * np.exp(-days / recipe.zero_shot_days)
    if usual < recipe.least_zero_shot_share:
        return replace(model, zero_shot=None), validation
    shares = np.full(len(model.zero_shot.shares), usual)
    if validation is None:
        return replace(model, zero_shot=replace(model.zero_shot, shares=shares)), None

    forecast, theirs = validation.forecast, _zero_shot_outputs(model, panel, validation)
    own_mean = mean_of(np.clip(forecast.knots, forecast.bounds.low, forecast.bounds.high))[..., 0]
    errors = forecast.telling(validation.truth)[..., 0] - own_mean
    differences = np.where(np.isnan(errors), 0, theirs[..., 0] - own_mean)
    by_lead = knot_shares(validation.leads, model.configuration.horizon)
    agreement, size = (by_lead @ np.nansum(differences * other, (0, 1)) for other in (errors, differences))
    # Sites share their weather, so a fleet's errors count for fewer than they are.
    n_independent = validation.n_independent / np.sqrt(len(panel.sites))
    trust = n_independent / (n_independent + recipe.zero_shot_prior_errors) * (size > 0)
    shares = (usual + trust * (agreement / (size + 1e-12) - usual)).clip(0, 1)
    if (shares @ by_lead).mean() < recipe.least_zero_shot_share:
        return replace(model, zero_shot=None), validation
    ours = np.concatenate([own_mean[..., None], forecast.knots], -1)
    blended = Forecast(
        ours + (shares @ by_lead)[:, None] * (theirs - ours), forecast.bounds, limit=forecast.limit
    )
    return replace(model, zero_shot=replace(model.zero_shot, shares=shares)), validation._replace(
        forecast=blended
    )


def _zero_shot_outputs(model: WindModel, panel: Panel, validation: Validation) -> np.ndarray:
    assert model.zero_shot is not None
    outputs, scaling = np.empty_like(validation.forecast.outputs), model.scaling
    for site in np.unique(validation.tables):
        own = validation.tables == site
        power = model.zero_shot.outputs(
            panel.of_site(site), scaling.of_site(site), validation.times[own], validation.leads, True
        )
        outputs[own] = (power - scaling.centre[site, 0]) / scaling.scale[site, 0]
    return outputs
