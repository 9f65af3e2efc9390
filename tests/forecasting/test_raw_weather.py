"""Weather as it comes: components, coarse steps, others' forecasts of power, and storms."""

import numpy as np
import pandas as pd
import pytest
from tiny_models import (
    LEADS,
    NEURAL,
    PAPERS,
    as_runs,
    assert_batch_equals_loop,
    assert_close,
    autoregression,
    first_rows,
    fleet,
    hourly,
    tiny,
    weather_driven,
)

from sktime_wind import MSTGCNForecaster, WindFeatures, backtest, make_wind_farm
from sktime_wind.baselines import RidgeBaseline
from sktime_wind.data.coarse_weather import fill_between

Y, WEATHER = make_wind_farm(3000, freq="h", random_state=0)
SPEED, DIRECTION = WEATHER["nwp_speed"], WEATHER["nwp_direction"]
U, V = -SPEED * np.sin(np.radians(DIRECTION)), -SPEED * np.cos(np.radians(DIRECTION))
N_TRAINING = 2400


def error(X, y=Y, **params):
    model = tiny(MSTGCNForecaster, known_future="all", max_steps=150, batch_size=64, **params)
    return backtest(model, y, X, fh=24, start=Y.index[N_TRAINING]).scores()["rmse"].item()


def variables(X, y=Y, **params):
    model = tiny(MSTGCNForecaster, known_future="all", **params).fit(y, X, fh=LEADS)
    return {variable.name: variable for variable in model._model.expectation.derivation.variables}


@pytest.mark.parametrize("names", [("u100", "v100"), ("x_wind_10m", "y_wind_10m"), ("10u", "10v")])
def test_components_forecast_as_well_as_speed_and_direction(names):
    polar = error(WEATHER[["nwp_speed", "nwp_direction"]])
    assert error(pd.concat([U, V], axis=1, keys=names)) == pytest.approx(polar, rel=0.03)


def test_nothing_is_derived_twice_after_wind_features():
    raw = pd.DataFrame({"u100": U, "v100": V})
    assert variables(WindFeatures().fit_transform(raw)).keys() == variables(raw).keys()


def test_a_derived_name_gives_way_to_a_measurement():
    X = pd.DataFrame({"u100": U, "v100": V, "speed100": WEATHER["mast_speed"]})
    model = tiny(MSTGCNForecaster, known_future=("u100", "v100")).fit(Y[:200], X, fh=LEADS)
    assert model.predict(X=X).equals(model.predict(X=X.assign(speed100=0.0)))
    assert set(model.explain(X=X)["weather"]) == {"u100", "v100"}


def test_runs_and_forecast_columns_mix():
    X = pd.concat([as_runs(U.rename("u")), as_runs(V.rename("v")), SPEED], axis=1)
    model = weather_driven(MSTGCNForecaster).fit(Y[:300], X, fh=LEADS)
    parts = model.explain(X=X)
    assert set(parts["weather"]) == {"u", "v", "nwp_speed"}
    assert_close(parts.sum(axis=1), model.predict(X=X))


def test_a_coarse_column_is_interpolated_and_a_direction_the_short_way_round():
    values = np.array([[np.nan, 350, np.nan, np.nan, 20, *[np.nan] * 5, 50, np.nan]])
    held = [20, 20, np.nan, 50, 50, 50, 50]
    assert_close(fill_between(values, "direction", 3) % 360, [[350, 350, 0, 10, 20, *held]])
    assert_close(fill_between(values, "other", 3), [[350, 350, 240, 130, 20, *held]])


@pytest.mark.parametrize("cls", [*NEURAL, RidgeBaseline])
def test_three_hourly_weather_forecasts_as_if_it_had_been_interpolated(cls, monkeypatch):
    coarse, y = SPEED[:301:3].to_frame(), Y[:280]
    model = RidgeBaseline(12, known_future=("nwp_speed",)) if cls is RidgeBaseline else weather_driven(cls)
    filled = coarse.asfreq("h").interpolate()
    for stop in (202, 203, 204):
        one, other = (
            model.clone().fit(y[:202], X, LEADS).update(y[:stop], X, False) for X in (coarse, filled)
        )
        assert_close(one.predict(X=coarse), other.predict(X=filled))
        assert np.isfinite(one.predict(X=coarse[: y.index[stop + 3]])).all()
    assert_batch_equals_loop(
        lambda own, alpha: backtest(own, y, coarse, LEADS, start=y.index[202], step=5, alpha=alpha),
        model,
        monkeypatch,
    )


def growing():
    """A region that triples, and another's forecast of it in MW."""
    capacity = pd.Series(np.interp(np.arange(3000), [0, 1500, 2400, 3000], [1, 1.1, 1.2, 3]), Y.index)
    noise = autoregression(np.random.default_rng(0).normal(0, 3, 2999), 0.9)
    return Y * capacity, pd.DataFrame({"fc": (Y + noise).clip(0, 99) * capacity, "capacity": 99 * capacity})


