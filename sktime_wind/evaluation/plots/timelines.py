"""Plots over time: forecasts beside what happened, their explanations, and what their errors cost."""

from collections.abc import Hashable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice, check_integer, to_duration
from ...extras import import_extra
from ...market.intervals import as_instants
from ...market.prices import Prices
from ..comparison import align_results
from ..docstrings import BACKTEST, NETWORK, documented
from ..indexes import drop_site_levels, is_at, name_sites, plain_name, sites_of
from ..result import BacktestResult
from . import canvas
from .canvas import Axes

_MOST_ROWS, _MOST_MEANS = 1000, 400  # that can be told apart across a figure
_BLOCKS = {
    "10min": "10 minutes",
    "1h": "an hour",
    "3h": "3 hours",
    "6h": "6 hours",
    "12h": "12 hours",
    "1D": "a day",
    "3D": "3 days",
    "7D": "a week",
}
LINE_COLOUR = "#0b5fe0"
_OUTER_SHADE, _INNER_SHADE = 0.25, 0.45  # of the colour map "Blues"
_MOST_BANDS_NAMED = 3
_MOST_PARTS = 9  # of an explanation, each in a colour of its own
_BAR_WIDTH = 0.8  # of a step


@documented(BACKTEST)
def plot_forecast(
    forecast: BacktestResult | pd.Series | pd.DataFrame,
    actual: pd.Series | pd.DataFrame | None = None,
    quantiles: pd.DataFrame | None = None,
    *,
    lead: int | None = None,
    site: Hashable = None,
    average: str | timedelta | None = "auto",
    ax: Axes | None = None,
) -> Axes:
    """A forecast over time, with a band between each pair of quantiles from the outside in.

    Parameters
    ----------
    forecast : BacktestResult, pd.Series or a fleet's pd.DataFrame
        A backtest, which brings its own actuals and quantiles, or what `predict` returned.
    actual : pd.Series, optional
        Observed power to draw beside it.
    quantiles : pd.DataFrame, optional
        What `predict_quantiles` returned.
    lead : int, optional
        Which of a backtest's leads to draw. With a cutoff at every step, the default is the longest.
        Otherwise it is the newest forecast for each time, which lays day-ahead bids end to end.
    average : duration, "auto" or None, default="auto"
        Draw each curve's means over blocks of this length. "auto" does so past 1,000 rows, and None never.

    >>> ax = plot_forecast(result, lead=4)
    """
    forecast, actual, quantiles = (at_site(each, site) for each in (forecast, actual, quantiles))
    label = "forecast"
    if isinstance(forecast, BacktestResult):
        table = _forecasts_by_time(forecast, lead)
        shortest, longest = table["lead"].min(), table["lead"].max()
        span = f"lead {longest:.0f}" if shortest == longest else f"leads {shortest:.0f} to {longest:.0f}"
        label += f", {span}"
        actual = table["actual"] if actual is None else actual
        quantiles = table[forecast.alpha] if quantiles is None and forecast.alpha else quantiles
        forecast = table["forecast"].rename(forecast.y.name)
    elif not isinstance(forecast, pd.Series):
        raise TypeError(f"forecast must be a backtest's result or a Series, not {type(forecast).__name__}.")
    block, words = _averaging_block(average, forecast.dropna().index)
    forecast, actual, quantiles = (_block_means(each, block) for each in (forecast, actual, quantiles))

    ax = canvas.axes(ax, (11, 4))
    entries: dict[Any, Any] = {}
    if actual is not None:
        entries["actual"] = draw_line(ax, actual, color=canvas.OBSERVED, lw=1)
    entries[label] = draw_line(ax, forecast, color=LINE_COLOUR, lw=1.4)
    if quantiles is not None:
        entries |= draw_bands(ax, quantiles)
    note = f"\n(each curve's mean over {words})" if words else ""
    ax.set_ylabel(canvas.text(forecast.name, "power") + note)
    ax.set_title(canvas.text(site), loc="right")
    ax.margins(x=0)
    canvas.legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return ax


