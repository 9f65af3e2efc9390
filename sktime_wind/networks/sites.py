"""How a site of a fleet reads its neighbours: along learned graphs, or by attention."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .constants import Constants
from .inputs import FleetInputs, Inputs, by_window, round_each_lead
from .rows import pick

N_SCALES = 4
_BLOCKS = 3  # means of the latest rows that each scale reads
NEIGHBOUR_ROWS = _BLOCKS * 2 ** (N_SCALES - 1)  # the most that are read of a window


class MixerShape(NamedTuple):
    """What a mixer reads of each site, and the width of what it gives."""

    window_length: int
    n_variables: int
    width: int


def scale_filters(length: int, change_gain: float) -> Tensor:
    """Filters [time, scale, k]: the last value, and the changes between means over 1, 2, 4 or 8 rows."""
    lags = torch.eye(length)[:, (length - 1 - torch.arange(NEIGHBOUR_ROWS)).clamp(min=0)]
    scales = []
    for scale in range(N_SCALES):
        means = lags[:, : _BLOCKS * 2**scale].unflatten(1, (_BLOCKS, -1)).mean(-1)
        steps = torch.cat([lags[:, :1], means], 1)
        scales.append(torch.cat([lags[:, :1], change_gain * (steps[:, :-1] - steps[:, 1:])], 1))
    return torch.stack(scales, 1)


class Edges(nn.Module):
    """Each edge's logit in each graph: a perceptron over the pair's correlations, plus its own weight."""

    pair_correlations: Tensor

    def __init__(self, pair_correlations: Tensor, n_graphs: int, constants: Constants) -> None:
        super().__init__()
        self.gain, width = constants.edge_gain, constants.edge_width
        # Only how a neighbour stands among the site's others matters to a softmax.
        centred = pair_correlations - pair_correlations.mean(1, keepdim=True)
        relative = centred / (centred.square().mean(1, keepdim=True).sqrt() + 0.02)
        self.register_buffer(
            "pair_correlations", torch.cat([2 * pair_correlations, relative], -1), persistent=False
        )
        self.score = nn.Sequential(
            nn.Linear(2 * pair_correlations.shape[-1], width), nn.GELU(), nn.Linear(width, n_graphs)
        )
        self.site_logits = nn.Parameter(torch.zeros(*pair_correlations.shape[:2], n_graphs))

    def forward(self) -> Tensor:
        """Logits [site, graph, neighbour]."""
        return self.gain * (self.score(self.pair_correlations) + self.site_logits).mT


class SiteMixer(nn.Module):
    """Turns each neighbour's recent rows into a token at each scale; a subclass weighs the tokens."""

    filters: Tensor

    def __init__(
        self, pair_correlations: Tensor, shape: MixerShape, n_hops: int, constants: Constants
    ) -> None:
        super().__init__()
        self.furthest, channels = constants.furthest, constants.site_channels
        filters = scale_filters(min(shape.window_length, NEIGHBOUR_ROWS), constants.change_gain)
        self.register_buffer("filters", filters, persistent=False)
        n_inputs = shape.n_variables * (1 + _BLOCKS) + shape.n_variables + 1
        self.edges = Edges(pair_correlations, N_SCALES, constants)
        self.embed = nn.Parameter(torch.randn(N_SCALES, n_inputs, channels) * n_inputs**-0.5)
        self.merge = nn.Linear(N_SCALES * n_hops * (channels + 1), shape.width)

    def graphs(self) -> Tensor:
        """What each site takes from each neighbour, [site, scale, neighbour]."""
        return self.edges().softmax(-1)

    def weights(self, sites: Tensor, tokens: Tensor) -> Tensor:
        """From tokens [batch, node, scale, channel] to weights [batch, scale, hop, neighbour]."""
        raise NotImplementedError

    def forward(self, fleet: FleetInputs) -> Tensor:
        """What the neighbours say, [batch, width]."""
        past, level = (values.clamp(-self.furthest, self.furthest) for values in (fleet.past, fleet.level))
        features = torch.cat([past.flatten(2), 1 - fleet.observed, level[..., None]], -1)
        tokens = functional.leaky_relu_(features @ self._embedding(past.shape[3]), 0.3)
        weights = self.weights(fleet.sites, tokens.unflatten(-1, (N_SCALES, -1)))
        # A silent neighbour's share goes to the others.
        weights = weights * fleet.observed[:, None, None, 1:, 0]
        heard = weights.sum(-1, keepdim=True)
        weights = weights / (heard + 0.02)
        # Every scale's weights on every scale's tokens, since a CPU is slow at many tiny products.
        sums = functional.pad(weights.flatten(1, 2), (1, 0)) @ tokens
        sums = sums.view(*weights.shape[:3], N_SCALES, -1).diagonal(0, 1, 3).movedim(-1, 1)
        return self.merge(torch.cat([sums.contiguous(), 1 - heard], -1).flatten(1))

    def _embedding(self, n_variables: int) -> Tensor:
        """Each scale's filters and its embedding of them, and of the context, as one matrix."""
        n_filtered = n_variables * (1 + _BLOCKS)
        of_filters = self.embed[:, :n_filtered].unflatten(1, (n_variables, -1))
        of_filters = torch.einsum("tsk,svkc->tvsc", self.filters, of_filters)
        return torch.cat([of_filters.flatten(0, 1), self.embed[:, n_filtered:].transpose(0, 1)]).flatten(1)


