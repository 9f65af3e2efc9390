"""What users mean by the names that they give to `drop_sites`, `rename_sites` and `set_capacity`."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from ..checks import check_capacity
from ..data.names import as_known, find_named, name_key
from ..data.sites import Capacity, find_totals, rating_of
from .per_site import PerSite
from .state import FittedState


def to_drop(state: FittedState | PerSite, sites: Any) -> list[Hashable]:
    """The labels, the columns and the sites left out that these names mean."""
    is_a_path = isinstance(sites, tuple) and find_named(sites, state.labels)
    given = sites if pd.api.types.is_list_like(sites) and not is_a_path else [sites]
    known = [*state.labels, *state.columns, *state.left_out]
    names = [found for name in given for found in _find(name, known)]
    for axis in filter(None, (state.labels, state.columns)):
        if not set(axis).difference(names, find_totals(axis)):
            raise ValueError("drop_sites would leave no site.")
    return names


def to_rename(state: FittedState | PerSite, names: Any) -> dict[Hashable, Hashable]:
    """The new name of each label or column that changes."""
    if not isinstance(names, Mapping):
        raise TypeError(f"rename_sites takes a mapping from old names to new, not {names!r}.")
    renamed = {}
    for name, new in names.items():
        for old in _find(name, [*state.labels, *state.columns]):
            is_a_path = isinstance(old, tuple) and old in state.labels
            renamed[old] = (*old[:-1], new) if isinstance(old, tuple) and not isinstance(new, tuple) else new
            if isinstance(new, tuple) and old in state.labels and not (is_a_path and len(new) == len(old)):  # type: ignore[arg-type]
                raise ValueError(f"{new!r} has other levels than {old!r}.")
    for axis in (state.labels, state.columns):
        keys = [name_key(renamed.get(name, name)) for name in axis]
        for name, key in zip(axis, keys, strict=True):
            if name in renamed and keys.count(key) > 1:
                raise ValueError(f"Two sites would be named {renamed[name]!r}. Drop one first.")
    return renamed


def with_ratings(state: FittedState | PerSite, old: Capacity, given: Any) -> Capacity:
    """The `capacity` parameter with these values in it."""
    check_capacity("capacity", given)
    if isinstance(old, str) or isinstance(given, str | None):
        raise ValueError(
            "set_capacity takes numbers, for a forecaster with no capacity column. Fit again instead."
        )
    if not isinstance(given, Mapping):
        return given
    if not isinstance(old, Mapping):
        old = dict.fromkeys([*state.sites, *state.left_out], old) if old else {}
    return {**old, **dict(zip(as_known(given, old), given.values(), strict=True))}


def under_new_names(capacity: Mapping[Any, float], names: Mapping[Hashable, Hashable]) -> dict[Any, float]:
    """A mapping by site, once those are renamed. An old name goes, unless a namesake still has it."""
    kept = {name: value for name, value in capacity.items() if as_known([name], names)[0] not in names}
    return kept | {new: rating for old, new in names.items() if (rating := rating_of(capacity, old))}


def _find(name: Hashable, known: list[Hashable]) -> list[Hashable]:
    if not (found := find_named(name, known)):
        raise ValueError(f"There is no site {name!r}. This forecaster has {known or 'one series'}.")
    return found
