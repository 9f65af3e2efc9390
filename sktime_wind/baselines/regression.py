"""Baselines that reduce forecasting to regression on a summary of the window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.utils import check_random_state

from ..checks import POSITIVE, integer
from ..forecasting.parameter_docs import with_shared_docs
from ..schema import Schema
from .base import Rule, WindowBaseline, changes_at
from .quiet import import_quietly
from .windows import TrailingWindows

_BLOCK_STARTS = np.array([0, 1, 2, 3, *2 ** np.arange(2, 14)])
_CHUNK = 2048
_LAST_POWER_EMPHASIS = 10.0
_PENALTIES = np.logspace(0, 5, 11)
_TREE_TAGS = {"capability:random_state": True, "property:randomness": "derandomized"}
_TREE_CONSTRAINTS = {
    **WindowBaseline._constraints,
    "n_estimators": integer(1),
    "learning_rate": POSITIVE,
    "min_samples_leaf": integer(1),
    "max_samples": integer(10),
}
_TREE_TEST_PARAMS = [{"n_estimators": 1}, {"n_estimators": 2, "window_length": 2}]


def _summaries(windows: TrailingWindows, ends: np.ndarray) -> np.ndarray:
    """Each variable's last value, and how far from it lie the means of ever longer blocks before it.

    Neighbouring lags are nearly equal, so this keeps what they say in a tenth of the features.
    """
    starts = _BLOCK_STARTS[: np.searchsorted(_BLOCK_STARTS, windows.length)]
    lengths = np.diff(starts, append=windows.length)[:, None]
    sums = []
    for first in range(0, len(ends), _CHUNK):
        past = windows.past(ends[first : first + _CHUNK])
        sums.append(np.add.reduceat(past[:, ::-1], starts, axis=1))
    blocks = np.concatenate(sums) / lengths
    blocks[:, 1:] -= blocks[:, :1]
    return blocks.reshape(len(ends), -1)


def _tree_table(
    windows: TrailingWindows, features: np.ndarray, ends: np.ndarray, leads: np.ndarray
) -> np.ndarray:
    """A row for each pair of a window and a lead."""
    return np.column_stack([features, leads - 1, windows.weather(ends, leads)]).astype(np.float32)


def _best_penalty(table: np.ndarray, target: np.ndarray) -> float:
    """By error on unbroken blocks: a row left out alone is given away by its neighbours."""
    errors, copies = np.zeros(len(_PENALTIES)), np.tile(target[:, None], len(_PENALTIES))
    for train, test in KFold(min(4, len(target))).split(table):
        model = Ridge(_PENALTIES).fit(table[train], copies[train])
        errors += np.square(model.predict(table[test]) - copies[test]).sum(axis=0)
    return _PENALTIES[errors.argmin()]


@dataclass(frozen=True, eq=False)
class Linear(Rule):
    """The change from the last power, as a linear map for each lead."""

    coefficients: np.ndarray  # [feature, lead]
    intercepts: np.ndarray  # [lead]

    schema = Schema("linear", "coefficients intercepts")

    def power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        features = _summaries(windows, ends)
        of_past, of_weather = np.split(self.coefficients[:, leads - 1], [features.shape[1]])
        from_weather = np.einsum("wlk,kl->wl", windows.bent_weather(ends[:, None], leads), of_weather)
        return features[:, :1] + features @ of_past + from_weather + self.intercepts[leads - 1]


@dataclass(frozen=True, eq=False)
class Trees(Rule):
    """The change from the last power, by another library's regressor."""

    regressor: Any
    spread: np.ndarray  # [lead]: the unit of its output

    schema = Schema("trees", "regressor spread")

    def power(self, windows: TrailingWindows, ends: np.ndarray, leads: np.ndarray) -> np.ndarray:
        features = _summaries(windows, ends)
        window, column = np.divmod(np.arange(len(ends) * len(leads)), len(leads))
        table = _tree_table(windows, features[window], ends[window], leads[column])
        changes = self.regressor.predict(table).reshape(len(ends), -1)
        return features[:, :1] + changes * self.spread[leads - 1]


