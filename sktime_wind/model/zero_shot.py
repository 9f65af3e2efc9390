"""The pretrained model, which forecasts any wind power series from its last eight weeks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import nn

from ..data.curtailment import censoring, likely_power
from ..data.panel import Panel
from ..networks.zero_shot import ResidualPerceptron, ZeroShotNetwork
from .devices import CPU
from .forecast import LEVELS, mean_of
from .leads import knot_leads
from .randomness import PrivateStream
from .scaling import Scaling, learned_power
from .summaries import Summaries, summarise
from .weights import load_weights

N_FEATURES = 94
FINEST_STEP_HOURS, COARSEST_STEP_HOURS = 1 / 12, 1.0
_CHUNK_POINTS, _CHUNK_ROWS = 4096, 30_000  # small enough to stay in a CPU's cache


def build(width: int, depth: int, head_width: int) -> ZeroShotNetwork:
    """An untrained network of these sizes."""
    return ZeroShotNetwork(
        ResidualPerceptron(N_FEATURES, width, depth), width, head_width, torch.tensor(LEVELS)
    )


@dataclass(frozen=True, eq=False)
class ZeroShotModel:
    """A saved forecaster holds its own copy, so later releases can ship other weights."""

    sizes: dict[str, int]
    weights: dict[str, np.ndarray]
    _live: list[nn.Module] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of(cls, network: nn.Module, sizes: dict[str, int]) -> Self:
        """A trained network, at half precision."""
        return cls(sizes, {name: tensor.half().numpy() for name, tensor in network.state_dict().items()})

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def __repr__(self) -> str:
        return f"ZeroShotModel({self.sizes})"

    def quantiles(self, summaries: Summaries, leads: np.ndarray) -> Iterator[np.ndarray]:
        """Chunk by chunk of the windows, quantiles at `LEVELS` in the series' unit, [window, lead, level]."""
        network, size = self._network(), max(_CHUNK_POINTS // len(leads), 1)
        steps = torch.from_numpy(leads[None].astype(np.float32))
        for first in range(0, len(summaries.scale), size):
            parts: list = [
                torch.from_numpy(part[first : first + size].astype(np.float32)) for part in summaries
            ]
            with torch.inference_mode():
                shares = network(Summaries(*parts), steps).numpy()
            yield np.sort(shares, -1) * summaries.scale[first : first + size, None, None]

    def _network(self) -> nn.Module:
        if not self._live:
            with PrivateStream(0, CPU.device).active():
                network = build(**self.sizes)
            self._live.append(load_weights(network, self.weights).float().eval())
        return self._live[0]


@dataclass(frozen=True, eq=False)
class ZeroShotMember:
    """The pretrained model as a part of a `WindModel`."""

    model: ZeroShotModel
    step_hours: float
    shares: np.ndarray  # [knot]: its weight beside the trained networks
    reads_others: bool

    @classmethod
    def of(cls, model: ZeroShotModel, step_hours: float, horizon: int, reads_others: bool) -> Self:
        """A member that has all the weight."""
        return cls(model, step_hours, np.ones(len(knot_leads(horizon))), reads_others)

    def outputs(
        self, panel: Panel, scaling: Scaling, times: np.ndarray, leads: np.ndarray, with_quantiles: bool
    ) -> np.ndarray:
        """The mean and any quantiles from these places in the panel, [time, site, lead, output]."""
        power = learned_power(panel)
        if panel.roles.limit:
            levels = censoring(power, learned_power(panel, panel.roles.limit), scaling.peak)
            power = likely_power(power, levels, scaling.peak)
        others = _mean_of_others(power / scaling.peak[:, None]) if self.reads_others else None
        capacity = np.nan_to_num(scaling.ceiling, posinf=0)
        outputs = np.empty((len(power) * len(times), len(leads), 1 + len(LEVELS) * with_quantiles))
        lowest, ceiling = (
            limit.repeat(len(times))[:, None, None] for limit in (scaling.lowest, scaling.ceiling)
        )
        n_sites, done = max(_CHUNK_ROWS // power.shape[1], 1), 0
        for first in range(0, len(power), n_sites):
            sites = slice(first, first + n_sites)
            rest = None if others is None else others[sites]
            summaries = summarise(
                power[sites], times, self.step_hours, capacity[sites], scaling.peak[sites], rest
            )
            for knots in self.model.quantiles(summaries, leads):
                windows, done = slice(done, done + len(knots)), done + len(knots)
                outputs[windows, :, :1] = mean_of(knots.clip(lowest[windows], ceiling[windows]))
                if with_quantiles:
                    outputs[windows, :, 1:] = knots
        return outputs.reshape(len(power), len(times), *outputs.shape[1:]).swapaxes(0, 1)


def _mean_of_others(loads: np.ndarray) -> np.ndarray | None:
    """For each site, the mean load of the rest that report, [site, time]."""
    if len(loads) == 1:
        return None
    loads, seen = np.nan_to_num(loads), ~np.isnan(loads)
    counts = seen.sum(0) - seen
    return (loads.sum(0) - loads) / np.where(counts, counts, np.nan)
