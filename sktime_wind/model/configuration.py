"""What a model is, before it has weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..data.roles import Roles
from ..data.sites import Capacity
from ..data.timegrid import rows_per_day


@dataclass(frozen=True)
class Configuration:
    """A network's design and sizes, and the data that it is for."""

    architecture: str  # a key of `ARCHITECTURES`
    settings: Mapping[str, Any]  # the architecture's own, such as its width
    head: str  # "wind" or "linear"
    n_members: int
    roles: Roles
    capacity: Capacity
    n_sites: int
    step: Any  # of the time grid
    window_length: int  # 0 for a model that reads no past
    horizon: int  # the largest lead in training
    leads: tuple[int, ...]  # those that it is trained for above all
    # Leads up to this read no weather past it, as in a format 1 model with no window.
    weather_horizon: int = 0
    # Whether the forecast is the mean of the quantiles, and the networks' own mean only helps them learn.
    mean_of_quantiles: bool = False

    @property
    def has_past(self) -> bool:
        """Whether the model reads a window. One that does not convolves along any number of leads."""
        return self.window_length > 0

    @property
    def has_horizon(self) -> bool:
        """Whether leads differ from each other, and end at `horizon`."""
        return self.has_past or bool(self.roles.runs)

    @property
    def rows_in_a_day(self) -> int:
        """Rows in a day, for spans that need only be about that long: at least a day of hours."""
        return max(rows_per_day(self.step), 24)

    @property
    def rows_per_day(self) -> int:
        """Rows in a day, or 0 where the model knows no daily cycle."""
        return rows_per_day(self.step) if self.has_past else 0
