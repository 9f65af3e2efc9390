"""Plots of forecasts and their errors."""

from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice
from ..comparison import PERSISTENCE, align_results
from ..docstrings import BACKTEST, SCENARIOS, documented
from ..result import BacktestResult
from . import canvas
from .canvas import Axes

_HIGHER_IS_BETTER = ("r2", "skill", "accuracy", "qualification_rate")
_TIMINGS = ("fit_seconds", "predict_seconds")
_LOWER_IS_BETTER = ("mse", "rmse", "mae", "nmae", "nrmse", "pinball", "crps", *_TIMINGS)
_ZERO_IS_BEST = ("bias", "nbias")
_RADAR_SCORES = ("rmse", "mae", "bias", "r2", "skill", "qualification_rate")
_RADAR_WORST = 0.2
_VIOLIN_POINTS = 5_000


@documented(BACKTEST)
def plot_error_by_lead(results: Any, score: str = "rmse", *, ax: Axes | None = None) -> Axes:
    """One score at each lead, beside persistence, on the cutoffs that all the backtests share.

    Parameters
    ----------
    score : str, default="rmse"
        A column of `BacktestResult.scores`.

    >>> ax = plot_error_by_lead(result, "nmae")
    """
    tables = {name: result.scores("lead") for name, result in align_results(results).items()}
    check_choice("score", score, max(tables.values(), key=np.size).columns)
    ax, entries = canvas.axes(ax, (8, 4.8)), {}
    for position, (name, table) in enumerate(tables.items()):
        if score in table:
            (entries[name],) = ax.plot(table[score], marker=".", **canvas.line_style(name, position))
    ax.set(xlabel="lead (steps)", ylabel=score)
    ax.locator_params("x", integer=True)
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries)
    return ax


