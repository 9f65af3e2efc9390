"""The regular grid that holds a table's rows. Times and steps are in microseconds."""

from datetime import tzinfo

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ...data.timegrid import MAX_ROWS, infer_spacing, sorted_unique
from .table import describe_cell, refuse
from .time_formats import DAY, HOUR, MINUTE
from .zones import SKIPPED, to_index

MAX_GAP_CELLS = 100_000_000
_SUSPECT_GAP = 180 * DAY
_JITTER = 0.1


def build_grid(
    times: np.ndarray,
    zone: tzinfo | None,
    sites: np.ndarray,
    stamps: pd.Series,
    step: int | None,
    off_grid: str | None,
    n_columns: int,
) -> tuple[pd.DatetimeIndex, np.ndarray]:
    """The index that holds `times`, and each row's slot among those of all sites, or -1 if it is left out."""
    kept = times != SKIPPED
    times = np.where(kept, times, times[kept.argmax()])
    unique, is_local = sorted_unique(times), zone is None
    if zone is not None and (step or np.diff(unique).min(initial=DAY)) > 2 * HOUR:
        # Steps of several hours or days may follow the wall clock, where days differ in length.
        wall = to_index(times, zone).tz_localize(None).asi8
        if is_local := np.ptp(wall % DAY) == 0 and (step or DAY) % DAY == 0:
            times, unique = wall, sorted_unique(wall)

    dates = unique.view("M8[us]")
    if step is None and is_local and len(dates) > 2 and (dates == dates.astype("M8[M]")).all():
        positions = times.view("M8[us]").astype("M8[M]").view(np.int64)
        freq = to_offset("MS")
    else:
        tolerance = _JITTER * (step or 0)
        step = step or _infer_step(times, unique, stamps)
        if (np.diff(unique) % step).any():
            times, on_grid = _snap(times, sites, stamps, step, tolerance, off_grid)
            kept &= on_grid
        positions, freq = times // step, _as_offset(step, is_local)

    positions = positions - positions[kept].min()
    n_sites = int(sites.max()) + 1
    length = int(positions[kept].max()) + 1
    n_rows = length * n_sites
    if n_rows > MAX_ROWS or (n_rows - len(times)) * n_columns > MAX_GAP_CELLS:
        outlier = describe_cell(stamps, np.abs(times - np.median(times)).argmax())
        raise ValueError(
            f"{outlier}, so a grid of step {freq.freqstr} would have {n_rows:,} rows. The limit is "
            f"{MAX_ROWS:,} rows and {MAX_GAP_CELLS:,} empty cells. Look for a mistyped date, or "
            "split the file."
        )
    start = pd.Timestamp(times[kept].min().astype("M8[us]").item())
    start = start.tz_localize(zone) if is_local else start.tz_localize("UTC").tz_convert(zone)
    index = pd.date_range(start, periods=length, freq=freq, name="time")
    return index, np.where(kept, sites * length + positions, -1)


def _as_offset(step: int, calendar_days: bool = True) -> pd.DateOffset:
    if step % DAY == 0:
        return to_offset(f"{step // DAY}D" if calendar_days else f"{step // HOUR}h")
    return to_offset(pd.Timedelta(microseconds=step))


def _infer_step(times: np.ndarray, unique: np.ndarray, stamps: pd.Series) -> int:
    if len(unique) < 2:
        remedy = "Pass the step, such as freq='15min'."
        raise ValueError(f"{describe_cell(stamps)}, the file's only stamp. {remedy}")
    # A few stamps that lie far from all the others are most likely mistyped.
    gaps = np.diff(unique)
    stamps_per_line = stamps.index[:2000].isin(stamps.index[:1]).sum()
    few = max(stamps_per_line, len(unique) // 100)
    long = np.flatnonzero(gaps > max(_SUSPECT_GAP, 10 * np.median(gaps)))
    for gap in long[np.argsort(-gaps[long])]:
        before, after = gap + 1, len(gaps) - gap
        stray = np.where(times <= unique[gap], before, after) <= few
        refuse(stamps, stray, f"{gaps[gap] // DAY:,} days from the rest. If it is not mistyped, pass freq=.")
    return int(infer_spacing(unique.view("M8[us]")).astype(np.int64))


def _snap(
    times: np.ndarray, sites: np.ndarray, stamps: pd.Series, step: int, tolerance: float, off_grid: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Move the stamps of a logger that runs a little early or late onto the grid, and say which to keep."""
    phases, counts = np.unique(times % step, return_counts=True)
    phase = phases[counts.argmax()]
    if tolerance and (phase % MINUTE or counts.max() <= len(times) / 2):
        phase = 0
    snapped = (times - phase + step // 2) // step * step + phase
    slots = snapped // step * (sites.max() + 1) + sites
    exact, far = times == snapped, np.abs(times - snapped) > tolerance
    if far.all() or (far.any() and off_grid is None):
        nominal = max(round(step / MINUTE), 1) * MINUTE  # The step of a logger that is some seconds off.
        is_jitter = ((times + _JITTER * nominal) % nominal <= 2 * _JITTER * nominal).all()
        fitting = nominal if is_jitter else int(np.gcd.reduce(times - times[0]))
        raise ValueError(
            f"{describe_cell(stamps, far.argmax())}, which is off the grid of step "
            f"{_as_offset(step).freqstr}. Pass off_grid='drop' to leave such rows out. Or pass freq=, which "
            "takes in stamps up to a tenth of a step off: "
            f"freq='{_as_offset(fitting).freqstr}' holds them all."
        )
    return snapped, exact | (~far & ~(np.isin(slots, slots[exact]) & (off_grid == "drop")))
