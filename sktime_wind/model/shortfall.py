"""The shortfall at a cutoff: how the load compared with its expectation, over hours to weeks."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..networks.constants import ShortfallConstants
from .scaling import IDLE
from .threads import matmul

_FLAT = 0.012  # a load this near its highest is at it
_LEAST_SEEN = 0.3  # a mean over less of its span shrinks to 0
_N_HELD = 3  # readings that a size must reach, since one may be a spike


@dataclass(frozen=True)
class Shortfall:
    """It reads every recent row and a thinning sample of earlier ones, as [window, lag], latest first."""

    constants: ShortfallConstants
    hour: int  # rows

    @cached_property
    def lags(self) -> np.ndarray:
        """How many rows before the cutoff each lies."""
        lags = [0]
        while (lag := lags[-1] + max(1, lags[-1] // self.constants.rows_per_lag)) < self.memory:
            lags.append(lag)
        return np.array(lags)

    @property
    def memory(self) -> int:
        """The rows that the lags span."""
        return self.constants.spans[-1] * self.hour

    def n_lags(self, hours: int) -> int:
        """How many lie within the last `hours`."""
        return int(np.searchsorted(self.lags, hours * self.hour))

    def growth(self, load: np.ndarray) -> np.ndarray:
        """By how many times each window's site has outgrown its peak, at least 1, [window, 1]."""
        highest = np.partition(np.fmax(load, 0), -_N_HELD)[:, -_N_HELD, None]
        return np.maximum(highest / self.constants.largest_load, 1)

    def unmade_hours(self, highest: np.ndarray, expected: np.ndarray, level: float) -> np.ndarray:
        """The full-load hours that were expected above a level, since the load last passed it."""
        return matmul((highest <= level) * np.maximum(expected - level, 0), self._hours)

    def share_made(self, load: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Of the expected load, since the time from which a shortfall fits best; NaN with none for a day."""
        is_seen = ~np.isnan(load + expected)
        made, meant = (
            np.cumsum(np.where(is_seen, own * expected, 0) * self._hours, 1) for own in (load, expected)
        )
        shares = (made / (meant + 1e-9)).clip(0, 1)
        best = shares[np.arange(len(load)), ((1 - shares) ** 2 * meant).argmax(1)]
        return np.where(is_seen[:, : self.n_lags(24)].any(1), best, np.nan)

    def describe(self, load: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fields of `PastInputs`. A row counts if it has both a load and an expectation."""
        constants, weights, windows = self.constants, self._weights, np.arange(len(load))
        is_seen = ~np.isnan(load + expected)
        steps = np.abs(np.diff(load, append=np.float32(np.nan))).clip(max=1)
        change = np.nan_to_num(load[:, 0] - load[:, 1])
        swings = matmul(np.fmax(steps, 0), weights) / matmul(~np.isnan(steps), weights).clip(_LEAST_SEEN)
        load, expected = np.where(is_seen, load.clip(0, 1.3), 0), np.where(is_seen, expected, 0)
        seen = matmul(is_seen, weights)

        def mean(values: np.ndarray) -> np.ndarray:
            return matmul(values, weights) / np.maximum(seen, _LEAST_SEEN)

        made, meant = mean(load), mean(expected)
        # In a calm the ratio says nothing, and so tends to 1.
        least = 0.004 + 0.15 / np.array(constants.spans, np.float32) ** 0.7
        ratios = ((made + least) / (meant + least)).clip(max=1.6)

        ends = [self.n_lags(hours) - 1 for hours in constants.highs]
        highest = np.maximum.accumulate(load, 1)
        highs, expected_highs = highest[:, ends], np.maximum.accumulate(expected, 1)[:, ends]
        time_at_the_high = [
            mean(load > highs[:, [high]] - _FLAT)[:, span] * (highs[:, high] > 0.03)
            for high, span in ((0, 1), (2, 3), (3, 4), (5, 5))
        ]
        newest = is_seen.argmax(1)
        latest, age = load[windows, newest], np.where(is_seen.any(1), self.lags[newest], self.memory)

        # Each is brought to about 1.
        context = [
            2 * (ratios - 1),
            4 * (made - meant),
            2 * meant[:, :4] - 0.7,
            6 * mean(np.abs(load - expected))[:, 3:] - 0.7,
            2 * mean((load <= IDLE) * expected)[:, 2:] / (meant[:, 2:] + 0.02),
            2 * highs - 1.4,
            2 * (highs - expected_highs),
            *(np.log1p(3 * self.unmade_hours(highest, expected, level)) / 2 for level in constants.levels),
            *(2 * share for share in time_at_the_high),
            3 * latest - 1,
            4 * (latest - expected[windows, newest]),
            5 * change.clip(-1, 1),
            4 * np.sqrt(swings[:, 1:4:2]) - 1,
            np.log1p(age / self.hour) / 2,
            (1 - seen[:, 1::2] / 0.7).clip(0),
        ]
        # After a silence, nothing is known to hold the site down.
        highs = np.column_stack(
            [np.where(seen[:, 3:] > 0.01, highs[:, 2:], 1), np.where(seen[:, 1] > 0.01, latest, 0.3)]
        )
        return np.column_stack(context), ratios[:, 1:6], highs

    @cached_property
    def _hours(self) -> np.ndarray:
        """The time that each lag stands for."""
        return (np.diff(self.lags, append=self.memory) / self.hour).astype(np.float32)

    @cached_property
    def _weights(self) -> np.ndarray:
        """Of each lag in each span's mean, [lag, span]. They fade, so that nothing jumps as a row leaves."""
        ages = self.lags[:, None] / (0.6 * self.hour * np.array(self.constants.spans))
        weights = self._hours[:, None] * np.exp(-ages.clip(max=30))
        return (weights / weights.sum(0)).astype(np.float32)


@cache
def shortfall_of(constants: ShortfallConstants, hour: int) -> Shortfall:
    """One for all calls, so that its lags and weights are found once."""
    return Shortfall(constants, hour)
