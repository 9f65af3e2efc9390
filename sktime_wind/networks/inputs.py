"""What a network is given."""

from typing import NamedTuple

from torch import Tensor


class Inputs(NamedTuple):
    """One batch, in standardised units. Variable 0 is power; gaps hold finite fillers."""

    past: Tensor  # [batch, time, variable], ending at the cutoff
    observed: Tensor  # like past: 1 where measured, 0 where filled
    modes: Tensor  # [batch, patch, variable, mode, step], each patch decomposed as of its own end
    trends: Tensor  # [batch, span]: trailing means of power over ever longer spans
    level: Tensor  # [batch, 1]: the three-week mean of power
    profile: Tensor  # [batch, lead]: the recent daily cycle at each lead, less that at the cutoff
    past_shown: Tensor  # [batch, 1, 1]: 0 where training hides the past from the head
    features_shown: Tensor  # [batch, 1, 1]: 0 where it hides the network's features
    weather: Tensor  # [batch, horizon, site, variable]: forecasts, 0 where not available
    available: Tensor  # [batch, horizon, site]: 1 where there is a forecast to read
    clock: Tensor  # [batch, lead, 4]: the time of day, as two harmonics
    leads: Tensor  # [lead]: which steps of the horizon to forecast, counted from 0
