"""Why a forecast is what it is: the members' contributions, blended as their forecasts are."""

from dataclasses import replace

import numpy as np

from ..data.panel import Panel
from .forecast import Forecast
from .members.base import Input
from .threads import plain_torch
from .wind_model import WindModel


def parts_of(model: WindModel, panel: Panel) -> list[Input]:
    """What `explain` splits a forecast into."""
    inputs = dict.fromkeys(name for member in model.members for name in member.inputs(panel))
    return [("reference", ""), *inputs, *(("limit", name) for name in panel.roles.limit)]


@plain_torch()
def explain(model: WindModel, panel: Panel, cutoff: int, leads: np.ndarray, served: Forecast) -> np.ndarray:
    """Values [site, lead, part] that sum to the mean of `served`, the model's forecast from this cutoff."""
    place_of = {part: place for place, part in enumerate(parts_of(model, panel))}
    values, references, unexplained = np.zeros((len(panel.sites), len(leads), len(place_of))), [], set()
    ((cutoffs, scaling),) = model.scalings_at(panel, np.array([cutoff]))
    for member, shares in zip(model.members, model.shares(leads), strict=True):
        query = member.query(panel, scaling, cutoffs, leads)
        places = [place_of[name] for name in member.inputs(panel)]
        if found := member.contributions(query, served):
            values[..., places] += shares[:, None] * found.values
            references.append(found.reference)
        else:
            unexplained.update(places)
    possible = replace(served, limit=None).mean()[0]
    if unexplained:
        rest = possible - references[0] - values.sum(-1)
        values[..., list(unexplained)] += rest[..., None] / len(unexplained)
    values[..., 0] = possible - values.sum(-1)
    if panel.roles.limit:
        values[..., -1] = served.mean()[0] - possible
    return values
