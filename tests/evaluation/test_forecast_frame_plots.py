"""Plots of what `predict_scenarios` and `explain` return."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from tiny_models import fleet, tiny

from sktime_wind import MSTGCNForecaster
from sktime_wind.evaluation import plot_explanation, plot_scenarios

Figure = pytest.importorskip("matplotlib.figure").Figure

ODD = r"_$\oops{$"
TIMES = pd.date_range("2024-01-01", periods=6, freq="h")


def draw(plot, *arguments, **options):
    ax = plot(*arguments, ax=Figure().subplots(), **options)
    ax.figure.savefig(BytesIO())
    return ax, [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_fleets_frames_are_drawn_by_site_and_paths_also_as_a_total(is_wide):
    panel = fleet((ODD, "b"))[0]
    y = panel.iloc[:, 0].unstack("site") if is_wide else panel
    training = y.iloc[:-4] if is_wide else y.groupby("site").head(146)
    model = tiny(MSTGCNForecaster).fit(training, fh=4)
    paths, own = model.predict_scenarios(n_scenarios=30), panel.loc[ODD].iloc[-4:, 0]

    ax, names = draw(plot_scenarios, paths, y, n_paths=5)
    assert names == ["5 of 30 paths", "mean", "actual", "10% to 90% quantile"]
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), own + panel.loc["b"].iloc[-4:, 0])
    np.testing.assert_allclose(draw(plot_scenarios, paths, y, site=ODD)[0].lines[-1].get_ydata(), own)

    mean = model.predict()[ODD] if is_wide else model.predict().loc[ODD].iloc[:, 0]
    np.testing.assert_allclose(
        draw(plot_explanation, model.explain(), site=ODD)[0].lines[0].get_ydata(), mean
    )
    with pytest.raises(ValueError, match="Pass site="):
        plot_explanation(model.explain())


def test_many_neighbours_leave_a_short_legend_and_bars_that_sum_to_the_forecast():
    columns = [("reference", ""), ("weather", ODD), *(("neighbour", number) for number in range(134))]
    values = np.random.default_rng(0).normal(size=(6, 136)) * [0, 50, 20, *[1] * 130, 0, 0, 0]
    parts = pd.DataFrame(values + np.eye(1, 136) * 40, TIMES, pd.MultiIndex.from_tuples(columns))
    ax, names = draw(plot_explanation, parts, n_parts=2)
    assert names[2:] == [r"weather: _\$\oops{\$", "neighbour: 0", "130 smaller parts"]
    heights = np.reshape([bar.get_height() for bar in ax.patches], (3, 6))
    np.testing.assert_allclose(40 + heights.sum(axis=0), parts.sum(axis=1))


@pytest.mark.parametrize("plot", [plot_explanation, plot_scenarios])
def test_another_frame_is_refused(plot):
    with pytest.raises(TypeError, match="must be what"):
        plot(pd.DataFrame({0.1: 1.0, 0.9: 2.0}, TIMES))
