"""How a configuration becomes a torch module."""

import numpy as np
import torch
from torch import nn

from ..networks.bitgcn import DILATIONS
from ..networks.custom import CustomNetwork, NetworkShape, Perceptron
from ..networks.fleet import FleetLayer
from ..networks.heads import Headed, LinearHead, NoBody, WindHead
from ..networks.mstgcn import MSTGCN
from ..networks.patches import count_patches
from ..networks.sites import MixerShape, SiteAttention, SiteGraph, SiteMixer, WeatherMixer
from ..networks.time_attention import MOST_ANSWERED_VARIABLES, TimeAttentionNetwork
from ..networks.weather_to_power import WeatherToPower
from .configuration import Configuration
from .fleet import Fleet
from .forecast import LEVELS
from .modes import Decomposition

_BITGCN_FLOATS = 12  # for each channel and step: six convolutions, each a signal and a gate
_MAX_STEP_BYTES = 2**31


class Architecture:
    """A body that turns a window into features, under a head that turns those into a forecast."""

    auxiliary_weight = 0.0  # of the body's own loss, under the wind head
    sizes: str  # the settings that a user can lower to save memory

    def __init__(self, configuration: Configuration) -> None:
        self.configuration, self.settings = configuration, configuration.settings
        self.window_length, self.n_series = configuration.window_length, configuration.roles.n_series
        self.constants = configuration.constants

    def body(self) -> nn.Module:
        """A module from `Inputs` to features and an auxiliary loss, with `n_features` set."""
        raise NotImplementedError

    def floats_per_window(self) -> int:
        """The size of the largest layer's output."""
        raise NotImplementedError

    def decomposition(self) -> Decomposition | None:
        """The causal modes that the body reads, if any."""
        return None

    def rows_past_the_last_lead(self) -> int:
        """How far beyond a lead a network with no fixed horizon reads the weather."""
        return 0

    def reads_neighbours(self) -> bool:
        """Whether there is a path between the sites of a fleet."""
        return self.settings["use_graph"]

    def site_mixer(self, fleet: Fleet, shape: MixerShape) -> SiteMixer:
        """The module by which a site reads its neighbours."""
        neighbours, pair_correlations = torch.tensor(fleet.neighbours), torch.tensor(fleet.pair_correlations)
        depth = self.settings.get("graph_depth", 1)
        return SiteGraph(neighbours, pair_correlations, shape, depth, self.constants)

    def fleet_layer(self, fleet: Fleet | None, width: int) -> FleetLayer | None:
        """What a head of this width is given of the fleet, if there is one."""
        if fleet is None:
            return None
        roles, mixer, weather_mixer = self.configuration.roles, None, None
        if self.reads_neighbours():
            mixer = self.site_mixer(fleet, MixerShape(self.window_length, self.n_series, width))
            if roles.n_weather:
                pair_correlations = torch.tensor(fleet.pair_correlations)
                weather_mixer = WeatherMixer(pair_correlations, roles.n_weather, width, self.constants)
        n_extras = 2 + 2 * len(roles.run_variables) if roles.n_weather else 0
        correlation = torch.tensor(fleet.correlation)
        return FleetLayer(correlation, roles.n_weather, n_extras, width, mixer, weather_mixer, self.constants)

    def build(self, number: int, correlation: np.ndarray, fleet: Fleet | None = None) -> nn.Module:
        """A new, untrained network, which has this place among its model's."""
        body, n_weather = self.body(), self.configuration.roles.n_weather
        n_features: int = body.n_features  # type: ignore[assignment]
        if self.configuration.head == "linear":
            linear = LinearHead(
                n_features=n_features,
                n_weather=n_weather,
                horizon=self.configuration.horizon,
                n_outputs=1 + len(LEVELS),
                width=self.constants.linear_head_width,
            )
            return Headed(body, linear, auxiliary_weight=1.0, fleet=self.fleet_layer(fleet, n_features))
        head = WindHead(
            n_features=n_features,
            n_weather=n_weather,
            window_length=self.window_length,
            n_variables=self.n_series,
            correlation=torch.tensor(correlation),
            levels=torch.tensor(LEVELS),
            constants=self.constants,
            # The daily cycle shifts with the seasons. With only one site's power to go on, half the
            # networks are not told the time of day, and so rely on the cycle of the last weeks.
            use_clock=number % 2 == 0 or n_weather > 0 or fleet is not None,
        )
        return Headed(body, head, self.auxiliary_weight, self.fleet_layer(fleet, self.constants.head_width))

    def check_memory(self, batch_size: int) -> None:
        """Refuse sizes that would not fit in memory."""
        if (size := 4 * self.floats_per_window() * batch_size) > _MAX_STEP_BYTES:
            raise ValueError(
                f"One layer of one training step would take {size / 2**30:,.0f} GB, over the limit of "
                f"{_MAX_STEP_BYTES // 2**30} GB. Lower {self.sizes} or batch_size."
            )


