"""The adapter to neuralforecast's architectures."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state

from ..backend.randomness import PrivateStream
from ..checks import check_choice, check_integer, check_real
from ..saving import public
from .architectures import ARCHITECTURES, Architecture
from .base import WindowBaseline
from .windows import Windows

_N_CHECKS = 8
_VALIDATION_WINDOWS = 256


@public("sktime_wind.baselines")
class NeuralForecastBaseline(WindowBaseline):
    """An architecture from neuralforecast, trained on the squared error of power.

    Training is Adam on a one-cycle schedule. It holds out the last eighth of the rows and keeps the weights
    that did best on them. Lightning's trainer is not used, so nothing is logged or written.

    Parameters
    ----------
    model : str, default="iTransformer"
        "MLP", "LSTM", "GRU", "TCN", "VanillaTransformer", "Informer", "Autoformer", "FEDformer" or
        "iTransformer".
    hidden_size : int, default=32
        Width; for the transformers, a multiple of 8.
    model_params : dict, optional
        Further arguments of the architecture, such as `{"use_norm": False}`.
    max_steps : int, default=500
        Training steps.
    batch_size : int, default=64
        Windows in a step.
    learning_rate : float, default=0.005
        The schedule's peak.
    window_length : int, optional
        Rows of power and X that a forecast reads. By default the largest lead, and at least 24.
    capacity : float, optional
        Upper limit of the forecast.
    random_state : int, RandomState or None, default=0
        Seed.

    Attributes
    ----------
    history_ : pd.DataFrame
        `train_loss` and `validation_loss` by step, in standardised units.

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import NeuralForecastBaseline
    >>> y, X = make_wind_farm(n_rows=300)
    >>> NeuralForecastBaseline("MLP", max_steps=5).fit(y, X=X, fh=[1, 2]).predict().shape
    (2,)
    """

    _tags = {"capability:random_state": True, "property:randomness": "derandomized"}

    def __init__(
        self,
        model: str = "iTransformer",
        hidden_size: int = 32,
        model_params: dict[str, Any] | None = None,
        max_steps: int = 500,
        batch_size: int = 64,
        learning_rate: float = 5e-3,
        window_length: int | None = None,
        capacity: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.hidden_size = hidden_size
        self.model_params = model_params
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.window_length = window_length
        self.capacity = capacity
        self.random_state = random_state
        super().__init__()

    def _learn(self, windows: Windows) -> None:
        check_choice("model", self.model, ARCHITECTURES)
        check_integer("hidden_size", self.hidden_size, 1, 4096)
        check_integer("max_steps", self.max_steps, 1)
        check_integer("batch_size", self.batch_size, 1, 65_536)
        check_real("learning_rate", self.learning_rate, 0, strict=True)
        if not isinstance(self.model_params, dict | None):
            raise TypeError(f"model_params must be a dict, not {self.model_params!r}.")
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with self._seeded_network(windows.values.shape[1]) as network:
            self._train(network, windows)

    def _train(self, network: Architecture, windows: Windows) -> None:
        leads, rng = np.arange(1, self.horizon_ + 1), np.random.default_rng(self._seed)
        ends, split = windows.training_ends(self.horizon_), len(windows.values) * 7 // 8
        train, held_out = ends[ends + self.horizon_ < split], ends[ends >= split - 1]
        if min(len(train), len(held_out)) == 0:  # too short a history to spare any rows
            train = held_out = ends
        held_out = held_out[:: math.ceil(len(held_out) / _VALIDATION_WINDOWS)]

        def loss_at(ends: np.ndarray) -> torch.Tensor:
            target = torch.from_numpy(windows.targets(ends[:, None], leads)).float()
            error = network(torch.from_numpy(windows.past(ends)).float()) - target
            return error[~target.isnan()].square().mean()

        optimiser = torch.optim.Adam(network.parameters(), fused=self.model != "FEDformer")  # complex weights
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, self.max_steps + 1)
        history, best = {}, math.inf
        for steps in np.array_split(np.arange(1, self.max_steps + 1), min(_N_CHECKS, self.max_steps)):
            network.train()
            total = 0.0
            for _ in steps:
                optimiser.zero_grad()
                with torch.enable_grad():
                    loss = loss_at(rng.choice(train, self.batch_size))
                    loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                total += loss.item()
            network.eval()
            with torch.no_grad():
                validation = loss_at(held_out).item()
            history[steps[-1]] = {"train_loss": total / len(steps), "validation_loss": validation}
            if validation < best:
                best = validation
                self.weights_ = {name: value.numpy().copy() for name, value in network.state_dict().items()}
        if best == math.inf:
            raise ValueError(f"{self.model} diverged. Lower learning_rate from {self.learning_rate}.")
        self.history_ = pd.DataFrame.from_dict(history, orient="index").rename_axis("step")

    def _forecast(self, past: np.ndarray, leads: np.ndarray) -> np.ndarray:
        # Informer samples keys even in service: a fresh seed makes a forecast the same in any batch.
        with self._seeded_network(past.shape[2]) as network, torch.no_grad():
            network.load_state_dict({name: torch.tensor(value) for name, value in self.weights_.items()})
            return network.eval()(torch.from_numpy(past).float()).double().numpy()[:, leads - 1]

    @contextmanager
    def _seeded_network(self, n_variables: int) -> Iterator[Architecture]:
        # The stream keeps threads apart; the fork undoes Lightning's seeding of the GPUs too.
        stream = PrivateStream(self._seed, torch.device("cpu"))
        with stream.active(), torch.random.fork_rng(range(torch.cuda.device_count())):
            shape = self.window_length_, n_variables, self.horizon_
            yield Architecture(self.model, *shape, self.hidden_size, self._seed, self.model_params or {})

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's estimator checks."""
        return [
            {"model": model, "hidden_size": 4, "max_steps": 1, "batch_size": 2} for model in ("MLP", "GRU")
        ]
