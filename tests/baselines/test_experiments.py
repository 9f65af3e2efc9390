"""The cache behind the papers' scripts in examples/."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from sktime_wind import make_wind_farm

SHARED = Path(__file__).parents[2] / "examples" / "experiments.py"


@pytest.fixture
def run(tmp_path, capsys):
    """Runs persistence and ridge; gives the experiment and how many backtests it had to make."""
    shared = SimpleNamespace(**runpy.run_path(str(SHARED)))

    def run(*arguments, seed=0):
        options = shared.make_parser("", 5, False).parse_args(["data", str(tmp_path), *arguments])
        task = shared.Task("farm", Path("farm.csv"), *make_wind_farm(300, random_state=seed), (2, 4))
        experiment = shared.Experiment(options, shared.baseline_jobs(task, ["persistence", "ridge"]))
        experiment.run()
        return experiment.main_results(task), capsys.readouterr().out.count("CPU-seconds")

    return run


def test_a_second_run_does_only_what_is_missing(run):
    results, n_run = run("--models", "ridge")
    assert (list(results[2]), n_run) == (["ridge"], 1)
    results, n_run = run()
    assert (list(results[2]), n_run) == (["persistence", "ridge"], 1)
    assert list(results[2]["ridge"].forecasts.columns) == [1, 2]
    assert run()[1] == 0


def test_other_data_or_options_never_get_the_cached_result(run):
    run()
    assert run(seed=1)[1] == 2
    assert run("--stride", "3")[1] == 2
    assert run("--start", "0.7")[1] == 2
