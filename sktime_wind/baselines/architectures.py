"""neuralforecast's models as modules from a window to a forecast, each reading every variable."""

import inspect
from typing import Any

import numpy as np
import torch
from torch import nn

from .quiet import import_quietly, lightning_contained
from .windows import N_WEATHER_FEATURES, TrailingWindows

_RECURRENT = ("LSTM", "GRU")
_ENCODER_DECODERS = ("VanillaTransformer", "Informer", "Autoformer", "FEDformer")
ARCHITECTURES = ("MLP", *_RECURRENT, "TCN", *_ENCODER_DECODERS, "iTransformer")
_MIN_TRANSFORMER_WINDOW = 8


def _sizes(name: str, width: int) -> dict[str, Any]:
    if name == "MLP":
        return {"hidden_size": width}
    if name == "iTransformer":
        return {"hidden_size": width, "d_ff": 2 * width}
    if name in _ENCODER_DECODERS:
        # On a CPU, dropout on every attention weight costs more than the attention.
        return {"hidden_size": width, "conv_hidden_size": 2 * width, "dropout": 0.0}
    layers = {"encoder_n_layers": 1} if name in _RECURRENT else {}
    return {"encoder_hidden_size": width, "decoder_hidden_size": width, **layers}


class NeuralForecastModule(nn.Module):
    """Maps the windows that end at some rows to `power[window, lead]`. Building one seeds torch."""

    def __init__(self, name: str, windows: TrailingWindows, width: int, seed: int, params: dict) -> None:
        super().__init__()
        self.name, self.horizon = name, windows.horizon
        n_variables = windows.values.shape[1]
        model = getattr(import_quietly("neuralforecast.models"), name)
        loss = import_quietly("neuralforecast.losses.pytorch").MSE()
        # The constructors would pass a misspelt name on to a trainer that is never built.
        if unknown := params.keys() - inspect.signature(model).parameters.keys():
            raise ValueError(f"{name} has no parameter {unknown.pop()!r}. Remove it from model_params.")
        if name in (*_ENCODER_DECODERS, "iTransformer") and width % 8:
            raise ValueError(f"hidden_size must be a multiple of 8 for {name}, not {width}.")
        if name in _ENCODER_DECODERS and windows.length < _MIN_TRANSFORMER_WINDOW:
            raise ValueError(
                f"{name} needs a window of {_MIN_TRANSFORMER_WINDOW} rows, and has {windows.length}. "
                "Raise window_length, or pass a longer history."
            )
        settings = {"h": self.horizon, "input_size": windows.length, "loss": loss, "random_seed": seed}
        covariates = [str(variable) for variable in range(1, n_variables)]
        if name == "iTransformer":
            settings["n_series"] = n_variables
        else:
            settings["futr_exog_list" if name in _ENCODER_DECODERS else "hist_exog_list"] = covariates
        if name in _RECURRENT:
            # Given h leads, these decode lead 1 from the state h - 1 rows before the cutoff, blind to the
            # newest rows. As one lead with h outputs, all are decoded from the last state.
            settings["h"], loss.outputsize_multiplier = 1, self.horizon
        with lightning_contained():
            self.model = model(**settings | _sizes(name, width) | params)
        # Not every architecture takes future inputs, so all are given the weather in the same way.
        self.correction = None
        if windows.n_weather:
            n_inputs = N_WEATHER_FEATURES * windows.n_weather + 2
            self.correction = nn.Sequential(nn.Linear(n_inputs, width), nn.GELU(), nn.Linear(width, 1))

    def forward(self, windows: TrailingWindows, ends: np.ndarray) -> torch.Tensor:
        power = self._from_past(torch.from_numpy(windows.past(ends)).float())
        if self.correction is None:
            return power
        weather = torch.from_numpy(windows.weather(ends[:, None], np.arange(1, self.horizon + 1))).float()
        leads = torch.linspace(-1, 1, self.horizon).expand_as(power)
        return power + self.correction(torch.cat([weather, torch.stack([power, leads], -1)], -1))[..., 0]

    def _from_past(self, past: torch.Tensor) -> torch.Tensor:
        power, covariates = past[..., :1], past[..., 1:]
        inputs = {"insample_y": power, "hist_exog": covariates, "futr_exog": None, "stat_exog": None}
        if self.name == "iTransformer":
            return self.model(inputs | {"insample_y": past})[..., 0]
        if self.name in _ENCODER_DECODERS:
            # These take covariates only if they span the horizon, so the last measurement is held over it.
            inputs["futr_exog"] = torch.cat([covariates, covariates[:, -1:].expand(-1, self.horizon, -1)], 1)
        return self.model(inputs).flatten(1)
