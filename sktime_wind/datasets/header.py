"""Where the headings and the data start, below any title rows."""

import re
from collections import Counter
from dataclasses import dataclass

from .numerals import is_number
from .spelling import kind_of

TIME_HEADING = re.compile(
    r"time|date|stamp|datum|zeit|tijd|fecha|时间|日期|(?<![a-z])(?:mtu|day|tag|hour|heure|hora|stunde|epoch)",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[kmg]?(?:w|wh|va|var|v|a|nm)|m/s|km/h|%|[°˚º].?|deg\w*|hpa|m?bar|rpm|hz|-|avg|smp|std",
    re.IGNORECASE,
)

Row = list[str]


@dataclass(frozen=True)
class Header:
    """The headings, and the position of the first row below them."""

    headings: Row
    start: int
    dated: bool  # Whether stamps marked the data, rather than mere numbers.


def find_header(rows: list[Row]) -> Header | None:
    """Find the header among a file's first rows; with no headings if data comes first."""
    kinds = [[kind_of(cell) for cell in row] for row in rows]
    anchor = _anchor(kinds, ("stamp", "date")) or _anchor(kinds, ("clock",))
    if anchor:
        place, wanted = anchor
        is_data = [len(row) > place and row[place] in wanted for row in kinds]
    else:
        place, is_data = 0, _like_most_rows(rows)
    if not any(is_data):
        return None
    # A title may hold a date too, but no measurement beside it.
    measured = (n for n, row in enumerate(rows) if is_data[n] and _has_values(row, place))
    start = next(measured, is_data.index(True))
    above = [n for n in range(start) if any(rows[n])]
    while above and (is_data[above[-1]] or _is_damaged_data(rows, above, place, is_data)):
        start = above.pop()
    if not above:
        return Header([], start, bool(anchor))
    return Header(_headings([rows[n] for n in above], place), start, bool(anchor))


def _anchor(kinds: list[list[str | None]], wanted: tuple[str, ...]) -> tuple[int, tuple[str, ...]] | None:
    """The column that holds most stamps. A date in a title does not make one."""
    counts = Counter(place for row in kinds for place, kind in enumerate(row) if kind in wanted)
    if not counts:
        return None
    place, count = counts.most_common(1)[0]
    first = next(n for n, row in enumerate(kinds) if len(row) > place and row[place] in wanted)
    below = sum(len(row) > 1 for row in kinds[first:])
    rivals = Counter(place for row in kinds for place, kind in enumerate(row) if kind)
    is_column = count > 3 or (count >= below / 4 and count >= max(rivals.values()) / 2)
    return (place, wanted) if is_column else None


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


def _is_damaged_data(rows: list[Row], above: list[int], place: int, is_data: list[bool]) -> bool:
    """A first row with a broken stamp must reach the check of stamps, not pass for a header."""
    row = rows[above[-1]]
    if len(above) < 2 or _names_time(row, place) or not _has_values(row, place):
        return False
    return _filled(row) == 1 or any(is_data[n] or _filled(rows[n]) >= _filled(row) - 1 for n in above[:-1])


def _headings(rows: list[Row], place: int) -> Row:
    """The headings among the filled rows above the data: the last, unless that one gives units."""
    chosen = len(rows) - 1
    while chosen > 0 and not _names_time(rows[chosen], place):
        row, upper = rows[chosen], rows[chosen - 1]
        gives_units = sum(_UNIT.fullmatch(cell) is not None for cell in row) >= _filled(row) / 2
        upper_is_header = _filled(upper) >= max(2, _filled(row)) and not any(
            is_number(cell) or kind_of(cell) in ("stamp", "date") for cell in upper
        )
        if not (upper_is_header and (gives_units or _names_time(upper, place) or _filled(row) == 1)):
            break
        chosen -= 1
    headings = rows[chosen]
    names = [heading for heading in headings if heading and kind_of(heading) != "clock"]
    if len(set(names)) < len(names):
        if chosen + 1 < len(rows):
            headings = _joined(headings, rows[chosen + 1])
        elif chosen > 0 and _filled(rows[chosen - 1]) > 1:
            headings = _joined(rows[chosen - 1], headings)
    return [headings[0].removeprefix("# "), *headings[1:]]


def _joined(groups: Row, names: Row) -> Row:
    """Headings in two rows, such as turbines above sensors; a group's name stands once or repeats."""
    joined, group = [], ""
    for place in range(max(len(groups), len(names))):
        name = _cell(names, place)
        group = _cell(groups, place) or (group if name else "")
        joined.append(f"{group} {name}".strip())
    return joined
