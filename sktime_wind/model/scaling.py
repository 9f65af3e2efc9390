"""Between the user's units and the networks' standardised ones, physical limits included."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..data.frames import describe_site
from ..data.panel import Panel
from ..data.quantities import quantity
from ..data.sites import Capacity, rating_of
from ..schema import Part, Schema
from .forecast import Bounds, Forecast

_BULK = (0.02, 0.98)
_MARGIN = 2.0  # a network knows nothing further outside the bulk than this many times its width
_WIND_MARGIN = 0.1  # nor of a forecast wind this share of its range outside that
_CAPACITY_MARGIN = 1.5  # nor of power this many times its capacity
_LEAST_SWING = 0.15  # the standard deviation of a site, as a share of its capacity
_PEAK_LEVEL = 0.995
_DEAD_BAND = 0.01
_DEEPEST_DRAW = 0.25  # of the peak
HIDDEN_AFTER_HOURS = 48
IDLE = 0.005  # of the peak


@dataclass(frozen=True, eq=False)
class Scaling(Part):
    """What the training rows say of each site's units. With a capacity column, power is a share of it.

    The variables are power, the measured and the forecast columns, then each variable of the runs.
    """

    centre: np.ndarray  # [site, variable]
    scale: np.ndarray
    low: np.ndarray  # networks were trained for values from `low` to `high`
    high: np.ndarray
    floor: np.ndarray  # [site], always in the user's units
    lowest: np.ndarray
    peak: np.ndarray
    ceiling: np.ndarray
    dead_band: np.ndarray  # in standard deviations: a quantile this near zero is zero

    schema = Schema("scaling", "centre scale low high floor lowest peak ceiling dead_band")

    def __post_init__(self) -> None:
        for field in fields(self):
            getattr(self, field.name).flags.writeable = False

    @classmethod
    def learn(cls, panel: Panel, capacity: Capacity) -> Self:
        """Learn from a panel's training rows."""
        roles, sites = panel.roles, []
        forecasts = enumerate((*roles.ahead, *roles.run_variables), 1 + len(roles.measured))
        winds = [number for number, name in forecasts if quantity(name).kind in ("speed", "u", "v")]
        for site, name in enumerate(panel.sites):
            ceiling = 1.0 if isinstance(capacity, str) else rating_of(capacity, name)
            variables = _variables(panel, site)
            centre, scale, low, high = _moments(variables, ceiling)
            for number in (own for own in winds if not np.isnan(low[own])):
                # A network that goes far beyond its fastest wind may give anything.
                least, most = np.nanmin(variables[number]), np.nanmax(variables[number])
                margin = _WIND_MARGIN * (most - least or 1.0)
                low[number], high[number] = max(low[number], least - margin), min(high[number], most + margin)
            plausible = (variables[0] >= low[0]) & (variables[0] <= high[0])
            power = variables[0][plausible]
            floor, lowest = min(0.0, panel.power[site, plausible].min()), min(0.0, power.min())
            peak = ceiling or np.quantile(np.abs(power), _PEAK_LEVEL) or 1.0
            dead_band = _DEAD_BAND if 0 in power else 0.0
            sites.append((centre, scale, low, high, floor, lowest, peak, ceiling or np.inf, dead_band))
        return cls(*(np.array(column) for column in zip(*sites, strict=True)))

    @classmethod
    def pool(cls, farms: Sequence[Panel], scalings: Sequence["Scaling"]) -> Self:
        """The scaling that single farms share, with power as a share of each farm's peak."""
        variables = [_variables(farm, 0) for farm in farms]
        for own, scaling in zip(variables, scalings, strict=True):
            own[0] = own[0] / scaling.peak[0]
        centre, scale, low, high = _moments(
            [np.concatenate(each) for each in zip(*variables, strict=True)], None
        )
        zero, one = np.zeros(1), np.ones(1)
        return cls(centre[None], scale[None], low[None], high[None], zero, zero, one, np.inf * one, zero)

    def with_least_swing(self, is_fleet: bool = True) -> Self:
        """A site that has only stood still so far will swing as any does, if it has a capacity."""
        scale, least = self.scale.copy(), _LEAST_SWING * np.nan_to_num(self.ceiling, posinf=0)
        # Sites that share a network must swing alike. One alone keeps its own scale, unless it stood still.
        scale[:, 0] = np.where(scale[:, 0] < (least if is_fleet else least / 3), least, scale[:, 0])
        return replace(self, scale=scale)

    def within(self, fleet: "Scaling") -> Self:
        """The fleet's scaling, enlarged to this farm's size."""
        size = np.ones_like(self.centre)
        size[:, 0] = self.peak
        # The fleet has seen more weather than a new farm has, so it knows better what is usual.
        low, high = np.minimum(fleet.low * size, self.low), np.maximum(fleet.high * size, self.high)
        return replace(self, centre=fleet.centre * size, scale=fleet.scale * size, low=low, high=high)

    def standardise(self, values: np.ndarray, variables: slice, clip: bool = False) -> np.ndarray:
        """Standardise [site, ..., variable]. Unfamiliar values become NaN, or with `clip` the limit."""
        between = tuple(range(1, values.ndim - 1))
        centre, scale, low, high = (
            np.expand_dims(array[:, variables], between)
            for array in (self.centre, self.scale, self.low, self.high)
        )
        held = np.clip(values, low, high)
        if not clip:
            held[held != values] = np.nan
        held -= centre
        held /= scale
        return held.astype(np.float32)

    def grown(self, factors: np.ndarray) -> Self:
        """The scaling of sites that are these many times as large."""
        sizes = np.ones_like(self.centre)
        sizes[:, 0] = factors
        enlarged = {name: sizes * getattr(self, name) for name in ("centre", "scale", "low", "high")}
        return replace(self, **enlarged, peak=factors * self.peak)

    def standard_bounds(self) -> Bounds:
        """Power's limits in standardised units."""
        limits = (self.lowest, self.ceiling, 0)
        low, high, zero = ((limit - self.centre[:, 0]) / self.scale[:, 0] for limit in limits)
        return Bounds(*map(_by_site, (low, high, zero, self.dead_band)))

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        """Standardised outputs [cutoff, site, lead, output] in the user's units."""
        return _by_site(self.centre[:, 0]) + _by_site(self.scale[:, 0]) * outputs.astype(np.float64)

    def bounded(
        self, outputs: np.ndarray, available: np.ndarray | None, limit: np.ndarray | None
    ) -> Forecast:
        """Outputs in the user's units, with power's limits."""
        dead_band = _by_site(self.scale[:, 0] * self.dead_band)
        bounds = Bounds(_by_site(self.lowest), _by_site(self.ceiling), 0.0, dead_band)
        return Forecast(outputs, bounds, available, _by_site(self.floor), limit)


