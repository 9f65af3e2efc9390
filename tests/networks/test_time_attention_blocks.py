"""TimeAttention against its equation, and what each token may see."""

import math
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from sktime_wind.networks.time_attention import TimeAttention, TimeAttentionNetwork, rotate


def network(**settings):
    sizes = {"window_length": 12, "n_variables": 3, "n_modes": 2, "patch_length": 4, "width": 8}
    design = {"n_layers": 2, "n_heads": 2, "dropout": 0.0, "cross_variable": True, "separate_modes": False}
    model = TimeAttentionNetwork(**(sizes | design | settings))
    for block in model.blocks:
        block.attention.scalars.data.normal_()
    return model


def window():
    return torch.randn(2, 12, 3), torch.randn(2, 3, 3, 2, 4)


def test_rotation_turns_the_first_half_by_the_time():
    turned = rotate(torch.tensor([[1.0, 0.0, 5.0, 6.0]] * 2), torch.tensor([0, 2]))
    assert_close(turned, torch.tensor([[1, 0, 5, 6], [math.cos(2), math.sin(2), 5, 6]]))


def test_rotated_products_depend_on_the_time_between_tokens_alone():
    pair = torch.randn(2, 16)
    products = [rotate(pair, torch.tensor(times)).prod(0).sum() for times in ([0, 3], [10, 13], [0, 4])]
    assert_close(products[0], products[1])
    assert not torch.isclose(products[0], products[2])


@pytest.mark.parametrize("cross_variable", [True, False])
def test_attention_adds_the_variable_scalars_under_the_kronecker_mask(cross_variable):
    block = TimeAttention(n_variables=2, n_patches=3, width=8, n_heads=2, cross_variable=cross_variable)
    block.scalars.data.normal_()
    x = torch.randn(6, 8)
    query, key, value = block.project(x).view(6, 3, 2, 4).permute(1, 2, 0, 3)
    query, key = (rotate(part, torch.tensor([0, 1, 2, 0, 1, 2])) for part in (query, key))
    heads = torch.zeros(6, 2, 4)
    for head in range(2):
        same, other = block.scalars[:, head, 0, 0]
        for i in range(6):
            seen = [j for j in range(6) if j % 3 <= i % 3 and (cross_variable or j // 3 == i // 3)]
            scores = [query[head, i] @ key[head, j] + (same if j // 3 == i // 3 else other) for j in seen]
            heads[i, head] = (torch.stack(scores) / math.sqrt(4)).softmax(0) @ value[head, seen]
    assert_close(block(x[None])[0], block.output(heads.flatten(1)))


@pytest.mark.parametrize("separate_modes", [True, False])
@pytest.mark.parametrize("changed", ["values", "modes"])
def test_no_token_sees_a_later_patch(separate_modes, changed):
    model, (past, modes) = network(separate_modes=separate_modes), window()
    before = model.encode(past, modes)
    (past[:, 8:] if changed == "values" else modes[:, 2:]).normal_()
    after = model.encode(past, modes)
    assert torch.equal(before[:, :, :2], after[:, :, :2])
    assert (before[:, :, 2] != after[:, :, 2]).all()


@pytest.mark.parametrize("cross_variable", [True, False])
def test_the_mask_decides_whether_power_sees_other_variables(cross_variable):
    model, (past, modes) = network(cross_variable=cross_variable), window()
    before = model.encode(past, modes)[:, 0]
    past[..., 1:] += 1
    assert torch.equal(before, model.encode(past, modes)[:, 0]) != cross_variable


@pytest.mark.parametrize("separate_modes", [True, False])
def test_reordering_the_variables_only_reorders_their_tokens(separate_modes):
    model, (past, modes), order = network(separate_modes=separate_modes), window(), [2, 0, 1]
    assert_close(model.encode(past[..., order], modes[:, :, order]), model.encode(past, modes)[:, order])


def test_the_next_patch_loss_leaves_out_filled_values():
    model, (past, modes) = network(), window()
    observed = torch.zeros_like(past)
    observed[1, 9, 2] = 1  # the second step of the last patch
    _, loss = model(SimpleNamespace(past=past, modes=modes, observed=observed))
    forecast = model.next_patch(model.encode(past, modes))[1, 2, 1, 1]
    assert_close(loss, (forecast - past[1, 9, 2]) ** 2)


@pytest.mark.parametrize("separate_modes", [True, False])
def test_answering_for_fewer_variables_changes_none_of_their_tokens(separate_modes, monkeypatch):
    model, (past, modes) = network(separate_modes=separate_modes), window()
    everything = model.encode(past, modes)
    monkeypatch.setattr("sktime_wind.networks.time_attention.MOST_ANSWERED_VARIABLES", 2)
    assert_close(model.encode(past, modes), everything[:, :2])
