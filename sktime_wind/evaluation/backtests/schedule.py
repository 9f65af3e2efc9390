"""When a backtest forecasts, and for which leads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ...checks import check_horizon_size, check_integer, check_real, to_duration
from ...data.panel import Panel
from ...market.gate import Gate
from ...market.intervals import on_clock, step_length, wall_time
from ..indexes import times_of

Step = int | str | timedelta
_WHOLE_DAYS = re.compile(r"\s*\d*\s*(d|days?|w)\s*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class CutoffSchedule:
    """Cutoffs as rows of a panel, and the leads that each of them is asked for."""

    cutoffs: np.ndarray
    leads: np.ndarray  # all that a forecaster is fitted for
    wanted: np.ndarray  # [cutoff, lead]
    zone: Any = None  # the time zone in which a step such as "1D" is counted
    gate_closures: pd.DatetimeIndex | None = None

    @classmethod
    def of(cls, panel: Panel, first: int, fh: Any, step: Step, gate: Any) -> Self:
        """From the row `first` on: every `step` for the leads `fh`, or at each gate for the next day."""
        if gate is not None:
            if fh is not None or step != 1:
                raise ValueError("gate chooses the cutoffs and the leads. Leave out fh and step.")
            return cls._at_gates(panel, first, gate if isinstance(gate, Gate) else Gate(gate))
        leads, zone = _checked_leads(fh), getattr(panel.grid.origin, "tz", None)
        cutoffs = _rows_every("step", step, panel, first, zone)
        cutoffs = cutoffs[cutoffs + leads[-1] <= panel.last_row]
        if len(cutoffs) == 0:
            raise ValueError(
                f"y ends at {panel.times[-1]}, less than {leads[-1]} steps after the first cutoff. "
                "Start earlier, shorten fh or pass more rows."
            )
        return cls(cutoffs, leads, np.broadcast_to(True, (len(cutoffs), len(leads))), zone)

    @classmethod
    def _at_gates(cls, panel: Panel, first: int, gate: Gate) -> Self:
        leads = np.array(gate.all_leads(panel.times))
        auctions = gate.auctions(panel.grid, first, max(first, panel.last_row))
        closes, cutoffs, first_leads, last_leads = auctions
        whole = cutoffs + last_leads <= panel.last_row
        if not whole.any():
            raise ValueError(
                f"y ends at {panel.times[-1]}, before the end of the first day to bid for. Start earlier, "
                "or pass more rows."
            )
        wanted = (leads >= first_leads[:, None]) & (leads <= last_leads[:, None])
        return cls(cutoffs[whole], leads, wanted[whole], gate.clock(panel.grid), closes[whole])

    def pad(self, panel: Panel) -> Panel:
        """The panel with a row for every lead of every cutoff, wanted or not."""
        return panel.span(0, max(panel.last_row, int(self.cutoffs[-1] + self.leads[-1])))

    def split_at_refits(self, panel: Panel, refit_every: Step | None) -> list[np.ndarray]:
        """The positions of the cutoffs, in a block for each fit."""
        positions = np.arange(len(self.cutoffs))
        if refit_every is None:
            return [positions]
        due = _rows_every("refit_every", refit_every, panel, self.cutoffs[0], self.zone)
        return np.split(positions, np.flatnonzero(np.diff(due.searchsorted(self.cutoffs, side="right"))) + 1)

    def group_by_leads(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those of these cutoffs that are asked for the same leads, with the mask of the leads."""
        while len(positions):
            leads = self.wanted[positions[0]]
            same = (self.wanted[positions] == leads).all(axis=1)
            yield positions[same], leads
            positions = positions[~same]


def row_before(start: Any, panel: Panel, index: pd.Index) -> int:
    """The panel's row before `start`, which is a stamp, or a fraction of the stamps in y's `index`."""
    if isinstance(start, Real) and not isinstance(start, Integral):
        check_real("start", start, 0, 1, strict=True)
        stamps = times_of(index)
        stamp = stamps[int(float(start) * len(stamps))]
    else:
        stamp = _as_stamp(start, panel.times)
    row = int(panel.times.searchsorted(stamp)) - 1
    if row < 0:
        raise ValueError(f"start={start!r} leaves no history: y begins at {panel.times[0]}. Start later.")
    return row


def _as_stamp(start: Any, times: pd.Index) -> Any:
    is_dated = isinstance(times, pd.DatetimeIndex | pd.PeriodIndex)
    problem = f"start must be a fraction such as 0.8, or a stamp such as {times[-1]}, not {start!r}."
    if isinstance(start, bool) or is_dated == isinstance(start, Integral):
        raise TypeError(problem)
    if not is_dated:
        return start
    try:
        if isinstance(times, pd.PeriodIndex):
            return pd.Period(start, times.freq)
        stamp = pd.Timestamp(start)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if stamp is pd.NaT:
        raise ValueError(problem)
    if stamp.tz is not None and times.tz is None:
        raise ValueError(f"start={start!r} has a time zone, and y's index has none. Drop it.")
    return stamp.tz_localize(times.tz) if stamp.tz is None else stamp


def _checked_leads(fh: Any) -> np.ndarray:
    """The leads that `fh` asks for, in order. As in sktime, 3 means 1, 2 and 3."""
    if fh is None:
        raise TypeError("fh is required: the leads to forecast, such as fh=12 for 1 to 12 steps ahead.")
    check_horizon_size(fh)
    if hasattr(fh, "is_relative"):
        if not fh.is_relative:
            raise ValueError("fh must count steps from each cutoff, such as range(1, 13), not name stamps.")
        fh = fh.to_pandas()
    if not isinstance(fh, Iterable):
        check_integer("fh", fh, 1)
        return np.arange(1, fh + 1)
    leads = np.asarray(fh)
    if leads.ndim != 1 or leads.size == 0 or leads.dtype.kind not in "iu" or leads.min() < 1:
        raise ValueError(f"fh must hold whole numbers of steps, each at least 1, not {fh!r}.")
    return np.unique(leads).astype(np.int64)


def _rows_every(name: str, step: Step, panel: Panel, first: int, zone: Any) -> np.ndarray:
    """Rows from `first` on, a count of rows or a duration apart. "1D" follows the zone's clock."""
    if not isinstance(step, str | timedelta | np.timedelta64):
        check_integer(name, step, 1)
        return panel.rows[first::step]
    duration, grid = to_duration(name, step), panel.grid
    n_rows, remainder = divmod(duration, step_length(grid))
    if remainder or not n_rows:
        raise ValueError(f"{name}={step!r} must be one or more whole steps of y, of {grid.step.freqstr}.")
    if zone is None or not (isinstance(step, str) and _WHOLE_DAYS.fullmatch(step)):
        return panel.rows[first::n_rows]
    begin, end = wall_time(panel.times[[first, -1]], zone)
    later = on_clock(pd.date_range(begin, end, freq=duration)[1:], zone)
    return np.r_[first, panel.times.as_unit("ns").searchsorted(later, side="right") - 1]
