"""The fits and forecasts of one backtest, and the time they take."""

import warnings
from collections.abc import Hashable, Iterator
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ..protocols import ScenarioForecaster
from .chains import Chain, Forecasts
from .parts import known_columns, parts_of
from .path_scorer import PathScorer
from .replay import Replay
from .schedule import Schedule, Step


def cannot_draw(forecaster: BaseForecaster) -> ValueError:
    """The error for `n_scenarios` with a forecaster that has no paths to give."""
    return ValueError(
        f"This {type(forecaster).__name__} draws no scenarios. They come from a neural forecaster, alone, "
        "in a search, or behind this package's causal transformers with no decomposer of power. Leave out "
        "n_scenarios."
    )


class Walk:
    """Takes a forecaster through a schedule. A place is the number of one of the schedule's cutoffs."""

    def __init__(
        self,
        forecaster: BaseForecaster,
        replay: Replay,
        schedule: Schedule,
        named: Any,
        X: pd.DataFrame | None,
    ) -> None:
        self.template = self.fitted = forecaster
        self.replay, self.schedule, self.named, self.X = replay, schedule, named, X
        self.n_fits, self.fit_seconds, self.predict_seconds = 0, 0.0, 0.0

    def forecast(self, fit: bool, refit_every: Step | None, scorer: PathScorer | None) -> Forecasts:
        """Means [cutoff, site, lead] and quantiles [cutoff, site, lead, alpha]. Paths go to `scorer`."""
        shape = len(self.schedule.cutoffs), len(self.replay.observed.sites), len(self.schedule.leads)
        mean = np.full(shape, np.nan)
        quantiles = np.full((*shape, len(self.replay.alpha)), np.nan) if self.replay.alpha else None
        for block in self._fitted_blocks(fit, refit_every):
            chain = self._drawing_chain() if scorer else None
            for replay, places, leads in self._requests(block):
                cells = np.ix_(places, np.arange(shape[1]), leads)
                mean[cells], levels = self._predict(replay, self.schedule.cutoffs[places])
                if quantiles is not None:
                    quantiles[cells] = levels
                if scorer and chain:
                    drawn = replay.scenarios(
                        chain, self.schedule.cutoffs[places], scorer.settings.n_scenarios
                    )
                    for place, paths in zip(places, drawn, strict=True):
                        # Behind a pipeline, a forecast is dropped where a step made up its weather.
                        is_dropped = np.isnan(mean[place][:, leads, None])
                        scorer.add(place, leads, np.where(is_dropped, np.nan, paths))
        return mean, quantiles

    def _fitted_blocks(self, fit: bool, refit_every: Step | None) -> Iterator[np.ndarray]:
        """The places that each fit serves, given while `fitted` is that fit."""
        for block in self.schedule.blocks(self.replay.times, refit_every):
            if fit:
                self._fit(block[0])
            if not self._is_stale(block, may_refit=fit and refit_every is None):
                yield block
                continue
            yield block[:1]
            for place in block[1:]:
                self._fit(place)
                yield np.array([place])

    def _requests(self, block: np.ndarray) -> Iterator[tuple[Replay, np.ndarray, np.ndarray]]:
        """A replay for each set of leads, with its places and the mask of its leads.

        A day is asked for its own leads only, so that it needs no weather for an hour that it lacks.
        """
        if self.fitted.get_tag("requires-fh-in-fit") and not self._batched_chain():
            yield self.replay, block, np.ones(len(self.schedule.leads), bool)
            return
        for same, leads in self.schedule.alike(block):
            yield self.replay.for_leads(self.schedule.leads[leads]), block[same], leads

    def _known(self) -> list[Hashable]:
        # Asked of the fitted forecaster, since a search may have chosen `known_future`.
        return known_columns(self.fitted, self.X, self.named)

    def _batched_chain(self) -> Chain | None:
        chain, is_fleet = Chain.of(self.fitted), self.replay.observed.form != "series"
        return chain if chain and chain.can_batch(self._known(), bool(self.replay.alpha), is_fleet) else None

    def _drawing_chain(self) -> Chain:
        if (chain := self._batched_chain()) is None or not isinstance(chain.forecaster, ScenarioForecaster):
            raise cannot_draw(self.fitted)
        return chain

    def _fit(self, place: int) -> None:
        began, cutoff = perf_counter(), self.schedule.cutoffs[place]
        self.fitted = self.replay.fit(self.template, cutoff)
        self.fit_seconds += perf_counter() - began
        self.n_fits += 1
        stamp = self.replay.times[cutoff]
        for part in parts_of(self.fitted):
            if (until := getattr(part, "trained_until_", stamp)) > stamp:
                raise ValueError(
                    f"This {type(part).__name__} was pretrained on rows up to {until}, past the cutoff "
                    f"{stamp}. Pretrain on earlier dates only, or start later."
                )

    def _predict(self, replay: Replay, cutoffs: np.ndarray) -> Forecasts:
        began = perf_counter()
        if chain := self._batched_chain():
            forecasts = replay.batch(chain, cutoffs, self._known())
        else:
            forecasts = replay.loop(self.fitted, cutoffs, self._known())
        self.predict_seconds += perf_counter() - began
        return forecasts

    def _is_stale(self, block: np.ndarray, may_refit: bool) -> bool:
        if Chain.of(self.fitted):
            return False
        parts = (
            replay.stale_part(self.fitted, self.schedule.cutoffs[places], self._known())
            for replay, places, _ in self._requests(block)
        )
        if (part := next((part for part in parts if part is not None), None)) is None:
            return False
        problem = f"{type(part).__name__} does not follow update"
        if not may_refit:
            raise ValueError(
                f"{problem}, so forecasts would be stale between fits. Pass fit=True and leave out "
                "refit_every, to refit it at every cutoff."
            )
        warnings.warn(
            f"{problem}, so the model is refitted at each of {len(block):,} cutoffs. A larger step "
            "means fewer fits; refit_every=1 asks for them without this warning.",
            stacklevel=5,
        )
        return True
