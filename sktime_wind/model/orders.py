"""Shapley values, by a sample of the orders in which inputs could be brought in."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

_N_ORDERS = 8  # each also backwards


def in_every_order(n_inputs: int, means: Callable[[Tensor], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The forecast [site, lead] with no input, and what each adds on average, [site, lead, input].

    `means` forecasts [batch, site, lead] with the inputs that each row of [batch, input] marks with 1.
    """
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(n_inputs), (_N_ORDERS, 1)), axis=1)
    ranks = np.vstack([ranks, n_inputs - 1 - ranks])
    # In each order, no input is given at first, and then one more at a time.
    power = means(torch.tensor(ranks[:, None] < np.arange(n_inputs + 1)[:, None]).flatten(0, 1).float())
    power = power.reshape(len(ranks), -1, *power.shape[1:])
    values = np.take_along_axis(np.diff(power, axis=1), ranks[..., None, None], 1).mean(0)
    return power[0, 0], np.moveaxis(values, 0, -1)
