"""Shapley values of the networks' inputs, against every input at its training mean."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.roles import Roles
from ..networks.inputs import FleetInputs, Inputs
from .configuration import Configuration
from .fleet import Fleet
from .forecast import Forecast
from .inference import Ensemble, chunk_origins, with_mean_of_quantiles
from .leads import knot_shares
from .members.base import Contributions, Query
from .orders import in_every_order
from .windows import Windows


class _Players(NamedTuple):
    """Which inputs each of a batch's windows is given, as [batch, k] of 0 and 1."""

    series: Tensor  # the site's power, measurements and forecast columns
    runs: Tensor
    neighbours: Tensor
    others: Tensor  # the sites that only the regression reads


def shapley_values(
    ensemble: Ensemble,
    windows: Windows,
    configuration: Configuration,
    fleet: Fleet | None,
    query: Query,
    served: Forecast,
) -> Contributions:
    """From the query's one cutoff. There is a `fleet` if sites read each other."""
    scaling, leads, time = query.scaling, query.leads, int(query.times[0])
    roles, origins = configuration.roles, torch.from_numpy(windows.starts + time)
    windows.prepare(origins)
    neighbours = fleet.neighbours if fleet else np.zeros((1, 0), int)
    sizes = [roles.n_series, len(roles.run_variables), neighbours.shape[1], int(bool(fleet))]
    computed, kept = windows.leads_to_compute(torch.from_numpy(leads - 1))

    def means(given: Tensor, origin: Tensor, ridge_terms: Tensor | None) -> Tensor:
        """The standardised mean [batch, site, lead, 1] from one origin, with each row of `given` inputs."""
        chunks, parts = chunk_origins(windows, origin.repeat(len(given)), len(computed)), []
        for chunk, own in zip(chunks, given.split(len(chunks[0])), strict=True):
            with torch.inference_mode():
                players = _Players(*own.split(sizes, 1))
                outputs = ensemble(_with_only(windows.inputs(chunk, computed), players, roles, ridge_terms))
            if configuration.mean_of_quantiles:
                outputs = with_mean_of_quantiles(outputs, scaling.standard_bounds(), windows.sites_of(chunk))
            parts.append(outputs[:, kept, :, :1].transpose(1, 2))
        return torch.cat(parts)

    def power(given: Tensor) -> np.ndarray:
        outputs = torch.cat([means(given, *pair) for pair in zip(origins, ridge_terms, strict=True)], 1)
        return Forecast(
            scaling.restore(outputs.numpy()), served.bounds, served.available, served.floor
        ).mean()

    ridge_terms = _ridge_terms(fleet, windows, time, leads)
    reference, values = in_every_order(sum(sizes), power)
    series, runs, of_neighbours, others = np.split(values, np.cumsum(sizes)[:-1], -1)
    by_site = np.zeros((*series.shape[:2], len(series) if fleet else 0))
    np.put_along_axis(by_site, neighbours[:, None], of_neighbours, -1)
    series = series if windows.has_past else series[..., 1:]
    return Contributions(reference, np.concatenate([series, runs, by_site, others], -1))


def _ridge_terms(fleet: Fleet | None, windows: Windows, time: int, leads: np.ndarray) -> list[Tensor | None]:
    """For each table, the regression's terms [player, lead]: the site's, each neighbour's, the others'."""
    if not (fleet and fleet.regression):
        return [None] * len(windows.starts)
    terms = fleet.regression.terms(windows.power, time)
    nodes = np.column_stack([np.arange(len(terms)), fleet.neighbours])
    near = np.take_along_axis(terms, nodes[..., None], 1)
    by_player = np.concatenate([near, (terms.sum(1) - near.sum(1))[:, None]], 1)
    return list(torch.tensor(by_player @ knot_shares(leads, windows.horizon), dtype=torch.float32))


def _with_only(inputs: Inputs, players: _Players, roles: Roles, ridge_terms: Tensor | None) -> Inputs:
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
        and _fleet_with_only(inputs.fleet, players, weather, 1 + len(roles.measured), ridge_terms),
    )


def _fleet_with_only(
    fleet: FleetInputs, players: _Players, weather: Tensor, n_measured: int, ridge_terms: Tensor | None
) -> FleetInputs:
    """A neighbour's readings count as that neighbour, and its forecasts as their variable."""
    nodes = torch.cat([players.series[:, :1], players.neighbours], 1)
    series = players.series[:, None].repeat(1, nodes.shape[1], 1)
    series[:, 1:, :n_measured] = players.neighbours[..., None]
    if ridge_terms is not None:
        fleet = fleet._replace(
            ridge_forecast=(torch.cat([nodes, players.others], 1) @ ridge_terms)[..., None]
        )
    return fleet._replace(
        past=fleet.past * series[:, :, None],
        level=fleet.level * nodes,
        weather=fleet.weather * weather if weather.numel() else fleet.weather,
        earlier_runs=fleet.earlier_runs * players.runs.repeat(1, 2)[:, None],
    )
