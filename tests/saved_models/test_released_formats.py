"""Models saved in every released format still open, and give the output that was recorded then."""

import pickle

import numpy as np
import pytest
from saved_models.cases import FOLDER, cases, outputs

from sktime_wind.saving import FORMAT


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("format_*/*.pkl")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_gives_its_recorded_output(path):
    results = outputs(pickle.loads(path.read_bytes()), *cases()[path.stem].data())
    for suffix, result in zip((".before.txt", ".txt"), results, strict=True):
        recorded = np.loadtxt(path.with_suffix(suffix), ndmin=2)
        np.testing.assert_allclose(result, recorded, rtol=1e-4, atol=2e-3)


def test_the_current_format_has_a_model_of_each_case():
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT}/*.pkl")} == set(cases())
