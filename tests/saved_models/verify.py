"""Check that every model in a folder of `record` opens, and gives its recorded outputs.

cd tests && python -m saved_models.verify FOLDER
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from saved_models.cases import FOLDER, cases, outputs

from sktime_wind import load_model


def saved_in(folder):
    return sorted([*folder.glob("*.pkl"), *folder.glob("*.model")])


def reopen(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pkl" else load_model(path)


def verify(path, estimator):
    for suffix, result in outputs(estimator, cases()[path.stem]).items():
        recorded = np.loadtxt(path.with_suffix(suffix), ndmin=2)
        np.testing.assert_allclose(result, recorded, rtol=1e-4, atol=2e-3, err_msg=str(path))


def verify_released():
    """Check the models that the repository keeps, of every format."""
    paths = [path for folder in FOLDER.glob("format_*") for path in saved_in(folder)]
    if pd.__version__ < "3":  # format 1 pickled pandas' own objects, and these are pandas 3's
        paths = [path for path in paths if path.parent.name != "format_1"]
    for path in paths:
        verify(path, reopen(path))
    print(f"{len(paths)} released models open under pandas {pd.__version__}.")


if __name__ == "__main__":
    paths = saved_in(Path(sys.argv[1]))
    assert {path.stem for path in paths} == set(cases())
    for path in paths:
        verify(path, reopen(path))
    print(f"{len(paths)} saved models open under pandas {pd.__version__}.")
