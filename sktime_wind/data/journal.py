"""A forecaster's recent faults as events, so that it warns once of each, and `status` can tell of them."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from ..schema import Part, Schema
from .names import name_key
from .tally import Fault, Tally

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

    @classmethod
    def of(cls, fault: Fault, values: pd.Series, now: float) -> Self:
        """What one call found. A fault with no stamps lies at the cutoff."""
        first, last = (_hours(values.index.min()), _hours(values.index.max())) if len(values) else (now, now)
        count = max(len(values), 1) * fault.problem.sets_aside
        return cls(fault.site, fault.subject, fault.problem.finding, count, first, last, now)

    def meets(self, other: "Event") -> bool:
        """Whether too little time lies between them for two events."""
        return max(other.first - self.last, self.first - other.last) <= _HOURS_BETWEEN_EVENTS

    def joined(self, later: "Event") -> Self:
        """Both as one. Rows that are sent again are not counted again."""
        is_again = self.first <= later.first and later.last <= self.last
        count = max(self.n_set_aside, later.n_set_aside) if is_again else self.n_set_aside + later.n_set_aside
        first = min(self.first, later.first)
        last = max(self.last, later.last)
        return replace(self, n_set_aside=count, first=first, last=last, seen=later.seen)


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
        by_place: dict[tuple[Hashable, str], list[Event]] = {}
        for event in self.events:
            by_place.setdefault((event.site, event.subject), []).append(event)
        for fault, values in found.items():
            event = Event.of(fault, values, now)
            key = (fault.site, fault.subject, fault.problem.finding)
            # One cause shows in several ways: a meter in another unit is soon a silent one.
            here = [*by_place.get((fault.site, fault.subject), ()), *by_place.get((None, fault.subject), ())]
            if not any(old.meets(event) and (old.n_set_aside or not event.n_set_aside) for old in here):
                news[fault] = values
            events[key] = events[key].joined(event) if key in events and events[key].meets(event) else event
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
        gone = set(map(name_key, sites))
        return replace(self, events=tuple(own for own in self.events if name_key(own.site) not in gone))


def _hours(stamp: Any) -> float:
    """A stamp as a number. Without a clock, a row counts as an hour."""
    stamp = stamp.start_time if isinstance(stamp, pd.Period) else stamp
    return stamp.value / _HOUR if isinstance(stamp, pd.Timestamp | pd.Timedelta) else float(stamp)
