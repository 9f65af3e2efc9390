"""Training the shortfall member, on windows of the true rows into which upsets are simulated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..data.timegrid import rows_in_an_hour
from ..model.expectation import EXPECTED
from ..model.fleet import shows_the_seasons
from ..model.forecast import LEVELS
from ..model.members.base import Lesson
from ..model.members.shortfall import ShortfallMember
from ..model.neighbourhood import N_NEIGHBOURS, Neighbourhood
from ..model.randomness import PrivateStream, reproducible_on_cuda
from ..model.scaling import IDLE, is_power, learned_power
from ..model.shortfall_windows import ShortfallWindows
from ..model.threads import on_one_thread
from ..model.weights import weights_of
from ..networks.constants import ShortfallConstants
from ..networks.shortfall import WEATHER_WEIGHTS, LeadInputs, PastInputs, ShortfallNetwork
from .cuda_graph import GraphedSteps
from .optimiser import FlatAdamW
from .recipe import Recipe
from .upsets import UPSETS, log_uniform

_CHUNK_WINDOWS = 2048


@dataclass(frozen=True)
class ShortfallRecipe:
    """How the member is trained."""

    steps: int = 200  # with weather, as many again then cover the validation rows too
    most_steps: int = 600  # for runs, which forecast each hour many times over, or if `max_steps` asks
    batch_size: int = 160
    leads_per_window: int = 5
    uses_per_window: int = 6  # by all the networks together
    learning_rate: float = 0.014
    weight_decay: float = 1.0
    orthogonal_layers: tuple[str, ...] = ("context", "state")
    decay_share_of_the_rest: float = 0.1  # simulation gives the shortfall's layers endless lessons
    upset_weight: float = 0.1  # of the chance of an upset, beside the pinball loss
    # With weather, a short history could be learned by heart. It gets fewer, smaller steps, and more decay.
    spared: float = 0.8  # of the steps and their size
    short_days: float = 100.0  # over all sites, by which that share fades by a factor of e
    gap_chance: float = 0.15  # that a window's meter is silent for a while
    gap_hours: tuple[float, float] = (1, 600)
    short_weather_chance: float = 0.2  # that a window's weather ends before the horizon
    upset_hours: int = 3  # an upset counts as in force if it was within these
    dead_hours: float = 4.0  # at full load, that a true outage has lost before it counts as an upset
    # A forecast's bias drifts, so some windows are of a site that makes more or less of the same weather.
    drift_chance: float = 0.3
    drift: float = 0.1  # the standard deviation of the change at half load, as a share of it


RECIPE = ShortfallRecipe()


class Pool(NamedTuple):
    """Training windows, each with its own upsets and leads."""

    context: Tensor
    ratios: Tensor
    highs: Tensor
    weather: Tensor
    expected: Tensor
    timing: Tensor
    truth: Tensor  # [window, lead, 1]
    weight: Tensor  # like it: 0 where there is no truth or no weather
    censoring: Tensor  # like it: the level above which a limit hides the load
    is_upset: Tensor  # [window]


def learn_shortfall(lesson: Lesson) -> ShortfallMember | None:
    """The member, unless the forecaster does without it or the series is no power."""
    if not (lesson.parameters.get("use_shortfall") and lesson.is_tuned and is_power(lesson.scaling)):
        return None
    member = lesson.start or _untrained(lesson)
    assert isinstance(member, ShortfallMember)
    if member.weights and member.neighbourhood:
        return member  # the last rows would teach it nothing more of upsets
    recipe = _suited(RECIPE, member, lesson)
    generator = np.random.default_rng([lesson.seed, bool(lesson.start)])
    shape = recipe.steps, member.constants.n_networks, recipe.batch_size
    n_windows = int(np.prod(shape)) // recipe.uses_per_window
    if not (pool := _draw_pool(member.windows(lesson.panel, lesson.scaling), n_windows, recipe, generator)):
        return None
    member = replace(member, sizes=tuple(part.shape[-1] for part in pool[:6]))
    network, device = member.new_network(lesson.seed).to(lesson.device), lesson.device
    batches = torch.from_numpy(generator.integers(n_windows, size=shape)).to(device)
    step = make_step(network, Pool(*(part.to(device) for part in pool)), batches, recipe)
    on_gpu = device.type == "cuda"
    step = GraphedSteps([step], device) if on_gpu else step
    with torch.enable_grad(), reproducible_on_cuda(PrivateStream(0, device)) if on_gpu else on_one_thread():
        for _ in range(recipe.steps):
            step()
    return replace(member, weights=weights_of(network))


def make_step(
    network: ShortfallNetwork, pool: Pool, batches: Tensor, recipe: ShortfallRecipe
) -> Callable[[], None]:
    """One step on the next of the `batches` [step, network, window], with no host synchronisation."""
    decay_shares = {
        parameter: 1.0 if name.startswith(WEATHER_WEIGHTS) else recipe.decay_share_of_the_rest
        for name, parameter in network.named_parameters()
    }
    adamw = Recipe(weight_decay=recipe.weight_decay, orthogonal_layers=recipe.orthogonal_layers)
    optimiser = FlatAdamW(network, adamw, len(batches), recipe.learning_rate, decay_shares)
    levels = pool.truth.new_tensor(LEVELS)

    def step() -> None:
        windows = batches.index_select(0, optimiser.count).flatten()
        batch = Pool(*(part.index_select(0, windows).unflatten(0, batches.shape[1:]) for part in pool))
        state, logits = network.read(batch.context)
        quantiles = network(state, PastInputs(*batch[:3]), LeadInputs(*batch[3:6]))
        errors = (batch.truth - quantiles.minimum(batch.censoring)) * batch.weight
        pinball = (errors * (levels - (errors < 0).float())).mean()
        doubt = functional.binary_cross_entropy_with_logits(logits, batch.is_upset)
        optimiser.step(pinball + recipe.upset_weight * doubt)

    return step


def _suited(recipe: ShortfallRecipe, member: ShortfallMember, lesson: Lesson) -> ShortfallRecipe:
    """The recipe with this lesson's steps, peak rate and decay."""
    steps, rate, decay = recipe.steps, recipe.learning_rate, recipe.weight_decay
    if not member.neighbourhood:
        share = 1 - recipe.spared * np.exp(-_n_days_measured(lesson) / recipe.short_days)
        is_long = lesson.panel.roles.runs or lesson.parameters["max_steps"]
        steps = round(share * (recipe.most_steps if is_long else steps))
        rate *= share
        decay /= share**2
    steps = min(steps, lesson.parameters["max_steps"] or steps)
    return replace(recipe, steps=steps, learning_rate=rate, weight_decay=decay)


