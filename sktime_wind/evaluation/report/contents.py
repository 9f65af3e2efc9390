"""What the sections of a report are written from."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ...data.timegrid import TimeGrid
from ...market.prices import Prices
from ..comparison import Results
from ..result import BacktestResult


@dataclass(frozen=True, eq=False)
class Contents:
    """Aligned results, with the references beside them, and the report's settings."""

    results: Results
    own: list[Hashable]  # the names of the user's results
    reference: Hashable
    prices: Prices | None
    unit: str  # of power; it and the currency may be empty
    currency: str
    expected: pd.Series | None  # by a power curve, on the index of y

    @property
    def subject(self) -> BacktestResult:
        """The result that the summary is of."""
        return self.results[self.own[0]]

    @property
    def energy_unit(self) -> str:
        """That of an hour at a unit of power."""
        return f"{self.unit}h" if self.unit.endswith("W") else self.unit and f"{self.unit}·h"

    @cached_property
    def grid(self) -> TimeGrid:
        """That of y."""
        return TimeGrid.infer(self.subject.y.index)

    @property
    def has_dates(self) -> bool:
        """Whether y is on stamps or periods."""
        return isinstance(self.grid.origin, pd.Timestamp | pd.Period)


def total_costs(costs: dict[Hashable, pd.Series]) -> pd.Series:
    """The sum of each result's costs, lowest first."""
    names = pd.Index(list(costs), tupleize_cols=False)
    return pd.Series([own.sum() for own in costs.values()], names).sort_values()
