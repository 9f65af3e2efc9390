"""The fitted model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from ..data.panel import Panel
from ..data.winds import Wind
from .architectures import architecture_of
from .configuration import Configuration
from .context import context_length
from .devices import CPU, Compute
from .fleet import Fleet
from .fleet_windows import FleetWindows
from .forecast import LEVELS, Forecast
from .inference import Ensemble, run_networks
from .leads import knot_shares
from .randomness import PrivateStream
from .scaling import Scaling
from .summaries import context_rows
from .threads import on_one_thread
from .weights import Weights, load_weights, with_new_sites
from .windows import Table, Windows, make_tables
from .zero_shot import ZeroShotMember

_LONGEST_WEEK = 20_000  # rows
_MOST_WINDOWS_ON_ONE_THREAD = 256


@dataclass(frozen=True, eq=False)
class WindModel:
    """All that training learned, as plain data. It never changes: training more gives a new one."""

    configuration: Configuration
    scaling: Scaling
    correlation: np.ndarray  # of power with its value at each lead
    weights: tuple[Weights, ...]  # one set for each member
    seed: int
    trained_until: Any  # the last stamp whose power the weights may have learned
    winds: tuple[Wind, ...] = ()  # of a pretrained model's fleet, to tell a new farm's units by
    fleet: Fleet | None = None  # of a model with a past, for several sites
    zero_shot: ZeroShotMember | None = None  # with no `weights`, it is the whole model
    _ensembles: dict[torch.device, Ensemble] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for array in (self.correlation, *(array for member in self.weights for array in member.values())):
            array.flags.writeable = False

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def __repr__(self) -> str:
        return f"WindModel({self.configuration.architecture!r}, trained until {self.trained_until})"

    @property
    def memory(self) -> int:
        """How many rows up to the cutoff a forecast can depend on."""
        return max(self._trained_memory, context_rows(self.zero_shot.step_hours) if self.zero_shot else 0)

    @cached_property
    def _trained_memory(self) -> int:
        configuration = self.configuration
        if not (configuration.has_past and configuration.n_members):
            return 1
        decomposition = architecture_of(configuration).decomposition()
        # The window, the fading of a gap before it, and the reach of a decomposition before that.
        recent = 2 * configuration.window_length + (decomposition.reach if decomposition else 0)
        return max(recent, context_length(configuration.rows_per_day))

    @property
    def reads_neighbours(self) -> bool:
        """Whether it is a fleet's, with a path between the sites."""
        return self.fleet is not None and architecture_of(self.configuration).reads_neighbours()

    @property
    def week(self) -> int:
        """How many rows of updates are learned from at a time, and how far back a correction is rescored."""
        return max(min(7 * self.configuration.rows_in_a_day, _LONGEST_WEEK), self.configuration.horizon)

    def reach(self, leads: np.ndarray) -> int:
        """How many rows of weather after the cutoff are read, so that no lead depends on the others."""
        configuration = self.configuration
        if configuration.has_horizon:
            return max(configuration.horizon, int(leads.max()))
        if leads.max() <= configuration.weather_horizon:
            return configuration.weather_horizon
        return int(leads.max()) + architecture_of(configuration).rows_past_the_last_lead()

    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        compute: Compute = CPU,
        with_quantiles: bool = True,
    ) -> Forecast:
        """Forecast from these rows of the panel's grid, each from what was known there.

        The panel must hold the rows of `reach`. An output is NaN where its weather forecast is missing.
        """
        first = max(panel.first_row, cutoffs.min() + 1 - self.memory)
        panel, times = panel.span(first, cutoffs.max() + self.reach(leads)), cutoffs - first
        is_small = len(cutoffs) * len(panel.sites) <= _MOST_WINDOWS_ON_ONE_THREAD
        with on_one_thread() if is_small else nullcontext():
            outputs = self._outputs(panel, times, leads, compute, with_quantiles)
        available, limit = (
            panel.select(column)[:, times[:, None] + leads].swapaxes(0, 1) if column else None
            for column in (panel.roles.capacity, panel.roles.limit)
        )
        return self.scaling.bounded(outputs, available, limit)

    def zero_shot_shares(self, leads: np.ndarray) -> np.ndarray:
        """The pretrained member's weight at each lead."""
        if self.zero_shot is None:
            return np.zeros(len(leads))
        return self.zero_shot.shares @ knot_shares(leads, self.configuration.horizon)

    def _outputs(
        self, panel: Panel, times: np.ndarray, leads: np.ndarray, compute: Compute, with_quantiles: bool
    ) -> np.ndarray:
        if self.zero_shot is None:
            return self._trained_outputs(panel, times, leads, compute, with_quantiles)
        pretrained = self.zero_shot.outputs(panel, self.scaling, times, leads, with_quantiles)
        if not self.configuration.n_members:
            return pretrained
        trained = self._trained_outputs(panel, times, leads, compute, with_quantiles)
        return trained + self.zero_shot_shares(leads)[:, None] * (pretrained - trained)

    def _trained_outputs(
        self, panel: Panel, times: np.ndarray, leads: np.ndarray, compute: Compute, with_quantiles: bool
    ) -> np.ndarray:
        configuration, n_outputs = self.configuration, 1 + len(LEVELS) * with_quantiles
        if self.zero_shot and (n_unread := times.min() + 1 - self._trained_memory) > 0:
            panel, times = panel.span(panel.first_row + n_unread, panel.last_row), times - n_unread
        tables = make_tables(panel, self.scaling, self.reach(leads), configuration.has_past)
        windows = self.windows(tables, compute, int(times.min()))
        bounds = self.scaling.standard_bounds() if configuration.mean_of_quantiles else None
        return self.scaling.restore(
            run_networks(self.ensemble(compute.device), windows, times, leads, n_outputs, bounds)
        )

    def trained_to(self, stamp: Any) -> Self:
        """The same weights, which rows up to this stamp have had a say in."""
        model = replace(self, trained_until=max(self.trained_until, stamp))
        model._ensembles.update(self._ensembles)
        return model

    def joined(self, newcomers: Panel, recent: Panel, is_new: np.ndarray) -> Self:
        """The model with the newcomers' sites too. `recent` holds every site, and shows who leads whom."""
        configuration = replace(self.configuration, n_sites=len(recent.sites))
        scaling = self.scaling.joined(Scaling.learn(newcomers, configuration.capacity).for_fleet(), is_new)
        power = make_tables(recent, scaling, 0, by_site=False)[0].targets.T

        return replace(
            self,
            configuration=configuration,
            scaling=scaling,
            fleet=self.fleet and self.fleet.joined(power, is_new, self.correlation),
            weights=with_new_sites(self.weights, is_new),
            trained_until=max(self.trained_until, newcomers.grid.stamp(newcomers.last_row)),
        )

    def windows(self, tables: Sequence[Table], compute: Compute, first: int = 0) -> Windows:
        """These tables as the networks read them, from cutoffs at the place `first` or later."""
        if self.fleet is None:
            return Windows.of(self.configuration, tables, compute, first)
        return FleetWindows(self.configuration, tables, compute, self.fleet, first)

    def ensemble(self, device: torch.device) -> Ensemble:
        """The members as torch modules, which are kept for the next call and must not be trained."""
        if device not in self._ensembles:
            self._ensembles[device] = Ensemble(self.new_networks(device))
        return self._ensembles[device]

    def new_networks(self, device: torch.device) -> list[nn.Module]:
        """A copy of each member; with no weights yet, as the seed makes it."""
        architecture = architecture_of(self.configuration)
        members = range(self.configuration.n_members)
        with PrivateStream(self.seed, CPU.device).active():
            networks = [architecture.build(member, self.correlation, self.fleet) for member in members]
        if self.weights:
            for member, network in enumerate(networks):
                # Pretrained weights are a single site's, and lack the layer for a fleet.
                load_weights(network, self.weights[member % len(self.weights)], strict=self.fleet is None)
        return [network.to(device, torch.float32).eval() for network in networks]
