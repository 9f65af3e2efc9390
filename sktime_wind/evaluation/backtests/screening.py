"""Readings that cannot be true, kept out of a backtest's scores and away from its forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.frames import to_numbers
from ...data.history import History, earlier_verdicts
from ...data.panel import Panel
from ...data.roles import Roles
from ...data.screen import Screen
from ...data.sites import Capacity
from ..indexes import split_by_site
from .inputs import power_name, to_series

_UNREACHABLE_LIMIT = 4  # times a site's peak: room to grow, and too near to be taken for another unit


def screen_actuals(panel: Panel, y: Any, X: pd.DataFrame | None, capacity: Capacity) -> tuple[pd.Series, Any]:
    """A result's `y` and `capacity`. No forecast reads these, so they are judged by the whole series."""
    if isinstance(capacity, str):
        panel = _with_columns(panel, X, Roles(capacity=(capacity,)))
    screened = History.begin(panel, capacity, power_name(y))[1].panel
    actuals = to_series(screened, y)
    if not isinstance(capacity, str):
        return actuals, capacity
    available = pd.Series(screened.select([capacity]).flatten(), actuals.index)
    return actuals, available.where(available > 0)  # a farm with nothing available has no normalised error


def screen_inputs(
    panel: Panel, X: pd.DataFrame | None, first_cutoff: int, capacity: Capacity, limits: list[str]
) -> tuple[Panel, pd.DataFrame | None]:
    """What to show a forecaster that does not screen for itself. No row is judged by a later test row.

    Columns of `limits` are left to the part that reads them, since a gap in one would lift the limit.
    """
    dtypes = {} if X is None else X.dtypes
    numeric = [name for name, dtype in dtypes.items() if dtype.kind in "iuf" and name not in limits]
    readings = _with_columns(panel, X, Roles.assign(numeric, (), capacity))
    masked = _as_first_judged(readings, first_cutoff, capacity)
    if X is not None and masked[..., 1:].any():
        by_site: Any = masked if X.index.nlevels > 1 else masked.any(axis=0)
        mask = split_by_site(np.zeros(X.shape, bool), X.index)
        mask[:, : len(panel.rows), X.columns.get_indexer(readings.roles.columns)] = by_site[..., 1:]
        X = X.mask(mask.reshape(X.shape))
    return replace(panel, values=np.where(masked[..., :1], np.nan, panel.values)), X


def fill_limits(panel: Panel, X: pd.DataFrame, first_cutoff: int, limits: list[str]) -> pd.DataFrame:
    """For a forecaster that takes no NaN: where there is no limit, one far above the training rows' power."""
    peaks = np.nan_to_num(panel.power[:, : first_cutoff + 1]).max(axis=1)
    peaks = peaks.repeat(len(X) // len(peaks)) if X.index.nlevels > 1 else peaks.max()
    names = [name for name in X.columns if name in limits]
    return X.assign(**{name: X[name].where(X[name].notna(), _UNREACHABLE_LIMIT * peaks) for name in names})


def _as_first_judged(panel: Panel, first_cutoff: int, capacity: Capacity) -> np.ndarray:
    """Which values were false as of their own row, or for the training rows as of the last of those."""
    screen = Screen.learn(panel.span(0, first_cutoff), capacity)
    whole = screen.read(panel)
    screen.check(panel, whole, np.broadcast_to((panel.rows > first_cutoff)[:, None], panel.values.shape))
    is_false = whole.is_false.copy()
    for row, earlier in earlier_verdicts(screen, panel, whole, first_cutoff):
        is_false[:, :row] = earlier.is_false
    whole.report(panel)
    return is_false


def _with_columns(panel: Panel, X: pd.DataFrame | None, roles: Roles) -> Panel:
    if X is None or not roles.columns:
        return panel
    numbers = split_by_site(to_numbers(X, roles.columns, allow_infinite=True), X.index)
    numbers[np.isinf(numbers)] = np.nan  # an infinity is left to the forecaster, or to its cleaner
    columns = np.broadcast_to(numbers[:, : len(panel.rows)], (*panel.power.shape, len(roles.columns)))
    return replace(panel, roles=roles, values=np.dstack([panel.values, columns]))
