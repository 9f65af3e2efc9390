"""Expected power: what the weather forecast means at each site, and how far power has fallen short of it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data.curtailment import censoring
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.run_columns import run_column
from ..data.sites import Capacity, SiteChange
from ..data.timegrid import rows_in_an_hour
from ..schema import Part, Schema
from .context import trailing_means
from .derivation import Derivation, at_leads, by_lead, by_valid_time, latest, with_own_limits
from .leads import thin
from .neighbourhood import N_NEIGHBOURS, Neighbourhood
from .power_curves import PowerCurves
from .scaling import Scaling, idle_for, learned_power
from .weather import TRUSTED

INDEX, EXPECTED = "(speed index)", "(expected power)"  # names of derived columns
_LAST_EXPECTED = "(last expected)"
SHORTFALL_HOURS = (6, 24, 168)
_LARGEST, _USUAL = 0.5, 0.08  # shortfalls, as loads
_OUTAGE_HOURS = 12
_FITTED_LEADS = 4


@dataclass(frozen=True, eq=False)
class Expectation(Part):
    """Gives a derived panel a speed index, the expected load, and the shortfall as measurements.

    A load is power as a share of the site's peak.
    """

    derivation: Derivation
    curves: PowerCurves
    peaks: np.ndarray  # [site]
    shortfall_hours: tuple[int, ...]  # none for networks that read no past
    rows_in_an_hour: int
    neighbourhood: Neighbourhood | None = None  # what the other sites' expectations add to each one's

    schema = Schema("expectation", "derivation curves peaks shortfall_hours rows_in_an_hour neighbourhood")

    @classmethod
    def learn(cls, panel: Panel, derivation: Derivation, peaks: np.ndarray, has_past: bool) -> Self:
        """Learn from the rows in which each site was free to follow the wind."""
        hour = rows_in_an_hour(panel.grid.step)
        drivers, bearing, load = _examples(panel, derivation, peaks)
        curves = PowerCurves.learn(drivers, bearing, load, rows_per_sample=hour * load[0, 0].size)
        return cls(derivation, curves, peaks, SHORTFALL_HOURS * has_past, hour)

    def with_neighbours(self, panel: Panel) -> Self:
        """With what the sites' forecasts say of each other: a weather model misplaces fronts."""
        drivers, bearing, load = _examples(panel, self.derivation, self.peaks)
        _, expected = self.curves.apply(drivers, bearing)
        n_read = min(len(load), N_NEIGHBOURS)
        return replace(
            self, neighbourhood=Neighbourhood.learn(expected, load - expected, n_read, reads_own=True)
        )

    @property
    def memory(self) -> int:
        """How many rows before it a row of the extended panel depends on."""
        if not self.shortfall_hours:
            return 0
        longest_lead = int(self.derivation.roles.run_leads.max(initial=0))
        return (self.shortfall_hours[-1] + _OUTAGE_HOURS) * self.rows_in_an_hour + longest_lead

    @cached_property
    def roles(self) -> Roles:
        """Of the extended panel."""
        derivation, given = self.derivation, self.derivation.roles
        ahead, of_runs = (
            [name for name in names if name not in derivation.short]
            for names in (derivation.of_ahead, derivation.of_runs)
        )
        (of_runs if given.runs else ahead).extend([INDEX, EXPECTED])
        return replace(
            given,
            measured=(*given.measured, *self.shortfalls),
            ahead=tuple(ahead),
            runs=tuple(run_column(name, lead) for name in of_runs for lead in given.run_leads),
            notes=(_LAST_EXPECTED,),
        )

    @property
    def shortfalls(self) -> list[str]:
        """The names of the shortfall's columns."""
        return [f"(shortfall over {hours} h)" for hours in self.shortfall_hours]

    def extend(self, panel: Panel, doubt: np.ndarray) -> Panel:
        """What `WeatherReader.read` gives, as members read it. No row depends on a later measurement."""
        given, roles, leads = panel.roles, with_own_limits(self.roles, panel.roles), panel.roles.run_leads
        values = np.empty((*panel.power.shape, 1 + len(roles.columns)))
        kept = (*given.measured, *given.capacity, *given.limit)
        values[..., [0, *roles.places(kept)]] = panel.values[..., [0, *given.places(kept)]]
        ahead = by_valid_time(panel)
        weather = by_lead(panel, leads) if given.runs else ahead
        weather[INDEX], weather[EXPECTED] = self.curves.apply(*_curve_inputs(self.derivation, weather))
        if self.neighbourhood:
            weather[EXPECTED] = (weather[EXPECTED] + self.neighbourhood.apply(weather[EXPECTED])).clip(0)
        for name, place in zip(roles.ahead, roles.places(roles.ahead), strict=True):
            values[..., place] = ahead[name]
        for name in roles.run_variables:
            (first,) = roles.places([run_column(name, leads[0])])
            values[..., first : first + len(leads)] = weather[name]
        # Against a guess of the weather, a calm would pass for an outage.
        trusted = np.where(doubt > TRUSTED, np.nan, weather[EXPECTED].reshape(doubt.shape))
        expected = latest(trusted[..., :1], leads[:1]) if given.runs else trusted[..., 0]
        values[..., roles.places(roles.notes)] = expected[..., None]
        if self.shortfall_hours:
            excess = _running_load(panel, self.peaks, self.rows_in_an_hour) - expected
            spans = [hours * self.rows_in_an_hour for hours in self.shortfall_hours]
            shortfalls = -trailing_means(excess, spans)
            values[..., roles.places(self.shortfalls)] = shortfalls.clip(-_LARGEST, _LARGEST)
        return replace(panel, roles=roles, values=values)

    def scaling_of(self, extended: Panel, capacity: Capacity) -> Scaling:
        """The shortfall has one scale at every site, since training may not have seen a large one."""
        scaling, fixed = Scaling.learn(extended, capacity), {}
        for name, value in {"centre": 0, "scale": _USUAL, "low": -_LARGEST, "high": _LARGEST}.items():
            fixed[name] = getattr(scaling, name).copy()
            fixed[name][:, extended.roles.places(self.shortfalls)] = value
        return replace(scaling, **fixed)

    def with_sites(self, change: SiteChange, added: "Expectation | None") -> Self:
        """Once sites have joined or left. `added` is that of the newcomers."""
        curves = change.apply(self.curves, added and added.curves)
        peaks, neighbourhood = change.apply(self.peaks, added and added.peaks), self.neighbourhood
        return replace(
            self,
            curves=curves,
            peaks=peaks,
            neighbourhood=neighbourhood and neighbourhood.with_sites(change, None),
        )

    def shares_of_sources(self, name: Hashable) -> dict[Hashable, np.ndarray]:
        """How far a variable of the extended weather comes from each of the user's, [site]."""
        derivation, shares = self.derivation, dict[Hashable, np.ndarray]()
        parts = {name: np.ones(len(self.peaks))}
        if name in (INDEX, EXPECTED):
            parts = dict(zip(derivation.drivers, self.curves.shares_of_drivers().T, strict=True))
        for variable in (variable for variable in derivation.variables if variable.name in parts):
            sources = [source for source in variable.sources if source not in derivation.roles.capacity]
            for source in sources:
                shares[source] = shares.get(source, 0) + parts[variable.name] / len(sources)
        return shares


