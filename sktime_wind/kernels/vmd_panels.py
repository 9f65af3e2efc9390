"""VMD on panels of a few nodes each, so that an iteration's work does not grow with the length.

A mode's gain is a smooth function of frequency, however rough the spectrum is. Over a panel of many bins
it is, to rounding, the polynomial through its values at the panel's Chebyshev nodes. Sharing each bin's
power among those nodes, by the same polynomials, then keeps every sum over the bins. A panel on which this
stops being true is split in halves, down to a leaf, whose nodes are the bins themselves.

Panels are numbered as in a heap: the halves of panel p are 2p and 2p + 1, and the upper half of the numbers
are leaves. A panel in use has a slot, which is a run of columns of `work`.

Loops over nodes take their length from an array: the compiler would unroll a constant one, not vectorise it.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from .compiling import aligned_rows, compiled, subroutine
from .vmd_iteration import (
    CENTRE,
    CHECKED_CENTRE,
    EMPTY_ENERGY,
    ENERGY,
    FIRST_MODE,
    FREQUENCY,
    POWER,
    RESIDUAL,
    Settings,
    Solution,
    iterate,
    peak_and_energy,
    rank_mode,
    reset,
)

# Whole vectors, so that no loop over the nodes ends in a scalar remainder.
PANEL_NODES = 32
_WIDEST_PANEL = 5  # in half-widths of a filter; a wider one would fail its first check
# Leaves in a root panel. With fewer, checking, splitting and interpolating cost more than they save.
_FEWEST_LEAVES = 8
# That overhead is mostly paid once, so this many iterations repay it on panels of half the size.
_MANY_ITERATIONS = 200
# Iterations between two checks of the panels. A failed check repeats them.
_CHECK_INTERVAL = 32
# In half-widths of a filter. A centre that moved farther could cross a coarse panel between two checks.
_FARTHEST_DRIFT = 0.5
# For a polynomial's last terms, which overstate its error. These leave errors of the size of rounding.
_TOLERANCES: dict[type, float] = {np.float32: 3e-6, np.float64: 1e-12}


class Panels(NamedTuple):
    """The memory in which one signal at a time is solved."""

    work: np.ndarray
    by_slot: np.ndarray  # a view of `work` as [row, slot, node]
    checkpoint: np.ndarray  # `work` at the last check that passed
    tree: np.ndarray  # a value at each [panel, node]
    slots: np.ndarray  # the panel in each slot
    coarse_slots: np.ndarray  # those that failed the last check


class Tables(NamedTuple):
    """Constants of the polynomials. An axis "kind" is 0 for a leaf and 1 for any other panel."""

    positions: np.ndarray  # [kind, node], as shares of a panel's width
    last_terms: np.ndarray  # from values at the nodes to the sum of the last two Chebyshev coefficients
    to_halves: np.ndarray  # [kind of half, half, half's node, node]
    from_halves: np.ndarray  # the same, with the last two axes swapped


def count_panels(length: int, bin_width: float, sure_iterations: int = 0) -> tuple[int, int]:
    """How many root panels cover `length` bins, and how many leaves they hold.

    The two are equal where panels would not pay. `sure_iterations` is how many are certain to run.
    """
    most_bins = min(_WIDEST_PANEL / bin_width, length)
    most_leaves = most_bins / PANEL_NODES
    fewest_leaves = _FEWEST_LEAVES // 2 if sure_iterations >= _MANY_ITERATIONS else _FEWEST_LEAVES
    leaves_in_each = 2 ** math.floor(math.log2(most_leaves)) if most_leaves >= fewest_leaves else 1
    n_roots = math.ceil(length / (PANEL_NODES * leaves_in_each))
    return n_roots, n_roots * leaves_in_each


def panel_tolerance(dtype: type, tau: float) -> float:
    """The `tolerance` for `_is_resolved`."""
    # The dual ascent makes the gains ring, and their changes are then rougher than the gains themselves.
    return _TOLERANCES[dtype] / (100 if tau > 0 else 1)


@cache
def polynomial_tables(dtype: type) -> Tables:
    chebyshev, degree = chebpts1(PANEL_NODES), PANEL_NODES - 1
    positions = np.array([(np.arange(PANEL_NODES) + 0.5) / PANEL_NODES, (chebyshev + 1) / 2])
    to_terms = chebvander(chebyshev, degree).T * (2 / PANEL_NODES)
    to_terms[0] /= 2
    # An odd and an even term, since a gain that is symmetric about the panel's middle lacks the odd ones.
    last_terms = to_terms[-1] + to_terms[-2]
    to_halves = chebvander(np.stack([positions - 1, positions], axis=1), degree) @ to_terms
    tables = []
    for table in positions, last_terms, to_halves, to_halves.swapaxes(2, 3):
        tables.append(aligned_rows(1, table.size, dtype).reshape(table.shape))
        tables[-1][:] = table
    return Tables(*tables)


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
    n_leaves = len(tree) // 2
    n_modes = modes.shape[1]
    max_iter = settings.max_iter
    scale, powers = np.sqrt(settings.alpha), work[POWER]
    bin_width = 0.5 * scale / cosines.shape[1]
    for signal in range(len(cosines)):
        peak, total = peak_and_energy(cosines[signal])
        _share_power(cosines[signal], peak, tree, n_roots, tables.from_halves)
        n_slots = n_roots
        for slot in range(n_slots):
            slots[slot] = n_roots + slot
        _place_nodes(panels, n_slots, tables.positions, bin_width)
        reset(work, n_slots * PANEL_NODES, modes, centres, scale)

        done, n_checked = False, 0
        while n_checked < max_iter and not done:
            iteration = n_checked
            next_check = max_iter
            n_nodes = n_slots * PANEL_NODES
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
                if not (is_leaf or _is_resolved(by_slot, slot, modes, total, tables.last_terms, tolerance)):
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
                _split(panels, coarse_slots[coarse], n_slots, tables.to_halves)
                n_slots += 1
            _place_nodes(panels, n_slots, tables.positions, bin_width)

        solution.n_iter[signal] = n_checked
        solution.converged[signal] = done
        for mode in range(n_modes):
            rank, frequency = rank_mode(modes[CENTRE], mode, scale)
            solution.frequencies[signal, rank] = frequency
            spectrum = solution.spectra[signal, rank]
            _write_spectrum(panels, n_slots, mode, tables.to_halves, cosines[signal], spectrum)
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


@subroutine
def _share_power(
    cosines: np.ndarray, peak: float, tree: np.ndarray, n_roots: int, from_halves: np.ndarray
) -> None:
    """Fill `tree` with the power of a spectrum, divided by its peak."""
    n_leaves, n_nodes = len(tree) // 2, tree.shape[1]
    for leaf in range(n_leaves):
        for node in range(n_nodes):
            j = leaf * PANEL_NODES + node
            scaled = cosines[j] / peak if j < len(cosines) else 0.0
            tree[n_leaves + leaf, node] = scaled * scaled
    for panel in range(n_leaves - 1, n_roots - 1, -1):
        kind = _kind(2 * panel, n_leaves)
        for node in range(n_nodes):
            power = tree.dtype.type(0)
            for j in range(n_nodes):
                power += from_halves[kind, 0, node, j] * tree[2 * panel, j]
                power += from_halves[kind, 1, node, j] * tree[2 * panel + 1, j]
            tree[panel, node] = power


@subroutine
def _place_nodes(panels: Panels, n_slots: int, positions: np.ndarray, bin_width: float) -> None:
    """Give each slot the frequencies of its panel's nodes, and their powers from the tree."""
    by_slot, slots, tree = panels.by_slot, panels.slots, panels.tree
    n_leaves = len(tree) // 2
    for slot in range(n_slots):
        panel = slots[slot]
        kind, leaf, n_bins = _kind(panel, n_leaves), panel, PANEL_NODES
        while leaf < n_leaves:
            leaf, n_bins = 2 * leaf, 2 * n_bins
        # A leaf's edge is half a bin below its first node.
        edge = (leaf - n_leaves) * PANEL_NODES - 0.5
        for node in range(tree.shape[1]):
            by_slot[FREQUENCY, slot, node] = (edge + positions[kind, node] * n_bins) * bin_width
            by_slot[POWER, slot, node] = tree[panel, node]


