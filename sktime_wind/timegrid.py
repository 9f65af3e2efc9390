"""Time indexes as row numbers on a regular grid, so that an absent stamp is just a gap.

A grid is an origin (any stamp on it) and a step. Both are pandas' own objects, safe to pickle.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

MAX_ROWS = 20_000_000
_COMMON_SHARE = 0.1


def infer_step(index: pd.Index) -> Any:
    """The index's step: a pandas offset, or 1 for integers, which is how sktime counts leads."""
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return 1
    if index.freq is not None:
        return index.freq
    check_unique(index)
    if len(index) < 2:
        raise ValueError("The time step cannot be told from one row. Set the index's freq.")
    if (inferred := pd.DatetimeIndex(index, freq="infer").freq) is not None:
        return inferred
    spacings, counts = np.unique(np.abs(np.diff(_instants(index))), return_counts=True)
    # The shortest common spacing: a stray stamp is rare, and gaps only lengthen spacings.
    step = pd.Timedelta(spacings[counts >= _COMMON_SHARE * counts.max()][0])
    return to_offset(f"{step.days}D" if step == pd.Timedelta(days=step.days) else step)


def check_unique(index: pd.Index) -> None:
    """Refuse a repeated stamp."""
    if not index.is_unique:
        raise ValueError(
            f"The stamp {index[index.duplicated()][0]} occurs more than once. Keep one row per stamp; "
            "if the repeat is a clock change, give the index a time zone."
        )


def positions(index: pd.Index, origin: Any, step: Any) -> np.ndarray:
    """How many steps after `origin` each stamp lies; negative before it."""
    if len(index) == 0:
        return np.empty(0, np.int64)
    _check_same_kind(index, origin)
    if isinstance(index, pd.PeriodIndex):
        rows, remainder = np.divmod(index.asi8 - origin.ordinal, step.n)
    elif not isinstance(index, pd.DatetimeIndex):
        rows, remainder = np.divmod(index.to_numpy(np.int64) - origin, step)
    elif _is_fixed(step) or (isinstance(step, pd.offsets.Day) and origin.tz is None):
        rows, remainder = np.divmod(_instants(index) - origin.asm8, pd.Timedelta(step.nanos).asm8)
    else:
        local = index if origin.tz is None else index.tz_convert(origin.tz)
        before = pd.date_range(origin, min(local.min(), origin), freq=-step)
        after = pd.date_range(origin, max(local.max(), origin), freq=step)
        found = before[:0:-1].append(after).get_indexer(local)
        rows, remainder = found - (len(before) - 1), found < 0
    if (off_grid := remainder.astype(bool)).any():
        raise ValueError(
            f"The stamp {index[off_grid][0]} is off the grid of step {getattr(step, 'freqstr', step)} "
            f"through {origin}. Resample the data to one regular step."
        )
    if rows.max() - rows.min() >= MAX_ROWS:
        raise ValueError(
            f"The stamps from {index.min()} to {index.max()} span more than {MAX_ROWS:,} steps. "
            "Look for a mistyped date."
        )
    return rows.astype(np.int64, copy=False)


def stamps(rows: np.ndarray, origin: Any, step: Any) -> pd.Index:
    """The stamps that lie `rows` steps after `origin`: the inverse of `positions`."""
    rows = np.asarray(rows, np.int64)
    if isinstance(origin, pd.Period):
        return pd.PeriodIndex.from_ordinals(origin.ordinal + rows * step.n, freq=step)
    if not isinstance(origin, pd.Timestamp):
        return pd.Index(origin + rows * step)
    first, last = (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)
    span = pd.date_range(origin + first * step, periods=last - first + 1, freq=step)
    return span if np.array_equal(rows, np.arange(first, last + 1)) else span[rows - first]


def time_of_day(rows: np.ndarray, origin: Any, step: Any) -> np.ndarray:
    """Each row's share of the day, in UTC where there is a zone, since the sun ignores clock changes."""
    if isinstance(origin, pd.Timestamp | pd.Period) and _is_fixed(step):
        day, stamp = (
            pd.Timedelta(days=1).value,
            origin.start_time if isinstance(origin, pd.Period) else origin,
        )
        return (stamp.value % day + rows * step.nanos) % day / day
    return np.full(len(rows), np.nan)


def rows_per_day(step: Any) -> int:
    """How many steps make a day; 0 unless that is a whole number above 1."""
    count, remainder = divmod(pd.Timedelta(days=1).value, step.nanos) if _is_fixed(step) else (0, 0)
    return count if count > 1 and not remainder else 0


def _instants(index: pd.DatetimeIndex) -> np.ndarray:
    return index.asi8.view(f"datetime64[{index.unit}]")


def _is_fixed(step: Any) -> bool:
    # A day is 23 or 25 hours long at a clock change.
    return isinstance(step, pd.offsets.Tick) and not isinstance(step, pd.offsets.Day)


def _kind(stamp: Any) -> str:
    if isinstance(stamp, pd.Timestamp):
        return "dates without a time zone" if stamp.tz is None else "dates with a time zone"
    return f"periods of {stamp.freqstr}" if isinstance(stamp, pd.Period) else "integers"


def _check_same_kind(index: pd.Index, origin: Any) -> None:
    if (given := _kind(index[0])) != (expected := _kind(origin)):
        raise ValueError(f"This index holds {given}, but the series has {expected}. Convert it to match.")