def expected_load(extended: Panel) -> np.ndarray:
    """What was last expected of each row, [site, time]."""
    return extended.select([_LAST_EXPECTED])[..., 0]


def _examples(panel: Panel, derivation: Derivation, peaks: np.ndarray) -> tuple[np.ndarray, ...]:
    """`_curve_inputs` and the load that they led to; with runs, at a few of their leads."""
    load, known = _running_load(panel, peaks, rows_in_an_hour(panel.grid.step)), by_valid_time(panel)
    if panel.roles.runs:
        leads = thin(panel.roles.run_leads, at_most=_FITTED_LEADS)
        known, load = by_lead(panel, leads), at_leads(load, leads)
    return *_curve_inputs(derivation, known), load


def _running_load(panel: Panel, peaks: np.ndarray, hour: int) -> np.ndarray:
    """The load [site, time], with gaps where a limit held it or the site had long stood still."""
    power = learned_power(panel)
    is_hidden = idle_for(power, peaks, _OUTAGE_HOURS * hour)
    if panel.roles.limit:
        is_hidden |= power >= censoring(power, learned_power(panel, panel.roles.limit), peaks)
    return np.where(is_hidden, np.nan, power / peaks[:, None])


def _curve_inputs(
    derivation: Derivation, weather: dict[Hashable, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The drivers [site, ..., driver], and the mean sine and cosine of the directions [site, ..., 2]."""
    drivers = np.stack([weather[name] for name in derivation.drivers], -1)
    bearing = np.zeros((*drivers.shape[:-1], 2))
    for place, part in enumerate(("sin", "cos")):
        for name in (names := derivation.of_kind(part)):
            bearing[..., place] += weather[name] / len(names)
    return drivers, np.nan_to_num(bearing)
