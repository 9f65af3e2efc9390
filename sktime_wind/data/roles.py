"""The role of each column of X, which decides at which rows a forecast may read it."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..checks import name_list
from ..schema import Part, Schema, adding
from .quantities import quantity
from .run_columns import parse_run_column, run_column


def declares_all(known_future: Any) -> bool:
    """Whether a `known_future` says that every column is a forecast."""
    return isinstance(known_future, str) and known_future == "all"


@dataclass(frozen=True)
class Roles(Part):
    """Columns by role. A panel's variables are power, then the groups in the order of `columns`."""

    measured: tuple[Hashable, ...] = ()  # read up to the cutoff
    ahead: tuple[Hashable, ...] = ()  # read at the leads too
    capacity: tuple[Hashable, ...] = ()  # none or one, read at the leads too
    runs: tuple[str, ...] = ()  # read at the cutoff's row
    has_power: bool = True  # a transformer's panel has none
    limit: tuple[Hashable, ...] = ()  # none or one, read at the leads too, where it may be NaN
    notes: tuple[Hashable, ...] = ()  # a model's own columns, which no network reads

    schema = Schema(
        "roles", "measured ahead capacity runs has_power limit notes", migrations=(adding(notes=()),)
    )

    @classmethod
    def assign(
        cls, columns: Sequence[Hashable], known_future: Any, capacity: Any, limit: str | None = None
    ) -> Self:
        """Sort X's columns into the roles that a forecaster's parameters give them."""
        runs = tuple(str(column) for column in columns if (run := parse_run_column(column)) and run[1] > 0)
        run_variables = cls(runs=runs).run_variables
        declared = list(columns) if declares_all(known_future) else name_list("known_future", known_future)
        available, limits = ([name] if isinstance(name, str) else [] for name in (capacity, limit))
        if limits and limits == available:
            raise ValueError(
                f"capacity and limit both name the column {limit!r}. It can be only one of them."
            )
        for parameter, names in (("known_future", declared), ("capacity", available), ("limit", limits)):
            for name in names:
                if name not in columns and name not in run_variables:
                    found = f"X has only {list(columns)}" if len(columns) else "no X was given"
                    raise ValueError(f"{parameter} names the column {name!r}, but {found}.")
        ordinary = [column for column in columns if column not in (*runs, *available, *limits)]
        # A run's column is by the time it was known, so reading it at a later row would be a leak.
        ahead = [c for c in ordinary if c in declared and c not in run_variables and not parse_run_column(c)]
        measured = [column for column in ordinary if column not in ahead]
        return cls(tuple(measured), tuple(ahead), tuple(available), runs, limit=tuple(limits))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns of X, in a panel's order."""
        return (*self.measured, *self.ahead, *self.capacity, *self.limit, *self.notes, *self.runs)

    @property
    def known_ahead(self) -> tuple[Hashable, ...]:
        """The columns that are read after the cutoff."""
        return (*self.needed_ahead, *self.limit)

    @property
    def needed_ahead(self) -> tuple[Hashable, ...]:
        """The columns that must have a value at every lead."""
        return (*self.ahead, *self.capacity)

    @property
    def n_series(self) -> int:
        """How many variables have a past to read: power, the measurements and the forecast columns."""
        return 1 + len(self.measured) + len(self.ahead)

    @property
    def n_weather(self) -> int:
        """How many variables are forecast for each lead."""
        return len(self.ahead) + len(self.run_variables)

    @cached_property
    def run_variables(self) -> tuple[str, ...]:
        """The variables that the runs forecast, by name."""
        return tuple(sorted({variable for variable, _ in self._parsed_runs}))

    @cached_property
    def run_leads(self) -> np.ndarray:
        """The leads that the runs hold, in order."""
        return np.unique(np.array([lead for _, lead in self._parsed_runs], int))

    @cached_property
    def run_places(self) -> np.ndarray:
        """Where each lead of each variable lies in a panel, [lead, variable]; -1 where it has no column."""
        places = np.full((self.run_leads.max(initial=0), len(self.run_variables)), -1)
        for place, (variable, lead) in zip(self.places(self.runs), self._parsed_runs, strict=True):
            places[lead - 1, self.run_variables.index(variable)] = place
        return places

    @cached_property
    def first_lead(self) -> Self:
        """With the runs' first lead alone."""
        return replace(self, runs=tuple(run_column(name, self.run_leads[0]) for name in self.run_variables))

    def warn_of_unused_forecasts(self, columns: Sequence[Hashable]) -> None:
        """Warn of those among X's columns that are named as forecasts, and are not read ahead."""
        # The direction itself need not be read ahead once its sine and cosine are.
        stems = {str(name).removesuffix("_sin").removesuffix("_cos") for name in self.known_ahead}
        unused = [name for name in columns if quantity(name).is_forecast and not parse_run_column(name)]
        if unused := [name for name in unused if name not in self.known_ahead and name not in stems]:
            warnings.warn(
                f"The columns {unused} are named as forecasts, but known_future leaves them out, so they "
                "are taken for measurements and not read after the cutoff. Add them to known_future, or "
                "rename them.",
                stacklevel=6,
            )

    def among(self, X: Any, columns: Iterable[Hashable] | None = None) -> list[Hashable]:
        """Those of these columns, by default of all, that a frame has. It may be None."""
        present = set() if X is None else set(X.columns.tolist())
        return [column for column in (self.columns if columns is None else columns) if column in present]

    def places(self, columns: Iterable[Hashable]) -> list[int]:
        """Where these columns lie among a panel's variables."""
        return [self._places[column] for column in columns]

    def places_of_run(self, variable: Hashable) -> np.ndarray:
        """Where the leads of one of `run_variables` lie."""
        places = self.run_places[:, self.run_variables.index(variable)]
        return np.sort(places[places >= 0])

    def check_run_leads(self, leads: np.ndarray) -> None:
        """Refuse a lead for which no variable of the runs has a column."""
        if self.runs and len(absent := np.setdiff1d(leads, self.run_leads)):
            raise ValueError(
                f"fh needs the weather column {run_column(self.run_variables[0], absent[0])!r}, which X did "
                "not have at fit. Ask for the leads that align_runs gave, or align more leads."
            )

    @cached_property
    def _parsed_runs(self) -> list[tuple[str, int]]:
        return list(filter(None, map(parse_run_column, self.runs)))

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {column: place for place, column in enumerate(self.columns, int(self.has_power))}
