"""A network's weights as plain arrays, which is how a model holds and saves them."""

import numpy as np
import torch
from torch import nn

from ..data.sites import SiteChange
from ..networks.fleet import SITE_WEIGHTS

Weights = dict[str, np.ndarray]


def weights_for_sites(networks: tuple[Weights, ...], change: SiteChange) -> tuple[Weights, ...]:
    """The networks' weights after the change, with zeros as each new site's own."""
    return tuple(
        {name: change.apply(array) if SITE_WEIGHTS in name else array for name, array in own.items()}
        for own in networks
    )


def weights_of(network: nn.Module) -> Weights:
    """A copy of the weights as plain arrays."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Weights, strict: bool = True) -> nn.Module:
    """Copy plain arrays into the network."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict)
    return network
