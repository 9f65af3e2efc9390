"""What training minimises."""

from torch import Tensor
from torch.nn import functional

from .recipe import Recipe


def forecast_loss(outputs: Tensor, truth: Tensor, levels: Tensor, floor: Tensor, recipe: Recipe) -> Tensor:
    """Squared error of the mean plus pinball loss of the quantiles, over the targets that are not NaN."""
    measured = ~truth.isnan()
    # An output may sink below the floor, so that a calm can be forecast as exactly zero.
    outputs = floor + functional.leaky_relu(outputs.float() - floor, recipe.slope_below_floor)
    errors = (truth.nan_to_num()[..., None] - outputs) * measured[..., None]
    squared, misses = errors[..., 0].square().sum(), errors[..., 1:]
    pinball = (misses * (levels - (misses < 0).float())).sum() / len(levels)
    return (squared + recipe.pinball_weight * pinball) / measured.sum().clamp(min=1)
