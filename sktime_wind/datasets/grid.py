"""Rows at their instants as a frame on one regular grid."""

from datetime import tzinfo

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..data.timegrid import MAX_ROWS, infer_spacing, sorted_unique
from .spelling import DAY, MINUTE
from .table import Column

MAX_GAP_CELLS = 100_000_000
_LONE_GAP = 180 * DAY
_JITTER = 0.1


def build_grid(
    times: np.ndarray, zone: tzinfo | None, step: int | None, stamps: Column, n_sites: int, n_columns: int
) -> tuple[pd.DatetimeIndex, np.ndarray]:
    """The regular index that holds `times`, and each row's position on it. `step` is in microseconds."""
    distinct = sorted_unique(times)
    on_wall = False
    if zone is not None and (step or np.diff(distinct).min(initial=DAY)) > 2 * 60 * MINUTE:
        # Steps of several hours or days may follow the wall clock, where days differ in length.
        wall = (
            pd.to_datetime(times, unit="us", utc=True).tz_convert(zone).tz_localize(None).as_unit("us").asi8
        )
        if on_wall := np.ptp(wall % DAY) == 0 and (step or DAY) % DAY == 0:
            times, distinct = wall, sorted_unique(wall)

    freq: pd.DateOffset
    if step is None and (on_wall or zone is None) and _are_month_starts(distinct):
        months = times.view("M8[us]").astype("M8[M]").view(np.int64)
        positions, freq = months - months.min(), to_offset("MS")
    else:
        if step is None:
            _refuse_lone_stamps(times, distinct, stamps)
            step = _step_of_every_row(times, distinct, stamps)
        else:
            times = _snap(times, step, stamps)
        positions, freq = (times - times.min()) // step, _as_offset(step, on_wall or zone is None)

    n_rows = (int(positions.max()) + 1) * n_sites
    if n_rows > MAX_ROWS or (n_rows - len(times)) * n_columns > MAX_GAP_CELLS:
        farthest = int(np.abs(times - np.median(times)).argmax())
        raise ValueError(
            f"{stamps.quote(farthest)}, so a grid of step {freq.freqstr} would have {n_rows:,} rows, for "
            f"{len(times):,} in the file. The limit is {MAX_ROWS:,} rows and {MAX_GAP_CELLS:,} empty cells. "
            "Look for a mistyped date, or split the file."
        )
    start = pd.Timestamp(times.min().astype("M8[us]").item())
    if zone is not None:
        start = start.tz_localize(zone) if on_wall else start.tz_localize("UTC").tz_convert(zone)
    return pd.date_range(start, periods=n_rows // n_sites, freq=freq, name="time"), positions


def _as_offset(step: int, calendar_days: bool = True) -> pd.DateOffset:
    if step % DAY == 0:
        return to_offset(f"{step // DAY}D" if calendar_days else f"{step // DAY * 24}h")
    return to_offset(pd.Timedelta(microseconds=step))


def _are_month_starts(distinct: np.ndarray) -> bool:
    if len(distinct) < 3 or (distinct % DAY).any():
        return False
    dates = distinct.view("M8[us]")
    return bool((dates == dates.astype("M8[M]")).all())


def _refuse_lone_stamps(times: np.ndarray, distinct: np.ndarray, stamps: Column) -> None:
    """A few stamps that lie far from all the others are most likely mistyped."""
    if len(distinct) < 3:
        return
    few = max(np.count_nonzero(stamps.rows == stamps.rows[0]), len(distinct) // 100)  # At least one row's.
    gaps = np.diff(distinct)
    long = np.flatnonzero(gaps > max(_LONE_GAP, 10 * np.median(gaps)))
    for gap in long[np.argsort(-gaps[long])]:
        before, after = gap + 1, len(gaps) - gap
        if min(before, after) <= few:
            lone = times <= distinct[gap] if before <= few else times > distinct[gap]
            raise ValueError(
                f"{stamps.quote(lone)}, which lies {gaps[gap] // DAY:,} days from the rest. Correct it if it "
                f"is mistyped. If it is right, pass the step as freq=, within the limit of {MAX_ROWS:,} rows."
            )


def _step_of_every_row(times: np.ndarray, distinct: np.ndarray, stamps: Column) -> int:
    if len(distinct) < 2:
        raise ValueError(f"{stamps.quote(0)}, the file's only stamp. Pass the step, such as freq='15min'.")
    step = int(infer_spacing(distinct.view("M8[us]")).astype(np.int64))
    spacings = np.diff(distinct)
    if not (spacings % step).any():
        return step
    raise ValueError(
        f"{stamps.quote(_off_grid(times, step))}, which is off the grid of the other rows, whose step is "
        f"{_as_offset(step).freqstr}. Pass the step as freq=: it takes in stamps up to a tenth of a step "
        f"off, and freq='{_as_offset(int(np.gcd.reduce(spacings))).freqstr}' holds every stamp as written."
    )


def _off_grid(times: np.ndarray, step: int) -> np.ndarray:
    phases, counts = np.unique(times % step, return_counts=True)
    return times % step != phases[counts.argmax()]


def _snap(times: np.ndarray, step: int, stamps: Column) -> np.ndarray:
    """Move the stamps of a logger that runs a little early or late onto the grid."""
    if not _off_grid(times, step).any():
        return times
    snapped = (times + step // 2) // step * step
    if (far := np.abs(times - snapped) > _JITTER * step).any():
        raise ValueError(
            f"{stamps.quote(far)}, which is off the grid of freq='{_as_offset(step).freqstr}'. "
            "Pass the file's own step, and resample the result."
        )
    return snapped
