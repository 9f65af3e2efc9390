"""Trailing windows of a series with gaps, cut the same way in training and in service."""

import numpy as np

N_WEATHER_FEATURES = 3  # for each variable: its forecast for the lead, and its means before and after
_NEIGHBOURS = 3  # leads to either side whose weather is read too
_HINGES = (-1.0, 0.0, 1.0)  # in standard deviations


class TrailingWindows:
    """The windows of `length` rows in `values[row, variable]`, where variable 0 is power.

    A window is named by its last row. Gaps are filled from inside the window alone, so a forecast
    depends on no measurement outside it. Weather forecasts are `ahead[row, variable]`, by the time that
    they are for, and `runs[row, lead, variable]`, by the time that they were known.
    """

    def __init__(self, values: np.ndarray, length: int, ahead: np.ndarray, runs: np.ndarray) -> None:
        self.values, self.length, self._ahead, self._runs = values, length, ahead, runs
        self.horizon, self.n_weather = runs.shape[1], ahead.shape[-1] + runs.shape[-1]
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

    def weather(self, ends: np.ndarray, leads: np.ndarray | int) -> np.ndarray:
        """Each variable's forecast `leads` rows after `ends`, which broadcast, and its means to either side.

        The last axis holds the three groups. A missing neighbour counts as no change.
        """
        own = np.nan_to_num(self._forecast(ends, leads))
        sides = []
        for direction in (-1, 1):
            neighbours = [self._forecast(ends, leads + direction * k) for k in range(1, _NEIGHBOURS + 1)]
            sides.append(np.mean([np.where(np.isnan(each), own, each) for each in neighbours], axis=0))
        return np.concatenate([own, *sides], -1)

    def bent_weather(self, ends: np.ndarray, leads: np.ndarray | int) -> np.ndarray:
        """`weather`, with hinges of each lead's own forecast, from which a line can make a power curve."""
        weather = self.weather(ends, leads)
        own = weather[..., : self.n_weather]
        return np.concatenate([weather, *(np.maximum(own - hinge, 0) for hinge in _HINGES)], -1)

    def targets(self, ends: np.ndarray, leads: np.ndarray | int) -> np.ndarray:
        """Power `leads` rows after `ends`, which broadcast; NaN in gaps and where the weather is missing."""
        power = _rows_or_nan(self.values[:, :1], ends + leads)[..., 0]
        return np.where(np.isnan(self._forecast(ends, leads)).any(-1), np.nan, power)

    def training_ends(self) -> np.ndarray:
        """The windows that hold power and are followed by some within the horizon."""
        ends = np.arange(self.length - 1, len(self.values) - 1)
        followed = self._next[ends + 1, 0] <= np.minimum(ends + self.horizon, len(self.values) - 1)
        return ends[self.has_power(ends) & followed]

    def _forecast(self, ends: np.ndarray, leads: np.ndarray | int) -> np.ndarray:
        """`[..., variable]`; NaN outside the horizon."""
        ends, leads = np.broadcast_arrays(ends, leads)
        held = np.clip(leads, 1, self.horizon)
        forecast = np.concatenate([_rows_or_nan(self._ahead, ends + held), self._runs[ends, held - 1]], -1)
        return np.where((held == leads)[..., None], forecast, np.nan)


def _rows_or_nan(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where((rows < len(values))[..., None], values[np.minimum(rows, len(values) - 1)], np.nan)
