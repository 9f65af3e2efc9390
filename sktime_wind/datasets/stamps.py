"""A column of stamps as wall-clock times, with the order of day and month settled."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from .spelling import DAY, HOUR, Fields, kind_of, read_fields
from .table import Column
from .time_columns import TimeColumns

FIRST_YEAR, LAST_YEAR = 1900, 2199
NO_OFFSET = np.iinfo(np.int64).min

_MONTH_STARTS = (
    np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 1}-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
)
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass
class Stamps:
    """Times as the file writes them, in microseconds, and what it says of their zone."""

    column: Column
    wall: np.ndarray
    offset: np.ndarray  # From UTC, or NO_OFFSET.
    labels: dict[str, np.ndarray]  # A zone's abbreviation, and the positions of the stamps that it follows.


def read_stamps(found: TimeColumns, dayfirst: bool | None, sites: np.ndarray) -> Stamps:
    """Read a table's stamps, given the number of each row's site."""
    column = found.stamps
    shapes = list(read_fields(column))
    clock, offset = np.empty(len(column), np.int64), np.full(len(column), NO_OFFSET)
    labelled: dict[str, list[np.ndarray]] = {}
    for shape in shapes:
        clock[shape.positions] = shape.clock
        if shape.offset is not None:
            offset[shape.positions] = shape.offset
        labelled.setdefault(shape.zone, []).append(shape.positions)
        # Across a clock change, the label after an interval's end does not hold for its start.
        labelled.setdefault(shape.end_zone, []).append(shape.positions[:0])
    if (impossible := (clock < 0) | (offset > 14 * HOUR)).any():
        raise ValueError(f"{column.quote(impossible)}, which is not a time of day. Correct the row.")
    readings = _valid_readings(column, shapes, dayfirst)
    days = _most_regular(column, readings, clock, found.ends or _interval_ends(column, shapes, len(readings)))
    wall = _close_days_at_midnight(column, days * DAY + clock, sites)
    if found.undated is not None and (early := found.undated & (np.diff(wall, prepend=0) < -HOUR)).any():
        raise ValueError(
            f"{column.quote(early)}, if its empty date is that of the row above, but its clock runs back. "
            "Fill in the date."
        )
    labels = {label: np.concatenate(parts) for label, parts in labelled.items() if label}
    return Stamps(column, wall, offset, labels)


def _days(shapes: list[Fields], order: str) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970 when the dates are read in `order`, and which of them do not exist."""
    size = sum(len(shape.positions) for shape in shapes)
    days, invalid = np.empty(size, np.int64), np.empty(size, bool)
    for shape in shapes:
        year, month, day = (shape.date[order.index(part)] for part in "ymd")
        if year.max() < 100:
            year = year + np.where(year < 70, 2000, 1900)
        known = (year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= 12) & (day >= 1)
        months = np.where(known, (year - FIRST_YEAR) * 12 + month - 1, 0)
        days[shape.positions] = found = _MONTH_STARTS[months] + day - 1
        invalid[shape.positions] = ~known | (found >= _MONTH_STARTS[months + 1])
    return days, invalid


def _valid_readings(column: Column, shapes: list[Fields], dayfirst: bool | None) -> dict[str, np.ndarray]:
    """The days under each order that makes every date exist."""
    orders = list(shapes[0].orders)
    for shape in shapes:
        orders = [order for order in orders if order in shape.orders]
        if not orders:
            raise ValueError(
                f"{column.quote(shape.positions[0])}, but earlier dates are written like "
                f"{column.cells[0].as_py()!r}. A spreadsheet may have swapped day and month in some of "
                "them. Write all dates one way."
            )
    if dayfirst is not None and len(orders) > 1:
        orders = ["dmy" if dayfirst else "mdy"]
    tried = {order: _days(shapes, order) for order in orders}
    if valid := {order: days for order, (days, invalid) in tried.items() if not invalid.any()}:
        return valid
    order = min(tried, key=lambda order: tried[order][1].sum())
    raise ValueError(
        f"{column.quote(tried[order][1])}, which, read {_ORDER_NAMES[order]}, is not a date from "
        f"{FIRST_YEAR} to {LAST_YEAR}. Correct the row{'' if dayfirst is None else ', or check dayfirst='}."
    )


def _interval_ends(column: Column, shapes: list[Fields], n_readings: int) -> Column | None:
    if n_readings == 1 or shapes[0].end is None:
        return None
    intervals = column.take(shapes[0].positions)
    return intervals.with_cells(pc.utf8_slice_codeunits(intervals.cells, shapes[0].end))


def _most_regular(
    column: Column, readings: dict[str, np.ndarray], clock: np.ndarray, ends: Column | None
) -> np.ndarray:
    first, *others = readings.values()
    if all(np.array_equal(first, other) for other in others):
        return first
    covered = {order: np.unique(days) for order, days in readings.items()}
    if ends is not None:
        # One day's file says nothing of the order, but its last interval ends on the next day.
        for position in (0, len(ends) - 1):
            if kind_of(ends.cells[position].as_py()) == "stamp":
                shapes = list(read_fields(ends.take(np.array([position]))))
                for order in covered.keys() & shapes[0].orders:
                    days, invalid = _days(shapes, order)
                    covered[order] = np.union1d(covered[order], days[~invalid])
    regular = [readings[order] for order, days in covered.items() if _is_regular(days, not clock.any())]
    if regular and all(np.array_equal(regular[0], other) for other in regular):
        return regular[0]
    position = int(np.any([first != other for other in others], axis=0).argmax())
    dates = " or ".join(dict.fromkeys(str(days[position].astype("M8[D]")) for days in readings.values()))
    raise ValueError(
        f"{column.quote(position)}, which can mean {dates}, and the other rows do not settle it. "
        "Pass dayfirst=True if the day comes before the month, or dayfirst=False."
    )


def _is_regular(days: np.ndarray, dates_only: bool) -> bool:
    """Whether sorted days fill most of their span, or are the starts of consecutive months."""
    if len(days) >= (np.ptp(days) + 1) / 2:
        return True
    first = np.searchsorted(_MONTH_STARTS, days[0])
    return dates_only and np.array_equal(days, _MONTH_STARTS[first : first + len(days)])


def _close_days_at_midnight(column: Column, wall: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Some loggers end each day with 00:00 under that day's date, meaning 24:00."""
    if wall[0] % DAY == 0:
        return wall
    order = np.argsort(sites, kind="stable")
    places = np.flatnonzero(wall[order] % DAY == 0)
    midnights, before = order[places], order[places - 1]
    drop = np.where((sites[before] == sites[midnights]) & (places > 0), wall[before] - wall[midnights], -1)
    midnights, drop = midnights[drop != 0], drop[drop != 0]  # Copies of a row prove nothing.
    if len(drop) == 0 or not ((drop >= DAY - HOUR) & (drop < DAY)).all():
        return wall
    if len(midnights) == 1:
        raise ValueError(
            f"{column.quote(midnights[0])}, right after that day's last hour, so it may mean the day's "
            "start or its end. Move the row to the day's start, or write its time as 24:00."
        )
    return np.where(wall % DAY == 0, wall + DAY, wall)
