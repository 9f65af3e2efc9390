"""The pretrained model, alone and as a member of the trained forecasters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from tiny_models import ALPHA, assert_close, differs, tiny

from sktime_wind import (
    MSTGCNForecaster,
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
    shares = [model.fit(power(72), fh=leads)._model.shares(leads)[1:].sum(0) for model in (cold, warm)]
    assert shares[0].min() > 0.9
    assert shares[1].max() < 0.6
