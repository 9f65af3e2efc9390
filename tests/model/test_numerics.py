"""The core's arithmetic: summaries, scaling, losses, quantiles and the optimiser."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm
from tiny_models import autoregression, hourly

from sktime_wind.data.panel import Panel
from sktime_wind.data.roles import Roles
from sktime_wind.model import context
from sktime_wind.model.forecast import LEVELS, Bounds, interpolate
from sktime_wind.model.randomness import PrivateStream
from sktime_wind.model.scaling import Scaling, idle_for
from sktime_wind.training.optimiser import FlatAdamW, orthogonalised
from sktime_wind.training.recipe import Recipe
from sktime_wind.training.task import Task

NAN = np.nan


def test_a_gap_is_filled_from_the_past_alone():
    values = np.array([[NAN, 8, NAN, NAN, NAN, NAN, NAN, 3]]).T
    assert context.fade_gaps(values, 4)[:, 0].tolist() == [0, 8, 6, 4, 2, 0, 0, 3]


@pytest.mark.parametrize("day", [0, 24])
def test_summaries_read_no_later_row_and_none_beyond_their_reach(day):
    power = np.random.default_rng(0).normal(size=3 * context.context_length(day)).astype(np.float32)
    power[::7] = NAN
    row = len(power) - 100
    alone = context.long_context(power[row + 1 - context.context_length(day) : row + 1], day)
    for own, of_all_rows in zip(alone, context.long_context(power, day), strict=True):
        np.testing.assert_allclose(own[-1], of_all_rows[row], atol=1e-5)


def test_autocorrelation_is_taken_over_measured_pairs():
    rng = np.random.default_rng(0)
    x = autoregression(rng.normal(size=19_999), 0.8)
    x[rng.random(len(x)) < 0.3] = NAN
    np.testing.assert_allclose(context.autocorrelation([x], 3), [0.8, 0.64, 0.512], atol=0.03)


def test_a_gross_spike_moves_no_scale_and_is_masked():
    clean = np.random.default_rng(0).uniform(0, 100, 1000)
    clean, spiked = (
        Panel.from_frames(hourly(x).to_frame(), None, Roles()) for x in (clean, np.r_[clean, 1e9])
    )
    scaling = Scaling.learn(spiked, None)
    np.testing.assert_allclose(scaling.scale, Scaling.learn(clean, None).scale, rtol=0.01)
    assert np.flatnonzero(np.isnan(scaling.standardise(spiked.values, slice(1)))).tolist() == [1000]


def loss_of(outputs, truth, floor):
    task = Task(SimpleNamespace(device="cpu"), Recipe(), requested=None, bounds=Bounds(low=floor))
    return task.loss(outputs, truth, censoring=None, sites=None)


def test_the_loss_ignores_missing_targets_and_so_does_its_gradient():
    truth = torch.tensor([1.0, NAN, -2.0])
    outputs = torch.linspace(-1, 1, 3 * (1 + len(LEVELS))).view(3, -1).requires_grad_()
    loss = loss_of(outputs, truth, floor=-2.0)
    torch.testing.assert_close(loss, loss_of(outputs[::2], truth[::2], floor=-2.0))
    gradient = torch.autograd.grad(loss, outputs)[0]
    assert gradient[::2].all()
    assert not gradient[1].any()


def test_the_loss_is_least_at_the_mean_and_the_quantiles():
    truth = torch.linspace(0, 1, 2001) ** 3
    best = torch.cat([truth.mean()[None], truth.quantile(torch.tensor(LEVELS))]).requires_grad_()
    loss = loss_of(best.expand(len(truth), -1), truth, floor=0.0)
    assert torch.autograd.grad(loss, best)[0].abs().max() < 2e-3


def test_interpolation_is_exact_for_a_normal_law_even_in_the_tails():
    alpha = [0.999, 0.001, 0.25, 0.5]
    np.testing.assert_allclose(interpolate(norm.ppf(LEVELS, 3, 2), alpha), norm.ppf(alpha, 3, 2))


def test_the_flat_optimiser_follows_torchs_adamw_with_clipping():
    with PrivateStream(0, torch.device("cpu")).active():
        ours, x = torch.nn.Linear(3, 2), torch.randn(8, 3)
    theirs = deepcopy(ours)
    flat = FlatAdamW(ours, Recipe(one_cycle=False, weight_decay=0.1, averaging=0.0), 5, 0.01)
    # The single-tensor form of the reference needs no import of torch's compiler.
    from torch.optim.adamw import adamw

    parameters = list(theirs.parameters())
    first, second = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    counts = [torch.tensor(0.0) for _ in parameters]
    settings = {"beta1": 0.9, "beta2": 0.999, "lr": 0.01, "weight_decay": 0.1, "eps": 1e-8}
    for _ in range(5):
        flat.step(ours(x).square().sum())
        theirs.zero_grad()
        theirs(x).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        with torch.no_grad():
            gradients = [p.grad for p in parameters]
            adamw(parameters, gradients, first, second, [], counts, amsgrad=False, maximize=False, **settings)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("shape", [(2, 16, 40), (2, 40, 16)])
def test_orthogonalising_evens_the_singular_values_and_keeps_their_vectors(shape):
    draws = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(draws, full_matrices=False)
    evened = left.mT @ orthogonalised(left * torch.logspace(0, -1.5, 16) @ right) @ right.mT / 40**0.5
    values = evened.diagonal(0, 1, 2)
    assert ((values > 0.6) & (values < 1.25)).all()
    torch.testing.assert_close(evened, values.diag_embed(), atol=1e-3, rtol=0)
    assert not orthogonalised(0 * draws).any()


def test_an_orthogonal_layer_tells_nearly_equal_inputs_apart_sooner():
    def last_loss(layers):
        with PrivateStream(0, torch.device("cpu")).active():
            network, x = torch.nn.Sequential(torch.nn.Linear(16, 16)), 0.1 * torch.randn(256, 16)
            x, weights = x + torch.randn(256, 1), torch.randn(16, 16) / 4
        optimiser = FlatAdamW(network, Recipe(weight_decay=0.0, orthogonal_layers=layers), 60, 0.1)
        for _ in range(60):
            optimiser.step(loss := (network(x) - x @ weights).square().mean())
        return loss.item()

    assert last_loss(("0",)) < last_loss(()) / 2


@pytest.mark.parametrize("n_rows", [1, 2, 5, 6])
def test_a_site_is_idle_once_it_has_shown_no_power_for_long_enough(n_rows):
    power = np.random.default_rng(0).choice([0, 0, np.nan, 1], (500, 14))
    expected = pd.DataFrame(power.T > 0).rolling(n_rows + 1).max().T == 0
    np.testing.assert_array_equal(idle_for(power, np.ones(500), n_rows), expected)


def test_the_averaged_weights_lie_nearer_the_optimum_than_the_last_noisy_steps():
    layer, targets = torch.nn.Linear(1, 200, bias=False), torch.randn(400, 200, 1)
    optimiser = FlatAdamW(layer, Recipe(one_cycle=False, weight_decay=0.0), len(targets), 0.3)
    for target in targets:
        optimiser.step((layer.weight - target).square().mean())
    last = layer.weight.detach().clone()
    with optimiser.averaged():
        assert (layer.weight.norm() / last.norm()).item() < 0.5
    assert torch.equal(layer.weight, last)


def test_a_private_stream_continues_its_own_draws_and_leaves_the_global_one():
    before, stream, draws = torch.get_rng_state(), PrivateStream(7, torch.device("cpu")), []
    for _ in range(2):
        with stream.active():
            draws.append(torch.rand(1))
    assert torch.equal(torch.cat(draws), torch.rand(2, generator=torch.Generator().manual_seed(7)))
    assert torch.equal(torch.get_rng_state(), before)
