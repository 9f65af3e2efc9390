"""A limit is read ahead and may be NaN, whatever its forecaster is wrapped in."""

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import EnsembleForecaster, ForecastingPipeline
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import SingleWindowSplitter
from sktime.transformations.compose import Id
from tiny_models import LEADS, assert_close, farm, tiny

from sktime_wind import NetworkForecaster, WindFeatures, backtest
from sktime_wind.evaluation import NormalizedRMSE

POSSIBLE, WEATHER = farm(240)
LIMIT = pd.Series(np.nan, POSSIBLE.index)
# Stopped farms are all that training has seen, so a screen would doubt the later limits.
LIMIT.iloc[50:60], LIMIT.iloc[202:210], LIMIT.iloc[222:226] = 0.0, 5.0, 98.0
Y, X = np.fmin(POSSIBLE, LIMIT), WEATHER[["nwp_speed"]].assign(setpoint=LIMIT)


def network(**params):
    defaults = {"known_future": ("nwp_speed",), "capacity": 99.0, "limit": "setpoint"}
    return tiny(NetworkForecaster, **(defaults | params))


def search(model, grid):
    return ForecastingGridSearchCV(model, SingleWindowSplitter(LEADS), grid, NormalizedRMSE(99), backend=None)


def run(model, y=Y, X=X, **options):
    return backtest(model, y, X, LEADS, start=Y.index[200], step=4, **options)


@pytest.fixture(scope="module")
def bare():
    return run(network())


def assert_capped_only_where_limited(forecasts):
    values = forecasts.to_numpy().ravel()
    assert len(values) == 40
    assert values[2:10].max() <= 5 < values[10:].min()


WRAPPED = {
    "batched pipeline": ForecastingPipeline([WindFeatures(), network()]),
    "loop": ForecastingPipeline([Id(), network()]),
    "search": search(network(), {"max_steps": [2]}),
    "search for the limit": search(network(limit=None), {"limit": ["setpoint"]}),
    "search of a loop": search(
        ForecastingPipeline([("id", Id()), ("net", network())]), {"net__max_steps": [2]}
    ),
    "all": network(known_future="all"),
    "all in a loop": ForecastingPipeline([Id(), network(known_future="all")]),
}


@pytest.mark.parametrize("named", [None, ["nwp_speed"], ["nwp_speed", "setpoint"]], ids=str)
@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_forecaster_reads_its_limit_as_a_bare_one_does(name, named, bare):
    forecasts = run(WRAPPED[name], known_future=named).forecasts
    assert_capped_only_where_limited(forecasts)
    if name != "batched pipeline":  # which adds features
        assert_close(forecasts, bare.forecasts)


def test_a_wrapper_that_takes_no_gaps_does_not_carry_a_limit_on(bare):
    ensemble = EnsembleForecaster([("one", network())])
    assert not ensemble.get_tag("capability:missing_values")
    forecasts = run(ensemble).forecasts
    assert_capped_only_where_limited(forecasts)
    assert_close(forecasts, bare.forecasts)


@pytest.mark.parametrize("per_site", [False, True])
def test_each_site_of_a_loop_has_its_own_limit(per_site):
    y = pd.concat({"a": Y, "b": POSSIBLE}, names=["site", "time"]).to_frame("power")
    weather = pd.concat({"a": X, "b": X.assign(setpoint=np.nan)}, names=["site", "time"])
    forecasts = run(ForecastingPipeline([Id(), network(per_site=per_site)]), y, weather).forecasts
    assert_capped_only_where_limited(forecasts.loc["a"])
    assert_close(forecasts, run(network(per_site=per_site), y, weather).forecasts)


def test_missing_weather_still_degrades_a_cutoff():
    weather = X.assign(nwp_speed=X["nwp_speed"].mask(X.index == X.index[213]))
    assert run(WRAPPED["loop"], X=weather).degraded.tolist() == [X.index[211]]


def test_scenarios_keep_under_the_limit():
    result = run(WRAPPED["batched pipeline"], n_scenarios=20)
    assert result.energy().loc[Y.index[203], 0.9] <= 4 * 5
