"""Iterating on panels gives what iterating on every bin gives."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sktime_wind import vmd
from sktime_wind.kernels import vmd_panels, vmd_solver
from sktime_wind.kernels.trailing_vmd import trailing_modes

LENGTH = 3001
TIME = np.arange(LENGTH)
NOISE = np.random.default_rng(0).normal(size=LENGTH)
SIGNALS = {
    "noise": NOISE,
    "walk": NOISE.cumsum(),
    "high level": 1e5 + NOISE.cumsum(),
    "close tones": np.cos(0.7 * TIME) + np.cos(0.71 * TIME) + 0.01 * NOISE,
    "loud and faint tone": np.cos(0.3 * TIME) + 1e-4 * np.cos(2 * TIME),
    "chirp": np.cos(TIME**2 / LENGTH),
    "step": (TIME > 1000) * 1.0,
    "constant": np.full(LENGTH, 3.0),
}


def uses_panels(length, sure_iterations=0, alpha=2000):
    n_roots, n_leaves = vmd_panels.count_panels(length, 0.5 * np.sqrt(alpha) / length, sure_iterations)
    return n_roots < n_leaves


@pytest.fixture
def vmd_on_every_bin(monkeypatch):
    def decompose(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(vmd_panels, "_WIDEST_PANEL", 0)
            return vmd(*arguments, **options)

    return decompose


@pytest.mark.filterwarnings("ignore:VMD did not converge")
@pytest.mark.parametrize(
    "options", [{}, {"tau": 1}, {"dc": True, "init": "zero"}, {"alpha": 1}, {"alpha": 1e4}], ids=str
)
@pytest.mark.parametrize("name", SIGNALS)
def test_the_modes_and_the_stop_are_the_same(vmd_on_every_bin, name, options):
    assert uses_panels(LENGTH, alpha=options.get("alpha", 2000))
    x = SIGNALS[name]
    result, expected = (solver(x, 4, tol=1e-6, max_iter=600, **options) for solver in (vmd, vmd_on_every_bin))
    assert result.n_iter == expected.n_iter
    np.testing.assert_allclose(result.modes, expected.modes, rtol=0, atol=1e-10 * np.abs(x).max())
    np.testing.assert_allclose(result.frequencies, expected.frequencies, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["noise", "walk", "high level", "chirp", "step", "constant"])
@pytest.mark.parametrize("length", [672, LENGTH])
def test_float32_stays_close_to_float64(vmd_on_every_bin, name, length):
    x = SIGNALS[name][:length].astype(np.float32)
    expected = vmd_on_every_bin(x.astype(float), 4, tol=0, max_iter=200).modes
    modes = vmd(x, 4, tol=0, max_iter=200).modes
    np.testing.assert_allclose(modes, expected, rtol=0, atol=2e-5 * np.abs(x).max())


def test_float32_with_a_dual_ascent_stops_where_float64_does(vmd_on_every_bin):
    result = vmd(SIGNALS["step"].astype(np.float32), 1, tau=3.9)
    assert result.modes.dtype == np.float32
    assert result.n_iter == vmd_on_every_bin(SIGNALS["step"], 1, tau=3.9).n_iter


@pytest.mark.parametrize(
    ("length", "max_iter"),
    [
        (length, vmd_panels._MANY_ITERATIONS)
        for length in (573, 639, 640, 641, 1025, 1144, 1145, 1280, 1281, 2049)
    ]
    + [(length, 60) for length in (1145, 1280, 1281, 2049)],
)
def test_lengths_at_the_edges_of_panels(vmd_on_every_bin, length, max_iter):
    assert uses_panels(length, max_iter)
    x = NOISE[:length]
    result, expected = (solver(x, 3, tol=0, max_iter=max_iter) for solver in (vmd, vmd_on_every_bin))
    np.testing.assert_allclose(result.modes, expected.modes, rtol=0, atol=1e-11)


@pytest.mark.parametrize("length", [70_000, 700_000])
def test_a_long_signal_starts_on_few_panels(length):
    n_roots, n_leaves = vmd_panels.count_panels(length, 0.5 * np.sqrt(2000) / length)
    assert n_roots <= 9
    assert length <= n_leaves * vmd_panels.PANEL_NODES < 1.25 * length


@pytest.mark.parametrize(
    ("length", "sure_iterations", "on_panels"),
    [
        (336, 499, False),
        (672, 0, False),
        (672, 499, True),
        (1344, 0, True),
        (572, 200, False),
        (573, 200, True),
        (1144, 0, False),
        (1145, 0, True),
    ],
)
def test_panels_are_used_only_where_they_pay(length, sure_iterations, on_panels):
    assert uses_panels(length, sure_iterations) == on_panels


@pytest.mark.parametrize("length", [90, 672, 1344])
def test_a_window_inherits_nothing_from_the_one_before(monkeypatch, length):
    x = np.concatenate(list(SIGNALS.values()))[:, None]
    ends = np.arange(0, len(x), 500)
    together = trailing_modes(x, ends, length, 5, 8)
    monkeypatch.setattr(vmd_solver, "_CHUNK_VALUES", 1)
    np.testing.assert_array_equal(trailing_modes(x, ends, length, 5, 8), together)


@pytest.mark.parametrize("length", [101, LENGTH])
def test_nothing_is_read_from_unfilled_memory(monkeypatch, length):
    expected = vmd(NOISE[:length], 3, tau=0.1, tol=0, max_iter=100).modes
    monkeypatch.setattr(
        vmd_solver, "aligned_rows", lambda n_rows, length, dtype: np.full((n_rows, length), np.nan, dtype)
    )
    np.testing.assert_array_equal(vmd(NOISE[:length], 3, tau=0.1, tol=0, max_iter=100).modes, expected)


def test_running_out_of_slots_changes_nothing(monkeypatch):
    x = np.stack(list(SIGNALS.values()))
    expected = vmd(x, 4, tau=1, tol=0, max_iter=300).modes
    sizes, panel_memory = set(), vmd_solver._panel_memory

    def record_size(n_rows, n_slots, n_leaves, dtype):
        sizes.add(n_slots)
        return panel_memory(n_rows, n_slots, n_leaves, dtype)

    monkeypatch.setattr(vmd_solver, "_panel_memory", record_size)
    monkeypatch.setattr(vmd_solver, "_FIRST_SLOTS", 1)
    monkeypatch.setattr(vmd_solver, "_FIRST_SLOTS_PER_ROOT", 1)
    np.testing.assert_array_equal(vmd(x, 4, tau=1, tol=0, max_iter=300).modes, expected)
    assert len(sizes) > 1


def test_the_solver_runs_as_plain_python(tmp_path):
    """Which also checks its indices against the arrays' bounds."""
    lengths = [101, 1145]
    np.save(tmp_path / "x.npy", NOISE)
    script = (
        "import numpy as np; from sktime_wind import vmd; x = np.load('x.npy');"
        f"np.savez('modes', *(vmd(x[:n], 2, tau=0.1, tol=0, max_iter=8).modes for n in {lengths}))"
    )
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    with np.load(tmp_path / "modes.npz") as interpreted:
        for length, modes in zip(lengths, interpreted.values(), strict=True):
            expected = vmd(NOISE[:length], 2, tau=0.1, tol=0, max_iter=8).modes
            np.testing.assert_allclose(modes, expected, rtol=0, atol=1e-12)
