"""Where the cutoff stands, when the latest rows may be stray: a mistyped date, or blanks for rows to come.

They look like the first rows after an outage, so they move the cutoff. If the next two updates carry on from
before them, it moves back. The rows are kept for a while, since those updates may be the outage's backfill.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..schema import Part, Schema
from .panel import Panel
from .timegrid import rows_in_a_day

_UPDATES_TO_STEP_BACK, _UPDATES_TO_FORGET = 2, 20
_DAYS_TO_BE_SURE = 2  # of readings after a gap, unless the gap was shorter
_LONGEST_DOUBT = 400  # days


@dataclass(frozen=True)
class Progress(Part):
    """The cutoff, and the updates on end that have brought new readings behind rows that may be stray."""

    cutoff: int
    n_behind: int = 0
    behind_since: int = 2**62  # the last row before those updates

    schema = Schema("progress", "cutoff n_behind behind_since")

    @property
    def keeps_later_rows(self) -> bool:
        """Whether readings after the cutoff may still prove true."""
        return self.n_behind < _UPDATES_TO_FORGET

    def after(self, recent: Panel, last: int, last_measured: int | None) -> Self:
        """The progress after an update that ends at the row `last`. `recent` is from before it."""
        cls = type(self)
        has_stepped_back = self.n_behind >= _UPDATES_TO_STEP_BACK
        if last > (recent.last_row if has_stepped_back else self.cutoff):
            return cls(last)
        # An update that ends where the stray rows do holds them again, as blanks.
        end = last_measured if last == recent.last_row else last
        sure = last_sure_row(recent, self.cutoff)
        if end is None or end <= sure or _has_power(recent, end):
            return self
        if end == recent.last_row or _has_power(recent, end + 1):  # the gap is filled
            return cls(recent.last_row if has_stepped_back else self.cutoff)
        if last_measured is None and not has_stepped_back:
            return self
        cutoff = end if self.n_behind + 1 >= _UPDATES_TO_STEP_BACK else self.cutoff
        return cls(cutoff, self.n_behind + 1, min(self.behind_since, sure))


def last_sure_row(panel: Panel, cutoff: int) -> int:
    """The last row with power, but for any few that follow a longer gap."""
    day = rows_in_a_day(panel.grid.step)
    rows = panel.first_row + np.flatnonzero(~np.isnan(panel.power[:, : cutoff + 1 - panel.first_row]).all(0))
    rows = rows[-_DAYS_TO_BE_SURE * day :]
    is_doubtful = np.diff(rows) - 1 > np.arange(len(rows) - 1, 0, -1)
    sure = rows[is_doubtful.argmax() if is_doubtful.any() else -1] if len(rows) else cutoff
    return max(int(sure), cutoff - _LONGEST_DOUBT * day)


def _has_power(panel: Panel, row: int) -> bool:
    return bool(panel.span(row, row).n_measured.any())
