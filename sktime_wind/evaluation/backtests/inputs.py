"""A backtest's y as a `Panel`, its X on the same rows, and its capacity."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_real
from ...data import stamps
from ...data.frames import check_distinct_columns
from ...data.intake import tidied
from ...data.layout import Layout
from ...data.names import in_order_of_name
from ...data.panel import Panel
from ...data.ranges import is_usual_code
from ...data.roles import Roles
from ...data.sites import Capacity, find_totals, report_unrated
from ...data.triage import report_left_out
from ..capacities import capacity_by_site
from ..indexes import sites_of

_MOST_ROWS_PAST_Y = 10_000


def read_power(y: Any) -> tuple[Any, Panel]:
    """`y` without a hierarchy's totals, which would count each error twice, and its panel."""
    if not isinstance(y, pd.Series | pd.DataFrame):
        raise TypeError(f"y must be a pandas Series or DataFrame, not {type(y).__name__}.")
    attrs, y = y.attrs, _with_a_time_index(y, "y")
    if y.index.nlevels > 1:
        y = Layout(labels=tuple(sites_of(y.index))).power(y)
    elif y.ndim == 2:
        y = y.drop(columns=list(find_totals(y.columns.tolist())))
    power = pd.DataFrame(y)
    if (n_observed := int(power.count().sum())) < 2:
        raise ValueError(f"y has {n_observed} observed values, which is too few.")
    if power.shape[1] > 1:
        if power.index.nlevels > 1 or power.columns.nlevels > 1:
            raise ValueError(
                f"y has {power.shape[1]} columns, and more than one level of labels. Pass one column of "
                "power on (site, time), or a column for each site on time."
            )
        power = Layout(columns=tuple(power.columns)).power(power)
    usable, grid = stamps.for_training(power)
    if len(usable) < len(power):
        y = y[y.index.isin(usable.index if y.index.nlevels > 1 else usable.index.unique(-1))]
    y = y.copy(deep=False)
    y.attrs, blank = attrs, Panel.blank(usable.index, Roles(), grid)
    # By name: a panel would keep a categorical level in the order of its categories.
    sites = tuple(blank.sites[place] for place in in_order_of_name(blank.sites))
    return y, replace(blank, sites=sites).merge(usable, None)


def power_name(y: pd.Series | pd.DataFrame) -> Hashable:
    """The name of y's power; None if its columns are sites."""
    if isinstance(y, pd.Series):
        return y.name
    return y.columns[0] if y.shape[1] == 1 else None


def to_series(panel: Panel, y: pd.Series | pd.DataFrame) -> pd.Series:
    """A panel's power as a result holds it: on time or on (site, time), with y's name and attrs."""
    index = panel.index(panel.rows)
    if index.nlevels == 2:
        index = index.set_names("site", level=0)
    series = pd.Series(panel.power.flatten(), index, name=power_name(y))
    series.attrs = y.attrs
    return series


def drop_late_sites(panel: Panel, first_cutoff: int) -> Panel:
    """The sites that have power to learn from, with a warning that names the others."""
    known = panel.power[:, : first_cutoff + 1]
    stamp = panel.grid.stamp(first_cutoff)
    is_reading = ~np.isnan(known) & ~(panel.is_fleet & is_usual_code(known))
    has_power = is_reading.any(axis=1)
    if not has_power.any():
        raise ValueError(f"y has no value up to the first cutoff, {stamp}. Start later.")
    reason = f"It has no power up to the first cutoff, {stamp}. Start later to include it."
    report_left_out(dict.fromkeys(panel.of_sites(~has_power).sites, reason))
    return panel.of_sites(has_power)


def align_exogenous(X: Any, panel: Panel, y: pd.Series | pd.DataFrame) -> tuple[pd.DataFrame | None, int]:
    """X with y's levels, on the panel's rows and on later ones that may be read; and its own last row.

    It stays a frame, since another library's forecaster may read columns that are not numbers.
    """
    if X is None:
        return None, -1
    if not isinstance(X, pd.Series | pd.DataFrame):
        raise TypeError(f"X must be a pandas DataFrame, not {type(X).__name__}.")
    X = X.to_frame() if isinstance(X, pd.Series) else X
    check_distinct_columns(X)
    X = stamps.on_grid(_with_a_time_index(X, "X", panel.sites), panel.grid, "X")
    given_rows = panel.grid.rows(X.index)
    if X.index.nlevels > 1:
        if X.index.nlevels != y.index.nlevels:
            raise ValueError(
                "X is indexed by sites, in levels that y's index does not have. Give both the same "
                "(site, time) levels, or index X by time alone, to share it between the sites."
            )
        if not set(sites_of(X.index)).intersection(panel.sites):
            raise ValueError(f"X has no rows for the site {panel.sites[0]!r}, nor for any other of y.")
    if not ((given_rows >= 0) & (given_rows <= panel.last_row)).any():
        raise ValueError(f"X has no row from {panel.times[0]} to {panel.times[-1]}, the span of y.")
    rows = np.arange(1 + np.clip(given_rows.max(), panel.last_row, panel.last_row + _MOST_ROWS_PAST_Y))
    index = panel.index(rows) if y.index.nlevels > 1 else panel.grid.stamps(rows).rename(y.index.name)
    X = X.reindex(index if X.index.nlevels > 1 else index.get_level_values(-1))
    return X.set_axis(index), int(given_rows.max())


def choose_capacity(capacity: Any, panel: Panel, y: Any, X: pd.DataFrame | None) -> Capacity:
    """`capacity`, or else y's own, checked: a number, a column of X or a dict of the panel's sites."""
    source = "capacity"
    if capacity is None:
        capacity, source = y.attrs.get("capacity"), 'y.attrs["capacity"]'
        # One site cut from a fleet still has the fleet's attrs, but no longer its own name.
        if not panel.is_fleet and isinstance(capacity, Mapping):
            capacity = capacity.get(power_name(y))
    if isinstance(capacity, str):
        if X is None or capacity not in X.columns:
            raise ValueError(f"capacity names {capacity!r}, which is not a column of X.")
    elif panel.is_fleet and isinstance(capacity, Mapping | pd.Series):
        capacity = capacity_by_site(capacity, panel.sites, source)
        report_unrated(capacity, panel.sites)
    elif capacity is not None:
        check_real("capacity", capacity, 0, strict=True)
    return capacity


def _with_a_time_index(data: Any, name: str, known: Sequence[Hashable] = ()) -> Any:
    data = tidied(data, name, known)
    times = data.index.get_level_values(-1)
    if not (isinstance(times, pd.DatetimeIndex | pd.PeriodIndex) or times.dtype.kind in "iu"):
        where = " Put time in the last level." if data.index.nlevels > 1 else ""
        raise TypeError(f"{name} must be indexed by dates, periods or integers, not {times.dtype}.{where}")
    return data
