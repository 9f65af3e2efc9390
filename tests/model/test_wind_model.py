"""The fitted model, with no estimator round it."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from tiny_models import assert_close, differs, farm

from sktime_wind.data.panel import Panel
from sktime_wind.data.roles import Roles
from sktime_wind.model.configuration import Configuration
from sktime_wind.saving.plain import from_plain, to_plain
from sktime_wind.training.recipe import Recipe
from sktime_wind.training.train import fine_tune, train

Y, X = farm(900)
PANEL = Panel.from_frames(Y.to_frame(), X, Roles(("mast_speed",), ("nwp_speed",)))
RECIPE = Recipe(max_steps=2, batch_size=8)
CUTOFFS, LEADS = np.array([700, 800]), np.arange(1, 5)


@pytest.fixture(scope="module")
def model():
    configuration = Configuration(
        architecture="custom",
        settings={"network": None, "network_params": None, "n_modes": 1},
        head="wind",
        n_members=2,
        roles=PANEL.roles,
        capacity=99.0,
        n_sites=1,
        step=PANEL.grid.step,
        window_length=8,
        horizon=4,
        leads=(1, 2, 3, 4),
    )
    return train(PANEL.span(0, 199), configuration, RECIPE).model


def outputs(model, panel=PANEL, cutoffs=CUTOFFS):
    return model.forecast(panel, cutoffs, LEADS).outputs


def test_a_forecast_reads_the_rows_of_its_memory_and_the_weather_ahead_alone(model):
    values = PANEL.values.copy()
    values[:, : 701 - model.memory] = values[:, 701:, :2] = values[:, 705:] = 3.0
    assert_close(outputs(model, replace(PANEL, values=values), CUTOFFS[:1]), outputs(model)[:1])
    assert_close(outputs(model, PANEL.span(701 - model.memory, 704), CUTOFFS[:1]), outputs(model)[:1])


def test_a_model_cannot_be_changed(model):
    with pytest.raises(FrozenInstanceError):
        model.seed = 1
    for array in (model.correlation, model.scaling.centre, *model.weights[0].values()):
        assert not array.flags.writeable


def test_fine_tuning_gives_a_new_model_and_leaves_the_old(model):
    before, tuned = outputs(model), fine_tune(model, PANEL.span(0, 299), 100, RECIPE)
    assert (model.trained_until, tuned.trained_until) == (Y.index[199], Y.index[299])
    assert differs(outputs(tuned), before)
    np.testing.assert_array_equal(outputs(model), before)


def test_plain_data_gives_the_same_model(model):
    np.testing.assert_array_equal(outputs(from_plain(to_plain(model))), outputs(model))
