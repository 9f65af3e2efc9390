"""All that is read from a state's one distribution: the mean, quantiles, variances and scenarios.

Each view takes a state and a request first, so that `PerSite` can apply it to every series.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_size
from ..data.tally import one_warning
from ..model.forecast import Forecast
from ..model.scenarios import FEWEST_PATHS, draw_ranks
from .state import FittedState, Request

# The paths behind a total's quantiles, a variance and a distribution are the same at every call.
N_OWN_PATHS, OWN_SEED = 1000, 0
_MOST_OWN_VALUES = 20_000_000
Made = tuple[Forecast, np.ndarray]  # a forecast that is at hand, and its leads


def mean(state: FittedState, request: Request, made: Made | None = None) -> pd.DataFrame:
    """The frame of `predict`."""
    forecast, leads = made or state.forecast(request, with_quantiles=False)
    return state.frame(leads, forecast.mean()[0, ..., None], list(request.names))


def quantiles(
    state: FittedState, request: Request, alpha: list[float], made: Made | None = None
) -> pd.DataFrame:
    """The frame of `predict_quantiles`."""
    forecast, leads = made or state.forecast(request, with_quantiles=True)
    paths = _own_paths(state, forecast, leads) if state.layout.totals else np.empty(0)
    return state.frame(
        leads,
        forecast.quantiles(alpha)[0],
        pd.MultiIndex.from_product([request.names, alpha]),
        of_total=lambda sites: np.quantile(paths[sites].sum(0), alpha, axis=-1).T,
    )


def everything(
    state: FittedState, request: Request, alpha: list[float], n_scenarios: int, seed: int
) -> pd.DataFrame:
    """The frames of the mean, the quantiles and the paths, of one forecast, on (kind, y's column, label)."""
    made = state.forecast(request, with_quantiles=True)
    parts = {
        "mean": mean(state, request, made).set_axis(pd.MultiIndex.from_product([request.names, [0]]), axis=1),
        "quantiles": quantiles(state, request, alpha, made),
        "scenarios": scenarios(state, request, n_scenarios, seed, made),
    }
    return pd.concat(parts, axis=1)


def variance(state: FittedState, request: Request, cov: bool) -> pd.DataFrame:
    """The frame of `predict_var`."""
    forecast, leads = state.forecast(request, with_quantiles=True)
    history = state.history
    columns: Any = list(request.names)
    if cov:
        check_size(len(history.recent.sites), len(leads), len(leads), "Ask for fewer leads.")
        columns = pd.MultiIndex.from_product([columns, history.recent.grid.stamps(history.cutoff + leads)])
    paths = _own_paths(state, forecast, leads)
    paths = paths - paths.mean(-1, keepdims=True)

    def moments(own: np.ndarray) -> np.ndarray:
        return own @ own.mT / own.shape[-1] if cov else np.square(own).mean(-1, keepdims=True)

    return state.frame(leads, moments(paths), columns, of_total=lambda sites: moments(paths[sites].sum(0)))


def scenarios(
    state: FittedState, request: Request, n_scenarios: int, seed: int, made: Made | None = None
) -> pd.DataFrame:
    """Paths, with columns on (y's column, scenario)."""
    forecast, leads = made or state.forecast(request, with_quantiles=True)
    ranks = _ranks(state.predictor, state.history.cutoff, leads, n_scenarios, seed, request.stream)
    columns = pd.MultiIndex.from_product([request.names, range(n_scenarios)])
    return state.frame(leads, forecast.paths(ranks)[..., :n_scenarios], columns)


def rolling(
    state: FittedState, request: Request, cutoffs: pd.Index, leads: np.ndarray, alpha: list[float]
) -> np.ndarray:
    """The mean and the quantiles, as [cutoff, site, lead, 1 + alpha]."""
    recent = state.history.recent
    values = np.full((len(cutoffs), len(recent.sites), len(leads), 1 + len(alpha)), np.nan)
    for block in state.forecasts_in_blocks(request, recent.grid.rows(cutoffs), leads, bool(alpha)):
        values[block.places, ..., 0] = block.forecast.mean()
        if alpha:
            values[block.places, ..., 1:] = block.forecast.quantiles(alpha)
    return values[:, state.order]


def rolling_scenarios(
    state: FittedState, request: Request, cutoffs: pd.Index, leads: np.ndarray, n_paths: int, seed: int
) -> Iterator[np.ndarray]:
    """For each cutoff in turn, paths [site, lead, scenario]."""
    rows = state.history.recent.grid.rows(cutoffs)
    blocks = state.forecasts_in_blocks(request, rows, leads, with_quantiles=True)
    order = state.order
    while True:
        # A warning must not be left open across a yield, when the caller's code runs.
        with one_warning():
            if (block := next(blocks, None)) is None:
                break
        ranked_at = None
        for number, place in enumerate(block.places):
            if (n_scored := block.predictor.calibration.n_scored(rows[place])) != ranked_at:
                ranks = _ranks(block.predictor, rows[place], leads, n_paths, seed, request.stream)
                ranked_at = n_scored
            yield block.forecast.at(number).paths(ranks)[order, :, :n_paths]


def _own_paths(state: FittedState, forecast: Forecast, leads: np.ndarray) -> np.ndarray:
    predictor: Any = state.predictor
    n_paths = min(N_OWN_PATHS, _MOST_OWN_VALUES // math.prod(predictor.calibration.scores.shape[1:]))
    return forecast.paths(_ranks(predictor, state.history.cutoff, leads, n_paths, OWN_SEED))


def _ranks(
    predictor: Any, cutoff: int, leads: np.ndarray, n_paths: int, seed: int, stream: int = 0
) -> np.ndarray:
    calibration = predictor.calibration  # every one that gives quantiles has it
    n_paths = max(n_paths, FEWEST_PATHS)
    n_sites = calibration.scores.shape[1]
    check_size(n_sites, int(leads.max()), n_paths, "Ask for fewer scenarios or leads.")
    return draw_ranks(calibration, cutoff, leads, n_paths, seed, stream)
