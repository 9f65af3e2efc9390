"""Forecasts from trained networks, in chunks that fit memory."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..networks.custom import is_users_own
from ..networks.inputs import Inputs
from .forecast import KNOT_WEIGHTS, Bounds
from .threads import Result, map_on_cores
from .windows import Windows

# A chunk is small enough to stay in a CPU's cache, and for each core to hold one.
_CHUNK_ORIGINS = 1024
_CHUNK_POINTS = 16_384  # leads and sites that are forecast
_CHUNK_READINGS = 100_000  # in its windows
_CUDA_CHUNKS = 8  # a GPU takes this many at once


class Ensemble:
    """Networks whose outputs are averaged."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        self.networks = networks
        # A user's module may keep state between calls.
        self._is_thread_safe = not is_users_own(networks[0])

    def __call__(self, inputs: Inputs) -> Tensor:
        """The mean outputs [batch, lead, site, output]."""
        return torch.stack([network(inputs)[0] for network in self.networks]).mean(0)

    def map_chunks(
        self, windows: Windows, origins: Tensor, leads: Tensor, use: Callable[[Inputs, Tensor], Result]
    ) -> list[Result]:
        """What `use` makes of each chunk's inputs and outputs."""

        def run(chunk: Tensor) -> Result:
            with torch.inference_mode():
                inputs = windows.inputs(chunk, leads)
                return use(inputs, self(inputs))

        chunks = chunk_origins(windows, origins, len(leads))
        is_shared = self._is_thread_safe and origins.is_cpu
        return map_on_cores(run, chunks) if is_shared else list(map(run, chunks))


def chunk_origins(windows: Windows, origins: Tensor, n_leads: int) -> tuple[Tensor, ...]:
    """Origins in batches of a size that suits the device."""
    n_points = n_leads * windows.targets.shape[1]
    n_readings = max(windows.n_readings, 1)
    size = max(1, min(_CHUNK_ORIGINS, _CHUNK_POINTS // n_points, _CHUNK_READINGS // n_readings))
    return origins.split(size * (_CUDA_CHUNKS if windows.device.type == "cuda" else 1))


def run_networks(
    ensemble: Ensemble,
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
    computed, kept = windows.leads_to_compute(wanted)

    def select(inputs: Inputs, outputs: Tensor) -> Tensor:
        if bounds:
            outputs = with_mean_of_quantiles(outputs, bounds, inputs.fleet and inputs.fleet.sites)
        outputs = outputs[:, kept, :, :n_outputs]
        if not windows.has_weather:
            return outputs.contiguous()
        return outputs.where(inputs.available[:, wanted, :, None] > 0, torch.nan)

    parts = []
    for group in origins.split(windows.max_origins(sharing=False)):
        windows.prepare(group)
        parts += ensemble.map_chunks(windows, group, computed, select)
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
