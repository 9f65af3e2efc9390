"""Variational mode decomposition of whole signals."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import check_choice, check_integer, check_real
from .threads import for_each_chunk
from .vmd_iteration import Settings
from .vmd_solver import check_settings, chunk_size, inverse_dct, solve, uniform_centres

# A longer step overshoots by more than it corrects, and the modes grow without bound.
MAX_TAU = 4


class VMDResult(NamedTuple):
    """What `vmd` returns for signals of shape (..., n).

    Attributes
    ----------
    modes : ndarray of shape (..., n_modes, n)
        By rising centre frequency.
    frequencies : ndarray of shape (..., n_modes)
        Centre frequencies in cycles a sample, from 0 to 0.5.
    residual : ndarray of shape (..., n)
        The signal less the sum of its modes.
    converged : ndarray of bool, of shape (...)
        Whether the change fell below `tol`. Never true at ``tol=0``.
    n_iter : ndarray of int, of shape (...)
        Iterations run.
    """

    modes: np.ndarray
    frequencies: np.ndarray
    residual: np.ndarray
    converged: np.ndarray
    n_iter: np.ndarray


def vmd(
    x: ArrayLike,
    n_modes: int,
    alpha: float = 2000.0,
    tau: float = 0.0,
    tol: float = 1e-7,
    max_iter: int = 2000,
    *,
    dc: bool = False,
    init: str = "uniform",
    random_state: int | None = None,
) -> VMDResult:
    """Split signals into narrow-band modes (Dragomiretskiy and Zosso, 2014).

    Every sample of a mode depends on the whole signal, later samples included. For the inputs of a
    forecaster use `VMDDecomposer`, which is causal.

    Parameters
    ----------
    x : array_like of shape (..., n)
        Finite signals with time on the last axis, each decomposed on its own. float32 is kept, which
        is faster at ``tau=0``; any other type becomes float64.
    n_modes : int
        Modes for each signal, at most 1,000.
    alpha : float, default 2000
        Narrowness of the modes. A mode's filter is ``1 / (1 + alpha * (f - centre)**2)``, as in vmdpy.
    tau : float from 0 to 4, default 0
        Step of the dual ascent, which drives the residual to zero. At 0, noise stays in the residual.
    tol : float, default 1e-7
        Stop when the modes' squared changes, each as a share of its mode's energy, sum to less.
        It does not depend on the units of `x`. 0 runs all `max_iter` iterations.
    max_iter : int, default 2000
        The most iterations to run.
    dc : bool, default False
        Hold the first mode's centre at frequency zero.
    init : {"uniform", "zero", "random"}, default "uniform"
        Where the centres start: evenly spread, all at zero, or log-uniformly from ``1 / n`` to 0.5.
    random_state : int, optional
        Seed for ``init="random"``. All signals share the draw.

    Returns
    -------
    VMDResult
        With `modes`, `frequencies`, `residual`, `converged` and `n_iter`.

    Warns
    -----
    RuntimeWarning
        If `tol` is above 0 and a signal has not converged.

    Examples
    --------
    >>> import numpy as np
    >>> from sktime_wind import vmd
    >>> t = np.arange(1000)
    >>> result = vmd(np.cos(2 * np.pi * 0.02 * t) + np.cos(2 * np.pi * 0.2 * t), n_modes=2)
    >>> result.modes.shape
    (2, 1000)
    >>> result.frequencies.round(2).tolist()
    [0.02, 0.2]
    """
    check_settings(n_modes, alpha, tol, max_iter)
    check_real("tau", tau, 0, MAX_TAU)
    check_choice("dc", dc, (False, True))
    signals = _as_signals(x)
    *batch, length = signals.shape
    centres = _initial_centres(init, n_modes, length, random_state)
    if dc:
        centres[0] = 0
    settings = Settings(alpha, tol, max_iter, tau, dc)

    signals = signals.reshape(-1, length)
    count = len(signals)
    dtype = np.float32 if signals.dtype == np.float32 else np.float64
    modes = np.empty((count, n_modes, length), dtype)
    residual = np.empty((count, length), dtype)
    frequencies = np.empty((count, n_modes))
    converged = np.empty(count, np.bool_)
    n_iter = np.empty(count, np.int64)

    # The dual ascent needs finer panels than float32 can check.
    precision = np.float64 if tau > 0 else dtype

    def decompose(chunk: slice) -> None:
        solution = solve(signals[chunk], centres, settings, precision)
        spectra, frequencies[chunk], n_iter[chunk], converged[chunk] = solution
        modes[chunk] = inverse_dct(spectra)
        residual[chunk] = signals[chunk] - modes[chunk].sum(axis=1)

    for_each_chunk(decompose, count, chunk_size(length, n_modes, max_iter))
    if tol > 0 and not converged.all():
        warnings.warn(
            f"VMD did not converge in {max_iter} iterations for {count - converged.sum()} of {count} "
            "signals. Raise max_iter or tol, or set tol=0 to run a fixed number of iterations.",
            RuntimeWarning,
            stacklevel=2,
        )
    parts = modes, frequencies, residual, converged, n_iter
    return VMDResult(*(part.reshape((*batch, *part.shape[1:])) for part in parts))


def _as_signals(x: ArrayLike) -> np.ndarray:
    if hasattr(x, "columns"):
        raise TypeError(
            "vmd runs along the last axis, which in a table is not time. "
            "Pass table.to_numpy().T, or use VMDDecomposer."
        )
    signals = np.asarray(x)
    if signals.dtype.kind not in "biuf":
        raise TypeError(f"x must hold real numbers, not {signals.dtype}.")
    if signals.ndim == 0 or signals.shape[-1] == 0:
        raise ValueError(f"x needs at least one sample on its last axis, but has the shape {signals.shape}.")
    usable = np.isfinite(signals) & ~np.ma.getmask(x)
    if not usable.all():
        first = ", ".join(map(str, np.unravel_index(usable.argmin(), usable.shape)))
        raise ValueError(
            f"x[{first}] is NaN, infinite or masked. Fill the gaps first, or use VMDDecomposer, "
            "which accepts them."
        )
    return signals


def _initial_centres(init: str, n_modes: int, length: int, random_state: int | None) -> np.ndarray:
    check_choice("init", init, ("uniform", "zero", "random"))
    if random_state is not None:
        check_integer("random_state", random_state, 0)
    if init == "random":
        lowest = min(1 / length, 0.5)
        return np.sort(lowest * (0.5 / lowest) ** np.random.default_rng(random_state).random(n_modes))
    return uniform_centres(n_modes) if init == "uniform" else np.zeros(n_modes)
