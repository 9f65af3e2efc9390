"""A backtest's arguments, checked and laid on one regular grid."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_horizon_size, check_integer, check_real, name_list
from ..data.frames import check_distinct_columns, check_unique
from ..data.layout import Layout
from ..data.limits import is_usual_code
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import find_totals
from ..data.timegrid import TimeGrid
from .regular_fleet import RegularFleet
from .site_index import name_sites, number_sites, site_time_index, times_of

_MOST_ROWS_PAST_Y = 10_000


def check_leads(fh: Any) -> np.ndarray:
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


def check_alpha(alpha: Any) -> list[float] | None:
    """Quantile levels in rising order, or None where none is asked for."""
    levels = name_list("alpha", [alpha] if isinstance(alpha, Real) else alpha)
    for level in levels:
        check_real("alpha", level, 0, 1, strict=True)
    return sorted({float(level) for level in levels}) or None


def regular_fleet(y: Any) -> RegularFleet:
    """`y` as floats with a row for every site and step, NaN where a stamp was absent."""
    if not isinstance(y, pd.Series | pd.DataFrame):
        raise TypeError(f"y must be a pandas Series or DataFrame, not {type(y).__name__}.")
    _check_index("y", y.index)
    frame = _without_totals(pd.DataFrame(y))
    if (n_observed := int(frame.count().sum())) < 2:
        raise ValueError(f"y has {n_observed} observed values, which is too few.")
    if frame.shape[1] > 1:
        return _wide_fleet(frame, y.attrs)
    name = y.name if isinstance(y, pd.Series) else y.columns[0]
    is_series = frame.index.nlevels == 1
    panel = Panel.from_frames(frame.sort_index() if is_series else frame, None, Roles())
    times = panel.grid.stamps(panel.rows).rename(frame.index.names[-1])
    if is_series:
        return RegularFleet("series", pd.Index([None]), times, panel.power, name, y.attrs)
    # Not the panel's order, which for a categorical level is that of its categories.
    sites = pd.Index(panel.sites).sort_values().set_names(frame.index.names[:-1])
    first_rows = np.full(len(sites), len(times))
    np.minimum.at(first_rows, _site_places(frame.index, sites), panel.grid.rows(frame.index))
    power = panel.power[pd.Index(panel.sites).get_indexer(sites)]
    return RegularFleet("panel", sites, times, power, name, y.attrs, first_rows)


def without_late_sites(fleet: RegularFleet, first_cutoff: int) -> RegularFleet:
    """The sites that there is something to learn from, with a warning that names the others."""
    known, stamp = fleet.power[:, : first_cutoff + 1], fleet.times[first_cutoff]
    is_reading = ~np.isnan(known) & (fleet.form == "series" or ~is_usual_code(known))
    has_power = is_reading.any(axis=1)
    if not has_power.any():
        raise ValueError(f"y has no value up to the first cutoff, {stamp}. Start later.")
    if has_power.all():
        return fleet
    warnings.warn(
        f"Sites with no power up to the first cutoff, {stamp}, are left out of the backtest: "
        f"{name_sites(fleet.sites[~has_power])}. Start later to include them.",
        stacklevel=3,
    )
    return fleet.only(has_power)


def with_aligned(fleet: RegularFleet, X: Any) -> RegularFleet:
    """The fleet with `X` on its rows, and on those after them whose weather the last forecasts may read."""
    if X is None:
        return fleet
    if not isinstance(X, pd.Series | pd.DataFrame):
        raise TypeError(f"X must be a pandas DataFrame, not {type(X).__name__}.")
    X = X.to_frame() if isinstance(X, pd.Series) else X
    _check_index("X", X.index)
    check_distinct_columns(X)
    times, grid = fleet.times, TimeGrid.infer(fleet.times)
    rows, blocks = grid.rows(X.index), _blocks_of(X.index, fleet)
    is_in_span = (rows >= 0) & (rows < len(times))
    if not is_in_span.any():
        raise ValueError(f"X has no row from {times[0]} to {times[-1]}, the span of y.")
    n_rows = int(np.clip(rows.max() + 1, len(times), len(times) + _MOST_ROWS_PAST_Y))
    longer = grid.stamps(np.arange(n_rows)).rename(times.name)
    inside = (rows >= 0) & (rows < n_rows) & (blocks >= 0)
    places = np.arange(fleet.n_blocks * n_rows)
    X = (
        X[inside]
        .set_axis((blocks * n_rows + rows)[inside])
        .reindex(places if X.index.nlevels > 1 else places % n_rows)
    )
    index = site_time_index(fleet.sites, longer) if fleet.form == "panel" else longer
    return replace(fleet, X=X.set_axis(index), X_times=longer)


def _wide_fleet(frame: pd.DataFrame, attrs: dict[Any, Any]) -> RegularFleet:
    if frame.index.nlevels > 1 or frame.columns.nlevels > 1:
        raise ValueError(
            f"y has {frame.shape[1]} columns, and more than one level of labels. Pass one column of power "
            "on (site, time), or a column for each site on time."
        )
    check_distinct_columns(frame, "y")
    sites = pd.Index(frame.columns.tolist()).sort_values()
    panel = Panel.from_frames(None, frame.sort_index(), Roles(measured=tuple(sites), has_power=False))
    return RegularFleet("wide", sites, panel.index(panel.rows), panel.values[0].T, attrs=attrs)


def _without_totals(frame: pd.DataFrame) -> pd.DataFrame:
    """A total would be scored as one more site, and count its sites' errors twice."""
    if frame.index.nlevels == 1:
        return frame.drop(columns=list(find_totals(frame.columns.tolist())))
    return Layout(labels=tuple(number_sites(frame.index)[1])).power(frame)


