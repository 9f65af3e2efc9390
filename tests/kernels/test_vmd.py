import multiprocessing
import threading
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from vmdpy import VMD

from sktime_wind import vmd
from sktime_wind.kernels import threads


def walk(*shape):
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=-1)


def standardised(x):
    return (x - x.mean()) / x.std()


def assert_matches_vmdpy(x, n_modes, tau=0.0, dc=False, init="uniform", atol=1e-9):
    modes, _, centres = VMD(x.astype(float), 2000, tau, n_modes, dc, ["zero", "uniform"].index(init), 1e-7)
    # vmdpy lists the starting centres too, and returns the iterate that its last row belongs to.
    result = vmd(x, n_modes, tau=tau, dc=dc, init=init, tol=0, max_iter=len(centres) - 1)
    order = np.argsort(centres[-1])
    np.testing.assert_allclose(result.modes, modes[order], rtol=0, atol=atol)
    np.testing.assert_allclose(result.frequencies, centres[-1, order], rtol=0, atol=atol)


@pytest.mark.parametrize("options", [{}, {"tau": 0.2}, {"dc": True}, {"init": "zero"}], ids=str)
@pytest.mark.parametrize("length", [96, 250])
def test_matches_vmdpy_at_equal_iterations(length, options):
    assert_matches_vmdpy(standardised(walk(length)), 3, **options)


def test_matches_vmdpy_on_a_signal_long_enough_for_panels():
    assert_matches_vmdpy(standardised(walk(2102)), 2, tau=0.1)


@pytest.mark.parametrize("tau", [0, 0.1])
@pytest.mark.parametrize(
    ("file", "columns"),
    [("german-tso/50Hertz.csv", slice(1, None)), ("stategrid/site1_first_20000.csv", slice(-1, None))],
)
def test_matches_vmdpy_on_real_power(data_dir, file, columns, tau):
    power = pd.read_csv(data_dir / file).iloc[:, columns].to_numpy(float).ravel()
    assert_matches_vmdpy(standardised(power[1000:1672]), 5, tau=tau, atol=1e-8)


def test_float32_stays_float32_and_close_to_vmdpy():
    x = standardised(walk(250)).astype(np.float32)
    result = vmd(x, 3)
    assert result.modes.dtype == result.residual.dtype == np.float32
    assert_matches_vmdpy(x, 3, atol=1e-4)


@pytest.mark.parametrize("length", [600, 601])
def test_recovers_tones_in_order_without_a_shift(length):
    frequencies = np.array([0.03, 0.2, 0.4])
    tones = np.cos(2 * np.pi * frequencies[:, None] * np.arange(length))
    result = vmd(tones.sum(axis=0), 3)
    assert result.converged
    np.testing.assert_allclose(result.frequencies, frequencies, atol=1e-3)
    np.testing.assert_allclose(result.modes[:, 50:-50], tones[:, 50:-50], atol=0.01)


@pytest.mark.parametrize("length", [1, 2, 3, 17, 64])
def test_modes_and_residual_sum_to_the_signal(length):
    x = walk(2, 3, length)
    result = vmd(x, 4, tol=0, max_iter=30)
    assert result.modes.shape == (2, 3, 4, length)
    assert (np.diff(result.frequencies) >= 0).all()
    np.testing.assert_allclose(result.modes.sum(axis=-2) + result.residual, x, atol=1e-12)


def test_an_empty_batch_gives_empty_results():
    assert vmd(np.empty((0, 8)), 2).modes.shape == (0, 2, 8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
@pytest.mark.parametrize("level", [0, 7])
def test_a_constant_is_all_in_the_first_mode(level, dtype):
    result = vmd(np.full(101, level, dtype), 3)
    assert result.converged
    np.testing.assert_allclose(result.modes - [[level], [0], [0]], 0, atol=1e-5)
    np.testing.assert_allclose(result.frequencies, [0, 1 / 6, 1 / 3], atol=1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e-3, 1e3, 1e200])
