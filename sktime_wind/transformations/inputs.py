"""Checks of rows and columns that the transformers share."""

from collections.abc import Collection, Hashable, Iterable
from typing import Any

import pandas as pd

from ..checks import name_list


def training_rows(X: pd.DataFrame, y: pd.DataFrame | None) -> pd.DataFrame:
    """The rows of X up to y's end: a pipeline hands its transformers an X that may run past it."""
    if y is None:
        return X
    stamps = y.index.get_level_values(-1)
    if y.index.nlevels == 1:
        end = stamps.max()
    else:
        by_series = pd.Series(stamps, y.index.droplevel(-1)).groupby(level=list(range(y.index.nlevels - 1)))
        end = by_series.max().reindex(X.index.droplevel(-1)).array
    try:
        return X[X.index.get_level_values(-1) <= end]
    except TypeError as error:
        raise TypeError(
            "X and y must have the same kind of index, and a time zone both or neither."
        ) from error


def rows_to_learn_from(X: pd.DataFrame, y: pd.DataFrame | None) -> pd.DataFrame:
    """The training rows, of which there must be some."""
    rows = training_rows(X, y)
    if len(rows) == 0:
        raise ValueError("X has no row up to y's end to learn from. Give X for the training period.")
    return rows


def is_auto(value: Any) -> bool:
    """Whether a parameter, which may be an array, is "auto"."""
    return isinstance(value, str) and value == "auto"


def check_named(parameter: str, given: Any, columns: Collection[Hashable]) -> list[Hashable]:
    """The columns that a parameter names, each of which must be there."""
    names = name_list(parameter, given)
    if absent := [name for name in names if name not in columns]:
        raise ValueError(f"{parameter} names {absent[0]!r}, which is not among {_shorten(columns)}.")
    return names


def check_not_renamed(given: pd.Index, needed: Iterable[Hashable], seen: Collection[Hashable]) -> None:
    """Refuse absent columns if there are also new ones. Measured columns may be absent at `predict`."""
    known = set(seen)
    absent = [name for name in needed if name not in given]
    if absent and (new := [name for name in given if name not in known]):
        raise ValueError(f"X lacks {_shorten(absent)} and has the new {_shorten(new)}. Use the names of fit.")


def _shorten(names: Collection[Hashable]) -> str:
    if len(names) > 12:
        return f"{list(names)[:12]} and {len(names) - 12} more"
    return str(list(names))
