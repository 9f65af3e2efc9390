"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, from sktime_wind's '{extra}' extra. "
            f'In the sktime_wind checkout, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
