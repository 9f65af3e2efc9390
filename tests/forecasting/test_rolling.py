"""The batched path gives what a loop of update and predict gives."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.base import BaseForecaster
from sktime.split import ExpandingWindowSplitter, SlidingWindowSplitter
from tiny_models import (
    ALPHA,
    LEADS,
    WINDOWED,
    as_runs,
    assert_close,
    farm,
    fitted,
    tiny,
    weather_driven,
)

from sktime_wind import MSTGCNForecaster, NetworkForecaster, WeatherToPowerForecaster, backtest
from sktime_wind.data import history
from sktime_wind.model import windows

N_TRAIN = 1920


def with_gaps(y, X):
    """NaN and absent stamps, in training and after it."""
    rows = np.arange(len(y))
    y = y.mask((rows % 37 == 5) | ((rows > 1980) & (rows < 2020)))
    X = X.assign(mast_speed=X["mast_speed"].mask(rows % 11 < 3))
    return y[rows % 29 != 8], X[rows % 31 != 3], {}


def with_weather(y, X):
    return (
        y,
        X.assign(nwp_speed=X["nwp_speed"].mask(X.index == X.index[2001])),
        {"known_future": ("nwp_speed",)},
    )


def with_runs(y, X):
    return y, X[["mast_speed"]].join(as_runs(X["nwp_speed"].mask(X.index == X.index[2001]))), {}


def with_capacity(y, X):
    available = pd.Series(np.resize([99.0, 99, 60, 0, 99, 30, 99], len(y)), y.index)
    return y * available / 99, X.assign(available=available), {"capacity": "available"}


@pytest.mark.parametrize(
    ("case", "n_degraded"), [(with_gaps, 0), (with_weather, 1), (with_runs, 1), (with_capacity, 0)]
)
@pytest.mark.parametrize("cls", WINDOWED)
def test_backtest_equals_the_loop_on_a_history_longer_than_is_remembered(cls, case, n_degraded):
    y, X, params = case(*farm(2120))
    model = tiny(cls, **params, **({"n_modes": 1} if cls is NetworkForecaster else {}))
    result = backtest(model, y, X, LEADS, start=farm(2120)[0].index[N_TRAIN], step=40, alpha=ALPHA)
    looped, forecasts = result.forecaster, result.forecasts.dropna()
    assert len(looped._fitted.history.recent.rows) < N_TRAIN
    assert (len(forecasts), result.n_degraded) == (5, n_degraded)
    _, quantiles = looped.predict_rolling(y, X, forecasts.index, LEADS, ALPHA)
    for number, cutoff in enumerate(forecasts.index):
        new = y.reindex(pd.date_range(looped.cutoff[0], cutoff, freq="h"))
        looped.update(new, X=X[new.index[0] : cutoff], update_params=False)
        assert_close(looped.predict(X=X), forecasts.loc[cutoff])
        assert_close(looped.predict_quantiles(X=X, alpha=ALPHA), quantiles[number])


@pytest.mark.parametrize(
    "cv",
    [
        ExpandingWindowSplitter(LEADS, initial_window=3, step_length=15),
        ExpandingWindowSplitter([2], initial_window=1, step_length=15),
        SlidingWindowSplitter([1, 4], window_length=5, step_length=15),
    ],
    ids=["expanding", "one lead", "rows between the windows"],
)
@pytest.mark.parametrize(
    ("cls", "as_frame"),
    [(WeatherToPowerForecaster, False), (NetworkForecaster, False), (NetworkForecaster, True)],
)
def test_update_predict_equals_sktimes_loop(cls, as_frame, cv, monkeypatch):
    y, X = farm()
    y = y.to_frame() if as_frame else y
    batched = weather_driven(cls).fit(y[:150], X=X, fh=LEADS)
    looped = deepcopy(batched)
    y = y[:190]
    forecasts = batched.update_predict(y[150:], cv, X, update_params=False, reset_forecaster=False)
    monkeypatch.setattr(cls, "update_predict", BaseForecaster.update_predict)
    expected = looped.update_predict(y[150:], cv, X, update_params=False)
    assert type(forecasts) is type(expected)
    assert all(one.equals(other) for one, other in zip(forecasts.axes, expected.axes, strict=True))
    assert_close(forecasts, expected)
    looped.update_predict(y[150:], cv, X, update_params=False, reset_forecaster=False)
    assert batched.cutoff == looped.cutoff
    assert_close(np.ravel(batched.predict(LEADS, X)), np.ravel(looped.predict(LEADS, X)))


@pytest.mark.parametrize("update_params", [False, True])
def test_update_predict_takes_missing_stamps_and_leaves_the_forecaster(update_params):
    model, y, X = fitted(NetworkForecaster)
    before, later = model.predict(X=X), y[150:170].drop(y.index[[151, 158]])
    cv = ExpandingWindowSplitter(LEADS, initial_window=3, step_length=10)
    table = model.update_predict(later, cv, X=X, update_params=update_params)
    assert model.predict(X=X).equals(before)
    assert list(table.columns) == list(later.index[[2, 12]])
    assert_close(table.iloc[:, 0].dropna(), model.update(later[:3], X, update_params).predict(X=X))


def test_update_predict_labels_a_forecast_from_an_empty_window_truly():
    model, y, X = fitted(NetworkForecaster)
    cv = SlidingWindowSplitter(LEADS, window_length=5, step_length=10, start_with_window=False)
    first = model.update_predict(y[160:180], cv, X=X, update_params=False).iloc[:, 0].dropna()
    assert first.equals(model.predict(X=X))


def test_update_predict_goes_on_where_the_weather_ends():
    model, y, X = fitted(MSTGCNForecaster)
    table = model.update_predict(y[150:], ExpandingWindowSplitter(LEADS, 1), X=X[:170], update_params=False)
    assert (table.count() == len(LEADS)).all()


@pytest.mark.parametrize("cls", WINDOWED)
def test_neither_the_order_of_cutoffs_nor_the_chunking_matters(cls, monkeypatch):
    model, y, X = fitted(cls)
    whole, _ = model.predict_rolling(y, X, y.index[150:190], LEADS)
    monkeypatch.setattr(history, "BLOCK", 16)
    monkeypatch.setattr(windows, "MODE_BUDGET", 1000)
    assert_close(model.predict_rolling(y, X, y.index[150:190][::-1], LEADS)[0][::-1], whole)


@pytest.mark.parametrize("leads", [[], [0, 1], [1.5]])
def test_leads_must_be_positive_integers(leads):
    model, y, X = fitted(NetworkForecaster)
    with pytest.raises(ValueError, match="leads must be positive integers"):
        model.predict_rolling(y, X, y.index[150:152], leads)
