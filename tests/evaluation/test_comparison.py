import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster
from threadpoolctl import threadpool_info

from sktime_wind import NielsenForecaster, backtest, compare, diebold_mariano, make_wind_farm
from sktime_wind.evaluation import backtest_each

y, X = make_wind_farm(n_rows=400)
models = {"nielsen": NielsenForecaster(), "mean": NaiveForecaster("mean", window_length=8)}
settings = {"fh": 12, "step": 5}


@pytest.fixture(scope="module")
def results():
    return backtest_each(models, y, **settings)


def without_seconds(table):
    return table.drop(columns=["fit_seconds", "predict_seconds"])


def test_one_table_holds_scores_skill_significance_and_seconds(results):
    table, nielsen = compare(results), results["nielsen"]
    assert sorted(table.index) == ["mean", "nielsen", "persistence"]
    assert table.mse.is_monotonic_increasing
    assert table.loc["nielsen", "nrmse"] == nielsen.scores().nrmse.item()
    assert table.skill.tolist() == pytest.approx(1 - table.mse / table.mse["persistence"])
    expected = diebold_mariano(nielsen.errors, nielsen.persistence().errors, h=3)
    assert tuple(table.loc["nielsen", ["dm_statistic", "dm_pvalue"]]) == expected
    assert table.loc["nielsen", "fit_seconds"] == nielsen.fit_seconds
    assert np.isnan(table.dm_pvalue["persistence"])


def test_any_row_can_be_the_reference(results):
    table = compare(results, reference="nielsen")
    assert table.skill.tolist() == pytest.approx(1 - table.mse / table.mse["nielsen"])


def test_finished_results_are_scored_on_what_they_share(results):
    table = compare({"all": NielsenForecaster(), "some": results["nielsen"]}, y, fh=6)
    assert set(table.n) == {len(results["nielsen"].forecasts) * 6}
    assert table.mse["all"] == pytest.approx(table.mse["some"])


def test_quantiles_are_scored_for_those_that_give_them():
    table = compare([NielsenForecaster(), NaiveForecaster()], y, fh=2, step=40, alpha=[0.1, 0.9])
    assert list(table.pinball.dropna().index) == ["NaiveForecaster"]


def test_too_few_cutoffs_give_no_p_value():
    assert compare([NielsenForecaster()], y, fh=78).dm_pvalue.isna().all()


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_gives_the_serial_table(results, backend):
    table = compare(models, y, **settings, backend=backend, backend_params={"n_jobs": 2})
    pd.testing.assert_frame_equal(without_seconds(table), without_seconds(compare(results)), check_exact=True)


def test_a_dask_cluster_gives_the_serial_table_on_one_thread_a_worker(results):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with distributed.get_task_stream(client) as stream:
            table = compare(models, y, **settings, backend="dask")
        pools = [pool for worker in client.run(threadpool_info).values() for pool in worker]
    assert sum("backtest_one" in str(task["key"]) for task in stream.data) == len(models)
    assert {pool["num_threads"] for pool in pools} == {1}
    pd.testing.assert_frame_equal(without_seconds(table), without_seconds(compare(results)), check_exact=True)


def test_results_that_cannot_be_compared_are_refused(results):
    nielsen = results["nielsen"]
    with pytest.raises(ValueError, match="different series"):
        compare({"MW": nielsen, "kW": backtest(NielsenForecaster(), y * 1000, **settings, capacity=99_000)})
    with pytest.raises(ValueError, match="share no cutoff or no lead"):
        compare({"short": nielsen, "long": backtest(NielsenForecaster(), y, fh=[20])})
    with pytest.raises(ValueError, match="does not repeat the last value"):
        compare({"persistence": nielsen})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forecasters": []}, "empty"),
        ({"forecasters": ["arima"]}, "not 'arima'"),
        ({"forecasters": [NaiveForecaster(), NaiveForecaster("mean")]}, "Pass a dict"),
        ({"y": None}, "y is required"),
        ({"reference": "best"}, "reference must be one of"),
        ({"backend": "spark"}, "backend must be one of"),
        ({"step": 0}, "The forecaster was 'nielsen'"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(**{"forecasters": models, "y": y, "fh": 2} | options)
