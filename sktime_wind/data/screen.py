"""The screen between a user's readings and every forecaster."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..schema import Part, Schema
from . import tally
from .curtailment import check_limits
from .frames import describe_site, naming_site
from .meter import Meter
from .panel import Panel
from .ranges import USUAL_CODES, Ranges, is_usual_code, power_codes, sites_held_above, within, without_codes
from .sites import Capacity, rating_of
from .timegrid import rows_per_day
from .winds import Wind, check_wind_units, learn_winds

_LARGEST_EXPANSION = 10.0  # of a capacity column, beyond its usual value
_LARGEST_LEAP = 2.5  # of that column within a horizon, beyond its usual value and the cutoff's
_HIGHEST_LIMIT = 20.0  # times the size of a site; past this it is in another unit


class Screened(NamedTuple):
    """A panel whose impossible readings are gaps, and what its true ones say of each site's size."""

    panel: Panel
    peaks: np.ndarray  # [site, time], as known at each row


@dataclass(frozen=True, eq=False)
class Screen(Part):
    """Turns readings that cannot be true into gaps, and refuses input that is wrong as a whole.

    Whether a reading becomes a gap depends on the training rows and on the rows up to its own, so it is
    the same however the rows are chunked.
    """

    limits: Ranges  # [site, variable]
    meters: tuple[Meter, ...]  # for each site
    winds: tuple[tuple[Wind, ...], ...]

    schema = Schema("screen", "limits meters winds")

    @classmethod
    def learn(cls, panel: Panel, capacity: Capacity) -> Self:
        """Learn from the training rows."""
        check_limits(panel)
        meters, by_site = [], []
        for site, values in zip(panel.sites, panel.values, strict=True):
            rating = rating_of(capacity, site)
            with naming_site(site):
                readings = without_codes(values[:, 0])
                day, column = rows_per_day(panel.grid.step), _capacity_column(panel, values)
                meters.append(
                    Meter.learn(
                        readings, partial(_stamp_of, panel, values[:, 0]), panel.last_row, day, rating, column
                    )
                )
            by_site.append(_site_limits(panel, values, meters[-1]))
        limits = Ranges(*(np.array(arrays) for arrays in zip(*by_site, strict=True)))
        unchecked = cls(limits, tuple(meters), ((),) * len(meters))
        clean = unchecked._mask(panel).panel
        winds = (learn_winds(clean, site, unchecked.share(clean, site)) for site in range(len(meters)))
        return replace(unchecked, winds=tuple(winds))

    def read_training_rows(self, panel: Panel) -> Screened:
        """Screen the rows that this screen was learned from, and report the gaps that it makes."""
        is_new = np.ones(panel.values.shape, bool)
        self._check_power(panel, is_new)
        screened = self._mask(panel)
        self._report(panel, screened, is_new)
        return screened

    def read(self, panel: Panel, is_new: np.ndarray) -> Screened:
        """Screen a panel. Only the values that are marked as new are checked as a whole, and reported."""
        screened = self._mask(panel)
        if is_new.any():
            self._check_power(panel, is_new)
            for site, winds in enumerate(self.winds):
                if winds:
                    share = self.share(screened.panel, site)
                    check_wind_units(winds, screened.panel, site, share, is_new[site], since="fit")
            self._report(panel, screened, is_new)
        return screened

    def with_peaks_before(self, screened: Screened, row: int) -> Self:
        """The screen with the peaks of the rows before `row`, which can then be forgotten."""
        if (time := row - 1 - screened.panel.first_row) < 0:
            return self
        pairs = zip(self.meters, screened.peaks[:, time].tolist(), strict=True)
        return replace(self, meters=tuple(meter.with_peak_before(peak, row) for meter, peak in pairs))

    def capacity_leaps(self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Where a capacity column rises too far to be believed, as [cutoff, site, lead]."""
        if not panel.roles.capacity:
            return np.zeros((len(cutoffs), len(panel.sites), len(leads)), bool)
        (place,), times = panel.roles.places(panel.roles.capacity), cutoffs - panel.first_row
        available, usual = panel.values[..., place], self.limits.high[:, [place]] / _LARGEST_EXPANSION
        highest = _LARGEST_LEAP * np.fmax(available[:, times], usual)
        return (available[:, times[:, None] + leads] > highest[..., None]).swapaxes(0, 1)

    def refuse_capacity_leaps(self, panel: Panel, cutoff: int, leads: np.ndarray) -> None:
        """Refuse a forecast that would be scaled by a mistyped capacity."""
        if (leaps := self.capacity_leaps(panel, np.array([cutoff]), leads)[0]).any():
            (site, lead), (name,) = np.argwhere(leaps)[0], panel.roles.capacity
            row = cutoff + leads[lead]
            value = panel.select([name])[site, row - panel.first_row, 0]
            raise ValueError(
                f"The capacity column {name!r} leaps to {value:g} at {panel.grid.stamp(row)}"
                f"{describe_site(panel.sites[site])}. Correct it. If the site has grown so much, first pass "
                "a row at its new capacity to update."
            )

    def ceiling(self, screened: Screened, cutoffs: np.ndarray) -> np.ndarray:
        """What no forecast from these rows may pass, as [cutoff, site]."""
        peaks = screened.peaks[:, cutoffs - screened.panel.first_row]
        return np.where(self._follows_peak, self._fleet_meter.ceiling(peaks, cutoffs).T, np.inf)

    def share(self, panel: Panel, site: int) -> np.ndarray:
        """A site's power as a share of its size."""
        return panel.power[site] / (self.meters[site].size or np.nan)

    @cached_property
    def _fleet_meter(self) -> Meter:
        return Meter.stack(self.meters)

    @cached_property
    def _follows_peak(self) -> np.ndarray:
        return np.array([meter.follows_peak for meter in self.meters])

    def _mask(self, panel: Panel) -> Screened:
        """Only a site with a code or a possible new peak is looked at by itself, since those are rare."""
        values, rows = np.where(self.limits.impossible(panel.values), np.nan, panel.values), panel.rows
        power, fleet = values[..., 0], self._fleet_meter
        for site in np.flatnonzero(is_usual_code(power).any(1)):
            power[site, self.meters[site].codes_in_range(panel.power[site])] = np.nan
        peaks = fleet.known_peaks(rows)
        highest = np.fmax.reduce(power, axis=1, keepdims=True, initial=0)
        may_grow = np.flatnonzero(self._follows_peak & (highest > fleet.size)[:, 0])
        for site in may_grow[sites_held_above(power[may_grow], peaks[may_grow])]:
            peaks[site] = self.meters[site].peaks(power[site], rows)
        for site in np.flatnonzero(self._follows_peak & fleet.may_disbelieve(highest)[:, 0]):
            power[site, power[site] > self.meters[site].highest_believed(peaks[site], rows)] = np.nan
        peaks[~self._follows_peak] = 0
        return Screened(replace(panel, values=values), peaks)

    def _check_power(self, panel: Panel, is_new: np.ndarray) -> None:
        for site in np.flatnonzero((is_new[..., 0] & self._fleet_meter.is_suspect(panel.power)).any(1)):
            power = np.where(is_usual_code(panel.power[site]), np.nan, panel.power[site])
            if (found := self.meters[site].fault_of(power, is_new[site, :, 0])) is not None:
                time, fault = found
                where = f"{panel.grid.stamp(panel.first_row + time)}{describe_site(panel.sites[site])}"
                raise ValueError(f"From {where}, where it is {power[time]:.4g}, y {fault}")

    def _report(self, panel: Panel, screened: Screened, is_new: np.ndarray) -> None:
        masked = is_new & np.isnan(screened.panel.values) & ~np.isnan(panel.values)
        if not masked.any():
            return
        for site, meter in enumerate(self.meters):
            # The first rows of a farm's growth were not believed when they came, but have proved true.
            believed = (0, meter.highest_believed(screened.peaks[site, -1], panel.rows))
            masked[site, :, 0] &= ~(within(panel.power[site], believed) & ~is_usual_code(panel.power[site]))
        tally.report(tally_of(panel, masked))


def tally_of(panel: Panel, masked: np.ndarray) -> tally.Tally:
    """The values that are `masked` [site, time, variable], to be reported."""
    names = ["y"] * panel.roles.has_power + [f"column {name!r}" for name in panel.roles.columns]
    found = {}
    for site, variable in np.argwhere(masked.any(1)):
        times = np.flatnonzero(masked[site, :, variable])
        readings = pd.Series(panel.values[site, times, variable], panel.grid.stamps(panel.first_row + times))
        found[panel.sites[site], names[variable]] = readings
    return found


def _stamp_of(panel: Panel, power: np.ndarray, place: int) -> Any:
    """The stamp of the reading at this place, once gaps and codes are left out."""
    return panel.grid.stamp(panel.rows[np.isin(power, without_codes(power))][place])


def _capacity_column(panel: Panel, values: np.ndarray) -> tuple[Hashable, float] | None:
    """The name and the highest true value of one site's capacity column."""
    for name, place in zip(panel.roles.capacity, panel.roles.places(panel.roles.capacity), strict=True):
        available = without_codes(values[:, place])
        if (available > 0).any():
            return name, float(available[available <= _most_available(available)].max())
    return None


def _most_available(available: np.ndarray) -> float:
    return _LARGEST_EXPANSION * np.quantile(available[available > 0], 0.85)


def _site_limits(panel: Panel, values: np.ndarray, meter: Meter) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of one site's `Ranges`."""
    columns, readings = Ranges.learn(values[:, 1:], panel.roles.columns), without_codes(values[:, 0])
    readings = readings[within(readings, (meter.low, 2 * meter.size or meter.high))]
    codes = power_codes(values[:, 0], readings, meter.capacity)
    low, high = np.r_[meter.low, columns.low], np.r_[meter.high, columns.high]
    for place in panel.roles.places(panel.roles.capacity):
        available = without_codes(values[:, place])
        if (available > 0).any():
            high[place] = _most_available(available)
    for place in panel.roles.places(panel.roles.limit):
        low[place], high[place] = 0, _HIGHEST_LIMIT * meter.size or np.inf
    return low, high, np.vstack([np.isin(USUAL_CODES, codes), columns.is_code])
