"""What headings, rows of units and titles say of a column's time zone."""

import re
from collections.abc import Sequence
from datetime import timedelta, timezone
from functools import cache
from itertools import takewhile, zip_longest
from zoneinfo import available_timezones

_REGION = re.compile(r"(?:America|Asia|Africa|Atlantic|Australia|Europe|Pacific|US)/[\w/-]+")
_ABBREVIATION = re.compile(r"\b(?:(?i:CES?T|MES?Z)|[EW]ES?T|GMT/BST|BST|A?[ECMP][SD]T)(?:/[A-Za-z]{3,4})?\b")
_UTC = re.compile(r"(?:(?<![a-z])(?:utc|gmt)|UTC|GMT)(?:\s*([-+])(\d\d?):?(\d\d)?)?(?![a-z]|/BST|.offset)")
_AFTER_A_CLOCK = re.compile(r"(?<=\d:\d\d) ?\(?[A-Z]{3,4}\b(?:[-+][\d:]+)?")
_WINDOWS_LABEL = re.compile(r"\((?:UTC|GMT)[-+]\d\d:\d\d\) (?=[A-Z])")  # It gives only the winter's offset.
_ORDINARY_WORDS = re.compile(r"(?<!/)\b(?:WET|WEST|EST)\b(?!/)")
_MENTIONS_ZONE = re.compile(r"time ?zone|times?(?: are| is)? in\b", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
_known_zones = cache(available_timezones)


def stated_zone(labels: Sequence[str], titles: Sequence[Sequence[str]]) -> str:
    """The zone in a column's heading and units, or else in the rows above; several are joined by "and"."""
    if zones := _zones_in(labels):
        return zones[0]
    if offsets := _offsets_in(titles):
        return " and ".join(str(timezone(timedelta(seconds=seconds))) for seconds in offsets)
    texts = [_without_other_zones(",".join(title)) for title in titles]
    if named := _zones_in(re.findall(rf"\b{re.escape(labels[0])} in ([\w/+:-]+)", " ".join(texts))):
        return named[0]
    if re.search("lo[ck]al", labels[0], re.IGNORECASE):
        return ""
    zones = _zones_in(texts)
    return " and ".join(zones if "UTC" in zones else zones[:1])


def _offsets_in(titles: Sequence[Sequence[str]]) -> set[float]:
    """The stamps' offsets in seconds, which Open-Meteo and NREL write beside or below a key."""
    units = {"utc_offset_seconds": 1, "Data Timezone": 3600}
    if any("Local Time Zone" in title for title in titles):  # Alone, it may be only the winter's offset.
        units["Time Zone"] = 3600
    return {
        float(value) * units[key]
        for cells in (*titles, *zip_longest(*titles, fillvalue=""))
        for key in units.keys() & cells
        for value in takewhile(_NUMBER.fullmatch, cells[cells.index(key) + 1 :])
    }


def _without_other_zones(title: str) -> str:
    if len(re.findall(r"[ T]\d\d?:\d\d", title)) == 1:  # The moment of the export has a zone of its own.
        title = _AFTER_A_CLOCK.sub("", title)
    if not _MENTIONS_ZONE.search(title):
        title = _ORDINARY_WORDS.sub("", title)
    return _WINDOWS_LABEL.sub("", title)


def _zones_in(texts: Sequence[str]) -> list[str]:
    """The zones that `texts` mention, the most specific first."""
    text = " ".join(texts)
    zones = [name for name in _REGION.findall(text) if name in _known_zones()]
    zones += [name.upper() for name in _ABBREVIATION.findall(text.replace("_", " "))]
    for sign, hours, minutes in _UTC.findall(text):
        zones.append(f"UTC{sign}{hours:0>2}:{minutes:0>2}" if sign else "UTC")
    return list(dict.fromkeys(zones))
