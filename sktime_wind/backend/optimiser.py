"""AdamW, gradient clipping and weight averaging on one flat vector."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_BETAS = (0.9, 0.999)


class FlatAdamW:
    """A dozen operations a step however many tensors the network has, with no value on the host.

    On these small networks torch.optim's work per tensor is a large part of a step, and its
    first use imports torch's compiler, which takes seconds.
    """

    def __init__(self, model: nn.Module, rates: Tensor, weight_decay: float, averaging: float) -> None:
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.weights = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self.parameters)  # now views of the vector
        self.average = self.weights.clone()
        self.first, self.second = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        steps = torch.arange(1, len(rates) + 1)
        corrected = rates * (1 - _BETAS[1] ** steps).sqrt() / (1 - _BETAS[0] ** steps)
        columns = [corrected, 1 - weight_decay * rates, (1 / steps).clamp(min=1 - averaging)]
        self.schedule = torch.stack(columns, 1).to(self.weights)
        self.count = torch.zeros(1, dtype=torch.long, device=self.weights.device)

    def step(self, loss: Tensor) -> None:
        """Move the weights against the gradient of `loss`, clipped to a norm of 1."""
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        gradient /= gradient.norm().clamp(min=1)
        rate, decay, blend = self.schedule.index_select(0, self.count)[0]
        self.first.lerp_(gradient, 1 - _BETAS[0])
        self.second.lerp_(gradient.square_(), 1 - _BETAS[1])
        self.weights.mul_(decay).sub_(rate * self.first / self.second.sqrt().add_(1e-8))
        self.average.lerp_(self.weights, blend)
        self.count += 1

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Let the network run on the averaged weights for a moment."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        try:
            yield
        finally:
            self.weights.copy_(current)
