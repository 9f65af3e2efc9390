"""Columns of text as numbers: decimal marks, thousands separators and words for "missing"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Column, are_filled, as_bytes, as_mask, from_bytes, map_columns

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", "n/a", "n/e", "na", "n.a.", "n.a", "n.e.", "nan", "-nan", "null"}
    | {"none", "nd", "k.a.", "<na>", "\\n", "#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!"}
)

_SPACERS = " '’\u00a0\u202f\u2009"
_UNIT = "%|°C?|[kMG]?Wh?|m/s|hPa"
_OTHER = {".": ",", ",": "."}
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
    """A column's distinct cells, null where they mean a gap, and the position of each row's among them."""

    distinct: Column
    codes: np.ndarray


@dataclass
class _Reading:
    """A numeric column, as values or, while its decimal mark may depend on other columns, as text."""

    content: np.ndarray | _Numerals
    mark: str | None  # The decimal mark, if one of its cells proves it.
    likely_mark: str | None = None


def read_numbers(
    columns: Sequence[Column], decimal: str | None, missing: Collection[str], comma_separated: bool
) -> list[np.ndarray | None]:
    """Each column's values, or None for a column of text."""
    words = pa.array(MISSING | {word.lower() for word in missing}, pa.large_string())
    readings = map_columns(
        lambda column: _read_plain(column, decimal, words) or _examine(column, decimal, words), columns
    )
    numeric = list(filter(None, readings))
    marks = {one.mark for one in numeric} - {None} or {one.likely_mark for one in numeric} - {None}
    file_mark = decimal or (marks.pop() if len(marks) == 1 else None)
    return [_values(reading, file_mark, comma_separated) if reading else None for reading in readings]


def are_gaps(cells: pa.Array, words: pa.Array) -> np.ndarray:
    """Which cells are among the lower-case `words`, in any case."""
    return as_mask(pc.is_in(pc.utf8_lower(cells), words))


def _read_plain(column: Column, decimal: str | None, words: pa.Array) -> _Reading | None:
    """The quick way, for numbers with no thousands separators whose first cells show the decimal mark."""
    starts, text = as_bytes(column.cells)
    if len(text) == 0 or any(map(is_number, words.to_pylist())):
        return None
    filled = (text.take(starts[1:] - 1, mode="clip") - np.uint8(ord("0")) < 10) & are_filled(column.cells)
    head = column.take(np.flatnonzero(filled)[:_HEAD])
    point, comma = head.matches(_NUMBER["."]), head.matches(_NUMBER[","])
    mark = None if (point == comma).all() else "." if point.all() else ","
    if not (len(head) and (point | comma).all()) or (mark and decimal not in (None, mark)):
        return None
    if not are_gaps(column.cells.take(np.flatnonzero(~filled)), words).all():
        return None
    # With no mark shown, a point may separate thousands. A comma would fail the cast.
    if mark != "." and (text == ord(".")).any():
        return None
    if mark == ",":
        text = text + (text == ord(",")) * np.uint8(ord(".") - ord(","))
    try:
        values = _to_floats(from_bytes(starts, text, None if filled.all() else filled))
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(values).any() else _Reading(values, mark)


def _examine(column: Column, decimal: str | None, words: pa.Array) -> _Reading | None:
    encoded = column.cells.dictionary_encode()
    codes = encoded.indices.to_numpy()
    first_seen = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    cells = pc.utf8_trim_whitespace(encoded.dictionary)
    gaps = are_gaps(cells, words)
    distinct = Column(column.heading, _without_unit(pc.if_else(gaps, None, cells)), column.rows[first_seen])
    counts = np.bincount(codes)

    point, comma = distinct.matches(_NUMBER["."]), distinct.matches(_NUMBER[","])
    if (stray := ~gaps & ~point & ~comma).any():
        if _is_text(distinct, counts, stray, point | comma):
            return None
        cell = cells[int(stray.argmax())].as_py()
        raise ValueError(
            f"{distinct.quote(stray)}, which is not a number. Correct it, pass missing=[{cell[:60]!r}] to "
            "read it as a gap, or leave the column out with columns=."
        )
    needs = {".": point & ~comma, ",": comma & ~point}
    mark = decimal or max(needs, key=lambda mark: counts[needs[mark]].sum())
    if (other := needs[_OTHER[mark]]).any():
        source = f"decimal={mark!r} was passed" if decimal else f"other rows have the decimal mark {mark!r}"
        raise ValueError(f"{distinct.quote(other)}, but {source}. Write the column's numbers one way.")
    if needs[mark].any():
        return _Reading(_Numerals(distinct, codes), mark)
    return _Reading(_Numerals(distinct, codes), None, _likely_mark(distinct))


def _likely_mark(distinct: Column) -> str | None:
    """Many cells like 1.234 beside some like 987, and none like 1.23 or 1234, are whole numbers."""
    if distinct.matches(r"-?[1-9]\d\d").sum() < 3 or distinct.matches(r"-?\d{4,}").any():
        return None
    return next((_OTHER[mark] for mark in ".," if distinct.matches(rf"-?\d+[{mark}]\d+").sum() >= 10), None)


def _without_unit(cells: pa.Array) -> pa.Array:
    first = next(iter(cells.drop_null()[:1].to_pylist()), "")
    unit = re.fullmatch(rf"[-+−\d.,{_SPACERS}]*\d\s*({_UNIT})", first)
    return pc.replace_substring_regex(cells, rf"(\d)[{_SPACERS}]*{unit[1]}$", r"\1") if unit else cells


def _is_text(distinct: Column, counts: np.ndarray, stray: np.ndarray, numbers: np.ndarray) -> bool:
    """A status column may hold the odd code, and a sensor's column may be mostly one word."""
    damaged = distinct.matches(rf"[(<>~]?[-+−]?\d[\d.,{_SPACERS}]*(?:[-)*]|{_UNIT})|[-+]?(?i:inf)")
    words = stray & ~damaged
    if counts[numbers | damaged].sum() >= counts[words].sum():
        return False
    return numbers.sum() <= words.sum() and not (numbers & distinct.matches(r".*[.,].*")).any()


def _to_floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _values(reading: _Reading, file_mark: str | None, comma_separated: bool) -> np.ndarray:
    if isinstance(reading.content, np.ndarray):
        return reading.content
    distinct, mark = reading.content.distinct, reading.mark or file_mark
    open_marks = "," if comma_separated else ".,"
    if mark is None and (unsure := distinct.matches(rf"[^eE]*[{open_marks}][^eE]*")).any():
        raise ValueError(
            f"{distinct.quote(unsure)}, where the mark may be decimal or may separate thousands, and no "
            "other number settles it. Pass decimal='.' or decimal=','."
        )
    cells, text = distinct.cells, as_bytes(distinct.cells)[1].tobytes()
    for spacer in _OTHER[mark or "."] + _SPACERS:
        if spacer.encode() in text:
            cells = pc.replace_substring(cells, spacer, "")
    cells = pc.if_else(distinct.matches(".*[eE].*"), distinct.cells, cells)
    values = _to_floats(pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-"))
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{distinct.quote(infinite)}, which is not finite. Pass it in missing= to read a gap."
        )
    return values[reading.content.codes]
