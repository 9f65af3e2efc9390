"""The adapter to neuralforecast's architectures."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state

from ..checks import POSITIVE, instance_of, integer, one_of, optional
from ..forecasting.base import fitted
from ..model.randomness import PrivateStream
from ..model.threads import plain_torch
from ..model.weights import Weights, load_weights, weights_of
from ..schema import Schema
from .architectures import ARCHITECTURES, NeuralForecastModule
from .base import Rule, WindowBaseline
from .windows import TrailingWindows

_N_CHECKS = 8
_VALIDATION_WINDOWS = 256


@contextmanager
def _float32_by_default() -> Iterator[None]:
    """neuralforecast mixes tensors of torch's default type with ones of float32."""
    outside = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(outside)


@dataclass(frozen=True, eq=False)
class Network(Rule):
    """One of neuralforecast's architectures, and its weights."""

    model: str
    hidden_size: int
    model_params: dict[str, Any]
    seed: int
    weights: Weights
    losses: pd.DataFrame | None = None

    schema = Schema("neuralforecast", "model hidden_size model_params seed weights losses")

    def power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        # Informer samples keys even in service: a fresh seed makes a forecast the same in any batch.
        with self.seeded_module(windows) as module, torch.no_grad():
            power = load_weights(module, self.weights).eval()(windows, ends)
        return power.double().numpy()[:, leads - 1]

    @contextmanager
    def seeded_module(self, windows: TrailingWindows) -> Iterator[NeuralForecastModule]:
        """An untrained module, and the random stream that goes on from its building."""
        with plain_torch(), PrivateStream(self.seed, torch.device("cpu")).active(), _float32_by_default():
            # Lightning seeds the GPUs too, and undoing that would start CUDA, which fails on an old driver.
            with mock.patch("torch.manual_seed", torch.default_generator.manual_seed):
                module = NeuralForecastModule(
                    self.model, windows, self.hidden_size, self.seed, self.model_params
                )
            yield module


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
    random_state : int, RandomState or None, default=0
        Seed.
    capacity, known_future
        As in `RidgeBaseline`.

    Attributes
    ----------
    history_ : pd.DataFrame
        `train_loss` and `validation_loss` by step, in standardised units.

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import NeuralForecastBaseline
    >>> y, X = make_wind_farm(n_rows=300)
    >>> NeuralForecastBaseline("MLP", max_steps=5).fit(y, X=X[["mast_speed"]], fh=[1, 2]).predict().shape
    (2,)
    """

    _tags = {"capability:random_state": True, "property:randomness": "derandomized"}
    _constraints = {
        **WindowBaseline._constraints,
        "model": one_of(*ARCHITECTURES),
        "hidden_size": integer(1, 4096),
        "model_params": optional(instance_of(dict)),
        "max_steps": integer(1),
        "batch_size": integer(1, 65_536),
        "learning_rate": POSITIVE,
    }

    history_ = fitted("predictor.rule.losses")
    _test_params = [
        {"model": model, "hidden_size": 4, "max_steps": 1, "batch_size": 2} for model in ("MLP", "GRU")
    ]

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
        known_future: Sequence[str] = (),
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> Rule:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        untrained = Network(self.model, self.hidden_size, dict(self.model_params or {}), seed, {})
        with untrained.seeded_module(windows) as module:
            weights, losses = self._optimise(module, windows, np.random.default_rng(seed))
        return replace(untrained, weights=weights, losses=losses)

    def _optimise(
        self, network: NeuralForecastModule, windows: TrailingWindows, rng: np.random.Generator
    ) -> tuple[Weights, pd.DataFrame]:
        leads = np.arange(1, windows.horizon + 1)
        ends, split = windows.training_ends(), len(windows.values) * 7 // 8
        ends = ends[np.any([~np.isnan(windows.targets(ends, lead)) for lead in leads.tolist()], axis=0)]
        if not len(ends):
            raise ValueError(
                "No window is followed by measured power with a weather forecast. Check X's stamps."
            )
        train, held_out = ends[ends + windows.horizon < split], ends[ends >= split - 1]
        if min(len(train), len(held_out)) == 0:  # too short a history to spare any rows
            train = held_out = ends
        held_out = held_out[:: math.ceil(len(held_out) / _VALIDATION_WINDOWS)]

        def loss_at(ends: np.ndarray) -> torch.Tensor:
            target = torch.from_numpy(windows.targets(ends[:, None], leads)).float()
            error = network(windows, ends) - target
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
                weights = weights_of(network)
        if best == math.inf:
            raise ValueError(f"{self.model} diverged. Lower learning_rate from {self.learning_rate}.")
        return weights, pd.DataFrame.from_dict(history, orient="index").rename_axis("step")
