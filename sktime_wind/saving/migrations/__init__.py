"""The states of earlier formats, turned into today's: from dict to dict, with no class of the core."""

from dataclasses import is_dataclass
from typing import Any

from ..names import public_name
from . import format_1, format_2
from .format_2 import KINDS_OF_FORMAT_2 as KINDS_OF_FORMAT_2


def upgrade(cls: Any, state: dict[str, Any], number: int) -> dict[str, Any]:
    """Today's state of an instance of `cls`, from its state in the format of this number."""
    if number > 2:
        return state
    state = {name: value for name, value in state.items() if name != "_format"}
    if is_dataclass(cls):
        return state
    # A user's subclass has the state of the class of ours that it extends.
    name = next((base.__name__ for base in cls.__mro__ if public_name(base)), cls.__name__)
    if number == 1:
        state = format_1.upgrade(name, state)
    return format_2.upgrade(name, state, cls.get_param_names())
