"""MIC, the cleaner, the features, the selector and align_runs, on two simulated months and years."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sktime.transformations.outlier_detection import HampelFilter

from sktime_wind import CorrelationSelector, ScadaCleaner, WindFeatures, align_runs, make_wind_farm, mic

DELAY, HORIZON = pd.Timedelta("5h"), 36


@pytest.fixture(scope="module", params=[5_000, 70_000], ids=lambda n_rows: f"{n_rows}-rows")
def farm(request):
    return make_wind_farm(n_rows=request.param)


def timed(benchmark, group, function, *arguments):
    benchmark.group = group
    return benchmark.pedantic(function, arguments, rounds=2)


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    mic(np.arange(50), np.arange(50))


def test_mic(benchmark, farm):
    y, X = farm
    assert timed(benchmark, f"mic, {len(y)} points", mic, X["mast_speed"], y) > 0.8


def test_cleaner(benchmark, farm):
    y, X = farm
    data = X.assign(power=y)
    cleaned = timed(benchmark, f"cleaning 7 columns, {len(y)} rows", ScadaCleaner().fit_transform, data)
    assert cleaned.shape == data.shape


@pytest.mark.parametrize("cleaner", [ScadaCleaner(), HampelFilter()], ids=lambda each: type(each).__name__)
def test_cleaner_beside_the_hampel_filter(benchmark, cleaner):
    speed = make_wind_farm(n_rows=2_000)[1]["mast_speed"]
    assert len(timed(benchmark, "cleaning 1 column, 2000 rows", cleaner.fit_transform, speed)) == len(speed)


def test_cleaner_on_one_new_row(benchmark, farm):
    X = farm[1]
    cleaner, row = ScadaCleaner().fit(X[:-1]), X[-1:]
    benchmark.group = "cleaning one new row"
    assert len(benchmark(lambda: cleaner.update(row).transform(row))) == 1


def test_features(benchmark, farm):
    X = farm[1]
    assert timed(benchmark, f"features, {len(X)} rows", WindFeatures().fit_transform, X).shape[1] == 11


@pytest.mark.parametrize("method", ["pearson", "mic"])
def test_selector(benchmark, farm, method):
    y, X = farm
    fit = CorrelationSelector(method).fit
    selector = timed(benchmark, f"selecting from 3 columns, {len(y)} rows", fit, X.iloc[:, :3], y)
    assert "mast_speed" in selector.selected_


def align_with_pandas(runs, index):
    """What one would write without align_runs: an as-of join for each lead."""
    table = runs.assign(published=runs["issue_time"] + DELAY).sort_values("published")
    joined = [
        pd.merge_asof(
            pd.DataFrame({"published": index, "valid_time": index + lead * index.freq}),
            table,
            on="published",
            by="valid_time",
        )[["u", "v"]]
        for lead in range(HORIZON + 1)
    ]
    return pd.concat(joined, axis=1)


@pytest.mark.parametrize("n_hours", [1_500, 26_000])
@pytest.mark.parametrize(
    "align",
    [partial(align_runs, delay=DELAY, horizon=HORIZON), align_with_pandas],
    ids=["align_runs", "merge_asof"],
)
def test_aligning_runs(benchmark, align, n_hours):
    index = pd.date_range("2024-01-01", periods=n_hours, freq="h")
    issued = index[::6].repeat(48)
    u, v = np.random.default_rng(0).normal(size=(2, len(issued)))
    valid = issued + pd.to_timedelta(np.arange(len(issued)) % 48 + 1, "h")
    runs = pd.DataFrame({"issue_time": issued, "valid_time": valid.as_unit(index.unit), "u": u, "v": v})
    aligned = timed(benchmark, f"aligning runs, {n_hours} hours", align, runs, index)
    assert aligned.shape == (n_hours, 2 * (HORIZON + 1))
