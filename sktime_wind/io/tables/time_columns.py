"""Which columns hold the time."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from .header import TIME_HEADING
from .numbers import MISSING, is_number
from .table import TEXT, CellTable, find_heading, headings_like, matches, sample
from .time_formats import time_kind

TIME_OF_DAY = "time of day"  # The column that `stack_days` makes of the headings.
MIDNIGHT = r"[T ]0?0:00(?::00(?:\.0+)?)?Z?"
# What spreadsheets and databases put before a bare time of day.
DUMMY_DATE = r"^(?:1899-12-3[01]|1900-01-01|1970-01-01)[T ]"
HAS_ZONE = re.compile(r"(?:\d(?:Z|\s?\+\d\d:?\d\d)|:\d\d:\d\d(?:\.\d+)?-\d\d:?\d\d|UTC|GMT)\)?$")
HOUR_ENDING = re.compile(r"(?:hour|hr)[\W_]*end|^HE$", re.IGNORECASE)
PERIOD = r"(?:settlement|sett|trading|delivery)?period(?:no|number|id)?|sp|isp|ptu"

_START = re.compile(r"start|begin|(?<![a-z])(?:from|von)(?![a-z])", re.IGNORECASE)
_END = re.compile(r"(?<![a-z])(?:(?:to|bis|until|tot|fin|stop)(?![a-z])|end|eind)|(?-i:End|To$)", re.I)
_OTHER_TIME = re.compile("issue|run|publi|creat|updat|modif|chang|export|sunrise|sunset", re.IGNORECASE)
_ZONE_NAME = re.compile(r"UTC|GMT|BST|[CEW]ES?T|MES?Z|[ECMP][SD]T|(?:UTC|GMT)?[-+]\d\d:\d\d")
_ZONE_HEADING = re.compile("zone|tz|offset|utc", re.IGNORECASE)
_DURATION_HEADING = re.compile("duration|dauer|(?:down|up|run) ?time", re.IGNORECASE)
HOURS = r"(?:hour|hr)(?:end|ending)?|he|hh|stunde|heure|hora|uur|time|zeit|uhrzeit|hhmm"
_LABEL = (
    r"(?:utc)?(?:date|time|stamp|day|datum|zeit|stempel|tag|fecha|jour|heure|et|and|und)+(?:utc|gmt|local)?"
)
_SAMPLE_ROWS = 20_000
_KINDS = ("stamp", "date", "clock", "zone")
_CALENDAR = ("year|yr", "month|mo", "day|dy", "hour|hr", "minute", "second")
_AMBIGUOUS = "The columns {} each hold times. Name the one that labels the rows with time=, or use read_runs."


class TimeColumns(NamedTuple):
    """The headings under which a table keeps its time."""

    parts: list[str]  # A stamp; a date and a clock or period; or the year, month and so on.
    used: Sequence[str] = ()  # Every column that holds times, and so no measurements.
    end: str | None = None
    zone: str | None = None


def stack_days(table: CellTable) -> CellTable:
    """With one row a day and a column for each time of day, each cell becomes a row of its own."""
    clocks = [heading for heading in table.cells if time_kind(heading.split(" (")[0]) == "clock"]
    if len(clocks) < 2:
        return table
    times = [re.sub(r" \(\d+\)$", "", heading) for heading in clocks]
    first, second, last = (_digit_groups(times[n]) for n in (0, 1, -1))
    if not any(last) and any(first) and first < second:
        times[-1] = "24:00"
    cells = table.cells.drop(columns=clocks).iloc[np.repeat(range(len(table.cells)), len(clocks))].copy()
    cells[TIME_OF_DAY] = pd.array(times * len(table.cells), TEXT)
    cells["value"] = pd.array(table.cells[clocks].to_numpy().ravel(), TEXT)
    return table._replace(cells=cells, zones=table.zones | {TIME_OF_DAY: ""})


def find_time(cells: pd.DataFrame, zones: dict[str, str], names: list[str], sites: np.ndarray) -> TimeColumns:
    """Find the time among the columns, or in those that `names` gives. `sites` numbers each row's site."""
    kinds = {heading: column_time_kind(column) for heading, column in cells.items()}
    stamps, dates, clocks, labels = ([name for name in cells if kinds[name] == kind] for kind in _KINDS)
    is_daily = bool(dates) and _is_daily(cells[dates[0]], sites)
    periods = [] if is_daily else headings_like(cells, PERIOD)
    hours = headings_like(clocks, "timeofday") or clocks or headings_like(cells, HOURS) or periods
    choose = partial(_choose, cells, zones)
    ends = list(filter(_END.search, stamps))
    parts = sorted((find_heading(cells, name, "time") for name in names), key=clocks.__contains__)
    calendar = [heading for part in _CALENDAR for heading in headings_like(cells, part)[:1] or [""]]
    if len(parts) == 2 and parts[1] in stamps:
        if parts[0] in stamps:  # An interval's start and end.
            parts, ends = parts[:1], parts[1:]
        else:
            parts, ends = parts[1:], []
    elif not parts and _stamps_label_rows(cells, stamps, dates, hours, is_daily):
        parts = [choose(stamps)]
    elif not parts and not dates and all(calendar[:3]):
        parts = [*takewhile(bool, calendar)]
        if hours and len(parts) == 3:
            parts.append(choose(hours))
    elif not parts or (len(parts) == 1 and parts[0] in dates):
        named = [] if clocks else list(filter(TIME_HEADING.search, cells))
        if not (days := parts or dates or headings_like(cells, "day|tag|date|datum") or named):
            raise ValueError(f"None of {list(cells)[:40]} holds dates. Name the time's columns in time=.")
        parts = [choose(days)]
        if hours := [heading for heading in hours if heading != parts[0]]:
            parts += [choose(hours), *([] if clocks else headings_like(cells, "minute"))]
    used = [heading for heading in cells if kinds[heading] and not _may_be_meter(cells[heading])]
    end = next((heading for heading in ends if heading not in parts), None)
    return TimeColumns(parts, used + parts, end, choose(labels) if labels else None)


