"""Sites that a model does not forecast yet, and their rows until those are enough to join it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from ..data.history import History
from ..data.intake import set_aside
from ..data.panel import Panel
from ..data.sites import rating_of
from ..data.tally import Problem, report_one
from ..data.timegrid import rows_in_a_day
from ..data.triage import Reasons, Triage, report_left_out, triage
from ..schema import Part, Schema
from .predictor import Predictor

_DAYS_KEPT = 30
UNKNOWN_FINDING = "Rows of a site that is not forecast are set aside"
CANNOT_JOIN = Problem(UNKNOWN_FINDING, "If it was renamed, call rename_sites. To add it, fit again.")
_MAY_BE_RENAMED = Problem(
    "A new site has joined while a fitted one is absent",
    "If it is that one, it is now counted twice: drop it, and call rename_sites.",
    sets_aside=False,
)


@dataclass(frozen=True, eq=False, repr=False)
class Newcomers(Part):
    """A site that was left out, or has been given a capacity, is expected, so its rows are gathered.

    Any other may be a fitted site under a new name, and joins only with enough rows in one update.
    """

    reasons: Reasons = field(default_factory=dict)
    rows: dict[Hashable, Panel] = field(default_factory=dict)

    schema = Schema("newcomers", "reasons rows")

    def offered(
        self, y: pd.DataFrame, X: pd.DataFrame | None, history: History, predictor: Predictor
    ) -> tuple[Self, Triage | None]:
        """With these rows of new sites; and the sites that now join, if any do."""
        if not predictor.takes_new_sites:
            set_aside(y, np.ones(len(y), bool), "y", CANNOT_JOIN)
            return self, None
        roles = history.recent.roles
        grid = history.recent.grid
        needed = predictor.rows_to_join
        offered = Panel.blank(y.index, roles, grid).merge(y, X, roles.among(X))
        reasons = dict(self.reasons)
        waiting = dict(self.rows)
        ready = []
        unknown = []
        for place, site in enumerate(offered.sites):
            own = offered.of_site(place)
            own = waiting[site].join(own).or_else(waiting[site]) if site in waiting else own
            if (n_rows := own.n_measured[0]) >= needed:
                ready.append(own)
            if self._expects(site, predictor) or n_rows >= needed:
                reasons[site] = f"It has {n_rows} of the {needed} rows of power that it needs to join."
                waiting[site] = own.tail(max(_DAYS_KEPT * rows_in_a_day(grid.step), 2 * needed))
            else:
                unknown.append(site)
        remedy = f"If it was renamed, call rename_sites. To join, it needs {needed} rows in one update."
        set_aside(y, y.index.droplevel(-1).isin(unknown), "y", Problem(UNKNOWN_FINDING, remedy))
        joining, refused = _triaged(ready, predictor)
        report_left_out(refused)
        newcomers = replace(self, reasons=reasons | refused, rows=waiting)
        return newcomers.without(joining.history.recent.sites if joining else ()), joining

    def report_if_renamed(
        self, joining: tuple[Hashable, ...], y: pd.DataFrame, history: History, predictor: Predictor
    ) -> None:
        """Tell of a site that joins unexpected, in an update that has some fitted sites and lacks others."""
        n_present = y.index.droplevel(-1).unique().isin(history.recent.sites).sum()
        if 0 < n_present < len(history.recent.sites):
            for site in (site for site in joining if not self._expects(site, predictor)):
                report_one(site, "y", _MAY_BE_RENAMED)

    def _expects(self, site: Hashable, predictor: Predictor) -> bool:
        is_rated = isinstance(predictor.capacity, Mapping) and rating_of(predictor.capacity, site)
        return site in self.reasons or bool(is_rated)

    def without(self, sites: tuple[Hashable, ...]) -> Self:
        reasons = {site: reason for site, reason in self.reasons.items() if site not in sites}
        return type(self)(reasons, {site: rows for site, rows in self.rows.items() if site in reasons})


def _triaged(sites: list[Panel], predictor: Predictor) -> tuple[Triage | None, Reasons]:
    if not sites:
        return None, {}
    first = min(own.first_row for own in sites)
    last = max(own.last_row for own in sites)
    names = tuple(own.sites[0] for own in sites)
    values = [own.span(first, last).values for own in sites]
    panel = replace(sites[0], sites=names, first_row=first, values=np.concatenate(values))
    try:
        joining = triage(panel, predictor.capacity)
    except ValueError as error:
        return None, dict.fromkeys(names, str(error))
    return joining, joining.left_out
