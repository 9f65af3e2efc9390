"""TimeAttentionForecaster."""

from collections.abc import Sequence
from typing import Any, Self

from torch import nn

from ..backend.windows import Decomposition
from ..checks import check_choice, check_integer, check_real
from ..networks.patches import count_patches
from ..networks.time_attention import TimeAttentionNetwork
from ..saving import public
from .modes import trailing_decomposition
from .parameter_docs import with_shared_docs
from .pretraining import PretrainableForecaster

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
    "n_members": 1,
    "max_steps": 100_000,
    "batch_size": 32,
    "learning_rate": 5e-4,
}


@public()
@with_shared_docs
class TimeAttentionForecaster(PretrainableForecaster):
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

    _default_window = 64
    _auxiliary_weight = 0.3
    _architecture = ("n_modes", "patch_length", "cross_variable", "separate_modes", "n_layers", "n_heads")

    def __init__(
        self,
        window_length: int | None = None,
        known_future: Sequence[str] = (),
        capacity: float | str | None = None,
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
        cuda_options: Sequence[str] = (),
        random_state: int | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(locals())

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """The paper's design, with five modes a variable, but causal; any parameter can be overridden."""
        return cls(**(_PUBLISHED | overrides))

    def _check_settings(self) -> None:
        super()._check_settings()
        check_integer("width", self.width, 1, 4096)
        check_integer("n_modes", self.n_modes, 0, 32)
        for name in ("patch_length", "n_layers", "n_heads"):
            check_integer(name, getattr(self, name), 1, 512)
        check_real("dropout", self.dropout, 0, 0.95)
        for name in ("cross_variable", "separate_modes"):
            check_choice(name, getattr(self, name), (True, False))

    def _decomposition(self) -> Decomposition:
        sizes = self.n_modes, self.patch_length, self._shape["window_length"]
        return trailing_decomposition(*sizes, self.cuda_options)

    def _body(self) -> nn.Module:
        window_length = self._shape["window_length"]
        n_series = self._n_variables * (1 + self.n_modes * self.separate_modes)
        n_tokens = n_series * count_patches(window_length, self.patch_length)
        floats = n_tokens * max(self.n_heads * n_tokens, 3 * self.width)
        self._check_memory(floats, "window_length, the number of columns")
        settings = {name: getattr(self, name) for name in (*self._architecture, "width", "dropout")}
        return TimeAttentionNetwork(window_length=window_length, n_variables=self._n_variables, **settings)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Tiny settings for sktime's checks."""
        tiny = {"width": 8, "n_modes": 1, "patch_length": 2, "n_members": 1, "max_steps": 1, "batch_size": 4}
        return [tiny, tiny | {"recipe": "plain", "n_modes": 0, "cross_variable": False}]
