"""The package works inside other people's code and settings."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from sktime.forecasting.conformal import ConformalIntervals
from tiny_models import LEADS, NEURAL, assert_close, farm, fitted, fleet, learn_from_few_rows, tiny
from torch import nn

import sktime_wind
from sktime_wind import MSTGCNForecaster, NetworkForecaster, ZeroShotForecaster, backtest
from sktime_wind.baselines import make_baseline
from sktime_wind.model.inference import Ensemble
from sktime_wind.model.threads import map_on_cores, on_one_thread


class Layer(nn.Module):
    def __init__(self, shape, rebinds):
        super().__init__()
        self.linear, self.rebinds = nn.Linear(shape.n_variables, 4), rebinds

    def forward(self, past, future):
        if self.rebinds:
            self.linear.weight.data = self.linear.weight.data.clone()
        return self.linear(past[:, -1])


def test_a_layer_that_rebinds_its_weights_trains_as_one_that_does_not():
    plain, rebinding = (
        fitted(NetworkForecaster, network=Layer, network_params={"rebinds": rebinds}, max_steps=60)[0]
        for rebinds in (False, True)
    )
    np.testing.assert_equal(rebinding._model.members[0].weights, plain._model.members[0].weights)


def test_conformal_intervals_keep_the_pretrained_weights():
    model, y = tiny(MSTGCNForecaster, max_steps=20).pretrain(fleet()[0], fh=LEADS), farm(40)[0]
    conformal = ConformalIntervals(model.set_params(max_steps=1), initial_window=38).fit(y, fh=LEADS)
    assert_close(conformal.predict(), model.fit(y, fh=LEADS).predict())


@pytest.fixture
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("float64_by_default")
@pytest.mark.parametrize("name", [*NEURAL, "bilstm", "mlp", "itransformer", "informer", "fedformer"])
def test_torchs_default_type_may_be_float64(name, monkeypatch):
    learn_from_few_rows(monkeypatch)
    y, X = farm()
    model = make_baseline(name, max_steps=2, window_length=12) if isinstance(name, str) else tiny(name)
    model.set_params(known_future=["nwp_speed"]).fit(y[:150], X, LEADS)
    assert model.update(y[150:160], X).predict(X=X).notna().all()
    assert torch.get_default_dtype() == torch.float64


def service(name):
    """What a forecaster gives through fit, an update that it learns from, and each kind of forecast."""
    y, X = fleet() if name == "fleet" else farm()
    if name in ("mlp", "zero shot"):
        model, X = ZeroShotForecaster() if name == "zero shot" else make_baseline(name, max_steps=2), None
    else:
        model = tiny(MSTGCNForecaster if name == "fleet" else name, known_future=["nwp_speed"])
    is_new = y.index.get_level_values(-1) >= y.index.get_level_values(-1)[130]
    model.fit(y[~is_new], X, LEADS).update(
        y[is_new].groupby(level=0).head(10) if name == "fleet" else y[130:140], X
    )
    found = [model.predict(X=X) for _ in range(3)]
    return model, np.column_stack([*found, model.explain(X=X)] if hasattr(model, "explain") else found), X


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")])
@pytest.mark.parametrize("name", [*NEURAL, "fleet", "zero shot", "mlp"])
def test_torchs_modes_change_no_forecast_inside_or_after_them(name, mode, monkeypatch):
    learn_from_few_rows(monkeypatch)
    with mode():
        model, inside, X = service(name)
    expected = service(name)[1]
    np.testing.assert_array_equal(inside, expected)
    np.testing.assert_array_equal(np.ravel(model.predict(X=X)), expected[:, 0])


class Branching(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.layer = nn.Linear(shape.n_variables, 2)

    def forward(self, past, future):
        return self.layer(past[:, -1] if past.sum() > 0 else past[:, 0]).relu_()


def test_a_users_module_may_branch_on_values_and_work_in_place():
    y, X = farm()
    model = tiny(NetworkForecaster, network=Branching, max_steps=6)
    assert backtest(model, y, X[["mast_speed"]], fh=LEADS).forecasts.notna().all(axis=None)


def test_small_work_takes_one_thread_and_gives_the_others_back(monkeypatch):
    model, counts = tiny(MSTGCNForecaster).fit(fleet()[0], fh=LEADS), []
    before, average = torch.get_num_threads(), Ensemble.__call__
    monkeypatch.setattr(
        Ensemble, "__call__", lambda *args: counts.append(torch.get_num_threads()) or average(*args)
    )
    torch.set_num_threads(2)
    try:
        model.predict()
        assert set(counts) == {1}
        assert map_on_cores(lambda _: torch.get_num_threads(), range(3)) == [1, 1, 1]
        with on_one_thread():
            assert torch.get_num_threads() == 1
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


FORKED_FIT = """
import os, signal, sys, torch
from sktime_wind import MSTGCNForecaster, TimeAttentionForecaster, backtest, make_wind_farm

def work():
    y, _ = make_wind_farm(6000, n_sites=3, random_state=0)
    models = (cls(max_steps=3, random_state=0) for cls in (MSTGCNForecaster, TimeAttentionForecaster))
    return [backtest(model, y, fh=12, start=0.9).scores()["mse"].item() for model in models]

torch.set_num_threads(2)
expected = work()
if not (child := os.fork()):
    signal.alarm(200)
    is_same = all(abs(found / wanted - 1) < 1e-3 for found, wanted in zip(work(), expected))
    os._exit(0 if is_same and torch.get_num_threads() == 2 else 1)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_fit_in_a_forked_process_returns_after_one_on_two_threads_in_its_parent():
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    subprocess.run([sys.executable, "-c", FORKED_FIT], env=environment, check=True)


def test_the_kernels_import_and_run_where_numba_can_keep_no_cache():
    # That locator serves only zip files, so numba finds no place for a cache, as in a read-only install.
    no_cache = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    code = "from sktime_wind import VMDDecomposer, mic; print(mic(range(20), range(20)))"
    done = subprocess.run(
        [sys.executable, "-c", code], env=no_cache, capture_output=True, text=True, check=True
    )
    assert float(done.stdout) == pytest.approx(1)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_loading_a_name_leaves_the_garbage_collector_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        assert sktime_wind.NielsenForecaster
        assert not hasattr(sktime_wind, "absent")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
