"""Every source becomes a frame of text on the index (file, row), so that an error can quote any cell."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.names import normalise

TEXT, FLOAT = pd.StringDtype("pyarrow"), pd.ArrowDtype(pa.float64())
NUMBER_SUFFIX = "e0"  # Added to a typed number, so that its point is never read as a thousands separator.


class CellTable(NamedTuple):
    """Cells under distinct headings. An empty one is "", never null."""

    cells: pd.DataFrame
    zones: dict[str, str]  # Each heading, and the time zone that the header states for it.
    comma_separated: bool = False


def sample(column: pd.Series) -> list[str]:
    """Up to 200 filled cells from all over the column."""
    return [cell for cell in column.array[:: 1 + len(column) // 200].tolist() if cell]


def matches(column: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match the whole of `pattern`."""
    return np.array(pc.match_substring_regex(pa.array(column), f"^(?:{pattern})$").fill_null(False), bool)


def distinct(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The first of each distinct cell, and each row's position among those."""
    codes = column.array.factorize()[0]
    return column.iloc[np.unique(codes, return_index=True)[1]], codes


def row_label(column: pd.Series, position: Any) -> str:
    """A cell's row number, with its file if there are several."""
    file, row = column.index[position]
    return f"{row} of {file}" if len(column.index.levels[0]) > 1 else str(row)


def describe_cell(column: pd.Series, position: Any = 0) -> str:
    """The start of an error message about one cell."""
    cell = column.iloc[position].removesuffix(NUMBER_SUFFIX)
    return f"Row {row_label(column, position)} has {cell[:60]!r} in column {column.name!r}"


def refuse(column: pd.Series, is_wrong: Any, reason: str) -> None:
    """Raise an error about the first cell that `is_wrong` marks, if any."""
    if is_wrong.any():
        raise ValueError(f"{describe_cell(column, is_wrong.argmax())}, {reason}")


def find_heading(headings: Collection[str], name: str, argument: str) -> str:
    """The heading that an argument names, forgiving letter case and spaces."""
    if name in headings:
        return name
    found = [heading for heading in headings if normalise(heading) == normalise(name)]
    if len(found) != 1:
        raise ValueError(f"{argument}= names {name!r}, which is not one of {list(headings)[:40]}.")
    return found[0]


def headings_like(headings: Iterable[str], pattern: str) -> list[str]:
    """The headings that match `pattern`, ignoring case, spaces, underscores and a unit in brackets."""
    return [name for name in headings if re.fullmatch(pattern, re.sub(r"[(\[].*|[-_.]", "", normalise(name)))]


def make_unique(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique
