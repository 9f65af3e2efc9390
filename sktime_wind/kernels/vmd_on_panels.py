"""VMD that iterates on the nodes of `vmd_panels`, and splits the panels that the gains outgrow."""

import numpy as np

from .compiling import compiled, subroutine
from .vmd_iteration import (
    CENTRE,
    CHECKED_CENTRE,
    FIRST_MODE,
    POWER,
    REST,
    iterate,
    measure,
    rank_mode,
    reset,
)
from .vmd_panels import PANEL_NODES, is_resolved, place_nodes, share_power, split, write_spectrum

# Iterations between two checks of the panels. A failed check repeats them.
_LONGEST_STRETCH = 32
# In half-widths of a filter. A centre that moved farther could cross a coarse panel between two checks.
_FARTHEST_DRIFT = 0.5


@compiled(error_model="numpy", no_cfunc_wrapper=True)
def solve_on_panels(
    cosines: np.ndarray,
    start: np.ndarray,
    unit: float,
    tol: float,
    max_iter: int,
    tau: float,
    dc: bool,
    n_roots: int,
    positions: np.ndarray,
    last_terms: np.ndarray,
    to_halves: np.ndarray,
    from_halves: np.ndarray,
    tolerance: float,
    work: np.ndarray,
    by_slot: np.ndarray,
    checked: np.ndarray,
    tree: np.ndarray,
    slots: np.ndarray,
    coarse_slots: np.ndarray,
    modes: np.ndarray,
    spectra: np.ndarray,
    frequencies: np.ndarray,
    n_iter: np.ndarray,
    converged: np.ndarray,
) -> bool:
    """Fill the last four arrays, or return False if the slots run out first.

    The iterations run in stretches. `checked` holds the state of `work` from which a stretch starts.
    """
    n_leaves, bin_width, powers = len(tree) // 2, 0.5 * unit / cosines.shape[1], work[POWER]
    for signal in range(len(cosines)):
        peak, total = measure(cosines[signal])
        share_power(cosines[signal], peak, tree, n_roots, from_halves)
        n_slots = n_roots
        for slot in range(n_slots):
            slots[slot] = n_roots + slot
        place_nodes(by_slot, slots, n_slots, tree, positions, bin_width)
        reset(work, n_slots * PANEL_NODES, modes, start, unit)

        done, n_checked = False, 0
        while n_checked < max_iter and not done:
            iteration, last, n_nodes = n_checked, max_iter, n_slots * PANEL_NODES
            needs_checks = n_slots < n_leaves
            if needs_checks:
                # The gains change fastest at first, so the stretches start short.
                last = min(max_iter, n_checked + min(n_checked + 1, _LONGEST_STRETCH))
                _copy_state(work, checked, n_nodes, modes[CENTRE], modes[CHECKED_CENTRE])
            while iteration < last and not done:
                done = iterate(work, powers, n_nodes, modes, total, tol, tau, dc)
                iteration += 1
                for mode in range(len(start) if needs_checks else 0):
                    if abs(modes[CENTRE, mode] - modes[CHECKED_CENTRE, mode]) > _FARTHEST_DRIFT:
                        last = iteration

            n_coarse = 0
            for slot in range(n_slots):
                if slots[slot] < n_leaves and not is_resolved(
                    by_slot, slot, modes, total, last_terms, tolerance
                ):
                    coarse_slots[n_coarse] = slot
                    n_coarse += 1
            if n_coarse == 0:
                n_checked = iteration
                continue
            if n_slots + n_coarse > len(slots):
                return False
            # Go back to the last state that the panels resolved, and repeat the stretch on finer ones.
            done = False
            _copy_state(checked, work, n_nodes, modes[CHECKED_CENTRE], modes[CENTRE])
            for coarse in range(n_coarse):
                split(by_slot, slots, coarse_slots[coarse], n_slots, n_leaves, to_halves, checked[0])
                n_slots += 1
            place_nodes(by_slot, slots, n_slots, tree, positions, bin_width)

        n_iter[signal], converged[signal] = n_checked, done
        for mode in range(len(start)):
            rank, frequency = rank_mode(modes[CENTRE], mode, unit)
            frequencies[signal, rank] = frequency
            gains = by_slot[FIRST_MODE + mode]
            write_spectrum(gains, slots, n_slots, tree, to_halves, cosines[signal], spectra[signal, rank])
    return True


@subroutine
def _copy_state(
    source: np.ndarray,
    target: np.ndarray,
    n_nodes: int,
    source_centres: np.ndarray,
    target_centres: np.ndarray,
) -> None:
    for row in range(REST, len(source)):
        for node in range(n_nodes):
            target[row, node] = source[row, node]
        if row >= FIRST_MODE:
            target_centres[row - FIRST_MODE] = source_centres[row - FIRST_MODE]
