"""A few networks trained side by side, calibrated together, and kept up to date."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import torch
from torch import nn

from .quantiles import calibrate
from .sampling import Rows, split_rows, usable_origins
from .threads import set_own_threads
from .training import Check, Plan, Trainer, best_check, held_out
from .windows import Windows

Result = TypeVar("Result")

_FINAL_RATE = 0.6  # as a share of the peak rate
_FINAL_SHARE = 0.4  # the final pass's steps, as a share of those that validation found useful
_SMALL_NETWORK = 150_000  # parameters


class Report(NamedTuple):
    """What training found, beside the weights."""

    checks: list[list[Check]]  # for each member
    spread: float
    n_skipped: int


def train(
    models: list[nn.Module], windows: Windows, plan: Plan, seed: int, warm: bool, verbose: bool
) -> Report:
    """Train with early stopping, calibrate on the held-out tail, then pass over that tail too."""
    split = split_rows(windows, seed)
    if not len(split.training.origins):
        raise ValueError(
            "No training row has both measured power and a weather forecast. "
            "Check that X covers the period of y."
        )
    with _team(models, windows, plan, seed, verbose) as each:
        checks = each(lambda t: t.run(split.training, plan.steps, plan.learning_rate, split.validation, warm))
        spread = 1.0
        if len(split.validation.origins):
            outputs, truth = (x.cpu().numpy() for x in held_out(models, windows, split.validation, plan))
            n_rows = int((~split.validation.targets.isnan()).sum())
            spread = calibrate(outputs[..., 1:], truth, plan.bounds, n_rows / max(windows.horizon, 24))
        steps = round(_FINAL_SHARE * sum(best_check(c, plan.tolerance).step for c in checks) / len(checks))
        if plan.tuned and steps:
            origins, targets = split.everything
            tail = origins[~torch.isin(origins, split.training.origins)]
            # The tail has missed its share of the steps so far.
            rows = Rows(torch.cat([origins, tail]), targets)
            each(lambda t: t.run(rows, steps, _FINAL_RATE * plan.learning_rate))
    return Report(checks, spread, split.n_skipped)


def fine_tune(models: list[nn.Module], windows: Windows, plan: Plan, n_new: int, seed: int) -> None:
    """Learn from the table's last `n_new` rows, in steps and at a rate in proportion to their number."""
    start, stop = int(windows.starts[0]), int(windows.starts[0] + windows.lengths[0])
    candidates = torch.arange(max(start, stop - n_new - windows.horizon) - 1, stop - 1, device=windows.device)
    origins, _ = usable_origins(windows, windows.targets, candidates)
    # Counting the rows of an outage would spend their steps on the few targets beside it.
    n_measured = int((~windows.targets[stop - n_new : stop].isnan()).any(1).sum())
    if not (len(origins) and n_measured):
        return
    origins = origins[-windows.max_origins(sharing=True) :]
    windows.decompose(origins)
    batches = n_measured / plan.batch_size / (1 if windows.has_past else windows.horizon)
    steps, rate = math.ceil(batches), 0.1 * plan.learning_rate * min(1.0, batches)
    with _team(models, windows, plan, seed, verbose=False) as each:
        each(lambda trainer: trainer.run(Rows(origins, windows.targets), steps, rate))


@contextmanager
def _team(
    models: Sequence[nn.Module], windows: Windows, plan: Plan, seed: int, verbose: bool
) -> Iterator[Callable[[Callable[[Trainer], Result]], list[Result]]]:
    """A function that runs a job for every member.

    A small network gains little from torch's threads, so each gets one and members run at once.
    Its result then does not depend on the number of cores either.
    """
    from tqdm.auto import tqdm

    threads = torch.get_num_threads()
    small = windows.device.type == "cpu" and sum(p.numel() for p in models[0].parameters()) < _SMALL_NETWORK
    watched = verbose and ("ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty()))
    most = round(len(models) * plan.steps * (1 + _FINAL_SHARE * plan.tuned))
    bar = tqdm(total=most, desc="Training", unit="step", leave=False) if watched else None
    stop = threading.Event()

    def advance() -> None:
        if stop.is_set():
            raise CancelledError
        if bar is not None:
            bar.update()

    def limit_threads() -> None:
        set_own_threads(1 if small else threads)

    trainers = [Trainer(model, windows, plan, seed + 2 * i, advance) for i, model in enumerate(models)]
    pool = ThreadPoolExecutor(min(threads, len(models)) if small else 1, initializer=limit_threads)

    def each(job: Callable[[Trainer], Result]) -> list[Result]:
        futures = [pool.submit(job, trainer) for trainer in trainers]
        for future in as_completed(futures):
            future.result()  # the first error stops the others
        return [future.result() for future in futures]

    try:
        limit_threads()
        yield each
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        set_own_threads(threads)
        if bar is not None:
            bar.close()