@documented(BACKTEST)
def plot_predicted_vs_actual(
    result: BacktestResult, lead: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """The density of forecasts against actuals, with the line of perfect forecasts.

    >>> ax = plot_predicted_vs_actual(result)
    """
    actual, forecast = _observed_pairs(result, lead)
    ax, unit = canvas.axes(ax, (5.8, 4.8)), canvas.text(result.y.name, "power")
    low = min(actual.min(), forecast.min())
    high = max(actual.max(), forecast.max())
    cells = ax.hexbin(
        actual, forecast, gridsize=40, bins="log", mincnt=1, extent=(low, high, low, high), lw=0
    )
    ax.plot([low, high], [low, high], color="C3", linestyle="--")
    ax.set(xlabel=f"actual {unit}", ylabel=f"forecast {unit}", aspect="equal", title=_leads_title(lead))
    ax.figure.colorbar(cells, ax=ax, label="forecasts")
    return ax


@documented(BACKTEST)
def plot_violins(results: Any, lead: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The distribution of each model's forecasts beside that of the actuals, with their quartiles.

    >>> ax = plot_violins({"nielsen": result})
    """
    shared = align_results(results)
    reference = shared.pop(PERSISTENCE)
    samples = [_observed_pairs(reference, lead)[0], *(_observed_pairs(r, lead)[1] for r in shared.values())]
    ax = canvas.axes(ax, (max(6, 0.9 * len(samples)), 4.2))
    positions = range(len(samples))
    # Evenly spaced order statistics keep the shape, and bound the cost of the density estimate.
    thinned = [np.sort(each)[np.linspace(0, len(each) - 1, _VIOLIN_POINTS).astype(int)] for each in samples]
    violins: Any = ax.violinplot(thinned, positions, widths=0.8, showextrema=False)["bodies"]
    for position, violin in enumerate(violins):
        violin.set(color=canvas.line_style(None, position - 1)["color"] if position else "0.4", alpha=0.5)
    lower, median, upper = np.quantile(thinned, [0.25, 0.5, 0.75], axis=1)
    ax.vlines(positions, lower, upper, color=canvas.OBSERVED, lw=4)
    ax.plot(positions, median, "o", color="white", mec=canvas.OBSERVED)
    names = ["actual", *map(canvas.text, shared)]
    ax.set_xticks(positions, names, rotation=30, ha="right", rotation_mode="anchor")
    ax.set(ylabel=canvas.text(reference.y.name, "power"), title=_leads_title(lead))
    return ax


@documented(BACKTEST)
def plot_radar(table: pd.DataFrame, scores: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each forecaster as a polygon. A spoke runs from the table's worst value out to its best.

    Parameters
    ----------
    table : pd.DataFrame
        What `compare` returned.
    scores : sequence of str, optional
        At least three columns. By default rmse, mae, bias, r2, skill and qualification_rate.
    ax : polar Axes, optional

    >>> from sktime_wind import compare
    >>> ax = plot_radar(compare([result]))
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"table must be what compare returned, not {type(table).__name__}.")
    ranked = [name for name in table if name in _HIGHER_IS_BETTER + _LOWER_IS_BETTER + _ZERO_IS_BEST]
    scores = [name for name in _RADAR_SCORES if name in ranked] if scores is None else list(scores)
    if len(scores) < 3 or not set(scores) <= set(ranked):
        raise ValueError(f"scores must be at least three of {ranked}, not {scores}.")
    reach, labels = [], []
    for name in scores:
        values = table[name].abs() if name in _ZERO_IS_BEST else table[name]
        worst, best = values.agg(["min", "max"] if name in _HIGHER_IS_BETTER else ["max", "min"])
        share = (values - worst) / (best - worst) if best != worst else values * 0 + 1
        reach.append(_RADAR_WORST + (1 - _RADAR_WORST) * share.to_numpy())
        labels.append(f"{f'|{name}|' if name in _ZERO_IS_BEST else name}\n{worst:.3g} to {best:.3g}")
    ax, entries = canvas.axes(ax, (9.5, 5.4), polar=True), {}
    angles = np.linspace(0, 2 * np.pi, len(scores) + 1)
    for position, (name, radii) in enumerate(zip(table.index, np.transpose([*reach, reach[0]]), strict=True)):
        (entries[name],) = ax.plot(angles, radii, marker=".", **canvas.line_style(name, position))
    ax.set(theta_zero_location="N", theta_direction=-1, ylim=(0, 1.05), title="Further out is better")
    ax.set_yticks([_RADAR_WORST, 1], [])
    ax.set_xticks(angles[:-1], labels)
    ax.tick_params("x", pad=8)
    for label, side in zip(ax.get_xticklabels(), np.sign(np.sin(angles[:-1]).round(6)), strict=True):
        label.set_horizontalalignment({1: "left", 0: "center", -1: "right"}[side])  # type: ignore[arg-type]
    canvas.legend(ax, entries, outside=True, bbox_to_anchor=(1.32, 1.1))
    return ax


@documented(SCENARIOS)
def plot_reliability(results: Any, *, ax: Axes | None = None) -> Axes:
    """The share of actuals below each quantile. Calibrated quantiles lie on the diagonal.

    Where actuals equal a quantile, as at zero power, a bar spans the shares without and with them.

    Parameters
    ----------
    results : BacktestResult, or dict of them by name
        From backtests with `alpha`. Those without quantiles are left out.

    >>> ax = plot_reliability(result)
    """
    shared = align_results(results)
    if not any(result.alpha for result in shared.values()):
        raise ValueError("These backtests have no quantiles. Pass alpha= to backtest.")
    ax = canvas.axes(ax, (5.6, 5))
    entries: dict[Any, Any] = {}
    (entries["calibrated"],) = ax.plot([0, 1], [0, 1], **canvas.REFERENCE)
    for position, (name, result) in enumerate(shared.items()):
        if result.quantiles is not None:
            observed = result.actuals.notna().to_numpy()
            gaps = [(result.actuals - result.quantiles[level]).to_numpy()[observed] for level in result.alpha]
            below, tied = np.less(gaps, 0).mean(axis=1), np.equal(gaps, 0).mean(axis=1)
            style = canvas.line_style(None, position)
            entries[name] = ax.errorbar(result.alpha, below + tied / 2, tied / 2, marker="o", ms=4, **style)
    ax.set(xlabel="quantile level", ylabel="share of actuals below", xlim=(0, 1), ylim=(0, 1), aspect="equal")
    ax.grid(alpha=0.3)
    canvas.legend(ax, entries)
    return ax


def _observed_pairs(result: BacktestResult, lead: int | None) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(result, BacktestResult):
        raise TypeError(f"result must be what backtest returned, not {type(result).__name__}.")
    if lead is not None:
        check_choice("lead", lead, result.forecasts.columns)
        result = result.select(leads=[lead])
    observed = result.actuals.notna().to_numpy()
    if not observed.any():
        raise ValueError("No target of this backtest was observed, so there is nothing to draw.")
    return result.actuals.to_numpy()[observed], result.forecasts.to_numpy()[observed]


def _leads_title(lead: int | None) -> str:
    return "All leads" if lead is None else f"Lead {lead}"
