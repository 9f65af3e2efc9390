"""numba's compiler, with its cache on disk where there is a place for one."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

_SOURCES_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(**options: Any) -> Callable[[Callable], Any]:
    """`numba.njit` with these options, releasing the interpreter's lock."""

    def decorate(function: Callable) -> Any:
        # numba files its cache under this name, and would not notice a change to a subroutine's file.
        function.__qualname__ += f"_{_SOURCES_CHECKSUM:08x}"
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # neither the package's folder nor the user's can be written
            return njit(nogil=True, **options)(function)

    return decorate


def subroutine(function: Callable) -> Any:
    """`numba.njit` for a function that only compiled code calls: with no way in from Python to compile."""
    no_wrappers: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # A loop that sums is vectorised only if the compiler may reorder the sum.
    return njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"}, **no_wrappers)(function)
