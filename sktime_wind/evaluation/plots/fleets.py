"""Plots of a fleet: its errors by site, and which sites inform which."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice, check_integer
from ..comparison import PERSISTENCE, align_results
from ..docstrings import FLEET, documented
from . import canvas
from .canvas import Axes

_MOST_NAMES_ON_A_MAP = 30
_MAP_SIZE = (7.5, 6)
_ARROW_WIDTH = 0.012  # as a share of the map's, before it is thinned for the number of sites


@documented(FLEET)
def plot_error_by_site(
    results: Any, score: str | None = None, *, coordinates: Any = None, ax: Axes | None = None
) -> Axes:
    """One score at each site: a row of dots beside persistence, or with coordinates, a map.

    Parameters
    ----------
    results : BacktestResult of a fleet, or dict of them by name
        A map shows one.
    score : str, optional
        A column of `BacktestResult.scores`. The default is nrmse, or without a capacity, rmse.

    >>> ax = plot_error_by_site(result, coordinates=y.attrs["coordinates"])
    """
    tables = {name: result.scores("site") for name, result in align_results(results).items()}
    available = max(tables.values(), key=np.size).columns
    score = score or ("nrmse" if "nrmse" in available else "rmse")
    check_choice("score", score, available)
    scores = {name: table[score] for name, table in tables.items() if score in table}
    if coordinates is None:
        return _draw_dots(scores, score, ax)
    names = [name for name in scores if name != PERSISTENCE] or [PERSISTENCE]
    if len(names) > 1:
        raise ValueError(f"A map shows one backtest, and these are {names}. Pass one, or no coordinates.")
    values = scores[names[0]]
    places = _map_positions(coordinates, values.index)
    ax = canvas.axes(ax, _MAP_SIZE)
    dots = _draw_map(ax, places, values.index, c=values.to_numpy(), plotnonfinite=True)
    ax.set_title(canvas.text(names[0]))
    ax.figure.colorbar(dots, ax=ax, label=score, shrink=0.8)
    return ax


@documented()
def plot_site_graph(
    forecaster: Any,
    coordinates: Any = None,
    *,
    scale: int | None = None,
    n_sources: int = 2,
    ax: Axes | None = None,
) -> Axes:
    """Who informs whom in a joint model: a matrix, or with coordinates, arrows on a map.

    Parameters
    ----------
    forecaster : forecaster fitted jointly to a fleet, or its `graphs_`
    scale : int, optional
        One key of `graphs_`. By default the graphs are averaged.
    n_sources : int, default=2
        On a map, each site gets an arrow from this many of the sites that it takes most from.

    >>> import pandas as pd
    >>> graph = pd.DataFrame([[0, 1], [1, 0]], ["east", "west"], ["east", "west"])
    >>> ax = plot_site_graph({1: graph}, {"east": (52.1, 10.8), "west": (51.9, 9.7)})
    """
    graphs = canvas.fitted_attribute(forecaster, "graphs_", Mapping)
    check_choice("scale", scale, [None, *graphs])
    check_integer("n_sources", n_sources, 1)
    chosen = list(graphs.values()) if scale is None else [graphs[scale]]
    sites = chosen[0].index
    weights = np.mean([graph.loc[sites, sites].to_numpy(float) for graph in chosen], axis=0)
    if coordinates is None:
        side = min(4 + 0.15 * len(sites), 10)
        ax = canvas.axes(ax, (side + 1, side))
        drawn = canvas.heat_map(ax, pd.DataFrame(weights, sites, sites), cmap="Blues", vmin=0)
        ax.set(xlabel="from", ylabel="to")
    else:
        places, ax = _map_positions(coordinates, sites), canvas.axes(ax, _MAP_SIZE)
        _draw_map(ax, places, sites, color="0.6")
        drawn = _draw_arrows(ax, places, weights, n_sources)
    ax.set_title("Who informs whom" + ("" if scale is None else f", at scale {canvas.text(scale)}"))
    ax.figure.colorbar(drawn, ax=ax, label="edge weight", shrink=0.8)
    return ax


def _draw_dots(scores: dict[Any, pd.Series], score: str, ax: Axes | None) -> Axes:
    sites = next(iter(scores.values())).sort_values().index
    ax, entries = canvas.axes(ax, (7, min(2 + 0.22 * len(sites), 11))), {}
    for position, (name, values) in enumerate(scores.items()):
        colour = canvas.line_style(name, position)["color"]
        marker = "x" if name == PERSISTENCE else "o"
        (entries[name],) = ax.plot(values[sites].to_numpy(), range(len(sites)), marker, color=colour, ms=5)
    ax.set_yticks(*canvas.ticks(sites))
    ax.set_xlabel(score)
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries, outside=True)
    return ax


def _map_positions(coordinates: Any, sites: pd.Index) -> np.ndarray:
    """Each site's longitude and latitude, in the order of a plot's x and y."""
    if isinstance(coordinates, pd.DataFrame):
        names = ["latitude", "longitude"]
        table = coordinates[names] if set(names) <= set(coordinates.columns) else coordinates
        coordinates = dict(zip(table.index, table.to_numpy().tolist(), strict=True))
    if not isinstance(coordinates, Mapping):
        raise TypeError(f"coordinates must map each site to (latitude, longitude), not {coordinates!r}.")
    places = []
    for site in sites.tolist():
        if site not in coordinates:
            raise ValueError(f"coordinates has no place for the site {site!r}. Add it.")
        problem = f"The site {site!r} must be at (latitude, longitude) in degrees, not {coordinates[site]!r}."
        try:
            latitude, longitude = map(float, coordinates[site])
        except (TypeError, ValueError) as error:
            raise ValueError(problem) from error
        if not (abs(latitude) < 90 and abs(longitude) <= 360):
            raise ValueError(problem)
        places.append((longitude, latitude))
    return np.array(places)


def _draw_map(ax: Axes, places: np.ndarray, sites: pd.Index, **style: Any) -> Any:
    size = np.clip(3000 / len(sites), 12, 110)
    dots = ax.scatter(places[:, 0], places[:, 1], size, edgecolors=canvas.OBSERVED, linewidths=0.5, **style)
    if len(sites) <= _MOST_NAMES_ON_A_MAP:
        for site, place in zip(sites, places, strict=True):
            ax.annotate(canvas.text(site), place, (6, 6), textcoords="offset points", fontsize="small")
    ax.set(xlabel="longitude (°)", ylabel="latitude (°)")
    ax.margins(0.12)
    ax.ticklabel_format(useOffset=False)
    # A degree of longitude shrinks towards the poles.
    ax.set_aspect(1 / np.cos(np.radians(places[:, 1].mean())), adjustable="datalim")
    return dots


def _draw_arrows(ax: Axes, places: np.ndarray, weights: np.ndarray, n_sources: int) -> Any:
    strongest = np.argsort(-weights, axis=1, kind="stable")[:, :n_sources]
    targets = np.repeat(np.arange(len(places)), strongest.shape[1])
    sources = strongest.ravel()
    strengths = weights[targets, sources]
    drawn = np.argsort(strengths)[np.sort(strengths) > 0]  # the strongest last, and so on top
    tails = places[sources[drawn]]
    spans = places[targets[drawn]] - places[sources[drawn]]
    width = _ARROW_WIDTH / max(2.0, len(places) ** 0.35)
    # An arrow stops short at both ends, to leave its head clear of the site's dot.
    return ax.quiver(
        *(tails + 0.08 * spans).T,
        *(0.84 * spans).T,
        strengths[drawn],
        angles="xy",
        scale_units="xy",
        scale=1,
        width=width,
        cmap="viridis_r",
        clim=(0, strengths.max() or 1),
    )
