"""One warning for all the faults that a call works round, however many steps the call has."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
import pandas as pd

from .frames import describe_site, naming_site
from .run_columns import parse_run_column


class Problem(NamedTuple):
    """A kind of fault, in the words of its warning."""

    finding: str
    remedy: str = ""
    sets_aside: bool = True  # whether values that were given go unused


class Fault(NamedTuple):
    """A problem at one site. That of a single series, or of rows that all sites share, is None."""

    site: Hashable
    subject: str  # such as "y", or "column 'speed'"
    problem: Problem


Tally = dict[Fault, pd.Series]  # the values on their stamps, if the fault has any

IMPOSSIBLE = Problem("Readings that cannot be true")
_MOST_NAMED = 5
_open_tally: ContextVar[Tally | None] = ContextVar("open_tally", default=None)


class InputFaultWarning(UserWarning):
    """Some of a call's input was missing or could not be used, and the call went on without it.

    Examples
    --------
    >>> import warnings
    >>> from sktime_wind import InputFaultWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", InputFaultWarning)  # refuse the call instead
    """


class ImpossibleReadingsWarning(InputFaultWarning):
    """The `InputFaultWarning` of a call in which readings that cannot be true were treated as gaps.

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


@contextmanager
def at_site(site: Hashable) -> Iterator[None]:
    """Place the block's faults and errors, which are those of a single series, at this site."""
    with naming_site(site), collecting() as tally:
        yield
    report({fault._replace(site=site): values for fault, values in tally.items()})


def report(found: Tally, news: Tally | None = None) -> None:
    """Add to the tally that is open. Without one, warn of the `news`, by default of all that was found."""
    if (tally := _open_tally.get()) is not None:
        for fault, values in found.items():
            if len(earlier := tally.get(fault, ())):
                values = pd.concat([earlier, values[~values.index.isin(tally[fault].index)]]).sort_index()
            tally[fault] = values
    elif told := found if news is None else news:
        is_impossible = any(fault.problem == IMPOSSIBLE for fault in told)
        category = ImpossibleReadingsWarning if is_impossible else InputFaultWarning
        warnings.warn(_describe(told), category, stacklevel=5)


def subject_of(column: Hashable) -> str:
    """A column of X as a fault's subject. A run's leads are one, since a value moves through them."""
    return f"column {(parse_run_column(column) or (column,))[0]!r}"


def report_one(site: Hashable, subject: str, problem: Problem, stamps: pd.Index | None = None) -> None:
    """`report` a fault that has no values."""
    report({Fault(site, subject, problem): pd.Series(np.nan, [] if stamps is None else stamps)})


def _describe(tally: Tally) -> str:
    by_problem: dict[Problem, Tally] = {}
    for fault, values in tally.items():
        by_problem.setdefault(fault.problem, {})[fault] = values
    sentences = []
    for problem, own in list(by_problem.items())[: 2 * _MOST_NAMED]:
        places = [_place(fault, values) for fault, values in list(own.items())[:_MOST_NAMED]]
        if len(own) > _MOST_NAMED:
            places.append(f"the rest in {len(own) - _MOST_NAMED} more columns")
        finding = problem.finding
        if problem == IMPOSSIBLE:
            count = sum(map(len, own.values()))
            subject = "reading cannot be true, and is" if count == 1 else "readings cannot be true, and are"
            finding = f"{count:,} {subject} treated as missing"
        sentences.append(f"{finding}: {'; '.join(places)}. {problem.remedy}".strip())
    more = ["status() has the rest."] * (len(sentences) < len(by_problem))
    return "\n".join(sentences + more)


def _place(fault: Fault, values: pd.Series) -> str:
    place = f"{fault.subject}{describe_site(fault.site)}"
    if not len(values):
        return place
    value = "" if np.isnan(values.iloc[0]) else f" {values.iloc[0]:g}"
    return f"{len(values):,} in {place} (first{value} at {values.index[0]})"