class MSTGCNArchitecture(Architecture):
    auxiliary_weight = 0.01
    sizes = "window_length, channels"

    def body(self) -> nn.Module:
        return MSTGCN(window_length=self.window_length, n_variables=self.n_series, **self.settings)

    def floats_per_window(self) -> int:
        convolutions = _BITGCN_FLOATS * self.settings["channels"] // self.settings["patch_length"]
        return self.n_series * self.window_length * max(convolutions, len(self.settings["kernels"]))


class TimeAttentionArchitecture(Architecture):
    auxiliary_weight = 0.3
    sizes = "window_length, the number of columns"

    def body(self) -> nn.Module:
        settings = {name: value for name, value in self.settings.items() if name != "use_graph"}
        return TimeAttentionNetwork(window_length=self.window_length, n_variables=self.n_series, **settings)

    def reads_neighbours(self) -> bool:
        return self.settings["use_graph"] and self.settings["cross_variable"]

    def site_mixer(self, fleet: Fleet, shape: MixerShape) -> SiteMixer:
        return SiteAttention(torch.tensor(fleet.pair_correlations), shape, self.constants)

    def floats_per_window(self) -> int:
        n_parts = 1 + self.settings["n_modes"] * self.settings["separate_modes"]
        tokens_each = n_parts * count_patches(self.window_length, self.settings["patch_length"])
        n_answered = (
            min(self.n_series, MOST_ANSWERED_VARIABLES) if self.settings["n_layers"] == 1 else self.n_series
        )
        scores_each = self.settings["n_heads"] * n_answered * tokens_each
        return self.n_series * tokens_each * max(scores_each, 3 * self.settings["width"])

    def decomposition(self) -> Decomposition:
        return Decomposition(self.settings["n_modes"], self.settings["patch_length"], self.window_length)


class CustomArchitecture(Architecture):
    sizes = "window_length"

    def body(self) -> nn.Module:
        n_variables = self.n_series * (1 + self.settings["n_modes"])
        horizon, n_weather = self.configuration.horizon, self.configuration.roles.n_weather
        shape = NetworkShape(self.window_length, n_variables, horizon, n_weather)
        network = self.settings["network"] or Perceptron
        return CustomNetwork(network(shape, **(self.settings["network_params"] or {})), shape)

    def floats_per_window(self) -> int:
        return self.window_length * self.n_series * (1 + self.settings["n_modes"])

    def decomposition(self) -> Decomposition | None:
        n_modes = self.settings["n_modes"]
        return Decomposition(n_modes, self.window_length, self.window_length) if n_modes else None


class HeadArchitecture(Architecture):
    """The head with no body, which is the quickest to train."""

    sizes = "window_length"

    def body(self) -> nn.Module:
        return NoBody()

    def floats_per_window(self) -> int:
        return self.window_length * self.n_series


class WeatherToPowerArchitecture(Architecture):
    """It has neither a window nor a separate head."""

    sizes = "width"

    def rows_past_the_last_lead(self) -> int:
        return max(DILATIONS) * self.settings["n_layers"]

    def reads_neighbours(self) -> bool:
        return True

    def build(self, number: int, correlation: np.ndarray, fleet: Fleet | None = None) -> nn.Module:
        n_sites, n_weather = self.configuration.n_sites, self.configuration.roles.n_weather
        offsets = self.constants.spread_with_weather * torch.special.ndtri(torch.tensor(LEVELS))
        return WeatherToPower(n_sites=n_sites, n_weather=n_weather, offsets=offsets, **self.settings)

    def floats_per_window(self) -> int:
        return (
            _BITGCN_FLOATS * self.settings["width"] * self.configuration.n_sites * self.configuration.horizon
        )


ARCHITECTURES: dict[str, type[Architecture]] = {
    "mstgcn": MSTGCNArchitecture,
    "time_attention": TimeAttentionArchitecture,
    "custom": CustomArchitecture,
    "head": HeadArchitecture,
    "weather_to_power": WeatherToPowerArchitecture,
}


def architecture_of(configuration: Configuration) -> Architecture:
    """The builder of this configuration's networks."""
    return ARCHITECTURES[configuration.architecture](configuration)
