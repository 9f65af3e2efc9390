"""Faults that users of forecasting libraries report.

What the shared adapter alone decides is tested on one forecaster, and the rest on each.
"""

import pickle
import random
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from sktime.forecasting.base import ForecastingHorizon
from sktime.split import ExpandingWindowSplitter
from tiny_models import (
    LEADS,
    NEURAL,
    WINDOWED,
    assert_close,
    differs,
    farm,
    fitted,
    fleet,
    learn_from_few_rows,
    tiny,
    weather_driven,
)
from torch import nn

from sktime_wind import MSTGCNForecaster, NetworkForecaster, TimeAttentionForecaster, WeatherToPowerForecaster
from sktime_wind.model import calibration
from sktime_wind.training.optimiser import FlatAdamW
from sktime_wind.training.recipe import RECIPES, Recipe

each_forecaster = pytest.mark.parametrize("cls", NEURAL)
each_windowed = pytest.mark.parametrize("cls", WINDOWED)


@each_windowed
def test_update_moves_the_forecast_on_and_leaves_the_network(cls):
    model, y, X = fitted(cls)
    calm, gale = (deepcopy(model).update(0 * y[150:170] + level, X=X) for level in (5, 90))
    assert calm.predict(X=X).index.equals(y.index[170:174])
    assert (calm.predict(X=X) < gale.predict(X=X)).all()
    assert_close(gale.predict_rolling(y, X, y.index[[149]], LEADS)[0][0], model.predict(X=X))


def test_overlapping_updates_keep_the_history_right():
    model, y, X = fitted(NetworkForecaster)
    expected = deepcopy(model).update(y[150:180], X=X, update_params=False).predict(X=X)
    for rows in (slice(140, 160), slice(155, 180), slice(165, 170)):
        model.update(y[rows], X=X[rows], update_params=False)
    pd.testing.assert_series_equal(model.predict(X=X), expected)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_an_absent_stamp_is_the_same_as_nan_on_an_index_without_freq(zone):
    y, X = (part.tz_localize(zone) for part in farm())
    kept = ~np.isin(np.arange(200), [1, 70, 71, 148, 150])
    forecasts = []
    for power, columns in ((y[kept], X[kept]), (y.where(kept), X.where(pd.Series(kept, X.index), axis=0))):
        model = weather_driven(NetworkForecaster).fit(power[: y.index[149]], X=columns, fh=LEADS)
        last = power[power.index == y.index[151]]
        forecasts.append(model.update(last.set_axis(list(last.index)), X=columns).predict(X=columns))
    assert list(forecasts[0].index) == list(y.index[152:156])
    assert_close(*forecasts)


@pytest.mark.parametrize("change", ["2024-03-31", "2024-10-27"])
def test_a_horizon_runs_across_a_clock_change(change):
    start = pd.Timestamp(change, tz="Europe/Berlin") - pd.Timedelta(hours=149)
    index = pd.DatetimeIndex(list(pd.date_range(start, periods=200, freq="h")))
    y, X = (part.set_axis(index) for part in farm())
    model = weather_driven(NetworkForecaster).fit(y[:150], X=X, fh=LEADS)
    forecast = model.predict(X=X)
    assert forecast.index.equals(index[150:154])
    for absolute in (index[150:154], ForecastingHorizon(index[150:154], is_relative=False), None):
        assert forecast.equals(model.predict(absolute, X))
    in_utc = weather_driven(NetworkForecaster).fit(y[:150].tz_convert("UTC"), X=X, fh=LEADS)
    assert_close(forecast, in_utc.predict(X=X))


@pytest.mark.parametrize("length", [30, 1500])
@each_forecaster
def test_a_long_outage_before_the_cutoff_still_gives_a_forecast(cls, length):
    y, X = farm(160 + length, cls)
    y = y.where(np.arange(len(y)) < 150)[:-10]
    updated = fitted(cls, capacity=99.0)[0].update(y[150:], X=X)
    for model in (updated, updated.clone().fit(y, X=X, fh=LEADS)):
        forecast = model.predict(X=X)
        assert forecast.index.equals(X.index[-10:-6])
        assert forecast.between(y.min(), 99).all()


