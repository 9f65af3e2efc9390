"""The fitted model: its members, and their blend by lead."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np
import torch

from ..data.panel import Panel
from ..data.sites import SiteChange
from ..data.timegrid import rows_in_an_hour
from ..schema import Part, Schema, adding
from .devices import CPU
from .expectation import Expectation
from .forecast import Forecast
from .growth import growth_factors
from .leads import knot_leads, knot_shares
from .members.base import Answer, Member, Query
from .scaling import HIDDEN_AFTER_HOURS, Scaling, in_a_long_outage, learned_power
from .scope import Scope
from .storms import Storms
from .threads import on_one_thread, plain_torch
from .weather import TRUSTED, USELESS, WeatherReader, doubt_at

_MOST_WINDOWS_ON_ONE_THREAD = 256


@dataclass(frozen=True, eq=False, repr=False)
class WindModel(Part):
    """All that training learned, as plain data. It never changes: training more gives a new one."""

    members: tuple[Member, ...]
    blend: np.ndarray  # [member, knot]: shares that sum to 1 at each of `knot_leads`
    scope: Scope
    scaling: Scaling
    trained_until: Any  # the last stamp whose power the members may have learned
    reader: WeatherReader | None = None
    expectation: Expectation | None = None  # these two extend the panel that all the other parts read
    storms: Storms | None = None

    schema = Schema(
        "model",
        "members blend scope scaling trained_until reader expectation storms",
        migrations=(adding(reader=None, expectation=None, storms=None),),
    )

    @classmethod
    def of(cls, member: Member, scope: Scope, scaling: Scaling, trained_until: Any) -> Self:
        """A model of one member."""
        return cls((member,), np.ones((1, len(knot_leads(scope.horizon)))), scope, scaling, trained_until)

    def with_member(self, member: Member, shares: np.ndarray) -> Self:
        """The model with a further member, which takes these `shares` [knot] from the others."""
        blend = np.vstack([self.blend * (1 - shares), shares])
        return replace(self, members=(*self.members, member), blend=blend)

    def usual_shares(self, leads: np.ndarray) -> np.ndarray:
        """Each member's share at these leads while none takes over, [member, lead]."""
        return self.blend @ knot_shares(leads, self.scope.horizon)

    def shares(self, answers: list[Answer], leads: np.ndarray) -> np.ndarray:
        """Each member's share in these answers, [member, cutoff or 1, site or 1, lead]."""
        shares = self.usual_shares(leads)[:, None, None]
        for place, (_, takeover) in enumerate(answers):
            if takeover is not None and takeover.any():
                shares = shares * (1 - takeover[..., None])
                shares[place] += takeover[..., None]
        return shares

    def queries(self, panel: Panel, scaling: Scaling, cutoffs: np.ndarray, *how: Any) -> list[Query]:
        """Each member's, of an `extended` panel.

        If one takes over in a long outage, the others see a gap there, and so are unharmed once it ends.
        """
        running = panel
        if any(member.takes_over for member in self.members):
            is_out = in_a_long_outage(learned_power(panel), scaling, rows_in_an_hour(self.scope.step))
            if is_out.any():
                values = panel.values.copy()
                values[is_out, 0] = np.nan
                running = replace(panel, values=values)
        return [
            own.query(panel if own.takes_over else running, scaling, cutoffs, *how) for own in self.members
        ]

    def answers(self, queries: list[Query]) -> list[Answer]:
        """Each member's answer to its query."""
        each = zip(self.members, queries, self.blend, strict=True)
        return [member.answer(query, shares.any()) for member, query, shares in each]

    def extended(self, panel: Panel, most_doubt: float = USELESS) -> Panel:
        """The panel as the members read it."""
        return self._read(panel, most_doubt)[0]

    @property
    def reads_weather(self) -> bool:
        """Whether it reads a weather forecast."""
        return any(member.reads_weather for member in self.members)

    @property
    def has_past(self) -> bool:
        """Whether it reads recent power."""
        return any(member.memory > 1 for member in self.members)

    @property
    def memory(self) -> int:
        """How many rows up to the cutoff a forecast can depend on."""
        own = max(member.memory for member in self.members)
        if any(member.takes_over for member in self.members):
            own += HIDDEN_AFTER_HOURS * rows_in_an_hour(self.scope.step) + 1
        own = max(own, self.members[0].memory + (self.expectation.memory if self.expectation else 0))
        return own + (self.reader.memory if self.reader else 0)

    def reach(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads."""
        return max(member.reach(leads) for member in self.members)

    @plain_torch()
    def forecast(
        self,
        panel: Panel,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        device: torch.device = CPU,
        with_quantiles: bool = True,
        ceilings: np.ndarray | None = None,
    ) -> Forecast:
        """Forecast from these rows of the panel's grid, each from what was known there.

        The panel must hold the rows of `reach`. An output means nothing where its `doubt` is 1.
        """
        is_small, parts = len(cutoffs) * len(panel.sites) <= _MOST_WINDOWS_ON_ONE_THREAD, []
        device = CPU if is_small else device  # a GPU would only add the launches and the copies
        first = max(panel.first_row, cutoffs.min() + 1 - self.memory)
        panel, doubt = self._read_for(panel.span(first, cutoffs.max() + self.reach(leads)), cutoffs.min())
        shutdowns = self.storms.chance(panel, cutoffs, leads) if self.storms else None
        needs_quantiles = with_quantiles or shutdowns is not None
        with on_one_thread() if is_small else nullcontext():
            for own, scaling in self.scalings_at(panel, cutoffs, ceilings):
                answers = self.answers(self.queries(panel, scaling, own, leads, needs_quantiles, device))
                each = zip(self.shares(answers, leads)[..., None], answers, strict=True)
                parts.append(
                    reduce(add, (shares * answer.outputs for shares, answer in each if shares.any()))
                )
        outputs = np.concatenate(parts) if len(parts) > 1 else parts[0]
        times = cutoffs[:, None] + leads - panel.first_row
        available, limit = (
            panel.select(column)[:, times].swapaxes(0, 1) if column else None
            for column in (panel.roles.capacity, panel.roles.limit)
        )
        if doubt is None:  # a model of an early format, or one that reads no weather
            doubt = np.isnan(outputs[..., 0]) * bool(panel.roles.n_weather)
        else:
            doubt = doubt_at(doubt, panel, cutoffs, leads)
        forecast = replace(self.scaling.bounded(outputs, available, limit), doubt=doubt)
        return forecast if shutdowns is None else forecast.with_shutdown(shutdowns)

    @plain_torch()
    def availability(self, panel: Panel) -> np.ndarray:
        """The share of each site that is taken to be running at the last row; NaN if none is inferred."""
        cutoffs = np.array([panel.last_row])
        panel, model = panel.tail(self.memory), self
        if self.reader and panel.roles.runs:
            panel, model = panel.with_first_lead(), self._of_first_lead
        panel = model.extended(panel)
        ((_, scaling),) = self.scalings_at(panel, cutoffs)
        each = zip(self.members, self.queries(panel, scaling, cutoffs, np.ones(1, int)), strict=True)
        return np.fmin.reduce([member.availability(query) for member, query in each])

    def scalings_at(
        self, panel: Panel, cutoffs: np.ndarray, ceilings: np.ndarray | None = None
    ) -> list[tuple[np.ndarray, Scaling]]:
        """The cutoffs in runs, each with its scaling. A site's is enlarged once it outgrows training."""
        if panel.roles.capacity or not self.has_past:
            return [(cutoffs, self.scaling)]
        factors = growth_factors(panel, cutoffs, self.scaling, self.memory, ceilings)
        if (factors == 1).all():
            return [(cutoffs, self.scaling)]
        starts = np.flatnonzero(np.r_[True, np.diff(factors).any(0)])
        return [
            (own, self.scaling.grown(factors[:, start]))
            for own, start in zip(np.split(cutoffs, starts[1:]), starts, strict=True)
        ]

    def with_sites(self, change: SiteChange, recent: Panel, newcomers: Panel | None = None) -> Self:
        """The model once sites have joined or left. `recent` holds the last rows of the sites afterwards."""
        added, trained_until, expectation, peaks = None, self.trained_until, None, np.empty(0)
        reader = self.reader and self.reader.with_sites(change, newcomers)
        if newcomers is not None:
            peaks = Scaling.learn(newcomers.without_weather(), self.scope.capacity).peak
            trained_until = max(trained_until, newcomers.grid.stamp(newcomers.last_row))
            if reader:
                theirs = reader.with_sites(SiteChange(np.flatnonzero(change.is_new)), None)
                newcomers, doubt = theirs.read(newcomers, TRUSTED)
            if own := self.expectation:
                expectation = Expectation.learn(newcomers, own.derivation, peaks, bool(own.shortfall_hours))
                newcomers = expectation.extend(newcomers, doubt)
            learn = expectation.scaling_of if expectation else Scaling.learn
            added = learn(newcomers, self.scope.capacity).with_least_swing()
        model = replace(
            self,
            scope=replace(self.scope, n_sites=len(recent.sites)),
            scaling=change.apply(self.scaling, added),
            trained_until=trained_until,
            reader=reader,
            expectation=self.expectation and self.expectation.with_sites(change, expectation),
            storms=self.storms and self.storms.with_sites(change, newcomers, peaks),
        )
        recent = model.extended(recent)
        return replace(
            model, members=tuple(own.with_sites(change, recent, model.scaling) for own in self.members)
        )

    def _read_for(self, panel: Panel, first_cutoff: int) -> tuple[Panel, np.ndarray | None]:
        """`_read`, with the runs and the doubt only from a day before this row on.

        Weeks of older runs are most of a panel, and matter only for what was expected of the next row.
        """
        if self.reader is None or not panel.roles.runs:
            return self._read(panel, USELESS)
        since = max(first_cutoff - self.scope.rows_in_a_day - self.reader.memory, panel.first_row)
        near, doubt = self._read(panel.span(since, panel.last_row), USELESS)
        far, _ = self._of_first_lead._read(panel.with_first_lead(), USELESS)
        values = np.full((*panel.power.shape, near.values.shape[-1]), np.nan)
        n_plain = values.shape[-1] - len(near.roles.runs)
        values[..., :n_plain] = far.values[..., :n_plain]
        values[:, since - panel.first_row :, n_plain:] = near.values[..., n_plain:]
        return replace(near, first_row=panel.first_row, values=values), doubt

    @cached_property
    def _of_first_lead(self) -> Self:
        assert self.reader is not None
        derivation = self.reader.derivation.of_first_lead
        reader = replace(self.reader, derivation=derivation, usual_doubt=self.reader.usual_doubt[:, :1])
        expectation = self.expectation and replace(self.expectation, derivation=derivation)
        return replace(self, reader=reader, expectation=expectation)

    def _read(self, panel: Panel, most_doubt: float) -> tuple[Panel, np.ndarray | None]:
        if self.reader is None:
            return panel, None
        panel, doubt = self.reader.read(panel, most_doubt)
        return self.expectation.extend(panel, doubt) if self.expectation else panel, doubt
