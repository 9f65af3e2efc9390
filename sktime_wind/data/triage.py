"""Which sites of a fleet can be learned from. What would be an error in one series stays at its site."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import tally
from .history import History
from .lookalikes import KILO, is_small
from .panel import Panel
from .ranges import find_peak, without_codes
from .screen import Screened
from .sites import Capacity, rating_of
from .tally import Fault, Problem
from .timegrid import rows_in_a_day
from .training_faults import FAR_ABOVE

Reasons = dict[Hashable, str]  # why each site is left out

NO_POWER = "It has no usable power."
_OTHER_UNIT = Problem("Days in another unit, or with the wrong sign, are set aside")


class Triage(NamedTuple):
    """The history of the sites that can be learned from, their screened rows, and the other sites."""

    history: History
    screened: Screened
    left_out: Reasons


def report_left_out(reasons: Reasons) -> None:
    for site, reason in reasons.items():
        tally.report_one(site, "y", Problem("Left out", reason, sets_aside=False))


def triage(panel: Panel, capacity: Capacity, name: Hashable = None) -> Triage:
    """Screen training rows, less the sites that have nothing to learn from. Refuses them if none has."""
    reasons: Reasons = {}
    with tally.one_warning():
        try:
            history, screened = History.begin(panel, capacity, name)
        except ValueError:
            panel, reasons = _site_by_site(panel, capacity, name)
            if len(panel.sites) == 0:
                raise
            history, screened = History.begin(panel, capacity, name)
    has_power = ~np.isnan(screened.panel.power)
    for column in panel.roles.capacity:
        has_power &= screened.panel.select([column])[..., 0] > 0
    if not (is_usable := has_power.any(1)).any():
        raise ValueError("y has no usable value in the training rows.")
    if not is_usable.all():
        reasons |= dict.fromkeys(panel.of_sites(~is_usable).sites, NO_POWER)
        history, screened = History.begin(panel.of_sites(is_usable), capacity, name)
    return Triage(history, screened, reasons)


def _site_by_site(panel: Panel, capacity: Capacity, name: Hashable) -> tuple[Panel, Reasons]:
    """The sites that pass alone, as they are or less their days in another unit. None if all need that."""
    errors = {place: _error(panel.of_site(place), capacity, name) for place in range(len(panel.sites))}
    peaks = [find_peak(without_codes(panel.power[place]), 2) for place in errors if not errors[place]]
    if not any(peaks):
        return panel.of_sites([]), {}
    values = panel.values.copy()
    reasons = {}
    usual = np.median([peak for peak in peaks if peak])
    for place in filter(errors.get, errors):
        site, power = panel.sites[place], values[place, :, 0]
        size = rating_of(capacity, site) or _size_nearest(power, usual)
        is_odd = _is_on_an_odd_day(power, size, rows_in_a_day(panel.grid.step))
        readings = pd.Series(power[is_odd], panel.times[is_odd])
        power[is_odd] = np.nan
        mended = replace(panel.of_site(place), values=values[place : place + 1].copy())
        if not (power > 0).any() or _error(mended, capacity, name):
            reasons[site] = errors[place]
        else:
            tally.report({Fault(site, "y", _OTHER_UNIT): readings})
    return replace(panel, values=values).of_sites([site not in reasons for site in panel.sites]), reasons


def _error(site: Panel, capacity: Capacity, name: Hashable) -> str:
    try:
        with tally.collecting():
            History.begin(site, capacity, name)
    except ValueError as error:
        return str(error)
    return ""


def _size_nearest(power: np.ndarray, usual: float) -> float:
    """A site's size in the unit that makes it most like the others."""
    top = np.quantile(np.abs(without_codes(power)), 0.999) or usual
    return top / KILO if top > np.sqrt(KILO) * usual else top


def _is_on_an_odd_day(power: np.ndarray, size: float, day: int) -> np.ndarray:
    """The readings of the days in another unit or sign, and of those beside them, when it changed."""
    days = pd.Series(power).groupby(np.arange(len(power)) // day)
    low = days.quantile(0.1).to_numpy()
    high = days.quantile(0.9).to_numpy()
    is_odd = (high > FAR_ABOVE * size) | ((high > 0) & is_small(high, size)) | (low < -0.05 * size)
    return (np.convolve(is_odd, np.ones(3))[1:-1] > 0).repeat(day)[: len(power)] & ~np.isnan(power)
