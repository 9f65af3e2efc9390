"""Readings that cannot be true, kept out of a backtest's scores and away from its forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data import tally
from ...data.frames import to_numbers
from ...data.history import earlier_verdicts
from ...data.panel import Panel
from ...data.roles import Roles
from ...data.screen import Screen
from ...data.sites import Capacity
from ...data.tally import Problem
from ...data.triage import NO_POWER, report_left_out, triage
from ..indexes import is_at, split_by_site
from .inputs import power_name, to_series

_UNREACHABLE_LIMIT = 4  # times a site's peak: room to grow, and too near to be taken for another unit


def sound_sites(
    panel: Panel, X: pd.DataFrame | None, first_cutoff: int, capacity: Capacity
) -> tuple[Panel, pd.DataFrame | None]:
    """A fleet less the sites, and the days, that cannot be learned from, as its training rows show."""
    if len(panel.sites) == 1:
        return panel, X
    with tally.collecting() as found:
        history, _, left_out = triage(_with_capacity(panel, X, capacity).span(0, first_cutoff), capacity)
    # Single readings are judged again, by more rows.
    tally.report({fault: values for fault, values in found.items() if fault.problem != tally.IMPOSSIBLE})
    report_left_out(left_out)
    panel = panel.of_sites([site not in left_out for site in panel.sites])
    if left_out and X is not None and X.index.nlevels > 1:
        X = X[is_at(X.index, list(panel.sites))]
    return panel.join(replace(panel, values=history.recent.values[..., :1])), X


def screen_actuals(panel: Panel, y: Any, X: pd.DataFrame | None, capacity: Capacity) -> tuple[pd.Series, Any]:
    """A result's `y` and `capacity`. No forecast reads these, so they are judged by the whole series."""
    panel = _with_capacity(panel, X, capacity)
    _, (screened, *_), left_out = triage(panel, capacity, power_name(y))
    if left_out:
        values = np.full(panel.values.shape, np.nan)
        values[[site not in left_out for site in panel.sites]] = screened.values
        screened = replace(panel, values=values)
    for site in (site for site, reason in left_out.items() if reason != NO_POWER):
        tally.report_one(site, "y", Problem("Not scored", left_out[site]))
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


def _with_capacity(panel: Panel, X: pd.DataFrame | None, capacity: Capacity) -> Panel:
    return _with_columns(panel, X, Roles(capacity=(capacity,))) if isinstance(capacity, str) else panel


def _with_columns(panel: Panel, X: pd.DataFrame | None, roles: Roles) -> Panel:
    if X is None or not roles.columns:
        return panel
    numbers = split_by_site(to_numbers(X, roles.columns), X.index)
    columns = np.broadcast_to(numbers[:, : len(panel.rows)], (*panel.power.shape, len(roles.columns)))
    return replace(panel, roles=roles, values=np.dstack([panel.values, columns]))
