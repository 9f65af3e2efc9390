"""Heads that turn any network's features into a mean and quantiles for each lead."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .bitgcn import stack_bitgcn
from .constants import Constants
from .fleet import FleetLayer, FleetTerms
from .inputs import Inputs, by_window, round_each_lead
from .rows import pick


def lead_basis(horizon: int, n_knots: int) -> Tensor:
    """Interpolation weights [lead, knot]."""
    place = torch.arange(1, horizon + 1).log() / math.log(max(horizon, 2)) * (n_knots - 1)
    return (1 - (place[:, None] - torch.arange(n_knots)).abs()).relu()


def recent_filters(length: int, constants: Constants) -> Tensor:
    """Filters [time, k] for the last value, its latest changes, and its distance from two short means."""
    lags = torch.eye(length)[:, (length - 1 - torch.arange(constants.n_lags)).clamp(min=0)]
    means = torch.stack([torch.eye(length)[:, -span:].mean(1) for span in (4, 16)], 1)
    changes = torch.cat([lags[:, :-1] - lags[:, 1:], lags[:, :1] - means], 1)
    return torch.cat([lags[:, :1], constants.change_gain * changes], 1)


def weather_neighbourhoods(clock: Tensor, inputs: Inputs, constants: Constants) -> Tensor:
    """Each lead's clock and forecast, and its neighbours' forecasts, as [k, lead, batch]."""
    around, available = round_each_lead(inputs.weather[:, :, 0], inputs, constants.weather_reach)
    missing = 1 - available.mean(0, keepdim=True)
    centre = constants.centre_gain * around[constants.weather_reach]
    return torch.cat([clock.permute(2, 1, 0), centre, around.flatten(0, 1), missing])


class WindHead(nn.Module):
    """Persistence that decays to the recent level, plus corrections scaled to each lead's uncertainty."""

    basis: Tensor
    filters: Tensor
    correlation: Tensor
    normal_quantiles: Tensor

    def __init__(
        self,
        *,
        n_features: int,
        window_length: int,
        n_variables: int,
        n_weather: int,
        correlation: Tensor,
        levels: Tensor,
        use_clock: bool,
        constants: Constants,
    ) -> None:
        super().__init__()
        self.constants, width, n_trends = constants, constants.head_width, len(constants.trend_spans)
        self.register_buffer("basis", lead_basis(len(correlation), constants.n_knots), persistent=False)
        self.register_buffer("filters", recent_filters(window_length, constants), persistent=False)
        self.register_buffer("correlation", correlation, persistent=False)
        spread = constants.spread_with_weather if n_weather else constants.spread
        self.register_buffer("normal_quantiles", spread * torch.special.ndtri(levels), persistent=False)
        n_context = self.filters.shape[1] + 4 * (n_variables - 1) + 2 + 2 * n_variables + n_trends
        self.n_weather, self.use_clock = n_weather, use_clock
        self.context = nn.Sequential(nn.Linear(n_context, width), nn.GELU(), nn.Linear(width, width))
        self.features = nn.Linear(n_features, width, bias=False)
        self.per_lead = nn.Linear(
            4 + (n_weather and (2 * constants.weather_reach + 2) * n_weather + 1), width
        )
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, 1 + len(levels))
        # Per lead: a shift and a gain of the hidden state, and the two baseline weights.
        self.sizes = [width, width, 1, 1]
        self.lead_weights = nn.Parameter(torch.zeros(constants.n_knots, sum(self.sizes)))
        with torch.no_grad():
            self.lead_weights[:, :width].normal_(0, 0.3)
            # Training starts from the baseline, and takes from the network only what helps.
            for parameter in (*self.output.parameters(), self.features.weight):
                parameter.mul_(0.1)

    def summarise(self, inputs: Inputs) -> Tensor:
        """The recent past in a few numbers, [batch, k]."""
        # As one product, since a CPU is slow at many tiny ones.
        recent = (inputs.past.mT.flatten(0, 1) @ self.filters).unflatten(0, (len(inputs.past), -1))
        power, constants = inputs.past[..., 0], self.constants
        swings = constants.change_gain * (power - power.roll(1, 1)).abs()[:, 1:]
        missing = 1 - inputs.observed
        others = constants.covariate_gain * recent[:, 1:]
        parts = [recent[:, 0], others[..., :2].flatten(1), others[..., -2:].flatten(1)]
        parts += [swings[:, -constants.n_lags :].mean(1, keepdim=True), swings.mean(1, keepdim=True)]
        return torch.cat([*parts, missing[:, -1], missing.mean(1), inputs.trends], 1)

    def forward(self, inputs: Inputs, features: Tensor | None, fleet: FleetTerms | None = None) -> Tensor:
        """From features [batch, 1 or lead, k], if any, to the mean and quantiles [batch, lead, 1 + level]."""
        constants = self.constants
        shift, gain, decay, daily = (self.basis[inputs.leads] @ self.lead_weights).split(self.sizes, 1)
        clock = inputs.clock if self.use_clock else torch.zeros_like(inputs.clock)
        if self.n_weather:
            ahead = by_window(self.per_lead, weather_neighbourhoods(clock, inputs, constants)) + shift
        else:
            ahead = self.per_lead(clock) + shift
        state, correlation = ahead, self.correlation[inputs.leads]
        if fleet is not None:
            state, correlation = ahead + fleet.per_lead, fleet.correlation
        if inputs.past_shown is not None:
            past = self.context(self.summarise(inputs))[:, None]
            if features is not None:
                past = past + self.features(constants.feature_gain * features)
            if fleet is not None:
                past = past + fleet.past
            state = torch.addcmul(state, inputs.past_shown * past, 1 + gain)
        outputs = self.output(functional.gelu(state + self.hidden(functional.gelu(state))))

        uncertainty = (1 - correlation.square()).sqrt()
        # With weather forecasts to say where power is heading, the recent level only misleads.
        level = torch.zeros_like(inputs.level) if self.n_weather else inputs.level
        memory = correlation + constants.change_gain * decay[:, 0] * uncertainty
        cycle = constants.change_gain * daily.T * inputs.profile
        baseline = level + memory * (inputs.past[:, -1, :1] - level) + cycle
        if fleet is not None:
            baseline = baseline + fleet.shift
        mean = (baseline + uncertainty * outputs[..., 0])[..., None]
        return torch.cat(
            [mean, mean + uncertainty[..., None] * (outputs[..., 1:] + self.normal_quantiles)], -1
        )


