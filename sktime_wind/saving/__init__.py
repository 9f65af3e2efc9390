"""What keeps saved estimators opening: an explicit schema, public names and a format number."""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any, Self

from .estimators import CHANGED_IN_PLACE
from .names import PublicType
from .old_parts import open_indexes_of_newer_pandas
from .plain import pack, unpack

open_indexes_of_newer_pandas()


class Versioned(metaclass=PublicType):
    """Pickles as plain data in today's format, and opens that of every earlier one.

    A copy need not outlive this process, so it is spared the way through plain data.
    """

    _saved: Mapping[str, str] = {}  # what an estimator has learned: its attributes by their saved names

    def __getstate__(self) -> dict[str, Any]:
        return pack(self)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        unpack(self, saved)

    def __copy__(self) -> Self:
        state, twin = dict(vars(self)), object.__new__(type(self))
        twin.__dict__ = state | {name: copy(state[name]) for name in CHANGED_IN_PLACE if name in state}
        return twin

    def __deepcopy__(self, memo: dict) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = deepcopy(dict(vars(self)), memo)
        return twin
