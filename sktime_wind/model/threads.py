"""How many threads torch computes on, and in which modes.

A small network gains little from torch's threads, and where another program holds a core, each of its
operations waits for the thread that lost it. So work is split between threads that have one core each.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_LOCK = threading.Lock()
_IMPORTED_IN = os.getpid()


@contextmanager
def plain_torch() -> Iterator[None]:
    """Run torch in float32 with ordinary tensors, whatever modes the caller has turned on.

    A forked process takes one thread: it has none of its parent's OpenMP threads, and would wait for them.
    """
    n_threads, is_forked = torch.get_num_threads(), os.getpid() != _IMPORTED_IN
    if is_forked:
        _set_own_threads(1)
    try:
        with (
            torch.inference_mode(False),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    finally:
        if is_forked:
            _set_own_threads(n_threads)


def thread_pool(n_workers: int, threads_each: int = 1) -> ThreadPoolExecutor:
    """Workers in which torch takes `threads_each` threads."""
    return ThreadPoolExecutor(n_workers, initializer=_set_own_threads, initargs=(threads_each,))


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The work on each item, shared among as many cores as torch would take."""
    if (n_workers := min(torch.get_num_threads(), len(items))) <= 1:
        return [work(item) for item in items]
    with thread_pool(n_workers) as pool:
        return list(pool.map(work, items))


def matmul(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`first @ second` by torch. numpy's threads would go on spinning, and slow the networks."""
    dtype = np.result_type(first, second)
    factors = (np.require(own, dtype, ["C_CONTIGUOUS", "WRITEABLE"]) for own in (first, second))
    return torch.matmul(*map(torch.from_numpy, factors)).numpy()


def on_one_thread() -> AbstractContextManager:
    """Hold the calling thread's operations to one core, for work too short to hand to a pool."""
    torch.get_num_threads()  # a thread's first such call sets its count, which would undo the limit
    return _openmp().limit(limits=1)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _set_own_threads(count: int) -> None:
    """Set the calling thread's count, and not the count that new threads start with.

    torch sets both at once, so fits that overlap in threads would otherwise restore each other's limit.
    """
    with _LOCK:
        if torch.get_num_threads() != count:
            with ThreadPoolExecutor(1) as other:
                default = other.submit(torch.get_num_threads).result()
                torch.set_num_threads(count)
                other.submit(torch.set_num_threads, default).result()
