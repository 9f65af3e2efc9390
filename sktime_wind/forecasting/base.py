"""What every forecaster on the backend shares: settings, weights, the time grid and sktime's outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from sktime.forecasting.base import ForecastingHorizon
from torch import nn

from ..backend import ensemble
from ..backend.devices import CUDA_OPTIONS, resolve_device
from ..backend.inference import request
from ..backend.randomness import PrivateStream
from ..backend.training import Check, Plan, Weights, load_weights, weights_of
from ..backend.windows import Windows
from ..checks import check_choice, check_integer, check_real
from ..saving import Versioned
from ..timegrid import infer_step, positions, stamps
from .columns import Roles, all_columns, read_rows
from .guarded import GuardedForecaster
from .units import Units, standard_bounds

_MAX_STEP_FLOATS = 2**29  # in one layer of one training step


class _LiveNetworks:
    """Networks built from the stored weights. They are a cache, so they are neither copied nor compared."""

    def __init__(self) -> None:
        self.entry: tuple[list[Weights], torch.device, list[nn.Module]] | None = None

    def __deepcopy__(self, memo: dict) -> "_LiveNetworks":
        return _LiveNetworks()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LiveNetworks)


def _finite_frame(index: pd.Index, forecasts: np.ndarray, columns: Any) -> pd.DataFrame:
    if (bad := ~np.isfinite(forecasts).all(1)).any():
        raise FloatingPointError(
            f"The network's forecast for {index[bad][0]} is not finite. "
            "Look for inputs far outside the range of the training rows."
        )
    return pd.DataFrame(forecasts, index, columns)


class BackendForecaster(Versioned, GuardedForecaster):
    """Fitted state is plain data, and is replaced rather than changed in place."""

    _tags = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "y_inner_mtype": "pd.DataFrame",
        "X_inner_mtype": "pd.DataFrame",
        "X-y-must-have-same-index": False,
        "requires-fh-in-fit": False,
        "capability:exogenous": True,
        "capability:categorical_in_X": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }

    _rows_per_step = 30  # of history, for the default number of training steps

    capacity: float | str | None
    n_members: int
    max_steps: int | None
    batch_size: int
    learning_rate: float
    device: str
    cuda_options: Sequence[str]
    random_state: int | None
    verbose: bool
    _roles: Roles
    _weights: list[Weights]

    def __init__(self, parameters: dict[str, Any]) -> None:
        """Store the subclass's arguments, given as its `locals()`, unchanged, as sktime requires."""
        self.__dict__.update({name: parameters[name] for name in self.get_param_names()})
        self._live = _LiveNetworks()
        super().__init__()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_live"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._live = _LiveNetworks()

    def _build(self, member: int) -> nn.Module:
        """A new, untrained network for the fitted shapes."""
        raise NotImplementedError

    def _forecast(
        self, leads: np.ndarray, X: pd.DataFrame | None, alpha: list[float] | None
    ) -> tuple[pd.Index, np.ndarray]:
        """The index, and the mean [row, 1] or the quantiles [row, alpha], from the cutoff."""
        raise NotImplementedError

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        return _finite_frame(*self._forecast(self._leads(fh), X, None), self._get_columns("predict"))

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        index, quantiles = self._forecast(self._leads(fh), X, alpha)
        return _finite_frame(index, quantiles, self._get_columns("predict_quantiles", alpha=alpha))

    def _set_cutoff_from_y(self, y: pd.DataFrame) -> None:
        """Keep the step that fit found, since sktime loses it on an index with gaps or of one row."""
        times = y.index.get_level_values(-1)
        per_series = y.index.nlevels > 1 and "pd-multiindex" not in self.get_tag("y_inner_mtype")
        if self.is_fitted and not self._is_vectorized and (per_series or y.shape[1] > 1):
            raise ValueError("y holds more series than the y given to fit. Fit again to add them.")
        if per_series:
            return super()._set_cutoff_from_y(y)  # each series gets a forecaster, and a step, of its own
        if not self.is_fitted:
            self._step = infer_step(times.unique().sort_values() if y.index.nlevels > 1 else times)
            self._origin = times.min()
        self._cutoff = stamps(np.array([self._rows(times).max()]), self._origin, self._step).rename(
            times.name
        )

    def _rows(self, index: pd.Index) -> np.ndarray:
        return positions(index, self._origin, self._step)

    def _stamps_ahead(self, leads: np.ndarray) -> pd.Index:
        return stamps(leads, self._cutoff[0], self._step).rename(self._cutoff.name)

    def _read(
        self, y: pd.DataFrame, X: pd.DataFrame | None, rows: np.ndarray, origin: Any = None
    ) -> np.ndarray:
        """Power and the columns of X [row, column] at these rows of the grid."""
        grid = rows, self._origin if origin is None else origin, self._step
        return np.hstack(
            [read_rows(y, y.columns, *grid, name="y"), read_rows(X, all_columns(self._roles), *grid)]
        )

    def _check_settings(self) -> None:
        """Refuse a bad parameter before any work is done."""
        if self.capacity is not None and not isinstance(self.capacity, str):
            check_real("capacity", self.capacity, 0, strict=True)
        check_integer("n_members", self.n_members, 1, 100)
        if self.max_steps is not None:
            check_integer("max_steps", self.max_steps, 1, 10_000_000)
        check_integer("batch_size", self.batch_size, 1, 65_536)
        check_real("learning_rate", self.learning_rate, 0, strict=True)
        if self.random_state is not None:
            check_integer("random_state", self.random_state, 0)
        check_choice("verbose", self.verbose, (True, False))
        if not isinstance(self.cuda_options, tuple | list):
            raise TypeError(
                f"cuda_options must be a tuple drawn from {CUDA_OPTIONS}, not {self.cuda_options!r}."
            )
        for option in self.cuda_options:
            check_choice("each of cuda_options", option, CUDA_OPTIONS)
        resolve_device(self.device)

    def _check_memory(self, floats_per_window: int, parameters: str) -> None:
        if floats_per_window * self.batch_size > _MAX_STEP_FLOATS:
            size = 4 * floats_per_window * self.batch_size / 2**30
            raise ValueError(
                f"One layer of one training step would take {size:,.0f} GB, over the limit of 2 GB. "
                f"Lower {parameters} or batch_size."
            )

    def _device(self) -> torch.device:
        # Fit refuses an absent device, so only a model loaded on another machine falls back.
        return resolve_device(self.device, fall_back=True)

    def _new_networks(self, weights: list[Weights] | None) -> list[nn.Module]:
        with PrivateStream(self._seed, torch.device("cpu")).active():
            networks = [self._build(member) for member in range(self.n_members)]
        if weights:
            networks = [load_weights(net, weights[i % len(weights)]) for i, net in enumerate(networks)]
        return [network.to(self._device()).eval() for network in networks]

    def _networks(self) -> list[nn.Module]:
        entry, device = self._live.entry, self._device()
        if entry is None or entry[0] is not self._weights or entry[1] != device:
            entry = self._live.entry = self._weights, device, self._new_networks(self._weights)
        return entry[2]

    def _plan(self, windows: Windows, leads: np.ndarray, sites: list[Units], warm: bool = False) -> Plan:
        # A short history can undo what `warm` weights know, so it gets few steps and a low rate.
        steps = np.clip(windows.lengths.sum() // self._rows_per_step, 1 if warm else 300, 1000)
        return Plan(
            steps=self.max_steps or int(steps),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate / (8 if warm else 1),
            tuned=getattr(self, "recipe", "tuned") == "tuned",
            requested=request(leads, windows.horizon, windows.device),
            bounds=standard_bounds(sites),
            cuda_options=tuple(self.cuda_options),
        )

    def _train(
        self, windows: Windows, leads: np.ndarray, sites: list[Units], start: list[Weights] | None = None
    ) -> tuple[list[Weights], ensemble.Report]:
        """Train new networks, from nothing or from the weights `start`."""
        self._seed = int(np.random.default_rng(self.random_state).integers(2**31))
        networks, plan = self._new_networks(start), self._plan(windows, leads, sites, bool(start))
        report = ensemble.train(networks, windows, plan, self._seed, bool(start), self.verbose)
        return [weights_of(network) for network in networks], report

    def _keep(self, weights: list[Weights], report: ensemble.Report) -> None:
        """Store the outcome of fit."""
        self._weights, self._spread = weights, report.spread
        checks = np.array([check for member in report.checks for check in member])
        steps = pd.Index(checks[:, 0].astype(int), name="step")
        history = pd.DataFrame(checks[:, 1:], steps, Check._fields[1:])
        self.history_ = history if steps.is_unique else history.groupby("step").mean()
        self.n_skipped_ = report.n_skipped
        self.trained_until_ = self._cutoff[0]

    def _fine_tune(self, windows: Windows, leads: np.ndarray, sites: list[Units], n_new: int) -> None:
        """Learn from the last `n_new` rows, on copies, so that a failure changes nothing."""
        networks = self._new_networks(self._weights)
        seed = self._seed + abs(int(self._rows(self._cutoff)[0]))
        ensemble.fine_tune(networks, windows, self._plan(windows, leads, sites), n_new, seed)
        self._weights = [weights_of(network) for network in networks]
        self.trained_until_ = max(self.trained_until_, self._cutoff[0])
