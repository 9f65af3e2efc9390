"""Training throughput of the published MST-GCN on a GPU, against a plain eager loop over a DataLoader."""

import pytest
import torch
from tiny_models import training_job
from torch.utils.data import DataLoader

from sktime_wind import MSTGCNForecaster, make_wind_farm
from sktime_wind.networks.inputs import Inputs
from sktime_wind.training.optimiser import FlatAdamW
from sktime_wind.training.trainer import Trainer

STEPS = 200
DEVICES = [
    pytest.param(
        "cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
    )
]


def make_trainer(monkeypatch, device, options):
    model = MSTGCNForecaster.as_published(max_steps=1, device=device, cuda_options=options)
    network, task, rows = training_job(monkeypatch, model, *make_wind_farm(20_000), fh=12)
    return Trainer(network, task, 0, lambda: None), rows


def eager_steps(trainer, rows):
    windows, recipe = trainer.task.windows, trainer.recipe
    inputs = windows.inputs(rows.origins, windows.steps, trainer.task.requested)
    truth = windows.truth(rows.origins, windows.steps, inputs.available, rows.targets)
    samples = list(zip(inputs.past.cpu(), truth.cpu(), strict=True))
    rest = Inputs(*(x[: recipe.batch_size] for x in inputs[:-1]), inputs.leads)
    optimiser = torch.optim.Adam(trainer.network.parameters(), recipe.learning_rate)
    while True:
        for past, target in DataLoader(samples, recipe.batch_size, shuffle=True, drop_last=True):
            outputs, auxiliary = trainer.network(rest._replace(past=past.to(windows.device)))
            loss = trainer.loss(outputs, target.to(windows.device))
            optimiser.zero_grad()
            (loss + auxiliary).backward()
            optimiser.step()
            trainer.total_loss += loss.item()
            yield


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [None, (), ("graph",), ("graph", "bfloat16")], ids=str)
def test_training_steps(benchmark, monkeypatch, device, options):
    """Options of None stand for the eager loop."""
    benchmark.group = f"{STEPS} training steps of as_published()"
    trainer, rows = make_trainer(monkeypatch, device, options or ())
    if options is None:
        step = eager_steps(trainer, rows).__next__
    else:
        step = trainer.make_step(
            rows, FlatAdamW(trainer.network, trainer.recipe, 4 * STEPS, trainer.recipe.learning_rate)
        )

    def run():
        for _ in range(STEPS):
            step()
        return trainer.total_loss.item()  # waits for the device

    assert benchmark.pedantic(run, rounds=3, warmup_rounds=1) > 0
