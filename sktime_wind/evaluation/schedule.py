"""When a backtest forecasts, and for which leads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_integer, to_duration
from ..data.timegrid import TimeGrid
from ..market.gate import as_gate
from ..market.intervals import on_clock, step_length, wall_time
from .inputs import check_leads

Step = int | str | timedelta
_WHOLE_DAYS = re.compile(r"\s*\d*\s*(d|days?|w)\s*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Schedule:
    """Cutoffs as rows of y, and the leads that each of them is asked for."""

    cutoffs: np.ndarray
    leads: np.ndarray  # all that a forecaster is fitted for
    wanted: np.ndarray  # [cutoff, lead]
    zone: Any = None  # whose days a duration counts
    closes: pd.DatetimeIndex | None = None  # the gate of each cutoff

    @classmethod
    def of(cls, times: pd.Index, first: int, fh: Any, step: Step, gate: Any) -> Self:
        """From the row `first` on: every `step` for the leads `fh`, or at each gate for the next day."""
        if gate is not None:
            if fh is not None or step != 1:
                raise ValueError("gate chooses the cutoffs and the leads. Leave out fh and step.")
            return cls._at_gates(times, first, gate)
        leads, zone = check_leads(fh), getattr(times, "tz", None)
        cutoffs = rows_every("step", step, times, first, zone)
        cutoffs = cutoffs[cutoffs + leads[-1] < len(times)]
        if len(cutoffs) == 0:
            raise ValueError(
                f"y ends at {times[-1]}, less than {leads[-1]} steps after the first cutoff. "
                "Start earlier, shorten fh or pass more rows."
            )
        return cls(cutoffs, leads, np.broadcast_to(True, (len(cutoffs), len(leads))), zone)

    @classmethod
    def _at_gates(cls, times: pd.Index, first: int, gate: Any) -> Self:
        gate, grid = as_gate(gate), TimeGrid.infer(times)
        leads = np.array(gate.all_leads(times))
        auctions = gate.auctions(grid, first, max(first, len(times) - 1))
        whole = auctions.cutoffs + auctions.last_leads < len(times)
        if not whole.any():
            raise ValueError(
                f"y ends at {times[-1]}, before the end of the first day to bid for. Start earlier, or pass "
                "more rows."
            )
        wanted = (leads >= auctions.first_leads[:, None]) & (leads <= auctions.last_leads[:, None])
        return cls(auctions.cutoffs[whole], leads, wanted[whole], gate.clock(grid), auctions.closes[whole])

    @property
    def n_rows(self) -> int:
        """How many rows hold every lead of every cutoff."""
        return int(self.cutoffs[-1] + self.leads[-1]) + 1

    def blocks(self, times: pd.Index, refit_every: Step | None) -> list[np.ndarray]:
        """The places of the cutoffs, split where a refit is due."""
        places = np.arange(len(self.cutoffs))
        if refit_every is None:
            return [places]
        due = rows_every("refit_every", refit_every, times, self.cutoffs[0], self.zone)
        return np.split(places, np.flatnonzero(np.diff(due.searchsorted(self.cutoffs, side="right"))) + 1)

    def alike(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of those of these cutoffs that are asked for the same leads, and of the leads."""
        wanted, pending = self.wanted[places], np.ones(len(places), bool)
        while pending.any():
            leads = wanted[pending.argmax()]
            same = (wanted == leads).all(axis=1)
            yield same, leads
            pending &= ~same


def rows_every(name: str, step: Step, times: pd.Index, first: int, zone: Any) -> np.ndarray:
    """Rows from `first` on, a count of rows or a duration apart. "1D" follows the zone's clock."""
    if not isinstance(step, str | timedelta | np.timedelta64):
        check_integer(name, step, 1)
        return np.arange(first, len(times), step)
    duration, grid = to_duration(name, step), TimeGrid.infer(times)
    n_rows, remainder = divmod(duration, step_length(grid))
    if remainder or not n_rows:
        raise ValueError(f"{name}={step!r} must be one or more whole steps of y, of {grid.step.freqstr}.")
    if zone is None or not (isinstance(step, str) and _WHOLE_DAYS.fullmatch(step)):
        return np.arange(first, len(times), n_rows)
    begin, end = wall_time(times[[first, -1]], zone)
    later = on_clock(pd.date_range(begin, end, freq=duration)[1:], zone)
    return np.r_[first, times.as_unit("ns").searchsorted(later, side="right") - 1]
