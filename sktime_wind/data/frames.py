"""The one way from a frame's columns to numbers, and the checks on that way."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

VARIANCES = "holds_variances"  # in the attrs of a frame that otherwise looks like one of power
_FEW_ROWS = 1000


def describe_stamp(label: Any) -> str:
    """A row's label in words: its stamp and, on a panel, its site."""
    if not isinstance(label, tuple):
        return str(label)
    return f"{label[-1]}{describe_site(label[0] if len(label) == 2 else label[:-1])}"


def describe_site(site: Hashable) -> str:
    """The words that place a message at a site; none for a single series, whose site is None."""
    return "" if site is None else f" at site {site!r}"


@contextmanager
def naming_site(site: Hashable) -> Iterator[None]:
    """Put the site's name in any error that the block raises."""
    try:
        yield
    except Exception as error:
        if site is not None and error.args and isinstance(error.args[0], str):
            error.args = (f"At site {site!r}: {error.args[0]}", *error.args[1:])
        raise


def check_unique(index: pd.Index) -> None:
    """Refuse a repeated stamp."""
    if not index.is_unique:
        raise ValueError(
            f"The stamp {describe_stamp(index[index.duplicated()][0])} occurs more than once. Keep one row "
            "per stamp; if the repeat is a clock change, give the index a time zone."
        )


def check_distinct_columns(X: pd.DataFrame, name: str = "X") -> None:
    if not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()][0]
        raise ValueError(f"{name} has two columns named {repeated!r}. Rename one.")


def check_has_columns(X: pd.DataFrame | None, columns: Sequence[Hashable]) -> None:
    """Refuse an X that lacks a column which it had at fit."""
    if X is None and len(columns):
        raise ValueError(f"X lacks the column {columns[0]!r}: no X was given. Pass one with {list(columns)}.")
    if X is not None and (absent := [column for column in columns if column not in X.columns]):
        raise ValueError(
            f"X lacks the column {absent[0]!r}, which it had at fit; it has {list(X.columns)}. "
            "Restore the name, or add the column as NaN if its sensor is down."
        )


def to_numbers(
    frame: pd.DataFrame, columns: Sequence[Hashable] | None = None, allow_infinite: bool = False
) -> np.ndarray:
    """These columns of X, or without `columns` all of y, as a new array of floats [row, column]."""
    names = frame.columns.tolist()
    dtypes = frame.dtypes.tolist()
    places = list(range(len(names)))
    if columns is not None:
        check_has_columns(frame, columns)
        check_distinct_columns(frame)
        place_of = {name: place for place, name in enumerate(names)}
        places = [place_of[column] for column in columns]

    def describe(place: int) -> str:
        return "y" if columns is None else f"Column {names[place]!r}"

    if others := [place for place in places if dtypes[place].kind not in "biuf"]:
        raise TypeError(
            f"{describe(others[0])} holds {dtypes[others[0]]}, not real numbers. Convert it, or drop it."
        )
    if all(dtype == np.float64 for dtype in dtypes) and len(frame) < _FEW_ROWS:
        values = frame.to_numpy()[:, places]  # pandas' own selection would be most of the time
    else:
        values = frame.iloc[:, places].to_numpy(np.float64, na_value=np.nan, copy=True)
    if not allow_infinite and np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"{describe(places[column])} is infinite at {describe_stamp(frame.index[row])}. "
            "Replace it with NaN."
        )
    return values


def split_sites(frame: pd.DataFrame, sort: bool = True) -> dict[Hashable, pd.DataFrame]:
    """A panel's series, sorted by site or else as they come. The site of one series is None."""
    if not (levels := list(range(frame.index.nlevels - 1))):
        return {None: frame}
    groups = frame.groupby(level=levels if len(levels) > 1 else 0, sort=sort, observed=True)
    return {site: group.droplevel(levels) for site, group in groups}
