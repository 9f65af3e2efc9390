"""A plot of the parts that `explain` splits a forecast into."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...checks import check_integer
from ..indexes import name_sites, plain_name
from . import canvas
from .timelines import at_site, draw_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PARTS = 9  # that have a colour of their own
_BAR_WIDTH = 0.8  # of a step


def plot_explanation(
    parts: pd.DataFrame, *, site: Hashable = None, n_parts: int = 6, ax: "Axes | None" = None
) -> "Axes":
    """What each input adds to the reference, stacked above it, and what each takes away, stacked below.

    Parameters
    ----------
    parts : pd.DataFrame
        What `explain` returned.
    site : name, optional
        Which of a fleet's sites to draw.
    n_parts : int, default=6
        How many of the largest parts are named, up to 9. The rest are summed.
    ax : Axes, optional

    Examples
    --------
    >>> from sktime_wind import MSTGCNForecaster, make_wind_farm
    >>> from sktime_wind.evaluation import plot_explanation
    >>> y, X = make_wind_farm(n_rows=300)
    >>> model = MSTGCNForecaster(max_steps=2, n_members=1).fit(y, X[["mast_speed"]], fh=8)
    >>> ax = plot_explanation(model.explain())
    """
    check_integer("n_parts", n_parts, 1, _MOST_PARTS)
    table = _of_one_site(parts, site)
    is_reference = table.columns.get_level_values(0) == "reference"
    reference = table.loc[:, is_reference].sum(axis=1)
    largest, rest = _split(table.loc[:, ~is_reference], n_parts)
    stacked = [
        (_label(part), values, canvas.line_style(None, position)["color"])
        for position, (part, values) in enumerate(largest.items())
    ]
    if rest.shape[1]:
        name = _label(rest.columns[0]) if rest.shape[1] == 1 else f"{rest.shape[1]:,} smaller parts"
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
        top, bottom = top + values.clip(lower=0).to_numpy(), bottom + values.clip(upper=0).to_numpy()
    ax.set_ylabel("power")
    ax.set_title(canvas.text(site), loc="right")
    ax.margins(x=0.01)
    if len(places) == 1:  # which shows no step, so the axis has no scale
        ax.set(xlim=(places[0] - 2, places[0] + 2), xticks=places, xticklabels=[str(table.index[0])])
    canvas.legend(ax, entries, outside=True)
    return ax


def _of_one_site(parts: Any, site: Hashable) -> pd.DataFrame:
    is_frame = isinstance(parts, pd.DataFrame) and not parts.empty and parts.columns.nlevels in (2, 3)
    if not (is_frame and "reference" in parts.columns.get_level_values(-2)):
        raise TypeError("parts must be what explain returned, with columns on (kind, name).")
    if parts.columns.nlevels == 3 and site is None:
        raise ValueError(
            f"This is a fleet. Pass site= with one of {name_sites(list(parts.columns.unique(0)))}."
        )
    return at_site(parts, site)


def _split(parts: pd.DataFrame, n_parts: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The largest parts, by their mean size over the leads, and the others. Those of zero are left out."""
    sizes = parts.abs().mean().to_numpy()
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return parts.iloc[:, order[:n_parts]], parts.iloc[:, order[n_parts:]]


def _label(part: tuple[str, Hashable]) -> str:
    kind, name = part
    words = plain_name(name)
    return f"{kind}: {words}" if words else kind
