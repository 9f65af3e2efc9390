"""Seeded use of torch's global generator that leaves no trace on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_LOCK = threading.RLock()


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
