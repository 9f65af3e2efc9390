"""Which columns hold the time, and one column of stamps made from them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .header import TIME_HEADING
from .numerals import MISSING, is_number
from .spelling import kind_of
from .table import Column, are_filled, find_column, plain

_END = re.compile(
    r"(?<![a-z])(?:to|bis|until|tot|fin|stop)(?![a-z])|(?<![a-z])(?:end|eind)|(?-i:End|To$)", re.I
)
_ZONED = re.compile(r"(?:\d(?:Z|\s?\+\d\d:?\d\d)|:\d\d:\d\d-\d\d:\d\d|UTC|GMT)\)?$")
_ZONE_NAME = re.compile(r"UTC|GMT|BST|[CEW]ES?T|MES?Z|[ECMP][SD]T|(?:UTC|GMT)?[-+]\d\d:\d\d")
_ZONE_HEADING = re.compile("zone|tz|offset|utc", re.IGNORECASE)
_HOUR_HEADING = re.compile(r"hour(?:ending)?|hr|stunde|heure|hora|uur|time|zeit|uhrzeit|hhmm")
_DAY_HEADING = re.compile(r"day|tag|date|datum")
_MIDNIGHT = r"[T ]0?0:00(?::00(?:\.0+)?)?$"
_DURATION_HEADING = re.compile("duration|dauer|(?:down|up|run) ?time", re.IGNORECASE)
# What spreadsheets and databases put before a bare time of day.
_DUMMY_DATE = r"^(?:1899-12-3[01]|1900-01-01|1970-01-01)[T ]"
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


@dataclass(frozen=True)
class TimeColumns:
    """The stamps of a table."""

    stamps: Column
    used: list[Column]  # Columns that hold times, and so no measurements.
    ends: Column | None = None
    undated: np.ndarray | None = None  # Rows that take the date above them, as under a merged cell.
    across: list[Column] = field(default_factory=list)  # With one row a day, the columns of the day's times.


def find_time(columns: list[Column], names: Sequence[str], origin: pd.Timestamp | None) -> TimeColumns:
    """Find the time among `columns`, or in those that `names` gives."""
    kinds = {id(column): _kind(column) for column in columns}
    timed = [column for column in columns if kinds[id(column)] and not _may_be_meter(column)]
    across = [column for column in columns if kind_of(column.heading) == "clock"]
    across = across if len(across) > 1 else []

    def of_kind(*wanted: str, among: Sequence[Column] = columns) -> list[Column]:
        return [column for column in among if kinds[id(column)] in wanted]

    if names:
        parts = [find_column(columns, name, "time") for name in names]
        if len(parts) == 2 and kinds[id(parts[1])] == "stamp":
            start, end = parts if kinds[id(parts[0])] == "stamp" else (parts[1], None)
            return _assemble([start], timed, [], origin, end)
        parts.sort(key=lambda column: kinds[id(column)] == "clock")
        if len(parts) == 1 and of_kind("date", among=parts) and of_kind("clock") and not across:
            parts.append(_choose(of_kind("clock")))
    else:
        parts = _detect(columns, of_kind("stamp"), of_kind("date"), of_kind("clock"), bool(across))
    ends = [column for column in of_kind("stamp") if column is not parts[0] and _END.search(column.heading)]
    if zones := of_kind("zone"):
        parts = [*parts, _choose(zones)]
    return _assemble(parts, timed, across, origin, ends[0] if ends else None)


def _kind(column: Column) -> str | None:
    cells = [cell for cell in column.sample() if cell.casefold() not in MISSING]
    if not cells:
        return None
    if _ZONE_HEADING.search(column.heading) and all(map(_ZONE_NAME.fullmatch, cells)):
        return "zone"
    kinds = Counter(map(kind_of, cells))
    # A meter reading of eight or ten digits may look like a date now and then.
    if kinds[None] > len(cells) / 2 or (all(map(is_number, cells)) and not _is_compact_time(column, kinds)):
        return None
    if kinds["clock"] > len(cells) / 2 or all(re.match(_DUMMY_DATE, cell) for cell in cells):
        return "duration" if _DURATION_HEADING.search(column.heading) else "clock"
    if kinds["stamp"] and all(re.search(_MIDNIGHT, cell) for cell in cells):
        return "stamp" if not column.matches(f".*{_MIDNIGHT}|").all() else "date"
    return "stamp" if kinds["stamp"] else "date"


def _is_compact_time(column: Column, kinds: Counter[str | None]) -> bool:
    return bool(TIME_HEADING.search(column.heading)) or (
        not kinds[None] and not column.matches(".*[.,].*").any()
    )


def _may_be_meter(column: Column) -> bool:
    return not TIME_HEADING.search(column.heading) and all(map(is_number, column.sample()))


def _varies(column: Column) -> bool:
    return bool(pc.not_equal(column.cells, column.cells[0]).true_count)


def _detect(
    columns: list[Column], stamps: list[Column], dates: list[Column], clocks: list[Column], daily_rows: bool
) -> list[Column]:
    def headed(pattern: re.Pattern[str]) -> list[Column]:
        return [
            column for column in columns if pattern.fullmatch(re.sub(r"[(\[].*", "", plain(column.heading)))
        ]

    # A stamp that never changes is the time of the export.
    if stamps and (any(map(_varies, stamps)) or not any(map(_varies, dates + clocks))):
        return [_choose(stamps)]
    calendar = [headed(re.compile(part))[:1] for part in _CALENDAR]
    if not dates and all(calendar[:3]):
        n_parts = next((n for n, part in enumerate(calendar) if not part), len(calendar))
        return [part[0] for part in calendar[:n_parts]] + (
            [_choose(clocks)] if clocks and n_parts == 3 else []
        )
    if days := dates or headed(_DAY_HEADING):
        day = _choose(days)
        hours = clocks or [column for column in headed(_HOUR_HEADING) if column is not day]
        if daily_rows or not hours:
            return [day]
        return [day, _choose(hours), *([] if clocks else calendar[4])]
    if clocks:
        raise ValueError(
            f"{clocks[0].quote(0)}, a time of day, but no column holds dates. Name the column of dates or "
            f"day numbers too: time=('day column', {clocks[0].heading!r})."
        )
    if len(named := [column for column in columns if TIME_HEADING.search(column.heading)]) == 1:
        return named
    listed = ", ".join(repr(column.heading) for column in columns[:40])
    raise ValueError(
        f"None of the columns {listed} holds dates and times. Name the one that does with time=."
    )


def _choose(candidates: list[Column]) -> Column:
    """The start of each row's interval, among columns of one kind."""
    preferences: list[Callable[[Column], bool]] = [
        lambda column: not _END.search(column.heading),
        _varies,
        lambda column: not _may_be_meter(column),
        lambda column: "utc" in column.heading.lower() or all(map(_ZONED.search, column.sample())),
        lambda column: any(_precedes(column, other) for other in candidates if other is not column),
    ]
    for prefers in preferences:
        if len(candidates) > 1:
            candidates = list(filter(prefers, candidates)) or candidates
    first = candidates[0]
    # Columns that state their zone agree on the instant, whatever their clocks show.
    if all(other.cells.equals(first.cells) or _both_zoned(first, other) for other in candidates[1:]):
        return first
    listed = " and ".join(repr(column.heading) for column in candidates)
    raise ValueError(
        f"The columns {listed} each hold times, from row {first.rows[0]} on. Name the one that labels the "
        "rows with time=, or a date and a clock with time=(date, clock)."
    )


