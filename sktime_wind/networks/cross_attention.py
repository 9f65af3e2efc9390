"""Multi-head cross-attention between the two bands (Eq. 16 to 19)."""

import math

from torch import Tensor, nn
from torch.nn import functional


class CrossAttention(nn.Module):
    """Queries attend to another set of tokens, and keep a residual path."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        inner = n_heads * math.ceil(width / n_heads)  # the paper's 6 heads do not divide its width of 256
        self.query = nn.Linear(width, inner, bias=False)
        self.key = nn.Linear(width, inner, bias=False)
        self.value = nn.Linear(width, inner, bias=False)
        self.output = nn.Linear(inner, width, bias=False)

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        """From [batch, query, width] and [batch, token, width] to the shape of the queries."""
        projected = self.query(queries), self.key(tokens), self.value(tokens)
        query, key, value = (x.unflatten(-1, (self.n_heads, -1)).transpose(1, 2) for x in projected)
        heads = functional.scaled_dot_product_attention(query, key, value)
        return queries + self.output(heads.transpose(1, 2).flatten(2))
