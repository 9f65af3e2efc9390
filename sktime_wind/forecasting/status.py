"""The table of `status`: what each site's forecast rests on."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.journal import Journal
from ..data.panel import Panel
from ..data.weather_gaps import missing_weather, rows_since_a_run
from .newcomers import UNKNOWN_FINDING
from .per_site import PerSite
from .state import FittedState, Request

Facts = dict[str, Any]
_COLUMNS = ["state", "last_reading", "silent_for", "availability", "set_aside", "why"]
_OF_WEATHER = ["missing_weather", "weather_lost", "run_age"]
_MOST_DOUBT_WHEN_OK = 0.02


def table(state: FittedState | PerSite, request: Request, journal: Journal) -> pd.DataFrame:
    """A row for each site that is forecast, then for each other that has been given."""
    each = state.read_each(_facts_by_site, request)
    rows = each[0]
    if isinstance(state, PerSite):
        rows = {
            name if site is None else (site, name): facts
            for name, of_series in zip(state.sites, each, strict=True)
            for site, facts in of_series.items()
        }
    unknown = [own.site for own in journal.events if own.finding == UNKNOWN_FINDING and own.site not in rows]
    for site, reason in (dict.fromkeys(unknown, "") | state.left_out).items():
        rows[site] = {"state": "not forecast", "set_aside": 0, "why": [reason] * bool(reason)}
    for event in (event for event in journal.events if event.n_set_aside):
        # That of no site is of rows that all the sites share.
        for row in (row for site, row in rows.items() if event.site in (site, None)):
            row["set_aside"] += event.n_set_aside
            row["why"].append(f"{event.finding}: {event.n_set_aside:,} in {event.subject}.")
            if row["state"] == "ok" and journal.goes_on(event):
                row["state"] = "degraded"
    records = [row | {"why": " ".join(row["why"])} for row in rows.values()]
    index = pd.Index(list(rows), tupleize_cols=False, name="site")
    if all(isinstance(site, tuple) for site in rows):
        index = pd.MultiIndex.from_tuples(index)
    return pd.DataFrame(records, index, _COLUMNS + _OF_WEATHER * (request.X is not None))


def _facts_by_site(state: FittedState, request: Request) -> dict[Hashable, Facts]:
    """What a state knows of each of its sites; with the request's X, of their weather too."""
    history = state.history
    if request.X is None:
        screened = history.screened()
    else:
        screened, leads = state.rows_to_read(request._replace(needs_horizon=False))
    past = screened.panel.span(screened.panel.first_row, history.cutoff)
    readings = history.rows_of_last_readings(past)
    is_silent = history.is_silent(readings)
    availability = state.predictor.availability(past)
    facts: list[Facts] = [{"state": "ok", "set_aside": 0, "why": []} for _ in past.sites]
    for place, own in enumerate(facts):
        own |= {"state": "silent"} if is_silent[place] else {"availability": availability[place]}
        if np.isfinite(row := readings[place]):
            own |= {"last_reading": past.grid.stamp(int(row)), "silent_for": _since(past, row)}
    if request.X is not None:
        doubt = state.predictor.doubt(screened.panel, history.cutoff, leads)
        missing = missing_weather(screened.panel, history.cutoff, leads)
        ages = rows_since_a_run(screened.panel, history.cutoff)
        for place, own in enumerate(facts):
            counts = {name: is_missing[place].sum() for name, is_missing in missing.items()}
            gaps = [f"{name} ({count} of {len(leads)} leads)" for name, count in counts.items() if count]
            lost = doubt[place].mean()
            own |= {"missing_weather": ", ".join(gaps), "weather_lost": lost}
            if not np.isnan(ages[place]):
                own["run_age"] = _since(past, history.cutoff - ages[place])
            if own["state"] == "ok" and (bool(gaps) if np.isnan(lost) else lost > _MOST_DOUBT_WHEN_OK):
                own["state"] = "degraded"
    return dict(zip(past.sites, facts, strict=True))


def _since(past: Panel, row: float) -> Any:
    """The time from this row to the panel's last."""
    stamps = past.grid.stamps(np.array([row, past.last_row]))
    stamps = stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps
    return stamps[1] - stamps[0]
