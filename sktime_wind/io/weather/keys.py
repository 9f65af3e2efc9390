"""The keys of a row of weather runs, and the names that sources give them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables.options import ReadOptions
from ..tables.table import headings_like

ISSUE, VALID, LEAD, SITE, MEMBER, MODEL = "issue_time", "valid_time", "lead", "site", "member", "model"
LATITUDE = "x?lat|latitude|navlat"
LONGITUDE = "x?long?|lng|longitude|navlon"

_TIME_SUFFIX = "(?:at|time|date|datetime)?(?:utc)?"
_ISSUE = "issued?|init|initial|initiali[sz]ation|run|ref|reference|base|analysis|publish|published|created"
_LEAD = "(?:forecast)?(?:lead|step|horizon|hors|fxx|fhr)(?:time)?(?:h|hrs?|hours?|mins?|minutes?|days?)?"
PATTERNS = {
    ISSUE: f"(?:forecast|model)?(?:{_ISSUE}){_TIME_SUFFIX}",
    VALID: f"(?:forecast)?(?:valid|validity|target){_TIME_SUFFIX}",
    LEAD: f"{_LEAD}|forecast(?:hour|period)|predictiontimedelta",
    MEMBER: r"(?:ens|ensemble)?(?:member|number|reali[sz]ation)\d?|ens|ensemble",
    MODEL: "(?:weather|nwp)?model(?:name)?",
}


@dataclass(frozen=True)
class RunRequest:
    """The arguments of `read_runs`, checked."""

    names: dict[str, list[str]]  # For each key, the headings or coordinates that were given for it.
    columns: list[str]
    coordinates: pd.DataFrame | None  # By site; a lone site's label is None.
    options: ReadOptions
    issued: Any = None  # The issue time of the source at hand, if the caller gave one.


class RunRows(NamedTuple):
    """One source's values, with whichever keys it has: times, a lead, sites, a member and a model."""

    keys: dict[str, Any]
    values: pd.DataFrame
    units: dict[str, str]


def as_coordinates(coordinates: Any) -> pd.DataFrame:
    """A frame of each site's latitude and longitude, from a mapping, a frame or one pair."""
    places: Mapping[Hashable, Any] = coordinates if isinstance(coordinates, Mapping) else {None: coordinates}
    if isinstance(coordinates, pd.DataFrame):
        table = coordinates.rename(columns=str)
        labels = headings_like(table, "site|farm|turbine|station|name")
        if labels and isinstance(table.index, pd.RangeIndex):
            table = table.set_index(labels[0])
        axes = headings_like(table, LATITUDE) + headings_like(table, LONGITUDE)
        if len(axes) != 2 or not table.index.is_unique:
            raise ValueError(
                "coordinates needs the columns latitude and longitude, and one row for each site."
            )
        places = dict(zip(table.index, table[axes].to_numpy().tolist(), strict=True))
    if not places:
        raise ValueError("coordinates names no site.")
    for site, place in places.items():
        try:
            latitude, longitude = np.asarray(place, float)
        except (TypeError, ValueError):
            latitude = longitude = np.nan
        if not (-90 <= latitude <= 90 and -180 <= longitude <= 360):
            of_site = "" if site is None else f" of {site!r}"
            raise ValueError(
                f"The coordinates{of_site} must be (latitude, longitude) in degrees, not {place!r}."
            )
    sites = pd.Index(list(places), tupleize_cols=False)
    return pd.DataFrame(list(places.values()), sites, ["latitude", "longitude"], dtype=float)


def site_key(coordinates: pd.DataFrame, positions: np.ndarray) -> dict[str, Any]:
    """The key of rows that belong to the sites at `positions`; none for a lone pair of coordinates."""
    return {} if coordinates.index[0] is None else {SITE: coordinates.index[positions]}
