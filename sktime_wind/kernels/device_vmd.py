"""Causal VMD on torch tensors: `kernels.trailing_vmd.trailing_modes` for any device.

`kernels.vmd_iteration` explains the method. Here every window runs all the iterations and a converged one
is frozen by a mask, because asking whether to stop would make the host wait for the device.
"""

import math

import torch
from torch import Tensor

from ..checks import check_integer, check_real

# Shares of the signal's energy. A faint mode does not hold up convergence; an empty one has no centre.
_FAINT = 1e-12
_EMPTY = 1e-24
# Mode samples in one chunk: enough to hide the launches, in under a gigabyte with the temporaries.
_CHUNK_VALUES = 2**24


@torch.no_grad()
def trailing_modes(
    x: Tensor,
    ends: Tensor,
    window_length: int,
    n_modes: int,
    keep: int,
    alpha: float = 2000.0,
    max_iter: int = 100,
    tol: float = 1e-5,
) -> Tensor:
    """The last `keep` samples of the modes of the windows of `x[row, variable]` that end at `ends`.

    Returns float32 `[end, variable, mode, keep]` on the device of `x`, by rising centre frequency. Rows
    before the first repeat the first. No value is read back to the host, so the caller must see that `x`
    is finite and that `ends` are rows of it.
    """
    check_integer("window_length", window_length, 1)
    check_integer("n_modes", n_modes, 1)
    check_integer("keep", keep, 1, window_length)
    check_integer("max_iter", max_iter, 1)
    check_real("alpha", alpha, 0, strict=True)
    check_real("tol", tol, 0)
    ends = torch.as_tensor(ends, device=x.device)
    lags = torch.arange(1 - window_length, 1, device=x.device)
    # The phase between a cosine spectrum and the Fourier transform of the mirrored signal.
    angle = torch.arange(window_length, device=x.device, dtype=torch.float32) * (math.pi / 2 / window_length)
    phase = torch.polar(torch.ones_like(angle), angle)

    modes = x.new_empty((len(ends), x.shape[1], n_modes, keep), dtype=torch.float32)
    size = max(1, _CHUNK_VALUES // (x.shape[1] * n_modes * window_length))
    for first in range(0, len(ends), size):
        windows = x[(ends[first : first + size, None] + lags).clamp(min=0)].transpose(1, 2)
        cosines = _analyse(windows, phase)
        peak = cosines.abs().amax(-1, keepdim=True).clamp(min=torch.finfo(torch.float32).tiny)
        spectra = _solve(cosines / peak, n_modes, alpha, max_iter, tol)
        modes[first : first + size] = _synthesise(spectra, phase)[..., -keep:] * peak[..., None]
    return modes


def _analyse(windows: Tensor, phase: Tensor) -> Tensor:
    # Without its level, a window such as air pressure loses no detail to float32's rounding.
    level = windows[..., -1:]
    detail = (windows - level).float()
    transform = torch.fft.rfft(torch.cat([detail, detail.flip(-1)], -1), norm="forward")
    cosines = (transform[..., :-1] * phase.conj()).real.contiguous()
    cosines[..., :1] += level.float()
    return cosines


def _synthesise(spectra: Tensor, phase: Tensor) -> Tensor:
    length = spectra.shape[-1]
    # The Nyquist bin is filled from its neighbour, as in the authors' code.
    nyquist = spectra[..., -1:] * -math.cos(math.pi / (2 * length))
    transform = torch.cat([spectra * phase, nyquist.to(phase.dtype)], -1)
    return torch.fft.irfft(transform, 2 * length, norm="forward")[..., :length]


def _solve(cosines: Tensor, n_modes: int, alpha: float, max_iter: int, tol: float) -> Tensor:
    """Spectra `[..., mode, bin]` of the modes of `cosines[..., bin]`."""
    length, nyquist = cosines.shape[-1], 0.5 * math.sqrt(alpha)
    frequency = torch.arange(length, device=cosines.device, dtype=cosines.dtype) * (nyquist / length)
    total = cosines.square().sum(-1, keepdim=True).clamp(min=1)
    faint, empty = _FAINT * total, _EMPTY * total
    rest = cosines
    spectra = [torch.zeros_like(cosines) for _ in range(n_modes)]
    centres = [torch.full_like(total, mode * nyquist / n_modes) for mode in range(n_modes)]
    active = torch.ones_like(total, dtype=torch.bool)

    for _ in range(max_iter):
        movement = torch.zeros_like(total)
        for mode, old in enumerate(spectra):
            offset = frequency - centres[mode]
            available = rest + old
            new = torch.where(active, available / (1 + offset.square()), old)
            rest, spectra[mode] = available - new, new
            power = new.square()
            energy = power.sum(-1, keepdim=True)
            shift = (power * offset).sum(-1, keepdim=True) / energy
            centres[mode] = torch.where(active & (energy > empty), centres[mode] + shift, centres[mode])
            movement += (new - old).square().sum(-1, keepdim=True) / (energy + faint)
        active = active & (movement >= tol)

    order = torch.stack(centres, -2).argsort(dim=-2, stable=True)
    return torch.stack(spectra, -2).take_along_dim(order, -2)