def test_a_sensor_may_die_after_training_or_before():
    model, y, X = fitted(NetworkForecaster)
    dead = X.assign(mast_speed=np.nan)
    assert model.update(y[150:190], X=dead).predict(X=dead).notna().all()
    with pytest.warns(UserWarning, match="no value in the training rows.*'mast_speed'"):
        assert model.fit(y[:190], X=dead, fh=LEADS).predict(X=X).notna().all()


@pytest.mark.parametrize("rare_value", [0.0, 1.0])
@each_windowed
def test_a_sentinel_in_a_column_that_barely_varied_does_not_wreck_the_forecast(cls, rare_value):
    y, X = farm(cls=cls)
    X = X.assign(icing=np.where(np.arange(200) == 20, rare_value, 0.0))
    model = weather_driven(cls).fit(y[:150], X=X, fh=LEADS)
    X.loc[y.index[159] :, "icing"] = -999_999
    assert model.update(y[150:160], X=X).predict(X=X).max() < 200


def test_a_renamed_or_absent_column_is_named_and_an_extra_one_ignored():
    model, y, X = fitted(NetworkForecaster)
    renamed, extra = X.rename(columns={"nwp_speed": "speed"}), X.assign(aaa=1.0)
    for wrong in (renamed, None):
        with pytest.raises(ValueError, match="'nwp_speed'"):
            model.predict(X=wrong)
    with pytest.raises(ValueError, match="'nwp_speed'"):
        model.update(y[150:160])
    with pytest.warns(UserWarning, match="absent.*'nwp_speed'"):
        deepcopy(model).update(y[150:160], X=renamed)
    one, other = (deepcopy(model).update(y[150:160], X=x).predict(X=x) for x in (X, extra))
    assert one.equals(other)


@each_forecaster
def test_update_refuses_more_series_than_fit_had(cls):
    model, y, X = fitted(cls)
    for wrong in ((pd.DataFrame({"a": y, "b": y}), X), fleet(cls=cls)):
        with pytest.raises(ValueError, match=r"[Ff]it "):
            model.update(*wrong)


def test_infinities_and_repeated_stamps_are_named():
    y, X = farm()
    stamp, twice = y.index[40], np.r_[:41, 40:200]
    for data, message in [
        ((y.mask(y.index == stamp, np.inf), X), f"in y .first inf at {stamp}"),
        ((y, X.assign(nwp_speed=X["nwp_speed"].mask(X.index == stamp, -np.inf))), f"'nwp_speed'.*{stamp}"),
        ((y.iloc[twice] + np.arange(201), X), f"more than once.*{stamp}"),
        ((y, X.iloc[twice].add(np.arange(201) / 99, axis=0)), f"more than once.*{stamp}"),
    ]:
        with pytest.warns(UserWarning, match=message):
            weather_driven(NetworkForecaster).fit(*data, fh=LEADS)


@each_forecaster
def test_one_row_too_few_gives_the_rows_needed_and_the_rows_given(cls):
    y, X = farm(cls=cls)
    needed = 12 + 4 + 1 if cls in WINDOWED else 4
    assert weather_driven(cls).fit(y[:needed], X=X, fh=LEADS).predict(X=X).notna().all()
    with pytest.raises(ValueError, match=f"needs {needed} rows.* has {needed - 1}"):
        weather_driven(cls).fit(y[: needed - 1], X=X, fh=LEADS)


def test_weather_that_stops_short_of_the_horizon_is_named_with_its_stamp():
    model, y, X = fitted(NetworkForecaster)
    with pytest.warns(UserWarning, match=f"missing.*'nwp_speed' .first at {y.index[153]}"):
        assert model.predict(X=X[:153]).notna().all()
    assert model.predict([1, 2, 3], X=X[:153]).notna().all()


