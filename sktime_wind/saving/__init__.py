"""What keeps saved estimators opening: an explicit schema, public names and a format number."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, Self

from .estimators import CHANGED_IN_PLACE
from .names import PublicType
from .old_parts import open_indexes_of_newer_pandas
from .plain import pack, unpack

open_indexes_of_newer_pandas()


class Versioned(metaclass=PublicType):
    """The base of every public class that has a state. It pickles as plain data, and opens every format.

    A copy need not outlive this process, so it is spared the way through plain data.
    """

    _saved: Mapping[str, str] = {}  # what an estimator has learned: its attributes by their saved names
    _test_params: Sequence[dict[str, Any]] = ({},)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Small settings for sktime's checks."""
        return deepcopy(list(cls._test_params))

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep each of a constructor's `locals()` as it is, under its own name, as sktime requires."""
        vars(self).update(
            {name: value for name, value in arguments.items() if name not in ("self", "__class__")}
        )

    def __getstate__(self) -> dict[str, Any]:
        return pack(self)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        unpack(self, saved)

    def __copy__(self) -> Self:
        state = dict(vars(self))
        twin = object.__new__(type(self))
        twin.__dict__ = state | {name: copy(state[name]) for name in CHANGED_IN_PLACE if name in state}
        return twin

    def __deepcopy__(self, memo: dict) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = deepcopy(dict(vars(self)), memo)
        return twin
