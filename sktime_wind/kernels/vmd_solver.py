"""The iteration of variational mode decomposition, on cosine spectra.

VMD mirrors a signal before its Fourier transform, which makes that transform a DCT-II times a fixed
phase. Every update multiplies by a real filter, so the phase never matters: the iteration runs on n real
numbers a mode instead of 2n complex ones, and keeps no past iterate.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.fft import dct, idct

from ..checks import check_integer, check_real
from .compiling import compiled

MAX_MODES = 1_000

_LINE_BYTES = 64
# Bins that every mode visits in turn, so that what the modes share stays in the first-level cache.
_BLOCK = 1024
# Shares of the signal's energy. A faint mode does not hold up convergence; an empty one has no centre.
_FAINT = 1e-12
_EMPTY = 1e-24
# A chunk is a few milliseconds of work, in a few megabytes.
_CHUNK_UPDATES = 2**25
_CHUNK_VALUES = 2**19


class Settings(NamedTuple):
    """What the iteration needs besides the signals."""

    start: np.ndarray
    alpha: float
    tol: float
    max_iter: int
    tau: float = 0.0
    dc: bool = False

    def chunk_size(self, length: int) -> int:
        """How many signals of `length` to solve in one call."""
        values = length * len(self.start)
        return max(1, min(_CHUNK_VALUES // values, _CHUNK_UPDATES // (values * self.max_iter)))


class Solution(NamedTuple):
    """Each signal's modes as cosine spectra, by rising centre frequency."""

    spectra: np.ndarray
    frequencies: np.ndarray
    n_iter: np.ndarray
    converged: np.ndarray


def check_settings(n_modes: int, alpha: float, tol: float, max_iter: int) -> None:
    """Refuse settings of the wrong type or range."""
    check_integer("n_modes", n_modes, 1, MAX_MODES)
    check_real("alpha", alpha, 0, 1e30, strict=True)
    check_real("tol", tol, 0)
    check_integer("max_iter", max_iter, 1, 10**9)


def uniform_start(n_modes: int) -> np.ndarray:
    """Centre frequencies spread evenly from zero towards the Nyquist frequency."""
    return np.arange(n_modes) * (0.5 / n_modes)


def solve(signals: np.ndarray, settings: Settings, dtype: type) -> Solution:
    """Decompose the rows of `signals`, iterating in the precision of `dtype`."""
    count, length = signals.shape
    n_modes = len(settings.start)
    solution = Solution(
        np.empty((count, n_modes, length), dtype),
        np.empty((count, n_modes)),
        np.empty(count, np.int64),
        np.empty(count, np.bool_),
    )
    _solve_each(
        np.ascontiguousarray(dct(signals.astype(np.float64, copy=False), norm="forward", workers=1)),
        settings.start,
        float(settings.alpha),
        float(settings.tol),
        int(settings.max_iter),
        float(settings.tau),
        bool(settings.dc),
        _aligned_rows(n_modes + 3, length, dtype),
        np.empty((4, n_modes)),
        *solution,
    )
    return solution


def synthesise(spectra: np.ndarray) -> np.ndarray:
    """The signals of cosine spectra, which are overwritten."""
    length = spectra.shape[-1]
    # The authors' code, and vmdpy after it, fills the mirrored signal's empty Nyquist bin from its
    # neighbour. The ripple is tiny, but without it the modes would differ from everyone else's.
    ripple = spectra[..., -1:] * float(np.cos(np.pi / (2 * length)) if length > 1 else 0)
    signals = idct(spectra, norm="forward", overwrite_x=True, workers=1)
    signals[..., 0::2] -= ripple
    signals[..., 1::2] += ripple
    return signals


