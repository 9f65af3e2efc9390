"""The ways of writing a stamp.

With each digit replaced by 0, a million stamps have only a few shapes. A regular expression finds the
fields of each shape once, and numpy reads the digits of all the rows that share it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .table import Column, as_bytes, from_bytes

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# English, German, French, Dutch and Spanish. Any unambiguous start of three letters or more is read.
_MONTHS = (
    "january januar jänner janvier januari enero",
    "february februar février februari febrero",
    "march märz maerz mrz mars maart mrt marzo",
    "april avril abril",
    "may mai mei mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août augustus agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_WORD = r"[^\W\d_]{3,10}"
_GAP = r"(?:[-/._\s年月]\s?|(?<=[^\W\d])|(?=[^\W\d]))"
_DATE = (
    rf"(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]*\.?,?\s+)?"
    rf"(?:(?P<compact>0{{8}})(?=(?:00)*(?!0))|(?P<a>0{{1,4}}|{_WORD}){_GAP}(?P<b>0{{1,2}}|{_WORD})"
    rf"(?:{_GAP}|,\s*)(?P<c>0{{1,4}})(?!0)[日.]?)"
)
_CLOCK = (
    r"(?P<hour>00?)(?P<turn>[AB](?=:))?(?:(?P<mark>[-:._h ]?)(?P<minute>00)"
    r"(?:(?P=mark)(?P<second>00)(?:[.,:](?P<fraction>0+))?)?)?(?!0)"
    r"(?:\s*(?P<half>[ap])\.?m\b\.?|\s*(?:uhr|h)\b)?"
)
_OFFSET = r"(?P<sign>[-+−])(?P<offset_hour>00?)(?::?(?P<offset_minute>00))?"
_NAME = r"[a-z]{1,5}(?:/[a-z]{3,5})?"
_ZONE = rf"(?:\s*[(\[]?(?:(?:utc|gmt)?\s?{_OFFSET}(?:\s[a-z]{{3,5}})?|(?P<zone>{_NAME}))[)\]]?)?"
_END = rf"(?:\s*(?:[-–—/~]|to|bis)\s*(?P<end>[^(]*?0(?:\s*[ap]m)?)(?:\s*[(\[]?(?P<end_zone>{_NAME})[)\]]?)?)?"
_STAMP = re.compile(rf"{_DATE}(?:(?:[-T_:/]|,?\s*|\s[-/]\s(?=00?:)){_CLOCK})?{_ZONE}{_END}", re.IGNORECASE)
_CLOCK_FIRST = re.compile(rf"(?=00?:){_CLOCK}[\s,]+{_DATE}{_ZONE}", re.IGNORECASE)
_CLOCK_ONLY = re.compile(rf"(?=00?[AB]?[:h]00|00?\s*[ap]m|00\s*-\s*00$){_CLOCK}{_ZONE}{_END}", re.IGNORECASE)
_COMPACT = re.compile(r"(19|20|21)\d\d(0[1-9]|1[0-2])[0-3]\d|[0-3]\d[0-3]\d(19|20)\d\d")
_TO_ZERO = str.maketrans("123456789", "000000000")
# German and Austrian operators call the two passes of autumn's repeated hour 2A and 2B.
_TURNS = {"A": "CEST", "B": "CET", "a": "CEST", "b": "CET"}
_LONGEST = 100


@dataclass
class Fields:
    """What the stamps of one shape say. Times are in microseconds."""

    positions: np.ndarray
    date: tuple[np.ndarray, np.ndarray, np.ndarray]
    orders: tuple[str, ...]  # What the three parts of `date` can stand for.
    clock: np.ndarray  # Negative where no clock shows such a time.
    offset: np.ndarray | None
    zone: str
    end_zone: str
    end: int | None  # The character at which an interval's second stamp starts.


def kind_of(cell: str) -> str | None:
    """Whether a cell is written like a "stamp", a "date" or a "clock"."""
    if len(cell) > _LONGEST:
        return None
    shape = cell.translate(_TO_ZERO)
    if match := _match(shape):
        if match["compact"] and not _COMPACT.match(cell, match.start("compact")):
            return None
        return "stamp" if match["hour"] else "date"
    return "clock" if _CLOCK_ONLY.fullmatch(shape) else None


def read_fields(column: Column) -> Iterator[Fields]:
    """The fields of a column's stamps, shape by shape."""
    starts, text = as_bytes(column.cells)
    digits = text - np.uint8(ord("0"))
    digits *= digits < 10
    encoded = from_bytes(starts, np.subtract(text, digits, out=digits)).dictionary_encode()
    codes = encoded.indices.to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for shape, positions in zip(encoded.dictionary.to_pylist(), groups, strict=True):
        match = _match(shape) if len(shape) <= _LONGEST else None
        if match is None:
            raise ValueError(
                f"{column.quote(positions[0])}, which is not a date and time such as 2024-01-31 13:45. "
                "Correct or delete the row, or name the column of stamps with time=."
            )
        cells = column.cells if len(groups) == 1 else column.cells.take(positions)
        block = as_bytes(cells)[1].reshape(len(positions), -1)
        yield _Digits(match, block).fields(positions)


