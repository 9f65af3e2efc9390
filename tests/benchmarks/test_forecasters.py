"""The neural forecasters through each interface, beside neuralforecast, on State Grid at 12 steps.

Peers are driven through their own library, as its users would drive them.
"""

import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
from neuralforecast import NeuralForecast, models
from neuralforecast.losses.pytorch import MSE
from own_process import needs_linux, time_alone
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import ExpandingWindowSplitter, SingleWindowSplitter, SlidingWindowSplitter

from sktime_wind import (
    CorrelationSelector,
    MSTGCNForecaster,
    ScadaCleaner,
    TimeAttentionForecaster,
    WindFeatures,
    backtest,
    make_wind_farm,
    save_model,
)
from sktime_wind.datasets import load_stategrid

SPLIT, HORIZON, WINDOW = 16_000, 12, 96
LEADS = list(range(1, HORIZON + 1))
OURS = {
    "MSTGCN": MSTGCNForecaster(random_state=0),
    "TimeAttention": TimeAttentionForecaster(random_state=0),
    "MSTGCN, 40 steps": MSTGCNForecaster(max_steps=40, n_members=1, random_state=0),
}
PEERS = {
    "iTransformer": (models.iTransformer, {"n_series": 4}),
    "NHITS, width 64": (models.NHITS, {"mlp_units": 3 * [[64, 64]], "learning_rate": 3e-4}),
}
AT_DEFAULTS = ["MSTGCN", "TimeAttention", "iTransformer"]


class Ours:
    def __init__(self, name, y, X):
        self.model, self.y, self.X = OURS[name].clone(), y, X

    def fit(self):
        self.model.fit(self.y[:SPLIT], X=self.X[:SPLIT], fh=LEADS)

    def predict(self):
        return self.model.predict(LEADS)

    def backtest(self):
        return backtest(self.model, self.y, self.X, LEADS, fit=False).forecasts.to_numpy()


