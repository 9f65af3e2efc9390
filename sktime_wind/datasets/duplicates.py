"""Rows that share a stamp."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .table import Column


def fill_slots(
    slots: np.ndarray,
    n_slots: int,
    values: np.ndarray,
    policy: str | None,
    stamps: Column,
    others: Sequence[Column],
) -> np.ndarray:
    """Put each row's values (column by row) in its slot of the grid, and NaN in the gaps.

    `others` are searched for a column that tells rows with one stamp apart, to name it in the error.
    """
    if np.array_equal(slots, np.arange(n_slots)):
        return values
    grid = np.full((len(values), n_slots), np.nan)
    grid[:, slots] = values
    shared = np.bincount(slots)[slots] > 1
    if not shared.any():
        return grid
    # An empty row contradicts nothing.
    rows = np.flatnonzero(shared & ~np.isnan(values).all(axis=0))
    frame = pd.DataFrame(values[:, rows].T).assign(slot=slots[rows]).set_axis(rows)
    if policy == "mean":
        kept = frame.drop_duplicates().groupby("slot").mean()
    else:
        if policy is None:
            distinct = frame.drop_duplicates()["slot"]
            if len(clashes := distinct[distinct.duplicated(keep=False)]):
                first, second = clashes.index[clashes == clashes.iloc[0]][:2]
                raise ValueError(
                    f"{stamps.quote(first)}, and row {stamps.rows[second]} has the same stamp with other "
                    f"values. {_remedy(slots, clashes.index.to_numpy(), others)}"
                )
        kept = frame.drop_duplicates("slot", keep=policy or "first").set_index("slot")
    grid[:, kept.index] = kept.to_numpy().T
    return grid


def _remedy(slots: np.ndarray, clashes: np.ndarray, others: Sequence[Column]) -> str:
    choose = "pass duplicates='first', 'last' or 'mean'."
    for column in others:
        labels = column.cells.take(clashes).dictionary_encode()
        pairs = pd.DataFrame({"slot": slots[clashes], "label": labels.indices.to_numpy()})
        is_label = column.matches(r"\d+|.*[^\d.,eE+-].*").all() and 2 * len(labels.dictionary) <= len(clashes)
        if is_label and not pairs.duplicated().any():
            return (
                f"If they belong to different turbines or sites, pass site={column.heading!r} (in a list "
                f"with any other site columns). Or {choose}"
            )
    return f"Name a turbine or site column with site=, or the zone of a clock change with tz=, or {choose}"


def refuse_repeated_hour(index: pd.DatetimeIndex, slots: np.ndarray, stamps: Column) -> None:
    """Without a zone, refuse the hour that clocks repeat, even where calm makes both passes agree."""
    repeats = np.flatnonzero(np.bincount(slots)[slots] > 1)
    if len(repeats) == 0:
        return
    when = index[slots[repeats] % len(index)]
    # Europe; North America and Australia.
    last_of_october = (when.month == 10) & (when.day > 24)
    first_of_month = when.month.isin([11, 4]) & (when.day < 8)
    on_the_day = (when.day_of_week == 6) & (last_of_october | first_of_month)
    for day in when[on_the_day].normalize().unique():
        today = when.normalize() == day
        hours = when[today].hour.unique()
        whole = index[(index.normalize() == day) & (index.hour == hours[0])]
        if len(hours) == 1 and 1 <= hours[0] <= 3 and 2 * when[today].nunique() > len(whole):
            raise ValueError(
                f"{stamps.quote(repeats[today][0])}, in an hour that the file repeats, as clocks do when "
                "summer time ends. Pass the zone, such as tz='Europe/Berlin'. If the rows are mere "
                "copies, pass duplicates='first'."
            )
