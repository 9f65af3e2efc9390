import numpy as np
import pytest
import torch
from tiny_models import needs_gpu

from sktime_wind.kernels import device_vmd
from sktime_wind.kernels.trailing_vmd import trailing_modes

DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, needs_gpu])]
ENDS = np.array([0, 7, 150, 299, 220])


@pytest.fixture
def x():
    walks = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0) / 10
    return np.column_stack([walks, np.zeros(300), np.full(300, 3.0)]).astype(np.float32)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("tol", [0, 1e-3])
@pytest.mark.parametrize(("length", "keep"), [(2, 1), (33, 33), (96, 8)])
def test_matches_the_numba_kernel(x, device, length, keep, tol):
    settings = {"window_length": length, "n_modes": 3, "keep": keep, "max_iter": 40, "tol": tol}
    modes = device_vmd.trailing_modes(torch.tensor(x, device=device), torch.tensor(ENDS), **settings)
    assert (modes.device.type, modes.dtype) == (device, torch.float32)
    np.testing.assert_allclose(modes.cpu(), trailing_modes(x, ENDS, **settings), atol=1e-4)


def test_chunks_and_later_rows_change_nothing(x, monkeypatch):
    whole = device_vmd.trailing_modes(torch.tensor(x), ENDS[:3], 48, 3, 4, max_iter=20)
    x[151:] = np.nan
    monkeypatch.setattr(device_vmd, "_CHUNK_VALUES", 1)
    chunked = device_vmd.trailing_modes(torch.tensor(x), ENDS[:3], 48, 3, 4, max_iter=20)
    np.testing.assert_allclose(chunked, whole, atol=1e-5)


def test_stays_on_the_device_and_reads_no_value_back():
    # A meta tensor has no values, so anything that would wait for a GPU raises.
    x, ends = torch.empty(300, 2, device="meta"), torch.arange(5, device="meta")
    modes = device_vmd.trailing_modes(x, ends, 48, 3, 4, max_iter=2)
    assert (modes.device.type, modes.shape) == ("meta", (5, 2, 3, 4))
