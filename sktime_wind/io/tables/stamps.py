"""A column of stamps as wall-clock times, with the order of day and month settled.

A million stamps have few distinct dates and clocks, so each is cut in two and each piece is read once.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .table import distinct, matches, refuse
from .time_formats import AFTER_DATE, CLOCK_FIRST, DAY, HOUR, MINUTE, SECOND, date_parts, match_stamp

FIRST_YEAR, LAST_YEAR = 1900, 2199
NO_OFFSET = np.iinfo(np.int64).min

_ISO = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|\+[\d:]+|(?<=:\d\d:\d\d)-[\d:]+)?"
)
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# German and Austrian operators call the two passes of autumn's repeated hour 2A and 2B.
_SYNONYMS = {"A": "CEST", "B": "CET", "MEZ": "CET", "MESZ": "CEST", "Z": "UTC"}
_NOT_A_STAMP = "which is not a date and time such as 2024-01-31 13:45. Correct or delete the row."


class Stamps(NamedTuple):
    """Times as the file writes them, in microseconds, and what it says of their zone."""

    cells: pd.Series
    wall: np.ndarray
    offset: np.ndarray  # From UTC, or NO_OFFSET.
    header_zone: str
    zone_names: set[str]  # The abbreviations in the cells.
    zone_labels: Any = ""  # Each row's own abbreviation.


def read_stamps(cells: pd.Series, header_zone: str, dayfirst: bool | None, ends: pd.Series) -> Stamps:
    """Read a column of stamps. The `ends` of their intervals can settle the order of day and month."""
    if iso := _ISO.fullmatch(cells.iloc[0]):
        with suppress(pa.ArrowInvalid):  # The quick way needs every stamp in ISO 8601.
            dashed = cells.str.replace("/", "-") if "/" in iso[0] else cells
            times = np.asarray(pa.array(dashed).cast(pa.timestamp("ns", "UTC" if iso[1] else None)))
            if pd.Timestamp(times.min()).year >= FIRST_YEAR and pd.Timestamp(times.max()).year <= LAST_YEAR:
                offset = np.full(len(cells), 0 if iso[1] else NO_OFFSET)
                return Stamps(cells, times.view(np.int64) // 1000, offset, header_zone, set())
    dates, rest = _split_after_date(cells)
    rest, codes = distinct(rest)
    fields = rest.astype(object).str.extract(f"^(?P<whole>{AFTER_DATE})$", flags=re.IGNORECASE)
    damaged = fields["whole"].isna() | (fields["hour"].isna() & fields["sign"].notna())
    refuse(cells, damaged.to_numpy()[codes], _NOT_A_STAMP)
    fields = fields.astype("string").fillna("")
    clock, offset = _read_clocks(fields)
    remedy = "Correct the row." + hour_ending_hint(cells)
    refuse(cells, ((clock < 0) | (offset > 14 * HOUR))[codes], f"which is not a time of day. {remedy}")

    # Across a clock change, the label after an interval's end does not hold for its start.
    names = abbreviations("/".join({*fields["zone"], *fields["repeat"], *fields["end_zone"]}))
    written = fields["zone"].mask(fields["zone"] == "", fields["repeat"]).str.upper()
    labels = written.replace(_SYNONYMS).to_numpy(str)
    if (in_utc := np.isin(labels, ["UTC"] if "BST" in names else ["UTC", "GMT"])).any():
        offset[in_utc], names = 0, names - set(labels[in_utc])
    days = _read_days(cells, dates, dayfirst, ends, dates_only=not clock.any())
    return Stamps(cells, days * DAY + clock[codes], offset[codes], header_zone, names, labels[codes])


def hour_ending_hint(cells: pd.Series) -> str:
    """Advice for an error about stamps that were joined from a date and an hour."""
    return " If hours go by their end, head them 'hour ending'." if " + " in cells.name else ""


def abbreviations(label: str) -> set[str]:
    """The zones in a label such as "MEZ/MESZ", by their English names."""
    return {_SYNONYMS.get(name, name) for name in label.upper().split("/") if name}


def _split_after_date(written: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each stamp's date, and what follows it."""
    cells = written.str.replace(*CLOCK_FIRST, regex=True) if ":" in written.iloc[0][:3] else written
    dates, rest, unsplit = cells, cells, np.ones(len(cells), bool)
    while unsplit.any() and (match := match_stamp(cells.iloc[unsplit.argmax()])):
        date = match["date"]
        shape = "".join(
            r"\d" if char.isdigit() else r"\D" if char.isalpha() else f"[{char}]" for char in date
        )
        compact_clock = r"(?:\d\d)*" if match["compact"] else ""
        alike = unsplit & matches(cells, rf"{shape}{compact_clock}(?:\D.*)?")
        alike[unsplit.argmax()] = True
        tails = cells.str.slice(len(date))
        if match["end"] and not match["compact"]:  # The dates of intervals' ends would make each distinct.
            tails = tails.str.replace(shape, date, regex=True)
        dates = dates.mask(alike, cells.str[: len(date)])
        rest = rest.mask(alike, tails)
        unsplit &= ~alike
    refuse(written, unsplit, _NOT_A_STAMP)
    return dates, rest


