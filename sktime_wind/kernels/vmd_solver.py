"""Variational mode decomposition of a batch of signals, into cosine spectra.

`vmd_iteration` has the method. This file chooses between bins and panels, and provides their memory.
"""

import math

import numpy as np
from scipy.fft import dct, idct

from ..checks import check_integer, check_real
from .compiling import aligned_rows
from .vmd_iteration import FIRST_MODE, Settings, Solution, solve_on_bins
from .vmd_panels import PANEL_NODES, Panels, count_panels, panel_tolerance, polynomial_tables, solve_on_panels

MAX_MODES = 1_000

# Rows of bins are padded to a multiple of this, so that loops end on a whole vector.
_BIN_MULTIPLE = 16
# Room for every leaf would double the memory. The few signals that run out of slots start again with more.
_FIRST_SLOTS = 256
_FIRST_SLOTS_PER_ROOT = 8
# A chunk is a few milliseconds of work, in a few megabytes.
_CHUNK_UPDATES = 2**25
_CHUNK_VALUES = 2**19


def chunk_size(length: int, n_modes: int, max_iter: int) -> int:
    """How many signals of `length` to solve in one call."""
    values = length * n_modes
    return max(1, min(_CHUNK_VALUES // values, _CHUNK_UPDATES // (values * max_iter)))


def check_settings(n_modes: int, alpha: float, tol: float, max_iter: int) -> None:
    """Refuse settings of the wrong type or range."""
    check_integer("n_modes", n_modes, 1, MAX_MODES)
    check_real("alpha", alpha, 0, 1e30, strict=True)
    check_real("tol", tol, 0)
    check_integer("max_iter", max_iter, 1, 10**9)


def uniform_centres(n_modes: int) -> np.ndarray:
    """Centre frequencies spread evenly from zero towards the Nyquist frequency."""
    return np.arange(n_modes) * (0.5 / n_modes)


def solve(signals: np.ndarray, centres: np.ndarray, settings: Settings, dtype: type) -> Solution:
    """Decompose the rows of `signals` from these initial centres, in the precision of `dtype`."""
    count, length = signals.shape
    alpha, tol, max_iter, tau, dc = settings
    # numba would compile again for each other type of number.
    settings = Settings(float(alpha), float(tol), int(max_iter), float(tau), bool(dc))
    n_modes = len(centres)
    solution = Solution(
        np.empty((count, n_modes, length), dtype),
        np.empty((count, n_modes)),
        np.empty(count, np.int64),
        np.empty(count, np.bool_),
    )
    cosines = np.ascontiguousarray(dct(signals.astype(np.float64, copy=False), norm="forward", workers=1))
    n_rows = FIRST_MODE + n_modes
    modes: np.ndarray = np.empty((3, n_modes), dtype)

    bin_width = 0.5 * math.sqrt(alpha) / length
    n_roots, n_leaves = count_panels(length, bin_width, sure_iterations=0 if tol else max_iter)
    if n_roots == n_leaves:
        work = aligned_rows(n_rows, math.ceil(length / _BIN_MULTIPLE) * _BIN_MULTIPLE, dtype)
        solve_on_bins(cosines, centres, settings, work, modes, solution)
        return solution

    tables = polynomial_tables(dtype)
    tolerance = panel_tolerance(dtype, tau)
    n_slots = min(n_leaves, max(_FIRST_SLOTS, _FIRST_SLOTS_PER_ROOT * n_roots))
    while True:
        panels = _panel_memory(n_rows, n_slots, n_leaves, dtype)
        if solve_on_panels(cosines, centres, settings, n_roots, tables, tolerance, panels, modes, solution):
            return solution
        n_slots = min(n_leaves, 8 * n_slots)


def _panel_memory(n_rows: int, n_slots: int, n_leaves: int, dtype: type) -> Panels:
    rows = aligned_rows(2 * n_rows, n_slots * PANEL_NODES, dtype)
    work, checkpoint = rows[:n_rows], rows[n_rows:]
    by_slot = work.reshape(n_rows, n_slots, PANEL_NODES)
    tree = aligned_rows(2 * n_leaves, PANEL_NODES, dtype)
    return Panels(work, by_slot, checkpoint, tree, *np.empty((2, n_slots), np.int64))


def inverse_dct(spectra: np.ndarray) -> np.ndarray:
    """Turn cosine spectra back into signals. `spectra` is overwritten."""
    length = spectra.shape[-1]
    # The authors' code, and vmdpy after it, fills the mirrored signal's empty Nyquist bin from its
    # neighbour. The ripple is tiny, but without it the modes would differ from everyone else's.
    ripple = spectra[..., -1:] * float(np.cos(np.pi / (2 * length)) if length > 1 else 0)
    signals = idct(spectra, norm="forward", overwrite_x=True, workers=1)
    signals[..., 0::2] -= ripple
    signals[..., 1::2] += ripple
    return signals
