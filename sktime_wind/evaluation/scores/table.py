"""Tables made from a result's targets: one long frame, with a row for each forecast at each lead.

Its columns are `row`, the target's position in y, `actual`, `forecast`, `lead` and each quantile's level.
"""

from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice
from ..indexes import number_sites
from . import formulas

SEASONS = ("DJF", "MAM", "JJA", "SON")
_KEYS = ("site", "lead", "hour", "season", "month")


def score_table(targets: pd.DataFrame, by: Any, index: pd.Index, alpha: list[float]) -> pd.DataFrame:
    """A row of scores for each group. `index` is that of y.

    The targets also have `persistence`, and may have `capacity`, `cost` and the measures of scenarios.
    """
    column = {name: values.to_numpy() for name, values in targets.items()}
    actual, error = column["actual"], column["forecast"] - column["actual"]
    groups, labels = _group_targets(by, targets, index)
    bins = np.where(np.isnan(actual), len(labels), groups)  # a last bin takes those that were not observed
    counts = np.bincount(bins, minlength=len(labels) + 1)[:-1]

    def mean(values: np.ndarray) -> np.ndarray:
        return formulas.ratio(np.bincount(bins, values, len(labels) + 1)[:-1], counts)

    mse = mean(error**2)
    scores = {
        "n": counts,
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": mean(np.abs(error)),
        "bias": mean(error),
        "r2": formulas.skill(mse, targets["actual"].groupby(groups).var(ddof=0).to_numpy()),
        "skill": formulas.skill(mse, mean((column["persistence"] - actual) ** 2)),
    }
    if "capacity" in column:
        share = error / column["capacity"]
        scores |= formulas.normalized_scores(formulas.mean_where(mean, ~np.isnan(share)), share)
    if alpha:
        scores |= formulas.quantile_scores(mean, actual, targets[alpha].to_numpy(), alpha)
    if "crps" in column:
        scores["crps"] = mean(column["crps"])
        scores |= _brier_scores(formulas.mean_where(mean, ~np.isnan(column["ramp"])), column)
    if "cost" in column:
        scores["imbalance_cost"] = mean(column["cost"])
        scores["cost_per_energy"] = formulas.ratio(scores["imbalance_cost"], mean(actual))
    return pd.DataFrame(scores, labels)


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
    rows = [row for first, last in spans.to_numpy() for row in range(first, last + 1)]
    table = newest.reindex(rows)
    # A target keeps its own actual, since `compare` may have masked it.
    table["actual"] = np.where(table["forecast"].isna(), y.to_numpy()[rows], table["actual"])
    return table.set_axis(y.index[rows])


def _brier_scores(mean: formulas.Mean, column: dict[str, np.ndarray]) -> formulas.Scores:
    def brier(prefix: str) -> np.ndarray:
        """The scores of ramps, of rises and of falls, by the probabilities that have this prefix."""
        rise, fall, ramp = column[f"{prefix}rise"], column[f"{prefix}fall"], column["ramp"]
        errors = rise + fall - (ramp != 0), rise - (ramp > 0), fall - (ramp < 0)
        return np.array([mean(error**2) for error in errors])

    own, climatology = brier(""), brier("usual_")
    skills = zip(("ramp_skill", "rise_skill", "fall_skill"), formulas.skill(own, climatology), strict=True)
    return {"ramp_brier": own[0], "ramp_brier_climatology": climatology[0], **dict(skills)}


def _group_targets(by: Any, targets: pd.DataFrame, index: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Each target's group as a number, and the label of each number."""
    if not isinstance(by, list | tuple):
        check_choice("by", by, (None, "overall", *_KEYS))
        by = [] if by in (None, "overall") else [by]
    for key in by:
        check_choice("by", key, _KEYS)
    if len(set(by)) < len(by):
        raise ValueError(f"by must name each key once, not {by!r}.")
    if not by:
        return np.zeros(len(targets), int), pd.Index(["overall"])[: len(targets)]
    codes, labels = zip(*(_group_by_key(key, targets, index) for key in by), strict=True)
    sizes = [len(each) for each in labels]
    groups, present = pd.factorize(np.ravel_multi_index(codes, sizes), sort=True)
    chosen = [each[places] for each, places in zip(labels, np.unravel_index(present, sizes), strict=True)]
    levels = [each.get_level_values(level) for each in chosen for level in range(each.nlevels)]
    return groups, pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _group_by_key(key: str, targets: pd.DataFrame, index: pd.Index) -> tuple[np.ndarray, pd.Index]:
    rows, times = targets["row"].to_numpy(), index.get_level_values(-1)
    if key == "lead":
        codes, leads = targets["lead"].factorize()
        return codes, leads.rename("lead")
    if key == "site":
        if index.nlevels == 1:
            raise ValueError("Scores by site need the backtest of a fleet, and this is of one series.")
        numbers, sites = number_sites(index)
        return numbers[rows], sites
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        raise ValueError(f"Scores by {key} need dates, and y is indexed by integers.")
    if key == "hour":
        return times.hour.to_numpy()[rows], pd.Index(np.arange(24), name="hour")
    if key == "season":
        return times.month.to_numpy()[rows] % 12 // 3, pd.Index(SEASONS, name="season")
    codes, months = pd.factorize((times.year - 1970) * 12 + times.month - 1, sort=True)
    return codes[rows], pd.PeriodIndex.from_ordinals(months.astype(np.int64), freq="M", name="month")
