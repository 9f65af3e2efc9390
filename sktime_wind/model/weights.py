"""A network's weights as plain arrays, which is how a model holds and saves them."""

import numpy as np
import torch
from torch import nn

from ..data.sites import interleave
from ..networks.fleet import SITE_WEIGHTS

Weights = dict[str, np.ndarray]


def with_new_sites(members: tuple[Weights, ...], is_new: np.ndarray) -> tuple[Weights, ...]:
    """The members' weights, with zeros as each new site's own."""

    def widened(name: str, array: np.ndarray) -> np.ndarray:
        if SITE_WEIGHTS not in name:
            return array
        return interleave(array, np.zeros((is_new.sum(), *array.shape[1:]), array.dtype), is_new)

    return tuple({name: widened(name, array) for name, array in own.items()} for own in members)


def weights_of(network: nn.Module) -> Weights:
    """A copy of the weights as plain arrays."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Weights, strict: bool = True) -> nn.Module:
    """Copy plain arrays into the network."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict)
    return network
