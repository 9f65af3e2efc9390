"""The window, index and input handling that the baselines share, through ridge regression."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.estimator_checks import check_estimator

from sktime_wind import make_wind_farm
from sktime_wind.baselines import PersistenceBaseline, RidgeBaseline
from sktime_wind.baselines.windows import TrailingWindows

nan = np.nan


@pytest.fixture(scope="module")
def farm():
    return make_wind_farm(n_rows=400)


@pytest.fixture
def model(farm):
    y, X = farm
    return RidgeBaseline(window_length=12).fit(y[:300], X=X[:300], fh=[1, 2, 3])


def windows_of(values, length):
    return TrailingWindows(values, length, np.empty((len(values), 0)), np.empty((len(values), 1, 0)))


def test_passes_sktimes_checks():
    check_estimator(RidgeBaseline(window_length=3), raise_exceptions=True, verbose=False)


def test_gaps_are_filled_from_inside_the_window_alone():
    values = np.array([[9, 9], [nan, nan], [2, nan], [nan, nan], [7, 7]])
    assert windows_of(values, 3).past(np.array([3])).tolist() == [[[2, 0], [2, 0], [2, 0]]]


def test_a_gap_is_never_a_target():
    windows = windows_of(np.array([[1], [2], [nan], [4]]), 1)
    np.testing.assert_array_equal(windows.targets(np.array(0), np.arange(1, 5)), [2, nan, 4, nan])
    assert windows.training_ends().tolist() == [0]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(400),
        pd.period_range("2024-01-01", periods=400, freq="h"),
        pd.date_range("2024-03-20", periods=400, freq="h", tz="Europe/Berlin"),
    ],
)
def test_an_absent_stamp_is_a_missing_value_on_any_index(farm, index):
    y = farm[0].set_axis(index)
    forecasts = [
        RidgeBaseline().fit(history[: len(history) - 1], fh=[1, 3]).update(y.iloc[-1:]).predict()
        for history in (y.drop(index[[100, 390]]), y.mask(index.isin(index[[100, 390]])))
    ]
    pd.testing.assert_series_equal(*forecasts)
    assert forecasts[0].index[0] == index[-1] + (index[-1] - index[-2])


def test_the_zone_of_the_index_changes_no_forecast(farm):
    y = farm[0].set_axis(pd.date_range("2024-03-20", periods=400, freq="h", tz="UTC"))
    in_utc, local = (RidgeBaseline().fit(each, fh=3).predict() for each in (y, y.tz_convert("Europe/Berlin")))
    np.testing.assert_allclose(in_utc, local)


def test_an_absolute_horizon_gives_the_same_forecast(model, farm):
    ahead = ForecastingHorizon(farm[0].index[300:303], is_relative=False)
    pd.testing.assert_series_equal(model.predict(), model.predict(ahead))


def test_update_may_overlap_and_move_back(model, farm):
    y, X = farm
    expected, _ = model.predict_rolling(y, X, y.index[[320]], [1, 2, 3])
    model.update(y[:350], X=X).update(y[:321], X=X)
    np.testing.assert_allclose(model.predict(), expected[0])


def test_memory_does_not_grow_with_updates(model):
    y, X = make_wind_farm(n_rows=1400)
    model.update(y[300:1300], X=X)  # past the days that the screen keeps
    sizes = [len(pickle.dumps(model.update(y[row - 20 : row], X=X))) for row in range(1320, 1401, 20)]
    assert len(set(sizes)) == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y, X: (y, None), "lacks the column 'mast_speed'"),
        (lambda y, X: (pd.concat([y, y + 1]), X), "more than once"),
    ],
)
def test_a_failed_update_names_the_cause_and_changes_nothing(model, farm, spoil, message):
    y, X = farm
    before = model.predict()
    with pytest.raises(ValueError, match=message):
        model.update(*spoil(y[300:310], X[300:310]))
    assert model.cutoff[0] == y.index[299]
    pd.testing.assert_series_equal(model.predict(), before)


def test_columns_are_read_by_name(model, farm):
    y, X = farm
    shuffled = X.iloc[:, ::-1].assign(extra=1.0)
    np.testing.assert_array_equal(
        *(model.predict_rolling(y, x, y.index[[350]], [1])[0] for x in (X, shuffled))
    )


def test_a_window_without_power_gives_the_training_mean(model, farm):
    y, X = farm
    y = y.mask(np.arange(400) >= 320)
    mean, _ = model.predict_rolling(y, X, y.index[[330, 331]], [1])
    assert np.isclose(mean[:, 0], y[:300].mean()).tolist() == [False, True]
    assert model.update(y[300:332], X=X).predict().to_numpy() == pytest.approx(y[:300].mean())


def test_a_lead_past_the_fitted_horizon_gives_the_remedy(model):
    with pytest.raises(ValueError, match=r"fh=range\(1, 5\)"):
        model.predict([4])


def test_forecasts_scale_with_the_units_and_stay_physical(farm):
    y, X = farm
    mw, kw = (
        RidgeBaseline(capacity=92 * unit)
        .fit(y[:300] * unit, X=X[:300], fh=[1, 12])
        .predict_rolling(y * unit, X, y.index[100:], [1, 12])[0]
        for unit in (1, 1000)
    )
    np.testing.assert_allclose(kw, 1000 * mw, atol=1e-4)
    assert mw.max() == 92
    assert mw.min() >= min(0, y[:300].min())


def test_persistence_repeats_the_last_measurement_at_any_lead():
    assert PersistenceBaseline().fit(pd.Series([3.0, 0.1, nan])).predict([1, 500]).tolist() == [0.1, 0.1]
