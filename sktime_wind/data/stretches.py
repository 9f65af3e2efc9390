"""The step of each stretch of a series, told from the stamps of its readings."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from .frames import describe_site
from .timegrid import sorted_unique

_ODDS = 1000  # against scattered gaps passing for a longer step, anywhere in a series
# A long stretch has this many readings, and lasts for this time or this share of its series.
_LONG_COUNT, _LONG_TIME, _LONG_SHARE = 40, pd.Timedelta(days=3).value, 0.25
_SHORTEST_DAY = pd.Timedelta(hours=23).value  # longer steps follow the calendar, and so differ


def finest_spacings(series: Collection[np.ndarray]) -> set[int]:
    """The least distance between two stamps, for each series that has two."""
    return {int(np.diff(stamps).min()) for stamps in series if len(stamps) > 1}


def own_steps(stamps: np.ndarray, known: Collection[int]) -> np.ndarray:
    """How long each reading lasts from its stamp. The stamps are ascending integers.

    `known` holds steps that the logger may have. Readings that keep to a multiple of one are taken for
    gaps, until there are too many in a row for chance.
    """
    spacings = np.diff(stamps)
    shared = int(np.gcd.reduce(spacings))
    shown = set(known)
    steps = np.full(len(stamps), min((step for step in shown if not shared % step), default=shared or 1))
    distinct, counts = np.unique(spacings[spacings != steps[1:]], return_counts=True)
    for step in distinct[counts > 1].tolist():
        is_multiple = spacings % step == 0
        is_step = spacings == step
        runs = np.cumsum(~is_multiple)
        finer = max((other for other in shown if other < step and not step % other), default=0)
        # Whatever share of the rows is missing, about one spacing in 2m at most is m steps long.
        needed = np.log(_ODDS * len(stamps)) / np.log(2 * step / finer) if finer else 0
        inside = is_multiple & (np.bincount(runs, is_step) >= max(needed, 2))[runs]
        # A reading before a gap belongs to the stretch that leads up to it.
        follows = np.r_[inside[0], inside] & np.r_[spacings >= step, True]
        steps[follows | np.r_[inside & is_step, False]] = step
        shown |= {step} if inside.any() else set()
    return steps


def check_one_step(power: pd.DataFrame) -> None:
    """Refuse power, in the first column, whose sites or long stretches are at different steps."""
    measured = power.index[power.iloc[:, 0].notna().to_numpy()]
    times = measured.get_level_values(-1)
    if not isinstance(times, pd.DatetimeIndex) or times.hasnans:
        return
    instants = times.as_unit("ns").asi8
    levels = list(range(measured.nlevels - 1))
    places = {None: slice(None)}
    if levels:
        places = pd.Series(0, measured).groupby(level=levels if levels[1:] else 0, observed=True).indices
    sites = {site: sorted_unique(instants[own]) for site, own in places.items() if len(instants[own]) > 1}
    if min(known := finest_spacings(sites.values()), default=_SHORTEST_DAY) >= _SHORTEST_DAY:
        return
    found: dict[int, str] = {}
    for site, stamps in sites.items():
        steps = own_steps(stamps, known)
        starts = np.flatnonzero(np.diff(steps, prepend=0))
        lengths = np.diff(stamps[np.r_[starts, -1]])
        counts = np.add.reduceat(np.diff(stamps, append=0) == steps, starts, dtype=int)
        # A logger that skips rows for a while leaves only gaps, as that of Horns Rev does for four days.
        is_long = (counts >= _LONG_COUNT) & (lengths > min(_LONG_TIME, _LONG_SHARE * np.ptp(stamps)))
        is_finest = steps[starts] == steps[starts][counts > 2].min(initial=steps.max())
        for start in starts[is_long | (is_finest & (counts > 2))]:
            since = pd.Timestamp(stamps[start], tz=times.tz)
            minutes = steps[start] / 6e10
            found.setdefault(steps[start], f"{minutes:g} minutes from {since}{describe_site(site)}")
    if len(found) > 1:
        first, second, *_ = found.values()
        raise ValueError(
            f"y has a step of {first}, but of {second}. Convert it to one step with "
            "sktime_wind.market.to_step, which takes each site and each stretch by its own."
        )
