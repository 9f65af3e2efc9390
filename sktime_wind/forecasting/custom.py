"""NetworkForecaster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from ..checks import BOOLEAN, instance_of, integer, optional
from ..data.sites import Capacity
from ..training.recipe import Recipe
from .neural import NeuralForecaster
from .parameter_docs import with_shared_docs


def _check_network(name: str, network: Any) -> None:
    if isinstance(network, nn.Module) or not callable(network):
        raise TypeError(
            f"{name} must be a module class or a function that builds one from a shape, "
            f"not a {type(network).__name__}: the sizes are known only at fit."
        )


_SETTINGS = {
    "use_graph": BOOLEAN,
    "network": optional(_check_network),
    "network_params": optional(instance_of(dict)),
    "n_modes": integer(0, 32),
}


@with_shared_docs
class NetworkForecaster(NeuralForecaster):
    """Your own torch module, with this package's scaling, masks, quantiles and training.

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
    {per_site}
    use_graph : bool, default=True
        Whether the sites of a fleet read each other.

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
    >>> len(NetworkForecaster(Recurrent, max_steps=5).fit(y, X=X[["mast_speed"]], fh=12).predict())
    12
    """

    _architecture = "custom"
    _settings = _SETTINGS
    _default_window = 48
    _derives_weather = False  # a user's module is promised the columns as they are
    _tiny = {"network_params": {"width": 4}, "max_steps": 1, "batch_size": 4}
    _test_params = [_tiny, _tiny | {"recipe": "plain", "n_modes": 1}]

    def __init__(
        self,
        network: Callable[..., nn.Module] | None = None,
        network_params: dict[str, Any] | None = None,
        n_modes: int = 0,
        window_length: int | None = None,
        known_future: Sequence[str] = (),
        capacity: Capacity = None,
        recipe: str = "tuned",
        n_members: int = 1,
        max_steps: int | None = None,
        batch_size: int = 128,
        learning_rate: float = 7e-3,
        device: str = "auto",
        random_state: int | None = None,
        verbose: bool = True,
        per_site: bool = False,
        use_graph: bool = True,
        limit: str | None = None,
        use_zero_shot: bool = False,
        cut_out: float | None = 25.0,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _recipe(self) -> Recipe:
        # A user's module is what is on trial, and it may need every step.
        return replace(super()._recipe(), steps_for_each_body_step=1, is_quick=False)
