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
from .comparison import PERSISTENCE, Results, compare, on_common_ground
from .result import BacktestResult
from .site_index import times_of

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
    "total_cost": ("Total", None),
    "imbalance_cost": ("Per hour and site", None),
    "cost_per_energy": ("Per unit produced", None),
}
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
    """Write scores, skill, calibration, cost, sites and plots as one HTML file. It needs the `plot` extra.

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
    shared = on_common_ground(results)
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
        *([] if prices is None else _cost(shared, table, prices)),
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
    steps = f"steps of {step.n} {step.name}" if isinstance(step, pd.DateOffset) else "steps"
    yield _paragraph(
        f"{len(cutoffs):,} forecasts{f' at each of {len(result.sites):,} sites' if result.sites else ''}, "
        f"with cutoffs from {cutoffs[0]} to {cutoffs[-1]}, for {leads.min()} to {leads.max()} "
        f"{steps} ahead. Every row of a table is scored on the same observed targets."
    )
    yield "<h2>Scores</h2>"
    yield _table(table, ["n", "rmse", "mae", "bias", "nrmse", "nmae", "skill", "dm_pvalue", "skipped"])
    yield _paragraph(
        "Errors are in the unit of the power, or with an N as a share of capacity. A positive bias is an "
        f"over-forecast. Skill is the share of the squared error of {_name(reference)} that is removed. A "
        "p-value below 0.05 says that the difference is unlikely to be chance (Diebold-Mariano). Persistence "
        "repeats the last reading."
    )


def _by_time(results: Results) -> Iterator[str]:
    yield "<h2>Error by lead</h2>"
    yield _image("RMSE at each lead", (8, 3.8), plots.plot_error_by_lead, results)
    if isinstance(times_of(results[PERSISTENCE].y.index), pd.DatetimeIndex | pd.PeriodIndex):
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


def _cost(results: Results, table: pd.DataFrame, prices: Prices) -> Iterator[str]:
    totals = [results[name].costs(prices).sum() for name in table.index]
    terms = "prices that vary"
    if prices.is_constant:
        terms = (
            f"{prices.day_ahead:g} for the bid, {prices.surplus:g} for a surplus and {prices.shortfall:g} "
        )
        terms += "for a shortfall"
    yield "<h2>Cost of imbalance</h2>"
    yield _paragraph(
        f"The money lost against a perfect bid, at {terms}. The total settles each period once, on its "
        "newest forecast, and each site by itself."
    )
    by_cost = table.assign(total_cost=totals).sort_values("total_cost")
    yield _table(by_cost, ["total_cost", "imbalance_cost", "cost_per_energy"])
    yield _image("The running total of the cost", (8, 3.8), plots.plot_cost, results, prices)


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
    if (site := _largest_site(results[PERSISTENCE])) is not None:
        yield _paragraph(f"At {_name(site)}, the site that produced most.")
    for name in [name for name in results if name != PERSISTENCE] or [PERSISTENCE]:
        result = results[name] if site is None else results[name].at_site(site)
        yield f"<h3>{escape(_name(name))}</h3>"
        yield _image("The forecast over the whole period", (11, 3.2), plots.plot_forecast, result)
        rows = result.y.index.get_indexer(result.forecasts.index)
        if not (is_recent := rows > rows.max() - _RECENT_ROWS).all():
            yield _image("The last forecasts", (11, 3.2), plots.plot_forecast, result.select(is_recent))


def _largest_site(result: BacktestResult) -> Hashable:
    if not result.sites:
        return None
    levels = list(range(result.actuals.index.nlevels - 1))
    return result.actuals.sum(axis=1).groupby(level=levels).sum().idxmax()


def _name(label: Hashable) -> str:
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(table: pd.DataFrame, columns: list[str]) -> str:
    """Those of these scores that the table has."""
    return _html({_COLUMNS[score][0]: _cells(table[score], score) for score in columns if score in table})


def _table_of_each(results: Results, by: str, score: str) -> str:
    """One score, with a column for each result."""
    tables = {name: result.scores(by).query("n > 0") for name, result in results.items()}
    return _html({name: _cells(table[score], score) for name, table in tables.items()})


def _cells(values: pd.Series, score: str) -> pd.Series:
    if (form := _COLUMNS[score][1]) is None:
        magnitude = int(np.floor(np.log10(np.nan_to_num(values.abs().max()) or 1)))
        form = f"{{:,.{max(_SIGNIFICANT_DIGITS - 1 - magnitude, 0)}f}}"
    return values.map(lambda value: "" if pd.isna(value) else form.format(value))


def _html(columns: dict[Hashable, pd.Series]) -> str:
    rows = list(map(_name, next(iter(columns.values())).index))
    table = pd.DataFrame([cells.tolist() for cells in columns.values()], list(map(_name, columns)), rows)
    return f"<div>{table.T.to_html(border=0, escape=True)}</div>"


def _image(description: str, size: tuple[float, float], plot: Callable[..., Any], *arguments: Any) -> str:
    # Not pyplot's figure, which would stay open, and show itself in a notebook.
    figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
    plot(*arguments, ax=figure.subplots())
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img alt="{description}" width="{90 * size[0]:.0f}" src="{source}">'
