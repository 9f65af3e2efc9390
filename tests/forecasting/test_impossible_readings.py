"""Readings that cannot be true become gaps, with one warning; those that can be true get through."""

import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sktime.forecasting.naive import NaiveForecaster
from tiny_models import ALPHA, LEADS, as_runs, assert_close, tiny

from sktime_wind import (
    CorrelationSelector,
    ImpossibleReadingsWarning,
    MSFDecomposer,
    MSTGCNForecaster,
    NetworkForecaster,
    NielsenForecaster,
    ScadaCleaner,
    WeatherToPowerForecaster,
    WindFeatures,
    backtest,
    compare,
    make_wind_farm,
)
from sktime_wind.baselines import PersistenceBaseline, RidgeBaseline
from sktime_wind.data import history

Y, X = make_wind_farm(3000)
X = X[["mast_speed", "nwp_speed"]]
KNOWN = ("nwp_speed",)
CODES = [9999, -99, -999, 999, 65535, 8888, 500, 200, -50, 1e6, 9.999e20, -3.4e38]
FORECASTERS = [
    tiny(NetworkForecaster, known_future=KNOWN),
    tiny(NetworkForecaster, known_future=KNOWN, capacity=99.0),
    tiny(WeatherToPowerForecaster, known_future=KNOWN),
    RidgeBaseline(12, known_future=KNOWN),
    PersistenceBaseline(),
    NielsenForecaster(),
]
each_forecaster = pytest.mark.parametrize("model", FORECASTERS, ids=lambda model: type(model).__name__)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def planted(data, rows, value, column=None):
    data = data.copy()
    data.loc[data.index[rows] if column is None else (data.index[rows], column)] = value
    return data


def fit(model, y=Y, weather=X):
    return model.clone().fit(y[:2400], X=weather[:2400], fh=LEADS)


def one_warning(count, call):
    with pytest.warns(ImpossibleReadingsWarning, match=f"^{count} reading") as caught:
        result = call()
    assert len(caught) == 1
    return result


@pytest.fixture(scope="module")
def network():
    return fit(FORECASTERS[0])


@each_forecaster
def test_codes_in_training_give_the_model_that_gaps_would(model):
    rows = np.r_[500:580, 900, 2399]
    with_codes = one_warning(82, lambda: fit(model, planted(Y, rows, np.resize(CODES[:6], 82))))
    assert with_codes.predict(X=X).equals(fit(model, planted(Y, rows, np.nan)).predict(X=X))


@pytest.mark.parametrize(
    "rows", [slice(500, 580), slice(700, 701), slice(0, 2400, 10)], ids=["run", "one", "tenth"]
)
@pytest.mark.parametrize("code", CODES)
def test_any_code_in_any_shape_is_a_gap_in_training(code, rows):
    count = len(range(2400)[rows])
    model = one_warning(count, lambda: fit(RidgeBaseline(4), planted(Y, rows, code), X[["mast_speed"]]))
    assert model.predict().equals(
        fit(RidgeBaseline(4), planted(Y, rows, np.nan), X[["mast_speed"]]).predict()
    )


def test_a_burst_of_junk_in_training_is_a_gap():
    junk = np.random.default_rng(0).uniform(2000, 60_000, 80)
    model = one_warning(80, lambda: fit(NielsenForecaster(), planted(Y, slice(500, 580), junk)))
    assert model.mean_ == pytest.approx(planted(Y, slice(500, 580), np.nan)[:2400].mean())


def test_a_code_inside_the_range_of_a_farm_in_kilowatts_is_a_gap():
    kilowatts = (1000 * Y).round(1)
    model = one_warning(80, lambda: fit(NielsenForecaster(), planted(kilowatts, slice(500, 580), 9999)))
    assert model.mean_ == pytest.approx(planted(kilowatts, slice(500, 580), np.nan)[:2400].mean())


def test_one_code_leaves_the_floor_at_zero():
    model = one_warning(1, lambda: fit(FORECASTERS[0], planted(Y, [700], -99)))
    model.update(0 * Y[2400:2420], X, update_params=False)
    assert model.predict_quantiles(X=0 * X + 1, alpha=[0.001]).min(axis=None) == 0


@pytest.mark.parametrize("code", [9999, 500, -99])
@each_forecaster
def test_codes_in_an_update_give_the_forecast_that_gaps_would(model, code):
    model = fit(model)
    codes, gaps = (planted(Y[2400:2420], slice(12, 20), value) for value in (code, np.nan))
    updated = one_warning(8, lambda: deepcopy(model).update(codes, X))
    assert updated.predict(X=X).equals(model.update(gaps, X).predict(X=X))


def test_rows_that_are_sent_again_are_not_reported_again(network):
    model, y = deepcopy(network), planted(Y, [2405], 9999)
    one_warning(1, lambda: model.update(y[2400:2410], X))
    model.update(y[2400:2420], X)


