"""The member that reads the shortfall. It has learned from simulated upsets, and takes over in a real one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...data.panel import Panel
from ...data.sites import SiteChange
from ...networks.constants import ShortfallConstants
from ...networks.shortfall import LeadInputs, PastInputs, ShortfallNetwork
from ...schema import Schema
from ..devices import CPU
from ..forecast import LEVELS, Forecast, mean_of
from ..neighbourhood import Neighbourhood
from ..orders import in_every_order
from ..randomness import PrivateStream
from ..scaling import HIDDEN_AFTER_HOURS, IDLE, Scaling, learned_power
from ..shortfall_windows import ShortfallWindows
from ..threads import map_on_cores
from ..weights import Weights, load_weights
from .base import SHORTFALL, Answer, Contributions, Input, Lesson, Member, Query

_CHUNK_POINTS = 8192  # small enough to stay in a CPU's cache
_CHUNK_WINDOWS = 1024
_SHARE_WITH_WEATHER = 0.5
_SHARE_BESIDE_PRETRAINED = 0.2  # those networks have learned from other farms, and this member has not


def _tensors(*arrays: np.ndarray) -> list[Tensor]:
    """Inputs that every network of the stack reads alike."""
    return [torch.from_numpy(np.array(array, np.float32))[None] for array in arrays]


@dataclass(frozen=True, eq=False, repr=False)
class ShortfallMember(Member):
    """Its weights are shared by all sites, and no site has any of its own."""

    weights: Weights
    sizes: tuple[int, ...]  # of the networks' inputs
    neighbourhood: Neighbourhood | None  # if there is no weather forecast to say what to expect
    horizon: int
    has_seasons: bool
    hour: int  # rows
    constants: ShortfallConstants

    schema = Schema("shortfall", "weights sizes neighbourhood horizon has_seasons hour constants")
    takes_over = True

    @property
    def memory(self) -> int:
        return (self.constants.spans[-1] + HIDDEN_AFTER_HOURS + 1) * self.hour + self.horizon

    def reach(self, leads: np.ndarray) -> int:
        return self.horizon

    def usual_share(self, lesson: Lesson) -> float:
        if self.neighbourhood:
            return 0.0
        return _SHARE_BESIDE_PRETRAINED if np.isinf(lesson.n_days) else _SHARE_WITH_WEATHER

    def inputs(self, panel: Panel) -> list[Input]:
        names = () if self.neighbourhood else (*panel.roles.ahead, *panel.roles.run_variables)
        return [SHORTFALL, *(("weather", name) for name in names)]

    def windows(self, panel: Panel, scaling: Scaling, times: np.ndarray | None = None) -> ShortfallWindows:
        """The panel as it is read."""
        parts = self.neighbourhood, self.horizon, self.has_seasons, self.constants
        return ShortfallWindows(panel, scaling, *parts, times)

    def outputs(self, query: Query) -> np.ndarray:
        return self.answer(query, has_share=True).outputs

    def answer(self, query: Query, has_share: bool) -> Answer:
        windows, n_sites = self.windows(query.panel, query.scaling, query.times), len(query.panel.sites)
        times, sites = query.times.repeat(n_sites), np.tile(np.arange(n_sites), len(query.times))
        chunks = np.array_split(np.arange(len(sites)), len(sites) // _CHUNK_WINDOWS + 1)
        answers = map_on_cores(
            lambda own: self._answer(windows, sites[own], times[own], query, has_share), chunks
        )
        outputs, takeover = map(np.concatenate, zip(*answers, strict=True))
        return Answer(outputs.reshape(-1, n_sites, *outputs.shape[1:]), takeover.reshape(-1, n_sites))

    def contributions(self, query: Query, served: Forecast) -> Contributions:
        windows, scaling = self.windows(query.panel, query.scaling, query.times), query.scaling
        names, owners = windows.variables, windows.owners()

        def load_at(site: np.ndarray, given: Tensor) -> np.ndarray:
            """With only the inputs that each row of `given` [batch, input] marks."""
            past, growth = self._past(windows, site, query.times)
            weather, expected, timing = _tensors(*windows.ahead(site, query.times, query.leads[None]))
            usual = float(scaling.centre[site[0], 0] / scaling.peak[site[0]])
            reads_past, reads = given[:, :1], torch.cat([given[:, 1:], torch.ones_like(given[:, :1])], 1)
            expected = usual + (expected - usual) * reads[:, windows.place_of_expected, None, None]
            usual_highs = torch.tensor([1.0] * (past.highs.shape[-1] - 1) + [usual])
            ratios, highs = 1 + (past.ratios - 1) * reads_past, usual_highs.lerp(past.highs, reads_past)
            ahead = LeadInputs(
                weather * reads[:, None, owners], expected, timing.expand(-1, len(given), -1, -1)
            )
            with torch.inference_mode():
                state, _ = self.network.read(past.context * reads_past)
            load = self._load(state, PastInputs(past.context, ratios, highs), ahead, query.leads)
            return _as_outputs(load * growth ** reads_past.numpy()[..., None], scaling, site)[..., :1]

        def means(given: Tensor) -> np.ndarray:
            outputs = np.stack([load_at(site, given) for site in np.arange(len(scaling.peak))[:, None]], 1)
            return Forecast(outputs, served.bounds, served.available, served.floor).mean()

        return Contributions(*in_every_order(1 + len(names), means))

    def availability(self, query: Query) -> np.ndarray:
        windows, sites = (
            self.windows(query.panel, query.scaling, query.times),
            np.arange(len(query.panel.sites)),
        )
        times = query.times.repeat(len(sites))
        takeover = self._state(windows, sites, times)[-1]
        made = windows.shortfall.share_made(*windows.past(sites, times))
        return np.where(windows.is_out(sites, times), 0, 1 - takeover * (1 - made))

    def with_sites(self, change: SiteChange, recent: Panel, scaling: Scaling) -> Self:
        if self.neighbourhood is None:
            return self
        load, n_read = learned_power(recent) / scaling.peak[:, None], self.neighbourhood.weights.shape[1]
        added = Neighbourhood.learn(load, load, n_read) if change.is_new.any() else None
        return replace(self, neighbourhood=self.neighbourhood.with_sites(change, added))

    def new_network(self, seed: int) -> ShortfallNetwork:
        """A copy of the networks; with no weights yet, as the seed makes them."""
        constants, levels = self.constants, torch.tensor(LEVELS)
        with PrivateStream(seed, CPU).active():
            network = ShortfallNetwork(self.sizes, constants.n_networks, constants.width, levels).float()
        if self.weights:
            load_weights(network, self.weights)
        return network

    @cached_property
    def network(self) -> ShortfallNetwork:
        """The networks in service. They are too small to gain from a GPU."""
        return self.new_network(0).eval()

    def _answer(
        self, windows: ShortfallWindows, sites: np.ndarray, times: np.ndarray, query: Query, has_share: bool
    ) -> Answer:
        """For some windows, which are its first axis."""
        past, growth, state, takeover = self._state(windows, sites, times)
        n_leads, n_outputs = len(query.leads), 1 + len(LEVELS) * query.with_quantiles
        outputs, needed = (
            np.zeros((len(sites), n_leads, n_outputs)),
            np.flatnonzero(has_share | (takeover > 0)),
        )
        size = max(_CHUNK_POINTS // n_leads, 1)
        for own in (needed[first : first + size] for first in range(0, len(needed), size)):
            leads = np.broadcast_to(query.leads, (len(own), n_leads))
            ahead = LeadInputs(*_tensors(*windows.ahead(sites[own], times[own], leads)))
            load = self._load(state[:, own], PastInputs(*(part[:, own] for part in past)), ahead, query.leads)
            outputs[own] = _as_outputs(load * growth[own, None], query.scaling, sites[own])[..., :n_outputs]
        return Answer(outputs, takeover)

    def _state(
        self, windows: ShortfallWindows, sites: np.ndarray, times: np.ndarray
    ) -> tuple[PastInputs, np.ndarray, Tensor, np.ndarray]:
        """`_past`, what the networks make of it, and how far they take over."""
        past, growth = self._past(windows, sites, times)
        with torch.inference_mode():
            state, logits = self.network.read(past.context)
        chances = self.constants.takeover_without_weather if self.neighbourhood else self.constants.takeover
        takeover = np.fmax(np.interp(logits.sigmoid().mean(0), chances, (0, 1)), windows.is_out(sites, times))
        return past, growth, state, takeover

    def _past(
        self, windows: ShortfallWindows, sites: np.ndarray, times: np.ndarray
    ) -> tuple[PastInputs, np.ndarray]:
        load, expected = windows.past(sites, times)
        growth = windows.shortfall.growth(load)
        return PastInputs(*_tensors(*windows.shortfall.describe(load / growth, expected))), growth

    def _load(self, state: Tensor, past: PastInputs, ahead: LeadInputs, leads: np.ndarray) -> np.ndarray:
        """Quantiles [window, lead, level]."""
        with torch.inference_mode():
            load = np.sort(self.network(state, past, ahead).mean(0).numpy())
        # An outage that has lasted a day seldom ends within hours, which the networks learn only roughly.
        # With weather they can tell it from a calm, and do learn it.
        if self.neighbourhood:
            hours, (over_a_day, *_, latest) = self.constants.highs[2], past.highs[0].numpy().T
            chance_it_lasts = hours / (hours + leads[:, None] / self.hour)
            load[np.maximum(over_a_day, latest) <= IDLE] *= np.array(LEVELS) > chance_it_lasts
        return load


def _as_outputs(load: np.ndarray, scaling: Scaling, sites: np.ndarray) -> np.ndarray:
    """Quantiles of the load [window, lead, level] as the mean and quantiles of power."""
    knots = load.clip(0) * scaling.peak[sites, None, None]
    return np.concatenate([mean_of(np.minimum(knots, scaling.ceiling[sites, None, None])), knots], -1)
