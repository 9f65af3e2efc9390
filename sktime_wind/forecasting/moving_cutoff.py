"""`update_predict`. sktime's own loop needs a freq, and its cost grows with the square of the cutoffs."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sktime.datatypes import convert_to
from sktime.split import ExpandingWindowSplitter
from sktime.utils.validation.forecasting import check_cv

from ..data.names import sites_in
from ..data.timegrid import TimeGrid
from ..sktime_patches import ANY_FRAME, in_a_loop

Frame: TypeAlias = pd.Series | pd.DataFrame
MAX_VALUES = 100_000_000


def update_predict(forecaster: Any, y: Any, cv: Any, X: Any, update_params: bool) -> Frame:
    """Move the forecaster through the windows of `cv`."""
    y = convert_to(y, ["pd.Series", *ANY_FRAME])
    grid = forecaster._fitted.grid_of_one_series
    cv = check_cv(ExpandingWindowSplitter(initial_window=1) if cv is None else cv)
    fh = cv.get_fh()
    _check_size(y, cv.get_n_splits(y), len(fh))
    if grid is not None and not update_params and fh.is_relative and fh.to_pandas().dtype.kind == "i":
        spans = np.array([(train[0], train[-1]) if len(train) else (-1, -1) for train, _ in cv.split(y)])
        # Each window must begin no earlier, and end later, than the one before.
        if len(spans) and spans.min() >= 0 and (np.diff(spans, axis=0) >= [0, 1]).all():
            return _in_one_batch(forecaster, grid, y, X, spans, fh.to_numpy())
    return _window_by_window(forecaster, y, cv, X, update_params)


def _check_size(y: Frame, n_cutoffs: int, n_leads: int) -> None:
    """The result has a row for each stamp and a column for each cutoff, so it is nearly all NaN."""
    n_sites = len(sites_in(y.index)) if y.index.nlevels > 1 else 1
    n_rows = min(len(y) + n_sites * n_leads, n_sites * n_leads * n_cutoffs)
    if n_leads > 1 and (n_values := n_rows * n_cutoffs * (y.size // max(len(y), 1))) > MAX_VALUES:
        raise ValueError(
            f"update_predict would return a table of {n_values:,} values for {n_cutoffs:,} cutoffs, and the "
            f"limit is {MAX_VALUES:,}. Use backtest, which keeps one value for each cutoff and lead."
        )


def _window_by_window(forecaster: Any, y: Frame, cv: Any, X: Any, update_params: bool) -> Frame:
    forecasts, cutoffs = [], []
    for window, _ in cv.split(y):
        forecasts.append(forecaster.update_predict_single(y.iloc[window], cv.get_fh(), X, update_params))
        cutoffs.append(forecaster.cutoff[0])
    if not forecasts:
        return pd.DataFrame()
    if len(forecasts[0]) == 1:
        return pd.concat(forecasts).sort_index(kind="stable")
    return pd.concat(forecasts, axis=1, keys=cutoffs, sort=True)


def _in_one_batch(
    forecaster: Any, grid: TimeGrid, y: Frame, X: Any, spans: np.ndarray, leads: np.ndarray
) -> Frame:
    starts, ends = spans.T
    # Rows between two windows are never handed to `update`.
    positions = np.arange(len(y))
    next_window = np.searchsorted(ends, positions).clip(max=len(ends) - 1)
    seen = y[(positions >= starts[next_window]) & (positions <= ends[-1])]
    cutoffs = y.index[ends]
    mean, _ = forecaster.predict_rolling(seen, None if X is None else pd.DataFrame(X), cutoffs, leads)
    with in_a_loop():
        forecaster.update(seen, X, update_params=False)

    targets = grid.rows(cutoffs)[:, None] + leads
    rows, slots = np.unique(targets, return_inverse=True)
    index = grid.stamps(rows).rename(y.index.name)
    if len(leads) == 1:
        if isinstance(y, pd.Series):
            return pd.Series(mean[:, 0], index, name=y.name)
        return pd.DataFrame(mean, index, y.columns)
    dense = np.full((len(rows), len(cutoffs)), np.nan)
    dense[slots.reshape(targets.shape), np.arange(len(cutoffs))[:, None]] = mean
    columns = pd.Index(list(cutoffs))
    if isinstance(y, pd.DataFrame):
        columns = pd.MultiIndex.from_product([columns, y.columns])
    return pd.DataFrame(dense, index, columns, copy=False)
