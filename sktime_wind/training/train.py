"""From a panel to a model: from nothing, or from weights that were pretrained on other farms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..data.panel import Panel
from ..model.architectures import architecture_of
from ..model.calibration import Calibration
from ..model.context import autocorrelation
from ..model.derivation import Derivation
from ..model.devices import CPU
from ..model.expectation import Expectation
from ..model.fleet import Fleet, shows_the_seasons
from ..model.fleet_windows import FleetWindows
from ..model.members.base import Lesson
from ..model.members.networks import Networks
from ..model.probing import calibrated
from ..model.regression import Regression
from ..model.scaling import Scaling, is_power
from ..model.scope import Scope
from ..model.storms import Storms
from ..model.threads import map_on_cores, plain_torch
from ..model.weather import WeatherReader, with_short_variables
from ..model.weights import weights_of
from ..model.wind_model import WindModel
from ..model.windows import InputTable
from .blending import with_further_members
from .job import Job, Pretrained
from .recipe import Recipe
from .side_by_side import Trainers
from .split import Samples, Split, split_rows
from .standby import job_of_standby
from .task import Task
from .trainer import Check, Course, best_check
from .validation import Validation


class Trained(NamedTuple):
    """A model, and what training found beside its weights."""

    model: WindModel
    calibration: Calibration
    losses: pd.DataFrame  # by step, averaged over the networks
    n_skipped: int  # cutoffs left out for want of a weather forecast
    standby: "Trained | None" = None


@plain_torch()
def train(panel: Panel, job: Job, parameters: Mapping[str, Any]) -> Trained:
    """A model of the panel's sites. The forecaster's `parameters` tell further members whether to join."""
    configuration, start, given = job.configuration, job.start, panel
    is_fleet = configuration.has_past and configuration.n_sites > 1
    panel, scaling, reader, expectation = _as_read(given, _derivation(given, job), job)
    scaling = (scaling.within(start.scaling) if start else scaling).with_least_swing(is_fleet)
    has_horizon = configuration.fixed_reach > 0
    scope = Scope(configuration.n_sites, job.capacity, configuration.step, configuration.horizon, has_horizon)
    n_days = np.inf if start else panel.n_measured.max() / scope.rows_in_a_day
    networks, task = _prepare([panel], [scaling], job, is_fleet)
    # Runs forecast each hour many times over, and so repay the long course.
    if job.recipe.is_quick and not (start or panel.roles.runs):
        if task.windows.has_weather:
            task.recipe = task.recipe.quick_with_weather(n_days, configuration.n_sites)
        elif is_fleet:
            task.recipe = task.recipe.quick_for_fleet(panel.power.size)
    networks, validation, losses, n_skipped = _train(networks, task, job)

    model = WindModel.of(networks, scope, scaling, _trained_until([panel], start))
    cut_out = parameters.get("cut_out") if is_power(scaling) else None
    storms = cut_out and Storms.learn(panel, scaling.peak, cut_out)
    model = replace(model, reader=reader, expectation=expectation, storms=storms)
    reads_neighbours = networks.architecture.reads_neighbours()
    of_power = expectation.derivation.sole_forecasts_of_power if expectation else ()
    lesson = Lesson(
        panel, scaling, scope, parameters, n_days, job.seed, job.device, reads_neighbours, of_power
    )
    parts: list[Callable[[], Any]] = [partial(with_further_members, model, validation, lesson, job.recipe)]
    without_weather = given.without_weather()
    if standby_job := job_of_standby(without_weather, job):
        parts.append(partial(train, without_weather, standby_job, {**parameters, "recipe": "tuned"}))
    # On a CPU each keeps one core busy. On a GPU they would only wait for each other.
    (model, validation), *standby = map_on_cores(call, parts) if job.device == CPU else map(call, parts)
    held_out = validation and validation.held_out()
    calibration = calibrated(model, given, held_out, panel.last_row, job.device, job.draws_scenarios)
    return Trained(model, calibration, losses, n_skipped, *standby)


@plain_torch()
def pretrain(farms: Sequence[Panel], job: Job) -> Pretrained:
    """One set of networks for all these farms."""
    derivation = _derivation(max(farms, key=lambda farm: farm.n_measured[0]), job)
    farms, scalings, *_ = zip(*(_as_read(farm, derivation, job) for farm in farms), strict=True)
    shared = job.start.scaling if job.start else Scaling.pool(farms, scalings)
    networks, task = _prepare(farms, [scaling.within(shared) for scaling in scalings], job, is_fleet=False)
    networks = _train(networks, task, job)[0]
    return Pretrained(networks, shared, _trained_until(farms, job.start), derivation=derivation)


def task_of(
    networks: Networks, tables: list[InputTable], scaling: Scaling, recipe: Recipe, device: torch.device
) -> Task:
    """What the networks are trained on."""
    configuration = networks.configuration
    requested = torch.from_numpy(np.isin(np.arange(1, configuration.horizon + 1), configuration.leads))
    if networks.fleet:
        n_rows = sum(len(table.targets) for table in tables)
        recipe = recipe.for_fleet(configuration.roles.n_weather > 0, n_rows)
    windows = networks.windows(tables, device)
    return Task(windows, recipe, requested.to(device), scaling.standard_bounds())


def _as_read(
    panel: Panel, derivation: Derivation | None, job: Job
) -> tuple[Panel, Scaling, WeatherReader | None, Expectation | None]:
    """The panel as members read it, its scaling, and what makes it so."""
    if not panel.roles.n_weather:
        return panel, Scaling.learn(panel, job.capacity), None, None
    reader = WeatherReader.learn(panel, derivation or Derivation.none(panel.roles))
    panel, doubt = reader.read(panel)
    if derivation is None:
        return panel, Scaling.learn(panel, job.capacity), reader, None
    peaks = Scaling.learn(panel.without_weather(), job.capacity).peak
    expectation = Expectation.learn(panel, derivation, peaks, job.configuration.has_past)
    if len(panel.sites) > 1 and architecture_of(job.configuration).reads_neighbours():
        expectation = expectation.with_neighbours(panel)
    extended = expectation.extend(panel, doubt)
    return extended, expectation.scaling_of(extended, job.capacity), reader, expectation


def _derivation(panel: Panel, job: Job) -> Derivation | None:
    if job.start:
        return job.start.derivation
    derivation = Derivation.learn(panel) if job.derives_weather else None
    return derivation and with_short_variables(derivation, panel, job.configuration.horizon)


def _train(networks: Networks, task: Task, job: Job) -> tuple[Networks, Validation | None, pd.DataFrame, int]:
    """Train with early stopping, forecast the held-out rows, then pass over those too.

    The last two results are those of `Trained`.
    """
    recipe, is_pretrained = task.recipe, job.start is not None
    networks.architecture.check_memory(recipe.batch_size)
    modules = networks.new_modules(task.windows.device)
    split = split_rows(task.windows, recipe, job.seed)
    if not len(split.training.origins):
        raise ValueError(
            "No training row has both measured power and a weather forecast. "
            "Check that X covers the period of y."
        )
    steps = recipe.steps(int(task.windows.lengths.sum()), is_pretrained)
    rate = recipe.learning_rate * recipe.rate_factor * (recipe.pretrained_rate_share if is_pretrained else 1)
    expected_steps = round(steps * (1 + recipe.final_steps_share)) if job.verbose else 0
    with Trainers(modules, task, job.seed, expected_steps) as trainers:
        checks = trainers.run(Course(split.training, steps, rate, split.validation, is_pretrained))
        if networks.fleet:
            influence = _choose_influence(modules, task, split.validation)
            networks = replace(networks, fleet=replace(networks.fleet, influence=influence))
        validation = Validation.of(modules, task, split.validation)
        if task.windows.influence >= recipe.useful_influence:
            task.windows.influence = 1.0  # or the final pass would learn to undo the shrinkage
        useful_steps = sum(best_check(own, recipe.tolerance).step for own in checks)
        if final_steps := round(recipe.final_steps_share * useful_steps / len(checks)):
            trainers.run(Course(_final_samples(split), final_steps, recipe.final_rate_share * rate))
    networks = replace(networks, weights=tuple(map(weights_of, modules)))
    return networks, validation, _losses(checks), split.n_skipped


def _prepare(
    panels: Sequence[Panel], scalings: Sequence[Scaling], job: Job, is_fleet: bool
) -> tuple[Networks, Task]:
    """The networks before their first step, with all that is learned for them to read, and their task."""
    networks = Networks(replace(job.configuration, roles=panels[0].roles), np.zeros(0), (), job.seed)
    tables = [table for pair in zip(panels, scalings, strict=True) for table in networks.tables(*pair)]
    if job.start:
        networks = replace(
            networks, correlation=job.start.networks.correlation, weights=job.start.networks.weights
        )
    else:
        power = [table.power for table in tables]
        networks = replace(networks, correlation=autocorrelation(power, job.configuration.horizon))
    ridge_forecast = None
    if is_fleet:
        fleet, ridge_forecast = _learn_fleet(networks, tables, job.recipe)
        networks = replace(networks, fleet=fleet)
    # Standardised bounds differ little between farms, so the first farm's serve for all.
    task = task_of(networks, tables, scalings[0], job.recipe, job.device)
    if ridge_forecast is not None:
        assert isinstance(task.windows, FleetWindows)
        task.windows.use_cross_fit(ridge_forecast)
    return networks, task


def _learn_fleet(
    networks: Networks, tables: list[InputTable], recipe: Recipe
) -> tuple[Fleet, np.ndarray | None]:
    """The fleet, and if it has a regression, what `Regression.learn` forecast for the training rows."""
    power = np.array([table.power for table in tables])
    fleet = Fleet.learn(power, networks.correlation, shows_the_seasons(power, tables[0].time_of_year))
    if not (networks.architecture.reads_neighbours() and recipe.regresses_on_the_fleet):
        return fleet, None
    regression, ridge_forecast = Regression.learn(power, fleet.correlation)
    return replace(fleet, regression=regression), ridge_forecast


def _choose_influence(modules: Sequence[nn.Module], task: Task, validation: Samples) -> float:
    """Heed the neighbours less and less while validation gains by it, and that far from now on."""
    windows, best, lowest = task.windows, 1.0, np.inf
    for influence in task.recipe.influences if len(validation.origins) else ():
        windows.influence = influence
        if (loss := task.held_out_loss(modules, validation)) >= lowest:
            break
        best, lowest = influence, loss
    windows.influence = best
    return best


def _final_samples(split: Split) -> Samples:
    """Every origin, and the held-out ones twice, since they have missed their share of the steps."""
    origins, targets = split.everything
    was_trained = torch.zeros(len(targets), dtype=torch.bool, device=origins.device)
    was_trained[split.training.origins] = True
    return Samples(torch.cat([origins, origins[~was_trained[origins]]]), targets)


def _losses(checks: list[list[Check]]) -> pd.DataFrame:
    table = np.array([check for own in checks for check in own])
    steps = pd.Index(table[:, 0].astype(int), name="step")
    losses = pd.DataFrame(table[:, 1:], steps, Check._fields[1:])
    return losses if steps.is_unique else losses.groupby("step").mean()


def _trained_until(panels: Sequence[Panel], start: Pretrained | None) -> Any:
    """The last stamp learned from. Farms share their weather, so another's later power counts too."""
    stamp = max(panel.grid.stamp(panel.last_row) for panel in panels)
    other = start.trained_until if start else stamp
    if isinstance(stamp, pd.Timestamp) and isinstance(other, pd.Timestamp):
        other = other.tz_convert(stamp.tz) if other.tz else other.tz_localize("UTC").tz_convert(stamp.tz)
    try:
        return max(stamp, other)
    except (TypeError, ValueError):  # it was on another kind of index
        return stamp
