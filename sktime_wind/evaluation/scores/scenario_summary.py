"""What a backtest keeps of its scenarios, in place of the paths themselves."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...saving import Versioned
from ..indexes import drop_site_levels, is_at
from .formulas import changes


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

    def _by_target(self, actuals: pd.DataFrame) -> dict[str, np.ndarray]:
        """Each measure at each of a result's targets, flat. A ramp needs both its ends among them."""
        usual = self.by_forecast.reindex(actuals.index.repeat(actuals.shape[1]))
        columns = {name: usual[name].to_numpy() for name in ("usual_rise", "usual_fall")}
        for name in self.by_lead.columns.unique("measure"):
            columns[name] = self.by_lead[name].reindex_like(actuals).to_numpy().ravel()
        change = changes(actuals.to_numpy(), actuals.columns.to_numpy(), self.ramp_window).ravel()
        columns["ramp"] = np.where(np.isnan(change + columns["usual_rise"]), np.nan, columns["ramp"])
        return columns

    def _joint_scores(self, actuals: pd.DataFrame) -> dict[str, float]:
        """The scores of whole paths, over the cutoffs at which a result still has all their targets."""
        n_observed = actuals.count(axis=1).groupby(level=-1).sum()
        scored = self.by_cutoff.reindex(n_observed.index)
        return scored[scored.pop("n_observed") == n_observed].mean().to_dict()

    def _energy_quantiles(self, n_leads: pd.Series) -> pd.DataFrame:
        """The quantiles of energy, for those of a result's forecasts that still have all their leads."""
        is_whole = self.by_forecast["n_leads"].reindex(n_leads.index) == n_leads
        return self.energy.reindex(n_leads.index).where(is_whole, axis=0)

    def _at_site(self, site: Hashable) -> "ScenarioSummary":
        own = is_at(self.by_lead.index, [site])
        names = ("by_lead", "by_forecast", "energy")
        tables = {name: drop_site_levels(getattr(self, name)[own]) for name in names}
        return replace(self, sites=[], total=None, **tables)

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
