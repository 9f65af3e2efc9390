"""One stamp for each row, from dates, clocks, day numbers and numbered periods."""

import numpy as np
import pandas as pd
import pyarrow as pa

from .numerals import is_number
from .options import Options
from .periods import start_of_hours, start_of_periods
from .spelling import DAY, HOUR, kind_of
from .stamps import Stamps, read_stamps
from .table import EXPONENT, FLOAT, TEXT, Table, distinct, matches, quote, refuse, sample
from .time_columns import DUMMY_DATE, HOUR_ENDING, HOURS, MIDNIGHT, PERIOD, ZONED, TimeColumns, headed


def read_times(
    table: Table, found: TimeColumns, options: Options, series: np.ndarray, step: int | None = None
) -> Stamps:
    """The stamp of each row. `series` tells sites and files apart."""
    cells, *clocks = (table.cells[heading] for heading in found.parts)
    undated = (cells == "").to_numpy(bool) & (len(clocks) == 1)
    if undated.any():  # As under a merged cell, the date above holds.
        cells = cells.mask(undated).ffill().fillna("")
    if len(clocks) >= 2 and matches(cells, r"\d{4}").all():
        cells, clocks = cells + "-" + clocks[0] + "-" + clocks[1], clocks[2:]
    else:
        cells = _written_out(cells, options.origin)
    ends_hours = HOUR_ENDING.search(found.parts[-1]) is not None
    are_periods = len(clocks) == 1 and _are_periods(clocks[0])
    numbers = clocks[0] if are_periods or (len(clocks) == 1 and ends_hours) else None
    if clocks:
        dates, codes = distinct(cells)
        cells = dates.str.replace(f"{MIDNIGHT}$", "", regex=True).iloc[codes].set_axis(cells.index)
    if clocks and numbers is None:
        cells = cells + " " + _clock(clocks)
    if found.zone and numbers is None and not all(map(ZONED.search, sample(cells))):
        cells = cells + " " + table.cells[found.zone]

    stated = next(filter(None, map(table.zones.get, found.parts[::-1])), "")
    if clocks and numbers is None and table.cells[found.parts[0]].iloc[0].endswith("Z"):
        stated = stated or "UTC and local time"
    ends = table.cells[found.end] if found.end else cells
    stamps = read_stamps(cells.rename(" + ".join(found.parts)), stated, options.dayfirst, ends)
    if are_periods:
        return start_of_periods(stamps, numbers, options.tz, step)
    stamps = stamps._replace(wall=_close_days_at_midnight(stamps, series))
    early = undated & (np.diff(stamps.wall, prepend=0) < -HOUR)
    refuse(stamps.cells, early, "with the date above it, but its clock runs back. Fill in the date.")
    return start_of_hours(stamps, numbers, options.tz, series) if ends_hours else stamps


def _are_periods(column: pd.Series) -> bool:
    """By their heading, or by counting past any day's hours."""
    if not is_number(column.iloc[0]) or headed([column.name], HOURS):
        return False
    return bool(headed([column.name], PERIOD)) or ((column == "26").any() and column.str.len().max() < 4)


def _clock(parts: list[pd.Series]) -> pd.Series:
    clock, *finer = parts
    refuse(clock, clock == "", "so it has no time. Correct the row.")
    for part in finer:
        clock = clock + ":" + part.str.pad(2, fillchar="0")
    if is_number(clock.iloc[0]) and matches(clock, r"\d{3,4}").any():
        return clock.str.pad(4, fillchar="0")
    return clock.str.replace(DUMMY_DATE, "", regex=True) if kind_of(clock.iloc[0]) == "stamp" else clock


def _written_out(column: pd.Series, origin: pd.Timestamp | None) -> pd.Series:
    """The column's cells, with day numbers and Unix times as dates."""
    cells, neither = sample(column), "which is neither a date nor a day number. Correct the row."
    if not all(map(is_number, cells)) or sum(kind_of(cell) is not None for cell in cells) * 2 >= len(cells):
        if origin is not None:
            raise ValueError(f"origin= is for day numbers, but {quote(column)}. Leave origin out.")
        return column
    refuse(column, ~matches(column, rf"\d{{1,13}}(?:[.,]\d+)?(?:{EXPONENT})?"), neither)
    numbers = column.str.replace(",", ".").astype(FLOAT).to_numpy(float)
    typical = np.median(numbers)
    if origin is None and (3e8 < typical < 1.9e9 or 3e11 < typical < 1.9e12):
        times, zone = np.round(numbers * (1000 if typical < 3e11 else 1)).astype("M8[ms]"), "Z"
    else:
        refuse(column, numbers > 100_000, neither)
        if origin is None:
            example = "'1899-12-30' for Excel's serial dates" if typical > 20_000 else "'2020-01-01'"
            raise ValueError(f"{quote(column)}, a day number. Pass day 0, as in origin={example}.")
        times, zone = origin.as_unit("s").asm8 + np.round(numbers * 86_400).astype("m8[s]"), ""
    return pd.Series(pa.array(times).cast(pa.large_string()), column.index, TEXT) + zone


def _close_days_at_midnight(stamps: Stamps, series: np.ndarray) -> np.ndarray:
    """Some loggers end each day with 00:00 under that day's date, meaning 24:00."""
    wall = stamps.wall
    drop = pd.Series(wall).groupby(series).shift() - wall
    midnights = np.flatnonzero((wall % DAY == 0) & (drop != 0))  # Copies of a row prove nothing.
    if not drop[midnights].between(DAY - HOUR, DAY - 1).all():
        return wall
    if len(midnights) == 1:
        raise ValueError(
            f"{quote(stamps.cells, midnights[0])}, right after that day's last hour, so it may mean the "
            "day's start or its end. Move the row to the day's start, or write its time as 24:00."
        )
    return np.where(wall % DAY == 0, wall + DAY, wall)
