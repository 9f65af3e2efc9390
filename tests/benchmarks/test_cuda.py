"""Training throughput of the published MST-GCN on a GPU, against a plain eager loop over a DataLoader."""

import pytest
import torch
from torch.utils.data import DataLoader

from sktime_wind import MSTGCNForecaster, make_wind_farm
from sktime_wind.backend import ensemble
from sktime_wind.backend.quantiles import forecast_loss
from sktime_wind.backend.sampling import split_rows
from sktime_wind.backend.training import Trainer
from sktime_wind.networks.inputs import Inputs

STEPS = 200
DEVICES = [
    pytest.param(
        "cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
    )
]


def make_trainer(monkeypatch, device, options):
    jobs, train, (y, X) = [], ensemble.train, make_wind_farm(20_000)
    monkeypatch.setattr(ensemble, "train", lambda *job: jobs.append(job) or train(*job))
    MSTGCNForecaster.as_published(max_steps=1, device=device, cuda_options=options).fit(y, X=X, fh=12)
    (network,), windows, plan = jobs[0][:3]
    return Trainer(network.train(), windows, plan, 0, lambda: None), split_rows(windows, 0).training


def eager_steps(trainer, rows):
    windows, plan = trainer.windows, trainer.plan
    inputs = windows.inputs(rows.origins, windows.steps, plan.requested)
    truth = windows.truth(rows.origins, windows.steps, inputs.available, rows.targets)
    samples = list(zip(inputs.past.cpu(), truth.cpu(), strict=True))
    rest = Inputs(*(x[: plan.batch_size] for x in inputs[:-1]), inputs.leads)
    optimiser = torch.optim.Adam(trainer.model.parameters(), plan.learning_rate)
    while True:
        for past, target in DataLoader(samples, plan.batch_size, shuffle=True, drop_last=True):
            outputs, auxiliary = trainer.model(rest._replace(past=past.to(windows.device)))
            loss = forecast_loss(outputs, target.to(windows.device), trainer.levels, trainer.floor)
            optimiser.zero_grad()
            (loss + auxiliary).backward()
            optimiser.step()
            trainer.total += loss.item()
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
        step = trainer.make_step(rows, trainer.make_optimiser(4 * STEPS, trainer.plan.learning_rate))

    def run():
        for _ in range(STEPS):
            step()
        return trainer.total.item()  # waits for the device

    assert benchmark.pedantic(run, rounds=3, warmup_rounds=1) > 0
