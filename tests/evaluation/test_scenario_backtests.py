"""A backtest scores the paths that service would have drawn, and holds one cutoff's at a time."""

import pickle
import weakref
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import EnsembleForecaster, ForecastingPipeline, TransformedTargetForecaster
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.forecasting.naive import NaiveForecaster
from sktime.split import SingleWindowSplitter
from sktime.transformations.compose import Id
from tiny_models import ALPHA, assert_close, farm, first_rows, fleet, tiny

from sktime_wind import (
    MSFDecomposer,
    NetworkForecaster,
    NielsenForecaster,
    ScadaCleaner,
    WindFeatures,
    backtest,
    compare,
)
from sktime_wind.evaluation import (
    NormalizedRMSE,
    block_energy,
    plots,
    ramp_probability,
    total_paths,
    write_report,
)
from sktime_wind.evaluation.scores import path_formulas
from sktime_wind.market import Prices

Y, X = fleet(n_rows=260)
TIMES = Y.index.unique("time")
OPTIONS = {"fh": 6, "start": TIMES[200], "step": 6, "alpha": ALPHA, "n_scenarios": 50, "capacity": 99.0}


def network(**params):
    return tiny(NetworkForecaster, known_future=("nwp_speed",), capacity=99.0, **params)


def run(model=None, y=Y, X=X, **options):
    return backtest(network() if model is None else model, y, X, **(OPTIONS | options))


@pytest.fixture(scope="module")
def result():
    return run()


def test_a_forecaster_without_quantiles_draws_no_scenarios_whatever_its_methods():
    with pytest.raises(ValueError, match="draws no scenarios"):
        run(network().set_tags(**{"capability:pred_int": False}))


def paths_in_service(fitted, row):
    served, is_new = deepcopy(fitted), Y.index.isin(TIMES[: row + 1], level="time")
    is_new &= Y.index.get_level_values("time") > served.cutoff[0]
    return served.update(Y[is_new], X[is_new], update_params=False).predict_scenarios(6, X, 50)


@pytest.mark.parametrize("options", [{}, {"per_site": True}], ids=["joint", "per_site"])
def test_what_is_kept_comes_from_the_paths_of_service(options):
    result, cutoff = run(network(**options)), TIMES[211]
    paths, summary, total = paths_in_service(result.forecaster, 211), result.scenarios, result.total()
    actual, values = Y.loc[paths.index].to_numpy().reshape(3, 6), paths.to_numpy().reshape(3, 6, 50)
    by_lead = summary.by_lead.xs(cutoff, level="cutoff")
    assert_close(by_lead["crps"], path_formulas.crps(actual, values))
    assert_close(by_lead["rise"][[5, 6]], ramp_probability(paths, 99, by_site=True)["rise"].unstack())
    assert_close(summary.by_cutoff.loc[cutoff, "energy_score"], path_formulas.energy_score(actual, values))
    assert_close(total.quantiles.loc[cutoff].unstack(), total_paths(paths).quantile(ALPHA, axis=1))
    assert_close(total.energy().loc[cutoff, ALPHA], block_energy(paths).iloc[0].quantile(ALPHA))
    assert_close(total.scenarios.by_lead["fall"].loc[cutoff, 5:], ramp_probability(paths, 99)["fall"])
    assert_close(total.actuals.loc[cutoff], actual.sum(axis=0))
    assert total.capacity == 297


def test_pooled_scores_follow_their_definitions(result):
    scores, by_lead = result.scenario_scores(), result.scenarios.by_lead
    training = first_rows(Y, 200).iloc[:, 0].groupby("site").diff(4).dropna()
    usual = (training.abs() >= 0.2 * 99).groupby("site").mean()
    ramped = (result.actuals.diff(4, axis=1)[[5, 6]].abs() >= 0.2 * 99).astype(float)
    brier = ((by_lead["rise"] + by_lead["fall"])[[5, 6]] - ramped).pow(2).mean(axis=None)
    climatology = ramped.sub(usual, axis=0, level="site").pow(2).mean(axis=None)
    assert ramped.to_numpy().sum() == result.ramp_scores()["n_ramps"] > 0
    assert_close(scores[["ramp_brier", "ramp_brier_climatology"]], [brier, climatology])
    assert_close(scores["ramp_skill"], 1 - brier / climatology)
    energy = result.energy()
    assert_close(energy["actual"], result.actuals.sum(axis=1))
    assert scores["energy_coverage"] == energy["actual"].between(energy[0.1], energy[0.9]).mean()
    assert scores["total_pinball"] == result.total().scores()["pinball"].item()
    assert_close(result.scores("lead")["crps"], by_lead["crps"].mean())


