"""Wind power forecasters and transformers for sktime."""

import gc
from typing import Any

import lazy_loader

# Names load on first use, so reading a file or running `vmd` does not pay for importing torch.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_MANY_OBJECTS = 100_000


def __getattr__(name: str) -> Any:
    # Importing torch and sktime would search their new objects for garbage again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _load(name)
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            gc.freeze()  # these two move them to the oldest generation, unsearched
            gc.unfreeze()
        if was_collecting:
            gc.enable()
