"""A fault stays at its site, is told once, and shows in `status`."""

import pickle
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from tiny_models import LEADS, assert_close, tiny

from sktime_wind import (
    InputFaultWarning,
    MSTGCNForecaster,
    NielsenForecaster,
    WeatherToPowerForecaster,
    ZeroShotForecaster,
    backtest,
    make_wind_farm,
)
from sktime_wind.baselines import RidgeBaseline

Y, X = make_wind_farm(1200, freq="h", n_sites=3)
X, CAPACITY = X[["mast_speed", "nwp_speed"]], Y.attrs["capacity"]
SITES, STAMPS, KNOWN, BAD = list(CAPACITY), Y.index.unique("time"), ("nwp_speed",), "site_1"
FORECASTERS = {
    "fleet": tiny(MSTGCNForecaster, known_future=KNOWN, capacity=CAPACITY),
    "per site": tiny(MSTGCNForecaster, known_future=KNOWN, capacity=CAPACITY, per_site=True),
    "weather": tiny(WeatherToPowerForecaster, known_future=KNOWN, capacity=CAPACITY),
    "ridge": RidgeBaseline(8, known_future=KNOWN, capacity=CAPACITY),
}
pytestmark = pytest.mark.filterwarnings("error::sktime_wind.InputFaultWarning")


def rows(frame, start, stop):
    return frame[frame.index.isin(STAMPS[start:stop], level="time")]


def at_the_site(frame, fault):
    parts = {site: own.droplevel("site") for site, own in frame.groupby("site")}
    return pd.concat(parts | {BAD: fault(parts[BAD].copy())}, names=["site", "time"])


def last_cell(value):
    return lambda own: pd.concat([own[:-1], own[-1:].map(lambda _: value)])


def last_stamp(shift):
    return lambda own: pd.concat([own[:-1], own[-1:].set_axis(own.index[-1:] + pd.Timedelta(shift))])


OF_THE_LAST_ROW = {
    "infinity": last_cell(np.inf),
    "code": last_cell(-999.0),
    "text": last_cell("#N/A"),
    "a second off": last_stamp("1s"),
    "ten years off": last_stamp("3652D"),
    "no stamp": last_stamp("NaT"),
    "two values": lambda own: pd.concat([own, own[-1:] + 1]),
}


@pytest.fixture(scope="module", params=FORECASTERS)
def model(request):
    return FORECASTERS[request.param].clone().fit(rows(Y, 0, 900), rows(X, 0, 900), fh=LEADS)


@pytest.fixture(scope="module")
def network():
    return FORECASTERS["fleet"].clone().fit(rows(Y, 0, 900), rows(X, 0, 900), fh=LEADS)


def told(call):
    """The result of a call, and the text of its one warning."""
    with pytest.warns(InputFaultWarning) as caught:
        result = call()
    assert len(caught) == 1
    return result, str(caught[0].message)


@pytest.mark.parametrize("fault", OF_THE_LAST_ROW)
def test_a_bad_row_in_an_update_is_a_gap_at_its_site(network, fault):
    new = rows(Y, 900, 924)
    updated, message = told(lambda: deepcopy(network).update(at_the_site(new, OF_THE_LAST_ROW[fault]), X))
    with_a_gap = deepcopy(network).update(at_the_site(new, last_cell(np.nan)), X)
    assert BAD in message
    assert updated.predict(X=X).equals(with_a_gap.predict(X=X))
    status = updated.status()
    assert status["set_aside"].tolist() == [0, 1, 0]
    assert status["state"].tolist() == ["ok", "degraded", "ok"]
    assert status["last_reading"].tolist() == STAMPS[[923, 922, 923]].tolist()


@pytest.mark.parametrize("fault", OF_THE_LAST_ROW)
def test_a_bad_row_in_training_is_a_gap_at_its_site(fault):
    model, y = ZeroShotForecaster(), rows(Y, 0, 300)
    fitted, message = told(lambda: model.clone().fit(at_the_site(y, OF_THE_LAST_ROW[fault]), fh=LEADS))
    assert BAD in message
    assert fitted.predict().equals(model.fit(at_the_site(y, last_cell(np.nan)), fh=LEADS).predict())


