"""Each family of baselines learns what it should, and is not handicapped."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.arima.model import ARIMA
from tiny_models import as_runs

from sktime_wind import backtest
from sktime_wind.baselines import make_baseline

NEURALFORECAST = "mlp lstm gru tcn transformer informer autoformer fedformer itransformer".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def upwind():
    """White-noise power that a mast upwind measures two rows early."""
    wind = np.random.default_rng(0).uniform(1, 9, 702)
    return pd.Series(wind[:-2]), pd.DataFrame({"mast": wind[2:]})


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ridge", {}),
        ("random_forest", {"n_estimators": 20, "min_samples_leaf": 5}),
        ("boosted_trees", {"n_estimators": 150, "learning_rate": 0.2, "min_samples_leaf": 5}),
        ("mlp", {"max_steps": 150}),
        ("lstm", {"max_steps": 150, "learning_rate": 0.02}),
    ],
)
def test_learns_from_a_past_measurement(upwind, name, settings):
    y, X = upwind
    model = make_baseline(name, window_length=3, **settings).fit(y[:600], X=X[:600], fh=[1, 2])
    mean, _ = model.predict_rolling(y, X, y.index[600:698], [1, 2])
    assert np.mean((mean - np.column_stack([y[601:699], y[602:700]])) ** 2) < 0.4 * y.var()


@pytest.mark.parametrize("as_run", [False, True], ids=["column", "runs"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ridge", {}),
        ("arima", {"order": (1, 0, 0)}),
        ("random_forest", {"n_estimators": 20, "min_samples_leaf": 5}),
        ("boosted_trees", {"n_estimators": 150, "learning_rate": 0.2, "min_samples_leaf": 5}),
        ("mlp", {"max_steps": 150}),
        ("itransformer", {"max_steps": 150, "learning_rate": 0.02}),
    ],
)
def test_learns_a_power_curve_from_a_weather_forecast(name, settings, as_run):
    speed = pd.Series(np.random.default_rng(0).uniform(1, 15, 700), name="nwp")
    y, X = speed.clip(3, 12) ** 3, as_runs(speed, [2, 3]) if as_run else speed.to_frame()
    model = make_baseline(name, window_length=3, known_future=["nwp"], **settings)
    assert backtest(model, y, X, fh=[2, 3]).scores()["r2"].item() > 0.75


@pytest.mark.parametrize("name", NEURALFORECAST)
def test_the_first_lead_reads_the_newest_row_of_power_and_of_x(upwind, name):
    y, X = upwind
    model = make_baseline(name, max_steps=1, batch_size=4).fit(y[:100], X=X[:100], fh=range(1, 7))
    bump = 3.0 * (y.index == 120)
    forecasts = [
        model.predict_rolling(*data, y.index[[120]], [1])[0].item()
        for data in ((y, X), (y + bump, X), (y, X.add(bump, axis=0)))
    ]
    assert len(set(forecasts)) == 3


@pytest.mark.parametrize("order", [(2, 0, 1), (1, 1, 0)])
def test_arima_gives_statsmodels_own_forecast(order):
    y = pd.Series(50 + np.convolve(np.random.default_rng(0).normal(size=260), 0.8 ** np.arange(20), "valid"))
    model = make_baseline("arima", order=order, window_length=10).fit(y[:200], fh=[1, 5])
    centre, scale = y[:200].mean(), y[:200].std(ddof=0)
    z = ((y - centre) / scale).to_numpy()
    expected = ARIMA(z[:200], order=order).fit().apply(z[-10:]).forecast(5)[[0, 4]] * scale + centre
    np.testing.assert_allclose(model.update(y[200:]).predict(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ridge", {"window_length": 0}, "window_length must be at least 1"),
        ("ridge", {"capacity": "99"}, "capacity must be a number"),
        ("arima", {"order": (1, 0)}, "order must be three integers"),
        ("random_forest", {"n_estimators": 2.5}, "n_estimators must be an integer"),
        ("mlp", {"model": "NHITS"}, "model must be one of"),
        ("itransformer", {"hidden_size": 30}, "multiple of 8"),
        ("itransformer", {"model_params": {"usenorm": False}}, "no parameter 'usenorm'"),
        ("informer", {"window_length": 4}, "needs a window of 8 rows"),
    ],
)
def test_a_bad_setting_is_named(upwind, name, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_baseline(name, **settings).fit(upwind[0], fh=[1])
