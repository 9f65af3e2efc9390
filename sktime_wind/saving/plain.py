"""State as plain data: what JSON holds, and numeric arrays. No pandas object is left in it.

A value that JSON lacks becomes a dict whose "$" names its kind. A value of no known kind, such as a
user's module class, is left as it is: a pickle takes it, and a model file refuses it.
"""

import math
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from ..schema import Part, State, assemble
from . import estimators, plain_pandas
from .migrations import KINDS_OF_FORMAT_2, upgrade
from .names import PublicType, public_class, public_name

FORMAT = 3
KIND = "$"
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def pack(estimator: Any) -> dict[str, Any]:
    """An estimator's state, with the number of its format."""
    return {"_format": FORMAT, "state": to_plain(estimators.describe(estimator))}


def unpack(estimator: Any, saved: dict[str, Any]) -> None:
    """Give a blank instance the state that `pack` gave, in this release or an earlier one."""
    number = saved["_format"]
    check_format(number, f"This {type(estimator).__name__}")
    # Format 1 was the attributes as they were, and format 2 those as plain data.
    state = saved if number == 1 else from_plain(saved["attributes" if number == 2 else "state"], number)
    estimators.rebuild(estimator, assemble(upgrade(type(estimator), state, number)))


def check_format(saved: int, subject: str) -> None:
    """Refuse what a newer release saved."""
    if saved > FORMAT:
        raise ValueError(
            f"{subject} was saved in format {saved}, and this sktime_wind reads formats up to {FORMAT}. "
            "Upgrade sktime_wind to open it."
        )


def to_plain(value: Any) -> Any:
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
    return {KIND: kind, **(contents if kind in ("estimator", "pipeline") else to_plain(contents))}


def from_plain(plain: Any, number: int = FORMAT) -> Any:
    """The inverse of `to_plain` in the format of this number, but with each part left as its `State`."""
    if type(plain) is list:
        return [from_plain(item, number) for item in plain]
    if type(plain) is not dict:
        return plain
    if (kind := plain.get(KIND)) in ("estimator", "pipeline"):
        if plain["state"]["_format"] < 2:
            raise ValueError("Format 1 was never plain data.")
        find_class = public_class if kind == "estimator" else _pipeline_class
        estimator: Any = object.__new__(find_class(plain["class"]))
        unpack(estimator, plain["state"])
        return estimator
    contents = {key: item for key, item in plain.items() if key != KIND}
    if number == 2 and kind in estimators.PIPELINES:
        return from_plain({KIND: "pipeline", "class": kind, "state": {"_format": 2, "attributes": contents}})
    contents = {key: from_plain(item, number) for key, item in contents.items()}
    if number == 2 and kind in KINDS_OF_FORMAT_2:
        return State(kind, **contents)
    return contents if kind is None else _put_together(kind, contents)


def _take_apart(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The value's kind and its contents by name, or None if it is to be left as it is."""
    cls = type(value)
    if isinstance(value, Part):
        state = value.to_state()
        return "part", {"kind": state.kind, "version": state.version, "fields": dict(state)}
    if cls in _COLLECTIONS.values():
        return cls.__name__, {"items": list(value)}
    if cls is dict:
        return "dict", {"keys": list(value), "values": list(value.values())}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return "objects", {"items": value.ravel().tolist(), "shape": list(value.shape)}
    if cls is PublicType and (name := public_name(value)):
        return "class", {"name": name}
    if isinstance(cls, PublicType) and hasattr(cls, "_saved") and (name := public_name(cls)):
        return "estimator", {"class": name, "state": pack(value)}
    if estimators.is_pipeline(value):
        return "pipeline", {"class": cls.__name__, "state": pack(value)}
    return plain_pandas.take_apart(value)


def _put_together(kind: str, contents: dict[str, Any]) -> Any:
    if kind == "part":
        return State(contents["kind"], contents["version"], **contents["fields"])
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
    return plain_pandas.put_together(kind, contents)


def _pipeline_class(name: str) -> type:
    if name not in estimators.PIPELINES:
        raise ValueError(f"{name!r} is no pipeline that this sktime_wind saves.")
    return getattr(import_module(estimators.PIPELINES_MODULE), name)
