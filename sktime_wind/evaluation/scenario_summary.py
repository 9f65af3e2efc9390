"""What a backtest keeps of its scenarios, in place of the paths themselves."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import pandas as pd

from ..saving import Versioned
from .site_index import is_at


@dataclass(repr=False, eq=False)
class ScenarioSummary(Versioned):
    """What `backtest` read from each forecast's paths. Its result's methods turn these tables into scores.

    The tables keep every cutoff and lead of the backtest, whatever its result is later cut to.

    Attributes
    ----------
    n_scenarios : int
    ramp_threshold, ramp_window : float and int
    by_lead : pd.DataFrame
        Columns are (measure, lead): "crps"; "rank_from" and "rank_to", the actual's place among the paths;
        "rise" and "fall", the probability of each in the window that ends there; and "ramp", which
        is 1, -1 or 0 for what happened.
    by_forecast : pd.DataFrame
        n_leads, and usual_rise and usual_fall, the site's shares of such windows in the training rows.
    energy : pd.DataFrame
        Quantiles of the energy over those leads.
    by_cutoff : pd.DataFrame
        energy_score and variogram_score, and n_observed, the count of targets behind them.
    sites : list
        Those of a fleet, which `total` sums.
    total : ScenarioSummary or None
        The same of a fleet's total.
    quantiles : pd.DataFrame or None
        Those of power, in the summary of a total.
    """

    n_scenarios: int
    ramp_threshold: float
    ramp_window: int
    by_lead: pd.DataFrame
    by_forecast: pd.DataFrame
    energy: pd.DataFrame
    by_cutoff: pd.DataFrame
    sites: list[Hashable]
    total: "ScenarioSummary | None" = None
    quantiles: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"ScenarioSummary({self.n_scenarios:,} paths for each of {len(self.by_forecast):,} forecasts)"

    def _at_site(self, site: Hashable) -> "ScenarioSummary":
        own, levels = is_at(self.by_lead.index, [site]), list(range(self.by_lead.index.nlevels - 1))
        by_lead, energy = (table[own].droplevel(levels) for table in (self.by_lead, self.energy))
        by_forecast = self.by_forecast[own].droplevel(levels)
        return replace(self, by_lead=by_lead, by_forecast=by_forecast, energy=energy, sites=[], total=None)

    def _shared_with(self, other: "ScenarioSummary") -> "ScenarioSummary":
        """Without the scores of whole paths that the other took over more targets, or fewer."""
        if (self.ramp_threshold, self.ramp_window) != (other.ramp_threshold, other.ramp_window):
            raise ValueError(
                "These backtests define a ramp differently. Give them one ramp_threshold and ramp_window."
            )

        def agreed(own: pd.DataFrame, theirs: pd.DataFrame, count: str) -> pd.DataFrame:
            return own.assign(**{count: own[count].where(own[count] == theirs[count].reindex(own.index))})

        return replace(
            self,
            by_forecast=agreed(self.by_forecast, other.by_forecast, "n_leads"),
            by_cutoff=agreed(self.by_cutoff, other.by_cutoff, "n_observed"),
            total=self.total._shared_with(other.total) if self.total and other.total else self.total,
        )
