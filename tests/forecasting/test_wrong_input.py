"""Input that is wrong as a whole is refused, and changes nothing."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import EnsembleForecaster
from sktime.forecasting.naive import NaiveForecaster
from sktime.split import SlidingWindowSplitter
from tiny_models import LEADS, assert_close, tiny

from sktime_wind import (
    ImpossibleReadingsWarning,
    MSFDecomposer,
    MSTGCNForecaster,
    NetworkForecaster,
    NielsenForecaster,
    ScadaCleaner,
    WeatherToPowerForecaster,
    backtest,
    make_wind_farm,
)
from sktime_wind.baselines import RidgeBaseline

Y, X = make_wind_farm(3000)
X = X[["mast_speed", "nwp_speed"]]
KNOWN = ("nwp_speed",)
FORECASTERS = {
    "network": tiny(NetworkForecaster, known_future=KNOWN),
    "with capacity": tiny(NetworkForecaster, known_future=KNOWN, capacity=99.0),
    "weather": tiny(WeatherToPowerForecaster, known_future=KNOWN),
    "ridge": RidgeBaseline(8, known_future=KNOWN),
    "nielsen": NielsenForecaster(),
}


@pytest.fixture(scope="module", params=FORECASTERS)
def model(request):
    return FORECASTERS[request.param].clone().fit(Y[:2400], X[:2400], fh=LEADS)


@pytest.fixture(scope="module")
def network():
    return FORECASTERS["network"].clone().fit(Y[:2400], X[:2400], fh=LEADS)


def assert_refused(model, message, *update):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.update(*update)
    assert pickle.dumps(model) == before


def with_last_stamp(data, years):
    return data.set_axis(data.index[:-1].append(data.index[-1:] + pd.DateOffset(years=years)))


@pytest.mark.parametrize("n_rows", [1, 8, 600])
def test_an_update_in_kilowatts_is_refused(model, n_rows):
    assert_refused(model, f"From {Y.index[2400]}.*unit", 1000 * Y[2400 : 2400 + n_rows], X)


def test_an_update_in_megawatts_or_negative_is_refused(model):
    assert_refused(model, "a thousandth", Y[2400:] / 1000, X)
    assert_refused(model, "metered as negative", -Y[2400:], X)


def test_an_update_that_turns_to_kilowatts_keeps_its_true_rows(model):
    is_late = Y.index[2400:] >= Y.index[2950]
    with pytest.warns(ImpossibleReadingsWarning, match=f"first .* at {Y.index[2950]}"):
        updated = deepcopy(model).update(Y[2400:].mask(is_late, 1000 * Y), X)
    assert updated.cutoff[0] == Y.index[-1]


def test_one_site_in_kilowatts_does_not_stop_a_fleet_whose_others_are_calm():
    wide = pd.DataFrame(dict.fromkeys("abc", Y))
    model = tiny(NetworkForecaster).fit(wide[:2400], fh=LEADS)
    assert_refused(model, "unit", wide[2400:2410] * [1000, 1000, np.nan])
    with pytest.warns(ImpossibleReadingsWarning, match="site 'a'"):
        assert model.update(wide[2400:2410] * [1000, 0, 0]).cutoff[0] == Y.index[2409]


def test_whole_kilowatts_sent_row_by_row_are_never_believed(network):
    model, y = deepcopy(network), (1000 * Y).round()
    for row in range(2400, 2408):
        assert model.update(y[row : row + 1], X, update_params=False).predict(X=X).max() < 1.05 * Y.max()
    assert model.status()["set_aside"].item() == 8


@pytest.mark.parametrize("name", ["nwp_speed", "wind"])
def test_days_of_wind_in_kilometres_an_hour_become_missing_weather(name):
    weather = X[["nwp_speed"]].set_axis([name], axis=1)
    model = RidgeBaseline(8, known_future=[name]).fit(Y[:2400], weather, fh=LEADS)
    with pytest.warns(UserWarning, match=f"no weather explains.*'{name}'.*another unit"):
        model.update(Y[2400:2900], 3.6 * weather)
    assert model.predict(X=3.6 * weather).equals(model.predict(X=weather * np.nan))


def test_wind_in_kilometres_an_hour_at_predict_is_doubted_or_missing(network):
    with pytest.warns(UserWarning, match="taken for a storm.*'nwp_speed'"):
        deepcopy(network).predict(X=0 * X + 3.6 * 8)
    with pytest.warns(UserWarning, match="no weather explains.*'nwp_speed'.*another unit"):
        deepcopy(network).predict(X=3.6 * (16 + X / 10))


@pytest.mark.parametrize("n_rows", [288, 1500])
def test_a_new_farm_in_kilometres_an_hour_is_refused(n_rows):
    fleet = [pd.concat({"a": data, "b": data}, names=["site", "time"]) for data in (Y.to_frame(), X)]
    model = tiny(MSTGCNForecaster, known_future=KNOWN, capacity=99.0).pretrain(*fleet, fh=LEADS)
    y, weather = make_wind_farm(n_rows, random_state=5)
    with pytest.raises(ValueError, match=r"another unit.*pretrain"):
        model.fit(y, 3.6 * weather[X.columns], fh=LEADS)
    assert model.fit(y, weather[X.columns], fh=LEADS).is_fitted


@pytest.mark.parametrize("capacity", [20, 80, 0.099, 99_000])
@pytest.mark.parametrize("name", ["network", "weather", "ridge"])
def test_a_capacity_that_is_not_the_farms_is_refused(name, capacity):
    with pytest.raises(ValueError, match=f"capacity={capacity}"):
        FORECASTERS[name].clone().set_params(capacity=capacity).fit(Y, X, fh=LEADS)


def test_a_capacity_column_in_another_unit_is_refused():
    with pytest.raises(ValueError, match="capacity column 'available'"):
        tiny(NetworkForecaster, capacity="available").fit(
            Y, X[["mast_speed"]].assign(available=20.0), fh=LEADS
        )


@pytest.mark.parametrize("factor", [50, 1 / 1000])
def test_a_stale_capacity_in_attrs_is_refused(factor):
    with pytest.raises(ValueError, match=r"capacity=99.*y\.attrs"):
        backtest(NaiveForecaster(), Y * factor, fh=LEADS, step=200)
    assert backtest(NaiveForecaster(), Y * factor, fh=LEADS, step=200, capacity=99 * factor).n_fits == 1


def test_power_metered_as_negative_is_refused(model):
    with pytest.raises(ValueError, match="multiply y by -1"):
        model.clone().fit(0.3 - Y, X, fh=LEADS)


@pytest.mark.parametrize("years", [1, 10, 180])
def test_a_last_stamp_years_ahead_is_set_aside_or_alone_refused(model, years):
    stray = str(Y.index[2409] + pd.DateOffset(years=years))
    assert_refused(model, f"{stray}.*mistyped", with_last_stamp(Y[2409:2410], years), X)
    with pytest.warns(UserWarning, match=f"{stray}.*mistyped"):
        assert deepcopy(model).update(with_last_stamp(Y[2400:2410], years), X).cutoff[0] == Y.index[2408]
    with pytest.warns(UserWarning, match=f"{stray}.*mistyped"):
        assert model.clone().fit(with_last_stamp(Y[:2410], years), X, fh=LEADS).cutoff[0] == Y.index[2408]


def test_a_stray_stamp_is_set_aside_by_backtest_and_refused_by_the_transformers():
    with pytest.warns(UserWarning, match="mistyped"):
        backtest(NielsenForecaster(), with_last_stamp(Y, 10), fh=LEADS)
    for transformer in (ScadaCleaner(), MSFDecomposer()):
        assert_refused(transformer.fit(Y[:2400]), "mistyped", with_last_stamp(Y[2400:2401], 10))


@pytest.mark.parametrize(("days", "n_rows"), [(200, 1), (500, 96)])
def test_a_long_outage_is_possible(network, days, n_rows):
    y, weather = (data[2400:].shift(freq=f"{days}D") for data in (Y, X))
    assert deepcopy(network).update(y[:n_rows], weather).predict(X=weather).notna().all()
    assert network.clone().fit(pd.concat([Y[:2400], y]), pd.concat([X[:2400], weather]), fh=LEADS).is_fitted


def test_an_outage_of_years_is_possible_as_rows_of_nan():
    model = NielsenForecaster().fit(Y)
    later = pd.Series(np.nan, pd.date_range(Y.index[-1], periods=100_000, freq="15min")[1:])
    assert model.update(later).cutoff[0] == later.index[-1]


def test_the_weather_model_reads_only_what_is_declared():
    with pytest.raises(ValueError, match=r"known_future=.*\"all\""):
        tiny(WeatherToPowerForecaster, known_future=()).fit(Y, X)
    model = FORECASTERS["weather"]
    alone = backtest(model.clone().set_params(known_future="all"), Y, X[["nwp_speed"]], LEADS)
    assert backtest(model, Y, X, LEADS).forecasts.equals(alone.forecasts)


def test_in_a_pipeline_it_is_not_trained_on_a_column_that_backtest_withholds():
    model = ScadaCleaner() ** tiny(WeatherToPowerForecaster, known_future="all")
    named = backtest(model, Y, X, LEADS, known_future=KNOWN)
    assert_close(named.forecasts, backtest(model, Y, X[["nwp_speed"]], LEADS).forecasts)
    with pytest.raises(ValueError, match="Give that member known_future="):
        backtest(
            EnsembleForecaster([("a", model), ("b", FORECASTERS["ridge"])]), Y, X, LEADS, known_future=KNOWN
        )


@pytest.mark.parametrize("forecaster", [tiny(NetworkForecaster), RidgeBaseline(8)], ids=type)
def test_a_forecast_that_is_read_as_a_measurement_gets_a_warning(forecaster):
    with pytest.warns(UserWarning, match=r"\['nwp_speed'\] are named as forecasts.*known_future"):
        forecaster.fit(Y, X, fh=LEADS)


@pytest.mark.parametrize("fh", [10**9, range(1, 10**9), [10**9]], ids=["count", "range", "one lead"])
def test_a_vast_horizon_is_refused(model, fh):
    for call in (model.predict, lambda fh: model.clone().fit(Y, X, fh), lambda fh: backtest(model, Y, X, fh)):
        with pytest.raises(ValueError, match=r"fh"):
            call(fh)


def test_update_predict_over_a_year_points_to_backtest():
    y, _ = make_wind_farm(36_000)
    with pytest.raises(ValueError, match="Use backtest"):
        NielsenForecaster().fit(y[:960]).update_predict(y[960:], SlidingWindowSplitter(LEADS, 1))


def test_a_chunk_with_next_years_stamps_is_refused(model):
    chunk = Y[2400:2410]
    assert_refused(model, "mistyped", chunk.set_axis(chunk.index + pd.DateOffset(years=1)), X)


@pytest.mark.parametrize(
    ("start", "stop", "factor"),
    [(2300, None, 1000), (2300, None, 0.001), (1200, None, 1000), (1200, None, 0.001), (1500, 2200, 1000)],
)
def test_a_change_of_unit_in_the_training_rows_is_refused(start, stop, factor):
    y = Y[:2400].copy()
    y.iloc[start:stop] *= factor
    with pytest.raises(ValueError, match="another unit"):
        NielsenForecaster().fit(y)


def test_a_change_of_sign_in_the_training_rows_is_refused_but_a_mode_is_not():
    with pytest.raises(ValueError, match="Part of y is metered as negative"):
        NielsenForecaster().fit(Y.mask(Y.index >= Y.index[1200], -Y))
    assert NielsenForecaster().fit(Y - Y.mean()).mean_ == pytest.approx(0, abs=1e-3)


def test_megawatts_after_kilowatts_are_refused_with_an_idle_draw_and_are_gaps_in_small_chunks():
    model = NielsenForecaster().fit(1000 * Y[:2400])
    assert_refused(model, "a thousandth", Y[2400:].mask(Y == 0, -0.3))

    def serve():
        for row in range(2400, 2440, 4):
            model.update(Y[row : row + 4])

    with pytest.warns(ImpossibleReadingsWarning):
        serve()


@pytest.mark.parametrize("available", [20.0, 99_000.0])
def test_a_backtest_refuses_a_capacity_column_that_is_not_the_farms(available):
    with pytest.raises(ValueError, match="capacity column 'available'"):
        backtest(NielsenForecaster(), Y, X.assign(available=available), LEADS, capacity="available")


def test_a_mistyped_capacity_ahead_gives_way_to_the_usual_one():
    weather = X[["mast_speed"]].assign(available=np.where(np.arange(3000) < 2402, 99.0, 888.0))
    model = tiny(NetworkForecaster, capacity="available").fit(Y[:2400], weather, fh=LEADS)
    with pytest.warns(ImpossibleReadingsWarning, match=f"'available' .first 888 at {Y.index[2402]}"):
        assert_close(model.predict(X=weather), model.predict(X=weather.clip(upper=99)))
    assert model.predict(X=weather.clip(upper=198)).notna().all()


@pytest.mark.parametrize("factor", [1000, -1])
def test_a_change_of_unit_or_sign_in_the_training_rows_is_placed_in_time(factor):
    y = make_wind_farm(3000, freq="h")[0]
    y = y.where(y.index < "2024-03-10", factor * y).mask(y.index < "2024-01-20")
    with pytest.raises(ValueError, match=r"2024-03-1[01] "):
        NielsenForecaster().fit(y)
