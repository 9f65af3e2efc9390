"""Rows that share a stamp. A row's slot is its place in the result, or -1 if it has none."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .table import matches, place, quote, refuse


def fill_slots(
    slots: np.ndarray, n_slots: int, values: np.ndarray, policy: str | None, describe: Callable[..., str]
) -> np.ndarray:
    """Put each row's values (column by row) in its slot. `describe` words the error on rows that disagree."""
    if np.array_equal(slots, np.arange(n_slots)):
        return values
    grid = np.full((len(values), n_slots + 1), np.nan)  # The last is slot -1.
    grid[:, slots] = values
    rows = _sharing(slots)
    shared = pd.DataFrame(values[:, rows].T, rows).assign(slot=slots[rows])
    # Copies count once in a mean, and an empty cell contradicts nothing.
    groups = (shared if policy == "last" else shared.drop_duplicates()).groupby("slot")
    if policy is None and (clashes := (groups.transform("min") < groups.transform("max")).any(axis=1)).any():
        finding = describe(clashes.index[clashes].to_numpy())
        raise ValueError(f"{finding} duplicates='first', 'last' or 'mean'.")
    kept = groups.agg(policy or "first")
    grid[:, kept.index] = kept.to_numpy().T
    return grid[:, :-1]


def _sharing(slots: np.ndarray) -> np.ndarray:
    return np.flatnonzero((np.bincount(slots + 1)[slots + 1] > 1) & (slots >= 0))


def describe_clash(slots: np.ndarray, stamps: pd.Series, others: pd.DataFrame, clashes: np.ndarray) -> str:
    """The first two rows that disagree, and any of the `others` that tells all such rows apart."""
    first, second = clashes[slots[clashes] == slots[clashes[0]]][:2]
    finding = f"{quote(stamps, first)}, and row {place(stamps, second)} has the same stamp with other values."
    for heading, column in others.iloc[clashes].items():
        if pd.MultiIndex.from_arrays([slots[clashes], column]).has_duplicates:
            continue
        if matches(column, r"\d{1,3}").all() and (column == "1").any() and not matches(stamps, ".*:.*").any():
            finding += f" If {heading!r} holds hours or periods, pass time={[stamps.name, heading]}."
        if matches(column, r"\d+|.*[^\d.,eE+-].*").all() and 2 * column.nunique() <= len(clashes):
            return f"{finding} If {heading!r} names sites, add it to them, as in site={heading!r}. Or pass"
    return f"{finding} To choose between them, pass"


def refuse_repeated_hour(index: pd.DatetimeIndex, slots: np.ndarray, stamps: pd.Series) -> None:
    """Without a zone, refuse the hour that clocks repeat, even where calm makes both passes agree."""
    repeats = _sharing(slots)
    when = index[slots[repeats] % len(index)]
    # Europe; North America and Australia.
    last_of_october = (when.month == 10) & (when.day > 24)
    first_of_month = when.month.isin([11, 4]) & (when.day < 8)
    for day in when[(when.day_of_week == 6) & (last_of_october | first_of_month)].normalize().unique():
        today = when.normalize() == day
        hours = when[today].hour.unique()
        whole = index[(index.normalize() == day) & (index.hour == hours[0])]
        if len(hours) == 1 and 1 <= hours[0] <= 3 and 2 * when[today].nunique() > len(whole):
            remedy = "Pass the zone, as in tz='Europe/Berlin', or duplicates='first' if the rows are copies."
            refuse(stamps.iloc[repeats], today, f"in an hour that repeats, as in autumn. {remedy}")
