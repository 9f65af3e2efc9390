"""Variational mode decomposition of a batch of signals, into cosine spectra.

`vmd_iteration` has the method, and `vmd_panels` the frequencies at which it runs.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from ..checks import check_integer, check_real
from .compiling import compiled, subroutine
from .vectors import aligned_rows, lanes, load, repeat, store
from .vmd_iteration import CENTRE, CHECKED_CENTRE, FIRST_MODE, REST, iterate
from .vmd_panels import (
    PANEL_NODES,
    count_panels,
    is_resolved,
    panel_tolerance,
    place_nodes,
    polynomial_tables,
    share_power,
    split,
)

MAX_MODES = 1_000

# Iterations between two checks of the panels. A failed check repeats them.
_LONGEST_STRETCH = 32
# In half-widths of a filter. A centre that moved farther could cross a coarse panel between two checks.
_FARTHEST_DRIFT = 0.5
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
    n_roots, n_leaves = count_panels(length, 0.5 * unit / length)
    n_rows = FIRST_MODE + n_modes
    rows = aligned_rows(2 * n_rows + 2, n_leaves * PANEL_NODES, dtype)
    work, checked, powers = rows[:n_rows], rows[n_rows:-2], rows[-2:].reshape(1, -1)
    _solve_each(
        np.ascontiguousarray(dct(signals.astype(np.float64, copy=False), norm="forward", workers=1)),
        settings.start,
        unit,
        float(settings.tol),
        int(settings.max_iter),
        float(settings.tau),
        bool(settings.dc),
        n_roots,
        polynomial_tables(dtype),
        panel_tolerance(dtype, settings.tau),
        work,
        checked,
        powers,
        np.empty((3, n_modes), dtype),
        np.empty(n_leaves, np.int64),
        np.empty(n_leaves, np.int64),
        *solution,
    )
    return solution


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


@compiled(error_model="numpy", no_cfunc_wrapper=True)
def _solve_each(
    cosines: np.ndarray,
    start: np.ndarray,
    unit: float,
    tol: float,
    max_iter: int,
    tau: float,
    dc: bool,
    n_roots: int,
    tables: np.ndarray,
    tolerance: float,
    work: np.ndarray,
    checked: np.ndarray,
    powers: np.ndarray,
    modes: np.ndarray,
    slots: np.ndarray,
    coarse_slots: np.ndarray,
    spectra: np.ndarray,
    frequencies: np.ndarray,
    n_iter: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Iterate in stretches, splitting the panels that a stretch outgrows. `checked` is its starting state."""
    n_leaves, bin_width = len(slots), 0.5 * unit / cosines.shape[1]
    for signal in range(len(cosines)):
        total = share_power(cosines[signal], powers, n_roots, tables)
        n_slots = n_roots
        for slot in range(n_slots):
            slots[slot] = n_roots + slot
            place_nodes(work, slots, slot, powers, tables, bin_width)
        for row in range(REST, len(work)):
            for node in range(0, n_slots * PANEL_NODES, lanes(work)):
                store(work, row, node, repeat(work, row == REST))
        for mode in range(len(start)):
            modes[CENTRE, mode] = start[mode] * unit

        done, n_checked = False, 0
        while n_checked < max_iter and not done:
            iteration, last, n_nodes = n_checked, max_iter, n_slots * PANEL_NODES
            needs_checks = n_slots < n_leaves
            if needs_checks:
                # The gains change fastest at first, so the stretches start short.
                last = min(max_iter, n_checked + min(n_checked + 1, _LONGEST_STRETCH))
                _copy_state(work, checked, n_nodes, modes[CENTRE], modes[CHECKED_CENTRE])
            while iteration < last and not done:
                done = iterate(work, n_nodes, modes, total, tol, tau, dc)
                iteration += 1
                for mode in range(len(start) if needs_checks else 0):
                    if abs(modes[CENTRE, mode] - modes[CHECKED_CENTRE, mode]) > _FARTHEST_DRIFT:
                        last = iteration

            n_coarse = 0
            for slot in range(n_slots):
                if slots[slot] < n_leaves and not is_resolved(work, slot, modes, total, tables, tolerance):
                    coarse_slots[n_coarse] = slot
                    n_coarse += 1
            if n_coarse == 0:
                n_checked = iteration
                continue
            # Go back to the last state that the panels resolved, and repeat the stretch on finer ones.
            done = False
            _copy_state(checked, work, n_nodes, modes[CHECKED_CENTRE], modes[CENTRE])
            for slot in coarse_slots[:n_coarse]:
                split(work, np.intp(REST), slots, slot, n_slots, tables, checked)
                place_nodes(work, slots, slot, powers, tables, bin_width)
                place_nodes(work, slots, n_slots, powers, tables, bin_width)
                n_slots += 1

        n_iter[signal], converged[signal] = n_checked, done
        for slot in range(n_leaves):
            while slots[slot] < n_leaves:
                split(work, np.intp(FIRST_MODE), slots, slot, n_slots, tables, checked)
                n_slots += 1
        _write_modes(work, slots, modes[CENTRE], unit, cosines[signal], spectra[signal], frequencies[signal])


@subroutine
def _copy_state(
    source: np.ndarray,
    target: np.ndarray,
    n_nodes: int,
    source_centres: np.ndarray,
    target_centres: np.ndarray,
) -> None:
    for row in range(REST, len(source)):
        for node in range(0, n_nodes, lanes(source)):
            store(target, row, node, load(source, row, node))
        if row >= FIRST_MODE:
            target_centres[row - FIRST_MODE] = source_centres[row - FIRST_MODE]


@subroutine
def _write_modes(
    work: np.ndarray,
    slots: np.ndarray,
    centres: np.ndarray,
    unit: float,
    cosines: np.ndarray,
    spectra: np.ndarray,
    frequencies: np.ndarray,
) -> None:
    """From gains in slots that are all leaves, to spectra by rising centre frequency."""
    for mode in range(len(centres)):
        rank = 0
        for other in range(len(centres)):
            rank += (centres[other] < centres[mode]) | ((centres[other] == centres[mode]) & (other < mode))
        frequencies[rank] = centres[mode] / unit if centres[mode] > 0 else 0.0
        for slot in range(len(slots)):
            first = (slots[slot] - len(slots)) * PANEL_NODES
            leaf_cosines, spectrum = cosines[first : first + PANEL_NODES], spectra[rank, first:]
            gains = work[FIRST_MODE + mode, slot * PANEL_NODES :]
            for node in range(len(leaf_cosines)):
                spectrum[node] = gains[node] * leaf_cosines[node]
