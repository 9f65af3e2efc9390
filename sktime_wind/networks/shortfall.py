"""Perceptrons that turn the weather round a lead, and the recent shortfall, into quantiles of the load."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_N_DECAYS = 2
_CAPS = (3, 1, 0)  # the highs under which the load may stay
_N_CAPS = len(_CAPS)
WEATHER_WEIGHTS = ("weather.", "hidden.", "output.")  # the layers that could learn spells of weather by heart


class PastInputs(NamedTuple):
    """What the rows up to each cutoff show, as [..., window, k]."""

    context: Tensor
    ratios: Tensor  # of the load to its expectation, over several spans
    highs: Tensor  # of the load, over several spans; the last is the latest reading


class LeadInputs(NamedTuple):
    """What is known of each lead, as [..., window, lead, k]."""

    weather: Tensor
    expected: Tensor  # the load
    timing: Tensor  # two decays with the lead, then its shares of the knots


class StackedLinear(nn.Module):
    """A linear layer of each network, in one batched product. The first axis is the networks'."""

    def __init__(self, n_networks: int, n_inputs: int, n_outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            torch.randn(n_networks, n_inputs, n_outputs) * gain * (2 * n_inputs) ** -0.5
        )
        self.bias = nn.Parameter(torch.zeros(n_networks, 1, n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(1, -2).expand(len(self.weight), -1, -1)
        return torch.baddbmm(self.bias, rows, self.weight).unflatten(1, x.shape[1:-1])


class ShortfallNetwork(nn.Module):
    """It also tells the chance that an outage, a derate or a cap is in force."""

    normal_quantiles: Tensor

    def __init__(self, sizes: tuple[int, ...], n_networks: int, width: int, levels: Tensor) -> None:
        """`sizes` are the last axes of `PastInputs`, then of `LeadInputs`."""
        super().__init__()
        n_context, n_ratios, n_highs, n_weather, _, n_timing = sizes
        self.register_buffer("normal_quantiles", 0.7 * torch.special.ndtri(levels), persistent=False)
        self.context = StackedLinear(n_networks, n_context, width)
        self.state = StackedLinear(n_networks, width, 2 * width + _N_CAPS + 1, gain=0.5)
        self.weather = StackedLinear(n_networks, n_weather, width)
        self.contrasts = StackedLinear(n_networks, n_ratios + n_highs + _N_DECAYS + n_timing, width)
        self.by_lead = StackedLinear(n_networks, n_timing, width, gain=0.5)
        self.hidden = StackedLinear(n_networks, width, width)
        self.output = StackedLinear(n_networks, width, len(levels), gain=0.1)
        self.cap = StackedLinear(n_networks, n_timing, _N_CAPS * len(levels), gain=0.1)

    def read(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """The state [network, window, k], and the logit of an upset [network, window]."""
        state = self.state(functional.gelu(self.context(context)))
        return state[..., :-1], state[..., -1] - 2

    def forward(self, state: Tensor, past: PastInputs, leads: LeadInputs) -> Tensor:
        """Quantiles of the load, [network, window, lead, level]."""
        expected, decays = leads.expected, leads.timing[..., :_N_DECAYS]
        room, latest = (past.highs[..., None, :] - expected).split([past.highs.shape[-1] - 1, 1], -1)
        # What the lead would make if the shortfall went on, if a cap did, and if power stayed as it is.
        contrasts = [(past.ratios[..., None, :] - 1) * expected, room.clamp(max=0.2), latest * decays]
        contrasts += [latest.abs() * decays[..., :1], leads.timing / 4]
        width = self.hidden.weight.shape[-1]
        lasting, fading, capped = state[..., None, :].split([width, width, _N_CAPS], -1)
        x = self.weather(leads.weather) + self.contrasts(2 * torch.cat(contrasts, -1))
        x = (x + lasting).addcmul_(lasting, self.by_lead(leads.timing)).addcmul_(fading, decays[..., :1])
        x = functional.gelu(x + self.hidden(functional.gelu(x)))
        logits = 2 * self.output(x) + self.normal_quantiles + 3 * (expected - 0.5)
        # It reaches zero, and passes the peak.
        load = 1.1 * logits.sigmoid() - 0.04 + 0.05 * (logits - 2).relu()
        held = (4 * capped[..., None] + 2 * self.cap(leads.timing).unflatten(-1, (_N_CAPS, -1)) - 3).sigmoid()
        for place, high in enumerate(_CAPS):
            load = load - held[..., place, :] * (load - past.highs[..., None, high, None]).relu()
        return load
