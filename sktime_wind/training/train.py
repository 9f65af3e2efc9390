"""From a panel to a model: from nothing, from a fleet's weights, or by a few new rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from ..data.panel import Panel
from ..model.architectures import architecture_of
from ..model.calibration import Calibration
from ..model.configuration import Configuration
from ..model.context import autocorrelation
from ..model.devices import CPU, Compute
from ..model.fleet import Fleet
from ..model.fleet_windows import FleetWindows
from ..model.probing import in_an_outage, scheduled
from ..model.regression import Regression
from ..model.scaling import Scaling
from ..model.weights import weights_of
from ..model.wind_model import WindModel
from ..model.windows import Table, Windows, make_tables
from ..model.zero_shot import ZeroShotMember
from .members import Members
from .recipe import Recipe
from .split import Rows, Split, split_rows, usable_origins
from .trainer import Check, Task, best_check
from .validation import Validation, weigh_zero_shot

_MONTHS_TO_SHOW_THE_SEASONS = 12
_DEEPEST_DRAW = 0.25  # of the peak


class Trained(NamedTuple):
    """A model, and what training found beside its weights."""

    model: WindModel
    calibration: Calibration
    history: pd.DataFrame  # the losses by step, averaged over the members
    n_skipped: int  # cutoffs left out for want of a weather forecast


def train(
    panel: Panel,
    configuration: Configuration,
    recipe: Recipe,
    start: WindModel | None = None,
    *,
    zero_shot: ZeroShotMember | None = None,
    seed: int = 0,
    compute: Compute = CPU,
    verbose: bool = False,
) -> Trained:
    """A model of the panel's sites, from nothing or from the pretrained model `start`.

    `zero_shot` gets as large a share of its forecasts as validation asks.
    """
    scaling = Scaling.learn(panel, configuration.capacity)
    scaling = scaling.within(start.scaling) if start else scaling
    is_fleet = configuration.has_past and configuration.n_sites > 1
    scaling = scaling.for_fleet() if is_fleet else scaling
    tables = make_tables(panel, scaling, configuration.horizon, configuration.has_past)
    untrained = _untrained(configuration, scaling, tables, start, seed, panel.grid.stamp(panel.last_row))
    if is_fleet:
        untrained, task = _with_fleet(untrained, tables, recipe, compute)
    else:
        task = _task(untrained, tables, recipe, compute)
    model, validation, history, n_skipped = _train(untrained, task, verbose)
    recipe = task.recipe
    del task, tables
    # The pretrained model knows only power, and not its modes or changes, which swing below zero.
    if zero_shot and (scaling.lowest >= -_DEEPEST_DRAW * scaling.peak).all():
        # Weights from other farms stand for a long history.
        days = np.inf if start else panel.n_measured.max() / configuration.rows_in_a_day
        model = replace(model, zero_shot=zero_shot)
        model, validation = weigh_zero_shot(model, panel, validation, recipe, days)
    calibration = Calibration.learn(validation and validation.held_out(), configuration)
    return Trained(model, scheduled(calibration, model, panel, compute), history, n_skipped)


def pretrain(
    farms: Sequence[Panel],
    configuration: Configuration,
    recipe: Recipe,
    start: WindModel | None = None,
    *,
    seed: int = 0,
    compute: Compute = CPU,
    verbose: bool = False,
) -> WindModel:
    """A model of any one farm, whose power is a share of its peak, as the `start` of later training."""
    scalings = [Scaling.learn(farm, configuration.capacity) for farm in farms]
    shared = start.scaling if start else Scaling.pool(farms, scalings)
    scalings = [scaling.within(shared) for scaling in scalings]
    tables = [
        make_tables(*farm, configuration.horizon, True)[0] for farm in zip(farms, scalings, strict=True)
    ]
    last_stamp = max(farm.grid.stamp(farm.last_row) for farm in farms)
    # Standardised bounds differ little between farms, so the first farm's serve for all.
    untrained = _untrained(configuration, scalings[0], tables, start, seed, last_stamp)
    task = _task(untrained, tables, recipe, compute)
    return replace(_train(untrained, task, verbose)[0], scaling=shared)


def fine_tune(
    model: WindModel, panel: Panel, n_new: int, recipe: Recipe, compute: Compute = CPU
) -> WindModel:
    """Learn from the panel's last `n_new` rows, but not from an outage, which says nothing of the wind."""
    configuration, values = model.configuration, panel.values.copy()
    values[in_an_outage(model, panel), 0] = np.nan
    tables = make_tables(
        replace(panel, values=values), model.scaling, configuration.horizon, configuration.has_past
    )
    task = _task(model, tables, recipe, compute)
    windows, n_rows = task.windows, len(panel.rows)
    times = np.arange(max(0, n_rows - n_new - windows.horizon) - 1, n_rows - 1)
    candidates = torch.from_numpy(np.add.outer(times, windows.starts).ravel()).to(windows.device)
    origins, _ = usable_origins(windows, windows.targets, candidates)
    # Counting the rows of a gap would spend their steps on the few targets beside it.
    n_measured = np.any([~np.isnan(table.targets[-n_new:]) for table in tables], (0, 2)).sum()
    if not (len(origins) and n_measured):
        return model
    origins = origins[-windows.max_origins(sharing=True) :]
    windows.prepare(origins)
    networks = model.new_networks(compute.device)
    steps = np.clip(
        recipe.update_steps_per_day * n_measured / configuration.rows_in_a_day, 1, recipe.most_update_steps
    )
    with Members(networks, task, model.seed + abs(panel.last_row)) as members:
        members.run(
            Rows(origins, windows.targets), round(steps), recipe.update_rate_share * recipe.learning_rate
        )
    return replace(model, weights=tuple(map(weights_of, networks))).trained_to(
        panel.grid.stamp(panel.last_row)
    )


