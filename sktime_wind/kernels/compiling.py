"""Compiling with numba, and arrays aligned for the vector instructions that it emits."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

_CACHE_LINE_BYTES = 64
_SOURCES_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(**options: Any) -> Callable[[Callable], Any]:
    """`numba.njit` that releases the GIL, and caches on disk where it can."""

    def decorate(function: Callable) -> Any:
        # numba files its cache under this name, and would not notice a change to a subroutine's file.
        function.__qualname__ += f"_{_SOURCES_CHECKSUM:08x}"
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # neither the package's folder nor the user's can be written
            return njit(nogil=True, **options)(function)

    return decorate


def subroutine(function: Callable) -> Any:
    """`numba.njit` for a function that only compiled code calls. Without wrappers it compiles faster."""
    no_wrappers: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # A loop that sums is vectorised only if the compiler may reorder the sum.
    return njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"}, **no_wrappers)(function)


def aligned_rows(n_rows: int, length: int, dtype: type) -> np.ndarray:
    """Like `np.empty`, but starting on a cache line, so that no vector load straddles two."""
    size = n_rows * length * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray((n_rows, length), dtype, memory, -memory.ctypes.data % _CACHE_LINE_BYTES)
