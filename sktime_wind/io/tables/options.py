"""The arguments that settle what a table leaves open."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, tzinfo
from typing import Any

import pandas as pd
from pandas.tseries.frequencies import to_offset

from ...checks import check_choice


@dataclass
class ReadOptions:
    """The readers' common arguments, checked. `read_measurements` describes them."""

    tz: Any
    dayfirst: bool | None
    origin: Any
    duplicates: str | None
    repeated_hour: str | None
    decimal: str | None
    missing: Any
    sheet: str | int | None
    encoding: str

    def __post_init__(self) -> None:
        check_choice("dayfirst", self.dayfirst, (None, True, False))
        check_choice("duplicates", self.duplicates, (None, "first", "last", "mean"))
        check_choice("repeated_hour", self.repeated_hour, (None, "summer", "winter"))
        check_choice("decimal", self.decimal, (None, ".", ","))
        self.missing = as_texts("missing", self.missing)
        self.tz = None if self.tz is None else as_zone(self.tz)
        self.origin = None if self.origin is None else _as_origin(self.origin)


def as_texts(name: str, value: Any) -> list[str]:
    """None, a string or several strings, as a list."""
    if value is None:
        return []
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, Collection) or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{name} must be a string or a list of strings, not {value!r}.")
    return list(texts)


def as_step(freq: Any) -> int:
    """`freq` in microseconds."""
    try:
        step = to_offset(freq).nanos // 1000
    except (AttributeError, TypeError, ValueError):
        step = 0
    if step <= 0:
        raise ValueError(f"freq must be a fixed, positive step such as '15min', not {freq!r}.")
    return step


def as_zone(tz: Any) -> tzinfo:
    """A zone, from its name or offset."""
    try:
        return pd.DatetimeTZDtype(tz=tz if isinstance(tz, tzinfo) else str(tz)).tz
    except (KeyError, ValueError, TypeError, IndexError, OSError):
        raise ValueError(f"tz={tz!r} is not a known zone. Use a name such as 'Europe/Berlin'.") from None


def _as_origin(origin: Any) -> pd.Timestamp:
    day = isinstance(origin, str | date) and pd.to_datetime(origin, format="ISO8601", errors="coerce")
    if not isinstance(day, pd.Timestamp) or day.tz is not None:
        raise ValueError(f"origin must be a date without a zone, such as '2020-01-31', not {origin!r}.")
    return day
