"""Write a tiny fitted model of each estimator, with its input and output, for the current format.

Run this once when FORMAT is raised. The files of a released format are never written again.
"""

import pickle
from pathlib import Path

import numpy as np

import sktime_wind as wind
from sktime_wind.baselines import make_baseline
from sktime_wind.saving import FORMAT

N_TRAINING, N_SEEN = 120, 130


def estimators():
    training = {"max_steps": 30, "batch_size": 16, "random_state": 0}
    window = training | {"window_length": 12, "n_members": 1}
    weather = {"known_future": ("nwp_speed",), "capacity": 99.0}
    graph, attention = (
        window | {"width": 4, "channels": 2},
        window | {"width": 8, "n_modes": 2, "patch_length": 4},
    )
    return {
        "mstgcn": wind.MSTGCNForecaster(**graph | {"n_members": 2}),
        "mstgcn_published": wind.MSTGCNForecaster.as_published(**graph | weather | {"n_heads": 2}),
        "time_attention": wind.TimeAttentionForecaster(**attention | weather),
        "time_attention_published": wind.TimeAttentionForecaster.as_published(**attention),
        "network": wind.NetworkForecaster(network_params={"width": 4}, n_modes=1, **window),
        "weather_to_power": wind.WeatherToPowerForecaster(width=4, **training),
        "nielsen": wind.NielsenForecaster(),
        "persistence": make_baseline("persistence"),
        "ridge": make_baseline("ridge", window_length=4),
        "mlp": make_baseline("mlp", window_length=4, hidden_size=4, **training),
        "msf": wind.MSFDecomposer(),
        "vmd": wind.VMDDecomposer(n_modes=2, window_length=16),
        "cleaner": wind.ScadaCleaner(),
        "features": wind.WindFeatures(),
        "selector": wind.CorrelationSelector(n_features=1),
    }


def output(estimator, y, X):
    """What a loaded estimator gives after moving on by a few rows."""
    new = slice(N_TRAINING, N_SEEN)
    if hasattr(estimator, "transform"):
        return estimator.update(X[new], update_params=False).transform(X[new]).to_numpy(float)
    columns = [estimator.update(y[new], X=X[new], update_params=False).predict(X=X[N_SEEN:])]
    if estimator.get_tag("capability:pred_int"):
        columns.append(estimator.predict_quantiles(X=X[N_SEEN:], alpha=[0.05, 0.45, 0.9]))
    return np.column_stack(columns)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT}")
    folder.mkdir()
    y, X = wind.make_wind_farm(140, freq="1h")
    X = X[["mast_speed", "mast_direction", "nwp_speed"]].round(2)
    y = y.round(2)
    X.join(y).to_csv(folder / "simulated_farm.csv")
    for name, estimator in estimators().items():
        if hasattr(estimator, "transform"):
            estimator.fit(X[:N_TRAINING], y[:N_TRAINING])
        else:
            estimator.fit(y[:N_TRAINING], X=X[:N_TRAINING], fh=[1, 2, 3, 4])
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(estimator))
        np.savetxt(folder / f"{name}.txt", output(estimator, y, X), "%.6f")
