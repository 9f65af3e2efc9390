"""One network for a fleet: beside LightGBM, in service, and as the sites and the columns grow."""

import numpy as np
import pytest
from accuracy import forecast
from own_process import needs_linux, time_alone
from tasks import load_task

from sktime_wind import MSTGCNForecaster


@pytest.mark.parametrize("name", ["MSTGCNForecaster", "lightgbm"])
def test_fit_and_backtest_of_41_farms(benchmark, data_dir, name):
    benchmark.group = "fit and backtest of 41 farms"
    task = load_task(data_dir, "aemo-12h")
    scores = task.score(*benchmark.pedantic(forecast, (name, task), {"random_state": 0}))
    benchmark.extra_info.update(scores)
    assert scores["MSE"] < 1


@pytest.mark.parametrize("name", ["MSTGCNForecaster", "lightgbm"])
@pytest.mark.parametrize("task_name", ["hornsrev", "cnr"])
def test_fit_and_backtest_with_weather(benchmark, data_dir, task_name, name):
    benchmark.group = f"fit and backtest of {task_name}"
    task = load_task(data_dir, task_name)
    scores = task.score(*benchmark.pedantic(forecast, (name, task), {"random_state": 0}))
    benchmark.extra_info.update(scores)
    assert scores["MSE"] < 1


def test_scenarios_of_41_farms(benchmark, data_dir):
    benchmark.group = "500 paths of 41 farms and 48 leads"
    model = MSTGCNForecaster(max_steps=20, random_state=0).fit(load_task(data_dir, "aemo-12h").y(), fh=48)
    assert benchmark.pedantic(model.predict_scenarios, rounds=10, warmup_rounds=1).shape == (41 * 48, 500)


@pytest.fixture(scope="module")
def turbines(data_dir):
    """A fitted model, and the next rows one by one. Its time in service does not depend on its training."""
    task = load_task(data_dir, "sdwpf-2h")
    y, start = task.y(task.n_training + 30), task.power.index[task.n_training]
    times = y.index.get_level_values("time")
    model = MSTGCNForecaster(max_steps=20, random_state=0).fit(y[times < start], fh=task.leads)
    return model, [row for _, row in y[times >= start].groupby("time")]


def test_update_of_134_turbines(benchmark, turbines):
    benchmark.group = "134 turbines in service"
    model, rows = turbines[0], iter(turbines[1])
    benchmark.pedantic(model.update, setup=lambda: ((next(rows),), {}), rounds=30)
    assert model.cutoff[0] == turbines[1][-1].index[0][-1]


def test_predict_of_134_turbines(benchmark, turbines):
    benchmark.group = "134 turbines in service"
    assert np.isfinite(benchmark.pedantic(turbines[0].predict, rounds=30, warmup_rounds=2)).all(axis=None)


@needs_linux
def test_fit_of_134_turbines(benchmark, data_dir):
    benchmark.group = "fit of a fleet"
    task = f"task = load_task(Path({str(data_dir)!r}), 'sdwpf-2h')"
    time_alone(
        benchmark,
        f"{task}; y = task.y(task.n_training)",
        fit="MSTGCNForecaster(random_state=0).fit(y, fh=12)",
    )


@needs_linux
@pytest.mark.parametrize("n_sites", [100, 1000])
def test_fit_of_simulated_sites(benchmark, n_sites):
    benchmark.group = "fit of a fleet"
    data = f"y, _ = make_wind_farm(3000, 'h', n_sites={n_sites})"
    time_alone(benchmark, data, fit="MSTGCNForecaster(random_state=0).fit(y, fh=12)")


@needs_linux
@pytest.mark.parametrize("n_columns", [10, 100])
def test_time_attention_on_many_columns(benchmark, n_columns):
    benchmark.group = "200 steps of TimeAttention"
    columns = f"pd.DataFrame({{f'x{{lag}}': X['temperature'].shift(lag) for lag in range({n_columns})}})"
    data = f"y, X = make_wind_farm(2000); X = {columns}"
    time_alone(benchmark, data, fit="TimeAttentionForecaster(max_steps=200, random_state=0).fit(y, X, fh=12)")
