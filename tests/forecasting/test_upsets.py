"""Outages, derates and caps that nobody announced, on a simulated farm."""

import numpy as np
import pandas as pd
import pytest
from tiny_models import assert_batch_equals_loop, assert_close

from sktime_wind import MSTGCNForecaster, backtest, load_model, make_wind_farm, save_model
from sktime_wind.training.upsets import Upsets

CAPACITY, N_TRAINING, DAY, LEADS = 99.0, 5000, 24, np.arange(1, 25)
Y, X = make_wind_farm(7500, freq="h", random_state=0)
X = X[["nwp_speed", "nwp_direction"]]
START = N_TRAINING + 200


@pytest.fixture(scope="module", params=["weather", "none"])
def either(request):
    return trained(X if request.param == "weather" else None)


@pytest.fixture(scope="module")
def model():
    return trained(X)[0]


def trained(X, seed=0):
    known = () if X is None else "all"
    model = MSTGCNForecaster(known_future=known, capacity=CAPACITY, n_members=1, random_state=seed)
    return model.fit(Y[:N_TRAINING], X, fh=LEADS), X


def upset(n_days, change):
    y, rows = Y.copy(), slice(START, START + n_days * DAY)
    y.iloc[rows] = change(y.iloc[rows])
    return y


def forecasts(model, y, X, first_day, last_day, alpha=None):
    """From every hour of these days after the upset's start, and what then happened."""
    rows = np.arange(START + first_day * DAY, START + last_day * DAY)
    return *model.predict_rolling(y, X, y.index[rows], LEADS, alpha), y.to_numpy()[rows[:, None] + LEADS]


def rmse(mean, _, truth):
    return np.sqrt(np.mean((mean - truth) ** 2))


def test_from_the_second_day_of_an_outage_next_to_nothing_is_forecast(either):
    model, X = either
    mean, _, _ = forecasts(model, upset(60, np.zeros_like), X, 1, 59)
    assert mean[:, 0].max() < 0.02 * CAPACITY
    assert mean[:, -1].mean() < 0.05 * CAPACITY


@pytest.mark.parametrize("seed", [2, 5])
def test_an_outage_without_weather_is_followed_from_other_seeds_too(seed):
    mean, _, _ = forecasts(trained(None, seed)[0], upset(10, np.zeros_like), None, 1, 9)
    assert mean[:, 0].max() < 0.02 * CAPACITY


@pytest.mark.parametrize("n_days", [4, 40])
def test_three_days_after_the_return_the_outage_is_forgotten(either, n_days):
    model, X = either
    after, never = (
        forecasts(model, y, X, n_days + 3, n_days + 17) for y in (upset(n_days, np.zeros_like), Y)
    )
    assert rmse(*after) < 1.05 * rmse(*never)


def test_a_long_outage_is_followed_even_if_its_weather_was_never_stored(model):
    y, cutoff = upset(9, np.zeros_like), Y.index[START + 5 * DAY]
    mean, _ = model.predict_rolling(
        y, X.drop(X.index[START : START + 5 * DAY + 1]), pd.Index([cutoff]), LEADS
    )
    assert mean[0, 0] < 0.02 * CAPACITY


def test_a_derate_is_followed_and_its_unknown_end_widens_the_far_leads(model):
    y = upset(20, lambda power: 0.4 * power)
    mean, quantiles, truth = forecasts(model, y, X, 1, 19, alpha=[0.5, 0.99])
    assert rmse(mean, None, truth) < 0.65 * rmse(*forecasts(model, Y, X, 1, 19))
    room = np.diff(quantiles)[..., 0].mean(0)
    assert room[-1] > 1.5 * room[0]


def test_the_upper_quantiles_keep_under_a_cap(either):
    (model, X), cap = either, 0.6 * CAPACITY
    capped, free = (
        forecasts(model, y, X, 7, 39, alpha=[0.9])[1] > 1.03 * cap
        for y in (upset(40, lambda power: power.clip(upper=cap)), Y)
    )
    assert capped.mean() < 0.15 < 0.3 < free.mean()


def test_explain_puts_an_outage_down_to_the_shortfall(either, tmp_path):
    (model, X), stop = either, START + 5 * DAY
    save_model(model, tmp_path / "model")
    model = load_model(tmp_path / "model").update(upset(9, np.zeros_like)[:stop], X, update_params=False)
    parts = model.explain(X=X)
    assert_close(parts.sum(axis=1), model.predict(X=X))
    assert parts.mean().idxmin() == ("shortfall", "")


def test_a_batch_through_an_outage_equals_the_loop(either, monkeypatch):
    (model, X), y = either, upset(5, np.zeros_like)[: START + 9 * DAY]
    assert_batch_equals_loop(
        lambda own, alpha: backtest(own, y, X, step=13, fit=False, alpha=alpha), model, monkeypatch
    )


def test_a_later_outage_changes_no_earlier_forecast(either):
    model, X = either
    rows = Y.index[START - 30 : START + 30]
    one, other = (model.predict_rolling(y, X, rows, LEADS, [0.9]) for y in (Y, upset(30, np.zeros_like)))
    for before, after in zip(one, other, strict=True):
        assert_close(before[:30], after[:30])


def test_without_weather_the_neighbours_show_a_derate():
    y = make_wind_farm(3400, freq="h", n_sites=5, random_state=0)[0]["power"].unstack("site")
    y.iloc[3100:, 2] *= 0.4
    errors = []
    for use_shortfall in (True, False):
        model = MSTGCNForecaster(
            use_shortfall=use_shortfall, use_zero_shot=False, n_members=1, random_state=0
        )
        rows = np.arange(3124, 3370)
        mean, _ = model.fit(y[:3000], fh=LEADS).predict_rolling(y, None, y.index[rows], LEADS)
        errors.append(np.mean((mean - y.to_numpy()[rows[:, None] + LEADS].swapaxes(1, 2)) ** 2, (0, 2)))
    ratios = errors[0] / errors[1]
    assert ratios[2] < 0.8
    assert np.delete(ratios, 2).max() < 1.02


def test_simulated_upsets_are_of_every_kind_and_length_and_only_lower_the_load():
    generator, hours = np.random.default_rng(0), np.tile(np.arange(-500, 24, dtype=np.float32), (3000, 1))
    free = generator.random(hours.shape, np.float32)
    load = free.copy()
    is_upset = Upsets().apply(load, hours, generator)
    assert (load <= free).all()
    assert (load == free)[~is_upset].all()
    assert 0.4 < (~is_upset.any(1)).mean() < 0.7
    assert is_upset.all(1).any()
    assert ((is_upset.sum(1) > 0) & (is_upset.sum(1) < 6)).any()
    ratios = (load / free)[is_upset.all(1)]
    is_even, is_dead = ratios.std(1) < 1e-4, ratios.max(1) == 0
    assert is_dead.any()
    assert (is_even & ~is_dead).any()
    assert (ratios == 1).any()  # under a cap
