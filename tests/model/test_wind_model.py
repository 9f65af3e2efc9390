"""The fitted model, with no estimator round it."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from tiny_models import assert_close, differs, farm, fleet

from sktime_wind.data.panel import Panel
from sktime_wind.data.roles import Roles
from sktime_wind.data.sites import SiteChange
from sktime_wind.model.configuration import Configuration
from sktime_wind.saving.plain import from_plain, to_plain
from sktime_wind.schema import assemble
from sktime_wind.training.job import Job
from sktime_wind.training.recipe import Recipe
from sktime_wind.training.train import train
from sktime_wind.training.trials import fine_tune

Y, X = farm(900)
PANEL = Panel.from_frames(Y.to_frame(), X, Roles(("mast_speed",), ("nwp_speed",)))
RECIPE = Recipe(max_steps=2, batch_size=8)
CUTOFFS, LEADS = np.array([700, 800]), np.arange(1, 5)


def trained(panel, recipe=RECIPE):
    configuration = Configuration(
        architecture="custom",
        settings={"network": None, "network_params": None, "n_modes": 1, "use_graph": True},
        head="wind",
        n_networks=2,
        roles=panel.roles,
        n_sites=len(panel.sites),
        step=panel.grid.step,
        window_length=8,
        horizon=4,
        leads=(1, 2, 3, 4),
        fixed_reach=4,
    )
    return train(panel, Job(configuration, recipe, capacity=99.0), parameters={}).model


@pytest.fixture(scope="module")
def model():
    return trained(PANEL.span(0, 199))


def outputs(model, panel=PANEL, cutoffs=CUTOFFS):
    return model.forecast(panel, cutoffs, LEADS).outputs


def test_a_forecast_reads_the_rows_of_its_memory_and_the_weather_ahead_alone(model):
    values = PANEL.values.copy()
    values[:, : 701 - model.memory] = values[:, 701:, :2] = values[:, 705:] = 3.0
    assert_close(outputs(model, replace(PANEL, values=values), CUTOFFS[:1]), outputs(model)[:1])
    assert_close(outputs(model, PANEL.span(701 - model.memory, 704), CUTOFFS[:1]), outputs(model)[:1])


def test_a_model_cannot_be_changed(model):
    (networks,) = model.members
    for part, field in ((model, "blend"), (networks, "seed")):
        with pytest.raises(FrozenInstanceError):
            setattr(part, field, 1)
    for array in (networks.correlation, model.scaling.centre, *networks.weights[0].values()):
        assert not array.flags.writeable


def test_fine_tuning_gives_new_weights_and_leaves_the_old(model):
    before, weights = outputs(model), fine_tune(model, PANEL.span(0, 299), 100, RECIPE)
    assert differs(outputs(replace(model, members=(replace(model.members[0], weights=weights),))), before)
    np.testing.assert_array_equal(outputs(model), before)


def test_plain_data_gives_the_same_model(model):
    np.testing.assert_array_equal(outputs(assemble(from_plain(to_plain(model)))), outputs(model))


def test_a_site_that_is_dropped_counts_as_one_that_has_fallen_silent():
    y, _ = fleet(("a", "b", "c", "d"), n_rows=400)
    panel, cutoffs = Panel.from_frames(y, None, Roles()), np.array([390])
    model = trained(panel, Recipe(max_steps=30, batch_size=8, influences=(1.0,)))
    change = SiteChange(np.array([0, 2, 3]))
    rest = replace(panel, sites=change.apply(panel.sites), values=change.apply(panel.values))
    silent = panel.values.copy()
    silent[1] = np.nan
    dropped = outputs(model.with_sites(change, rest), rest, cutoffs)
    assert_close(dropped, outputs(model, replace(panel, values=silent), cutoffs)[:, change.sources])
    assert differs(dropped, outputs(model, panel, cutoffs)[:, change.sources])