class Peer:
    def __init__(self, name, y, X):
        cls, settings = PEERS[name]
        frame = X.assign(y=y).ffill().reset_index(drop=True)
        self.centre, self.scale = y[:SPLIT].mean(), y[:SPLIT].std()
        frame = ((frame - frame[:SPLIT].mean()) / frame[:SPLIT].std()).reset_index(names="ds")
        if "n_series" in settings:
            self.table = frame.rename(columns={"y": "power"}).melt("ds", var_name="unique_id", value_name="y")
        else:
            self.table, settings = frame.assign(unique_id="power"), settings | {"hist_exog_list": list(X)}
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        model = cls(HORIZON, WINDOW, loss=MSE(), early_stop_patience_steps=3, alias="f", **settings, **quiet)
        self.model = NeuralForecast([model], freq=1)
        self.recent = self.table[self.table.ds.between(SPLIT - WINDOW, SPLIT - 1)]

    def fit(self):
        self.model.fit(self.table[self.table.ds < SPLIT], val_size=SPLIT // 8)

    def predict(self):
        return self.model.predict(self.recent).query("unique_id == 'power'")

    def backtest(self):
        n_cutoffs = self.table.ds.max() + 2 - SPLIT - HORIZON
        result = self.model.cross_validation(self.table, n_windows=int(n_cutoffs), use_fitted=True)
        power = result.query("unique_id == 'power'").sort_values(["cutoff", "ds"])["f"].to_numpy()
        return np.maximum(self.centre + self.scale * power, 0).reshape(-1, HORIZON)


@pytest.fixture(scope="module")
def farm(data_dir):
    y, X = load_stategrid(data_dir / "stategrid" / "site1_first_20000.csv")
    speeds = X[["speed_10m", "speed_50m", "speed_hub"]]
    return y, speeds.where(speeds >= 0)


@pytest.fixture(scope="module")
def fitted(farm):
    """Fits each model once, so that the later benchmarks use the fit that was timed."""
    cache = {}

    def get(name):
        if name not in cache:
            cache[name] = (Ours if name in OURS else Peer)(name, *farm)
            cache[name].fit()
        return cache[name]

    return get


def mse_share(forecasts, y):
    power = y.to_numpy()
    cutoffs = SPLIT - 1 + np.arange(len(forecasts))
    truth = power[cutoffs[:, None] + LEADS]
    return float(np.mean((truth - forecasts) ** 2) / np.mean((truth - power[cutoffs, None]) ** 2))


@pytest.mark.parametrize("name", [*OURS, *PEERS])
def test_fit(benchmark, fitted, farm, name):
    benchmark.group = "fit"
    forecasts = benchmark.pedantic(fitted, (name,)).backtest()
    benchmark.extra_info["mse_share"] = mse_share(forecasts, farm[0])
    assert forecasts.shape == (3989, HORIZON)


@pytest.mark.parametrize("name", AT_DEFAULTS)
def test_one_predict(benchmark, fitted, name):
    benchmark.group = "one predict"
    assert len(benchmark.pedantic(fitted(name).predict, rounds=30, warmup_rounds=2)) == HORIZON


@pytest.mark.parametrize("name", AT_DEFAULTS)
def test_backtest(benchmark, fitted, name):
    benchmark.group = "backtest of 3,989 cutoffs"
    assert np.isfinite(benchmark.pedantic(fitted(name).backtest, rounds=3)).all()


@pytest.mark.parametrize("update_params", [False, True])
@pytest.mark.parametrize("name", AT_DEFAULTS[:2])
def test_update_by_one_row(benchmark, fitted, farm, name, update_params):
    benchmark.group = "update by one row"
    model, rows = deepcopy(fitted(name).model), iter(range(SPLIT, SPLIT + 20))

    def next_row():
        row = next(rows)
        return (*(part[row : row + 1] for part in farm), update_params), {}

    assert benchmark.pedantic(model.update, setup=next_row, rounds=20).cutoff[0] == farm[0].index[SPLIT + 19]


@pytest.mark.parametrize("n_cutoffs", [200, 800])
def test_update_predict(benchmark, fitted, farm, n_cutoffs):
    benchmark.group = "update_predict"
    y, X = (part[SPLIT : SPLIT + n_cutoffs + HORIZON] for part in farm)
    arguments = y, SlidingWindowSplitter(LEADS, window_length=1), X, False
    assert (
        benchmark.pedantic(fitted("MSTGCN").model.update_predict, arguments, rounds=5).shape[1] == n_cutoffs
    )


@pytest.mark.parametrize("in_pipeline", [False, True], ids=["bare", "cleaning pipeline"])
@pytest.mark.parametrize("n_rows", [1200, 70_000])
def test_pipeline_backtest(benchmark, n_rows, in_pipeline):
    """The pipeline of docs/cleaning.md, on a simulated farm."""
    benchmark.group = f"backtest of the last fifth of {n_rows:,} rows"
    y, X = make_wind_farm(n_rows)
    model = MSTGCNForecaster(known_future=("nwp_speed", "nwp_direction"), max_steps=20, random_state=0)
    if in_pipeline:
        model.set_params(known_future=("nwp_speed", "nwp_direction_sin", "nwp_direction_cos"))
        weather = ForecastingPipeline([ScadaCleaner(), WindFeatures(), CorrelationSelector(), model])
        model = TransformedTargetForecaster([ScadaCleaner(capacity=99.0), weather])
    model.fit(y[: n_rows * 4 // 5], X[: n_rows * 4 // 5], fh=4)
    result = benchmark.pedantic(backtest, (model, y, X), {"fit": False}, rounds=5, warmup_rounds=1)
    assert len(result.forecasts) == n_rows // 5 - 3


def test_evaluate(benchmark, farm):
    """The network is the default one; it takes one training step, since only the loop is of interest."""
    benchmark.group = "evaluate over 200 cutoffs"
    y, X = (part[: SPLIT + 199 + HORIZON] for part in farm)
    model, splitter = MSTGCNForecaster(max_steps=1), ExpandingWindowSplitter(LEADS, initial_window=SPLIT)
    settings = {"strategy": "no-update_params", "scoring": MeanSquaredError(), "error_score": "raise"}
    assert len(benchmark.pedantic(evaluate, (model, splitter, y, X), settings)) == 200


def test_grid_search(benchmark, farm):
    benchmark.group = "grid search of four short fits"
    grid = {"width": [16, 32], "window_length": [24, 48]}
    settings = {
        "scoring": MeanSquaredError(),
        "refit": False,
        "return_n_best_forecasters": 0,
        "backend": None,
    }
    search = ForecastingGridSearchCV(OURS["MSTGCN, 40 steps"], SingleWindowSplitter(LEADS), grid, **settings)
    assert len(benchmark.pedantic(search.fit, farm).cv_results_) == 4


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "statement",
    [
        "from sktime_wind import read_measurements",
        "from sktime_wind import MSTGCNForecaster",
        "from neuralforecast import NeuralForecast",
    ],
)
def test_import(benchmark, statement):
    benchmark.group = "import"
    assert benchmark.pedantic(run_python, (statement,), rounds=2) == ""


def test_import_and_load(benchmark, fitted, tmp_path):
    benchmark.group = "import"
    save_model(fitted("MSTGCN").model, path := tmp_path / "model")
    statement = f"from sktime_wind import load_model; print(load_model({str(path)!r}).horizon_)"
    assert int(benchmark.pedantic(run_python, (statement,), rounds=5)) == HORIZON


@needs_linux
@pytest.mark.parametrize("n_rows", [70_000, 700_000])
@pytest.mark.parametrize("name", AT_DEFAULTS[:2])
def test_long_series(benchmark, name, n_rows):
    benchmark.group = "fit and backtest on 12 simulated columns"
    time_alone(
        benchmark,
        f"y, X = make_wind_farm({n_rows}); X = X.join(X.shift(1).add_suffix('_earlier'))",
        fit=f"model = {name}Forecaster(random_state=0).fit(y[:{n_rows * 4 // 5}], X, fh=12)",
        backtest="backtest(model, y, X, fit=False)",
    )
