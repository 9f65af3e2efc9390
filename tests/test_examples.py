"""The examples run, cut short where they are slow, and print or draw what they promise."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pandas as pd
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


@pytest.mark.parametrize(
    ("models", "tasks"),
    [
        (["MSTGCNForecaster", "ZeroShotForecaster", "persistence"], ["50hertz-24h"]),
        (["TimeAttentionForecaster", "lightgbm"], ["gefcom1-24h-nwp", "gefcom-24h-nwp"]),
    ],
)
def test_accuracy_scores_each_model_on_each_task(run, data_dir, models, tasks, monkeypatch):
    monkeypatch.setattr("peers.N_EXAMPLES", 2000)
    printed = run("accuracy.py", data_dir, "--tasks", *tasks, "--models", *models, "--max-steps", 10)
    shares = [float(share) for share in re.findall(r"MSE (\S+)", printed)]
    assert len(shares) == len(models) * len(tasks)
    assert all(0.1 < share < 1.001 for share in shares)


@pytest.mark.parametrize(
    ("name", "arguments", "last_line"),
    [
        ("gefcom2012.py", [], r"RMSE 0\.[123]\d+"),
        ("gefcom2014.py", ["--months", "2013-01"], r"mean +0\.\d+"),
        ("new_farm.py", [], r"mean +0\.\d+ +0\.\d+ +\S+"),
        ("new_farm.py", ["--no-weather", "--days", 3], r"mean +0\.\d+ +0\.\d+ +-0\.\d+"),
        ("updates.py", ["--farms", 1, "--days", 16], r" *no readings( +[01]\.\d+){3}"),
    ],
)
def test_a_study_on_public_data_ends_with_its_figure(run, data_dir, name, arguments, last_line):
    assert re.fullmatch(last_line, run(name, data_dir, *arguments, "--max-steps", 4).splitlines()[-1])


def test_day_ahead_bid_prices_a_portfolio_and_writes_its_reports(run, data_dir, tmp_path):
    printed = run("day_ahead_bid.py", data_dir / "gefcom2012", "--max-steps", 30)
    mean, optimal = (
        float(re.search(rf"{bid} +([\d,]+)", printed)[1].replace(",", ""))
        for bid in ("bidding the mean", "the optimal bid")
    )
    assert optimal < mean
    assert len(list(tmp_path.glob("*.html"))) == 2


def test_elia_is_scored_through_the_log_and_beaten_at_some_lead(run, data_dir, tmp_path):
    table = pd.read_parquet(data_dir / "totals" / "elia_belgium.parquet")
    table["2023-11":"2024-01-20"].to_parquet(tmp_path / "elia.parquet")
    assert re.search(r"ridge beats Elia at [1-9]\d* of 52", run("elia.py", "elia.parquet", "--max-steps", 4))


def test_curtailment_compares_three_fits_with_and_without_weather(run):
    printed = run("curtailment.py", "--max-steps", 3)
    assert printed.count("curtailed, with limit=") == 2
    assert "NaN" not in printed


@pytest.mark.parametrize("name", ["paper_mstgcn.py", "paper_time_attention.py"])
def test_a_papers_script_reports_on_what_it_has_run(run, data_dir, tmp_path, name):
    run(name, data_dir, "results", "--models", "defaults", "persistence", "--max-steps", 2, "--stride", 50)
    report = (tmp_path / "results" / "report.md").read_text(encoding="utf-8")
    assert "| defaults |" in report
    assert "untested" in report


def test_decomposition_leakage_scores_its_four_ways_on_a_simulated_farm(run):
    assert run("decomposition_leakage.py").count("whole-series modes") == 3


def test_replay_service_issues_every_bid_and_equals_the_backtest(run, data_dir, tmp_path):
    printed = run("replay_service.py", data_dir / "gefcom2012", "--days", 28, "--max-steps", 4)
    assert "28 of 28 bids were issued, for days of [24, 25] hours." in printed
    assert "\n0 of " in printed
    assert float(re.search(r"from backtest is (\S+)", printed)[1]) < 0.01
    assert not list(tmp_path.rglob("*.part"))


def test_hornsea_is_bid_with_and_without_its_notices(run, data_dir):
    printed = run("hornsea_bid.py", data_dir / "totals", "--max-steps", 4)
    assert re.search(r"\nthe optimal bid +\d+\.\d+ +\d+\.\d+\n", printed)


def test_a_notice_counts_from_the_first_gate_after_it_until_it_is_revised():
    available = runpy.run_path(str(EXAMPLES / "hornsea_bid.py"))["available"]
    times = pd.date_range("2024-01-01 23:00", periods=4 * 48, freq="30min", tz="UTC")
    notice = {"mrid": "a", "unit": "1", "profile": None, "start": times[0], "end": times[-1]}
    notices = pd.DataFrame(
        [
            notice
            | {"publish_time": pd.Timestamp(f"2024-01-0{day} 09:30Z"), "revision": day, "status": status}
            for day, status in ((1, "Active"), (3, "Dismissed"))
        ]
    )
    assert available(notices.assign(available_mw=100.0), times)[::48].tolist() == [400, 100, 100, 400]