@with_shared_docs
class RidgeBaseline(WindowBaseline):
    """One ridge regression for each lead, its penalty cross-validated afresh at leads 1, 2, 4, 8 and so on.

    Parameters
    ----------
    {baseline}

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import RidgeBaseline
    >>> y, X = make_wind_farm(n_rows=300)
    >>> RidgeBaseline().fit(y, X=X[["mast_speed"]], fh=[1, 2]).predict().shape
    (2,)
    """

    _test_params = [{}, {"window_length": 2}]

    def __init__(
        self, window_length: int = 96, capacity: float | None = None, known_future: Sequence[str] = ()
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _train(self, windows: TrailingWindows, leads: np.ndarray) -> Rule:
        ends = windows.training_ends()
        features = _summaries(windows, ends)
        n_features = features.shape[1] + windows.bent_weather(ends[:1], leads[0]).shape[1]
        # Enlarging the last power spares it the penalty, so the model shrinks to a decay towards the mean.
        emphasis = np.r_[_LAST_POWER_EMPHASIS, np.ones(n_features - 1)]
        coefficients, intercepts = np.zeros((n_features, windows.horizon)), np.zeros(windows.horizon)
        for lead in leads.tolist():
            changes = changes_at(windows, ends, lead, start=features[:, 0])
            seen = ~np.isnan(changes)
            table = np.hstack([features[seen], windows.bent_weather(ends[seen], lead)]) * emphasis
            if lead == leads[0] or lead.bit_count() == 1:
                penalty = _best_penalty(table, changes[seen])
            model = Ridge(penalty).fit(table, changes[seen])
            coefficients[:, lead - 1], intercepts[lead - 1] = model.coef_ * emphasis, model.intercept_
        return Linear(coefficients, intercepts)


def _train_trees(baseline: Any, windows: TrailingWindows, leads: np.ndarray) -> Rule:
    """One model for all leads, with the lead as a feature, so that a gap costs only its own targets."""
    seed = check_random_state(baseline.random_state).randint(2**31 - 1)
    ends = windows.training_ends()
    features = _summaries(windows, ends)
    changes = np.column_stack([changes_at(windows, ends, lead, start=features[:, 0]) for lead in leads])
    # Changes grow with the lead; unscaled, the trees would spend no splits on the short leads.
    spread = np.ones(windows.horizon)
    spread[leads - 1] = np.sqrt(np.nanmean(changes**2, axis=0)) + 1e-6
    pairs = np.flatnonzero(~np.isnan(changes))
    if len(pairs) > baseline.max_samples:
        pairs = np.sort(np.random.default_rng(seed).choice(pairs, baseline.max_samples, replace=False))
    window, column = np.divmod(pairs, len(leads))
    table = _tree_table(windows, features[window], ends[window], leads[column])
    target = changes[window, column] / spread[leads[column] - 1]
    leaf = min(baseline.min_samples_leaf, len(pairs) // 20 + 1)
    return Trees(baseline._regress(table, target, leaf, seed), spread)


@with_shared_docs
class RandomForestBaseline(WindowBaseline):
    """scikit-learn's random forest on a summary of the window.

    Parameters
    ----------
    n_estimators : int, default=60
        Trees.
    min_samples_leaf : int, default=40
        Fewest samples in a leaf; lowered for a short history.
    max_samples : int, default=50_000
        Most pairs of window and lead to train on. Each tree draws a fifth of them.
    random_state : int, RandomState or None, default=0
        Seed.
    {baseline}

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import RandomForestBaseline
    >>> y, X = make_wind_farm(n_rows=300)
    >>> RandomForestBaseline(n_estimators=10).fit(y, X=X[["mast_speed"]], fh=[1, 2]).predict().shape
    (2,)
    """

    _tags, _constraints, _test_params = _TREE_TAGS, _TREE_CONSTRAINTS, _TREE_TEST_PARAMS
    _train = _train_trees

    def __init__(
        self,
        n_estimators: int = 60,
        min_samples_leaf: int = 40,
        max_samples: int = 50_000,
        window_length: int = 96,
        capacity: float | None = None,
        random_state: Any = 0,
        known_future: Sequence[str] = (),
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _regress(self, table: np.ndarray, target: np.ndarray, leaf: int, seed: int) -> Any:
        forest = RandomForestRegressor(
            self.n_estimators,
            min_samples_leaf=leaf,
            max_features=0.3,
            max_samples=max(len(table) // 5, min(len(table), 1000)),
            random_state=seed,
        )
        return forest.fit(table, target)


@with_shared_docs
class BoostedTreesBaseline(WindowBaseline):
    """LightGBM on a summary of the window, stopped early on the last eighth of the samples.

    Parameters
    ----------
    n_estimators : int, default=600
        Most trees.
    learning_rate : float, default=0.05
        Shrinkage of each tree.
    min_samples_leaf, max_samples, random_state
        As in `RandomForestBaseline`, but each tree sees all the samples.
    {baseline}

    Examples
    --------
    >>> from sktime_wind import make_wind_farm
    >>> from sktime_wind.baselines import BoostedTreesBaseline
    >>> y, X = make_wind_farm(n_rows=300)
    >>> BoostedTreesBaseline(n_estimators=10).fit(y, X=X[["mast_speed"]], fh=[1, 2]).predict().shape
    (2,)
    """

    _tags, _constraints, _test_params = _TREE_TAGS, _TREE_CONSTRAINTS, _TREE_TEST_PARAMS
    _train = _train_trees

    def __init__(
        self,
        n_estimators: int = 600,
        learning_rate: float = 0.05,
        min_samples_leaf: int = 200,
        max_samples: int = 160_000,
        window_length: int = 96,
        capacity: float | None = None,
        random_state: Any = 0,
        known_future: Sequence[str] = (),
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _regress(self, table: np.ndarray, target: np.ndarray, leaf: int, seed: int) -> Any:
        lightgbm = import_quietly("lightgbm")
        settings = {"learning_rate": self.learning_rate, "min_data_in_leaf": leaf, "seed": seed}
        fixed = {"num_leaves": 15, "feature_fraction": 0.5, "extra_trees": True, "verbose": -1}
        cut = len(table) * 7 // 8
        return lightgbm.train(
            settings | fixed | {"deterministic": True, "force_col_wise": True},
            lightgbm.Dataset(table[:cut], target[:cut]),
            self.n_estimators,
            valid_sets=[lightgbm.Dataset(table[cut:], target[cut:])],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )
