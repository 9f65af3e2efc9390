"""save_model and load_model."""

import json
import os
import tracemalloc
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from tiny_models import LEADS, farm, fitted, fleet, tiny
from torch import nn

from sktime_wind import (
    MSTGCNForecaster,
    NetworkForecaster,
    NielsenForecaster,
    ScadaCleaner,
    load_model,
    save_model,
)
from sktime_wind.baselines import make_baseline
from sktime_wind.saving import files
from sktime_wind.saving.plain import FORMAT, to_plain

Y = farm()[0]


@pytest.fixture
def path(tmp_path):
    save_model(NielsenForecaster().fit(Y, fh=LEADS), tmp_path / "model")
    return tmp_path / "model"


def through_a_file(model, folder):
    save_model(model, folder / "model")
    return load_model(folder / "model")


@pytest.mark.parametrize("name", ["farm_v1.1", "farm.zip", "Windpark Süd", ".hidden", "n" * 255])
def test_any_name_is_used_as_it_is(name, tmp_path):
    model, _, X = fitted(MSTGCNForecaster)
    save_model(model, str(tmp_path / name))
    assert [file.name for file in tmp_path.iterdir()] == [name]
    loaded = load_model(str(tmp_path / name))
    assert loaded == model
    pd.testing.assert_frame_equal(loaded.predict_quantiles(X=X), model.predict_quantiles(X=X))
    pd.testing.assert_frame_equal(loaded.history_, model.history_)


def test_the_file_is_safetensors_with_json_in_its_header(path):
    with safe_open(path, "numpy") as file:
        assert json.loads(file.metadata()["state"])["class"] == "sktime_wind:NielsenForecaster"


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 205),
        pd.period_range("2000-01", periods=200, freq="M"),
        pd.date_range("2000-01-31", periods=200, freq="ME"),
        pd.date_range("2024-01-01", periods=200, freq="10min", unit="s", name="time"),
        pd.date_range("2024-03-01", periods=200, freq="D", tz="Europe/Berlin"),
        pd.date_range(end="2024-10-27 01:00", periods=200, freq="h", tz="UTC").tz_convert("Europe/Berlin"),
        pd.date_range("2024-01-01", periods=200, freq="h", tz=timezone(timedelta(hours=5, minutes=30))),
    ],
    ids=["integers", "periods", "months", "seconds", "local days", "the repeated hour", "an offset"],
)
def test_every_kind_of_index_comes_back(index, tmp_path):
    model = NielsenForecaster().fit(Y.set_axis(index), fh=LEADS)
    pd.testing.assert_series_equal(through_a_file(model, tmp_path).predict(), model.predict())


def test_hierarchies_and_labels_that_are_not_text_come_back(tmp_path):
    y, X = (pd.concat({7: frame}, names=["region"]) for frame in fleet())
    model = tiny(NetworkForecaster).fit(y, X.set_axis([0, 1], axis=1), fh=LEADS)
    pd.testing.assert_frame_equal(through_a_file(model, tmp_path).predict(), model.predict())


def test_an_unfitted_or_only_pretrained_estimator_comes_back(tmp_path):
    cleaner = ScadaCleaner(sentinels={-1}, ranges={"$": (0, np.inf)})
    assert through_a_file(cleaner, tmp_path).get_params() == cleaner.get_params()
    model = tiny(MSTGCNForecaster).pretrain(fleet()[0], fh=LEADS)
    assert through_a_file(model, tmp_path).fit(Y[:20]).predict(LEADS).equals(model.fit(Y[:20]).predict(LEADS))


def test_complex_weights_come_back(tmp_path):
    model = make_baseline("fedformer", max_steps=1, batch_size=2, window_length=8).fit(Y, fh=LEADS)
    assert through_a_file(model, tmp_path).predict().equals(model.predict())


class Mean(nn.Module):
    def __init__(self, shape):
        super().__init__()

    def forward(self, past, future):
        return past.mean(1)


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        (tiny(NetworkForecaster, network=Mean), "Mean"),
        (make_baseline("random_forest", n_estimators=1), "RandomForestRegressor"),
    ],
)
def test_another_librarys_object_is_named_and_the_old_file_kept(model, culprit, path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=f"{culprit} is neither.*own save method"):
        save_model(model.fit(Y, fh=LEADS), path)
    assert path.read_bytes() == before


