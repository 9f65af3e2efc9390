"""What a forecaster remembers of its series: the recent rows as they were given, and the screen for them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..schema import Part, Schema
from .frames import check_has_columns
from .panel import Panel
from .screen import Screen, Screened
from .sites import Capacity, SiteChange

BLOCK = 50_000  # cutoffs times sites at a time, which bounds the working memory
_SPARE_ROWS = 24  # before those that a model reads, since the screen judges a row by those before it


class ChangedRows(NamedTuple):
    """What an update, or a block of a batch, brought: rows of the grid."""

    first_changed: int  # that has other values than were remembered, or is new
    first_new: int
    cutoff: int


@dataclass(frozen=True, eq=False)
class History(Part):
    """Rows are kept raw and screened at each use, so that a correction is judged as if it had come first."""

    recent: Panel  # it runs past the cutoff once a loop has stepped back
    screen: Screen
    cutoff: int
    fitted_rows: tuple[int, int]  # the first and the last

    schema = Schema("history", "recent screen cutoff fitted_rows")

    @classmethod
    def begin(cls, panel: Panel, capacity: Capacity) -> tuple[Self, Panel]:
        """The history of these training rows, and the rows screened."""
        screen = Screen.learn(panel, capacity)
        history = cls(panel, screen, panel.last_row, (panel.first_row, panel.last_row))
        return history, screen.read_training_rows(panel).panel

    def trimmed(self, memory: int) -> Self:
        """Without the training rows that a model of this memory does not read."""
        return replace(self, recent=self.recent.tail(memory + _SPARE_ROWS))

    def is_of_new_sites(self, y: pd.DataFrame) -> np.ndarray:
        """Which rows of y are of sites that this history lacks."""
        if not 1 < y.index.nlevels == len(self.recent.index_names):
            return np.zeros(len(y), bool)
        return ~y.index.droplevel(-1).isin(self.recent.sites)

    def with_sites(self, newcomers: "History") -> tuple[Self, SiteChange]:
        """The history with the newcomers' screens, and room for their rows."""
        old = self.recent
        sites = tuple(pd.Index([*old.sites, *newcomers.recent.sites]).sort_values())
        change = SiteChange(pd.Index(old.sites).get_indexer(pd.Index(sites)))
        recent = replace(old, sites=sites, values=change.apply(old.values, np.nan))
        return replace(self, recent=recent, screen=change.apply(self.screen, newcomers.screen)), change

    def span_of(self, y: pd.DataFrame) -> tuple[int, int]:
        """The first and the last row of an update. Refuses a stamp that lies years ahead."""
        rows = self.recent.grid.rows(y.index)
        self.recent.grid.check_no_stray(rows, self.recent.last_row, y.index)
        return int(rows.min()), int(rows.max())

    def is_replayed_by(self, first: int, last: int) -> bool:
        """Whether an update of these rows is the whole series again, and not a part of it."""
        return first <= self.fitted_rows[0] and last >= self.fitted_rows[1]

    def require_columns(self, X: pd.DataFrame | None) -> None:
        """Refuse an X that lacks a column of fit."""
        check_has_columns(X, self.recent.roles.columns)

    def updated(
        self, y: pd.DataFrame, X: pd.DataFrame | None, cutoff: int, memory: int, n_wanted: int
    ) -> tuple[Self, Panel, ChangedRows]:
        """The history with these rows in it and this cutoff, and its last `n_wanted` rows screened."""
        recent = self.recent
        first = min(recent.first_row, cutoff + 1 - n_wanted - _SPARE_ROWS)
        if cutoff < self.cutoff:  # the peak is then found again, from all that was known at that time
            first = min(first, self.span_of(y)[0])
        panel, screened = self._read(self.screen, y, X, first, max(cutoff, recent.last_row))
        oldest_read = cutoff + 1 - memory
        kept = panel.span(oldest_read - _SPARE_ROWS, panel.last_row)
        history = replace(
            self, recent=kept, screen=self.screen.with_peaks_before(screened, oldest_read), cutoff=cutoff
        )
        changed = self._changed_rows(panel, min(cutoff, self.cutoff) + 1, cutoff)
        return history, screened.panel.span(cutoff + 1 - n_wanted, cutoff), changed

    def ahead(self, X: pd.DataFrame | None, leads: np.ndarray, reach: int) -> Screened:
        """The rows up to the cutoff, and what X gives of the `reach` rows after it."""
        recent, roles = self.recent, self.recent.roles
        check_has_columns(X, roles.known_ahead)
        if recent.last_row > self.cutoff:
            recent = recent.span(recent.first_row, self.cutoff)
        known = recent.span(recent.first_row, self.cutoff + reach)
        panel = known if X is None else known.merge(None, X, roles.known_ahead, since=self.cutoff + 1)
        if X is not None and (runs := [column for column in roles.runs if column in X.columns]):
            # The cutoff's row may hold a newer run than `update` was given. Later rows were not known then.
            given = known.span(self.cutoff, self.cutoff).merge(None, X, runs)
            panel = panel.join(given.or_else(known))
        screened = self.screen.read(panel, _is_new(panel, known))
        screened.panel.require_forecasts(self.cutoff, leads, given=panel)
        self.screen.refuse_capacity_leaps(screened.panel, self.cutoff, leads)
        return screened

    def blocks(
        self, y: pd.DataFrame, X: pd.DataFrame | None, cutoffs: np.ndarray, memory: int, reach: int
    ) -> Iterator[tuple[np.ndarray, Screened, ChangedRows]]:
        """For each block of rows, the places of its cutoffs, and all that they read."""
        self.require_columns(X)
        if not len(cutoffs):
            return
        if len(y):
            self.span_of(y)
        screen, last_cutoff = self.screen, int(cutoffs.max())
        # Blocks with no cutoff are read too, for the peak.
        size = max(BLOCK // len(self.recent.sites), min(BLOCK, memory))
        begin = min(int(cutoffs.min()), self.cutoff)
        for start in range(begin, last_cutoff + 1, size):
            last = min(start + size - 1, last_cutoff)
            panel, screened = self._read(
                screen, y, X, start + 1 - memory - _SPARE_ROWS, last + reach, cutoff=last
            )
            screen = screen.with_peaks_before(screened, last + 2 - memory)
            changed = (
                self._changed_rows(panel, start + 1, last)
                if start == begin
                else ChangedRows(start, start, last)
            )
            yield np.flatnonzero((cutoffs >= start) & (cutoffs <= last)), screened, changed

    def _changed_rows(self, panel: Panel, first_new: int, cutoff: int) -> ChangedRows:
        return ChangedRows(min(panel.first_difference(self.recent), first_new), first_new, cutoff)

    def _read(
        self,
        screen: Screen,
        y: pd.DataFrame,
        X: pd.DataFrame | None,
        first: int,
        last: int,
        cutoff: int | None = None,
    ) -> tuple[Panel, Screened]:
        """These rows, raw and screened. No measurement after `cutoff` is checked or reported."""
        known = self.recent.span(first, last)
        panel = known.merge(y, X)
        is_new = _is_new(panel, known)
        if cutoff is not None:
            is_ahead = np.isin(np.arange(is_new.shape[-1]), panel.roles.places(panel.roles.known_ahead))
            is_new[:, cutoff + 1 - first :] &= is_ahead
        return panel, screen.read(panel, is_new)


def _is_new(panel: Panel, known: Panel) -> np.ndarray:
    if panel is known:
        return np.zeros(panel.values.shape, bool)
    return (panel.values != known.values) & ~np.isnan(panel.values)
