"""Forecasters that can be backtested in one batch, since every part follows one of the protocols."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster

from ...checks import name_list
from ...data.roles import declares_all
from ...protocols import DeclaredTransformer, RollingForecaster, ScenarioForecaster

PIPELINES = (ForecastingPipeline, TransformedTargetForecaster)


class Chain(NamedTuple):
    """A fitted rolling forecaster, behind any number of declared transformers."""

    steps: tuple[tuple[Any, str], ...]  # outermost first: a transformer, and whether it is of "X" or "y"
    forecaster: Any

    @classmethod
    def of(cls, fitted: BaseForecaster) -> "Chain | None":
        """A fitted forecaster, pipeline or search taken apart; None if some part does not declare itself."""
        if isinstance(fitted, RollingForecaster):
            return cls((), fitted)
        if (winner := getattr(fitted, "best_forecaster_", None)) is not None:
            return cls.of(winner) if winner.is_fitted else None
        if type(fitted) is ForecastingPipeline:
            steps = [(step, "X") for _, step in fitted.steps_[:-1] if not fitted.skip_trafos_]
        elif type(fitted) is TransformedTargetForecaster and not fitted.transformers_post_:
            steps = [(step, "y") for _, step in fitted.transformers_pre_]
        else:
            return None
        inner = cls.of(fitted.forecaster_)
        if inner is None or not all(isinstance(step, DeclaredTransformer) for step, _ in steps):
            return None
        return cls((*steps, *inner.steps), inner.forecaster)

    def read_ahead(self) -> dict[Hashable, list[Hashable]]:
        """Each column that the forecaster reads after a cutoff, with those of X that it is made from."""
        made_from = {}
        for name in {name: None for own in by_series(self.forecaster) for name in declared_ahead(own)}:
            sources = [name]
            for step, frame in reversed(self.steps):
                if frame == "X":
                    sources = [source for column in sources for source in step.sources(column)]
            made_from[name] = sources
        return made_from

    def can_batch(self, known: list[Hashable], with_quantiles: bool, is_fleet: bool) -> bool:
        """Whether one transform of the whole series shows each forecast only what a loop would."""
        if not self.steps:
            return True
        is_causal = all(step.is_causal for step, _ in self.steps)
        reads_known = all(source in known for sources in self.read_ahead().values() for source in sources)
        # With power decomposed, the modes' quantiles do not add up, and the modes take the axis of sites.
        return is_causal and reads_known and not ((with_quantiles or is_fleet) and self._inverses())

    def transform(self, y: Any, X: pd.DataFrame | None) -> tuple[Any, pd.DataFrame | None]:
        """The rows as the steps hand them to the forecaster."""
        for step, frame in self.steps:
            if frame == "y":
                y = step.transform(y, X)
            else:
                X = step.transform(X, y)
        return y, X

    def predict_rolling(self, y: Any, X: Any, cutoffs: pd.Index, leads: np.ndarray, alpha: Any) -> Any:
        """The mean and the quantiles from transformed rows, with any modes of power summed again."""
        if not self._inverses():
            return self.forecaster.predict_rolling(y, X, cutoffs, leads, alpha=alpha)
        modes = pd.DataFrame(y)
        means = self.forecaster.predict_rolling(modes, X, cutoffs, leads)[0]
        by_mode = means.reshape(len(cutoffs), -1, len(leads)).swapaxes(1, 2).reshape(-1, modes.shape[1])
        total = pd.DataFrame(by_mode, columns=sorted(modes.columns))[modes.columns]
        for transformer in reversed(self._inverses()):
            total = transformer.inverse_transform(total)
        return total.to_numpy().reshape(len(cutoffs), len(leads)), None

    def _inverses(self) -> list[Any]:
        """The transformers of power that a forecast has to go back through."""
        return [step for step, frame in self.steps if frame == "y" and _has_inverse(step)]


def may_draw_scenarios(forecaster: Any) -> bool:
    """Whether this could draw scenarios once it is fitted. A search may still choose one that cannot."""
    if type(forecaster) in PIPELINES:
        steps = [step for _, step in forecaster.steps_ if not isinstance(step, BaseForecaster)]
        is_causal = all(isinstance(step, DeclaredTransformer) and step.is_causal for step in steps)
        is_summed = type(forecaster) is TransformedTargetForecaster and any(map(_has_inverse, steps))
        return is_causal and not is_summed and may_draw_scenarios(forecaster.forecaster_)
    if hasattr(forecaster, "cv") and hasattr(forecaster, "forecaster"):  # a search
        return may_draw_scenarios(getattr(forecaster, "best_forecaster_", forecaster.forecaster))
    return forecaster.get_tag("capability:pred_int") and isinstance(forecaster, ScenarioForecaster)


def _has_inverse(transformer: Any) -> bool:
    return not transformer.get_tag("skip-inverse-transform")


def by_series(estimator: Any) -> list[Any]:
    """The estimator, or the one that sktime fitted for each series."""
    table = getattr(estimator, "forecasters_", None)
    return list(table.to_numpy().ravel()) if isinstance(table, pd.DataFrame) else [estimator]


def declared_ahead(forecaster: Any) -> list[Hashable]:
    """The columns that a forecaster says it reads after a cutoff."""
    if hasattr(forecaster, "known_ahead_"):
        return list(forecaster.known_ahead_)
    capacity = getattr(forecaster, "capacity", None)
    known_future = getattr(forecaster, "known_future", None)
    declared = [] if declares_all(known_future) else name_list("known_future", known_future)
    return [*declared, *(name for name in (capacity, limit_of(forecaster)) if isinstance(name, str))]


def limit_of(forecaster: Any) -> str | None:
    """The column that a forecaster reads ahead as a setpoint, and that is NaN where there is none."""
    return getattr(forecaster, "limit", None) if isinstance(forecaster, RollingForecaster) else None
