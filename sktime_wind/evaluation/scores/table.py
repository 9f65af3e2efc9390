"""Tables made from a result's targets: one long table, with a row for each forecast at each lead.

Its columns are `row`, the target's position in y, `actual`, `forecast`, `lead` and each quantile's level.
"""

from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice
from ...data.names import number_sites
from . import formulas

RAMP_COLUMNS = ["ramp_brier", "ramp_brier_climatology", "ramp_skill", "rise_skill", "fall_skill"]
SEASONS = ("DJF", "MAM", "JJA", "SON")
_KEYS = ("site", "lead", "hour", "day", "season", "month")
_PERIODS = {"day": "D", "month": "M"}

Targets = dict[Any, np.ndarray]


def score_table(targets: Targets, by: Any, index: pd.Index, leads: pd.Index, alpha: list[float]) -> Any:
    """A row of scores for each group of targets. `index` is that of y.

    The targets also have `persistence`, and may have `capacity`, `cost` and the measures of scenarios.
    """
    groups, labels = _group_targets(by, targets["row"], index, leads)
    present = np.flatnonzero(sizes := np.bincount(groups))
    # Small integers sort in linear time.
    order = np.argsort(groups.astype(np.min_scalar_type(len(labels))), kind="stable")
    scored = {name: values for name, values in targets.items() if name not in ("row", "lead")}
    rows = []
    for members in np.split(order, sizes[present].cumsum())[:-1]:
        observed = members[~np.isnan(targets["actual"][members])]
        rows.append(_scores({name: values[observed] for name, values in scored.items()}, alpha))
    return pd.DataFrame(rows, labels[present])


def _scores(targets: Targets, alpha: list[float]) -> formulas.Scores:
    mean, actual = formulas.overall_mean, targets["actual"]
    error = targets["forecast"] - actual
    shifted = actual - actual[:1]  # so that constant actuals have a variance of exactly zero
    mse = mean(error**2)
    scores = {
        "n": len(error),
        "mse": mse,
        "rmse": mse**0.5,
        "mae": mean(np.abs(error)),
        "bias": mean(error),
        "r2": formulas.skill(mse, mean((shifted - mean(shifted)) ** 2)),
        "skill": formulas.skill(mse, mean((targets["persistence"] - actual) ** 2)),
    }
    if "capacity" in targets:
        share = error / targets["capacity"]
        scores |= formulas.normalized_scores(mean, share[~np.isnan(share)])
    if alpha:
        quantiles = np.column_stack([targets[level] for level in alpha])
        scores |= formulas.quantile_scores(mean, actual, quantiles, alpha)
    if "crps" in targets:
        scores["crps"] = mean(targets["crps"])
        scores |= _brier_scores(formulas.mean_where(mean, ~np.isnan(targets["ramp"])), targets)
    if "cost" in targets:
        scores["imbalance_cost"] = mean(targets["cost"])
        scores["cost_per_energy"] = formulas.ratio(scores["imbalance_cost"], mean(actual))
    return scores


def energy_scores(energy: pd.DataFrame, alpha: list[float]) -> dict[str, float]:
    """The scores of the quantiles in a result's `energy`, over the forecasts that were wholly observed."""
    energy = energy.dropna()
    actual, quantiles = energy["actual"].to_numpy(), energy[alpha].to_numpy()
    scores = {"n": len(energy)} | formulas.quantile_scores(formulas.overall_mean, actual, quantiles, alpha)
    return {f"energy_{name}": scores.get(name, np.nan) for name in ("n", "pinball", "coverage")}


def stitch(targets: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """The newest forecast for each row of y, from each site's first target to its last."""
    made = targets.dropna(subset="forecast")
    newest = made.sort_values("lead", kind="stable").drop_duplicates("row").set_index("row")
    spans = newest.index.to_series().groupby(number_sites(y.index)[0][newest.index]).agg(["min", "max"])
    rows = np.concatenate([np.arange(0), *(np.arange(first, last + 1) for first, last in spans.to_numpy())])
    table = newest.reindex(rows)
    # A target keeps its own actual, since `compare` may have masked it.
    table["actual"] = np.where(table["forecast"].isna(), y.to_numpy()[rows], table["actual"])
    return table.set_axis(y.index[rows])


def _brier_scores(mean: formulas.Mean, targets: Targets) -> formulas.Scores:
    def brier(prefix: str) -> np.ndarray:
        """The scores of ramps, of rises and of falls, by the probabilities that have this prefix."""
        rise = targets[f"{prefix}rise"]
        fall = targets[f"{prefix}fall"]
        ramp = targets["ramp"]
        errors = rise + fall - (ramp != 0), rise - (ramp > 0), fall - (ramp < 0)
        return np.array([mean(error**2) for error in errors])

    own, climatology = brier(""), brier("usual_")
    scores = own[0], climatology[0], *formulas.skill(own, climatology)
    return dict(zip(RAMP_COLUMNS, scores, strict=True))


def _group_targets(
    by: Any, rows: np.ndarray, index: pd.Index, leads: pd.Index
) -> tuple[np.ndarray, pd.Index]:
    """Each target's group as a number, and the label of each number."""
    if not isinstance(by, list | tuple):
        check_choice("by", by, (None, "overall", *_KEYS))
        by = [] if by in (None, "overall") else [by]
    for key in by:
        check_choice("by", key, _KEYS)
    if len(set(by)) < len(by):
        raise ValueError(f"by must name each key once, not {by!r}.")
    if not by:
        return np.zeros(len(rows), int), pd.Index(["overall"])
    codes, labels = zip(*(_group_by_key(key, rows, index, leads) for key in by), strict=True)
    if len(by) == 1:
        return codes[0], labels[0]
    sizes = [len(each) for each in labels]
    groups, present = pd.factorize(np.ravel_multi_index(codes, sizes), sort=True)
    chosen = [each[places] for each, places in zip(labels, np.unravel_index(present, sizes), strict=True)]
    levels = [each.get_level_values(level) for each in chosen for level in range(each.nlevels)]
    return groups, pd.MultiIndex.from_arrays(levels)


def _group_by_key(key: str, rows: np.ndarray, index: pd.Index, leads: pd.Index) -> tuple[Any, pd.Index]:
    if key == "lead":
        return np.tile(np.arange(len(leads)), len(rows) // len(leads)), leads
    if key == "site":
        if index.nlevels == 1:
            raise ValueError("Scores by site need the backtest of a fleet, and this is of one series.")
        numbers, sites = number_sites(index)
        return numbers[rows], sites
    times = index.get_level_values(-1)
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        raise ValueError(f"Scores by {key} need dates, and y is indexed by integers.")
    if key == "hour":
        return times.hour.to_numpy()[rows], pd.Index(np.arange(24), name="hour")
    if key == "season":
        return times.month.to_numpy()[rows] % 12 // 3, pd.Index(SEASONS, name="season")
    freq, is_periods = _PERIODS[key], isinstance(times, pd.PeriodIndex)
    periods = times.asfreq(freq) if is_periods else times.tz_localize(None).to_period(freq)
    codes, labels = periods.factorize(sort=True)
    return codes[rows], labels.rename(key)
