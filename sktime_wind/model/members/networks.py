"""The networks that a fit trains, as one member: they read the same windows, and are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import nn

from ...checks import MAX_LEAD, check_integer
from ...data.panel import Panel
from ...data.sites import SiteChange
from ...schema import Schema
from ..architectures import Architecture, architecture_of
from ..configuration import Configuration
from ..context import context_length
from ..devices import CPU
from ..fleet import Fleet
from ..fleet_windows import FleetWindows
from ..forecast import LEVELS, Forecast
from ..inference import Ensemble, run_networks
from ..randomness import PrivateStream
from ..scaling import Scaling
from ..shapley import shapley_values
from ..weights import Weights, load_weights, weights_for_sites
from ..windows import InputTable, Windows, make_tables
from .base import RECENT_POWER, Contributions, Input, Member, Query


@dataclass(frozen=True, eq=False, repr=False)
class Networks(Member):
    """Their weights as plain arrays, and what else was learned for them to read."""

    configuration: Configuration
    correlation: np.ndarray  # of power with its value at each lead
    weights: tuple[Weights, ...]  # one set for each network; none before training
    seed: int
    fleet: Fleet | None = None  # of networks with a past, for several sites
    _ensembles: dict[torch.device, Ensemble] = field(default_factory=dict, init=False)

    schema = Schema("networks", "configuration correlation weights seed fleet")

    def __post_init__(self) -> None:
        for array in (self.correlation, *(array for own in self.weights for array in own.values())):
            array.flags.writeable = False

    @cached_property
    def architecture(self) -> Architecture:
        """The builder of the modules."""
        return architecture_of(self.configuration)

    @cached_property
    def memory(self) -> int:
        configuration, decomposition = self.configuration, self.architecture.decomposition()
        if not configuration.has_past:
            return 1
        # The window, the fading of a gap before it, and the reach of a decomposition before that.
        recent = 2 * configuration.window_length + (decomposition.reach if decomposition else 0)
        return max(recent, context_length(configuration.rows_per_day, configuration.constants))

    @property
    def reads_weather(self) -> bool:
        return self.configuration.roles.n_weather > 0

    def reach(self, leads: np.ndarray) -> int:
        if leads.max() <= self.configuration.fixed_reach:
            return self.configuration.fixed_reach
        return int(leads.max()) + self.architecture.rows_past_the_last_lead()

    def check_leads(self, leads: np.ndarray) -> None:
        configuration = self.configuration
        if not configuration.has_past:
            check_integer("the largest lead of fh", int(leads.max()), 1, MAX_LEAD // configuration.n_sites)
        elif leads.max() > configuration.horizon:
            raise ValueError(
                f"fh asks for lead {leads.max()}, but this forecaster was trained for leads up to "
                f"{configuration.horizon}. Pass the longest horizon that you need as fh to fit."
            )

    def inputs(self, panel: Panel) -> list[Input]:
        roles = self.configuration.roles
        inputs = [RECENT_POWER] if self.configuration.has_past else []
        inputs += [("measurement", name) for name in roles.measured]
        inputs += [("weather", name) for name in (*roles.ahead, *roles.run_variables)]
        if self.fleet and self.architecture.reads_neighbours():
            inputs += [("neighbour", site) for site in panel.sites] + [("other sites", "")]
        return inputs

    def outputs(self, query: Query) -> np.ndarray:
        panel, scaling, times, leads, with_quantiles, device = query
        runs_from = max(int(times.min()) - max(self.configuration.rows_per_day, 1), 0)
        windows = self.windows(
            self.tables(panel, scaling, self.reach(leads), runs_from), device, int(times.min())
        )
        bounds = scaling.standard_bounds() if self.configuration.mean_of_quantiles else None
        ensemble, n_outputs = self.ensemble(device), 1 + len(LEVELS) * with_quantiles
        return scaling.restore(run_networks(ensemble, windows, times, leads, n_outputs, bounds))

    def contributions(self, query: Query, served: Forecast) -> Contributions:
        windows = self.windows(self.tables(query.panel, query.scaling, self.reach(query.leads)), CPU)
        fleet = self.fleet if self.fleet and self.architecture.reads_neighbours() else None
        return shapley_values(self.ensemble(CPU), windows, self.configuration, fleet, query, served)

    @property
    def takes_new_sites(self) -> bool:
        return self.fleet is not None

    @property
    def rows_to_join(self) -> int:
        return self.configuration.window_length

    def with_sites(self, change: SiteChange, recent: Panel, scaling: Scaling) -> Self:
        fleet = self.fleet
        if fleet is not None:
            power = make_tables(recent, scaling, 0, by_site=False)[0].targets.T
            fleet = fleet.with_sites(change, power, self.correlation)
        return replace(
            self,
            configuration=replace(self.configuration, n_sites=len(recent.sites)),
            fleet=fleet,
            weights=weights_for_sites(self.weights, change),
        )

    def tables(
        self, panel: Panel, scaling: Scaling, reach: int | None = None, runs_from: int = 0
    ) -> list[InputTable]:
        """The panel standardised, with `reach` leads of its weather runs; by default, those of training."""
        reach = reach or self.configuration.horizon
        return make_tables(panel, scaling, reach, self.configuration.has_past, runs_from)

    def windows(self, tables: Sequence[InputTable], device: torch.device, first: int = 0) -> Windows:
        """These tables as the networks read them, from cutoffs at the place `first` or later."""
        configuration, decomposition = self.configuration, self.architecture.decomposition()
        if self.fleet is not None:
            return FleetWindows(configuration, tables, device, self.fleet, first)
        window_length, day = configuration.window_length, configuration.rows_per_day
        return Windows(tables, window_length, day, device, decomposition, first, configuration.constants)

    def ensemble(self, device: torch.device) -> Ensemble:
        """The networks as torch modules, which are kept for the next call and must not be trained."""
        if device not in self._ensembles:
            self._ensembles[device] = Ensemble(self.new_modules(device))
        return self._ensembles[device]

    def new_modules(self, device: torch.device) -> list[nn.Module]:
        """A copy of each network; with no weights yet, as the seed makes it."""
        numbers = range(self.configuration.n_networks)
        with PrivateStream(self.seed, CPU).active():
            modules = [self.architecture.build(number, self.correlation, self.fleet) for number in numbers]
        for number, module in enumerate(modules if self.weights else ()):
            # Pretrained weights are a single site's, and lack the layer for a fleet.
            load_weights(module, self.weights[number % len(self.weights)], strict=self.fleet is None)
        return [module.to(device, torch.float32).eval() for module in modules]
