"""Plots of what a model has learned, and of a decomposition."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..docstrings import FARM, NETWORK, documented
from . import canvas
from .canvas import Axes

_MAX_MODES = 40


@documented(FARM)
def plot_modes(modes: Any, signal: Any = None, *, ax: Any = None) -> np.ndarray:
    """Each mode of a decomposition on its own axes, over one time axis.

    Parameters
    ----------
    modes : pd.DataFrame, or array of shape (modes, time)
        A decomposer's output, a column per mode, or the modes that `vmd` returned. At most 40.
    signal : array-like, optional
        What was decomposed, drawn on top. An array of modes takes its stamps.
    ax : sequence of Axes, optional

    >>> from sktime_wind import MSFDecomposer
    >>> axes = plot_modes(MSFDecomposer().fit_transform(y), y)
    """
    signal = None if signal is None else pd.Series(signal)
    if not isinstance(modes, pd.DataFrame):
        values = np.atleast_2d(np.asarray(modes, float))
        if values.ndim != 2 or (signal is not None and len(signal) != values.shape[1]):
            raise ValueError(f"modes must have shape (modes, time), as long as signal, not {values.shape}.")
        modes = pd.DataFrame(values.T, None if signal is None else signal.index)
        modes = modes.rename(columns=lambda number: f"mode {number + 1}")
    if not 0 < modes.shape[1] <= _MAX_MODES:
        raise ValueError(f"modes must hold 1 to {_MAX_MODES} modes, not {modes.shape[1]:,}.")
    lines = [(canvas.text(name), mode, "C0") for name, mode in modes.items()]
    if signal is not None:
        lines.insert(0, (canvas.text(signal.name, "signal"), signal, canvas.OBSERVED))
    axes = canvas.panels(ax, len(lines), 1, (10, 0.8 + 1.1 * len(lines)), sharex=True)
    for panel, (name, line, colour) in zip(axes, lines, strict=True):
        panel.plot(canvas.time_axis(panel, line.index), line, colour, lw=0.9)
        panel.set_ylabel(name, rotation=0, ha="right", va="center")
        panel.margins(x=0)
    axes[0].figure.align_ylabels(axes)
    return axes


@documented(NETWORK)
def plot_graphs(forecaster: Any, *, ax: Any = None) -> np.ndarray:
    """The graph between variables, or a fleet's sites, that MST-GCN learned at each scale, as heat maps.

    Parameters
    ----------
    forecaster : fitted MSTGCNForecaster, or its `graphs_`
    ax : sequence of Axes, optional

    >>> axes = plot_graphs(model)
    """
    graphs = canvas.fitted_attribute(forecaster, "graphs_", Mapping)
    side = min(2.6 + 0.2 * max(map(len, graphs.values())), 8)
    axes = canvas.panels(ax, 1, len(graphs), (side * len(graphs) + 1, side + 1), sharey=True)
    strongest = max(graph.to_numpy().max() for graph in graphs.values())
    for panel, (scale, graph) in zip(axes, graphs.items(), strict=True):
        image = canvas.heat_map(panel, graph, cmap="Blues", vmin=0, vmax=strongest, aspect="auto")
        panel.set(title=f"Scale {canvas.text(scale)}", xlabel="from")
    axes[0].set_ylabel("to")
    axes[0].figure.colorbar(image, ax=axes, label="edge weight", shrink=0.8)
    return axes


@documented(NETWORK)
def plot_history(forecaster: Any, *, ax: Axes | None = None) -> Axes:
    """Training and validation loss by step, with the lowest validation loss marked.

    Parameters
    ----------
    forecaster : fitted neural forecaster, or its `history_`

    >>> ax = plot_history(model)
    """
    history = canvas.fitted_attribute(forecaster, "history_", pd.DataFrame)
    ax, entries = canvas.axes(ax), {}
    for name in ("train_loss", "validation_loss"):
        if len(losses := history[name].dropna()):
            (entries[name.replace("_", " ")],) = ax.plot(losses, marker=".")
    if len(losses):
        lowest = ax.plot(losses.idxmin(), losses.min(), "o", color=canvas.OBSERVED, mfc="none", ms=10)
        entries["lowest validation loss"] = lowest[0]
    ax.set(xlabel="step", ylabel="loss")
    ax.locator_params("x", integer=True)
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries)
    return ax
