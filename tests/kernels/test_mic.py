from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from sktime_wind import mic
from sktime_wind.kernels.mic import MAX_POINTS, _information

LINE = np.linspace(0, 1, 1000)
WAVE = np.sin(10 * np.pi * LINE) + LINE
A, B = np.random.RandomState(1).rand(2, 500)


@pytest.mark.parametrize(
    ("x", "y", "minepy"),
    [
        (LINE, WAVE, 1.0),
        (LINE, WAVE + np.random.RandomState(0).uniform(-1, 1, 1000), 0.505716693417),
        (A, B, 0.157143435013),
        (A, np.clip(2 * A - 0.5 + 0.5 * (B - 0.5), 0, 1), 0.939633996508),
    ],
)
def test_gives_the_values_of_minepy_either_way_round(x, y, minepy):
    assert mic(x, y) == mic(y, x) == pytest.approx(minepy, abs=1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_the_pruned_search_finds_the_best_of_all_grids(seed):
    counts = np.random.default_rng(seed).integers(0, 6, (3, 11))
    below = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)]).astype(np.uint32)
    sizes = np.arange(counts.sum() + 1)
    table = np.round(1e9 * sizes * np.log(np.maximum(sizes, 1))).astype(np.int64)

    def entropy(cuts):
        cells = np.diff(below[:, [0, *cuts, 11]])
        return table[cells.sum(axis=0)].sum() - table[cells].sum()

    best = [entropy(()) - min(map(entropy, combinations(range(1, 11), k))) for k in range(1, 6)]
    np.testing.assert_allclose(_information(below, 6, table), best, atol=10)


def test_only_ranks_matter_and_ties_stay_together():
    x, y = A.round(1), (A + B).round(1)
    shuffled = np.random.default_rng(0).permutation(500)
    assert mic(x, y) == mic(np.exp(x[shuffled]), 1000 * y[shuffled])


def test_a_constant_scores_zero():
    assert mic(np.ones(500), B) == 0


def test_pairs_with_a_gap_are_left_out():
    assert mic(pd.Series([np.nan, 1, *A]), [1, np.nan, *B]) == mic(A, B)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (A, B[1:], "equally long"),
        ([1, 2, 3], [1, 2, 3], "from 4 to"),
        (np.zeros(MAX_POINTS + 1), np.zeros(MAX_POINTS + 1), "500,000"),
        (A.reshape(2, -1), B, "x must have one dimension"),
        ([1, 2, 3, 4], [1, np.inf, 3, 4], "y is infinite at position 1"),
        (list("abcd"), [1, 2, 3, 4], "x must hold numbers"),
    ],
)
def test_bad_input_is_named(x, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mic(x, y)
