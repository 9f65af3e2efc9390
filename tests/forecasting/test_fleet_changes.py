"""Sites leave, are renamed, get a capacity and are spelt otherwise, with no new fit."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from tiny_models import ALPHA, LEADS, assert_close, first_rows, last_rows, tiny

from sktime_wind import (
    InputFaultWarning,
    MSTGCNForecaster,
    NielsenForecaster,
    WeatherToPowerForecaster,
    ZeroShotForecaster,
    backtest,
    load_model,
    make_wind_farm,
    save_model,
)

NAMES = {"site_0": "ARWF1", "site_1": "101", "site_2": "west"}
Y, X = make_wind_farm(600, freq="h", n_sites=3)
CAPACITY = {NAMES[site]: rating for site, rating in Y.attrs["capacity"].items()}
Y, X = Y.rename(NAMES, level="site"), X[["nwp_speed"]].rename(NAMES, level="site")
Y.attrs, PAST, NEW = {}, first_rows(Y, 400), last_rows(first_rows(Y, 424), 24)
SETTINGS = {"known_future": ("nwp_speed",), "capacity": CAPACITY}
FORECASTERS = {
    "fleet": tiny(MSTGCNForecaster, **SETTINGS),
    "per site": tiny(MSTGCNForecaster, **SETTINGS, per_site=True),
    "weather": tiny(WeatherToPowerForecaster, **SETTINGS),
}
pytestmark = pytest.mark.filterwarnings("error::sktime_wind.InputFaultWarning")


@pytest.fixture(scope="module", params=FORECASTERS)
def fitted(request):
    return FORECASTERS[request.param].clone().fit(PAST, X, fh=LEADS)


@pytest.fixture
def model(fitted):
    return deepcopy(fitted)


def test_a_name_that_differs_in_spaces_case_or_type_is_that_site(model):
    spelt = {"ARWF1": "ARWF1 ", "101": 101, "west": "West"}
    y, weather = (own.rename(spelt, level="site") for own in (last_rows(Y, 200)[:-10], X))
    y = first_rows(y, 150)
    expected = deepcopy(model).update(first_rows(last_rows(Y, 200), 150), X).predict(X=X)
    assert model.update(y, weather).predict(X=weather).equals(expected)


def test_columns_are_matched_in_the_same_way_and_one_may_be_absent():
    wide = Y["power"].unstack("site")
    for model in (ZeroShotForecaster(), NielsenForecaster()):
        expected = model.clone().fit(wide[:400], fh=LEADS).update(wide[400:410].assign(west=np.nan)).predict()
        model.fit(wide[:400], fh=LEADS).update(
            wide[400:410].drop(columns="west").set_axis([101.0, "arwf 1"], axis=1)
        )
        assert model.predict().equals(expected)


def test_two_spellings_in_training_are_one_site_unless_they_overlap():
    respelt = pd.concat([first_rows(PAST, 200), last_rows(PAST, 200).rename({"west": "West "}, level="site")])
    assert len(ZeroShotForecaster().fit(respelt, fh=LEADS).sites_) == 3
    assert ZeroShotForecaster().fit(PAST.rename({"101": "WEST"}), fh=LEADS).sites_ == [
        "ARWF1",
        "WEST",
        "west",
    ]


def test_a_site_that_comes_under_a_new_name_is_set_aside_until_it_is_renamed(model):
    y, weather = (own.rename({"west": "A west"}, level="site") for own in (NEW, X))
    expected = deepcopy(model).update(NEW, X).predict_quantiles(X=X, alpha=ALPHA)
    with pytest.warns(InputFaultWarning, match="'A west'.*rename_sites"):
        model.update(y, weather)
    assert model.status()["state"]["A west"] == "not forecast"
    model.rename_sites({"west": "A west"}).update(y, weather)
    assert model.status()["state"].to_dict() == dict.fromkeys(["ARWF1", "101", "A west"], "ok")
    assert_close(model.predict_quantiles(X=weather, alpha=ALPHA), expected)


def test_a_renamed_fleet_gives_the_same_backtest_and_can_be_saved_and_refitted(model, tmp_path):
    names = {"ARWF1": "west", "west": "0"}
    y, weather = (own.rename(names, level="site") for own in (Y, X))
    expected = backtest(model, Y, X, step=24, fit=False).forecasts.rename(names, level="site").sort_index()
    save_model(model.rename_sites(names), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert_close(backtest(model, y, weather, step=24, fit=False).forecasts, expected)
    assert model.capacity == {"west": CAPACITY["ARWF1"], "101": CAPACITY["101"], "0": CAPACITY["west"]}
    assert model.fit(first_rows(y, 100), weather, fh=LEADS).sites_ == ["0", "101", "west"]


@pytest.mark.parametrize("dropped", [["ARWF1"], [101, "West"]])
def test_dropped_sites_are_gone_and_the_rest_go_on(model, dropped):
    before = model.predict(X=X)
    kept = model.drop_sites(dropped).sites_
    assert len(kept) == 3 - len(dropped)
    after = model.predict(X=X)
    assert np.abs(after - before.loc[after.index]).to_numpy().max() < 5
    later = first_rows(last_rows(Y, 200), 190).loc[kept]
    assert model.update(later, X).predict_scenarios(X=X, n_scenarios=5).shape == (4 * len(kept), 5)
    assert sorted(model.status(X).index) == kept


def test_a_total_follows_the_sites_that_remain():
    y = pd.concat({"north": pd.concat([PAST, pd.concat({"__total": PAST.groupby("time").sum()})])})
    model = ZeroShotForecaster().fit(y, fh=LEADS).drop_sites(["west"]).rename_sites({"101": "east"})
    forecast = model.predict().loc["north"]
    assert_close(forecast.loc["__total"], forecast.loc["ARWF1"] + forecast.loc["east"])


def test_changes_that_cannot_be_meant_are_refused(model):
    with pytest.raises(ValueError, match="no site 'east'"):
        model.drop_sites(["west", "east"])
    with pytest.raises(ValueError, match="leave no site"):
        model.drop_sites(list(CAPACITY))
    with pytest.raises(ValueError, match="Two sites would be named 'arwf1'"):
        model.rename_sites({"west": "arwf1"})
    assert model.sites_ == sorted(CAPACITY)


def test_a_new_sites_capacity_can_be_given_before_or_after_it_joins():
    others = {site: CAPACITY[site] for site in ("ARWF1", "101")}
    model = FORECASTERS["fleet"].clone().set_params(capacity=others).fit(PAST.drop("west"), X, fh=LEADS)
    told_first = deepcopy(model).set_capacity({"west": CAPACITY["west"]})
    for start in range(280, 400, 40):
        told_first.update(last_rows(first_rows(Y, start + 40), 40).loc[["west"]], X)
    with pytest.warns(InputFaultWarning, match="set_capacity"):
        model.update(PAST.loc[["west"]], X)
    for own in (told_first, model.set_capacity({"west": CAPACITY["west"]})):
        assert own.capacity == CAPACITY
        too_high = last_rows(first_rows(Y, 401), 1).assign(power=[1, 1, 1.2 * CAPACITY["west"]])
        with pytest.warns(InputFaultWarning, match="cannot be true.*'west'"):
            own.update(too_high, X)


def test_a_larger_capacity_lets_a_repowered_site_be_believed(model):
    y = NEW.mul(pd.Series({"ARWF1": 1, "101": 1, "west": 0}), level="site", axis=0)
    y.loc["west"] = np.linspace(1.2, 1.8, 24)[:, None] * CAPACITY["west"]
    model.set_capacity({"west": 2 * CAPACITY["west"]}).update(y, X)
    assert model.status()["set_aside"].sum() == 0


def test_a_site_that_joins_as_another_vanishes_may_be_that_one():
    model = ZeroShotForecaster().fit(PAST, fh=LEADS)
    with pytest.warns(InputFaultWarning, match="counted twice"):
        model.update(last_rows(Y, 200).rename({"west": "east"}, level="site"))


def test_a_site_that_is_left_out_for_one_empty_column_does_not_hinder_a_renaming():
    y = PAST.assign(second=PAST["power"].mask(PAST.index.get_level_values("site") == "west"))
    with pytest.warns(InputFaultWarning, match="Left out"):
        model = tiny(MSTGCNForecaster).fit(y, fh=LEADS)
    expected = model.predict().rename({"101": "north"}, level="site")
    assert model.rename_sites({"101": "north"}).predict().equals(expected)
    assert None not in model.sites_
