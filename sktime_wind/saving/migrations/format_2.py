"""From format 2, which held an estimator's attributes and its dataclasses' fields, to format 3."""

from typing import Any

import numpy as np
import pandas as pd

from ...schema import State

Fields = dict[str, Any]
NEVER = 2**61

# What was fixed in the code of formats 1 and 2
_NETWORK_CONSTANTS = {
    **{"head_width": 48, "linear_head_width": 12, "n_knots": 6, "n_lags": 8, "weather_reach": 6},
    **{"centre_gain": 3.0, "feature_gain": 0.3, "covariate_gain": 0.4, "change_gain": 3.0},
    **{"spread": 0.8, "spread_with_weather": 0.4, "site_channels": 12, "edge_width": 16, "edge_gain": 4.0},
    **{"furthest": 6.0, "ridge_gain": 2.0, "ridge_trust": 0.5, "n_weather_sums": 4, "fleet_weather_reach": 4},
    **{"curve_gain": 2.0, "trend_spans": (32, 64, 128, 256, 512), "level_days": 21, "held_weight": 0.5},
}
_ZERO_SHOT_CONSTANTS = {
    **{"level_gain": 3.0, "cycle_gain": 10.0, "usual_load": 0.3},
    **{"least_change": 0.004, "widest_change": 0.3, "roughness": 0.7},
}
_MIXING = {
    **{"n_blanks": 12, "blend": 0.25, "least_complete": 0.6, "wider_total": 1.1, "wider_energy": 1.04},
    **{"prior_probes": 10, "prior_persistence": 0.85, "prior_site_correlation": 0.3},
}
_RIDGE_FEATURES = {"blocks": ((1, 2), (2, 3), (3, 5), (5, 13), (13, 48)), "furthest": 6.0}

# The kinds whose fields are kept: their new names, and the fields that they gain.
_KEPT: dict[str, tuple[str, Fields]] = {
    **{kind: (kind.lower(), {}) for kind in ("Roles", "Panel", "Wind", "Layout")},
    "TimeGrid": ("grid", {}),
    "WallClockGrid": ("wall_clock_grid", {}),
    "TickGrid": ("tick_grid", {}),
    "Limits": ("ranges", {}),
    "Schedule": ("probe_schedule", {}),
    "Regression": ("regression", {"features": State("regression_features", **_RIDGE_FEATURES)}),
    "ZeroShotModel": (
        "zero_shot_weights",
        {"constants": State("zero_shot_constants", **_ZERO_SHOT_CONSTANTS)},
    ),
}
_RESHAPED = (
    *("History", "Screen", "Meter", "Configuration", "Scaling", "WindModel", "Fleet", "Calibration"),
    *("Trial", "ZeroShotMember", "VectorizedDF"),
)
KINDS_OF_FORMAT_2 = (*_KEPT, *_RESHAPED)

_OF_A_TRANSFORMER = (
    "columns_ limits_ speed_ power_curve_ report_ _powers _recent _observed_until part_columns_ _limits "
    "_series_name recipes_ scores_ selected_"
)
_OF_A_PIPELINE = {"steps_": "steps", "skip_trafos_": "skips_transformers", "_cur_y": "training_power"}
_UNUSED = (
    "_is_vectorized _y_mtype_last_seen _converter_store_X _pretrained_attrs _forecaster_index _cur_X "
    "cuda_options"
)
_TAGS_OF_PANELS = ("y_inner_mtype", "X_inner_mtype", "capability:multivariate")  # now the same for all


def upgrade(name: str, attributes: Fields, parameter_names: list[str]) -> Fields:
    """The state of an estimator of the class with this public name."""
    old = _with_new_kinds(attributes)
    is_fitted = old.pop("_is_fitted", False)
    tags = old.pop("_tags_dynamic", {})
    state = {
        "parameters": {parameter: old.pop(parameter) for parameter in parameter_names if parameter in old},
        "config": old.pop("_config_dynamic", {}),
        "tags": {
            tag: value for tag, value in tags.items() if tag not in ("sktime_version", *_TAGS_OF_PANELS)
        },
        "stage": old.pop("_state", "fitted" if is_fitted else "new"),
    }
    horizon, cutoff, labels = (old.pop(key, None) for key in ("_fh", "_cutoff", "_converter_store_y"))
    if metadata := old.pop("_y_metadata", None):
        y = {"type": metadata["mtype"], "columns": metadata["feature_names"], "labels": labels}
        state |= {"horizon": horizon, "cutoff": cutoff, "y": y}
    learned = _learned(name, old, state["parameters"])
    others = {key: value for key, value in old.items() if key not in _UNUSED.split()}
    return state | {"learned": learned, "others": others}


