import tracemalloc

import numpy as np
import pytest

from sktime_wind import vmd
from sktime_wind.kernels import vmd_solver
from sktime_wind.kernels.trailing_vmd import trailing_modes


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(400, 2)).cumsum(axis=0)


@pytest.mark.parametrize(("length", "keep"), [(1, 1), (2, 2), (33, 5), (96, 1), (96, 96), (301, 60)])
def test_gives_the_end_of_vmd_on_each_window_with_the_first_row_repeated(x, length, keep):
    ends = np.array([399, 0, 20, 20, 310])
    padded = np.pad(x, ((length - 1, 0), (0, 0)), mode="edge")
    windows = [padded[end : end + length].T for end in ends]
    modes = trailing_modes(x, ends, length, 3, keep, tol=0, max_iter=30)
    assert modes.dtype == np.float32
    np.testing.assert_allclose(modes, vmd(windows, 3, tol=0, max_iter=30).modes[..., -keep:], atol=2e-4)


@pytest.mark.parametrize("keep", [1, 64])
def test_results_do_not_depend_on_other_ends_or_on_the_chunking(x, keep, monkeypatch):
    ends = np.arange(0, 400, 3)
    whole = trailing_modes(x, ends, 96, 4, keep)
    alone = np.concatenate([trailing_modes(x, [end], 96, 4, keep) for end in ends])
    monkeypatch.setattr(vmd_solver, "_CHUNK_VALUES", 5000)
    np.testing.assert_array_equal(alone, whole)
    np.testing.assert_array_equal(trailing_modes(x, ends[::-1], 96, 4, keep)[::-1], whole)


def test_later_rows_earlier_rows_and_other_variables_are_not_read(x):
    changed = x.copy()
    changed[:, 1] *= 1e6
    changed[201:] = changed[:105] = np.nan
    np.testing.assert_array_equal(
        trailing_modes(changed, [200], 96, 3, 8)[:, 0], trailing_modes(x, [200], 96, 3, 8)[:, 0]
    )


def test_no_ends_give_no_rows(x):
    assert trailing_modes(x, [], 96, 3, 8).shape == (0, 2, 3, 8)


def test_the_windows_are_never_all_in_memory(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    x = np.random.default_rng(0).normal(size=(20_000, 1))
    trailing_modes(x, [0], 672, 3, 1)
    tracemalloc.start()
    trailing_modes(x, np.arange(len(x)), 672, 3, 1, max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * 672 * x.itemsize / 4


@pytest.mark.parametrize(
    ("ends", "keep", "message"), [([400], 1, "ends"), ([-1], 1, "ends"), ([1.5], 1, "ends"), ([5], 9, "keep")]
)
def test_impossible_requests_are_named(x, ends, keep, message):
    with pytest.raises(ValueError, match=message):
        trailing_modes(x, ends, 8, 2, keep)


def test_a_gap_in_a_window_is_named(x):
    x[17, 1] = np.nan
    with pytest.raises(ValueError, match="Row 17"):
        trailing_modes(x, [20], 8, 2, 1)
