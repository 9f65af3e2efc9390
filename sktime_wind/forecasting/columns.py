"""The role of each column of X, and frames read into arrays on a regular grid."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from ..checks import name_list
from ..run_columns import parse_run_column, run_column
from ..timegrid import check_unique, positions, stamps


class Roles(TypedDict):
    """Columns by role. An array of them holds power, then the four lists in this order."""

    measured: list[Hashable]  # read up to the cutoff
    ahead: list[Hashable]  # read at the leads too
    capacity: list[Hashable]  # none or one
    runs: list[str]  # read at the cutoff's row
    run_variables: list[str]


def assign_roles(X: pd.DataFrame | None, known_future: Any, capacity: Any) -> Roles:
    """Sort X's columns into roles, each by name, so that their order cannot matter."""
    columns = [] if X is None else sorted(X.columns, key=str)
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise ValueError(f"X has more than one column named {repeated!r}. Rename or drop one.")
    runs = {c: parsed for c in columns if (parsed := parse_run_column(c)) and parsed[1] > 0}
    run_variables = sorted({variable for variable, _ in runs.values()})
    declared = name_list("known_future", known_future)
    limits = [capacity] if isinstance(capacity, str) else []
    for parameter, names in (("known_future", declared), ("capacity", limits)):
        for name in names:
            if name not in columns and name not in run_variables:
                found = "no X was given" if X is None else f"X has only {columns}"
                raise ValueError(f"{parameter} names the column {name!r}, but {found}.")
    ordinary = [c for c in columns if c not in runs and c not in limits]
    # A run's column is by the time it was known, so reading it at a later row would be a leak.
    ahead = [c for c in ordinary if c in declared and c not in run_variables and not parse_run_column(c)]
    measured = [c for c in ordinary if c not in ahead]
    return Roles(
        measured=measured, ahead=ahead, capacity=[*limits], runs=[*runs], run_variables=run_variables
    )


def all_columns(roles: Roles) -> list[Hashable]:
    """The columns of X in an array's order, after power."""
    return [*roles["measured"], *roles["ahead"], *roles["capacity"], *roles["runs"]]


def place(roles: Roles, columns: Iterable[Hashable]) -> list[int]:
    """Where these columns are in an array."""
    numbers = {column: number for number, column in enumerate(all_columns(roles), 1)}
    return [numbers[column] for column in columns]


def run_layout(roles: Roles) -> list[tuple[int, int, int]]:
    """For each run column: its place in an array, its lead, and the number of its variable."""
    parsed = filter(None, map(parse_run_column, roles["runs"]))
    return [
        (number, lead, roles["run_variables"].index(variable))
        for number, (variable, lead) in zip(place(roles, roles["runs"]), parsed, strict=True)
    ]


def run_leads(roles: Roles) -> np.ndarray:
    """The leads that the run columns hold, in order."""
    return np.unique([lead for _, lead, _ in run_layout(roles)])


def run_columns_for(roles: Roles, leads: Iterable[int]) -> list[str]:
    """The run columns that these leads need."""
    needed = [run_column(variable, lead) for lead in leads for variable in roles["run_variables"]]
    if absent := [column for column in needed if column not in roles["runs"]]:
        raise ValueError(
            f"fh needs the weather column {absent[0]!r}, which X did not have at fit. "
            "Ask for the leads that align_runs gave, or align more leads."
        )
    return needed


def read_rows(
    frame: pd.DataFrame | None,
    columns: Sequence[Hashable],
    rows: np.ndarray,
    origin: Any,
    step: Any,
    name: str = "X",
) -> np.ndarray:
    """The frame's values [row, column] at these ascending rows of the grid; NaN where a stamp is absent."""
    values = np.full((len(rows), len(columns)), np.nan)
    if not len(columns) or not len(rows):
        return values
    if frame is None:
        raise ValueError(f"X is needed here, with the columns {list(columns)}, as it was at fit.")
    if absent := [column for column in columns if column not in frame.columns]:
        raise ValueError(
            f"{name} lacks the column {absent[0]!r}, which it had at fit; it has {list(frame.columns)}. "
            "Restore the name, or add the column as NaN if its sensor is down."
        )
    check_unique(frame.index)
    found = positions(frame.index, origin, step)
    slots = np.searchsorted(rows, found).clip(max=len(rows) - 1)
    wanted = np.flatnonzero(rows[slots] == found)
    if list(frame.columns) != list(columns):
        frame = frame[list(columns)]
    values[slots[wanted]] = frame.to_numpy(np.float64, na_value=np.nan)[wanted]
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        where = "y" if name == "y" else f"Column {columns[column]!r} of X"
        raise ValueError(
            f"{where} is infinite at {stamps(rows[[row]], origin, step)[0]}. Replace it with NaN."
        )
    return values


def require_forecasts(
    values: np.ndarray, columns: Sequence[Hashable], index: pd.Index, site: Any = None
) -> None:
    """Refuse a gap in values [row, column] that must be known ahead."""
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        where = "" if site is None else f" at site {site!r}"
        remedy = (
            "Pass the cutoff's row of the aligned runs to update."
            if parse_run_column(columns[column])
            else "Pass an X that holds it at every requested lead, or ask for fewer leads."
        )
        raise ValueError(f"Column {columns[column]!r} has no value for {index[row]}{where}. {remedy}")


def split_sites(frame: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    """A panel's series, sorted by site; a single series is the site None."""
    if frame.index.nlevels == 1:
        return {None: frame}
    levels = list(range(frame.index.nlevels - 1))
    groups = frame.groupby(level=levels if len(levels) > 1 else 0, observed=True)
    return {site: group.droplevel(levels) for site, group in groups}
