"""Why a forecast is what it is: Shapley values of its inputs, against every input at its training mean."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.panel import Panel
from ..data.roles import Roles
from ..networks.inputs import FleetInputs, Inputs
from .devices import CPU
from .forecast import Forecast
from .inference import chunk_origins, with_mean_of_quantiles
from .leads import knot_shares
from .wind_model import WindModel
from .windows import Windows, make_tables

Part = tuple[str, Hashable]  # a kind, and a name within it
_N_ORDERS = 8  # in which the inputs are brought in, each also backwards


class _Players(NamedTuple):
    """Which inputs each of a batch's windows is given, as [batch, k] of 0 and 1."""

    series: Tensor  # the site's power, measurements and forecast columns
    runs: Tensor
    neighbours: Tensor
    others: Tensor  # the sites that only the regression reads


def parts_of(model: WindModel, sites: tuple[Hashable, ...]) -> list[Part]:
    """What `explain` splits a forecast into."""
    roles = model.configuration.roles
    parts: list[Part] = [("reference", "")]
    if model.configuration.has_past:
        parts.append(("recent power", ""))
    parts += [("measurement", name) for name in roles.measured]
    parts += [("weather", name) for name in (*roles.ahead, *roles.run_variables)]
    if model.reads_neighbours:
        parts += [("neighbour", site) for site in sites] + [("other sites", "")]
    return parts + [("limit", name) for name in roles.limit]


def explain(model: WindModel, panel: Panel, cutoff: int, leads: np.ndarray, served: Forecast) -> np.ndarray:
    """Values [site, lead, part] that sum to the mean of `served`, the model's forecast from this cutoff."""
    configuration, roles = model.configuration, model.configuration.roles
    panel = panel.span(max(panel.first_row, cutoff + 1 - model.memory), cutoff + model.reach(leads))
    windows = model.windows(
        make_tables(panel, model.scaling, model.reach(leads), configuration.has_past), CPU
    )
    origins = torch.from_numpy(windows.starts + cutoff - panel.first_row)
    windows.prepare(origins)
    neighbours = model.fleet.neighbours if model.fleet and model.reads_neighbours else np.zeros((1, 0), int)
    sizes = [roles.n_series, len(roles.run_variables), neighbours.shape[1], int(model.reads_neighbours)]
    ranks = _orders(sum(sizes))
    # In each order, no input is given at first, and then one more at a time.
    given = torch.tensor(ranks[:, None] < np.arange(sum(sizes) + 1)[:, None]).flatten(0, 1).float()
    foretold = _foretold_by_player(model, windows, cutoff - panel.first_row, leads)
    means = [
        _means(model, windows, *site, given, sizes, leads) for site in zip(origins, foretold, strict=True)
    ]
    outputs = model.scaling.restore(torch.cat(means, 1).numpy())
    power = Forecast(outputs, served.bounds, served.available, served.floor).mean()
    power = power.reshape(len(ranks), -1, *power.shape[1:])  # [order, inputs given, site, lead]
    values = np.take_along_axis(np.diff(power, axis=1), ranks[..., None, None], 1).mean(0)

    series, runs, of_neighbours, others = np.split(np.moveaxis(values, 0, -1), np.cumsum(sizes)[:-1], -1)
    by_site = np.zeros((*series.shape[:2], len(panel.sites) * model.reads_neighbours))
    np.put_along_axis(by_site, neighbours[:, None], of_neighbours, -1)
    parts = np.concatenate([series[..., int(not configuration.has_past) :], runs, by_site, others], -1)
    parts *= 1 - model.zero_shot_shares(leads)[:, None]
    reference, possible = power[0, 0, ..., None], replace(served, limit=None).mean()[0, ..., None]
    if model.zero_shot:  # which reads nothing but the site's recent power
        parts[..., :1] += possible - reference - parts.sum(-1, keepdims=True)
    parts = np.concatenate([possible - parts.sum(-1, keepdims=True), parts], -1)
    return np.concatenate([parts, served.mean()[0, ..., None] - possible], -1) if roles.limit else parts


