"""What a fitted forecaster forecasts with."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ..data.history import ChangedRows
from ..data.panel import Panel
from ..data.sites import Capacity, SiteChange
from ..model.forecast import Forecast
from ..schema import Part

if TYPE_CHECKING:
    import torch

    from ..training.recipe import Recipe


class Backend(NamedTuple):
    """Where a call computes, and how it trains. It comes from the parameters, and is no part of a state."""

    wanted_device: str = "cpu"
    recipe: "Recipe | None" = None  # if updates teach the model

    @property
    def device(self) -> "torch.device":
        """Fit refuses an absent device, so only a model loaded on another machine falls back to the CPU."""
        from ..model.devices import resolve_device  # the baselines do without torch

        return resolve_device(self.wanted_device, fall_back=True)


class Predictor(Part):
    """All that a fit learned from a screened `Panel`. It never changes: each method gives a new one."""

    trained_until: Any  # the last stamp that it may have learned from
    capacity: Capacity  # that readings are screened against

    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        with_quantiles: bool,
        backend: Backend,
        ceilings: np.ndarray,
    ) -> Forecast:
        """Forecast from rows of the panel's grid, whatever is missing from it.

        `ceilings` [site, cutoff] are just above the peaks that the meters knew then, or infinite.
        """
        raise NotImplementedError

    def memory(self, n_new: int = 0) -> int:
        """How many rows up to the cutoff are read to forecast, or to take in `n_new` rows."""
        raise NotImplementedError

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        return 0

    @property
    def reads_the_past(self) -> bool:
        """Whether an update must bring X even if it only moves the cutoff."""
        return True

    @property
    def needs_ceiling(self) -> bool:
        """Whether only the readings say how high a forecast can be."""
        return self.capacity is None or isinstance(self.capacity, Mapping)

    @property
    def takes_new_sites(self) -> bool:
        """Whether an update may add sites."""
        return False

    @property
    def rows_to_join(self) -> int:
        """The fewest rows of power that a new site must bring."""
        raise NotImplementedError

    def with_sites(self, change: SiteChange, recent: Panel, newcomers: Panel | None) -> Self:
        """Once sites have joined or left. `recent` holds the last rows of the sites afterwards."""
        raise NotImplementedError

    def with_capacity(self, capacity: Capacity, ratings: Mapping[int, float]) -> Self:
        """With a new `capacity`, which gives the sites at these places these ratings."""
        raise TypeError("This forecaster takes no capacity.")

    def doubt(self, panel: Panel, cutoff: int, leads: np.ndarray) -> np.ndarray:
        """The share of what weather usually tells that is missing, [site, lead]; NaN if it cannot say."""
        return np.full((len(panel.sites), len(leads)), np.nan)

    def availability(self, panel: Panel) -> np.ndarray:
        """The share of each site that it takes to be running at the last row; NaN if it infers none."""
        return np.full(len(panel.sites), np.nan)

    def observed(self, panel: Panel, changed: ChangedRows, backend: Backend) -> Self:
        """Having seen new and corrected rows, whether or not they are to be learned from."""
        return self

    def learned(self, panel: Panel, n_new: int, backend: Backend) -> Self:
        """Having learned from an update, whose last `n_new` rows lie after the old cutoff."""
        return self

    def waiting(self, n_rows: int) -> Self:
        """Given that a row's weather is final only once these many more have come."""
        return self

    def trimmed(self) -> Self:
        """Without what only earlier cutoffs need."""
        return self
