"""Plots of measured data."""

from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice, check_integer
from ...extras import import_extra
from ..backtests.inputs import read_power, to_series
from ..docstrings import FARM, documented
from . import canvas
from .canvas import Axes

_MAX_LAG = 10_000
_CURVE_BINS, _ROWS_PER_BIN = 40, 5
_SECTORS, _SPEED_BANDS = 16, 6
_MAX_ANNOTATED = 15


@documented(FARM)
def plot_autocorrelation(y: pd.Series, max_lag: int = 96, *, ax: Axes | None = None) -> Axes:
    """The correlation of a series with itself at each lag, over the pairs that were observed.

    Parameters
    ----------
    y : pd.Series
        Power, or one lead's errors.
    max_lag : int, default=96
        In steps; at most half the series is drawn.

    >>> ax = plot_autocorrelation(y, max_lag=48)
    """
    check_integer("max_lag", max_lag, 1, _MAX_LAG)
    y, panel = read_power(y)
    if panel.is_fleet:
        raise ValueError("y is a fleet, and this plot is of one series. Pass one site's rows or column.")
    series = to_series(panel, y)
    lags = range(min(max_lag, len(series) // 2) + 1)
    ax, noise = canvas.axes(ax), 1.96 / np.sqrt(series.count())
    (line,) = ax.plot(lags, [series.autocorr(lag) for lag in lags], marker=".")
    band = ax.axhspan(-noise, noise, color="0.85")
    ax.axhline(0, color=canvas.OBSERVED, lw=0.6)
    ax.set(xlabel="lag (steps)", ylabel="autocorrelation")
    ax.locator_params("x", integer=True)
    canvas.legend(ax, {"series" if series.name is None else series.name: line, "95% of white noise": band})
    return ax


@documented(FARM)
def plot_power_curve(speed: pd.Series, power: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Power against wind speed, with the median of each speed bin.

    Parameters
    ----------
    speed, power : pd.Series
        Paired by stamp.

    >>> ax = plot_power_curve(X["mast_speed"], y)
    """
    speed, power = _paired(speed=speed, power=power)
    ax = canvas.axes(ax)
    opacity = float(np.clip(3_000 / len(speed), 0.1, 0.6))
    ax.plot(speed, power, ".", color="C0", ms=3, mew=0, alpha=opacity, rasterized=True)
    bins = pd.cut(speed.to_numpy(), _CURVE_BINS, labels=False)
    speeds, powers = (each.groupby(bins) for each in (speed, power))
    enough = speeds.size() >= _ROWS_PER_BIN
    (curve,) = ax.plot(speeds.median()[enough], powers.median()[enough], "C3", marker=".")
    ax.set(xlabel=canvas.text(speed.name, "wind speed"), ylabel=canvas.text(power.name, "power"))
    canvas.legend(ax, {"median by speed": curve}, loc="upper left")
    return ax


@documented(FARM)
def plot_wind_rose(speed: pd.Series, direction: pd.Series, *, ax: Axes | None = None) -> Axes:
    """The share of time that the wind comes from each of 16 directions, stacked by speed.

    Parameters
    ----------
    speed : pd.Series
    direction : pd.Series
        Degrees clockwise from north, paired with `speed` by stamp.
    ax : polar Axes, optional

    >>> ax = plot_wind_rose(X["mast_speed"], X["mast_direction"])
    """
    speed, direction = _paired(speed=speed, direction=direction)
    if (negative := speed < 0).any():
        raise ValueError(f"speed is negative at {negative.idxmax()}. Replace such fault codes with NaN.")
    ax = canvas.axes(ax, (7, 5), polar=True)
    entries = {}
    width = 2 * np.pi / _SECTORS
    matplotlib = import_extra("matplotlib", "plot")
    edges = matplotlib.ticker.MaxNLocator(_SPEED_BANDS).tick_values(0, speed.quantile(0.99) or 1)[:-1]
    sector = np.floor(direction.to_numpy() % 360 / 360 * _SECTORS + 0.5).astype(int) % _SECTORS
    band, bottom = np.digitize(speed, edges) - 1, np.zeros(_SECTORS)
    for i, colour in enumerate(matplotlib.colormaps["viridis"](np.linspace(0, 1, len(edges)))):
        share = 100 * np.bincount(sector[band == i], minlength=_SECTORS) / len(speed)
        label = f"{edges[i]:g} to {edges[i + 1]:g}" if i + 1 < len(edges) else f"{edges[i]:g} and over"
        entries[label] = ax.bar(np.arange(_SECTORS) * width, share, 0.92 * width, bottom, color=colour)
        bottom = bottom + share
    quietest = np.degrees(np.argmin(bottom) * width)
    ax.set(theta_zero_location="N", theta_direction=-1, rlabel_position=quietest, axisbelow=True)
    ax.set_xticks(np.radians(range(0, 360, 45)), ["N", "NE", "E", "SE", "S", "SW", "W", "NW"])
    ax.yaxis.set_major_locator(matplotlib.ticker.MaxNLocator(4))
    ax.yaxis.set_major_formatter("{x:g}%")
    canvas.legend(ax, entries, outside=True, bbox_to_anchor=(1.08, 1), title=canvas.text(speed.name, "speed"))
    return ax


@documented(FARM)
def plot_correlation(data: pd.DataFrame, method: str = "pearson", *, ax: Axes | None = None) -> Axes:
    """A heat map of how each numeric column moves with each other.

    Parameters
    ----------
    data : pd.DataFrame
    method : {"pearson", "spearman", "mic"}, default="pearson"

    >>> ax = plot_correlation(X.join(y))
    """
    check_choice("method", method, ("pearson", "spearman", "mic"))
    if not isinstance(data, pd.DataFrame) or data.select_dtypes("number").shape[1] < 2:
        raise ValueError("data must be a DataFrame with at least two numeric columns.")
    numbers = data.select_dtypes("number")
    if method == "mic":
        from ...kernels.mic import mic  # numba is slow to import, and only this method needs it

        table, colours = numbers.corr(mic), {"cmap": "Reds", "vmin": 0}
    else:
        table, colours = numbers.corr(method), {"cmap": "RdBu_r", "vmin": -1}
    side = min(3 + 0.5 * len(table), 14)
    ax = canvas.axes(ax, (side + 1, side))
    ax.figure.colorbar(canvas.heat_map(ax, table, vmax=1, **colours), ax=ax, label=method, shrink=0.8)
    if len(table) <= _MAX_ANNOTATED:
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            colour = "white" if abs(value) > 0.6 else "black"
            ax.text(column, row, f"{value:z.2f}", ha="center", va="center", color=colour, size="small")
    return ax


def _paired(**columns: Any) -> tuple[pd.Series, pd.Series]:
    """Two series on the stamps where both are finite."""
    first, second = (pd.Series(values, dtype=float) for values in columns.values())
    first, second = first.align(second, join="inner")
    finite = np.isfinite(first.to_numpy()) & np.isfinite(second.to_numpy())
    if not finite.any():
        raise ValueError(f"{' and '.join(columns)} have no stamp at which both were observed.")
    return first[finite], second[finite]
