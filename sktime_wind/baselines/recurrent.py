"""The papers' recurrent baselines that no library has, as networks for `NetworkForecaster`."""

from typing import Any

import torch
from torch import nn

from ..checks import check_integer
from ..saving.names import PublicType


def _lstm(n_inputs: int, hidden_size: int, bidirectional: bool = False) -> nn.LSTM:
    check_integer("hidden_size", hidden_size, 1, 4096)
    return nn.LSTM(n_inputs, hidden_size, batch_first=True, bidirectional=bidirectional)


class BiLSTM(nn.Module, metaclass=PublicType):
    """An LSTM run both ways over the window; the features are its two final states.

    Examples
    --------
    >>> from sktime_wind import NetworkForecaster
    >>> from sktime_wind.baselines import BiLSTM
    >>> model = NetworkForecaster(network=BiLSTM, network_params={"hidden_size": 16})
    """

    def __init__(self, shape: Any, hidden_size: int = 32) -> None:
        super().__init__()
        self.lstm = _lstm(shape.n_variables, hidden_size, bidirectional=True)

    def forward(self, past: torch.Tensor, future: torch.Tensor) -> torch.Tensor:
        _, (states, _) = self.lstm(past)
        return states.transpose(0, 1).flatten(1)


class CNNLSTM(nn.Module, metaclass=PublicType):
    """CNN-LSTM: a convolution and max pooling over time, then an LSTM.

    Examples
    --------
    >>> from sktime_wind import NetworkForecaster
    >>> from sktime_wind.baselines import CNNLSTM
    >>> model = NetworkForecaster(network=CNNLSTM, network_params={"hidden_size": 16})
    """

    def __init__(self, shape: Any, hidden_size: int = 32) -> None:
        super().__init__()
        self.lstm = _lstm(hidden_size, hidden_size)
        self.convolution = nn.Sequential(
            nn.Conv1d(shape.n_variables, hidden_size, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(),
            nn.MaxPool1d(2, ceil_mode=True),  # keeps the newest row of an odd window
        )

    def forward(self, past: torch.Tensor, future: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.convolution(past.mT).mT)
        return states[:, -1]


class LSTMAttention(nn.Module, metaclass=PublicType):
    """An LSTM whose last state attends over all its states; with `n_modes`, VMD-LSTM-Attention.

    Examples
    --------
    >>> from sktime_wind import NetworkForecaster
    >>> from sktime_wind.baselines import LSTMAttention
    >>> model = NetworkForecaster(network=LSTMAttention, n_modes=5)
    """

    def __init__(self, shape: Any, hidden_size: int = 32) -> None:
        super().__init__()
        self.lstm = _lstm(shape.n_variables, hidden_size)
        self.query = nn.Linear(hidden_size, hidden_size)

    def forward(self, past: torch.Tensor, future: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(past)
        context = nn.functional.scaled_dot_product_attention(self.query(states[:, -1:]), states, states)
        return torch.cat([states[:, -1], context[:, 0]], dim=1)
