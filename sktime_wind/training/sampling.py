"""Training batches: which origins and leads they hold, and how they are disturbed."""

import torch
from torch import Tensor

from ..networks.inputs import FleetInputs, Inputs
from .recipe import Augmentation
from .split import Samples
from .task import Task


class Sampler:
    """Draws training batches on the device, with no host transfer."""

    def __init__(self, task: Task, seed: int) -> None:
        windows, recipe = task.windows, task.recipe
        self.windows, self.recipe, self.requested, self.zero = windows, recipe, task.requested, task.zero
        favours_recent = len(windows.starts) == 1 and not windows.has_weather
        self.recency_exponent = recipe.recency_exponent if favours_recent else 1.0
        # A CUDA graph follows only the global generator, for which the trainer's stream stands in.
        self.generator = torch.Generator().manual_seed(seed) if windows.device.type == "cpu" else None

    def draw(self, rows: Samples, with_past: bool = True) -> tuple[Inputs, Tensor, Tensor | None]:
        """A batch of inputs, its targets, and the levels at which limits hide them."""
        windows, augmentation = self.windows, self.recipe.augmentation
        places = self._uniform(self.recipe.batch_size) ** self.recency_exponent
        origins = rows.origins[(places * len(rows.origins)).long().clamp(max=len(rows.origins) - 1)]
        leads = self._draw_leads()
        inputs = windows.inputs(origins, leads, self._draw_shown() if windows.has_weather else None)
        truth = windows.truth(origins, leads, inputs.available, rows.targets)
        censoring = windows.censoring_at(origins, leads)
        if not with_past:
            fleet = inputs.fleet and inputs.fleet._replace(past=inputs.fleet.past[:, :, :0])
            inputs = inputs._replace(past_shown=None, fleet=fleet)
        if augmentation:
            inputs, gain, shift = self._disturb(inputs, augmentation)
            truth = torch.addcmul(shift, truth, gain)
            censoring = None if censoring is None else torch.addcmul(shift, censoring, gain)
        return inputs, truth, censoring

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, dtype=torch.float32, device=self.windows.device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32, device=self.windows.device)

    def _draw_leads(self) -> Tensor:
        """One lead from each of several equal parts of the horizon."""
        recipe, steps, horizon = self.recipe, self.windows.steps, self.windows.horizon
        count = recipe.leads_per_step_with_weather if self.windows.has_weather else recipe.leads_per_step
        if horizon <= count:
            return steps
        places = (steps[:count] + self._uniform(count)) / count
        return (places * horizon).long().clamp(max=horizon - 1)

    def _draw_shown(self) -> Tensor:
        """Where each window is shown the weather, [batch, horizon]. Service may give only some leads."""
        recipe, steps = self.recipe, self.windows.steps
        lot, *ends = self._uniform(3, recipe.batch_size, 1)
        ends = [(end * self.windows.horizon).long() for end in ends]
        first = torch.minimum(*ends) * (lot < recipe.inner_stretch_share)
        stretch = (steps >= first) & (steps <= torch.maximum(*ends))
        shows_stretch = lot < recipe.inner_stretch_share + recipe.first_leads_share
        shows_all = lot > 1 - recipe.all_leads_share
        return torch.where(shows_stretch, stretch, self.requested | shows_all)

    def _disturb(self, inputs: Inputs, how: Augmentation) -> tuple[Inputs, Tensor, Tensor]:
        """Resize the farm, kill some sensors, blur the trends, and hide some inputs from the head.

        Also gives the gain and the shift that resize the targets.
        """
        size, _, n_variables = inputs.past.shape
        has_weather = self.windows.has_weather
        is_power = torch.arange(n_variables, device=self.windows.device) == 0
        death_chance = torch.where(is_power, how.dead_meter_chance, how.dead_sensor_chance)
        alive = self._uniform(size, n_variables) > death_chance
        gain = ((0.0 if has_weather else how.size_jitter) * self._normal(size, 1)).exp()
        zero = self.zero.mean() if inputs.fleet is None else self.zero[inputs.fleet.sites, None]
        shift = (1 - gain) * zero  # so that zero power stays zero
        gains, shifts = torch.where(is_power, gain, 1) * alive, shift * (is_power & alive)
        modes = inputs.modes
        if modes.numel():
            is_lowest = torch.arange(modes.shape[3], device=modes.device)[:, None] == 0
            modes = modes * gains[:, None, :, None, None] + shifts[:, None, :, None, None] * is_lowest
        noise = how.trend_noise_with_weather if has_weather else how.trend_noise
        trends = inputs.trends * gain + shift + noise * self._normal(*inputs.trends.shape)
        past_shown = (self._uniform(size, 1, 1) > how.past_hiding_chance).float()
        disturbed = inputs._replace(
            past=torch.addcmul(shifts[:, None], inputs.past, gains[:, None]),
            observed=inputs.observed * alive[:, None],
            modes=modes,
            trends=trends,
            level=inputs.level * gain + shift,
            profile=inputs.profile * gain,
            past_shown=past_shown if has_weather and inputs.past_shown is not None else inputs.past_shown,
            n_body_windows=max(round(size * (1 - how.body_hiding_chance)), min(size, 2)),  # for batch norm
            fleet=inputs.fleet and self._disturb_fleet(inputs.fleet, gains, shifts, how),
        )
        return disturbed, gain[..., None], shift[..., None]

    def _disturb_fleet(
        self, fleet: FleetInputs, gains: Tensor, shifts: Tensor, how: Augmentation
    ) -> FleetInputs:
        """Resize the neighbours as the site was, silence some, and hide the fleet or the site's name."""
        size, n_nodes, n_rows, _ = fleet.past.shape
        row_gains, row_shifts = (part[:, None].repeat(1, 1, n_rows) for part in (gains, shifts))
        heard = self._uniform(size, n_nodes, 1) > how.silent_neighbour_chance
        named, in_company = self._uniform(2, size, 1, 1)
        level = fleet.level * gains[:, :1] + shifts[:, :1]
        return fleet._replace(
            season=fleet.season + how.season_noise * self._normal(*fleet.season.shape) * (fleet.season != 0),
            past=torch.addcmul(row_shifts, fleet.past.flatten(2), row_gains).view_as(fleet.past),
            ridge_forecast=fleet.ridge_forecast * gains[:, None, :1] * (named > how.nameless_chance),
            observed=fleet.observed * heard * (gains[:, None] > 0),
            level=level + how.neighbour_level_noise * self._normal(size, n_nodes),
            identity_shown=(named > how.nameless_chance).float(),
            influence=fleet.influence * (in_company > how.alone_chance),
        )
