"""The pretrained model, which forecasts any wind power series from its last eight weeks."""

import json
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from torch import nn

from ...data.curtailment import censoring, likely_power
from ...data.timegrid import hours_in
from ...networks.constants import ZERO_SHOT_DEFAULTS, ZeroShotConstants
from ...networks.zero_shot import LONGEST_HOURS, ResidualPerceptron, ZeroShotNetwork
from ...schema import Part, Schema
from ..devices import CPU
from ..forecast import LEVELS, mean_of
from ..randomness import PrivateStream
from ..reference import reference_outputs
from ..scaling import is_power, learned_power
from ..summaries import Summaries, context_rows, summarise
from ..threads import map_on_cores
from ..weights import Weights, load_weights
from .base import Lesson, Member, Query

N_FEATURES = 94
FINEST_STEP_HOURS, COARSEST_STEP_HOURS = 1 / 12, 1.0
_CHUNK_POINTS, _CHUNK_ROWS = 8192, 30_000  # small enough to stay in a CPU's cache
_SHARE_WITH_A_LONG_HISTORY = 0.5  # with no history it is 1
_SHARE_DAYS = 60.0  # of history, over which the excess falls by a factor of e


def build(
    width: int, depth: int, head_width: int, constants: ZeroShotConstants = ZERO_SHOT_DEFAULTS
) -> ZeroShotNetwork:
    """An untrained network of these sizes."""
    body = ResidualPerceptron(N_FEATURES, width, depth)
    return ZeroShotNetwork(body, width, head_width, torch.tensor(LEVELS), constants)


