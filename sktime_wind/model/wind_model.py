"""The fitted model: its members, and their blend by lead."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..data.panel import Panel
from ..data.sites import SiteChange
from ..schema import Part, Schema
from .devices import CPU, Compute
from .forecast import Forecast
from .leads import knot_leads, knot_shares
from .members.base import Member
from .scaling import Scaling
from .scope import Scope
from .threads import on_one_thread, plain_torch

_MOST_WINDOWS_ON_ONE_THREAD = 256


@dataclass(frozen=True, eq=False, repr=False)
class WindModel(Part):
    """All that training learned, as plain data. It never changes: training more gives a new one."""

    members: tuple[Member, ...]
    blend: np.ndarray  # [member, knot]: shares that sum to 1 at each of `knot_leads`
    scope: Scope
    scaling: Scaling
    trained_until: Any  # the last stamp whose power the members may have learned

    schema = Schema("model", "members blend scope scaling trained_until")

    @classmethod
    def of(cls, member: Member, scope: Scope, scaling: Scaling, trained_until: Any) -> Self:
        """A model of one member."""
        return cls((member,), np.ones((1, len(knot_leads(scope.horizon)))), scope, scaling, trained_until)

    def with_member(self, member: Member, shares: np.ndarray) -> Self:
        """The model with a further member, which takes these `shares` [knot] from the others."""
        blend = np.vstack([self.blend * (1 - shares), shares])
        return replace(self, members=(*self.members, member), blend=blend)

    def shares(self, leads: np.ndarray) -> np.ndarray:
        """Each member's share at these leads, [member, lead]."""
        return self.blend @ knot_shares(leads, self.scope.horizon)

    @property
    def memory(self) -> int:
        """How many rows up to the cutoff a forecast can depend on."""
        return max(member.memory for member in self.members)

    def reach(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads."""
        return max(member.reach(leads) for member in self.members)

    @plain_torch()
    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        compute: Compute = CPU,
        with_quantiles: bool = True,
    ) -> Forecast:
        """Forecast from these rows of the panel's grid, each from what was known there.

        The panel must hold the rows of `reach`. An output is NaN where its weather forecast is missing.
        """
        is_small, parts = len(cutoffs) * len(panel.sites) <= _MOST_WINDOWS_ON_ONE_THREAD, []
        with on_one_thread() if is_small else nullcontext():
            for own, scaling in self.scalings_at(panel, cutoffs):
                each = [
                    member.outputs(member.query(panel, scaling, own, leads, with_quantiles, compute))
                    for member in self.members
                ]
                parts.append(
                    np.einsum("ml,mcslo->cslo", self.shares(leads), each) if len(each) > 1 else each[0]
                )
        outputs = np.concatenate(parts) if len(parts) > 1 else parts[0]
        times = cutoffs[:, None] + leads - panel.first_row
        available, limit = (
            panel.select(column)[:, times].swapaxes(0, 1) if column else None
            for column in (panel.roles.capacity, panel.roles.limit)
        )
        return self.scaling.bounded(outputs, available, limit)

    def scalings_at(self, panel: Panel, cutoffs: np.ndarray) -> list[tuple[np.ndarray, Scaling]]:
        """The cutoffs in runs, each with its scaling. A site's is enlarged once it outgrows training."""
        high, memory = self.scaling.high[:, :1], self.memory
        first = max(cutoffs.min() + 1 - memory - panel.first_row, 0)
        power = panel.power[:, first : cutoffs.max() + 1 - panel.first_row]
        if panel.roles.capacity or memory == 1 or not (power > high).any():
            return [(cutoffs, self.scaling)]
        highest = maximum_filter1d(np.fmax(power, 0), memory, origin=(memory - 1) // 2, mode="constant")
        highest = highest[:, cutoffs - panel.first_row - first]
        # By doublings, so that few runs are needed.
        factors = np.where(
            highest > high, 2 ** np.round(np.log2(highest / self.scaling.peak[:, None] + 1)), 1
        )
        starts = np.flatnonzero(np.r_[True, np.diff(factors).any(0)])
        return [
            (own, self.scaling.grown(factors[:, start]))
            for own, start in zip(np.split(cutoffs, starts[1:]), starts, strict=True)
        ]

    def with_sites(self, change: SiteChange, recent: Panel, newcomers: Panel | None = None) -> Self:
        """The model once sites have joined or left. `recent` holds the last rows of the sites afterwards."""
        added, trained_until = None, self.trained_until
        if newcomers is not None:
            added = Scaling.learn(newcomers, self.scope.capacity).with_least_swing()
            trained_until = max(trained_until, newcomers.grid.stamp(newcomers.last_row))
        scaling, scope = change.apply(self.scaling, added), replace(self.scope, n_sites=len(recent.sites))
        members = tuple(member.with_sites(change, recent, scaling) for member in self.members)
        return replace(self, members=members, scope=scope, scaling=scaling, trained_until=trained_until)
