"""Forecasts from every cutoff of a series or a fleet, made as they would have been in service."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ..checks import check_choice, check_integer
from ..data.tally import one_warning
from ..forecasting.base import PanelForecaster
from . import inputs
from .capacities import choose_capacity
from .chains import Chain, Forecasts
from .parts import check_order_of_sites, known_columns, parts_of, restrict_to_forecasts
from .replay import Replay
from .result import BacktestResult
from .screening import as_screened_in_service, true_readings

DEFAULT_START = 0.8


def backtest(
    forecaster: BaseForecaster,
    y: pd.Series | pd.DataFrame,
    X: pd.DataFrame | None = None,
    fh: Any = None,
    start: Any = None,
    step: int = 1,
    fit: bool = True,
    *,
    alpha: Any = None,
    refit_every: int | None = None,
    known_future: Any = None,
    capacity: float | str | Mapping[Any, float] | None = None,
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
    step : int, default=1
        Steps between cutoffs.
    fit : bool, default=True
        False uses a fitted forecaster as it is, and refuses cutoffs inside its training rows.
    alpha : sequence of float, optional
        Levels of the quantiles to forecast too.
    refit_every : int, optional
        Steps between refits, each on all the rows so far. By default there is one fit.
    known_future : sequence of column names, optional
        Columns of X that are known ahead, besides those that the forecaster or its parts name. A
        forecaster whose own `known_future` is "all" is given only these.
    capacity : float, mapping by site or column name, optional
        What normalised scores are divided by. It defaults to the forecaster's `capacity`, then to
        ``y.attrs["capacity"]``.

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
    _check_settings(forecaster, step, fit, refit_every)
    fleet = inputs.regular_fleet(y)
    times = fleet.times
    leads = inputs.check_leads(forecaster._fh if fh is None and not fit else fh)
    alpha = inputs.check_alpha(alpha)
    if alpha and not forecaster.get_tag("capability:pred_int"):
        raise ValueError(f"{type(forecaster).__name__} gives no quantiles. Leave out alpha.")

    if start is None and not fit:
        first = max(int(inputs.rows_of(forecaster.cutoff, times)[0]), 0)
    else:
        first = inputs.first_cutoff(DEFAULT_START if start is None else start, y.index, times)
    cutoffs = np.arange(first, len(times) - leads[-1], step)
    if len(cutoffs) == 0:
        raise ValueError(
            f"y ends at {times[-1]}, less than {leads[-1]} steps after the first cutoff. "
            "Start earlier, shorten fh or pass more rows."
        )
    fleet = inputs.with_aligned(inputs.without_late_sites(fleet, first), X)
    capacity = choose_capacity(capacity, forecaster, fleet)
    fleet = replace(fleet, X=restrict_to_forecasts(forecaster, fleet.X, known_future))

    with one_warning():
        actuals, rating = true_readings(fleet, capacity)
        if not isinstance(forecaster, PanelForecaster):
            fleet = as_screened_in_service(fleet, first, capacity)
        replay = Replay(forecaster, fleet, leads, alpha)
        if not fit:
            _check_untrained(forecaster, replay, first)
            check_order_of_sites(forecaster, fleet.sites)
        run = _Run(forecaster, replay, known_future, fleet.X)
        mean, quantiles = run.forecast(cutoffs, fit, refit_every)
    return BacktestResult.from_arrays(
        actuals,
        cutoffs,
        leads,
        mean,
        quantiles,
        alpha,
        capacity=rating,
        forecaster=run.fitted,
        n_fits=run.n_fits,
        fit_seconds=run.fit_seconds,
        predict_seconds=run.predict_seconds,
    )


class _Run:
    """The fits and forecasts of one backtest, and the time they take."""

    def __init__(self, forecaster: BaseForecaster, replay: Replay, named: Any, X: Any) -> None:
        self.template = self.fitted = forecaster
        self.replay, self.named, self.X = replay, named, X
        self.n_fits, self.fit_seconds, self.predict_seconds = 0, 0.0, 0.0

    def forecast(self, cutoffs: np.ndarray, fit: bool, refit_every: int | None) -> Forecasts:
        spans = (cutoffs - cutoffs[0]) // (refit_every or len(self.replay.times))
        pieces = []
        for block in np.split(cutoffs, np.flatnonzero(np.diff(spans)) + 1):
            if fit:
                self._fit(block[0])
            if self._is_stale(block, may_refit=fit and refit_every is None):
                pieces.append(self._predict(block[:1]))
                for cutoff in block[1:]:
                    self._fit(cutoff)
                    pieces.append(self._predict(np.array([cutoff])))
            else:
                pieces.append(self._predict(block))
        means, quantiles = zip(*pieces, strict=True)
        return np.concatenate(means), np.concatenate(quantiles) if self.replay.alpha else None

    def _known(self) -> list[Hashable]:
        # Asked of the fitted forecaster, since a search may have chosen `known_future`.
        return known_columns(self.fitted, self.X, self.named)

    def _fit(self, cutoff: int) -> None:
        began = perf_counter()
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

    def _predict(self, cutoffs: np.ndarray) -> Forecasts:
        began = perf_counter()
        chain, known = Chain.of(self.fitted), self._known()
        is_fleet = self.replay.observed.form != "series"
        if chain and chain.can_batch(known, with_quantiles=bool(self.replay.alpha), is_fleet=is_fleet):
            forecasts = self.replay.batch(chain, cutoffs, known)
        else:
            forecasts = self.replay.loop(self.fitted, cutoffs, known)
        self.predict_seconds += perf_counter() - began
        return forecasts

    def _is_stale(self, cutoffs: np.ndarray, may_refit: bool) -> bool:
        if Chain.of(self.fitted):
            return False
        if (part := self.replay.stale_part(self.fitted, cutoffs, self._known())) is None:
            return False
        problem = f"{type(part).__name__} does not follow update"
        if not may_refit:
            raise ValueError(
                f"{problem}, so forecasts would be stale between fits. Pass fit=True and leave out "
                "refit_every, to refit it at every cutoff."
            )
        warnings.warn(
            f"{problem}, so the model is refitted at each of {len(cutoffs):,} cutoffs. A larger step "
            "means fewer fits; refit_every=1 asks for them without this warning.",
            stacklevel=4,
        )
        return True


def _check_settings(forecaster: Any, step: int, fit: bool, refit_every: int | None) -> None:
    if not isinstance(forecaster, BaseForecaster):
        raise TypeError(f"forecaster must be an instance of an sktime forecaster, not {forecaster!r}.")
    check_integer("step", step, 1)
    check_choice("fit", fit, (True, False))
    if refit_every is not None:
        check_integer("refit_every", refit_every, 1)
        if not fit:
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
