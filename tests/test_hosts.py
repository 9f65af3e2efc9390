"""The package works inside other people's code and settings."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from sktime.forecasting.conformal import ConformalIntervals
from tiny_models import LEADS, NEURAL, assert_close, farm, fitted, fleet, learn_from_few_rows, tiny
from torch import nn

from sktime_wind import MSTGCNForecaster, NetworkForecaster
from sktime_wind.baselines import make_baseline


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
    np.testing.assert_equal(rebinding._model.weights, plain._model.weights)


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


def test_the_kernels_import_and_run_where_numba_can_keep_no_cache():
    # That locator serves only zip files, so numba finds no place for a cache, as in a read-only install.
    no_cache = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    code = "from sktime_wind import VMDDecomposer, mic; print(mic(range(20), range(20)))"
    done = subprocess.run(
        [sys.executable, "-c", code], env=no_cache, capture_output=True, text=True, check=True
    )
    assert float(done.stdout) == pytest.approx(1)
