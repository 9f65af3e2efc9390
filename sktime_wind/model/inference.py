"""Forecasts from trained networks, in chunks that fit memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .forecast import KNOT_WEIGHTS, Bounds
from .windows import Windows

_CHUNK_ORIGINS = 256  # small enough to stay in a CPU's cache
_CHUNK_POINTS = 16_384
_CUDA_CHUNKS = 8  # a GPU takes this many at once


def chunk_origins(windows: Windows, origins: Tensor, n_leads: int) -> tuple[Tensor, ...]:
    """Origins in batches of a size that suits the device."""
    size = min(_CHUNK_ORIGINS, max(1, _CHUNK_POINTS // (n_leads * windows.targets.shape[1])))
    return origins.split(size * (_CUDA_CHUNKS if windows.device.type == "cuda" else 1))


def average_outputs(
    networks: Sequence[nn.Module], windows: Windows, origins: Tensor, leads: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each chunk of origins, the members' mean output, and where the weather forecast was available."""
    for chunk in chunk_origins(windows, origins, len(leads)):
        with torch.inference_mode():
            inputs = windows.inputs(chunk, leads)
            outputs = torch.stack([network(inputs)[0] for network in networks]).mean(0)
        yield chunk, outputs, inputs.available


def run_networks(
    networks: Sequence[nn.Module],
    windows: Windows,
    rows: np.ndarray,
    leads: np.ndarray,
    n_outputs: int,
    bounds: Bounds | None,
) -> np.ndarray:
    """The first `n_outputs` outputs [row, site, lead, output] from these rows of every table.

    An output is NaN where its weather forecast is missing. Given `bounds`, the mean is that of the
    quantiles within them.
    """
    origins = torch.from_numpy(np.add.outer(windows.starts, rows).ravel()).to(windows.device)
    wanted = torch.from_numpy(leads - 1).to(windows.device)
    # A network without a past convolves along the leads, so it needs them all.
    computed, kept = (wanted, slice(None)) if windows.has_past else (windows.steps, wanted)
    parts = []
    for group in origins.split(windows.max_origins(sharing=False)):
        windows.prepare(group)
        for chunk, outputs, available in average_outputs(networks, windows, group, computed):
            if bounds:
                outputs = with_mean_of_quantiles(outputs, bounds, windows.sites_of(chunk))
            parts.append(outputs[:, kept, :, :n_outputs].where(available[:, wanted, :, None] > 0, torch.nan))
    by_table = torch.cat(parts).unflatten(0, (len(windows.starts), len(rows)))
    return torch.einsum("trlso->rtslo", by_table).flatten(1, 2).cpu().numpy()


def with_mean_of_quantiles(outputs: Tensor, bounds: Bounds, sites: Tensor | None) -> Tensor:
    """Outputs [origin, lead, site, output] with that mean. In a fleet, each origin is of one of `sites`."""
    low, high = (outputs.new_tensor(bound).view(-1, 1) for bound in (bounds.low, bounds.high))
    if sites is not None:
        low, high = low[sites, None, None], high[sites, None, None]
    knots = outputs[..., 1:].sort().values
    mean = knots.clamp(low, high) @ outputs.new_tensor(KNOT_WEIGHTS)
    return torch.cat([mean[..., None], knots], -1)