@documented(BACKTEST)
def plot_cost(results: Any, prices: Prices, *, ax: Axes | None = None) -> Axes:
    """The running total of each forecast's cost of imbalance, over the periods that all of them bid.

    Parameters
    ----------
    prices : Prices

    >>> from sktime_wind.market import Prices
    >>> ax = plot_cost(result, Prices(50, 40, 80))
    """
    costs = {name: result.costs(prices) for name, result in align_results(results).items()}
    ax, entries = canvas.axes(ax, (8, 4.8)), {}
    for position, (name, cost) in enumerate(costs.items()):
        total = cost.groupby(level=-1).sum().cumsum()
        entries[name] = draw_line(ax, total, **canvas.line_style(name, position))
    ax.set_ylabel("cost of imbalance so far")
    ax.yaxis.set_major_formatter("{x:,.10g}")
    ax.margins(x=0)
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries)
    return ax


@documented(NETWORK)
def plot_explanation(
    parts: pd.DataFrame, *, site: Hashable = None, n_parts: int = 6, ax: Axes | None = None
) -> Axes:
    """What each input adds to the reference, stacked above it, and what each takes away, stacked below.

    Parameters
    ----------
    parts : pd.DataFrame
        What `explain` returned.
    n_parts : int, default=6
        How many of the largest parts are named, up to 9. The rest are summed.

    >>> ax = plot_explanation(model.explain())
    """
    check_integer("n_parts", n_parts, 1, _MOST_PARTS)
    table = _parts_at_site(parts, site)
    is_reference = table.columns.get_level_values(0) == "reference"
    reference = table.loc[:, is_reference].sum(axis=1)
    largest, rest = _largest_parts(table.loc[:, ~is_reference], n_parts)
    stacked = [
        (_part_label(part), values, canvas.line_style(None, position)["color"])
        for position, (part, values) in enumerate(largest.items())
    ]
    if rest.shape[1]:
        name = _part_label(rest.columns[0]) if rest.shape[1] == 1 else f"{rest.shape[1]:,} smaller parts"
        stacked.append((name, rest.sum(axis=1), "0.75"))

    ax = canvas.axes(ax, (10, 4.4))
    entries: dict[Any, Any] = {
        "forecast": draw_line(ax, table.sum(axis=1), color=canvas.OBSERVED, marker="o", ms=4, zorder=4),
        "reference": draw_line(ax, reference, zorder=3, **(canvas.REFERENCE | {"color": "0.2"})),
    }
    places = np.asarray(ax.convert_xunits(canvas.time_axis(ax, table.index)), float)
    width = _BAR_WIDTH * (np.diff(places).min() if len(places) > 1 else 1)
    top = bottom = reference.to_numpy()
    ax.use_sticky_edges = False  # or the axis would end at the foot of a bar
    for name, values, colour in stacked:
        entries[name] = ax.bar(places, values, width, np.where(values >= 0, top, bottom), color=colour)
        top = top + values.clip(lower=0).to_numpy()
        bottom = bottom + values.clip(upper=0).to_numpy()
    ax.set_ylabel("power")
    ax.set_title(canvas.text(site), loc="right")
    ax.margins(x=0.01)
    if len(places) == 1:  # one lead gives the axis no scale
        ax.set(xlim=(places[0] - 2, places[0] + 2), xticks=places, xticklabels=[str(table.index[0])])
    canvas.legend(ax, entries, outside=True)
    return ax


def _parts_at_site(parts: Any, site: Hashable) -> pd.DataFrame:
    is_frame = isinstance(parts, pd.DataFrame) and not parts.empty and parts.columns.nlevels in (2, 3)
    if not (is_frame and "reference" in parts.columns.get_level_values(-2)):
        raise TypeError("parts must be what explain returned, with columns on (kind, name).")
    if parts.columns.nlevels == 3 and site is None:
        sites = list(parts.columns.unique(0))
        raise ValueError(f"This is a fleet. Pass site= with one of {name_sites(sites)}.")
    return at_site(parts, site)


