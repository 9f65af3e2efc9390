"""VMD on the nodes of `vmd_panels`. A panel that is too coarse for the gains is split."""

import numpy as np

from .compiling import compiled, subroutine
from .vmd_iteration import (
    CENTRE,
    CHECKED_CENTRE,
    FIRST_MODE,
    POWER,
    RESIDUAL,
    Settings,
    Solution,
    iterate,
    peak_and_energy,
    rank_mode,
    reset,
)
from .vmd_panels import (
    PANEL_NODES,
    Panels,
    Tables,
    is_resolved,
    place_nodes,
    share_power,
    split,
    write_spectrum,
)

# Iterations between two checks of the panels. A failed check repeats them.
_CHECK_INTERVAL = 32
# In half-widths of a filter. A centre that moved farther could cross a coarse panel between two checks.
_FARTHEST_DRIFT = 0.5


@compiled(error_model="numpy", no_cfunc_wrapper=True)
def solve_on_panels(
    cosines: np.ndarray,
    centres: np.ndarray,
    settings: Settings,
    n_roots: int,
    tables: Tables,
    tolerance: float,
    panels: Panels,
    modes: np.ndarray,
    solution: Solution,
) -> bool:
    """Fill `solution`, or return False if the slots run out first."""
    work, by_slot, checkpoint, tree, slots, coarse_slots = panels
    n_leaves, n_modes, max_iter = len(tree) // 2, modes.shape[1], settings.max_iter
    scale, powers = np.sqrt(settings.alpha), work[POWER]
    bin_width = 0.5 * scale / cosines.shape[1]
    for signal in range(len(cosines)):
        peak, total = peak_and_energy(cosines[signal])
        share_power(cosines[signal], peak, tree, n_roots, tables.from_halves)
        n_slots = n_roots
        for slot in range(n_slots):
            slots[slot] = n_roots + slot
        place_nodes(panels, n_slots, tables.positions, bin_width)
        reset(work, n_slots * PANEL_NODES, modes, centres, scale)

        done, n_checked = False, 0
        while n_checked < max_iter and not done:
            iteration, next_check, n_nodes = n_checked, max_iter, n_slots * PANEL_NODES
            needs_checks = n_slots < n_leaves
            if needs_checks:
                # The gains change fastest at first, so the first checks come sooner.
                next_check = min(max_iter, n_checked + min(n_checked + 1, _CHECK_INTERVAL))
                _copy_state(work, checkpoint, n_nodes, modes[CENTRE], modes[CHECKED_CENTRE])
            while iteration < next_check and not done:
                done = iterate(work, powers, n_nodes, modes, total, settings)
                iteration += 1
                for mode in range(n_modes if needs_checks else 0):
                    if abs(modes[CENTRE, mode] - modes[CHECKED_CENTRE, mode]) > _FARTHEST_DRIFT:
                        next_check = iteration

            n_coarse = 0
            for slot in range(n_slots):
                is_leaf = slots[slot] >= n_leaves
                if not (is_leaf or is_resolved(by_slot, slot, modes, total, tables.last_terms, tolerance)):
                    coarse_slots[n_coarse] = slot
                    n_coarse += 1
            if n_coarse == 0:
                n_checked = iteration
                continue
            if n_slots + n_coarse > len(slots):
                return False
            # Go back to the checkpoint, and repeat the iterations since then on finer panels.
            done = False
            _copy_state(checkpoint, work, n_nodes, modes[CHECKED_CENTRE], modes[CENTRE])
            for coarse in range(n_coarse):
                split(panels, coarse_slots[coarse], n_slots, tables.to_halves)
                n_slots += 1
            place_nodes(panels, n_slots, tables.positions, bin_width)

        solution.n_iter[signal] = n_checked
        solution.converged[signal] = done
        for mode in range(n_modes):
            rank, frequency = rank_mode(modes[CENTRE], mode, scale)
            solution.frequencies[signal, rank] = frequency
            spectrum = solution.spectra[signal, rank]
            write_spectrum(panels, n_slots, mode, tables.to_halves, cosines[signal], spectrum)
    return True


@subroutine
def _copy_state(
    source: np.ndarray,
    target: np.ndarray,
    n_nodes: int,
    source_centres: np.ndarray,
    target_centres: np.ndarray,
) -> None:
    for row in range(RESIDUAL, len(source)):
        for node in range(n_nodes):
            target[row, node] = source[row, node]
        if row >= FIRST_MODE:
            target_centres[row - FIRST_MODE] = source_centres[row - FIRST_MODE]
