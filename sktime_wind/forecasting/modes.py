"""The causal VMD that forecasters feed to their networks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..backend import device_vmd
from ..backend.windows import Decomposition

_MIN_WINDOW = 96


def trailing_decomposition(
    n_modes: int, patch_length: int, window_length: int, cuda_options: Sequence[str]
) -> Decomposition:
    """Modes of each patch, from a window of at least 96 rows that ends where the patch ends."""
    length = max(window_length, patch_length, _MIN_WINDOW)

    def decompose(values: Tensor, ends: Tensor) -> Tensor:
        if not n_modes:
            return values.new_empty(len(ends), values.shape[1], 0, patch_length)
        if values.is_cuda and "vmd" in cuda_options:
            return device_vmd.trailing_modes(values, ends, length, n_modes, patch_length)
        from ..kernels.trailing_vmd import trailing_modes  # numba is slow to import

        modes = trailing_modes(values.cpu().numpy(), ends.cpu().numpy(), length, n_modes, patch_length)
        return torch.from_numpy(modes).to(values.device)

    return Decomposition(decompose, n_modes, patch_length, length)
