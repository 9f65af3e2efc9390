"""Weather runs from the JSON or CSV of Open-Meteo's forecast, ensemble and previous-runs APIs."""

import io
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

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
_CSV_START = re.compile(r"(?:location_id,)?latitude,longitude,elevation,utc_offset_seconds")
_UNIT = re.compile(r" \((.*)\)$")
_RUN_INTERVAL = "6h"
_FARTHEST_KM = 50  # Open-Meteo answers with the coordinates of its own cell.
_DAY = pd.Timedelta(hours=24)


class Reply(NamedTuple):
    """What a file holds for one location."""

    file: str
    cell: tuple[float, float, int]  # Its latitude and longitude, and the location's number.
    columns: dict[str, pd.Series]  # By valid time, each at the step of its own section.
    units: dict[str, str]


def is_open_meteo(content: Any) -> bool:
    """Whether a file's content is its CSV, or JSON that holds no records."""
    return bool(_CSV_START.match(content)) if isinstance(content, str) else isinstance(content, dict | list)


def is_reply(source: Mapping) -> bool:
    """Whether a mapping is a parsed reply, rather than sources by model."""
    return not source.keys().isdisjoint({*_SECTIONS, "latitude", "error"})


def read_open_meteo(files: Sequence[SourceFile], request: RunRequest) -> Iterator[RunRows]:
    """The rows of each reply, in SI speeds and with times in UTC."""
    replies = [reply for name, content in files for reply in _parse(name, content)]
    names = [_variable(_UNIT.sub("", name)) for name in request.columns]
    for reply, site in zip(replies, _find_sites(replies, request.coordinates), strict=True):
        if site is None:
            continue
        # Other variables may have a finer step, whose rows would be empty.
        wanted = {find_heading(reply.units, name, "columns") for name in names} or reply.units
        members: dict[int, dict[str, pd.Series]] = defaultdict(dict)
        for heading, column in reply.columns.items():
            if _variable(heading) in wanted:
                members[_suffix_number(_MEMBER, heading)][_MEMBER.sub("", heading)] = column
        for member, columns in members.items():
            times, frame = _as_runs(reply.file, pd.concat(columns, axis=1, sort=True), request.issued)
            if names:
                headings = [find_heading(frame, name, "columns") for name in names]
                frame = frame[list(dict.fromkeys(headings))]
            keys = {key: label.repeat(len(frame)) for key, label in site.items()} | times
            yield RunRows(keys | {MEMBER: np.full(len(frame), member)}, frame, reply.units)


def _variable(heading: str) -> str:
    return _DAYS_BEFORE.sub("", _MEMBER.sub("", heading))


def _suffix_number(pattern: re.Pattern[str], heading: str) -> int:
    return int(match[1]) if (match := pattern.search(heading)) else 0


def _parse(name: str, content: Any) -> Iterator[Reply]:
    parsed = _csv_as_json(name, content) if isinstance(content, str) else content
    for position, reply in enumerate(parsed if isinstance(parsed, list) else [parsed]):
        if not (isinstance(reply, dict) and any(isinstance(reply.get(part), dict) for part in _SECTIONS)):
            reason = f" It says: {reply['reason']}" if isinstance(reply, dict) and "reason" in reply else ""
            raise ValueError(
                f"{name} is not a reply of Open-Meteo with hourly or minutely_15 values.{reason}"
            )
        place = reply.get("latitude", np.nan), reply.get("longitude", np.nan)
        yield Reply(name, (*place, reply.get("location_id", position)), *_read_variables(name, reply))


def _csv_as_json(name: str, text: str) -> list[dict]:
    """A table of the locations comes first, then one for each section, between blank lines."""
    places, *tables = (pd.read_csv(io.StringIO(own)) for own in re.split(r"\n[\s,]*\n", text.strip()))
    replies = {place.get("location_id", 0): place for place in places.to_dict("records")}
    for table in tables:
        if "time" not in table or (len(replies) > 1 and "location_id" not in table):
            raise ValueError(f"A table of {name} lacks the column time or location_id.")
        locations = table.pop("location_id") if "location_id" in table else np.zeros(len(table), int)
        names = [_UNIT.sub("", own) for own in table]
        units = {_UNIT.sub("", own): found[1] if (found := _UNIT.search(own)) else "" for own in table}
        for location, rows in table.set_axis(names, axis=1).groupby(locations):
            times = pd.to_datetime(rows["time"][:2], unit="s" if rows["time"].dtype.kind == "i" else None)
            step = times.iloc[-1] - times.iloc[0]  # the daily and the current values are no forecast by time
            if location in replies and (pd.Timedelta(0) < step < _DAY or len(tables) == len(rows) == 1):
                section = "minutely_15" if step == pd.Timedelta(minutes=15) else "hourly"
                replies[location] |= {section: rows.to_dict("list"), f"{section}_units": units}
    return list(replies.values())


