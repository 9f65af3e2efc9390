"""A backtest's power and X on one regular grid. One series is a fleet of one."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..data.timegrid import TimeGrid
from .site_index import site_time_index


@dataclass(frozen=True, eq=False)
class RegularFleet:
    """Every site has every row, and is handed to a forecaster in the form that the user gave."""

    form: Literal["series", "panel", "wide"]
    sites: pd.Index  # sorted, with a level for each of a hierarchy's; [None] for a single series
    times: pd.Index
    power: np.ndarray  # [site, time]
    name: Hashable = None
    attrs: dict[Hashable, Any] = field(default_factory=dict)
    first_rows: np.ndarray | None = None  # where each site of a panel began
    # In blocks of equal length, which may run past `times`: one for each site of a panel, or one for all.
    X: pd.DataFrame | None = None
    X_times: pd.Index | None = None

    @property
    def n_blocks(self) -> int:
        """How many blocks X has."""
        return len(self.sites) if self.form == "panel" else 1

    def only(self, kept: np.ndarray) -> Self:
        """The sites that this mask keeps. X must be added afterwards."""
        first_rows = None if self.first_rows is None else self.first_rows[kept]
        return replace(self, sites=self.sites[kept], power=self.power[kept], first_rows=first_rows)

    def padded(self, n_rows: int) -> Self:
        """With gaps after the last row, if there are fewer than `n_rows`. X must be added afterwards."""
        if (n_more := n_rows - len(self.times)) <= 0:
            return self
        times = TimeGrid.infer(self.times).stamps(np.arange(n_rows)).rename(self.times.name)
        return replace(
            self, times=times, power=np.pad(self.power, ((0, 0), (0, n_more)), constant_values=np.nan)
        )

    def y_rows(self, first: int = 0, last: int | None = None) -> Any:
        """Power from row `first` to `last`. A copy, since a view would keep later rows within reach."""
        rows = slice(first, None if last is None else last + 1)
        power, times = self.power[:, rows].copy(), self.times[rows]
        if self.form == "wide":
            return pd.DataFrame(power.T, times, self.sites)
        if self.form == "panel":
            name = "power" if self.name is None else self.name
            return pd.DataFrame(power.reshape(-1, 1), site_time_index(self.sites, times), [name])
        y = pd.Series(power[0], times, name=self.name)
        y.attrs = self.attrs
        return y

    def X_rows(self, first: int = 0, last: int | None = None) -> pd.DataFrame | None:
        """A copy of X from row `first` to `last`."""
        if self.X is None or self.X_times is None:
            return None
        rows = slice(first, None if last is None else last + 1)
        if self.form != "panel":
            return self.X.iloc[rows].copy()
        places = self.X_places(np.arange(len(self.X_times))[rows])
        return self.X.take(places).set_axis(site_time_index(self.sites, self.X_times[rows]))

    def X_places(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows of the grid lie in X, block by block."""
        assert self.X_times is not None
        return (np.arange(self.n_blocks)[:, None] * len(self.X_times) + rows).ravel()

    def by_site(self, values: np.ndarray) -> np.ndarray:
        """An array with a row for each of X's, as [site, time, ...]."""
        blocks = values.reshape(self.n_blocks, len(values) // self.n_blocks, *values.shape[1:])
        return np.broadcast_to(blocks, (len(self.sites), *blocks.shape[1:]))

    def filled(self) -> Self:
        """With each site's last value carried into its gaps."""
        X = self.X
        if X is not None:
            blocks = np.arange(len(X)) // (len(X) // self.n_blocks)
            X = X.ffill() if self.n_blocks == 1 else X.groupby(blocks).ffill()
        return replace(self, power=pd.DataFrame(self.power.T).ffill().to_numpy().T, X=X)

    def labelled(self, values: np.ndarray) -> pd.Series:
        """Values [site, time] as a result holds them: on time, or whatever the form, on (site, time)."""
        index = self.times
        if self.form != "series":
            index = site_time_index(
                self.sites if self.sites.nlevels > 1 else self.sites.rename("site"), index
            )
        series = pd.Series(values.flatten(), index, name=self.name)
        series.attrs = self.attrs
        return series
