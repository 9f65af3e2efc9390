"""Training batches: which origins and leads they hold, and how they are disturbed."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..networks.inputs import Inputs
from .windows import Windows

VALIDATION_SHARE = 0.1
_MAX_VALIDATION_POINTS = 30_000
_LEADS_PER_STEP = 12  # neighbouring leads teach much the same, so a step samples this many


class Rows(NamedTuple):
    """Origins, and the targets [row, site] that they may be scored on."""

    origins: Tensor
    targets: Tensor


class Split(NamedTuple):
    """Training and validation rows, which share no target, and both together."""

    training: Rows
    validation: Rows
    everything: Rows
    n_skipped: int  # origins with targets but no weather forecast for any of them


def usable_origins(windows: Windows, targets: Tensor, origins: Tensor) -> tuple[Tensor, int]:
    """The origins that have a target with a weather forecast, and how many lack only the forecast."""
    counts = (~targets.isnan()).any(1).cumsum(0)
    origins = origins[counts[origins + windows.horizon] > counts[origins]]
    if not windows.has_weather or not len(origins):
        return origins, 0
    chunks = origins.split(max(1, 2**20 // (windows.horizon * targets.shape[1])))
    truths = (windows.truth(chunk, windows.steps, windows.weather(chunk)[1], targets) for chunk in chunks)
    usable = torch.cat([~truth.isnan().flatten(1).all(1) for truth in truths])
    return origins[usable], int((~usable).sum())


def split_rows(windows: Windows, seed: int) -> Split:
    """Hold out the last tenth of each table's targets, and decompose what the origins need."""
    measured = (~windows.targets.isnan()).any(1).cpu().numpy()
    is_origin, held_out = np.zeros((2, len(measured)), bool)
    tables = [(start, start + length) for start, length in zip(windows.starts, windows.lengths, strict=True)]
    for start, stop in tables:
        if len(rows := start + np.flatnonzero(measured[start:stop])) > 2:
            is_origin[rows[0] : rows[-1]] = True
    origins = torch.from_numpy(np.flatnonzero(is_origin)).to(windows.device)
    origins, n_skipped = usable_origins(windows, windows.targets, origins)
    usable = origins.cpu().numpy()
    for start, stop in tables:
        # Counted in rows that can be learned, so that weather which ends early leaves a tail to validate on.
        own = usable[slice(*np.searchsorted(usable, [start, stop]))]
        if len(rows := own[measured[own + 1]] + 1) > 1:
            held_out[rows[-max(1, round(VALIDATION_SHARE * len(rows)))] : stop] = True
    # Origins that lie apart share no modes, so it is the rows that bound the number of decompositions.
    if len(windows.targets) > windows.max_origins(sharing=True):
        order = torch.randperm(len(origins), generator=torch.Generator().manual_seed(seed))
        origins = origins[order[: windows.max_origins(sharing=False)].sort().values.to(windows.device)]
    windows.decompose(origins)

    tail = torch.from_numpy(held_out).to(windows.device)
    early, late = (windows.targets.where(mask[:, None], torch.nan) for mask in (~tail, tail))
    training, _ = usable_origins(windows, early, origins[~tail[origins + 1]])
    validation = origins[tail[origins + 1]]
    limit = max(16, _MAX_VALIDATION_POINTS // (min(windows.horizon, 48) * late.shape[1]))
    validation = validation[:: max(1, -(-len(validation) // limit)) | 1]  # an odd stride meets every hour
    return Split(Rows(training, early), Rows(validation, late), Rows(origins, windows.targets), n_skipped)


class Sampler:
    """Draws training batches on the device, from a generator of its own and with no host transfer."""

    def __init__(
        self, windows: Windows, batch_size: int, requested: Tensor, zero: float, augment: bool, seed: int
    ) -> None:
        self.windows, self.batch_size, self.requested = windows, batch_size, requested
        self.zero, self.augment = zero, augment
        # Without weather forecasts, the recent season is the best guide to the next, so it is drawn more.
        self.age_exponent = 2 / 3 if augment and len(windows.starts) == 1 and not windows.has_weather else 1.0
        device = windows.device
        self.generator = None if device.type == "meta" else torch.Generator(device).manual_seed(seed)

    def draw(self, rows: Rows) -> tuple[Inputs, Tensor]:
        """A batch of inputs and its targets."""
        windows = self.windows
        places = self._uniform(self.batch_size) ** self.age_exponent
        picks = (places * len(rows.origins)).long().clamp(max=len(rows.origins) - 1)
        origins, leads = rows.origins[picks], windows.steps
        if windows.has_past and windows.horizon > _LEADS_PER_STEP:
            strata = (leads[:_LEADS_PER_STEP] + self._uniform(_LEADS_PER_STEP)) / _LEADS_PER_STEP
            leads = (strata * windows.horizon).long().clamp(max=windows.horizon - 1)
        inputs = windows.inputs(origins, leads, self._requests() if windows.has_weather else self.requested)
        truth = windows.truth(origins, leads, inputs.available, rows.targets)
        return self._disturb(inputs, truth) if self.augment and windows.has_past else (inputs, truth)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.windows.device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.windows.device)

    def _requests(self) -> Tensor:
        """Service masks the weather at leads that were not asked for, so training does too."""
        kind, one, other = self._uniform(3, self.batch_size, 1)
        place = self.windows.steps
        one, other = ((x * self.windows.horizon).long() for x in (one, other))
        stretch = (place >= torch.minimum(one, other) * (kind < 0.1)) & (place <= torch.maximum(one, other))
        return torch.where(kind < 0.2, stretch, self.requested | (kind > 0.6))

    def _disturb(self, inputs: Inputs, truth: Tensor) -> tuple[Inputs, Tensor]:
        """Keep a network from recognising the few weather spells that it trains on."""
        size, _, n_variables = inputs.past.shape
        is_power = torch.arange(n_variables, device=truth.device) == 0
        # Sensors die in service, so some die in training.
        alive = self._uniform(size, n_variables) > torch.where(is_power, 0.01, 0.05)
        # Without weather forecasts to fix its scale, a farm a little larger or smaller is as good.
        jitter = 0.0 if self.windows.has_weather else 0.2
        gain = (jitter * self._normal(size, 1)).exp()
        shift = (1 - gain) * self.zero
        gains, shifts = torch.where(is_power, gain, 1) * alive, shift * (is_power & alive)
        modes = inputs.modes
        if modes.numel():
            modes = modes * gains[:, None, :, None, None]
            modes[:, :, :, 0] += shifts[:, None, :, None]
        # Long means tell the date, by which a network could recall what followed.
        noise = (1.0 if self.windows.has_weather else 0.5) * self._normal(*inputs.trends.shape)
        # The head must do well without the network, and with weather forecasts, without the past at all.
        trusted = self._uniform(size, 2) > 0.5
        return inputs._replace(
            past=torch.addcmul(shifts[:, None], inputs.past, gains[:, None]),
            observed=inputs.observed * alive[:, None],
            modes=modes,
            trends=inputs.trends * gain + shift + noise,
            level=inputs.level * gain + shift,
            profile=inputs.profile * gain,
            trust=torch.cat([trusted[:, :1] | (not self.windows.has_weather), trusted[:, 1:]], 1).float(),
        ), torch.addcmul(shift[..., None], truth, gain[..., None])
