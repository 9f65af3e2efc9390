"""Telling wind in another unit from a storm."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..schema import Part, Schema
from .frames import describe_site
from .meter import rows_to_show_the_peak
from .panel import Panel
from .quantities import quantity
from .ranges import SUSTAINED
from .timegrid import rows_per_day
from .training_faults import moves_like_wind

_KM_PER_HOUR = 3.6
_OTHER_UNITS = (2.237, 1.944, 1 / _KM_PER_HOUR)  # mph and knots; m/s after a fit in km/h
_CURVE_POINTS = 12
_FEWEST_CURVE_ROWS = 120
_SMALL_CURVE_ERROR, _LEAST_SWING = 0.2**2, 0.1  # in shares of the peak
_LARGE_CURVE_ERROR = 0.4**2
_STORM_LEVEL, _STORM_RATIO = 0.995, 2.5  # a storm's mean is above that quantile and that many medians
# In m/s. The second is for a short history, which may have seen only a calm, and for u and v, which are
# small while the wind blows across them.
_LIGHTEST_STORM, _LIGHTEST_SURE_STORM = 12.0, 18.0
_HURRICANE_RATIO, _HURRICANE = 6.0, 50.0  # no storm's mean is above that many medians and that many m/s
_PIECE_DAYS = 4  # nor does any last this long
_ROWS_PER_DAY_UNKNOWN = 96
_FEWEST_ROWS = 24  # in which power can be seen to follow the wind in km/h
_LIKE_A_SPEED = 0.7  # a column with no telling name is a speed if it correlates so well with power


@dataclass(frozen=True, eq=False)
class Wind(Part):
    """What the training rows showed of one column of wind speed."""

    column: Hashable
    typical: float
    storm: float  # a mean above this is a storm, or another unit
    speeds: np.ndarray  # the points of a power curve, or none
    shares: np.ndarray  # of the peak

    schema = Schema("wind", "column typical storm speeds shares")

    @classmethod
    def learn(cls, column: Hashable, speed: np.ndarray, share: np.ndarray, lightest_storm: float) -> Self:
        """Learn from a column's speeds, and power as a share of the peak."""
        typical, rare = np.nanquantile(speed, [0.5, _STORM_LEVEL])
        paired = ~np.isnan(speed + share)
        speed, share, curve = speed[paired], share[paired], np.empty((2, 0))
        if len(speed) >= _FEWEST_CURVE_ROWS:
            bins = np.array_split(np.argsort(speed), _CURVE_POINTS)
            curve = np.array([(speed[rows].mean(), share[rows].mean()) for rows in bins]).T
        return cls(
            column,
            float(typical),
            float(max(rare, _STORM_RATIO * typical, lightest_storm)),
            curve[0],
            curve[1],
        )

    def is_in_another_unit(self, speed: np.ndarray, share: np.ndarray, is_long: bool) -> bool:
        """Whether nothing but another unit explains these speeds. `is_long` says that they span days."""
        level = speed.mean()
        if len(np.unique(speed)) < SUSTAINED:
            return False
        if level > max(_HURRICANE_RATIO * self.typical, _HURRICANE) or (is_long and level > self.storm):
            return True
        # A forecast can be twice too high for a day, so the smaller factors need days of evidence.
        factors = [_KM_PER_HOUR] if level > 2 * self.typical else []
        factors += _OTHER_UNITS if is_long else ()
        return any(self._power_follows(speed, share, factor) for factor in factors)

    def is_in_doubt(self, speed: np.ndarray, share: np.ndarray) -> bool:
        """Whether power does not bear out a storm's speeds, or suits high ones only in another unit."""
        error = self._curve_error(speed, share)
        if speed.mean() > self.storm:
            return not error < _SMALL_CURVE_ERROR
        # In an outage power is flat, and suits any wind that is made light enough.
        if (
            len(speed) < _FEWEST_ROWS
            or not error > _LARGE_CURVE_ERROR
            or not moves_like_wind(share[share > 0])
        ):
            return False
        factors = (_KM_PER_HOUR, *_OTHER_UNITS[:2])
        return any(self._curve_error(speed / factor, share) < 0.05 * error for factor in factors)

    def _power_follows(self, speed: np.ndarray, share: np.ndarray, factor: float) -> bool:
        """Whether power rises and falls with speed / `factor`, far better than with the speed itself."""
        measured = share[~np.isnan(share)]
        if len(measured) < _FEWEST_ROWS or measured.std() < _LEAST_SWING:
            return False
        converted = self._curve_error(speed / factor, share)
        return converted < 0.5 * measured.var() and converted < 0.1 * self._curve_error(speed, share)

    def _curve_error(self, speed: np.ndarray, share: np.ndarray) -> float:
        """The mean squared distance of power from the curve; NaN without either."""
        paired = ~np.isnan(share)
        if not (len(self.speeds) and paired.any()):
            return np.nan
        return float(np.mean((np.interp(speed[paired], self.speeds, self.shares) - share[paired]) ** 2))


