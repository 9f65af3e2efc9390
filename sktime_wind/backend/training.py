"""The one training loop."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .cuda_graph import GraphedStep
from .inference import average_outputs
from .optimiser import FlatAdamW
from .quantiles import LEVELS, Bounds, forecast_loss
from .randomness import PrivateStream
from .sampling import Rows, Sampler
from .windows import Windows

Weights = dict[str, np.ndarray]

_PATIENCE = 5
_TOLERANCE = 0.01  # a validation tail is noisy, so a later check this close to the lowest is preferred
_BLOWN_UP = 1e4  # in standardised units, where forecasting the mean scores about 3


class Plan(NamedTuple):
    """How to train."""

    steps: int
    batch_size: int
    learning_rate: float
    tuned: bool  # one-cycle rate, weight decay, averaging and augmentation; otherwise plain Adam
    requested: Tensor  # the leads that fit was asked for, as a mask over the horizon
    bounds: Bounds  # standardised, each [site, 1]
    cuda_options: tuple[str, ...] = ()

    @property
    def tolerance(self) -> float:
        """How far above the lowest validation loss a later check is still preferred."""
        return _TOLERANCE if self.tuned else 0.0


class Check(NamedTuple):
    """The losses at one step."""

    step: int
    train_loss: float
    validation_loss: float


def weights_of(model: nn.Module) -> Weights:
    """A copy of the weights as plain arrays."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in model.state_dict().items()}


def load_weights(model: nn.Module, weights: Weights) -> nn.Module:
    """Copy plain arrays into the model."""
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return model


def held_out(models: list[nn.Module], windows: Windows, rows: Rows, plan: Plan) -> tuple[Tensor, Tensor]:
    """Outputs and targets on validation rows."""
    leads = windows.steps
    if windows.has_past:
        leads = leads[plan.requested] if windows.has_weather else leads
        leads = leads[:: -(-len(leads) // 16)]
    chunks = average_outputs(models, windows, rows.origins, leads, plan.requested)
    outputs, available = map(torch.cat, zip(*chunks, strict=True))
    return outputs, windows.truth(rows.origins, leads, available, rows.targets)


class Trainer:
    """Trains one network. `advance` is told of each step, and may raise to stop."""

    def __init__(
        self, model: nn.Module, windows: Windows, plan: Plan, seed: int, advance: Callable[[], None]
    ) -> None:
        self.model, self.windows, self.plan, self.advance = model, windows, plan, advance
        zero = float(np.mean(plan.bounds.zero))
        self.sampler = Sampler(windows, plan.batch_size, plan.requested, zero, plan.tuned, seed)
        self.floor = torch.tensor(plan.bounds.low, dtype=torch.float32, device=windows.device)
        self.stream = PrivateStream(seed + 1, windows.device)
        self.levels = torch.tensor(LEVELS, device=windows.device)
        self.options = plan.cuda_options if windows.device.type == "cuda" else ()
        self.total = torch.zeros((), device=windows.device)

    def run(
        self, rows: Rows, steps: int, rate: float, validation: Rows | None = None, from_start: bool = False
    ) -> list[Check]:
        """Train, and leave the model at its best validated weights, or its last without validation.

        With `from_start`, the weights that it came with may be the best.
        """
        optimiser = self.make_optimiser(steps, rate)
        take_step = self.make_step(rows, optimiser)
        interval = min(100, max(25, steps // 8))
        checks, best = [], weights_of(self.model)
        if from_start and validation:
            checks.append(Check(0, math.nan, self._validate(validation)))
        for start in range(0, steps, interval):
            count = min(interval, steps - start)
            self.model.train()
            self.total.zero_()
            with torch.enable_grad():
                for _ in range(count):
                    take_step()
                    self.advance()
            with optimiser.averaged():
                check = Check(start + count, float(self.total) / count, self._validate(validation))
                # The training loss is from before each step, so only validation shows what the last one did.
                worst = max(check.train_loss, check.validation_loss)
                if not (worst < _BLOWN_UP and optimiser.weights.isfinite().all()):
                    raise FloatingPointError(
                        f"Training diverged: the loss was {worst:.3g} at step {check.step}. "
                        f"Lower learning_rate from {self.plan.learning_rate:g}."
                    )
                checks.append(check)
                if best_check(checks, self.plan.tolerance) is check:
                    best = weights_of(self.model)
            if check.step - best_check(checks, self.plan.tolerance).step >= _PATIENCE * interval:
                break
        load_weights(self.model, best).eval()
        return checks

    def make_optimiser(self, steps: int, rate: float) -> FlatAdamW:
        """The optimiser for a run of `steps`."""
        if not self.plan.tuned:
            return FlatAdamW(self.model, torch.full((steps,), rate), weight_decay=0.0, averaging=0.0)
        done = torch.arange(steps) / steps
        one_cycle = torch.minimum(10 * (done + 1 / steps), (1.02 - done) / 0.92).clamp(max=1)
        return FlatAdamW(self.model, rate * one_cycle, weight_decay=0.3, averaging=0.98)

    def make_step(self, rows: Rows, optimiser: FlatAdamW) -> Callable[[], None]:
        """One whole step, from drawing a batch to moving the weights, with no host synchronisation."""

        def step() -> None:
            inputs, truth = self.sampler.draw(rows)
            low_precision = "bfloat16" in self.options
            precision = (
                torch.autocast("cuda", torch.bfloat16, cache_enabled=False)
                if low_precision
                else nullcontext()
            )
            with precision:
                outputs, auxiliary = self.model(inputs)
            loss = forecast_loss(outputs, truth, self.levels, self.floor)
            optimiser.step(loss + auxiliary)
            self.total += loss.detach()

        run: Callable[[], None] = step
        if "graph" in self.options and self.sampler.generator:
            run = GraphedStep(step, self.sampler.generator)

        def private_step() -> None:
            # Only networks with dropout need the stream, and its lock makes members take turns.
            with self.stream.active() if self.stream.drew else nullcontext():
                run()

        return private_step

    def _validate(self, rows: Rows | None) -> float:
        self.model.eval()
        if rows is None or not len(rows.origins):
            return math.nan
        loss = float(
            forecast_loss(*held_out([self.model], self.windows, rows, self.plan), self.levels, self.floor)
        )
        return math.inf if math.isnan(loss) else loss  # NaN stands for no validation


def best_check(checks: list[Check], tolerance: float) -> Check:
    """The last check within `tolerance` of the lowest validation loss, or the last if there is none."""
    validated = [check for check in checks if not math.isnan(check.validation_loss)]
    if not validated:
        return checks[-1]
    limit = (1 + tolerance) * min(check.validation_loss for check in validated)
    return next(check for check in reversed(validated) if check.validation_loss <= limit)
