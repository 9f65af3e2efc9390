"""The pretrained model beside Chronos-2, on 50Hertz at 96 leads, with the nine deciles."""

import numpy as np
import pytest
from peers import chronos2, load_chronos2
from tasks import DECILES, load_task

from sktime_wind import ZeroShotForecaster


@pytest.fixture(scope="module")
def task(data_dir):
    return load_task(data_dir, "50hertz-24h")


@pytest.fixture(scope="module")
def ours(task):
    return ZeroShotForecaster().fit(task.y(task.n_training), fh=task.leads)


@pytest.fixture(scope="module")
def theirs():
    return load_chronos2()


@pytest.mark.parametrize("n_cutoffs", [250, 5000])
def test_our_batch(benchmark, task, ours, n_cutoffs):
    benchmark.group = "a batch of cutoffs"
    rows = np.linspace(task.n_training, len(task.power) - 1, n_cutoffs).astype(int)
    arguments = task.y(), None, task.power.index[rows], task.leads, DECILES
    assert np.isfinite(benchmark.pedantic(ours.predict_rolling, arguments, rounds=5)[1]).all()
    benchmark.extra_info["cutoffs_a_second"] = n_cutoffs / benchmark.stats["median"]


def test_their_batch(benchmark, task, theirs):
    """One full batch, since its time grows in proportion from there."""
    benchmark.group = "a batch of cutoffs"
    assert np.isfinite(benchmark.pedantic(chronos2, (task, theirs, task.cutoffs[:64]))[1]).all()
    benchmark.extra_info["cutoffs_a_second"] = 64 / benchmark.stats["median"]


@pytest.mark.parametrize("method", ["predict", "predict_quantiles"])
def test_our_one_forecast(benchmark, task, ours, method):
    benchmark.group = "one forecast with no training"
    assert len(benchmark.pedantic(getattr(ours, method), rounds=50, warmup_rounds=2)) == task.horizon


def test_their_one_forecast(benchmark, task, theirs):
    benchmark.group = "one forecast with no training"
    mean, _ = benchmark.pedantic(chronos2, (task, theirs, task.cutoffs[:1]), rounds=5, warmup_rounds=1)
    assert mean.shape == (1, 1, task.horizon)
