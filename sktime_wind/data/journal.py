"""A forecaster's recent faults as events, so that it warns once of each, and `status` can tell of them."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from ..schema import Part, Schema
from .names import name_key
from .tally import Tally

_HOURS_BETWEEN_EVENTS = 26  # so that a fault in each daily file is one event
_HOURS_KEPT = 7 * 24
_HOUR = pd.Timedelta(hours=1).value


@dataclass(frozen=True)
class Event(Part):
    """A fault that has gone on, or kept coming back. Its times are `_hours`."""

    site: Hashable
    subject: str
    finding: str
    n_set_aside: int
    first: float
    last: float
    seen: float  # the cutoff when it was last reported; its own stamps may be mistyped

    schema = Schema("event", "site subject finding n_set_aside first last seen")


@dataclass(frozen=True)
class Journal(Part):
    """The events of the week before the cutoff."""

    events: tuple[Event, ...] = ()
    now: float = 0.0  # the cutoff, if there are events

    schema = Schema("journal", "events now")

    def after(self, found: Tally, cutoff: Any) -> tuple[Self, Tally]:
        """The journal with what a call found, and those of its faults that begin an event."""
        now, news = _hours(cutoff), {}
        events = {(event.site, event.subject, event.finding): event for event in self.events}
        for fault, values in found.items():
            key = fault.site, fault.subject, fault.problem.finding
            first, last = (
                (_hours(values.index.min()), _hours(values.index.max())) if len(values) else (now, now)
            )
            count, old = max(len(values), 1) * fault.problem.sets_aside, events.get(key)
            if old is None or max(first - old.last, old.first - last) > _HOURS_BETWEEN_EVENTS:
                news[fault] = values
            elif len(values) and old.first <= first and last <= old.last:  # the same rows again
                first, last, count = old.first, old.last, old.n_set_aside
            else:
                first, last, count = min(first, old.first), max(last, old.last), count + old.n_set_aside
            events[key] = Event(*key, count, first, last, now)
        recent = tuple(own for own in events.values() if now - min(own.seen, own.last) <= _HOURS_KEPT)
        return replace(self, events=recent, now=now * bool(recent)), news

    def goes_on(self, event: Event) -> bool:
        """Whether it has shown within about a day of the cutoff."""
        return self.now - min(event.seen, event.last) <= _HOURS_BETWEEN_EVENTS

    def renamed(self, names: Mapping[Hashable, Hashable]) -> Self:
        """With new names for some sites. What was said of rows that came under a new name no longer holds."""
        kept = self.without([name for name in names.values() if name not in names]).events
        return replace(self, events=tuple(replace(own, site=names.get(own.site, own.site)) for own in kept))

    def without(self, sites: Collection[Hashable]) -> Self:
        """Less the events of these sites."""
        gone = set(map(name_key, sites))
        return replace(self, events=tuple(own for own in self.events if name_key(own.site) not in gone))


def _hours(stamp: Any) -> float:
    """A stamp as a number. Without a clock, a row counts as an hour."""
    stamp = stamp.start_time if isinstance(stamp, pd.Period) else stamp
    return stamp.value / _HOUR if isinstance(stamp, pd.Timestamp | pd.Timedelta) else float(stamp)
