"""A backtest's arguments, checked and laid on one regular grid."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_horizon_size, check_integer, check_real, name_list
from ..data.frames import check_distinct_columns, check_unique
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.timegrid import TimeGrid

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


def regular_series(y: Any) -> pd.Series:
    """`y` as floats with a row for every step, NaN where a stamp was absent."""
    if not isinstance(y, pd.Series | pd.DataFrame):
        raise TypeError(f"y must be a pandas Series, not {type(y).__name__}.")
    if isinstance(y.index, pd.MultiIndex):
        raise ValueError(
            "y is a panel, and sites of different sizes do not pool into one score. Pass one site at a "
            "time: y.loc[site] and X.loc[site] for each site in y.index.unique(0)."
        )
    if isinstance(y, pd.DataFrame):
        if y.shape[1] != 1:
            raise ValueError(f"y has {y.shape[1]} columns. Pass one at a time: y[column].")
        y = y.iloc[:, 0]
    if y.count() < 2:
        raise ValueError(f"y has {y.count()} observed values, which is too few.")
    _check_index("y", y.index)
    panel = Panel.from_frames(y.sort_index().to_frame(), None, Roles())
    series = pd.Series(panel.power[0].copy(), panel.index(panel.rows), name=y.name)
    series.attrs = y.attrs
    return series


def aligned_frame(X: Any, index: pd.Index) -> pd.DataFrame | None:
    """`X` on the rows of a regular index, and on those after it whose weather the last forecasts may read."""
    if X is None:
        return None
    if not isinstance(X, pd.Series | pd.DataFrame):
        raise TypeError(f"X must be a pandas DataFrame, not {type(X).__name__}.")
    X = X.to_frame() if isinstance(X, pd.Series) else X
    _check_index("X", X.index)
    check_distinct_columns(X)
    rows = rows_of(X.index, index)
    if not ((rows >= 0) & (rows < len(index))).any():
        raise ValueError(f"X has no row from {index[0]} to {index[-1]}, the span of y.")
    n_rows = int(np.clip(rows.max() + 1, len(index), len(index) + _MOST_ROWS_PAST_Y))
    longer = TimeGrid.infer(index).stamps(np.arange(n_rows)).rename(index.name)
    return X.set_axis(rows).reindex(range(n_rows)).set_axis(longer)


def rows_of(stamps: Any, index: pd.Index) -> np.ndarray:
    """Where stamps fall on the grid of a regular index, even outside it."""
    return TimeGrid.infer(index).rows(pd.Index(stamps))


def first_cutoff(start: Any, given: pd.Index, index: pd.Index) -> int:
    """The row before `start`, which is a stamp, or a fraction of the rows `given`."""
    if isinstance(start, Real) and not isinstance(start, Integral):
        check_real("start", start, 0, 1, strict=True)
        stamp = given.sort_values()[int(float(start) * len(given))]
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
    if not (isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.dtype.kind in "iu"):
        raise TypeError(f"{name} must be indexed by dates, periods or integers, not {index.dtype}.")
    if index.hasnans:
        raise ValueError(f"{name} has a row with no stamp. Drop it.")
    check_unique(index)