@pytest.mark.parametrize("name", ["nwp_speed", "x7"])
@pytest.mark.parametrize("code", [9999, 9.999e20, -999, 8888])
@pytest.mark.parametrize("cls", [NetworkForecaster, WeatherToPowerForecaster])
def test_a_code_in_a_weather_forecast_is_a_missing_forecast(cls, code, name):
    weather = X.rename(columns={"nwp_speed": name})
    model, spoiled = (
        fit(tiny(cls, known_future=[name]), weather=weather),
        planted(weather, [2402], code, name),
    )
    assert_close(
        one_warning(1, lambda: model.predict(X=spoiled)), model.predict(X=weather.drop(Y.index[2402]))
    )
    assert one_warning(1, lambda: backtest(model, Y, spoiled, LEADS, fit=False)).n_degraded == 3


def test_a_code_in_a_run_or_in_the_capacity_column_is_missing_too():
    weather = as_runs(X["nwp_speed"]).assign(available=99.0)
    model = fit(tiny(NetworkForecaster, capacity="available"), weather=weather)
    for row, column, code in [(2401, "available", 9999), (2399, "nwp_speed[t+2]", -999)]:
        with pytest.warns(ImpossibleReadingsWarning, match="cannot be true"):
            assert model.predict(X=planted(weather, [row], code, column)).max() < 100
    assert model.predict(X=weather.assign(available=150.0)).notna().all()


@pytest.mark.parametrize(
    "model", [FORECASTERS[0], NaiveForecaster(), WindFeatures() ** FORECASTERS[3]], ids=type
)
def test_a_backtest_neither_shows_nor_scores_a_code_and_warns_once(model):
    def run(value):
        y, weather = planted(Y, [500, 2498, 2499, 2502], value), planted(X, [600], value, "mast_speed")
        return backtest(model, y, weather, LEADS, step=50)

    result, expected = one_warning(5, lambda: run(9999)), run(np.nan)
    pd.testing.assert_frame_equal(result.forecasts, expected.forecasts)
    pd.testing.assert_frame_equal(result.scores(), expected.scores())


def test_a_panel_gets_one_warning_that_names_its_sites():
    y = pd.concat({"west": planted(Y, [5, 6], 9999), "east": planted(Y, [7], -99)}, names=["site", "time"])
    with pytest.warns(
        ImpossibleReadingsWarning, match="^3 readings.*2 in y at site 'west'.*site 'east'"
    ) as caught:
        NielsenForecaster().fit(y.to_frame())
    assert len(caught) == 1


def test_transformers_do_not_spread_a_code():
    _, weather = make_wind_farm(3000)
    codes, gaps = (planted(weather, [50], value, ["mast_speed", "nwp_direction"]) for value in (9999, np.nan))
    assert np.isnan(WindFeatures().fit_transform(codes)["nwp_direction_sin"].iloc[50])
    assert one_warning(2, lambda: MSFDecomposer().fit_transform(codes)).equals(
        MSFDecomposer().fit_transform(gaps)
    )
    assert CorrelationSelector().fit(codes, Y).scores_.equals(CorrelationSelector().fit(gaps, Y).scores_)
    assert ScadaCleaner().fit_transform(planted(Y, [50], 9.999e20)).isna().sum() == 1


@pytest.fixture(scope="module")
def clean_error():
    return error_after_training_on(Y, X)


def error_after_training_on(y, weather):
    model = MSTGCNForecaster(known_future=KNOWN, random_state=0).fit(y[:2400], weather[:2400], fh=12)
    return backtest(model, Y[2399:], X, fit=False).scores()["rmse"].item()


