"""A panel as the shortfall member reads it. A window is a site and a cutoff, given as places."""

from functools import cached_property

import numpy as np

from ..data.curtailment import censoring
from ..data.panel import Panel
from ..data.timegrid import rows_in_an_hour
from ..networks.constants import ShortfallConstants
from .expectation import EXPECTED, INDEX, expected_load
from .leads import knot_shares
from .neighbourhood import Neighbourhood
from .scaling import HIDDEN_AFTER_HOURS, IDLE, Scaling, in_a_long_outage, learned_power
from .shortfall import shortfall_of
from .windows import make_tables

_DECAY_HOURS = (1.5, 6.0)
_SMOOTHING_HOURS = (1.2, 3.0)


class ShortfallWindows:
    """`neighbourhood` says what to expect, or without one the panel's expected power does."""

    def __init__(
        self,
        panel: Panel,
        scaling: Scaling,
        neighbourhood: Neighbourhood | None,
        horizon: int,
        has_seasons: bool,
        constants: ShortfallConstants,
        times: np.ndarray | None = None,
    ) -> None:
        """Given `times`, only windows with those cutoffs will be asked for."""
        self.panel, self.scaling, self.neighbourhood = panel, scaling, neighbourhood
        self.horizon, self.has_seasons, self.constants = horizon, has_seasons, constants
        self.hour = rows_in_an_hour(panel.grid.step)
        self.shortfall = shortfall_of(constants, self.hour)
        self.first_time = 0 if times is None else int(times.min())
        rows = np.arange(len(panel.rows))
        if times is not None and len(times) * len(self.shortfall.lags) < len(rows):
            rows = np.unique(np.maximum(times[:, None] - self.shortfall.lags, 0))
        # The place after the last is blank, and stands for every row before the panel.
        self._places = np.full(len(panel.rows) + self.shortfall.memory, len(rows))
        self._places[rows] = np.arange(len(rows))
        power, peaks = learned_power(panel)[:, rows], scaling.peak[:, None]
        self.load, self.censoring = power / peaks, np.full_like(power, np.nan)
        if panel.roles.limit:
            limit = learned_power(panel, panel.roles.limit)[:, rows]
            self.censoring = censoring(power, limit, scaling.peak) / peaks
        free = np.where(self.load >= self.censoring, np.nan, self.load)
        expected = neighbourhood.apply(free).clip(0, 1) if neighbourhood else expected_load(panel)[:, rows]
        if np.isnan(expected[free <= IDLE]).any():  # an outage must show even where the weather is missing
            is_out = in_a_long_outage(learned_power(panel), scaling, self.hour)[:, rows]
            expected = np.where(is_out & np.isnan(expected), scaling.centre[:, :1] / peaks, expected)
        self._past = np.full((2, len(free), len(rows) + 1), np.nan, np.float32)
        self._past[..., :-1] = free, expected

    def past(self, sites: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The load that no limit held, and its expectation, [2, window, lag]."""
        places = self._places[times[:, None] - self.shortfall.lags] + sites[:, None] * self._past.shape[-1]
        return self._past.reshape(2, -1).take(places, 1)

    def is_out(self, sites: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Which windows end in an outage so long that it is hidden from the other members."""
        return self._hidden[sites, times - self.first_time]

    @cached_property
    def _hidden(self) -> np.ndarray:
        first = max(self.first_time - HIDDEN_AFTER_HOURS * self.hour - 1, 0)
        is_out = in_a_long_outage(learned_power(self.panel)[:, first:], self.scaling, self.hour)
        return is_out[:, self.first_time - first :]

    def learnable(self) -> tuple[np.ndarray, ...]:
        """The sites and the times of the windows that have weather, and a load within the horizon."""
        counts = np.pad(np.cumsum(~np.isnan(self.load), 1, np.int32), ((0, 0), (0, self.horizon)), "edge")
        has_load = counts[:, self.horizon : -1] > counts[:, : -self.horizon - 1]
        return np.nonzero(has_load & ~np.isnan(self._past[1, :, 1:-1]))

    def outcomes(self, sites: np.ndarray, times: np.ndarray, leads: np.ndarray) -> list[np.ndarray]:
        """The load [window, lead] that followed, and the level above which a limit hid it."""
        rows, last = times[:, None] + leads, self.load.shape[1] - 1
        return [
            np.where(rows > last, np.nan, own[sites[:, None], rows.clip(max=last)])
            for own in (self.load, self.censoring)
        ]

    def ahead(
        self, sites: np.ndarray, times: np.ndarray, leads: np.ndarray, n_shown: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fields of `LeadInputs` for leads [window, lead]. `expected` is NaN where weather is missing.

        Training shows each window only its first `n_shown` leads of weather, as service may.
        """
        sites, times = sites[:, None], times[:, None]
        weather, timing = self._calendar[times + leads - self.first_time], self._timing[leads - 1]
        if self.neighbourhood:
            return weather, np.broadcast_to(self.neighbourhood.means[sites, None], (*leads.shape, 1)), timing
        reach, names = self.constants.weather_hours, self.variables
        steps = leads[..., None] + self.hour * np.arange(-reach, reach + 1)
        steps = np.minimum(steps, self.horizon if n_shown is None else n_shown[:, None, None])
        around = self._weather_at(sites[..., None], times[..., None], steps)
        own = around[..., reach, :]
        around = np.where(np.isnan(around), own[..., None, :], around)
        index, expected = (around[..., names.index(name)] for name in (INDEX, EXPECTED))
        # The other variables are read an hour to either side, and these two throughout.
        parts = [own, (around[..., reach - 1, :] + around[..., reach + 1, :]) / 2]
        parts += [index @ self._filters, 2 * index.std(-1, keepdims=True), expected @ self._filters, weather]
        place = self.scaling.centre.shape[1] - len(names) + names.index(EXPECTED)
        smoothed = expected @ self._filters[:, -2:-1]
        load = self.scaling.centre[sites, place, None] + self.scaling.scale[sites, place, None] * smoothed
        load[np.isnan(own).any(-1)] = np.nan
        return np.nan_to_num(np.concatenate(parts, -1)), load, timing

    @property
    def variables(self) -> list:
        """The names of the weather that is read."""
        return [] if self.neighbourhood else [*self.panel.roles.ahead, *self.panel.roles.run_variables]

    @property
    def place_of_expected(self) -> int:
        """Among the `variables`, or -1."""
        return self.variables.index(EXPECTED) if self.variables else -1

    def owners(self) -> np.ndarray:
        """The variable that each number of `LeadInputs.weather` comes from, or -1 for the calendar."""
        names, n_filters, owners = self.variables, self._filters.shape[1], []
        if names:
            owners = [*range(len(names))] * 2 + [names.index(INDEX)] * (n_filters + 1)
            owners += [names.index(EXPECTED)] * n_filters
        return np.array(owners + [-1] * self._calendar.shape[1])

    def _weather_at(self, sites: np.ndarray, times: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The standardised weather [..., variable] that many steps from each cutoff."""
        first, ahead, runs = self._weather
        rows = (times + steps - first).clip(0, len(ahead) - 1)
        weather = ahead.reshape(len(ahead) * ahead.shape[1], -1).take(rows * ahead.shape[1] + sites, 0)
        if not runs.size:
            return weather
        places = ((times - first) * self.horizon + np.maximum(steps, 1) - 1) * runs.shape[2] + sites
        return np.concatenate([weather, runs.reshape(-1, runs.shape[-1]).take(places, 0)], -1)

    @cached_property
    def _weather(self) -> tuple[int, np.ndarray, np.ndarray]:
        first, panel = self.first_time - self.constants.weather_hours * self.hour, self.panel
        rows = panel.span(panel.first_row + first, panel.last_row)
        (table,) = make_tables(rows, self.scaling, self.horizon, by_site=False)
        return first, np.ascontiguousarray(table.ahead), np.ascontiguousarray(table.runs)

    @cached_property
    def _calendar(self) -> np.ndarray:
        """Two harmonics of the day and one of the year, for the rows from the first cutoff on."""
        grid = self.panel.grid
        rows = np.arange(self.panel.first_row + self.first_time, self.panel.last_row + self.horizon + 1)
        day, year = grid.time_of_day(rows), grid.time_of_year(rows) if self.has_seasons else rows * np.nan
        angles = 2 * np.pi * np.column_stack([day, 2 * day, year])
        return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])).astype(np.float32)

    @cached_property
    def _timing(self) -> np.ndarray:
        leads = np.arange(1, self.horizon + 1)
        decays = np.exp(-(leads[:, None] / self.hour / _DECAY_HOURS).clip(max=30))
        return np.hstack([decays, knot_shares(leads, self.horizon).T]).astype(np.float32)

    @cached_property
    def _filters(self) -> np.ndarray:
        """[hour round a lead, k]: each other hour's difference from the lead's own, then two smooth means."""
        hours = np.arange(-self.constants.weather_hours, self.constants.weather_hours + 1)
        differences = (np.eye(len(hours)) - (hours == 0)[:, None])[:, hours != 0]
        means = np.exp(-0.5 * (hours[:, None] / _SMOOTHING_HOURS) ** 2)
        return np.hstack([1.4 * differences, means / means.sum(0)]).astype(np.float32)
