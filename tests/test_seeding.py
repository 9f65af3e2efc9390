"""The net that conftest.py holds under draws with no seed."""

import random

import numpy as np


def test_draws_without_a_seed_follow_the_runs_seed(pytestconfig):
    seed = pytestconfig.getoption("--seed")
    entropy = random.Random(seed)
    for _ in range(2):
        assert np.random.default_rng().random() == np.random.default_rng(entropy.getrandbits(128)).random()
    assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    assert random.random() == random.Random(seed).random()
