"""Where the headings and the data start, below any title rows."""

import re
from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

from .numbers import is_number
from .table import NUMBER_SUFFIX, make_unique
from .time_formats import time_kind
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
    time_column: int
    zones: dict[str, str]  # Each heading, and the zone that is stated for it.
    has_stamps: bool
    has_headings: bool


def find_header(rows: list[Row]) -> Header | None:
    """Find the header among a file's first rows. Without one, columns are named by position."""
    kinds = [[time_kind(cell) for cell in row] for row in rows]
    stamp_column = _stamp_column(kinds, ("stamp", "date")) or _stamp_column(kinds, ("clock",))
    time_column, is_data = stamp_column or (0, _numeric_rows(rows))
    if not any(is_data):
        return None
    # A title may hold a date too, but no measurement beside it.
    measured = (n for n, row in enumerate(rows) if is_data[n] and _has_values(row, time_column))
    start = next(measured, is_data.index(True))
    above = [n for n in range(start) if any(rows[n])]
    while above and (is_data[above[-1]] or _is_damaged_data(rows, above, time_column, is_data)):
        start = above.pop()

    filled = [rows[n] for n in above]
    main = len(filled) - 1
    while main > 0 and _is_subheader(filled[main], filled[main - 1], time_column):
        main -= 1
    if has_headings := bool(filled) and len(filled[main]) > max(1, _n_filled(rows[start]) / 2):
        headings = _headings(filled, main, time_column)
    else:
        headings = [f"column {n + 1}" for n in range(len(rows[start]))]
        main = len(filled)
    zones = {
        heading: stated_zone([heading, *(_cell(units, n) for units in filled[main + 1 :])], filled[:main])
        for n, heading in enumerate(make_unique(heading or "unnamed" for heading in headings))
    }
    return Header(rows, start, time_column, zones, bool(stamp_column), has_headings)


def dates_down(rows: list[Row]) -> list[Row] | None:
    """A table with a column for each date and a row for each hour, as one with a row for each cell."""
    dated = [
        (n, [at for at, cell in enumerate(row) if time_kind(cell) in ("stamp", "date")])
        for n, row in enumerate(rows[:HEAD_ROWS])
    ]
    top, columns = next(((n, own) for n, own in dated[::-1] if own), (0, []))
    if len(columns) < 2 or columns[0] == 0 or any(time_kind(rows[top][at]) != "date" for at in columns):
        return None
    below = [row for row in rows[top + 1 :] if any(is_number(_cell(row, at)) for at in columns)]
    keys = [at for at in range(columns[0]) if len({_cell(row, at) for row in below}) > 1]
    if not keys:
        return None
    cells = [[rows[top][at], *(row[key] for key in keys), _cell(row, at)] for at in columns for row in below]
    return [["date", *(rows[top][key] or "hour" for key in keys), "value"], *cells]


def _stamp_column(kinds: list[list[str | None]], wanted: tuple[str, ...]) -> tuple[int, list[bool]] | None:
    """The column that holds most stamps, and the rows that have one. A date in a title does not count."""
    counts = Counter(column for row in kinds for column, kind in enumerate(row) if kind in wanted)
    if not counts:
        return None
    column, count = counts.most_common(1)[0]
    stamped = [len(row) > column and row[column] in wanted for row in kinds]
    below = sum(len(row) > 1 for row in kinds[stamped.index(True) :])
    time_counts = Counter(column for row in kinds for column, kind in enumerate(row) if kind)
    is_column = count > 3 or (count >= below / 4 and count >= max(time_counts.values()) / 2)
    return (column, stamped) if is_column else None


def _numeric_rows(rows: list[Row]) -> list[bool]:
    """Which rows have the usual length and position of the first number, for files with no stamps."""
    shapes = [(len(row), next((n for n, cell in enumerate(row) if is_number(cell)), None)) for row in rows]
    cells = Counter(shape for shape in shapes if shape[1] is not None for _ in range(shape[0]))
    usual = max(cells, key=cells.__getitem__, default=None)
    return [shape == usual for shape in shapes]


def _n_filled(row: Row) -> int:
    return sum(map(bool, row))


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _has_values(row: Row, column: int) -> bool:
    return any(is_number(cell) for n, cell in enumerate(row) if n != column)


def _names_time(row: Row, column: int) -> bool:
    return TIME_HEADING.search(_cell(row, column)) is not None


def _has_repeats(headings: Row) -> bool:
    names = [heading for heading in headings if heading and time_kind(heading) != "clock"]
    return len(set(names)) < len(names)


def _gives_heights(row: Row, upper: Row, column: int) -> bool:
    """Whether a row's numbers belong to the headings above it."""
    label = _cell(row, column)
    if sum(map(is_number, row)) < _n_filled(row) / 2:
        return False
    is_labelled = bool(label or not _cell(upper, column)) and not re.search(r"\d", label)
    return (_has_repeats(upper) and is_labelled) or bool(_HEIGHT.search(label))


def _is_damaged_data(rows: list[Row], above: list[int], column: int, is_data: list[bool]) -> bool:
    """Whether the last row `above` the data is data with a broken stamp, and so no header."""
    row = rows[above[-1]]
    if len(above) < 2 or _names_time(row, column) or not _has_values(row, column):
        return False
    if _gives_heights(row, rows[above[-2]], column):
        return False
    width = _n_filled(row)
    return width == 1 or any(is_data[n] or _n_filled(rows[n]) >= width - 1 for n in above[:-1])


def _is_subheader(row: Row, upper: Row, column: int) -> bool:
    """Whether a row only adds units or heights to the headings above it."""
    width, upper_width = _n_filled(row), _n_filled(upper)
    if _gives_heights(row, upper, column) or (width == 1 and 2 < len(row) <= upper_width + 1):
        return True
    gives_units = sum(bool(_UNIT.fullmatch(cell)) for cell in row) >= width / 2
    upper_has_data = any(is_number(cell) or time_kind(cell) in ("stamp", "date") for cell in upper)
    if _names_time(row, column) or upper_has_data or upper_width < max(2, width):
        return False
    return gives_units or _names_time(upper, column) or width == 1


def _headings(rows: list[Row], main: int, column: int) -> Row:
    """The headings in the main row, with those of a neighbouring row if they need them."""
    headings, below = rows[main], rows[main + 1 :]
    if below and (_has_repeats(headings) or _gives_heights(below[0], headings, column)):
        headings = _join_headings(headings, below[0])
    elif main > 0 and _has_repeats(headings) and _n_filled(rows[main - 1]) > 1:
        headings = _join_headings(rows[main - 1], headings)
    headings = [re.sub(rf"(\.\d+){NUMBER_SUFFIX}$", r"\1", heading) for heading in headings]
    return [headings[0].removeprefix("# "), *headings[1:]]


def _join_headings(groups: Row, names: Row) -> Row:
    """Headings in two rows, such as turbines above sensors; a group's name stands once or repeats."""
    joined, group = [], ""
    for upper, name in zip_longest(groups, names, fillvalue=""):
        group = upper or (group if name else "")
        joined.append(f"{group} {name}".strip())
    return joined
