"""Forecasts from every cutoff of a series or a fleet, made as they would have been in service."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ...checks import check_choice, check_integer, check_real, check_size, name_list
from ...data import tally
from ...data.tally import Problem, one_warning
from ...forecasting.base import PanelForecaster
from ...market.bids import DECILES
from ...market.gate import Gate
from ..indexes import cutoff_index, times_of
from ..result import BacktestResult
from ..scores import formulas
from . import inputs, parts, screening
from .chains import Chain, may_draw_scenarios
from .replay import Replay
from .scenario_scorer import MAX_SCENARIOS, ScenarioScorer
from .schedule import CutoffSchedule, Step, row_before

DEFAULT_START = 0.8
_DEGRADED = Problem("Some forecasts lack weather", "The result's degraded lists them.", sets_aside=False)


@one_warning()
def backtest(
    forecaster: BaseForecaster,
    y: pd.Series | pd.DataFrame,
    X: pd.DataFrame | None = None,
    fh: Any = None,
    start: Any = None,
    step: Step = 1,
    fit: bool = True,
    *,
    gate: Gate | str | None = None,
    alpha: Any = None,
    refit_every: Step | None = None,
    known_future: Any = None,
    capacity: float | str | Mapping[Any, float] | None = None,
    n_scenarios: int | None = None,
    ramp_threshold: float = formulas.RAMP_THRESHOLD,
    ramp_window: int = formulas.RAMP_WINDOW,
) -> BacktestResult:
    """Fit on the rows before `start`, then forecast from every later cutoff.

    A forecaster with `predict_rolling` forecasts in batches, alone or behind this package's causal
    transformers. Any other is updated and asked at each cutoff, with the measured columns of X held at
    their last value over the horizon. One whose forecast does not follow `update` is refitted at each
    cutoff, with a warning.

    Where weather is missing, this package's forecasters forecast as they would in service, and the result
    counts the cutoff as degraded. For any other, it is skipped.

    A fleet is fitted as a whole, and all its sites share their cutoffs. A site with no usable power up to the
    first is left out, with a warning, and so are a hierarchy's totals, without one.

    Parameters
    ----------
    forecaster : sktime forecaster
        It is cloned or copied, never changed.
    y : pd.Series or pd.DataFrame
        The whole series, training rows included, or a fleet: a panel on (site, time), a hierarchy, or a
        column for each site. NaN, absent stamps and readings that cannot be true are never scored.
    X : pd.DataFrame, optional
        Measurements and weather forecasts. In a fleet, an X on time alone is shared by all the sites.
    fh : int, sequence of int or relative ForecastingHorizon
        Leads in steps; 3 means 1, 2 and 3. With ``fit=False`` it defaults to the forecaster's own.
    start : float or stamp, optional
        Where the test rows begin, as a fraction of the stamps or a stamp. The first cutoff is the row
        before. The default is 0.8, or with ``fit=False`` the row after the forecaster's cutoff.
    step : int or duration, default=1
        Between cutoffs: a count of steps, or a time such as "6h". Days, as in "1D", follow the local clock.
    fit : bool, default=True
        False uses a fitted forecaster as it is, and refuses cutoffs inside its training rows.
    gate : str or Gate, optional
        A day-ahead market's gate, such as "12:00", in place of `fh` and `step`. Each local day has one
        cutoff, at the last row that is complete by then, and its leads are the next local day.
    alpha : sequence of float, optional
        Levels of the quantiles to forecast too. With `n_scenarios` they default to 0.1, 0.2, ..., 0.9.
    refit_every : int or duration, optional
        Steps or time between refits, each on all the rows so far. By default there is one fit.
    known_future : sequence of column names, optional
        Columns of X that are known ahead, besides those that the forecaster or its parts name. A
        forecaster whose own `known_future` is "all" is given only these.
    capacity : float, mapping by site or column name, optional
        What normalised scores are divided by. It defaults to the forecaster's `capacity`, then to
        ``y.attrs["capacity"]``.
    n_scenarios : int, optional
        How many paths to draw from each cutoff, up to 2,000. They are scored and dropped, a cutoff at a
        time; see the result's `scenario_scores`, `total` and `energy`.
    ramp_threshold, ramp_window : float and int, default=0.2 and 4
        For the scenarios' scores, a ramp is a change of this share of capacity over this many steps.

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, backtest, make_wind_farm
    >>> y, X = make_wind_farm(n_rows=1000)
    >>> result = backtest(NielsenForecaster(), y, fh=4, start=0.8)
    >>> result.forecasts.shape
    (197, 4)
    >>> list(result.scores(by="lead").index)
    [1, 2, 3, 4]
    >>> y, X = make_wind_farm(n_rows=1000, n_sites=2)
    >>> list(backtest(NielsenForecaster(), y, fh=4).scores(by="site").index)
    ['site_0', 'site_1']
    """
    _check_settings(forecaster, fit, refit_every)
    y, panel = inputs.read_power(y)
    alpha = _checked_alpha(alpha)
    if n_scenarios is not None:
        check_integer("n_scenarios", n_scenarios, 2, MAX_SCENARIOS)
        formulas.check_ramp(ramp_threshold, ramp_window, prefix="ramp_")
        _check_draws_scenarios(forecaster, may_draw_scenarios(forecaster))
        alpha = alpha or list(DECILES)
    if alpha and not forecaster.get_tag("capability:pred_int"):
        raise ValueError(f"{type(forecaster).__name__} gives no quantiles. Leave out alpha.")

    if start is None and not fit:
        first = max(panel.grid.row(forecaster.cutoff[0]), 0)
    else:
        first = row_before(DEFAULT_START if start is None else start, panel, y.index)
    if fh is None and gate is None and not fit:
        fh = forecaster._fh
    schedule = CutoffSchedule.of(panel, first, fh, step, gate)
    first = int(schedule.cutoffs[0])
    if n_scenarios:
        check_size(len(panel.sites), int(schedule.leads[-1]), n_scenarios, "Draw fewer scenarios.")

    panel = inputs.drop_late_sites(schedule.pad(panel), first)
    X, last_of_X = inputs.align_exogenous(X, panel, y)
    # Not a nested forecaster's: behind a transformer, its capacity may be in other units.
    capacity = getattr(forecaster, "capacity", None) if capacity is None else capacity
    capacity = inputs.choose_capacity(capacity, panel, y, X)
    panel, X = screening.sound_sites(panel, X, first, capacity)
    X = parts.restrict_to_forecasts(forecaster, X, known_future)
    limits = parts.limit_columns(forecaster)
    takes_gaps = forecaster.get_tag("capability:missing_values")

    actuals, rating = screening.screen_actuals(panel, y, X, capacity)
    if not isinstance(forecaster, PanelForecaster):  # which screens its input itself
        panel, X = screening.screen_inputs(panel, X, first, capacity, limits)
    if X is not None and not takes_gaps:
        X = screening.fill_limits(panel, X, first, limits)
    shown_X = X if forecaster.get_tag("capability:exogenous") else None
    replay = Replay(panel, y, shown_X, takes_gaps, schedule.leads, alpha)
    if not fit:
        _check_untrained(forecaster, replay, first)
        parts.check_order_of_sites(forecaster, panel.sites)
    scorer = None
    if n_scenarios:
        scorer = ScenarioScorer(actuals, rating, schedule, alpha, n_scenarios, ramp_threshold, ramp_window)
    walk = WalkForward(forecaster, replay, schedule, X, known_future)
    walk.run(fit, refit_every, scorer)
    if last_of_X <= first and walk.lacks_weather.all():
        raise ValueError(
            f"X ends by the first cutoff, {panel.grid.stamp(first)}. Check that X covers the test rows."
        )
    is_degraded = (walk.lacks_weather & ~np.isnan(walk.forecasts).all((2, 3))).T.ravel()
    degraded = cutoff_index(actuals.index, schedule.cutoffs)[is_degraded] if is_degraded.any() else None
    if degraded is not None:
        tally.report_one(None, "the cutoffs", _DEGRADED, times_of(degraded))
    return BacktestResult.from_arrays(
        actuals,
        schedule.cutoffs,
        schedule.leads,
        walk.forecasts[..., 0],
        walk.forecasts[..., 1:] if alpha else None,
        alpha,
        wanted=schedule.wanted[:, None],
        capacity=rating,
        forecaster=walk.fitted,
        n_fits=walk.n_fits,
        fit_seconds=walk.fit_seconds,
        predict_seconds=walk.predict_seconds,
        scenarios=scorer.summary() if scorer else None,
        degraded=degraded,
    )


class WalkForward:
    """Fits and forecasts through a schedule, and times both. A block holds positions among its cutoffs."""

    def __init__(
        self, forecaster: BaseForecaster, replay: Replay, schedule: CutoffSchedule, X: Any, known_future: Any
    ) -> None:
        self.template = self.fitted = forecaster
        self.replay, self.schedule = replay, schedule
        self.X, self.known_future = X, known_future
        self.n_fits, self.fit_seconds, self.predict_seconds = 0, 0.0, 0.0
        shape = len(schedule.cutoffs), len(replay.panel.sites), len(schedule.leads)
        self.forecasts = np.full((*shape, 1 + len(replay.alpha)), np.nan)
        self.lacks_weather = np.zeros(shape[:2], bool)

    def run(self, fit: bool, refit_every: Step | None, scorer: ScenarioScorer | None) -> None:
        """Fill `forecasts` [cutoff, site, lead, mean and quantiles]. Scenarios go to `scorer`."""
        blocks = self.schedule.split_at_refits(self.replay.panel, refit_every)
        while blocks:
            block = blocks.pop(0)
            if fit:
                self._fit(block[0])
            if (part := self._stale_part(block)) is not None:
                _report_stale(part, len(block), may_refit=fit and refit_every is None)
                block, *blocks = block[:, None]  # a fit for each cutoff
            self._predict(block, scorer)

    def _predict(self, block: np.ndarray, scorer: ScenarioScorer | None) -> None:
        for replay, chain, positions, leads in self._requests(block):
            if scorer:
                _check_draws_scenarios(self.fitted, bool(chain and may_draw_scenarios(chain.forecaster)))
            began, cutoffs = perf_counter(), self.schedule.cutoffs[positions]
            with tally.collecting() as found:
                outputs = replay.batch(chain, cutoffs) if chain else replay.loop(self.fitted, cutoffs)
            tally.report(found)
            self.predict_seconds += perf_counter() - began
            self.forecasts[np.ix_(positions, np.arange(outputs.shape[1]), leads)] = outputs
            self.lacks_weather[positions] = ~replay.without(found).has_weather(self.fitted, cutoffs)
            if scorer and chain:
                drawn = replay.scenarios(chain, cutoffs, scorer.n_scenarios)
                for position, mean, paths in zip(positions, outputs[..., :1], drawn, strict=True):
                    scorer.add(position, np.where(np.isnan(mean), np.nan, paths))

    def _requests(self, block: np.ndarray) -> Iterator[tuple[Replay, Chain | None, np.ndarray, np.ndarray]]:
        """For each set of leads: a replay, the chain if it can be batched, the cutoffs and the leads' mask.

        A day is asked for its own leads only, so that it needs no weather for an hour that it lacks.
        """
        # Asked of the fitted forecaster, since a search may have chosen `known_future`.
        known = parts.known_columns(self.fitted, self.X, self.known_future)
        chain = Chain.of(self.fitted)
        if chain and not chain.can_batch(known, bool(self.replay.alpha), self.replay.panel.is_fleet):
            chain = None
        groups = list(self.schedule.group_by_leads(block))
        if self.fitted.get_tag("requires-fh-in-fit") and not chain:
            groups = [(block, np.ones(len(self.schedule.leads), bool))]
        for positions, leads in groups:
            replay = replace(self.replay, leads=self.schedule.leads[leads], known_ahead=known)
            yield replay, chain, positions, leads

    def _fit(self, position: int) -> None:
        began, cutoff = perf_counter(), self.schedule.cutoffs[position]
        self.fitted = self.replay.fit(self.template, cutoff)
        self.fit_seconds += perf_counter() - began
        self.n_fits += 1
        stamp = self.replay.panel.grid.stamp(cutoff)
        for part in parts.parts_of(self.fitted):
            if (until := getattr(part, "trained_until_", stamp)) > stamp:
                raise ValueError(
                    f"This {type(part).__name__} was pretrained on rows up to {until}, past the cutoff "
                    f"{stamp}. Pretrain on earlier dates only, or start later."
                )

    def _stale_part(self, block: np.ndarray) -> Any:
        for replay, _, positions, _ in [] if Chain.of(self.fitted) else self._requests(block):
            if (part := replay.stale_part(self.fitted, self.schedule.cutoffs[positions])) is not None:
                return part
        return None


def _report_stale(part: Any, n_cutoffs: int, may_refit: bool) -> None:
    problem = f"{type(part).__name__} does not follow update"
    if not may_refit:
        raise ValueError(
            f"{problem}, so forecasts would be stale between fits. Pass fit=True and leave out "
            "refit_every, to refit it at every cutoff."
        )
    warnings.warn(
        f"{problem}, so the model is refitted at each of {n_cutoffs:,} cutoffs. A larger step "
        "means fewer fits; refit_every=1 asks for them without this warning.",
        stacklevel=4,
    )


def _checked_alpha(alpha: Any) -> list[float]:
    levels = name_list("alpha", [alpha] if isinstance(alpha, Real) else alpha)
    for level in levels:
        check_real("alpha", level, 0, 1, strict=True)
    return sorted({float(level) for level in levels})


def _check_draws_scenarios(forecaster: BaseForecaster, can_draw: bool) -> None:
    if not can_draw:
        raise ValueError(
            f"This {type(forecaster).__name__} draws no scenarios. They come from a neural forecaster, "
            "alone, in a search, or behind this package's causal transformers with no decomposer of power. "
            "Leave out n_scenarios."
        )


def _check_settings(forecaster: Any, fit: bool, refit_every: Step | None) -> None:
    if not isinstance(forecaster, BaseForecaster):
        raise TypeError(f"forecaster must be an instance of an sktime forecaster, not {forecaster!r}.")
    check_choice("fit", fit, (True, False))
    if refit_every is not None and not fit:
        raise ValueError("fit=False uses the forecaster as it is. Leave out refit_every.")
    if not (fit or forecaster.is_fitted):
        raise ValueError(f"fit=False needs a fitted forecaster. Fit this {type(forecaster).__name__} first.")


def _check_untrained(fitted: BaseForecaster, replay: Replay, first: int) -> None:
    """Refuse a first cutoff before the end of what the forecaster has learned from."""
    index, name = replay.panel.times, type(fitted).__name__
    chain = Chain.of(fitted)
    ends = [part.trained_until_ for part in parts.parts_of(fitted) if hasattr(part, "trained_until_")]
    # A bare rolling forecaster can forecast from before its cutoff. Any other has seen the rows up to it.
    until = max(ends if ends and chain and chain.forecaster is fitted else [*ends, fitted.cutoff[0]])
    if first < replay.panel.grid.row(until):
        raise ValueError(
            f"This {name} was trained on rows up to {until}, past the first cutoff, {index[first]}. "
            f"Pass a start after {until}, or fit=True."
        )
    if (not chain or chain.steps) and replay.cutoff_row(fitted) < -1:
        raise ValueError(
            f"This {name} has seen rows up to {until}, and y begins at {index[0]}. Pass the rows between."
        )
