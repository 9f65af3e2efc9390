"""The default settings keep their skill. Scores are shares of persistence's, so lower is better.

Each limit is 3% above the score at seed 0, which leaves room for another machine's rounding.
"""

import numpy as np
import pytest
from scipy.signal import lfilter
from tiny_models import WINDOWED, hourly

from sktime_wind import (
    MSTGCNForecaster,
    TimeAttentionForecaster,
    WeatherToPowerForecaster,
    backtest,
    make_wind_farm,
)
from sktime_wind.datasets import load_gefcom2014, load_stategrid

DECILES = np.arange(1, 10) / 10


def assert_skill(model, y, X, horizon, mse_limit, pinball_limit):
    result = backtest(model.set_params(random_state=0), y, X, fh=horizon, alpha=DECILES)
    scores, persistence = result.scores().iloc[0], result.persistence().scores().iloc[0]
    assert scores["mse"] / persistence["mse"] < mse_limit
    assert scores["pinball"] / (persistence["mae"] / 2) < pinball_limit
    assert 0.7 < scores["coverage"] < 0.9


@pytest.mark.parametrize(
    ("model", "columns", "mse_limit", "pinball_limit"),
    [
        (MSTGCNForecaster(), ["mast_speed"], 0.805, 0.738),
        (MSTGCNForecaster(known_future=("nwp_speed",)), ["mast_speed", "nwp_speed"], 0.245, 0.376),
        (TimeAttentionForecaster(), ["mast_speed"], 0.811, 0.742),
        (WeatherToPowerForecaster(known_future="all"), ["nwp_speed"], 0.247, 0.38),
    ],
    ids=["MST-GCN", "MST-GCN with weather", "TimeAttention", "WeatherToPower"],
)
def test_simulated_farm_a_day_ahead(model, columns, mse_limit, pinball_limit):
    y, X = make_wind_farm(6000, freq="h")
    assert_skill(model, y, X[columns], 24, mse_limit, pinball_limit)


@pytest.mark.parametrize("cls", WINDOWED)
def test_the_body_finds_an_echo_that_the_head_cannot_see(cls):
    """Power repeats itself after ten rows, and the head reads eight. The best possible score is 0.19.

    On a farm's power the head alone keeps the limits above, so they do not show that the body works.
    """
    shocks = np.random.default_rng(0).normal(0, 3, 3000)
    y = hourly(50 + lfilter([1], [1, *9 * [0], -0.9], shocks))
    model = cls(window_length=12, use_zero_shot=False, n_members=1, max_steps=600, random_state=0)
    forecast = model.fit(y[:2400], fh=1).predict_rolling(y, None, y.index[2399:-1], [1])[0][:, 0]
    assert ((y[2400:] - forecast) ** 2).mean() / y[2400:].var() < 0.55


def test_state_grid_three_hours_ahead(data_dir):
    y, X = load_stategrid(data_dir / "stategrid" / "site1_first_20000.csv")
    speeds = X[["speed_10m", "speed_50m", "speed_hub"]]
    assert_skill(MSTGCNForecaster(), y, speeds.where(speeds >= 0), 12, 0.858, 0.783)


def test_gefcom2014_a_day_ahead_with_weather(data_dir):
    y, X = (part[:"2013-12-01 00:00"] for part in load_gefcom2014(data_dir / "gefcom2014", site=1))
    weather = X[["u100", "v100"]].assign(
        speed_100m=np.hypot(X.u100, X.v100), speed_10m=np.hypot(X.u10, X.v10)
    )
    assert_skill(MSTGCNForecaster(known_future=tuple(weather)), y, weather, 24, 0.23, 0.376)
