"""Each block of MST-GCN against its equation, worked by hand or element by element."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from sktime_wind.networks.bitgcn import BiTGCN, stack_bitgcn
from sktime_wind.networks.cross_attention import CrossAttention
from sktime_wind.networks.decomposition import KernelMixture, MSFDecomp, pool
from sktime_wind.networks.graph_convolution import GatedFusion, GraphBranch, MixHop, Pyramid, random_walk
from sktime_wind.networks.graph_learning import GraphLearner, SmoothedSparseUnit
from sktime_wind.networks.mstgcn import MSTGCN
from sktime_wind.networks.patches import count_patches, to_patches

SERIES = torch.tensor([3.0, 0.0, 6.0, 9.0])


def array(tensor):
    return tensor.detach().numpy().astype(float)


def affine(layer, x):
    return x @ array(layer.weight).T + (0 if layer.bias is None else array(layer.bias))


def assign(parameter, values):
    parameter.data.copy_(torch.tensor(values))


def assert_matches(tensor, expected):
    np.testing.assert_allclose(array(tensor), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("kernel", "mode", "trailing", "expected"),
    [
        (3, "mean", False, [2, 3, 5, 8]),
        (3, "mean", True, [3, 2, 3, 5]),
        (3, "max", False, [3, 6, 9, 9]),
        (3, "max", True, [3, 3, 6, 9]),
        (2, "mean", False, [3, 1.5, 3, 7.5]),
        (9, "max", False, [9, 9, 9, 9]),
    ],
)
def test_pooling_replicates_the_edges(kernel, mode, trailing, expected):
    assert_matches(pool(SERIES, [kernel], mode, trailing), [expected])


def test_kernels_are_weighted_by_a_softmax_of_each_element():
    mixture = KernelMixture(2)
    assign(mixture.slope, [[0.0], [math.log(3)]])
    # The weights are 1:1 where x is 0, and 1:3 where it is 1.
    assert_matches(mixture(torch.tensor([0.0, 1.0]), torch.tensor([[4.0, 4.0], [8.0, 8.0]])), [6, 7])


@pytest.mark.parametrize(("band", "high"), [("difference", [0.5, -1.5, 0.5, 0.5]), ("max", [3, 3, 7.5, 9])])
def test_decomposition_mixes_means_for_the_low_band(band, high):
    bands = MSFDecomp(4, (1, 3), band)(SERIES)
    assert_matches(bands[0], [2.5, 1.5, 5.5, 8.5])
    assert_matches(bands[1], high)


def test_each_scale_learns_a_one_way_graph():
    learner = GraphLearner(n_nodes=3, n_scales=2, size=4)
    graphs = learner()
    for scale, graph in enumerate(graphs):
        embedding = array(learner.nodes) * array(learner.scales[scale])
        a, b = (np.tanh(embedding @ array(theta[scale])) for theta in learner.maps)
        assert_matches(graph, np.maximum(np.tanh(a @ b.T - b @ a.T), 0))
    assert graphs.any()
    assert not (graphs * graphs.mT).any()


def test_sparse_unit_gives_a_softmax_and_its_two_losses():
    unit = SmoothedSparseUnit(density=0.5, penalty=2.0)
    assign(unit.beta, 1.0)
    assign(unit.alpha, math.log(3) / math.tanh(0.5))
    smoothed, loss = unit(torch.tensor([[[0.0, 0.5], [0.0, 0.0]]]))
    assert_matches(smoothed, [[[0.25, 0.75], [0.5, 0.5]]])
    divergence = 0.5 * math.log(0.5 / 0.125) + 0.5 * math.log(0.5 / 0.875)
    assert_matches(loss, 2 * 0.25**2 + 2 * 0.5**2 + 2 * divergence)


def test_the_sparsity_term_alone_has_a_gradient():
    learner = GraphLearner(n_nodes=4, n_scales=2, size=3)
    sparsity = SmoothedSparseUnit(penalty=1.0)(learner())[1] - SmoothedSparseUnit(penalty=0.0)(learner())[1]
    for gradient in torch.autograd.grad(sparsity, list(learner.parameters())):
        assert gradient.abs().max() > 1e-3


def test_an_empty_graph_has_a_finite_loss_and_gradient():
    learner = GraphLearner(n_nodes=1, n_scales=2, size=3)
    loss = SmoothedSparseUnit()(learner())[1]
    assert loss.isfinite()
    assert torch.autograd.grad(loss, learner.nodes)[0].isfinite().all()


@pytest.mark.parametrize("length", [1, 8, 11])
def test_pyramid_levels_are_convolutions_that_end_at_the_newest_step(length):
    pyramid, x = Pyramid(n_inputs=2, channels=3), torch.randn(length, 2)
    scales = [scale[..., 0] for scale in pyramid(x[..., None])]
    expected = affine(pyramid.stem, array(x))
    assert_matches(scales[0], expected)
    for scale, level, kernel, stride in zip(scales[1:], pyramid.levels, (7, 6, 3), (1, 2, 2), strict=True):
        padded = np.vstack([np.zeros((kernel - 1, 3)), expected])
        ends = np.arange(len(expected) - 1, -1, -stride)[::-1]
        expected = np.maximum([affine(level, padded[end : end + kernel].ravel()) for end in ends], 0)
        assert_matches(scale, expected)
    assert [len(scale) for scale in scales] == Pyramid.lengths(length)


def test_mix_hop_keeps_a_share_of_the_input_at_each_hop():
    block = MixHop(channels=1, depth=2, retain=0.25)
    for hop, weight in zip(block.hops, (2.0, 1.0), strict=True):
        assign(hop.weight, [[weight]])
    assign(block.merge.weight, [[1.0, 10.0, 100.0]])
    assign(block.merge.bias, [0.0])
    # Node 0 averages both nodes and node 1 keeps to itself: the hops are (10, 14) and (10, 12.5).
    output = block(torch.tensor([[[4.0, 8.0]]]), random_walk(torch.tensor([[0.0, 1.0], [0.0, 0.0]])))
    assert_matches(output, [[[4 + 100 + 1000, 8 + 140 + 1250]]])


def test_fusion_gates_each_scale_by_the_mean_of_all():
    fusion = GatedFusion(n_scales=2, width=1)
    assign(fusion.gates.weight, [[0.0], [math.log(3) / 5]])
    assign(fusion.gates.bias, [0.0, 0.0])
    # The mean is 5, so the gates are 1/2 and 3/4.
    scales = torch.tensor([[2.0, 6.0], [4.0, 8.0]])[..., None, None]
    assert_matches(fusion(scales).flatten(), [1 + 3, 3 + 6])


def test_the_graph_branch_carries_one_variable_to_another():
    branch = GraphBranch(n_nodes=3, length=6, n_inputs=2, channels=4, width=5, depth=2)
    x = torch.randn(3, 2, 6, 2, requires_grad=True)
    reach = torch.autograd.grad(branch(x)[0][0, 0].sum(), x)[0].abs().sum((2, 3))
    assert (reach[:, 0] > 0).all()
    assert not reach[:, 1].any()


def test_bitgcn_sums_three_gated_convolutions_in_each_direction():
    block, x = BiTGCN(n_inputs=2, channels=3), torch.randn(7, 2)
    values, weight, bias = array(x), array(block.weight), array(block.bias)[:, :, 0]

    def gated(number, now, other):
        taps = np.r_[values[now], values[other] if 0 <= other < 7 else np.zeros(2)]
        signal, gate = taps @ weight[:, number] + bias[:, number]
        product = np.tanh(signal) * expit(gate)
        return np.maximum((product - product.mean()) / np.sqrt(product.var() + 1e-5), 0)

    for t, output in enumerate(block(x)):
        forward = sum(gated(i, t, t - dilation) for i, dilation in enumerate((1, 2, 4)))
        backward = sum(gated(3 + i, t, t + dilation) for i, dilation in enumerate((1, 2, 4)))
        merged = affine(block.merge, np.r_[forward, backward])
        assert_matches(output, merged + affine(block.residual, values[t]))


def test_each_bitgcn_layer_sees_four_more_steps_to_either_side():
    x = torch.randn(30, 2, requires_grad=True)
    seen = torch.autograd.grad(stack_bitgcn(2, 8, n_layers=2)(x)[15].sum(), x)[0].any(1).nonzero()
    assert (seen.min(), seen.max()) == (15 - 8, 15 + 8)


@pytest.mark.parametrize(("width", "n_heads"), [(4, 2), (5, 3)])
def test_cross_attention_is_scaled_softmax_attention_for_each_head(width, n_heads):
    block, queries, tokens = (
        CrossAttention(width, n_heads),
        torch.randn(1, 2, width),
        torch.randn(1, 3, width),
    )
    q, k, v = (
        np.split(affine(layer, array(x[0])), n_heads, axis=1)
        for layer, x in ((block.query, queries), (block.key, tokens), (block.value, tokens))
    )
    heads = [softmax(q[h] @ k[h].T / math.sqrt(q[h].shape[1]), axis=1) @ v[h] for h in range(n_heads)]
    assert_matches(block(queries, tokens)[0], array(queries[0]) + affine(block.output, np.hstack(heads)))


def test_patches_pad_the_oldest_end():
    assert to_patches(SERIES, 3).tolist() == [[3, 3, 3], [0, 6, 9]]
    assert (count_patches(4, 3), count_patches(4, 2), count_patches(4, 9)) == (2, 2, 1)


@pytest.mark.parametrize("off", [None, "use_decomposition", "use_graph", "use_temporal"])
def test_each_ablation_drops_its_part_and_still_reads_every_variable(off):
    parts = {"use_decomposition": "decomposition", "use_graph": "graph", "use_temporal": "temporal"}
    sizes = {"width": 6, "channels": 4, "n_layers": 1, "n_heads": 2, "graph_depth": 2, "patch_length": 3}
    network = MSTGCN(
        window_length=10,
        n_variables=3,
        kernels=(3, 5),
        high_band="max",
        dropout=0.0,
        **sizes,
        **{switch: switch != off for switch in parts},
    )
    assert [switch for switch, part in parts.items() if getattr(network, part) is None] == [off] * bool(off)
    past = torch.randn(2, 10, 3, requires_grad=True)
    features, loss = network(SimpleNamespace(past=past))
    reach = torch.autograd.grad(features[0].sum(), past)[0]
    assert reach[0].any(0).all()
    assert not reach[1].any()
    assert bool(loss > 0) == (off != "use_graph")
