"""The whole MST-GCN network: decomposition, both branches and their fusion."""

from collections.abc import Sequence

from torch import Tensor, nn

from .bitgcn import stack_bitgcn
from .cross_attention import CrossAttention
from .decomposition import MSFDecomp
from .graph_convolution import GraphBranch
from .inputs import Inputs
from .patches import count_patches, to_patches


class MSTGCN(nn.Module):
    """The low band goes to the graph branch and the high band to Bi-TGCN; variables are the tokens."""

    def __init__(
        self,
        *,
        window_length: int,
        n_variables: int,
        width: int,
        channels: int,
        n_layers: int,
        n_heads: int,
        graph_depth: int,
        patch_length: int,
        kernels: Sequence[int],
        high_band: str,
        dropout: float,
        use_decomposition: bool,
        use_graph: bool,
        use_temporal: bool,
    ) -> None:
        super().__init__()
        self.n_features, self.patch_length = width, patch_length
        length = count_patches(window_length, patch_length)
        self.decomposition = MSFDecomp(window_length, kernels, high_band) if use_decomposition else None
        self.graph = None
        if use_graph:
            self.graph = GraphBranch(n_variables, length, patch_length, channels, width, graph_depth)
        self.temporal = None
        if use_temporal:
            layers = stack_bitgcn(patch_length, channels, n_layers, dropout)
            self.temporal = nn.Sequential(layers, nn.Flatten(-2), nn.Linear(length * channels, width))
        self.attention = CrossAttention(width, n_heads)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Power's fused token [batch, width], and the graphs' sparsity loss."""
        x = inputs.past.movedim(-1, 0).contiguous()  # [variable, batch, time]
        if self.graph is None and self.temporal is None:  # the head stands alone
            return x.new_zeros(x.shape[1], self.n_features), x.new_zeros(())
        low, high = (x, x) if self.decomposition is None else self.decomposition(x)
        low, high = to_patches(low, self.patch_length), to_patches(high, self.patch_length)
        if self.graph is not None:
            tokens, loss = self.graph(low)
            # Only power's token is read, so no other variable's query is computed.
            queries = tokens[:1] if self.temporal is None else self.temporal(high[:1])
        else:
            assert self.temporal is not None
            tokens, loss = self.temporal(high), x.new_zeros(())
            queries = tokens[:1]
        return self.attention(queries.transpose(0, 1), tokens.transpose(0, 1))[:, 0], loss
