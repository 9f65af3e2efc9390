"""What a network is given."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .rows import pick


class FleetInputs(NamedTuple):
    """What a site of a fleet is given besides. Node 0 is the site, and the others are its neighbours."""

    sites: Tensor  # [batch]: each window's site
    past: Tensor  # [batch, node, time, variable]
    observed: Tensor  # [batch, node, variable]: 1 where the cutoff's row was measured
    level: Tensor  # [batch, node]: the three-week mean of power
    ridge_forecast: Tensor  # [batch, lead, 1]: by the regression on the whole fleet
    weather: Tensor  # [batch, horizon, node, variable]: forecasts; the site's own fill the others' gaps
    season: Tensor  # [batch, 1, 2]: the time of year, or 0 if training has not seen them all
    earlier_runs: Tensor  # [batch, lead, k]: what earlier weather runs said
    identity_shown: Tensor  # [batch, 1, 1]: 0 where training hides which site it is
    influence: Tensor  # [batch, 1, 1]: how far the neighbours are heeded


class Inputs(NamedTuple):
    """One batch, in standardised units. Variable 0 is power; gaps hold finite fillers."""

    past: Tensor  # [batch, time, variable], ending at the cutoff
    observed: Tensor  # like past: 1 where measured, 0 where filled
    modes: Tensor  # [batch, patch, variable, mode, step], each patch decomposed as of its own end
    trends: Tensor  # [batch, span]: trailing means of power over ever longer spans
    level: Tensor  # [batch, 1]: the three-week mean of power
    profile: Tensor  # [batch, lead]: the recent daily cycle at each lead, less that at the cutoff
    past_shown: Tensor | None  # [batch, 1, 1]: 0 where training hides it from the head; None if from all
    n_body_windows: int  # from the first; training hides the body's features from the rest
    weather: Tensor  # [batch, horizon, site, variable]: forecasts, 0 where not available
    available: Tensor  # [batch, horizon, site]: 1 where there is a forecast to read
    clock: Tensor  # [batch, lead, 4]: the time of day, as two harmonics
    leads: Tensor  # [lead]: which steps of the horizon to forecast, counted from 0
    fleet: FleetInputs | None = None

    def for_body(self) -> "Inputs":
        """The part of the batch that the body reads."""
        fields = ("past", "observed", "modes", "weather", "available")
        return self._replace(**{name: getattr(self, name)[: self.n_body_windows] for name in fields})


def round_each_lead(values: Tensor, inputs: Inputs, reach: int) -> tuple[Tensor, Tensor]:
    """Values [batch, horizon, k] as [step, k, lead, batch], and where the weather is available there.

    With the batch last, a CPU works on long runs of numbers.
    """
    both = functional.pad(torch.cat([values, inputs.available], -1).permute(2, 1, 0), (0, 0, reach, reach))
    steps = torch.arange(2 * reach + 1, device=both.device)[:, None] + inputs.leads
    around = pick(both.contiguous(), steps.flatten(), axis=1).unflatten(1, steps.shape).transpose(0, 1)
    around, available = around.split([values.shape[-1], 1], 1)
    # A masked step counts as no change, so the edges of the horizon need no special case.
    return torch.lerp(around[reach], around, available), available[:, 0]


def by_window(layer: nn.Linear, values: Tensor) -> Tensor:
    """The layer's output [batch, lead, width] for values [k, lead, batch]."""
    return layer(values.flatten(1).T).unflatten(0, values.shape[1:]).transpose(0, 1).contiguous()
