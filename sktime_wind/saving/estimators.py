"""An estimator's state under names of our own. What sktime keeps in private is rebuilt from it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import fields, is_dataclass
from typing import Any

from sktime.datatypes import mtype_to_scitype

PIPELINES = ("ForecastingPipeline", "TransformedTargetForecaster")
PIPELINES_MODULE = "sktime.forecasting.compose._pipeline"
# sktime changes these dicts in place, so a copy of an estimator needs its own.
CHANGED_IN_PLACE = ("_converter_store_y", "_converter_store_X", "_tags_dynamic", "_config_dynamic")
_OF_SKTIME = (
    *CHANGED_IN_PLACE,
    *("_state", "_is_fitted", "_is_vectorized", "_fh", "_cutoff", "_y_metadata", "_y_mtype_last_seen"),
    *("_pretrained_attrs", "_forecaster_index", "_cur_y", "_cur_X"),
)
_LEARNED_BY_A_PIPELINE = {"steps": "steps_", "skips_transformers": "skip_trafos_", "training_power": "_cur_y"}
_DEEPEST_PIPELINE = 8


def is_pipeline(value: Any) -> bool:
    """Whether it is one of the two composites of sktime's that a model file can hold."""
    return type(value).__module__ == PIPELINES_MODULE and type(value).__name__ in PIPELINES


def describe(estimator: Any) -> dict[str, Any]:
    """The state of an estimator, a metric or a public dataclass."""
    if is_dataclass(estimator):
        return {field.name: getattr(estimator, field.name) for field in fields(estimator)}
    estimator = copy(estimator)  # another thread may be updating it
    own = vars(estimator)
    parameters = estimator.get_params(deep=False)
    saved = _saved_by(estimator)
    known = {*parameters, *saved.values(), *_OF_SKTIME}
    state = {
        "parameters": parameters,
        "config": own.get("_config_dynamic", {}),
        "tags": {name: value for name, value in own["_tags_dynamic"].items() if name != "sktime_version"},
        "stage": own.get("_state", "fitted" if own.get("_is_fitted") else "new"),
        "learned": {name: own[attribute] for name, attribute in saved.items() if attribute in own},
        "others": {name: value for name, value in own.items() if name not in known},  # a user's own
    }
    steps = own["steps_"] if is_pipeline(estimator) else ()
    if not any(step.get_tag("requires_y", False, False) for _, step in steps):
        state["learned"].pop("training_power", None)  # only such a step would read it
    if metadata := own.get("_y_metadata"):
        labels = own["_converter_store_y"]
        y = {"type": metadata["mtype"], "columns": metadata["feature_names"], "labels": labels}
        state |= {"horizon": own["_fh"], "cutoff": own["_cutoff"], "y": y}
    return state


def rebuild(estimator: Any, state: dict[str, Any]) -> None:
    """Give a blank instance the state that `describe` gave."""
    cls = type(estimator)
    if is_dataclass(cls):
        cls.__init__(estimator, **state)
        return
    # A pipeline copies its steps, so the work doubles with each level.
    if is_pipeline(estimator) and _depth(state["parameters"]["steps"]) > _DEEPEST_PIPELINE:
        raise ValueError(f"Its pipelines lie more than {_DEEPEST_PIPELINE} deep.")
    cls.__init__(estimator, **state["parameters"])
    estimator.set_config(**state["config"]).set_tags(**state["tags"])
    own, saved = vars(estimator), _saved_by(estimator)
    own |= state["others"] | {saved[name]: value for name, value in state["learned"].items()}
    if "_state" in own:
        own["_state"] = state["stage"]
    elif state["stage"] == "fitted":
        own["_is_fitted"] = True
    if state["stage"] == "fitted":
        own["_is_vectorized"] = "_by_site" in own
    if "pretrained_" in own:
        own["_pretrained_attrs"] = ["pretrained_"]
    if y := state.get("y"):
        kinds = {"mtype": y["type"], "scitype": mtype_to_scitype(y["type"])}
        own["_y_metadata"] = kinds | {"feature_names": y["columns"], "n_features": len(y["columns"])}
        own["_y_mtype_last_seen"] = y["type"]
        own["_converter_store_y"] = y["labels"]
        own["_fh"] = state["horizon"]
        own["_cutoff"] = state["cutoff"]


def _saved_by(estimator: Any) -> Mapping[str, str]:
    return _LEARNED_BY_A_PIPELINE if is_pipeline(estimator) else estimator._saved


def _depth(steps: Any) -> int:
    parts = (step[-1] if isinstance(step, tuple) else step for step in steps)
    return 1 + max((_depth(part.steps) for part in parts if is_pipeline(part)), default=0)
