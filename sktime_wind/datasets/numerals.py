"""Columns of text as numbers: decimal marks, thousands separators and words for "missing"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Column, as_mask

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", "n/a", "n/e", "na", "n.a.", "n.a", "n.e.", "nan", "-nan", "null"}
    | {"none", "nd", "k.a.", "<na>", "\\n", "#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!"}
)

_SPACERS = " '’\u00a0\u202f\u2009"
_UNIT = "%|°C?|[kMG]?Wh?|m/s|hPa"
_HEAD = 500


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+"
    plain = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    # A number with an exponent has no thousands separators, so either mark is its decimal one.
    return rf"[-+−]?(?:{plain}|\d+(?:[.,]\d*)?[eE][-+]?\d+)"


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


@dataclass
class _Numerals:
    """A numeric column whose missing cells are null."""

    column: Column
    mark: str | None  # The decimal mark, if its own cells show it.
    values: np.ndarray | None = None


def read_numbers(
    columns: Sequence[Column], decimal: str | None, missing: Collection[str], comma_separated: bool
) -> list[np.ndarray | None]:
    """Each column's values, or None for a column of text."""
    words = MISSING | {word.casefold() for word in missing}
    parsed = [_examine(_blank_out(column, words, missing), decimal, words) for column in columns]
    marks = {numerals.mark for numerals in parsed if numerals and numerals.mark}
    file_mark = decimal or (marks.pop() if len(marks) == 1 else None)
    return [numerals and _values(numerals, file_mark, comma_separated) for numerals in parsed]


def _blank_out(column: Column, words: Collection[str], as_given: Collection[str]) -> Column:
    """Null the usual spellings of "missing", so that most columns need no closer look."""
    spellings = {spelling for word in words for spelling in (word, word.upper())} | {"NaN", *as_given}
    absent = pc.is_in(column.cells, pa.array(spellings, column.cells.type))
    return column.with_cells(pc.if_else(absent, None, column.cells)) if absent.true_count else column


def _examine(column: Column, decimal: str | None, words: Collection[str]) -> _Numerals | None:
    if (quick := _read_plain(column, decimal)) is not None:
        return quick
    cells = pc.utf8_trim_whitespace(column.cells)
    cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(words, cells.type)), None, cells)
    column = column.with_cells(_without_unit(cells))
    filled = as_mask(column.cells.is_valid())
    point, comma = column.matches(_NUMBER["."]), column.matches(_NUMBER[","])
    if (stray := filled & ~point & ~comma).any():
        if _is_text(column, stray, point | comma):
            return None
        cell = column.cells[int(stray.argmax())].as_py()
        raise ValueError(
            f"{column.quote(stray)}, which is not a number. Correct it, pass missing=[{cell[:60]!r}] to "
            "read it as a gap, or leave the column out with columns=."
        )
    needs = {".": point & ~comma, ",": comma & ~point}
    mark = decimal or max(needs, key=lambda mark: needs[mark].sum())
    if (other := needs["," if mark == "." else "."]).any():
        source = f"decimal={mark!r} was passed" if decimal else f"other rows have the decimal mark {mark!r}"
        raise ValueError(f"{column.quote(other)}, but {source}. Write the column's numbers one way.")
    return _Numerals(column, mark if needs[mark].any() else None)


def _read_plain(column: Column, decimal: str | None) -> _Numerals | None:
    """The quick way, for a column whose first cells show its decimal mark and that has no other marks."""
    head = Column(column.heading, column.cells.drop_null()[:_HEAD], column.rows)
    point, comma = head.matches(_NUMBER["."]), head.matches(_NUMBER[","])
    mark = "." if point.all() else ","
    shown = (point != comma).any()
    if not (point.all() or comma.all()) or (shown and decimal not in (None, mark)):
        return None
    if (mark == "," or not shown) and pc.match_substring(column.cells, ".").true_count:
        return None
    try:
        cells = pc.replace_substring(column.cells, ",", ".") if mark == "," else column.cells
        return _Numerals(column, mark if shown else None, _to_floats(cells))
    except pa.ArrowInvalid:
        return None


def _without_unit(cells: pa.Array) -> pa.Array:
    first = next(iter(cells.drop_null()[:1].to_pylist()), "")
    unit = re.fullmatch(rf"[-+−\d.,{_SPACERS}]*\d\s*({_UNIT})", first)
    return pc.replace_substring_regex(cells, rf"(\d)[{_SPACERS}]*{unit[1]}$", r"\1") if unit else cells


def _is_text(column: Column, words: np.ndarray, numbers: np.ndarray) -> bool:
    """A status column may hold the odd number, and a sensor's column may be mostly one word."""
    odd_numbers = words & column.matches(rf"[(<>~]?[-+−]?\d[\d.,{_SPACERS}]*(?:[-)*]|{_UNIT})|[-+]?(?i:inf)")
    if numbers.sum() + odd_numbers.sum() >= (words & ~odd_numbers).sum():
        return False
    n_numbers, n_words = (len(column.cells.filter(mask).unique()) for mask in (numbers, words))
    return n_numbers <= n_words and not (numbers & column.matches(r".*[.,].*")).any()


def _to_floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _values(numerals: _Numerals, file_mark: str | None, comma_separated: bool) -> np.ndarray:
    column, values = numerals.column, numerals.values
    if values is None:
        mark = numerals.mark or file_mark
        open_marks = "," if comma_separated else ".,"
        if mark is None and (unsure := column.matches(rf"[^eE]*[{open_marks}][^eE]*")).any():
            raise ValueError(
                f"{column.quote(unsure)}, where the mark may be decimal or may separate thousands, and no "
                "other number settles it. Pass decimal='.' or decimal=','."
            )
        cells = column.cells
        for spacer in ("." if mark == "," else ",") + _SPACERS:
            cells = pc.replace_substring(cells, spacer, "")
        cells = pc.if_else(pc.match_substring_regex(column.cells, "[eE]"), column.cells, cells)
        values = _to_floats(pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-"))
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{column.quote(infinite)}, which is not finite. Pass it in missing= to read it as a gap."
        )
    return values
