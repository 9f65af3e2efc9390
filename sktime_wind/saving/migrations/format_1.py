"""From format 1, which was a pickle of an estimator's attributes, to format 2."""

from typing import Any

import numpy as np
import pandas as pd

from ...schema import State

Fields = dict[str, Any]

# Each forecaster's architecture, and the parameters that were its settings.
_NETWORKS = {
    "MSTGCNForecaster": (
        "mstgcn",
        "width channels n_layers n_heads graph_depth patch_length kernels high_band dropout "
        "use_decomposition use_graph use_temporal",
    ),
    "TimeAttentionForecaster": (
        "time_attention",
        "use_graph n_modes patch_length cross_variable separate_modes width n_layers n_heads dropout",
    ),
    "NetworkForecaster": ("custom", "use_graph network network_params n_modes"),
    "WeatherToPowerForecaster": ("weather_to_power", "width n_layers"),
}


def upgrade(name: str, state: Fields) -> Fields:
    """The attributes that format 2 held of an estimator of the class with this public name."""
    if "_y_schema" in state:
        state["_y_schema"] = vars(state["_y_schema"])
    if name in _NETWORKS:
        _neural(name, state)
    elif name == "NielsenForecaster" and "_recent" in state:
        state["_n_rows"] = len(state["_recent"])
        state.pop("_index_name")
        recent = _one_series(state, "TimeGrid", _roles(), state.pop("_recent")[:, None])
        _hold(state, recent, State("screen_of_rows", rows=recent, capacity=None))
    elif name.endswith("Baseline") and "_recent" in state:
        _baseline(name, state)
    elif name.endswith("Decomposer") and "_values" in state:
        grid = State("TimeGrid", origin=state.pop("_origin"), step=state.pop("_step"))
        state["_recent"] = _from_rows(grid, state["columns_"], state.pop("_rows"), state.pop("_values"))
        state["_limits"] = State("ranges_of_rows", values=state["_recent"]["values"][0])
    elif name == "ScadaCleaner" and "_history" in state:
        history = state.pop("_history")
        step = state.pop("_step")
        ticks = history.index.to_numpy(np.int64)
        grid = State("TickGrid", origin=int(ticks[-1]), step=step)
        rows = np.round((ticks - ticks[-1]) / step)
        state["_recent"] = _from_rows(grid, state.pop("_inputs"), rows.astype(int), history.to_numpy())
        state["_observed_until"] = 0
    elif name == "WindFeatures" and "recipes_" in state:
        state["_limits"] = {}
    return state


def _neural(name: str, state: Fields) -> None:
    state.setdefault("known_future", "all")  # WeatherToPowerForecaster had no such parameter
    if "window_length" in state:
        state.setdefault("use_graph", True)
        state |= {"use_zero_shot": False, "per_site": "forecasters_" in state}
    if "pretrained_" in state:
        state["pretrained_"] = _pretrained(name, state, state["pretrained_"])
    origin = state.pop("_origin", None)
    step = state.pop("_step", None)
    if "_weights" not in state:
        return
    roles = _roles(**state.pop("_roles"))
    leads = state.pop("_fit_leads")
    fh = state["_fh"]
    if "_sites" in state:
        sites = state.pop("_sites")
        site_names = state.pop("_site_names")
        units = state.pop("_units")
        values = state.pop("_latest")[:, None]
        last_row = state.pop("_latest_row")
        shape: Fields = {"window_length": 0, "horizon": int(leads.max())}
        shape["correlation"] = np.zeros(0, np.float32)
    else:
        sites = [None]
        site_names = []
        units = [state.pop("_units")]
        values = state.pop("_recent")[None]
        last_row = state.pop("_recent_end")
        shape = state.pop("_shape")
    grid = State("TimeGrid", origin=origin, step=step)
    names = (*site_names, state["_cutoff"].name)
    recent = _panel(grid, roles, last_row + 1 - values.shape[1], values, tuple(sites), names)
    by_site = [{**site.pop("scaling"), **site} for site in map(dict, units)]
    scaling = State("Scaling", **{key: np.array([site[key] for site in by_site]) for key in by_site[0]})
    until = state.pop("trained_until_")
    configuration = _configuration(name, state, roles, step, shape, leads, len(sites))
    state["_model"] = _model(configuration, shape, scaling, state.pop("_weights"), state.pop("_seed"), until)
    if not shape["window_length"] and fh is not None and fh.to_pandas().dtype.kind == "i":
        configuration["weather_horizon"] = int(max(fh)) * fh.is_relative
    n_knots = len(np.unique(np.geomspace(1, shape["horizon"], 6).round()))
    state["_calibration"] = State(
        "Calibration",
        by_lead=np.full((1, n_knots), np.log(state.pop("_spread"))),
        by_site=np.zeros((1, len(sites))),
        probes=np.zeros(0, int),
        scores=np.zeros((0, len(sites), shape["horizon"]), np.float16),
        schedule=None,
    )
    state["_layout"] = State("Layout", labels=tuple(sites) if site_names else (), columns=())
    screen = _screen_of_moments(recent, scaling, None if roles["capacity"] else state["capacity"])
    _hold(state, recent, screen, last_row, (0, State("row_of_stamp", grid=grid, stamp=until)))