def test_an_interrupted_save_leaves_the_old_file_and_no_other(path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(ScadaCleaner(), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_saving_again_keeps_a_link_and_the_files_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    save_model(ScadaCleaner(), link)
    assert isinstance(load_model(path), ScadaCleaner)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_changed_byte_or_a_cut_anywhere_is_a_clear_error(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 97):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"is damaged|saved in format"):
                load_model(path)


def test_a_pickle_or_other_weights_are_not_taken_for_a_model(tmp_path):
    NielsenForecaster().save(tmp_path / "old")
    save_file({"weight": np.zeros(1)}, tmp_path / "weights")
    for name in ("old.zip", "weights"):
        with pytest.raises(ValueError, match=r"no file of save_model.*sktime\.base\.load"):
            load_model(tmp_path / name)


def test_a_newer_file_says_to_upgrade(path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(files, "FORMAT", FORMAT + 1)
        save_model(ScadaCleaner(), path)
    with pytest.raises(ValueError, match=f"saved in format {FORMAT + 1}.*Upgrade sktime_wind"):
        load_model(path)


@pytest.mark.parametrize("name", ["collections:OrderedDict", "sktime_wind:backtest", "sktime_wind:Later"])
def test_a_file_can_name_only_this_packages_classes(name, path, monkeypatch):
    monkeypatch.setattr(files, "to_plain", lambda _: {"$": "class", "name": name})
    save_model(ScadaCleaner(), path)
    with pytest.raises(ValueError, match="no class of this sktime_wind"):
        load_model(path)


def write_by_hand(path, state, arrays=None, number=FORMAT):
    state, arrays = json.dumps(state), arrays or {}
    header = {"sktime_wind_format": str(number), "state": state, "sha256": files._digest(state, arrays)}
    save_file(arrays, path, header)


def rows(count):
    return {"$": "RangeIndex", "start": 0, "stop": count, "step": 1, "name": None}


def table(data, index):
    return {"$": "DataFrame", "data": data, "index": index, "columns": rows(len(data)), "attrs": {}}


def pipelines(depth):
    steps = [pipelines(depth - 1) if depth else to_plain(NielsenForecaster())]
    state = {
        "parameters": {"steps": steps},
        "config": {},
        "tags": {},
        "stage": "new",
        "learned": {},
        "others": {},
    }
    return {"$": "pipeline", "class": "ForecastingPipeline", "state": {"_format": FORMAT, "state": state}}


ARRAY = {"$": "array", "name": "0"}
HUGE = {
    "a long range": (table([0.0], rows(200_000_000)), {}),
    "single values for many rows": (table([0.0] * 50, rows(1_000_000)), {}),
    "text for many rows": (table(["x" * 1000] * 50, rows(1000)), {}),
    "many ranges": ([{"$": "set", "items": rows(1_000_000)}] * 50, {}),
    "a long horizon": ({"$": "ForecastingHorizon", "values": 10**9, "is_relative": True, "freq": None}, {}),
    "one array many times": (table([ARRAY] * 2000, rows(20_000)), {"0": np.zeros(20_000)}),
    "a long empty array": ({"$": "tuple", "items": ARRAY}, {"0": np.zeros((10**9, 0))}),
    "deep pipelines": (pipelines(30), {}),
    "the pickles' format": (
        {"$": "estimator", "class": "sktime_wind:ScadaCleaner", "state": {"_format": 1}},
        {},
    ),
}


@pytest.mark.parametrize("number", [2, FORMAT])
@pytest.mark.parametrize("name", HUGE)
def test_a_small_file_cannot_ask_for_much_memory(name, number, path):
    write_by_hand(path, *HUGE[name], number)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="cannot be opened"):
            load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("state", [[1, 2], "text", None, {"$": "class", "name": "sktime_wind:ScadaCleaner"}])
def test_a_file_loads_only_as_an_estimator(state, path):
    write_by_hand(path, state)
    with pytest.raises(ValueError, match="and no estimator"):
        load_model(path)


def test_a_missing_file_or_folder_and_swapped_arguments_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_model(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        save_model(ScadaCleaner(), tmp_path / "absent" / "model")
    with pytest.raises(TypeError, match="an estimator and then a path"):
        save_model("model", ScadaCleaner())
