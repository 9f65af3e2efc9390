"""The pretrained network: from summaries of any wind power series to its quantiles at any lead."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .constants import ZeroShotConstants

LONGEST_HOURS = 48.0
_N_KNOTS = 10  # of the lead, from 5 minutes to `LONGEST_HOURS` on a log scale
_N_CYCLES, _N_LEVELS = 8, 4


class ResidualPerceptron(nn.Module):
    """The body that ships."""

    def __init__(self, n_inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed = nn.Linear(n_inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
            for _ in range(depth)
        )

    def forward(self, features: Tensor) -> Tensor:
        state = self.embed(features)
        for block in self.blocks:
            state = state + block(state)
        return functional.gelu(state)


class ZeroShotNetwork(nn.Module):
    """The last value, plus gated moves towards each level and each daily cycle, plus a spread."""

    normal_quantiles: Tensor

    def __init__(
        self, body: nn.Module, n_features: int, width: int, levels: Tensor, constants: ZeroShotConstants
    ) -> None:
        super().__init__()
        self.constants = constants
        self.register_buffer("normal_quantiles", torch.special.ndtri(levels), persistent=False)
        self.body, self.past = body, nn.Linear(n_features, 2 * width)
        self.lead_weights = nn.Parameter(0.3 * torch.randn(_N_KNOTS, 3 * width))
        self.per_lead = nn.Linear(_N_CYCLES + 2, width)
        self.hidden = nn.Linear(width, width)
        self.sizes = [_N_CYCLES + _N_LEVELS, 1, 1, len(levels)]
        self.output = nn.Linear(width, sum(self.sizes))
        with torch.no_grad():
            self.output.weight.mul_(0.1)

    def forward(self, summaries: Any, leads: Tensor) -> Tensor:
        """From `Summaries` of tensors and leads in steps [window or 1, lead] to [window, lead, level]."""
        last, hours = summaries.last[:, None], leads * summaries.step_hours[: len(leads), None]
        # Further ahead only the time of day still changes.
        steps = leads * (LONGEST_HOURS / hours).clamp(max=1)
        place = (12 * hours).log() / math.log(12 * LONGEST_HOURS) * (_N_KNOTS - 1)
        knots = torch.arange(_N_KNOTS, device=leads.device)
        shares = (1 - (place.clamp(0, _N_KNOTS - 1)[..., None] - knots).abs()).relu()
        shift, *gains = (shares @ self.lead_weights).chunk(3, -1)
        past = self.past(self.body(features_of(summaries, self.constants.level_gain)))[:, None].chunk(2, -1)
        cycles, widest = _cycles(summaries.cycle, hours), self.constants.widest_change
        change = widest * (summaries.change[:, None] * steps**self.constants.roughness / widest).tanh()
        per_lead = torch.cat(
            [cycles, change.log()[..., None] + 2, (1 / steps).expand_as(change)[..., None]], -1
        )
        state = self.per_lead(per_lead) + shift + past[0] * (1 + gains[0]) + past[1] * gains[1]
        outputs = self.output(functional.gelu(state + self.hidden(functional.gelu(state))))

        gates, width, move, shape = outputs.split(self.sizes, -1)
        towards_levels = (summaries.levels - last)[:, None] * (change[..., None] / widest)
        moves = torch.cat([1 / self.constants.cycle_gain * cycles, towards_levels], -1)
        centre = last[..., None] + (gates * moves).sum(-1, keepdim=True)
        return centre + change[..., None] * width.clamp(-6, 5).exp() * (move + shape + self.normal_quantiles)


def features_of(summaries: Any, level_gain: float) -> Tensor:
    """The summaries side by side, [window, k]."""
    last = summaries.last[:, None]
    recent = (summaries.blocks[:, :5] - last) / (4 * summaries.change[:, None])
    levels = level_gain * (torch.cat([last, summaries.blocks, summaries.levels], 1) - 0.35)
    cycle = summaries.cycle[:, :, :2].flatten(1)
    return torch.cat([levels, recent.asinh(), cycle, summaries.details, summaries.others], 1)


def _cycles(cycle: Tensor, hours: Tensor) -> Tensor:
    """How far each span's first harmonic, and its others, rise from the cutoff to each lead."""
    angles = 2 * torch.pi / 24 * hours[..., None] * torch.arange(1, 4, device=hours.device)
    waves = torch.stack([angles.cos() - 1, -angles.sin()], -1).flatten(2)
    parts = cycle.flatten(2).mT
    return torch.cat([waves[..., :2] @ parts[:, :2], waves[..., 2:] @ parts[:, 2:]], -1)