def _both_zoned(first: Column, other: Column) -> bool:
    cells = [column.cells[0].as_py() for column in (first, other)]
    if not all(map(_ZONED.search, cells)):
        return False
    instants = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
    return bool(instants[0] == instants[1])


def _precedes(starts: Column, ends: Column) -> bool:
    """Whether each row ends where its neighbour begins, and no heading gives another reason for two times."""
    if re.search("issue|run|publi|creat|updat|lo[ck]al", starts.heading + ends.heading, re.IGNORECASE):
        return False
    chained = max(
        pc.equal(starts.cells[1:], ends.cells[:-1]).true_count,
        pc.equal(starts.cells[:-1], ends.cells[1:]).true_count,
    )
    pairs = zip(starts.cells[:50].to_pylist(), ends.cells[:50].to_pylist(), strict=True)
    earlier = np.mean([_digit_groups(start) < _digit_groups(end) for start, end in pairs])
    return bool(chained >= (len(starts) - 1) / 2 and earlier > 0.5)


def _digit_groups(cell: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", cell)))


def _assemble(
    parts: list[Column],
    timed: list[Column],
    across: list[Column],
    origin: pd.Timestamp | None,
    ends: Column | None,
) -> TimeColumns:
    used = timed + parts
    heading = " + ".join(column.heading for column in parts)
    zone = [parts.pop().cells] if len(parts) > 1 and _kind(parts[-1]) == "zone" else []
    if zone and all(map(_ZONED.search, parts[-1].sample())):
        zone = []
    undated = None
    if len(parts) == 2 and not (dated := are_filled(parts[0].cells)).all():
        undated = ~dated
        parts[0] = parts[0].with_cells(
            parts[0].cells.take(np.maximum.accumulate(dated * np.arange(len(dated))))
        )
    if len(parts) >= 3 and parts[0].matches(r"\d{4}").all():
        date, clocks = _join([part.cells for part in parts[:3]], "-"), parts[3:]
    else:
        date, clocks = _dates(parts[0], origin), parts[1:]
    if clocks or across:
        date = _without_midnight(date)
    rows = parts[0].rows
    if across:
        days = np.repeat(np.arange(len(rows)), len(across))
        times = pa.array(_across_times(across), date.type).take(np.tile(np.arange(len(across)), len(rows)))
        cells = _join([date.take(days), times, *(names.take(days) for names in zone)], " ")
        return TimeColumns(Column(heading, cells, rows[days]), used, across=across)
    cells = _join([date, *([_clock(clocks)] if clocks else []), *zone], " ")
    return TimeColumns(Column(heading, cells, rows), used, ends, undated)


def _join(parts: list[pa.Array], separator: str) -> pa.Array:
    if len(parts) == 1:
        return parts[0]
    return pc.binary_join_element_wise(*parts, pa.scalar(separator, parts[0].type))


def _without_midnight(dates: pa.Array) -> pa.Array:
    encoded = dates.dictionary_encode()
    return pc.replace_substring_regex(encoded.dictionary, _MIDNIGHT, "").take(encoded.indices)


def _across_times(across: list[Column]) -> list[str]:
    times = [column.heading for column in across]
    first, second, last = (_digit_groups(times[place]) for place in (0, 1, -1))
    if not any(last) and any(first) and first < second:
        times[-1] = "24:00"
    return times


def _clock(parts: list[Column]) -> pa.Array:
    if (empty := pc.equal(parts[0].cells, "")).true_count:
        raise ValueError(
            f"{parts[0].quote(pc.index(empty, True).as_py())}, so it has no time. Correct the row."
        )
    if len(parts) > 1:
        return _join([pc.utf8_lpad(part.cells, 2, "0") for part in parts], ":")
    clock = parts[0]
    if re.match(_DUMMY_DATE, clock.cells[0].as_py()):
        return pc.replace_substring_regex(clock.cells, _DUMMY_DATE, "")
    is_hhmm = is_number(clock.cells[0].as_py()) and clock.matches(r"\d{3,4}").any()
    return pc.utf8_lpad(clock.cells, 4, "0") if is_hhmm else clock.cells


def _dates(column: Column, origin: pd.Timestamp | None) -> pa.Array:
    """The column's cells, with day numbers and Unix times written out."""
    cells = column.sample()
    if (
        not cells
        or not all(map(is_number, cells))
        or sum(kind_of(cell) is None for cell in cells) < len(cells) / 2
    ):
        if origin is not None:
            raise ValueError(f"origin= is for day numbers, but {column.quote(0)}. Leave origin out.")
        return column.cells
    if (stray := ~column.matches(r"\d{1,13}(?:[.,]\d+)?(?:e0)?")).any():
        raise ValueError(f"{column.quote(stray)}, which is neither a date nor a day number. Correct the row.")
    numbers = pc.replace_substring(column.cells, ",", ".").cast(pa.float64()).to_numpy()
    typical = np.median(numbers)
    for per_second in (1, 1000):
        if origin is None and 3e8 < typical / per_second < 1.9e9:
            instants = pa.array(
                np.round(numbers * 1000 / per_second).astype(np.int64), pa.timestamp("ms", "UTC")
            )
            return instants.cast(pa.large_string())
    if (huge := numbers > 100_000).any():
        raise ValueError(f"{column.quote(huge)}, which is neither a date nor a day number. Correct the row.")
    if origin is None:
        example = (
            "origin='1899-12-30' for Excel's serial dates" if typical > 20_000 else "origin='2020-01-01'"
        )
        raise ValueError(f"{column.quote(0)}, a day number. Pass the date of day 0, such as {example}.")
    seconds = np.round(numbers * 86_400).astype(np.int64) + origin.as_unit("s").asm8.astype(np.int64)
    return pa.array(seconds, pa.timestamp("s")).cast(pa.large_string())
