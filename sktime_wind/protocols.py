"""What an estimator declares so that `backtest` can take it in batches, with no guessing."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd


@runtime_checkable
class RollingForecaster(Protocol):
    """A forecaster that follows `update`, and can forecast from many cutoffs in one call.

    Once fitted, it may also have `known_ahead_`, the columns that it reads after a cutoff, and
    `trained_until_`, the last stamp that it has learned from. Its `limit` may name a column that is read
    ahead and may be NaN there. `backtest` looks no further inside.
    """

    def predict_rolling(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        alpha: Sequence[float] | None = None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The mean [cutoff, lead] and quantiles [cutoff, lead, alpha], as by `update` and `predict`.

        For a fleet, both have an axis of sites after the first, sorted by name.
        """


@runtime_checkable
class ScenarioForecaster(RollingForecaster, Protocol):
    """A rolling forecaster that can also draw paths from many cutoffs."""

    def predict_rolling_scenarios(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        n_scenarios: int,
    ) -> Iterator[np.ndarray]:
        """For each cutoff in turn, paths [site, lead, scenario]; NaN at a site that has no forecast."""


@runtime_checkable
class DeclaredTransformer(Protocol):
    """A transformer that says which rows and columns its output depends on."""

    @property
    def is_causal(self) -> bool:
        """Whether a row's output depends on no later row, and not on how `update` chunks the rows.

        The inverse of a causal transformer, if it has one, must take each row by itself.
        """

    def sources(self, column: Hashable) -> list[Hashable]:
        """The columns of the input that a column of the fitted transformer's output is made from.

        After a fit on a panel, they are those of any site.
        """
