"""The members that join a model's networks, each with the share that validation gives it at each lead."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data.sites import SiteChange
from ..model.forecast import Forecast, mean_of
from ..model.leads import knot_shares
from ..model.members.base import Lesson, Member
from ..model.members.references import Climatology, GivenForecast
from ..model.members.zero_shot import ZeroShot
from ..model.wind_model import WindModel
from .recipe import Recipe
from .shortfall import learn_shortfall
from .validation import Validation

# Each learns a member, or gives None where that is unsuited.
FURTHER_MEMBERS: tuple[Callable[[Lesson], Member | None], ...] = (
    ZeroShot.learn,
    learn_shortfall,
    Climatology.learn,
    GivenForecast.learn,
)


def with_further_members(
    model: WindModel, validation: Validation | None, lesson: Lesson, recipe: Recipe
) -> tuple[WindModel, Validation | None]:
    """The model with each kind that earns a share, and the validation of them all together."""
    panel = lesson.panel
    # The member that is judged must not have learned the validation rows.
    earlier = validation and panel.span(panel.first_row, panel.first_row + validation.times.min())
    for learn in FURTHER_MEMBERS:
        judged = learn(lesson._replace(panel=earlier)) if earlier else None
        if (member := learn(lesson._replace(start=judged))) is None:
            continue
        shares, blended = np.full(model.blend.shape[1], member.usual_share(lesson)), validation
        is_worthwhile = shares.max() >= recipe.least_share
        if validation and judged and is_worthwhile:
            theirs = _validation_outputs(judged, lesson, validation)
            shares, forecast = _best_blend(validation, theirs, member, lesson, recipe)
            by_lead = shares @ knot_shares(validation.leads, model.scope.horizon)
            is_worthwhile, blended = (
                by_lead.mean() >= recipe.least_share,
                validation._replace(forecast=forecast),
            )
        if is_worthwhile:
            model, validation = model.with_member(member, shares), blended
        elif member.takes_over:
            model = model.with_member(member, 0 * shares)
    return model, validation


def _best_blend(
    validation: Validation, theirs: np.ndarray, member: Member, lesson: Lesson, recipe: Recipe
) -> tuple[np.ndarray, Forecast]:
    """The newcomer's shares [knot] by least squares, shrunk to its usual one, and their forecast."""
    forecast, by_lead = validation.forecast, knot_shares(validation.leads, lesson.scope.horizon)
    usual = member.usual_share(lesson)
    own_mean = mean_of(np.clip(forecast.knots, forecast.bounds.low, forecast.bounds.high))
    errors = (forecast.uncensored_actuals(validation.truth) - own_mean)[..., 0]
    differences = np.where(np.isnan(errors), 0, theirs[..., 0] - own_mean[..., 0])
    agreement, size = (by_lead @ np.nansum(differences * other, (0, 1)) for other in (errors, differences))
    # Sites share their weather, so a fleet's errors count for fewer than they are.
    n_independent = validation.n_independent / np.sqrt(lesson.scope.n_sites)
    trust = n_independent / (n_independent + recipe.share_prior_errors) * (size > 0) * (usual > 0)
    shares = (usual + trust * (agreement / (size + 1e-12) - usual)).clip(member.kept_of_its_share * usual, 1)
    ours = np.concatenate([own_mean, forecast.knots], -1)
    return shares, replace(forecast, outputs=ours + (shares @ by_lead)[:, None] * (theirs - ours))


def _validation_outputs(member: Member, lesson: Lesson, validation: Validation) -> np.ndarray:
    """The member's outputs, standardised. Each table has cutoffs of its own, so it is forecast by itself."""
    outputs = np.empty_like(validation.forecast.outputs)
    for table in np.unique(validation.tables):
        own, sites = validation.tables == table, table + np.arange(outputs.shape[1])
        change, panel = SiteChange(sites), lesson.panel
        panel = replace(panel, sites=change.apply(panel.sites), values=panel.values[sites])
        scaling, cutoffs = change.apply(lesson.scaling), panel.first_row + validation.times[own]
        query = member.query(panel, scaling, cutoffs, validation.leads, True, lesson.device)
        power = member.with_sites(change, panel, scaling).outputs(query)
        outputs[own] = (power - scaling.centre[:, :1, None]) / scaling.scale[:, :1, None]
    return outputs
