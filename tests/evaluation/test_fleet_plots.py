from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster

from sktime_wind import NielsenForecaster, backtest, compare, make_wind_farm
from sktime_wind.evaluation import plots

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

ODD = r"_cost $\oops{$"
SITES = [ODD, "b", "c"]
PLACES = {ODD: (50.0, 8.0), "b": (51.0, 10.0), "c": (53.0, 9.0)}
Y = make_wind_farm(200, "h", n_sites=3)[0].rename({"site_0": ODD, "site_1": "b", "site_2": "c"})
Y.attrs = {"capacity": 99.0}
POINT = backtest(NielsenForecaster(), Y, fh=3)
BANDED = backtest(NaiveForecaster(), Y, fh=3, step=12, alpha=[0.1, 0.9])
FINE = pd.DataFrame([[0, 0.9, 0.1], [1, 0, 0], [0.3, 0.7, 0]], SITES, SITES)
COARSE = pd.DataFrame([[0, 0.5, 0.5], [1, 0, 0], [0.1, 0.9, 0]], SITES, SITES)
JOINT = SimpleNamespace(graphs_={1: FINE, 4: COARSE.iloc[::-1]})


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_the_plots_of_one_series_pool_a_fleet():
    results = {"point": POINT, "banded": BANDED}
    line = plots.plot_error_by_lead(POINT).lines[0]
    np.testing.assert_allclose(line.get_ydata(), POINT.scores("lead")["rmse"])
    assert plots.plot_predicted_vs_actual(POINT).collections[0].get_array().sum() == POINT.actuals.size
    for ax in (
        plots.plot_violins(results),
        plots.plot_reliability(results),
        plots.plot_radar(compare(results)),
    ):
        assert ax.has_data()


def test_a_forecast_is_drawn_for_one_site():
    actual, forecast = plots.plot_forecast(BANDED, lead=2, site="b").lines
    np.testing.assert_array_equal(
        forecast.get_ydata()[forecast.get_markevery()], BANDED.forecasts.loc["b", 2]
    )
    np.testing.assert_array_equal(actual.get_ydata(), Y.loc["b", "power"][actual.get_xdata()])


@pytest.mark.parametrize("y", [Y, Y["power"].unstack("site")], ids=["panel", "wide"])
def test_what_predict_returns_for_a_fleet_is_drawn_for_one_site(y):
    model = NaiveForecaster().fit(y, fh=3)
    ax = plots.plot_forecast(model.predict(), y, model.predict_quantiles(), site="c")
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), [Y["power"].iloc[-1]] * 3)
    assert ax.get_legend().get_texts()[2].get_text() == "5% to 95% quantile"


def test_errors_stand_beside_their_sites_names():
    ax, scores = plots.plot_error_by_site(POINT), POINT.scores("site")["nrmse"]
    names = [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), scores[names])
    np.testing.assert_allclose(ax.lines[1].get_xdata(), POINT.persistence().scores("site")["nrmse"][names])


@pytest.mark.parametrize(
    "coordinates", [PLACES, pd.DataFrame(PLACES, ["latitude", "longitude"]).T.iloc[::-1, ::-1]]
)
def test_errors_lie_at_their_sites_on_a_map(coordinates):
    ax = plots.plot_error_by_site(POINT, "mae", coordinates=coordinates)
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), [(8, 50), (10, 51), (9, 53)])
    np.testing.assert_allclose(ax.collections[0].get_array(), POINT.scores("site")["mae"])


def test_the_matrix_averages_the_scales_by_name_or_shows_one():
    np.testing.assert_allclose(plots.plot_site_graph(JOINT).images[0].get_array(), (FINE + COARSE) / 2)
    np.testing.assert_allclose(plots.plot_site_graph(JOINT, scale=1).images[0].get_array(), FINE)


def test_an_arrow_runs_from_the_site_that_informs_to_the_one_that_takes():
    ax = plots.plot_site_graph(JOINT, PLACES, scale=1, n_sources=1)
    ax.figure.draw_without_rendering()
    arrows = ax.collections[1]
    np.testing.assert_allclose(arrows.get_array(), [0.7, 0.9, 1])
    np.testing.assert_array_equal(np.sign([arrows.U, arrows.V]).T, [(-1, 1), (-1, -1), (1, 1)])
    assert len(plots.plot_site_graph(JOINT, PLACES, n_sources=9).collections[1].U) == 5


def test_a_large_fleets_names_are_thinned():
    graph = pd.DataFrame(np.roll(np.eye(400), 1, axis=1))
    assert len(plots.plot_site_graph({1: graph}).get_xticks()) == 50


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.plot_forecast(POINT), "Pass site="),
        (lambda: plots.plot_forecast(Y, site="d"), "no site 'd'"),
        (lambda: plots.plot_autocorrelation(Y), "one series"),
        (lambda: plots.plot_error_by_site(POINT.at_site("b")), "of a fleet"),
        (lambda: plots.plot_error_by_site({"a": POINT, "b": BANDED}, coordinates=PLACES), "one backtest"),
        (lambda: plots.plot_site_graph(JOINT, {ODD: (1, 2)}), "no place for the site 'b'"),
        (lambda: plots.plot_site_graph(JOINT, PLACES | {"c": (120, 30)}), "site 'c' must be at"),
        (lambda: plots.plot_site_graph(JOINT, PLACES | {"c": 5}), "site 'c' must be at"),
        (lambda: plots.plot_site_graph(JOINT, scale=2), "scale must be one of"),
        (lambda: plots.plot_site_graph(POINT.forecaster), "has no graphs_"),
    ],
)
def test_a_bad_request_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
