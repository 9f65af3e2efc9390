"""Scores from the summary of a result's scenarios, on the targets that the result still holds."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..data.timegrid import TimeGrid
from ..market.intervals import hours_in_step
from . import formulas
from .scenario_summary import ScenarioSummary
from .site_index import times_of
from .totals import sum_sites

if TYPE_CHECKING:
    from .result import BacktestResult

_OF_THE_TOTAL = ("n", "pinball", "coverage", "crps", "ramp_skill", "energy_pinball", "energy_coverage")


class PathPoints(NamedTuple):
    """A value for each forecast at each lead, laid out flat."""

    crps: np.ndarray
    ramp: np.ndarray  # 1, -1 or 0; NaN where there is no window to score
    rise: np.ndarray
    fall: np.ndarray
    usual_rise: np.ndarray
    usual_fall: np.ndarray

    @classmethod
    def of(cls, result: "BacktestResult") -> "PathPoints":
        """Those of a result that has scenarios."""
        summary, observed = summary_of(result), result.actuals.notna().to_numpy()
        crps, ramp, rise, fall = (measure(result, name) for name in ("crps", "ramp", "rise", "fall"))
        usual = summary.by_forecast.reindex(result.forecasts.index)
        usual_rise, usual_fall = (
            np.broadcast_to(usual[[name]], observed.shape) for name in ("usual_rise", "usual_fall")
        )
        starts, ends = formulas.ramp_windows(result.forecasts.columns.to_numpy(), summary.ramp_window)
        is_window = np.zeros(observed.shape, bool)
        is_window[:, ends] = observed[:, starts] & observed[:, ends]
        ramp = np.where(is_window & ~np.isnan(usual_rise), ramp, np.nan)
        return cls(*(values.ravel() for values in (crps, ramp, rise, fall, usual_rise, usual_fall)))

    def scores(self, points: np.ndarray) -> dict[str, float]:
        """The CRPS and the Brier scores of these observed points."""
        windows = points[~np.isnan(self.ramp[points])]
        _, ramp, rise, fall, usual_rise, usual_fall = (values[windows] for values in self)
        error, usual_error = rise + fall - (ramp != 0), usual_rise + usual_fall - (ramp != 0)
        return {
            "crps": formulas.mean(self.crps[points]),
            "ramp_brier": formulas.mse(error),
            "ramp_brier_climatology": formulas.mse(usual_error),
            "ramp_skill": formulas.skill(error, usual_error),
            "rise_skill": formulas.skill(rise - (ramp > 0), usual_rise - (ramp > 0)),
            "fall_skill": formulas.skill(fall - (ramp < 0), usual_fall - (ramp < 0)),
        }


def summary_of(result: "BacktestResult") -> ScenarioSummary:
    """Refuses a result with no scenarios."""
    if result.scenarios is None:
        raise ValueError("This result has no scenarios. Pass n_scenarios= to backtest.")
    return result.scenarios


def measure(result: "BacktestResult", name: str) -> np.ndarray:
    """One of the summary's measures, shaped like `forecasts`."""
    return summary_of(result).by_lead[name].reindex_like(result.forecasts).to_numpy()


def horizon_energy(result: "BacktestResult") -> pd.DataFrame:
    """The energy over each forecast's leads: what came, the mean, and any quantiles."""
    hours, n_leads = hours_in_step(TimeGrid.infer(times_of(result.y.index))), result.forecasts.count(axis=1)
    actual = result.actuals.sum(axis=1).where(result.actuals.count(axis=1) == n_leads)
    table = hours * pd.DataFrame({"actual": actual, "forecast": result.forecasts.sum(axis=1)})
    if (summary := result.scenarios) is not None:
        quantiles = summary.energy.reindex(table.index)
        quantiles.loc[summary.by_forecast["n_leads"].reindex(table.index) != n_leads] = np.nan
        table = pd.concat([table, quantiles], axis=1)
    return table[n_leads > 0]


def all_scores(result: "BacktestResult") -> dict[str, float]:
    """Every score of the scenarios, pooled, with those of a fleet's total."""
    observed = np.flatnonzero(result.actuals.notna().to_numpy())
    scores = PathPoints.of(result).scores(observed) | _joint_scores(result) | _energy_scores(result)
    if not result.sites:
        return scores
    total, of_total = sum_sites(result), {}
    if total.scenarios is not None and len(total.forecasts):
        of_total = total.scores().to_dict("records")[0] | _energy_scores(total)
    return scores | {f"total_{name}": of_total.get(name, np.nan) for name in _OF_THE_TOTAL}


def _joint_scores(result: "BacktestResult") -> dict[str, float]:
    n_observed = result.actuals.count(axis=1).groupby(level=-1).sum()
    scored = summary_of(result).by_cutoff.reindex(n_observed.index)
    # A score of whole paths does not hold for some of their leads or sites.
    whole = scored[scored["n_observed"] == n_observed]
    return {name: whole[name].mean() for name in ("energy_score", "variogram_score")}


def _energy_scores(result: "BacktestResult") -> dict[str, float]:
    table = horizon_energy(result).dropna()
    actual, quantiles = table["actual"].to_numpy(), table[result.alpha].to_numpy()
    return {
        "energy_n": len(table),
        "energy_pinball": formulas.pinball(actual, quantiles, np.array(result.alpha)),
        "energy_coverage": formulas.coverage(actual, quantiles) if len(result.alpha) > 1 else np.nan,
    }
