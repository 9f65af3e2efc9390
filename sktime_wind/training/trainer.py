"""The one training loop."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..model.forecast import LEVELS, Bounds
from ..model.inference import Ensemble
from ..model.leads import thin
from ..model.randomness import PrivateStream, reproducible_on_cuda
from ..model.weights import load_weights, weights_of
from ..model.windows import Windows
from ..networks.custom import is_users_own
from .cuda_graph import GraphedStep
from .loss import censor, forecast_loss
from .optimiser import FlatAdamW
from .recipe import Recipe
from .sampling import Sampler
from .split import Samples


class Task(NamedTuple):
    """What every network is trained on, and how."""

    windows: Windows
    recipe: Recipe
    requested: Tensor  # the leads that fit was asked for, as a mask over the horizon
    bounds: Bounds  # standardised

    def held_out(self, networks: Sequence[nn.Module], rows: Samples) -> tuple[Tensor, Tensor, Tensor]:
        """The networks' mean outputs [origin, lead, site, output], the targets and the leads."""
        windows = self.windows
        wanted = windows.steps[self.requested] if windows.has_weather else windows.steps
        leads, _ = windows.leads_to_compute(thin(wanted, at_most=self.recipe.validation_leads))
        chunks = Ensemble(networks).map_chunks(
            windows, rows.origins, leads, lambda inputs, outputs: (outputs, inputs.available)
        )
        outputs, available = map(torch.cat, zip(*chunks, strict=True))
        return outputs, windows.truth(rows.origins, leads, available, rows.targets), leads

    def bounds_at(self, origins: Tensor) -> Bounds:
        """The bounds of these origins' outputs [origin, site, lead, output]."""
        if (sites := self.windows.sites_of(origins)) is None:
            return self.bounds
        return Bounds(*(np.asarray(bound)[sites.cpu().numpy(), None] for bound in self.bounds))


class Check(NamedTuple):
    """The losses at one step."""

    step: int
    train_loss: float
    validation_loss: float


class Trainer:
    """Trains one network. `on_step` is told of each step, and may raise to stop."""

    def __init__(self, network: nn.Module, task: Task, seed: int, on_step: Callable[[], None]) -> None:
        self.network, self.task, self.recipe, self.on_step = network, task, task.recipe, on_step
        device = task.windows.device
        zero = torch.tensor(task.bounds.zero, dtype=torch.float32, device=device).flatten()
        self.sampler = Sampler(task.windows, task.recipe, task.requested, zero, seed)
        self.floor = torch.tensor(task.bounds.low, dtype=torch.float32, device=device).reshape(-1, 1)
        self.stream = PrivateStream(seed + 1, device)
        self.levels = torch.tensor(LEVELS, dtype=torch.float32, device=device)
        self.total_loss = torch.zeros((), dtype=torch.float32, device=device)

    def run(
        self,
        rows: Samples,
        steps: int,
        rate: float,
        validation: Samples | None = None,
        from_start: bool = False,
    ) -> list[Check]:
        """Train, and leave the network at its best validated weights, or its last without validation.

        With `from_start`, the weights that it came with may be the best.
        """
        optimiser = FlatAdamW(self.network, self.recipe, steps, rate)
        take_step = self.make_step(rows, optimiser)
        interval = self.recipe.steps_between_checks(steps)
        checks, best_weights = [], weights_of(self.network)
        if from_start and validation:
            checks.append(Check(0, math.nan, self._validate(validation)))
        for start in range(0, steps, interval):
            count = min(interval, steps - start)
            train_loss = self._take_steps(take_step, count)
            with optimiser.averaged():
                check = Check(start + count, train_loss, self._validate(validation))
                self._refuse_divergence(check, optimiser)
                checks.append(check)
                best = best_check(checks, self.recipe.tolerance)
                if best is check:
                    best_weights = weights_of(self.network)
            if check.step - best.step >= self.recipe.patience * interval:
                break
        load_weights(self.network, best_weights).eval()
        return checks

    def make_step(self, rows: Samples, optimiser: FlatAdamW) -> Callable[[], None]:
        """One whole step, from drawing a batch to moving the weights, with no host synchronisation."""
        windows = self.task.windows

        def step(with_body: bool) -> None:
            inputs, truth, censoring = self.sampler.draw(rows)
            outputs, auxiliary = self.network(inputs if with_body else inputs._replace(n_body_windows=0))
            loss = self.loss(censor(outputs, truth, censoring), truth, inputs.fleet and inputs.fleet.sites)
            optimiser.step(loss + auxiliary)
            self.total_loss += loss.detach()

        def private_step() -> None:
            # Only a body with dropout needs the stream, and its lock makes networks take turns.
            with self.stream.active() if self.stream.drew else nullcontext():
                step(with_body=True)

        body_step: Callable[[], None] = partial(step, True) if windows.device.type == "cuda" else private_step
        head_step: Callable[[], None] = partial(step, False)
        if windows.device.type == "cuda" and not is_users_own(self.network):
            body_step, head_step = (GraphedStep(kind, windows.device) for kind in (body_step, head_step))
        steps = cycle([body_step] + [head_step] * (self.recipe.steps_for_each_body_step - 1))
        return lambda: next(steps)()

    def loss(self, outputs: Tensor, truth: Tensor, sites: Tensor | None = None) -> Tensor:
        """The loss of outputs [origin, lead, site, output]. In a fleet, each origin is of one of `sites`."""
        floor = self.floor if sites is None else self.floor[sites, None, None]
        return forecast_loss(outputs, truth, self.levels, floor, self.recipe)

    def held_out_loss(self, networks: Sequence[nn.Module], rows: Samples) -> float:
        """The loss of the networks' mean on validation rows."""
        windows, (outputs, truth, leads) = self.task.windows, self.task.held_out(networks, rows)
        sites, censoring = windows.sites_of(rows.origins), windows.censoring_at(rows.origins, leads)
        return float(self.loss(censor(outputs, truth, censoring), truth, sites))

    def _take_steps(self, take_step: Callable[[], None], count: int) -> float:
        """Take `count` steps, and return their mean loss."""
        self.network.train()
        self.total_loss.zero_()
        # cuDNN resets its dropout at each change of stream, so a GPU keeps one for all these steps.
        on_gpu = self.task.windows.device.type == "cuda"
        with torch.enable_grad(), reproducible_on_cuda(self.stream) if on_gpu else nullcontext():
            for _ in range(count):
                take_step()
                self.on_step()
        return float(self.total_loss) / count

    def _validate(self, rows: Samples | None) -> float:
        self.network.eval()
        if rows is None or not len(rows.origins):
            return math.nan
        loss = self.held_out_loss([self.network], rows)
        return math.inf if math.isnan(loss) else loss  # NaN stands for no validation

    def _refuse_divergence(self, check: Check, optimiser: FlatAdamW) -> None:
        # The training loss is from before each step, so only validation shows what the last one did.
        worst = max(check.train_loss, check.validation_loss)
        if not (worst < self.recipe.diverged_loss and optimiser.weights.isfinite().all()):
            raise FloatingPointError(
                f"Training diverged: the loss was {worst:.3g} at step {check.step}. "
                f"Lower learning_rate from {self.recipe.learning_rate:g}."
            )


def best_check(checks: list[Check], tolerance: float) -> Check:
    """The last check within `tolerance` of the lowest validation loss, or the last if there is none."""
    validated = [check for check in checks if not math.isnan(check.validation_loss)]
    if not validated:
        return checks[-1]
    limit = (1 + tolerance) * min(check.validation_loss for check in validated)
    return next(check for check in reversed(validated) if check.validation_loss <= limit)
