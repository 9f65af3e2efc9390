"""A fleet's scores pool its sites, and never mix one site's rows with another's."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sktime_wind import NielsenForecaster, backtest, compare, diebold_mariano, make_wind_farm
from sktime_wind.baselines import PersistenceBaseline, RidgeBaseline
from sktime_wind.evaluation import backtest_each
from sktime_wind.evaluation.comparison import align_results

Y = make_wind_farm(300, "h", n_sites=3)[0].tz_localize("Asia/Kolkata", level="time")
SITES, TIMES = Y.index.levels
Y.loc[("site_1", TIMES[250:260]), "power"] = np.nan
RESULT = backtest(NielsenForecaster(), Y, fh=6)
ALONE = {
    site: backtest(NielsenForecaster(), Y.loc[site], fh=6, capacity=Y.attrs["capacity"][site])
    for site in SITES
}


def test_scores_by_site_are_those_of_each_site_alone_and_pool_by_count():
    table = RESULT.scores("site")
    assert table.index.name == "site"
    np.testing.assert_allclose(table, pd.concat([result.scores() for result in ALONE.values()]))
    for score in ("mse", "nmae"):
        assert RESULT.scores()[score].item() == pytest.approx(np.average(table[score], weights=table["n"]))
    assert repr(RESULT) == "BacktestResult(NielsenForecaster, 3 sites by 55 cutoffs by 6 leads, 0 skipped)"


@pytest.mark.parametrize("key", ["lead", "hour", "season", "month"])
def test_keys_combine(key):
    table = RESULT.scores(["site", key])
    for site, alone in ALONE.items():
        pd.testing.assert_frame_equal(table.loc[site], alone.scores(key))
    np.testing.assert_allclose(RESULT.scores((key, "site")).swaplevel().loc[table.index], table)


def test_the_hour_is_the_targets_on_the_local_clock():
    errors = RESULT.errors[3]
    hours = (errors.index.get_level_values("cutoff") + pd.Timedelta("3h")).hour
    np.testing.assert_allclose(RESULT.scores(["lead", "hour"]).loc[3, "bias"], errors.groupby(hours).mean())


def test_persistence_never_repeats_another_sites_value():
    for site, alone in ALONE.items():
        np.testing.assert_array_equal(RESULT.persistence().forecasts.loc[site], alone.persistence().forecasts)
    unseen = RESULT.select()
    unseen.y = RESULT.y.mask(RESULT.y.index.isin(["site_1"], level="site"))
    assert unseen.persistence().forecasts.loc["site_1"].isna().all(axis=None)


def test_ramps_are_shares_of_each_sites_capacity():
    each = pd.DataFrame([alone.ramp_scores(0.1) for alone in ALONE.values()])
    pooled = RESULT.ramp_scores(0.1)
    assert pooled["n_ramps"] == each["n_ramps"].sum() > 0
    assert pooled["hit_rate"] == pytest.approx(np.average(each["hit_rate"], weights=each["n_ramps"]))


def test_select_takes_cutoffs_leads_and_sites():
    part = RESULT.select(slice("2024-01-12", "2024-01-12"), [2], sites=["site_2", "site_0"])
    assert part.sites == ["site_0", "site_2"]
    assert part.forecasts.shape == (48, 1)
    expected = ALONE["site_2"].select(slice("2024-01-12", "2024-01-12"), [2]).scores()
    np.testing.assert_allclose(part.scores("site").loc[["site_2"]], expected)
    assert len(RESULT.select(TIMES[[240, 241]]).forecasts) == 6


def test_the_test_counts_cutoffs_and_not_sites():
    one = ALONE["site_0"]
    errors = one.errors, one.persistence().errors
    copies = [pd.concat(dict.fromkeys("abcde", each)) for each in errors]
    assert diebold_mariano(*copies, h=6) == pytest.approx(diebold_mariano(*errors, h=6))


def test_compare_tests_the_mean_loss_of_each_cutoff():
    row = compare([RESULT]).loc["NielsenForecaster"]
    losses = [
        (each.errors**2).mean(axis=1).groupby("cutoff").mean() for each in (RESULT, RESULT.persistence())
    ]
    expected = diebold_mariano(*losses, h=6, power=1)
    assert (row["dm_statistic"], row["dm_pvalue"]) == pytest.approx(expected)


def test_comparisons_keep_to_the_sites_and_cutoffs_that_all_forecast():
    results = backtest_each({"ridge": RidgeBaseline(4), "persistence": PersistenceBaseline()}, Y, fh=6)
    two_sites = backtest(NielsenForecaster(), Y.loc[["site_1", "site_2"]], fh=4)
    two_sites = two_sites.select(two_sites.forecasts.index.delete(range(7)))
    shared = align_results(results | {"two": two_sites})
    assert {result.forecasts.shape for result in shared.values()} == {(2 * 55 - 7, 4)}
    table = compare(results | {"two": two_sites})
    assert table["n"].nunique() == 1
    assert table["nmae"].notna().all()


def test_a_fleets_result_pickles():
    loaded = pickle.loads(pickle.dumps(RESULT))
    pd.testing.assert_frame_equal(loaded.scores(["site", "hour"]), RESULT.scores(["site", "hour"]))
    assert loaded.y.attrs == Y.attrs


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RESULT.at_site("north"), "'north' has no forecast here. These have: 'site_0'"),
        (lambda: RESULT.select(sites="site_0"), "must be a list"),
        (lambda: RESULT.select(TIMES[250]), "a list or a slice"),
        (lambda: RESULT.scores(["site", "site"]), "each key once"),
        (lambda: RESULT.scores(["site", "week"]), "by must be one of"),
        (lambda: ALONE["site_0"].scores("site"), "of one series"),
        (lambda: ALONE["site_0"].at_site("site_0"), "of one series"),
        (lambda: compare({"fleet": RESULT, "one": ALONE["site_0"]}), "at_site"),
    ],
)
def test_a_bad_request_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
