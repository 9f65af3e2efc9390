"""The order of a forecast's paths: how errors went together in the past, over leads and sites.

Each path takes one past probe's errors at every site and lead. Only their ranks among the paths are kept,
and those pick from today's quantiles (the Schaake shuffle; Clark et al., 2004).
"""

import math

import numpy as np
from numpy.random import Generator

from .calibration import MOST_PROBES, Calibration, Mixing

FEWEST_PATHS = 100  # fewer would leave out the tails, so they are picked from this many


def draw_ranks(
    calibration: Calibration, cutoff: int, leads: np.ndarray, n_paths: int, seed: int, stream: int = 0
) -> np.ndarray:
    """Each path's rank among the paths, as [site, lead, path], from the probes scored by `cutoff`.

    Models of different sites that share a `seed` draw the same dates, so their paths can be summed.
    Each needs a `stream` of its own.
    """
    (scores, ages), mixing = _bank(calibration, cutoff), calibration.mixing
    scores = _with_wider_sums(_with_wider_sums(scores, 1, mixing.wider_total), 2, mixing.wider_energy)
    first, second, common, own = np.random.SeedSequence(seed).spawn(4)
    n_blocks = (int(leads.max()) - 1) // calibration.horizon + 1
    is_end_to_end = calibration.schedule.stride == calibration.horizon
    fields, others = (
        _fields(scores, _pick(ages, mixing.n_blanks, n_paths, picks), n_blocks, is_end_to_end)
        for picks in (first, second)
    )
    signs = np.resize(np.array([mixing.blend, -mixing.blend], np.float32), n_paths)[:, None, None]
    fields = (1 - mixing.blend**2) ** 0.5 * fields + signs * np.where(np.isnan(others), 0, others)
    fields = np.ascontiguousarray(fields[..., : leads.max()].T)  # [lead, site, path]
    own_noise = np.random.default_rng([*own.generate_state(2), stream])
    _fill(fields, *_correlations(scores, mixing), np.random.default_rng(common), own_noise)
    # Paths that drew the same probes are told apart at random, and alike at every site and lead.
    fields = fields[leads - 1].swapaxes(0, 1) + np.linspace(0, 1e-3, n_paths, dtype=np.float32)
    ranks = np.empty(fields.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(fields), np.arange(n_paths, dtype=np.int32), -1)
    return ranks


def _bank(calibration: Calibration, cutoff: int) -> tuple[np.ndarray, np.ndarray]:
    """The usable probes' scores, oldest first, and a number for each that only its date decides."""
    end, schedule = int(calibration.n_scored(cutoff)), calibration.schedule
    if not end:
        return calibration.scores[:0].astype(np.float32), np.zeros(0, int)
    recent = slice(max(end - schedule.n_kept, 0), end)
    scores, probes = calibration.scores[recent].astype(np.float32), calibration.probes[recent]
    n_targets = np.count_nonzero(~np.isnan(scores), (1, 2))
    usable = n_targets >= calibration.mixing.least_complete * n_targets.max()
    return scores[usable], (probes[usable] - schedule.anchor) // schedule.stride


def _with_wider_sums(scores: np.ndarray, axis: int, factor: float) -> np.ndarray:
    """Scores of the same size that have more in common along an axis, so that their sum is wider."""
    measured = ~np.isnan(scores)
    if scores.shape[axis] == 1 or not measured.any():
        return scores
    filled, counts = np.where(measured, scores, 0), measured.sum(axis, keepdims=True, dtype=np.float32)
    common = filled.sum(axis, keepdims=True) / np.maximum(counts, 1)
    share = float(np.clip((counts * common**2).sum() / (np.vdot(filled, filled) + 1e-9), 1e-6, 1 - 1e-6))
    wanted = min(factor**2 * share, (1 + share) / 2)
    return ((1 - wanted) / (1 - share)) ** 0.5 * (scores - common) + (wanted / share) ** 0.5 * common


