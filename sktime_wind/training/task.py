"""What networks are trained on, and the loss that they minimise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..model.forecast import KNOT_WEIGHTS, LEVELS, Bounds
from ..model.inference import Ensemble
from ..model.leads import thin
from ..model.windows import Windows
from .recipe import Recipe
from .split import Samples


@dataclass(eq=False)
class Task:
    """It is the same for every network of a model."""

    windows: Windows
    recipe: Recipe
    requested: Tensor  # the leads that fit was asked for, as a mask over the horizon
    bounds: Bounds  # standardised

    def __post_init__(self) -> None:
        self.zero, self.floor, self.levels, self.knot_weights = (
            torch.tensor(values, dtype=torch.float32, device=self.windows.device).flatten()
            for values in (self.bounds.zero, self.bounds.low, LEVELS, KNOT_WEIGHTS)
        )

    def loss(self, outputs: Tensor, truth: Tensor, censoring: Tensor | None, sites: Tensor | None) -> Tensor:
        """The mean's squared error plus the quantiles' pinball loss, over the targets that are not NaN.

        The outputs are [origin, lead, site, output]. In a fleet, each origin is of one of `sites`.
        """
        if censoring is not None:
            outputs = self._censored(outputs, truth, censoring)
        floor = self.floor[:, None] if sites is None else self.floor[sites, None, None, None]
        measured = ~truth.isnan()
        # An output may sink below the floor, so that a calm can be forecast as exactly zero.
        outputs = floor + functional.leaky_relu(outputs - floor, self.recipe.slope_below_floor)
        errors = (truth.nan_to_num()[..., None] - outputs) * measured[..., None]
        squared, misses = errors[..., 0].square().sum(), errors[..., 1:]
        pinball = (misses * (self.levels - (misses < 0).float())).sum() / len(LEVELS)
        return (squared + self.recipe.pinball_weight * pinball) / measured.sum().clamp(min=1)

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

    def held_out_loss(self, networks: Sequence[nn.Module], rows: Samples) -> float:
        """The loss of the networks' mean on validation rows."""
        outputs, truth, leads = self.held_out(networks, rows)
        censoring = self.windows.censoring_at(rows.origins, leads)
        return float(self.loss(outputs, truth, censoring, self.windows.sites_of(rows.origins)))

    def bounds_at(self, origins: Tensor) -> Bounds:
        """The bounds of these origins' outputs [origin, site, lead, output]."""
        if (sites := self.windows.sites_of(origins)) is None:
            return self.bounds
        return Bounds(*(np.asarray(bound)[sites.cpu().numpy(), None] for bound in self.bounds))

    def _censored(self, outputs: Tensor, truth: Tensor, level: Tensor) -> Tensor:
        """Outputs of possible power, made fit to set beside a `truth` that a limit hides above `level`.

        Quantiles are capped (Powell, 1986). Where the limit binds, the mean's target is in effect what the
        quantiles expect above it (Buckley and James, 1979).
        """
        level, mean, quantiles = level.nan_to_num(torch.inf)[..., None], outputs[..., :1], outputs[..., 1:]
        weights, excess = self.knot_weights, (quantiles.detach() - level).relu()
        hidden = (excess @ weights) / ((excess > 0).to(weights) @ weights).clamp(min=weights.min())
        mean = mean - (hidden * (truth >= level[..., 0]))[..., None]
        return torch.cat([mean, quantiles.minimum(level)], -1)
