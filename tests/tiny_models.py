"""Small forecasters and series that the tests of the neural forecasters share."""

import numpy as np
import pandas as pd
import pytest
import torch

from sktime_wind import (
    MSTGCNForecaster,
    NetworkForecaster,
    TimeAttentionForecaster,
    WeatherToPowerForecaster,
    make_wind_farm,
)
from sktime_wind.data.run_columns import run_column
from sktime_wind.evaluation.backtests.chains import Chain
from sktime_wind.evaluation.backtests.replay import Replay
from sktime_wind.model.scope import Scope
from sktime_wind.training import train
from sktime_wind.training.side_by_side import Trainers
from sktime_wind.training.split import split_rows

PAPERS = [MSTGCNForecaster, TimeAttentionForecaster]
WINDOWED = [*PAPERS, NetworkForecaster]
NEURAL = [*WINDOWED, WeatherToPowerForecaster]
LEADS = [1, 2, 3, 4]
ALPHA = [0.1, 0.5, 0.9]

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")

_SIZES = {
    MSTGCNForecaster: {"window_length": 12, "width": 8, "channels": 2, "patch_length": 3},
    TimeAttentionForecaster: {"window_length": 12, "width": 8, "n_modes": 2, "patch_length": 4},
    NetworkForecaster: {"window_length": 12},
    WeatherToPowerForecaster: {"width": 8, "n_layers": 1, "known_future": "all"},
}
_TRAINING = {"n_members": 1, "max_steps": 2, "batch_size": 16, "device": "cpu", "random_state": 0}


def tiny(cls, **params):
    """A forecaster that fits in a few hundredths of a second."""
    return cls(**(_TRAINING | _SIZES[cls] | params))


def weather_driven(cls, **params):
    """A tiny forecaster that reads nwp_speed ahead."""
    return tiny(cls, **({"known_future": ("nwp_speed",)} if cls in WINDOWED else {}) | params)


def farm(n_rows=200, cls=MSTGCNForecaster, random_state=0):
    """A simulated hourly farm, with the columns that suit `cls`."""
    y, X = make_wind_farm(n_rows, freq="1h", random_state=random_state)
    return y, X[["mast_speed", "nwp_speed"] if cls in WINDOWED else ["nwp_speed"]]


def fitted(cls, **params):
    """A forecaster fitted on the first 150 rows of a farm, and the farm's 200 rows."""
    y, X = farm(cls=cls)
    return weather_driven(cls, **params).fit(y[:150], X=X[:150], fh=LEADS), y, X


def fleet(sites=("a", "b", "c"), n_rows=150, cls=MSTGCNForecaster):
    """A panel (site, time) of simulated farms."""
    farms = [farm(n_rows, cls, random_state=seed) for seed in range(len(sites))]
    y, X = (pd.concat(parts, keys=sites, names=["site", "time"]) for parts in zip(*farms, strict=True))
    return y.to_frame(), X


def first_rows(panel, n_rows):
    return panel.groupby(level="site", sort=False).head(n_rows)


def last_rows(panel, n_rows):
    return panel.groupby(level="site", sort=False).tail(n_rows)


def training_job(monkeypatch, model, y, X, fh):
    """The first network, the task and the rows that fitting this model trains."""
    jobs = []
    monkeypatch.setattr(train, "Trainers", lambda *job: jobs.append(job) or Trainers(*job))
    model.fit(y, X=X, fh=fh)
    networks, task = jobs[0][:2]
    return networks[0].train(), task, split_rows(task.windows, task.recipe, seed=0).training


def as_runs(forecast, leads=LEADS):
    """A weather forecast as run columns: row t holds its values at t + lead."""
    return pd.DataFrame({run_column(forecast.name, lead): forecast.shift(-lead) for lead in leads})


def as_fleet_runs(forecast):
    """`as_runs` of each site of a panel."""
    sites = forecast.index.unique("site")
    return pd.concat({site: as_runs(forecast.loc[site]) for site in sites}, names=["site"])


def autoregression(shocks, memory):
    """A series that starts at zero, and keeps this share of its last value at each shock."""
    values = np.zeros(len(shocks) + 1)
    for row, shock in enumerate(shocks, 1):
        values[row] = memory * values[row - 1] + shock
    return values


def learn_from_few_rows(monkeypatch):
    """Let `update` train after eight rows, where it would wait for a week."""
    monkeypatch.setattr(Scope, "week", 8)


def hourly(values):
    return pd.Series(values, pd.date_range("2024-01-01", periods=len(values), freq="h"), name="power")


def assert_close(actual, expected):
    """Equal but for float32's rounding, on power of about 100."""
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol=1e-4, atol=2e-3)


def assert_batch_equals_loop(run, model, monkeypatch):
    """Compare the two ways of `run(model, alpha=...)`, a backtest, and return the batch's result."""
    alpha = [0.1, 0.9] if model.get_tag("capability:pred_int") else None
    with monkeypatch.context() as no_loop:
        no_loop.delattr(Replay, "loop")
        batched = run(model, alpha=alpha)
    monkeypatch.setattr(Chain, "can_batch", lambda *_, **__: False)
    looped = run(model, alpha=alpha)
    assert batched.forecasts.index.equals(looped.forecasts.index)
    assert_close(batched.forecasts, looped.forecasts)
    if alpha:
        assert_close(batched.quantiles, looped.quantiles)
    return batched


def differs(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).max() > 1e-4
