"""Scenarios, variances and totals come from the distribution that the quantiles and the mean do."""

import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from saved_models.cases import FOLDER
from saved_models.cases import farm as saved_farm
from saved_models.verify import reopen
from sktime.transformations.hierarchical.aggregate import Aggregator
from tiny_models import (
    ALPHA,
    LEADS,
    NEURAL,
    assert_close,
    autoregression,
    farm,
    first_rows,
    fitted,
    fleet,
    hourly,
    tiny,
    weather_driven,
)

from sktime_wind import NetworkForecaster, WeatherToPowerForecaster

each_forecaster = pytest.mark.parametrize("cls", NEURAL)


def walk(n_rows, seed):
    """Power that reverts to 50 and stays clear of any bound."""
    return hourly(50 + autoregression(np.random.default_rng(seed).normal(0, 2, n_rows)[1:], 0.95))


def twins_and_a_stranger(n_rows=2000):
    """Sites a and b share nearly all their weather, and c none."""
    shared = walk(n_rows, 0)
    sites = {"a": shared + 0.1 * walk(n_rows, 1), "b": shared + 0.1 * walk(n_rows, 2), "c": walk(n_rows, 3)}
    return pd.concat(sites, names=["site", "time"]).to_frame()


def correlation(paths, one, other):
    return np.corrcoef(paths.loc[one].iloc[-1], paths.loc[other].iloc[-1])[0, 1]


@each_forecaster
@pytest.mark.parametrize("capacity", [None, 99.0])
def test_paths_have_the_quantiles_the_mean_the_variance_and_the_bounds(cls, capacity):
    model, _, X = fitted(cls, capacity=capacity, max_steps=20)
    paths, mean = model.predict_scenarios(X=X, n_scenarios=1000), model.predict(X=X)
    assert paths.index.equals(mean.index)
    assert list(paths.columns) == list(range(1000))
    assert 0 <= paths.min(axis=None) < paths.max(axis=None) <= (capacity or np.inf)
    np.testing.assert_allclose(
        paths.quantile(ALPHA, axis=1).T, model.predict_quantiles(X=X, alpha=ALPHA), atol=0.3
    )
    np.testing.assert_allclose(paths.mean(axis=1), mean, atol=0.3)
    np.testing.assert_allclose(paths.var(axis=1, ddof=0), model.predict_var(X=X)["power"], rtol=1e-6)


def test_a_plain_networks_paths_have_its_mean_too():
    model, _, X = fitted(NetworkForecaster, recipe="plain", max_steps=20)
    np.testing.assert_allclose(model.predict_scenarios(X=X).mean(axis=1), model.predict(X=X), atol=0.3)


@each_forecaster
def test_the_seed_decides_the_paths_and_the_other_leads_do_not(cls):
    model, _, X = fitted(cls)
    paths = model.predict_scenarios(LEADS, X)
    assert paths.equals(model.predict_scenarios(LEADS, X, random_state=0))
    assert not paths.equals(model.predict_scenarios(LEADS, X, random_state=1))
    assert_close(model.predict_scenarios([3], X), paths.iloc[[2]])
    singles = {model.predict_scenarios([1], X, 1, seed).iloc[0, 0] for seed in range(5)}
    assert len(singles) > 1


@pytest.mark.parametrize("per_site", [False, True])
def test_paths_go_together_as_errors_did(per_site):
    y = twins_and_a_stranger()
    paths = tiny(NetworkForecaster, per_site=per_site, max_steps=30).fit(y, fh=6).predict_scenarios()
    assert correlation(paths, "a", "b") > 0.85
    assert abs(correlation(paths, "a", "c")) < 0.3
    # An autoregression's errors at leads 1 and 6 have a correlation of 0.36, and at 5 and 6 of 0.89.
    by_lead = np.corrcoef(paths.loc["c"])
    assert by_lead[0, 5] == pytest.approx(0.36, abs=0.15)
    assert by_lead[4, 5] == pytest.approx(0.89, abs=0.06)


