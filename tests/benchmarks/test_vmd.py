"""VMD against vmdpy and vmdrs-py, on simulated power and on real signals, and the decomposers."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import vmdpy
from numpy.lib.stride_tricks import sliding_window_view
from sktime.transformations.vmd import VmdTransformer

from sktime_wind import MSFDecomposer, VMDDecomposer, make_wind_farm, vmd
from sktime_wind.kernels.trailing_vmd import trailing_modes

N_MODES = 5
# Both peers run this many at a tolerance of zero, and offer no other way to fix the count.
ITERATIONS = 499
WINDOW = 672
N_WINDOWS = 80
PEERS = ["vmdpy", "vmdrs-py"]
VMDPY_TOL = 1e-7
# vmdpy needs even lengths. 662, 2,474, 7,522 and 19,994 have the factors 331, 1,237, 3,761 and 769.
REAL_SIGNALS = [
    ("german-tso/Amprion.csv", 500),
    ("stategrid/site4_last_10527.csv", 662),
    ("kaggle-sites/Location2.csv", 1_000),
    ("german-tso/Amprion.csv", 2_474),
    ("stategrid/site4_last_10527.csv", 3_000),
    ("stategrid/site1_last_10527.csv", 7_522),
    ("kaggle-sites/Location2.csv", 10_000),
    ("german-tso/Amprion.csv", 19_994),
]


@pytest.fixture(scope="module")
def power():
    return make_wind_farm(n_rows=700_000)[0]


@pytest.fixture(scope="module")
def x(power):
    return ((power - power.mean()) / power.std()).to_numpy(copy=True)


def time_ours(benchmark, function, *args, rounds=10, **kwargs):
    return benchmark.pedantic(function, args, kwargs, rounds=rounds, warmup_rounds=1)


def time_signals(benchmark, library, signals):
    """Time one library on the rows of `signals`, and check that it ran every iteration."""
    if library in PEERS:
        peer = vmdpy.VMD if library == "vmdpy" else pytest.importorskip("vmdrs_py").VMD
        counts = benchmark.pedantic(
            lambda: [len(peer(signal, 2000.0, 0.0, N_MODES, 0, 1, 0.0)[2]) for signal in signals],
            rounds=10 if signals.size <= WINDOW else 1,
        )
    else:
        signals = signals.astype(library.removeprefix("vmd-"))
        counts = time_ours(benchmark, vmd, signals, N_MODES, tol=0, max_iter=ITERATIONS).n_iter
    assert set(counts) == {ITERATIONS}


@pytest.mark.parametrize("library", ["vmd-float64", *PEERS])
@pytest.mark.parametrize("length", [WINDOW, 38_112])
def test_one_signal(benchmark, x, length, library):
    benchmark.group = f"vmd: one signal of {length:,} points"
    time_signals(benchmark, library, x[None, :length])


def read_power(path, length):
    """The first `length` readings of a file's power, standardised."""
    table = pd.read_csv(path)
    # The German operators give a row for each day.
    columns = table.iloc[:, 1:] if path.parent.name == "german-tso" else table.iloc[:, -1]
    power = columns.to_numpy(float).ravel()[:length]
    return (power - power.mean()) / power.std()


@pytest.mark.parametrize("library", ["vmd-float64", "vmdpy"])
@pytest.mark.parametrize(("file", "length"), REAL_SIGNALS)
def test_a_real_signal_stopped_where_vmdpy_stops(benchmark, data_dir, file, length, library):
    benchmark.group = f"vmd: {length:,} points of {file}, stopped where vmdpy stops"
    signal = read_power(data_dir / file, length)
    run_vmdpy = partial(vmdpy.VMD, signal, 2000.0, 0.0, N_MODES, 0, 1, VMDPY_TOL)
    if library == "vmdpy":
        benchmark.pedantic(run_vmdpy, rounds=3 if length < 5_000 else 1)
        return
    modes, _, centres = run_vmdpy()
    # vmdpy's tolerance is absolute, so ours is given its count. It returns the iterate before its last.
    benchmark.extra_info["iterations"] = len(centres)
    time_ours(benchmark, vmd, signal, N_MODES, tol=0, max_iter=len(centres), rounds=30)
    same_iterate = vmd(signal, N_MODES, tol=0, max_iter=len(centres) - 1)
    np.testing.assert_allclose(same_iterate.modes, modes[np.argsort(centres[-1])], rtol=0, atol=1e-8)


@pytest.mark.parametrize("library", ["trailing_modes", "vmd-float32", "vmd-float64", *PEERS])
def test_a_batch_of_rolling_windows(benchmark, x, library):
    benchmark.group = f"vmd: {N_WINDOWS} rolling windows of {WINDOW} points"
    if library == "trailing_modes":
        ends = WINDOW - 1 + np.arange(N_WINDOWS)
        modes = time_ours(
            benchmark, trailing_modes, x[:, None], ends, WINDOW, N_MODES, 1, tol=0, max_iter=ITERATIONS
        )
        assert np.isfinite(modes).all()
    else:
        time_signals(benchmark, library, sliding_window_view(x, WINDOW)[:N_WINDOWS].copy())


@pytest.mark.parametrize(("window", "count"), [(96, 1), (96, 50_000), (WINDOW, 1), (WINDOW, 50_000)])
def test_trailing_modes_at_their_defaults(benchmark, x, window, count):
    benchmark.group = f"vmd: trailing modes at the defaults, {count:,} at a time"
    ends = window + np.arange(count)
    rounds = 200 if count == 1 else 1
    modes = time_ours(benchmark, trailing_modes, x[:, None], ends, window, N_MODES, 24, rounds=rounds)
    assert modes.shape == (count, 1, N_MODES, 24)


@pytest.mark.parametrize("length", [70_000, 700_000])
def test_time_and_memory_of_a_long_signal(benchmark, x, length):
    benchmark.group = "vmd: 8 modes of a long signal"
    time_ours(benchmark, vmd, x[:length], 8, tol=0, max_iter=ITERATIONS, rounds=5)
    tracemalloc.start()
    vmd(x[:length], 8, tol=0, max_iter=ITERATIONS)
    benchmark.extra_info["peak_mb"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    assert benchmark.extra_info["peak_mb"] < 20 * length / 70_000


@pytest.mark.parametrize("cls", [VMDDecomposer, MSFDecomposer])
@pytest.mark.parametrize("length", [7_000, 70_000])
def test_causal_decomposers(benchmark, power, cls, length):
    benchmark.group = f"decomposers: fit_transform of {length:,} rows"
    assert len(time_ours(benchmark, cls().fit_transform, power.iloc[:length], rounds=2)) == length


@pytest.mark.parametrize("cls", [VMDDecomposer, MSFDecomposer])
def test_one_new_row(benchmark, power, cls):
    benchmark.group = "decomposers: update and transform one row"
    decomposer, row = cls().fit(power.iloc[:70_000]), power.iloc[70_000:70_001]
    assert len(time_ours(benchmark, lambda: decomposer.update(row).transform(row), rounds=50)) == 1


@pytest.mark.parametrize(
    "transformer",
    [VMDDecomposer(N_MODES, tol=0, max_iter=ITERATIONS, causal=False), VmdTransformer(K=N_MODES, tol=0)],
    ids=["VMDDecomposer", "sktime-VmdTransformer"],
)
def test_whole_series_transformers(benchmark, power, transformer):
    benchmark.group = "decomposers: whole-series VMD of 2,000 rows"
    assert len(time_ours(benchmark, transformer.fit_transform, power.iloc[:2_000], rounds=2)) == 2_000
