"""Readings that cannot be true, kept out of a backtest's scores and away from its forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.limits import ABSURD, is_usual_code
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.screen import Screen

_FEWEST_TRAINING_ROWS = 100  # to learn from what a forecaster may be shown


def true_readings(
    y: pd.Series, X: pd.DataFrame | None, capacity: Any
) -> tuple[pd.Series, float | pd.Series | None]:
    """The power to score, and the capacity to divide by, which may name a column of X.

    No forecast reads these, so they are judged by the whole series.
    """
    is_column = isinstance(capacity, str)
    panel = _panel(y, X, Roles(capacity=(capacity,) * is_column))
    clean = Screen.learn(panel, None if is_column else capacity).read_training_rows(panel).panel
    if is_column:
        # A farm with nothing available has no normalised error.
        capacity = pd.Series(clean.values[0, :, 1], y.index).where(lambda values: values > 0)
    return y.mask(np.isnan(clean.power[0])), capacity


def as_screened_in_service(
    y: pd.Series, X: pd.DataFrame | None, first_cutoff: int, capacity: Any
) -> tuple[pd.Series, pd.DataFrame | None]:
    """What to show a forecaster that does not screen for itself. No row is judged by a later test row."""
    numeric = [] if X is None else [name for name, dtype in X.dtypes.items() if dtype.kind in "iuf"]
    is_column = isinstance(capacity, str)
    panel = _panel(y, X, Roles.assign(numeric, (), capacity if is_column else None))
    training = panel.span(0, first_cutoff)
    if training.n_measured[0] >= _FEWEST_TRAINING_ROWS:
        screen = Screen.learn(training, None if is_column else capacity)
        screen.read_training_rows(training)
        is_new = np.broadcast_to((panel.rows > first_cutoff)[:, None], panel.values.shape)
        masked = np.isnan(screen.read(panel, is_new).panel.values) & ~np.isnan(panel.values)
    else:
        suspects = is_usual_code(panel.values) | (np.abs(panel.values) > ABSURD)
        masked = suspects & Screen.learn(training, None).limits.impossible(panel.values)
    if X is not None and masked[..., 1:].any():
        X = X.mask(pd.DataFrame(masked[0, :, 1:], y.index, panel.roles.columns).reindex_like(X).eq(True))
    return y.mask(masked[0, :, 0]), X


def _panel(y: pd.Series, X: pd.DataFrame | None, roles: Roles) -> Panel:
    """An infinity in X is left for the forecaster, or its cleaner, to deal with."""
    panel = Panel.blank(y.index, roles).merge(y.to_frame(), X, allow_infinite=True)
    return replace(panel, values=np.where(np.isinf(panel.values), np.nan, panel.values))
