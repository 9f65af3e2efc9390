"""Fleets, grid searches and comparisons on sktime's parallel backends equal the serial run."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from joblib.externals.loky import get_reusable_executor
from sktime.forecasting.compose import ForecastByLevel
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import SingleWindowSplitter
from tiny_models import LEADS, NEURAL, farm, first_rows, fitted, fleet, last_rows, weather_driven

from sktime_wind import MSTGCNForecaster, TimeAttentionForecaster, WeatherToPowerForecaster, compare
from sktime_wind.training.optimiser import FlatAdamW


@pytest.fixture(scope="module", params=["threading", "loky", "dask"])
def backend(request):
    """The backend's name and parameters."""
    if request.param == "dask":
        distributed = pytest.importorskip("distributed")
        options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
        with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
            yield "dask", {}
        return
    yield request.param, {"n_jobs": 2}
    if request.param == "loky":
        get_reusable_executor(reuse=True).shutdown()


def thread_counts():
    """This thread's count, and the count that a new thread starts with."""
    with ThreadPoolExecutor(1) as other:
        return torch.get_num_threads(), other.submit(torch.get_num_threads).result()


@pytest.fixture(autouse=True)
def two_threads_before_and_after():
    original = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    counts = thread_counts()
    torch.set_num_threads(original)
    assert counts == (2, 2)


def per_farm_fits(backend, params):
    y, X = fleet(("a", "b"))
    model = weather_driven(TimeAttentionForecaster, n_members=2, dropout=0.2, per_site=True)
    model.set_config(**{"backend:parallel": backend, "backend:parallel:params": params})
    model.fit(first_rows(y, 130), X=X, fh=LEADS)
    first = model.update_predict_single(last_rows(first_rows(y, 140), 10), X=X)
    return np.stack([first, model.predict(X=X)])


def regional_fits(backend, params):
    y, X = (pd.concat({"north": data, "south": data / 2}, names=["region"]) for data in fleet(("a", "b")))
    model = ForecastByLevel(weather_driven(MSTGCNForecaster), groupby="panel")
    model.set_config(**{"backend:parallel": backend, "backend:parallel:params": params})
    model.fit(y.groupby(["region", "site"]).head(140), X=X, fh=LEADS)
    assert [len(region.forecaster_.graphs_[0]) for region in model.forecasters_.iloc[:, 0]] == [2, 2]
    return model.predict(X=X)


def grid_search(backend, params):
    y, X = farm()
    search = ForecastingGridSearchCV(
        weather_driven(MSTGCNForecaster, dropout=0.2),
        SingleWindowSplitter(LEADS),
        {"learning_rate": [0.001, 0.03]},
        scoring=MeanSquaredError(),
        error_score="raise",
        return_n_best_forecasters=0,
        refit=False,
        backend=backend,
        backend_params=params,
    )
    return search.fit(y, X=X, fh=LEADS).cv_results_["mean_test_MeanSquaredError"]


def comparison(backend, params):
    y, X = farm(cls=WeatherToPowerForecaster)
    models = [weather_driven(cls) for cls in NEURAL]
    table = compare(
        models, y, X, LEADS, step=10, known_future=["nwp_speed"], backend=backend, backend_params=params
    )
    return table["mse"].sort_index()


@cache
def serial(job):
    return job(None, {})


@pytest.mark.parametrize("job", [per_farm_fits, regional_fits, grid_search, comparison])
def test_a_parallel_run_equals_the_serial_one(job, backend):
    np.testing.assert_allclose(job(*backend), serial(job), rtol=1e-6)


def test_a_thread_that_starts_during_a_fit_gets_all_of_torchs_threads(monkeypatch):
    counts, step = set(), FlatAdamW.step
    monkeypatch.setattr(FlatAdamW, "step", lambda *args: counts.add(thread_counts()) or step(*args))
    fitted(MSTGCNForecaster)
    assert counts == {(1, 2)}


def test_the_forecast_does_not_depend_on_the_number_of_threads():
    model, _, X = fitted(MSTGCNForecaster, n_members=3, dropout=0.2)
    torch.set_num_threads(1)
    alone = fitted(MSTGCNForecaster, n_members=3, dropout=0.2)[0]
    torch.set_num_threads(2)
    assert alone.predict(X=X).equals(model.predict(X=X))