def _read_clocks(fields: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Times of day, negative where no clock shows them, and offsets from UTC."""
    numbers = fields[["hour", "minute", "second", "offset_hour", "offset_minute"]]
    hour, minute, second, offset_hour, offset_minute = ("0" + numbers).to_numpy(np.int64).T
    mark, am_pm, sign = fields[["mark", "am_pm", "sign"]].to_numpy(str).T
    is_span = (mark == "-") & (numbers["second"] == "").to_numpy(bool)
    if ((minute - hour)[is_span] % 24 == 1).all():
        minute = np.where(is_span, 0, minute)  # "13-14" is an hour's start and end.
    impossible = (minute > 59) | (second > 59) | ((am_pm != "") & (hour > 12))
    hour = np.where(am_pm == "", hour, hour % 12 + 12 * np.isin(am_pm, ["p", "P"]))
    microsecond = (fields["fraction"] + "000000").str[:6].to_numpy(np.int64)
    clock = hour * HOUR + minute * MINUTE + second * SECOND + microsecond

    size = offset_hour * HOUR + offset_minute * MINUTE
    offset = np.where(sign == "+", size, NO_OFFSET)
    if (is_west := np.isin(sign, ["-", "−"])).any():
        # In "13:00-13:15" the second time moves with the first, which an offset from UTC does not.
        spread = np.ptp(size[is_west])
        moves = spread > HOUR or (spread > 0 and np.ptp((size - clock)[is_west] % DAY) == 0)
        offset[is_west] = NO_OFFSET if moves or size[is_west].max() > 12 * HOUR else -size[is_west]
    return np.where(impossible | (clock > DAY), -1, clock), offset


def _read_days(
    cells: pd.Series, dates: pd.Series, dayfirst: bool | None, ends: pd.Series, dates_only: bool
) -> np.ndarray:
    """Each row's day since 1970."""
    dates, codes = distinct(dates)
    parts, orders = [], set(_ORDER_NAMES)
    for code, match in enumerate(map(match_stamp, dates)):
        numbers, possible = date_parts(match) if match else ([], ())
        parts.append(numbers)
        if not (orders := orders.intersection(possible)):
            cause = f"unlike {dates.iloc[0]!r}. A spreadsheet may have swapped day and month in some dates."
            refuse(cells, codes == code, f"{cause} Write them all one way." if match else _NOT_A_STAMP)
    if dayfirst is not None and len(orders) > 1:
        orders = {"dmy" if dayfirst else "mdy"}
    by_order = {order: _to_dates(parts, order) for order in sorted(orders)}
    best = min(by_order, key=lambda order: np.isnat(by_order[order])[codes].sum())
    cause = f"which, read {_ORDER_NAMES[best]}, is not a date from {FIRST_YEAR} to {LAST_YEAR}."
    refuse(cells, np.isnat(by_order[best])[codes], cause if dayfirst is None else f"{cause} Check dayfirst=.")
    valid = {order: days for order, days in by_order.items() if not np.isnat(days).any()}

    # One day's file says nothing of the order, but its last interval ends on the next day.
    outer = (match_stamp(match["end"] or match[0]) for match in map(match_stamp, ends.iloc[[0, -1]]) if match)
    parts += [date_parts(match)[0] for match in outer if match]
    # Dates with dots are seldom anything but day first, so regular days do not prove another order.
    plausible = ["dmy"] if "dmy" in valid and matches(dates, r"\d+\.\s?\d+\..*").all() else valid
    regular = [valid[order] for order in plausible if _is_regular(_to_dates(parts, order), dates_only)]
    candidates = np.array(regular or list(valid.values()))
    differs = (candidates != candidates[0]).any(axis=0)
    meanings = " or ".join(map(str, np.unique(candidates[:, differs.argmax()])))
    refuse(cells, differs[codes], f"which can mean {meanings}. Pass dayfirst=True or dayfirst=False.")
    return candidates[0].astype(np.int64)[codes]


def _to_dates(parts: list[list[int]], order: str) -> np.ndarray:
    """The dates whose numbers are in `order`, and NaT for those that do not exist."""
    fields = pd.DataFrame(parts, columns=[{"y": "year", "m": "month", "d": "day"}[part] for part in order])
    year = fields["year"].mask(fields["year"] < 100, 1970 + (fields["year"] - 70) % 100)
    fields["year"] = year.where(year.between(FIRST_YEAR, LAST_YEAR))
    return pd.to_datetime(fields, errors="coerce").to_numpy("M8[D]")


def _is_regular(dates: np.ndarray, dates_only: bool) -> bool:
    """Whether dates fill most of their span, or are the starts of consecutive months."""
    days = np.unique(dates[~np.isnat(dates)])
    if len(days) >= (np.ptp(days).astype(int) + 1) / 2:
        return True
    return dates_only and np.array_equal(days, days[0].astype("M8[M]") + np.arange(len(days)))
