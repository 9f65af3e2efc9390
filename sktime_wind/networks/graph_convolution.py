"""The MST-GCN branch: a pyramid over time, mix-hop propagation per scale, gated fusion (Eq. 11 to 13).

The batch is the last axis, so that a CPU works on long runs of numbers although the channels are few.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .graph_learning import GraphLearner, SmoothedSparseUnit

_LEVELS = ((7, 1), (6, 2), (3, 2))  # kernel and stride
N_SCALES = 1 + len(_LEVELS)


def on_columns(layer: Any, x: Tensor) -> Tensor:
    """A linear layer's output [k, output, column] for x [k, input, column]."""
    weight = layer.weight.expand(len(x), -1, -1)
    return weight.bmm(x) if layer.bias is None else torch.baddbmm(layer.bias[:, None], weight, x)


class Pyramid(nn.Module):
    """A pointwise stem, then convolutions of 7, 6 and 3 steps; the last two halve time."""

    def __init__(self, n_inputs: int, channels: int) -> None:
        super().__init__()
        self.stem = nn.Linear(n_inputs, channels)
        self.levels = nn.ModuleList(nn.Linear(kernel * channels, channels) for kernel, _ in _LEVELS)

    @staticmethod
    def lengths(length: int) -> list[int]:
        """The number of steps at each scale."""
        lengths = [length]
        for _, stride in _LEVELS:
            lengths.append(math.ceil(lengths[-1] / stride))
        return lengths

    def forward(self, x: Tensor) -> list[Tensor]:
        """From [time, input, series] to one [time, channel, series] for each scale."""
        scales = [on_columns(self.stem, x)]
        for level, (kernel, stride) in zip(self.levels, _LEVELS, strict=True):
            length, channels, _ = scales[-1].shape
            # Padding the old end keeps the newest step in the last output.
            padding = kernel - 1 - (length - 1) % stride
            flat = functional.pad(scales[-1].flatten(0, 1), (0, 0, padding * channels, 0))
            # As a matrix product, a narrow convolution is several times faster on a CPU.
            scales.append(on_columns(level, flat.unfold(0, kernel * channels, stride * channels).mT).relu_())
        return scales


def random_walk(adjacency: Tensor) -> Tensor:
    """Â: graphs [..., node, node] with a loop at each node, and rows that sum to 1."""
    looped = adjacency + torch.eye(adjacency.shape[-1], dtype=adjacency.dtype, device=adjacency.device)
    return looped / looped.sum(-1, keepdim=True)


class MixHop(nn.Module):
    """Hᵢ₊₁ = αX + (1 − α)ÂHᵢWᵢ, with all hops concatenated and projected."""

    def __init__(self, channels: int, depth: int, retain: float = 0.05) -> None:
        super().__init__()
        self.retain = retain
        self.hops = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in range(depth))
        self.merge = nn.Linear((depth + 1) * channels, channels)

    def forward(self, x: Tensor, walk: Tensor) -> Tensor:
        """Propagate x [time, channel, node × batch] by the `random_walk` [node, node]."""
        by_node = x.view(len(x) * x.shape[1], len(walk), -1)
        states, walk = [x], walk.expand(len(by_node), -1, -1)
        for hop in self.hops:
            sent = on_columns(hop, states[-1]).view_as(by_node)
            states.append(by_node.baddbmm(walk, sent, beta=self.retain, alpha=1 - self.retain).view_as(x))
        return on_columns(self.merge, torch.cat(states, 1)).relu_()


class GatedFusion(nn.Module):
    """A sum of the scales, each weighted by a sigmoid gate computed from their mean."""

    def __init__(self, n_scales: int, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(width, n_scales)

    def forward(self, scales: Tensor) -> Tensor:
        """From [scale, node, batch, width] to [node, batch, width]."""
        gates = self.gates(scales.mean((0, 1))).sigmoid()
        return (scales * gates.T[:, None, :, None]).sum(0)


class GraphBranch(nn.Module):
    """One token per variable from the low band."""

    def __init__(
        self, n_nodes: int, length: int, n_inputs: int, channels: int, width: int, depth: int
    ) -> None:
        super().__init__()
        self.learner = GraphLearner(n_nodes, N_SCALES, channels)
        self.sparsifier = SmoothedSparseUnit()
        self.pyramid = Pyramid(n_inputs, channels)
        self.propagations = nn.ModuleList(MixHop(channels, depth) for _ in range(N_SCALES))
        self.collapses = nn.ModuleList(nn.Linear(n * channels, width) for n in Pyramid.lengths(length))
        self.fusion = GatedFusion(N_SCALES, width)

    def graphs(self) -> tuple[Tensor, Tensor]:
        """The graphs [scale, node, node] and their sparsity loss."""
        return self.sparsifier(self.learner())

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """From [node, batch, time, input] to tokens [node, batch, width], with the sparsity loss."""
        graphs, loss = self.graphs()
        levels = self.pyramid(x.flatten(0, 1).movedim(0, -1).contiguous())
        stages = zip(levels, random_walk(graphs), self.propagations, self.collapses, strict=True)
        scales = [collapse(spread(scale, walk).flatten(0, 1).T) for scale, walk, spread, collapse in stages]
        return self.fusion(torch.stack(scales).unflatten(1, x.shape[:2])), loss
