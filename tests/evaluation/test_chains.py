"""A pipeline of causal steps is backtested in one batch, with the forecasts of the loop."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import SingleWindowSplitter
from sktime.transformations.compose import Id
from tiny_models import LEADS, as_runs, assert_batch_equals_loop, assert_close, tiny

from sktime_wind import (
    CorrelationSelector,
    MSFDecomposer,
    NetworkForecaster,
    NielsenForecaster,
    ScadaCleaner,
    WeatherToPowerForecaster,
    WindFeatures,
    backtest,
    make_wind_farm,
)
from sktime_wind.baselines import RidgeBaseline
from sktime_wind.evaluation import NormalizedRMSE
from sktime_wind.evaluation.backtests.chains import Chain
from sktime_wind.evaluation.backtests.replay import Replay

FORECASTS = ["nwp_speed", "nwp_direction"]
KNOWN = ("nwp_speed", "nwp_direction_sin", "nwp_direction_cos")

Y, X = make_wind_farm(n_rows=340, freq="h", random_state=1)
Y.iloc[[50, 310]] = -999
X.iloc[[60, 299, 311], 0] = -99
X.iloc[296:322, 0] = 7.5
X.iloc[327, 4] = np.nan


def network(**params):
    return tiny(NetworkForecaster, **params)


def cleaning(forecaster, fill=None):
    weather = ForecastingPipeline(
        [ScadaCleaner(fill=fill), WindFeatures(), CorrelationSelector(), forecaster]
    )
    return TransformedTargetForecaster([ScadaCleaner(capacity=99.0), weather])


def run(model, weather=X, **options):
    return backtest(model, Y, weather, LEADS, start=Y.index[300], step=5, **options)


def search(model):
    options = {"scoring": NormalizedRMSE(99.0), "backend": None, "update_behaviour": "inner_only"}
    return ForecastingGridSearchCV(model, SingleWindowSplitter(LEADS), {}, error_score="raise", **options)


@pytest.mark.parametrize(
    ("model", "weather"),
    [
        (cleaning(network(known_future=KNOWN)), X),
        (cleaning(network(known_future=KNOWN), fill="forward"), X),
        (cleaning(network()), X.drop(columns=FORECASTS).join(as_runs(X["nwp_direction"]))),
        (cleaning(RidgeBaseline(8, known_future=KNOWN)), X),
        (search(cleaning(network(known_future=KNOWN))), X),
        (WindFeatures() ** tiny(WeatherToPowerForecaster), X[FORECASTS]),
        (MSFDecomposer() ** network(known_future=["nwp_speed_low"]), X[FORECASTS]),
        (ScadaCleaner() * (MSFDecomposer() * NielsenForecaster()), None),
        (cleaning(NielsenForecaster()), X),
    ],
    ids=["cleaning", "filling", "runs", "baseline", "search", "weather", "parts of X", "parts of y", "no X"],
)
def test_the_batch_equals_the_loop(model, weather, monkeypatch):
    batched = assert_batch_equals_loop(partial(run, weather=weather), model, monkeypatch)
    assert len(batched.forecasts) >= 7


@pytest.mark.parametrize(
    "step",
    [ScadaCleaner(fill="linear"), MSFDecomposer(causal=False), Id()],
    ids=["linear", "centred", "foreign"],
)
def test_a_step_that_is_not_declared_causal_is_looped_and_our_forecaster_not_probed(step, monkeypatch):
    loops, loop = [], Replay.loop
    monkeypatch.setattr(Replay, "loop", lambda *arguments: loops.append(1) or loop(*arguments))
    assert run(step ** network(), X[["temperature"]]).n_fits == 1
    assert len(loops) == 1


def test_a_feature_of_a_measurement_does_not_open_its_future():
    model = WindFeatures() ** network(known_future=["mast_direction_sin"])
    with pytest.raises(ValueError, match="made from"):
        run(model)
    later = X.assign(mast_direction=X["mast_direction"].mask(X.index > X.index[299], 10.0))
    first, second = (run(model, weather, known_future=FORECASTS[1:]).forecasts for weather in (X, later))
    pd.testing.assert_series_equal(first.iloc[0], second.iloc[0])
    assert not first.iloc[1].equals(second.iloc[1])


@pytest.mark.parametrize(
    ("step", "column", "sources"),
    [
        (ScadaCleaner(), "nwp_speed", ["nwp_speed"]),
        (MSFDecomposer(), "nwp_speed_low", ["nwp_speed"]),
        (WindFeatures(), "nwp_direction_sin", ["nwp_direction"]),
    ],
)
def test_a_fleets_chain_traces_what_is_read_ahead(step, column, sources):
    y, weather = make_wind_farm(n_rows=150, freq="h", n_sites=2)
    model = (step ** network(known_future=[column])).fit(y, weather[FORECASTS], LEADS)
    assert Chain.of(model).read_ahead() == {column: sources}


def test_a_fitted_pipeline_is_used_as_it_is():
    model = cleaning(network(known_future=KNOWN)).fit(Y[:300], X[:300], fh=LEADS)
    before = model.predict(X=X)
    assert_close(backtest(model, Y, X, step=5, fit=False).forecasts, run(model).forecasts)
    assert model.predict(X=X).equals(before)


@pytest.mark.parametrize(
    ("model", "columns"),
    [(network(known_future=["nwp_speed"]), X.columns), (tiny(WeatherToPowerForecaster), ["nwp_speed"])],
)
def test_the_batches_of_a_network_equal_the_loop_over_a_foreign_pipeline(model, columns):
    weather = X[columns].drop(X.index[181])
    batched, looped = (run(each, weather, alpha=[0.1, 0.9]) for each in (model, Id() ** model))
    assert list(batched.degraded) == list(looped.degraded) == [Y.index[324]]
    assert_close(batched.forecasts, looped.forecasts)
    assert_close(batched.quantiles, looped.quantiles)


def test_known_future_keeps_measurements_out_of_the_weather_model():
    model = tiny(WeatherToPowerForecaster)
    pd.testing.assert_frame_equal(
        run(model, known_future=["nwp_speed"]).forecasts, run(model, X[["nwp_speed"]]).forecasts
    )


def test_nothing_is_sought_inside_a_rolling_forecaster():
    class Holder(NielsenForecaster):
        def _fit(self, y, X, fh):
            super()._fit(y, X, fh)
            self.unused = [network(known_future=["absent"])]

    assert run(Holder()).n_fits == 1
