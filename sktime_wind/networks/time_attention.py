"""A decoder-only transformer over patches of every variable, with TimeAttention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .inputs import Inputs
from .patches import count_patches, to_patches

_ROTARY_BASE = 10_000
# The last block answers only for this many variables, so its cost is linear in the rest, which it reads.
MOST_ANSWERED_VARIABLES = 8


def rotate(x: Tensor, times: Tensor) -> Tensor:
    """Rotary encoding of x [..., token, size] by each token's time, on the first half of `size`."""
    pairs = x.shape[-1] // 4
    angles = times[:, None] * _ROTARY_BASE ** (
        -torch.arange(pairs, dtype=torch.float32, device=x.device) / max(pairs, 1)
    )
    first, second, rest = x.split([pairs, pairs, x.shape[-1] - 2 * pairs], -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos, rest], -1)


class TimeAttention(nn.Module):
    """softmax((QKᵀ + same- or other-variable scalar + mask(C ⊗ T)) / √d) V."""

    times: Tensor
    variables: Tensor

    def __init__(
        self, n_variables: int, n_patches: int, width: int, n_heads: int, cross_variable: bool
    ) -> None:
        super().__init__()
        self.n_heads, self.cross_variable = n_heads, cross_variable
        inner = n_heads * math.ceil(width / n_heads)
        self.project = nn.Linear(width, 3 * inner)
        self.output = nn.Linear(inner, width)
        self.scalars = nn.Parameter(torch.zeros(2, n_heads, 1, 1))
        # Positions are times, not token numbers, so that the order of the columns cannot matter.
        self.register_buffer("times", torch.arange(n_patches).repeat(n_variables), persistent=False)
        variables = torch.arange(n_variables).repeat_interleave(n_patches)
        self.register_buffer("variables", variables, persistent=False)

    def forward(self, x: Tensor, n_queries: int | None = None) -> Tensor:
        """x is [batch, token, width], by variable and then by time. The first `n_queries` tokens attend."""
        projected = self.project(x).unflatten(-1, (3, self.n_heads, -1))
        # To [query, key or value; batch, head, token, channel].
        projected = torch.einsum("btqhc->qbhtc", projected)
        (query, key), value = rotate(projected[:2], self.times), projected[2]
        same_variable = self.variables[:n_queries, None] == self.variables
        visible = (self.times[:n_queries, None] >= self.times) & (same_variable | self.cross_variable)
        bias = torch.where(same_variable, *self.scalars) * query.shape[-1] ** -0.5
        mask = bias.masked_fill(~visible, -torch.inf)
        heads = functional.scaled_dot_product_attention(query[:, :, :n_queries], key, value, attn_mask=mask)
        return self.output(heads.transpose(1, 2).flatten(2))


class DecoderBlock(nn.Module):
    """Attention, then a feed-forward layer, each followed by its residual sum and a norm."""

    def __init__(self, attention: TimeAttention, width: int, dropout: float) -> None:
        super().__init__()
        self.attention = attention
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, n_queries: int | None = None) -> Tensor:
        x = self.norms[0](x[:, :n_queries] + self.dropout(self.attention(x, n_queries)))
        return self.norms[1](x + self.dropout(self.feed_forward(x)))


class TimeAttentionNetwork(nn.Module):
    """Every token learns to forecast its series' next raw patch; power's last token is the summary."""

    def __init__(
        self,
        *,
        window_length: int,
        n_variables: int,
        n_modes: int,
        patch_length: int,
        width: int,
        n_layers: int,
        n_heads: int,
        dropout: float,
        cross_variable: bool,
        separate_modes: bool,
    ) -> None:
        super().__init__()
        self.n_features, self.patch_length, self.separate_modes = width, patch_length, separate_modes
        parts = 1 + n_modes
        n_series, n_inputs = (n_variables * parts, 1) if separate_modes else (n_variables, parts)
        n_patches = count_patches(window_length, patch_length)
        self.embed = nn.Linear(n_inputs * patch_length, width)
        attentions = [
            TimeAttention(n_series, n_patches, width, n_heads, cross_variable) for _ in range(n_layers)
        ]
        self.blocks = nn.ModuleList(DecoderBlock(attention, width, dropout) for attention in attentions)
        self.next_patch = nn.Linear(width, patch_length)

    def encode(self, past: Tensor, modes: Tensor) -> Tensor:
        """The tokens of the first raw variables, [batch, variable, patch, width]."""
        raw = to_patches(past.mT, self.patch_length)
        # [batch, variable, part, patch, step], where part 0 is raw and the others are modes
        parts = torch.cat([raw.unsqueeze(2), modes.movedim(1, 3)], 2)
        if not self.separate_modes:
            parts = parts.transpose(2, 3).flatten(3).unsqueeze(2)
        tokens, (*earlier, last) = self.embed(parts).flatten(1, 3), self.blocks
        for block in earlier:
            tokens = block(tokens)
        answered = parts[:, :MOST_ANSWERED_VARIABLES].shape[1:4]
        return last(tokens, math.prod(answered)).unflatten(1, answered)[:, :, 0]

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Power's last token [batch, width], and the next-patch loss over the measured values."""
        tokens = self.encode(inputs.past, inputs.modes)
        targets, observed = (
            to_patches(x.mT[:, : tokens.shape[1]], self.patch_length)[:, :, 1:]
            for x in (inputs.past, inputs.observed)
        )
        errors = (self.next_patch(tokens[:, :, :-1]) - targets).square() * observed
        return tokens[:, 0, -1], errors.sum() / observed.sum().clamp(min=1)
