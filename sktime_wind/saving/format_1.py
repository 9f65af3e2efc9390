"""The migration of estimators that were pickled in format 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.panel import Panel
from ..data.roles import Roles
from ..data.timegrid import TimeGrid
from ..model.calibration import Calibration
from ..model.configuration import Configuration
from ..model.scaling import Scaling

State = dict[str, Any]


@dataclass(frozen=True)
class WallClockGrid(TimeGrid):
    """The grid of a format 1 baseline, whose weights were learned on the local time of day."""

    def time_of_day(self, rows: np.ndarray) -> np.ndarray:
        stamps = self.stamps(rows)
        return (stamps.hour + stamps.minute / 60).to_numpy() / 24


@dataclass(frozen=True)
class TickGrid(TimeGrid):
    """The grid of a format 1 cleaner, which kept stamps as bare numbers, and so takes any kind of index."""

    def rows(self, index: pd.Index) -> np.ndarray:
        if isinstance(index, pd.DatetimeIndex):
            index = index.as_unit("ns")
        ticks = index.asi8 if hasattr(index, "freq") else index.to_numpy(np.int64)
        rows = np.round((ticks - self.origin) / self.step).astype(np.int64)
        if len(np.unique(rows)) < index.nunique():
            raise ValueError("Two stamps lie within one step. Resample the data to the step of fit.")
        return rows


def migrate(cls: type, saved: State) -> State:
    """The attributes that today's `cls` has, from those that it had."""
    state = {name: value for name, value in saved.items() if name != "_format"}
    for ancestor in cls.__mro__:
        if ancestor.__module__.startswith("sktime_wind.") and ancestor.__name__ in _MIGRATIONS:
            _MIGRATIONS[ancestor.__name__](cls, state)
    return state


def _neural(cls: Any, state: State) -> None:
    if "pretrained_" in state:
        state["pretrained_"] = _pretrained(cls, state, state["pretrained_"])
    origin, step = state.pop("_origin", None), state.pop("_step", None)
    if "_weights" not in state:
        return
    grid, roles, leads = TimeGrid(origin, step), _roles(state.pop("_roles")), state.pop("_fit_leads")
    if "_sites" in state:
        sites, site_names, units = state.pop("_sites"), state.pop("_site_names"), state.pop("_units")
        values, last_row = state.pop("_latest")[:, None], state.pop("_latest_row")
        shape = {"window_length": 0, "horizon": int(leads.max()), "correlation": np.zeros(0, np.float32)}
    else:
        sites, site_names, units = [None], [], [state.pop("_units")]
        values, last_row, shape = state.pop("_recent")[None], state.pop("_recent_end"), state.pop("_shape")
    names = (*site_names, state["_cutoff"].name)
    state["_recent"] = Panel(grid, tuple(sites), names, roles, last_row + 1 - values.shape[1], values)
    state["_calibration"] = Calibration(state.pop("_spread"))
    by_site = [
        {name: value for name, value in site.items() if name != "scaling"} | site["scaling"] for site in units
    ]
    scaling = Scaling(**{name: np.array([site[name] for site in by_site]) for name in by_site[0]})
    configuration = _configuration(cls, state, roles, len(sites), step, shape, leads)
    learned = (state.pop(name) for name in ("_weights", "_seed", "trained_until_"))
    state["_model"] = _model(configuration, scaling, shape, *learned)


def _pretrained(cls: Any, state: State, fleet: State) -> Any:
    shape = fleet["shape"]
    leads = np.arange(1, shape["horizon"] + 1)
    configuration = _configuration(cls, state, _roles(fleet["roles"]), 1, fleet["step"], shape, leads)
    return _model(
        configuration, Scaling.of_shares(**fleet["scaling"]), shape, fleet["weights"], 0, fleet["until"]
    )


def _model(
    configuration: Configuration, scaling: Scaling, shape: State, weights: list, seed: int, until: Any
) -> Any:
    from ..model.wind_model import WindModel  # only a neural forecaster pays for importing torch

    return WindModel(configuration, scaling, shape["correlation"], tuple(weights), seed, until)


def _configuration(
    cls: Any, state: State, roles: Roles, n_sites: int, step: Any, shape: State, leads: np.ndarray
) -> Configuration:
    return Configuration(
        architecture=cls._architecture,
        settings={name: state[name] for name in cls._settings},
        head="linear" if state.get("recipe") == "plain" else "wind",
        n_members=state["n_members"],
        roles=roles,
        capacity=state["capacity"],
        n_sites=n_sites,
        step=step,
        window_length=shape["window_length"],
        horizon=shape["horizon"],
        leads=tuple(leads.tolist()),
    )


def _roles(lists: State) -> Roles:
    return Roles(
        tuple(lists["measured"]), tuple(lists["ahead"]), tuple(lists["capacity"]), tuple(lists["runs"])
    )


def _nielsen(cls: type, state: State) -> None:
    if "_recent" in state:
        state["_n_rows"] = len(state["_recent"])
        state.pop("_index_name")
        _one_series(state, TimeGrid, Roles(), state["_recent"][:, None])


def _baseline(cls: type, state: State) -> None:
    state["known_future"] = ()
    if "_recent" in state:
        dated = isinstance(state["_end"], pd.Timestamp | pd.Period)
        roles = Roles(measured=tuple(state.pop("_columns")))
        _one_series(state, WallClockGrid if dated else TimeGrid, roles, state["_recent"])


def _one_series(state: State, kind: type[TimeGrid], roles: Roles, values: np.ndarray) -> None:
    grid = kind(state.pop("_end"), state.pop("_step"))
    state["_recent"] = Panel(grid, (None,), (state["_cutoff"].name,), roles, 1 - len(values), values[None])
    # These forecasters gave sktime a Series, so it had no need to remember y's name.
    name = state.pop("_name")
    if state["_y_metadata"]["mtype"] == "pd.Series":
        state["_converter_store_y"] = {"name": name}


def _decomposer(cls: type, state: State) -> None:
    if "_values" in state:
        grid = TimeGrid(state.pop("_origin"), state.pop("_step"))
        state["_recent"] = _from_rows(grid, state["columns_"], state.pop("_rows"), state.pop("_values"))


def _cleaner(cls: type, state: State) -> None:
    if "_history" in state:
        history = state.pop("_history")
        grid = TickGrid(int(history.index[-1]), state.pop("_step"))
        state["_recent"] = _from_rows(
            grid, state.pop("_inputs"), grid.rows(history.index), history.to_numpy()
        )
        state["_observed_until"] = 0


def _from_rows(grid: TimeGrid, columns: Any, rows: np.ndarray, values: np.ndarray) -> Panel:
    dense = np.full((1, rows[-1] + 1 - rows[0], len(columns)), np.nan)
    dense[0, rows - rows[0]] = values
    return Panel(grid, (None,), (None,), Roles(tuple(columns), has_power=False), int(rows[0]), dense)


_MIGRATIONS = {
    "NeuralForecaster": _neural,
    "NielsenForecaster": _nielsen,
    "WindowBaseline": _baseline,
    "Decomposer": _decomposer,
    "ScadaCleaner": _cleaner,
}