@dataclass(frozen=True, eq=False, repr=False)
class ZeroShotWeights(Part):
    """A saved forecaster holds its own copy, so later releases can ship others."""

    sizes: dict[str, int]
    constants: ZeroShotConstants
    weights: Weights

    schema = Schema("zero_shot_weights", "sizes constants weights")

    @classmethod
    def read(cls, path: Path) -> Self:
        """The weights in a file that `write` made."""
        with safe_open(path, "numpy") as file:
            sizes, constants = json.loads(file.metadata()["design"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return cls(sizes, ZeroShotConstants(**constants), weights)

    def write(self, path: Path) -> None:
        """Write a safetensors file, at half precision."""
        halves = {name: array.astype(np.float16) for name, array in self.weights.items()}
        save_file(halves, path, {"design": json.dumps([self.sizes, asdict(self.constants)])})

    def outputs(
        self, summaries: Summaries, leads: np.ndarray, limits: np.ndarray, n_outputs: int
    ) -> np.ndarray:
        """The mean within the `limits` [2, window], then quantiles at `LEVELS`, as [window, lead, output]."""
        outputs = np.empty((len(summaries.scale), len(leads), n_outputs))
        network, steps = self._network, torch.from_numpy(leads[None].astype(np.float32))

        def fill(chunk: slice) -> None:
            parts: list = [torch.from_numpy(part[chunk].astype(np.float32)) for part in summaries]
            with torch.inference_mode():
                shares = network(Summaries(*parts), steps).numpy()
            knots = np.sort(shares, -1) * summaries.scale[chunk, None, None]
            outputs[chunk, :, :1] = mean_of(knots.clip(*limits[:, chunk, None, None]))
            outputs[chunk, :, 1:] = knots[..., : n_outputs - 1]

        size = max(_CHUNK_POINTS // len(leads), 1)
        map_on_cores(fill, [slice(first, first + size) for first in range(0, len(outputs), size)])
        return outputs

    @cached_property
    def _network(self) -> nn.Module:
        with PrivateStream(0, CPU).active():
            network = build(**self.sizes, constants=self.constants)
        return load_weights(network, self.weights).float().eval()


@cache
def shipped_weights() -> ZeroShotWeights:
    """The weights that come with the package."""
    return ZeroShotWeights.read(Path(__file__).with_name("zero_shot.safetensors"))


def longest_lead(step_hours: float) -> int:
    """The furthest lead that the pretrained network was trained for."""
    return round(LONGEST_HOURS / step_hours)


@dataclass(frozen=True, eq=False)
class ZeroShot(Member):
    """It reads nothing but power, and keeps nothing of any site."""

    weights: ZeroShotWeights
    step_hours: float
    reads_others: bool  # whether a site reads the mean load of the rest
    max_lead: int

    schema = Schema("zero_shot", "weights step_hours reads_others max_lead")

    @classmethod
    def learn(cls, lesson: Lesson) -> Self | None:
        """The member to join the networks; None where it is unwanted or unsuited."""
        hours, parameters, scaling = hours_in(lesson.scope.step), lesson.parameters, lesson.scaling
        is_wanted = parameters.get("use_zero_shot") and lesson.is_tuned
        # Beside weather forecasts it has nothing to add.
        suits = (
            is_power(scaling)
            and not lesson.panel.roles.n_weather
            and FINEST_STEP_HOURS <= hours <= COARSEST_STEP_HOURS
        )
        return cls(shipped_weights(), hours, False, lesson.scope.horizon) if is_wanted and suits else None

    def usual_share(self, lesson: Lesson) -> float:
        # Over a long history, a fleet's neighbours say more than the pretrained model knows.
        least = _SHARE_WITH_A_LONG_HISTORY if lesson.scope.n_sites == 1 else 0.0
        return least + (1 - least) * np.exp(-lesson.n_days / _SHARE_DAYS)

    @property
    def memory(self) -> int:
        return context_rows(self.step_hours)

    def check_leads(self, leads: np.ndarray) -> None:
        if leads.max() > self.max_lead:
            raise ValueError(
                f"fh asks for lead {leads.max()}, and ZeroShotForecaster forecasts {self.max_lead} steps. "
                "Beyond 48 hours only a weather forecast helps: see WeatherToPowerForecaster."
            )

    def outputs(self, query: Query) -> np.ndarray:
        panel, scaling, times, leads, with_quantiles, _ = query
        power = learned_power(panel)
        if panel.roles.limit:
            levels = censoring(power, learned_power(panel, panel.roles.limit), scaling.peak)
            power = likely_power(power, levels, scaling.peak)
        others = _mean_of_others(power / scaling.peak[:, None]) if self.reads_others else None
        capacity = np.nan_to_num(scaling.ceiling, posinf=0)
        # Without a capacity, a site that has only ever read zero has no size in any unit.
        size = np.where((capacity > 0) | (scaling.centre[:, 0] != 0), scaling.peak, 0)
        n_outputs, n_sites = 1 + len(LEVELS) * with_quantiles, max(_CHUNK_ROWS // power.shape[1], 1)
        outputs = np.empty((len(power), len(times), len(leads), n_outputs))
        for first in range(0, len(power), n_sites):
            sites = slice(first, first + n_sites)
            rest = None if others is None else others[sites]
            summaries = summarise(
                power[sites],
                times,
                self.step_hours,
                capacity[sites],
                size[sites],
                rest,
                self.weights.constants,
                is_size_known=times + 1 >= self.memory,  # its first weeks must not learn it from later ones
            )
            limits = np.array([scaling.lowest[sites], scaling.ceiling[sites]]).repeat(len(times), 1)
            by_window = self.weights.outputs(summaries, leads, limits, n_outputs)
            outputs[sites] = by_window.reshape(outputs[sites].shape)
        by_time = outputs.swapaxes(0, 1)
        if share := _share_of_reference(panel.grid.step):
            for (place, time), site in product(enumerate(times), range(len(power))):
                reference = reference_outputs(power[site, : time + 1][-self.memory :], leads)
                own = by_time[place, site]
                own += share * np.nan_to_num(reference[:, : own.shape[1]] - own)
        return by_time


def _share_of_reference(step: Any) -> float:
    """The network takes any longer row for an hour. So Nielsen's reference helps, or from a day, serves."""
    if isinstance(step, Integral):
        return 0.0
    hours = hours_in(step)
    return 1 - min(COARSEST_STEP_HOURS / hours, 1) ** 0.5 if hours < 24 else 1.0


def _mean_of_others(loads: np.ndarray) -> np.ndarray | None:
    """For each site, the mean load of the rest that report, [site, time]."""
    if len(loads) == 1:
        return None
    loads, seen = np.nan_to_num(loads), ~np.isnan(loads)
    counts = seen.sum(0) - seen
    return (loads.sum(0) - loads) / np.where(counts, counts, np.nan)