def test_units_change_neither_the_modes_nor_the_stop(unit):
    x = walk(200)
    plain, scaled = vmd(x, 3), vmd(x * unit, 3)
    assert plain.n_iter == scaled.n_iter
    np.testing.assert_allclose(scaled.modes / unit, plain.modes, atol=1e-9)


def test_a_large_level_does_not_stop_the_iteration_early():
    low, high = vmd(1e2 + walk(200), 3), vmd(1e5 + walk(200), 3)
    assert high.n_iter == pytest.approx(low.n_iter, rel=0.1)


def test_zero_tolerance_runs_every_iteration():
    result = vmd(np.zeros(10), 2, tol=0, max_iter=37)
    assert (result.n_iter, result.converged) == (37, False)


def test_says_which_signals_did_not_converge():
    with pytest.warns(RuntimeWarning, match="1 of 2 signals"):
        result = vmd([np.ones(50), walk(50)], 3, max_iter=3)
    assert result.converged.tolist() == [True, False]


def test_random_starts_follow_the_seed():
    first, again, other = (
        vmd(walk(50), 3, init="random", random_state=seed, tol=0, max_iter=2).modes for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_accepts_a_read_only_strided_view():
    windows = np.lib.stride_tricks.sliding_window_view(walk(100), 40)[::7, ::2]
    np.testing.assert_array_equal(vmd(windows, 2).modes, vmd(windows.copy(), 2).modes)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([[1, 2, 3], [4, 5, np.nan]], ValueError, r"x\[1, 2\] is NaN"),
        ([1, np.inf], ValueError, r"x\[1\]"),
        (np.ma.masked_equal([1, -999, 2], -999), ValueError, r"x\[1\]"),
        ([], ValueError, "at least one sample"),
        (3.0, ValueError, "at least one sample"),
        ([1j, 2], TypeError, "real numbers"),
        (["1", "2"], TypeError, "real numbers"),
        (pd.DataFrame({"power": [1.0, 2.0]}), TypeError, "VMDDecomposer"),
    ],
)
def test_bad_signals_are_refused(x, error, message):
    with pytest.raises(error, match=message):
        vmd(x, 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_modes", 0),
        ("n_modes", 2.5),
        ("n_modes", 10**9),
        ("alpha", 0),
        ("tau", 5),
        ("tol", np.nan),
        ("max_iter", 0),
        ("dc", "yes"),
        ("init", 1),
        ("random_state", -1),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        vmd(walk(20), **{"n_modes": 2, name: value})


def test_70_000_points_in_8_modes_take_under_100_mb():
    x = walk(70_000)
    vmd(x[:10], 2, tol=0)
    tracemalloc.start()
    vmd(x, 8, tol=0, max_iter=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(threads.numba.config, "NUMBA_DEFAULT_NUM_THREADS", 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)


@pytest.mark.usefixtures("four_cores")
def test_a_signal_gives_the_same_modes_alone_and_in_a_threaded_batch():
    x = walk(200, 97)
    np.testing.assert_allclose(vmd(x, 3).modes, [vmd(signal, 3).modes for signal in x], rtol=0, atol=1e-10)


@pytest.mark.usefixtures("four_cores")
@pytest.mark.parametrize("backend", ["threading", "loky", "fork"])
def test_workers_give_the_serial_result_after_threads_have_run(backend):
    if backend == "fork":
        if backend not in multiprocessing.get_all_start_methods():
            pytest.skip("this system cannot fork")
        backend = multiprocessing.get_context(backend)
    batches = walk(2, 150, 96)
    serial = vmd(batches, 3)
    results = joblib.Parallel(2, backend=backend, timeout=120)(joblib.delayed(vmd)(x, 3) for x in batches)
    np.testing.assert_allclose([result.modes for result in results], serial.modes, rtol=0, atol=1e-10)


@pytest.mark.usefixtures("four_cores")
@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_a_limit_of_one_thread_keeps_the_work_on_the_callers(monkeypatch, variable):
    assert threads.thread_limit() == 4
    monkeypatch.setenv(variable, "1")
    used = set()
    threads.for_each_chunk(lambda chunk: used.add(threading.current_thread()), 10, 1)
    assert used == {threading.current_thread()}
