"""Scores of one forecast's equally likely paths, which lie along the last axis.

They are written out since scoringrules, which the tests check them against, holds every pair of paths or
of targets at once: several gigabytes for a fleet.
"""

import numpy as np

from . import formulas


def crps(actual: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score of each target."""
    n_paths = paths.shape[-1]
    errors = np.sort(paths) - actual[..., None]
    half_spread = errors @ (2 * np.arange(n_paths) + 1.0 - n_paths) / n_paths**2
    return np.abs(errors).mean(-1) - half_spread


def rank_span(actual: np.ndarray, paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each actual's rank begins and ends, from 0 to 1. One that equals some paths spans them all."""
    below = (paths < actual[..., None]).sum(-1)
    not_above = (paths <= actual[..., None]).sum(-1)
    n_ranks = np.where(np.isnan(actual), np.nan, paths.shape[-1] + 1)
    return below / n_ranks, (not_above + 1) / n_ranks


def energy_score(actual: np.ndarray, paths: np.ndarray) -> float:
    """The CRPS of all observed targets at once. Distances are root mean squares, so gaps do not shrink it."""
    errors = paths - actual[..., None]
    errors = errors[~np.isnan(errors[..., 0])]
    if not len(errors):
        return np.nan
    products = errors.T @ errors / len(errors)
    squares = products.diagonal()
    between_paths = np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))
    return float(np.sqrt(squares).mean() - between_paths.mean() / 2)


def variogram_score(actual: np.ndarray, paths: np.ndarray) -> float:
    """The mean, of order 1/2, over observed pairs that lie 1, 2, 4, ... leads or sites apart.

    `actual` is [site, lead]. Every pair would cost the square of their number.
    """
    misses = [np.empty(0)]
    for truth, drawn in ((actual, paths), (actual.T, paths.swapaxes(0, 1))):
        for lag in 2 ** np.arange((len(truth) - 1).bit_length()):
            expected = np.sqrt(np.abs(drawn[lag:] - drawn[:-lag])).mean(-1)
            misses.append((np.sqrt(np.abs(truth[lag:] - truth[:-lag])) - expected).ravel())
    errors = np.concatenate(misses)
    return formulas.overall_mean(errors[~np.isnan(errors)] ** 2)


def ramp_shares(change: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The shares of the known changes that are rises, and that are falls; NaN where none is known."""
    direction = formulas.ramp_direction(change, threshold)
    n_known = (~np.isnan(change)).sum(-1)
    return formulas.ratio((direction > 0).sum(-1), n_known), formulas.ratio((direction < 0).sum(-1), n_known)
