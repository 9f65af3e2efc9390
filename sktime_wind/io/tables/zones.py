"""Wall-clock times as instants: UTC offsets, zone abbreviations and clock changes."""

from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .options import ReadOptions, as_zone
from .stamps import NO_OFFSET, Stamps, abbreviations, hour_ending_hint
from .table import describe_cell, refuse
from .time_formats import DAY, HOUR, SECOND

SKIPPED = np.iinfo(np.int64).min  # NaT, for an empty row in spring's skipped hour.

_ZONES = ["UTC", "Europe/Brussels", "Europe/Helsinki", "Europe/Lisbon", "Europe/London", "Australia/Sydney"]
_ZONES += ["America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"]
_NEAR = 6 * HOUR


def to_instants(
    stamps: Stamps, options: ReadOptions, series: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, tzinfo | None]:
    """Microseconds since 1970, in UTC unless there is no zone, and the zone to show them in.

    `series` and `values` (column by row) tell repeated stamps apart.
    """
    cells, wall, tz = stamps.cells, stamps.wall, options.tz
    is_local = stamps.offset == NO_OFFSET
    local, names = _zone_of_stamps(stamps, tz)
    zone = tz or local or UTC
    if not is_local.any():
        return wall - stamps.offset, zone
    if local is None:
        refuse(cells, is_local & ~is_local.all(), "with no UTC offset, though other rows have one. Pass tz=.")
        return wall, None

    passes = [localize(wall, local, in_summer, "NaT") for in_summer in (True, False)]
    early, late = np.minimum(*passes), np.maximum(*passes)
    skipped = is_local & (early == SKIPPED)
    filled = skipped & (~np.isnan(values).all(axis=0) | skipped.all())
    remedy = "If the file's clock ignores summer time, pass its fixed offset, such as tz='+01:00'."
    remedy += hour_ending_hint(cells)
    refuse(cells, filled, f"a time that clocks in {local} skip in spring. {remedy}")
    times = np.where(is_local, early, wall - np.where(is_local, 0, stamps.offset))
    ambiguous, offsets = is_local & (early != late), _offsets(local)
    standard = min(offsets, key=offsets.__getitem__)
    summer = max(offsets, key=offsets.__getitem__)
    if summer in names and summer != standard:
        for name, offset in offsets.items():
            marked = is_local & ~skipped & (stamps.zone_labels == name)
            times = np.where(marked, wall - offset, times)
            ambiguous = ambiguous & ~marked
            refuse(cells, marked & (times != early) & (times != late), f"but {name} is not in force then.")
    elif names and local is not tz:
        # Some operators write CET all year for a clock that changes, and others for one that does not.
        fixed = f"{offsets[standard] // HOUR:+03}:00"
        remedy = f"Pass tz='{local}' if the clock follows summer time, or tz='{fixed}' if not."
        in_summer = is_local & ~skipped & (wall - times > offsets[standard])
        refuse(cells, in_summer, f"marked {standard} when {summer} is in force. {remedy}")
    days = wall // DAY
    autumn = np.flatnonzero(np.isin(days, days[ambiguous]))
    for _, day in pd.Series(autumn).groupby([series[autumn], days[autumn]]):
        if (group := day[ambiguous[day]].to_numpy()).size:
            near = day[abs(wall[day] - wall[group[0]]) <= _NEAR].to_numpy()
            is_late = _is_second_pass(stamps, values, group, near, options.repeated_hour)
            times[group] = np.where(is_late, late[group], early[group])
    return times, zone


def to_index(times: np.ndarray, zone: tzinfo | None) -> pd.DatetimeIndex:
    """The result of `to_instants` as an index."""
    index = pd.DatetimeIndex(times.view("M8[us]"))
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def localize(wall: np.ndarray, zone: tzinfo, in_summer: bool, skipped: str) -> np.ndarray:
    """The instants at which a zone's clocks show `wall`."""
    index = pd.DatetimeIndex(wall.view("M8[us]"))
    return index.tz_localize(zone, ambiguous=np.full(len(wall), in_summer), nonexistent=skipped).asi8


def _offsets(zone: tzinfo) -> dict[str, int]:
    """A zone's abbreviations, and their offsets from UTC."""
    seasons = (pd.Timestamp(2024, month, 15).tz_localize(zone) for month in (1, 7))
    return {time.tzname(): int(time.utcoffset().total_seconds()) * SECOND for time in seasons}


def _zone_of_stamps(stamps: Stamps, tz: tzinfo | None) -> tuple[tzinfo | None, set[str]]:
    """The zone of the file's clock, and the abbreviations that it is given."""
    names = stamps.zone_names
    stated = stamps.header_zone
    cells = stamps.cells
    is_local = stamps.offset == NO_OFFSET
    if not names and " and " in stated:
        is_unclear = is_local & (tz is not None or len(cells.index.levels[0]) > 1)
        refuse(cells, is_unclear, f"whose zone is given as {stated}. Read each file alone, and without tz=.")
    elif not names and (stated.startswith("UTC") or stated != stated.upper()):
        return as_zone(stated), names
    elif not names and stated and is_local.any():
        names = abbreviations(stated)
    if not names or (tz is not None and names <= _offsets(tz).keys()):
        return tz, names
    # China, Cuba and the central United States all write CST.
    candidates = [] if names == {"CST"} else map(ZoneInfo, _ZONES)
    zone = next((zone for zone in candidates if names <= _offsets(zone).keys()), None)
    if zone is None and (tz is not None or len(names) > 1):
        raise ValueError(f"The stamps are marked {' and '.join(sorted(names))}. Pass such a zone as tz=.")
    # With CET alone, tz='+01:00' says that the clock does not change.
    offsets = {_offsets(zone)[name] for name in names} if zone else set()
    return (tz if tz and offsets == set(_offsets(tz).values()) else zone), names


def _is_second_pass(
    stamps: Stamps, values: np.ndarray, group: np.ndarray, near: np.ndarray, repeated_hour: str | None
) -> np.ndarray:
    """Which rows of one repeated hour come after the clocks went back. `near` adds the rows around it."""
    steps = np.diff(pd.unique(stamps.wall[np.where(np.isin(near, group), group[0], near)]))
    ascends = (steps > 0).all()
    is_sorted = ascends or (steps < 0).all()
    order = slice(None, None, -1 if is_sorted and not ascends else 1)
    rows = group[order]
    wall = stamps.wall[rows]
    turns = np.flatnonzero(np.diff(wall) < 0)
    if is_sorted and len(turns) == 1:
        return (np.arange(len(rows)) > turns[0])[order]

    copies = min(np.unique(stamps.wall[np.setdiff1d(near, group)], return_counts=True)[1], default=1)
    late = np.zeros(len(rows), bool)
    for stamp in pd.unique(wall):
        same = np.flatnonzero(wall == stamp)
        cells = values[:, rows[same]]
        differs = ~((cells == cells[:, :1]) | (np.isnan(cells) & np.isnan(cells[:, :1]))).all(axis=0)
        if not differs.any() and (len(same) > copies or np.isnan(cells).all()):
            late[same[1:]] = True
        elif differs.any() and is_sorted:
            late[same] = differs
        elif repeated_hour is not None:
            late[same] = differs ^ (repeated_hour == "winter")
        else:
            cause = "the rows are not in time order" if differs.any() else "the file has it only once"
            raise ValueError(
                f"{describe_cell(stamps.cells, rows[same[0]])}, a time that clocks pass twice in autumn, and "
                f"{cause}. Pass repeated_hour='summer' or 'winter' to say which this row means."
            )
    return late[order]
