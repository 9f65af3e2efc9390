"""Telling wind in another unit from a storm."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..schema import Part, Schema
from .panel import Panel
from .quantities import quantity
from .ranges import SUSTAINED
from .run_columns import parse_run_column
from .tally import Fault, Problem, report, subject_of
from .timegrid import rows_in_a_day

# Each is a mean speed in m/s, and as a multiple of the usual one: a column may have been in km/h all along.
_STORM, _HURRICANE = (22.0, 2.5), (50.0, 6.0)
_LONGEST_STORM = 3  # days
_KM_PER_HOUR = "If they are in another unit, such as km/h for m/s, convert them to that of training."
WIND_UNIT = Problem("Speeds that no weather explains are treated as missing", _KM_PER_HOUR)
_STORMY = Problem("Speeds far above the usual are taken for a storm", _KM_PER_HOUR, sets_aside=False)
_FEWEST_ROWS = 100
_LIKE_A_SPEED = 0.7  # a column with no telling name is a speed if it correlates so well with power


@dataclass(frozen=True, eq=False)
class Wind(Part):
    """A column of wind speed, and its median in the training rows."""

    column: Hashable
    typical: float

    schema = Schema("wind", "column typical")

    @property
    def storm(self) -> float:
        """The mean speed that no weather keeps up for days."""
        return max(_STORM[0], _STORM[1] * self.typical)

    @property
    def hurricane(self) -> float:
        """And that which none reaches."""
        return max(_HURRICANE[0], _HURRICANE[1] * self.typical)


def is_like_a_speed(values: np.ndarray) -> bool:
    """Whether readings are those of the wind in m/s, which unlike power seldom rests near zero."""
    if len(values) < _FEWEST_ROWS:
        return False
    calm, median, gale = np.quantile(values, [0.1, 0.5, 0.99])
    return bool(values.min() >= 0 and 2 < median < 15 and calm > 0.3 * median and gale > 1.6 * median)


def learn_winds(panel: Panel, site: int) -> tuple[Wind, ...]:
    """A `Wind` for each of a site's speeds and components; for a run's variable, at its first lead."""
    roles = panel.roles
    power = panel.power[site]
    winds = []
    runs = [name for name in roles.first_lead.runs if name in roles.runs]
    for column in (*roles.measured, *roles.ahead, *runs):
        values = panel.values[site, :, roles.places([column])[0]]
        kind = quantity(column).kind
        paired = ~np.isnan(values + power)
        if not kind and is_like_a_speed(own := values[paired]) and np.ptp(made := power[paired]):
            is_as_large = 0.5 < made.mean() / own.mean() < 2  # so it may be a forecast of power
            kind = "speed" if np.corrcoef(own, made)[0, 1] > _LIKE_A_SPEED and not is_as_large else None
        if kind in ("speed", "u", "v") and not np.isnan(values).all():
            winds.append(Wind(column, float(np.nanmedian(np.abs(values)))))
    return tuple(winds)


def windiest(farms: list[tuple[Wind, ...]]) -> tuple[Wind, ...]:
    """For each column, the `Wind` of the farm where it blows hardest, so that a windy new farm passes."""
    by_strength = sorted((wind for winds in farms for wind in winds), key=lambda wind: wind.typical)
    return tuple({wind.column: wind for wind in by_strength}.values())


def in_another_unit(winds: tuple[Wind, ...], panel: Panel, site: int) -> np.ndarray:
    """A site's speeds [time, variable] that no storm reaches or keeps up, each judged by the rows up to it.

    Power is no evidence: an outage or a derate leaves it short of any wind.
    """
    roles = panel.roles
    is_false = np.zeros(panel.values.shape[1:], bool)
    n_rows = _LONGEST_STORM * rows_in_a_day(panel.grid.step)
    for wind in winds:
        speed = np.abs(panel.values[site, :, roles.places([wind.column])[0]])
        if (speed > wind.storm).any():
            is_too_fast = _mean_is_above(speed, wind.storm, n_rows, fewest=n_rows * 3 // 4)
            is_too_fast |= _mean_is_above(speed, wind.hurricane, SUSTAINED, fewest=SUSTAINED)
            run = parse_run_column(wind.column) if wind.column in roles.runs else None
            places = roles.places_of_run(run[0]) if run else roles.places([wind.column])
            is_false[:, places] = is_too_fast[:, None]
    return is_false & ~np.isnan(panel.values[site])


def _mean_is_above(speed: np.ndarray, level: float, n_rows: int, fewest: int) -> np.ndarray:
    """Where the last `n_rows` hold at least the `fewest` readings, and their mean is above the level."""
    if not (speed > level).any():
        return np.zeros(len(speed), bool)
    is_seen = ~np.isnan(speed)
    excess, count = sums = np.cumsum([np.where(is_seen, speed - level, 0), is_seen], 1)
    sums[:, n_rows:] -= sums[:, :-n_rows].copy()
    return (excess > 0) & (count >= fewest)


def report_storms(winds: tuple[Wind, ...], panel: Panel, site: int, is_new: np.ndarray) -> None:
    """Tell the user of new speeds that only a storm explains."""
    for wind in winds:
        (place,) = panel.roles.places([wind.column])
        speed = np.abs(panel.values[site, :, place])
        times = np.flatnonzero(is_new[:, place] & ~np.isnan(speed))
        if len(times) and speed[times].mean() > wind.storm:
            readings = pd.Series(speed[times], panel.grid.stamps(panel.first_row + times))
            report({Fault(panel.sites[site], subject_of(wind.column), _STORMY): readings})
