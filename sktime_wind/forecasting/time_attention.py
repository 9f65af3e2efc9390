"""TimeAttentionForecaster."""

from collections.abc import Sequence
from typing import Any, Self

from ..checks import BOOLEAN, integer, real
from ..data.sites import Capacity
from .neural import NeuralForecaster
from .parameter_docs import with_shared_docs

_SETTINGS = {
    "use_graph": BOOLEAN,
    "n_modes": integer(0, 32),
    "patch_length": integer(1, 512),
    "cross_variable": BOOLEAN,
    "separate_modes": BOOLEAN,
    "width": integer(1, 4096),
    "n_layers": integer(1, 512),
    "n_heads": integer(1, 512),
    "dropout": real(0, 0.95),
}
# The paper gives only the design and the modes; the sizes are a small Timer-XL's.
_PUBLISHED: dict[str, Any] = {
    "window_length": 168,
    "n_modes": 5,
    "patch_length": 24,
    "separate_modes": True,
    "width": 64,
    "n_layers": 2,
    "n_heads": 4,
    "dropout": 0.1,
    "recipe": "plain",
    "use_zero_shot": False,
    "cut_out": None,
    "n_members": 1,
    "max_steps": 100_000,
    "batch_size": 32,
    "learning_rate": 5e-4,
}


@with_shared_docs
class TimeAttentionForecaster(NeuralForecaster):
    """A decoder-only transformer over patches of each variable and of its causal VMD modes.

    Each patch's modes come from a decomposition that ends where the patch ends, so no token sees a
    later row. Every token is trained to forecast the next patch, and the horizon is forecast directly
    from power's last token.

    Parameters
    ----------
    {window}
    n_modes : int
        VMD modes of each variable, read beside its raw values; 0 switches VMD off.
    patch_length : int
        Rows in a token; 1 switches patching off.
    cross_variable : bool, default=True
        Whether a token may attend to other series' tokens.
    separate_modes : bool, default=False
        Make each mode a series with its own tokens, as the paper does, rather than part of its
        variable's token. It is several times slower.
    width, n_layers, n_heads : int
        Size of the transformer.
    dropout : float
        In each block.
    {training}
    {per_site}
    {shortfall}
    use_graph : bool, default=True
        Whether the sites of a fleet read each other.

    Attributes
    ----------
    {window_fitted}
    {fitted}

    Examples
    --------
    >>> from sktime_wind import TimeAttentionForecaster, make_wind_farm
    >>> y, X = make_wind_farm(400)
    >>> model = TimeAttentionForecaster(max_steps=10).fit(y, X=X[["mast_speed"]], fh=range(1, 25))
    >>> len(model.predict())
    24
    """

    _tags = {"capability:pretrain": True}
    _pretrain = NeuralForecaster._pretrain_networks
    _architecture = "time_attention"
    _settings = _SETTINGS
    _default_window = 64
    _tiny = {"width": 8, "n_modes": 1, "patch_length": 2, "n_members": 1, "max_steps": 1, "batch_size": 4}
    _test_params = [_tiny, _tiny | {"recipe": "plain", "n_modes": 0, "cross_variable": False}]

    def __init__(
        self,
        window_length: int | None = None,
        known_future: Sequence[str] = (),
        capacity: Capacity = None,
        n_modes: int = 3,
        patch_length: int = 16,
        cross_variable: bool = True,
        separate_modes: bool = False,
        width: int = 32,
        n_layers: int = 1,
        n_heads: int = 2,
        dropout: float = 0.0,
        recipe: str = "tuned",
        n_members: int = 2,
        max_steps: int | None = None,
        batch_size: int = 128,
        learning_rate: float = 7e-3,
        device: str = "auto",
        random_state: int | None = None,
        verbose: bool = True,
        per_site: bool = False,
        use_graph: bool = True,
        limit: str | None = None,
        use_zero_shot: bool = True,
        use_shortfall: bool = True,
        cut_out: float | None = 25.0,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """The paper's design, with five modes a variable, but causal; any parameter can be overridden."""
        return cls(**(_PUBLISHED | overrides))
