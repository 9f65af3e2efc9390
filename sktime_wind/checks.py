"""Parameter checks whose errors name the parameter."""

import math
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral, Real
from typing import Any


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """Require an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    check_real(name, value, low, high)


def check_real(name: str, value: Any, low: float, high: float = math.inf, *, strict: bool = False) -> None:
    """Require a finite number from `low` to `high`; `strict` excludes both ends."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not (math.isfinite(number) and (low < number < high if strict else low <= number <= high)):
        above, below = ("above", "below") if strict else ("at least", "at most")
        limit = f" and {below} {high:,}" if math.isfinite(high) else ""
        raise ValueError(f"{name} must be {above} {low}{limit}, not {value!r}.")


def name_list(parameter: str, names: Any) -> list[Any]:
    """A parameter that names no column, one or several, as a list."""
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    if not isinstance(names, Iterable):
        raise TypeError(f"{parameter} must be a tuple or list of column names, not {names!r}.")
    return list(names)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of `choices`."""
    if not isinstance(value, Hashable) or value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
