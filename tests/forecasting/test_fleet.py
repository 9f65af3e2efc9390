"""One network for a fleet: sites read each other, and none reads the future."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.reconcile import ReconcilerForecaster
from sktime.transformations.hierarchical.aggregate import Aggregator
from tiny_models import (
    ALPHA,
    LEADS,
    PAPERS,
    WINDOWED,
    as_fleet_runs,
    assert_close,
    differs,
    first_rows,
    tiny,
    weather_driven,
)

from sktime_wind import MSTGCNForecaster, NetworkForecaster, backtest, load_model, make_wind_farm, save_model
from sktime_wind.baselines import RidgeBaseline
from sktime_wind.training.recipe import RECIPES, Recipe

Y, X = make_wind_farm(400, freq="h", n_sites=4)
X = X[["mast_speed", "nwp_speed"]]
CAPACITY, SITES, TIMES = Y.attrs["capacity"], list(Y.index.unique("site")), Y.index.unique("time")
Y.attrs = {}
SITE_OF, TIME_OF = (Y.index.get_level_values(level) for level in ("site", "time"))
HISTORY, WIDE = first_rows(Y, 300), Y["power"].unstack("site")
each_class = pytest.mark.parametrize("cls", WINDOWED)


@pytest.fixture
def heeded(monkeypatch):
    """Two steps of training teach too little for validation to keep the neighbours."""
    monkeypatch.setitem(RECIPES, "tuned", Recipe(influences=(1.0,)))


def rows(start, stop, y=Y):
    times = y.index.get_level_values("time")
    return y[(times >= TIMES[start]) & (times < TIMES[stop])]


def fit(cls=MSTGCNForecaster, y=HISTORY, weather=X, **params):
    return weather_driven(cls, **params).fit(y, weather, fh=LEADS)


def after(model, y, weather=X):
    return deepcopy(model).update(y, weather, update_params=False).predict(X=weather)


@each_class
@pytest.mark.parametrize("use_graph", [True, False])
@pytest.mark.parametrize("changed", ["power", "mast_speed", "nwp_speed"])
def test_a_site_reads_the_others_only_through_the_graph(heeded, cls, use_graph, changed):
    model, table = fit(cls, use_graph=use_graph), Y.join(X)
    assert not hasattr(model, "forecasters_")
    table.loc[(SITE_OF == "site_0") & (TIMES[305] <= TIME_OF), changed] *= 0.5
    other = after(model, rows(300, 310, table[["power"]]), table[X.columns])
    expected = after(model, rows(300, 310))
    assert other.loc["site_2"].equals(expected.loc["site_2"]) != use_graph


@each_class
@pytest.mark.parametrize("runs", [False, True], ids=["forecast column", "runs"])
def test_no_sites_rows_after_a_cutoff_change_any_forecast(heeded, cls, runs):
    weather, known = X, ["nwp_speed"]
    if runs:
        weather = as_fleet_runs(X["nwp_speed"])
        weather, known = weather.join(X["mast_speed"]), []
    model, later = (
        fit(cls, weather=weather, known_future=known),
        (SITE_OF == "site_0") & (TIMES[330] < TIME_OF),
    )
    spoiled = weather.copy()
    spoiled.loc[later, weather.columns.difference(known)] *= 0.7
    honest, other = (
        model.predict_rolling(*data, TIMES[320:340], LEADS, ALPHA)[1]
        for data in ((Y, weather), (Y.mul(np.where(later, 0.5, 1), axis=0), spoiled))
    )
    np.testing.assert_array_equal(honest[:11], other[:11])
    assert not np.array_equal(honest[11:, 1:], other[11:, 1:])
    assert_close(
        deepcopy(model).update(rows(300, 331), spoiled, False).predict_quantiles(X=spoiled, alpha=ALPHA),
        honest[10].reshape(-1, len(ALPHA)),
    )


@each_class
def test_the_order_of_the_sites_and_their_units_do_not_matter(heeded, cls):
    expected = fit(cls).predict(X=X)
    backwards = fit(cls, HISTORY.loc[SITES[::-1]]).predict(X=X)
    assert list(backwards.index.unique("site")) == SITES[::-1]
    assert backwards.sort_index().equals(expected)
    factor = pd.Series([1, 1000, 0.01, 1], SITES)
    rescaled = fit(cls, HISTORY.mul(factor, axis=0, level="site")).predict(X=X)
    assert_close(rescaled.div(factor, axis=0, level="site"), expected)


@pytest.mark.parametrize("recipe", ["tuned", "plain"])
def test_a_column_for_each_site_gives_the_panels_forecast(heeded, recipe):
    panel, shared = fit(weather=X.loc[["site_0"] * 4].set_axis(Y.index), recipe=recipe), X.loc["site_0"]
    wide = fit(y=WIDE[:300][SITES[::-1]], weather=shared, recipe=recipe)
    expected = panel.predict_quantiles(X=X.loc[["site_0"] * 4].set_axis(Y.index), alpha=ALPHA)["power"]
    for site in SITES:
        assert_close(wide.predict_quantiles(X=shared, alpha=ALPHA)[site], expected.loc[site])


@each_class
def test_sites_may_start_late_end_early_lack_a_sensor_and_fall_silent(cls):
    absent = ((SITE_OF == "site_0") & (TIMES[200] > TIME_OF)) | (
        (SITE_OF == "site_1") & (TIMES[150] < TIME_OF)
    )
    weather = X.assign(mast_speed=X["mast_speed"].mask(SITE_OF == "site_2"))
    model = fit(cls, rows(0, 300, Y[~absent]), weather, capacity=CAPACITY)
    forecast = model.update(rows(300, 320).loc[["site_0"]], X).predict(X=X)["power"].unstack("site")
    assert forecast.index.equals(TIMES[320:324])
    assert forecast.le(pd.Series(CAPACITY)).all(axis=None)
    assert model.trained_until_ == TIMES[319]


@pytest.mark.parametrize(
    "model", [tiny(NetworkForecaster), tiny(NetworkForecaster, per_site=True), RidgeBaseline(4)]
)
def test_capacity_is_a_mapping_by_site(model):
    model = model.clone().set_params(capacity=CAPACITY).fit(HISTORY, fh=LEADS)
    full = rows(300, 320).mul(0).add(1.08 * pd.Series(CAPACITY), axis=0, level="site")
    highest = model.update(full, update_params=False).predict([1])["power"].droplevel("time")
    assert (highest <= pd.Series(CAPACITY)).all()
    assert (highest > 0.7 * pd.Series(CAPACITY)).all()
    with pytest.warns(UserWarning, match="capacity has no value.*'site_1'"):
        model.set_params(capacity={"site_0": CAPACITY["site_0"]}).fit(HISTORY, fh=LEADS)
    with pytest.raises(ValueError, match="no value for the site 'site_0'"):
        model.set_params(capacity={"other": 99}).fit(HISTORY, fh=LEADS)


@each_class
def test_a_site_joins_and_the_others_forecast_as_before(heeded, cls):
    old = ["site_0", "site_2", "site_3"]
    model = fit(cls, HISTORY.loc[old], capacity={site: CAPACITY[site] for site in old})
    expected, before = after(model, rows(300, 320).loc[old]), pickle.dumps(model)
    with pytest.raises(ValueError, match=r"site 'site_1'.*renamed.*100 rows"):
        model.update(rows(300, 320).loc[["site_1"]], X)
    assert pickle.dumps(model) == before
    model.set_capacity(CAPACITY)
    model.update(pd.concat([rows(300, 320).loc[old], rows(0, 320).loc[["site_1"]]]), X, update_params=False)
    forecast = model.predict(X=X)
    assert_close(forecast.loc[old], expected)
    assert forecast.loc["site_1", "power"].between(0, CAPACITY["site_1"]).all()
    lull = rows(320, 330).mul(np.repeat([0.3, 1, 1, 1], 10), axis=0)
    assert differs(after(model, lull).loc["site_1"], after(model, rows(320, 330)).loc["site_1"])
    assert model.trained_until_ == TIMES[319]


@pytest.mark.parametrize("cls", PAPERS)
def test_a_fleet_is_saved_whole_and_may_start_from_pretrained_weights(heeded, cls, tmp_path):
    model = weather_driven(cls, capacity=CAPACITY).pretrain(HISTORY, X, LEADS).fit(HISTORY, X, LEADS)
    untaught = weather_driven(cls, capacity=CAPACITY).fit(HISTORY, X, LEADS)
    assert differs(model.predict(X=X), untaught.predict(X=X))
    save_model(model, tmp_path / "fleet")
    assert after(load_model(tmp_path / "fleet"), rows(300, 310)).equals(after(model, rows(300, 310)))


def hierarchy(y):
    regions = np.where(y.index.get_level_values("site") < "site_3", "west", "east")
    return y.set_index(pd.Index(regions, name="region"), append=True).reorder_levels([2, 0, 1]).sort_index()


def test_a_total_is_the_sum_of_its_sites_and_is_not_clipped_as_one_of_them():
    y = Aggregator().fit_transform(
        hierarchy(0.5 * HISTORY.div(pd.Series(CAPACITY), axis=0, level="site") + 0.5)
    )
    model = tiny(NetworkForecaster, capacity=1.0).fit(y, fh=LEADS)
    mean, quantiles = model.predict()["power"], model.predict_quantiles(alpha=ALPHA)["power"]
    sites = mean.drop("__total", level="site")
    assert_close(mean["__total", "__total"], sites.groupby("time").sum())
    assert_close(mean["west", "__total"], sites["west"].groupby("time").sum())
    widths = quantiles[0.9] - quantiles[0.1]
    assert (widths["__total", "__total"] > 0).all()
    assert (widths["__total", "__total"] < widths[sites.index].groupby("time").sum()).all()
    separate = model.clone().set_params(per_site=True).fit(y, fh=LEADS).predict()["power"]
    assert (separate["__total", "__total"] > 2).all()


@pytest.mark.parametrize("method", ["bu", "ols"])
def test_sktimes_reconcilers_work(method):
    y, model = hierarchy(HISTORY), tiny(NetworkForecaster, capacity=CAPACITY)
    reconciled = ReconcilerForecaster(model, method).fit(y, fh=LEADS).predict()
    expected = Aggregator().fit_transform(model.fit(y, fh=LEADS).predict())
    assert_close(reconciled.loc[expected.index], expected)


def test_mint_shrink_is_told_why_it_cannot_work():
    with pytest.raises(NotImplementedError, match=r"in-sample.*mint_shrink"):
        ReconcilerForecaster(tiny(NetworkForecaster), "mint_shrink").fit(hierarchy(HISTORY), fh=LEADS)


def test_too_large_a_fleet_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match=r"2,000 sites.*ForecastByLevel.*dask"):
        tiny(NetworkForecaster).fit(pd.DataFrame(np.ones((30, 2001))), fh=LEADS)


def test_the_graph_finds_the_sites_upwind_and_they_cut_the_error():
    y, _ = make_wind_farm(4000, freq="h", n_sites=8)
    options = {"max_steps": 150, "n_members": 1, "random_state": 0}
    joint, alone = (
        backtest(MSTGCNForecaster(use_graph=use, **options), y, fh=4, step=3) for use in (True, False)
    )
    assert joint.scores()["nrmse"].item() < 0.96 * alone.scores()["nrmse"].item()
    graph = sum(joint.forecaster.graphs_.values()) / 4
    assert list(graph.index) == list(graph.columns) == list(y.index.unique("site"))
    np.testing.assert_allclose(graph.sum(axis=1), 1, rtol=1e-5)
    assert np.tril(graph, -1).sum() > np.triu(graph, 1).sum()


@pytest.mark.parametrize("columns", [[3, "b", 1, "a"], pd.MultiIndex.from_product([["x", "y"], ["a", "b"]])])
def test_the_columns_may_have_any_labels(columns):
    forecast = tiny(NetworkForecaster).fit(WIDE[:300].set_axis(columns, axis=1), fh=LEADS).predict()
    assert list(forecast.columns) == list(columns)
    assert (forecast.max().to_numpy() <= WIDE.max().to_numpy() * 1.05).all()


def test_a_site_that_starts_up_after_fit_does_not_carry_the_others_off(heeded):
    still = HISTORY.mul(np.where(HISTORY.index.get_level_values("site") == "site_0", 0.005, 1), axis=0)
    model = fit(y=rows(0, 200, still), capacity=CAPACITY, max_steps=30)
    started, stopped = (after(model, rows(200, 290, y)).drop("site_0") for y in (HISTORY, still))
    shift = (started - stopped).abs().div(pd.Series(CAPACITY), axis=0, level="site")
    assert 0 < shift.max(axis=None) < 0.25
