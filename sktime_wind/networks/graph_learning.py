"""One learned graph over the variables for each time scale (Eq. 5 to 10)."""

import math

import torch
from torch import Tensor, nn


class GraphLearner(nn.Module):
    """A = ReLU(tanh(DₐD_bᵀ − D_bDₐᵀ)), from node embeddings that each scale reweights."""

    def __init__(self, n_nodes: int, n_scales: int, size: int) -> None:
        super().__init__()
        self.nodes = nn.Parameter(torch.randn(n_nodes, size))
        self.scales = nn.Parameter(torch.randn(n_scales, 1, size))
        self.maps = nn.Parameter(torch.randn(2, n_scales, size, size) / size)

    def forward(self) -> Tensor:
        """Adjacency [scale, node, node]; entry (i, j) is what node i takes from node j."""
        source, sink = torch.tanh((self.nodes * self.scales) @ self.maps)
        affinity = source @ sink.mT
        return torch.tanh(affinity - affinity.mT).relu()


class SmoothedSparseUnit(nn.Module):
    """A′ = softmax(α tanh(βA)), with the loss ‖A − A′‖² + λ KL(ρ ‖ mean A)."""

    def __init__(self, density: float = 0.2, penalty: float = 1.0) -> None:
        super().__init__()
        self.density, self.penalty = density, penalty
        self.alpha = nn.Parameter(torch.tensor(3.0))
        self.beta = nn.Parameter(torch.tensor(1.0))

    def forward(self, adjacency: Tensor) -> tuple[Tensor, Tensor]:
        """The smoothed graphs and their loss, averaged over the scales."""
        smoothed = (self.alpha * torch.tanh(self.beta * adjacency)).softmax(-1)
        distance = (adjacency - smoothed).square().sum((-2, -1))
        # A softmax's density is constant, so the divergence is taken on the graph before it.
        actual, wanted = adjacency.mean((-2, -1)).clamp(1e-4, 1 - 1e-4), self.density
        negative_entropy = wanted * math.log(wanted) + (1 - wanted) * math.log(1 - wanted)
        divergence = negative_entropy - wanted * actual.log() - (1 - wanted) * (-actual).log1p()
        return smoothed, (distance + self.penalty * divergence).mean()