@pytest.mark.parametrize(
    "fault",
    [
        lambda own: 1000 * (own + 1),
        lambda own: own.shift(freq="1s"),
        lambda own: own.resample("10min").ffill()[1:],
    ],
    ids=["kW", "a second off", "a finer step"],
)
def test_a_site_whose_update_is_all_wrong_is_like_an_absent_one(model, fault):
    new = rows(Y, 900, 912)
    updated, message = told(lambda: deepcopy(model).update(at_the_site(new, fault), X, update_params=False))
    absent = deepcopy(model).update(new.drop(BAD), X, update_params=False)
    assert BAD in message
    assert updated.predict(X=X).index.equals(rows(Y, 912, 916).index)
    assert_close(updated.predict(X=X).drop(BAD), absent.predict(X=X).drop(BAD))


def test_one_clock_that_runs_a_day_ahead_does_not_move_the_cutoff(network):
    new = at_the_site(rows(Y, 900, 924), lambda own: own.shift(freq="1D"))
    updated, message = told(lambda: deepcopy(network).update(new, X))
    assert (updated.cutoff[0], "wrong clock" in message) == (STAMPS[923], True)


def test_the_one_meter_that_is_on_time_moves_the_cutoff(network):
    new = pd.concat([rows(Y, 900, 918).drop(BAD), rows(Y, 900, 924).loc[[BAD]]])
    assert deepcopy(network).update(new, X).cutoff[0] == STAMPS[923]


def test_rows_may_come_in_any_order_and_twice(model):
    y, weather = (pd.concat([own, own[:5]]).sample(frac=1, random_state=0) for own in (rows(Y, 900, 924), X))
    in_order = deepcopy(model).update(rows(Y, 900, 924), X)
    assert deepcopy(model).update(y, weather).predict(X=weather).equals(in_order.predict(X=X))


@pytest.mark.parametrize("fault", [lambda own: own[:0], lambda own: own * np.nan, last_cell(-999.0)])
def test_one_sites_missing_weather_is_no_error(model, fault):
    model = deepcopy(model)
    forecast, message = told(lambda: model.predict(X=at_the_site(rows(X, 900, 904), fault)))
    assert (BAD in message, SITES[0] in message) == (True, False)
    assert forecast.index.equals(rows(Y, 900, 904).index)
    assert np.isfinite(forecast.to_numpy()).all()


def test_a_call_with_nothing_usable_is_an_error_that_changes_nothing(model):
    before, new = pickle.dumps(model), rows(Y, 900, 924)
    off_the_grid = new.rename(lambda stamp: stamp + pd.Timedelta("1s"), level="time")
    for y in (1000 * (new + 1), off_the_grid, new.rename("other {}".format, level="site")):
        with pytest.raises(ValueError, match="site"):
            model.update(y, X)
    for weather in (None, rows(X, 0, 900), X[["mast_speed"]]):
        with pytest.raises(ValueError, match="X lacks"):
            model.predict(X=weather)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", FORECASTERS)
@pytest.mark.parametrize("fault", [lambda own: own * np.nan, lambda own: own * 1000, lambda own: -own])
def test_a_site_with_no_usable_power_is_left_out_and_named(name, fault):
    y, model = rows(Y, 0, 900), FORECASTERS[name]
    fitted, message = told(lambda: model.clone().fit(at_the_site(y, fault), X, fh=LEADS))
    assert f"Left out: y at site {BAD!r}" in message
    assert fitted.status()["state"][BAD] == "not forecast"
    assert fitted.predict(X=X).equals(model.clone().fit(y.drop(BAD), X, fh=LEADS).predict(X=X))


def test_a_site_that_was_left_out_joins_from_daily_updates():
    y = at_the_site(rows(Y, 0, 900), lambda own: own * np.nan)
    model, _ = told(lambda: FORECASTERS["fleet"].clone().fit(y, X, fh=LEADS))
    for day in range(5):
        assert BAD not in model.sites_
        model = pickle.loads(pickle.dumps(model)).update(rows(Y, 900 + 24 * day, 924 + 24 * day), X)
    assert model.sites_ == SITES
    assert model.status()["state"].eq("ok").all()
    assert model.predict(X=X).loc[BAD].to_numpy().max() <= CAPACITY[BAD]


@pytest.mark.parametrize("capacity", [None, CAPACITY], ids=["no capacity", "capacity"])
def test_a_site_that_turns_to_kilowatts_in_training_keeps_its_true_days(capacity):
    y = at_the_site(rows(Y, 0, 900), lambda own: pd.concat([own[:500], 1000 * own[500:]]))
    model, message = told(lambda: ZeroShotForecaster(capacity).fit(y, fh=LEADS))
    assert "another unit" in message
    assert STAMPS[450] < model.status()["last_reading"][BAD] < STAMPS[500]
    assert model.predict().loc[BAD].to_numpy().max() <= 1.1 * CAPACITY[BAD]


