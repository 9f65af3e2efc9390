"""Forecasters whose every part declares itself, and which can so be backtested in one batch."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster

from ..checks import name_list
from ..data.roles import declares_all
from ..protocols import DeclaredTransformer, RollingForecaster

Forecasts = tuple[np.ndarray, np.ndarray | None]
PIPELINES = (ForecastingPipeline, TransformedTargetForecaster)


class Step(NamedTuple):
    """A pipeline's fitted transformer."""

    transformer: Any
    of_power: bool  # otherwise of X


class Chain(NamedTuple):
    """A fitted rolling forecaster, behind any number of declared transformers."""

    steps: tuple[Step, ...]  # outermost first
    forecaster: Any

    @classmethod
    def of(cls, fitted: BaseForecaster) -> "Chain | None":
        """A fitted forecaster, pipeline or search taken apart; None if some part does not declare itself."""
        if isinstance(fitted, RollingForecaster):
            return cls((), fitted)
        if (winner := getattr(fitted, "best_forecaster_", None)) is not None:
            return cls.of(winner) if winner.is_fitted else None
        if type(fitted) is ForecastingPipeline:
            steps = [Step(step, False) for _, step in fitted.steps_[:-1] if not fitted.skip_trafos_]
        elif type(fitted) is TransformedTargetForecaster and not fitted.transformers_post_:
            steps = [Step(step, True) for _, step in fitted.transformers_pre_]
        else:
            return None
        inner = cls.of(fitted.forecaster_)
        if inner is None or not all(isinstance(step.transformer, DeclaredTransformer) for step in steps):
            return None
        return cls((*steps, *inner.steps), inner.forecaster)

    def read_ahead(self) -> dict[Hashable, list[Hashable]]:
        """Each column that the forecaster reads after a cutoff, with those of X that it is made from."""
        made_from = {}
        for name in declared_ahead(by_series(self.forecaster)[0]):
            sources = [name]
            for step in reversed(self.steps):
                if not step.of_power:
                    sources = [source for column in sources for source in step.transformer.sources(column)]
            made_from[name] = sources
        return made_from

    def can_batch(self, known: list[Hashable], with_quantiles: bool, is_fleet: bool) -> bool:
        """Whether one transform of the whole series shows each forecast only what a loop would."""
        if not self.steps:
            return True
        causal = all(step.transformer.is_causal for step in self.steps)
        honest = all(source in known for sources in self.read_ahead().values() for source in sources)
        # The quantiles of parts do not sum to those of the whole. A batch holds sites or parts, not both.
        return causal and honest and not ((with_quantiles or is_fleet) and self._inverses())

    def predict_rolling(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: np.ndarray,
        alpha: list[float] | None,
    ) -> Forecasts:
        """Transform the rows once, and forecast from every cutoff."""
        for transformer, of_power in self.steps:
            if of_power:
                y = transformer.transform(y, X)
            else:
                X = transformer.transform(X, y)
        if not self._inverses():
            return self.forecaster.predict_rolling(y, X, cutoffs, leads, alpha=alpha)
        parts = pd.DataFrame(y)
        means = self.forecaster.predict_rolling(parts, X, cutoffs, leads)[0]
        by_part = means.reshape(len(cutoffs), -1, len(leads)).swapaxes(1, 2).reshape(-1, parts.shape[1])
        total = pd.DataFrame(by_part, columns=sorted(parts.columns))[parts.columns]
        for transformer in reversed(self._inverses()):
            total = transformer.inverse_transform(total)
        return total.to_numpy().reshape(len(cutoffs), len(leads)), None

    def _inverses(self) -> list[Any]:
        """The transformers of power that a forecast has to go back through."""
        of_power = [step.transformer for step in self.steps if step.of_power]
        return [transformer for transformer in of_power if not transformer.get_tag("skip-inverse-transform")]


def by_series(forecaster: Any) -> list[Any]:
    """The forecaster, or the one that sktime fitted for each of y's series."""
    table = getattr(forecaster, "forecasters_", None)
    return list(table.to_numpy().ravel()) if isinstance(table, pd.DataFrame) else [forecaster]


def declared_ahead(forecaster: Any) -> list[Hashable]:
    """The columns that a forecaster says it reads after a cutoff."""
    if hasattr(forecaster, "known_ahead_"):
        return list(forecaster.known_ahead_)
    capacity = getattr(forecaster, "capacity", None)
    known_future = getattr(forecaster, "known_future", None)
    declared = [] if declares_all(known_future) else name_list("known_future", known_future)
    return [*declared, capacity] if isinstance(capacity, str) else declared
