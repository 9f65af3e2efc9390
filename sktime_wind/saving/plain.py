"""State as plain data: what JSON holds, and numeric arrays. No pandas object is left in it.

A value that JSON lacks becomes a dict whose "$" names its kind. A value of no known kind, such as a
user's module class, is left as it is: a pickle takes it, and a model file refuses it.
"""

import math
from dataclasses import fields, is_dataclass
from numbers import Integral
from pkgutil import resolve_name
from typing import Any

import numpy as np

from . import plain_pandas
from .names import PublicType, public_class, public_name

KIND = "$"

# A kind's name is part of the format. Its path is not, and may change.
_CLASSES = {
    "TimeGrid": "sktime_wind.data.timegrid:TimeGrid",
    "Roles": "sktime_wind.data.roles:Roles",
    "Panel": "sktime_wind.data.panel:Panel",
    "Limits": "sktime_wind.data.limits:Limits",
    "Meter": "sktime_wind.data.meter:Meter",
    "Wind": "sktime_wind.data.winds:Wind",
    "Screen": "sktime_wind.data.screen:Screen",
    "History": "sktime_wind.data.history:History",
    "Configuration": "sktime_wind.model.configuration:Configuration",
    "Scaling": "sktime_wind.model.scaling:Scaling",
    "WindModel": "sktime_wind.model.wind_model:WindModel",
    "Fleet": "sktime_wind.model.fleet:Fleet",
    "Regression": "sktime_wind.model.regression:Regression",
    "Layout": "sktime_wind.data.layout:Layout",
    "Calibration": "sktime_wind.model.calibration:Calibration",
    "Schedule": "sktime_wind.model.calibration:Schedule",
    "Trial": "sktime_wind.training.trials:Trial",
    "ZeroShotModel": "sktime_wind.model.zero_shot:ZeroShotModel",
    "ZeroShotMember": "sktime_wind.model.zero_shot:ZeroShotMember",
    "WallClockGrid": "sktime_wind.saving.format_1:WallClockGrid",
    "TickGrid": "sktime_wind.saving.format_1:TickGrid",
    "ForecastingHorizon": "sktime.forecasting.base._fh:ForecastingHorizon",
    "VectorizedDF": "sktime.datatypes._vectorize:VectorizedDF",
    "ForecastingPipeline": "sktime.forecasting.compose._pipeline:ForecastingPipeline",
    "TransformedTargetForecaster": "sktime.forecasting.compose._pipeline:TransformedTargetForecaster",
}
_KINDS = {path: kind for kind, path in _CLASSES.items()}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def to_plain(value: Any) -> Any:
    """The value as plain data."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {KIND: "float", "text": str(value)}
    if type(value) is list:
        return [to_plain(item) for item in value]
    if type(value) is dict and KIND not in value and all(type(key) is str for key in value):
        return {key: to_plain(item) for key, item in value.items()}
    if (parts := _take_apart(value)) is None:
        return value
    kind, contents = parts
    return {KIND: kind, **(contents if kind == "estimator" else to_plain(contents))}


def from_plain(plain: Any) -> Any:
    """The inverse of `to_plain`."""
    if type(plain) is list:
        return [from_plain(item) for item in plain]
    if type(plain) is not dict:
        return plain
    if plain.get(KIND) == "estimator":
        estimator: Any = object.__new__(public_class(plain["class"]))
        estimator.__setstate__(plain["state"])
        return estimator
    contents = {key: from_plain(item) for key, item in plain.items() if key != KIND}
    return _put_together(plain[KIND], contents) if KIND in plain else contents


def _take_apart(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The value's kind and its contents by name, or None if it is to be left as it is."""
    cls = type(value)
    if cls in _COLLECTIONS.values():
        return cls.__name__, {"items": list(value)}
    if cls is dict:
        return "dict", {"keys": list(value), "values": list(value.values())}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return "objects", {"items": value.ravel().tolist(), "shape": list(value.shape)}
    if cls is PublicType and (name := public_name(value)):
        return "class", {"name": name}
    if (
        isinstance(cls, PublicType)
        and (name := public_name(cls))
        and "_format" in (state := value.__getstate__())
    ):
        return "estimator", {"class": name, "state": state}
    if (kind := _KINDS.get(f"{cls.__module__}:{cls.__qualname__}")) is None:
        return plain_pandas.take_apart(value)
    if kind == "ForecastingHorizon":
        return kind, {"values": value.to_pandas(), "is_relative": value.is_relative, "freq": value.freq}
    if is_dataclass(value):
        return kind, {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return kind, dict(vars(value))


def _put_together(kind: str, contents: dict[str, Any]) -> Any:
    if kind == "float":
        return float(contents["text"])
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](contents["items"])
    if kind == "dict":
        return dict(zip(contents["keys"], contents["values"], strict=True))
    if kind == "objects":
        return np.fromiter(contents["items"], object).reshape(contents["shape"])
    if kind == "class":
        return public_class(contents["name"])
    if kind not in _CLASSES:
        return plain_pandas.put_together(kind, contents)
    cls = resolve_name(_CLASSES[kind])
    if kind == "ForecastingHorizon" or is_dataclass(cls):
        return cls(**contents)
    value = object.__new__(cls)
    vars(value).update(contents)
    return value
