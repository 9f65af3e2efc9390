"""Telling wind in another unit from a storm."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..schema import Part, Schema
from .frames import describe_site
from .panel import Panel
from .quantities import quantity
from .ranges import SUSTAINED
from .timegrid import rows_in_a_day

# Each is a mean speed in m/s, and as a multiple of the usual one: a column may have been in km/h all along.
_STORM, _HURRICANE = (22.0, 2.5), (50.0, 6.0)
_LONGEST_STORM = 3  # days
_FEWEST_ROWS = 100
_LIKE_A_SPEED = 0.7  # a column with no telling name is a speed if it correlates so well with power


@dataclass(frozen=True, eq=False)
class Wind(Part):
    """A column of wind speed, and its median in the training rows."""

    column: Hashable
    typical: float

    schema = Schema("wind", "column typical")


def is_like_a_speed(values: np.ndarray) -> bool:
    """Whether readings are those of the wind in m/s, which unlike power seldom rests near zero."""
    if len(values) < _FEWEST_ROWS:
        return False
    calm, median, gale = np.quantile(values, [0.1, 0.5, 0.99])
    return bool(values.min() >= 0 and 2 < median < 15 and calm > 0.3 * median and gale > 1.6 * median)


def learn_winds(panel: Panel, site: int) -> tuple[Wind, ...]:
    """A `Wind` for each of a site's speeds and components; for a run's variable, at its first lead."""
    roles, power, winds = panel.roles, panel.power[site], []
    first_lead = min((run.lead for run in roles.run_layout), default=0)
    runs = [name for name, run in zip(roles.runs, roles.run_layout, strict=True) if run.lead == first_lead]
    for column in (*roles.measured, *roles.ahead, *runs):
        values, kind = panel.values[site, :, roles.places([column])[0]], quantity(column).kind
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


def check_wind_units(
    winds: tuple[Wind, ...], panel: Panel, site: int, is_new: np.ndarray, since: str
) -> None:
    """Refuse new speeds that no storm reaches or keeps up, and warn of those that a storm may explain.

    Power is no evidence: an outage or a derate leaves it short of any wind.
    """
    n_rows = _LONGEST_STORM * rows_in_a_day(panel.grid.step)
    for wind in winds:
        place = panel.roles.places([wind.column])[0]
        speed = np.abs(panel.values[site, :, place])
        storm, hurricane = (max(least, ratio * wind.typical) for least, ratio in (_STORM, _HURRICANE))
        if not (speed[is_new[:, place]] > storm).any():
            continue
        times = np.flatnonzero(is_new[:, place] & ~np.isnan(speed))
        for piece in np.array_split(times, max(1, len(times) // n_rows)):
            if (level := speed[piece].mean()) > storm:
                first = panel.grid.stamp(panel.first_row + piece[0])
                finding = f"Column {wind.column!r}{describe_site(panel.sites[site])} averages {level:.3g}"
                finding += f" from {first}, where {wind.typical:.3g} was typical at {since}."
                remedy = f"in another unit, such as km/h for m/s. Convert it to that of {since}."
                if len(np.unique(speed[piece])) >= SUSTAINED and (level > hurricane or len(piece) >= n_rows):
                    raise ValueError(f"{finding} No weather explains that, so it must be {remedy}")
                warnings.warn(f"{finding} It is taken for a storm, but may be {remedy}", stacklevel=2)
