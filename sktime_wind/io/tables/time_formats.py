"""The formats of a stamp: a date, and after it a clock, a zone and an interval's end."""

import re

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# How the months begin in English, German, French, Dutch and Spanish.
_MONTHS = ["j[aä]n|ene", "f[eé][bv]", "m[aä]r|maa|mae|mr[zt]", "a[pvb]r", "ma[iy]|mei", "jun|juin"]
_MONTHS += ["jul|juil", "aug|ao[uû]|ago", "sep", "o[ck]t", "nov", "d[eéi][cz]"]
# The digits in each part of a date, or M for a month's name, and what the parts can then stand for.
_ORDERS = {
    "4[12M][12]": ("ymd",),
    "M[12][24]": ("mdy",),
    "[12]M[24]": ("dmy",),
    "2[12]2": ("dmy", "mdy", "ymd"),
    "[12][12][24]": ("dmy", "mdy"),
}
_WORD = r"[^\W\d_]{3,10}"
_SEP = r"(?:[-/._\s年月]\s?|(?<=[^\W\d])|(?=[^\W\d]))"
_COMPACT = r"(?:19|20|21)\d\d(?:0[1-9]|1[0-2])[0-3]\d|[0-3]\d[0-3]\d(?:19|20)\d\d"
_DATE = (
    rf"(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]*\.?,?\s+)?"
    rf"(?:(?P<compact>{_COMPACT})(?=(?:\d\d)*(?!\d))|(?P<first>\d{{1,4}}|{_WORD}){_SEP}"
    rf"(?P<middle>\d\d?|{_WORD})(?:{_SEP}|,\s*)(?P<last>\d{{1,4}})(?!\d)[日.]?)"
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?P<repeat>[AB](?=:))?(?:(?P<mark>[-:._h ]?)(?P<minute>\d\d)"
    r"(?:(?P=mark)(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?)?(?!\d)"
    r"(?:\s*(?P<am_pm>[ap])\.?m\b\.?|\s*(?:uhr|h|dst)\b)?"
)
_OFFSET = r"(?P<sign>[-+−])(?P<offset_hour>\d\d?)(?::?(?P<offset_minute>\d\d))?"
_NAME = r"[a-z]{1,5}(?:/[a-z]{3,5})?"
_ZONE = rf"(?:\s*[(\[]?(?:(?:utc|gmt)?\s?{_OFFSET}(?:\s[a-z]{{3,5}})?|(?P<zone>{_NAME}))[)\]]?)?"
_END_ZONE = rf"(?:\s*[(\[]?(?P<end_zone>{_NAME})[)\]]?)?"
_END = rf"(?:\s*(?:[-–—/~]|to|bis)\s*(?P<end>[^(]*?\d(?:\s*[ap]m)?){_END_ZONE})?"
AFTER_DATE = rf"(?:(?:[-T_:/]|,?\s*|\s[-/]\s(?=\d\d?:)){_CLOCK})?{_ZONE}{_END}"
# A pattern and its replacement, which move a leading clock behind the date.
CLOCK_FIRST = (r"^(\d\d?:[\d:.]+(?:\s*[aApP][mM])?)[\s,]+(\w.*?\d)(\s*[(\[]?[A-Za-z/]+[)\]]?)?$", r"\2 \1\3")

_STAMP = re.compile(rf"(?P<date>{_DATE}){AFTER_DATE}", re.IGNORECASE)
_CLOCK_ONLY = re.compile(rf"(?=\d\d?(?:[AB]?[:h]\d\d|\s*[ap]m|\s*-\s*\d\d$)){_CLOCK}{_ZONE}{_END}", re.I)
_MAX_LENGTH = 100


def time_kind(cell: str) -> str | None:
    """Whether a cell is written like a "stamp", a "date" or a "clock"."""
    if not 2 < len(cell) <= _MAX_LENGTH:
        return None
    if match := match_stamp(re.sub(*CLOCK_FIRST, cell) if ":" in cell[:3] else cell):
        return "stamp" if match["hour"] else "date"
    return "clock" if _CLOCK_ONLY.fullmatch(cell) else None


def match_stamp(cell: str) -> re.Match[str] | None:
    """The fields of a stamp or a date."""
    match = _STAMP.fullmatch(cell) if len(cell) <= _MAX_LENGTH else None
    if not match or not date_parts(match)[1]:
        return None
    end = match["end"]
    if not match["hour"]:  # What follows a bare date must not be a damaged clock.
        return match if not match["sign"] and (not end or match_stamp(end)) else None
    return match if not end or re.fullmatch(r"\d\d", end) or time_kind(end) else None


def date_parts(match: re.Match[str]) -> tuple[list[int], tuple[str, ...]]:
    """A date's three numbers as written, and the orders that they can be in."""
    parts = match.group("first", "middle", "last")
    if digits := match["compact"]:
        if int(digits[4:6]) <= 12:  # These two digits are a month, or else a century.
            parts = digits[:4], digits[4:6], digits[6:]
        else:
            parts = digits[:2], digits[2:4], digits[4:]
    numbers = [int(part) if part.isdecimal() else _month(part) for part in parts]
    layout = "".join(str(len(part)) if part.isdecimal() else "M" if _month(part) else "?" for part in parts)
    return numbers, next((orders for pattern, orders in _ORDERS.items() if re.fullmatch(pattern, layout)), ())


def _month(word: str) -> int:
    return next((n for n, start in enumerate(_MONTHS, 1) if re.match(start, word.lower())), 0)
