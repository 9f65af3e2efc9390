"""Sites side by side on one time grid. One series is a fleet of one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..schema import Part, Schema
from .frames import check_has_columns, check_unique, to_numbers
from .names import in_order_of_name, places_among, sites_in
from .roles import Roles
from .timegrid import MAX_ROWS, TimeGrid


@dataclass(frozen=True, eq=False)
class Panel(Part):
    """Consecutive rows of a grid, with NaN in the gaps. It never changes: each method gives a new one."""

    grid: TimeGrid
    sites: tuple[Hashable, ...]  # (None,) for a single series
    index_names: tuple[Hashable, ...]  # of the sites' levels, then of time
    roles: Roles
    first_row: int
    values: np.ndarray  # [site, time, variable]

    schema = Schema("panel", "grid sites index_names roles first_row values")

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @classmethod
    def blank(cls, index: pd.Index, roles: Roles, grid: TimeGrid | None = None) -> Self:
        """A panel with the sites and the span of this index, and no values."""
        grid = grid or TimeGrid.infer(index)
        rows = grid.rows(index)
        grid.check_no_stray(rows, index=index)
        first, last = (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)
        labels = sites_in(index) if index.nlevels > 1 else pd.Index([None])
        sites = tuple(labels[in_order_of_name(labels)])
        shape = len(sites), last + 1 - first, roles.has_power + len(roles.columns)
        return cls(grid, sites, tuple(index.names), roles, first, np.broadcast_to(np.nan, shape))

    @classmethod
    def from_frames(
        cls, y: pd.DataFrame | None, X: pd.DataFrame | None, roles: Roles, grid: TimeGrid | None = None
    ) -> Self:
        """The sites and the span of y, or without y those of X."""
        check_has_columns(X, roles.columns)
        frame = X if y is None else y
        assert frame is not None
        return cls.blank(frame.index, roles, grid).merge(y, X)

    @property
    def last_row(self) -> int:
        return self.first_row + self.values.shape[1] - 1

    @property
    def rows(self) -> np.ndarray:
        """The rows of the grid that the panel holds."""
        return np.arange(self.first_row, self.last_row + 1)

    @property
    def times(self) -> pd.Index:
        """The stamps of those rows."""
        return self.grid.stamps(self.rows)

    @property
    def is_fleet(self) -> bool:
        """Whether the sites have names."""
        return len(self.index_names) > 1

    @property
    def power(self) -> np.ndarray:
        """Power as [site, time]."""
        return self.values[..., 0]

    @property
    def n_measured(self) -> np.ndarray:
        """How many rows of each site have power."""
        return np.count_nonzero(~np.isnan(self.power), axis=1)

    def select(self, columns: Sequence[Hashable]) -> np.ndarray:
        """These columns of X as [site, time, column]."""
        return self.values[..., self.roles.places(columns)]

    def runs(self, horizon: int) -> np.ndarray:
        """The weather runs known at each row, as [site, time, lead, variable]."""
        places = np.full((horizon, len(self.roles.run_variables)), -1)
        places[: len(self.roles.run_places)] = self.roles.run_places[:horizon]
        runs = self.values.take(places, -1)
        runs[:, :, places < 0] = np.nan
        return runs

    def with_first_lead(self) -> Self:
        """The panel less its runs' later leads. Where the first is missing, an earlier row's stands in."""
        roles, leads = self.roles, self.roles.run_leads
        places = roles.run_places[leads - 1]
        first = np.where(places[0] >= 0, self.values[..., places[0]], np.nan)
        site, time, variable = np.nonzero(np.isnan(first))
        for age, own in zip((leads - leads[0])[1:], places[1:], strict=True):
            earlier = self.values[site, (time - age).clip(0), own[variable]]
            is_found = (time >= age) & (own[variable] >= 0) & ~np.isnan(earlier)
            first[site[is_found], time[is_found], variable[is_found]] = earlier[is_found]
            site = site[~is_found]
            time = time[~is_found]
            variable = variable[~is_found]
        plain = self.values[..., : self.values.shape[-1] - len(roles.runs)]
        return replace(self, roles=roles.first_lead, values=np.concatenate([plain, first], -1))

    def without_weather(self) -> Self:
        """The panel less its weather forecasts."""
        roles = replace(self.roles, ahead=(), runs=())
        return replace(self, roles=roles, values=self.values[..., [0, *self.roles.places(roles.columns)]])

    def index(self, rows: np.ndarray) -> pd.Index:
        """The labels of these rows, site by site."""
        return index_of(self.sites, self.grid.stamps(rows), self.index_names)

    def span(self, first: int, last: int) -> Self:
        """The rows from `first` to `last`, with NaN in those that this panel lacks."""
        if self.first_row <= first <= last <= self.last_row:
            own = self.values[:, first - self.first_row : last + 1 - self.first_row]
            return replace(self, first_row=first, values=own)
        return replace(self, first_row=first, values=overlay([self], first, last))

    def of_site(self, site: int) -> Self:
        """The site at this place, as a fleet of one."""
        return replace(self, sites=self.sites[site : site + 1], values=self.values[site : site + 1])

    def of_sites(self, is_kept: Sequence[bool] | np.ndarray) -> Self:
        """The sites that a mask marks."""
        places = np.flatnonzero(is_kept)
        return replace(self, sites=tuple(self.sites[place] for place in places), values=self.values[places])

    def tail(self, n_rows: int) -> Self:
        return self.span(max(self.first_row, self.last_row + 1 - n_rows), self.last_row)

    def join(self, newer: "Panel") -> Self:
        """The rows of both panels. Where they overlap, `newer` holds, gaps included."""
        first = min(self.first_row, newer.first_row)
        last = max(self.last_row, newer.last_row)
        return replace(self, first_row=first, values=overlay([self, newer], first, last))

    def or_else(self, older: "Panel") -> Self:
        """The same span, with `older`'s values in its gaps."""
        fallback = older.span(self.first_row, self.last_row).values
        return replace(self, values=np.where(np.isnan(self.values), fallback, self.values))

    def first_difference(self, older: "Panel") -> int:
        """The first row at which both panels have other values; if there is none, the row after this one."""
        first = max(self.first_row, older.first_row)
        last = min(self.last_row, older.last_row)
        ours, theirs = (panel.span(first, max(last, first - 1)).values for panel in (self, older))
        differs = ((ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))).any((0, 2))
        return first + int(differs.argmax()) if differs.any() else self.last_row + 1

    def merge(
        self,
        y: pd.DataFrame | None,
        X: pd.DataFrame | None,
        columns: Sequence[Hashable] | None = None,
        since: int | None = None,
        allow_infinite: bool = False,
    ) -> Self:
        """The same span, with the frames' values at each stamp that they have, and its own at the rest.

        Other sites are passed over. `columns` limits what is read of X, and `since` is the first row
        that may change.
        """
        values = self.values.copy()
        since = self.first_row if since is None else since
        columns = self.roles.columns if columns is None else columns
        if y is not None:
            sites, times, y = self._locate(y, since)
            values[sites, times, :1] = to_numbers(y)
        if X is not None and len(columns):
            sites, times, X = self._locate(X, since)
            places = self.roles.places(columns)
            values[sites[:, None], times[:, None], places] = to_numbers(X, columns, allow_infinite)
        return replace(self, values=values)

    def _locate(self, frame: pd.DataFrame, since: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """The frame's rows that fall in this panel, with the site and the time of each as places."""
        if frame.index.nlevels != len(self.index_names):
            raise ValueError(
                f"This data has {frame.index.nlevels} index levels, but that given to fit had "
                f"{len(self.index_names)}. Pass the same series, or fit again."
            )
        check_unique(frame.index)
        rows = self.grid.rows(frame.index)
        sites = places_among(self.sites, frame.index)
        inside = (sites >= 0) & (rows >= since) & (rows <= self.last_row)
        return sites[inside], rows[inside] - self.first_row, frame if inside.all() else frame[inside]


def overlay(panels: Sequence[Panel], first: int, last: int) -> np.ndarray:
    """A new array of these rows. Each is that of the last panel that has it, or else NaN."""
    grid = panels[0].grid
    n_sites, _, n_variables = panels[0].values.shape
    if last - first >= MAX_ROWS:
        raise ValueError(
            f"The rows from {grid.stamp(first)} to {grid.stamp(last)} span more than "
            f"{MAX_ROWS:,} steps. Look for a mistyped date."
        )
    values = np.empty((n_sites, last + 1 - first, n_variables))
    is_blank = np.ones(last + 1 - first, bool)
    for panel in panels:
        start = max(panel.first_row, first)
        stop = min(panel.last_row, last) + 1
        if start < stop:
            values[:, start - first : stop - first] = panel.span(start, stop - 1).values
            is_blank[start - first : stop - first] = False
    values[:, is_blank] = np.nan
    return values


def index_of(sites: Sequence[Hashable], times: pd.Index, names: Sequence[Hashable]) -> pd.Index:
    """The labels of these stamps, site by site."""
    if len(names) == 1:
        return times.rename(names[0])
    by_level = zip(*sites, strict=True) if len(names) > 2 else [sites]
    places, labels = zip(
        *(pd.Index(own, tupleize_cols=False).factorize(sort=True) for own in by_level), strict=True
    )
    rows, stamps = times.factorize(sort=True)
    codes = [*(own.repeat(len(times)) for own in places), np.tile(rows, len(sites))]
    return pd.MultiIndex([*labels, stamps], codes, names=names, verify_integrity=False)
