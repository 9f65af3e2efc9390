"""Wall-clock times as instants: UTC offsets, zone abbreviations and clock changes."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .spelling import DAY, HOUR, MINUTE
from .stamps import NO_OFFSET, Stamps

_ZONES = (
    "Europe/Brussels",
    "Europe/Helsinki",
    "Europe/Lisbon",
    "Europe/London",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "Australia/Sydney",
)
_TRANSLATED = {"MEZ": "CET", "MESZ": "CEST", "Z": "UTC"}
_HEADING_UTC = re.compile(r"(?:(?<![a-z])(?:utc|gmt)|UTC|GMT)(?:\s*([-+])(\d\d?):?(\d\d)?)?(?![a-z]|/BST)")
_HEADING_NAME = re.compile(r"\b(?:(?i:CES?T|MES?Z)|[EW]ES?T|GMT/BST)(?:/[A-Za-z]{3,4})?\b")
_NAT = np.iinfo(np.int64).min
_NEAR = 6 * HOUR


@dataclass
class Instants:
    """Microseconds since 1970, in UTC where there is a zone and on the wall clock where there is none."""

    times: np.ndarray
    zone: tzinfo | None
    exists: np.ndarray  # False for empty rows that only hold the place of the hour skipped in spring.


def to_instants(
    stamps: Stamps, tz: tzinfo | None, sites: np.ndarray, values: np.ndarray, repeated_hour: str | None
) -> Instants:
    """Place the stamps in time. `sites` and `values` (column by row) tell repeated stamps apart."""
    offset, labels = _stated_zones(stamps)
    local = _local_zone(stamps, labels, tz)
    on_wall = offset == NO_OFFSET
    everywhere = np.ones(len(offset), bool)
    if not on_wall.any():
        return Instants(stamps.wall - offset, tz or UTC, everywhere)
    if local is None:
        if not on_wall.all():
            raise ValueError(
                f"{stamps.column.quote(on_wall)}, with no UTC offset, though other rows have one. "
                "Pass tz= to say which zone it is in."
            )
        return Instants(stamps.wall, None, everywhere)

    early, late = (_localize(stamps.wall, local, first) for first in (True, False))
    early, late = np.minimum(early, late), np.maximum(early, late)
    skipped = on_wall & (early == _NAT)
    filled = np.flatnonzero(skipped)[~np.isnan(values[:, skipped]).all(axis=0) | skipped.all()]
    if filled.size:
        raise ValueError(
            f"{stamps.column.quote(filled[0])}, a time that clocks in {local} skip in spring. If the "
            "file's clock ignores summer time, pass its fixed offset, such as tz='+01:00' or tz='UTC'."
        )
    is_late = np.zeros(len(offset), bool)
    undecided = on_wall & (early != late)
    standard, summer = _names(local)
    if summer in labels:
        is_late[labels.get(standard, [])] = True
        undecided[labels.get(standard, [])] = undecided[labels[summer]] = False
    for group, near in _repeated_hours(stamps.wall, sites, undecided):
        is_late[group] = _second_pass(stamps, values, group, near, repeated_hour)
    times = np.where(on_wall, np.where(is_late, late, early), stamps.wall - np.where(on_wall, 0, offset))
    if labels and standard != summer:
        in_summer = stamps.wall - times > _standard_offset(local) // timedelta(microseconds=1)
        _check_labels(stamps, labels, local, on_wall & ~skipped, in_summer, chosen=local is tz)
    return Instants(times, tz or local, ~skipped)


def _stated_zones(stamps: Stamps) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's offset from UTC, and the abbreviations of local zones, from the cells and the heading."""
    offset, heading = stamps.offset.copy(), stamps.column.heading
    stated = dict(stamps.labels)
    if not stated and (in_heading := _HEADING_NAME.search(heading.replace("_", " "))):
        stated[in_heading[0].upper()] = np.empty(0, np.intp)
    labels: dict[str, np.ndarray] = {}
    for label, positions in stated.items():
        names = [_TRANSLATED.get(name, name) for name in label.split("/")]
        for name in names:
            known = labels.get(name, positions[:0])
            labels[name] = np.append(known, positions) if len(names) == 1 else known
    for name in ("UTC",) if "BST" in labels else ("UTC", "GMT"):
        if name in labels:
            positions = labels.pop(name)
            offset[positions if len(positions) else offset == NO_OFFSET] = 0
    if not labels and (utc := _HEADING_UTC.search(heading)):
        sign, hours, minutes = utc.groups("0")
        offset[offset == NO_OFFSET] = (int(hours) * HOUR + int(minutes) * MINUTE) * (-1 if sign == "-" else 1)
    return offset, labels


def _seasons(zone: tzinfo) -> list[pd.Timestamp]:
    """A time in the zone's winter, and one in its summer."""
    halves = (pd.Timestamp(datetime(2024, month, 15), tz=zone) for month in (1, 7))
    return sorted(halves, key=pd.Timestamp.utcoffset)


def _names(zone: tzinfo) -> list[str]:
    return [season.tzname() for season in _seasons(zone)]