def _untrained(
    configuration: Configuration,
    scaling: Scaling,
    tables: list[Table],
    start: WindModel | None,
    seed: int,
    last_stamp: Any,
) -> WindModel:
    """The model before its first step on these tables."""
    if start:
        # Farms share their weather, so another farm's later power would flatter a backtest too.
        trained_until = _later(last_stamp, start.trained_until)
        return WindModel(configuration, scaling, start.correlation, start.weights, seed, trained_until)
    horizon = configuration.horizon if configuration.has_past else 0
    correlation = autocorrelation([table.power for table in tables], horizon)
    return WindModel(configuration, scaling, correlation, (), seed, last_stamp)


def _with_fleet(
    model: WindModel, tables: list[Table], recipe: Recipe, compute: Compute
) -> tuple[WindModel, Task]:
    """The model with all that is learned of its fleet before the networks are, and their task."""
    power, time_of_year = np.array([table.power for table in tables]), tables[0].time_of_year
    months = np.floor(12 * time_of_year[~np.isnan(power).all(0)])
    # A network that has seen each season once would learn that year's weather by its dates.
    has_seasons = np.count_nonzero(np.diff(months) % 12 > 0) > _MONTHS_TO_SHOW_THE_SEASONS
    fleet, foretold = Fleet.learn(power, model.correlation, bool(has_seasons)), None
    if architecture_of(model.configuration).reads_neighbours() and recipe.regresses_on_the_fleet:
        regression, foretold = Regression.learn(power, fleet.correlation)
        fleet = replace(fleet, regression=regression)
    model = replace(model, fleet=fleet)
    task = _task(model, tables, recipe, compute)
    if foretold is not None:
        assert isinstance(task.windows, FleetWindows)
        task.windows.use_cross_fit(foretold)
    return model, task


def _task(model: WindModel, tables: list[Table], recipe: Recipe, compute: Compute) -> Task:
    configuration = model.configuration
    requested = torch.from_numpy(np.isin(np.arange(1, configuration.horizon + 1), configuration.leads)).to(
        compute.device
    )
    if model.fleet:
        n_rows = sum(len(table.targets) for table in tables)
        recipe = recipe.for_fleet(configuration.roles.n_weather > 0, n_rows)
    return Task(model.windows(tables, compute), recipe, requested, model.scaling.standard_bounds())


def _train(
    model: WindModel, task: Task, verbose: bool
) -> tuple[WindModel, Validation | None, pd.DataFrame, int]:
    """Train with early stopping, forecast the held-out rows, then pass over those too.

    The last two results are those of `Trained`.
    """
    recipe = task.recipe
    architecture_of(model.configuration).check_memory(recipe.batch_size)
    networks = model.new_networks(task.windows.device)
    split = split_rows(task.windows, recipe, model.seed)
    if not len(split.training.origins):
        raise ValueError(
            "No training row has both measured power and a weather forecast. "
            "Check that X covers the period of y."
        )
    pretrained = bool(model.weights)
    steps = recipe.steps(int(task.windows.lengths.sum()), pretrained)
    rate = recipe.learning_rate * recipe.rate_factor * (recipe.pretrained_rate_share if pretrained else 1)
    expected_steps = round(steps * (1 + recipe.final_steps_share)) if verbose else 0
    with Members(networks, task, model.seed, expected_steps) as members:
        checks = members.run(split.training, steps, rate, split.validation, from_start=pretrained)
        if model.fleet:
            influence = _choose_influence(members, task.windows, recipe, split.validation)
            model = replace(model, fleet=replace(model.fleet, influence=influence))
        validation = Validation.of(networks, task, split.validation)
        if task.windows.influence >= recipe.useful_influence:
            task.windows.influence = 1.0  # or the final pass would learn to undo the shrinkage
        useful_steps = sum(best_check(own, recipe.tolerance).step for own in checks)
        if final_steps := round(recipe.final_steps_share * useful_steps / len(checks)):
            members.run(_final_rows(split), final_steps, recipe.final_rate_share * rate)
    model = replace(model, weights=tuple(map(weights_of, networks)))
    return model, validation, _history(checks), split.n_skipped


def _choose_influence(members: Members, windows: Windows, recipe: Recipe, validation: Rows) -> float:
    """Heed the neighbours less and less while validation gains by it, and that far from now on."""
    best, lowest = 1.0, np.inf
    for influence in recipe.influences if len(validation.origins) else ():
        windows.influence = influence
        if (loss := members.held_out_loss(validation)) >= lowest:
            break
        best, lowest = influence, loss
    windows.influence = best
    return best


def _final_rows(split: Split) -> Rows:
    """Every origin, and the held-out ones twice, since they have missed their share of the steps."""
    origins, targets = split.everything
    was_trained = torch.zeros(len(targets), dtype=torch.bool, device=origins.device)
    was_trained[split.training.origins] = True
    return Rows(torch.cat([origins, origins[~was_trained[origins]]]), targets)


def _history(checks: list[list[Check]]) -> pd.DataFrame:
    table = np.array([check for member in checks for check in member])
    steps = pd.Index(table[:, 0].astype(int), name="step")
    history = pd.DataFrame(table[:, 1:], steps, Check._fields[1:])
    return history if steps.is_unique else history.groupby("step").mean()


def _later(stamp: Any, other: Any) -> Any:
    """The later of two stamps; the first, if the other is on another kind of index."""
    if isinstance(stamp, pd.Timestamp) and isinstance(other, pd.Timestamp):
        other = other.tz_convert(stamp.tz) if other.tz else other.tz_localize("UTC").tz_convert(stamp.tz)
    try:
        return max(stamp, other)
    except (TypeError, ValueError):
        return stamp
