"""The weather that networks read, derived from the forecast columns as they come."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data.panel import Panel
from ..data.quantities import ANGLES, pairs_of, quantity, rename_kind
from ..data.roles import Roles
from ..data.run_columns import run_column
from ..data.winds import is_like_a_speed
from ..schema import Part, Schema
from .scaling import learned_power

_CALM = 0.1  # m/s, below which components say little of the direction
_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "same": lambda values: values,
    "speed": np.hypot,
    "sin": lambda degrees: np.sin(np.radians(degrees)),
    "cos": lambda degrees: np.cos(np.radians(degrees)),
    "sin_of_components": lambda u, v: -u / (np.hypot(u, v) + _CALM),
    "cos_of_components": lambda u, v: -v / (np.hypot(u, v) + _CALM),
    "share": lambda power, capacity: power / np.where(capacity <= 0, np.inf, capacity),
}
_POWER_UNIT = re.compile(r"(?<![a-z])[kmg]wh?(?![a-z])", re.IGNORECASE)
_LIKE_POWER = 0.5  # the correlation from which a column with no telling name may forecast power
TELLING = 0.3  # and from which it helps to say what to expect
_TIE = 0.003  # between two correlations
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Variable(Part):
    """One variable of the derived weather."""

    name: Hashable
    formula: str
    sources: tuple[Hashable, ...]  # forecast columns, variables of the runs, or the capacity column
    kind: str  # "speed", "power" (another's forecast), "driver" (it goes with power), "sin", "cos" or "other"

    schema = Schema("variable", "name formula sources kind")


@dataclass(frozen=True)
class Derivation(Part):
    """Components become a speed, and directions a sine and a cosine. A forecast of power is scaled as it."""

    roles: Roles  # of the user's columns
    variables: tuple[Variable, ...]
    # Networks could learn little of these variables, so they count only towards the expected power.
    short: tuple[Hashable, ...] = ()

    schema = Schema("derivation", "roles variables short")

    @classmethod
    def none(cls, roles: Roles) -> Self:
        """Every variable as it is."""
        names = (*roles.ahead, *roles.run_variables)
        return cls(roles, tuple(Variable(name, "same", (name,), "other") for name in names))

    @classmethod
    def learn(cls, panel: Panel) -> Self | None:
        """Tell the variables apart by their names, or else by how they go with power. None if none does."""
        roles, variables = panel.roles, []
        known = latest_forecasts(panel)
        taken = {*roles.columns, *roles.run_variables}
        for group in (roles.ahead, roles.run_variables):
            for variable in _variables(group, known, panel):
                name = variable.name
                while variable.formula not in ("same", "share") and name in taken:
                    name = f"{name}'"
                taken.add(name)
                variables.append(Variable(name, variable.formula, variable.sources, variable.kind))
        derivation = cls(roles, tuple(variables))
        return derivation if derivation.drivers else None

    @cached_property
    def of_first_lead(self) -> Self:
        """For a panel `with_first_lead`."""
        return replace(self, roles=self.roles.first_lead)

    def of_kind(self, *kinds: str) -> list[Hashable]:
        """The names of these kinds of variable."""
        return [variable.name for variable in self.variables if variable.kind in kinds]

    @property
    def drivers(self) -> list[Hashable]:
        """The variables that say how much power to expect."""
        return self.of_kind("speed", "power", "driver")

    @property
    def sole_forecasts_of_power(self) -> tuple[Hashable, ...]:
        """Others' forecasts of power, unless there is a speed to make a forecast of our own from."""
        return () if self.of_kind("speed") else tuple(self.of_kind("power"))

    @cached_property
    def of_ahead(self) -> tuple[Hashable, ...]:
        """The names of the variables that come from columns by valid time."""
        return tuple(variable.name for variable in self.variables if variable.sources[0] in self.roles.ahead)

    @cached_property
    def of_runs(self) -> tuple[Hashable, ...]:
        """And of those that come from runs."""
        return tuple(variable.name for variable in self.variables if variable.name not in self.of_ahead)

    def apply(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """`of_ahead` as [site, time, variable], and `of_runs` as [site, time, lead, variable]."""
        leads = panel.roles.run_leads
        ahead = np.empty((*panel.power.shape, len(self.of_ahead)))
        runs = np.empty((*panel.power.shape, len(leads), len(self.of_runs)))
        for names, values in ((self.of_ahead, ahead), (self.of_runs, runs)):
            known = (by_valid_time(panel) if values is ahead else by_lead(panel, leads)) if names else {}
            for place, variable in enumerate(own for own in self.variables if own.name in names):
                values[..., place] = _FORMULAS[variable.formula](*(known[name] for name in variable.sources))
        return ahead, runs

    def panel_of(self, panel: Panel, ahead: np.ndarray, runs: np.ndarray) -> Panel:
        """The panel with what `apply` gives in place of its weather."""
        roles, given = with_own_limits(self._derived_roles, panel.roles), panel.roles
        measured, limits = panel.values[..., : 1 + len(given.measured)], (*given.capacity, *given.limit)
        columns = measured, ahead, panel.select(limits), runs.mT.reshape(*panel.power.shape, -1)
        return replace(panel, roles=roles, values=np.concatenate(columns, -1))

    @cached_property
    def _derived_roles(self) -> Roles:
        runs = tuple(run_column(name, lead) for name in self.of_runs for lead in self.roles.run_leads)
        return replace(self.roles, ahead=self.of_ahead, runs=runs)


def with_own_limits(roles: Roles, given: Roles) -> Roles:
    """A farm may have a capacity or limit column that the fleet of its pretraining lacked."""
    is_same = (given.capacity, given.limit) == (roles.capacity, roles.limit)
    return roles if is_same else replace(roles, capacity=given.capacity, limit=given.limit)


def latest_forecasts(panel: Panel, names: Sequence[Hashable] | None = None) -> dict[Hashable, np.ndarray]:
    """What each weather variable, or each of `names`, last said of each row before it came, [site, time]."""
    roles = panel.roles
    names = (*roles.ahead, *roles.run_variables) if names is None else names
    known = {name: panel.select([name])[..., 0] for name in names if name in roles.ahead}
    if of_runs := [name for name in roles.run_variables if name in names]:
        leads = roles.run_leads
        runs = panel.runs(leads[-1])[:, :, leads - 1]
        known |= {name: latest(runs[..., roles.run_variables.index(name)], leads) for name in of_runs}
    return known


def latest(forecasts: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Of forecasts [site, time, lead], the last that was made for each row, [site, time]."""
    known = np.full(forecasts.shape[:2], np.nan)
    for place, lead in enumerate(leads):
        np.copyto(known[:, lead:], forecasts[:, :-lead, place], where=np.isnan(known[:, lead:]))
    return known


def forecast_from(panel: Panel, name: Hashable, times: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """A weather variable as it was known at these places of the panel, [time, site, lead]."""
    if name in panel.roles.ahead:
        return panel.select([name])[:, times[:, None] + leads, 0].swapaxes(0, 1)
    return panel.select([run_column(name, lead) for lead in leads])[:, times].swapaxes(0, 1)


def at_leads(values: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Values [site, time] as they lie these leads after each row, [site, time, lead]; NaN past the end."""
    padded = np.pad(values, ((0, 0), (0, leads.max(initial=0))), constant_values=np.nan)
    return padded[:, np.arange(values.shape[1])[:, None] + leads]


def by_valid_time(panel: Panel) -> dict[Hashable, np.ndarray]:
    """The forecast columns and the capacity column, [site, time]."""
    names = panel.roles.needed_ahead
    return dict(zip(names, np.moveaxis(panel.select(names), -1, 0), strict=True))


def by_lead(panel: Panel, leads: np.ndarray) -> dict[Hashable, np.ndarray]:
    """All that is known at each row of these leads, [site, time, lead], the capacity column too."""
    runs = np.moveaxis(panel.runs(leads[-1]), -1, 0)
    runs = runs if len(leads) == leads[-1] else runs[..., leads - 1]
    ahead = {name: at_leads(values, leads) for name, values in by_valid_time(panel).items()}
    return ahead | dict(zip(panel.roles.run_variables, runs, strict=True))


def _variables(
    names: Sequence[Hashable], known: dict[Hashable, np.ndarray], panel: Panel
) -> Iterator[Variable]:
    """Those of one group of columns, less any that the group already has, as after `WindFeatures`."""
    pairs, present = pairs_of(names, ("u", "v")), {quantity(name) for name in names}
    for u, v in pairs:
        if quantity(u)._replace(kind="speed") not in present:
            yield Variable(rename_kind(u, "u", "speed"), "speed", (u, v), "speed")
        direction = rename_kind(u, "u", "direction")
        if quantity(u)._replace(kind="direction") not in present and f"{direction}_sin" not in names:
            for part in ("sin", "cos"):
                yield Variable(f"{direction}_{part}", f"{part}_of_components", (u, v), part)
    for name in names:
        kind, ending = quantity(name).kind, str(name).rpartition("_")[2]
        if any(name in pair for pair in pairs):
            continue
        if kind in ANGLES and np.nanmax(np.abs(known[name]), initial=0) > 2 * np.pi:  # not rescaled
            parts = [part for part in ("sin", "cos") if f"{name}_{part}" not in names]
            yield from (Variable(f"{name}_{part}", part, (name,), part) for part in parts)
        elif kind in (None, "power") and ending not in ("sin", "cos"):
            yield _by_its_values(name, known[name], panel)
        else:
            kind = ending if ending in ("sin", "cos") else "speed" if kind == "speed" else "other"
            yield Variable(name, "same", (name,), kind)


def _by_its_values(name: Hashable, values: np.ndarray, panel: Panel) -> Variable:
    """A column that may be a speed with no telling name, or another's forecast of power."""
    target, both = learned_power(panel), ~np.isnan(values + panel.power)
    as_it_is = correlation_by_site(values, target)
    size, size_of_power = values[both].sum(), panel.power[both].sum()
    is_in_powers_unit = size_of_power / 2 < size < 2 * size_of_power
    goes_with_power = max(as_it_is, correlation_by_site(values, panel.power)) > _LIKE_POWER
    is_named = quantity(name).kind == "power" or _POWER_UNIT.search(str(name))
    if not is_named and goes_with_power and not is_in_powers_unit and is_like_a_speed(values[both]):
        return Variable(name, "same", (name,), "speed")
    if not (is_named or goes_with_power):
        return Variable(name, "same", (name,), "driver" if abs(as_it_is) > TELLING else "other")
    for capacity in panel.roles.capacity:
        gain = (
            correlation_by_site(_FORMULAS["share"](values, panel.select([capacity])[..., 0]), target)
            - as_it_is
        )
        # Where the capacity has not changed yet, only the column's size tells that it will follow.
        if gain > _TIE or (gain > -_TIE and is_in_powers_unit):
            return Variable(name, "share", (name, capacity), "power")
    return Variable(name, "same", (name,), "power")


def correlation_by_site(values: np.ndarray, target: np.ndarray) -> float:
    """Of two arrays [site, time]: the mean over the sites at which both vary."""
    pairs = (pair[:, ~np.isnan(pair).any(0)] for pair in np.stack([values, target], 1))
    found = [np.corrcoef(pair)[0, 1] for pair in pairs if pair.shape[1] >= _FEWEST_ROWS and pair.std(1).all()]
    return float(np.mean(found)) if found else 0.0
