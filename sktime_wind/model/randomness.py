"""Seeded use of torch's global generator that leaves no trace on it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

_LOCK = threading.RLock()


def _renew_lock() -> None:
    """The thread that held the lock does not exist in a forked process."""
    global _LOCK
    _LOCK = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class PrivateStream:
    """A random stream of its own for code, such as dropout, that can draw only from the global one."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self._globals = [torch.default_generator]
        if device.type == "cuda":
            torch.cuda.init()
            self._globals.append(torch.cuda.default_generators[device.index])
        self._states = [torch.Generator(g.device).manual_seed(seed).get_state() for g in self._globals]
        self.drew = True

    @contextmanager
    def active(self) -> Iterator[None]:
        """Stand in for the global generators; afterwards `drew` tells whether anything was drawn."""
        with _LOCK:
            before = self._states
            outside = self._exchange(before)
            try:
                yield
            finally:
                self._states = self._exchange(outside)
                self.drew = not all(map(torch.equal, before, self._states))

    def _exchange(self, states: list[torch.Tensor]) -> list[torch.Tensor]:
        previous = [generator.get_state() for generator in self._globals]
        for generator, state in zip(self._globals, states, strict=True):
            generator.set_state(state)
        return previous


@contextmanager
def reproducible_on_cuda(stream: PrivateStream) -> Iterator[None]:
    """Draw from the stream, with kernels that add in a fixed order, so that one seed gives one result.

    The settings are global, and the stream's lock keeps two fits from restoring each other's.
    """
    with stream.active(), sdpa_kernel(SDPBackend.MATH):
        mode = torch.get_deterministic_debug_mode()
        torch.set_deterministic_debug_mode(mode or "warn")  # a user's own layer may have no such kernel
        try:
            yield
        finally:
            torch.set_deterministic_debug_mode(mode)
