"""How many threads torch gives to the calling thread."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

_LOCK = threading.Lock()


def set_own_threads(count: int) -> None:
    """Set the calling thread's count, and not the count that new threads start with.

    torch sets both at once, so fits that overlap in threads would otherwise restore each other's limit.
    """
    with _LOCK:
        if torch.get_num_threads() != count:
            with ThreadPoolExecutor(1) as other:
                default = other.submit(torch.get_num_threads).result()
                torch.set_num_threads(count)
                other.submit(torch.set_num_threads, default).result()