def _read_variables(name: str, reply: dict) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns, and the variables' units. The finer section serves as far as it goes."""
    columns, units = dict[str, pd.Series](), {}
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
        for heading, unit in stated.items():
            units[_variable(heading)], factor, zero = _CONVERSIONS.get(unit, (unit, 1, 0))
            values = (frame[heading].set_axis(times) - zero) * factor
            columns[heading] = columns.get(heading, values).combine_first(values)
    return columns, units


def _find_sites(replies: list[Reply], coordinates: pd.DataFrame | None) -> list[dict[str, Any] | None]:
    """Each reply's site, or None for a location that no site wants. Its number only breaks ties."""
    if coordinates is None:
        is_fleet = any(reply.cell[2] for reply in replies)
        return [{SITE: pd.Index([reply.cell[2]])} if is_fleet else {} for reply in replies]
    n_locations, found = Counter(reply.file for reply in replies), {}
    alone = {reply.cell for reply in replies if n_locations[reply.file] == 1}
    for model in {tuple(reply.columns) for reply in replies}:  # each weather model has its own cells
        files = {reply.cell: reply.file for reply in replies if tuple(reply.columns) == model}
        cells = list(files)
        distances = np.nan_to_num([distances_km(coordinates, *cell[:2]) for cell in cells], nan=1e5)
        out_of_order = np.subtract.outer([cell[2] for cell in cells], range(len(coordinates))) != 0
        # A file of one location is never left out: a site's cell moves when the model's grid does.
        sites = {n: distances[n].argmin() for n, cell in enumerate(cells) if cell in alone}
        sites |= zip(*linear_sum_assignment(distances**2 + 1e-6 * out_of_order), strict=True)
        for n, site in sites.items():
            if distances[n, site] > _FARTHEST_KM:
                raise ValueError(
                    f"{files[cells[n]]} is for latitude {cells[n][0]}, longitude {cells[n][1]}, which is "
                    f"over {_FARTHEST_KM} km from every site without a nearer one."
                )
            found[model, cells[n]] = site_key(coordinates, np.array([site]))
    return [found.get((tuple(reply.columns), reply.cell)) for reply in replies]


def _as_runs(name: str, frame: pd.DataFrame, issued: Any) -> tuple[dict[str, Any], pd.DataFrame]:
    """The times and the values of one run, or of those that the previous days' columns make."""
    days = {heading: _suffix_number(_DAYS_BEFORE, heading) for heading in frame}
    if issued is not None and all(days.values()):
        raise ValueError(
            f"{name} holds previous runs, whose names tell their issue times. Leave issued= out."
        )
    if issued is not None or not any(days.values()):
        current = {_variable(heading): frame[heading] for heading in frame if not days[heading]}
        return {VALID: frame.index}, pd.DataFrame(current)
    if max(days.values()) == 1:
        warnings.warn(
            f"{name} has only _previous_day1, so no run reaches past 24 hours, and a noon bid lacks half of "
            "tomorrow. Ask for _previous_day2 too.",
            stacklevel=5,
        )
    return _previous_runs(frame, days)


def _previous_runs(frame: pd.DataFrame, days: dict[str, int]) -> tuple[dict[str, Any], pd.DataFrame]:
    """Runs that hold, for each time ahead, the newest value that had been forecast by their issue time.

    A column such as speed_previous_day2 was forecast at least two days before its valid time. One with no
    such ending may have been forecast at any time, and is left out.
    """
    reach = max(days.values()) * _DAY
    issued = pd.date_range((frame.index[0] - reach).ceil(_RUN_INTERVAL), frame.index[-1], freq=_RUN_INTERVAL)
    firsts = frame.index.searchsorted(issued)
    lasts = frame.index.searchsorted(issued + reach, "right")
    rows = np.concatenate([np.arange(first, last) for first, last in zip(firsts, lasts, strict=True)])
    issued, valid = issued.repeat(lasts - firsts), frame.index[rows]
    columns: dict[str, np.ndarray] = {}
    for heading in sorted(filter(days.get, days), key=days.__getitem__, reverse=True):
        values = frame[heading].to_numpy()[rows]
        variable = _variable(heading)
        is_known = (valid - days[heading] * _DAY <= issued) & ~np.isnan(values)
        columns[variable] = np.where(is_known, values, columns.get(variable, np.nan))
    return {ISSUE: issued, VALID: valid}, pd.DataFrame(columns)
