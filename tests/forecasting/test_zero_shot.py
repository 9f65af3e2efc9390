"""The pretrained model, alone and as a member of the trained forecasters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from tiny_models import ALPHA, assert_close, differs, tiny

from sktime_wind import (
    MSTGCNForecaster,
    NielsenForecaster,
    TimeAttentionForecaster,
    ZeroShotForecaster,
    backtest,
    load_model,
    make_wind_farm,
    save_model,
)
from sktime_wind.model.members import zero_shot
from sktime_wind.model.summaries import context_rows, summarise


def power(n_rows=2000, freq="h"):
    return make_wind_farm(n_rows, freq=freq)[0]


def wide_fleet(n_rows=800):
    return make_wind_farm(n_rows, freq="h", n_sites=4)[0].squeeze().unstack("site").asfreq("h")


@pytest.mark.parametrize("freq", ["5min", "10min", "15min", "30min", "h"])
def test_it_beats_persistence_with_honest_intervals_at_every_step(freq):
    rows_in_an_hour = pd.Timedelta("1h") // pd.Timedelta(pd.tseries.frequencies.to_offset(freq))
    y, leads = power(3000 * rows_in_an_hour, freq), rows_in_an_hour * np.array([6, 12, 24, 48])
    result = backtest(ZeroShotForecaster(), y, fh=leads, start=0.3, step=7 * rows_in_an_hour, alpha=ALPHA)
    scores = result.scores().iloc[0]
    assert scores["mse"] < 0.8 * result.persistence().scores().iloc[0]["mse"]
    assert 0.74 < scores["coverage"] < 0.86


def test_summaries_read_no_later_row_and_none_beyond_their_reach():
    series, row, reach = power(4000).to_numpy()[None], 3000, context_rows(1.0)
    others, known = series[:, ::-1] / 99, slice(row + 1 - reach, row + 1)
    sizes = np.zeros(1), np.ones(1)
    among = summarise(series, np.array([100, row, 3900]), 1.0, *sizes, others)
    alone = summarise(series[:, known], np.array([reach - 1]), 1.0, *sizes, others[:, known])
    for batched, single in zip(among, alone, strict=True):
        np.testing.assert_allclose(batched[1], single[0], atol=1e-9)


def test_no_sites_later_rows_change_a_forecast_and_a_batch_equals_updates():
    y, leads = wide_fleet(), [1, 2, 12]
    changed = pd.concat([y[:701], y[701:] / 3])
    model = ZeroShotForecaster().fit(y[:400], fh=leads)
    ours, theirs = (
        model.predict_rolling(rows, None, y.index[[550, 700, 750]], leads, ALPHA)[1] for rows in (y, changed)
    )
    assert_close(ours[:2], theirs[:2])
    assert differs(ours[2], theirs[2])
    model.update(y[400:555]).update(y[555:701])
    served = model.predict_quantiles(alpha=ALPHA).to_numpy().reshape(len(leads), y.shape[1], -1)
    assert_close(served.swapaxes(0, 1), ours[1])


@pytest.mark.parametrize("use_graph", [True, False])
def test_a_site_reads_the_others_only_through_the_graph(use_graph):
    y = wide_fleet()
    changed = y.assign(site_1=y["site_1"].to_numpy()[::-1])
    first, second = (
        ZeroShotForecaster(use_graph=use_graph).fit(rows, fh=6).predict() for rows in (y, changed)
    )
    assert differs(first["site_2"], second["site_2"]) == use_graph


def test_the_unit_does_not_matter_and_nor_do_the_other_leads():
    y = power()
    megawatts = ZeroShotForecaster().fit(y, fh=24)
    assert_close(ZeroShotForecaster().fit(1000 * y, fh=24).predict() / 1000, megawatts.predict())
    assert_close(megawatts.predict(fh=[7]), megawatts.predict(fh=24).iloc[[6]])


@pytest.mark.parametrize(
    "history",
    [power(3), power(12, "15min"), power().mask(lambda y: y.index.day % 2 == 0), 0 * power(100)],
    ids=["three rows", "three hours", "gaps", "a calm"],
)
def test_a_poor_history_still_gives_a_physical_distribution(history):
    model = ZeroShotForecaster(capacity=99.0, random_state=0).fit(history, fh=48)
    quantiles, paths = model.predict_quantiles(alpha=ALPHA), model.predict_scenarios(n_scenarios=50)
    assert (np.diff(quantiles) >= 0).all()
    assert paths.shape == (48, 50)
    assert ((paths >= min(history.min(), 0)) & (paths <= 99)).all(axis=None)


def test_columns_that_it_cannot_use_get_a_warning_and_change_nothing():
    y, X = make_wind_farm(500, freq="h")
    with pytest.warns(UserWarning, match="reads only power, and ignores"):
        model = ZeroShotForecaster().fit(y, X, fh=6)
    assert model.predict().equals(ZeroShotForecaster().fit(y, fh=6).predict())


def test_steps_and_leads_that_it_does_not_know_are_named():
    with pytest.raises(ValueError, match=r"y's is 1 minutes.*to_step"):
        ZeroShotForecaster().fit(power(500, "min"), fh=6)
    with pytest.raises(ValueError, match="lead 49"):
        ZeroShotForecaster().fit(power(500), fh=6).predict(fh=[49])
    with pytest.warns(UserWarning, match="takes each of y's rows for an hour"):
        ZeroShotForecaster().fit(power(500).reset_index(drop=True), fh=6)


def test_a_saved_forecaster_keeps_its_weights_when_the_package_ships_others(tmp_path, monkeypatch):
    model = ZeroShotForecaster().fit(power(), fh=6)
    save_model(model, tmp_path / "farm")
    monkeypatch.delattr(zero_shot, "shipped_weights")
    for opened in (load_model(tmp_path / "farm"), pickle.loads(pickle.dumps(model))):
        assert opened.predict_quantiles().equals(model.predict_quantiles())


@pytest.mark.parametrize("cls", [MSTGCNForecaster, TimeAttentionForecaster])
def test_a_trained_forecaster_with_three_days_of_history_gains_from_it(cls):
    y, losses = power(1500), {}
    for wanted in (True, False):
        model = cls(use_zero_shot=wanted, capacity=99.0, max_steps=100, n_members=1, random_state=0)
        losses[wanted] = backtest(model, y, fh=12, start=y.index[72], step=5, alpha=ALPHA).scores()["pinball"]
    assert (losses[True] < 0.95 * losses[False]).all()


@pytest.mark.parametrize(
    ("settings", "is_member"),
    [({}, True), ({"known_future": ("nwp_speed",)}, False), ({"recipe": "plain"}, False)],
)
def test_it_is_no_member_beside_weather_forecasts_or_in_the_papers_recipe(settings, is_member):
    y, X = make_wind_farm(300, freq="h")
    X = X[list(settings.get("known_future", ["mast_speed"]))]
    forecasts = [
        tiny(MSTGCNForecaster, use_zero_shot=wanted, **settings).fit(y[:290], X, fh=4).predict(X=X)
        for wanted in (True, False)
    ]
    assert differs(*forecasts) == is_member


def test_it_is_no_member_for_a_series_that_swings_below_zero():
    changes = power(300).diff()
    assert len(tiny(MSTGCNForecaster).fit(changes, fh=4)._model.members) == 1


def test_it_does_not_crowd_out_weights_that_were_pretrained_on_other_farms():
    cold, leads = tiny(MSTGCNForecaster), np.arange(1, 5)
    warm = cold.clone().pretrain(make_wind_farm(300, freq="h", n_sites=3)[0], fh=leads)
    shares = [model.fit(power(72), fh=leads)._model.usual_shares(leads)[1:].sum(0) for model in (cold, warm)]
    assert shares[0].min() > 0.9
    assert shares[1].max() < 0.6


def followed_by(y, values):
    return pd.Series([*y, *values], pd.date_range(y.index[0], periods=len(y) + len(values), freq="h"))


@pytest.mark.parametrize("by_update", [False, True])
@pytest.mark.parametrize(
    "later",
    [
        [*[np.nan] * 1440, 0.5],
        [*[np.nan] * 1440, 0.5, 1, 0.2, 0.8, 0.4],
        [*[0] * 1440, 1],
        [*np.random.default_rng(0).normal(0, 0.02, 1440), 2],
    ],
    ids=["gap", "gap and calm", "zeros", "idle"],
)
def test_a_long_gap_or_stop_does_not_make_it_forget_the_size(later, by_update):
    y, widths = followed_by(power(), later), []
    for capacity in (None, 99.0):
        model = ZeroShotForecaster(capacity=capacity).fit(y[:2000] if by_update else y, fh=24)
        model = model.update(y[2000:]) if by_update else model
        widths.append(model.predict_quantiles(alpha=[0.95]).iloc[-1].item())
    assert widths[0] > max(0.8 * widths[1], 10)


def test_zeros_have_no_unit_and_nor_does_a_start_after_them():
    zeros = 0 * power()
    model = ZeroShotForecaster().fit(zeros, fh=24)
    for forecast in (model.predict(), model.predict_quantiles(), model.predict_scenarios(n_scenarios=9)):
        assert not forecast.any(axis=None)
    assert ZeroShotForecaster(capacity=99.0).fit(zeros, fh=24).predict_quantiles().any(axis=None)
    for y in (followed_by(zeros, [0.1, 0.3]), followed_by(zeros[:9], [0.1, 0.3, *zeros])):
        small, large = (ZeroShotForecaster().fit(unit * y, fh=24).predict() / unit for unit in (1, 1000))
        assert_close(small, large)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", ["3h", "6h", "1D"])
def test_at_a_longer_step_it_is_as_good_as_nielsens_reference(step):
    y = power(24 * 500).resample(step).mean()
    result = backtest(ZeroShotForecaster(), y, fh=7, start=0.6, alpha=ALPHA)
    scores = result.scores().iloc[0]
    assert scores["mse"] < 1.01 * backtest(NielsenForecaster(), y, fh=7, start=0.6).scores()["mse"].item()
    assert 0.74 < scores["coverage"] < 0.86
    served = ZeroShotForecaster().fit(y[: result.forecasts.index[0]], fh=7)
    served.update(y[result.forecasts.index[1] : result.forecasts.index[50]])
    assert_close(served.predict().to_numpy(), result.forecasts.iloc[50].to_numpy())


@pytest.mark.filterwarnings("ignore::sktime_wind.InputFaultWarning")
@pytest.mark.parametrize("growth", [2, 4])
def test_growth_is_remembered_through_a_long_silence(growth):
    steady = power(24 * 220)
    steady = pd.Series(steady.to_numpy().ravel(), steady.index)
    steady.iloc[24 * 140 : 24 * 210] = np.nan
    grown = steady * np.where(np.arange(len(steady)) < 24 * 80, 1, growth)
    start, end = 24 * 80, 24 * 210
    usual = ZeroShotForecaster().fit(steady[:start], fh=24).update(steady[start:end]).predict()
    model = ZeroShotForecaster().fit(grown[:start], fh=24)
    rolled, _ = model.predict_rolling(grown, None, grown.index[[end - 1]], np.arange(1, 25))
    served = model.update(grown[start:end]).predict()
    np.testing.assert_allclose(served, growth * usual, rtol=0.1)
    np.testing.assert_allclose(rolled[0], served)
