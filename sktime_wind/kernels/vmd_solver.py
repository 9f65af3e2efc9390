"""Variational mode decomposition of a batch of signals, into cosine spectra.

`vmd_iteration` has the method. This file chooses between bins and panels, and provides their memory.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from ..checks import check_integer, check_real
from .alignment import aligned_rows
from .vmd_iteration import FIRST_MODE
from .vmd_on_bins import solve_on_bins
from .vmd_on_panels import solve_on_panels
from .vmd_panels import PANEL_NODES, count_panels, panel_tolerance, polynomial_tables

MAX_MODES = 1_000

# Rows of bins are padded to a multiple of this, so that loops end on a whole vector.
_BIN_MULTIPLE = 16
# Room for every leaf would double the memory. The few signals that run out of slots start again with more.
_FIRST_SLOTS = 256
_FIRST_SLOTS_PER_ROOT = 8
# A chunk is a few milliseconds of work, in a few megabytes.
_CHUNK_UPDATES = 2**25
_CHUNK_VALUES = 2**19


class Settings(NamedTuple):
    """What the iteration needs besides the signals."""

    start: np.ndarray
    alpha: float
    tol: float
    max_iter: int
    tau: float = 0.0
    dc: bool = False

    def chunk_size(self, length: int) -> int:
        """How many signals of `length` to solve in one call."""
        values = length * len(self.start)
        return max(1, min(_CHUNK_VALUES // values, _CHUNK_UPDATES // (values * self.max_iter)))


class Solution(NamedTuple):
    """Each signal's modes as cosine spectra, by rising centre frequency."""

    spectra: np.ndarray
    frequencies: np.ndarray
    n_iter: np.ndarray
    converged: np.ndarray


def check_settings(n_modes: int, alpha: float, tol: float, max_iter: int) -> None:
    """Refuse settings of the wrong type or range."""
    check_integer("n_modes", n_modes, 1, MAX_MODES)
    check_real("alpha", alpha, 0, 1e30, strict=True)
    check_real("tol", tol, 0)
    check_integer("max_iter", max_iter, 1, 10**9)


def uniform_start(n_modes: int) -> np.ndarray:
    """Centre frequencies spread evenly from zero towards the Nyquist frequency."""
    return np.arange(n_modes) * (0.5 / n_modes)


def solve(signals: np.ndarray, settings: Settings, dtype: type) -> Solution:
    """Decompose the rows of `signals`, iterating in the precision of `dtype`."""
    count, length = signals.shape
    n_modes = len(settings.start)
    solution = Solution(
        np.empty((count, n_modes, length), dtype),
        np.empty((count, n_modes)),
        np.empty(count, np.int64),
        np.empty(count, np.bool_),
    )
    unit = math.sqrt(settings.alpha)  # a filter's half-widths in one cycle a sample
    cosines = np.ascontiguousarray(dct(signals.astype(np.float64, copy=False), norm="forward", workers=1))
    tol, max_iter, tau = float(settings.tol), int(settings.max_iter), float(settings.tau)
    problem = cosines, settings.start, unit, tol, max_iter, tau, bool(settings.dc)
    n_rows = FIRST_MODE + n_modes
    modes: np.ndarray = np.empty((3, n_modes), dtype)

    n_roots, n_leaves = count_panels(length, 0.5 * unit / length, sure_iterations=0 if tol else max_iter)
    if n_roots == n_leaves:
        work = aligned_rows(n_rows, math.ceil(length / _BIN_MULTIPLE) * _BIN_MULTIPLE, dtype)
        solve_on_bins(*problem, work, modes, *solution)
        return solution

    panels = n_roots, *polynomial_tables(dtype), panel_tolerance(dtype, tau)
    n_slots = min(n_leaves, max(_FIRST_SLOTS, _FIRST_SLOTS_PER_ROOT * n_roots))
    while not solve_on_panels(
        *problem, *panels, *_panel_memory(n_rows, n_slots, n_leaves, dtype), modes, *solution
    ):
        n_slots = min(n_leaves, 8 * n_slots)
    return solution


def _panel_memory(n_rows: int, n_slots: int, n_leaves: int, dtype: type) -> tuple[np.ndarray, ...]:
    """The arrays of `solve_on_panels` from `work` to `coarse_slots`."""
    rows = aligned_rows(2 * n_rows, n_slots * PANEL_NODES, dtype)
    work, checked = rows[:n_rows], rows[n_rows:]
    by_slot = work.reshape(n_rows, n_slots, PANEL_NODES)
    tree = aligned_rows(2 * n_leaves, PANEL_NODES, dtype)
    return work, by_slot, checked, tree, np.empty(n_slots, np.int64), np.empty(n_slots, np.int64)


def synthesise(spectra: np.ndarray) -> np.ndarray:
    """The signals of cosine spectra, which are overwritten."""
    length = spectra.shape[-1]
    # The authors' code, and vmdpy after it, fills the mirrored signal's empty Nyquist bin from its
    # neighbour. The ripple is tiny, but without it the modes would differ from everyone else's.
    ripple = spectra[..., -1:] * float(np.cos(np.pi / (2 * length)) if length > 1 else 0)
    signals = idct(spectra, norm="forward", overwrite_x=True, workers=1)
    signals[..., 0::2] -= ripple
    signals[..., 1::2] += ripple
    return signals
