"""Several forecasters on the same cutoffs, in one table."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster
from sktime.utils.parallel import parallelize

from ..checks import check_choice
from ..data.names import number_sites
from ..market.bids import DECILES
from ..market.prices import Prices, check_prices
from .backtests.backtesting import backtest
from .backtests.chains import may_draw_scenarios
from .backtests.schedule import Step
from .indexes import times_of
from .result import BacktestResult
from .scores import formulas
from .scores.scenario_summary import ScenarioSummary
from .scores.significance import diebold_mariano

PERSISTENCE = "persistence"
_LEAST_AGREEMENT = 0.5  # of the forecasts above zero, at which a forecaster of that name must be persistence
_BACKENDS = (None, "None", "loky", "multiprocessing", "threading", "joblib", "dask")

Results = dict[Hashable, BacktestResult]


def compare(
    forecasters: Any,
    y: pd.Series | pd.DataFrame | None = None,
    X: pd.DataFrame | None = None,
    fh: Any = None,
    start: Any = None,
    step: Step = 1,
    *,
    reference: Hashable = PERSISTENCE,
    prices: Prices | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Backtest several forecasters, and score them on the sites, cutoffs and leads that all of them forecast.

    Parameters
    ----------
    forecasters : dict or list
        Forecasters, finished `BacktestResult` objects or both. A dict's keys name the rows; a list's
        are named by class.
    y, X, fh, start, step
        As in `backtest`. Finished results need none of them.
    reference : name, default="persistence"
        The row that skill and significance are measured against.
    prices : Prices, optional
        Adds what each forecast would have cost as a bid.
    **options
        ``backend`` and ``backend_params`` as in `backtest_each`, and any other argument of `backtest`.

    Returns
    -------
    pd.DataFrame
        A row per forecaster and one for persistence, lowest MSE first. The columns are those of
        `BacktestResult.scores` and, where results have them, of `scenario_scores`. Then come
        dm_statistic and dm_pvalue (the Diebold-Mariano test of squared
        errors against the reference; negative is better), skipped, fit_seconds and predict_seconds.

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, compare, make_wind_farm
    >>> y, X = make_wind_farm(n_rows=1000)
    >>> sorted(compare({"nielsen": NielsenForecaster()}, y, fh=12).index)
    ['nielsen', 'persistence']
    """
    entries = _named(forecasters)
    check_choice("reference", reference, dict.fromkeys([*entries, PERSISTENCE]))
    if prices is not None:
        check_prices(prices)
    results = align_results(backtest_each(entries, y, X, fh, start, step, **options))
    baseline, overlap = results[reference].errors, _overlap(results[reference])
    is_testable = len(times_of(baseline.dropna(how="all").index)) > overlap
    rows = []
    for name, result in results.items():
        row = result.scores(prices=prices).to_dict("records")[0]
        if result.scenarios is not None:
            row |= result.scenario_scores().to_dict()
        row["dm_statistic"] = row["dm_pvalue"] = np.nan
        if is_testable and name != reference:
            row["dm_statistic"], row["dm_pvalue"] = diebold_mariano(result.errors, baseline, overlap)
        row["skipped"] = result.n_skipped
        rows.append(row | {"fit_seconds": result.fit_seconds, "predict_seconds": result.predict_seconds})
    names = pd.Index(list(results), name="forecaster", tupleize_cols=False)
    table = pd.DataFrame(rows, names, list(max(rows, key=len)))
    table["skill"] = formulas.skill(table["mse"], table["mse"].iloc[list(results).index(reference)])
    return table.sort_values("mse", kind="stable")


def backtest_each(
    forecasters: Any,
    y: pd.Series | pd.DataFrame | None = None,
    X: pd.DataFrame | None = None,
    fh: Any = None,
    start: Any = None,
    step: Step = 1,
    *,
    backend: str | None = None,
    backend_params: dict[str, Any] | None = None,
    **options: Any,
) -> Results:
    """Backtest several forecasters and keep the results, for `compare` and the plots.

    Parameters
    ----------
    forecasters, y, X, fh, start, step
        As in `compare`.
    backend : {None, "loky", "multiprocessing", "threading", "joblib", "dask"}
        sktime's parallel backend, which gets one task per forecaster.
    backend_params : dict, optional
        For ``joblib.Parallel`` or ``dask.compute``, such as ``{"n_jobs": 2}``.
    **options
        Any other argument of `backtest`. ``alpha`` and ``n_scenarios`` go to those that can use them.

    Returns
    -------
    dict
        A `BacktestResult` per name.

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, make_wind_farm
    >>> from sktime_wind.evaluation import backtest_each
    >>> y, X = make_wind_farm(n_rows=1000)
    >>> backtest_each({"nielsen": NielsenForecaster()}, y, fh=4)
    {'nielsen': BacktestResult(NielsenForecaster, 197 cutoffs by 4 leads, 0 skipped)}
    """
    check_choice("backend", backend, _BACKENDS)
    entries = _named(forecasters)
    pending = [(name, entry) for name, entry in entries.items() if isinstance(entry, BaseForecaster)]
    if pending and y is None:
        raise TypeError(f"y is required, to backtest {pending[0][0]!r}.")
    arguments = {"y": y, "X": X, "fh": fh, "start": start, "step": step, **options}
    if not pending and (unused := [key for key in options if options[key] is not None]):
        raise ValueError(f"{unused[0]} has no effect on finished results. Pass it to backtest.")
    finished = parallelize(_backtest_one, pending, arguments, backend, backend_params)
    return entries | {name: result for (name, _), result in zip(pending, finished, strict=True)}


