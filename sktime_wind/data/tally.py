"""One warning for all the readings that a call turns into gaps, however many steps the call has."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import pandas as pd

from .frames import describe_site

Tally = dict[tuple[Hashable, str], pd.Series]  # by site and column: the readings, on their stamps

_MOST_NAMED = 5
_open_tally: ContextVar[Tally | None] = ContextVar("open_tally", default=None)


class ImpossibleReadingsWarning(UserWarning):
    """Readings that cannot be true were treated as gaps.

    Examples
    --------
    >>> import warnings
    >>> from sktime_wind import ImpossibleReadingsWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ImpossibleReadingsWarning)  # refuse them instead
    """


@contextmanager
def collecting() -> Iterator[Tally]:
    """Gather what the block reports, and warn of nothing."""
    tally: Tally = {}
    token = _open_tally.set(tally)
    try:
        yield tally
    finally:
        _open_tally.reset(token)


@contextmanager
def one_warning() -> Iterator[None]:
    """Gather what the block reports, and report it as a whole."""
    with collecting() as tally:
        yield
    report(tally)


def report(found: Tally) -> None:
    """Add to the tally that is open, or without one, warn."""
    if (tally := _open_tally.get()) is not None:
        for key, readings in found.items():
            tally[key] = tally[key].combine_first(readings) if key in tally else readings
    elif found:
        warnings.warn(_describe(found), ImpossibleReadingsWarning, stacklevel=5)


def _describe(tally: Tally) -> str:
    parts = [
        f"{len(readings):,} in {column}{describe_site(site)} "
        f"(first {readings.iloc[0]:g} at {readings.index[0]})"
        for (site, column), readings in list(tally.items())[:_MOST_NAMED]
    ]
    if len(tally) > _MOST_NAMED:
        parts.append(f"the rest in {len(tally) - _MOST_NAMED} more columns")
    count = sum(map(len, tally.values()))
    subject = (
        "1 reading cannot be true, and is" if count == 1 else f"{count:,} readings cannot be true, and are"
    )
    return f"{subject} treated as missing: {'; '.join(parts)}."