@lru_cache(maxsize=1024)
def _match(shape: str) -> re.Match[str] | None:
    match = _STAMP.fullmatch(shape) or _CLOCK_FIRST.fullmatch(shape)
    if not match or not (match["compact"] or _orders(match)):
        return None
    end = match.groupdict().get("end")
    if not match["hour"]:  # What follows a bare date must not be a damaged clock.
        return match if not match["sign"] and (not end or _match(end)) else None
    return match if not end or end == "00" or _CLOCK_ONLY.fullmatch(end) or _match(end) else None


def _month(word: str) -> int | None:
    word = word.casefold()
    found = [n for n, names in enumerate(_MONTHS, 1) if any(name.startswith(word) for name in names.split())]
    return found[0] if len(found) == 1 else None


def _orders(match: re.Match[str]) -> tuple[str, ...]:
    parts = match.group("a", "b", "c")
    layout = "".join(str(len(part)) if part.isdigit() else "M" if _month(part) else "?" for part in parts)
    for pattern, orders in (
        ("4[12M][12]", ("ymd",)),
        ("M[12][24]", ("mdy",)),
        ("[12]M[24]", ("dmy",)),
        ("2[12]2", ("dmy", "mdy", "ymd")),
        ("[12][12][24]", ("dmy", "mdy")),
    ):
        if re.fullmatch(pattern, layout):
            return orders
    return ()


@dataclass
class _Digits:
    """Stamps of one shape, as a row of bytes each."""

    match: re.Match[str]
    block: np.ndarray

    def number(self, group: str, limit: int | None = None) -> np.ndarray:
        text = self.match[group] or ""
        if text and not text.isdigit():
            return np.full(len(self.block), _month(text), np.int32)
        start = len(self.match.string[: self.match.start(group)].encode())
        value = np.zeros(len(self.block), np.int32)
        for place in range(start, start + len(text[:limit])):
            value *= 10
            value += self.block[:, place] - ord("0")
        return value

    def fields(self, positions: np.ndarray) -> Fields:
        groups = self.match.groupdict()
        date, orders = self.date()
        clock = self.clock()
        return Fields(
            positions,
            date,
            orders,
            clock,
            self.offset(clock),
            (groups["zone"] or _TURNS.get(groups["turn"], "")).upper(),
            (groups.get("end_zone") or "").upper(),
            self.match.start("end") if groups.get("end") else None,
        )

    def date(self) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], tuple[str, ...]]:
        if not self.match["compact"]:
            return (self.number("a"), self.number("b"), self.number("c")), _orders(self.match)
        digits = self.number("compact")
        # The fifth and sixth digits are a month, or else a century.
        if np.mean(digits // 100 % 100 <= 12) >= 0.5:
            return (digits // 10_000, digits // 100 % 100, digits % 100), ("ymd",)
        return (digits // 1_000_000, digits // 10_000 % 100, digits % 10_000), ("dmy", "mdy")

    def clock(self) -> np.ndarray:
        hour, minute, second = self.number("hour"), self.number("minute"), self.number("second")
        if self.match["mark"] == "-" and not self.match["second"] and ((minute - hour) % 24 == 1).all():
            minute[:] = 0  # "13-14" is an hour's start and end.
        impossible = (minute > 59) | (second > 59)
        if half := self.match["half"]:
            impossible |= hour > 12
            hour = hour % 12 + (12 if half in "pP" else 0)
        clock = (hour * 3600 + minute * 60 + second).astype(np.int64) * SECOND
        if fraction := self.match["fraction"]:
            clock += self.number("fraction", 6) * 10 ** max(0, 6 - len(fraction))
        return np.where(impossible | (clock > DAY), -1, clock)

    def offset(self, clock: np.ndarray) -> np.ndarray | None:
        if not self.match["sign"]:
            return None
        size = (self.number("offset_hour") * 60 + self.number("offset_minute")).astype(np.int64) * MINUTE
        if self.match["sign"] == "+":
            return size
        # In "13:00-13:15" the second time moves with the first, which an offset from UTC does not.
        moves = np.ptp(size) > 0 and np.ptp((size - clock) % DAY) == 0
        return None if moves or np.ptp(size) > HOUR or size.max() > 12 * HOUR else -size
