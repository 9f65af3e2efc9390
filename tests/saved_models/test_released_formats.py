"""Models saved in every released format still open, and give the output that was recorded then."""

import pickle
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from saved_models.cases import FOLDER, LEADS, N_TRAINING, cases, rows
from saved_models.verify import reopen, saved_in, verify
from tiny_models import assert_close, learn_from_few_rows

from sktime_wind import ImpossibleReadingsWarning, load_model, save_model
from sktime_wind.saving.plain import FORMAT
from sktime_wind.training.recipe import RECIPES, Recipe

SAVED = [path for folder in sorted(FOLDER.glob("format_*")) for path in saved_in(folder)]
# Today's screen holds power's bounds in its meters, and no power curves.
_ARRAY = r'\{"\$": "array", "name": "(\d+)"\}'
_RANGES = rf'"Limits", "low": {_ARRAY}, "high": {_ARRAY}, "is_code": {_ARRAY}'
SCREENS_ARRAYS = re.compile(rf'{_RANGES}|"speeds": {_ARRAY}, "shares": {_ARRAY}')
each_saved = pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")


@each_saved
def test_a_saved_model_gives_its_recorded_output(path):
    verify(path, reopen(path))


@each_saved
def test_it_still_does_once_saved_in_todays_format(path, tmp_path):
    save_model(reopen(path), tmp_path / "model")
    verify(path, load_model(tmp_path / "model"))


@pytest.mark.parametrize(
    "name", ["pretrained", "panel", "panel_weather_to_power", "runs", "nielsen", "ridge"]
)
def test_a_migrated_model_can_learn_from_an_update_and_be_fitted_again(name, monkeypatch):
    learn_from_few_rows(monkeypatch)
    model, (y, X) = reopen(FOLDER / "format_1" / f"{name}.pkl"), cases()[name].data()
    assert model.update(rows(y, 0, 130), X).predict(X=X).notna().all(axis=None)
    assert model.fit(rows(y, 0, N_TRAINING), X, LEADS).predict(X=X).notna().all(axis=None)


def test_migrated_pretrained_weights_are_the_start_of_the_next_fit(monkeypatch):
    """Trained as format 1's models were, and read as they were, a refit gives the saved forecast."""
    monkeypatch.setitem(RECIPES, "tuned", Recipe(steps_for_each_body_step=1))
    model, (y, X) = reopen(FOLDER / "format_1" / "pretrained.pkl"), cases()["pretrained"].data()
    refitted = model.clone().set_params(use_shortfall=False, cut_out=None).fit(y[:N_TRAINING], X, LEADS)
    state, (networks,) = refitted._fitted, refitted._model.members
    networks = replace(networks, configuration=model._model.members[0].configuration)
    predictor = replace(state.predictor, model=replace(refitted._model, members=(networks,)))
    refitted._fitted = replace(state, predictor=predictor)
    assert_close(refitted.predict(X=X), model.predict(X=X))


@pytest.mark.parametrize(
    "name", ["month", "trial", "joined", "mstgcn", "zero_shot", "pretrained", "panel", "mlp"]
)
def test_a_model_of_format_2_opens_whole(name, tmp_path):
    """Each array comes through, even one that no forecast reads yet, as a trial's challenger."""
    path = FOLDER / "format_2" / f"{name}.model"
    save_model(load_model(path), tmp_path / "model")
    with safe_open(path, "numpy") as file:
        of_the_screen = set().union(*SCREENS_ARRAYS.findall("".join(file.metadata().values())))
    old = [array.tobytes() for name, array in load_file(path).items() if name not in of_the_screen]
    new = [array.tobytes() for array in load_file(tmp_path / "model").values()]
    # These few are reshaped: whether power has zeros, and the pretrained member's shares.
    assert all(len(lost) <= 6 * 8 for lost in Counter(old) - Counter(new))


@pytest.mark.parametrize("file", ["format_1/nielsen.pkl", "format_2/nielsen.model"])
def test_a_migrated_model_screens_its_updates(file):
    model, (y, _) = reopen(FOLDER / file), cases()["nielsen"].data()
    with pytest.warns(ImpossibleReadingsWarning):
        model.update(rows(y, 128, 130) * 0 + 88_888)


def test_the_current_format_has_a_model_of_each_case():
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT}/*.model")} == set(cases())


def test_a_result_a_metric_and_an_unfitted_forecaster_of_format_2_open():
    saved = pickle.loads((FOLDER / "format_2" / "others.pickle").read_bytes())
    scores = saved["result"].scores().iloc[0]
    assert_close(scores[["mse", "pinball", "crps"]], [76.99418, 1.576551, 5.289843])
    assert saved["result"].forecaster.predict().notna().all(axis=None)
    assert saved["metric"](np.zeros(2), np.array([99.0, 0.0])) == 0.5
    assert saved["unfitted"].n_modes == 2
    assert saved["unfitted"].get_config()["backend:parallel"] == "loky"
