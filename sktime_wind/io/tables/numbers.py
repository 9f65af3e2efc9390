"""Columns of text as numbers: decimal marks, thousands separators and words for "missing"."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from .options import ReadOptions
from .table import FLOAT, NUMBER_SUFFIX, CellTable, describe_cell, distinct, matches, refuse, sample

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", "n/a", "n/e", "na", "n.a.", "n.a", "n.e.", "nan", "-nan", "null"}
    | {"none", "nd", "k.a.", "<na>", "\\n", "#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!"}
)

_SPACERS = " '’\u00a0\u202f\u2009"
_UNIT = "%|°C?|[kMG]?Wh?|m/s|hPa"
_OTHER = {".": ",", ",": "."}
_INDEX_HEADING = re.compile(r"unnamed[:( \d.)]*|index|level_0|#", re.IGNORECASE)


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+"
    fixed = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    # A number with an exponent has no thousands separators, so either mark is its decimal one.
    return rf"[-+−]?(?:{fixed}|\d+(?:[.,]\d*)?[eE][-+]?\d+)"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def read_numbers(
    table: CellTable, headings: list[str], options: ReadOptions, required: bool
) -> tuple[list[str], np.ndarray]:
    """The numeric `headings`, and their values by column and row. Text is an error only if `required`."""
    cells = table.cells[headings]
    gaps = MISSING | {word.lower() + end for word in options.missing for end in ("", NUMBER_SUFFIX)}
    file_mark = cache(partial(_infer_decimal_mark, cells, table.comma_separated))
    kept = {}
    for heading, column in cells.items():
        values = _read_simple(column, options.decimal, gaps)
        if values is None:
            values = _read_formatted(column, options.decimal, gaps, file_mark)
        if values is None and required:
            raise ValueError(f"{describe_cell(column)}, which holds text, not measurements.")
        if values is not None and (required or not _is_saved_index(heading, values)):
            kept[heading] = values
    if not kept:
        raise ValueError(f"The file has no column of numbers beside its stamps, only {list(cells)[:40]}.")
    return list(kept), np.array(list(kept.values()))


def _read_simple(column: pd.Series, decimal: str | None, gaps: frozenset[str]) -> np.ndarray | None:
    """The quick way, for numbers with no thousands separators, units or unusual gaps."""
    proven = _proven_marks(column)
    has_words = not all(is_number(cell) or cell.lower() in gaps for cell in sample(column))
    # Unless it is shown to be decimal, a point may separate thousands. A stray comma fails the cast.
    is_ambiguous = proven != {"."} and matches(column, r"[^e]*\.[^e]*").any()
    if has_words or is_ambiguous or (decimal and proven - {decimal}):
        return None
    cells = column.mask(column.isin({*gaps, *map(str.upper, gaps)}))
    try:
        values = (cells.str.replace(",", ".") if proven == {","} else cells).astype(FLOAT).to_numpy(float)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _read_formatted(
    column: pd.Series, decimal: str | None, gaps: frozenset[str], file_mark: Callable[[], str | None]
) -> np.ndarray | None:
    """A column's values however they are written, or None for a column of text."""
    cells, codes = distinct(column)
    cells = cells.mask(cells.str.lower().isin(gaps))
    counts = np.bincount(codes)
    if unit := re.fullmatch(rf"[-+−\d.,{_SPACERS}]*\d\s*({_UNIT})", next(iter(cells.dropna()), "")):
        cells = cells.str.removesuffix(unit[1]).str.rstrip()
    fits = {mark: matches(cells, pattern) for mark, pattern in _NUMBER.items()}
    if (unreadable := cells.notna().to_numpy() & ~fits["."] & ~fits[","]).any():
        if _is_text(cells, counts, unreadable, fits["."] | fits[","]):
            return None
        remedy = f"pass missing=[{cells[unreadable].iloc[0][:60]!r}] for a gap, or leave it out with columns="
        refuse(cells, unreadable, f"which is not a number. Correct it, {remedy}.")
    needs = {mark: fits[mark] & ~fits[_OTHER[mark]] for mark in fits}
    mark = decimal or max(needs, key=lambda mark: counts[needs[mark]].sum())
    source = f"decimal={mark!r} was passed" if decimal else f"other rows have the decimal mark {mark!r}"
    refuse(cells, needs[_OTHER[mark]], f"but {source}. Write the column's numbers one way.")
    if not decimal and not needs[mark].any() and (ambiguous := matches(cells, "[^eE]*[.,][^eE]*")).any():
        mark = file_mark() or ""
        refuse(cells, ambiguous & (not mark), "whose mark may separate thousands. Pass decimal='.' or ','.")
    ungrouped = cells.str.replace(f"[{_OTHER[mark]}{_SPACERS}]", "", regex=True)
    ungrouped = ungrouped.mask(matches(cells, ".*[eE].*"), cells)
    values = ungrouped.str.replace(",", ".").str.replace("−", "-").astype(FLOAT).to_numpy(float)
    refuse(cells, np.isinf(values), "which is not finite. List it in missing= to read a gap.")
    return values[codes]


def _proven_marks(column: pd.Series) -> set[str]:
    """The decimal marks that a sample proves: some cell is a number only with that mark."""
    numbers = set(filter(is_number, sample(column)))
    return {_OTHER[mark] for mark in _NUMBER for cell in numbers if not re.fullmatch(_NUMBER[mark], cell)}


def _infer_decimal_mark(cells: pd.DataFrame, comma_separated: bool) -> str | None:
    columns = [column.drop_duplicates() for _, column in cells.items()]
    marks = set().union(*map(_proven_marks, columns))
    for column in [] if marks else columns:
        # Many cells like 1.234 beside some like 987, and none like 1.23 or 1234, are whole numbers.
        if matches(column, r"-?[1-9]\d\d").sum() >= 3 and not matches(column, r"-?\d{4,}").any():
            marks |= {_OTHER[mark] for mark in ".," if matches(column, rf"-?\d+[{mark}]\d+").sum() >= 10}
    if not marks and comma_separated and not any(matches(column, r"-?\d+,\d+").any() for column in columns):
        return "."
    return marks.pop() if len(marks) == 1 else None


def _is_text(cells: pd.Series, counts: np.ndarray, unreadable: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether a column is text. A status may be a number at times, and a sensor mostly one word."""
    damaged = matches(cells, rf"[(<>~]?[-+−]?\d[\d.,{_SPACERS}]*(?:[-)*]|{_UNIT})|[-+]?(?i:inf)")
    words = unreadable & ~damaged
    if counts[numbers | damaged].sum() >= counts[words].sum():
        return False
    return numbers.sum() <= words.sum() and not (numbers & matches(cells, r".*[.,].*")).any()


def _is_saved_index(heading: str, values: np.ndarray) -> bool:
    """An empty column with no heading, or the row numbers of the frame that was saved."""
    if not _INDEX_HEADING.fullmatch(heading):
        return False
    if not ((values >= 0) & (values == np.floor(values))).all():
        return bool(np.isnan(values).all())
    return bool((np.diff(values) > 0).all() or np.mean(np.diff(np.unique(values), prepend=-1) == 1) > 0.5)
