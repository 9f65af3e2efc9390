"""Rows on end that have something in common."""

from collections.abc import Iterator

import numpy as np


def streak_lengths(flags: np.ndarray) -> np.ndarray:
    """At each row, for how many rows on end the flag has been true."""
    places = np.arange(1, len(flags) + 1)
    return places - np.maximum.accumulate(np.where(flags, 0, places))


def streaks(flags: np.ndarray, at_least: int = 1) -> Iterator[tuple[int, int]]:
    """The start and the stop of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return map(tuple, edges[edges[:, 1] - edges[:, 0] >= at_least].tolist())
