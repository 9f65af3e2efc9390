"""A fleet is fitted once, and backtested in batches with the forecasts of the loop."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sktime.forecasting.compose import make_reduction
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.reconcile import ReconcilerForecaster
from sktime.forecasting.trend import TrendForecaster
from sktime.transformations.compose import Id
from sktime.transformations.hierarchical.aggregate import Aggregator
from tiny_models import (
    LEADS,
    assert_batch_equals_loop,
    assert_close,
    differs,
    first_rows,
    tiny,
    weather_driven,
)

from sktime_wind import (
    ImpossibleReadingsWarning,
    MSFDecomposer,
    MSTGCNForecaster,
    NielsenForecaster,
    ScadaCleaner,
    WeatherToPowerForecaster,
    WindFeatures,
    backtest,
    make_wind_farm,
)
from sktime_wind.baselines import RidgeBaseline
from sktime_wind.evaluation.backtests.chains import Chain

Y, WEATHER = make_wind_farm(240, "h", n_sites=3)
X = WEATHER[["mast_speed", "nwp_speed"]]
CAPACITY = Y.attrs["capacity"]
SITES, TIMES = list(CAPACITY), Y.index.levels[1]
WIDE = Y["power"].unstack("site")
KNOWN = ["nwp_speed"]
NO_GAPS = {"capability:exogenous": True, "capability:missing_values": False}


def run(model, y=Y, weather=None, **options):
    return backtest(model, y, weather, LEADS, **{"start": TIMES[200], "step": 8} | options)


def rows(frame, site, first=0, last=239):
    """A mask of one site's rows."""
    index = frame.index
    return (index.get_level_values(0) == site) & index.get_level_values(-1).isin(TIMES[first : last + 1])


def ragged(frame):
    """One site starts late and falls silent for a while, another ends early, and the rows are shuffled."""
    absent = rows(frame, "site_0", 0, 39) | rows(frame, "site_0", 205, 208) | rows(frame, "site_2", 222)
    return frame[~absent].sample(frac=1, random_state=0)


def ridge():
    return make_reduction(Ridge(), window_length=3, strategy="recursive")


@pytest.mark.parametrize(
    "model", [NielsenForecaster(), RidgeBaseline(4, known_future=KNOWN), NaiveForecaster(), ridge()]
)
def test_a_model_for_each_site_forecasts_as_it_would_alone(model):
    y, weather = ragged(Y), ragged(X)
    result = run(model, y, weather, known_future=KNOWN)
    assert result.forecasts.index.names == ["site", "cutoff"]
    assert result.sites == SITES
    assert result.n_fits == 1
    for site in SITES:
        alone = run(model, y.loc[site], weather.loc[site], known_future=KNOWN, capacity=CAPACITY[site])
        own = result.at_site(site).select(alone.forecasts.index)
        assert_close(own.forecasts, alone.forecasts)
        assert_close(own.scores(), alone.scores())


BATCHED = {
    "nielsen": (NielsenForecaster(), X),
    "network": (weather_driven(MSTGCNForecaster), X),
    "joint": (tiny(WeatherToPowerForecaster), X[KNOWN]),
    "pipeline": (ScadaCleaner() * (WindFeatures() ** RidgeBaseline(8, known_future=KNOWN)), X),
}


@pytest.mark.parametrize(("model", "weather"), BATCHED.values(), ids=BATCHED)
def test_the_batch_equals_the_loop(model, weather, monkeypatch):
    y = Y[~rows(Y, "site_0", 0, 39) & ~rows(Y, "site_1", 205, 208)].sample(frac=1, random_state=0)
    batched = assert_batch_equals_loop(partial(run, y=y, weather=weather), model, monkeypatch)
    assert len(batched.forecasts) == 15


@pytest.mark.parametrize(
    "model",
    [
        weather_driven(MSTGCNForecaster),
        Id() ** weather_driven(MSTGCNForecaster),
        BATCHED["pipeline"][0],
        MSFDecomposer() * NielsenForecaster(),
        make_reduction(Ridge(), window_length=3, strategy="recursive", pooling="global"),
    ],
    ids=["batch", "loop", "pipeline", "parts", "global"],
)
def test_no_sites_later_rows_change_any_forecast(model):
    y, weather = Y.copy(), X.copy()
    later = rows(Y, "site_0", 208)
    y.loc[later] *= 0.5
    weather.loc[later, "mast_speed"] *= 0.8
    before, after = (run(model, *data, known_future=KNOWN) for data in ((Y, X), (y, weather)))
    early = slice(None, TIMES[207])
    assert len(before.select(early).forecasts) == 6
    pd.testing.assert_frame_equal(before.select(early).forecasts, after.select(early).forecasts)
    assert differs(before.forecasts, after.forecasts)


