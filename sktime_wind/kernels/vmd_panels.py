"""A spectrum as panels of a few nodes each, so that an iteration's work does not grow with the length.

A mode's gain is a smooth function of frequency, however rough the spectrum is. Over a panel of many bins
it is, to rounding, the polynomial through its values at the panel's Chebyshev nodes. Sharing each bin's
power among those nodes, by the same polynomials, then keeps every sum over the bins. A panel on which this
stops being true is split in halves, down to a leaf, whose nodes are the bins themselves.

Panels are numbered as in a heap: the halves of panel p are 2p and 2p + 1, and the upper half of the numbers
are leaves. `powers` is one row, of the power at each panel's nodes in turn. A panel in use has a slot, which
is a run of columns of `work`, and `slots[slot]` is its number.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from .compiling import subroutine
from .vectors import aligned_rows, lanes, load, repeat, store, sum_lanes
from .vmd_iteration import EMPTY, ENERGY, FIRST_MODE, FREQUENCY, POWER

# An even number of vectors, on any processor.
PANEL_NODES = 32
# In half-widths of a filter. Wider ones would only fail their first check.
_WIDEST_PANEL = 5
# In a first panel. With fewer, checking and splitting cost more than they save.
_FEWEST_LEAVES = 4
# For a polynomial's last terms, which overstate its error. These leave errors of the size of rounding.
_TOLERANCES: dict[type, float] = {np.float32: 3e-6, np.float64: 1e-12}

# The rows of `tables`. Where there is a choice, those for leaves come first.
_POSITIONS = 0  # of the nodes, as shares of a panel's width
_LAST_TERMS = 2  # from values at the nodes to the sum of the last two Chebyshev coefficients
_TO_HALVES = 3  # [half and panel's node, half's node]
_FROM_HALVES = _TO_HALVES + 4 * PANEL_NODES  # [half and half's node, panel's node]


def count_panels(length: int, bin_width: float) -> tuple[int, int]:
    """How many panels first cover `length` bins, and how many leaves they hold."""
    most_bins = min(_WIDEST_PANEL / bin_width, length)
    most_leaves = most_bins / PANEL_NODES
    leaves_in_each = 2 ** math.floor(math.log2(most_leaves)) if most_leaves >= _FEWEST_LEAVES else 1
    n_roots = math.ceil(length / (PANEL_NODES * leaves_in_each))
    return n_roots, n_roots * leaves_in_each


def panel_tolerance(dtype: type, tau: float) -> float:
    """The `tolerance` for `is_resolved`."""
    # The dual ascent makes the gains ring, and their changes are then rougher than the gains themselves.
    return _TOLERANCES[dtype] / (100 if tau > 0 else 1)


@cache
def polynomial_tables(dtype: type) -> np.ndarray:
    """The `tables` that the functions below read."""
    chebyshev, degree = chebpts1(PANEL_NODES), PANEL_NODES - 1
    positions = (np.arange(PANEL_NODES) + 0.5) / PANEL_NODES, (chebyshev + 1) / 2
    to_terms = chebvander(chebyshev, degree).T * (2 / PANEL_NODES)
    to_terms[0] /= 2
    halves = [chebvander(nodes + half - 1, degree) @ to_terms for nodes in positions for half in (0, 1)]
    # An odd and an even term, since a gain that is symmetric about the panel's middle lacks the odd ones.
    rows = np.vstack([*positions, to_terms[-1] + to_terms[-2], *(half.T for half in halves), *halves])
    tables = aligned_rows(len(rows), PANEL_NODES, dtype)
    tables[:] = rows
    return tables


@subroutine
def share_power(cosines: np.ndarray, powers: np.ndarray, n_roots: int, tables: np.ndarray) -> float:
    """Fill `powers` from a spectrum, and return their total."""
    n_bins = powers.shape[1] // 2
    first_leaf = n_bins // PANEL_NODES
    # A peak of one makes the result independent of the units, and keeps squares within float32.
    peak = 1e-300
    for j in range(len(cosines)):
        if abs(cosines[j]) > peak:
            peak = abs(cosines[j])
    total = 1e-200
    for j in range(n_bins):
        scaled = cosines[j] / peak if j < len(cosines) else 0.0
        powers[0, n_bins + j] = scaled * scaled
        total += scaled * scaled
    for panel in range(first_leaf - 1, n_roots - 1, -1):
        table = _FROM_HALVES + 2 * PANEL_NODES * (2 * panel < first_leaf)
        halves = powers[0, 2 * panel * PANEL_NODES : (2 * panel + 2) * PANEL_NODES]
        _multiply(halves, tables, table, powers, np.intp(0), panel)
    return total


@subroutine
def place_nodes(
    work: np.ndarray, slots: np.ndarray, slot: int, powers: np.ndarray, tables: np.ndarray, bin_width: float
) -> None:
    """Give a slot the frequencies and powers of its panel's nodes."""
    panel, first_leaf = slots[slot], len(slots)
    leaf, n_bins = panel, PANEL_NODES
    while leaf < first_leaf:
        leaf, n_bins = 2 * leaf, 2 * n_bins
    # A leaf's edge is half a bin below its first node.
    edge = repeat(work, (leaf - first_leaf) * PANEL_NODES - 0.5)
    for node in range(0, PANEL_NODES, lanes(work)):
        position = load(tables, _POSITIONS + (panel < first_leaf), node)
        frequency = (edge + position * repeat(work, n_bins)) * repeat(work, bin_width)
        store(work, FREQUENCY, slot * PANEL_NODES + node, frequency)
        store(work, POWER, slot * PANEL_NODES + node, load(powers, 0, panel * PANEL_NODES + node))