def test_a_totals_interval_and_that_of_its_energy_hold_four_fifths():
    y = twins_and_a_stranger(4000)
    model = tiny(NetworkForecaster, max_steps=100).fit(first_rows(y, 2000), fh=6)
    total, rows = y["power"].groupby("time").sum(), np.arange(2000, 3990, 4)
    paths = model.predict_rolling_scenarios(y, None, total.index[rows], range(1, 7), 200)
    totals, truth = np.array([own.sum(0) for own in paths]), total.to_numpy()[rows[:, None] + np.arange(1, 7)]
    for drawn, happened in ((totals, truth), (totals.sum(1), truth.sum(1))):
        low, high = np.quantile(drawn, [0.1, 0.9], axis=-1)
        assert ((low <= happened) & (happened <= high)).mean() == pytest.approx(0.81, abs=0.06)


def test_a_total_is_a_tenth_wider_than_the_ranks_of_past_errors_would_make_it():
    """Real errors go together most when they are large, which ranks do not show. These are independent."""
    noise = np.random.default_rng(0).normal(50, 4, (4, 3000))
    y = pd.DataFrame(dict(zip("abcd", map(hourly, noise), strict=True)))
    paths = tiny(NetworkForecaster, max_steps=30).fit(y, fh=6).predict_scenarios(n_scenarios=2000)
    total = paths.T.groupby("scenario").sum()
    widening = np.sqrt(total.var().sum() / paths.T.groupby(level=0).var().sum(axis=None))
    assert 1.07 < widening < 1.2


def test_a_hierarchys_total_is_summed_path_by_path():
    y = Aggregator().fit_transform(twins_and_a_stranger(600))
    model = tiny(NetworkForecaster).fit(y, fh=LEADS)
    paths = model.predict_scenarios(n_scenarios=1000)
    assert_close(paths.loc["__total"], paths.drop("__total").groupby("time").sum())
    quantiles, variance = model.predict_quantiles(alpha=ALPHA), model.predict_var()
    np.testing.assert_allclose(
        quantiles.loc["__total"], paths.loc["__total"].quantile(ALPHA, axis=1).T, atol=1
    )
    np.testing.assert_allclose(variance.loc["__total", "power"], paths.loc["__total"].var(axis=1), rtol=0.15)


@pytest.mark.parametrize("per_site", [False, True])
def test_a_column_for_each_site_gives_columns_by_site_and_path(per_site):
    y = twins_and_a_stranger(300)["power"].unstack("site")[["c", "a", "b"]]
    model = tiny(NetworkForecaster, per_site=per_site).fit(y, fh=LEADS)
    paths = model.predict_scenarios(n_scenarios=200)
    assert paths.columns.names == [None, "scenario"]
    np.testing.assert_allclose(paths.T.groupby(level=0).mean().T[y.columns], model.predict(), atol=0.3)


@pytest.mark.parametrize("per_site", [False, True])
@pytest.mark.parametrize("case", ["a short history", "gaps", "a silent site"])
def test_paths_are_distinct_and_hang_together_with_few_errors_to_draw_on(case, per_site):
    y = twins_and_a_stranger(900)
    rows = np.tile(np.arange(900), 3)
    gaps = {"a short history": rows > 25, "gaps": rows % 3 == 0, "a silent site": rows < 0}[case]
    model = tiny(NetworkForecaster, per_site=per_site).fit(y[~gaps & (rows < 300)], fh=LEADS)
    if case == "a silent site":
        model.update(y.mask(((rows >= 300) & (np.arange(2700) < 900))[:, None]), update_params=False)
    paths = model.predict_scenarios()
    assert len(paths.T.round(6).drop_duplicates()) == 500
    assert np.corrcoef(paths.loc["a"])[2, 3] > 0.6
    assert 0.1 < correlation(paths, "a", "b") < 0.9999


def test_a_site_that_has_just_joined_has_paths_that_follow_the_fleet():
    y = twins_and_a_stranger(1200)
    model = tiny(NetworkForecaster).fit(first_rows(y, 1000).loc[["a", "b"]], fh=LEADS)
    twin = y.loc[["a"]].rename({"a": "ab"}).tail(120)
    paths = model.update(pd.concat([y.loc[["a", "b"]], twin]), update_params=False).predict_scenarios()
    assert correlation(paths, "a", "ab") > 0.7


