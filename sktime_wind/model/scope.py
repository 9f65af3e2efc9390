"""What a model forecasts."""

from dataclasses import dataclass
from typing import Any

from ..data.sites import Capacity
from ..data.timegrid import rows_in_a_day
from ..schema import Part, Schema

_LONGEST_WEEK = 20_000  # rows


@dataclass(frozen=True)
class Scope(Part):
    """A model's sites and leads, whatever its members are."""

    n_sites: int
    capacity: Capacity
    step: Any  # of the time grid
    horizon: int  # the largest lead in training
    has_horizon: bool = True  # whether leads differ from each other; otherwise any lead is served alike

    schema = Schema("scope", "n_sites capacity step horizon has_horizon")

    @property
    def rows_in_a_day(self) -> int:
        """At least a day of hours."""
        return rows_in_a_day(self.step)

    @property
    def week(self) -> int:
        """How many rows of updates are learned from at a time, and how far back a correction is rescored."""
        return max(min(7 * self.rows_in_a_day, _LONGEST_WEEK), self.horizon)