def test_anothers_forecast_of_power_does_not_count_growth_twice():
    y, X = growing()
    assert error(X, y, capacity="capacity") < np.sqrt(np.mean((y - X["fc"])[N_TRAINING:] ** 2))


def test_one_that_is_a_share_already_is_not_divided():
    y, X = growing()
    assert variables(X, y, capacity="capacity")["fc"].formula == "share"
    assert variables(X.assign(fc=X["fc"] / X["capacity"]), y, capacity="capacity")["fc"].formula == "same"


def test_weights_that_were_pretrained_on_its_share_need_the_capacity_column():
    y, X = (pd.concat({"a": part, "b": part}, names=["site", "time"]) for part in growing())
    model = tiny(MSTGCNForecaster, known_future=("fc",), capacity="capacity").pretrain(y.to_frame(), X, LEADS)
    with pytest.raises(ValueError, match="share of 'capacity'"):
        model.set_params(capacity=None).fit(y["a"], X.loc["a", ["fc"]], LEADS)


def test_a_site_that_never_ran_or_never_had_weather_beside_its_power_does_not_stop_a_fleet():
    y, X = fleet(n_rows=400)
    rows = np.tile(np.arange(400), 3)
    sites = y.index.get_level_values("site")
    y.loc[sites == "a"] = 0.0
    y.loc[(sites == "b") & (rows >= 200)] = np.nan
    X.loc[(sites == "b") & (rows < 200), "nwp_speed"] = np.nan
    model = weather_driven(MSTGCNForecaster).fit(first_rows(y, 390), X, LEADS)
    assert np.isfinite(model.predict_quantiles(X=X)).all(axis=None)


def test_one_that_looks_like_a_speed_brings_no_storm():
    X = pd.DataFrame({"operator_mw": 4 + Y / 12})
    assert tiny(MSTGCNForecaster, known_future="all").fit(Y, X, LEADS)._model.storms is None


def in_a_storm(speed, cls=MSTGCNForecaster, y=Y, X=SPEED, **params):
    """The 5%, 50% and 95% quantiles, as shares of the capacity."""
    model = weather_driven(cls, capacity=99.0, max_steps=150, **params).fit(y[:-4], X.to_frame(), LEADS)
    ahead = pd.DataFrame({"nwp_speed": float(speed)}, y.index[-4:])
    assert_close(model.explain(X=ahead).sum(axis=1), model.predict(X=ahead))
    return model.predict_quantiles(X=ahead, alpha=[0.05, 0.5, 0.95]).iloc[-1].to_numpy() / 99


@pytest.mark.parametrize("cls", NEURAL)
@pytest.mark.parametrize("speed", [26, 35])
def test_beyond_its_experience_a_storm_may_stop_the_farm(cls, speed):
    low, _, high = in_a_storm(speed, cls, X=SPEED.where(SPEED < 18))
    assert low < 0.05 < 0.7 < high


def test_a_setting_moves_the_cut_out():
    X = SPEED.where(SPEED < 15)
    assert in_a_storm(24, X=X, cut_out=18.0)[1] < 0.1 < 0.7 < in_a_storm(24, X=X, cut_out=32.0)[1]
    assert in_a_storm(35, X=X, cut_out=None)[1] > 0.7


def test_so_do_storms_that_the_farm_ran_through():
    is_stormy = np.arange(len(Y)) % 300 < 20
    speed = SPEED.mask(is_stormy, np.random.default_rng(0).uniform(22, 34, len(Y)))
    assert (
        in_a_storm(30, y=Y.mask(is_stormy, 99.0), X=speed)[1]
        > 0.7
        > 0.1
        > in_a_storm(30, y=Y.mask(is_stormy, 0.0), X=speed)[1]
    )


@pytest.mark.parametrize("cls", PAPERS)
def test_a_site_that_joins_gets_a_curve_and_a_cut_out_of_its_own(cls):
    y, X = fleet(n_rows=400)
    model = weather_driven(cls).fit(first_rows(y.drop("b", level="site"), 300), X, LEADS)
    model.update(first_rows(y, 390), X, update_params=False)
    lowest = model.predict_quantiles(X=X.assign(nwp_speed=35.0), alpha=[0.05])
    assert list(lowest.index.unique("site")) == ["a", "c", "b"]
    assert (lowest <= 0).all(axis=None)


def test_far_leads_fall_back_to_climatology():
    """Power that forgets itself within a day, so that the level of the last weeks only misleads."""
    y = hourly(50 + autoregression(np.random.default_rng(0).normal(0, 5, 11_999), 0.93)).clip(0)
    model = tiny(MSTGCNForecaster, max_steps=100).fit(y[:8000], fh=range(1, 169))
    rows, leads = np.arange(8000, 11_800, 7), np.arange(96, 169)
    mean, truth = model.predict_rolling(y, None, y.index[rows], leads)[0], y.to_numpy()[rows[:, None] + leads]
    assert model._model.members[-1].schema.kind == "climatology"
    assert np.mean((mean - truth) ** 2) < 1.01 * np.mean((y[:8000].mean() - truth) ** 2)
