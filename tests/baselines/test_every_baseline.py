"""The promises that every baseline keeps, at tiny settings."""

import logging
import os
import pickle
import random
import warnings
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

from sktime_wind import MSTGCNForecaster, TimeAttentionForecaster, compare, make_wind_farm
from sktime_wind.baselines import BASELINES, make_baseline
from sktime_wind.datasets import load_stategrid

LEADS = [1, 2, 4]
SPLIT = 200
NEURAL = {"max_steps": 2, "batch_size": 8}
TINY = {
    "persistence": {},
    "ridge": {},
    "arima": {"order": (1, 0, 0)},
    "random_forest": {"n_estimators": 3},
    "boosted_trees": {"n_estimators": 3},
}

every_baseline = pytest.mark.parametrize("name", BASELINES)


@cache
def farm():
    """Measurements with missing values and absent stamps, in the training rows and after them."""
    y, X = make_wind_farm(n_rows=260)
    y = y + 20  # clear of the floor at which forecasts are clipped
    X = X[["mast_speed", "temperature"]].copy()
    y.iloc[[30, 31, 90, 215, 229]] = np.nan
    X.iloc[[50, 220, 229], 0] = np.nan
    absent = y.index[[70, 71, 222]]
    return y.drop(absent), X.drop(absent)


def fit(name):
    y, X = farm()
    model = make_baseline(name, window_length=12, **TINY.get(name, NEURAL))
    return model.fit(y.iloc[:SPLIT], X=X.iloc[:SPLIT], fh=LEADS)


fitted = cache(fit)


def global_state():
    return (
        random.getstate(),
        np.random.get_state()[1].tobytes(),  # noqa: NPY002
        torch.get_rng_state().numpy().tobytes(),
        torch.get_num_threads(),
        {name: value for name, value in os.environ.items() if name.startswith("PL_")},
        list(warnings.filters),
        logging.getLogger("lightning_fabric.utilities.seed").disabled,
    )


@every_baseline
def test_forecast_follows_update(name):
    y, X = farm()
    new = slice(SPLIT, SPLIT + 10)
    forecasts = [
        deepcopy(fitted(name)).update(power, X=X.iloc[new], update_params=False).predict()
        for power in (y.iloc[new], y.iloc[new] * 0 + np.linspace(25, 110, 10))
    ]
    assert list(forecasts[0].index) == [y.index[SPLIT + 9] + pd.Timedelta(minutes=15 * k) for k in LEADS]
    assert np.isfinite(forecasts).all()
    assert not np.allclose(forecasts[0], fitted(name).predict(), rtol=0, atol=1e-6)
    assert not np.allclose(*forecasts, rtol=0, atol=1e-6)


@every_baseline
def test_predict_rolling_equals_the_update_and_predict_loop(name):
    y, X = farm()
    model, cutoffs = deepcopy(fitted(name)), y.index[[200, 201, 213, 226, 250]]
    batched, quantiles = model.predict_rolling(y, X, cutoffs, LEADS)
    looped = []
    for cutoff in cutoffs:
        new = (y.index > model.cutoff[0]) & (y.index <= cutoff)
        looped.append(model.update(y[new], X=X[new], update_params=False).predict())
    assert quantiles is None
    assert np.isfinite(batched).all()
    np.testing.assert_allclose(batched, looped, rtol=1e-4)


@every_baseline
def test_nothing_after_the_cutoff_changes_a_forecast(name):
    y, X = farm()
    model, cutoffs = fitted(name), y.index[[213, 240]]  # power is missing at the first
    other_y, other_X = y.copy(), X.copy()
    other_y.iloc[214:], other_X.iloc[214:] = 77.0, 33.0
    true, _ = model.predict_rolling(y, X, cutoffs, LEADS)
    other, _ = model.predict_rolling(other_y, other_X, cutoffs, LEADS)
    np.testing.assert_array_equal(true[0], other[0])
    assert not np.array_equal(true[1], other[1])
    served = deepcopy(model).update(y.iloc[SPLIT:214], X=other_X, update_params=False).predict(X=other_X)
    np.testing.assert_allclose(served, true[0], rtol=1e-4)


@every_baseline
def test_a_forecast_column_is_read_ahead_alike_in_a_batch_and_in_service(name):
    y, X = farm()
    model = make_baseline(name, window_length=12, known_future=["temperature"], **TINY.get(name, NEURAL))
    model.fit(y.iloc[:SPLIT], X=X, fh=LEADS)
    served = model.predict(X=X)
    np.testing.assert_allclose(model.predict_rolling(y, X, model.cutoff, LEADS)[0][0], served, rtol=1e-4)
    assert served.equals(model.predict(X=X.assign(mast_speed=0.0)))
    if name != "persistence":
        with pytest.warns(UserWarning, match="Weather is missing.*'temperature'"):
            assert np.isfinite(model.predict(X=X.iloc[: SPLIT + 1])).all()


@every_baseline
def test_fit_is_seeded_and_quiet_and_survives_pickling(name, tmp_path, monkeypatch, capfd, caplog):
    expected = fitted(name).predict()
    monkeypatch.chdir(tmp_path)
    capfd.readouterr()
    before = global_state()
    saved = pickle.dumps(fit(name))
    forecast = pickle.loads(saved).predict()
    assert global_state() == before
    pd.testing.assert_series_equal(forecast, expected, check_exact=True)
    assert b"sktime_wind.baselines." not in saved
    assert not list(tmp_path.iterdir())
    assert not caplog.records
    assert capfd.readouterr() == ("", "")


def test_compare_runs_ours_and_every_baseline_on_state_grid(data_dir):
    y, X = load_stategrid(data_dir / "stategrid" / "site1_first_20000.csv")
    models = {name: make_baseline(name, window_length=12, **TINY.get(name, NEURAL)) for name in BASELINES}
    models |= {"mstgcn": MSTGCNForecaster(**NEURAL), "time_attention": TimeAttentionForecaster(**NEURAL)}
    table = compare(models, y[:1000], X[:1000], fh=12, step=4)
    assert set(table.index) == set(models)
    assert np.isfinite(table["mse"]).all()
    assert (table["skipped"] == 0).all()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'itransformer'.*not 'iTransformer'"):
        make_baseline("iTransformer")
