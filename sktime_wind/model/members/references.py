"""Two plain forecasts that the networks should never do worse than: climatology, and another's forecast."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...data.panel import Panel
from ...data.ranges import OVERLOAD, held_levels
from ...data.sites import SiteChange
from ...data.timegrid import hours_in
from ...schema import Schema
from ..context import trailing_means
from ..derivation import forecast_from, latest_forecasts
from ..forecast import KNOT_WEIGHTS, LEVELS, Forecast, mean_of
from ..leads import knot_leads
from ..scaling import Scaling, learned_power
from .base import Contributions, Input, Lesson, Member, Query

_PARTS_OF_A_DAY = 8
_FEWEST_DAYS = 120  # that show a climate
_FAR_HOURS = (48, 72)  # climatology's share rises between these leads
_LEVEL_DAYS = 21
_TRUST_IN_THE_LEVEL = 0.6  # about how much of the recent level the other members carry to far leads

_LOADS = np.array([0.0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9])  # that errors are grouped round
_GIVEN_HOURS, _GIVEN_SHARE = (1, 8), 0.6  # the share of another's forecast rises between these leads


@dataclass(frozen=True, eq=False, repr=False)
class Climatology(Member):
    """Each site's quantiles by the time of day. It serves far leads that have no weather forecast."""

    quantiles: np.ndarray  # [site, part of the day, level], as shares of the peak
    n_rows: int  # in which it looks for growth

    schema = Schema("climatology", "quantiles n_rows")

    @classmethod
    def learn(cls, lesson: Lesson) -> Self | None:
        """None unless the history is long, and some leads are far."""
        panel, scope = lesson.panel, lesson.scope
        is_far = scope.horizon * hours_in(scope.step) > _FAR_HOURS[0]
        is_long = panel.n_measured.min() >= _FEWEST_DAYS * 24 / hours_in(scope.step)
        if not (is_far and is_long and lesson.is_tuned and scope.has_horizon) or panel.roles.n_weather:
            return None
        return cls(_by_time_of_day(panel, lesson.scaling), _LEVEL_DAYS * scope.rows_in_a_day)

    def usual_share(self, lesson: Lesson) -> np.ndarray:
        """It is less where the level of the last weeks has lasted, as it does with strong seasons."""
        scope, load = lesson.scope, learned_power(lesson.panel) / lesson.scaling.peak[:, None]
        anomaly = load - np.nanmean(load, 1, keepdims=True)
        level, later = (
            trailing_means(anomaly, [self.n_rows])[:, : -scope.horizon, 0],
            anomaly[:, scope.horizon :],
        )
        persistence = np.nansum(level * later) / (np.sum(level**2, where=~np.isnan(later)) + 1e-12)
        share = np.clip(1 - persistence / _TRUST_IN_THE_LEVEL, 0, 1)
        return np.interp(knot_leads(scope.horizon) * hours_in(scope.step), _FAR_HOURS, (0, share))

    @property
    def memory(self) -> int:
        return self.n_rows + 2

    def outputs(self, query: Query) -> np.ndarray:
        panel, scaling, times, leads, with_quantiles, _ = query
        held = np.fmax(held_levels(learned_power(panel)), 0)
        held[:, :2] = 0
        highest = maximum_filter1d(held, self.n_rows, origin=(self.n_rows - 1) // 2, mode="constant")[
            :, times
        ]
        size = np.maximum(scaling.peak, highest.T / OVERLOAD)[..., None, None]
        parts = _part_of_the_day(panel, panel.first_row + times[:, None] + leads)
        outputs = np.concatenate([mean_of(self.quantiles), self.quantiles], -1)
        return size * outputs[..., : None if with_quantiles else 1][:, parts].swapaxes(0, 1)

    def with_sites(self, change: SiteChange, recent: Panel, scaling: Scaling) -> Self:
        """A newcomer's few rows show no climate, so it takes the fleet's."""
        return replace(self, quantiles=change.apply(self.quantiles, self.quantiles.mean(0)))


@dataclass(frozen=True, eq=False, repr=False)
class GivenForecast(Member):
    """Another's forecast of power, as it is. Its maker may mend a bias that the networks still correct."""

    variable: Hashable
    errors: np.ndarray  # [load of `_LOADS`, level]: quantiles with a mean of zero, as shares of the peak

    schema = Schema("given_forecast", "variable errors")
    kept_of_its_share = 0.75  # since validation rows cannot show such a change

    @classmethod
    def learn(cls, lesson: Lesson) -> Self | None:
        """From the best of the columns that forecast power in its own unit, if there is one."""
        load, found = learned_power(lesson.panel) / lesson.scaling.peak[:, None], {}
        for name, values in latest_forecasts(lesson.panel, lesson.forecasts_of_power).items():
            given = values / lesson.scaling.peak[:, None]
            given, error = (own[~np.isnan(given + load)] for own in (given, load - given))
            if abs(error.sum()) < given.sum() / 2:
                groups = np.abs(given[:, None] - _LOADS).argmin(1)
                errors = _quantiles_by_group(error, groups, len(_LOADS))
                found[np.mean(error**2)] = cls(name, errors - (errors @ KNOT_WEIGHTS)[:, None])
        return found[min(found)] if found else None

    def usual_share(self, lesson: Lesson) -> np.ndarray:
        hours = knot_leads(lesson.scope.horizon) * 24 / lesson.scope.rows_in_a_day
        return np.interp(hours, _GIVEN_HOURS, (0, _GIVEN_SHARE))

    def inputs(self, panel: Panel) -> list[Input]:
        return [("weather", self.variable)]

    def outputs(self, query: Query) -> np.ndarray:
        panel, scaling, times, leads, with_quantiles, _ = query
        given, peak = (
            forecast_from(panel, self.variable, times, leads)[..., None],
            scaling.peak[:, None, None],
        )
        if not with_quantiles:
            return given
        errors = [np.interp(given / peak, _LOADS, level) for level in self.errors.T]
        return given + peak * np.concatenate([0 * given, *errors], -1)

    def contributions(self, query: Query, served: Forecast) -> Contributions:
        reference = np.broadcast_to(query.scaling.centre[:, :1, None], served.outputs[0, ..., :1].shape)
        outputs = np.stack([reference, self.outputs(query)[0, ..., :1]])
        before, after = Forecast(outputs, served.bounds, served.available, served.floor).mean()
        return Contributions(before, (after - before)[..., None])


def _part_of_the_day(panel: Panel, rows: np.ndarray) -> np.ndarray:
    time_of_day = np.nan_to_num(panel.grid.time_of_day(rows.ravel())).reshape(rows.shape)
    return (time_of_day * _PARTS_OF_A_DAY).astype(int)


def _by_time_of_day(panel: Panel, scaling: Scaling) -> np.ndarray:
    parts, loads = _part_of_the_day(panel, panel.rows), learned_power(panel) / scaling.peak[:, None]
    return np.array(
        [
            _quantiles_by_group(load[~np.isnan(load)], parts[~np.isnan(load)], _PARTS_OF_A_DAY)
            for load in loads
        ]
    )


def _quantiles_by_group(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """[group, level]. One with few values takes those of all."""
    each = (values[groups == group] for group in range(n_groups))
    return np.array([np.quantile(own if len(own) > 2 * len(LEVELS) else values, LEVELS) for own in each])
