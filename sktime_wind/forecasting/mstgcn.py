"""MSTGCNForecaster."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..checks import check_choice, check_integer, check_real
from ..networks.mstgcn import MSTGCN
from ..saving import public
from .parameter_docs import with_shared_docs
from .pretraining import PretrainableForecaster

_PUBLISHED: dict[str, Any] = {
    "window_length": 96,
    "width": 256,
    "channels": 12,
    "n_layers": 3,
    "n_heads": 6,
    "graph_depth": 2,
    "patch_length": 1,
    "high_band": "max",
    "dropout": 0.2,
    "recipe": "plain",
    "n_members": 1,
    "max_steps": 100_000,
    "batch_size": 32,
    "learning_rate": 1e-5,
}


@public()
@with_shared_docs
class MSTGCNForecaster(PretrainableForecaster):
    """Multi-scale graph convolution on the low band, Bi-TGCN on the high band, fused by attention.

    Parameters
    ----------
    {window}
    width : int
        Size of each variable's token.
    channels : int
        Channels of the convolutions in both branches.
    n_layers : int
        Bi-TGCN layers.
    n_heads : int
        Heads of the cross-attention.
    graph_depth : int
        Hops of the mix-hop propagation.
    patch_length : int
        Rows that each step of the convolutions takes in at once; 1 in the paper.
    kernels : tuple of int
        Pooling lengths of the decomposition.
    high_band : {"difference", "max"}
        The series less its low band, or the paper's max pooling.
    dropout : float
        In Bi-TGCN.
    use_decomposition, use_graph, use_temporal : bool, default=True
        Switch off the decomposition or one branch, as in the paper's ablation.
    {training}

    Attributes
    ----------
    graphs_ : dict of int to pd.DataFrame
        The first member's graph at each scale, finest first: what each row's variable takes from each
        column's. Empty without the graph branch.
    {window_fitted}
    {fitted}

    Examples
    --------
    >>> from sktime_wind import MSTGCNForecaster, make_wind_farm
    >>> y, X = make_wind_farm(500)
    >>> model = MSTGCNForecaster(known_future=("nwp_speed",), capacity=99.0, max_steps=10)
    >>> model = model.fit(y[:400], X=X[:400], fh=range(1, 13))
    >>> model.predict_quantiles(X=X[400:], alpha=[0.1, 0.5, 0.9]).shape
    (12, 3)
    """

    _default_window = 24
    _auxiliary_weight = 0.01
    _architecture = (
        *("channels", "n_layers", "n_heads", "graph_depth", "patch_length", "kernels", "high_band"),
        *("use_decomposition", "use_graph", "use_temporal"),
    )

    def __init__(
        self,
        window_length: int | None = None,
        known_future: Sequence[str] = (),
        capacity: float | str | None = None,
        width: int = 24,
        channels: int = 8,
        n_layers: int = 1,
        n_heads: int = 2,
        graph_depth: int = 2,
        patch_length: int = 6,
        kernels: Sequence[int] = (5, 13, 25),
        high_band: str = "difference",
        dropout: float = 0.0,
        use_decomposition: bool = True,
        use_graph: bool = True,
        use_temporal: bool = True,
        recipe: str = "tuned",
        n_members: int = 2,
        max_steps: int | None = None,
        batch_size: int = 128,
        learning_rate: float = 7e-3,
        device: str = "auto",
        cuda_options: Sequence[str] = (),
        random_state: int | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(locals())

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """The paper's settings, trained until early stopping; any parameter can be overridden."""
        return cls(**(_PUBLISHED | overrides))

    def _check_settings(self) -> None:
        super()._check_settings()
        check_integer("width", self.width, 1, 4096)
        for name in ("channels", "n_layers", "n_heads", "graph_depth", "patch_length"):
            check_integer(name, getattr(self, name), 1, 512)
        if not isinstance(self.kernels, tuple | list) or not self.kernels:
            raise TypeError(f"kernels must be a tuple of pooling lengths, not {self.kernels!r}.")
        for kernel in self.kernels:
            check_integer("each of kernels", kernel, 1, 1024)
        check_choice("high_band", self.high_band, ("difference", "max"))
        check_real("dropout", self.dropout, 0, 0.95)
        for name in ("use_decomposition", "use_graph", "use_temporal"):
            check_choice(name, getattr(self, name), (True, False))
        if not (self.use_graph or self.use_temporal):
            raise ValueError("use_graph and use_temporal cannot both be False: no branch would be left.")

    def _body(self) -> nn.Module:
        window_length = self._shape["window_length"]
        per_row = max(12 * self.channels // self.patch_length, len(self.kernels))
        self._check_memory(self._n_variables * window_length * per_row, "window_length, channels")
        settings = {name: getattr(self, name) for name in (*self._architecture, "width", "dropout")}
        return MSTGCN(window_length=window_length, n_variables=self._n_variables, **settings)

    @property
    def graphs_(self) -> dict[int, pd.DataFrame]:
        """The learned graph at each scale, labelled by column."""
        if not hasattr(self, "_weights"):
            raise AttributeError("graphs_ exists once the forecaster is fitted to a single series.")
        branch: Any = self._networks()[0].get_submodule("body").graph
        if branch is None:
            return {}
        with torch.no_grad():
            graphs: np.ndarray = branch.graphs()[0].cpu().numpy()
        names = [self._get_varnames()[0], *self._roles["measured"], *self._roles["ahead"]]
        return {scale: pd.DataFrame(graph, names, names) for scale, graph in enumerate(graphs)}

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Tiny settings for sktime's checks."""
        tiny = {"width": 4, "channels": 2, "n_members": 1, "max_steps": 1, "batch_size": 4}
        return [tiny, tiny | {"recipe": "plain", "high_band": "max", "use_graph": False, "dropout": 0.1}]
