"""A network's weights as plain arrays, which is how a model holds and saves them."""

import numpy as np
import torch
from torch import nn

from ..data.sites import SiteChange
from ..networks.fleet import SITE_WEIGHTS
from ..networks.weather_to_power import PAIR_WEIGHTS

Weights = dict[str, np.ndarray]


def weights_for_sites(networks: tuple[Weights, ...], change: SiteChange) -> tuple[Weights, ...]:
    """The networks' weights after the change, with zeros as each new site's own."""

    def changed(name: str, array: np.ndarray) -> np.ndarray:
        if name == PAIR_WEIGHTS:
            return change.apply(change.apply(array, axis=1), axis=2)
        return change.apply(array) if SITE_WEIGHTS in f".{name}" else array

    return tuple({name: changed(name, array) for name, array in own.items()} for own in networks)


def weights_of(network: nn.Module) -> Weights:
    """A copy of the weights as plain arrays."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Weights, strict: bool = True) -> nn.Module:
    """Copy plain arrays into the network."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict)
    return network
