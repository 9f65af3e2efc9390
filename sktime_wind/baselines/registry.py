"""The baselines by name."""

from typing import Any

from sktime.forecasting.base import BaseForecaster

import sktime_wind

from ..checks import check_choice

# Classes are given by name, so that asking for ridge regression imports no torch.
_CLASSICAL = {
    "persistence": "PersistenceBaseline",
    "ridge": "RidgeBaseline",
    "arima": "ARIMABaseline",
    "random_forest": "RandomForestBaseline",
    "boosted_trees": "BoostedTreesBaseline",
}
_NEURALFORECAST: dict[str, dict[str, Any]] = {
    "mlp": {"model": "MLP"},
    "lstm": {"model": "LSTM"},
    "gru": {"model": "GRU"},
    "tcn": {"model": "TCN"},
    "transformer": {"model": "VanillaTransformer", "batch_size": 32},
    "informer": {"model": "Informer", "batch_size": 32},
    "autoformer": {"model": "Autoformer", "batch_size": 32},
    "fedformer": {"model": "FEDformer", "batch_size": 32},
    "itransformer": {"model": "iTransformer"},
}
_NETWORKS = {"bilstm": ("BiLSTM", 0), "cnn_lstm": ("CNNLSTM", 0), "vmd_lstm_attention": ("LSTMAttention", 5)}

BASELINES = (*_CLASSICAL, *_NEURALFORECAST, *_NETWORKS)


def make_baseline(name: str, **settings: Any) -> BaseForecaster:
    """A comparison model from either paper, or persistence or ridge regression, ready to fit.

    Parameters
    ----------
    name : str
        One of `BASELINES`.
    **settings
        Parameters of the forecaster's class, in place of the defaults. All take `window_length`,
        `known_future` and `capacity`, and the neural ones `max_steps`, `batch_size` and `learning_rate`.

    Examples
    --------
    >>> from sktime_wind.baselines import make_baseline
    >>> make_baseline("ridge", window_length=48)
    RidgeBaseline(window_length=48)
    """
    check_choice("name", name, BASELINES)
    classes = sktime_wind.baselines
    if name in _CLASSICAL:
        return getattr(classes, _CLASSICAL[name])(**settings)
    if name in _NEURALFORECAST:
        return classes.NeuralForecastBaseline(**_NEURALFORECAST[name] | settings)
    network, n_modes = _NETWORKS[name]
    defaults = {
        "network": getattr(classes, network),
        "n_modes": n_modes,
        "window_length": 96,
        "random_state": 0,
    }
    return sktime_wind.NetworkForecaster(**defaults | settings)
