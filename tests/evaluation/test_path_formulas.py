"""The scores of paths are those of scoringrules, on the targets that were observed."""

import numpy as np
import pytest

from sktime_wind.evaluation.scores import path_formulas

GENERATOR = np.random.default_rng(0)
PATHS, ACTUAL = GENERATOR.normal(size=(3, 5, 30)).clip(0), GENERATOR.normal(size=(3, 5)).clip(0)
ACTUAL[1, 2] = np.nan


def test_scores_are_those_of_scoringrules():
    rules = pytest.importorskip("scoringrules")
    seen = ~np.isnan(ACTUAL)
    actual, paths = ACTUAL[seen], PATHS[seen].T
    crps = rules.crps_ensemble(actual, paths, m_axis=0, estimator="nrg", backend="numpy")
    np.testing.assert_allclose(path_formulas.crps(ACTUAL, PATHS)[seen], crps)

    energy = rules.es_ensemble(actual, paths, backend="numpy") / np.sqrt(seen.sum())
    assert path_formulas.energy_score(ACTUAL, PATHS) == pytest.approx(energy)

    sites, leads = (np.abs(place[:, None] - place) for place in np.nonzero(seen))
    pairs = ((sites == 0) | (leads == 0)) & np.isin(sites + leads, [1, 2, 4])
    variogram = rules.vs_ensemble(actual, paths, pairs / pairs.sum(), p=0.5, backend="numpy")
    assert path_formulas.variogram_score(ACTUAL, PATHS) == pytest.approx(variogram)


def test_joint_scores_prefer_the_true_dependence():
    generator = np.random.default_rng(1)
    together = generator.normal(size=(1, 1, 200)) + 0.3 * generator.normal(size=(2, 6, 200))
    paths, outcomes = together[..., :100], np.moveaxis(together[..., 100:], -1, 0)
    shuffled = generator.permuted(paths, axis=-1)
    for score in (path_formulas.energy_score, path_formulas.variogram_score):
        assert sum(score(actual, paths) - score(actual, shuffled) for actual in outcomes) < 0


def test_a_tie_spans_the_ranks_that_it_could_have():
    low, high = path_formulas.rank_span(np.array([0, 5, np.nan]), np.tile([0, 0, 4], (3, 1)))
    np.testing.assert_allclose([low, high], [[0, 0.75, np.nan], [0.75, 1, np.nan]])
