"""Early stopping and the best weights, on a network whose losses are known."""

import numpy as np
import pytest
import torch
from torch import nn

from sktime_wind.backend.quantiles import LEVELS, forecast_loss
from sktime_wind.backend.sampling import split_rows
from sktime_wind.backend.training import Plan, Trainer, best_check, held_out
from sktime_wind.backend.windows import Table, Windows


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
    table = Table(power, power, np.empty((200, 1, 0)), np.empty((200, 1, 1, 0)), np.zeros(200))
    windows = Windows([table], 2, 1, 0, torch.device("cpu"))
    plan = Plan(5000, 4, 0.002, tuned=False, requested=torch.ones(1, dtype=torch.bool), zero=0.0)
    model, split = Constant(), split_rows(windows, seed=0)
    validation = split.validation._replace(origins=split.validation.origins[-9:])
    checks = Trainer(model, windows, plan, 0, lambda: None).run(
        split.training, plan.steps, plan.learning_rate, validation, from_start
    )
    loss = forecast_loss(*held_out([model], windows, validation, plan), torch.tensor(LEVELS))
    return model, checks, float(loss)


def test_training_stops_early_at_the_best_weights():
    model, checks, loss = train(held_out_level=0.4)
    assert checks[0].step < best_check(checks).step < checks[-1].step < 5000
    assert loss == pytest.approx(min(check.validation_loss for check in checks))
    assert model.value.item() == pytest.approx(0.4, abs=0.1)


def test_warm_weights_are_kept_if_no_step_improves_on_them():
    model, checks, _ = train(held_out_level=-1.0, from_start=True)
    assert best_check(checks).step == 0
    assert model.value.item() == 0
