"""A training step replayed as a CUDA graph, since small networks are bound by kernel launches."""

from collections.abc import Callable
from functools import cache

import torch

_WARM_UP = 3


class GraphedStep:
    """Runs `step` eagerly a few times, as capture requires, then captures it once and replays it."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self.step, self.calls = step, 0
        self.graph = torch.cuda.CUDAGraph()
        self.stream = _stream_of(device)

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= _WARM_UP:
            main = torch.cuda.current_stream(self.stream.device)
            self.stream.wait_stream(main)
            with torch.cuda.stream(self.stream):
                self.step()
            main.wait_stream(self.stream)
            return
        if self.calls == _WARM_UP + 1:
            # In the default mode, any other thread's use of the GPU would spoil the capture.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.step()
        self.graph.replay()


@cache
def _stream_of(device: torch.device) -> torch.cuda.Stream:
    """One for all captures, since cuBLAS keeps a workspace on the card for every stream that it meets."""
    return torch.cuda.Stream(device)
