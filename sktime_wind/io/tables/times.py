"""One stamp for each row, from dates, clocks, day numbers and numbered periods."""

from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa

from .numbers import is_number
from .options import ReadOptions
from .stamps import NO_OFFSET, Stamps, read_stamps
from .table import (
    FLOAT,
    NUMBER_SUFFIX,
    TEXT,
    CellTable,
    describe_cell,
    distinct,
    headings_like,
    matches,
    refuse,
    sample,
)
from .time_columns import DUMMY_DATE, HAS_ZONE, HOUR_ENDING, HOURS, MIDNIGHT, PERIOD, TimeColumns
from .time_formats import DAY, HOUR, MINUTE, time_kind
from .zones import localize

_PERIOD_LENGTHS = (HOUR, 30 * MINUTE, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE)


def read_times(
    table: CellTable, found: TimeColumns, options: ReadOptions, series: np.ndarray, step: int | None = None
) -> Stamps:
    """The stamp of each row. `series` tells sites and files apart."""
    cells, *clocks = (table.cells[heading] for heading in found.parts)
    undated = (cells == "").to_numpy(bool) & (len(clocks) == 1)
    if undated.any():  # As under a merged cell, the date above holds.
        cells = cells.mask(undated).ffill().fillna("")
    if len(clocks) >= 2 and matches(cells, r"\d{4}").all():
        cells = cells + "-" + clocks[0] + "-" + clocks[1]
        clocks = clocks[2:]
    else:
        cells = _numbers_to_dates(cells, options.origin)
    ends_hours = HOUR_ENDING.search(found.parts[-1]) is not None
    are_periods = len(clocks) == 1 and _are_periods(clocks[0])
    numbers = clocks[0] if are_periods or (len(clocks) == 1 and ends_hours) else None
    if clocks:
        dates, codes = distinct(cells)
        cells = dates.str.replace(f"{MIDNIGHT}$", "", regex=True).iloc[codes].set_axis(cells.index)
    if clocks and numbers is None:
        cells = cells + " " + _join_clock(clocks)
    if found.zone and numbers is None and not all(map(HAS_ZONE.search, sample(cells))):
        cells = cells + " " + table.cells[found.zone]

    header_zone = next(filter(None, map(table.zones.get, found.parts[::-1])), "")
    if clocks and numbers is None and table.cells[found.parts[0]].iloc[0].endswith("Z"):
        header_zone = header_zone or "UTC and local time"
    ends = table.cells[found.end] if found.end else cells
    stamps = read_stamps(cells.rename(" + ".join(found.parts)), header_zone, options.dayfirst, ends)
    if are_periods:
        return _start_of_periods(stamps, numbers, options.tz, step)
    stamps = stamps._replace(wall=_close_days_at_midnight(stamps, series))
    early = undated & (np.diff(stamps.wall, prepend=0) < -HOUR)
    refuse(stamps.cells, early, "with the date above it, but its clock runs back. Fill in the date.")
    return _start_of_hours(stamps, numbers, options.tz, series) if ends_hours else stamps


def _are_periods(column: pd.Series) -> bool:
    if not is_number(column.iloc[0]) or headings_like([column.name], HOURS):
        return False
    counts_past_25 = (column == "26").any() and column.str.len().max() < 4
    return bool(counts_past_25 or headings_like([column.name], PERIOD))


def _join_clock(parts: list[pd.Series]) -> pd.Series:
    clock, *others = parts
    refuse(clock, clock == "", "so it has no time. Correct the row.")
    for part in others:
        clock = clock + ":" + part.str.pad(2, fillchar="0")
    if is_number(clock.iloc[0]) and matches(clock, r"\d{3,4}").any():
        return clock.str.pad(4, fillchar="0")
    if time_kind(clock.iloc[0]) == "stamp":
        return clock.str.replace(DUMMY_DATE, "", regex=True)
    return clock


def _numbers_to_dates(column: pd.Series, origin: pd.Timestamp | None) -> pd.Series:
    """The column's cells, with day numbers and Unix times as dates."""
    cells = sample(column)
    reason = "which is neither a date nor a day number. Correct the row."
    if not all(map(is_number, cells)) or sum(time_kind(cell) is not None for cell in cells) * 2 >= len(cells):
        if origin is not None:
            raise ValueError(f"origin= is for day numbers, but {describe_cell(column)}. Leave origin out.")
        return column
    refuse(column, ~matches(column, rf"\d{{1,13}}(?:[.,]\d+)?(?:{NUMBER_SUFFIX})?"), reason)
    numbers = column.str.replace(",", ".").astype(FLOAT).to_numpy(float)
    typical = np.median(numbers)
    if origin is None and (3e8 < typical < 1.9e9 or 3e11 < typical < 1.9e12):
        times = np.round(numbers * (1000 if typical < 3e11 else 1)).astype("M8[ms]")
        zone = "Z"
    else:
        refuse(column, numbers > 100_000, reason)
        if origin is None:
            example = "'1899-12-30' for Excel's serial dates" if typical > 20_000 else "'2020-01-01'"
            raise ValueError(f"{describe_cell(column)}, a day number. Pass day 0, as in origin={example}.")
        times = origin.as_unit("s").asm8 + np.round(numbers * 86_400).astype("m8[s]")
        zone = ""
    return pd.Series(pa.array(times).cast(pa.large_string()), column.index, TEXT) + zone