@subroutine
def is_resolved(
    work: np.ndarray, slot: int, modes: np.ndarray, total: float, tables: np.ndarray, tolerance: float
) -> bool:
    """Whether a slot's polynomials give every mode's gain, and its energy however faint, to `tolerance`."""
    for mode in range(modes.shape[1]):
        gain_terms = square_terms = power = repeat(work, 0)
        for node in range(0, PANEL_NODES, lanes(work)):
            gain = load(work, FIRST_MODE + mode, slot * PANEL_NODES + node)
            term = gain * load(tables, _LAST_TERMS, node)
            gain_terms += term
            square_terms += term * gain
            power += load(work, POWER, slot * PANEL_NODES + node)
        energy_error = sum_lanes(square_terms) * sum_lanes(power) / (modes[ENERGY, mode] + EMPTY * total)
        if not (abs(sum_lanes(gain_terms)) <= tolerance and abs(energy_error) <= tolerance):
            return False
    return True


@subroutine
def split(
    work: np.ndarray,
    first_row: int,
    slots: np.ndarray,
    slot: int,
    new_slot: int,
    tables: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Interpolate a slot's rows, from `first_row` on, to its panel's halves. The upper takes `new_slot`."""
    panel = slots[slot]
    slots[slot], slots[new_slot] = 2 * panel, 2 * panel + 1
    table = _TO_HALVES + 2 * PANEL_NODES * (2 * panel < len(slots))
    values = spare[0, :PANEL_NODES]
    for row in range(first_row, len(work)):
        for node in range(0, PANEL_NODES, lanes(work)):
            store(spare, 0, node, load(work, row, slot * PANEL_NODES + node))
        _multiply(values, tables, table, work, row, slot)
        _multiply(values, tables, table + PANEL_NODES, work, row, new_slot)


@subroutine
def _multiply(
    values: np.ndarray, tables: np.ndarray, table: int, out: np.ndarray, row: int, slot: int
) -> None:
    """Write `values @ tables[table : table + len(values)]` to one slot of one row of `out`."""
    for low in range(0, PANEL_NODES, 2 * lanes(out)):
        high = low + lanes(out)
        # Four sums, so that none waits for its own last addition.
        even_low = even_high = odd_low = odd_high = repeat(out, 0)
        for j in range(0, len(values), 2):
            even, odd = repeat(out, values[j]), repeat(out, values[j + 1])
            even_low += even * load(tables, table + j, low)
            even_high += even * load(tables, table + j, high)
            odd_low += odd * load(tables, table + j + 1, low)
            odd_high += odd * load(tables, table + j + 1, high)
        store(out, row, slot * PANEL_NODES + low, even_low + odd_low)
        store(out, row, slot * PANEL_NODES + high, even_high + odd_high)