class LinearHead(nn.Module):
    """A linear map for each lead, as the papers use; Bi-TGCN reads the weather forecasts, if any."""

    def __init__(self, *, n_features: int, horizon: int, n_weather: int, n_outputs: int, width: int) -> None:
        super().__init__()
        bound = n_features**-0.5
        self.weight = nn.Parameter(torch.empty(horizon, n_features, n_outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(horizon, n_outputs))
        self.weather = None
        if n_weather:
            self.weather = nn.Sequential(stack_bitgcn(n_weather + 1, width, 1), nn.Linear(width, n_outputs))

    def forward(self, inputs: Inputs, features: Tensor, fleet: FleetTerms | None = None) -> Tensor:
        """From features [batch, 1 or lead, k] to the mean and quantiles [batch, lead, 1 + level]."""
        if fleet is not None:
            features = features + fleet.past + fleet.per_lead
        weight, bias = (pick(x, inputs.leads) for x in (self.weight, self.bias))
        outputs = torch.einsum("blk,lko->blo", features, weight) + bias
        if self.weather is not None:
            weather = torch.cat([inputs.weather[:, :, 0], inputs.available], -1)
            outputs = outputs + pick(self.weather(weather), inputs.leads, axis=1)
        return outputs


class NoBody(nn.Module):
    """Stands in for a body where the head is all there is."""

    n_features = 1

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        return inputs.past.new_zeros(len(inputs.past), 1), inputs.past.new_zeros(())


class Headed(nn.Module):
    """A network that returns features and its own auxiliary loss, under a head."""

    def __init__(
        self,
        body: nn.Module,
        head: WindHead | LinearHead,
        auxiliary_weight: float,
        fleet: FleetLayer | None = None,
    ) -> None:
        super().__init__()
        self.body, self.head, self.auxiliary_weight, self.fleet = body, head, auxiliary_weight, fleet

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The outputs [batch, lead, site, 1 + level] for one site, and the weighted auxiliary loss."""
        fleet = None if self.fleet is None else self.fleet(inputs)
        if not inputs.n_body_windows:
            return self.head(inputs, None, fleet).unsqueeze(2), inputs.past.new_zeros(())
        features, loss = self.body(inputs.for_body())
        features = features[:, None] if features.ndim == 2 else pick(features, inputs.leads, axis=1)
        if n_hidden := len(inputs.past) - len(features):
            features = functional.pad(features, (0, 0, 0, 0, 0, n_hidden))
        return self.head(inputs, features, fleet).unsqueeze(2), self.auxiliary_weight * loss
