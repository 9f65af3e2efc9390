"""Figures, labels and colours that the plots share."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...extras import import_extra
from ...market.intervals import as_instants
from ..indexes import plain_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any  # matplotlib is an extra, and is imported only to draw

OBSERVED = "black"
REFERENCE: dict[str, Any] = {"color": "0.45", "linestyle": "--"}
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # grey is the reference's
_DASHES = ("-", "-.", ":")
_LEGEND_ROWS_INSIDE, _LEGEND_ROWS = 6, 20
_MOST_TICKS = 50


def axes(ax: Axes | None, size: tuple[float, float] = (7, 4.2), polar: bool = False) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        return panels(None, 1, 1, size, subplot_kw={"polar": polar})[0]
    if polar and ax.name != "polar":
        raise ValueError('This plot needs polar axes: plt.subplots(subplot_kw={"projection": "polar"}).')
    return ax


def panels(ax: Any, rows: int, columns: int, size: tuple[float, float], **options: Any) -> np.ndarray:
    """A flat array of the axes given, or of those of a new figure."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(rows, columns, figsize=size, layout="constrained", **options)
    found = np.ravel(ax)
    if len(found) != rows * columns:
        raise ValueError(f"This plot needs {rows * columns} axes, and ax holds {len(found)}.")
    return found


def text(name: Any, default: str = "") -> str:
    """A user's name as plain text, which matplotlib would otherwise read as mathematics."""
    return default if name is None else plain_name(name).replace("$", r"\$")


def line_style(name: Any, position: int) -> dict[str, Any]:
    """A line's look: persistence is dashed grey, and the others stay apart past one cycle of colours."""
    if name == "persistence":
        return REFERENCE
    cycle, colour = divmod(position, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[cycle % len(_DASHES)]}


def legend(ax: Axes, entries: dict[Any, Any], outside: bool = False, **options: Any) -> None:
    """A legend of artists by name. Given explicitly, a name may start with an underscore."""
    if outside or len(entries) > _LEGEND_ROWS_INSIDE:
        size = "small" if len(entries) > _LEGEND_ROWS_INSIDE else None
        columns = math.ceil(len(entries) / _LEGEND_ROWS)
        beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "fontsize": size, "ncols": columns}
        options = beside | options
    ax.legend(list(entries.values()), [text(name) for name in entries], frameon=False, **options)


def time_axis(ax: Axes, index: pd.Index) -> pd.Index:
    """Label the x axis for this index, in its own time zone, and return the index ready to plot."""
    index = as_instants(index)
    if isinstance(index, pd.DatetimeIndex):
        dates = import_extra("matplotlib.dates", "plot")
        locator = dates.AutoDateLocator(tz=index.tz)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=index.tz))
    return index


def heat_map(ax: Axes, table: pd.DataFrame, **options: Any) -> Any:
    """Draw a labelled table as coloured cells, and return the image."""
    image = ax.imshow(table.to_numpy(float), **options)
    ax.set_xticks(*ticks(table.columns), rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(*ticks(table.index))
    return image


def ticks(names: pd.Index) -> tuple[range, list[str]]:
    """Positions and labels for an axis of names, thinned evenly where they could not all be read."""
    positions = range(0, len(names), math.ceil(len(names) / _MOST_TICKS) or 1)
    return positions, [text(names[position]) for position in positions]


def fitted_attribute(source: Any, name: str, kind: type) -> Any:
    """A forecaster's attribute, or `source` itself if it is already of this kind."""
    value: Any = source if isinstance(source, kind) else getattr(source, name, None)
    if value is None or len(value) == 0:
        raise ValueError(f"This {type(source).__name__} has no {name}. Pass a fitted forecaster that has.")
    return value