def learn_winds(panel: Panel, site: int, share: np.ndarray) -> tuple[Wind, ...]:
    """A `Wind` for each of a site's speeds and components; for a run's variable, at its first lead."""
    roles = panel.roles
    first_lead = min((run.lead for run in roles.run_layout), default=0)
    first_leads = [
        name for name, run in zip(roles.runs, roles.run_layout, strict=True) if run.lead == first_lead
    ]
    is_long = len(panel.rows) >= rows_to_show_the_peak(rows_per_day(panel.grid.step))
    winds = []
    for column in (*roles.measured, *roles.ahead, *first_leads):
        values = panel.values[site, :, roles.places([column])[0]]
        kind, seen = quantity(column).kind, values[~np.isnan(values)]
        if len(np.unique(seen[:1000])) < 2 * _CURVE_POINTS:
            continue
        if kind in ("u", "v") or (
            seen.min() >= 0 and (kind == "speed" or (not kind and _drives(values, share)))
        ):
            lightest_storm = _LIGHTEST_STORM if is_long and kind not in ("u", "v") else _LIGHTEST_SURE_STORM
            winds.append(Wind.learn(column, np.abs(values), share, lightest_storm))
    return tuple(winds)


def windiest(farms: list[tuple[Wind, ...]]) -> tuple[Wind, ...]:
    """For each column, the `Wind` of the farm where it blows hardest, so that a windy new farm passes."""
    by_strength = sorted((wind for winds in farms for wind in winds), key=lambda wind: wind.typical)
    return tuple({wind.column: wind for wind in by_strength}.values())


def check_wind_units(
    winds: tuple[Wind, ...], panel: Panel, site: int, share: np.ndarray, is_new: np.ndarray, since: str
) -> None:
    """Refuse new speeds in another unit, and warn where a storm could explain them."""
    rows_in_a_piece = _PIECE_DAYS * (rows_per_day(panel.grid.step) or _ROWS_PER_DAY_UNKNOWN)
    for wind in winds:
        place = panel.roles.places([wind.column])[0]
        speed = np.abs(panel.values[site, :, place])
        times = np.flatnonzero(is_new[:, place] & ~np.isnan(speed))
        if len(times) < SUSTAINED and not (speed[times] > wind.storm).any():
            continue
        for piece in np.array_split(times, max(1, len(times) // rows_in_a_piece)):
            another_unit = wind.is_in_another_unit(speed[piece], share[piece], len(piece) >= rows_in_a_piece)
            if another_unit or wind.is_in_doubt(speed[piece], share[piece]):
                finding = (
                    f"Column {wind.column!r}{describe_site(panel.sites[site])} averages "
                    f"{speed[piece].mean():.3g} from {panel.grid.stamp(panel.first_row + piece[0])}, "
                    f"where {wind.typical:.3g} was typical at {since}."
                )
                remedy = f"in another unit, such as km/h for m/s. Convert it to that of {since}."
                if another_unit:
                    raise ValueError(f"{finding} No weather explains that, so it must be {remedy}")
                warnings.warn(f"{finding} It is taken for a storm, but may be {remedy}", stacklevel=2)


def _drives(values: np.ndarray, share: np.ndarray) -> bool:
    """Whether a column behaves like the wind, and not like power itself, which often rests at zero."""
    paired = ~np.isnan(values + share)
    values, share = values[paired], share[paired]
    if len(values) < _FEWEST_CURVE_ROWS or not (np.ptp(share) and 2 < np.median(values) < 15):
        return False
    return (
        np.quantile(values, 0.1) > 0.2 * np.median(values)
        and np.corrcoef(values, share)[0, 1] > _LIKE_A_SPEED
    )
