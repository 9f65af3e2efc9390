"""The cleaner, the features, the selector and aligned runs in front of a neural forecaster."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster
from sktime.forecasting.model_evaluation import evaluate
from sktime.split import ExpandingWindowSplitter
from tiny_models import tiny

from sktime_wind import (
    CorrelationSelector,
    MSTGCNForecaster,
    ScadaCleaner,
    WindFeatures,
    align_runs,
    backtest,
    make_wind_farm,
)

FORECASTS = ["nwp_speed", "nwp_direction"]
KNOWN = ("nwp_speed", "nwp_direction", "nwp_direction_sin")
LEADS = [2, 3, 4]


def network(**parameters):
    return tiny(MSTGCNForecaster, window_length=16, max_steps=5, **parameters)


def pipeline(fill=None, **parameters):
    steps = [
        ScadaCleaner(fill=fill),
        WindFeatures(),
        CorrelationSelector(n_features=2),
        network(**parameters),
    ]
    return TransformedTargetForecaster([ScadaCleaner(capacity=99), ForecastingPipeline(steps)])


@pytest.fixture(scope="module")
def farm():
    y, X = make_wind_farm(n_rows=340, freq="h", random_state=1)
    y.iloc[[50, 310]] = -999
    X.iloc[[60, 299, 311], 0] = -99
    X.iloc[312:322, 0] = 7.5
    return y, X


@pytest.fixture(scope="module")
def fitted(farm):
    return pipeline(known_future=KNOWN).fit(farm[0][:300], farm[1][:300], fh=LEADS)


def copy_of(model):
    return pickle.loads(pickle.dumps(model))


def test_predict_needs_only_the_forecast_columns_of_future_rows(farm, fitted):
    X = farm[1]
    expected = fitted.predict(X=X)
    assert expected.between(0, 99).all()
    for ahead in X[300:304], X[300:304][FORECASTS], X[300:304][FORECASTS].reindex(columns=X.columns):
        pd.testing.assert_series_equal(fitted.predict(X=ahead), expected)
    assert fitted.predict_interval(X=X[300:304][FORECASTS]).notna().all().all()


def test_row_by_row_updates_equal_one_update_and_move_the_forecast(farm, fitted):
    y, X = farm
    at_once = copy_of(fitted).update(y[300:322], X[300:322], update_params=False)
    by_row = copy_of(fitted)
    for row in range(300, 322):
        by_row.update(y.iloc[[row]], X.iloc[[row]], update_params=False)
    forecast = by_row.predict(X=X[FORECASTS])
    assert forecast.index.equals(y.index[323:326])
    pd.testing.assert_series_equal(forecast, at_once.predict(X=X[FORECASTS]))


def test_a_sentinel_in_an_update_is_a_gap_to_the_forecaster(farm, fitted):
    y, X = farm[0][300:313], farm[1][300:313]
    given, gaps = (
        copy_of(fitted).update(*rows, update_params=True).predict(X=farm[1])
        for rows in [(y, X), (y.replace(-999, np.nan), X.replace(-99, np.nan))]
    )
    pd.testing.assert_series_equal(given, gaps)


def test_an_index_without_freq_and_with_a_missing_stamp_works(farm):
    y, X = (data.drop(data.index[[100, 305]]).tz_localize("UTC") for data in farm)
    model = pipeline(known_future=KNOWN).fit(y[:299], X[:299], fh=LEADS)
    model.update(y[299:310], X[299:310], update_params=False)
    assert list(model.predict(X=X[310:]).index) == list(y.index[311:314])


@pytest.mark.parametrize("fill", [None, "linear"])
def test_measurements_after_the_cutoff_change_no_forecast(farm, fill):
    y, X = farm
    changed = X.copy()
    changed.iloc[300:, :4] *= 0.9
    first, second = (
        pipeline(fill, known_future=KNOWN).fit(y[:300], data, fh=LEADS).predict(X=data)
        for data in (X, changed)
    )
    pd.testing.assert_series_equal(first, second)


def runs_of(X, spoiled_after=None):
    """A run every 6 hours for 12 hours ahead; those issued after a given stamp are doubled."""
    issued = X.index[:-12:6].repeat(12)
    valid = issued + pd.to_timedelta(np.arange(len(issued)) % 12 + 1, "h")
    speed = X["nwp_speed"][valid].to_numpy() * np.where(issued > (spoiled_after or issued[-1]), 2, 1)
    return pd.DataFrame({"issue_time": issued, "valid_time": valid, "u": 0.6 * speed, "v": 0.8 * speed})


def by_predict(model, y, X):
    return model.fit(y[:300], X, fh=LEADS).predict(X=X).to_numpy()


def by_backtest(model, y, X):
    return backtest(model, y[:310], X, fh=LEADS, start=y.index[297], step=3).forecasts.loc[y.index[299]]


def by_evaluate(model, y, X):
    folds = ExpandingWindowSplitter(LEADS, initial_window=297, step_length=3)
    table = evaluate(model, folds, y[:304], X[:304], strategy="update", return_data=True, error_score="raise")
    return table["y_pred"].iloc[1].to_numpy()


@pytest.mark.parametrize("forecast", [by_predict, by_backtest, by_evaluate])
@pytest.mark.parametrize("make_model", [network, pipeline])
def test_a_run_published_after_the_cutoff_changes_no_forecast(forecast, make_model):
    y, X = make_wind_farm(n_rows=340, freq="h", random_state=1)

    def with_runs(spoiled_after):
        return forecast(make_model(), y, align_runs(runs_of(X, spoiled_after), y.index, "2h", horizon=4))

    # The cutoff is row 299. The run of row 294 is out by then, and that of row 300 is not.
    honest = with_runs(None)
    np.testing.assert_array_equal(with_runs(y.index[294]), honest)
    assert not np.array_equal(with_runs(y.index[293]), honest)