@each_forecaster
def test_one_seed_gives_one_forecast_and_leaves_no_trace(cls, tmp_path, monkeypatch, capfd):
    def global_state():
        numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
        torch_state = torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()
        return random.getstate(), numpy_state, torch_state, list(warnings.filters)

    def forecast(seed):
        params = {"dropout": 0.3} if "dropout" in cls.get_param_names() else {}
        model = weather_driven(cls, n_members=2, random_state=seed, **params).fit(y[:150], X=X, fh=LEADS)
        first = model.update(y[150:160], X=X).predict_quantiles(X=X)
        assert first.equals(model.predict_quantiles(X=X))
        return first

    learn_from_few_rows(monkeypatch)
    y, X = farm(cls=cls)
    y.iloc[5] = X.iloc[7] = np.nan
    monkeypatch.chdir(tmp_path)
    first = forecast(1)  # imports may add warning filters of their own
    inputs, state = deepcopy((y, X)), global_state()
    with torch.no_grad():
        assert first.equals(forecast(1))
    assert differs(first, forecast(2))
    assert differs(first, forecast(None))
    assert global_state() == state
    assert y.equals(inputs[0])
    assert X.equals(inputs[1])
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_the_progress_bar_shows_on_a_terminal_unless_it_is_switched_off(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    for verbose in (True, False):
        fitted(NetworkForecaster, verbose=verbose)
        assert ("Training" in capsys.readouterr().err) == verbose


UPDATES = {
    "update": lambda model, y, X: model.update(y, X=X),
    "update_predict_single": lambda model, y, X: model.update_predict_single(y, LEADS, X),
    "update_predict": lambda model, y, X: model.update_predict(
        y, ExpandingWindowSplitter(LEADS, 5, 10), X, reset_forecaster=False
    ),
}


@pytest.mark.parametrize("call", UPDATES)
def test_a_failed_update_changes_nothing(call):
    model, y, X = fitted(NetworkForecaster)
    before = model.predict(X=X)
    with pytest.raises(ValueError, match="infinite"):
        UPDATES[call](model, (y[150:180] + np.inf).rename("other"), X)
    pd.testing.assert_series_equal(model.predict(X=X), before)


@pytest.mark.parametrize("panel", [False, True])
@each_forecaster
def test_an_interrupted_update_changes_nothing(cls, panel, monkeypatch):
    y, X = fleet(("a", "b") if panel else ("a",), 330, cls)
    y, X = (y, X) if panel else (y.loc["a"], X.loc["a"])
    times = y.index.get_level_values(-1)
    old, new = times < times[150], times.isin(times[150:320])
    model = weather_driven(cls, batch_size=1).fit(y[old], X=X[old], fh=LEADS)
    before, steps, step = model.predict(X=X), [], FlatAdamW.step
    monkeypatch.setattr(FlatAdamW, "step", lambda *arguments: steps.append(step(*arguments)))
    deepcopy(model).update(y[new], X=X[new])

    def interrupt_the_last_step(*arguments):
        step(*arguments)
        steps.pop()
        if not steps:
            raise KeyboardInterrupt

    monkeypatch.setattr(FlatAdamW, "step", interrupt_the_last_step)
    with pytest.raises(KeyboardInterrupt):
        model.update(y[new], X=X[new])
    pd.testing.assert_frame_equal(model.predict(X=X), before)


@each_forecaster
def test_memory_does_not_grow_over_updates_of_10000_rows(cls, monkeypatch):
    monkeypatch.setattr(calibration, "MOST_PROBES", 100)
    monkeypatch.setitem(RECIPES, "tuned", Recipe(most_parts=1))
    y, X = farm(15_000, cls)
    model, sizes = weather_driven(cls).fit(y[:1000], X=X[:1000], fh=LEADS), []
    model.update(y[:5000], X=X)  # which fills the bounded stores of past errors
    for start in range(5000, 15_000, 250):
        rows = slice(start, start + 250)
        model.update(y[rows], X=X[rows], update_params=start % 5000 == 1000)
        sizes.append(len(pickle.dumps(model)))
    assert max(sizes) - min(sizes) < 50


SHARED_BAD = [
    {"capacity": -1},
    {"capacity": "absent"},
    {"capacity": [99]},
    {"capacity": 0.099},
    {"n_members": 0},
    {"max_steps": 1.5},
    {"batch_size": 10**9},
    {"learning_rate": 0},
    {"learning_rate": np.nan},
    {"random_state": -1},
    {"verbose": "yes"},
    {"device": "gpu"},
    {"device": 0},
]
WINDOW_BAD = [{"window_length": 10**9}, {"window_length": "96"}, {"recipe": "best"}]
WINDOW_BAD += [{"known_future": 3}, {"known_future": ("absent",)}]
SIZE_BAD = [{"width": 0}, {"width": 10**7}, {"n_layers": -1}]
PAPER_BAD = [*WINDOW_BAD, *SIZE_BAD, {"n_heads": 0}, {"patch_length": 0}, {"dropout": 1.0}]
OWN_BAD = {
    MSTGCNForecaster: [
        *PAPER_BAD,
        {"kernels": 5},
        {"kernels": (0,)},
        {"high_band": "min"},
        {"use_graph": "no"},
    ],
    TimeAttentionForecaster: [*PAPER_BAD, {"n_modes": -1}, {"cross_variable": None}],
    NetworkForecaster: [*WINDOW_BAD, {"network": nn.Identity()}, {"network_params": 3}, {"n_modes": 0.5}],
    WeatherToPowerForecaster: SIZE_BAD,
}


@each_forecaster
def test_a_bad_parameter_is_named_before_any_training(cls, monkeypatch):
    y, X = farm(cls=cls)
    monkeypatch.delattr(FlatAdamW, "step")
    for bad in SHARED_BAD + OWN_BAD[cls]:
        with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
            tiny(cls, **bad).fit(y, X=X, fh=LEADS)


@each_windowed
def test_a_window_too_large_for_memory_is_named_before_any_training(cls, monkeypatch):
    y, X = farm(4200)
    monkeypatch.delattr(FlatAdamW, "step")
    with pytest.raises(ValueError, match=r"GB.*window_length"):
        tiny(cls, window_length=4096, batch_size=65_536).fit(y, X=X, fh=LEADS)


@pytest.mark.parametrize("max_steps", [1, 10])
@each_forecaster
def test_divergence_is_an_error_that_names_the_learning_rate(cls, max_steps):
    with pytest.raises(FloatingPointError, match=r"diverged.*learning_rate"):
        fitted(cls, learning_rate=1e12, max_steps=max_steps)


class Logarithm(nn.Module):
    """Finite on the training rows, and not in a wind that never changes."""

    def forward(self, past, future):
        return (future.amax(1) - future.amin(1)).log()


def test_a_network_that_returns_nan_gives_an_error_and_not_a_forecast():
    model, _, X = fitted(NetworkForecaster, network=lambda shape: Logarithm())
    for predict in (model.predict, model.predict_quantiles):
        with pytest.raises(FloatingPointError, match="not finite"):
            predict(X=X * 0 + 45)


@pytest.mark.parametrize("absolute", [False, True])
def test_the_users_own_warning_filter_stays_in_front(absolute):
    model, y, X = fitted(NetworkForecaster)
    warnings.simplefilter("ignore", FutureWarning)
    before = list(warnings.filters)
    model.fit(y[:150], X=X[:150], fh=LEADS).update(y[150:160], X=X)
    model.predict_interval(y.index[160:164] if absolute else LEADS, X=X)
    assert warnings.filters == before
