"""Readings that cannot be true, kept out of a backtest's scores and away from its forecaster."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.frames import to_numbers
from ..data.limits import ABSURD, is_usual_code
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.screen import Screen
from ..data.sites import Capacity, rating_of
from ..data.timegrid import TimeGrid
from .regular_fleet import RegularFleet

_FEWEST_TRAINING_ROWS = 100  # to learn from what a forecaster may be shown
_OUT_OF_REACH = 4  # times a site's peak: room to grow, and too near to be taken for another unit


def true_readings(fleet: RegularFleet, capacity: Capacity) -> tuple[pd.Series, Capacity | pd.Series]:
    """The power to score, and the capacity to divide by, which may name a column of X.

    No forecast reads these, so they are judged by the whole series.
    """
    roles = Roles(capacity=(capacity,) if isinstance(capacity, str) else ())
    clean = np.concatenate(
        [
            Screen.learn(panel, rating_of(capacity, panel.sites[0])).read_training_rows(panel).panel.values
            for panel in _each_site(fleet, roles)
        ]
    )
    actuals = fleet.labelled(clean[..., 0])
    if not roles.capacity:
        return actuals, capacity
    # A farm with nothing available has no normalised error.
    return actuals, pd.Series(clean[..., 1].ravel(), actuals.index).where(lambda values: values > 0)


def as_screened_in_service(
    fleet: RegularFleet, first_cutoff: int, capacity: Capacity, limits: list[str]
) -> RegularFleet:
    """What to show a forecaster that does not screen for itself. No row is judged by a later test row.

    Columns of `limits` are left to the part that reads them, since a gap in one would lift the limit.
    """
    X = fleet.X
    numeric = [] if X is None else [name for name, dtype in X.dtypes.items() if dtype.kind in "iuf"]
    numeric = [name for name in numeric if name not in limits]
    roles = Roles.assign(numeric, (), capacity if isinstance(capacity, str) else None)
    masked = np.concatenate(
        [
            _impossible(panel, first_cutoff, rating_of(capacity, panel.sites[0]))
            for panel in _each_site(fleet, roles)
        ]
    )
    if X is not None and masked[..., 1:].any():
        in_blocks = masked[..., 1:] if fleet.form == "panel" else masked[..., 1:].any(axis=0)
        in_X = np.zeros(X.shape, bool)
        cells = np.ix_(fleet.X_places(np.arange(len(fleet.times))), X.columns.get_indexer(roles.columns))
        in_X[cells] = in_blocks.reshape(-1, len(roles.columns))
        X = X.mask(in_X)
    return replace(fleet, power=np.where(masked[..., 0], np.nan, fleet.power), X=X)


def with_limits_out_of_reach(fleet: RegularFleet, first_cutoff: int, limits: list[str]) -> RegularFleet:
    """For a forecaster that takes no NaN: where there is no limit, one far above the training rows' power."""
    if fleet.X is None or not (names := [name for name in fleet.X.columns if name in limits]):
        return fleet
    peaks = np.nan_to_num(fleet.power[:, : first_cutoff + 1]).max(axis=1)
    peaks = peaks if fleet.form == "panel" else peaks.max(keepdims=True)
    far_above = _OUT_OF_REACH * peaks.repeat(len(fleet.X) // fleet.n_blocks)
    filled = {name: fleet.X[name].where(fleet.X[name].notna(), far_above) for name in names}
    return replace(fleet, X=fleet.X.assign(**filled))


def _impossible(panel: Panel, first_cutoff: int, capacity: float | None) -> np.ndarray:
    training = panel.span(0, first_cutoff)
    if training.n_measured[0] < _FEWEST_TRAINING_ROWS:
        suspects = is_usual_code(panel.values) | (np.abs(panel.values) > ABSURD)
        return suspects & Screen.learn(training, None).limits.impossible(panel.values)
    screen = Screen.learn(training, capacity)
    screen.read_training_rows(training)
    is_new = np.broadcast_to((panel.rows > first_cutoff)[:, None], panel.values.shape)
    return np.isnan(screen.read(panel, is_new).panel.values) & ~np.isnan(panel.values)


def _each_site(fleet: RegularFleet, roles: Roles) -> Iterator[Panel]:
    """A panel for each site, since each has a capacity of its own."""
    grid, columns = TimeGrid.infer(fleet.times), np.empty((*fleet.power.shape, 0))
    if fleet.X is not None and roles.columns:
        numbers = to_numbers(fleet.X, roles.columns, allow_infinite=True)
        # An infinity in X is left for the forecaster, or its cleaner, to deal with.
        numbers[np.isinf(numbers)] = np.nan
        columns = fleet.by_site(numbers)[:, : len(fleet.times)]
    for site, power, own in zip(fleet.sites.tolist(), fleet.power, columns, strict=True):
        yield Panel(grid, (site,), (fleet.times.name,), roles, 0, np.column_stack([power, own])[None])
