"""How wide a forecast's quantiles are, and the past errors that its scenarios are drawn from."""

from dataclasses import dataclass, replace
from itertools import count
from math import gcd, sqrt
from typing import NamedTuple, Self

import numpy as np

from ..data.sites import SiteChange
from ..schema import Part, Schema
from .forecast import Forecast
from .leads import knot_leads, knot_shares
from .scope import Scope

_COVERAGE = 0.8
_NARROWEST, _WIDEST = np.log(0.5), np.log(2.5)
# Independent errors that weigh as much as the networks' own width, and then as the common one.
_PRIOR_ERRORS, _PRIOR_ERRORS_OF_A_PART = 15, 60
_PACE = 0.12  # the logarithm of the stretch moves by this much a day, times the misses' excess
_PACE_OF_A_PART = 0.04  # and that of a lead or a site, beside the others
_LARGEST_STEP = 5.0  # in days
MOST_PROBES = 500
_FEWEST_PROBES = 50
_MOST_PROBED_WINDOWS, _MOST_SCORES = 40_000, 20_000_000
_PROBES_IN_A_DAY, _PROBES_IN_A_HORIZON = 12, 8


@dataclass(frozen=True)
class ProbeSchedule(Part):
    """Probes: forecasts from every `stride`-th row, each scored once `delay` more rows have come.

    They lie at fixed rows, so what is learned from them does not depend on how the rows were chunked.
    """

    anchor: int  # the last training row; earlier probes were learned by heart, and change no width
    stride: int
    delay: int
    n_kept: int
    days: float  # from one probe to the next

    schema = Schema("probe_schedule", "anchor stride delay n_kept days")

    @classmethod
    def of(cls, scope: Scope, anchor: int, delay: int, draws_scenarios: bool = True) -> Self:
        """As many probes as the fleet's size allows. Widths alone need few, and none to be kept."""
        n_sites, horizon, day = scope.n_sites, scope.horizon, scope.rows_in_a_day
        affordable = min(_MOST_PROBED_WINDOWS // n_sites, _MOST_SCORES // (n_sites * horizon))
        n_kept = int(np.clip(affordable, _FEWEST_PROBES, MOST_PROBES))
        stride = horizon  # end to end, so that they can be joined for a longer forecast
        if scope.has_horizon:
            least = max(day / _PROBES_IN_A_DAY, horizon / _PROBES_IN_A_HORIZON) * MOST_PROBES / n_kept
            least = least if draws_scenarios else max(least, day / 2)
            # One that shared a factor with the day would never meet some hours.
            stride = next(rows for rows in count(int(np.ceil(least))) if gcd(rows, day) == 1)
        return cls(
            anchor, stride, delay, n_kept if draws_scenarios else scope.week // stride + 2, stride / day
        )

    def due(self, first: int, last: int) -> np.ndarray:
        """The probes that can first be scored at one of the rows from `first` to `last`."""
        earliest = first - self.delay
        return np.arange(
            earliest + (self.anchor - earliest) % self.stride, last + 1 - self.delay, self.stride
        )


@dataclass(frozen=True)
class Mixing(Part):
    """How scenarios are made of the probes' errors."""

    n_blanks: int = 12  # probes with no errors, which are made up: a short history then leans on the priors
    blend: float = 0.25  # of a second probe, so that no two paths are the same
    least_complete: float = 0.6  # a probe is passed over with under this share of the fullest one's targets
    # Errors go together most when they are large, which ranks do not show. Validation rows asked for these.
    wider_total: float = 1.1
    wider_energy: float = 1.04
    prior_probes: int = 10
    prior_persistence: float = 0.85  # the correlation of errors at adjacent leads
    prior_site_correlation: float = 0.3  # and at two sites

    schema = Schema(
        "mixing",
        "n_blanks blend least_complete wider_total wider_energy prior_probes prior_persistence "
        "prior_site_correlation",
    )


class HeldOut(NamedTuple):
    """For each target among the validation rows, the stretch that would have covered it."""

    stretch: np.ndarray
    sites: np.ndarray
    leads: np.ndarray
    n_independent: float


@dataclass(frozen=True, eq=False)
class Calibration(Part):
    """Quantiles are stretched about their median, by a factor for the lead times one for the site.

    Validation sets the factors. Each probe then widens them if more than a fifth of its targets fell
    outside the 80% interval, and narrows them if fewer did.
    """

    by_lead: np.ndarray  # [1 + probe, knot]: logarithms, at fit and then after each probe
    by_site: np.ndarray  # [1 + probe, site]
    probes: np.ndarray  # [probe]: rows
    scores: np.ndarray  # [probe, site, lead]: `Forecast.normal_scores` of what happened
    schedule: ProbeSchedule
    centring_rounds: int = 2
    mixing: Mixing = Mixing()

    schema = Schema("calibration", "by_lead by_site probes scores schedule centring_rounds mixing")

    @classmethod
    def learn(cls, held_out: HeldOut | None, scope: Scope, schedule: ProbeSchedule) -> Self:
        """The factors with which 80% intervals cover 80%, trusted as far as the sample allows."""
        by_lead, by_site = np.zeros(len(knot_leads(scope.horizon))), np.zeros(scope.n_sites)
        no_scores = np.zeros((0, scope.n_sites, scope.horizon), np.float16)
        blank = cls(by_lead[None], by_site[None], np.zeros(0, int), no_scores, schedule)
        if held_out is None or not len(held_out.stretch):
            return blank
        needed = np.log(held_out.stretch.clip(np.exp(_NARROWEST), np.exp(_WIDEST)))

        def trusted(values: np.ndarray, weights: np.ndarray, n_independent: float, prior: float) -> float:
            if not weights.any():
                return 0.0
            found = np.quantile(values, _COVERAGE, weights=weights, method="inverted_cdf")
            return found * n_independent / (n_independent + prior)

        common = trusted(needed, np.ones(len(needed)), held_out.n_independent, _PRIOR_ERRORS)
        needed = needed - np.quantile(needed, _COVERAGE)
        if scope.has_horizon:
            shares = knot_shares(held_out.leads, scope.horizon)
            by_lead[:] = [
                trusted(needed, own, held_out.n_independent, _PRIOR_ERRORS_OF_A_PART) for own in shares
            ]
            needed = needed - by_lead @ shares
        for site in np.unique(held_out.sites) if scope.n_sites > 1 else ():
            own = needed[held_out.sites == site]
            n_independent = held_out.n_independent * len(own) / len(needed)
            by_site[site] = trusted(own, np.ones(len(own)), n_independent, _PRIOR_ERRORS_OF_A_PART)
        return replace(blank, by_lead=common + by_lead[None], by_site=by_site[None])

    @property
    def horizon(self) -> int:
        """The last lead of a probe."""
        return self.scores.shape[-1]

    def n_scored(self, cutoffs: np.ndarray | int) -> np.ndarray:
        """How many of the probes had been scored at these rows."""
        return np.searchsorted(self.probes + self.schedule.delay, cutoffs, side="right")

    def apply(self, forecast: Forecast, cutoffs: np.ndarray, leads: np.ndarray) -> Forecast:
        """The forecast with the widths that were in force at each cutoff."""
        states = self.n_scored(cutoffs)
        by_lead = self.by_lead[states] @ knot_shares(leads, self.horizon)
        stretch = np.exp(by_lead[:, None, :, None] + self.by_site[states][..., None, None])
        return replace(forecast, stretch=stretch, centring_rounds=self.centring_rounds)

    def before(self, row: int) -> Self:
        """As it was before this row came."""
        return self._keeping(np.arange(int(self.n_scored(row - 1))))

    def trimmed(self) -> Self:
        """Without the probes that are too old to draw scenarios from."""
        return self._keeping(np.arange(len(self.probes))[-self.schedule.n_kept :])

    def update(self, probes: np.ndarray, forecast: Forecast, power: np.ndarray, by_lead: bool) -> Self:
        """With further probes: their uncalibrated forecast, and what happened [probe, site, lead].

        Without `by_lead`, all leads are alike, and their factors move together.
        """
        shares = knot_shares(np.arange(1, self.horizon + 1), self.horizon)
        with np.errstate(divide="ignore"):
            needed = np.log(forecast.stretch_to_cover(power))
        is_scored = ~np.isnan(needed).all((1, 2))
        states = [(self.by_lead[-1], self.by_site[-1])]
        for probe, own in zip(probes[is_scored], needed[is_scored], strict=True):
            days = min(self.schedule.days, _LARGEST_STEP) * (probe >= self.schedule.anchor)
            states.append(_follow(*states[-1], own, shares, days, by_lead))
        leads, sites = (np.array(part)[1:] for part in zip(*states, strict=True))
        return replace(
            self,
            by_lead=np.concatenate([self.by_lead, leads]),
            by_site=np.concatenate([self.by_site, sites]),
            probes=np.concatenate([self.probes, probes[is_scored]]),
            scores=np.concatenate([self.scores, forecast.normal_scores(power)[is_scored].astype(np.float16)]),
        )

    def with_sites(self, change: SiteChange) -> Self:
        """A new site has the fleet's widths, and no errors yet."""
        by_site, scores = change.apply(self.by_site, 0, axis=1), change.apply(self.scores, np.nan, axis=1)
        return replace(self, by_site=by_site, scores=scores)

    def _keeping(self, places: np.ndarray) -> Self:
        if len(places) == len(self.probes):
            return self
        states = np.r_[0, places + 1]
        return replace(
            self,
            by_lead=self.by_lead[states],
            by_site=self.by_site[states],
            probes=self.probes[places],
            scores=self.scores[places],
        )


def _follow(
    by_lead: np.ndarray,
    by_site: np.ndarray,
    needed: np.ndarray,
    shares: np.ndarray,
    days: float,
    leads_differ: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of the factors after one probe, whose targets [site, lead] needed these."""
    measured = ~np.isnan(needed)
    misses = needed > by_lead @ shares + by_site[:, None]
    n_measured, (n_sites, n_leads) = np.count_nonzero(measured), needed.shape
    miss_rate = np.count_nonzero(misses) / n_measured
    excess = (misses - miss_rate) * measured
    # One lead, or one site of many, is too little to move them all by a whole step.
    change = _PACE * (miss_rate - (1 - _COVERAGE)) * sqrt(n_measured / needed.size)
    if leads_differ:
        change = change + _PACE_OF_A_PART / n_sites * (shares @ excess.sum(0)) / shares.sum(1)
    by_site = by_site + days * _PACE_OF_A_PART / n_leads * excess.sum(1)
    return (by_lead + days * change).clip(_NARROWEST, _WIDEST), by_site.clip(_NARROWEST, _WIDEST)
