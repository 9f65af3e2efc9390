"""Training steps replayed as a CUDA graph, since small networks are bound by kernel launches."""

import pickle
import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..model.devices import CPU
from ..model.randomness import PrivateStream
from ..networks.custom import CustomNetwork

_WARM_UP = 3
_MOST_STREAMS = 8


class GraphedSteps:
    """Runs the steps eagerly a few times, as capture requires, then captures them once and replays them.

    Each has a stream of its own within the one graph, so that the card runs them at once.
    """

    def __init__(self, steps: Sequence[Callable[[], None]], device: torch.device) -> None:
        self.steps, self.device, self.calls = steps, device, 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= _WARM_UP:
            self._fork_and_join(torch.cuda.current_stream(self.device))
            return
        if self.calls == _WARM_UP + 1:
            capturing = _stream_of(self.device, 0)
            # In the default mode, any other thread's use of the GPU would spoil the capture.
            with torch.cuda.graph(self.graph, stream=capturing, capture_error_mode="thread_local"):
                self._fork_and_join(capturing)
        self.graph.replay()

    def _fork_and_join(self, main: torch.cuda.Stream) -> None:
        streams = [_stream_of(self.device, number % _MOST_STREAMS) for number in range(len(self.steps))]
        forks = [stream for stream in streams[:_MOST_STREAMS] if stream != main]
        for stream in forks:
            stream.wait_stream(main)
        for stream, step in zip(streams, self.steps, strict=True):
            with torch.cuda.stream(stream):
                step()
        for stream in forks:
            main.wait_stream(stream)


@cache
def _stream_of(device: torch.device, number: int) -> torch.cuda.Stream:
    """Every fit has the same ones, since cuBLAS keeps a workspace on the card for each that it meets."""
    return torch.cuda.Stream(device)


class StayingOn(TorchDispatchMode):
    """Refuses a tensor of another device, or one made of Python's numbers, which would be copied there."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        devices = {leaf.device.type for leaf in tree_leaves((args, kwargs, result)) if torch.is_tensor(leaf)}
        if function is torch.ops.aten.lift_fresh.default or devices - {self.device}:
            raise RuntimeError(f"{function} leaves the device.")
        return result


def can_be_captured(network: nn.Module) -> bool:
    """Whether a replay would do all that a call does.

    A failed capture can spoil the card's generator, and one that misses a Python counter gives no error.
    So a user's module is tried on the CPU, and on meta tensors, which have no values to read back.
    """
    if not isinstance(body := getattr(network, "body", None), CustomNetwork):
        return True
    if any(isinstance(layer, nn.RNNBase) for layer in body.modules()):  # cuDNN has a state of its own
        return False

    def python_state() -> bytes:
        return pickle.dumps((module, random.getstate(), np.random.get_state()))  # noqa: NPY002

    try:
        module, inputs = deepcopy(body.module).cpu().train(), list(body.blank_inputs())
        with PrivateStream(0, CPU).active(), StayingOn("cpu"):
            module(*inputs)
        module, inputs = module.to("meta"), [tensor.to("meta") for tensor in inputs]
        before = python_state()
        with StayingOn("meta"):
            module(*inputs)
        return python_state() == before
    except Exception:  # a user's code may raise anything
        return False
