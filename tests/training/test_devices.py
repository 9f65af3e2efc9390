"""Device placement, on meta tensors everywhere and on a real GPU with `pytest -m cuda`."""

import multiprocessing
import os
import pickle
import random
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny_models import (
    LEADS,
    NEURAL,
    PAPERS,
    WINDOWED,
    assert_close,
    farm,
    first_rows,
    fitted,
    fleet,
    needs_gpu,
    training_job,
    weather_driven,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sktime_wind import NetworkForecaster, WeatherToPowerForecaster
from sktime_wind.baselines import BiLSTM
from sktime_wind.model import devices
from sktime_wind.model.devices import resolve_device
from sktime_wind.model.inference import Ensemble
from sktime_wind.model.randomness import PrivateStream, reproducible_on_cuda
from sktime_wind.networks.custom import CustomNetwork, NetworkShape, Perceptron
from sktime_wind.networks.rows import pick
from sktime_wind.training import shortfall
from sktime_wind.training.cuda_graph import StayingOn, can_be_captured
from sktime_wind.training.optimiser import FlatAdamW
from sktime_wind.training.recipe import Recipe
from sktime_wind.training.split import Samples
from sktime_wind.training.trainer import Course, Learner, Trainer

META = torch.device("meta")


class DeviceOnly(TorchDispatchMode):
    """Fails on any operation with a host array. Reading a value back fails anyway: meta tensors have none."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        # On a GPU these would sort their places, to add in a fixed order.
        assert not any(name in str(function) for name in ("index_add", "index_put", "scatter_add")), function
        result = function(*args, **(kwargs or {}))
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs, result))):
            # The states of generators are bytes, and live on the host for a GPU too.
            assert tensor.is_meta or not tensor.ndim or tensor.dtype == torch.uint8, function
        return result


def pretend_cards(monkeypatch, faults):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(faults))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(faults))
    monkeypatch.setattr(devices, "_fault_of", lambda index, process: faults[index])


def tiny_job(cls, monkeypatch, is_fleet=False, **params):
    y, X = fleet(cls=cls) if is_fleet else farm(cls=cls)
    X = X.assign(setpoint=y.max()) if "limit" in params else X
    return training_job(monkeypatch, weather_driven(cls, max_steps=1, **params), y, X, range(1, 25))


def step_of(networks, task, rows, steps=3):
    """One step of all the networks, and their learners."""
    trainer, course = Trainer(networks, task, 0, lambda: None), Course(rows, steps, 0.01)
    learners = [Learner(*pair, task, course) for pair in zip(networks, trainer.samplers, strict=True)]
    return trainer.make_step(learners), learners


@pytest.mark.parametrize(
    ("cls", "params"),
    [
        *((cls, {"dropout": 0.1}) for cls in PAPERS),
        (WINDOWED[0], {"limit": "setpoint"}),
        (WINDOWED[0], {"recipe": "plain", "high_band": "max"}),
        (WINDOWED[1], {"recipe": "plain", "separate_modes": True}),
        (NetworkForecaster, {"n_modes": 1}),
        (WeatherToPowerForecaster, {}),
        *((cls, {"is_fleet": True}) for cls in PAPERS),
    ],
)
def test_a_training_step_and_a_prediction_never_leave_the_device(cls, params, monkeypatch):
    network, task, rows = tiny_job(cls, monkeypatch, **params)
    step, _ = step_of([deepcopy(network)], task, rows)
    with StayingOn("cpu"):
        step()
    windows = task.windows
    vars(windows).update({name: x.to(META) for name, x in vars(windows).items() if torch.is_tensor(x)})
    windows.device, rows = META, Samples(*(x.to(META) for x in rows))
    monkeypatch.setattr("sktime_wind.training.trainer.weights_of", lambda network: {})
    step, _ = step_of([network.to(META)], replace(task, requested=task.requested.to(META)), rows)
    with DeviceOnly():
        for _ in range(3):  # with the body, with weather alone, and with the head's past
            step()
        ensemble = Ensemble([network.eval()])
        outputs, *_ = ensemble.map_chunks(windows, rows.origins, windows.steps, lambda _, outputs: outputs)
    assert outputs.is_meta
    assert outputs.shape[1:3] == (windows.horizon, 1)


def test_the_layers_that_a_quick_course_names_exist_and_every_other_step_reads_weather_alone(monkeypatch):
    network, task, rows = tiny_job(PAPERS[0], monkeypatch, is_fleet=True)
    recipes = task.recipe, Recipe().quick_for_fleet(100_000)
    assert all(set() < set(own.orthogonal_layers) < set(dict(network.named_modules())) for own in recipes)
    step, _ = step_of([network], task, rows)
    for reads_the_past in (True, False, True):
        step()
        assert network.head.per_lead.weight.grad.any()
        assert network.head.context[0].weight.grad.any() == reads_the_past


def test_networks_learn_in_step_as_each_would_alone(monkeypatch):
    network, task, rows = tiny_job(PAPERS[0], monkeypatch)
    task.recipe = replace(task.recipe, patience=1, fewest_steps_between_checks=2, most_steps_between_checks=2)
    course = Course(rows, 40, 0.05, validation=rows._replace(origins=rows.origins[:9]))
    together, alone = ([deepcopy(network) for _ in range(3)] for _ in range(2))
    checks = Trainer(together, task, 0, lambda: None).run(course)
    assert len({len(own) for own in checks}) > 1  # one stopped while another went on
    for number, own in enumerate(alone):
        assert Trainer([own], task, 2 * number, lambda: None).run(course) == [checks[number]]
        torch.testing.assert_close(own.state_dict(), together[number].state_dict())


@pytest.mark.parametrize("axis", [0, 1])
def test_rows_picked_by_a_product_have_the_same_values_and_gradient(axis, monkeypatch):
    values, places = torch.randn(5, 6, 3, requires_grad=True), torch.tensor([4, 0, 4, 2])
    expected = values.index_select(axis, places)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    picked = pick(values, places, axis)
    assert "IndexSelect" not in picked.grad_fn.name()
    torch.testing.assert_close(picked, expected)
    torch.testing.assert_close(*(torch.autograd.grad(own.exp().sum(), values) for own in (picked, expected)))


class Quirky(Perceptron):
    def __init__(self, shape, quirk):
        super().__init__(shape)
        self.quirk, self.calls = quirk, 0

    def forward(self, past, future):
        features = super().forward(past, future)
        match self.quirk:
            case "dropout":
                return torch.nn.functional.dropout(features, training=self.training)
            case "branch":
                return features if features.sum() > 0 else -features
            case "list":
                return features[:, [0, 2]]
            case "counter":
                self.calls += 1
            case "lot":
                return features * random.random()
        return features


@pytest.mark.parametrize("quirk", [None, "dropout", "branch", "list", "counter", "lot"])
def test_a_users_module_is_captured_only_if_a_replay_would_do_all_that_it_does(quirk):
    shape = NetworkShape(4, 2, 3, 1)
    network = SimpleNamespace(body=CustomNetwork(Quirky(shape, quirk), shape))
    assert can_be_captured(network) == (quirk in (None, "dropout"))
    assert not any(parameter.is_meta for parameter in network.body.parameters())


def test_a_step_of_the_shortfall_member_never_leaves_the_device(monkeypatch):
    jobs, make_step = [], shortfall.make_step
    monkeypatch.setattr(shortfall, "make_step", lambda *job: jobs.append(job) or make_step(*job))
    fitted(PAPERS[0])
    network, pool, batches, *how = jobs[0]
    pool = shortfall.Pool(*(part.to(META) for part in pool))
    step = make_step(network.to(META), pool, batches.to(META), *how)
    with DeviceOnly():
        step()
    assert all(parameter.grad.is_meta for parameter in network.parameters())


@pytest.mark.parametrize("cls", NEURAL)
def test_an_absent_device_is_a_clear_error(cls):
    with pytest.raises(ValueError, match=r"device='cuda:99' is not available.*device='auto'"):
        fitted(cls, device="cuda:99")


@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [
        ("auto", 0, "cpu"),
        ("auto", 2, "cuda:0"),
        ("cpu", 2, "cpu"),
        ("cuda", 2, "cuda:0"),
        ("cuda:1", 2, "cuda:1"),
    ],
)
def test_auto_takes_cuda_where_there_is_one(name, count, expected, monkeypatch):
    pretend_cards(monkeypatch, count * [""])
    assert resolve_device(name) == torch.device(expected)


def test_auto_passes_over_a_card_that_the_build_cannot_use_and_cuda_says_why(monkeypatch):
    pretend_cards(monkeypatch, ["no kernel image", ""])
    assert resolve_device("auto") == torch.device("cuda:1")
    pretend_cards(monkeypatch, ["no kernel image"])
    assert resolve_device("auto") == torch.device("cpu")
    with pytest.raises(ValueError, match="not available: no kernel image"):
        resolve_device("cuda")


def test_the_workers_of_a_pool_take_different_cards(monkeypatch):
    pretend_cards(monkeypatch, ["", ""])
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    cards = set()
    for name in ("LokyProcess-1", "LokyProcess-2"):
        monkeypatch.setattr(multiprocessing.current_process(), "name", name)
        cards.add(resolve_device("auto").index)
    assert cards == {0, 1}


def test_the_settings_for_a_reproducible_gpu_are_put_back():
    with reproducible_on_cuda(PrivateStream(0, torch.device("cpu"))):
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.backends.cuda.mem_efficient_sdp_enabled()
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.backends.cuda.mem_efficient_sdp_enabled()


def test_a_recurrent_layer_learns_in_the_memory_that_it_laid_out_itself():
    layer = torch.nn.LSTM(2, 3)
    places, before = [p.data_ptr() for p in layer.parameters()], layer.weight_hh_l0.detach().clone()
    FlatAdamW(layer, Recipe(), 1, 0.01).step(layer(torch.ones(4, 2))[0].sum())
    assert [p.data_ptr() for p in layer.parameters()] == places
    assert (layer.weight_hh_l0 != before).all()


@pytest.mark.parametrize("cls", NEURAL)
def test_a_cpu_stands_in_for_a_saved_models_device(cls):
    model, y, X = fitted(cls)
    moved = fitted(cls)[0]
    moved.device = "cuda:99"  # as if it had been trained there
    moved = pickle.loads(pickle.dumps(moved))
    assert moved.update(y[150:160], X=X).predict(X=X).equals(model.update(y[150:160], X=X).predict(X=X))


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("cls", NEURAL)
def test_a_gpu_learns_as_well_as_a_cpu(cls):
    y, X = farm(1600, cls)
    extras = {"dropout": 0.1, "n_modes": 2, "n_members": 2}
    params = {name: value for name, value in extras.items() if name in cls.get_param_names()}
    state, losses = torch.cuda.get_rng_state(), []
    for device in ("cpu", "cuda"):
        model = weather_driven(cls, max_steps=200, batch_size=64, device=device, **params)
        losses.append(model.fit(y[:1400], X=X, fh=LEADS).history_["validation_loss"].min())
        assert model.update(y[1400:1590], X=X).predict_quantiles(X=X).notna().all(axis=None)
    assert losses[1] < 1.2 * losses[0]
    assert torch.equal(torch.cuda.get_rng_state(), state)


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("cls", NEURAL)
def test_no_step_on_a_gpu_waits_for_the_device(cls, monkeypatch):
    network, task, rows = tiny_job(cls, monkeypatch, device="cuda")
    step, (learner,) = step_of([network], task, rows)
    torch.cuda.set_sync_debug_mode("error")
    try:
        step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert learner.total_loss > 0


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("cls", NEURAL)
def test_a_model_trained_on_a_gpu_names_no_device_and_opens_without_one(cls):
    model, _, X = fitted(cls, device="auto")
    expected, saved = model.predict(X=X), pickle.dumps((model, X))
    assert next(model._model.members[0].ensemble(resolve_device("auto")).networks[0].parameters()).is_cuda
    assert b"torch" not in saved
    assert b"cuda" not in saved
    script = "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); print(*model.predict(X=X))"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], input=saved, env=hidden, capture_output=True, check=True
    )
    assert_close(np.array(done.stdout.split(), float), expected)


@pytest.mark.cuda
@needs_gpu
@pytest.mark.filterwarnings("error:RNN module weights")
@pytest.mark.parametrize(
    ("cls", "params"),
    [*((cls, {"dropout": 0.1}) for cls in PAPERS), (NetworkForecaster, {"network": BiLSTM})],
)
def test_one_seed_gives_one_forecast_of_a_fleet_on_a_gpu(cls, params):
    (y, X), model = fleet(), weather_driven(cls, max_steps=50, device="cuda", **params)
    first, second = (model.clone().fit(first_rows(y, 140), X, fh=LEADS).predict(X=X) for _ in range(2))
    assert first.equals(second)


@pytest.mark.cuda
@needs_gpu
def test_a_worker_forked_after_a_fit_on_a_gpu_is_given_the_cpu():
    fitted(NetworkForecaster, device="cuda")
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(resolve_device("auto").type != "cpu")
    )
    worker.start()
    worker.join()
    assert worker.exitcode == 0