def test_the_forecaster_is_fitted_once_on_every_site(monkeypatch):
    fits, fit = [], WeatherToPowerForecaster.fit
    monkeypatch.setattr(WeatherToPowerForecaster, "fit", lambda *a, **k: fits.append(a[1]) or fit(*a, **k))
    run(tiny(WeatherToPowerForecaster), Y, X[KNOWN])
    assert [y.groupby("site").size().to_dict() for y in fits] == [dict.fromkeys(SITES, 200)]


@pytest.mark.parametrize(
    ("model", "alpha"),
    [(RidgeBaseline(4), None), (NaiveForecaster(), [0.1, 0.9]), (ScadaCleaner() * NielsenForecaster(), None)],
)
def test_a_column_for_each_site_is_a_panel_that_shares_X(model, alpha):
    shared = X.loc["site_1"][["mast_speed"]]
    wide = run(model, WIDE[SITES[::-1]], shared, alpha=alpha, capacity=CAPACITY)
    panel = run(model, Y, shared, alpha=alpha)
    pd.testing.assert_frame_equal(wide.forecasts, panel.forecasts)
    pd.testing.assert_frame_equal(wide.scores("site"), panel.scores("site"))


@pytest.mark.filterwarnings("ignore:ReconcilerForecaster does not follow update")
@pytest.mark.parametrize(
    "model", [NielsenForecaster(), *(ReconcilerForecaster(NaiveForecaster(), how) for how in ("bu", "ols"))]
)
def test_a_hierarchys_totals_are_not_scored(model):
    hierarchy = pd.concat({"north": Y.loc[SITES[:2]], "south": Y.loc[SITES[2:]]}, names=["region"])
    capacity = {(region, site): CAPACITY[site] for region, site in hierarchy.index.droplevel(-1).unique()}
    result = run(model, Aggregator(flatten_single_levels=False).fit_transform(hierarchy), capacity=capacity)
    assert result.sites == list(capacity)
    assert result.scores(["site", "lead"]).index.names == ["region", "site", "lead"]
    assert_close(result.scores(), run(getattr(model, "forecaster", model)).scores())
    assert result.at_site(("south", "site_2")).capacity == CAPACITY["site_2"]


def test_a_capacity_may_name_a_hierarchys_site_by_its_last_level():
    result = run(NielsenForecaster(), pd.concat({"north": Y}), capacity=CAPACITY)
    assert result.capacity == {("north", site): size for site, size in CAPACITY.items()}


def test_sites_are_matched_by_name_whatever_the_order_of_their_categories():
    table = Y.reset_index().astype({"site": pd.CategoricalDtype(SITES[::-1])})
    result = run(NielsenForecaster(), table.set_index(["site", "time"]))
    pd.testing.assert_frame_equal(result.forecasts, run(NielsenForecaster()).forecasts)


@pytest.mark.parametrize(
    "y", [Y[~rows(Y, "site_1", 0, 210)], Y.mask(rows(Y, "site_1", 0, 210)[:, None], -999)]
)
def test_a_site_that_starts_after_the_first_cutoff_is_left_out_and_named(y):
    with pytest.warns(UserWarning, match="Left out: y at site 'site_1'"):
        assert run(NielsenForecaster(), y, X).sites == ["site_0", "site_2"]


@pytest.mark.parametrize(
    "model", [RidgeBaseline(4, known_future=KNOWN), Id() ** RidgeBaseline(4, known_future=KNOWN)]
)
def test_a_missing_weather_forecast_costs_only_its_site(model):
    result = run(model, Y, X[~rows(X, "site_1", 209, 209)])
    assert list(result.degraded) == [("site_1", TIMES[207])]
    assert len(result.forecasts) == 15
    foreign = run(ridge(), Y, X[~rows(X, "site_1", 209, 209)], known_future=KNOWN)
    assert (list(foreign.skipped), foreign.n_degraded) == ([("site_1", TIMES[207])], 0)


def test_each_site_is_screened_against_its_own_capacity():
    small = min(CAPACITY, key=CAPACITY.get)
    y = Y.mask(rows(Y, small, 207, 207)[:, None] | rows(Y, small, 209, 209)[:, None], 95.0)
    with pytest.warns(ImpossibleReadingsWarning, match=f"2 in y at site '{small}'"):
        result = run(NaiveForecaster(), y)
    assert result.actuals.isna().sum().sum() == 1
    assert result.forecasts.loc[small].max(axis=None) <= CAPACITY[small]


