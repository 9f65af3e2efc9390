"""One HTML page of scores and plots, with nothing to fetch."""

import base64
import io
from collections.abc import Callable, Hashable, Iterator
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.timegrid import TimeGrid
from ..extras import import_extra
from ..market.prices import Prices
from . import plots
from .comparison import PERSISTENCE, Results, align_results, compare
from .indexes import plain_name, times_of
from .scores.table import RAMP_COLUMNS

_RECENT_ROWS = 336  # two weeks of hours
_SIGNIFICANT_DIGITS = 4
# Each score's heading and format. Without a format, its decimals suit its size.
_COLUMNS = {
    "n": ("Scored", "{:,.0f}"),
    "rmse": ("RMSE", None),
    "mae": ("MAE", None),
    "bias": ("Bias", None),
    "nrmse": ("NRMSE", "{:.1%}"),
    "nmae": ("NMAE", "{:.1%}"),
    "skill": ("Skill", "{:.1%}"),
    "dm_pvalue": ("p-value", "{:.3f}"),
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
    "total_cost": ("Total", None),
    "imbalance_cost": ("Per hour", None),
    "cost_per_energy": ("Per unit produced", None),
}
_OF_ENERGY = ["energy_n", "energy_pinball", "energy_coverage"]
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #c9d1d9 }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 0.7rem; text-align: right; border-bottom: 1px solid #e3e8ee }
tbody th { text-align: left; font-weight: normal }
img { display: block; max-width: 100%; break-inside: avoid }
"""


def write_report(
    results: Any,
    path: str | PathLike[str],
    *,
    title: str = "Wind power forecasts",
    prices: Prices | None = None,
    reference: Hashable = PERSISTENCE,
) -> Path:
    """Write scores, skill, calibration, scenarios, cost and plots as one HTML file, with the `plot` extra.

    Parameters
    ----------
    results : BacktestResult, or dict of them by name
        They are scored on the sites, cutoffs and leads that they share.
    path : str or path
        A file that is there is replaced.
    title : str
    prices : Prices, optional
        Adds what each forecast would have cost as a bid.
    reference : name, default="persistence"
        What skill is measured against.

    Returns
    -------
    pathlib.Path

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, backtest, make_wind_farm
    >>> from sktime_wind.evaluation import write_report
    >>> y, X = make_wind_farm(n_rows=500)
    >>> write_report(backtest(NielsenForecaster(), y, fh=4), "report.html").name
    'report.html'
    """
    shared = align_results(results)
    table = compare(shared, reference=reference, prices=prices)
    if not table["n"].any():
        raise ValueError("No target of these results was observed, so there is nothing to report.")
    heading = escape(str(title))
    parts = [
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{heading}</title>',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<style>{_STYLE}</style>\n<h1>{heading}</h1>",
        *_scores(shared, table, reference),
        *_by_time(shared),
        *_calibration(shared, table),
        *_scenarios(shared, table),
        *([] if prices is None else _cost(shared, table, prices)),
        *_portfolio(shared, prices),
        *_sites(shared),
        *_forecasts(shared),
        "</html>\n",
    ]
    Path(path).write_text("\n".join(parts), encoding="utf-8")
    return Path(path)


def _scores(results: Results, table: pd.DataFrame, reference: Hashable) -> Iterator[str]:
    result = results[PERSISTENCE]
    cutoffs, leads = times_of(result.forecasts.index), result.forecasts.columns
    step = TimeGrid.infer(result.y.index).step
    steps = f"steps of {step.n} {step.rule_code}" if isinstance(step, pd.offsets.BaseOffset) else "steps"
    yield _paragraph(
        f"{len(cutoffs):,} forecasts{f' at each of {len(result.sites):,} sites' if result.sites else ''}, "
        f"with cutoffs from {cutoffs[0]} to {cutoffs[-1]}, for {leads.min()} to {leads.max()} "
        f"{steps} ahead. Every row of a table is scored on the same observed targets."
    )
    yield "<h2>Scores</h2>"
    yield _table(table, ["n", "rmse", "mae", "bias", "nrmse", "nmae", "skill", "dm_pvalue", "skipped"])
    yield _paragraph(
        "Errors are in the unit of the power, or with an N as a share of capacity. A positive bias is an "
        f"over-forecast. Skill is the share of the squared error of {plain_name(reference)} that is "
        "removed. A p-value below 0.05 says that the difference is unlikely to be chance (Diebold-Mariano). "
        "Persistence repeats the last reading."
    )


def _by_time(results: Results) -> Iterator[str]:
    yield "<h2>Error by lead</h2>"
    yield _image("RMSE at each lead", (8, 3.8), plots.plot_error_by_lead, results)
    if _has_dates(results):
        yield "<h2>RMSE by month</h2>"
        yield _table_of_each(results, "month", "rmse")


def _calibration(results: Results, table: pd.DataFrame) -> Iterator[str]:
    if not (alpha := max(result.alpha for result in results.values())):
        return
    yield "<h2>Calibration</h2>"
    if len(alpha) > 1:
        yield _paragraph(
            f"Coverage is the share of actuals between the {100 * alpha[0]:g}% and {100 * alpha[-1]:g}% "
            f"quantiles, and should be {100 * (alpha[-1] - alpha[0]):.4g}%."
        )
    yield _table(table.dropna(subset="pinball"), ["pinball", "coverage"])
    yield _image("The share of actuals below each quantile", (5.2, 4.6), plots.plot_reliability, results)
    if len(alpha) > 1 and _has_dates(results):
        yield "<h3>Coverage by month</h3>"
        yield _table_of_each(results, "month", "coverage")


def _scenarios(results: Results, table: pd.DataFrame) -> Iterator[str]:
    if not (summaries := {name: each.scenarios for name, each in results.items() if each.scenarios}):
        return
    summary, table = next(iter(summaries.values())), table[[name in summaries for name in table.index]]
    yield "<h2>Scenarios</h2>"
    yield _table(table, ["crps", "energy_score", "variogram_score", *_OF_ENERGY])
    yield _paragraph(
        "CRPS judges each target alone, and the energy and variogram scores whole paths; lower is better. "
        "Energy is the sum over one forecast's leads, and is scored where all of them were observed."
    )
    yield _image("Where the actuals fell among the paths", (7, 3.4), plots.plot_rank_histogram, results)
    if table["ramp_brier"].notna().any():
        yield "<h3>Ramps</h3>"
        yield _table(table, RAMP_COLUMNS)
        yield _paragraph(
            f"A ramp is a rise or fall of {100 * summary.ramp_threshold:g}% of capacity over "
            f"{summary.ramp_window} steps. Climatology is how often each site had one in the training rows, "
            "and skill is the share of its Brier score that is removed."
        )


def _portfolio(results: Results, prices: Prices | None) -> Iterator[str]:
    if not (results[PERSISTENCE].sites and any(result.scenarios for result in results.values())):
        return
    totals = {name: result._sum_sites() for name, result in results.items() if name != PERSISTENCE}
    if not all(total.actuals.notna().any(axis=None) for total in totals.values()):
        return
    totals = align_results(totals)
    table = compare(totals, prices=prices)
    yield "<h2>The portfolio</h2>"
    yield _paragraph(
        "The sum of the sites, whose errors net out. It is scored where every site was forecast and "
        "observed, and its quantiles are those of the summed paths."
    )
    yield _table(table, ["n", "rmse", "nrmse", "pinball", "coverage", "crps", "ramp_skill"])
    if drawn := {name: total for name, total in totals.items() if total.scenarios}:
        yield _table(table[[name in drawn for name in table.index]], _OF_ENERGY)
        yield _image("Where the total fell among its paths", (7, 3.4), plots.plot_rank_histogram, drawn)
    if prices is not None:
        yield _paragraph("The cost of imbalance if the sites are settled as one:")
        yield _cost_table(totals, table, prices)


def _cost(results: Results, table: pd.DataFrame, prices: Prices) -> Iterator[str]:
    by_site = " Each site is settled, and its hours counted, by itself." if results[PERSISTENCE].sites else ""
    terms = "prices that vary"
    if prices.is_constant:
        terms = f"{prices.day_ahead:g} for the bid, {prices.surplus:g} for a surplus"
        terms += f" and {prices.shortfall:g} for a shortfall"
    yield "<h2>Cost of imbalance</h2>"
    yield _paragraph(
        f"The money lost against a perfect bid, at {terms}. The total settles each period once, on its "
        f"newest forecast.{by_site}"
    )
    yield _cost_table(results, table, prices)
    yield _image("The running total of the cost", (8, 3.8), plots.plot_cost, results, prices)


def _cost_table(results: Results, table: pd.DataFrame, prices: Prices) -> str:
    totals = [results[name].costs(prices).sum() for name in table.index]
    by_cost = table.assign(total_cost=totals).sort_values("total_cost")
    return _table(by_cost, ["total_cost", "imbalance_cost", "cost_per_energy"])


def _sites(results: Results) -> Iterator[str]:
    if not (sites := results[PERSISTENCE].sites):
        return
    score = "rmse" if results[PERSISTENCE].capacity is None else "nrmse"
    yield f"<h2>{_COLUMNS[score][0]} by site</h2>"
    yield _table_of_each(results, "site", score)
    size = 8, min(2 + 0.22 * len(sites), 11)
    yield _image("The error at each site", size, plots.plot_error_by_site, results, score)


def _forecasts(results: Results) -> Iterator[str]:
    yield "<h2>Forecasts</h2>"
    site, actuals = None, results[PERSISTENCE].actuals
    if levels := list(range(actuals.index.nlevels - 1)):
        site = actuals.sum(axis=1).groupby(level=levels).sum().idxmax()
        yield _paragraph(f"At {plain_name(site)}, the site that produced most.")
    for name in [name for name in results if name != PERSISTENCE] or [PERSISTENCE]:
        result = results[name] if site is None else results[name].at_site(site)
        yield f"<h3>{escape(plain_name(name))}</h3>"
        yield _image("The forecast over the whole period", (11, 3.2), plots.plot_forecast, result)
        rows = result._cutoff_rows()
        if not (is_recent := rows > rows.max() - _RECENT_ROWS).all():
            yield _image("The last forecasts", (11, 3.2), plots.plot_forecast, result.select(is_recent))


def _has_dates(results: Results) -> bool:
    return isinstance(times_of(results[PERSISTENCE].y.index), pd.DatetimeIndex | pd.PeriodIndex)


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(table: pd.DataFrame, columns: list[str]) -> str:
    """Those of these scores that the table has."""
    return _html({_COLUMNS[score][0]: _cells(table[score], score) for score in columns if score in table})


def _table_of_each(results: Results, by: str, score: str) -> str:
    """One score, with a column for each result that has it."""
    tables = {name: result.scores(by).query("n > 0") for name, result in results.items()}
    return _html({name: _cells(table[score], score) for name, table in tables.items() if score in table})


def _cells(values: pd.Series, score: str) -> pd.Series:
    if (form := _COLUMNS[score][1]) is None:
        magnitude = int(np.floor(np.log10(np.nan_to_num(values.abs().max()) or 1)))
        form = f"{{:,.{max(_SIGNIFICANT_DIGITS - 1 - magnitude, 0)}f}}"
    return values.map(lambda value: "" if pd.isna(value) else form.format(value))


def _html(columns: dict[Hashable, pd.Series]) -> str:
    rows = list(map(plain_name, next(iter(columns.values())).index))
    table = pd.DataFrame([cells.tolist() for cells in columns.values()], list(map(plain_name, columns)), rows)
    return f"<div>{table.T.to_html(border=0, escape=True)}</div>"


def _image(description: str, size: tuple[float, float], plot: Callable[..., Any], *arguments: Any) -> str:
    # Not pyplot's figure, which would stay open, and show itself in a notebook.
    figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
    plot(*arguments, ax=figure.subplots())
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img alt="{description}" width="{90 * size[0]:.0f}" src="{source}">'
