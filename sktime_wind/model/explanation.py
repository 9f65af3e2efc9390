"""Why a forecast is what it is: the members' contributions, blended as their forecasts are."""

from dataclasses import replace

import numpy as np

from ..data.panel import Panel
from .forecast import Forecast
from .members.base import SHORTFALL, Contributions, Input
from .threads import plain_torch
from .wind_model import WindModel

_MISSING_WEATHER: Input = ("missing weather", "")  # what leaning on the standby changes


def parts_of(model: WindModel, panel: Panel, served: Forecast) -> list[Input]:
    """What `explain` splits a forecast into."""
    extended = model.extended(panel.tail(1))
    inputs = (name for member in model.members for name in member.inputs(extended))
    parts = dict.fromkeys(part for name in inputs for part in _sources(model, name))
    missing = [_MISSING_WEATHER] if served.doubt is not None and served.doubt.any() else []
    return [("reference", ""), *parts, *missing, *(("limit", name) for name in panel.roles.limit)]


@plain_torch()
def explain(
    model: WindModel,
    panel: Panel,
    cutoffs: np.ndarray,
    leads: np.ndarray,
    served: Forecast,
    ceilings: np.ndarray,
) -> np.ndarray:
    """Values [site, lead, part] that sum to the mean of `served`, the model's forecast from one cutoff."""
    place_of = {part: place for place, part in enumerate(parts_of(model, panel, served))}
    values = np.zeros((len(panel.sites), len(leads), len(place_of)))
    references, unexplained = list[np.ndarray](), set[int]()
    in_service = served
    if _MISSING_WEATHER in place_of:
        served = model.forecast(panel, cutoffs, leads, with_quantiles=False, ceilings=ceilings)
    panel = model.extended(panel)
    ((_, scaling),) = model.scalings_at(panel, cutoffs, ceilings)
    queries = model.queries(panel, scaling, cutoffs, leads)
    in_force = model.shares(model.answers(queries), leads)[:, 0]
    for member, query, shares, usual in zip(
        model.members, queries, in_force, model.usual_shares(leads), strict=True
    ):
        if not (found := member.contributions(query, served)):
            unexplained.update(
                place_of[part] for name in member.inputs(panel) for part in _sources(model, name)
            )
            found = Contributions(references[0], np.zeros((*values.shape[:2], len(member.inputs(panel)))))
        references.append(found.reference)
        if SHORTFALL in place_of:  # which also moves the shares
            values[..., place_of[SHORTFALL]] += (shares - usual) * found.reference
        for name, added in zip(member.inputs(panel), np.moveaxis(found.values, -1, 0), strict=True):
            for part, share in _sources(model, name).items():
                values[..., place_of[part]] += np.reshape(share, (-1, 1)) * shares * added
    possible = replace(served, limit=None).mean()[0]
    if model.storms and model.storms.chance(panel, cutoffs, leads) is not None:
        plain = replace(model, reader=None, expectation=None, storms=None)
        unstopped = plain.forecast(panel, cutoffs, leads, ceilings=ceilings)
        lost = replace(served, outputs=unstopped.outputs, limit=None).mean()[0] - possible
        for part, share in _sources(model, ("weather", model.storms.variable)).items():
            values[..., place_of[part]] -= np.reshape(share, (-1, 1)) * lost
    if unexplained:
        rest = possible - references[0] - values.sum(-1)
        values[..., list(unexplained)] += rest[..., None] / len(unexplained)
    values[..., 0] = possible - values.sum(-1)
    if _MISSING_WEATHER in place_of:
        assert served.doubt is not None
        kept = 1 - served.doubt[0, ..., None]
        values[..., 1:] = np.where(kept > 0, kept * values[..., 1:], 0)
        usual = (scaling.centre[:, :1, None] * (1 if served.available is None else served.available[0]))[
            ..., 0
        ]
        values[..., 0] = np.where(kept[..., 0] > 0, values[..., 0], usual)
        possible = replace(in_service, limit=None).mean()[0]
        values[..., place_of[_MISSING_WEATHER]] = possible - values.sum(-1)
    if panel.roles.limit:
        values[..., -1] = in_service.mean()[0] - possible
    return values


def _sources(model: WindModel, name: Input) -> dict[Input, np.ndarray | float]:
    """The parts that a member's input counts towards, with its share in each, by site."""
    (kind, label), expectation = name, model.expectation
    if expectation and kind == "weather":
        return {(kind, source): share for source, share in expectation.shares_of_sources(label).items()}
    return {SHORTFALL if expectation and label in expectation.shortfalls else name: 1.0}
