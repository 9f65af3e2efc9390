"""The fast examples run, and print or draw what they promise."""

import runpy
import sys
from pathlib import Path

import matplotlib
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_quickstart_scores_a_simulated_farm_and_saves_a_plot(run, tmp_path):
    printed = run("quickstart.py", "--max-steps", 10)
    assert "Simulated farm" in printed
    assert "\npersistence " in printed
    assert "\nsites read each other " in printed
    assert (tmp_path / "quickstart.png").read_bytes().startswith(b"\x89PNG")


def test_quickstart_scores_a_real_farm(run, data_dir):
    printed = run("quickstart.py", data_dir / "stategrid" / "site1_first_20000.csv", "--max-steps", 10)
    assert "20,000 rows" in printed
    assert "\nMST-GCN " in printed


def test_quickstart_names_a_file_that_is_not_there(run, capsys):
    with pytest.raises(SystemExit):
        run("quickstart.py", "absent.csv")
    assert "absent.csv" in capsys.readouterr().err


def test_sktime_benchmark_scores_every_forecaster(run):
    printed = run("sktime_benchmark.py")
    assert all(name in printed for name in ("MST-GCN", "TimeAttention", "Nielsen", "persistence", "ridge"))
    assert "NaN" not in printed


def test_tune_pipeline_backtests_its_winner(run):
    printed = run("tune_pipeline.py")
    assert "Best: {" in printed
    assert "\ntuned pipeline " in printed


def test_weather_archive_backtests_a_fleet_on_runs_from_netcdf(run):
    printed = run("weather_archive.py", "--max-steps", 10)
    assert "250 simulated runs for 5 farms" in printed
    assert printed.split("With the runs")[1].count("\nsite_") == 5
    assert "NaN" not in printed
