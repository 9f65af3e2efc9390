"""Where the headings and the data start, below any title rows."""

import re
from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

from .numerals import is_number
from .spelling import kind_of
from .table import EXPONENT, numbered
from .zone_names import stated_zone

HEAD_ROWS = 200
NO_TABLE = f"has no rows of stamps and measurements among its first {HEAD_ROWS}"
TIME_HEADING = re.compile(
    r"time|date|stamp|datum|zeit|tijd|fecha|时间|日期|(?<![a-z])(?:mtu|day|tag|hour|heure|hora|stunde|epoch)",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[kmg]?(?:w|wh|va|var|v|a|nm)|m/s|km/h|%|[°˚º].?|deg\w*|hpa|m?bar|rpm|hz|-|avg|smp|std",
    re.IGNORECASE,
)
_HEIGHT = re.compile("height|level|altitude|höhe|hauteur|altura", re.IGNORECASE)

Row = list[str]


class Header(NamedTuple):
    """A file's first rows, its headings, and the position of the first row below them."""

    rows: list[Row]
    start: int
    place: int  # Of the column of stamps.
    zones: dict[str, str]  # Each heading, and the zone that is stated for it.
    dated: bool  # Whether stamps marked the data, rather than mere numbers.
    headed: bool  # Whether the headings are the file's own.


def find_header(rows: list[Row]) -> Header | None:
    """Find the header among a file's first rows. Without one, columns are named by position."""
    kinds = [[kind_of(cell) for cell in row] for row in rows]
    anchor = _anchor(kinds, ("stamp", "date")) or _anchor(kinds, ("clock",))
    place, is_data = anchor or (0, _like_most_rows(rows))
    if not any(is_data):
        return None
    # A title may hold a date too, but no measurement beside it.
    measured = (n for n, row in enumerate(rows) if is_data[n] and _has_values(row, place))
    start = next(measured, is_data.index(True))
    above = [n for n in range(start) if any(rows[n])]
    while above and (is_data[above[-1]] or _is_damaged_data(rows, above, place, is_data)):
        start = above.pop()

    filled = [rows[n] for n in above]
    chosen = len(filled) - 1
    while chosen > 0 and _describes(filled[chosen], filled[chosen - 1], place):
        chosen -= 1
    if headed := bool(filled) and len(filled[chosen]) > max(1, _filled(rows[start]) / 2):
        headings = _headings(filled, chosen, place)
    else:
        headings, chosen = [f"column {n + 1}" for n in range(len(rows[start]))], len(filled)
    zones = {
        heading: stated_zone([heading, *(_cell(units, n) for units in filled[chosen + 1 :])], filled[:chosen])
        for n, heading in enumerate(numbered(heading or "unnamed" for heading in headings))
    }
    return Header(rows, start, place, zones, bool(anchor), headed)


def _anchor(kinds: list[list[str | None]], wanted: tuple[str, ...]) -> tuple[int, list[bool]] | None:
    """The column that holds most stamps, and the rows that have one. A date in a title makes no column."""
    counts = Counter(place for row in kinds for place, kind in enumerate(row) if kind in wanted)
    if not counts:
        return None
    place, count = counts.most_common(1)[0]
    stamped = [len(row) > place and row[place] in wanted for row in kinds]
    below = sum(len(row) > 1 for row in kinds[stamped.index(True) :])
    rivals = Counter(place for row in kinds for place, kind in enumerate(row) if kind)
    is_column = count > 3 or (count >= below / 4 and count >= max(rivals.values()) / 2)
    return (place, stamped) if is_column else None


def _like_most_rows(rows: list[Row]) -> list[bool]:
    """Without stamps to go by, data is the rows whose numbers start where those of most rows do."""
    shapes = [(len(row), next((n for n, cell in enumerate(row) if is_number(cell)), None)) for row in rows]
    cells = Counter(shape for shape in shapes if shape[1] is not None for _ in range(shape[0]))
    usual = max(cells, key=cells.__getitem__, default=None)
    return [shape == usual for shape in shapes]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _cell(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def _has_values(row: Row, place: int) -> bool:
    return any(is_number(cell) for n, cell in enumerate(row) if n != place)


def _names_time(row: Row, place: int) -> bool:
    return TIME_HEADING.search(_cell(row, place)) is not None


def _repeats(headings: Row) -> bool:
    names = [heading for heading in headings if heading and kind_of(heading) != "clock"]
    return len(set(names)) < len(names)


def _gives_heights(row: Row, upper: Row, place: int) -> bool:
    """Whether a row's numbers belong to the headings above it."""
    label = _cell(row, place)
    tells_apart = _repeats(upper) and bool(label or not _cell(upper, place)) and not re.search(r"\d", label)
    return sum(map(is_number, row)) >= _filled(row) / 2 and (tells_apart or _HEIGHT.search(label) is not None)


def _is_damaged_data(rows: list[Row], above: list[int], place: int, is_data: list[bool]) -> bool:
    """A first row with a broken stamp must reach the check of stamps, not pass for a header."""
    row = rows[above[-1]]
    if len(above) < 2 or _names_time(row, place) or not _has_values(row, place):
        return False
    if _gives_heights(row, rows[above[-2]], place):
        return False
    return _filled(row) == 1 or any(is_data[n] or _filled(rows[n]) >= _filled(row) - 1 for n in above[:-1])


def _describes(row: Row, upper: Row, place: int) -> bool:
    """Whether a row only adds units or heights to the headings above it."""
    if _gives_heights(row, upper, place) or (_filled(row) == 1 and 2 < len(row) <= _filled(upper) + 1):
        return True
    gives_units = sum(_UNIT.fullmatch(cell) is not None for cell in row) >= _filled(row) / 2
    upper_has_data = any(is_number(cell) or kind_of(cell) in ("stamp", "date") for cell in upper)
    if _names_time(row, place) or upper_has_data or _filled(upper) < max(2, _filled(row)):
        return False
    return gives_units or _names_time(upper, place) or _filled(row) == 1


def _headings(rows: list[Row], chosen: int, place: int) -> Row:
    """The headings in the chosen row, with those of a neighbouring row if they need them."""
    headings, below = rows[chosen], rows[chosen + 1 :]
    if below and (_repeats(headings) or _gives_heights(below[0], headings, place)):
        headings = _joined(headings, below[0])
    elif chosen > 0 and _repeats(headings) and _filled(rows[chosen - 1]) > 1:
        headings = _joined(rows[chosen - 1], headings)
    headings = [re.sub(rf"(\.\d+){EXPONENT}$", r"\1", heading) for heading in headings]
    return [headings[0].removeprefix("# "), *headings[1:]]


def _joined(groups: Row, names: Row) -> Row:
    """Headings in two rows, such as turbines above sensors; a group's name stands once or repeats."""
    joined, group = [], ""
    for upper, name in zip_longest(groups, names, fillvalue=""):
        group = upper or (group if name else "")
        joined.append(f"{group} {name}".strip())
    return joined
