"""Each site's rows hold its own weather runs, as if it had been aligned alone."""

import numpy as np
import pandas as pd
import pytest

from sktime_wind import InputFaultWarning, align_runs, backtest, make_wind_farm
from sktime_wind.baselines import RidgeBaseline

Y, X = make_wind_farm(240, "h", n_sites=3)
SITES, HOURS = Y.index.levels


def runs_of(site, every=12, reach=24):
    issued = HOURS[:-reach:every].repeat(reach)
    valid = issued + pd.to_timedelta(np.arange(len(issued)) % reach + 1, unit="h")
    speed = X.loc[site, "nwp_speed"][valid].to_numpy() + issued.day.to_numpy() / 10
    return pd.DataFrame({"issue_time": issued, "valid_time": valid, "speed": speed})


EACH = {"site_0": runs_of("site_0"), "site_1": runs_of("site_1", 6, 12), "site_2": runs_of("site_2", 24, 30)}
RUNS = pd.concat([runs.assign(site=site) for site, runs in EACH.items()]).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "runs",
    [
        RUNS,
        RUNS.astype({"site": "category"}),
        RUNS.set_index(["valid_time", "site", "issue_time"]),
        RUNS.set_index(["issue_time", "valid_time"]).rename_axis([None, None]),
        RUNS.set_index(["site", "issue_time", "valid_time"]).rename_axis(["site", "run", "target"])["speed"],
    ],
)
def test_a_ragged_panel_in_any_order_gets_each_sites_own_runs(runs):
    index = Y[50:-20].sample(frac=0.9, random_state=0).index
    aligned = align_runs(runs, index, "5h")
    assert aligned.index.equals(index)
    assert aligned.columns[-1] == "speed[t+25]"
    for site, own in EACH.items():
        rows = aligned.loc[site].sort_index()
        pd.testing.assert_frame_equal(rows, align_runs(own, rows.index, "5h", horizon=25))


def test_an_index_of_time_is_repeated_for_every_site():
    pd.testing.assert_frame_equal(align_runs(RUNS, HOURS, "5h"), align_runs(RUNS, Y.index, "5h"))


def test_runs_that_name_no_site_serve_every_site():
    aligned, alone = (align_runs(EACH["site_0"], index, "5h") for index in (Y.index, HOURS))
    np.testing.assert_array_equal(aligned, np.tile(alone, (3, 1)))


@pytest.mark.parametrize("levels", [["farm"], ["region", "farm"]])
def test_sites_may_be_named_as_the_levels_of_a_hierarchy(levels):
    index = pd.concat({"north": Y}, names=["region", "farm", "time"]).index
    runs = RUNS.rename(columns={"site": "farm"}).assign(region="north")[[*levels, *EACH["site_0"]]]
    np.testing.assert_array_equal(align_runs(runs, index, "5h"), align_runs(RUNS, Y.index, "5h"))


def test_the_result_can_be_backtested():
    aligned = align_runs(RUNS, Y.index, "0h", horizon=4)
    with_runs, without = (backtest(RidgeBaseline(4), Y, X, fh=4, start=0.7) for X in (aligned, None))
    assert with_runs.sites == list(SITES)
    assert with_runs.scores()["skill"].item() > without.scores()["skill"].item()


@pytest.mark.parametrize(
    ("runs", "index", "message"),
    [
        (RUNS, Y.rename({"site_1": None}).index, "index has a row with no site"),
        (RUNS, Y.index.append(Y.index[:1]), "at site 'site_0' occurs more than once"),
        (RUNS, Y.index.swaplevel(), "last level"),
    ],
)
def test_bad_input_names_the_site(runs, index, message):
    with pytest.raises((TypeError, ValueError), match=message):
        align_runs(runs, index, "5h")


@pytest.mark.parametrize(
    "runs",
    [
        RUNS[RUNS["site"] != "site_1"],
        RUNS.replace({"site": {"site_1": None}}),
        pd.concat(
            [
                RUNS,
                (2 * EACH["site_1"].set_index(["issue_time", "valid_time"]))
                .reset_index()
                .assign(site="site_1"),
            ]
        ),
    ],
    ids=["absent", "nameless", "two members"],
)
def test_a_site_with_no_usable_runs_gets_nan(runs):
    with pytest.warns(InputFaultWarning, match="No usable runs.*'site_1'") as caught:
        aligned = align_runs(runs, Y.index, "5h", 6)
    assert sum(own.category is InputFaultWarning for own in caught) == 1
    assert aligned.loc["site_1"].isna().all(axis=None)
    assert aligned.drop("site_1").equals(align_runs(RUNS, Y.index, "5h", 6).drop("site_1"))


def test_one_meter_may_be_an_hour_behind_and_a_name_spelt_otherwise():
    index = Y.index[Y.index.get_level_values(-1) <= HOURS[40]].drop(("site_1", HOURS[40]))
    aligned = align_runs(RUNS.replace({"site": {"site_2": " SITE_2"}}), index, "5h", 6)
    assert aligned.equals(align_runs(RUNS, Y.index, "5h", 6).loc[index])


@pytest.mark.parametrize("value", [-999, np.inf, "n/a"])
def test_a_false_value_in_a_run_is_an_empty_one(value):
    name = RUNS.columns.difference(["site", "issue_time", "valid_time"])[0]
    is_false = np.arange(len(RUNS)) == 20
    with pytest.warns(InputFaultWarning, match="1 reading cannot be true"):
        aligned = align_runs(
            RUNS.assign(**{name: RUNS[name].astype(object).mask(is_false, value)}), Y.index, "5h", 6
        )
    assert aligned.equals(align_runs(RUNS.assign(**{name: RUNS[name].mask(is_false)}), Y.index, "5h", 6))
