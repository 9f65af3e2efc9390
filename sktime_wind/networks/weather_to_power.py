"""Bi-TGCN from the weather forecasts of several sites to their power."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .bitgcn import BiTGCN
from .inputs import Inputs

PAIR_WEIGHTS = "neighbours"  # the parameter whose last two axes are the sites


class WeatherToPower(nn.Module):
    """Layers shared by all sites, between a small input and output map that each site has to itself.

    `offsets` are the quantiles' distances from the mean before training.
    """

    normal_quantiles: Tensor

    def __init__(self, *, n_sites: int, n_weather: int, width: int, n_layers: int, offsets: Tensor) -> None:
        super().__init__()
        self.register_buffer("normal_quantiles", offsets, persistent=False)
        n_inputs = n_weather + 1
        self.embed = nn.Linear(n_inputs, width)
        self.site_embed = nn.Parameter(torch.zeros(n_sites, n_inputs, width))
        self.encode = nn.Linear(width, width)
        self.clock = nn.Linear(4, width)
        # For each group of channels, how much each site takes from each other site.
        self.n_groups = next(n for n in (4, 2, 1) if width % n == 0)
        self.neighbours = nn.Parameter(torch.zeros(self.n_groups, n_sites, n_sites))
        self.layers = nn.ModuleList(BiTGCN(width, width) for _ in range(n_layers))
        self.site_hidden = nn.Parameter(torch.zeros(n_sites, width, width))
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, 1 + len(offsets))
        with torch.no_grad():
            self.output.weight.mul_(0.1)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The mean and quantiles [batch, lead, site, 1 + level], and no auxiliary loss."""
        weather = torch.cat([inputs.weather, inputs.available[..., None]], -1)
        batch_and_lead = weather.shape[:2]
        x = weather.movedim(2, 0).flatten(1, 2)  # [site, batch × lead, variable]
        x = self.encode(functional.gelu(self.embed(x) + x @ self.site_embed)) * x[..., -1:]
        groups = x.unflatten(-1, (self.n_groups, -1))
        x = x + torch.einsum("gst,tngc->sngc", self.neighbours, groups).flatten(2)
        x = x.unflatten(1, batch_and_lead) + self.clock(inputs.clock)
        for layer in self.layers:
            x = layer(x)
        x = x.flatten(1, 2)
        outputs = self.output(functional.gelu(self.hidden(x) + x @ self.site_hidden))
        mean = outputs[..., :1]
        outputs = torch.cat([mean, mean + outputs[..., 1:] + self.normal_quantiles], -1)
        return outputs.unflatten(1, batch_and_lead).movedim(0, 2), x.new_zeros(())
