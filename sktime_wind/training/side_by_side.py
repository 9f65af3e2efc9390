"""A model's networks, trained side by side."""

import sys
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, as_completed
from typing import Any, Self

import torch
from torch import nn

from ..model.threads import thread_pool
from ..networks.fleet import SITE_WEIGHTS
from .task import Task
from .trainer import Check, Course, Trainer

_SMALL_NETWORK = 150_000  # parameters


class Trainers:
    """Inside a `with` block, `run` trains all the networks.

    A GPU takes them in one step. On a CPU a small network gains little from torch's threads, so each gets
    one and they run at once; its result then does not depend on the number of cores either.
    With `expected_steps` for each network, a terminal or a notebook shows a progress bar.
    """

    def __init__(self, networks: Sequence[nn.Module], task: Task, seed: int, expected_steps: int = 0) -> None:
        n_parameters = sum(
            parameter.numel()
            for name, parameter in networks[0].named_parameters()
            if SITE_WEIGHTS not in name
        )
        on_cpu = task.windows.device.type == "cpu"
        groups = [[network] for network in networks] if on_cpu else [networks]
        side_by_side = on_cpu and n_parameters < _SMALL_NETWORK
        all_threads = torch.get_num_threads()
        self._threads_each = 1 if side_by_side else all_threads
        self._n_workers = min(all_threads, len(networks)) if side_by_side else 1
        self._expected_steps = len(groups) * expected_steps
        self._stopped = threading.Event()
        # Each trainer takes two seeds.
        self._trainers = [
            Trainer(group, task, seed + 2 * number, self._on_step) for number, group in enumerate(groups)
        ]

    def __enter__(self) -> Self:
        self._bar = _progress_bar(self._expected_steps)
        self._pool = thread_pool(self._n_workers, self._threads_each)
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)
        if self._bar is not None:
            self._bar.close()

    def run(self, course: Course) -> list[list[Check]]:
        """The checks of each network on its way."""
        futures = [self._pool.submit(trainer.run, course) for trainer in self._trainers]
        for future in as_completed(futures):
            future.result()  # the first error stops the others
        return [checks for future in futures for checks in future.result()]

    def _on_step(self) -> None:
        if self._stopped.is_set():
            raise CancelledError
        if self._bar is not None:
            self._bar.update()


def _progress_bar(steps: int) -> Any:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (steps and watched):
        return None
    from tqdm.auto import tqdm

    return tqdm(total=steps, desc="Training", unit="step", leave=False)
