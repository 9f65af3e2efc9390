import pickle

import numpy as np
import pandas as pd
import pytest
from sktime.utils.estimator_checks import check_estimator

from sktime_wind import NielsenForecaster

noise = pd.Series(np.random.default_rng(0).normal(size=200), pd.date_range("2024", periods=200, freq="h"))
y = (50 + noise.rolling(8, min_periods=1).sum()).rename("power")


def test_passes_check_estimator():
    assert set(check_estimator(NielsenForecaster, raise_exceptions=True, verbose=False).values()) == {
        "PASSED"
    }


def test_blends_the_last_value_and_the_mean_by_lag_correlation():
    weights = np.array([y.autocorr(lead) for lead in (1, 5)])
    expected = weights * y.iloc[-1] + (1 - weights) * y.mean()
    np.testing.assert_allclose(NielsenForecaster().fit(y).predict([1, 5]), expected)


def test_leads_count_from_the_last_observed_value_and_absent_stamps_are_gaps():
    gappy = y.mask(y.index.isin(y.index[[7, 90, 198, 199]]))
    weight = gappy.autocorr(3)
    forecast = NielsenForecaster().fit(gappy.drop(y.index[[7, 90]])).predict([1])
    assert forecast.item() == pytest.approx(weight * y.iloc[197] + (1 - weight) * gappy.mean())
    assert forecast.index[0] == y.index[-1] + pd.Timedelta("1h")


def test_far_leads_and_constant_power_give_the_mean():
    assert NielsenForecaster().fit(y).predict([500]).item() == pytest.approx(y.mean())
    assert NielsenForecaster().fit(y * 0 + 3).predict([1]).item() == pytest.approx(3)


def test_a_horizon_of_durations_or_of_stamps_across_a_clock_change_equals_one_of_leads():
    zoned = y.set_axis(pd.date_range(end="2024-10-27 01:00", periods=len(y), freq="h", tz="Europe/Berlin"))
    model, durations = NielsenForecaster().fit(zoned), pd.to_timedelta([1, 2, 3], unit="h")
    expected = model.predict([1, 2, 3])
    pd.testing.assert_series_equal(model.predict(durations), expected)
    pd.testing.assert_series_equal(model.predict(expected.index), expected)


def test_a_negative_correlation_gives_no_negative_power():
    swings = pd.Series([0.0, 10.0] * 10)
    model = NielsenForecaster().fit(swings).update(pd.Series([30.0], [20]), update_params=False)
    assert model.predict([1]).item() == 0


def test_update_reestimates_on_the_latest_rows_in_constant_memory():
    model = NielsenForecaster().fit(y[:100])
    model.update(y[100:150]).update(y[120:])
    pd.testing.assert_series_equal(model.predict([1, 2]), NielsenForecaster().fit(y[100:]).predict([1, 2]))
    sizes = [len(pickle.dumps(model.update(y.shift(200 * turn, "h")))) for turn in range(1, 5)]
    assert sizes[-1] < sizes[0] + 500


def test_rolling_forecasts_equal_one_row_updates_without_freq():
    bare = y.set_axis(pd.DatetimeIndex(list(y.index)))
    model = NielsenForecaster().fit(bare[:150])
    rolling, _ = model.predict_rolling(bare, None, bare.index[150:153], [1, 4])
    for row, expected in zip(range(150, 153), rolling, strict=True):
        model.update(bare.iloc[[row]], update_params=False)
        np.testing.assert_allclose(model.predict([1, 4]), expected)


def test_a_failed_update_changes_nothing():
    model = NielsenForecaster().fit(y[:100])
    before = model.predict([1])
    with pytest.raises(ValueError, match="infinite at 2024-01-05 04:00"):
        model.update(y[100:102] * np.inf)
    assert model.cutoff[0] == y.index[99]
    pd.testing.assert_series_equal(model.predict([1]), before)