class SiteGraph(SiteMixer):
    """Mix-hop propagation among a site's neighbours, along one learned graph for each scale."""

    neighbours: Tensor
    landings: Tensor

    def __init__(
        self,
        neighbours: Tensor,
        pair_correlations: Tensor,
        shape: MixerShape,
        depth: int,
        constants: Constants,
    ) -> None:
        super().__init__(pair_correlations, shape, depth, constants)
        self.depth = depth
        # Which of a site's neighbours each edge of each of them leads to, [site, neighbour × edge, neighbour]
        leads_to = neighbours[neighbours][..., None] == neighbours[:, None, None]
        landings = leads_to & (leads_to.cumsum(2, dtype=torch.int8) == 1)
        self.register_buffer("neighbours", neighbours, persistent=False)
        self.register_buffer("landings", landings.flatten(1, 2).float(), persistent=False)

    def weights(self, sites: Tensor, tokens: Tensor) -> Tensor:
        # Propagation is linear, so the site's row of each power of the graph does all of it.
        hops = [self.graphs()]
        if self.depth > 1:
            theirs = pick(hops[0], self.neighbours.flatten()).unflatten(0, self.neighbours.shape)
            for _ in range(1, self.depth):
                hops.append((hops[-1][..., None] * theirs.transpose(1, 2)).flatten(2) @ self.landings)
        return pick(torch.stack(hops, 2), sites)


class SiteAttention(SiteMixer):
    """Attention under a mask that leaves each site its neighbours, with a head for each scale."""

    def __init__(self, pair_correlations: Tensor, shape: MixerShape, constants: Constants) -> None:
        super().__init__(pair_correlations, shape, 1, constants)
        self.query = nn.Parameter(torch.zeros(N_SCALES, 1 + constants.site_channels, constants.site_channels))

    def weights(self, sites: Tensor, tokens: Tensor) -> Tensor:
        query = torch.einsum("bsc,scd->bsd", tokens[:, 0], self.query[:, 1:]) + self.query[:, 0]
        scores = (tokens[:, 1:] * query[:, None]).sum(-1).mT * tokens.shape[-1] ** -0.5
        return (scores + pick(self.edges(), sites)).softmax(-1)[:, :, None]


class WeatherMixer(nn.Module):
    """A few weighted sums of the sites' weather forecasts, read round each lead.

    Sums leave a network too little to tell one day from another by. The weights are those of learned
    graphs, plus each site's own, of either sign.
    """

    def __init__(self, pair_correlations: Tensor, n_weather: int, width: int, constants: Constants) -> None:
        super().__init__()
        self.constants, n_sums = constants, constants.n_weather_sums
        n_sites, n_neighbours = pair_correlations.shape[:2]
        self.edges = Edges(pair_correlations, n_sums, constants)
        self.embed = nn.Parameter(torch.randn(n_sums, 1, 2 * n_weather) * (2 * n_weather) ** -0.5)
        self.site_weights = nn.Parameter(torch.zeros(n_sites, n_sums, 1 + n_neighbours, 2 * n_weather))
        self.merge = nn.Linear(n_sums * (2 * constants.fleet_weather_reach + 1), width)

    def forward(self, inputs: Inputs) -> Tensor:
        """What the fleet's weather says of each lead, [batch, lead, width]."""
        fleet = inputs.fleet
        assert fleet is not None
        shared = functional.pad(self.edges().softmax(-1), (1, 0))[..., None] * self.embed
        own = fleet.identity_shown[..., None] * pick(self.site_weights, fleet.sites)
        weights = pick(shared, fleet.sites) + own
        straight, curved = (part.flatten(2) for part in weights.chunk(2, -1))
        # Power levels off in calms and in storms, so their speeds should not sway a sum.
        # This is tanh, by a sigmoid, which a CPU takes several times faster.
        weather = fleet.weather.flatten(2).mT
        curve = (2 * weather).sigmoid_().sub_(0.5)
        sums = torch.baddbmm(straight @ weather, curved, curve, alpha=2 * self.constants.curve_gain)
        sums = sums.flatten().view_as(sums)  # so that its gradient is contiguous, and the products stay fast
        around, _ = round_each_lead(sums.mT, inputs, self.constants.fleet_weather_reach)
        return by_window(self.merge, around.flatten(0, 1))
