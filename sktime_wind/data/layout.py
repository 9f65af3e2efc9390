"""How a user's y lies on a panel: columns that are sites, totals that are not, and the sites' order."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..schema import Part, Schema
from .frames import check_distinct_columns
from .names import in_order_of_name, sites_in
from .panel import Panel, index_of
from .sites import check_fleet_size, find_totals

OfTotal = Callable[[list[int]], np.ndarray]


@dataclass(frozen=True)
class Layout(Part):
    """With several columns, a site is a label and a column, and the labels' columns share their X."""

    labels: tuple[Hashable, ...] = ()  # of y's rows less their stamps, as they came; none for a series
    columns: tuple[Hashable, ...] = ()  # of y, if it has several
    columns_as_text: bool = False  # in the sites' names

    schema = Schema(
        "layout",
        "labels columns columns_as_text",
        migrations=(lambda state: state | {"columns_as_text": _are_mixed(state["columns"])},),
    )

    @classmethod
    def of(cls, y: pd.DataFrame, n_variables: int) -> Self:
        """The layout of the y of fit. Refuses a fleet that is too large."""
        columns = tuple(y.columns) if y.shape[1] > 1 else ()
        layout = cls(_labels(y), columns, _are_mixed(columns))
        check_fleet_size(max(1, len(layout.labels) - len(layout.totals)) * y.shape[1], y.size * n_variables)
        return layout

    @cached_property
    def totals(self) -> dict[Hashable, list[Hashable]]:
        """Each label that is a total, with those that it sums."""
        return find_totals(self.labels)

    def sorted(self) -> Self:
        return replace(self, labels=tuple(self.labels[place] for place in in_order_of_name(self.labels)))

    def extended(self, y: pd.DataFrame) -> Self:
        """The layout with any further sites that an update has."""
        if y.shape[1] > 1 and not self.columns:
            raise ValueError("y holds more series than the y given to fit. Fit again to add them.")
        labels = tuple(dict.fromkeys([*self.labels, *_labels(y)])) if self.labels else ()
        columns = tuple(dict.fromkeys([*self.columns, *y.columns])) if self.columns else ()
        is_same = (labels, columns) == (self.labels, self.columns)
        return self if is_same else replace(self, labels=labels, columns=columns)

    def of_sites(self, sites: Collection[Hashable]) -> Self:
        """The layout of these sites alone, and of their totals. A label needs all of its columns."""
        present = set(sites)
        labels = self.labels or (None,)
        columns = self.columns or (None,)
        columns = tuple(own for own in columns if any(self._site(label, own) in present for label in labels))
        kept = {label for label in labels if all(self._site(label, own) in present for own in columns)}
        kept |= {total for total, members in self.totals.items() if kept.intersection(members)}
        labels = tuple(label for label in self.labels if label in kept)
        return replace(self, labels=labels, columns=columns if self.columns else ())

    def without(self, names: Collection[Hashable]) -> Self:
        labels = tuple(label for label in self.labels if label not in names)
        columns = tuple(column for column in self.columns if column not in names)
        return replace(self, labels=labels, columns=columns)

    def renamed(self, names: Mapping[Hashable, Hashable]) -> tuple[Self, dict[Hashable, Hashable]]:
        """The layout with new names for some labels or columns, and each site's new name."""
        labels, columns = (tuple(names.get(own, own) for own in axis) for axis in (self.labels, self.columns))
        layout = replace(self, labels=labels, columns=columns)
        return layout, dict(zip(self.sites, layout.sites, strict=True))

    @property
    def sites(self) -> list[Hashable]:
        """The panel's name for each series, totals included."""
        return [self._site(label, own) for label in self.labels or (None,) for own in self.columns or (None,)]

    def power(self, y: pd.DataFrame) -> pd.DataFrame:
        """y as one column, on the sites and the stamps."""
        if self.totals:
            y = y[~y.index.droplevel(-1).isin(list(self.totals))]
        if not self.columns:
            return y
        check_distinct_columns(y, "y")
        return _stack({self._name(column): power.to_frame("y") for column, power in y.items()})

    def weather(self, X: pd.DataFrame | None) -> pd.DataFrame | None:
        """X on the sites and the stamps."""
        if X is None or not self.columns:
            return X
        return _stack(dict.fromkeys(map(self._name, self.columns), X))

    def arrange(
        self,
        panel: Panel,
        cutoff: int,
        leads: np.ndarray,
        values: np.ndarray,
        of_total: OfTotal | None = None,
    ) -> tuple[pd.Index, np.ndarray]:
        """`values` [site, lead, k] as y would hold them: its index, and [row, column * k].

        A total's are the sums, or what `of_total` makes of its sites' places.
        """
        stamps = panel.grid.stamps(cutoff + leads)
        names = panel.index_names
        if not (self.labels or self.columns):
            return stamps.rename(names[-1]), values[0]
        place_of = {site: place for place, site in enumerate(panel.sites)}
        if not (self.columns or self.totals):
            in_order = values[[place_of[label] for label in self.labels]]
            return index_of(self.labels, stamps, names), in_order.reshape(-1, values.shape[-1])

        def of_series(label: Hashable, column: Hashable) -> np.ndarray:
            if label not in self.totals:
                return values[place_of[self._site(label, column)]]
            places = [place_of[self._site(member, column)] for member in self.totals[label]]
            return of_total(places) if of_total else values[places].sum(0)

        columns = self.columns or (None,)
        table = [[of_series(label, column) for column in columns] for label in self.labels or (None,)]
        names = (*names[:-2], names[-1]) if self.columns else names
        return index_of(self.labels, stamps, names), np.vstack(list(map(np.hstack, table)))

    def _name(self, column: Hashable) -> Hashable:
        return str(column) if self.columns_as_text else column

    def _site(self, label: Hashable, column: Hashable) -> Hashable:
        if not self.columns:
            return label
        column = self._name(column)
        if not self.labels:
            return column
        return (*label, column) if isinstance(label, tuple) else (label, column)


def _are_mixed(columns: tuple[Hashable, ...]) -> bool:
    """Whether they could not be one level of an index."""
    return len(set(map(type, columns))) > 1 or any(isinstance(column, tuple) for column in columns)


def _labels(y: pd.DataFrame) -> tuple[Hashable, ...]:
    return tuple(sites_in(y.index)) if y.index.nlevels > 1 else ()


def _stack(frames: dict[Hashable, pd.DataFrame]) -> pd.DataFrame:
    """One frame, with the keys as the last level before time."""
    stacked = pd.concat(frames)
    depth = stacked.index.nlevels
    return stacked.reorder_levels([*range(1, depth - 1), 0, depth - 1])
