"""Threads for kernels that release the GIL.

A pool lives for one call, so a fork inherits none, and callers on different threads share nothing.
numba's own threading layers cannot promise both.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba


def thread_limit() -> int:
    """The usable cores, or fewer where the user or a joblib or Dask worker has set a limit."""
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    cores: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
    return max(1, min([cores, *(int(limit) for limit in limits if limit.isdecimal())]))


def for_each_chunk(work: Callable[[slice], None], n_items: int, chunk_size: int) -> None:
    """Call `work` on consecutive slices of `n_items`, on threads if there are several."""
    chunks = [slice(start, start + chunk_size) for start in range(0, n_items, chunk_size)]
    n_threads = min(len(chunks), thread_limit()) if len(chunks) > 1 else 1
    if n_threads == 1:
        for chunk in chunks:
            work(chunk)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(work, chunks))
