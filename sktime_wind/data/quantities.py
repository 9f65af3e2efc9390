"""What a column measures, and in which unit, as far as its name and magnitude tell."""

import re
from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from .run_columns import parse_run_column

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+(?:\.\d+)?")
ANGLES = ("direction", "yaw")

# The first kind with a word in the name wins: "wind_speed_u" is a component.
_WORDS = {
    "u": "u ugrd eastward zonal",
    "v": "v vgrd northward meridional",
    "yaw": "yaw ndir",
    "direction": "direction dir winddirection winddir wdir wd wa",
    "speed": "speed windspeed wspd ws si gust gusts windgusts",
    "temperature": "temperature temp etmp itmp ot",
    "pressure": "pressure baro msl mslp prmsl",
    "humidity": "humidity relativehumidity rh",
    "power": "power patv targetvar wp",
}
_KINDS = {kind: frozenset(words.split()) for kind, words in _WORDS.items()}
# "sp" is surface pressure to a weather model, and a setpoint to a turbine.
_BEFORE_A_SETPOINT = frozenset({"p", "active", "limit", "cap", "curtailment", "pitch", "kw", "mw"})
_NAMING = frozenset({"sp", "atmosphere"}).union(*_KINDS.values()) - {"gust", "gusts", "windgusts"}
_OTHER_WORDS = (
    "sin cos std sd var diff delta error anomaly shear density reactive factor rotor generator gen rpm "
    "shaft fan oil hydraulic brake gear gearbox bearing stator winding phase voltage current vertical"
)
_OTHER = frozenset(_OTHER_WORDS.split())
# Names of CF and GRIB whose single letters would say nothing as words.
_SPELLED_OUT = {
    re.compile(rf"(?<![A-Za-z0-9]){short}(?![A-Za-z0-9])"): long
    for short, long in (("x_wind", "u_wind"), ("y_wind", "v_wind"), ("(?:t2m|2t)", "temperature_2m"))
}
_METRES = frozenset({"m", "meters", "metres"})
_FILLER = _METRES | {"wind", "air", "ambient", "atmospheric", "surface", "at", "the", "of", "height"}
_FORECAST = frozenset({"nwp", "forecast", "forecasts", "forecasted", "fcst", "predicted"})
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
_DEGREES = frozenset({"°", "˚", "º", "deg", "degrees"})


class Quantity(NamedTuple):
    """A column's name, taken apart."""

    kind: str | None
    """A key of `_WORDS`, or None where the name does not say."""
    source: tuple[str, ...]
    """The words that tell one mast or weather model from another."""
    height: float | None
    is_forecast: bool


def quantity(column: Hashable) -> Quantity:
    """Read a name such as "nwp_speed_100m" or "Wind direction at height of 10 meters (°)"."""
    run = parse_run_column(column)
    name = _spelled_out(run[0] if run else column)
    unit = _UNIT.search(name)
    words = [word.lower() for word in WORD.findall(_UNIT.sub("", name))]
    kind = next((kind for kind, known in _KINDS.items() if known.intersection(words)), None)
    if _OTHER.intersection(words):
        kind = None
    elif kind is None and words[-1:] == ["sp"] and _BEFORE_A_SETPOINT.isdisjoint(words):
        kind = "pressure"
    elif kind is None and set(filter(str.isalpha, words)) - _FILLER - {"hpa"} == {"atmosphere"}:
        kind = "pressure"  # beside other words it is a layer, as in total_cloud_cover_atmosphere
    elif kind == "speed" and unit and unit[1] in _DEGREES:
        kind = "direction"
    elif kind == "direction" and "nacelle" in words:
        kind = "yaw"
    heights = [
        word
        for word, following in zip(words, [*words[1:], ""], strict=False)
        # A bare number is as often a turbine's or a sensor's.
        if word[0].isdigit()
        and (following in _METRES or (following != "km" and float(word) in range(10, 301, 10)))
    ][-1:]
    source = tuple(word for word in words if not (word in _NAMING or word in _FILLER or word in heights))
    is_forecast = run is not None or not _FORECAST.isdisjoint(WORD.findall(name.lower()) + words)
    return Quantity(kind, source, float(heights[0]) if heights else None, is_forecast)


def rename_kind(column: Hashable, kind: str, word: str) -> str:
    """The name with `word` in place of the word that makes it a `kind`: U100 to speed100."""
    return WORD.sub(
        lambda found: word if found[0].lower() in _KINDS[kind] else found[0], _spelled_out(column)
    )


def pairs_of(columns: Collection[Hashable], kinds: tuple[str, str]) -> list[tuple[Hashable, Hashable]]:
    """The columns of the first kind, each with those of the second that share its source and height."""
    found = {name: quantity(name) for name in columns}
    firsts, seconds = ([name for name, what in found.items() if what.kind == kind] for kind in kinds)
    # Pressure is measured at the ground, whatever the thermometer's height.
    any_height = kinds[0] == "pressure"
    return [
        (first, second)
        for first in firsts
        for second in seconds
        if found[first].source == found[second].source
        and (any_height or found[first].height == found[second].height)
    ]


def _spelled_out(column: Hashable) -> str:
    name = str(column)
    for short, long in _SPELLED_OUT.items():
        name = short.sub(long, name)
    return name


def turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Degrees from `start` to `end` the short way round."""
    return (end - start + 180) % 360 - 180


def pascals_per_unit(typical: float) -> float:
    """The unit in which `typical` is an air pressure (Pa, hPa, kPa, inHg or bar), or NaN if in none."""
    return next((unit for unit in (1, 100, 1000, 3386.39, 1e5) if 55e3 < typical * unit < 110e3), np.nan)


def is_kelvin(typical: float) -> bool:
    return 200 < typical < 340
