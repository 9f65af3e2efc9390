import sys

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster
from tiny_models import tiny

from sktime_wind import NetworkForecaster, NielsenForecaster, backtest, compare, make_wind_farm, mic
from sktime_wind.evaluation import BacktestResult, plots
from sktime_wind.market import Prices

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

ODD = r"_cost $\oops{$"  # hidden from a legend by its underscore, and broken as mathematics
y, X = make_wind_farm(n_rows=300)
y = y.rename(ODD).mask(y.index == y.index[280]).tz_localize("Asia/Shanghai")
X = X.tz_localize("Asia/Shanghai")
point = backtest(NielsenForecaster(), y, fh=3)
mean = point.forecasts.to_numpy().copy()
mean[10] = np.nan
banded = BacktestResult.from_arrays(
    point.y, np.arange(239, 297), np.arange(1, 4), mean, mean[..., None] + [-200, 200], [0.1, 0.9]
)
results = {ODD: banded, "point": point}
history = pd.DataFrame({"train_loss": [3, 2, 1], "validation_loss": [3, 1, 2]}, [0, 10, 20])
graph = pd.DataFrame([[0, 1], [0.5, 0]], [ODD, "b"], [ODD, "b"])
fleet = backtest(NielsenForecaster(), pd.DataFrame({ODD: y, "b": y[::-1].to_numpy()}), fh=3)
drawn = backtest(tiny(NetworkForecaster), y, X.mast_speed.rename(ODD), fh=3, step=20, n_scenarios=20)

ARGUMENTS = {
    "plot_rank_histogram": ({ODD: drawn},),
    "plot_scenarios": (drawn.forecaster.predict_scenarios(), y),
    "plot_explanation": (drawn.forecaster.explain(),),
    "plot_error_by_site": (fleet,),
    "plot_site_graph": ({1: graph},),
    "plot_forecast": (banded,),
    "plot_cost": (results, Prices(50, 40, 80)),
    "plot_error_by_lead": (results,),
    "plot_predicted_vs_actual": (point,),
    "plot_violins": (results,),
    "plot_radar": (compare(results),),
    "plot_reliability": (results,),
    "plot_autocorrelation": (y, 5),
    "plot_power_curve": (X.mast_speed, y),
    "plot_wind_rose": (X.mast_speed.rename(ODD), X.mast_direction),
    "plot_correlation": (X[["mast_speed"]].join(y),),
    "plot_modes": (np.ones((1, 300)), y),
    "plot_graphs": ({ODD: graph},),
    "plot_history": (history,),
}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", plots.__all__)
def test_each_plot_draws_on_the_axes_it_returns_with_names_as_plain_text(name):
    axes = np.ravel(getattr(plots, name)(*ARGUMENTS[name]))
    axes[0].figure.draw_without_rendering()
    assert all(ax.has_data() for ax in axes)
    shown = [text.get_text().replace(r"\$", "$") for text in axes[0].figure.findobj(matplotlib.text.Text)]
    assert name == "plot_history" or any(ODD in text for text in shown)


def test_a_forecast_is_drawn_at_its_target_and_broken_at_a_skipped_cutoff():
    _, line = plots.plot_forecast(banded, lead=2).lines
    assert line.get_xdata()[0] == y.index[241]
    np.testing.assert_array_equal(line.get_ydata(), mean[:, 1])


def test_day_ahead_bids_are_drawn_end_to_end_and_one_lead_as_dots():
    bids = backtest(NielsenForecaster(), make_wind_farm(n_rows=300, freq="h")[0], gate="12:00", start=0.6)
    np.testing.assert_array_equal(plots.plot_forecast(bids).lines[1].get_ydata(), bids.forecasts.stack())
    dots = plots.plot_forecast(bids, lead=20).lines[1]
    np.testing.assert_array_equal(dots.get_ydata()[dots.get_markevery()], bids.forecasts[20])
    assert np.isfinite(dots.get_ydata()).sum() == len(bids.forecasts) > 1


