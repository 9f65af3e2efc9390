"""Pretraining on a fleet, then fitting a new farm."""

from copy import deepcopy

import numpy as np
import pytest
from sktime.forecasting.compose import ForecastingPipeline
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import SingleWindowSplitter
from sktime.transformations.exponent import ExponentTransformer
from tiny_models import LEADS, PAPERS, assert_close, differs, farm, fleet, tiny, weather_driven

from sktime_wind import MSTGCNForecaster, backtest

Y, X = (part.shift(freq="20D") for part in farm(300, random_state=9))  # later than the fleet


@pytest.fixture(scope="module", params=PAPERS)
def original(request):
    model = weather_driven(request.param, max_steps=50, batch_size=32, learning_rate=0.02)
    return model.pretrain(*fleet(n_rows=300), fh=LEADS).set_params(max_steps=2, learning_rate=1e-3)


@pytest.fixture
def pretrained(original):
    return deepcopy(original)


def from_nothing(model):
    return type(model)(**model.get_params())


def forecast(model, n_rows=40):
    return model.fit(Y[:n_rows], X=X, fh=LEADS).predict(X=X)


def test_a_new_farm_gains_from_the_fleet(pretrained):
    warm, cold = (
        (backtest(model, Y, X, LEADS, start=0.1).errors ** 2).mean(axis=None)
        for model in (pretrained, from_nothing(pretrained))
    )
    assert warm < 0.9 * cold


def test_the_shortfall_member_counts_for_less_beside_pretrained_networks(pretrained):
    pretrained.set_params(use_shortfall=True)
    warm, cold = (
        model.fit(Y[:72], X=X, fh=LEADS)._model.blend[1].mean()
        for model in (pretrained, from_nothing(pretrained))
    )
    assert 0 < warm < 0.6 * cold


@pytest.mark.parametrize("fit", [True, False])
def test_a_backtest_refuses_cutoffs_within_the_fleets_dates(pretrained, fit):
    y, weather = farm(300, random_state=9)
    with pytest.raises(ValueError, match="trained on rows up to 2024-01-13"):
        backtest(pretrained.fit(y[:40], X=weather, fh=LEADS), y, weather, LEADS, start=0.5, fit=fit)


def test_another_time_step_is_refused(pretrained):
    with pytest.raises(ValueError, match="pretrained at a step"):
        pretrained.fit(Y[::2], X=X[::2], fh=LEADS)


def test_the_weights_survive_clone_set_params_and_earlier_fits(pretrained):
    expected = forecast(deepcopy(pretrained))
    assert differs(expected, forecast(from_nothing(pretrained)))
    assert forecast(pretrained.clone()).equals(expected)
    assert forecast(pretrained.set_params(verbose=False, width=pretrained.width)).equals(expected)
    forecast(pretrained, n_rows=100)
    assert forecast(pretrained.clone()).equals(expected)
    assert forecast(pretrained).equals(expected)


def test_the_weights_survive_a_grid_search_and_a_pipeline(pretrained):
    search = ForecastingGridSearchCV(
        pretrained,
        SingleWindowSplitter(LEADS),
        {"learning_rate": [1e-3, 2e-3]},
        scoring=MeanSquaredError(),
        error_score="raise",
        return_n_best_forecasters=0,
        backend=None,
    )
    assert_close(forecast(search), forecast(pretrained.clone().set_params(**search.best_params_)))
    pipeline = ForecastingPipeline([ExponentTransformer(1, offset=0), pretrained])
    assert_close(forecast(pipeline.clone()), forecast(pretrained))


def test_every_parameter_either_keeps_the_weights_loadable_or_is_refused_by_name(pretrained):
    others = {"kernels": (3, 5), "high_band": "max", "recipe": "plain", "dropout": 0.1, "capacity": 99.0}
    refused = []
    for name, value in pretrained.get_params().items():
        if name in others or isinstance(value, int):
            model = pretrained.clone()
            other = others.get(name) or (not value if isinstance(value, bool) else value + 1)
            try:
                model.set_params(**{name: other})
            except ValueError as error:
                refused.append(name if name in str(error) else error)
                assert model.get_params()[name] == value
            else:
                assert forecast(model).notna().all()
    assert {"width", "window_length", "n_layers", "patch_length", "recipe"} <= set(refused)
    assert set(refused) <= set(pretrained.get_params())


def test_units_do_not_matter_to_a_pretrained_forecaster(pretrained):
    in_kw = pretrained.clone().fit(1000 * Y[:40], X=X, fh=LEADS).predict(X=X)
    assert_close(in_kw / 1000, forecast(pretrained))


def test_other_columns_a_longer_horizon_and_too_few_rows_are_refused(pretrained):
    with pytest.raises(ValueError, match=r"pretrained on the columns \['mast_speed', 'nwp_speed'\]"):
        pretrained.fit(Y, X=X[["nwp_speed"]], fh=LEADS)
    with pytest.raises(ValueError, match="pretrained for leads up to 4"):
        pretrained.fit(Y, X=X, fh=[5])
    with pytest.raises(ValueError, match=r"needs 4 rows.* has 3"):
        forecast(pretrained, n_rows=3)
    assert forecast(pretrained, n_rows=4).notna().all()


def test_pretraining_again_goes_on_from_the_weights(pretrained):
    more = fleet(("d", "e"))
    again = forecast(pretrained.clone().pretrain(*more, fh=LEADS))
    anew = forecast(from_nothing(pretrained).pretrain(*more, fh=LEADS))
    before = forecast(pretrained)
    assert np.abs(again - before).sum() < np.abs(anew - before).sum()


def test_farms_may_differ_in_length_and_have_gaps_and_no_x():
    y, _ = fleet()
    y = y.reset_index().drop([*range(60), 200, 201, 449]).set_index(["site", "time"])
    assert tiny(MSTGCNForecaster).pretrain(y).fit(Y[:20]).predict(LEADS).notna().all()


def test_a_site_without_x_and_leads_in_the_past_are_named():
    y, weather = fleet()
    with pytest.warns(UserWarning, match="Left out.*site 'b'"):
        tiny(MSTGCNForecaster).pretrain(y, weather.drop("b"))
    with pytest.raises(ValueError, match="fh"):
        tiny(MSTGCNForecaster).pretrain(y, fh=[-1, 0, 1])