def _close_days_at_midnight(stamps: Stamps, series: np.ndarray) -> np.ndarray:
    """Some loggers end each day with 00:00 under that day's date, meaning 24:00."""
    wall = stamps.wall
    step_back = pd.Series(wall).groupby(series).shift() - wall
    midnights = np.flatnonzero((wall % DAY == 0) & (step_back != 0))  # Copies of a row prove nothing.
    if not step_back[midnights].between(DAY - HOUR, DAY - 1).all():
        return wall
    if len(midnights) == 1:
        raise ValueError(
            f"{describe_cell(stamps.cells, midnights[0])}, right after that day's last hour, so it may "
            "mean the day's start or its end. Move the row to the day's start, or write its time as 24:00."
        )
    return np.where(wall % DAY == 0, wall + DAY, wall)


def _start_of_periods(dates: Stamps, periods: pd.Series, tz: tzinfo | None, step: int | None) -> Stamps:
    """The starts of periods, which are counted from local midnight even across a clock change."""
    if tz is None:
        raise ValueError(f"{describe_cell(periods)}, a period of a local day. Pass, say, tz='Europe/London'.")
    numbers = _whole_numbers(periods)
    elapsed = numbers - min(numbers.min(), 1)
    # A single day may be incomplete, but British periods are half hours.
    if step is None and str(tz) == "Europe/London" and numbers.max() <= 50:
        step = 30 * MINUTE
    elif step is None and np.ptp(dates.wall) > 0:
        count = elapsed.max() + 1
        step = next((length for length in _PERIOD_LENGTHS if abs(count * length - DAY) <= HOUR), None)
    if step is None:
        last = describe_cell(periods, elapsed.argmax())
        raise ValueError(f"{last}. Pass a period's length, such as freq='30min'.")
    midnight, next_midnight = _day_bounds(dates.wall, tz)
    starts = midnight + elapsed * step
    refuse(periods, starts >= next_midnight, f"which is past the end of that day in {tz}.")
    return Stamps(dates.cells, starts, np.zeros_like(starts), "", set())


def _start_of_hours(stamps: Stamps, hours: pd.Series | None, tz: tzinfo | None, series: np.ndarray) -> Stamps:
    """The starts of hours that are labelled by their end: by a number in `hours`, or by the stamp."""
    wall = stamps.wall - HOUR + (0 if hours is None else _whole_numbers(hours) * HOUR)
    days = wall // DAY * DAY if hours is None else stamps.wall
    in_day = (wall >= days) & (wall < days + DAY)
    consecutive = np.zeros(len(wall), bool)
    if tz is not None and not (stamps.header_zone or stamps.zone_names or (stamps.offset != NO_OFFSET).any()):
        # Operators number the day of a clock change in many ways, but a whole day's rows follow one another.
        midnight, next_midnight = _day_bounds(days, tz)
        rows = pd.Series(wall).where(in_day).ffill().groupby([series, days])
        length = next_midnight - midnight
        is_whole = (rows.transform("size") * HOUR == length) & (length != DAY)
        consecutive = (is_whole & ~(rows.diff() < 0).groupby([series, days]).transform("any")).to_numpy()
        wall = np.where(consecutive, midnight + rows.cumcount() * HOUR, wall)
    if hours is not None:
        outside = ~in_day & ~consecutive
        refuse(hours, outside, "but hours end from 1 to 24. A whole day of 25 hours needs tz=.")
    return stamps._replace(wall=wall, offset=np.where(consecutive, 0, stamps.offset))


def _day_bounds(days: np.ndarray, tz: tzinfo) -> list[np.ndarray]:
    return [localize(midnight, tz, True, "shift_forward") for midnight in (days, days + DAY)]


def _whole_numbers(column: pd.Series) -> np.ndarray:
    pattern = r"(?:HE\s*)?(\d{1,3})(?::00|\.0+)*(?:\s*DST|[X*])?"
    refuse(column, ~matches(column, pattern), "which is not the number of a period. Correct the row.")
    return column.str.replace(f"^{pattern}$", r"\1", regex=True).astype(FLOAT).to_numpy(np.int64)
