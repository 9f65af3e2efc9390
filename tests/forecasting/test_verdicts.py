"""What a true event could explain is believed, and later rows undo any verdict."""

import warnings
from contextlib import suppress
from copy import deepcopy
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import LEADS, assert_close, tiny

from sktime_wind import (
    ImpossibleReadingsWarning,
    InputFaultWarning,
    NetworkForecaster,
    NielsenForecaster,
    ZeroShotForecaster,
    backtest,
    make_wind_farm,
)
from sktime_wind.baselines import PersistenceBaseline
from sktime_wind.data.history import earlier_verdicts

DAY, FITTED = 96, 2400
Y, X = make_wind_farm(FITTED + 20 * DAY)
Y.attrs, X = {}, X[["nwp_speed"]]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def with_rows(y, start, values):
    y = y.copy()
    y.iloc[start : start + len(values)] = values
    return y


def served(model, y, stop, weather=None, start=FITTED, chunk=24, **options):
    model = deepcopy(model)
    for first in range(start, stop, chunk):
        model.update(y[first : min(first + chunk, stop)], weather, **options)
    return model


def quietly():
    return warnings.catch_warnings(action="ignore", category=InputFaultWarning)


@pytest.fixture(scope="module")
def network():
    return tiny(NetworkForecaster, known_future="all").fit(Y[:FITTED], X, fh=LEADS)


@pytest.mark.parametrize(("size", "setpoint"), [(20, 999), (200, 9999)])
def test_two_days_at_a_setpoint_that_looks_like_a_code_are_believed(size, setpoint):
    y = with_rows(size * Y, FITTED, np.full(2 * DAY, setpoint))[: FITTED + 2 * DAY]
    assert PersistenceBaseline().fit(y, fh=1).predict().item() == setpoint
    with quietly():
        model = served(PersistenceBaseline().fit(y[:FITTED], fh=1), y, len(y))
    assert model.predict().item() == setpoint


@pytest.mark.parametrize("highest", [5, 15, 40])
def test_a_day_at_rated_power_after_a_calm_fortnight_is_believed(highest):
    calm = highest * (X["nwp_speed"] / X["nwp_speed"][: 14 * DAY].max()) ** 3
    y = with_rows(calm.rename("power"), 14 * DAY, np.full(DAY, 99.0))
    with quietly():
        model = served(PersistenceBaseline().fit(y[: 14 * DAY], fh=1), y, 15 * DAY, start=14 * DAY)
    assert model.predict().item() == 99


def test_a_run_of_codes_is_no_growth_even_after_a_few_days():
    y = with_rows(Y, 3 * DAY, np.full(8, 888.0))[: 3 * DAY + 8]
    with pytest.warns(ImpossibleReadingsWarning, match="^8 readings"):
        assert PersistenceBaseline().fit(y[: 3 * DAY], fh=1).update(y).predict().item() <= 99


@pytest.mark.parametrize("centre", [0, 0.03, -0.1])
@pytest.mark.parametrize("chunk", [1, 96])
def test_a_meters_noise_at_standstill_is_believed(network, centre, chunk):
    y = with_rows(Y, FITTED, np.random.default_rng(0).normal(centre, 0.02, 2 * DAY))
    assert served(network, y, FITTED + 2 * DAY, X, chunk=chunk).predict(X=X).notna().all()


def test_a_derate_is_no_evidence_about_the_unit_of_the_wind(network):
    y = with_rows(Y, FITTED, 0.1 * Y[FITTED:].to_numpy())
    assert backtest(network, y, X, LEADS, fit=False).n_skipped == 0


@pytest.mark.parametrize("name", ["wind_speed", None])
def test_a_wind_speed_as_y_has_no_ceiling(name):
    _, weather = make_wind_farm(3000)
    speed, ahead = (0.6 * weather["mast_speed"]).rename(name), weather[["nwp_speed"]]
    model = NielsenForecaster().fit(speed[:FITTED], fh=1).update(0 * speed[FITTED : FITTED + 2] + 24)
    assert model.predict().item() > 20
    model = NetworkForecaster(known_future="all", n_members=1, max_steps=100, random_state=0)
    model.fit(speed[:FITTED], 0.6 * ahead, fh=12)
    with warnings.catch_warnings(action="ignore"):
        assert model.predict_quantiles(X=0 * ahead + 22, alpha=[0.99]).max(axis=None) > 1.15 * speed.max()


@pytest.mark.parametrize("top", [500, 900, 1900])
@pytest.mark.parametrize("n_rows", [12, 40, 200])
def test_a_ramp_of_junk_never_lifts_the_forecast_far(network, top, n_rows):
    y, model = with_rows(Y, FITTED, np.linspace(Y.iloc[FITTED], top, n_rows)), deepcopy(network)
    for stop in range(FITTED + 4, FITTED + n_rows + 12, 4):
        with quietly():
            model.update(y[stop - 4 : stop], X, update_params=False)
            try:
                highest = model.predict_quantiles(X=X, alpha=[0.99]).max(axis=None)
            except ValueError as error:
                assert "Power is missing" in str(error)  # noqa: PT017
            else:
                assert highest < 1.55 * Y.max()


