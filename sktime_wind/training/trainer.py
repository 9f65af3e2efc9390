"""The one training loop."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from itertools import cycle
from typing import NamedTuple

import torch
from torch import nn

from ..model.randomness import PrivateStream, reproducible_on_cuda
from ..model.weights import load_weights, weights_of
from .cuda_graph import GraphedSteps, can_be_captured
from .optimiser import FlatAdamW
from .sampling import Sampler
from .split import Samples
from .task import Task


class Course(NamedTuple):
    """One run of training."""

    rows: Samples
    steps: int
    rate: float
    validation: Samples | None = None
    may_keep_the_start: bool = False  # whether the weights that a network came with may be the best


class Check(NamedTuple):
    """The losses at one step. NaN stands for one that was not measured."""

    step: int
    train_loss: float
    validation_loss: float


class Learner:
    """One network on its way through a course."""

    def __init__(self, network: nn.Module, sampler: Sampler, task: Task, course: Course) -> None:
        self.network, self.sampler, self.task, self.course = network, sampler, task, course
        self.optimiser = FlatAdamW(network, task.recipe, course.steps, course.rate)
        self.total_loss = torch.zeros((), dtype=torch.float32, device=task.windows.device)
        self.checks, self.best_weights = list[Check](), weights_of(network)
        if course.may_keep_the_start and course.validation:
            self.checks.append(Check(0, math.nan, self._validate()))

    def step(self, with_body: bool, with_past: bool) -> None:
        """From drawing a batch to moving the weights, with no host synchronisation."""
        inputs, truth, censoring = self.sampler.draw(self.course.rows, with_past)
        outputs, auxiliary = self.network(inputs if with_body else inputs._replace(n_body_windows=0))
        loss = self.task.loss(outputs, truth, censoring, inputs.fleet and inputs.fleet.sites)
        self.optimiser.step(loss + auxiliary)
        self.total_loss += loss.detach()

    def check(self, step: int, n_new: int) -> int:
        """Validate the averaged weights, and keep them if they are the best. Gives the best ones' step."""
        with self.optimiser.averaged():
            check = Check(step, float(self.total_loss) / n_new, self._validate())
            self._refuse_divergence(check)
            self.checks.append(check)
            best = best_check(self.checks, self.task.recipe.tolerance)
            if best is check:
                self.best_weights = weights_of(self.network)
        self.total_loss.zero_()
        return best.step

    def _validate(self) -> float:
        rows = self.course.validation
        if rows is None or not len(rows.origins):
            return math.nan
        loss = self.task.held_out_loss([self.network.eval()], rows)
        return math.inf if math.isnan(loss) else loss

    def _refuse_divergence(self, check: Check) -> None:
        # The training loss is from before each step, so only validation shows what the last one did.
        worst, recipe = max(check.train_loss, check.validation_loss), self.task.recipe
        if not (worst < recipe.diverged_loss and self.optimiser.weights.isfinite().all()):
            raise FloatingPointError(
                f"Training diverged: the loss was {worst:.3g} at step {check.step}. "
                f"Lower learning_rate from {recipe.learning_rate:g}."
            )


class Trainer:
    """Trains networks in step with each other. `on_step` is told of each step, and may raise to stop."""

    def __init__(
        self, networks: Sequence[nn.Module], task: Task, seed: int, on_step: Callable[[], None]
    ) -> None:
        self.networks, self.task, self.on_step = networks, task, on_step
        self.samplers = [Sampler(task, seed + 2 * number) for number in range(len(networks))]
        self.stream = PrivateStream(seed + 1, task.windows.device)
        self.on_gpu = task.windows.device.type == "cuda"

    def run(self, course: Course) -> list[list[Check]]:
        """Leave each network at its best validated weights, or its last without validation."""
        recipe, each = self.task.recipe, zip(self.networks, self.samplers, strict=True)
        learners = improving = [Learner(network, sampler, self.task, course) for network, sampler in each]
        take_step, interval = self.make_step(learners), recipe.steps_between_checks(course.steps)
        for start in range(0, course.steps, interval):
            end = min(start + interval, course.steps)
            self._take_steps(take_step, end - start)
            oldest = end - recipe.patience * interval
            improving = [learner for learner in improving if learner.check(end, end - start) > oldest]
            if not improving:
                break
        for learner in learners:
            load_weights(learner.network, learner.best_weights).eval()
        return [learner.checks for learner in learners]

    def make_step(self, learners: Sequence[Learner]) -> Callable[[], None]:
        """A step of them all, in which the bodies take part every so often."""
        is_graphed = self.on_gpu and can_be_captured(self.networks[0])

        @cache
        def of_all(with_body: bool, with_past: bool) -> Callable[[], None]:
            steps = [partial(learner.step, with_body, with_past) for learner in learners]
            if is_graphed:
                return GraphedSteps(steps, self.task.windows.device)
            return partial(self._in_turn, steps, with_body)

        recipe = self.task.recipe
        kinds = cycle(
            of_all(place == 0, place % 2 == 0 or not recipe.alternates_past)
            for place in range(recipe.steps_for_each_body_step)
        )
        return lambda: next(kinds)()

    def _in_turn(self, steps: Sequence[Callable[[], None]], with_body: bool) -> None:
        # Only a body with dropout needs the stream, and its lock makes threads take turns.
        needs_stream = with_body and self.stream.drew and not self.on_gpu
        with self.stream.active() if needs_stream else nullcontext():
            for step in steps:
                step()

    def _take_steps(self, take_step: Callable[[], None], count: int) -> None:
        for network in self.networks:
            network.train()
        # cuDNN resets its dropout at each change of stream, so a GPU keeps one for all these steps.
        with torch.enable_grad(), reproducible_on_cuda(self.stream) if self.on_gpu else nullcontext():
            for _ in range(count):
                take_step()
                self.on_step()


def best_check(checks: list[Check], tolerance: float) -> Check:
    """The last check within `tolerance` of the lowest validation loss, or the last if there is none."""
    validated = [check for check in checks if not math.isnan(check.validation_loss)]
    if not validated:
        return checks[-1]
    limit = (1 + tolerance) * min(check.validation_loss for check in validated)
    return next(check for check in reversed(validated) if check.validation_loss <= limit)
