"""The built wheel with no extras, as `tox -e wheel` installs it. The ordinary run leaves this folder out."""

import re
import runpy
import socket
import subprocess
import sys
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

import openpyxl
import pytest

import sktime_wind
from sktime_wind import baselines, datasets, evaluation

CHECKOUT = Path(__file__).parents[2]


def test_the_package_is_the_installed_one_and_ships_its_types():
    assert Path(sktime_wind.__file__).is_relative_to(sys.prefix)
    assert (files("sktime_wind") / "py.typed").is_file()


def test_the_wheel_credits_the_data_behind_its_weights():
    notice = " ".join(distribution("sktime_wind").read_text("licenses/NOTICE").split())
    assert "Contains BMRS data © Elexon Limited copyright and database right 2024" in notice
    assert "Source: ENGIE, last updated on 9 October 2019" in notice


@pytest.mark.parametrize("package", [sktime_wind, baselines, datasets, evaluation])
def test_every_public_name_imports(package):
    assert all(getattr(package, name) is not None for name in package.__all__)


def test_the_quickstart_runs_and_names_the_extra_that_draws_its_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["quickstart.py"])
    runpy.run_path(str(CHECKOUT / "examples" / "quickstart.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "persistence" in printed
    assert 'pip install ".[plot]"' in printed
    assert not list(tmp_path.iterdir())


def test_a_workbook_names_the_excel_extra(tmp_path):
    openpyxl.Workbook().save(tmp_path / "farm.xlsx")
    with pytest.raises(ModuleNotFoundError, match=re.escape('pip install ".[excel]"')):
        sktime_wind.read_measurements(tmp_path / "farm.xlsx")


@pytest.mark.parametrize("name", ["arima", "boosted_trees", "itransformer"])
def test_a_baseline_names_the_baselines_extra(name):
    y, _ = sktime_wind.make_wind_farm(500)
    with pytest.raises(ModuleNotFoundError, match=re.escape('pip install ".[baselines]"')):
        baselines.make_baseline(name).fit(y, fh=2)


def test_runs_are_read_from_a_table_without_xarray(tmp_path):
    (tmp_path / "runs.csv").write_text("run,lead,speed\n2024-03-14 12:00,6,7.5\n")
    assert sktime_wind.read_runs(tmp_path / "runs.csv")["speed"].tolist() == [7.5]


def test_the_pretrained_model_forecasts_with_no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it reached for the network"))
    y, _ = sktime_wind.make_wind_farm(500)
    assert sktime_wind.ZeroShotForecaster().fit(y, fh=96).predict_scenarios().notna().all(axis=None)
    assert len((files("sktime_wind.model.members") / "zero_shot.safetensors").read_bytes()) < 5 * 2**20


def test_the_command_serves_a_folder_whose_name_has_a_space(tmp_path):
    def command(verb):
        script = Path(sys.executable).with_name("sktime-wind")
        return subprocess.run([script, verb, "my farms"], cwd=tmp_path, capture_output=True, text=True)

    assert command("init").returncode == 0
    with (tmp_path / "my farms" / "wind.toml").open("a") as settings:
        settings.write("max_steps = 5\n")
    assert [command(verb).returncode for verb in ("fit", "run", "status")] == [0, 0, 0]
    assert (tmp_path / "my farms" / "forecasts" / "latest.csv").stat().st_size > 5000
    assert 'pip install ".[plot]"' in command("report").stderr
