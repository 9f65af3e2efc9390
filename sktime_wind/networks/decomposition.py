"""MSF-Decomp: a series split into a low and a high band by pooling at several scales (Eq. 3, 4)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def pool(x: Tensor, kernels: Sequence[int], mode: str = "mean", trailing: bool = False) -> Tensor:
    """Moving means or maxima of x [..., time], as [..., kernel, time], with the edges replicated."""
    pooled = []
    for kernel in kernels:
        before = kernel - 1 if trailing else kernel // 2
        rows = torch.arange(-before, x.shape[-1] + kernel - 1 - before, device=x.device)
        windows = x.index_select(-1, rows.clamp(0, x.shape[-1] - 1)).unfold(-1, kernel, 1)
        pooled.append(windows.mean(-1) if mode == "mean" else windows.amax(-1))
    return torch.stack(pooled, -2)


class KernelMixture(nn.Module):
    """Weights each kernel's output, element by element, by softmax(a·x + b)."""

    def __init__(self, n_kernels: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.zeros(n_kernels, 1))
        self.offset = nn.Parameter(torch.zeros(n_kernels, 1))

    def forward(self, x: Tensor, pooled: Tensor) -> Tensor:
        """Mix `pooled` [..., kernel, time] for x [..., time]."""
        # With the kernels first, a CPU takes the softmax several times faster.
        weights = torch.addcmul(self.offset, self.slope, x.flatten()).softmax(0)
        return (weights.view(-1, *x.shape) * pooled.movedim(-2, 0)).sum(0)


class MSFDecomp(nn.Module):
    """The low band is a mixture of moving means; the high band is the rest, or a mixture of maxima."""

    averaging: Tensor

    def __init__(self, length: int, kernels: Sequence[int], high_band: str) -> None:
        super().__init__()
        self.kernels = tuple(kernels)
        self.low_mixture = KernelMixture(len(kernels))
        self.high_mixture = KernelMixture(len(kernels)) if high_band == "max" else None
        # Averaging is linear, and one matrix product is far faster than pooling short windows.
        self.register_buffer("averaging", pool(torch.eye(length), kernels).flatten(1), persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Split x [..., time] into two bands of the same shape."""
        low = self.low_mixture(x, (x @ self.averaging).unflatten(-1, (len(self.kernels), -1)))
        if self.high_mixture is None:
            return low, x - low
        return low, self.high_mixture(x, pool(x, self.kernels, "max"))
