"""The report's second part: the finer scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...market.intervals import has_fixed_length, hours_in_step
from .. import plots
from ..comparison import PERSISTENCE, align_results, compare
from ..indexes import plain_name, times_of
from ..scores.table import RAMP_COLUMNS
from . import markup
from .contents import Contents, total_costs
from .markup import axes, heading, image, paragraph, with_unit

# Each score's heading and format. Without a format, its decimals suit its size.
_COLUMNS = {
    "n": ("Scored", "{:,.0f}"),
    "rmse": ("RMSE", None),
    "mae": ("MAE", None),
    "bias": ("Bias", None),
    "nrmse": ("NRMSE", "{:.1%}"),
    "nmae": ("NMAE", "{:.1%}"),
    "skill": ("Skill", "{:.1%}"),
    "dm_pvalue": ("p-value", None),
    "skipped": ("Skipped", "{:,.0f}"),
    "pinball": ("Pinball loss", None),
    "coverage": ("Coverage", "{:.1%}"),
    "crps": ("CRPS", None),
    "energy_score": ("Energy score", None),
    "variogram_score": ("Variogram score", None),
    "energy_n": ("Horizons scored", "{:,.0f}"),
    "energy_pinball": ("Energy: pinball loss", None),
    "energy_coverage": ("Energy: coverage", "{:.1%}"),
    "ramp_brier": ("Brier score", "{:.4f}"),
    "ramp_brier_climatology": ("Climatology's", "{:.4f}"),
    "ramp_skill": ("Ramp skill", "{:.1%}"),
    "rise_skill": ("Of rises", "{:.1%}"),
    "fall_skill": ("Of falls", "{:.1%}"),
}
_MAIN_SCORES = ["n", "rmse", "mae", "bias", "nrmse", "nmae", "skill", "dm_pvalue", "skipped"]
_IN_POWERS_UNIT = ("rmse", "mae", "bias", "pinball", "crps")
_OF_ENERGY = ["energy_n", "energy_pinball", "energy_coverage"]
_MEANINGS = {
    PERSISTENCE: "Persistence repeats the last reading.",
    "climatology": "Climatology is the mean so far at that time of day.",
    "power curve": "The power curve reads one forecast wind speed.",
}


class Details:
    """Each section is given as pieces of HTML."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.results = contents, contents.results
        self.scores = compare(self.results, reference=contents.reference)
        self.step = hours_in_step(contents.grid)
        self.time_unit = "hours" if has_fixed_length(contents.grid) else "steps"

    def sections(self) -> Iterator[str]:
        """Those that the results have something for."""
        yield from self._scores()
        if alpha := max(result.alpha for result in self.results.values()):
            yield from self._calibration(alpha)
        if any(result.scenarios for result in self.results.values()):
            yield from self._scenarios()
            yield from self._portfolio()
        if self.contents.subject.sites:
            yield from self._sites()

    def _scores(self) -> Iterator[str]:
        result = self.contents.subject
        at_sites = f" at each of {len(result.sites):,} sites" if result.sites else ""
        ahead = self.step * result.forecasts.columns
        yield heading("Scores")
        yield paragraph(
            f"{len(times_of(result.forecasts.index)):,} forecasts{at_sites}, for {ahead.min():.4g} to "
            f"{ahead.max():.4g} {self.time_unit} ahead. Every row of a table is scored on the same targets."
        )
        yield self._table(self.scores, _MAIN_SCORES)
        yield paragraph(
            "An error with an N is a share of capacity. A positive bias is an over-forecast. Skill is the "
            f"share of the squared error of “{plain_name(self.contents.reference)}” that is removed. A "
            "p-value below 0.05 says that the difference from it is unlikely to be chance (Diebold-Mariano). "
            + " ".join(text for name, text in _MEANINGS.items() if name in self.results)
        )
        ax: Any = plots.plot_error_by_lead(self.results, ax=axes(8, 3.8))
        for line in ax.lines:
            line.set_xdata(self.step * np.asarray(line.get_xdata()))
        ax.relim()
        ax.autoscale()
        ax.get_legend().set(loc="upper left", bbox_to_anchor=(1.01, 1))
        yield heading("Error by lead")
        yield image("RMSE at each lead", ax, xlabel=f"{self.time_unit} ahead", ylabel=self._heading("rmse"))
        if self.contents.has_dates:
            yield heading(f"{self._heading('rmse')} by month")
            yield self._table_of_each("month", "rmse")

    def _calibration(self, alpha: list[float]) -> Iterator[str]:
        yield heading("Calibration")
        if len(alpha) > 1:
            yield paragraph(
                f"Coverage is the share of actuals between the {100 * alpha[0]:g}% and {100 * alpha[-1]:g}% "
                f"quantiles, and should be {100 * (alpha[-1] - alpha[0]):.4g}%."
            )
        yield self._table(self.scores.dropna(subset="pinball"), ["pinball", "coverage"])
        ax = plots.plot_reliability(self.results, ax=axes(5.2, 4.6))
        yield image("The share of actuals below each quantile", ax)
        if len(alpha) > 1 and self.contents.has_dates:
            yield heading("Coverage by month", 3)
            yield self._table_of_each("month", "coverage")

    def _scenarios(self) -> Iterator[str]:
        summaries = {name: each.scenarios for name, each in self.results.items() if each.scenarios}
        summary = next(iter(summaries.values()))
        table = self.scores[[name in summaries for name in self.scores.index]]
        yield heading("Scenarios")
        yield self._table(table, ["crps", "energy_score", "variogram_score", *_OF_ENERGY])
        yield paragraph(
            "CRPS judges each target alone, and the energy and variogram scores whole paths; lower is "
            "better. Energy is the sum over one forecast's leads, and is scored where all were observed."
        )
        ax = plots.plot_rank_histogram(self.results, ax=axes(7, 3.4))
        yield image("Where the actuals fell among the paths", ax)
        if table["ramp_brier"].notna().any():
            yield heading("Ramps", 3)
            yield self._table(table, RAMP_COLUMNS)
            yield paragraph(
                f"A ramp is a rise or fall of {100 * summary.ramp_threshold:g}% of capacity over "
                f"{self.step * summary.ramp_window:.4g} {self.time_unit}. Climatology is how often "
                "each site had one in the training rows, and skill is the share of its Brier score removed."
            )

    def _portfolio(self) -> Iterator[str]:
        if not self.contents.subject.sites:
            return
        totals = {name: result._sum_sites() for name, result in self.results.items() if name != PERSISTENCE}
        if not all(total.actuals.notna().any(axis=None) for total in totals.values()):
            return
        totals = align_results(totals)
        table = compare(totals)
        yield heading("The portfolio")
        yield paragraph(
            "The sum of the sites, whose errors net out. It is scored where every site was forecast and "
            "observed, and its quantiles are those of the summed paths."
        )
        yield self._table(table, ["n", "rmse", "nrmse", "pinball", "coverage", "crps", "ramp_skill"])
        if drawn := {name: total for name, total in totals.items() if total.scenarios}:
            yield self._table(table[[name in drawn for name in table.index]], _OF_ENERGY)
            ax = plots.plot_rank_histogram(drawn, ax=axes(7, 3.4))
            yield image("Where the total fell among its paths", ax)
        if prices := self.contents.prices:
            costs = total_costs({name: total.costs(prices) for name, total in totals.items()})
            yield paragraph("The cost of imbalance if the sites are settled as one:")
            yield markup.table({with_unit("Total", self.contents.currency): markup.numbers(costs)})

    def _sites(self) -> Iterator[str]:
        score = "rmse" if self.contents.subject.capacity is None else "nrmse"
        height = min(2 + 0.22 * len(self.contents.subject.sites), 11)
        yield heading(f"{self._heading(score)} by site")
        yield self._table_of_each("site", score)
        ax = plots.plot_error_by_site(self.results, score, ax=axes(8, height))
        yield image("The error at each site", ax, xlabel=self._heading(score))

    def _heading(self, score: str) -> str:
        return with_unit(_COLUMNS[score][0], self.contents.unit if score in _IN_POWERS_UNIT else "")

    def _table(self, table: pd.DataFrame, scores: list[str]) -> str:
        """Those of these scores that the table has."""
        return markup.table({self._heading(name): _cells(table[name]) for name in scores if name in table})

    def _table_of_each(self, by: str, score: str) -> str:
        """One score, with a column for each result that has it."""
        tables = {name: result.scores(by).query("n > 0") for name, result in self.results.items()}
        return markup.table({name: _cells(table[score]) for name, table in tables.items() if score in table})


def _cells(score: pd.Series) -> pd.Series:
    if score.name == "dm_pvalue":
        return markup.p_values(score)
    return markup.numbers(score, _COLUMNS[score.name][1])
