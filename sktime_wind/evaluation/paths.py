"""A frame of scenarios, in any of the layouts that `predict_scenarios` gives, as one array."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.frames import check_unique, describe_site, to_numbers
from ..data.sites import find_totals
from .site_index import number_sites, site_time_index, times_of


class Paths(NamedTuple):
    """Values [site, time, column]. A single series has the one site None."""

    sites: pd.Index
    times: pd.Index
    columns: pd.Index
    values: np.ndarray

    @classmethod
    def of(cls, frame: Any) -> "Paths":
        """The paths of the sites, without a hierarchy's totals. Refuses a gap, which would shrink a sum."""
        check_scenarios(frame)
        check_unique(frame.index)
        if frame.columns.nlevels > 1:
            frame = frame.rename_axis(columns=["site", frame.columns.names[-1]])
            frame = frame.stack(level=0, future_stack=True).swaplevel()
        (numbers, sites), times = number_sites(frame.index), times_of(frame.index)
        values = np.full((len(sites), len(times), frame.shape[1]), np.nan)
        values[numbers, times.get_indexer(frame.index.get_level_values(-1))] = to_numbers(frame)
        totals = find_totals(sites.tolist())
        is_site = np.array([site not in totals for site in sites.tolist()])
        sites, values = sites[is_site], values[is_site]
        if len(gaps := np.argwhere(np.isnan(values).any(axis=-1))):
            site, time = gaps[0]
            raise ValueError(
                f"paths has no value for {times[time]}{describe_site(sites.tolist()[site])}. Drop that site, "
                "or that time at every site."
            )
        return cls(sites, times, frame.columns, values)

    @property
    def is_fleet(self) -> bool:
        """Whether the sites have names."""
        return self.sites[0] is not None

    def total(self) -> "Paths":
        """The sum of the sites, as a single series."""
        return self._replace(sites=pd.Index([None]), values=self.values.sum(axis=0, keepdims=True))

    def frame(self) -> pd.DataFrame:
        """On time, or on (site, time)."""
        index = site_time_index(self.sites, self.times) if self.is_fleet else self.times
        return pd.DataFrame(self.values.reshape(len(index), -1), index, self.columns)


def check_scenarios(frame: Any) -> None:
    """Require a frame with rows, and with numbered columns."""
    is_frame = isinstance(frame, pd.DataFrame) and not frame.empty and frame.columns.nlevels <= 2
    if not (is_frame and frame.columns.get_level_values(-1).inferred_type == "integer"):
        raise TypeError(
            "paths must be what predict_scenarios returned: a frame with rows, and a numbered column for "
            "each path. Quantiles will not do, since they do not add up."
        )