@pytest.mark.parametrize("factor", [10, 1 / 1000])
def test_a_wrong_capacity_column_is_not_believed_even_after_an_update(factor):
    weather = X.assign(available=99.0)
    wrong = weather.assign(available=np.where(np.arange(len(X)) < FITTED, 99, 99 * factor))
    model = tiny(NetworkForecaster, known_future="all", capacity="available").fit(Y[:FITTED], weather, fh=4)
    expected = served(model, Y, FITTED + 8, weather).predict(X=weather)
    with pytest.warns(ImpossibleReadingsWarning, match="'available'"):
        assert_close(served(model, Y, FITTED + 8, wrong).predict(X=wrong), expected)


@pytest.mark.parametrize("n_rows", [20, 7 * DAY])
def test_megawatts_among_kilowatts_are_gaps(n_rows):
    start = FITTED + int((Y[FITTED:].rolling(20).min() > 30).to_numpy().argmax()) - 19
    rows = Y[start : start + n_rows].to_numpy()
    y, gaps = with_rows(1000 * Y, start, rows), with_rows(1000 * Y, start, np.where(rows > 0, np.nan, 0))
    with pytest.warns(ImpossibleReadingsWarning):
        result = backtest(NielsenForecaster(), y, fh=LEADS, start=0.5)
    assert result.actuals.equals(backtest(NielsenForecaster(), gaps, fh=LEADS, start=0.5).actuals)
    model = NielsenForecaster().fit(y[:FITTED], fh=1)
    with quietly():
        assert served(model, y, start + 20, chunk=1).predict().item() > 10_000


def test_a_limit_is_held_where_the_rows_of_x_stop_short():
    weather = X[[]].assign(setpoint=np.where(np.arange(len(X)) < FITTED, np.nan, 0.0))
    model = tiny(NetworkForecaster, limit="setpoint").fit(Y[:FITTED], weather, fh=6)
    with pytest.warns(UserWarning, match="held for the later leads.*'setpoint'"):
        assert (model.predict(X=weather[: FITTED + 3]) == 0).all()


def junk(kind, true, rng):
    n_rows, top = len(true), rng.uniform(1.3, 30) * Y.max()
    return {
        "code": np.full(n_rows, rng.choice([9999, -999, 8888, 500, 1e20])),
        "spikes": np.where(rng.random(n_rows) < 0.3, top * rng.uniform(1, 2, n_rows), true),
        "noise": rng.uniform(0, top, n_rows),
        "ramp": np.linspace(true[0], top, n_rows),
        "hump": true + top * np.sin(np.linspace(0, np.pi, n_rows)),
        "kilowatts": (1000 * true).round(),
        "gigawatts": true / 1000,
        "rescaled": true * rng.uniform(1.3, 10),
        "negative": -true,
    }[kind]


each_junk = pytest.mark.parametrize(
    "kind", ["code", "spikes", "noise", "ramp", "hump", "kilowatts", "gigawatts", "rescaled", "negative"]
)


