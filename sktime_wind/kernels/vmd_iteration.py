"""The iteration of variational mode decomposition, and the solver that runs it on every bin.

VMD mirrors a signal before its Fourier transform, which makes that transform a DCT-II times a fixed phase.
Every update multiplies by a real filter, so a mode is the signal's cosine spectrum times a real gain. The
signal enters only through its power, which weighs the gains when a mode's centre is found.

`work` has a column for each frequency at which the gains are followed, which is called a node. Frequencies
are multiplied by `scale`, which is √alpha, so the filter is 1 / (1 + offset²). Where the nodes are the bins,
the gains can be multiplied by the spectrum from the start, and then need no weights.

The compiler vectorises the loops over nodes. They count up from zero, so that it knows no index is negative.
"""

from typing import NamedTuple

import numpy as np

from .compiling import compiled, subroutine

# The rows of `work`. RESIDUAL is one minus the modes' gains, plus MULTIPLIER (which is the gain of -λ/2).
FREQUENCY, POWER, RESIDUAL, MULTIPLIER, FIRST_MODE = range(5)
# The rows of `modes`, which has a column for each mode.
CENTRE, ENERGY, CHECKED_CENTRE = range(3)

# Shares of the signal's energy. A faint mode does not hold up convergence; an empty one has no centre.
FAINT_ENERGY = 1e-12
EMPTY_ENERGY = 1e-24


class Settings(NamedTuple):
    """The arguments of `vmd` that the iteration needs."""

    alpha: float
    tol: float
    max_iter: int
    tau: float = 0.0
    dc: bool = False


class Solution(NamedTuple):
    """Each signal's modes as cosine spectra, by rising centre frequency."""

    spectra: np.ndarray
    frequencies: np.ndarray
    n_iter: np.ndarray
    converged: np.ndarray


@compiled(error_model="numpy", no_cfunc_wrapper=True)
def solve_on_bins(
    cosines: np.ndarray,
    centres: np.ndarray,
    settings: Settings,
    work: np.ndarray,
    modes: np.ndarray,
    solution: Solution,
) -> None:
    """Fill `solution`. The columns of `work` beyond the last bin hold zeros, and add nothing."""
    length, n_nodes = cosines.shape[1], work.shape[1]
    scale = np.sqrt(settings.alpha)
    for node in range(n_nodes):
        work[FREQUENCY, node] = node * (0.5 * scale / length)
    for signal in range(len(cosines)):
        peak, total = peak_and_energy(cosines[signal])
        reset(work, n_nodes, modes, centres, scale)
        for node in range(n_nodes):
            work[RESIDUAL, node] = cosines[signal, node] / peak if node < length else 0.0

        done, iteration = False, 0
        while iteration < settings.max_iter and not done:
            done = iterate(work, None, n_nodes, modes, total, settings)
            iteration += 1

        solution.n_iter[signal] = iteration
        solution.converged[signal] = done
        for mode in range(modes.shape[1]):
            rank, frequency = rank_mode(modes[CENTRE], mode, scale)
            solution.frequencies[signal, rank] = frequency
            spectrum = solution.spectra[signal, rank]
            for j in range(length):
                spectrum[j] = work[FIRST_MODE + mode, j] * peak


@subroutine
def peak_and_energy(cosines: np.ndarray) -> tuple[float, float]:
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
def reset(work: np.ndarray, n_nodes: int, modes: np.ndarray, centres: np.ndarray, scale: float) -> None:
    """Empty the modes, and put their centres at `centres`."""
    for row in range(RESIDUAL, len(work)):
        for node in range(n_nodes):
            work[row, node] = row == RESIDUAL
        if row >= FIRST_MODE:
            modes[CENTRE, row - FIRST_MODE] = centres[row - FIRST_MODE] * scale


@subroutine
def iterate(
    work: np.ndarray,
    powers: np.ndarray | None,
    n_nodes: int,
    modes: np.ndarray,
    total: float,
    settings: Settings,
) -> bool:
    """Refit each mode to what the others leave, and move its centre. Return True on convergence."""
    real, tol, tau = work.dtype.type, settings.tol, settings.tau
    total_change = 0.0
    for mode in range(modes.shape[1]):
        row, centre = FIRST_MODE + mode, modes[CENTRE, mode]
        # Once the modes so far have moved by `tol`, the others cannot make this iteration the last.
        may_be_last = total_change < tol
        energy = moment = change = real(0)
        for node in range(n_nodes):
            offset = work[FREQUENCY, node] - centre
            power = real(1) if powers is None else powers[node]
            old = work[row, node]
            available = work[RESIDUAL, node] + old
            new = available / (real(1) + offset * offset)
            work[row, node] = new
            work[RESIDUAL, node] = available - new
            mode_power = new * new * power
            energy += mode_power
            moment += mode_power * offset
            if may_be_last:
                change += (new - old) * (new - old) * power
        modes[ENERGY, mode] = energy = abs(energy)
        if energy > EMPTY_ENERGY * total and not (settings.dc and mode == 0):
            # As a shift, so that modes that meet on one bin tie exactly, and keep their order.
            modes[CENTRE, mode] += moment / energy
        if may_be_last:
            total_change += abs(change) / (energy + FAINT_ENERGY * total)

    if tau > 0:
        for node in range(n_nodes):
            ascent = real(tau / 2) * (work[RESIDUAL, node] - work[MULTIPLIER, node])
            work[MULTIPLIER, node] += ascent
            work[RESIDUAL, node] += ascent
    return total_change < tol


@subroutine
def rank_mode(centres: np.ndarray, mode: int, scale: float) -> tuple[int, float]:
    """A mode's place by rising centre, and that centre in cycles a sample. Ties keep their order."""
    rank = 0
    for other in range(len(centres)):
        rank += (centres[other] < centres[mode]) | ((centres[other] == centres[mode]) & (other < mode))
    return rank, centres[mode] / scale if centres[mode] > 0 else 0.0
