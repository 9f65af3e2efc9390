"""Guards against the global state that other libraries change on import and when they seed."""

import logging
import os
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import numpy as np

from ..extras import import_extra


@contextmanager
def _environment_restored() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


def import_quietly(module: str) -> ModuleType:
    """Import from the baselines extra, dropping the warning filters and variables that the import sets."""
    with warnings.catch_warnings(), _environment_restored():
        return import_extra(module, "baselines")


@contextmanager
def lightning_contained() -> Iterator[None]:
    """Silence and undo Lightning's `seed_everything`, which every neuralforecast constructor calls.

    torch's generator is left to the caller, who also seeds the training that follows.
    """
    logger = logging.getLogger("lightning_fabric.utilities.seed")
    states = logger.disabled, random.getstate(), np.random.get_state()  # noqa: NPY002
    logger.disabled = True
    try:
        with _environment_restored():
            yield
    finally:
        logger.disabled = states[0]
        random.setstate(states[1])
        np.random.set_state(states[2])  # noqa: NPY002