def _n_days_measured(lesson: Lesson) -> int:
    """Over all sites. Days are counted whole, since one step more or less would change every random draw."""
    is_measured = ~np.isnan(lesson.panel.power)
    days = np.arange(0, is_measured.shape[1], lesson.scope.rows_in_a_day)
    return int(np.logical_or.reduceat(is_measured, days, 1).sum())


def _untrained(lesson: Lesson) -> ShortfallMember:
    panel, roles, neighbourhood = lesson.panel, lesson.panel.roles, None
    if EXPECTED not in (*roles.ahead, *roles.run_variables):
        load = learned_power(panel) / lesson.scaling.peak[:, None]
        n_read = min(len(load) - 1, N_NEIGHBOURS) if lesson.reads_neighbours else 0
        neighbourhood = Neighbourhood.learn(load, load, n_read)
    has_seasons = not neighbourhood and shows_the_seasons(panel.power, panel.grid.time_of_year(panel.rows))
    horizon, hour = lesson.scope.horizon, rows_in_an_hour(panel.grid.step)
    return ShortfallMember({}, (), neighbourhood, horizon, has_seasons, hour, ShortfallConstants())


def _draw_pool(
    windows: ShortfallWindows, n_windows: int, recipe: ShortfallRecipe, generator: np.random.Generator
) -> Pool | None:
    """Windows round measured rows that have weather; None if there is none."""
    sites, times = windows.learnable()
    if not len(sites):
        return None
    chosen = np.array_split(generator.integers(len(sites), size=n_windows), n_windows // _CHUNK_WINDOWS + 1)
    chunks = [_examples(windows, sites[own], times[own], recipe, generator) for own in chosen]
    return Pool(
        *(torch.from_numpy(np.concatenate(part, dtype=np.float32)) for part in zip(*chunks, strict=True))
    )


def _examples(
    windows: ShortfallWindows,
    sites: np.ndarray,
    times: np.ndarray,
    recipe: ShortfallRecipe,
    generator: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """The fields of `Pool` for these windows."""
    shortfall, size = windows.shortfall, len(sites)
    leads, n_shown = _draw_leads(size, windows.horizon, recipe, generator)
    weather, expected_ahead, timing = windows.ahead(sites, times, leads, n_shown)
    (past, expected), (truth, censoring) = windows.past(sites, times), windows.outcomes(sites, times, leads)
    is_held, growth, ages = truth >= censoring, shortfall.growth(past), shortfall.lags / windows.hour

    load = np.hstack([past, truth], dtype=np.float32) / growth
    drift = recipe.drift * generator.standard_normal((size, 1))
    drift *= generator.random((size, 1)) < recipe.drift_chance
    load += (drift * 2 * load * (1 - load).clip(0)).astype(np.float32)
    hours = np.hstack([np.broadcast_to(-shortfall.lags, past.shape), leads], dtype=np.float32) / windows.hour
    is_upset = UPSETS.apply(load, hours, generator)[:, : shortfall.n_lags(recipe.upset_hours)].any(1)
    past, truth = np.split(load, [len(ages)], 1)
    censoring = np.where(is_held, truth, np.nan_to_num(censoring / growth, nan=np.inf))
    past[_draw_gaps(size, ages, recipe, generator)] = np.nan

    highest, expected_if_seen = np.fmax.accumulate(np.fmax(past, 0), 1), np.nan_to_num(expected + 0 * past)
    is_upset |= shortfall.unmade_hours(highest, expected_if_seen, IDLE) > recipe.dead_hours
    weight = ~np.isnan(truth[..., None] + expected_ahead)
    targets = np.nan_to_num(truth).clip(0, 1.3)[..., None], weight, censoring[..., None], is_upset
    return *shortfall.describe(past, expected), weather, np.nan_to_num(expected_ahead), timing, *targets


def _draw_leads(
    size: int, horizon: int, recipe: ShortfallRecipe, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Leads [window, lead] from equal parts of those whose weather is shown, and how many that is."""
    count = recipe.leads_per_window
    leads = 1 + ((np.arange(count) + generator.random((size, count))) / count * horizon).astype(int)
    is_short = generator.random(size) < recipe.short_weather_chance
    n_shown = np.where(is_short, generator.integers(1, horizon + 1, size), horizon)
    return np.ceil(leads * n_shown[:, None] / horizon).astype(int), n_shown


def _draw_gaps(
    size: int, ages: np.ndarray, recipe: ShortfallRecipe, generator: np.random.Generator
) -> np.ndarray:
    """Where the meter is silent, [window, lag]. Half the gaps last up to the cutoff."""
    length = log_uniform(recipe.gap_hours, size, generator)[:, None]
    end = length * generator.choice([0, 0, 0.5, 2], (size, 1))
    return (ages >= end) & (ages < end + length) & (generator.random((size, 1)) < recipe.gap_chance)
