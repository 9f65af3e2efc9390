"""A user's own module, behind the interface of the package's networks."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .inputs import Inputs


class NetworkShape(NamedTuple):
    """The sizes that a user's module is built for."""

    window_length: int
    n_variables: int
    horizon: int
    n_future: int


class Perceptron(nn.Module):
    """The default module: one hidden layer over the whole window."""

    def __init__(self, shape: NetworkShape, width: int = 32) -> None:
        super().__init__()
        self.layer = nn.Linear(shape.window_length * shape.n_variables, width)

    def forward(self, past: Tensor, future: Tensor) -> Tensor:
        return self.layer(past.flatten(1)).relu()


def is_users_own(network: nn.Module) -> bool:
    """Whether a network holds a module that this package did not write."""
    return any(isinstance(module, CustomNetwork) for module in network.modules())


class CustomNetwork(nn.Module):
    """Calls `module(past, future)`, having learned from a trial call how many features it returns."""

    def __init__(self, module: nn.Module, shape: NetworkShape) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise TypeError(f"network must build a torch.nn.Module, not a {type(module).__name__}.")
        self.module, self.shape = module, shape
        with torch.no_grad():
            features = module.float().eval()(*self.blank_inputs())
        found = tuple(features.shape) if isinstance(features, Tensor) else type(features).__name__
        if found[:-1] not in ((2,), (2, shape.horizon)):
            raise ValueError(
                f"network must return a tensor [batch, k] or [batch, lead, k]; for a batch of 2 and "
                f"{shape.horizon} leads it returned {found}."
            )
        self.n_features = features.shape[-1]

    def blank_inputs(self) -> tuple[Tensor, Tensor]:
        """A batch of two windows."""
        shape = self.shape
        past = torch.zeros(2, shape.window_length, shape.n_variables, dtype=torch.float32)
        return past, past.new_zeros(2, shape.horizon, shape.n_future)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        past = inputs.past
        if inputs.modes.numel():
            past = torch.cat([past, inputs.modes[:, 0].flatten(1, 2).mT], -1)
        return self.module(past, inputs.weather[:, :, 0]), past.new_zeros(())