def _standard_offset(zone: tzinfo) -> timedelta:
    return _seasons(zone)[0].utcoffset()


def _local_zone(stamps: Stamps, labels: dict[str, np.ndarray], tz: tzinfo | None) -> tzinfo | None:
    """The zone whose wall clock the stamps show."""
    if not labels or (tz is not None and labels.keys() <= set(_names(tz))):
        return tz
    # China, Cuba and the central United States all write CST.
    candidates = [] if labels.keys() == {"CST"} else map(ZoneInfo, _ZONES)
    zone = next((zone for zone in candidates if labels.keys() <= set(_names(zone))), None)
    if zone is None:
        if tz is None and len(labels) == 1:
            return None
        raise ValueError(
            f"{stamps.column.quote(0)}, and the stamps are marked {' and '.join(labels)}. "
            "Pass as tz= a zone that goes by those names, or write UTC offsets in the file."
        )
    only_standard = labels.keys() == {_names(zone)[0]}
    return tz if tz and only_standard and _standard_offset(tz) == _standard_offset(zone) else zone


def _check_labels(
    stamps: Stamps,
    labels: dict[str, np.ndarray],
    zone: tzinfo,
    checked: np.ndarray,
    in_summer: np.ndarray,
    chosen: bool,
) -> None:
    standard, summer = _names(zone)
    wrong = np.zeros(len(checked), bool)
    if summer in labels:
        wrong[labels[summer]] = ~in_summer[labels[summer]]
        wrong[labels.get(standard, [])] = in_summer[labels.get(standard, [])]
        remedy = "Correct the row, or write UTC offsets in the file."
    else:
        # Some operators write CET all year for a clock that changes, and others for one that does not.
        wrong = in_summer & (not chosen)
        fixed = f"{_seasons(zone)[0]:%z}"
        remedy = f"Pass tz='{zone}' if the clock follows summer time, or tz='{fixed[:3]}:{fixed[3:]}' if not."
    if (wrong := wrong & checked).any():
        actual, marked = (summer, standard) if in_summer[wrong][0] else (standard, summer)
        raise ValueError(f"{stamps.column.quote(wrong)}, marked {marked} when {actual} is in force. {remedy}")


def _localize(wall: np.ndarray, zone: tzinfo, first_pass: bool) -> np.ndarray:
    index = pd.DatetimeIndex(wall.view("M8[us]"))
    return index.tz_localize(zone, ambiguous=np.full(len(wall), first_pass), nonexistent="NaT").asi8


def _repeated_hours(
    wall: np.ndarray, sites: np.ndarray, undecided: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each autumn and site, the positions of the rows in the repeated hour and of those near it."""
    groups = []
    for day in np.unique(wall[undecided] // DAY):
        nearby = np.flatnonzero((wall >= day * DAY - _NEAR) & (wall < (day + 1) * DAY + _NEAR))
        for _, members in pd.Series(nearby).groupby(sites[nearby]):
            rows = members.to_numpy()
            if (group := rows[undecided[rows]]).size:
                groups.append((group, rows[~undecided[rows] & (abs(wall[rows] - wall[group[0]]) <= _NEAR)]))
    return groups


def _direction(wall: np.ndarray, group: np.ndarray, near: np.ndarray) -> int:
    """1 if the file runs forward through the repeated hour, -1 if backward and 0 if it is unsorted."""
    rows = np.union1d(group, near)
    merged = np.where(np.isin(rows, group), wall[group[0]], wall[rows])
    steps = np.diff(pd.unique(merged))
    return 1 if (steps > 0).all() else -1 if (steps < 0).all() else 0


def _second_pass(
    stamps: Stamps, values: np.ndarray, group: np.ndarray, near: np.ndarray, repeated_hour: str | None
) -> np.ndarray:
    """Which rows of one repeated hour come after the clocks went back."""
    direction = _direction(stamps.wall, group, near)
    order = slice(None, None, direction or 1)
    rows = group[order]
    wall = stamps.wall[rows]
    turns = np.flatnonzero(np.diff(wall) < 0)
    if direction and len(turns) == 1:
        return (np.arange(len(rows)) > turns[0])[order]

    copies = min(np.unique(stamps.wall[near], return_counts=True)[1], default=1)
    late = np.zeros(len(rows), bool)
    for stamp in pd.unique(wall):
        same = np.flatnonzero(wall == stamp)
        cells = values[:, rows[same]]
        differs = ~((cells == cells[:, :1]) | (np.isnan(cells) & np.isnan(cells[:, :1]))).all(axis=0)
        if not differs.any() and (len(same) > copies or np.isnan(cells).all()):
            late[same[1:]] = True
        elif differs.any() and direction:
            late[same] = differs
        elif repeated_hour is not None:
            late[same] = differs ^ (repeated_hour == "winter")
        else:
            cause = "the rows are not in time order" if differs.any() else "the file has it only once"
            raise ValueError(
                f"{stamps.column.quote(rows[same[0]])}, a time that clocks pass twice in autumn, and "
                f"{cause}. Pass repeated_hour='summer' or 'winter' to say which this row means."
            )
    return late[order]