def test_capacity_is_a_mapping_a_number_or_a_column():
    model, available = NielsenForecaster(), Y.index.get_level_values("site").map(CAPACITY)
    result = run(model)
    assert result.capacity == CAPACITY
    assert_close(run(model, Y, X.assign(rated=available), capacity="rated").scores(), result.scores())
    assert run(model, capacity=99.0).scores()["nmae"].item() == pytest.approx(
        result.scores()["mae"].item() / 99
    )
    model.capacity = {site: 1.1 * size for site, size in CAPACITY.items()}
    assert run(model).capacity == model.capacity


def test_one_site_cut_from_a_fleet_is_not_given_the_fleets_capacities():
    assert run(NielsenForecaster(), Y.loc["site_0"]).capacity is None


def test_a_fitted_fleet_is_used_as_it_is_and_refits_see_later_rows():
    model = NielsenForecaster().fit(first_rows(Y, 200), fh=LEADS)
    once = run(NielsenForecaster())
    pd.testing.assert_frame_equal(backtest(model, Y, step=8, fit=False).forecasts, once.forecasts)
    refitted = run(NielsenForecaster(), refit_every=24)
    assert refitted.n_fits == 2
    assert_close(
        refitted.select([TIMES[223]]).forecasts, run(model, start=TIMES[224]).select([TIMES[223]]).forecasts
    )


def test_another_librarys_fitted_forecaster_is_not_changed_and_never_given_the_wrong_site():
    history = first_rows(Y, 200)
    model = NaiveForecaster().fit(history, fh=LEADS)
    before, result = model.predict(), backtest(model, Y, step=8, fit=False)
    pd.testing.assert_frame_equal(result.forecasts, result.persistence().forecasts)
    pd.testing.assert_frame_equal(model.predict(), before)
    with pytest.raises(ValueError, match="matches sites by position"):
        backtest(NaiveForecaster().fit(WIDE[SITES[::-1]][:200], fh=LEADS), WIDE, fit=False)


def test_a_silent_site_does_not_silence_the_others_in_a_loop(monkeypatch):
    y = Y[~rows(Y, "site_2", 210)]
    batched = run(RidgeBaseline(4), y)
    monkeypatch.setattr(Chain, "can_batch", lambda *_, **__: False)
    looped = run(RidgeBaseline(4), y)
    assert looped.n_skipped == batched.n_skipped == 0
    assert_close(looped.forecasts, batched.forecasts)


def test_a_fleets_forecaster_that_does_not_follow_update_is_refitted():
    with pytest.warns(UserWarning, match="does not follow update"):
        assert run(TrendForecaster(), step=20).n_fits == 2


def test_a_fitted_model_is_scored_on_the_sites_that_y_has():
    model = tiny(WeatherToPowerForecaster).fit(first_rows(Y, 200), X[KNOWN], fh=LEADS)
    whole, part = (backtest(model, y, X[KNOWN], fit=False) for y in (Y, Y.loc[SITES[1:]]))
    assert_close(part.forecasts, whole.forecasts.loc[SITES[1:]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": {"other": 99}}, "no value for the site 'site_0'"),
        ({"capacity": CAPACITY | {"site_2": -1}}, "capacity at site 'site_2' must be above 0"),
        ({"capacity": dict.fromkeys(CAPACITY, 0.1)}, "At site 'site_0'"),
        ({"weather": X.rename("x{}".format, level=0)}, "X has no rows for the site 'site_0'"),
        ({"y": WIDE, "weather": X}, "index X by time alone"),
        ({"y": WIDE.set_axis(["a", "b", "a"], axis=1)}, "two columns named 'a'"),
        ({"y": pd.concat([Y, Y + 1])}, "at site 'site_0' occurs more than once"),
        (
            {
                "model": NaiveForecaster().set_tags(**NO_GAPS),
                "weather": X.mask(np.c_[rows(X, "site_1"), rows(X, None)]),
            },
            "at site 'site_1'",
        ),
    ],
)
def test_bad_input_names_the_site(options, message):
    with pytest.raises(ValueError, match=message):
        run(**{"model": NielsenForecaster()} | options)


@pytest.mark.parametrize("model", [NielsenForecaster(), NaiveForecaster()])
@pytest.mark.parametrize("times", [TIMES.to_period(), TIMES.tz_localize("Asia/Tokyo"), pd.RangeIndex(240)])
def test_any_kind_of_stamp_serves_with_unnamed_levels_and_updates_of_one_row(model, times):
    y = Y["power"].set_axis(Y.index.set_levels(times, level=1)).rename_axis([None, None])
    result = run(model, y, start=times[233], step=1)
    assert result.forecasts.index.names == ["site", "cutoff"]
    assert_close(result.forecasts, run(model, start=TIMES[233], step=1).forecasts)
