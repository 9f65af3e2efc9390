import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

# Not a small number: a test that global state is left alone must notice a stray `seed(0)`.
DEFAULT_SEED = 731_905

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption(
        "--seed", type=int, default=DEFAULT_SEED, help="of every draw that has no seed of its own"
    )


def seed_unseeded_draws(config):
    seed = config.getoption("--seed")
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    # `random_state=None` and skpro's `sample` call `default_rng()`, which ignores the global generator and
    # asks this function for the system's entropy. Two such calls in a test still differ.
    np.random.bit_generator.randbits = random.Random(seed).getrandbits
    if torch := sys.modules.get("torch"):  # a test file that draws from it has imported it by now
        torch.default_generator.manual_seed(seed)


def pytest_collectstart(collector):
    seed_unseeded_draws(collector.config)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """For the fixtures that tests share, which are made before `repeatable_draws` runs."""
    seed_unseeded_draws(item.config)


@pytest.fixture(autouse=True)
def repeatable_draws(pytestconfig):
    """A test draws the same numbers whichever tests ran before it."""
    seed_unseeded_draws(pytestconfig)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real wind data; tests that ask for it skip where there is none."""
    folder = os.environ.get("SKTIME_WIND_DATA")
    if not (folder and Path(folder).is_dir()):
        pytest.skip("set SKTIME_WIND_DATA to the folder of real data")
    return Path(folder)
