"""What `update` teaches: the quantiles' widths at once, and new weights once they have proved better."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from tiny_models import ALPHA, LEADS, NEURAL, assert_close, differs, farm, hourly, tiny, weather_driven

from sktime_wind import NetworkForecaster, load_model, save_model
from sktime_wind.data import history
from sktime_wind.training.optimiser import FlatAdamW

each_forecaster = pytest.mark.parametrize("cls", NEURAL)
Y, X = farm(3400)
ROWS = np.arange(len(Y))


def noise(sizes, seed=0):
    return hourly(50 + np.asarray(sizes) * np.random.default_rng(seed).normal(size=len(sizes)))


def coverage(model, y, rows, leads=LEADS):
    """Of the 80% interval, by site and lead."""
    wide = y if y.ndim == 1 else y["power"].unstack("site")
    low, high = np.moveaxis(model.predict_rolling(y, None, wide.index[rows], leads, [0.1, 0.9])[1], -1, 0)
    truth = np.moveaxis(wide.to_numpy()[rows[:, None] + leads], 1, -1)
    return ((low <= truth) & (truth <= high)).mean(0)


@pytest.mark.parametrize("change", [0.6, 1.6])
def test_widths_follow_a_change_in_the_errors_without_any_learning(change):
    y = noise(np.r_[np.full(1500, 4), np.full(3500, 4 * change)])
    model = tiny(NetworkForecaster, max_steps=60, capacity=100.0).fit(y[:1500], fh=LEADS)
    assert abs(coverage(model, y, np.arange(1500, 1620)).mean() - 0.8) > 0.07
    assert coverage(model, y, np.arange(3500, 4990)).mean() == pytest.approx(0.8, abs=0.03)


def test_each_site_has_a_width_of_its_own():
    sites = {"a": noise(np.r_[np.full(800, 4), np.full(6200, 6)], 1), "b": noise(np.full(7000, 4), 2)}
    y = pd.concat(sites, names=["site", "time"]).to_frame()
    model = tiny(NetworkForecaster, max_steps=60, capacity=100.0).fit(y.groupby("site").head(800), fh=LEADS)
    np.testing.assert_allclose(coverage(model, y, np.arange(5500, 6990)).mean(-1), 0.8, atol=0.04)


def test_each_lead_has_a_width_of_its_own():
    """An untrained network has a random walk's widths, which are too narrow at first for white noise."""
    walk = hourly(50 + 10 * np.sin(np.arange(1500) / 9)) + noise(np.full(1500, 0.5)) - 50
    y = pd.concat([walk, noise(np.full(9000, 2))[1500:]])
    model, leads = tiny(NetworkForecaster, max_steps=1, capacity=100.0).fit(y[:1500], fh=8), [2, 8]
    early, late = (coverage(model, y, np.arange(start, start + 900), leads) for start in (1500, 8000))
    assert np.ptp(late) < 0.5 * np.ptp(early)


@each_forecaster
def test_widths_do_not_depend_on_the_chunks_a_late_meter_or_later_rows(cls, monkeypatch):
    y, weather = farm(1600, cls)
    model = weather_driven(cls).fit(y[:400], weather, LEADS)
    at_once = deepcopy(model).update(y[400:1500], weather, update_params=False)
    expected = at_once.predict_quantiles(X=weather, alpha=ALPHA)
    assert differs(
        at_once._fitted.predictor.calibration.by_lead[-1], model._fitted.predictor.calibration.by_lead[-1]
    )

    pieces = deepcopy(model)
    for start, stop in [(400, 401), (401, 433), (420, 1300), (1300, 1450)]:
        pieces.update(y[start:stop], weather[start:stop], update_params=False)
    pieces.update(y[1450:1500] * np.nan, weather, update_params=False)
    pieces.update(y[1450:1500], weather, update_params=False)
    assert_close(pieces.predict_quantiles(X=weather, alpha=ALPHA), expected)

    monkeypatch.setattr(history, "BLOCK", 300)
    spoiled = y.where(y.index < y.index[1500], 0.3 * y)
    for source in (model, deepcopy(at_once).update(spoiled[1500:1560], weather, update_params=False)):
        assert_close(
            source.predict_rolling(spoiled, weather, y.index[[1499, 1580]], LEADS, ALPHA)[1][0], expected
        )


def test_an_outage_does_not_change_the_widths():
    model = weather_driven(NetworkForecaster).fit(Y[:600], X, LEADS).update(0 * Y[600:640], X, False)
    later = deepcopy(model).update(0 * Y[640:1100], X, update_params=False)
    np.testing.assert_array_equal(
        later._fitted.predictor.calibration.by_lead[-1], model._fitted.predictor.calibration.by_lead[-1]
    )


