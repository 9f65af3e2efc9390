"""WeatherToPowerForecaster: any horizon, no recent power, and one network for a panel."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from tiny_models import (
    ALPHA,
    LEADS,
    as_fleet_runs,
    assert_close,
    differs,
    farm,
    first_rows,
    fitted,
    fleet,
    hourly,
    last_rows,
    tiny,
)

from sktime_wind import WeatherToPowerForecaster, backtest
from sktime_wind.evaluation.backtests.replay import Replay

WEATHER = WeatherToPowerForecaster
TIMES = farm(200)[0].index


def rebuilt(panel):
    """As it comes from a long table: by time and then site, and with no freq."""
    return panel.reset_index().sort_values("time", kind="stable").set_index(["site", "time"])


@pytest.fixture(scope="module")
def panel():
    y, X = fleet(("c", "a", "b"), 200, WEATHER)
    return y.mask(np.arange(len(y))[:, None] % 9 == 0), X


@pytest.fixture(scope="module")
def model(panel):
    y, X = panel
    return tiny(WEATHER, max_steps=10).fit(first_rows(y, 150), X=first_rows(X, 150))


def test_any_horizon_is_forecast_with_no_fh_at_fit():
    y, X = farm(1100, WEATHER)
    forecast = tiny(WEATHER).fit(y[:100], X=X[:100]).predict(range(1, 1001), X)
    assert forecast.index.equals(y.index[100:])
    assert forecast.notna().all()


def test_recent_power_does_not_matter():
    model, y, X = fitted(WEATHER)
    calm, gale = (deepcopy(model).update(0 * y[150:160] + level, update_params=False) for level in (0, 99))
    assert calm.predict(X=X).index.equals(y.index[160:164])
    assert calm.predict(X=X).equals(gale.predict(X=X))


def test_with_no_x_it_forecasts_from_the_time_of_day():
    y = hourly(50 + 30 * np.sin(2 * np.pi * np.arange(264) / 24))
    forecast = tiny(WEATHER, max_steps=40, learning_rate=0.03).fit(y[:240]).predict(range(1, 25))
    assert np.mean((forecast - y[240:]) ** 2) < 0.1 * y.var()


def test_a_panel_gets_one_network_and_rows_by_site_then_time(model, panel):
    expected = pd.MultiIndex.from_product([list("abc"), TIMES[150:154]], names=["site", "time"])
    for forecast in (model.predict(LEADS, panel[1]), model.predict_quantiles(LEADS, panel[1], ALPHA)):
        pd.testing.assert_index_equal(forecast.index, expected)
        assert forecast.notna().all(axis=None)
    assert not hasattr(model, "forecasters_")


def test_the_order_of_rows_a_freq_and_absent_targets_do_not_matter(model, panel):
    y, X = panel
    other = model.clone().fit(rebuilt(first_rows(y, 150).dropna()), X=rebuilt(X))
    assert other.predict(LEADS, rebuilt(X)).equals(model.predict(LEADS, X))


def test_a_site_reads_the_weather_of_the_others(model, panel):
    X = panel[1]
    other = X.add(3 * (X.index.get_level_values("site") == "b"), axis=0)
    assert differs(model.predict(LEADS, X).loc["a"], model.predict(LEADS, other).loc["a"])


def test_each_site_has_its_own_units(model, panel):
    y, X = panel
    in_kw = y.mul(np.where(y.index.get_level_values("site") == "a", 1000, 1), axis=0)
    forecast = model.clone().fit(first_rows(in_kw, 150), X=X).predict(LEADS, X)
    assert_close(forecast["power"] / np.repeat([1000, 1, 1], 4), model.predict(LEADS, X)["power"])


@pytest.mark.parametrize("sites", [list("abc"), ["b"]])
@pytest.mark.parametrize("n_new", [1, 20])
def test_update_takes_a_panel_and_all_sites_share_its_cutoff(model, panel, n_new, sites):
    y, X = panel
    new = rebuilt(last_rows(first_rows(y, 151 + n_new), n_new).loc[sites])
    moved, may_learn = (deepcopy(model).update(new, X=X, update_params=learn) for learn in (False, True))
    forecast = may_learn.predict(LEADS, X)
    assert list(forecast.loc["c"].index) == list(TIMES[151 + n_new : 155 + n_new])
    assert forecast.index.equals(moved.predict(LEADS, X).index)
    assert may_learn.trained_until_ == TIMES[150 + n_new] > moved.trained_until_


def test_a_new_site_is_set_aside_by_name(model):
    y, X = fleet(("a", "z"), 160, WEATHER)
    with pytest.warns(UserWarning, match="site 'z'.*fit again"):
        assert "z" not in deepcopy(model).update(y, X=X, update_params=False).sites_


def test_a_site_without_weather_is_named(model, panel):
    y, X = panel
    with pytest.raises(ValueError, match="lacks the horizon"):
        model.predict(LEADS, X[:0])
    with pytest.warns(UserWarning, match="no value in the training rows.*site 'b'"):
        without = model.clone().fit(first_rows(y, 150), X=X.drop("b"))
    assert without.predict(LEADS, X).loc["b"].notna().all(axis=None)


def test_a_panel_needs_no_x(panel):
    model = tiny(WEATHER).fit(first_rows(panel[0], 150)).update(last_rows(panel[0], 50))
    assert model.predict(LEADS).notna().sum().item() == 12


def test_a_hierarchy_keeps_its_levels(panel):
    y, X = (pd.concat({"north": frame}, names=["region"]) for frame in panel)
    forecast = tiny(WEATHER).fit(first_rows(y, 150), X=X).predict(LEADS, X)
    assert forecast.index.names == ["region", "site", "time"]
    assert forecast.index[4] == ("north", "b", TIMES[150])


def test_a_panel_of_runs_is_read_at_the_cutoff(panel):
    y, X = panel
    runs = as_fleet_runs(X["nwp_speed"])
    model = tiny(WEATHER).fit(first_rows(y, 150), X=runs)
    new = last_rows(first_rows(y, 160), 10)
    only_then = runs.mul(np.where(runs.index.get_level_values(-1) == TIMES[159], 1, np.nan), axis=0)
    one, other = (deepcopy(model).update(new, X=x, update_params=False) for x in (runs, only_then))
    assert one.predict(LEADS).equals(other.predict(LEADS))
    with pytest.raises(ValueError, match=r"nwp_speed\[t\+5\]"):
        one.predict([5])


def test_backtest_equals_the_loop(monkeypatch):
    model, y, X = fitted(WEATHER)
    monkeypatch.delattr(Replay, "loop")  # so the backtest is a batch
    forecasts = backtest(model, y, X, LEADS, step=20, fit=False).forecasts
    assert len(forecasts) == 3
    for cutoff, forecast in forecasts.iterrows():
        assert_close(model.update(y[:cutoff], update_params=False).predict(X=X), forecast)
