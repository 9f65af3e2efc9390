"""Forecasts from every cutoff of a series or a fleet, made as they would have been in service."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ..checks import check_choice, check_size
from ..data.tally import one_warning
from ..forecasting.base import PanelForecaster
from ..market.gate import Gate
from . import formulas, inputs
from .capacities import choose_capacity
from .chains import Chain, may_draw_scenarios
from .parts import check_order_of_sites, limit_columns, parts_of, restrict_to_forecasts
from .path_scorer import PathScorer, ScenarioSettings
from .replay import Replay
from .result import BacktestResult
from .schedule import Schedule, Step
from .screening import as_screened_in_service, true_readings, with_limits_out_of_reach
from .walk import Walk, cannot_draw

DEFAULT_START = 0.8
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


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

    A fleet is fitted as a whole, and all its sites share their cutoffs. A site with no power up to the first
    is left out, with a warning, and so are a hierarchy's totals, without one.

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

    Returns
    -------
    BacktestResult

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
    fleet = inputs.regular_fleet(y)
    times = fleet.times
    alpha = inputs.check_alpha(alpha)
    settings = None if n_scenarios is None else ScenarioSettings(n_scenarios, ramp_threshold, ramp_window)
    if settings:
        alpha = alpha or list(DECILES)
        if not may_draw_scenarios(forecaster):
            raise cannot_draw(forecaster)
    if alpha and not forecaster.get_tag("capability:pred_int"):
        raise ValueError(f"{type(forecaster).__name__} gives no quantiles. Leave out alpha.")

    if start is None and not fit:
        first = max(int(inputs.rows_of(forecaster.cutoff, times)[0]), 0)
    else:
        first = inputs.first_cutoff(DEFAULT_START if start is None else start, y.index, times)
    if fh is None and gate is None and not fit:
        fh = forecaster._fh
    schedule = Schedule.of(times, first, fh, step, gate)
    first = int(schedule.cutoffs[0])
    if settings:
        check_size(len(fleet.sites), int(schedule.leads[-1]), settings.n_scenarios, "Draw fewer scenarios.")
    fleet = inputs.with_aligned(inputs.without_late_sites(fleet.padded(schedule.n_rows), first), X)
    capacity = choose_capacity(capacity, forecaster, fleet)
    fleet = replace(fleet, X=restrict_to_forecasts(forecaster, fleet.X, known_future))

    with one_warning():
        actuals, rating = true_readings(fleet, capacity)
        if not isinstance(forecaster, PanelForecaster):
            fleet = as_screened_in_service(fleet, first, capacity, limit_columns(forecaster))
        if not forecaster.get_tag("capability:missing_values"):
            fleet = with_limits_out_of_reach(fleet, first, limit_columns(forecaster))
        replay = Replay(forecaster, fleet, schedule.leads, alpha)
        if not fit:
            _check_untrained(forecaster, replay, first)
            check_order_of_sites(forecaster, fleet.sites)
        walk = Walk(forecaster, replay, schedule, known_future, fleet.X)
        scorer = PathScorer(settings, actuals, rating, schedule, alpha) if settings and alpha else None
        mean, quantiles = walk.forecast(fit, refit_every, scorer)
    return BacktestResult.from_arrays(
        actuals,
        schedule.cutoffs,
        schedule.leads,
        mean,
        quantiles,
        alpha,
        wanted=schedule.wanted[:, None],
        capacity=rating,
        forecaster=walk.fitted,
        n_fits=walk.n_fits,
        fit_seconds=walk.fit_seconds,
        predict_seconds=walk.predict_seconds,
        scenarios=scorer.summary() if scorer else None,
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
    index, name = replay.times, type(fitted).__name__
    chain = Chain.of(fitted)
    ends = [part.trained_until_ for part in parts_of(fitted) if hasattr(part, "trained_until_")]
    # Only a bare rolling forecaster can go back from its cutoff: any other holds the later rows.
    until = max(ends if ends and chain and chain.forecaster is fitted else [*ends, fitted.cutoff[0]])
    if first < inputs.rows_of([until], index)[0]:
        raise ValueError(
            f"This {name} was trained on rows up to {until}, past the first cutoff, {index[first]}. "
            f"Pass a start after {until}, or fit=True."
        )
    if (not chain or chain.steps) and replay.cutoff_row(fitted) < -1:
        raise ValueError(
            f"This {name} has seen rows up to {until}, and y begins at {index[0]}. Pass the rows between."
        )
