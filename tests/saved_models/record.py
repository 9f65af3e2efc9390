"""Save each case in the current format, as a model file and as a pickle, with its outputs.

    cd tests && python -m saved_models.record [FOLDER]

The folder must be new: the files of a released format are never written again.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from saved_models.cases import FOLDER, cases, fit, outputs

from sktime_wind import save_model
from sktime_wind.saving import Versioned
from sktime_wind.saving.plain import FORMAT

# A pickle holds the same state as a model file, so the repository keeps only a few.
KEPT_PICKLES = ("panel_ridge", "pretrained", "zoned_cleaner")

if __name__ == "__main__":
    is_kept = len(sys.argv) == 1
    folder = FOLDER / f"format_{FORMAT}" if is_kept else Path(sys.argv[1])
    folder.mkdir(parents=True)
    for name, case in cases().items():
        estimator = fit(case)
        save_model(estimator, folder / f"{name}.model")
        # The pickle of one of sktime's pipelines holds its own pandas objects.
        if isinstance(estimator, Versioned) and (name in KEPT_PICKLES or not is_kept):
            (folder / f"{name}.pkl").write_bytes(pickle.dumps(estimator))
        for suffix, result in outputs(estimator, case).items():
            np.savetxt(folder / f"{name}{suffix}", result, "%.6f")
