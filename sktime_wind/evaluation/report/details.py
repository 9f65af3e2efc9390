"""The report's second part: the finer scores."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...data.timegrid import TimeGrid
from ...market.intervals import hours_in_step
from ...market.prices import Prices
from .. import plots
from ..comparison import PERSISTENCE, Results, align_results, compare
from ..indexes import plain_name, times_of
from ..scores.table import RAMP_COLUMNS
from . import markup
from .markup import Units, heading, image, paragraph, with_unit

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
_IN_POWERS_UNIT = ("rmse", "mae", "bias", "pinball", "crps")
_OF_ENERGY = ["energy_n", "energy_pinball", "energy_coverage"]
_MEANINGS = {
    PERSISTENCE: "Persistence repeats the last reading.",
    "climatology": "Climatology is the mean so far at that time of day.",
    "power curve": "The power curve reads one forecast wind speed.",
}


@dataclass(frozen=True, eq=False)
class Details:
    """`scores` is the results' table from `compare`."""

    results: Results
    scores: pd.DataFrame
    reference: Hashable
    prices: Prices | None
    units: Units

    def parts(self) -> Iterator[str]:
        """As HTML."""
        for section in (
            self._scores,
            self._by_time,
            self._calibration,
            self._scenarios,
            self._portfolio,
            self._sites,
        ):
            yield from section()

    @property
    def _has_dates(self) -> bool:
        return isinstance(times_of(self.results[PERSISTENCE].y.index), pd.DatetimeIndex | pd.PeriodIndex)

    def _time_ahead(self, n_steps: float) -> float:
        """In hours, or without dates in steps."""
        return n_steps * hours_in_step(TimeGrid.infer(self.results[PERSISTENCE].y.index))

    @property
    def _time_unit(self) -> str:
        step = TimeGrid.infer(self.results[PERSISTENCE].y.index).step
        return "hours" if isinstance(step, pd.offsets.Tick | pd.offsets.Day) else "steps"

    def _scores(self) -> Iterator[str]:
        result = self.results[PERSISTENCE]
        leads, at_sites = (
            result.forecasts.columns,
            f" at each of {len(result.sites):,} sites" * bool(result.sites),
        )
        yield heading("Scores")
        first, last = (self._time_ahead(lead) for lead in (leads.min(), leads.max()))
        yield paragraph(
            f"{len(times_of(result.forecasts.index)):,} forecasts{at_sites}, for {first:.4g} to {last:.4g} "
            f"{self._time_unit} ahead. Every row of a table is scored on the same targets."
        )
        yield self._table(
            self.scores, ["n", "rmse", "mae", "bias", "nrmse", "nmae", "skill", "dm_pvalue", "skipped"]
        )
        yield paragraph(
            "An error with an N is a share of capacity. A positive bias is an over-forecast. Skill is the "
            f"share of the squared error of “{plain_name(self.reference)}” that is removed. A p-value below "
            "0.05 says that the difference from it is unlikely to be chance (Diebold-Mariano). "
            + " ".join(text for name, text in _MEANINGS.items() if name in self.results)
        )

    def _by_time(self) -> Iterator[str]:
        def plot(ax: Any) -> None:
            hours = self._time_ahead(1)
            for line in plots.plot_error_by_lead(self.results, ax=ax).lines:
                line.set_xdata(hours * np.asarray(line.get_xdata()))
            ax.relim()
            ax.autoscale()
            ax.get_legend().set(loc="upper left", bbox_to_anchor=(1.01, 1))

        labels = {"xlabel": f"{self._time_unit} ahead", "ylabel": self._heading("rmse")}
        yield heading("Error by lead")
        yield image("RMSE at each lead", (8, 3.8), plot, **labels)
        if self._has_dates:
            yield heading(f"{self._heading('rmse')} by month")
            yield self._table_of_each("month", "rmse")

    def _calibration(self) -> Iterator[str]:
        results, table = self.results, self.scores
        if not (alpha := max(result.alpha for result in results.values())):
            return
        yield heading("Calibration")
        if len(alpha) > 1:
            yield paragraph(
                f"Coverage is the share of actuals between the {100 * alpha[0]:g}% and {100 * alpha[-1]:g}% "
                f"quantiles, and should be {100 * (alpha[-1] - alpha[0]):.4g}%."
            )
        yield self._table(table.dropna(subset="pinball"), ["pinball", "coverage"])
        yield image("The share of actuals below each quantile", (5.2, 4.6), plots.plot_reliability, results)
        if len(alpha) > 1 and self._has_dates:
            yield heading("Coverage by month", 3)
            yield self._table_of_each("month", "coverage")

    def _scenarios(self) -> Iterator[str]:
        results, table = self.results, self.scores
        if not (summaries := {name: each.scenarios for name, each in results.items() if each.scenarios}):
            return
        summary, table = next(iter(summaries.values())), table[[name in summaries for name in table.index]]
        yield heading("Scenarios")
        yield self._table(table, ["crps", "energy_score", "variogram_score", *_OF_ENERGY])
        yield paragraph(
            "CRPS judges each target alone, and the energy and variogram scores whole paths; lower is "
            "better. Energy is the sum over one forecast's leads, and is scored where all were observed."
        )
        yield image("Where the actuals fell among the paths", (7, 3.4), plots.plot_rank_histogram, results)
        if table["ramp_brier"].notna().any():
            yield heading("Ramps", 3)
            yield self._table(table, RAMP_COLUMNS)
            yield paragraph(
                f"A ramp is a rise or fall of {100 * summary.ramp_threshold:g}% of capacity over "
                f"{self._time_ahead(summary.ramp_window):.4g} {self._time_unit}. Climatology is how often "
                "each site had one in the training rows, and skill is the share of its Brier score removed."
            )

    def _portfolio(self) -> Iterator[str]:
        results, prices = self.results, self.prices
        if not (results[PERSISTENCE].sites and any(result.scenarios for result in results.values())):
            return
        totals = {name: result._sum_sites() for name, result in results.items() if name != PERSISTENCE}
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
            yield image("Where the total fell among its paths", (7, 3.4), plots.plot_rank_histogram, drawn)
        if prices is not None:
            yield paragraph("The cost of imbalance if the sites are settled as one:")
            costs = pd.Series(
                [own.costs(prices).sum() for own in totals.values()],
                pd.Index(list(totals), tupleize_cols=False),
            )
            yield markup.table({with_unit("Total", self.units.currency): markup.numbers(costs.sort_values())})

    def _sites(self) -> Iterator[str]:
        results = self.results
        if not (sites := results[PERSISTENCE].sites):
            return
        score = "rmse" if results[PERSISTENCE].capacity is None else "nrmse"
        yield heading(f"{self._heading(score)} by site")
        yield self._table_of_each("site", score)
        size = 8, min(2 + 0.22 * len(sites), 11)
        yield image(
            "The error at each site",
            size,
            plots.plot_error_by_site,
            results,
            score,
            xlabel=self._heading(score),
        )

    def _heading(self, score: str) -> str:
        return with_unit(_COLUMNS[score][0], self.units.power * (score in _IN_POWERS_UNIT))

    def _table(self, table: pd.DataFrame, columns: list[str]) -> str:
        """Those of these scores that the table has."""
        return markup.table(
            {self._heading(score): _cells(table, score) for score in columns if score in table}
        )

    def _table_of_each(self, by: str, score: str) -> str:
        """One score, with a column for each result that has it."""
        tables = {name: result.scores(by).query("n > 0") for name, result in self.results.items()}
        return markup.table({name: _cells(table, score) for name, table in tables.items() if score in table})


def _cells(table: pd.DataFrame, score: str) -> pd.Series:
    return (
        markup.p_values(table[score])
        if score == "dm_pvalue"
        else markup.numbers(table[score], _COLUMNS[score][1])
    )
