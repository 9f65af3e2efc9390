"""Which rows a batch holds: as inputs, as targets, in training and in validation."""

import numpy as np
import pytest
import torch

from sktime_wind.model import windows as windows_module
from sktime_wind.model.devices import CPU
from sktime_wind.model.forecast import Bounds
from sktime_wind.model.modes import Decomposition
from sktime_wind.model.windows import InputTable, Windows
from sktime_wind.training.recipe import Recipe
from sktime_wind.training.sampling import Sampler
from sktime_wind.training.split import split_rows
from sktime_wind.training.task import Task

RECIPE = Recipe(batch_size=2000, augmentation=None)


def table(power, weather=None):
    power = np.asarray(power, np.float32)[:, None]
    ahead = np.empty((len(power), 1, 0)) if weather is None else weather[:, None, None]
    return InputTable(power, power, ahead, np.empty((len(power), 0, 1, 0)), np.arange(len(power)) % 24 / 24)


def windows_of(*tables, horizon=4, decomposition=None):
    tables = [t._replace(runs=np.empty((len(t.targets), horizon, 1, 0))) for t in tables]
    return Windows(tables, 12, 24, CPU, decomposition)


def everything(windows):
    return torch.ones(windows.horizon, dtype=torch.bool)


def inputs_at(windows, row):
    origins = torch.tensor([windows.starts[-1] + row])
    windows.prepare(origins)
    return windows.inputs(origins, windows.steps, everything(windows))


def targets_of(windows, rows):
    truth = windows.truth(rows.origins, windows.steps, windows.is_complete[rows.origins], rows.targets)
    return set(truth[~truth.isnan()].tolist())


def test_a_window_ends_at_the_cutoff_and_the_weather_begins_after_it():
    inputs = inputs_at(windows_of(table(np.arange(50), np.arange(50) + 100)), 20)
    assert inputs.past.flatten().tolist() == list(range(9, 21))
    assert inputs.weather.flatten().tolist() == [121, 122, 123, 124]


def test_no_input_depends_on_later_power_or_on_another_table():
    power, other = np.random.default_rng(0).normal(size=(2, 200))
    power[[95, 99, 100]] = np.nan
    decomposition = Decomposition(2, 4, 12)
    alone = inputs_at(windows_of(table(power), decomposition=decomposition), 100)
    changed = table(np.r_[power[:101], other[101:]])
    among = inputs_at(windows_of(table(other), changed, decomposition=decomposition), 100)
    torch.testing.assert_close(alone._asdict(), among._asdict(), rtol=0, atol=0)


def test_a_patchs_modes_read_no_row_after_that_patch():
    power = np.random.default_rng(0).normal(size=200)
    before, after = (
        inputs_at(windows_of(table(x), decomposition=Decomposition(2, 4, 12)), 150).modes[0]
        for x in (power, power + (np.arange(200) == 147))
    )
    assert torch.equal(before[:2], after[:2])
    assert not torch.equal(before[2], after[2])


def test_weather_is_hidden_at_leads_that_were_not_requested():
    windows = windows_of(table(np.arange(50), np.arange(50) + 100))
    requested = torch.tensor([False, True, True, False])
    inputs = windows.inputs(torch.tensor([windows.starts[0] + 20]), windows.steps, requested)
    assert inputs.weather.flatten().tolist() == [0, 122, 123, 0]
    assert inputs.available.flatten().tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("horizon", [1, 4, 30])
def test_validation_is_each_tables_tail_and_shares_no_target_with_training(horizon):
    windows = windows_of(table(np.arange(200)), table(1000 + np.arange(300)), horizon=horizon)
    split = split_rows(windows, RECIPE, seed=0)
    training, validation = targets_of(windows, split.training), targets_of(windows, split.validation)
    assert not training & validation
    assert training | validation == {*range(1, 200), *range(1001, 1300)}
    for own in (set(range(200)), set(range(1000, 1300))):
        assert max(training & own) < min(validation & own)


@pytest.mark.parametrize("horizon", [4, 30])
def test_a_filled_value_is_never_a_target(horizon):
    power = 1.0 + np.arange(200)
    power[np.random.default_rng(0).random(200) < 0.4] = np.nan
    windows = windows_of(table(power), horizon=horizon)
    sampler = Sampler(Task(windows, RECIPE, everything(windows), Bounds()), 0)
    _, truth, _ = sampler.draw(split_rows(windows, RECIPE, seed=0).everything)
    assert set(truth[~truth.isnan()].tolist()) == set(power[~np.isnan(power)][1:])


def test_cutoffs_without_a_weather_forecast_are_skipped_and_counted():
    weather = np.ones(200)
    weather[50:60] = np.nan
    windows = windows_of(table(np.arange(200), weather))
    split = split_rows(windows, RECIPE, seed=0)
    assert split.n_skipped == 10 - 4 + 1
    assert targets_of(windows, split.everything) == set(range(1, 200)) - set(range(50, 60))


@pytest.mark.parametrize("spacing", [1, 13])
def test_modes_stay_within_their_budget_on_a_seeded_sample_of_origins(monkeypatch, spacing):
    monkeypatch.setattr(windows_module, "MODE_BUDGET", 4096)
    power = np.random.default_rng(0).normal(size=1500)
    weather = np.where(np.arange(1500) % spacing, np.nan, 1.0)
    decomposition = Decomposition(2, 4, 12)
    windows = windows_of(table(power, weather), horizon=1, decomposition=decomposition)
    samples = [split_rows(windows, RECIPE, seed).everything.origins for seed in (0, 0, 1)]
    assert 0 < windows.modes.nbytes <= 4096
    assert torch.equal(samples[0], samples[1])
    assert not torch.equal(samples[0], samples[2])
