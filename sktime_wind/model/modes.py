"""The causal VMD that models feed to their networks."""

from typing import NamedTuple

import torch
from torch import Tensor

_SHORTEST_REACH = 96


class Decomposition(NamedTuple):
    """Modes of each patch of a window, from a stretch of rows that ends where the patch ends."""

    n_modes: int
    patch_length: int
    window_length: int

    @property
    def reach(self) -> int:
        """How many rows one decomposition reads."""
        return max(self.window_length, self.patch_length, _SHORTEST_REACH)

    def modes(self, values: Tensor, ends: Tensor) -> Tensor:
        """From values [row, variable] to the modes [end, variable, mode, step]."""
        if not self.n_modes:
            return values.new_empty(len(ends), values.shape[1], 0, self.patch_length)
        from ..kernels.trailing_vmd import trailing_modes  # numba is slow to import

        sizes = self.reach, self.n_modes, self.patch_length
        modes = trailing_modes(values.cpu().numpy(), ends.cpu().numpy(), *sizes)
        return torch.from_numpy(modes).to(values.device)
