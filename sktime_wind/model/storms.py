"""Storms beyond a model's experience, in which turbines may shut down."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from ..data.panel import Panel
from ..data.sites import SiteChange
from ..data.timegrid import rows_in_an_hour
from ..schema import Part, Schema
from .derivation import TELLING, Derivation, correlation_by_site, forecast_from, latest_forecasts
from .expectation import INDEX
from .scaling import idle_for, learned_power

# A usual farm's power curve, which tells a forecast's speeds in m/s at the hub, whatever its height or unit.
_USUAL_LOADS, _USUAL_SPEEDS = (0.0, 0.05, 0.2, 0.5), (3.0, 4.7, 6.7, 9.0)
_RATIOS = np.geomspace(0.5, 3, 80)  # of a forecast speed to the presumed cut-out
_PRIOR_SPREAD = 0.1  # of the true cut-out's logarithm, whose prior has heavy tails
_BLUR = 0.06  # of the speed's logarithm: forecasts err, and a farm's turbines stop one by one
_OTHER_STOPS = 0.1  # the chance that a windy row is stopped, or runs, whatever the cut-out
_WINDY_SHARE = 0.1  # of the rows
_STOPPED = 0.4  # times the usual power of windy rows
_INDEPENDENT_HOURS = 3
_LEAST_CHANCE, _GREATEST_CHANCE = 0.007, 0.9


@dataclass(frozen=True, eq=False)
class Storms(Part):
    """The chance of a shutdown at each forecast speed. The quantiles below that chance fall to zero."""

    variable: Hashable  # the speed that is read
    cut_out: float  # in m/s at the hub
    speeds: np.ndarray  # [site, k], of the variable
    chances: np.ndarray  # like them

    schema = Schema("storms", "variable cut_out speeds chances")

    @classmethod
    def learn(cls, panel: Panel, peaks: np.ndarray, cut_out: float) -> Self | None:
        """From the forecast speed that goes best with power; None if there is none."""
        derivation, power, forecasts = Derivation.learn(panel), learned_power(panel), latest_forecasts(panel)
        likeness = {
            name: correlation_by_site(forecasts[name], power)
            for name in (derivation.of_kind("speed") if derivation else ())
            if name in forecasts.keys() - {INDEX} and not (forecasts[name] < 0).any()  # as if standardised
        }
        if max(likeness.values(), default=0) <= TELLING:
            return None
        name = max(likeness, key=likeness.__getitem__)
        return cls(name, cut_out, *_by_site(panel, peaks, name, cut_out))

    def with_sites(self, change: SiteChange, newcomers: Panel | None, peaks: np.ndarray) -> Self:
        """Once sites have joined or left. `peaks` are those of the newcomers."""
        speeds, chances = _by_site(newcomers, peaks, self.variable, self.cut_out) if newcomers else (0, 0)
        return replace(
            self, speeds=change.apply(self.speeds, speeds), chances=change.apply(self.chances, chances)
        )

    def chance(self, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray) -> np.ndarray | None:
        """Of a shutdown, [cutoff, site, lead], or None if there is none to speak of."""
        speed = forecast_from(panel, self.variable, cutoffs - panel.first_row, leads).swapaxes(0, 1)
        chance = np.stack(list(map(np.interp, speed, self.speeds, self.chances)), 1)
        is_notable = chance > _LEAST_CHANCE
        return np.where(is_notable, chance, 0) if is_notable.any() else None


def _by_site(
    panel: Panel, peaks: np.ndarray, name: Hashable, cut_out: float
) -> tuple[np.ndarray, np.ndarray]:
    """The last two fields of `Storms`."""
    power, hour = learned_power(panel), rows_in_an_hour(panel.grid.step)
    loads = np.where(idle_for(power, peaks, 24 * hour), np.nan, power / peaks[:, None])
    speeds, chances = np.tile(_RATIOS, (len(peaks), 1)), np.zeros((len(peaks), len(_RATIOS)))
    for site, pair in enumerate(np.stack([latest_forecasts(panel, [name])[name], loads], 1)):
        speed, load = pair[:, (pair[0] > 0) & ~np.isnan(pair[1])]
        if len(speed):
            level = min(np.mean(load < _USUAL_LOADS[-1]), 1 - _WINDY_SHARE)
            unit = np.quantile(speed, level) / np.interp(
                np.quantile(load, level), _USUAL_LOADS, _USUAL_SPEEDS
            )
            speeds[site], chances[site] = (
                unit * cut_out * _RATIOS,
                _chances(speed / (unit * cut_out), load, hour),
            )
    return speeds, chances


def _chances(ratios: np.ndarray, load: np.ndarray, hour: int) -> np.ndarray:
    """At each of `_RATIOS`, averaged over the cut-outs that one site's windiest rows leave likely."""
    is_windy = ratios >= np.quantile(ratios, 1 - _WINDY_SHARE)
    is_stopped = load[is_windy, None] < _STOPPED * np.median(load[is_windy])
    stops = _OTHER_STOPS + (1 - 2 * _OTHER_STOPS) * _stops(ratios[is_windy])
    evidence = np.log(np.where(is_stopped, stops, 1 - stops)).sum(0) / (_INDEPENDENT_HOURS * hour)
    evidence -= 2.5 * np.log1p((np.log(_RATIOS) / _PRIOR_SPREAD) ** 2 / 4)  # Student's t, as the prior
    posterior = np.exp(evidence - evidence.max())
    chances = _stops(_RATIOS) @ posterior / posterior.sum()
    return np.r_[0, chances[1:].clip(max=_GREATEST_CHANCE)]


def _stops(ratios: np.ndarray) -> np.ndarray:
    """The chance of a shutdown, [speed, cut-out among `_RATIOS`]."""
    return expit(np.log(ratios[:, None] / _RATIOS) / _BLUR)
