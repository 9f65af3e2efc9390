"""Causal VMD: each row's modes come from the window that ends at that row."""

from functools import lru_cache

import numpy as np

from ..checks import check_integer
from .compiling import compiled
from .threads import for_each_chunk
from .vmd_iteration import Settings
from .vmd_solver import check_settings, chunk_size, inverse_dct, solve, uniform_centres

MAX_WINDOW = 1_000_000

# Up to here, summing cosines for the kept samples beats a whole inverse transform.
_MAX_SUMMED_SAMPLES = 48
_MAX_SUMMED_LENGTH = 4096


def trailing_modes(
    x: np.ndarray,
    ends: np.ndarray,
    window_length: int,
    n_modes: int,
    keep: int,
    alpha: float = 2000.0,
    max_iter: int = 100,
    tol: float = 1e-5,
) -> np.ndarray:
    """The newest samples of the modes of trailing windows.

    Each window is decomposed on its own, as `vmd` would in float32, so its result depends on no
    other row and no other window.

    Parameters
    ----------
    x : ndarray of shape (row, variable)
        Finite values. Only the rows inside the windows are read.
    ends : ndarray of int
        The last row of each window. Rows before the first repeat the first.
    keep : int
        How many of each mode's newest samples to return, at most `window_length`.
    n_modes, alpha, max_iter, tol
        As in `vmd`.

    Returns
    -------
    ndarray of float32, of shape (end, variable, mode, keep)
        Modes by rising centre frequency.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.sin(np.arange(200.0) / 5)[:, None]
    >>> trailing_modes(x, np.array([150, 199]), window_length=96, n_modes=3, keep=4).shape
    (2, 1, 3, 4)
    """
    check_settings(n_modes, alpha, tol, max_iter)
    check_integer("window_length", window_length, 1, MAX_WINDOW)
    check_integer("keep", keep, 1, window_length)
    x, ends = np.asarray(x), np.asarray(ends)
    if x.ndim != 2 or ends.ndim != 1:
        raise ValueError(f"x must have two axes and ends one, not the shapes {x.shape} and {ends.shape}.")
    if len(ends) and not (ends.dtype.kind in "iu" and ends.min() >= 0 and ends.max() < len(x)):
        raise ValueError(f"ends must be row numbers from 0 to {len(x) - 1}.")

    n_variables = x.shape[1]
    centres = uniform_centres(n_modes)
    settings = Settings(alpha, tol, max_iter)
    lags = np.arange(1 - window_length, 1)
    summed = keep <= _MAX_SUMMED_SAMPLES and window_length <= _MAX_SUMMED_LENGTH
    basis = _newest_cosines(window_length, keep) if summed else None
    modes = np.empty((len(ends), n_variables, n_modes, keep), np.float32)

    def decompose(chunk: slice) -> None:
        rows = np.maximum(ends[chunk, None].astype(np.int64) + lags, 0)
        windows = x[rows].transpose(0, 2, 1).reshape(-1, window_length)
        if not np.isfinite(windows).all():
            row = rows[~np.isfinite(x[rows]).all(axis=2)].min()
            raise ValueError(f"Row {row} of x is NaN or infinite. Fill gaps before decomposing.")
        spectra = solve(windows, centres, settings, np.float32).spectra.reshape(-1, window_length)
        newest = modes[chunk].reshape(-1, keep)
        if basis is None:
            newest[:] = inverse_dct(spectra)[:, -keep:]
        else:
            _sum_cosines(spectra, basis, newest)

    ends_per_chunk = chunk_size(window_length, n_modes, max_iter) // max(1, n_variables)
    for_each_chunk(decompose, len(ends), max(1, ends_per_chunk))
    return modes


@lru_cache(maxsize=8)
def _newest_cosines(length: int, keep: int) -> np.ndarray:
    """What each bin adds to each of the last `keep` samples, as [sample, bin]."""
    rows = [
        inverse_dct(np.eye(min(64, length - j), length, j))[:, -keep:].copy() for j in range(0, length, 64)
    ]
    return np.ascontiguousarray(np.concatenate(rows).T, np.float32)


# A BLAS product would round differently for different numbers of rows, and so depend on the chunking.
@compiled(fastmath={"reassoc", "contract", "nsz"})
def _sum_cosines(spectra: np.ndarray, basis: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(spectra)):
        for sample in range(len(basis)):
            total = np.float32(0)
            for j in range(basis.shape[1]):
                total += spectra[row, j] * basis[sample, j]
            out[row, sample] = total
