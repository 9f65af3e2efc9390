"""A limit column: a setpoint that hides possible power in training, and caps the forecast."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from tiny_models import ALPHA, LEADS, NEURAL, assert_close, farm, fleet, hourly, tiny, weather_driven

from sktime_wind import NetworkForecaster, ZeroShotForecaster

each_forecaster = pytest.mark.parametrize("cls", NEURAL)


def curtailed(n_rows, cls=NetworkForecaster):
    """Possible power, delivered power and X. A limit is set for every other stretch of 12 hours."""
    possible, X = farm(n_rows, cls)
    limit = np.where(np.arange(n_rows) // 12 % 2, np.resize(np.repeat([10.0, 25, 40], 24), n_rows), np.nan)
    return possible, np.fmin(possible, limit), X.assign(setpoint=limit)


def fit(cls, y, X, **params):
    return weather_driven(cls, limit="setpoint", **params).fit(y, X, LEADS)


@each_forecaster
def test_a_limit_caps_the_distribution_and_the_mean_follows(cls):
    _, y, X = curtailed(320, cls)
    model, free = fit(cls, y[:300], X, capacity=99.0), X.assign(setpoint=np.nan)
    paths = model.predict_scenarios(X=free)
    limit = paths.median(axis=1).clip(lower=3).where([True, True, False, True])
    ahead, capped = X.assign(setpoint=limit), paths.clip(upper=limit.fillna(np.inf), axis=0)
    assert_close(model.predict_scenarios(X=ahead), capped)
    np.testing.assert_allclose(model.predict(X=ahead), capped.mean(axis=1), atol=0.4)
    assert model.predict(X=ahead).iloc[2] == model.predict(X=free).iloc[2]
    assert (model.predict(X=X.assign(setpoint=0.0)) == 0).all()
    assert (model.predict_quantiles(X=X.assign(setpoint=0.0), alpha=ALPHA) == 0).all(axis=None)


@each_forecaster
def test_rows_that_a_limit_holds_do_not_pull_possible_power_down(cls):
    possible, y, X = curtailed(3000, cls)
    rows, options = np.arange(2200, 2990), {"max_steps": 150, "batch_size": 48}
    told = fit(cls, y[:2200], X, **options)
    untold = weather_driven(cls, **options).fit(y[:2200], X.drop(columns="setpoint"), LEADS)

    def bias(model, weather):
        forecast = model.predict_rolling(possible, weather, y.index[rows], [4])[0][:, 0]
        return (forecast - possible.to_numpy()[rows + 4]).mean()

    assert bias(untold, X) < -3
    assert abs(bias(told, X.assign(setpoint=np.nan))) < 0.4 * abs(bias(untold, X))


def test_rows_that_a_limit_holds_do_not_widen_the_intervals():
    possible, rows = hourly(np.random.default_rng(0).normal(50, 4, 2400)), np.arange(2400)
    free = pd.DataFrame({"setpoint": np.nan}, possible.index)
    held = free.assign(setpoint=np.where((rows >= 1000) & (rows < 1700), 20, np.nan))
    model = tiny(NetworkForecaster, max_steps=60, limit="setpoint", capacity=100.0)
    model.fit(possible[:1000], free, LEADS)

    def width(X):
        delivered = np.fmin(possible, X["setpoint"])
        return np.diff(model.predict_rolling(delivered, X, X.index[[1750]], LEADS, [0.1, 0.9])[1]).mean()

    assert width(held) / width(free) < 1.7


def test_the_pretrained_model_expects_more_than_a_limit_held_once_it_is_lifted():
    y = farm(1004)[0]
    y.iloc[988:] = 30.0
    free = pd.DataFrame({"setpoint": np.nan}, y.index)
    held = free.assign(setpoint=y[988:1000])
    model = ZeroShotForecaster(capacity=99.0, limit="setpoint")
    told, untold = (model.fit(y[:1000], X, LEADS).predict(X=X).mean() for X in (held, free))
    assert told - untold > 15


@pytest.mark.parametrize("capacity", [None, "available"])
def test_a_batch_gives_what_service_does(capacity):
    _, y, X = curtailed(500)
    X = X.assign(available=99.0)
    model = fit(NetworkForecaster, y[:300], X, capacity=capacity)
    batch = model.predict_rolling(y, X, y.index[[441]], LEADS)[0][0]
    assert_close(model.update(y[300:442], X, update_params=False).predict(X=X), batch)


def test_each_site_of_a_fleet_has_its_own_limit():
    y, X = fleet(("a", "b"), 160)
    X = X.assign(setpoint=np.nan)
    model = fit(NetworkForecaster, y.groupby("site").head(150), X)
    X.loc["a", "setpoint"] = 1.0
    highest = model.predict_scenarios(X=X).max(axis=1)
    assert (highest["a"] <= 1).all()
    assert (highest["b"] > 1).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda limit: limit / 99, "far below power"),
        (lambda limit: limit.fillna(0), "NaN, not 0"),
        (lambda limit: (limit + pd.Series(np.arange(len(limit)) % 5, limit.index)) * 1000, "far above power"),
    ],
)
def test_a_limit_in_another_unit_is_refused_at_fit(spoil, message):
    _, y, X = curtailed(600)
    with pytest.raises(ValueError, match=message):
        fit(NetworkForecaster, y, X.assign(setpoint=spoil(X["setpoint"])))


def test_a_limit_that_cannot_be_right_is_not_followed():
    _, y, X = curtailed(320)
    model = fit(NetworkForecaster, y[:300], X)
    for limit in (40_000.0, -5.0):
        with pytest.warns(UserWarning, match=f"'setpoint' .first {limit:g}"):
            forecast = deepcopy(model).predict(X=X.assign(setpoint=limit))
        assert forecast.equals(model.predict(X=X.assign(setpoint=np.nan)))
    with pytest.raises(ValueError, match="setpoint"):
        model.predict(X=X.drop(columns="setpoint"))
    with pytest.raises(ValueError, match="limit names the column 'setpoint'"):
        fit(NetworkForecaster, y, X.drop(columns="setpoint"))
