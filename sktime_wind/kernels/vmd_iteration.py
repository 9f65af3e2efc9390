"""One iteration of variational mode decomposition, on gains.

VMD mirrors a signal before its Fourier transform, which makes that transform a DCT-II times a fixed phase.
Every update multiplies by a real filter, so a mode is the signal's cosine spectrum times a real gain. The
signal enters only through its power, which weighs the gains when a mode's centre is found.

`work` has a column for each frequency at which the gains are followed, which is called a node. Frequencies
are in units of a filter's half-width, so the filter is 1 / (1 + offset²).
"""

import numpy as np

from .compiling import subroutine
from .vectors import lanes, load, repeat, store, sum_lanes

# The rows of `work`. REST is one less the modes' gains, plus MULTIPLIER (which is the gain of -λ/2).
FREQUENCY, POWER, REST, MULTIPLIER, FIRST_MODE = range(5)
# The rows of `modes`, which has a column for each mode.
CENTRE, ENERGY, CHECKED_CENTRE = range(3)

# Shares of the signal's energy. A faint mode does not hold up convergence; an empty one has no centre.
FAINT = 1e-12
EMPTY = 1e-24


@subroutine
def iterate(
    work: np.ndarray, n_nodes: int, modes: np.ndarray, total: float, tol: float, tau: float, dc: bool
) -> bool:
    """Refit each mode to what the others leave, and move its centre. Whether the modes have converged."""
    zero, one = repeat(work, 0), repeat(work, 1)
    movement = 0.0
    for mode in range(modes.shape[1]):
        row, centre = FIRST_MODE + mode, repeat(work, modes[CENTRE, mode])
        # Once the modes so far have moved by `tol`, the others cannot make this iteration the last.
        may_be_last = movement < tol
        energies = moments = changes = zero
        for node in range(0, n_nodes, lanes(work)):
            offset, power = load(work, FREQUENCY, node) - centre, load(work, POWER, node)
            old = load(work, row, node)
            available = load(work, REST, node) + old
            new = available / (one + offset * offset)
            store(work, row, node, new)
            store(work, REST, node, available - new)
            mode_power = new * new * power
            energies += mode_power
            moments += mode_power * offset
            if may_be_last:
                changes += (new - old) * (new - old) * power
        modes[ENERGY, mode] = energy = abs(sum_lanes(energies))
        if energy > EMPTY * total and not (dc and mode == 0):
            # As a shift, so that modes that meet on one bin tie exactly, and keep their order.
            modes[CENTRE, mode] += sum_lanes(moments) / energy
        if may_be_last:
            movement += abs(sum_lanes(changes)) / (energy + FAINT * total)

    if tau > 0:
        for node in range(0, n_nodes, lanes(work)):
            rest, multiplier = load(work, REST, node), load(work, MULTIPLIER, node)
            ascent = repeat(work, tau / 2) * (rest - multiplier)
            store(work, MULTIPLIER, node, multiplier + ascent)
            store(work, REST, node, rest + ascent)
    return movement < tol
