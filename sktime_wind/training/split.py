"""Which cutoffs are trained on, and which are held out."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..model.windows import Windows
from .recipe import Recipe

_CHUNK_POINTS = 2**20


class Samples(NamedTuple):
    """Origins, and the targets [row, site] that they may be scored on."""

    origins: Tensor
    targets: Tensor


class Split(NamedTuple):
    """Training and validation rows, which share no target, and both together."""

    training: Samples
    validation: Samples
    everything: Samples
    n_skipped: int  # origins with targets but no weather forecast for any of them


def usable_origins(windows: Windows, targets: Tensor, origins: Tensor) -> tuple[Tensor, int]:
    """The origins that have a target with a weather forecast, and how many lack only the forecast."""
    counts = (~targets.isnan()).any(1).cumsum(0)
    origins = origins[counts[origins + windows.horizon] > counts[origins]]
    if not windows.has_weather or not len(origins):
        return origins, 0
    chunks = origins.split(max(1, _CHUNK_POINTS // (windows.horizon * targets.shape[1])))
    truths = (windows.truth(chunk, windows.steps, windows.is_complete[chunk], targets) for chunk in chunks)
    usable = torch.cat([~truth.isnan().flatten(1).all(1) for truth in truths])
    return origins[usable], int((~usable).sum())


def split_rows(windows: Windows, recipe: Recipe, seed: int) -> Split:
    """Hold out the end of each table's targets, and decompose what the origins need."""
    measured = (~windows.targets.isnan()).any(1).cpu().numpy()
    origins, n_skipped = usable_origins(windows, windows.targets, _among_measurements(windows, measured))
    held_out = _held_out_rows(windows, measured, origins.cpu().numpy(), recipe.validation_share)
    # Origins that lie apart share no modes, so it is the rows that bound the number of decompositions.
    if len(windows.targets) > windows.max_origins(sharing=True):
        order = torch.randperm(len(origins), generator=torch.Generator().manual_seed(seed))
        origins = origins[order[: windows.max_origins(sharing=False)].sort().values.to(windows.device)]
    windows.prepare(origins)

    early, late = (windows.targets.where(mask[:, None], torch.nan) for mask in (~held_out, held_out))
    training, _ = usable_origins(windows, early, origins[~held_out[origins + 1]])
    validation = _thinned(origins[held_out[origins + 1]], windows, recipe)
    return Split(
        Samples(training, early), Samples(validation, late), Samples(origins, windows.targets), n_skipped
    )


def _among_measurements(windows: Windows, measured: np.ndarray) -> Tensor:
    """The rows from each table's first measurement to just before its last."""
    is_origin = np.zeros(len(measured), bool)
    for start, length in zip(windows.starts, windows.lengths, strict=True):
        if len(rows := start + np.flatnonzero(measured[start : start + length])) > 2:
            is_origin[rows[0] : rows[-1]] = True
    return torch.from_numpy(np.flatnonzero(is_origin)).to(windows.device)


def _held_out_rows(windows: Windows, measured: np.ndarray, origins: np.ndarray, share: float) -> Tensor:
    """A mask of each table's last rows.

    The share is of rows that can be learned, so that weather which ends early leaves some to validate on.
    """
    held_out = np.zeros(len(measured), bool)
    if windows.stride:
        # Sites share their weather, so the same rows are held out at all of them.
        if len(times := np.unique((origins[measured[origins + 1]] + 1) % windows.stride)) > 1:
            held_out = np.arange(len(measured)) % windows.stride >= times[-max(1, round(share * len(times)))]
        return torch.from_numpy(held_out).to(windows.device)
    for start, stop in zip(windows.starts, windows.starts + windows.lengths, strict=True):
        own = origins[slice(*np.searchsorted(origins, [start, stop]))]
        if len(learnable := own[measured[own + 1]] + 1) > 1:
            held_out[learnable[-max(1, round(share * len(learnable)))] : stop] = True
    return torch.from_numpy(held_out).to(windows.device)


def _thinned(origins: Tensor, windows: Windows, recipe: Recipe) -> Tensor:
    """Evenly spaced origins, few enough for a quick check."""
    points_per_origin = min(windows.horizon, recipe.validation_points_per_cutoff) * windows.targets.shape[1]
    most = max(recipe.fewest_validation_cutoffs, recipe.validation_points // points_per_origin)
    stride = math.ceil(len(origins) / most)
    # An even stride would never meet half the hours of the day.
    return origins[:: stride if stride % 2 else stride + 1]
