"""What is saved depends on the parts' schemas, and on no name or constant in the code."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, fields
from pathlib import Path

import pytest
from safetensors import safe_open
from saved_models.cases import FOLDER
from saved_models.verify import reopen, saved_in

import sktime_wind
from sktime_wind import NielsenForecaster, baselines, evaluation
from sktime_wind.saving.estimators import describe
from sktime_wind.saving.plain import FORMAT, from_plain, to_plain
from sktime_wind.schema import Part, Schema, State, assemble

SOURCE = Path(sktime_wind.__file__).parent
PUBLIC = {name for package in (sktime_wind, baselines, evaluation) for name in package.__all__}
CLASSES = {
    name for file in SOURCE.rglob("*.py") for name in re.findall(r"^class (\w+)", file.read_text(), re.M)
}


def parts(cls=Part):
    for subclass in cls.__subclasses__():
        yield from [subclass, *parts(subclass)]


def verify_with_source_changed(change, folder):
    """Open the models of every format with a copy of the package in which each file is changed."""
    copy = shutil.copytree(SOURCE, folder / "sktime_wind", ignore=shutil.ignore_patterns("__pycache__"))
    for file in copy.rglob("*.py"):
        file.write_text(change(file.relative_to(copy).as_posix(), file.read_text()))
    code = (
        f"import sys; sys.path[:0] = {[str(folder), str(FOLDER.parent)]!r}; import sktime_wind; "
        f"assert sktime_wind.__file__.startswith({str(folder)!r}); "
        "from saved_models.verify import verify_released; verify_released()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr[-3000:]


def test_renaming_every_internal_class_and_changing_every_default_constant_breaks_no_saved_model(tmp_path):
    # Names that other libraries use too, such as pandas' Series, are renamed only where they stand alone.
    internal = re.compile(r"""(?<![.\w"'])(""" + "|".join(CLASSES - PUBLIC) + r""")\b(?!["'])""")
    tuned = re.compile(r"^(    \w+: (?:float|int) = )([\d.]+)", re.M)
    with_constants = ("networks/constants.py", "model/calibration.py", "model/regression.py")
    n_changed = {"names": 0, "constants": 0}

    def change(name, text):
        if name in with_constants:
            text, count = tuned.subn(r"\g<1>2 * \2", text)
            n_changed["constants"] += count
        if name.startswith(("evaluation/", "market/", "io/", "kernels/", "datasets/")):
            own = re.findall(
                r"^from \.\.+(?:data|model|saving|forecasting|protocols)\S* import (.*)", text, re.M
            )
            names = {word for line in own for word in re.findall(r"\w+", line)} & (CLASSES - PUBLIC)
            return internal.sub(lambda found: found[0] + "Renamed" * (found[0] in names), text)
        text, count = internal.subn(r"\1Renamed", text)
        n_changed["names"] += count
        return text

    verify_with_source_changed(change, tmp_path)
    assert n_changed["names"] > 500
    assert n_changed["constants"] > 30


@pytest.mark.parametrize("path", saved_in(FOLDER / f"format_{FORMAT}"), ids=lambda path: path.name)
def test_all_that_an_estimator_holds_is_in_its_schema(path):
    assert describe(reopen(path))["others"] == {}


def test_a_file_names_no_private_attribute_and_no_internal_class():
    def words(value):
        if isinstance(value, dict):
            yield from value
            yield from (value[key] for key in ("$", "kind", "class") if isinstance(value.get(key), str))
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from words(item)

    for path in (FOLDER / f"format_{FORMAT}").glob("*.model"):
        with safe_open(path, "numpy") as file:
            found = set(words(json.loads(file.metadata()["state"]))) - {"_format", "Series"}
        assert not {word for word in found if word.startswith("_") or word in CLASSES - PUBLIC}, path


def test_each_part_saves_every_field_under_a_kind_of_its_own():
    for name in (*sktime_wind.__all__, *baselines.__all__):
        getattr(sktime_wind if name in sktime_wind.__all__ else baselines, name)
    saved = [part for part in parts() if "schema" in vars(part) and part.__module__.startswith("sktime_wind")]
    assert len({part.schema.kind for part in saved}) == len(saved) > 30
    for part in saved:
        assert set(part.schema.attributes.values()) == {field.name for field in fields(part) if field.init}


@dataclass(frozen=True)
class Turbine(Part):
    """Version 1 had `kilowatts`. Version 2 had `megawatts`, which has since been renamed in the code."""

    rating: float

    schema = Schema(
        "test_turbine", "", (lambda old: {"megawatts": old["kilowatts"] / 1000},), megawatts="rating"
    )


def test_a_part_migrates_its_own_earlier_versions_and_refuses_later_ones():
    assert assemble([State("test_turbine", 1, kilowatts=2000)]) == [Turbine(2.0)]
    saved = from_plain(to_plain(Turbine(2.0)))
    assert (saved.version, saved, assemble(saved)) == (2, {"megawatts": 2.0}, Turbine(2.0))
    with pytest.raises(ValueError, match=r"newer kind of test_turbine.*Upgrade"):
        assemble(State("test_turbine", 3))
    with pytest.raises(ValueError, match="'tidal' is no part"):
        assemble(State("tidal"))


def test_the_migrations_import_no_class_of_the_core():
    for file in (SOURCE / "saving" / "migrations").glob("format_*.py"):
        assert re.findall(r"^from \.+(\S*) import (.*)", file.read_text(), re.M) == [("schema", "State")]


def test_a_users_tags_settings_and_own_attributes_are_kept():
    model = NielsenForecaster().set_config(**{"backend:parallel": "loky"}).set_tags(authors="me")
    model.note = {"$": "north"}
    reopened = assemble(from_plain(to_plain(model)))
    assert (reopened.get_config(), reopened.get_tags()) == (model.get_config(), model.get_tags())
    assert reopened.note == model.note