@subroutine
def _is_resolved(
    by_slot: np.ndarray, slot: int, modes: np.ndarray, total: float, last_terms: np.ndarray, tolerance: float
) -> bool:
    """Whether a slot's polynomials give every mode's gain, and its energy however faint, to `tolerance`."""
    for mode in range(modes.shape[1]):
        gain_terms = square_terms = power = by_slot.dtype.type(0)
        for node in range(len(last_terms)):
            gain = by_slot[FIRST_MODE + mode, slot, node]
            term = gain * last_terms[node]
            gain_terms += term
            square_terms += term * gain
            power += by_slot[POWER, slot, node]
        energy_error = square_terms * power / (modes[ENERGY, mode] + EMPTY_ENERGY * total)
        if not (abs(gain_terms) <= tolerance and abs(energy_error) <= tolerance):
            return False
    return True


@subroutine
def _split(panels: Panels, slot: int, new_slot: int, to_halves: np.ndarray) -> None:
    """Interpolate a slot's gains to its panel's halves. The upper takes `new_slot`."""
    by_slot, slots, spare = panels.by_slot, panels.slots, panels.checkpoint[0]
    panel = slots[slot]
    slots[slot], slots[new_slot] = 2 * panel, 2 * panel + 1
    table = to_halves[_kind(2 * panel, len(panels.tree) // 2)]
    for row in range(RESIDUAL, len(by_slot)):
        for node in range(by_slot.shape[2]):
            spare[node] = by_slot[row, slot, node]
        _interpolate_halves(spare, table, by_slot[row, slot], by_slot[row, new_slot])


@subroutine
def _write_spectrum(
    panels: Panels, n_slots: int, mode: int, to_halves: np.ndarray, cosines: np.ndarray, spectrum: np.ndarray
) -> None:
    """Interpolate a mode's gains down the tree to every bin, and apply them to `cosines`."""
    gains, slots, tree = panels.by_slot[FIRST_MODE + mode], panels.slots, panels.tree
    n_leaves = len(tree) // 2
    for slot in range(n_slots):
        first, stop = slots[slot], slots[slot] + 1
        for node in range(tree.shape[1]):
            tree[first, node] = gains[slot, node]
        while first < n_leaves:
            table = to_halves[_kind(2 * first, n_leaves)]
            for panel in range(first, stop):
                _interpolate_halves(tree[panel], table, tree[2 * panel], tree[2 * panel + 1])
            first, stop = 2 * first, 2 * stop
    for leaf in range(n_leaves):
        first_bin = leaf * PANEL_NODES
        for node in range(min(PANEL_NODES, len(cosines) - first_bin)):
            spectrum[first_bin + node] = tree[n_leaves + leaf, node] * cosines[first_bin + node]


@subroutine
def _kind(panel: int, n_leaves: int) -> int:
    return 1 if panel < n_leaves else 0


@subroutine
def _interpolate_halves(values: np.ndarray, table: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    """From the values at a panel's nodes to those at its halves' nodes."""
    for node in range(len(lower)):
        in_lower = in_upper = values.dtype.type(0)
        for j in range(len(lower)):
            in_lower += table[0, node, j] * values[j]
            in_upper += table[1, node, j] * values[j]
        lower[node], upper[node] = in_lower, in_upper
