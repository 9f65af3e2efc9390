"""The model file: safetensors, with the state as JSON in its header."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..checks import MAX_LEAD
from .plain import FORMAT, KIND, check_format, from_plain, to_plain


def save_model(estimator: Any, path: str | os.PathLike) -> None:
    """Save an estimator in one file, with no pickle.

    The file is written beside `path` and then renamed, so a job that is killed leaves the old one whole.

    Parameters
    ----------
    estimator : forecaster or transformer
        One of this package's, or a ``ForecastingPipeline`` or ``TransformedTargetForecaster`` of them.
        One that holds another library's object, such as a forest or your own module class, is refused.
    path : str or Path
        The file's name, which is used as it is.

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, load_model, make_wind_farm, save_model
    >>> y, _ = make_wind_farm(n_rows=500)
    >>> save_model(NielsenForecaster().fit(y), "farm_v1.1")
    >>> len(load_model("farm_v1.1").predict(fh=4))
    4
    """
    if not _is_estimator(estimator):
        raise TypeError(f"save_model takes an estimator and then a path, not a {type(estimator).__name__}.")
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> dict[str, str]:
        if not (isinstance(value, np.ndarray) and value.dtype.kind in "biufc"):
            name = getattr(value, "__name__", type(value).__name__)
            raise TypeError(
                f"A model file holds only this package's estimators and their arrays, and {name} is neither. "
                f"Pickle this {type(estimator).__name__} with its own save method."
            )
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {KIND: "array", "name": name}

    state = json.dumps(to_plain(estimator), default=set_aside, allow_nan=False)
    header = {"sktime_wind_format": str(FORMAT), "state": state, "sha256": _digest(state, arrays)}
    replace_file(Path(path), save(arrays, header))


def load_model(path: str | os.PathLike) -> Any:
    """Open a file that `save_model` wrote. No code in it is run.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    The estimator, as it was saved.
    """
    path = Path(path)
    path.open("rb").close()  # safetensors words a missing file or a folder poorly
    advice = "Restore it from a copy. A file from an estimator's own save method opens with sktime.base.load."
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            saved_format = int(header["sktime_wind_format"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is no file of save_model. {advice}") from error
    check_format(saved_format, str(path))
    if _digest(header.get("state", ""), arrays) != header.get("sha256"):
        raise ValueError(f"{path} is damaged: its contents have changed since it was saved. {advice}")
    try:
        estimator = from_plain(_parse(header["state"], arrays, path.stat().st_size), saved_format)
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} holds a model that cannot be opened. {type(error).__name__}: {error}"
        ) from error
    if not _is_estimator(estimator):
        raise ValueError(f"{path} holds a {type(estimator).__name__}, and no estimator. {advice}")
    return estimator


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "get_tag") and not isinstance(value, type)


def _parse(state: str, arrays: dict[str, np.ndarray], n_bytes: int) -> Any:
    """The state with its arrays put back. Refuses one that would take far more memory than its file."""
    n_spare_rows = MAX_LEAD + n_bytes  # for ranges and empty arrays, whose length takes no room in a file

    def put_back(value: dict[str, Any]) -> Any:
        nonlocal n_spare_rows
        found: Any = value
        if value.get(KIND) == "array":
            found = arrays.pop(value["name"])  # each serves once
            n_spare_rows -= 0 if found.size else max(found.shape)
        elif value.get(KIND) == "RangeIndex":
            n_spare_rows -= len(range(value["start"], value["stop"], value["step"]))
        if n_spare_rows < 0:
            raise ValueError("It names more rows than it holds.")
        return found

    return json.loads(state, object_hook=put_back)


def _digest(state: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(state.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def replace_file(path: Path, contents: bytes) -> None:
    """Write a file whole or not at all."""
    path = path.resolve()  # a link goes on pointing at the model
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save {path.name} in.")
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with unfinished.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