def test_months_are_drawn_as_means_and_say_so():
    months = make_wind_farm(n_rows=24 * 300, freq="h")[0]
    ax = plots.plot_forecast(months)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), months.to_numpy().reshape(300, 24).mean(axis=1))
    assert "mean over a day" in ax.get_ylabel()
    assert len(plots.plot_forecast(months, average=None).lines[0].get_ydata()) == len(months)


def test_the_outer_band_is_as_visible_among_many_as_alone():
    def outer_colour(levels):
        quantiles = pd.DataFrame({level: y + 10 * level for level in levels})
        return plots.plot_forecast(y, quantiles=quantiles).collections[0].get_facecolor().tolist()

    assert outer_colour(np.arange(1, 100) / 100) == outer_colour([0.1, 0.9])


def test_the_running_cost_ends_at_the_fleets_total():
    prices = Prices(50, 40, 80)
    assert plots.plot_cost(fleet, prices).lines[0].get_ydata()[-1] == pytest.approx(fleet.costs(prices).sum())


def test_what_predict_returns_can_be_drawn_on_given_axes():
    model = NaiveForecaster().fit(pd.Series([1.0, 3, 2], pd.period_range("2024", periods=3, freq="M")), fh=3)
    ax = pyplot.subplots()[1]
    assert plots.plot_forecast(model.predict(), quantiles=model.predict_quantiles(), ax=ax) is ax
    assert ax.get_legend().get_texts()[1].get_text() == "5% to 95% quantile"


def test_error_by_lead_ends_with_persistence():
    lines = plots.plot_error_by_lead(point, "mae").lines
    np.testing.assert_allclose(lines[-1].get_ydata(), point.persistence().scores("lead").mae)


def test_reliability_counts_observed_actuals_only():
    np.testing.assert_array_equal(plots.plot_reliability(banded).lines[1].get_ydata(), [0, 1])


def test_the_best_value_of_each_score_is_outermost():
    table = pd.DataFrame({"rmse": [1, 2], "r2": [0.9, 0.1], "bias": [0.1, -3]}, ["good", "bad"])
    good, bad = (line.get_ydata() for line in plots.plot_radar(table).lines)
    np.testing.assert_allclose([good, bad], [[1] * 4, [0.2] * 4])


def test_the_wind_rose_puts_both_sides_of_north_in_one_sector():
    ax = plots.plot_wind_rose(pd.Series([1.0, 5, 9, 5, np.nan]), pd.Series([355.0, 5, 360, 90, 180]))
    shares = np.reshape([bar.get_height() for bar in ax.patches], (-1, 16)).sum(axis=0)
    assert (shares[0], shares[4], shares.sum()) == (75, 25, 100)


def test_autocorrelation_keeps_its_lags_across_absent_stamps():
    line = plots.plot_autocorrelation(y.dropna(), 3).lines[0]
    assert line.get_ydata()[3] == pytest.approx(y.autocorr(3))


def test_the_heat_map_can_show_mic():
    image = plots.plot_correlation(X[["mast_speed"]].join(y), "mic").images[0]
    assert image.get_array()[0, 1] == pytest.approx(mic(X.mast_speed, y))


def test_history_marks_the_lowest_validation_loss():
    assert plots.plot_history(history).lines[-1].get_xydata().tolist() == [[10, 1]]


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[plot\]"):
        plots.plot_forecast(point)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("plot_error_by_lead", (point, "mape"), "score must be one of"),
        ("plot_predicted_vs_actual", (point, 9), "lead must be one of 1, 2, 3"),
        ("plot_reliability", (point,), "Pass alpha="),
        ("plot_violins", (NielsenForecaster(),), "result of its backtest"),
        ("plot_radar", (compare(point), ["rmse", "n"]), "at least three"),
        ("plot_wind_rose", (-X.mast_speed, X.mast_direction), "negative"),
        ("plot_power_curve", (X.mast_speed[:5], y[5:]), "no stamp"),
        ("plot_modes", (np.ones((300, 2)),), "1 to 40 modes"),
        ("plot_graphs", (NielsenForecaster(),), "has no graphs_"),
    ],
)
def test_bad_input_is_named_before_a_figure_is_opened(name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(plots, name)(*arguments)
    assert not pyplot.get_fignums()
