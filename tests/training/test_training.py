"""Early stopping and the best weights, on a network whose losses are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from sktime_wind.model.devices import CPU
from sktime_wind.model.forecast import LEVELS, Bounds
from sktime_wind.model.windows import InputTable, Windows
from sktime_wind.training.recipe import RECIPES
from sktime_wind.training.split import split_rows
from sktime_wind.training.task import Task
from sktime_wind.training.trainer import Check, Course, Trainer, best_check

BOUNDS = Bounds(low=-100.0, high=100.0)
RECIPE = replace(RECIPES["plain"], batch_size=4)


class Constant(nn.Module):
    def __init__(self):
        super().__init__()
        self.value = nn.Parameter(torch.zeros(()))

    def forward(self, inputs):
        return self.value.expand(len(inputs.past), 1, 1, 1 + len(LEVELS)), torch.zeros(())


def train(held_out_level, from_start=False):
    """Training pulls the constant slowly from 0 towards 9, past the level of the last rows."""
    power = np.where(np.arange(200) < 140, 9.0, np.nan)[:, None]
    power[-10:] = held_out_level
    table = InputTable(power, power, np.empty((200, 1, 0)), np.empty((200, 1, 1, 0)), np.zeros(200))
    windows = Windows([table], 2, 0, CPU)
    task = Task(windows, RECIPE, requested=torch.ones(1, dtype=torch.bool), bounds=BOUNDS)
    model, split = Constant(), split_rows(windows, RECIPE, seed=0)
    validation = split.validation._replace(origins=split.validation.origins[-9:])
    course = Course(split.training, 5000, 0.002, validation, from_start)
    (checks,) = Trainer([model], task, 0, lambda: None).run(course)
    return model, checks, task.held_out_loss([model], validation)


def test_training_stops_early_at_the_best_weights():
    model, checks, loss = train(held_out_level=0.4)
    assert checks[0].step < best_check(checks, 0).step < checks[-1].step < 5000
    assert loss == pytest.approx(min(check.validation_loss for check in checks))
    assert model.value.item() == pytest.approx(0.4, abs=0.1)


def test_a_later_check_within_the_tolerance_is_preferred():
    checks = [Check(step, 1.0, loss) for step, loss in enumerate([2.0, 1.0, 1.005, 1.1])]
    assert [best_check(checks, tolerance).step for tolerance in (0, 0.01)] == [1, 2]


def test_weather_that_ends_early_leaves_a_tail_to_validate_on():
    power, ahead = np.ones((200, 1)), np.where(np.arange(200) < 100, 1.0, np.nan)[:, None, None]
    table = InputTable(power, power, ahead, np.empty((200, 1, 1, 0)), np.zeros(200))
    split = split_rows(Windows([table], 2, 0, CPU), RECIPE, seed=0)
    assert (len(split.training.origins), len(split.validation.origins), split.n_skipped) == (89, 10, 100)


def test_warm_weights_are_kept_if_no_step_improves_on_them():
    model, checks, _ = train(held_out_level=-1.0, from_start=True)
    assert best_check(checks, 0).step == 0
    assert model.value.item() == 0
