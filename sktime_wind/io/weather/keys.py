"""What labels a row of weather runs, and the names that sources give those labels."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables.options import Options
from ..tables.time_columns import headed

ISSUE, VALID, LEAD, SITE, MEMBER, MODEL = "issue_time", "valid_time", "lead", "site", "member", "model"
LATITUDE, LONGITUDE = "x?lat|latitude|navlat", "x?long?|lng|longitude|navlon"

_MOMENT = "(?:at|time|date|datetime)?(?:utc)?"
_ISSUED = "issued?|init|initial|initiali[sz]ation|run|ref|reference|base|analysis|publish|published|created"
_AHEAD = "(?:forecast)?(?:lead|step|horizon|hors|fxx|fhr)(?:time)?(?:h|hrs?|hours?|mins?|minutes?|days?)?"
PATTERNS = {
    ISSUE: f"(?:forecast|model)?(?:{_ISSUED}){_MOMENT}",
    VALID: f"(?:forecast)?(?:valid|validity|target){_MOMENT}",
    LEAD: f"{_AHEAD}|forecast(?:hour|period)|predictiontimedelta",
    MEMBER: r"(?:ens|ensemble)?(?:member|number|reali[sz]ation)\d?|ens|ensemble",
    MODEL: "(?:weather|nwp)?model(?:name)?",
}


@dataclass(frozen=True)
class Request:
    """The arguments of `read_runs`, checked."""

    names: dict[str, list[str]]  # For each key, the headings or coordinates that were given for it.
    columns: list[str]
    coordinates: pd.DataFrame | None  # By site; a lone site's label is None.
    options: Options


class Rows(NamedTuple):
    """One source's values, with whichever keys it has: times, a lead, sites, a member and a model."""

    keys: dict[str, Any]
    values: pd.DataFrame
    units: dict[str, str]


def as_coordinates(coordinates: Any) -> pd.DataFrame:
    """A frame of each site's latitude and longitude, from a mapping, a frame or one pair."""
    places: Mapping[Hashable, Any] = coordinates if isinstance(coordinates, Mapping) else {None: coordinates}
    if isinstance(coordinates, pd.DataFrame):
        table = coordinates.rename(columns=str)
        if isinstance(table.index, pd.RangeIndex) and (
            labels := headed(table, "site|farm|turbine|station|name")
        ):
            table = table.set_index(labels[0])
        pair = headed(table, LATITUDE) + headed(table, LONGITUDE)
        if len(pair) != 2 or not table.index.is_unique:
            raise ValueError(
                "coordinates needs the columns latitude and longitude, and one row for each site."
            )
        places = dict(zip(table.index, table[pair].to_numpy().tolist(), strict=True))
    if not places:
        raise ValueError("coordinates names no site.")
    for site, place in places.items():
        try:
            latitude, longitude = np.asarray(place, float)
        except (TypeError, ValueError):
            latitude = longitude = np.nan
        if not (-90 <= latitude <= 90 and -180 <= longitude <= 360):
            whose = "" if site is None else f" of {site!r}"
            raise ValueError(
                f"The coordinates{whose} must be (latitude, longitude) in degrees, not {place!r}."
            )
    sites = pd.Index(list(places), tupleize_cols=False)
    return pd.DataFrame(list(places.values()), sites, ["latitude", "longitude"], dtype=float)


def site_key(coordinates: pd.DataFrame, positions: np.ndarray) -> dict[str, Any]:
    """The key of rows that belong to the sites at `positions`; none for a lone pair of coordinates."""
    return {} if coordinates.index[0] is None else {SITE: coordinates.index[positions]}
