"""What keeps saved estimators opening: stable import paths and a format number."""

from collections.abc import Callable
from typing import Any, TypeVar

FORMAT = 1

Class = TypeVar("Class", bound=type)


def public(module: str = "sktime_wind") -> Callable[[Class], Class]:
    """Pickle a class under its public path, so that moving its file breaks no saved model."""

    def rename(cls: Class) -> Class:
        cls.__module__ = module
        return cls

    return rename


class Versioned:
    """Stamps pickles with the format number and refuses those from a newer release."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        saved = state.pop("_format")
        if saved > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {saved}, and this sktime_wind reads "
                f"formats up to {FORMAT}. Upgrade sktime_wind to open it."
            )
        self.__dict__.update(state)
