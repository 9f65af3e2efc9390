"""Classes by their public names, so that moving a file breaks no saved model."""

import copyreg
from abc import ABCMeta
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

_PACKAGES = ("sktime_wind", "sktime_wind.baselines", "sktime_wind.evaluation")


class PublicType(ABCMeta):
    """The type of classes that pickle by their public name, if they have one."""


def public_name(cls: type) -> str | None:
    """A name such as "sktime_wind:MSTGCNForecaster", or None for a class that is not exported."""
    for package in map(import_module, _PACKAGES):
        if cls.__name__ in package.__all__ and getattr(package, cls.__name__) is cls:
            return f"{package.__name__}:{cls.__name__}"
    return None


def public_class(name: str) -> type:
    """The inverse of `public_name`. It finds nothing else, so that a file cannot choose what is imported."""
    package, _, attribute = name.partition(":")
    exported = package in _PACKAGES and attribute in import_module(package).__all__
    if not (exported and isinstance(found := resolve_name(name), PublicType)):
        raise ValueError(f"{name!r} is no class of this sktime_wind. A newer release may have it.")
    return found


def _reduce_class(cls: type) -> Any:
    name = public_name(cls)
    return cls.__qualname__ if name is None else (resolve_name, (name,))


copyreg.pickle(PublicType, _reduce_class)
