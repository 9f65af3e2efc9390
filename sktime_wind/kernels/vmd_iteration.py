"""The steps of variational mode decomposition that are the same on bins and on panels.

VMD mirrors a signal before its Fourier transform, which makes that transform a DCT-II times a fixed phase.
Every update multiplies by a real filter, so a mode is the signal's cosine spectrum times a real gain. The
signal enters only through its power, which weighs the gains when a mode's centre is found.

`work` has a column for each frequency at which the gains are followed, which is called a node. Frequencies
are in units of a filter's half-width, so the filter is 1 / (1 + offset²). Where the nodes are the bins,
the gains can be multiplied by the spectrum from the start, and then need no weights.

The compiler vectorises the loops over nodes. They count up from zero, so that it knows no index is negative.
"""

import numpy as np

from .compiling import subroutine

# The rows of `work`. REST is one less the modes' gains, plus MULTIPLIER (which is the gain of -λ/2).
FREQUENCY, POWER, REST, MULTIPLIER, FIRST_MODE = range(5)
# The rows of `modes`, which has a column for each mode.
CENTRE, ENERGY, CHECKED_CENTRE = range(3)

# Shares of the signal's energy. A faint mode does not hold up convergence; an empty one has no centre.
FAINT = 1e-12
EMPTY = 1e-24


@subroutine
def measure(cosines: np.ndarray) -> tuple[float, float]:
    """A spectrum's peak, and its energy once divided by that peak."""
    # A peak of one makes the result independent of the units, and keeps squares within float32.
    peak = 1e-300
    for j in range(len(cosines)):
        if abs(cosines[j]) > peak:
            peak = abs(cosines[j])
    total = 1e-200
    for j in range(len(cosines)):
        scaled = cosines[j] / peak
        total += scaled * scaled
    return peak, total


@subroutine
def reset(work: np.ndarray, n_nodes: int, modes: np.ndarray, start: np.ndarray, unit: float) -> None:
    """Empty the modes, and put their centres at `start`."""
    for row in range(REST, len(work)):
        for node in range(n_nodes):
            work[row, node] = row == REST
        if row >= FIRST_MODE:
            modes[CENTRE, row - FIRST_MODE] = start[row - FIRST_MODE] * unit


@subroutine
def iterate(
    work: np.ndarray,
    powers: np.ndarray | None,
    n_nodes: int,
    modes: np.ndarray,
    total: float,
    tol: float,
    tau: float,
    dc: bool,
) -> bool:
    """Refit each mode to what the others leave, and move its centre. Whether the modes have converged."""
    real = work.dtype.type
    movement = 0.0
    for mode in range(modes.shape[1]):
        row, centre = FIRST_MODE + mode, modes[CENTRE, mode]
        # Once the modes so far have moved by `tol`, the others cannot make this iteration the last.
        may_be_last = movement < tol
        energy = moment = change = real(0)
        for node in range(n_nodes):
            offset = work[FREQUENCY, node] - centre
            power = real(1) if powers is None else powers[node]
            old = work[row, node]
            available = work[REST, node] + old
            new = available / (real(1) + offset * offset)
            work[row, node] = new
            work[REST, node] = available - new
            mode_power = new * new * power
            energy += mode_power
            moment += mode_power * offset
            if may_be_last:
                change += (new - old) * (new - old) * power
        modes[ENERGY, mode] = energy = abs(energy)
        if energy > EMPTY * total and not (dc and mode == 0):
            # As a shift, so that modes that meet on one bin tie exactly, and keep their order.
            modes[CENTRE, mode] += moment / energy
        if may_be_last:
            movement += abs(change) / (energy + FAINT * total)

    if tau > 0:
        for node in range(n_nodes):
            ascent = real(tau / 2) * (work[REST, node] - work[MULTIPLIER, node])
            work[MULTIPLIER, node] += ascent
            work[REST, node] += ascent
    return movement < tol


@subroutine
def rank_mode(centres: np.ndarray, mode: int, unit: float) -> tuple[int, float]:
    """A mode's place by rising centre, and that centre in cycles a sample. Ties keep their order."""
    rank = 0
    for other in range(len(centres)):
        rank += (centres[other] < centres[mode]) | ((centres[other] == centres[mode]) & (other < mode))
    return rank, centres[mode] / unit if centres[mode] > 0 else 0.0
