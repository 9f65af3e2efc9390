"""What a model's networks are, before they have weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..data.roles import Roles
from ..data.timegrid import rows_per_day
from ..networks.constants import DEFAULTS, Constants
from ..schema import Part, Schema


@dataclass(frozen=True)
class Configuration(Part):
    """A network's design and sizes, and the data that it is for."""

    architecture: str  # a key of `ARCHITECTURES`
    settings: Mapping[str, Any]  # the architecture's own, such as its width
    head: str  # "wind" or "linear"
    n_networks: int
    roles: Roles
    n_sites: int
    step: Any  # of the time grid
    window_length: int  # 0 for a network that reads no past
    horizon: int  # the largest lead in training
    leads: tuple[int, ...]  # those that it is trained for above all
    fixed_reach: int  # a lead up to this reads the weather as far as this; a later one, round itself
    # Whether the forecast is the mean of the quantiles, and the networks' own mean only helps them learn.
    mean_of_quantiles: bool = False
    constants: Constants = DEFAULTS

    schema = Schema(
        "configuration",
        "architecture settings head n_networks roles n_sites step window_length horizon leads fixed_reach "
        "mean_of_quantiles constants",
    )

    @property
    def has_past(self) -> bool:
        """Whether the network reads a window. One that does not convolves along any number of leads."""
        return self.window_length > 0

    @property
    def rows_per_day(self) -> int:
        """Rows in a day, or 0 where the network knows no daily cycle."""
        return rows_per_day(self.step) if self.has_past else 0
