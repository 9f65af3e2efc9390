"""The cleaner takes no setpoint or capacity column for a sensor, and keeps the power that one holds."""

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster
from tiny_models import LEADS, assert_close, farm, weather_driven

from sktime_wind import NetworkForecaster, ScadaCleaner, backtest

POSSIBLE, WEATHER = farm(1300)
ROWS, N_TRAINING = np.arange(len(POSSIBLE)), 1000
IS_SET, IS_LATER = ROWS // 24 % 4 == 1, ROWS >= N_TRAINING
MOVING = np.random.default_rng(0).uniform(15, 60, len(ROWS))
LIMITS = {
    "held": np.where(IS_SET, 20.0 + 5 * (ROWS // 96 % 4), np.nan),
    "moving, then held": np.where(IS_SET, np.where(IS_LATER, 30, MOVING), np.nan),
    "at capacity when lifted": np.where(IS_SET, np.where(IS_LATER, 30, MOVING), 99),
    "never set in training": np.where(IS_SET & IS_LATER, 30, np.nan),
    "low in training": np.where(IS_SET, np.where(IS_LATER, 60, 1), np.nan),
    "stops": np.where(IS_SET, 0, np.nan),
}
each_name = pytest.mark.parametrize("name", ["setpoint", "PowerLimit (MW)", "max_power", "P_soll"])
each_limit = pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)


def curtailed(limit, name="setpoint"):
    return np.fmin(POSSIBLE, limit), WEATHER.assign(**{name: limit})


def fitted(X, y=None, **params):
    return ScadaCleaner(**params).fit(X[:N_TRAINING], None if y is None else y[:N_TRAINING])


@each_name
@each_limit
@pytest.mark.parametrize("params", [{}, {"fill": "forward", "whisker": 1.5}, {"fill": "linear"}], ids=str)
def test_a_limit_passes_unchanged_whatever_its_name(name, limit, params):
    y, X = curtailed(limit, name)
    pd.testing.assert_series_equal(fitted(X, y, **params).transform(X)[name], X[name])


@pytest.mark.parametrize("name", ["max_power", "P_soll"])
@pytest.mark.parametrize(
    "in_training",
    [POSSIBLE.to_numpy() + MOVING, np.maximum(0.8 * POSSIBLE.to_numpy(), 15) + MOVING / 100],
    ids=["never binds", "binds in all but calms"],
)
def test_an_ever_moving_limit_may_come_to_rest(name, in_training):
    y, X = curtailed(np.where(IS_SET & IS_LATER, 40, in_training), name)
    pd.testing.assert_series_equal(fitted(X, y).transform(X)[name], X[name])


@pytest.mark.parametrize("name", ["available_power", "Possible power (MW)", "Theoretical_Power_Curve"])
def test_an_estimate_of_possible_power_is_stuck_when_it_rests(name):
    X = WEATHER.assign(**{name: np.where(ROWS // 30 == 37, 40, POSSIBLE + MOVING / 100)})
    report = fitted(X, POSSIBLE.where(ROWS % 200 > 5, 0)).report(X)
    assert report[["column", "reason"]].to_numpy().tolist() == [[name, "stuck"]] * 25


def test_a_sensor_far_above_power_is_stuck_when_it_rests_there():
    X = WEATHER.assign(signal=np.where(ROWS // 30 == 37, 1030, 1000 + MOVING))
    assert (
        fitted(X, POSSIBLE).report(X)[["column", "reason"]].to_numpy().tolist() == [["signal", "stuck"]] * 25
    )


@pytest.mark.parametrize("name", ["setpoint", "P_soll"])
def test_a_lone_limit_is_not_taken_for_power(name):
    y, X = curtailed(LIMITS["moving, then held"], name)
    pd.testing.assert_frame_equal(fitted(X[[name]], y, fill="forward").transform(X[[name]]), X[[name]])


@pytest.mark.parametrize("name", ["setpoint", "power_limit", "available", "Capacity [MW]"])
def test_a_name_is_enough_without_power_and_sentinels_still_go(name):
    X = WEATHER.assign(**{name: np.where(ROWS == 5, -999, LIMITS["moving, then held"])})
    report = fitted(X).report(X)
    assert report[["column", "reason"]].to_numpy().tolist() == [[name, "sentinel"]]


@each_name
@each_limit
def test_power_at_its_limit_stays(name, limit):
    y, X = curtailed(limit, name)
    is_held = limit < POSSIBLE
    cleaner = fitted(y, X)
    assert cleaner.speed_ == "mast_speed"
    assert is_held.sum() > 20
    assert cleaner.transform(y, X)[is_held].notna().all()


def test_power_and_its_limit_may_share_a_frame():
    y, X = curtailed(LIMITS["moving, then held"], "P_soll")
    data = X.assign(power=y)
    cleaner, is_held = fitted(data), X["P_soll"] < POSSIBLE
    assert cleaner.transform(data)[is_held].notna().all(axis=None)
    assert cleaner.sources("power") == ["power", "mast_speed", "P_soll"]


def test_a_frozen_meter_and_an_outage_under_a_limit_still_go():
    cleaner = fitted(*curtailed(LIMITS["held"]))
    index = POSSIBLE.index[1100:1108]
    X = pd.DataFrame({"mast_speed": 11 + ROWS[:8] / 100, "setpoint": 50.0}, index)
    frozen = pd.Series(35.0, index, name="power")
    assert cleaner.report(frozen, X)["reason"].tolist() == ["stuck"] * 3
    assert cleaner.report(frozen, X.assign(setpoint=35.0)).empty
    assert cleaner.report(0 * frozen, X)["reason"].tolist() == ["power_curve"] * 8
    assert cleaner.report(0 * frozen - 0.3, X.assign(setpoint=0.0)).empty


@pytest.mark.parametrize("name", ["available", "MW_online"])
def test_turbines_out_of_service_lower_the_curve_and_rated_power(name):
    # Ten-minute means of availability pass through a value of their own at each change.
    available = pd.Series(np.where(IS_SET, 33.0, 99.0), POSSIBLE.index).rolling(4, min_periods=1).mean()
    y, X = (POSSIBLE * available / 99).rename("power"), WEATHER.assign(**{name: available})
    pd.testing.assert_frame_equal(fitted(X, y).transform(X), X)
    lost, lost_at_full_capacity = (fitted(power, X).transform(power, X).isna() for power in (y, POSSIBLE))
    assert lost.sum() <= lost_at_full_capacity.sum()
    assert fitted(y, WEATHER).transform(y, WEATHER).isna().sum() > lost.sum() + 10


@pytest.mark.parametrize(
    "sensor",
    [50 + MOVING, MOVING, POSSIBLE.to_numpy() + MOVING / 100, np.where(ROWS % 10, 0, MOVING)],
    ids=["above power", "amid power", "second meter", "rain"],
)
def test_other_columns_are_still_sensors(sensor):
    X = WEATHER.assign(signal=sensor)
    X.iloc[1100:1130, -1] = 0.5 * (sensor.min() + sensor.max())
    assert set(fitted(X, POSSIBLE).report(X)["column"]) == {"signal"}


@pytest.mark.parametrize("fill", [None, "forward"])
def test_a_pipeline_forecasts_as_its_bare_forecaster_does(fill):
    y, X = curtailed(LIMITS["moving, then held"], "P_soll")
    bare = weather_driven(NetworkForecaster, limit="P_soll", capacity=99.0)
    # The curve would rightly remove the simulated farm's outages, which the bare forecaster reads.
    weather = ForecastingPipeline([ScadaCleaner(fill=fill), bare])
    pipeline = TransformedTargetForecaster([ScadaCleaner(speed=None), weather])
    expected, result = (backtest(m, y, X, LEADS, start=y.index[N_TRAINING], step=9) for m in (bare, pipeline))
    assert_close(result.forecasts, expected.forecasts)
    for model in (bare, pipeline):
        model.fit(y[:N_TRAINING], X[:N_TRAINING], LEADS)
        model.update(y[N_TRAINING:1094], X[N_TRAINING:1094], update_params=False)
    assert_close(pipeline.predict(X=X), bare.predict(X=X))
    assert pipeline.predict(X=X).max() <= 30


def test_each_site_of_a_panel_has_its_own_limit():
    farms = {name: curtailed(LIMITS[name], "P_soll") for name in ("held", "moving, then held", "stops")}
    y, X = (
        pd.concat(parts, keys=farms, names=["site", "time"]) for parts in zip(*farms.values(), strict=True)
    )
    y, is_held = y.to_frame("power"), X["P_soll"] == y
    pd.testing.assert_frame_equal(ScadaCleaner(fill="forward").fit_transform(X, y), X)
    assert ScadaCleaner().fit_transform(y, X)[is_held].notna().all(axis=None)