@pytest.mark.parametrize(
    "fault",
    [lambda own: own.shift(freq="1s"), lambda own: own[::3], lambda own: own.resample("10min").ffill()],
    ids=["off", "coarser", "finer"],
)
def test_a_site_on_another_grid_is_left_out(fault):
    y = at_the_site(rows(Y, 0, 900), fault)
    assert told(lambda: ZeroShotForecaster().fit(y, fh=LEADS))[0].sites_ == ["site_0", "site_2"]


@pytest.mark.parametrize("name", FORECASTERS)
def test_a_site_with_no_weather_in_training_is_forecast_without(name):
    model, message = told(lambda: FORECASTERS[name].clone().fit(rows(Y, 0, 900), X.drop(BAD), fh=LEADS))
    assert BAD in message
    assert model.update(rows(Y, 900, 910), X).predict(X=X).index.equals(rows(Y, 910, 914).index)


def test_an_event_is_told_once_and_a_later_one_again(model):
    model, n_warnings = deepcopy(model), []
    for day, factor in enumerate([1000, 1, 1, 1000]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for start in range(900 + 24 * day, 924 + 24 * day, 6):
                new = at_the_site(rows(Y, start, start + 6), lambda own, factor=factor: factor * (own + 1))
                model = pickle.loads(pickle.dumps(model.update(new, X, update_params=False)))
        n_warnings.append(sum(issubclass(own.category, InputFaultWarning) for own in caught))
    assert n_warnings == [1, 0, 0, 1]


def test_a_fault_can_be_made_an_error_that_changes_nothing(network):
    model = deepcopy(network)
    for _ in range(2):
        with pytest.raises(InputFaultWarning):
            model.update(at_the_site(rows(Y, 900, 924), last_cell(np.inf)), X)
    assert model.cutoff[0] == STAMPS[899]


def test_a_site_that_has_been_silent_for_months_shows_plainly(model):
    y, weather = make_wind_farm(3500, freq="h", n_sites=3)
    times, model = y.index.get_level_values("time"), deepcopy(model)
    told(lambda: model.update(y[(times >= STAMPS[900]) & (times < times[3000])].drop(BAD), weather))
    status = model.update(y[times >= times[3000]].drop(BAD), weather).status().loc[BAD]
    assert (status["state"], status["last_reading"]) == ("silent", STAMPS[899])
    assert status["silent_for"] == pd.Timedelta(hours=2600)


def test_status_shows_the_availability_that_an_outage_leaves():
    y, weather = make_wind_farm(3700, freq="h", n_sites=3)
    weather = weather[["nwp_speed"]]
    is_late = y.index.get_level_values("time") >= y.index[3580][1]
    model = tiny(MSTGCNForecaster, known_future=KNOWN, max_steps=None).fit(y[~is_late], weather, fh=LEADS)
    factors = pd.Series([0, 0.5, 1], SITES)
    model.update(y[is_late].mul(factors, level="site", axis=0), weather, update_params=False)
    assert model.status()["availability"].to_numpy() == pytest.approx(factors.to_numpy(), abs=0.15)


def test_status_changes_nothing_and_serves_one_series():
    model = NielsenForecaster().fit(Y.loc[BAD])
    before, status = pickle.dumps(model), model.status()
    assert (status["state"].tolist(), status["last_reading"].tolist()) == (["ok"], [STAMPS[-1]])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", ["fleet", "ridge"])
@pytest.mark.parametrize(
    "fault",
    [
        *OF_THE_LAST_ROW.values(),
        lambda own: 1000 * own,
        lambda own: pd.concat([own[:1000], 1000 * own[1000:]]),
        lambda own: own.shift(freq="1s"),
    ],
)
def test_a_backtest_goes_on_at_the_other_sites(name, fault):
    result, message = told(lambda: backtest(FORECASTERS[name], at_the_site(Y, fault), X, fh=LEADS, step=24))
    assert BAD in message
    assert result.scores(by="site")["n"][["site_0", "site_2"]].tolist() == [40, 40]
    assert result.scores()["rmse"].item() < 50


def test_a_backtest_forecasts_a_site_that_has_no_weather(model):
    result, _ = told(lambda: backtest(model, Y, X.drop(BAD), fh=LEADS, step=24, fit=False))
    assert (result.n_skipped, result.n_degraded, result.at_site(BAD).n_degraded) == (0, 13, 13)
