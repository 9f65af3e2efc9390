"""Arrays that suit the vector instructions into which numba compiles a loop."""

import numpy as np

_LINE_BYTES = 64


def aligned_rows(n_rows: int, length: int, dtype: type) -> np.ndarray:
    """Unfilled rows that start on a cache line, if `length` is whole lines: no load then straddles two."""
    size = n_rows * length * np.dtype(dtype).itemsize
    memory = np.empty(size + _LINE_BYTES, np.uint8)
    return np.ndarray((n_rows, length), dtype, memory, -memory.ctypes.data % _LINE_BYTES)
