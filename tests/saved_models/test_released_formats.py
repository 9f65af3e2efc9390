"""Models saved in every released format still open, and give the output that was recorded then."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_models.record import estimators, output

from sktime_wind.saving import FORMAT

FOLDER = Path(__file__).parent


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("format_*/*.pkl")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_gives_its_recorded_output(path):
    X = pd.read_csv(path.with_name("simulated_farm.csv"), index_col=0, parse_dates=True).asfreq("h")
    y = X.pop("power")
    recorded = np.loadtxt(path.with_suffix(".txt"), ndmin=2)
    np.testing.assert_allclose(output(pickle.loads(path.read_bytes()), y, X), recorded, rtol=1e-4, atol=2e-3)


def test_the_current_format_has_a_model_of_each_estimator():
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT}/*.pkl")} == set(estimators())
