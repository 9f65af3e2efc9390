"""What keeps saved estimators opening: plain state, public names and a format number."""

from copy import deepcopy
from typing import Any, Self

from .names import PublicType
from .plain import from_plain, to_plain

FORMAT = 2


class Versioned(metaclass=PublicType):
    """Saves its attributes as plain data, and opens those of every earlier format."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_format": FORMAT, "attributes": to_plain(dict(vars(self)))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state["_format"], f"This {type(self).__name__}")
        if state["_format"] == 1:
            from .format_1 import migrate

            self.__dict__.update(migrate(type(self), state))
        else:
            self.__dict__.update(from_plain(state["attributes"]))

    def __deepcopy__(self, memo: dict) -> Self:
        # A copy need not outlive this process, so it is spared the way through plain data.
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = deepcopy(dict(vars(self)), memo)
        return twin


def check_format(saved: int, subject: str) -> None:
    """Refuse what a newer release saved."""
    if saved > FORMAT:
        raise ValueError(
            f"{subject} was saved in format {saved}, and this sktime_wind reads formats up to {FORMAT}. "
            "Upgrade sktime_wind to open it."
        )
