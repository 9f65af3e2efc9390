"""The table of `status`: what each site's forecast rests on."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.journal import Journal
from ..data.panel import Panel
from ..data.triage import Reasons
from ..data.weather_gaps import missing_weather, rows_since_a_run
from .newcomers import UNKNOWN_FINDING
from .state import FittedState, Request

Facts = dict[str, Any]
_COLUMNS = ["state", "last_reading", "silent_for", "availability", "set_aside", "why"]
_OF_WEATHER = ["missing_weather", "weather_lost", "run_age"]
_MOST_DOUBT_WHEN_OK = 0.02


def facts_by_site(state: FittedState, request: Request) -> dict[Hashable, Facts]:
    """What a state knows of each of its sites; with the request's X, of their weather too."""
    history, grid, cutoff = state.history, state.history.recent.grid, state.history.cutoff
    if request.X is None:
        screened = history.ahead(None, np.ones(1, int), 0)
    else:
        screened, leads = state.rows_to_read(request._replace(needs_horizon=False))
    past = screened.panel.span(screened.panel.first_row, cutoff)
    readings = history.rows_of_last_readings(past)
    is_silent, availability = history.is_silent(readings), state.predictor.availability(past)
    facts = [
        {
            "state": "silent" if is_silent[place] else "ok",
            "availability": np.nan if is_silent[place] else availability[place],
        }
        for place in range(len(past.sites))
    ]
    for place in np.flatnonzero(np.isfinite(readings)).tolist():
        facts[place] |= {
            "last_reading": grid.stamp(int(readings[place])),
            "silent_for": _since(past, readings[place]),
        }
    if request.X is not None:
        doubt = state.predictor.doubt(screened.panel, cutoff, leads)
        missing, ages = (
            missing_weather(screened.panel, cutoff, leads),
            rows_since_a_run(screened.panel, cutoff),
        )
        for place, own in enumerate(facts):
            counts = {name: is_missing[place].sum() for name, is_missing in missing.items()}
            gaps = [f"{name} ({count} of {len(leads)} leads)" for name, count in counts.items() if count]
            lost = doubt[place].mean()
            own |= {"missing_weather": ", ".join(gaps), "weather_lost": lost}
            if not np.isnan(ages[place]):
                own["run_age"] = _since(past, cutoff - ages[place])
            if own["state"] == "ok" and (bool(gaps) if np.isnan(lost) else lost > _MOST_DOUBT_WHEN_OK):
                own["state"] = "degraded"
    return dict(zip(past.sites, facts, strict=True))


def table(
    facts: dict[Hashable, Facts], left_out: Reasons, journal: Journal, with_weather: bool
) -> pd.DataFrame:
    """A row for each of these sites, then for each that has been given and is not forecast."""
    rows: dict[Hashable, Facts] = {site: own | {"set_aside": 0, "why": []} for site, own in facts.items()}
    unknown = {
        own.site: "" for own in journal.events if own.finding == UNKNOWN_FINDING and own.site not in rows
    }
    for site, reason in (unknown | left_out).items():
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
    return pd.DataFrame(records, index, _COLUMNS + _OF_WEATHER * with_weather)


def _since(past: Panel, row: float) -> Any:
    """The time from this row to the panel's last."""
    stamps = past.grid.stamps(np.array([row, past.last_row]))
    stamps = stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps
    return stamps[1] - stamps[0]