def _orders(n_players: int) -> np.ndarray:
    """Each input's place in each order."""
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(n_players), (_N_ORDERS, 1)), axis=1)
    return np.vstack([ranks, n_players - 1 - ranks])


def _foretold_by_player(
    model: WindModel, windows: Windows, time: int, leads: np.ndarray
) -> list[Tensor | None]:
    """For each table, the regression's terms [player, lead]: the site's, each neighbour's, the others'."""
    if not (model.fleet and model.fleet.regression):
        return [None] * len(windows.starts)
    terms = model.fleet.regression.terms(windows.power, time)
    nodes = np.column_stack([np.arange(len(terms)), model.fleet.neighbours])
    near = np.take_along_axis(terms, nodes[..., None], 1)
    by_player = np.concatenate([near, (terms.sum(1) - near.sum(1))[:, None]], 1)
    return list(torch.tensor(by_player @ knot_shares(leads, windows.horizon), dtype=torch.float32))


def _means(
    model: WindModel,
    windows: Windows,
    origin: Tensor,
    foretold: Tensor | None,
    given: Tensor,
    sizes: list[int],
    leads: np.ndarray,
) -> Tensor:
    """The standardised mean [batch, site, lead, 1] from one origin, with each row of `given` inputs."""
    wanted = torch.from_numpy(leads - 1)
    computed, kept = (wanted, slice(None)) if windows.has_past else (windows.steps, wanted)
    chunks, means = chunk_origins(windows, origin.repeat(len(given)), len(computed)), []
    for chunk, own in zip(chunks, given.split(len(chunks[0])), strict=True):
        with torch.inference_mode():
            players = _Players(*own.split(sizes, 1))
            inputs = _with_only(windows.inputs(chunk, computed), players, model.configuration.roles, foretold)
            outputs = model.ensemble(CPU.device)(inputs)
        if model.configuration.mean_of_quantiles:
            outputs = with_mean_of_quantiles(
                outputs, model.scaling.standard_bounds(), windows.sites_of(chunk)
            )
        means.append(outputs[:, kept, :, :1].transpose(1, 2))
    return torch.cat(means)


def _with_only(inputs: Inputs, players: _Players, roles: Roles, foretold: Tensor | None) -> Inputs:
    """The inputs with all but the players at 0, their training mean."""
    series, power = players.series, players.series[:, :1]
    weather = torch.cat([series[:, 1 + len(roles.measured) :], players.runs], 1)[:, None, None]
    inputs = inputs._replace(weather=inputs.weather * weather)
    if not inputs.past.numel():
        return inputs
    return inputs._replace(
        past=inputs.past * series[:, None],
        modes=inputs.modes * series[:, None, :, None, None] if inputs.modes.numel() else inputs.modes,
        trends=inputs.trends * power,
        level=inputs.level * power,
        profile=inputs.profile * power,
        fleet=inputs.fleet
        and _fleet_with_only(inputs.fleet, players, weather, 1 + len(roles.measured), foretold),
    )


def _fleet_with_only(
    fleet: FleetInputs, players: _Players, weather: Tensor, n_measured: int, foretold: Tensor | None
) -> FleetInputs:
    """A neighbour's readings count as that neighbour, and its forecasts as their variable."""
    nodes = torch.cat([players.series[:, :1], players.neighbours], 1)
    series = players.series[:, None].repeat(1, nodes.shape[1], 1)
    series[:, 1:, :n_measured] = players.neighbours[..., None]
    if foretold is not None:
        fleet = fleet._replace(foretold=(torch.cat([nodes, players.others], 1) @ foretold)[..., None])
    return fleet._replace(
        past=fleet.past * series[..., None],
        level=fleet.level * nodes,
        weather=fleet.weather * weather if weather.numel() else fleet.weather,
        earlier_runs=fleet.earlier_runs * players.runs.repeat(1, 2)[:, None],
    )
