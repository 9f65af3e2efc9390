"""Plots of scenarios: the paths, and where the actuals fell among them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_integer
from ..comparison import align_results
from ..docstrings import NETWORK, SCENARIOS, documented
from ..indexes import sites_of
from ..paths import check_scenarios, site_paths, total_paths
from . import canvas
from .canvas import Axes
from .timelines import LINE_COLOUR, at_site, draw_bands, draw_line

_MOST_PATHS, _MOST_BINS = 1000, 100


@documented(NETWORK)
def plot_scenarios(
    paths: pd.DataFrame,
    actual: pd.Series | pd.DataFrame | None = None,
    *,
    site: Hashable = None,
    n_paths: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Some of a forecast's paths, over the mean and the 80% interval of them all.

    Parameters
    ----------
    paths : pd.DataFrame
        What `predict_scenarios` returned.
    actual : pd.Series or pd.DataFrame, optional
        Observed power, laid out as y was. It is drawn over the paths' times.
    site : name, optional
        Which of a fleet's sites to draw. The default is their total.
    n_paths : int, default=20

    >>> ax = plot_scenarios(model.predict_scenarios(), y)
    """
    check_integer("n_paths", n_paths, 1, _MOST_PATHS)
    check_scenarios(paths)
    if not isinstance(actual, pd.Series | pd.DataFrame | None):
        raise TypeError(f"actual must be a pandas Series or DataFrame, not {type(actual).__name__}.")
    paths = site_paths(paths if site is None else at_site(paths, site))
    table = total_paths(paths)
    sites = sites_of(paths.index) if paths.index.nlevels > 1 else []
    observed = None if actual is None else _sum_of_sites(actual, sites, site, table.index)

    ax, entries = canvas.axes(ax, (10, 4.4)), {}
    bands = draw_bands(ax, table.quantile([0.1, 0.9], axis=1).T)
    shown = table.iloc[:, :n_paths]
    lines = [draw_line(ax, path, color=LINE_COLOUR, lw=0.7, alpha=0.45) for _, path in shown.items()]
    entries[f"{len(lines)} of {table.shape[1]:,} paths"] = lines[0]
    entries["mean"] = draw_line(ax, table.mean(axis=1), color="C1", lw=2)
    if observed is not None:
        entries["actual"] = draw_line(ax, observed, color=canvas.OBSERVED, lw=2)
    ax.set_ylabel(canvas.text(actual.name if isinstance(actual, pd.Series) else None, "power"))
    ax.set_title(f"Total of {len(sites):,} sites" if sites else canvas.text(site), loc="right")
    ax.margins(x=0)
    canvas.legend(ax, entries | bands, outside=True)
    return ax


@documented(SCENARIOS)
def plot_rank_histogram(results: Any, n_bins: int = 10, *, ax: Axes | None = None) -> Axes:
    """Where the actuals fell among the paths: flat if calibrated, a U if too narrow, a slope if biased.

    An actual that equals some paths, as at zero power, is spread evenly over their ranks.

    Parameters
    ----------
    results : BacktestResult, or dict of them by name
        From backtests with `n_scenarios`; the others are left out. A fleet's sites are pooled, so pass
        ``result.total()`` to see whether they go together as they should.
    n_bins : int, default=10

    >>> ax = plot_rank_histogram(result)
    """
    check_integer("n_bins", n_bins, 2, _MOST_BINS)
    shared, edges = align_results(results), np.linspace(0, 1, n_bins + 1)
    drawn: dict[Any, Any] = {name: result for name, result in shared.items() if result.scenarios}
    if not drawn:
        raise ValueError("These backtests have no scenarios. Pass n_scenarios= to backtest.")
    if not (observed := next(iter(drawn.values())).actuals.notna().to_numpy()).any():
        raise ValueError("No target of these backtests was observed, so there is nothing to draw.")
    ax, width = canvas.axes(ax), 0.9 / n_bins / len(drawn)
    entries: dict[Any, Any] = {"calibrated": ax.axhline(1 / n_bins, **canvas.REFERENCE)}
    for position, (name, result) in enumerate(drawn.items()):
        measures = result.scenarios._by_target(result.actuals)
        low, high = (measures[end][observed.ravel()] for end in ("rank_from", "rank_to"))
        below = [((edge - low) / (high - low)).clip(0, 1).mean() for edge in edges]
        colour = canvas.line_style(None, list(shared).index(name))["color"]
        lefts = edges[:-1] + 0.05 / n_bins + position * width
        entries[name] = ax.bar(lefts, np.diff(below), width, align="edge", color=colour)
    ax.set(xlabel="share of paths below the actual", ylabel="share of actuals", xlim=(0, 1))
    canvas.legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return ax


def _sum_of_sites(actual: Any, sites: list[Hashable], site: Hashable, times: pd.Index) -> pd.Series:
    """The actuals of the sites that are drawn, summed. A time that lacks one of them is a gap."""
    is_one_series = actual.index.nlevels == 1 and (actual.ndim == 1 or actual.shape[1] == 1)
    sites = [site] if is_one_series or not sites else sites
    columns = [pd.DataFrame(at_site(actual, name)).iloc[:, 0].reindex(times) for name in sites]
    return pd.concat(columns, axis=1).sum(axis=1, skipna=False)