def _with_new_kinds(value: Any) -> Any:
    if isinstance(value, State):
        kind, added = _KEPT.get(value.kind, (value.kind, {}))
        return State(kind, **_with_new_kinds(dict(value)), **added)
    if type(value) is dict:
        return {key: _with_new_kinds(item) for key, item in value.items()}
    return type(value)(map(_with_new_kinds, value)) if type(value) in (list, tuple) else value


def _learned(name: str, old: Fields, parameters: Fields) -> Fields:
    """What fit or pretrain learned, taken out of the old attributes."""
    names = _OF_A_PIPELINE | {attribute: attribute.strip("_") for attribute in _OF_A_TRANSFORMER.split()}
    learned = {names[attribute]: old.pop(attribute) for attribute in names if attribute in old}
    if "transformers_" in old:
        learned["by_site"] = _by_site(old.pop("transformers_"), "transformers")
    if start := old.pop("pretrained_", None):
        scaling = _scaling(start["scaling"])
        until = start["trained_until"]
        winds = start["winds"]
        learned["pretrained"] = State(
            "pretrained", networks=_networks(start), scaling=scaling, trained_until=until, winds=winds
        )
    if "forecasters_" in old:
        forecasters = _by_site(old.pop("forecasters_"), "forecasters")
        schema = old.pop("_y_schema")
        is_by_site = any(site is not None for site, _ in forecasters["estimators"])
        levels = tuple(schema["X_mi_index_names"][:-1]) if is_by_site else ()
        learned["fitted"] = State("per_site", forecasters=forecasters, site_levels=levels)
    elif "_history" in old:
        if "_model" in old:
            predictor = _calibrated(old)
        else:
            predictor = _nielsen(old) if "mean_" in old else _baseline(old, name, parameters)
        layout = old.pop("_layout", State("layout", labels=(), columns=()))
        history = old.pop("_history")
        learned["fitted"] = State("fitted", layout=layout, history=_history(history), predictor=predictor)
    return learned


def _history(old: Fields) -> State:
    recent = old["recent"]
    screen = old["screen"]
    cutoff = old["cutoff"]
    if screen.kind == "Screen":
        meters = tuple(_meter(meter, cutoff) for meter in screen["meters"])
        screen = State(
            "screen_of_format_2", ranges=screen["limits"], winds=screen["winds"], meters=meters, recent=recent
        )
    progress = State("progress", cutoff=cutoff, n_behind=0, behind_since=2 * NEVER)
    fitted_rows = old["fitted_rows"] or (-NEVER, NEVER)
    return State("history", recent=recent, screen=screen, progress=progress, fitted_rows=fitted_rows)


def _meter(old: Fields, cutoff: int) -> State:
    """A peak that a fortnight had shown counts as settled. Otherwise the remembered days are counted anew."""
    is_shown = old["peak_shown_at"] <= cutoff and old["size"] > 0
    swings = not old["size"] and old["low"] > -1e15
    return State(
        "meter",
        capacity=old["capacity"],
        bottom=old["low"] / 20 if swings else 0.0,
        peak=max(old["peak"], old["size"]),
        n_hits=5 * is_shown,
        n_windy_days=12 * is_shown,
        counted_until=-NEVER,
        grown_at=None,
        headroom=np.inf if old["peak_shown_at"] >= NEVER else 1.03,
    )


def _by_site(table: pd.DataFrame, label: str) -> State:
    sites, columns = ([None] if list(axis) == [label] else list(axis) for axis in table.axes)
    keys = [(site, column) for site in sites for column in columns]
    return State("by_site", estimators=dict(zip(keys, table.to_numpy().ravel(), strict=True)))


def _take(old: Fields, **names: str) -> Fields:
    return {new: old.pop(name) for new, name in names.items()}


