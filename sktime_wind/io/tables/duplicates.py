"""Rows that share a stamp. A row's slot is its place in the result, or -1 if it has none."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .numbers import is_number
from .table import describe_cell, matches, refuse, row_label, sample


def fill_slots(
    slots: np.ndarray, n_slots: int, values: np.ndarray, policy: str | None, describe: Callable[..., str]
) -> np.ndarray:
    """Put each row's values (column by row) in its slot. `describe` starts the error on a conflict."""
    if np.array_equal(slots, np.arange(n_slots)):
        return values
    grid = np.full((len(values), n_slots + 1), np.nan)  # The last is slot -1.
    grid[:, slots] = values
    rows = _repeated_rows(slots)
    shared = pd.DataFrame(values[:, rows].T, rows).assign(slot=slots[rows])
    # Copies count once in a mean, and an empty cell contradicts nothing.
    groups = (shared if policy == "last" else shared.drop_duplicates()).groupby("slot")
    if policy is None:
        differs = (groups.transform("min") < groups.transform("max")).any(axis=1)
        if len(conflicts := differs.index[differs].to_numpy()):
            raise ValueError(f"{describe(conflicts)} duplicates='first', 'last' or 'mean'.")
    kept = groups.agg(policy or "first")
    grid[:, kept.index] = kept.to_numpy().T
    return grid[:, :-1]


def _repeated_rows(slots: np.ndarray) -> np.ndarray:
    return np.flatnonzero((np.bincount(slots + 1)[slots + 1] > 1) & (slots >= 0))


def describe_conflict(slots: np.ndarray, stamps: pd.Series, others: pd.DataFrame, rows: np.ndarray) -> str:
    """The first two rows that disagree, and any of the `others` that tells all such rows apart."""
    first, second = rows[slots[rows] == slots[rows[0]]][:2]
    cell, row = describe_cell(stamps, first), row_label(stamps, second)
    message = f"{cell}, and row {row} has the same stamp with other values."
    others = others.iloc[rows]

    def tell_apart(*headings: str) -> bool:
        return not pd.MultiIndex.from_arrays([slots[rows], *map(others.get, headings)]).has_duplicates

    # Words name a series, where a number that also tells the rows apart may be a batch's.
    words = [
        own for own in others if others[own].nunique() > 1 and not any(map(is_number, sample(others[own])))
    ]
    if words and tell_apart(*words) and not any(map(tell_apart, words)):
        return f"{message} If {words} name the series, pass site={words}. Or pass"
    for heading in filter(tell_apart, sorted(others, key=lambda heading: heading not in words)):
        column = others[heading]
        if matches(column, r"\d{1,3}").all() and (column == "1").any() and not matches(stamps, ".*:.*").any():
            message += f" If {heading!r} holds hours or periods, pass time={[stamps.name, heading]}."
        if matches(column, r"\d+|.*[^\d.,eE+-].*").all() and 2 * column.nunique() <= len(rows):
            return (
                f"{message} If {heading!r} names sites, pass site={heading!r}, or add it to the list. Or pass"
            )
    return f"{message} To choose between them, pass"


def refuse_repeated_hour(index: pd.DatetimeIndex, slots: np.ndarray, stamps: pd.Series) -> None:
    """Without a zone, refuse the hour that clocks repeat, even where calm makes both passes agree."""
    repeats = _repeated_rows(slots)
    times = index[slots[repeats] % len(index)]
    # Europe; North America and Australia.
    last_of_october = (times.month == 10) & (times.day > 24)
    first_of_month = times.month.isin([11, 4]) & (times.day < 8)
    for day in times[(times.day_of_week == 6) & (last_of_october | first_of_month)].normalize().unique():
        on_day = times.normalize() == day
        hours = times[on_day].hour.unique()
        slots_in_hour = index[(index.normalize() == day) & (index.hour == hours[0])]
        if len(hours) == 1 and 1 <= hours[0] <= 3 and 2 * times[on_day].nunique() > len(slots_in_hour):
            remedy = "Pass the zone, as in tz='Europe/Berlin', or duplicates='first' if the rows are copies."
            refuse(stamps.iloc[repeats], on_day, f"in an hour that repeats, as in autumn. {remedy}")