def _largest_parts(parts: pd.DataFrame, n_parts: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The largest parts, by their mean size over the leads, and the others. Those of zero are left out."""
    sizes = parts.abs().mean().to_numpy()
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return parts.iloc[:, order[:n_parts]], parts.iloc[:, order[n_parts:]]


def _part_label(part: tuple[str, Hashable]) -> str:
    kind, name = part
    words = plain_name(name)
    return f"{kind}: {words}" if words else kind


def _forecasts_by_time(result: BacktestResult, lead: int | None) -> pd.DataFrame:
    """What to draw, with a row for every step, so that no line crosses a time with no forecast."""
    if lead is None:
        is_at_every_step = (np.diff(result._cutoff_rows()) == 1).any()
        if not (is_at_every_step and result.forecasts.notna().all(axis=None)):
            return result.stitched()
        lead = result.forecasts.columns[-1]
    check_choice("lead", lead, result.forecasts.dropna(axis=1, how="all").columns)
    return result.select(leads=[lead]).stitched()


def _averaging_block(average: Any, index: pd.Index) -> tuple[Any, str | None]:
    """The length of the blocks to average over, and that in words; None for no blocks."""
    is_dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    if average is None or (average == "auto" and not (is_dated and len(index) > _MOST_ROWS)):
        return None, None
    if average != "auto":
        if not (to_duration("average", average) and is_dated):
            raise ValueError(f"average={average!r} needs a length above zero, and an index of dates.")
        return average, _BLOCKS.get(average, str(average))
    first, last = as_instants(index[[0, -1]])
    fitting = (block for block in _BLOCKS if (last - first) / pd.Timedelta(block) <= _MOST_MEANS)
    block = next(fitting, list(_BLOCKS)[-1])
    return block, _BLOCKS[block]


def _block_means(data: Any, block: Any) -> Any:
    if data is None or block is None:
        return data
    return data.set_axis(as_instants(data.index)).resample(block).mean()


def _is_isolated(values: pd.Series | pd.DataFrame) -> np.ndarray:
    """Which values have no neighbour for a line or a band to reach."""
    present = np.pad(pd.DataFrame(values).notna().all(axis=1).to_numpy(), 1)
    return present[1:-1] & ~present[:-2] & ~present[2:]


def draw_line(ax: Axes, values: pd.Series, **style: Any) -> Any:
    """A line over time, with a dot for each value that it cannot reach."""
    if (alone := _is_isolated(values)).any():
        style |= {"marker": ".", "markevery": alone.tolist()}
    return ax.plot(canvas.time_axis(ax, values.index), values, **style)[0]


def draw_bands(ax: Axes, quantiles: pd.DataFrame) -> dict[str, Any]:
    """Opaque bands, the widest first, so that each keeps its shade however many there are."""
    bands = quantiles.set_axis(quantiles.columns.get_level_values(-1), axis=1).sort_index(axis=1)
    pairs = list(zip(bands.columns, bands.columns[::-1], strict=True))[: bands.shape[1] // 2]
    if not pairs:
        line = draw_line(ax, bands.iloc[:, 0], color=LINE_COLOUR, linestyle=":")
        return {f"{100 * bands.columns[0]:g}% quantile": line}
    times = canvas.time_axis(ax, bands.index)
    alone = _is_isolated(bands)
    entries = {}
    blues = import_extra("matplotlib", "plot").colormaps["Blues"]
    shades = blues(np.linspace(_OUTER_SHADE, _INNER_SHADE, len(pairs)))
    for (low, high), colour in zip(pairs, shades, strict=True):
        band = ax.fill_between(times, bands[low], bands[high], color=colour, lw=0)
        if alone.any():
            ax.vlines(times[alone], bands[low][alone], bands[high][alone], color=colour, lw=4, zorder=1)
        if len(pairs) <= _MOST_BANDS_NAMED or (low, high) in (pairs[0], pairs[-1]):
            entries[f"{100 * low:g}% to {100 * high:g}% quantile"] = band
    return entries


def at_site(data: Any, site: Hashable) -> Any:
    """One site of a fleet's result, panel or columns. The data of a single series is left as it is."""
    index = data.forecasts.index if isinstance(data, BacktestResult) else getattr(data, "index", None)
    is_panel = isinstance(index, pd.MultiIndex)
    if is_panel and site is None:
        raise ValueError(f"This is a fleet. Pass site= with one of {name_sites(sites_of(index))}.")
    if isinstance(data, BacktestResult):
        return data if site is None else data.at_site(site)
    if site is None or not isinstance(data, pd.DataFrame | pd.Series):
        return data
    if is_panel and (own := is_at(index, [site])).any():
        rows = drop_site_levels(data[own]).sort_index()
        is_power = rows.ndim == 2 and rows.columns.nlevels == 1  # and not quantiles
        return rows.squeeze(axis=1) if is_power else rows
    if is_panel or (data.ndim == 2 and site not in data.columns):
        raise ValueError(f"There is no site {site!r} in the data to draw.")
    return data[site] if data.ndim == 2 else data
