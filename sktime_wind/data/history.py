"""What a forecaster remembers of its series: the recent rows as they were given, and the screen for them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..schema import Part, Schema, adding
from .curtailment import with_limits_held
from .frames import check_has_columns
from .panel import Panel, overlay
from .roles import Roles
from .screen import Screen, Screened
from .sites import Capacity, SiteChange
from .strays import Progress, last_sure_row
from .tally import Problem, report_one, subject_of
from .timegrid import rows_in_a_day

BLOCK = 50_000  # cutoffs times sites at a time, which bounds the working memory
_SPARE_DAYS = 7  # before those that a model reads: the screen judges a row by them, and a loop may step back
_SILENT = Problem("Power has been missing for over a day, and is still forecast", sets_aside=False)
_ABSENT = Problem("Columns that X had at fit are absent, and treated as missing", sets_aside=False)


class ChangedRows(NamedTuple):
    """What an update, or a block of a batch, brought: rows of the grid."""

    first_changed: int  # that has other values than were remembered or another verdict, or is new
    first_new: int
    cutoff: int


@dataclass(frozen=True, eq=False)
class History(Part):
    """Rows are kept raw and screened at each use, so that a correction is judged as if it had come first."""

    recent: Panel  # it runs past the cutoff once that has stepped back
    screen: Screen
    progress: Progress
    fitted_rows: tuple[int, int]  # the first and the last
    last_readings: np.ndarray | None = None  # [site]: rows, as of the last update; -inf for none

    schema = Schema(
        "history",
        "recent screen progress fitted_rows last_readings",
        migrations=(adding(last_readings=None),),
    )

    @classmethod
    def begin(cls, panel: Panel, capacity: Capacity, name: Hashable = None) -> tuple[Self, Screened]:
        """The history of these training rows, and the rows screened. `name` is y's."""
        screen = Screen.learn(panel, capacity, name)
        screened = screen.read(panel)
        screen.check_training(panel, screened)
        return cls(panel, screen, Progress(panel.last_row), (panel.first_row, panel.last_row)), screened

    @property
    def cutoff(self) -> int:
        """The row that forecasts are made from."""
        return self.progress.cutoff

    def trimmed(self, screened: Screened, memory: int) -> Self:
        """Without the rows that a model of this memory will not read, even if the latest are stray."""
        oldest = last_sure_row(self.recent, self.cutoff) + 1 - memory - self._n_spare_rows
        screen = self.screen.advanced(screened, oldest)
        whole_day = oldest + 1 - rows_in_a_day(self.recent.grid.step)  # so the size is the same at any hour
        first = max(min(whole_day, screen.first_row), self.recent.first_row)
        # Blank rows are kept in any case, to know them when they are sent again.
        has_later_power = self.recent.span(self.cutoff + 1, self.recent.last_row).n_measured.any()
        last = self.cutoff if has_later_power and not self.progress.keeps_later_rows else self.recent.last_row
        readings = self.rows_of_last_readings(screened.panel)
        return replace(self, recent=self.recent.span(first, last), screen=screen, last_readings=readings)

    def rows_of_last_readings(self, screened: Panel) -> np.ndarray:
        """The row of each site's last believed reading up to the cutoff; -inf if it has none."""
        is_read = ~np.isnan(screened.power) & (screened.rows <= self.cutoff)
        earlier = -np.inf if self.last_readings is None else self.last_readings
        earlier = np.where(earlier < screened.first_row, earlier, -np.inf)
        return np.where(is_read.any(1), screened.last_row - is_read[:, ::-1].argmax(1), earlier)

    def is_silent(self, last_readings: np.ndarray) -> np.ndarray:
        """Which sites have had no reading for over a day."""
        return self.cutoff - last_readings > rows_in_a_day(self.recent.grid.step)

    def last_sure_row(self, screened: Panel) -> int:
        """The last row that this history held for true and not stray, of those that are still believed."""
        past = self.recent.span(self.recent.first_row, self.cutoff)
        is_believed = ~np.isnan(screened.span(past.first_row, past.last_row).power)
        held = replace(past, roles=Roles(), values=np.where(is_believed, past.power, np.nan)[..., None])
        return min(last_sure_row(held, self.cutoff), self.progress.behind_since)

    def is_of_new_sites(self, y: pd.DataFrame) -> np.ndarray:
        """Which rows of y are of sites that this history lacks."""
        if not 1 < y.index.nlevels == len(self.recent.index_names):
            return np.zeros(len(y), bool)
        return ~y.index.droplevel(-1).isin(self.recent.sites)

    def with_sites(self, change: SiteChange, newcomers: "History | None" = None) -> Self:
        old = self.recent
        added = newcomers and newcomers.recent.span(old.first_row, old.last_row)
        sites = change.apply(old.sites, added and added.sites)
        values = change.apply(old.values, added and added.values)
        return replace(
            self,
            recent=replace(old, sites=sites, values=values),
            screen=self.screen.with_sites(change, newcomers.screen if newcomers else None),
            last_readings=None if self.last_readings is None else change.apply(self.last_readings, -np.inf),
        )

    def progress_after(self, y: pd.DataFrame, is_in_a_loop: bool) -> Progress:
        """Where an update of these rows leaves the cutoff."""
        rows = self.recent.grid.rows(y.index)
        last = int(rows.max())
        is_whole_series = rows.min() <= self.fitted_rows[0] and last >= self.fitted_rows[1]
        if is_in_a_loop or (is_whole_series and last < self.cutoff):
            return Progress(last)
        measured = rows[y.notna().to_numpy()[:, 0]]
        return self.progress.after(self.recent, last, int(measured.max()) if len(measured) else None)

    def require_columns(self, X: pd.DataFrame | None) -> None:
        """Refuse an X that has no column of fit, or lacks a capacity or a limit. Other gaps are reported."""
        roles = self.recent.roles
        present = set(self.recent.roles.among(X))
        check_has_columns(X, (*roles.capacity, *roles.limit) if present else roles.columns)
        if absent := set(roles.columns) - present:  # a run that is only shorter than it was is no fault
            for subject in sorted(set(map(subject_of, absent)) - set(map(subject_of, present))):
                report_one(None, subject, _ABSENT)

    def require_horizon(self, X: pd.DataFrame | None, reach: int) -> None:
        """Refuse an X with none of the weather's columns, or with no row ahead at any site."""
        roles, grid = self.recent.roles, self.recent.grid
        check_has_columns(
            X, (*roles.capacity, *roles.limit) if roles.among(X, roles.ahead) else roles.known_ahead
        )
        if X is None or not roles.needed_ahead:
            return
        leads = grid.rows(X.index) - self.cutoff
        if not ((leads > 0) & (leads <= reach) & ~self.is_of_new_sites(X)).any():
            raise ValueError(
                f"X lacks the horizon: it has no row from {grid.stamp(self.cutoff + 1)} to "
                f"{grid.stamp(self.cutoff + reach)}{' at any fitted site' * self.recent.is_fleet}. Pass the "
                f"column {roles.needed_ahead[0]!r} for those stamps, with NaN where there is no forecast."
            )

    def updated(
        self, y: pd.DataFrame, X: pd.DataFrame | None, progress: Progress, memory: int
    ) -> tuple[Self, Screened, ChangedRows]:
        """The history with these rows in it, all of it screened at the new cutoff, and what has changed."""
        recent, cutoff = self.recent, progress.cutoff
        screen = self._screen_for(y, cutoff, memory)
        first = min(recent.first_row, screen.first_row)
        last = max(cutoff, recent.last_row)
        # The rows before the frames' are most of a history, and are not compared.
        since = min(recent.grid.rows(own.index).min(initial=last) for own in (y, X) if own is not None)
        given = recent.span(max(int(since), first), last).merge(y, X, recent.roles.among(X))
        panel = replace(recent, first_row=first, values=overlay([recent, given], first, last))
        screened = screen.read(panel, cutoff)
        in_question = panel.span(max(screened.first_revised(given.first_row), first), last)
        screen.check(in_question, screened, self._is_new(in_question, cutoff))
        history = replace(self, recent=panel, screen=screen, progress=progress).trimmed(screened, memory)
        first_new = 1 + (min(cutoff, self.progress.behind_since) if cutoff < self.cutoff else self.cutoff)
        first_changed = min(given.first_difference(recent), first_new)
        readings = history.rows_of_last_readings(screened.panel)
        grid = panel.grid
        for site in np.flatnonzero(history.is_silent(readings)):
            since = int(max(readings[site] + 1, min(self.cutoff, cutoff - 1)))
            report_one(panel.sites[site], "y", _SILENT, grid.stamps(np.arange(since, cutoff + 1)))
        return history, screened, ChangedRows(screened.first_revised(first_changed), first_new, cutoff)

    def screened(self) -> Screened:
        """The rows up to the cutoff."""
        return self.screen.read(self.recent.span(self.recent.first_row, self.cutoff))

    def ahead(self, X: pd.DataFrame | None, leads: np.ndarray, reach: int) -> Screened:
        """Those, and what X gives of the `reach` rows after it."""
        cutoff, roles = self.cutoff, self.recent.roles
        past = self.recent.span(self.recent.first_row, cutoff)
        given = known = past.span(cutoff, cutoff + reach)
        if columns := roles.among(X, roles.known_ahead):
            given = given.merge(None, X, columns, cutoff + 1)
        if runs := roles.among(X, roles.runs):
            # The cutoff's row may hold a newer run than `update` was given. Later rows were not known then.
            given = given.join(known.span(cutoff, cutoff).merge(None, X, runs).or_else(known))
        given = with_limits_held(given, X, cutoff, cutoff + leads.max())
        screened = self.screen.read(past, cutoff, given)
        if given is not known:
            self.screen.check(given, screened, _differs(given, known))
        return screened

    def blocks(
        self, y: pd.DataFrame, X: pd.DataFrame | None, cutoffs: np.ndarray, memory: int, reach: int
    ) -> Iterator[tuple[np.ndarray, Screened, ChangedRows]]:
        """For each block in which no verdict changes, the places of its cutoffs, and all that they read."""
        if not len(cutoffs):
            return
        begin = min(int(cutoffs.min()), self.cutoff)
        last_cutoff = int(cutoffs.max())
        screen = self._screen_for(y, begin, memory)
        # Blocks with no cutoff are read too, for the meters.
        size = max(BLOCK // len(self.recent.sites), min(BLOCK, memory))
        for start in range(begin, last_cutoff + 1, size):
            last = min(start + size - 1, last_cutoff)
            first = min(start + 1 - memory, screen.first_row)
            panel = self.recent.span(first, last + reach).merge(y, X, self.recent.roles.among(X))
            panel = with_limits_held(panel, X, self.cutoff)
            whole = screen.read(panel, last)
            screen.check(panel, whole, self._is_new(panel, last))
            changed = ChangedRows(start, start, last)
            if start == begin:
                changed = ChangedRows(min(panel.first_difference(self.recent), start + 1), start + 1, last)
            revised = sorted(row for row, _ in earlier_verdicts(screen, panel, whole, start))
            for since, stop in pairwise([start, *revised, last + 1]):
                screened = whole
                if stop <= last:
                    screened = screen.read(panel.span(first, stop - 1 + reach), stop - 1)
                changed = changed if since == start else ChangedRows(since, since, last)
                first_changed = screened.first_revised(changed.first_changed)
                places = np.flatnonzero((cutoffs >= since) & (cutoffs < stop))
                yield places, screened, ChangedRows(first_changed, changed.first_new, stop - 1)
            screen = screen.advanced(whole, last + 2 - memory - self._n_spare_rows)

    @property
    def _n_spare_rows(self) -> int:
        return _SPARE_DAYS * rows_in_a_day(self.recent.grid.step)

    def _screen_for(self, y: pd.DataFrame, cutoff: int, memory: int) -> Screen:
        """The screen for forecasts from this row on. Refuses one that would read forgotten rows."""
        oldest = max(cutoff + 1 - memory, self.fitted_rows[0])
        if cutoff >= self.cutoff or oldest >= self.screen.first_row:
            return self.screen
        first_given = int(self.recent.grid.rows(y.index).min()) if len(y) else self.recent.first_row
        if oldest < min(first_given, self.recent.first_row):
            grid = self.recent.grid
            raise ValueError(
                f"A forecast from {grid.stamp(cutoff)} reads the rows from {grid.stamp(oldest)}, and this "
                f"forecaster has forgotten those before {grid.stamp(self.recent.first_row)}. "
                "Pass y from there, or use backtest."
            )
        return self.screen.rewound(min(oldest, first_given), rows_in_a_day(self.recent.grid.step))

    def _is_new(self, panel: Panel, cutoff: int) -> np.ndarray:
        """Which of its values this history lacks. No measurement after `cutoff` is checked or reported."""
        is_new = _differs(panel, self.recent.span(panel.first_row, panel.last_row))
        is_ahead = np.isin(np.arange(is_new.shape[-1]), panel.roles.places(panel.roles.known_ahead))
        is_new[:, panel.rows > cutoff] &= is_ahead
        return is_new


def earlier_verdicts(
    screen: Screen, panel: Panel, latest: Screened, after: int
) -> Iterator[tuple[int, Screened]]:
    """Each row after this one that changed a verdict, last first, and the panel as judged just before it.

    Each is sought in the one before, since a later verdict can hide that an earlier one ever changed.
    """
    while (row := max(latest.revisions, default=after)) > after:
        latest = screen.read(panel.span(panel.first_row, row - 1))
        yield row, latest


def _differs(panel: Panel, known: Panel) -> np.ndarray:
    return (panel.values != known.values) & ~np.isnan(panel.values)
