"""VMD that iterates on every bin, for signals too short to repay the upkeep of panels."""

import numpy as np

from .compiling import compiled
from .vmd_iteration import CENTRE, FIRST_MODE, FREQUENCY, REST, iterate, measure, rank_mode, reset


@compiled(error_model="numpy", no_cfunc_wrapper=True)
def solve_on_bins(
    cosines: np.ndarray,
    start: np.ndarray,
    unit: float,
    tol: float,
    max_iter: int,
    tau: float,
    dc: bool,
    work: np.ndarray,
    modes: np.ndarray,
    spectra: np.ndarray,
    frequencies: np.ndarray,
    n_iter: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Fill the last four arrays. The columns of `work` beyond the last bin hold zeros, and add nothing."""
    length, n_nodes = cosines.shape[1], work.shape[1]
    for node in range(n_nodes):
        work[FREQUENCY, node] = node * (0.5 * unit / length)
    for signal in range(len(cosines)):
        peak, total = measure(cosines[signal])
        reset(work, n_nodes, modes, start, unit)
        for node in range(n_nodes):
            work[REST, node] = cosines[signal, node] / peak if node < length else 0.0

        done, iteration = False, 0
        while iteration < max_iter and not done:
            done = iterate(work, None, n_nodes, modes, total, tol, tau, dc)
            iteration += 1

        n_iter[signal], converged[signal] = iteration, done
        for mode in range(len(start)):
            rank, frequency = rank_mode(modes[CENTRE], mode, unit)
            frequencies[signal, rank] = frequency
            for j in range(length):
                spectra[signal, rank, j] = work[FIRST_MODE + mode, j] * peak