@pytest.fixture(scope="module")
def trained():
    return weather_driven(NetworkForecaster, max_steps=150, batch_size=64).fit(Y[:1500], X, fh=12)


def served_daily(model, y, stop, first=1500):
    model = deepcopy(model)
    for start in range(first, stop, 48):
        model.update(y[start : start + 48], X[start : start + 48])
    return model


def error(model, y):
    rows = np.arange(3000, 3380)
    return np.std(model.predict_rolling(y, X, y.index[rows], [12])[0][:, 0] - y.to_numpy()[rows + 12])


@pytest.mark.parametrize("at_once", [False, True])
def test_new_weights_serve_once_they_beat_the_old(trained, at_once, tmp_path):
    derated = Y.where(Y.index < Y.index[1500], 0.5 * Y)
    model = (
        deepcopy(trained).update(derated[1500:2988], X) if at_once else served_daily(trained, derated, 2988)
    )
    assert error(model, derated) < 0.9 * error(trained, derated)
    save_model(model, tmp_path / "model")
    reopened = load_model(tmp_path / "model")
    assert (
        reopened.update(derated[2988:3300], X)
        .predict(X=X)
        .equals(model.update(derated[2988:3300], X).predict(X=X))
    )


def test_new_weights_have_learned_no_measurement_after_the_cutoff(trained):
    derated = Y.where(Y.index < Y.index[1500], 0.5 * Y)
    spoiled = X.assign(mast_speed=X["mast_speed"].mask(X.index >= Y.index[2988], 3.0))
    model, other = (deepcopy(trained).update(derated[1500:2988], weather) for weather in (X, spoiled))
    assert error(model, derated) < 0.9 * error(trained, derated)
    np.testing.assert_equal(other._model.members[0].weights, model._model.members[0].weights)
    assert other.predict(X=X).equals(model.predict(X=X))


@pytest.mark.parametrize("outage", [0.0, np.nan])
def test_an_outage_teaches_nothing(trained, outage):
    """It lasts eight weeks, since new weights cannot serve before their third."""
    y = Y.mask((ROWS >= 1500) & (ROWS < 2844), outage)
    assert error(served_daily(trained, y, 2844), Y) == pytest.approx(error(trained, Y), rel=1e-6)


def test_weights_that_serve_after_an_outage_have_learned_no_more_of_it_than_of_a_gap(trained):
    """Its first day could be a calm, so both series have that day's zeros."""
    derated = Y.mask(ROWS >= 1500, 0.5 * Y)
    stopped = derated.mask((ROWS >= 1500) & (ROWS < 2076), 0.0)
    silent = stopped.mask((ROWS >= 1524) & (ROWS < 2076))
    # Learning pauses in a gap. One update past it keeps the weekly rounds of the two in step.
    after_outage, after_gap = (
        error(served_daily(deepcopy(trained).update(y[1500:2172], X), y, 3372, first=2172), derated)
        for y in (stopped, silent)
    )
    assert after_gap < 0.97 * error(trained, derated)
    assert after_outage == pytest.approx(after_gap, rel=1e-3)


def test_the_weights_of_fit_come_back_when_the_farm_does(trained):
    y = Y.mask((ROWS >= 1500) & (ROWS < 2076), 0.5 * Y)
    derated = served_daily(trained, y, 2076)
    restored = served_daily(derated, y, 3372, first=2076)
    assert error(derated, Y) != pytest.approx(error(trained, Y), rel=1e-3)
    assert error(restored, Y) == pytest.approx(error(trained, Y), rel=1e-6)


def test_weights_that_only_harm_never_serve(trained, monkeypatch):
    step = FlatAdamW.step
    monkeypatch.setattr(FlatAdamW, "step", lambda optimiser, loss: step(optimiser, -loss))
    assert error(served_daily(trained, Y, 2460), Y) == pytest.approx(error(trained, Y), rel=1e-6)


@each_forecaster
def test_learning_waits_for_a_week_of_rows_and_costs_steps_in_proportion_to_them(cls, monkeypatch):
    (y, weather), steps, step = farm(1000, cls), [], FlatAdamW.step
    model = weather_driven(cls).fit(y[:150], weather, LEADS)
    monkeypatch.setattr(FlatAdamW, "step", lambda *arguments: steps.append(step(*arguments)))
    model.update(y[:317], weather)
    assert not steps
    assert model.trained_until_ == y.index[316]
    model.update(y[:318], weather)
    assert len(steps) == 14
    model.update(y.iloc[[400, 999]], weather)
    assert len(steps) <= 14 + 4
