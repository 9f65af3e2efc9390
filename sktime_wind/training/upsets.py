"""Simulated upsets: outages, derates and caps that nobody announced."""

from dataclasses import dataclass

import numpy as np


def log_uniform(limits: tuple[float, float], size: int, generator: np.random.Generator) -> np.ndarray:
    """Lengths of time, of which each doubling is as likely as the next."""
    return limits[0] * (limits[1] / limits[0]) ** generator.random(size)


@dataclass(frozen=True)
class Upsets:
    """How they come. Each window is of a farm with its own luck, so a long calm record is worth something."""

    per_year: tuple[float, ...] = (0, 0, 2.5, 18, 26)  # of running time; a window has one of these
    hours: tuple[float, float] = (3, 2000)  # lengths are log-uniform between these
    shares: tuple[float, float] = (0.1, 0.9)  # of power that a derate leaves, or of the peak that a cap does
    outage_chance: float = 0.28
    cap_chance: float = 0.28  # the rest are derates
    staged_chance: float = 0.15  # that turbines come back one by one, and not all at once

    def apply(self, load: np.ndarray, hours: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Lower the load [window, k] in place, which is of these `hours` from the cutoff. Gives where."""
        is_upset, rates = np.zeros(load.shape, bool), generator.choice(self.per_year, len(load)) / 8766
        earliest, latest = hours.min(), hours.max()
        windows = np.flatnonzero(rates)
        ends = np.full(len(windows), earliest - self.hours[1])
        while len(windows):
            starts = ends + generator.exponential(1 / rates[windows])
            ends = starts + log_uniform(self.hours, len(windows), generator)
            windows, starts, ends = (part[starts < latest] for part in (windows, starts, ends))
            own, start, end = (part[ends > earliest] for part in (windows, starts, ends))
            progress = (hours[own] - start[:, None].astype(np.float32)) / (end - start)[:, None].astype(
                np.float32
            )
            is_on = (progress >= 0) & (progress < 1)
            load[own] = np.where(is_on, self._lowered(load[own], progress, generator), load[own])
            is_upset[own] |= is_on
        return is_upset

    def _lowered(self, load: np.ndarray, progress: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        kind, staging, share = generator.random((3, len(load), 1), np.float32)
        share = (self.shares[0] + (self.shares[1] - self.shares[0]) * share) * (kind > self.outage_chance)
        share = share + (1 - share) * (2 * progress - 1).clip(0) * (staging < self.staged_chance)
        return np.where(kind > 1 - self.cap_chance, np.minimum(load, share), load * share)


UPSETS = Upsets()