def _aligned_rows(n_rows: int, length: int, dtype: type) -> np.ndarray:
    """Zeroed rows of whole cache lines: vector loads never straddle two, and loops end on a whole one."""
    row_bytes = -(-length * np.dtype(dtype).itemsize // _LINE_BYTES) * _LINE_BYTES
    memory = np.zeros(n_rows * row_bytes + _LINE_BYTES, np.uint8)
    first = -memory.__array_interface__["data"][0] % _LINE_BYTES
    return memory[first : first + n_rows * row_bytes].view(dtype).reshape(n_rows, -1)


@njit(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
def _filter_mode(
    work: np.ndarray, mode: int, centre: float, first: int, last: int
) -> tuple[float, float, float]:
    """Refit one mode to what the others leave: its energy, moment about `centre` and squared change."""
    real = work.dtype.type
    frequency, rest, spectrum = work[0], work[1], work[3 + mode]
    energy = moment = change = real(0)
    for j in range(np.uint64(first), np.uint64(last)):
        offset = frequency[j] - real(centre)
        old = spectrum[j]
        available = rest[j] + old
        new = available / (real(1) + offset * offset)
        spectrum[j] = new
        rest[j] = available - new
        energy += new * new
        moment += new * new * offset
        change += (new - old) * (new - old)
    return energy, moment, change


@compiled(error_model="numpy")
def _solve_each(
    cosines: np.ndarray,
    start: np.ndarray,
    alpha: float,
    tol: float,
    max_iter: int,
    tau: float,
    dc: bool,
    work: np.ndarray,
    state: np.ndarray,
    spectra: np.ndarray,
    frequencies: np.ndarray,
    n_iter: np.ndarray,
    converged: np.ndarray,
) -> None:
    real = work.dtype.type
    n_modes, length, width = len(start), cosines.shape[1], work.shape[1]
    # Frequencies are in units of a filter's half-width, so the filter is 1 / (1 + offset²).
    unit = np.sqrt(alpha)
    frequency, rest, multiplier = work[0], work[1], work[2]
    centres, energies, moments, changes = state[0], state[1], state[2], state[3]
    for j in range(length):
        frequency[j] = j * (0.5 * unit / length)

    for signal in range(len(cosines)):
        # A peak of one makes the result independent of the units, and keeps squares within float32.
        peak = 1e-300
        for j in range(length):
            peak = max(peak, abs(cosines[signal, j]))
        total = 1e-200
        for j in range(length):
            scaled = cosines[signal, j] / peak
            rest[j] = scaled
            total += scaled * scaled
        for row in range(2, 3 + n_modes):
            for j in range(length):
                work[row, j] = 0
        for mode in range(n_modes):
            centres[mode] = real(start[mode] * unit)
            energies[mode] = moments[mode] = changes[mode] = 0

        done, iteration = False, 0
        while iteration < max_iter and not done:
            for first in range(0, width, _BLOCK):
                last = min(first + _BLOCK, width)
                for mode in range(n_modes):
                    energy, moment, change = _filter_mode(work, mode, centres[mode], first, last)
                    energies[mode] += energy
                    moments[mode] += moment
                    changes[mode] += change
                if tau > 0:
                    # `rest` is the signal less the modes, plus `multiplier` (which is -λ/2).
                    for j in range(np.uint64(first), np.uint64(last)):
                        ascent = real(tau / 2) * (rest[j] - multiplier[j])
                        multiplier[j] += ascent
                        rest[j] += ascent
            movement = 0.0
            for mode in range(n_modes):
                if energies[mode] > _EMPTY * total and not (dc and mode == 0):
                    centres[mode] = real(centres[mode] + moments[mode] / energies[mode])
                movement += changes[mode] / (energies[mode] + _FAINT * total)
                energies[mode] = moments[mode] = changes[mode] = 0
            done, iteration = movement < tol, iteration + 1

        n_iter[signal], converged[signal] = iteration, done
        for mode in range(n_modes):
            rank = 0
            for other in range(n_modes):
                rank += centres[other] < centres[mode] or (centres[other] == centres[mode] and other < mode)
            frequencies[signal, rank] = max(centres[mode] / unit, 0.0)
            for j in range(length):
                spectra[signal, rank, j] = work[3 + mode, j] * peak
