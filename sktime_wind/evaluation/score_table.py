"""A table of scores, from forecasts laid out flat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from . import formulas
from .groups import Groups
from .scenario_scores import PathPoints


@dataclass(frozen=True, eq=False)
class Points:
    """A value for each forecast at each lead. Those with no actual are never scored."""

    actual: np.ndarray
    error: np.ndarray
    naive_error: np.ndarray
    capacity: np.ndarray | None
    quantiles: np.ndarray | None  # [point, alpha]
    alpha: np.ndarray
    cost: np.ndarray | None  # for each hour
    paths: PathPoints | None

    def table(self, groups: Groups) -> pd.DataFrame:
        """A row of scores for each group."""
        codes, labels = groups
        rows = {
            code: self._scores(points[~np.isnan(self.actual[points])])
            for code, points in sorted(pd.Series(codes).groupby(codes).indices.items())
        }
        return pd.DataFrame(list(rows.values()), labels[list(rows)])

    def _scores(self, points: np.ndarray) -> dict[str, float]:
        actual, error = self.actual[points], self.error[points]
        scores = _point_scores(error, actual, self.naive_error[points])
        if self.capacity is not None:
            scores |= _capacity_scores(error / self.capacity[points])
        if self.quantiles is not None:
            scores |= _quantile_scores(actual, self.quantiles[points], self.alpha)
        if self.paths is not None:
            scores |= self.paths.scores(points)
        if self.cost is not None:
            scores |= _cost_scores(self.cost[points], actual)
        return scores


def _cost_scores(cost: np.ndarray, actual: np.ndarray) -> dict[str, float]:
    hourly, power = formulas.mean(cost), formulas.mean(actual)
    return {"imbalance_cost": hourly, "cost_per_energy": hourly / power if power > 0 else np.nan}


def _point_scores(error: np.ndarray, actual: np.ndarray, naive_error: np.ndarray) -> dict[str, float]:
    return {
        "n": len(error),
        "mse": formulas.mse(error),
        "rmse": formulas.rmse(error),
        "mae": formulas.mae(error),
        "bias": formulas.mean(error),
        "r2": formulas.r2(error, actual),
        "skill": formulas.skill(error, naive_error),
    }


def _capacity_scores(share: np.ndarray) -> dict[str, float]:
    share = share[~np.isnan(share)]
    return {
        "nmae": formulas.mae(share),
        "nrmse": formulas.rmse(share),
        "nbias": formulas.mean(share),
        "accuracy": formulas.accuracy(share),
        "qualification_rate": formulas.qualification_rate(share),
    }


def _quantile_scores(actual: np.ndarray, levels: np.ndarray, alpha: np.ndarray) -> dict[str, float]:
    scores = {"pinball": formulas.pinball(actual, levels, alpha)}
    if len(alpha) > 1:
        scores["coverage"] = formulas.coverage(actual, levels)
    return scores