@settings(max_examples=6, phases=["generate"])  # each example is a full fit, too slow to shrink
@given(
    seed=st.integers(0, 1000),
    share=st.sampled_from([0.1, 0.05, 0.01]),
    length=st.sampled_from([1, 8, 80]),
    codes=st.lists(st.sampled_from([code for code in CODES if abs(code) > 90]), min_size=1, max_size=3),
)
def test_codes_in_up_to_a_tenth_of_the_rows_change_the_error_by_under_3_percent(
    clean_error, seed, share, length, codes
):
    rng = np.random.default_rng(seed)
    starts = length * rng.choice(2400 // length, max(1, int(share * 2400 / length)), replace=False)
    rows, values = (
        (starts[:, None] + np.arange(length)).ravel(),
        rng.choice(codes, len(starts)).repeat(length),
    )
    with pytest.warns(ImpossibleReadingsWarning, match=f"^{2 * len(rows)} readings"):
        error = error_after_training_on(planted(Y, rows, values), planted(X, rows, values, "mast_speed"))
    assert error == pytest.approx(clean_error, rel=0.03)


def test_curtailment_an_outage_and_a_small_draw_get_through():
    y = Y.mask(Y == 0, -0.8)
    y = planted(planted(y, slice(300, 900), y[300:900].clip(upper=40)), slice(1200, 1500), -1.5)
    model = fit(NielsenForecaster(), y).update(planted(Y[2400:2600], slice(0, 200), -2.0))
    assert model.predict([1]).item() < 2


def test_a_storm_gets_through_with_a_word_about_units(network):
    storm = X[2400:2500].mul(0).add(np.linspace(28, 42, 100), axis=0)
    with pytest.warns(UserWarning, match="taken for a storm"):
        model = deepcopy(network).update(0 * Y[2400:2496], storm)
    assert model.predict(X=storm).notna().all()  # the same storm is not told of again


@pytest.mark.parametrize("model", [tiny(NetworkForecaster, learning_rate=0.1), RidgeBaseline(8)], ids=type)
def test_without_capacity_no_forecast_passes_the_peak_by_5_percent(model):
    alpha = [0.999] if model.get_tag("capability:pred_int") else None
    result = backtest(model, Y, X[["mast_speed"]], 12, start=0.6, alpha=alpha)
    highest = (result.quantiles if alpha else result.forecasts).max(axis=None)
    assert 0.98 * Y.max() < highest < 1.05 * Y.max()


def test_a_short_history_sets_no_ceiling():
    calm = Y[Y.rolling(192).max().idxmin() - pd.Timedelta("47h") :][:188]
    model = (
        tiny(NetworkForecaster).fit(calm, fh=LEADS).update(0 * Y[calm.index[-1] :][1:2] + 1.9 * calm.max())
    )
    assert model.predict_quantiles(alpha=[0.9]).max(axis=None) > 1.5 * calm.max()


@pytest.mark.parametrize("growth", [1.3, 2, 4])
def test_the_forecast_follows_a_farm_that_grows(growth):
    y = Y.mul(np.where(np.arange(3000) < 2400, 1, growth))
    y.attrs = {}
    result = backtest(tiny(NetworkForecaster), y, fh=LEADS, alpha=ALPHA)
    assert 0.9 * y.max() < result.quantiles.max(axis=None) < 1.05 * y.max()
    assert result.actuals.notna().all(axis=None)
    assert compare({"persistence": PersistenceBaseline()}, y, fh=LEADS).loc["persistence", "n"] > 0


def test_growth_and_codes_are_judged_alike_however_the_rows_are_chunked(monkeypatch):
    y = planted(Y.mul(np.where(np.arange(3000) < 2450, 1, 2.5)), np.r_[2420:2428, 2700], [500] * 8 + [9999])
    model, cutoffs = fit(RidgeBaseline(4), weather=X[["mast_speed"]]), np.r_[2424:2460, 2700, 2950]
    with warnings.catch_warnings(action="ignore", category=ImpossibleReadingsWarning):
        whole, _ = model.predict_rolling(y, X, y.index[cutoffs], LEADS)
        monkeypatch.setattr(history, "BLOCK", 37)
        np.testing.assert_allclose(model.predict_rolling(y, X, y.index[cutoffs], LEADS)[0], whole)
        for cutoff, expected in zip(cutoffs, whole, strict=True):
            model.update(y[model.cutoff[0] : y.index[cutoff]], X)
            if not np.isnan(expected).all():
                np.testing.assert_allclose(model.predict(), expected)
    assert whole[-1].max() > 1.05 * Y.max() or whole[-2].max() > 1.05 * Y.max()


@pytest.mark.parametrize(
    "junk", [[888, 888, 888, 777, 777, 888, 888, 888], [300, 700, 450]], ids=["two codes", "three spikes"]
)
@each_forecaster
def test_a_few_unequal_rows_of_junk_are_not_growth(model, junk):
    model, rows = fit(model), slice(20 - len(junk), 20)
    updated = one_warning(len(junk), lambda: deepcopy(model).update(planted(Y[2400:2420], rows, junk), X))
    assert updated.predict(X=X).equals(model.update(planted(Y[2400:2420], rows, np.nan), X).predict(X=X))


def test_a_run_of_codes_is_a_gap_on_a_meter_in_whole_kilowatts():
    kilowatts, rows = (200 * Y).round(), slice(2392, 2400)
    model = one_warning(8, lambda: fit(NielsenForecaster(), planted(kilowatts, rows, 9999)))
    assert model.predict().equals(fit(NielsenForecaster(), planted(kilowatts, rows, np.nan)).predict())


@pytest.mark.parametrize("level", [-0.2, 0], ids=["idle draw", "meter's noise"])
def test_a_farm_may_start_up_after_standing_still_in_training(level):
    noise = np.random.default_rng(0).normal(0, 0.02, 400)
    still = planted(Y, slice(0, 400), level + noise if level else 0.001 * (noise > 0.04))
    model = NielsenForecaster().fit(still[:400], fh=LEADS).update(Y[400:1000], update_params=False)
    assert model.cutoff[0] == Y.index[999]


def test_a_smooth_ramp_of_junk_is_not_taken_for_growth(network):
    junk = planted(Y[2400:2408], slice(0, 8), np.linspace(2, 888, 8))
    with pytest.warns(ImpossibleReadingsWarning):
        model = deepcopy(network).update(junk, X)
    assert model.predict_quantiles(X=X, alpha=[0.99]).max(axis=None) < 1.5 * Y.max()