def test_later_rows_change_no_path_and_no_climatology(result):
    changed = run(y=Y.mask(pd.Series(Y.index.get_level_values("time") > TIMES[211], Y.index), Y / 3, axis=0))
    assert_close(changed.total().quantiles[: TIMES[211]], result.total().quantiles[: TIMES[211]])
    pd.testing.assert_frame_equal(changed.scenarios.by_forecast, result.scenarios.by_forecast)


def test_paths_are_dropped_as_they_are_scored(monkeypatch):
    draw, drawn, n_alive = NetworkForecaster.predict_rolling_scenarios, [], []

    def watched(*arguments):
        for paths in draw(*arguments):
            drawn.append(weakref.ref(paths))
            n_alive.append(sum(each() is not None for each in drawn))
            yield paths

    monkeypatch.setattr(NetworkForecaster, "predict_rolling_scenarios", watched)
    run()
    assert len(drawn) == 10
    assert max(n_alive) <= 2


def test_a_gap_at_one_site_is_a_gap_in_every_sum(result):
    y, weather = Y.copy(), X.copy()
    y.loc[("b", TIMES[256])], weather.loc[("c", TIMES[202]), "nwp_speed"] = np.nan, np.nan
    gappy = run(y=y, X=weather)
    total, scores = gappy.total(), gappy.scenario_scores()
    assert total.degraded.tolist() == [TIMES[199]]
    assert total.actuals.isna().to_numpy().nonzero() == ([9], [2])
    assert scores[["energy_n", "total_n"]].tolist() == [29, 59]
    assert gappy.scenarios.by_cutoff["n_observed"].tolist() == [*[18] * 9, 17]
    assert scores.notna().all()
    table = compare({"whole": result, "gappy": gappy})
    assert table.loc[["whole", "gappy"], ["energy_n", "total_n"]].nunique().tolist() == [1, 1]
    assert_close(table.loc["whole", "energy_score"], result.scenarios.by_cutoff["energy_score"][:-1].mean())


def test_a_cut_result_keeps_only_the_scores_that_still_hold(result):
    some_leads, some_sites = result.select(leads=[1, 2, 5]), result.select(sites=["a", "b"])
    assert some_leads.scenario_scores()[["energy_score", "energy_pinball"]].isna().all()
    assert some_leads.total().quantiles[0.9].equals(result.total().quantiles[0.9][[1, 2, 5]])
    assert some_sites.total().quantiles is None
    assert some_sites.total().capacity == 198
    assert_close(some_sites.total().forecasts, result.forecasts.loc["a"] + result.forecasts.loc["b"])
    one = result.at_site("b").scenario_scores()
    assert one["crps"] == pytest.approx(result.scores("site").loc["b", "crps"])
    assert one["energy_n"] == 10
    assert np.isnan(one["energy_score"])


def test_a_gate_scores_only_the_next_day_and_refits_draw_anew():
    y, weather = (data.tz_localize("UTC", level="time") for data in (Y, X))
    shift = pd.Timestamp("2024-03-22", tz="UTC") - y.index[0][1]
    times = (y.index.levels[1] + shift).tz_convert("Europe/Brussels")
    y, weather = (data.set_axis(data.index.set_levels(times, level=1)) for data in (y, weather))
    result = run(y=y, X=weather, fh=None, step=1, gate="12:00", start=times[150], refit_every="2D")
    total = result.total()
    assert result.n_fits == 2
    assert total.forecasts.count(axis=1).tolist() == [24, 24, 23]
    assert total.quantiles[0.5].isna().equals(total.forecasts.isna())
    assert_close(total.energy()["actual"].iloc[-1], y.groupby("time").sum().loc["2024-03-31"].sum())
    assert total.scenarios.by_lead["ramp"].count(axis=1).tolist() == [20, 20, 19]
    prices = Prices(50, 40, 60)
    assert_close(total.optimal_bid(prices).forecasts, total.quantiles[0.5])
    assert result.total().costs(prices).sum() < result.costs(prices).sum()


def test_a_pipeline_and_a_search_draw_what_their_forecaster_does():
    y, weather = farm(260)
    weather.iloc[215, 1] = np.nan
    bare = run(y=y, X=weather)
    idle = ScadaCleaner(speed=None, stuck_after=None)
    search = ForecastingGridSearchCV(
        network(), SingleWindowSplitter(range(1, 7)), {"max_steps": [2]}, NormalizedRMSE(99), backend=None
    )
    for model in (TransformedTargetForecaster([idle, ForecastingPipeline([idle, network()])]), search):
        assert_close(run(model, y, weather).scenario_scores(), bare.scenario_scores())
    assert bare.n_degraded == 1
    assert bare.total() is bare
    assert run(ForecastingPipeline([WindFeatures(), network()])).scenario_scores().notna().all()


