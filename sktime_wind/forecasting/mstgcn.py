"""MSTGCNForecaster."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from ..checks import BOOLEAN, integer, one_of, real, tuple_of
from ..data.sites import Capacity
from ..model.devices import CPU
from ..model.threads import plain_torch
from ..training.trials import networks_of
from .base import fitted
from .neural import NeuralForecaster
from .parameter_docs import with_shared_docs

_SETTINGS = {
    "width": integer(1, 4096),
    "channels": integer(1, 512),
    "n_layers": integer(1, 512),
    "n_heads": integer(1, 512),
    "graph_depth": integer(1, 512),
    "patch_length": integer(1, 512),
    "kernels": tuple_of(integer(1, 1024), fewest=1),
    "high_band": one_of("difference", "max"),
    "dropout": real(0, 0.95),
    "use_decomposition": BOOLEAN,
    "use_graph": BOOLEAN,
    "use_temporal": BOOLEAN,
}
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
    "use_zero_shot": False,
    "cut_out": None,
    "n_members": 1,
    "max_steps": 100_000,
    "batch_size": 32,
    "learning_rate": 1e-5,
}


@with_shared_docs
class MSTGCNForecaster(NeuralForecaster):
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
        Switch off the decomposition or one branch, as in the paper's ablation. Without the graph, the
        sites of a fleet do not read each other. Without both branches, the head stands alone.
    {training}
    {per_site}
    {shortfall}

    Attributes
    ----------
    graphs_ : dict of int to pd.DataFrame
        The first member's graph at each scale, finest first: what each row's variable takes from each
        column's. For a fleet, the members' mean graphs over the sites. Empty without the graph branch.
    {window_fitted}
    {fitted}

    Examples
    --------
    >>> from sktime_wind import MSTGCNForecaster, make_wind_farm
    >>> y, X = make_wind_farm(500)
    >>> model = MSTGCNForecaster(known_future=("nwp_speed", "nwp_direction"), max_steps=10)
    >>> model = model.fit(y[:400], X=X[:400], fh=range(1, 13))
    >>> model.predict_quantiles(X=X[400:], alpha=[0.1, 0.5, 0.9]).shape
    (12, 3)
    """

    _tags = {"capability:pretrain": True}
    _pretrain = NeuralForecaster._pretrain_networks
    _architecture = "mstgcn"
    _settings = _SETTINGS
    _default_window = 24
    _sites = fitted("history.recent.sites")
    _tiny = {"width": 4, "channels": 2, "n_members": 1, "max_steps": 1, "batch_size": 4}
    _test_params = [
        _tiny,
        _tiny | {"recipe": "plain", "high_band": "max", "use_graph": False, "dropout": 0.1},
    ]

    def __init__(
        self,
        window_length: int | None = None,
        known_future: Sequence[str] = (),
        capacity: Capacity = None,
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
        random_state: int | None = None,
        verbose: bool = True,
        per_site: bool = False,
        limit: str | None = None,
        use_zero_shot: bool = True,
        use_shortfall: bool = True,
        cut_out: float | None = 25.0,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """The paper's settings, trained until early stopping; any parameter can be overridden."""
        return cls(**(_PUBLISHED | overrides))

    @property
    def graphs_(self) -> dict[int, pd.DataFrame]:
        """The learned graph at each scale, labelled by column, or for a fleet by site."""
        if not hasattr(self, "_model"):
            raise AttributeError("graphs_ exists once the forecaster is fitted, and not with per_site=True.")
        if not self.use_graph:
            return {}
        networks = networks_of(self._model)
        modules: Sequence[Any] = networks.ensemble(CPU).networks
        with plain_torch(), torch.no_grad():
            if networks.fleet is None:
                roles, graphs = networks.configuration.roles, modules[0].body.graph.graphs()[0].numpy()
                names = pd.Index([*self._get_columns("predict"), *roles.measured, *roles.ahead])
            else:
                weights = torch.stack([module.fleet.mixer.graphs() for module in modules]).mean(0).numpy()
                names = pd.Index(self._sites)
                graphs = np.zeros((weights.shape[1], len(names), len(names)), weights.dtype)
                np.put_along_axis(graphs, networks.fleet.neighbours[None], weights.swapaxes(0, 1), -1)
        return {scale: pd.DataFrame(graph, names, names) for scale, graph in enumerate(graphs)}
