"""Each part of the model does its job, on a series made so that no other part could do it instead.

On a farm's power the parts overlap, so a score there hardly moves when one of them stops working.
"""

import numpy as np
import pandas as pd
import pytest
from tiny_models import WINDOWED, autoregression, hourly, tiny

from sktime_wind import MSTGCNForecaster, NetworkForecaster

N_ROWS, N_TRAINING = 2400, 2000


def noise(seed, n_rows=N_ROWS):
    return hourly(np.random.default_rng(seed).normal(size=n_rows))


def as_power(series):
    return 50 + 8 * series


def as_panel(sites, name="power"):
    return pd.concat(sites, names=["site", "time"]).to_frame(name)


def trained(y, X=None, cls=NetworkForecaster, n_rows=N_TRAINING, fh=1, **params):
    history = y[:n_rows] if y.ndim == 1 else y.groupby("site").head(n_rows)
    return tiny(cls, **({"max_steps": 150, "batch_size": 64} | params)).fit(history, X, fh)


def unexplained(model, y, X=None, lead=1):
    """The squared error over the last 400 rows as a share of their variance: 1 is no skill. By site."""
    wide = y if y.ndim == 1 else y["power"].unstack("site").sort_index(axis=1)
    forecast = model.predict_rolling(y, X, wide.index[-400 - lead : -lead], [lead])[0][..., 0]
    return ((wide[-400:] - forecast) ** 2).mean() / wide[-400:].var()


def width(model, X=None):
    """Of the 80% interval, averaged over the leads."""
    return np.diff(model.predict_quantiles(X=X, alpha=[0.1, 0.9])).mean()


# One site


def test_resizing_the_farm_in_training_does_not_blur_the_last_reading():
    """No forecast of this autoregression can have a smaller error than its shocks."""
    shocks = 0.2 * noise(0)[1:]
    y = as_power(hourly(autoregression(shocks, 0.98)))
    least = (8 * shocks[-400:]).var() / y[-400:].var()
    assert unexplained(trained(y), y) / least < 1.6


def test_a_daily_pattern_that_training_never_saw_is_followed():
    patterns = np.random.default_rng(0).normal(size=(4, 1, 24))
    y = as_power(hourly(np.tile(patterns, (1, 50, 1)).ravel()) + 0.2 * noise(1, 4800))
    assert unexplained(trained(y, n_rows=3600, fh=6), y, lead=6) < 0.5


def test_the_clock_gives_the_usual_day_when_the_meter_has_long_been_silent():
    y = as_power(hourly(np.sin(2 * np.pi * np.arange(N_ROWS) / 24)) + 0.3 * noise(0))
    model = trained(y, n_rows=1500, fh=24).update(y[1500:2300] * np.nan, update_params=False)
    assert ((model.predict() - y[2300:2324]) ** 2).mean() / y.var() < 0.45


def test_intervals_widen_when_the_sensor_that_told_most_dies():
    X = noise(0).to_frame("upwind")
    y = as_power(X["upwind"].shift(1) + 0.1 * noise(1)).rename("power")
    model, new = trained(y, X, max_steps=300), slice(N_TRAINING, N_TRAINING + 12)
    before = width(model)
    assert width(model.update(y[new], X[new] * np.nan, update_params=False)) / before > 3


def test_validation_mends_the_widths_of_a_network_that_has_learned_nothing():
    """Given weather, a network starts with two fifths of power's spread. This weather says nothing."""
    y, X = as_power(noise(0, 20_001)), noise(1, 20_001).to_frame("nwp")
    model = trained(y, X, n_rows=20_000, max_steps=1, known_future=("nwp",))
    assert width(model, X) / np.ptp(y.quantile([0.1, 0.9])) == pytest.approx(1, abs=0.35)


def test_the_rows_that_were_held_out_are_learned_in_the_end():
    """The last tenth of the history alone shows what the second column does."""
    X = pd.DataFrame({"old": noise(0), "new": noise(1).where(np.arange(N_ROWS) >= 0.9 * N_TRAINING, 0)})
    y = as_power(X["old"] + X["new"]).rename("power")
    assert unexplained(trained(y, X, known_future=("old", "new")), y, X) < 0.25


def test_several_members_depend_less_on_the_seed_than_one():
    y = as_power(noise(0, 400))

    def spread(n_members):
        models = (trained(y, fh=12, max_steps=2, n_members=n_members, random_state=seed) for seed in range(6))
        return np.std([model.predict() for model in models], axis=0).mean()

    assert spread(9) / spread(1) < 0.6


def test_the_pretrained_member_gives_way_to_a_network_that_knows_better():
    """It reads no sensor. At its usual share of a half, over a quarter of the variance would be left."""
    X = noise(0, 60_400).to_frame("upwind")
    y = as_power(X["upwind"].shift(1)).rename("power")
    assert unexplained(trained(y, X, n_rows=60_000, use_zero_shot=True), y, X) < 0.15


# A fleet


def leaders_and_followers(n_pairs):
    """Each follower does the opposite of what its leader did an hour before."""
    sites = {f"leader {pair:02}": noise(pair) for pair in range(n_pairs)}
    sites |= {f"follower {pair:02}": -noise(pair).shift(1) for pair in range(n_pairs)}
    return as_power(as_panel(sites))


def test_the_regression_tells_who_follows_whom_before_the_network_has_learned():
    y = leaders_and_followers(3)
    assert unexplained(trained(y, max_steps=1), y).filter(like="follower").max() < 0.5


def test_a_site_of_a_large_fleet_has_the_one_that_it_follows_among_its_neighbours():
    y = as_power(as_panel({site: noise(site % 12, 600).shift(site // 12) for site in range(24)}))
    graph = trained(y, cls=MSTGCNForecaster, max_steps=1).graphs_[0]
    assert (graph == 0).sum(axis=1).min() > 1
    assert min(graph.loc[leader + 12, leader] for leader in range(12)) > 0


@pytest.mark.parametrize("cls", WINDOWED)
def test_a_site_learns_from_its_neighbours_sensor(cls):
    """The regression reads only power."""
    X = as_panel({"a": noise(0), "b": noise(1)}, "mast")
    y = as_power(as_panel({"a": noise(1).shift(1), "b": noise(0).shift(1)}))
    assert unexplained(trained(y, X, cls, max_steps=80, use_zero_shot=False), y, X).max() < 0.5


def test_a_site_learns_from_its_neighbours_weather_forecast():
    X = as_panel({"a": noise(0), "b": noise(1)}, "nwp")
    y = as_power(as_panel({"a": noise(1), "b": noise(0)}))
    assert unexplained(trained(y, X, max_steps=80, known_future=("nwp",)), y, X).max() < 0.5


def test_each_site_learns_its_own_answer_to_the_weather():
    X = as_panel({"a": noise(0), "b": noise(1)}, "nwp")
    y = as_power(as_panel({"a": noise(0), "b": -noise(1)}))
    model = trained(y, X, max_steps=80, known_future=("nwp",), use_graph=False)
    assert unexplained(model, y, X).max() < 0.12


def test_neighbours_that_mislead_on_the_held_out_rows_are_not_heeded():
    turn = np.where(np.arange(N_ROWS) < 0.9 * N_TRAINING, 1, -1)
    y = as_power(as_panel({"a": noise(0), "b": turn * noise(0).shift(1)}))
    assert unexplained(trained(y, max_steps=25), y)["b"] < 1.5