def _pretrained(name: str, state: Fields, fleet: Fields) -> State:
    shape = fleet["shape"]
    roles = _roles(**fleet["roles"])
    zero = np.zeros(1)
    one = np.ones(1)
    moments = {key: values[None] for key, values in fleet["scaling"].items()}
    scaling = State(
        "Scaling", **moments, floor=zero, lowest=zero, peak=one, ceiling=np.inf * one, has_zeros=zero
    )
    leads = np.arange(1, shape["horizon"] + 1)
    configuration = _configuration(name, state, roles, fleet["step"], shape, leads, n_sites=1)
    model = _model(configuration, shape, scaling, fleet["weights"], 0, fleet["until"])
    blank = _panel(State("TimeGrid", origin=0, step=1), roles, 0, np.zeros((1, 0, 0)))
    model["winds"] = State("winds_of_screen", screen=_screen_of_moments(blank, scaling, None))
    return model


def _configuration(
    name: str, state: Fields, roles: State, step: Any, shape: Fields, leads: Any, n_sites: int
) -> State:
    architecture, settings = _NETWORKS[name]
    return State(
        "Configuration",
        architecture=architecture,
        settings={setting: state[setting] for setting in settings.split()},
        head="linear" if state.get("recipe") == "plain" else "wind",
        n_members=state["n_members"],
        roles=roles,
        capacity=state["capacity"],
        n_sites=n_sites,
        step=step,
        window_length=shape["window_length"],
        horizon=shape["horizon"],
        leads=tuple(leads.tolist()),
        weather_horizon=0,
        mean_of_quantiles=False,
    )


def _model(configuration: State, shape: Fields, scaling: State, weights: Any, seed: int, until: Any) -> State:
    parts = {"configuration": configuration, "scaling": scaling, "correlation": shape["correlation"]}
    learned = {"weights": weights, "seed": seed, "trained_until": until}
    return State("WindModel", **parts, **learned, winds=(), fleet=None, zero_shot=None)


def _baseline(name: str, state: Fields) -> None:
    grid = "WallClockGrid" if isinstance(state["_end"], pd.Timestamp | pd.Period) else "TimeGrid"
    recent = _one_series(state, grid, _roles(state.pop("_columns")), state.pop("_recent"))
    centre = np.full(1, np.nan) if name == "PersistenceBaseline" else state["_centre"]  # it kept no moments
    moments = {"centre": centre[None], "scale": state["_scale"][None], "lowest": np.array([state["_floor"]])}
    _hold(state, recent, _screen_of_moments(recent, moments, state["capacity"]))


def _screen_of_moments(recent: State, moments: Fields, capacity: Any) -> State:
    kept = {key: moments[key] for key in ("centre", "scale", "lowest")}
    rows = State("rows_of_moments", like=recent, **kept)
    return State("screen_of_rows", rows=rows, capacity=capacity)


def _hold(state: Fields, recent: State, screen: State, cutoff: int = 0, fitted_rows: Any = None) -> None:
    state["_history"] = State("History", recent=recent, screen=screen, cutoff=cutoff, fitted_rows=fitted_rows)


def _roles(measured: Any = (), ahead: Any = (), capacity: Any = (), runs: Any = (), **_: Any) -> State:
    groups = {"measured": measured, "ahead": ahead, "capacity": capacity, "runs": runs, "limit": ()}
    return State("Roles", **{role: tuple(names) for role, names in groups.items()}, has_power=True)


def _panel(
    grid: State, roles: State, first_row: int, values: Any, sites: tuple = (None,), names: tuple = (None,)
) -> State:
    return State(
        "Panel", grid=grid, sites=sites, index_names=names, roles=roles, first_row=first_row, values=values
    )


def _one_series(state: Fields, kind: str, roles: State, values: np.ndarray) -> State:
    # These forecasters gave sktime a Series, so it had no need to remember y's name.
    name = state.pop("_name")
    if state["_y_metadata"]["mtype"] == "pd.Series":
        state["_converter_store_y"] = {"name": name}
    grid = State(kind, origin=state.pop("_end"), step=state.pop("_step"))
    return _panel(grid, roles, 1 - len(values), values[None], names=(state["_cutoff"].name,))


def _from_rows(grid: State, columns: Any, rows: np.ndarray, values: np.ndarray) -> State:
    dense = np.full((1, rows[-1] + 1 - rows[0], len(columns)), np.nan)
    dense[0, rows - rows[0]] = values
    return _panel(grid, State("Roles", **_roles(columns) | {"has_power": False}), int(rows[0]), dense)
