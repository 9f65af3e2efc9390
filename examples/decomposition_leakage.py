"""How much a whole-series decomposition flatters a backtest, and what it costs in service.

    python examples/decomposition_leakage.py              # a simulated farm
    python examples/decomposition_leakage.py DATA_FOLDER  # DATA_FOLDER/german-tso/50Hertz.csv

One ridge regression forecasts the next 96 steps from the last 96, in four set-ups.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error

from sktime_wind import make_wind_farm, vmd
from sktime_wind.datasets import load_german_tso
from sktime_wind.kernels.trailing_vmd import trailing_modes

LAGS = HORIZON = 96
WINDOW = 672
N_MODES = 5
ITERATIONS = {"tol": 0, "max_iter": 500}
PENALTIES = (0.01, 1.0, 100.0, 10_000.0)


def fit_ridge(inputs, targets, train, validation):
    """The ridge regression on the training origins whose penalty does best on the validation origins."""
    models = [Ridge(penalty).fit(inputs[train], targets[train]) for penalty in PENALTIES]
    return min(models, key=lambda m: mean_squared_error(targets[validation], m.predict(inputs[validation])))


def leakage_table(power):
    """Test MSE of each set-up, in standardised units, on a 70/10/20 split in time."""
    train_end, validation_end = int(0.7 * len(power)), int(0.8 * len(power))
    x = ((power - power.iloc[:train_end].mean()) / power.iloc[:train_end].std()).to_numpy()

    # An origin is the last row that a forecast may use. No target crosses into the next part.
    origins = np.arange(WINDOW - 1, len(x) - HORIZON)
    train = origins + HORIZON < train_end
    validation = (origins >= train_end) & (origins + HORIZON < validation_end)
    test = origins >= validation_end
    targets = sliding_window_view(x, HORIZON)[origins + 1]

    lags = origins[:, None] + np.arange(1 - LAGS, 1)
    whole = vmd(x, N_MODES, **ITERATIONS).modes.T[lags].transpose(0, 2, 1)
    trailing = trailing_modes(x[:, None], origins, WINDOW, N_MODES, keep=LAGS, **ITERATIONS)
    inputs = {
        "raw lags": x[lags],
        "whole-series modes": whole.reshape(len(origins), -1),
        "trailing modes": trailing.reshape(len(origins), -1).astype(float),
    }
    models = {name: fit_ridge(values, targets, train, validation) for name, values in inputs.items()}

    setups = [(name, name) for name in inputs] + [("whole-series modes", "trailing modes")]
    rows = []
    for trained, served in setups:
        error = mean_squared_error(targets[test], models[trained].predict(inputs[served][test]))
        rows.append((trained, served, f"{models[trained].alpha:g}", error))
    return pd.DataFrame(rows, columns=["trained on", "served", "penalty", "MSE"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="a folder that holds german-tso/50Hertz.csv")
    folder = parser.parse_args().data
    y, _ = load_german_tso(folder / "german-tso" / "50Hertz.csv") if folder else make_wind_farm(n_rows=4000)
    print(f"{'50Hertz' if folder else 'A simulated farm'}, {len(y):,} rows")
    print(leakage_table(y).to_string(index=False, float_format="{:.3f}".format))
