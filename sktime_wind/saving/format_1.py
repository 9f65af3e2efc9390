"""The migration of estimators that were pickled in format 1."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.history import History
from ..data.layout import Layout
from ..data.limits import Limits, physical_range
from ..data.panel import Panel
from ..data.quantities import quantity
from ..data.roles import Roles
from ..data.screen import Screen
from ..data.timegrid import TimeGrid
from ..model.calibration import Calibration
from ..model.configuration import Configuration
from ..model.scaling import Scaling

State = dict[str, Any]
_NEVER = 2**62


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
    state.setdefault("known_future", "all")  # WeatherToPowerForecaster had no such parameter
    state["limit"] = None
    if "window_length" in state:
        state.setdefault("use_graph", True)
        state["use_zero_shot"] = False
        state["per_site"] = "forecasters_" in state
        if state["per_site"]:
            state["_tags_dynamic"] = state["_tags_dynamic"] | cls._per_site_tags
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
    recent = Panel(grid, tuple(sites), names, roles, last_row + 1 - values.shape[1], values)
    state["_layout"] = Layout(tuple(sites) if site_names else ())
    by_site = [
        {name: value for name, value in site.items() if name != "scaling"} | site["scaling"] for site in units
    ]
    scaling = Scaling(**{name: np.array([site[name] for site in by_site]) for name in by_site[0]})
    configuration = _configuration(cls, state, roles, len(sites), step, shape, leads)
    if not configuration.has_past and state["_fh"] is not None and state["_fh"].to_pandas().dtype.kind == "i":
        configuration = replace(
            configuration, weather_horizon=int(max(state["_fh"])) * state["_fh"].is_relative
        )
    state["_calibration"] = Calibration.fixed(state.pop("_spread"), len(sites), configuration.horizon)
    screen = _screen_of_scaling(recent, scaling, state["capacity"])
    state["_history"] = History(recent, screen, last_row, fitted_rows=(0, grid.row(state["trained_until_"])))
    learned = (state.pop(name) for name in ("_weights", "_seed", "trained_until_"))
    state["_model"] = _model(configuration, scaling, shape, *learned)


def _pretrained(cls: Any, state: State, fleet: State) -> Any:
    shape = fleet["shape"]
    leads = np.arange(1, shape["horizon"] + 1)
    configuration = _configuration(cls, state, _roles(fleet["roles"]), 1, fleet["step"], shape, leads)
    scaling = Scaling.of_shares(**fleet["scaling"])
    model = _model(configuration, scaling, shape, fleet["weights"], 0, fleet["until"])
    blank = Panel.blank(pd.RangeIndex(1), configuration.roles)
    return replace(model, winds=_screen_of_scaling(blank, scaling, None).winds[0])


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
        recent = _one_series(state, TimeGrid, Roles(), state.pop("_recent")[:, None])
        state["_history"] = History(recent, _screen(recent, None), 0, fitted_rows=None)


def _baseline(cls: Any, state: State) -> None:
    state["known_future"] = ()
    if "_recent" in state:
        dated = isinstance(state["_end"], pd.Timestamp | pd.Period)
        roles = Roles(measured=tuple(state.pop("_columns")))
        recent = _one_series(state, WallClockGrid if dated else TimeGrid, roles, state.pop("_recent"))
        # Persistence kept no moments.
        centre = state["_centre"] if cls._learns_each_lead else np.full(1, np.nan)
        likely = _likely_rows(recent, centre[None], state["_scale"][None], np.array([state["_floor"]]))
        state["_history"] = History(recent, _screen(likely, state["capacity"]), 0, fitted_rows=None)


def _one_series(state: State, kind: type[TimeGrid], roles: Roles, values: np.ndarray) -> Panel:
    # These forecasters gave sktime a Series, so it had no need to remember y's name.
    name = state.pop("_name")
    if state["_y_metadata"]["mtype"] == "pd.Series":
        state["_converter_store_y"] = {"name": name}
    grid = kind(state.pop("_end"), state.pop("_step"))
    return Panel(grid, (None,), (state["_cutoff"].name,), roles, 1 - len(values), values[None])


def _screen_of_scaling(recent: Panel, scaling: Scaling, capacity: Any) -> Screen:
    roles = recent.roles
    variables = [*range(roles.n_series), *[0] * len(roles.capacity)]
    variables += [roles.n_series + run.variable for run in roles.run_layout]
    centre = scaling.centre[:, variables]
    if roles.capacity:  # power's moments are those of a share, and the capacity has none
        centre[:, [0, *roles.places(roles.capacity)]] = np.nan
    likely = _likely_rows(recent, centre, scaling.scale[:, variables], scaling.lowest)
    return _screen(likely, None if roles.capacity else capacity)


def _likely_rows(recent: Panel, centre: np.ndarray, scale: np.ndarray, lowest: np.ndarray) -> Panel:
    """Rows that stand in for the training rows, of which format 1 kept only the moments [site, variable]."""
    values = centre[:, None] + scale[:, None] * np.linspace(-2, 2, 100)[:, None]
    values[..., 0] = np.maximum(values[..., 0], lowest[:, None])
    for place, column in enumerate(recent.roles.columns, 1):
        low, high = physical_range(quantity(column).kind, centre[:, place])
        if (centre[:, place] - scale[:, place] > low).all() and (centre[:, place] < high).all():
            values[..., place] = values[..., place].clip(low, high)
    return replace(recent, values=values)


def _screen(rows: Panel, capacity: float | None) -> Screen:
    """A screen that sets no ceiling, since a model that opens must give the forecasts that it gave."""
    if capacity is not None:
        rows = replace(rows, values=np.dstack([np.minimum(rows.power, capacity), rows.values[..., 1:]]))
    try:
        screen = Screen.learn(rows, capacity)
    except ValueError:  # fit would now refuse this power, so nothing is known of what it can be
        screen = Screen.learn(
            replace(rows, values=np.dstack([rows.power * np.nan, rows.values[..., 1:]])), None
        )
    return replace(screen, meters=tuple(replace(meter, peak_shown_at=_NEVER) for meter in screen.meters))


def _features(cls: type, state: State) -> None:
    if "recipes_" in state:
        state["_limits"] = {}


def _decomposer(cls: type, state: State) -> None:
    if "_values" in state:
        grid = TimeGrid(state.pop("_origin"), state.pop("_step"))
        state["_recent"] = _from_rows(grid, state["columns_"], state.pop("_rows"), state.pop("_values"))
        state["_limits"] = Limits.of_any_signal(state["_recent"].values[0])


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
    "WindFeatures": _features,
}
