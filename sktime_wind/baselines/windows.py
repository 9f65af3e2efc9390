"""Trailing windows of a series with gaps, cut the same way in training and in service."""

import numpy as np


class Windows:
    """The windows of `length` rows in `values[row, variable]`, where variable 0 is power.

    A window is named by its last row. Gaps are filled from inside the window alone, so a forecast
    depends on no row outside it.
    """

    def __init__(self, values: np.ndarray, length: int) -> None:
        self.values, self.length = values, length
        rows, seen = np.arange(len(values))[:, None], ~np.isnan(values)
        self._previous = np.maximum.accumulate(np.where(seen, rows, -1))
        self._next = np.minimum.accumulate(np.where(seen, rows, len(values))[::-1])[::-1]

    def has_power(self, ends: np.ndarray) -> np.ndarray:
        """Whether each window holds a measurement of power."""
        return self._previous[ends, 0] > np.maximum(ends - self.length, -1)

    def past(self, ends: np.ndarray) -> np.ndarray:
        """`[window, time, variable]`; a variable never seen in a window is 0, its training mean."""
        rows = ends[:, None] + np.arange(1 - self.length, 1)
        first, last = rows[:, :1], ends[:, None, None]
        source = self._previous[rows]
        source = np.where(source < first[..., None], self._next[first], source)
        filled = self.values[np.minimum(source, last), np.arange(self.values.shape[1])]
        return np.where(source > last, 0, filled)

    def targets(self, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Power `leads` rows after `ends`, which broadcast; NaN in gaps and past the last row."""
        rows = ends + leads
        return np.where(
            rows < len(self.values), self.values[np.minimum(rows, len(self.values) - 1), 0], np.nan
        )

    def training_ends(self, horizon: int) -> np.ndarray:
        """The windows that hold power and are followed by some within `horizon` rows."""
        ends = np.arange(self.length - 1, len(self.values) - 1)
        followed = self._next[ends + 1, 0] <= np.minimum(ends + horizon, len(self.values) - 1)
        return ends[self.has_power(ends) & followed]
