"""Weather runs from the JSON of Open-Meteo's forecast, ensemble and previous-runs APIs."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..tables.sources import SourceFile
from ..tables.table import find_heading
from .cells import distances_km
from .keys import ISSUE, MEMBER, SITE, VALID, RunRequest, RunRows, site_key

# A stated unit, and the unit, factor and zero that it is converted by.
_CONVERSIONS = {
    "km/h": ("m/s", 1 / 3.6, 0),
    "mp/h": ("m/s", 0.44704, 0),
    "mph": ("m/s", 0.44704, 0),
    "kn": ("m/s", 1852 / 3600, 0),
    "°F": ("°C", 5 / 9, 32),
    "inch": ("mm", 25.4, 0),
    "ft": ("m", 0.3048, 0),
}
_SECTIONS = ("minutely_15", "hourly")
_MEMBER = re.compile(r"_member(\d+)")
_DAYS_BEFORE = re.compile(r"_previous_day(\d+)")
_RUN_INTERVAL = "6h"
_FARTHEST_KM = 50  # Open-Meteo answers with the coordinates of its own cell.
_DAY = pd.Timedelta(hours=24)


def is_json(content: Any) -> bool:
    """Whether a file's content is JSON, parsed or not."""
    if isinstance(content, bytes):
        content = content[:100].decode("utf-8", errors="ignore")
    if isinstance(content, str):
        return re.match(r"[\ufeff\s\[]*\{", content) is not None
    return isinstance(content, dict | list)


def is_reply(source: Mapping) -> bool:
    """Whether a mapping is a parsed reply, rather than sources by model."""
    return not source.keys().isdisjoint({*_SECTIONS, "latitude", "error"})


def read_open_meteo(files: Sequence[SourceFile], request: RunRequest, has_issue_time: bool) -> list[RunRows]:
    """The rows of each reply, in SI speeds and with times in UTC."""
    replies = [(name, *located) for name, content in files for located in _parse(name, content)]
    is_fleet = any(location for _, location, _ in replies)
    pieces = []
    for name, location, reply in replies:
        values, units = _read_variables(name, reply)
        site = _find_site(name, reply, location if is_fleet else None, request.coordinates)
        members: dict[int, dict[str, pd.Series]] = defaultdict(dict)
        for heading, column in values.items():
            members[_suffix_number(_MEMBER, heading)][_MEMBER.sub("", heading)] = column
        for member, columns in members.items():
            frame = pd.DataFrame(columns)
            previous_days = list(filter(_DAYS_BEFORE.search, frame))
            if previous_days and not has_issue_time:
                times, frame = _previous_runs(frame)
            else:
                times, frame = {VALID: frame.index}, frame.drop(columns=previous_days)
            if request.columns:
                frame = frame[[find_heading(frame, wanted, "columns") for wanted in request.columns]]
            keys = {key: label.repeat(len(frame)) for key, label in site.items()} | times
            pieces.append(RunRows(keys | {MEMBER: np.full(len(frame), member)}, frame, units))
    return pieces


def _suffix_number(pattern: re.Pattern[str], heading: str) -> int:
    return int(match[1]) if (match := pattern.search(heading)) else 0


def _parse(name: str, content: Any) -> list[tuple[int, dict]]:
    """The replies in a file, each after its location's number."""
    try:
        parsed = json.loads(content) if isinstance(content, bytes | str) else content
    except ValueError as error:
        raise ValueError(f"{name} is not valid JSON ({error}).") from None
    replies = parsed if isinstance(parsed, list) else [parsed]
    for reply in replies:
        if not (isinstance(reply, dict) and any(isinstance(reply.get(part), dict) for part in _SECTIONS)):
            reason = f" It says: {reply['reason']}" if isinstance(reply, dict) and "reason" in reply else ""
            raise ValueError(
                f"{name} is not a reply of Open-Meteo with hourly or minutely_15 values.{reason}"
            )
    return [(reply.get("location_id", position), reply) for position, reply in enumerate(replies)]


def _read_variables(name: str, reply: dict) -> tuple[pd.DataFrame, dict[str, str]]:
    """The variables by valid time, and their units. One that is in both sections comes from the finer."""
    columns, units = {}, {}
    for section in (section for section in _SECTIONS if section in reply):
        try:
            frame = pd.DataFrame(reply[section]).set_index("time").astype(float)
            if frame.index.dtype.kind == "i":
                times = pd.to_datetime(frame.index, unit="s", utc=True)
            else:  # Every stamp is at this one offset, even across a clock change.
                offset = pd.Timedelta(seconds=reply["utc_offset_seconds"])
                times = pd.to_datetime(frame.index, format="ISO8601", utc=True) - offset
            stated = {heading: reply[f"{section}_units"][heading] for heading in frame}
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The {section} values of {name} are incomplete ({error!r}).") from None
        for heading in (heading for heading in frame if heading not in columns):
            unit, factor, zero = _CONVERSIONS.get(stated[heading], (stated[heading], 1, 0))
            columns[heading] = (frame[heading].set_axis(times) - zero) * factor
            units[_DAYS_BEFORE.sub("", _MEMBER.sub("", heading))] = unit
    return pd.concat(columns, axis=1, sort=True), units


def _find_site(
    name: str, reply: dict, location: int | None, coordinates: pd.DataFrame | None
) -> dict[str, Any]:
    """The site at the reply's position in `coordinates` if that is near it, or else the nearest site."""
    if coordinates is None:
        return {} if location is None else {SITE: pd.Index([location])}
    distances = distances_km(coordinates, reply.get("latitude", np.nan), reply.get("longitude", np.nan))
    is_in_order = location is not None and location < len(distances) and distances[location] <= _FARTHEST_KM
    position = location if is_in_order else distances.argmin()
    if not distances[position] <= _FARTHEST_KM:
        raise ValueError(
            f"{name} is for latitude {reply.get('latitude')}, longitude {reply.get('longitude')}, which is "
            f"over {_FARTHEST_KM} km from every site in coordinates."
        )
    return site_key(coordinates, np.array([position]))


def _previous_runs(frame: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    """Runs that hold, for each time ahead, the newest value that had been forecast by their issue time.

    A column such as speed_previous_day2 was forecast at least two days before its valid time. One with no
    such ending may have been forecast at any time, and is left out.
    """
    days = {heading: _suffix_number(_DAYS_BEFORE, heading) for heading in frame}
    reach = max(days.values()) * _DAY
    issued = pd.date_range((frame.index[0] - reach).ceil(_RUN_INTERVAL), frame.index[-1], freq=_RUN_INTERVAL)
    firsts = frame.index.searchsorted(issued)
    lasts = frame.index.searchsorted(issued + reach, "right")
    rows = np.concatenate([np.arange(first, last) for first, last in zip(firsts, lasts, strict=True)])
    issued, valid = issued.repeat(lasts - firsts), frame.index[rows]
    columns: dict[str, np.ndarray] = {}
    for heading in sorted(filter(days.get, days), key=days.__getitem__, reverse=True):
        values = frame[heading].to_numpy()[rows]
        variable = _DAYS_BEFORE.sub("", heading)
        is_known = (valid - days[heading] * _DAY <= issued) & ~np.isnan(values)
        columns[variable] = np.where(is_known, values, columns.get(variable, np.nan))
    return {ISSUE: issued, VALID: valid}, pd.DataFrame(columns)
