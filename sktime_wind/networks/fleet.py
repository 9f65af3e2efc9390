"""What a network adds for a fleet: each site's own weights, and what its neighbours say."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .constants import Constants
from .inputs import Inputs
from .rows import pick
from .sites import SiteMixer, WeatherMixer

SITE_WEIGHTS = ".site_"  # in the name of a parameter whose first axis is the sites


class FleetTerms(NamedTuple):
    """What a head adds to its hidden state."""

    past: Tensor  # [batch, 1, width]
    per_lead: Tensor  # [batch, lead, width]
    shift: Tensor  # [batch, lead]: of the forecast itself
    correlation: Tensor  # [batch, lead]: of the site's power with its value at each lead


class FleetLayer(nn.Module):
    """A site whose own weights are all zero is a typical one, which is how a new site starts."""

    correlation: Tensor

    def __init__(
        self,
        correlation: Tensor,
        n_weather: int,
        n_extras: int,
        width: int,
        mixer: SiteMixer | None,
        weather_mixer: WeatherMixer | None,
        constants: Constants,
    ) -> None:
        super().__init__()
        self.register_buffer("correlation", correlation, persistent=False)
        self.mixer, self.weather_mixer = mixer, weather_mixer
        self.trust, self.ridge_gain = 0.0 if n_weather else constants.ridge_trust, constants.ridge_gain
        self.site_weights = nn.Parameter(torch.zeros(len(correlation), 1 + 4 + n_weather, width))
        self.ridge_forecast = nn.Linear(1, width, bias=False)
        self.extras = nn.Linear(n_extras, width, bias=False) if n_extras else None

    def forward(self, inputs: Inputs) -> FleetTerms:
        """The terms for a batch of a fleet."""
        fleet, leads = inputs.fleet, inputs.leads
        assert fleet is not None
        weather = inputs.weather[:, :, 0].index_select(1, leads)
        local = torch.cat([torch.ones_like(inputs.clock[..., :1]), inputs.clock, weather], -1)
        per_lead = (fleet.identity_shown * local) @ pick(self.site_weights, fleet.sites)
        if self.extras is not None:
            season = fleet.season.expand(-1, len(leads), -1)
            per_lead = per_lead + self.extras(torch.cat([season, fleet.earlier_runs], -1))
        past = torch.zeros_like(per_lead[:, :1])
        if self.mixer is not None and inputs.past_shown is not None:
            past = self.mixer(fleet)[:, None]
        if self.weather_mixer is not None:
            per_lead = per_lead + fleet.influence * self.weather_mixer(inputs)
        correlation = self.correlation.index_select(1, leads).index_select(0, fleet.sites)
        ridge_forecast = fleet.influence * fleet.ridge_forecast
        per_lead = per_lead + self.ridge_forecast(self.ridge_gain * ridge_forecast)
        shift = self.trust * ridge_forecast[..., 0]
        return FleetTerms(fleet.influence * past, per_lead, shift, correlation)