@each_junk
@pytest.mark.parametrize("n_fitted", [2 * DAY, FITTED])
def test_no_forecast_knows_a_later_verdict(kind, n_fitted):
    rng, start = np.random.default_rng(0), n_fitted + 30
    y = with_rows(Y, start, junk(kind, Y[start : start + 150].to_numpy(), rng))
    y = with_rows(y, start + 8 * DAY, 2.5 * Y[start + 8 * DAY :].to_numpy())[: start + 16 * DAY]
    model, rows = (
        NielsenForecaster().fit(y[:n_fitted]),
        np.r_[start : start + 160 : 8, start + 160 : len(y) : 61],
    )
    with quietly():
        whole, _ = model.predict_rolling(y, None, y.index[rows], LEADS)
        for row, expected in zip(rows, whole, strict=True):
            with suppress(ValueError):  # if the junk is nearly all of the new rows
                alone, _ = model.predict_rolling(y[: row + 1], None, y.index[[row]], LEADS)
                np.testing.assert_allclose(alone[0], expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_batch_is_split_at_each_row_that_changes_a_verdict(seed):
    rng, n_fitted = np.random.default_rng(seed), (48, 600)[seed % 2]
    y = make_wind_farm(n_fitted + 300, freq="h", random_state=seed)[0]
    for kind in rng.choice(["noise", "ramp", "hump", "rescaled", "spikes", "gigawatts"], 4):
        start = n_fitted + rng.integers(230)
        y = with_rows(y, start, junk(kind, y[start : start + rng.choice([10, 30, 70])].to_numpy(), rng))
    history = NielsenForecaster().fit(y[:n_fitted])._fitted.history
    screen, panel = history.screen, history.recent.span(0, len(y) - 1).merge(y.to_frame(), None)
    splits = {row for row, _ in earlier_verdicts(screen, panel, screen.read(panel), n_fitted - 1)}
    verdicts = [screen.read(panel.span(0, row)).is_false.ravel() for row in range(n_fitted - 1, len(y))]
    changes = {len(before) for before, after in pairwise(verdicts) if (before != after[:-1]).any()}
    assert changes <= splits


@each_junk
@settings(max_examples=5, phases=["generate"])
@given(seed=st.integers(0, 10_000), n_rows=st.sampled_from([3, 20, 96, 200]))
def test_a_week_after_any_junk_the_forecast_is_the_clean_one(network, kind, seed, n_rows):
    rng = np.random.default_rng(seed)
    start = FITTED + int(rng.integers(3 * DAY))
    y = with_rows(Y, start, junk(kind, Y[start : start + n_rows].to_numpy(), rng))
    stop, model = start + n_rows + 7 * DAY, deepcopy(network)
    for first in range(FITTED, stop, 48):
        with quietly():
            try:
                model.update(y[first : min(first + 48, stop)], X, update_params=False)
            except ValueError as error:  # a call that is wrong as a whole
                assert "Convert it" in str(error) or "multiply y" in str(error)  # noqa: PT017
    clean = served(network, Y, stop, X, chunk=48, update_params=False)
    assert np.allclose(model.predict(X=X), clean.predict(X=X), rtol=0.02, atol=0.002 * Y.max())
    quantiles = [own.predict_quantiles(X=X, alpha=[0.01, 0.5, 0.99]) for own in (model, clean)]
    assert np.allclose(*quantiles, rtol=0, atol=0.02 * Y.max())


@pytest.fixture(scope="module", params=["network", "nielsen", "zero-shot"])
def model(request, network):
    others = {"nielsen": NielsenForecaster(), "zero-shot": ZeroShotForecaster()}
    return network if request.param == "network" else others[request.param].fit(Y[:FITTED], fh=LEADS)


def assert_same_forecasts(model, expected):
    assert model.cutoff[0] == expected.cutoff[0]
    assert_close(model.predict(X=X), expected.predict(X=X))
    if model.get_tag("capability:pred_int"):
        assert_close(model.predict_quantiles(X=X), expected.predict_quantiles(X=X))


@pytest.mark.parametrize("chunk", [1, 8])
@pytest.mark.parametrize("stray", ["a day ahead", "months ahead", "blank rows"])
def test_two_true_updates_undo_stray_rows(model, stray, chunk):
    rows = {
        "a day ahead": Y[FITTED : FITTED + 1].shift(freq="1D"),
        "months ahead": Y[FITTED : FITTED + 1].shift(freq="150D"),
        "blank rows": np.nan * Y[FITTED : FITTED + 60],
    }[stray]
    misled = deepcopy(model).update(rows, X)
    for stop in (FITTED + 2 * chunk, FITTED + 40):
        assert_same_forecasts(*(served(own, Y, stop, X, chunk=chunk) for own in (misled, model)))


def test_a_days_file_with_blank_rows_to_come_can_be_sent_again_and_again(model):
    misled, clean = deepcopy(model), deepcopy(model)
    for stop in range(FITTED + 4, FITTED + 20, 4):
        misled.update(Y[FITTED : FITTED + DAY].where(np.arange(DAY) < stop - FITTED), X)
        clean.update(Y[FITTED:stop], X)
    assert_same_forecasts(misled, clean)


@pytest.mark.parametrize("chunk", [24, 2 * DAY])
def test_an_outage_can_be_backfilled(model, chunk):
    resumed, options = FITTED + 2 * DAY, {"update_params": False}
    late = deepcopy(model).update(Y[resumed : resumed + 4], X, **options)
    assert late.cutoff[0] == Y.index[resumed + 3]
    late = served(late, Y, resumed, X, chunk=chunk, **options)
    assert late.cutoff[0] == Y.index[resumed + 3]
    assert_close(late.predict(X=X), served(model, Y, resumed + 4, X, **options).predict(X=X))


def test_replaying_rows_that_are_forgotten_is_an_error():
    y, _ = make_wind_farm(12_000)
    model = tiny(NetworkForecaster).fit(y[:FITTED], fh=LEADS).update(y[FITTED:], update_params=False)
    with pytest.raises(ValueError, match="has forgotten"):
        model.update_predict(y[FITTED : FITTED + 20], update_params=False)
    assert len(model.update_predict(y[-20:], update_params=False))


def test_believing_growth_does_not_bring_back_junk_beside_it():
    y = Y.where(np.arange(len(Y)) < FITTED, 3 * Y)
    rises = FITTED + int(np.argmax(y[FITTED:] > 160))
    y = with_rows(y, rises + 2, [-500.0])
    with quietly():
        scored = backtest(PersistenceBaseline(), y, fh=1, start=y.index[FITTED]).actuals
        model = NielsenForecaster().fit(y[:FITTED]).update(y[FITTED:])
    assert scored.max(axis=None) > 200
    assert model._fitted.predictor.floor > -50