def column_time_kind(column: pd.Series) -> str | None:
    """Whether a column holds a "stamp", "date", "clock", "duration" or "zone" in each row."""
    cells = [cell for cell in sample(column) if cell.casefold() not in MISSING]
    kinds = Counter(map(time_kind, cells))
    if cells and _ZONE_HEADING.search(column.name) and all(map(_ZONE_NAME.fullmatch, cells)):
        return "zone"
    # A meter reading of eight or ten digits may look like a date now and then.
    if not cells or kinds[None] > len(cells) / 2 or (kinds[None] and _may_be_meter(column)):
        return None
    if kinds["clock"] > len(cells) / 2 or all(re.match(DUMMY_DATE, cell) for cell in cells):
        return "duration" if _DURATION_HEADING.search(column.name) else "clock"
    if kinds["stamp"] and all(re.search(f"{MIDNIGHT}$", cell) for cell in cells):
        return "date" if matches(column, f".*{MIDNIGHT}|").all() else "stamp"
    return "stamp" if kinds["stamp"] else "date"


def _may_be_meter(column: pd.Series) -> bool:
    return not TIME_HEADING.search(column.name) and all(map(is_number, sample(column)))


def _varies(cells: pd.DataFrame, headings: list[str]) -> bool:
    return any((cells[heading] != cells[heading].iloc[0]).any() for heading in headings)


def _is_daily(dates: pd.Series, sites: np.ndarray) -> bool:
    """Whether there are several dates, and each site mostly has one row for each."""
    rows = pd.DataFrame({"site": sites, "date": dates.array})[:_SAMPLE_ROWS]
    return rows["date"].nunique() > 1 and rows.duplicated().mean() <= 0.25


def _stamps_label_rows(
    cells: pd.DataFrame, stamps: list[str], dates: list[str], hours: list[str], is_daily: bool
) -> bool:
    """Whether the index comes from a column of stamps, rather than from dates beside it."""
    dates = [heading for heading in dates if not _may_be_meter(cells[heading])]
    if not _varies(cells, stamps):  # A stamp that never changes is the time of the export.
        return bool(stamps) and not _varies(cells, dates + hours)
    if all(map(_OTHER_TIME.search, dates)) or all(map(_OTHER_TIME.search, stamps)):
        return all(map(_OTHER_TIME.search, dates))
    is_named = bool(headings_like(stamps, _LABEL)) or any(map(_START.search, stamps))
    if not is_daily:
        return is_named or not hours or not _varies(cells, dates)
    if is_named == bool(headings_like(dates, _LABEL)):
        raise ValueError(_AMBIGUOUS.format(" and ".join(map(repr, dates + stamps))))
    return is_named


def _choose(cells: pd.DataFrame, zones: dict[str, str], candidates: list[str]) -> str:
    """The candidate that best marks each row's start. The preferences are in order of weight."""
    preferences: list[Callable[[str], object]] = [
        lambda heading: not _END.search(heading),
        lambda heading: _varies(cells, [heading]),
        lambda heading: not _may_be_meter(cells[heading]),
        lambda heading: not _OTHER_TIME.search(heading) or re.search("issue|run", heading, re.IGNORECASE),
        _START.search,
        lambda heading: "utc" in heading.lower(),
        lambda heading: zones[heading] == "UTC" or all(map(HAS_ZONE.search, sample(cells[heading]))),
        lambda heading: any(_precedes(cells[heading], cells[other]) for other in candidates),
    ]
    for prefers in preferences:
        if len(candidates) > 1:
            candidates = list(filter(prefers, candidates)) or candidates
    if not all(cells[other].equals(cells[candidates[0]]) for other in candidates[1:]):
        raise ValueError(_AMBIGUOUS.format(" and ".join(map(repr, candidates))))
    return candidates[0]


def _precedes(starts: pd.Series, ends: pd.Series) -> bool:
    """Whether each row ends where its neighbour begins, and no heading gives another reason for two times."""
    if re.search(f"{_OTHER_TIME.pattern}|lo[ck]al", starts.name + ends.name, re.IGNORECASE):
        return False
    chained = max((starts.shift(rows) == ends).sum() for rows in (1, -1))
    earlier = starts[:50].astype(object).map(_digit_groups) < ends[:50].astype(object).map(_digit_groups)
    return bool(chained >= (len(starts) - 1) / 2 and earlier.mean() > 0.5)


def _digit_groups(cell: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", cell)))