def test_weather_that_a_step_made_up_is_counted_as_missing():
    weather = X.copy()
    weather.loc[("c", TIMES[202]), "nwp_speed"] = np.nan
    result = run(ForecastingPipeline([ScadaCleaner(fill="forward"), network()]), X=weather)
    assert result.degraded.tolist() == [("c", TIMES[199])]
    assert result.scenarios.by_cutoff["n_observed"].iloc[0] == 18


def test_a_capacity_column_is_summed_and_ramps_need_a_capacity(result):
    by_column = run(X=X.assign(available=99.0), capacity="available")
    assert (by_column.total().capacity == 297).all()
    y = Y.copy()
    y.attrs = {}
    unrated = run(network().set_params(capacity=None), y, capacity=None).scenario_scores()
    assert unrated.isna().equals(pd.Series(unrated.index.str.contains("ramp|rise|fall"), unrated.index))
    name = "ramp_brier_climatology"
    assert by_column.total().scenario_scores()[name] == result.total().scenario_scores()[name]


def test_columns_and_hierarchies_have_the_total_of_the_panel(result):
    def nested(data):
        with_total = pd.concat([data, pd.concat({"__total": data.groupby("time").sum()}, names=["site"])])
        return pd.concat({"north": with_total}, names=["region"])

    assert_close(run(y=nested(Y), X=nested(X)).total().quantiles, result.total().quantiles)
    wide = run(y=Y.iloc[:, 0].unstack("site")[["c", "a", "b"]], X=X.loc["a"]).total()
    assert_close(wide.actuals, result.total().actuals)
    assert wide.quantiles.notna().all(axis=None)


def test_compare_draws_for_those_that_can():
    y, weather = farm(260)
    models = {"network": network(), "nielsen": NielsenForecaster(), "naive": NaiveForecaster()}
    table = compare(models, y, weather, **(OPTIONS | {"alpha": None, "step": 30}))
    assert table["energy_score"].dropna().index.tolist() == ["network"]
    assert set(table["pinball"].dropna().index) == {"network", "naive"}


def test_a_result_pickles_and_one_from_before_scenarios_opens(result):
    assert pickle.loads(pickle.dumps(result)).scenario_scores().equals(result.scenario_scores())
    fields = {name: value for name, value in vars(result).items() if name != "scenarios"}
    older = object.__new__(type(result))
    older.__setstate__({"_format": 1, **fields})
    assert older.total().quantiles is None
    assert "crps" not in compare({"older": older})


def test_the_report_and_the_histogram_show_scenarios(result, tmp_path):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    heights = [
        bar.get_height() for bar in plots.plot_rank_histogram(result, 51, ax=figure.subplots()).patches
    ]
    ranks = result.scenarios.by_lead
    assert sum(heights) == pytest.approx(1)
    assert heights[-1] >= (ranks["rank_from"] > 0.97).mean(axis=None) - 1e-9 > 0
    results = {"network": result, "nielsen": run(NielsenForecaster(), alpha=None, n_scenarios=None)}
    page = write_report(results, tmp_path / "report.html", prices=Prices(50, 40, 80)).read_text("utf-8")
    assert all(f">{heading}<" in page for heading in ("Scenarios", "Ramps", "The portfolio"))
    assert f">{result.scenario_scores()['ramp_brier']:.4f}<" in page
    assert f">{result.total().scores()['coverage'].item():.1%}<" in page


@pytest.mark.parametrize(
    "model",
    [
        NielsenForecaster(),
        EnsembleForecaster([("one", network())]),
        ForecastingPipeline([Id(), network()]),
        TransformedTargetForecaster([MSFDecomposer(), network()]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_forecaster_with_no_paths_is_refused_before_its_fit(model, monkeypatch):
    monkeypatch.setattr(type(model), "fit", None)
    with pytest.raises(ValueError, match="draws no scenarios"):
        run(model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: run(n_scenarios=2001), "n_scenarios must be .* at most 2,000"),
        (lambda _: run(ramp_threshold=20), "ramp_threshold must be"),
        (lambda result: result.persistence().scenario_scores(), "Pass n_scenarios="),
        (lambda result: result.select(result.forecasts.index[:20]).total(), "'c' has the fewest"),
        (lambda result: compare({"a": result, "b": run(ramp_window=2)}), "define a ramp differently"),
        (lambda result: plots.plot_rank_histogram(result.persistence()), "no scenarios"),
    ],
)
def test_bad_input_is_explained(result, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(result)