def learned_power(panel: Panel, column: Sequence[Hashable] = ()) -> np.ndarray:
    """Power, or a `column` in its unit, as networks learn it: [site, time], a share of any capacity column.

    Rows with no capacity available say nothing of the wind.
    """
    power = panel.select(column)[..., 0] if column else panel.power
    if not panel.roles.capacity:
        return power
    available = panel.select(panel.roles.capacity)[..., 0]
    return power / np.where(available > 0, available, np.nan)


def is_power(scaling: Scaling) -> bool:
    """Whether every series is like power, and not its modes or changes, which swing below zero."""
    return bool((scaling.lowest >= -_DEEPEST_DRAW * scaling.peak).all())


def idle_for(power: np.ndarray, peaks: np.ndarray, n_rows: int) -> np.ndarray:
    """Where a site has shown no power for more than these many rows, as [site, time]."""
    is_running = np.abs(power) > IDLE * peaks[:, None]
    is_idle = np.zeros_like(is_running)
    # Such a spell covers a whole block of half as many rows, which few sites have.
    blocks = np.arange(0, power.shape[1], max(n_rows // 2, 1))
    if (sites := ~np.logical_or.reduceat(is_running, blocks, 1).all(1)).any():
        times = np.arange(power.shape[1])
        is_idle[sites] = times - np.maximum.accumulate(np.where(is_running[sites], times, -1), 1) > n_rows
    return is_idle


def in_a_long_outage(power: np.ndarray, scaling: Scaling, hour: int) -> np.ndarray:
    """The readings [site, time] that come after a longer idle spell than a calm is likely to be."""
    return idle_for(power, scaling.peak, HIDDEN_AFTER_HOURS * hour) & ~np.isnan(power)


def _by_site(values: np.ndarray) -> np.ndarray:
    return values[:, None, None]


def _variables(panel: Panel, site: int) -> list[np.ndarray]:
    """One site's values of each variable that gets a scale of its own; a run's leads share one."""
    roles, values = panel.roles, panel.values[site]
    variables = [learned_power(panel.of_site(site))[0], *values.T[1 : roles.n_series]]
    variables += [values[:, roles.places_of_run(name)].ravel() for name in roles.run_variables]
    if np.isnan(variables[0]).all():
        raise ValueError(f"y has no usable value in the training rows{describe_site(panel.sites[site])}.")
    return variables


def _moments(variables: Sequence[np.ndarray], ceiling: float | None) -> np.ndarray:
    """The centre, scale, low and high of each variable, which gross spikes cannot disturb."""
    learned = np.empty((4, len(variables)))
    for number, values in enumerate(variables):
        values = values[~np.isnan(values)]
        if not len(values):
            learned[:, number] = 0, 1, np.nan, np.nan  # so any later value is unfamiliar
            continue
        bottom, top = np.quantile(values, _BULK)
        # A variable that barely varies, such as a flag, has no bulk: its whole range stands in.
        margin = _MARGIN * (top - bottom or np.ptp(values) or abs(top) or 1.0)
        low, high = bottom - margin, top + margin
        if number == 0 and ceiling is not None:
            high = _CAPACITY_MARGIN * max(ceiling, top)
        values = values[(values >= low) & (values <= high)]
        size, spread = np.abs(values).max(), values.std()
        learned[:, number] = values.mean(), spread if spread > 1e-9 * size else size or 1.0, low, high
    return learned