def _pick(dates: np.ndarray, n_blanks: int, n_paths: int, seed: np.random.SeedSequence) -> np.ndarray:
    """A probe for each path, about equally often; -1 for a blank.

    A path draws from a fixed range of dates until it finds one, so banks that differ still mostly agree.
    """
    if not len(dates):
        return np.full(n_paths, -1)
    generator, unused = np.random.default_rng(seed), -2
    places = np.r_[np.full(MOST_PROBES, unused), np.full(n_blanks, -1)]
    places[dates % MOST_PROBES] = np.arange(len(dates))
    picks, n_rounds = np.full(n_paths, unused), math.ceil(n_paths / len(places))
    while (is_open := picks == unused).any():
        drawn = generator.permutation(n_rounds * len(places))[:n_paths] % len(places)
        picks[is_open] = places[drawn[is_open]]
    return picks


def _fields(scores: np.ndarray, picks: np.ndarray, n_blocks: int, is_end_to_end: bool) -> np.ndarray:
    """The picked probes' scores [path, site, lead]. Past their horizon come the next ones', or gaps."""
    padded = np.concatenate([scores, np.full((1, *scores.shape[1:]), np.nan, np.float32)])
    following = np.where(
        (picks >= 0) & is_end_to_end, (picks + np.arange(1, n_blocks)[:, None]) % max(len(scores), 1), -1
    )
    places = [picks, *following]
    return np.concatenate([padded[own] for own in places], -1)


def _fill(
    fields: np.ndarray, persistence: np.ndarray, shared_share: float, common: Generator, own: Generator
) -> None:
    """Make up the gaps in `fields` [lead, site, path], to follow the lead before and the other sites.

    `shared_share` is the part of a surprise's variance that all the sites have in common.
    """
    previous, own_share = np.zeros(fields.shape[1:], np.float32), 1 - shared_share
    for lead, field in enumerate(fields):
        noise = common.standard_normal(field.shape[1])
        if len(paths := np.flatnonzero(np.isnan(field).any(0))):
            kept = persistence[min(lead, len(persistence)) - 1] if lead else 0.0
            expected, spread = kept * previous[:, paths], np.sqrt(1 - kept**2)
            surprises = (field[:, paths] - expected) / spread
            missing = np.isnan(surprises)
            # What the sites' surprises have in common, given those that were measured.
            precision = 1 + shared_share / own_share * (~missing).sum(0)
            shared = np.sqrt(shared_share) / own_share * np.nansum(surprises, 0) / precision
            shared = shared + noise[paths] / np.sqrt(precision)
            made_up = np.sqrt(shared_share) * shared + np.sqrt(own_share) * own.standard_normal(missing.shape)
            field[:, paths] = expected + spread * np.where(missing, made_up, surprises)
        previous = field


def _correlations(scores: np.ndarray, mixing: Mixing) -> tuple[np.ndarray, float]:
    """Of errors at each lead and the next, and of those at two sites."""
    measured = ~np.isnan(scores)
    scores = np.where(measured, scores, 0)
    earlier, later = scores[..., :-1] * measured[..., 1:], scores[..., 1:] * measured[..., :-1]
    products, squares = (np.einsum("psl,psl->l", *pair) for pair in ((earlier, later), (later, later)))
    squares = (squares + np.einsum("psl,psl->l", earlier, earlier)) / 2
    persistence = (products + mixing.prior_probes * mixing.prior_persistence) / (
        squares + mixing.prior_probes
    )

    own = np.einsum("psl,psl->pl", scores, scores)
    across, pairs = (scores.sum(1) ** 2 - own).sum(), (own * (measured.sum(1) - 1)).sum()
    prior = mixing.prior_probes * scores[0:1].size if len(scores) else 1
    site_correlation = (across + prior * mixing.prior_site_correlation) / (pairs + prior)
    return np.r_[persistence, mixing.prior_persistence].clip(0, 0.999), float(
        np.clip(site_correlation, 0, 0.95)
    )
