"""Save each case that the current format has no model of yet, with its outputs.

    cd tests && python -m saved_models.record

A file that exists is never written again.
"""

import pickle

import numpy as np
from saved_models.cases import FOLDER, cases, fit, outputs

from sktime_wind.saving import FORMAT

if __name__ == "__main__":
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, case in cases().items():
        saved = folder / f"{name}.pkl"
        if not saved.exists():
            saved.write_bytes(pickle.dumps(fit(case)))
        results = outputs(pickle.loads(saved.read_bytes()), *case.data())
        for suffix, result in zip((".before.txt", ".txt"), results, strict=True):
            if not saved.with_suffix(suffix).exists():
                np.savetxt(saved.with_suffix(suffix), result, "%.6f")