def test_paths_from_weather_alone_hang_together_past_the_training_segment():
    y, X = farm(2200, WeatherToPowerForecaster)
    model = tiny(WeatherToPowerForecaster, max_steps=30).fit(y[:2000], X)
    next_lead = np.diag(model.predict_scenarios(range(1, 101), X).T.corr("spearman"), 1)
    assert np.nanmin(next_lead[[31, 63, 95]]) > 0.6 * np.nanmedian(next_lead) > 0.2


@pytest.mark.parametrize("per_site", [False, True])
def test_a_batch_draws_the_paths_that_service_would(per_site):
    y = twins_and_a_stranger(500)
    model = tiny(NetworkForecaster, per_site=per_site).fit(first_rows(y, 300), fh=LEADS)
    cutoffs = y.index.unique("time")[[299, 340, 341, 470]]
    for cutoff, paths in zip(
        cutoffs, model.predict_rolling_scenarios(y, None, cutoffs, LEADS, 50), strict=True
    ):
        served = deepcopy(model).update(y[y.index.get_level_values("time") <= cutoff], update_params=False)
        # Rounding can swap the ranks of two paths that all but tie.
        assert (
            np.isclose(paths.reshape(-1, 50), served.predict_scenarios(n_scenarios=50), atol=0.01).mean()
            > 0.97
        )


def test_a_batch_gives_paths_for_a_cutoff_without_weather():
    model, y, X = fitted(NetworkForecaster)
    X = X.assign(nwp_speed=X["nwp_speed"].mask(X.index == X.index[172]))
    paths = list(model.predict_rolling_scenarios(y, X, y.index[[160, 170, 180, 198]], LEADS, 3))
    assert [np.isnan(own).mean() for own in paths] == [0, 0, 0, 0]


def test_the_covariance_is_that_of_the_paths():
    model = tiny(NetworkForecaster).fit(twins_and_a_stranger(600), fh=LEADS)
    covariance, paths = model.predict_var(cov=True), model.predict_scenarios(n_scenarios=1000)
    assert covariance["power"].columns.equals(paths.loc["a"].index)
    assert_close(np.diag(covariance.loc["a"]), model.predict_var().loc["a", "power"])
    np.testing.assert_allclose(covariance.loc["a"], np.cov(paths.loc["a"]), rtol=0.15)


def test_without_skpro_there_is_no_stand_in_distribution(monkeypatch):
    monkeypatch.setitem(sys.modules, "skpro.distributions", None)
    model, _, X = fitted(NetworkForecaster)
    with pytest.raises(NotImplementedError, match="'proba' extra"):
        model.predict_proba(X=X)


def test_a_model_of_format_1_has_paths():
    model, X = reopen(FOLDER / "format_1" / "mstgcn.pkl"), saved_farm()[1]
    paths = model.predict_scenarios(X=X)
    np.testing.assert_allclose(
        paths.median(axis=1), model.predict_quantiles(X=X, alpha=0.5).iloc[:, 0], atol=0.2
    )
    assert np.corrcoef(paths)[2, 3] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_scenarios": 0}, "n_scenarios"),
        ({"n_scenarios": 2.5}, "n_scenarios"),
        ({"n_scenarios": 10**9}, "fewer scenarios"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_options_are_refused(options, message):
    model, _, X = fitted(NetworkForecaster)
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict_scenarios(X=X, **options)


@pytest.mark.parametrize("per_site", [False, True])
def test_predict_together_gives_what_the_three_calls_do(per_site):
    y, X = fleet()
    model = weather_driven(NetworkForecaster, per_site=per_site).fit(first_rows(y, 140), X, fh=LEADS)
    apart = model.predict(X=X), model.predict_quantiles(X=X, alpha=[0.1, 0.9]), model.predict_scenarios(X=X)
    for together, expected in zip(model.predict_together(X=X), apart, strict=True):
        pd.testing.assert_frame_equal(together, expected, check_column_type=False)
