"""Parameter checks whose errors name the parameter, and the constraints that estimators list."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from datetime import timedelta
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

MAX_LEAD = 2_000_000
MAX_PATH_VALUES = 100_000_000

Constraint = Callable[[str, Any], object]  # takes a parameter's name and value, and raises if it is bad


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


def to_duration(name: str, value: Any) -> pd.Timedelta:
    """A duration of zero or more, such as "5h"."""
    message = f"{name} must be a duration of zero or more with a unit, such as '5h' or '0h', not {value!r}."
    # pandas would read a bare number as nanoseconds, which is no time at all.
    has_unit = isinstance(value, timedelta | np.timedelta64) or (
        isinstance(value, str) and not value.strip().replace(".", "").isdigit()
    )
    if not has_unit and value != 0:
        raise TypeError(message)
    try:
        duration = pd.Timedelta(f"1{value}" if isinstance(value, str) and value.isalpha() else value)
    except ValueError as error:
        raise ValueError(message) from error
    if not duration >= pd.Timedelta(0):
        raise ValueError(message)
    return duration


def name_list(parameter: str, names: Any) -> list[Any]:
    """A parameter that names no column, one or several, as a list."""
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    if not isinstance(names, Iterable):
        raise TypeError(f"{parameter} must be a tuple or list of column names, not {names!r}.")
    return list(names)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, Hashable) or value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_horizon_size(fh: Any) -> None:
    """Refuse a count or a range of leads too large to list."""
    count = len(fh) if isinstance(fh, range) else fh
    if isinstance(count, Integral) and int(count) > MAX_LEAD:
        raise ValueError(
            f"fh asks for {count:,} leads, and the limit is {MAX_LEAD:,}. It counts steps after one cutoff: "
            "to forecast from every cutoff of a long series, use backtest."
        )


def check_size(n_sites: int, n_leads: int, n_each: int, remedy: str) -> None:
    """Refuse a table with too many values."""
    if (size := n_sites * n_leads * n_each) > MAX_PATH_VALUES:
        raise ValueError(f"This would take {size:,} values, and the limit is {MAX_PATH_VALUES:,}. {remedy}")


def check_parameters(parameters: Mapping[str, Any], constraints: Mapping[str, Constraint]) -> None:
    for name, value in parameters.items():
        if name in constraints:
            constraints[name](name, value)


def integer(low: int, high: float = math.inf) -> Constraint:
    return partial(check_integer, low=low, high=high)


def real(low: float, high: float = math.inf, *, strict: bool = False) -> Constraint:
    return partial(check_real, low=low, high=high, strict=strict)


def one_of(*choices: Any) -> Constraint:
    return partial(check_choice, choices=choices)


def instance_of(kind: type) -> Constraint:
    def check(name: str, value: Any) -> None:
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}.")

    return check


def optional(constraint: Constraint) -> Constraint:
    """None, or what `constraint` allows."""
    return lambda name, value: value is None or constraint(name, value)


def tuple_of(constraint: Constraint, fewest: int = 0, most: float = math.inf) -> Constraint:
    """A tuple or list of what `constraint` allows."""

    def check(name: str, values: Any) -> None:
        if not isinstance(values, tuple | list):
            raise TypeError(f"{name} must be a tuple, not {values!r}.")
        check_integer(f"The length of {name}", len(values), fewest, most)
        for value in values:
            constraint(f"Each of {name}", value)

    return check


def check_capacity(name: str, capacity: Any) -> None:
    """Require a positive number, one for each site, a column's name or None."""
    if isinstance(capacity, Mapping):
        for site, value in capacity.items():
            POSITIVE(f"{name}[{site!r}]", value)
    elif not isinstance(capacity, str | None):
        POSITIVE(name, capacity)


BOOLEAN = one_of(True, False)
POSITIVE = real(0, strict=True)
