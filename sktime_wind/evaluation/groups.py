"""The rows of a table of scores: which forecasts each of them pools."""

from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_choice
from .site_index import number_sites

SEASONS = ("DJF", "MAM", "JJA", "SON")
_KEYS = ("site", "lead", "hour", "season", "month")

Groups = tuple[np.ndarray, pd.Index]  # each forecast's group as a number, and the label of each number


def group_targets(by: Any, index: pd.Index, targets: np.ndarray, leads: pd.Index) -> Groups:
    """Group forecasts whose `targets[forecast, lead]` are rows of a result's `y`, which has this index."""
    if not isinstance(by, list | tuple):
        check_choice("by", by, (None, "overall", *_KEYS))
        by = [] if by in (None, "overall") else [by]
    for key in by:
        check_choice("by", key, _KEYS)
    if len(set(by)) < len(by):
        raise ValueError(f"by must name each key once, not {by!r}.")
    if not by:
        return np.zeros(targets.size, int), pd.Index(["overall"])
    groups = [_group(key, index, targets, leads) for key in by]
    if len(groups) == 1:
        return groups[0]
    codes, labels = zip(*groups, strict=True)
    sizes = [len(each) for each in labels]
    combined, present = pd.factorize(np.ravel_multi_index(codes, sizes), sort=True)
    chosen = [each[places] for each, places in zip(labels, np.unravel_index(present, sizes), strict=True)]
    levels = [each.get_level_values(level) for each in chosen for level in range(each.nlevels)]
    return combined, pd.MultiIndex.from_arrays(levels)


def _group(key: str, index: pd.Index, targets: np.ndarray, leads: pd.Index) -> Groups:
    if key == "lead":
        return np.arange(targets.size) % targets.shape[1], leads
    if key == "site":
        if index.nlevels == 1:
            raise ValueError("Scores by site need the backtest of a fleet, and this is of one series.")
        numbers, sites = number_sites(index)
        return numbers[targets.ravel()], sites
    times = index.get_level_values(-1)
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        raise ValueError(f"Scores by {key} need dates, and y is indexed by integers.")
    if key == "hour":
        return times.hour.to_numpy()[targets.ravel()], pd.Index(np.arange(24), name="hour")
    months = ((times.year - 1970) * 12 + times.month - 1).to_numpy()[targets.ravel()]
    if key == "season":
        return (months + 1) % 12 // 3, pd.Index(SEASONS, name="season")
    codes, ordinals = pd.factorize(months, sort=True)
    return codes, pd.PeriodIndex.from_ordinals(ordinals.astype(np.int64), freq="M", name="month")
