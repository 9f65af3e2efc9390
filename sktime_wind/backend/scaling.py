"""Standardisation learned from training rows, which gross spikes cannot disturb."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

_BULK = (0.02, 0.98)
_MARGIN = 2.0  # a value further outside the bulk than this many times its width is a fault
SUSTAINED = 6  # unless power stays up there for this many rows: then the farm has grown


class Scaling(TypedDict):
    """One entry for each variable, power first. Values from `low` to `high` are plausible."""

    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray


def learn_scaling(variables: Sequence[np.ndarray], ceiling: float | None = None) -> Scaling:
    """Learn from each variable's values. A `ceiling` on power tells its spikes more exactly."""
    learned = np.empty((4, len(variables)))
    for number, values in enumerate(variables):
        values = values[~np.isnan(values)]
        bottom, top = np.quantile(values, _BULK)
        # A variable that barely varies, such as a flag, has no bulk: its whole range stands in.
        margin = _MARGIN * (top - bottom or np.ptp(values) or abs(top) or 1.0)
        low, high = bottom - margin, top + margin
        if number == 0 and ceiling is not None:
            high = 1.5 * max(ceiling, top)
        values = values[(values >= low) & (values <= high)]
        size, spread = np.abs(values).max(), values.std()
        learned[:, number] = values.mean(), spread if spread > 1e-9 * size else size or 1.0, low, high
    return Scaling(centre=learned[0], scale=learned[1], low=learned[2], high=learned[3])


def standardise(values: np.ndarray, scaling: Scaling, variables: slice, clip: bool = False) -> np.ndarray:
    """Standardise [..., variable] to float32. Implausible values become NaN, or with `clip` the limit."""
    held = np.clip(values, scaling["low"][variables], scaling["high"][variables])
    if not clip:
        held[held != values] = np.nan
    return ((held - scaling["centre"][variables]) / scaling["scale"][variables]).astype(np.float32)


def restore_sustained(scaled: np.ndarray, power: np.ndarray, scaling: Scaling) -> None:
    """Put back, into `scaled`, power that has been implausibly high for `SUSTAINED` rows on end."""
    limit = scaling["high"][0]
    if (high := power > limit).any():
        sustained = np.convolve(high, np.ones(SUSTAINED))[: len(high)] == SUSTAINED
        held = np.minimum(power[sustained], 2 * limit)
        scaled[sustained] = (held - scaling["centre"][0]) / scaling["scale"][0]
