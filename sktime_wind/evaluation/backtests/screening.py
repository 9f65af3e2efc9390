"""Readings that cannot be true, kept out of a backtest's scores and away from its forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.frames import to_numbers
from ...data.panel import Panel
from ...data.ranges import ABSURD, is_usual_code
from ...data.roles import Roles
from ...data.screen import Screen
from ...data.sites import Capacity
from ..indexes import split_by_site
from .inputs import to_series

_FEWEST_TRAINING_ROWS = 100  # with fewer, only error codes and absurd values are screened out
_UNREACHABLE_LIMIT = 4  # times a site's peak: room to grow, and too near to be taken for another unit


def screen_actuals(panel: Panel, y: Any, X: pd.DataFrame | None, capacity: Capacity) -> tuple[pd.Series, Any]:
    """A result's `y` and `capacity`. No forecast reads these, so they are judged by the whole series."""
    if isinstance(capacity, str):
        panel = _with_columns(panel, X, Roles(capacity=(capacity,)))
    screened = Screen.learn(panel, capacity).read_training_rows(panel).panel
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
    masked = np.concatenate(
        [_impossible(readings.of_site(site), first_cutoff, capacity) for site in range(len(panel.sites))]
    )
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


def _impossible(site: Panel, first_cutoff: int, capacity: Capacity) -> np.ndarray:
    training = site.span(0, first_cutoff)
    if training.n_measured[0] < _FEWEST_TRAINING_ROWS:
        suspects = is_usual_code(site.values) | (np.abs(site.values) > ABSURD)
        return suspects & Screen.learn(training, None).limits.impossible(site.values)
    screen = Screen.learn(training, capacity)
    screen.read_training_rows(training)
    is_new = np.broadcast_to((site.rows > first_cutoff)[:, None], site.values.shape)
    return np.isnan(screen.read(site, is_new).panel.values) & ~np.isnan(site.values)


def _with_columns(panel: Panel, X: pd.DataFrame | None, roles: Roles) -> Panel:
    if X is None or not roles.columns:
        return panel
    numbers = split_by_site(to_numbers(X, roles.columns, allow_infinite=True), X.index)
    numbers[np.isinf(numbers)] = np.nan  # an infinity is left to the forecaster, or to its cleaner
    columns = np.broadcast_to(numbers[:, : len(panel.rows)], (*panel.power.shape, len(roles.columns)))
    return replace(panel, roles=roles, values=np.dstack([panel.values, columns]))