def _blocks_of(index: pd.Index, fleet: RegularFleet) -> np.ndarray:
    """The block that each row of X belongs to; -1 for a site that y lacks."""
    if index.nlevels == 1:
        return np.zeros(len(index), int)
    if fleet.form != "panel" or index.nlevels != fleet.sites.nlevels + 1:
        raise ValueError(
            "X is indexed by sites, in levels that y's index does not have. Give both the same "
            "(site, time) levels, or index X by time alone, to share it between the sites."
        )
    places = _site_places(index, fleet.sites)
    if len(absent := fleet.sites.delete(np.unique(places[places >= 0]))):
        raise ValueError(f"X has no rows for the site {absent.tolist()[0]!r}. Pass some, as NaN if need be.")
    return places


def _site_places(index: pd.Index, sites: pd.Index) -> np.ndarray:
    numbers, labels = number_sites(index)
    return sites.get_indexer(labels)[numbers]


def rows_of(stamps: Any, index: pd.Index) -> np.ndarray:
    """Where stamps fall on the grid of a regular index, even outside it."""
    return TimeGrid.infer(index).rows(pd.Index(stamps))


def first_cutoff(start: Any, given: pd.Index, index: pd.Index) -> int:
    """The row before `start`, which is a stamp, or a fraction of the stamps `given`."""
    if isinstance(start, Real) and not isinstance(start, Integral):
        check_real("start", start, 0, 1, strict=True)
        stamps = times_of(given)
        stamp = stamps[int(float(start) * len(stamps))]
    else:
        stamp = _as_stamp(start, index)
    row = int(index.searchsorted(stamp)) - 1
    if row < 0:
        raise ValueError(f"start={start!r} leaves no history: y begins at {index[0]}. Start later.")
    return row


def _as_stamp(start: Any, index: pd.Index) -> Any:
    dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    problem = f"start must be a fraction such as 0.8, or a stamp such as {index[-1]}, not {start!r}."
    if isinstance(start, bool) or dated == isinstance(start, Integral):
        raise TypeError(problem)
    if not dated:
        return start
    try:
        if isinstance(index, pd.PeriodIndex):
            return pd.Period(start, index.freq)
        stamp = pd.Timestamp(start)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if stamp is pd.NaT:
        raise ValueError(problem)
    if stamp.tz is not None and index.tz is None:
        raise ValueError(f"start={start!r} has a time zone, and y's index has none. Drop it.")
    return stamp.tz_localize(index.tz) if stamp.tz is None else stamp


def _check_index(name: str, index: pd.Index) -> None:
    times = index.get_level_values(-1)
    if not (isinstance(times, pd.DatetimeIndex | pd.PeriodIndex) or times.dtype.kind in "iu"):
        where = " Put time in the last level." if index.nlevels > 1 else ""
        raise TypeError(f"{name} must be indexed by dates, periods or integers, not {times.dtype}.{where}")
    if times.hasnans:
        raise ValueError(f"{name} has a row with no stamp. Drop it.")
    if index.nlevels > 1 and any((codes < 0).any() for codes in index.codes):
        raise ValueError(f"{name} has a row with no site. Drop it.")
    check_unique(index)
