"""NetworkForecaster."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn

from ..backend.windows import Decomposition
from ..checks import check_integer
from ..networks.custom import CustomNetwork, NetworkShape
from ..saving import public
from .modes import trailing_decomposition
from .parameter_docs import with_shared_docs
from .rolling import RollingForecaster


class _Perceptron(nn.Module):
    def __init__(self, shape: NetworkShape, width: int = 32) -> None:
        super().__init__()
        self.layer = nn.Linear(shape.window_length * shape.n_variables, width)

    def forward(self, past: Tensor, future: Tensor) -> Tensor:
        return self.layer(past.flatten(1)).relu()


@public()
@with_shared_docs
class NetworkForecaster(RollingForecaster):
    """Your own torch module on the backend, with its scaling, masks, quantiles and training.

    Parameters
    ----------
    network : callable, optional
        A module class, or a function, called as `network(shape, **network_params)`; `shape` has
        `window_length`, `n_variables`, `horizon` and `n_future`. The module's
        `forward(past, future)` gets standardised tensors [batch, time, variable], with power as variable
        0 and the other columns sorted by name (measured ones first), and [batch, lead, n_future]. It
        returns any number of features, [batch, k] or [batch, lead, k], from which the head forecasts.
        It must be importable wherever a saved forecaster is opened. The default is one hidden layer.
    network_params : dict, optional
        Further arguments of `network`.
    n_modes : int, default=0
        Causal VMD modes of each variable, appended to the variables of `past`.
    {window}
    {training}

    Attributes
    ----------
    {window_fitted}
    {fitted}

    Examples
    --------
    >>> from torch import nn
    >>> from sktime_wind import NetworkForecaster, make_wind_farm
    >>> class Recurrent(nn.Module):
    ...     def __init__(self, shape, width=16):
    ...         super().__init__()
    ...         self.gru = nn.GRU(shape.n_variables, width, batch_first=True)
    ...
    ...     def forward(self, past, future):
    ...         return self.gru(past)[0][:, -1]
    >>> y, X = make_wind_farm(400)
    >>> len(NetworkForecaster(Recurrent, max_steps=5).fit(y, X=X, fh=range(1, 13)).predict())
    12
    """

    def __init__(
        self,
        network: Callable[..., nn.Module] | None = None,
        network_params: dict[str, Any] | None = None,
        n_modes: int = 0,
        window_length: int | None = None,
        known_future: Sequence[str] = (),
        capacity: float | str | None = None,
        recipe: str = "tuned",
        n_members: int = 1,
        max_steps: int | None = None,
        batch_size: int = 128,
        learning_rate: float = 7e-3,
        device: str = "auto",
        cuda_options: Sequence[str] = (),
        random_state: int | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(locals())

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.network is not None and (isinstance(self.network, nn.Module) or not callable(self.network)):
            raise TypeError(
                "network must be a module class or a function that builds one from a shape, "
                f"not a {type(self.network).__name__}: the sizes are known only at fit."
            )
        if not isinstance(self.network_params, dict | None):
            raise TypeError(f"network_params must be a dict, not {self.network_params!r}.")
        check_integer("n_modes", self.n_modes, 0, 32)

    def _decomposition(self) -> Decomposition | None:
        length = self._shape["window_length"]
        return (
            trailing_decomposition(self.n_modes, length, length, self.cuda_options) if self.n_modes else None
        )

    def _body(self) -> nn.Module:
        n_variables = self._n_variables * (1 + self.n_modes)
        shape = NetworkShape(
            self._shape["window_length"], n_variables, self._shape["horizon"], self._n_weather
        )
        self._check_memory(shape.window_length * n_variables, "window_length")
        return CustomNetwork((self.network or _Perceptron)(shape, **(self.network_params or {})), shape)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Tiny settings for sktime's checks."""
        tiny = {"network_params": {"width": 4}, "max_steps": 1, "batch_size": 4}
        return [tiny, tiny | {"recipe": "plain", "n_modes": 1}]
