"""Weather forecasts that come on a coarser step than power, such as every third hour."""

from collections.abc import Hashable

import numpy as np

from .panel import Panel
from .quantities import ANGLES, quantity, turn
from .timegrid import rows_in_a_day

_COARSEST = 1 / 2  # of a day
_COMMON = 0.1  # the share of a column's spacings that shows a step to be one of its own
_FEWEST_SPACINGS = 3


def learn_steps(panel: Panel) -> dict[Hashable, int]:
    """The rows from one value to the next, for each forecast column that does not fill every row."""
    steps = {}
    longest = int(_COARSEST * rows_in_a_day(panel.grid.step))
    for name in panel.roles.ahead:
        _, times = np.nonzero(~np.isnan(panel.select([name])[..., 0]))
        spacings = np.diff(times)
        counts = np.bincount(spacings[(spacings > 0) & (spacings <= longest)])
        # A model's step often lengthens with the lead, so the longest of the common ones counts.
        step = np.flatnonzero(counts >= max(_COMMON * len(spacings), _FEWEST_SPACINGS)).max(initial=1)
        if step > 1:
            steps[name] = int(step)
    return steps


def fill_between(values: np.ndarray, name: Hashable, step: int) -> np.ndarray:
    """A column [site, time], interpolated over its step. A value with no neighbour that near is held."""
    n_rows, is_known = values.shape[1], ~np.isnan(values)
    times = np.arange(n_rows)
    before = np.maximum.accumulate(np.where(is_known, times, -step), 1)
    after = np.minimum.accumulate(np.where(is_known, times, n_rows + step)[:, ::-1], 1)[:, ::-1]
    start, end = (np.take_along_axis(values, rows.clip(0, n_rows - 1), 1) for rows in (before, after))
    is_angle = quantity(name).kind in ANGLES and np.nanmax(np.abs(values), initial=0) > 2 * np.pi
    change = turn(start, end) if is_angle else end - start
    between = start + change * (times - before) / np.maximum(after - before, 1)
    held = np.where(times - before < step, start, np.where(after - times < step, end, np.nan))
    return np.where(after - before <= step, between, held)
