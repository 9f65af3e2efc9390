"""Bi-TGCN: gated, dilated convolutions forwards and backwards in time (Eq. 14, 15)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

DILATIONS = (1, 2, 4)


class BiTGCN(nn.Module):
    """Dropout(Linear(forward ‖ backward) + residual); each direction sums three gated convolutions.

    A gated convolution is Dropout(ReLU(LayerNorm(tanh(x∗θ₁ + b) · sigmoid(x∗θ₂ + c)))) with two taps.
    The six of them run as one batched matrix product.
    """

    def __init__(self, n_inputs: int, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shifts = (*(-d for d in DILATIONS), *DILATIONS)
        count, bound = len(self.shifts), (2 * n_inputs) ** -0.5
        self.weight = nn.Parameter(torch.empty(2, count, 2 * n_inputs, channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(2, count, 1, channels).uniform_(-bound, bound))
        self.merge = nn.Linear(2 * channels, channels)
        self.residual = nn.Linear(n_inputs, channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        """From [..., time, input] to [..., time, channel]."""
        reach, length = max(DILATIONS), x.shape[-2]
        padded = functional.pad(x, (0, 0, reach, reach))
        others = torch.stack([padded.narrow(-2, reach + shift, length) for shift in self.shifts])
        taps = torch.cat([x.expand_as(others), others], -1).flatten(1, -2)
        signal, gate = (torch.baddbmm(b, taps, w) for b, w in zip(self.bias, self.weight, strict=True))
        gated = signal.tanh() * gate.sigmoid()
        gated = self.dropout(functional.layer_norm(gated, gated.shape[-1:]).relu())
        directions = torch.cat(gated.unflatten(0, (2, -1)).sum(1).unbind(), -1)
        return self.dropout(self.merge(directions).unflatten(0, x.shape[:-1]) + self.residual(x))


def stack_bitgcn(n_inputs: int, channels: int, n_layers: int, dropout: float = 0.0) -> nn.Sequential:
    """Layers in sequence; each sees four more steps to either side."""
    return nn.Sequential(*(BiTGCN(channels if i else n_inputs, channels, dropout) for i in range(n_layers)))