def align_results(results: Any) -> Results:
    """Results cut to their shared rows and leads, with one capacity, and persistence beside them."""
    results = _named(results)
    for name, result in results.items():
        if not isinstance(result, BacktestResult):
            raise TypeError(f"{name!r} is a forecaster. Pass the result of its backtest.")
    frames = [result.forecasts for result in results.values()]
    if len({frame.index.nlevels for frame in frames}) > 1:
        raise ValueError(
            "These backtests do not name their sites alike. Run them on the same y, or take one site of a "
            "fleet's result with at_site."
        )
    cutoffs = reduce(lambda shared, frame: shared[shared.isin(frame.index)], frames, frames[0].index)
    leads = reduce(lambda shared, frame: shared[shared.isin(frame.columns)], frames, frames[0].columns)
    if len(cutoffs) == 0 or len(leads) == 0:
        raise ValueError(
            "These backtests share no cutoff or no lead. Give them the same y, fh, start, step and gate."
        )
    if len({tuple(result.alpha) for result in results.values()} - {()}) > 1:
        raise ValueError("These backtests have quantiles at different levels. Give them the same alpha.")
    capacity = next((result.capacity for result in results.values() if result.capacity is not None), None)
    shared = {name: replace(each.select(cutoffs, leads), capacity=capacity) for name, each in results.items()}
    # A backtest with a capacity may have screened out a reading that another kept.
    gaps = reduce(or_, (result.actuals.isna() for result in shared.values()))
    unmade = reduce(or_, (result.forecasts.isna() for result in shared.values()))
    shared = {
        name: replace(result, forecasts=result.forecasts.mask(unmade), actuals=result.actuals.mask(gaps))
        for name, result in shared.items()
    }
    summaries = [result.scenarios for result in shared.values() if result.scenarios is not None]
    for result in shared.values():
        if result.scenarios is not None and len(summaries) > 1:
            result.scenarios = reduce(ScenarioSummary._shared_with, summaries, result.scenarios)
    first_name, first = next(iter(shared.items()))
    for name, result in shared.items():
        if not np.allclose(result.actuals, first.actuals, rtol=1e-6, atol=0, equal_nan=True):
            raise ValueError(f"{name!r} and {first_name!r} were backtested on different series.")
    persistence = first.persistence()
    _check_is_persistence(shared.setdefault(PERSISTENCE, persistence).forecasts, persistence.forecasts)
    return shared


def _check_is_persistence(forecasts: pd.DataFrame, last_values: pd.DataFrame) -> None:
    """A user's persistence may stop at capacity, or doubt the first days of a farm's growth."""
    highest = forecasts.max(axis=1).groupby(number_sites(forecasts.index)[0]).transform("max")
    capped = np.minimum(last_values.to_numpy(), highest.to_numpy()[:, None])
    differs = np.abs(forecasts.to_numpy() - capped) > 1e-6 * np.abs(capped)
    if differs.sum() > (1 - _LEAST_AGREEMENT) * (capped > 0).sum():
        raise ValueError(f"The forecaster named {PERSISTENCE!r} does not repeat the last value. Rename it.")


def _named(forecasters: Any) -> dict[Hashable, Any]:
    if isinstance(forecasters, Mapping):
        entries = dict(forecasters)
    else:
        entries = {}
        for entry in forecasters if isinstance(forecasters, list | tuple) else [forecasters]:
            model = entry.forecaster if isinstance(entry, BacktestResult) else entry
            name = "forecast" if model is None else type(model).__name__
            if name in entries:
                raise ValueError(f"Two entries would be named {name!r}. Pass a dict, to name them yourself.")
            entries[name] = entry
    if not entries:
        raise ValueError("forecasters is empty. Pass at least one.")
    for entry in entries.values():
        if not isinstance(entry, BaseForecaster | BacktestResult):
            raise TypeError(f"Expected an sktime forecaster or a backtest's result, not {entry!r}.")
    return entries


def _backtest_one(task: tuple[Hashable, BaseForecaster], meta: dict[str, Any]) -> BacktestResult:
    name, forecaster = task
    if meta.get("n_scenarios") is not None and not may_draw_scenarios(forecaster):
        alpha = meta.get("alpha")
        meta = meta | {"n_scenarios": None, "alpha": DECILES if alpha is None else alpha}
    if not forecaster.get_tag("capability:pred_int"):
        meta = meta | {"alpha": None}
    try:
        return backtest(forecaster, **meta)
    except Exception as error:
        error.add_note(f"The forecaster was {name!r}.")
        raise


def _overlap(result: BacktestResult) -> int:
    """How many successive cutoffs are issued within one horizon, and so have correlated errors."""
    rows = times_of(result.y.index).get_indexer(times_of(result.forecasts.index))
    reach = np.searchsorted(rows, rows + result.forecasts.columns.max())
    return int((reach - np.arange(len(rows))).max())
