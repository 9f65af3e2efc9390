"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from ..model.forecast import KNOT_WEIGHTS
from .recipe import Recipe


def forecast_loss(outputs: Tensor, truth: Tensor, levels: Tensor, floor: Tensor, recipe: Recipe) -> Tensor:
    """Squared error of the mean plus pinball loss of the quantiles, over the targets that are not NaN."""
    measured = ~truth.isnan()
    # An output may sink below the floor, so that a calm can be forecast as exactly zero.
    outputs = floor + functional.leaky_relu(outputs - floor, recipe.slope_below_floor)
    errors = (truth.nan_to_num()[..., None] - outputs) * measured[..., None]
    squared, misses = errors[..., 0].square().sum(), errors[..., 1:]
    pinball = (misses * (levels - (misses < 0).float())).sum() / len(levels)
    return (squared + recipe.pinball_weight * pinball) / measured.sum().clamp(min=1)


def censor(outputs: Tensor, truth: Tensor, level: Tensor | None) -> Tensor:
    """Outputs of possible power, made fit to set beside a `truth` that a limit hides above `level`.

    Quantiles are capped (Powell, 1986). Where the limit binds, the mean's target is in effect what the
    quantiles expect above it (Buckley and James, 1979).
    """
    if level is None:
        return outputs
    level, mean, quantiles = level.nan_to_num(torch.inf)[..., None], outputs[..., :1], outputs[..., 1:]
    weights, excess = outputs.new_tensor(KNOT_WEIGHTS), (quantiles.detach() - level).relu()
    hidden = (excess @ weights) / ((excess > 0).to(weights) @ weights).clamp(min=weights.min())
    return torch.cat([mean - (hidden * (truth >= level[..., 0]))[..., None], quantiles.minimum(level)], -1)