def _nielsen(old: Fields) -> State:
    fields = _take(old, mean="mean_", correlations="correlations_", floor="_floor", n_rows="_n_rows")
    return State("nielsen", **fields, trained_until=old.pop("trained_until_"))


def _baseline(old: Fields, name: str, parameters: Fields) -> State:
    if name == "PersistenceBaseline":
        rule = State("persistence")
    elif name == "NeuralForecastBaseline":
        design = {key: parameters[key] for key in ("model", "hidden_size")}
        learned = _take(old, seed="_seed", weights="weights_", losses="history_")
        rule = State("neuralforecast", **design, **learned, model_params=parameters["model_params"] or {})
    elif "regressor_" in old:
        rule = State("trees", **_take(old, regressor="regressor_", spread="_spread"))
    else:
        rule = State("linear", **_take(old, coefficients="coef_", intercepts="intercept_"))
        if old.pop("params_", None) is not None:
            rule = State("arima", **rule, corrections=old.pop("_corrections", {}))
    return State(
        "window_model",
        **_take(old, window_length="window_length_", horizon="horizon_", trained_until="trained_until_"),
        **_take(old, centre="_centre", scale="_scale", floor="_floor"),
        rule=rule,
        capacity=parameters["capacity"],
        reads_clock=rule.kind not in ("persistence", "arima"),
        is_learned=rule.kind != "persistence",
    )


def _calibrated(old: Fields) -> State:
    model = old.pop("_model")
    calibration = old.pop("_calibration")
    trial = old.pop("_trial", None)
    # A model that came from format 1 has no probes, and so keeps its widths.
    no_probes = State("probe_schedule", anchor=-NEVER // 2, stride=NEVER, delay=0, n_kept=1, days=0.0)
    added = {
        "schedule": calibration["schedule"] or no_probes,
        "centring_rounds": 2 if calibration["schedule"] else 0,
        "mixing": State("mixing", **_MIXING),
    }
    for derived in ("window_length_", "horizon_"):
        old.pop(derived, None)
    return State(
        "calibrated_model",
        model=_model(model, n_knots=calibration["by_lead"].shape[1]),
        calibration=State("calibration", **calibration | added),
        losses=old.pop("history_", None),
        n_skipped=old.pop("n_skipped_", 0),
        trial=trial and State("trial", **trial | {"rivals": tuple(map(_weights, trial["rivals"]))}),
    )


def _model(old: Fields, n_knots: int) -> State:
    configuration = old["configuration"]
    members = []
    blend = []
    shares = old["zero_shot"]["shares"] if old["zero_shot"] else np.zeros(n_knots)
    if configuration["n_members"]:
        members, blend = [_networks(old)], [1 - shares]
    if zero_shot := old["zero_shot"]:
        max_lead = max(configuration["horizon"], round(48 / zero_shot["step_hours"]))
        members.append(State("zero_shot", **zero_shot, weights=zero_shot["model"], max_lead=max_lead))
        blend.append(shares)
    return State(
        "model",
        members=tuple(members),
        blend=np.array(blend),
        scope=State("scope", **configuration, has_horizon=_has_horizon(configuration)),
        scaling=_scaling(old["scaling"]),
        trained_until=old["trained_until"],
    )


def _networks(model: Fields) -> State:
    old, fleet = model["configuration"], model["fleet"]
    configuration = State(
        "configuration",
        **old,
        n_networks=old["n_members"],
        fixed_reach=old["horizon"] if _has_horizon(old) else old["weather_horizon"],
        constants=State("network_constants", **_NETWORK_CONSTANTS),
    )
    fleet = fleet and State("fleet", **fleet, pair_correlations=fleet["likeness"])
    changed = {"configuration": configuration, "fleet": fleet, "weights": _weights(model["weights"])}
    return State("networks", **model | changed)


def _has_horizon(configuration: Fields) -> bool:
    return bool(configuration["window_length"] or configuration["roles"]["runs"])


def _scaling(old: Fields) -> State:
    return State("scaling", **old, dead_band=0.01 * old["has_zeros"])


def _weights(networks: tuple[Fields, ...]) -> tuple[Fields, ...]:
    return tuple(
        {name.replace("fleet.foretold.", "fleet.ridge_forecast."): array for name, array in own.items()}
        for own in networks
    )
