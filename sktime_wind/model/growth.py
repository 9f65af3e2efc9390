"""How far each site has outgrown its training rows, as known at each cutoff."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..data.panel import Panel
from .scaling import Scaling

_LEAST_GROWTH = 1.5  # a peak that is only a little higher may be a windier day's


def growth_factors(
    panel: Panel, cutoffs: np.ndarray, scaling: Scaling, memory: int, ceilings: np.ndarray | None
) -> np.ndarray:
    """How many times as large each site is taken to be, [site, cutoff], from the last `memory` rows.

    `ceilings` [site, cutoff] are just above the peaks that the meters knew then, or infinite.
    """
    first = max(cutoffs.min() + 1 - memory, panel.first_row)
    power, times = panel.span(first, cutoffs.max()).power, cutoffs - first
    high, peak = scaling.high[:, :1], scaling.peak[:, None]
    factors = np.ones((len(power), len(cutoffs)))
    if (power > high).any():
        highest = maximum_filter1d(np.fmax(power, 0), memory, origin=(memory - 1) // 2, mode="constant")
        highest = highest[:, times]
        # By doublings, so that cutoffs share a few factors.
        factors = np.where(highest > high, 2 ** np.round(np.log2(highest / peak + 1)), 1)
    if ceilings is None:
        return factors
    # Rows that are mostly silent cannot show a site's size, but its meter remembers it.
    growth = ceilings / peak
    if not (has_grown := np.isfinite(growth) & (growth > _LEAST_GROWTH)).any():
        return factors
    n_gaps = np.pad(np.isnan(power).cumsum(1), ((0, 0), (memory, 0)))
    is_silent = n_gaps[:, times + memory] - n_gaps[:, times] > memory / 2
    return np.where(has_grown & is_silent, growth.round(1), factors)
