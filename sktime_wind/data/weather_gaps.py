"""Which of the weather that a forecast reads is missing, and how old its run is."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .panel import Panel
from .quantities import quantity
from .tally import Problem, report_one, subject_of

_MISSING = Problem("Weather is missing, so the forecast rests on less", sets_aside=False)
NEVER_GIVEN = Problem(
    "Columns with no value in the training rows are not read until the next fit", sets_aside=False
)
_USUAL_AGE = 100  # in rows; the rest of the history is searched only for a run older than this


def report_empty_columns(panel: Panel) -> None:
    """Tell the user of the training rows' columns, and variables of runs, that a site has no value in."""
    roles = panel.roles
    is_empty = np.isnan(panel.values).all(1)
    places: dict[Hashable, Any] = {name: roles.places([name]) for name in (*roles.measured, *roles.ahead)}
    places |= {name: roles.places_of_run(name) for name in roles.run_variables}
    for name, own in places.items():
        for site in np.flatnonzero(is_empty[:, own].all(1)):
            report_one(panel.sites[site], subject_of(name), NEVER_GIVEN)


def missing_weather(panel: Panel, cutoff: int, leads: np.ndarray) -> dict[Hashable, np.ndarray]:
    """Where each forecast column, capacity column and variable of the runs is missing, [site, lead]."""
    roles, time = panel.roles, cutoff - panel.first_row
    if not (roles.needed_ahead or roles.runs):
        return {}
    ahead = panel.values[:, time + leads][..., roles.places(roles.needed_ahead)]
    runs = panel.span(cutoff, cutoff).runs(leads.max())[:, 0, leads - 1]
    is_missing = np.isnan(np.concatenate([ahead, runs], -1))
    return dict(zip((*roles.needed_ahead, *roles.run_variables), np.moveaxis(is_missing, -1, 0), strict=True))


def faults_of_runs(is_missing: np.ndarray) -> np.ndarray:
    """Those of the runs' gaps [variable, ..., lead] that are not one weather model ending before another."""
    has_ended = np.logical_and.accumulate(is_missing[..., ::-1], -1)[..., ::-1]
    return is_missing & (is_missing.all(0) | ~has_ended | has_ended[..., :1])


def report_missing_weather(panel: Panel, cutoff: int, leads: np.ndarray) -> None:
    missing = missing_weather(panel, cutoff, leads)
    of_runs = panel.roles.run_variables
    if of_runs:
        missing |= zip(of_runs, faults_of_runs(np.array([missing[name] for name in of_runs])), strict=True)
    for name, is_missing in missing.items():
        for site in np.flatnonzero(is_missing.any(1)):
            stamps = panel.grid.stamps(cutoff + leads[is_missing[site]])
            report_one(panel.sites[site], subject_of(name), _MISSING, stamps)


def rows_since_a_run(panel: Panel, cutoff: int) -> np.ndarray:
    """For each site, how many rows ago a run last brought a new wind; of several models, the longest.

    Until the next run comes, each row repeats the one before it, one lead nearer. NaN if that cannot be told.
    """
    if not panel.roles.runs:
        return np.full(len(panel.sites), np.nan)
    past = panel.span(panel.first_row, cutoff)
    ages = _rows_since_a_change(past.tail(_USUAL_AGE))
    return np.fmax.reduce(_rows_since_a_change(past) if np.isnan(ages).any() else ages, axis=1)


def _rows_since_a_change(past: Panel) -> np.ndarray:
    roles = past.roles
    is_wind = np.array([quantity(name).kind in ("speed", "u", "v") for name in roles.run_variables])
    runs = past.runs(roles.run_leads[-1])[..., is_wind | ~is_wind.any()]
    is_new = (np.abs(runs[:, 1:, :-1] - runs[:, :-1, 1:]) > 0).any(2)
    has_values = ~np.isnan(runs).all(2)
    is_new = (is_new | (has_values[:, 1:] & ~has_values[:, :-1]))[:, ::-1]
    return np.where(is_new.any(1), is_new.argmax(1), np.nan)
