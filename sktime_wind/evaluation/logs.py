"""A table of issued forecasts, as the result of a backtest."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..checks import to_duration
from ..data.sites import MAX_VALUES
from ..data.tally import one_warning
from ..data.timegrid import TimeGrid
from ..market.gate import Gate
from ..market.intervals import Intervals
from . import inputs
from .capacities import choose_capacity
from .log_entries import read_log
from .regular_fleet import RegularFleet
from .result import BacktestResult
from .schedule import Schedule, Step
from .screening import true_readings


def score_log(
    log: pd.DataFrame | pd.Series,
    y: pd.Series | pd.DataFrame,
    fh: Any = None,
    start: Any = None,
    step: Step = 1,
    *,
    gate: Gate | str | None = None,
    capacity: float | Mapping[Any, float] | None = None,
    stamps: str | None = None,
    meter_delay: str | timedelta | None = None,
) -> BacktestResult:
    """Set forecasts that were issued, yours or a vendor's, beside what happened.

    By default each issue has its own cutoff: the last row of y that was known when it was made. With `fh`
    or `gate`, the cutoffs are those of a `backtest`, and each gets the newest forecasts issued by then.
    A value that was issued after its row was known is never scored.

    Parameters
    ----------
    log : pd.DataFrame or pd.Series
        Columns or index levels ``issue_time`` and ``valid_time``, and for a fleet ``site``, or y's own
        levels. The mean is the column ``forecast``, or the only other one. Columns labelled by a level,
        such as 0.1 or "0.1", are quantiles. Valid times are stamped as y is.
    y : pd.Series or pd.DataFrame
        The measured power, as in `backtest`.
    fh, start, step, gate
        As in `backtest`, but `start` defaults to the first issue.
    capacity : float or mapping by site, optional
        It defaults to ``y.attrs["capacity"]``.
    stamps, meter_delay : optional
        As in `Gate`, which holds them if there is one.

    Returns
    -------
    BacktestResult
        A lead that the log lacks is NaN in `forecasts` and `actuals`.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import score_log
    >>> y = pd.Series([10.0, 20, 30, 40], pd.date_range("2024-01-01", periods=4, freq="h"))
    >>> log = pd.DataFrame({"issue_time": "2024-01-01 01:05", "valid_time": y.index[2:], "forecast": 35})
    >>> score_log(log, y).errors
    lead          2    3
    cutoff
    2024-01-01  5.0 -5.0
    """
    if gate is not None and (stamps is not None or meter_delay is not None):
        raise ValueError("With a gate, say how the meter reports in it: gate=Gate('12:00', stamps='end').")
    fleet = inputs.regular_fleet(y)
    grid = TimeGrid.infer(fleet.times)
    intervals = Intervals.of(grid, "start" if stamps is None else stamps)
    delay = to_duration("meter_delay", 0 if meter_delay is None else meter_delay)
    entries, values, alpha = read_log(log, fleet, grid)
    if entries.empty:
        raise _nothing_to_score(fleet)

    first = 0 if start is None else inputs.first_cutoff(start, y.index, fleet.times)
    if fh is None and gate is None:
        if step != 1:
            raise ValueError("step spaces the cutoffs of fh. Pass fh too, or leave out step.")
        entries["cutoff"] = intervals.last_complete(pd.DatetimeIndex(entries["issued"]) - delay)
        schedule, chosen = _as_issued(entries, fleet, first)
    else:
        schedule = Schedule.of(fleet.times, first, fh, step, gate)
        deadlines = intervals.starts(schedule.cutoffs + 1) + delay if gate is None else schedule.closes
        schedule, chosen = _as_they_stood(entries, fleet, schedule, deadlines)

    fleet = fleet.padded(schedule.n_rows)
    with one_warning():
        actuals, rating = true_readings(fleet, choose_capacity(capacity, None, fleet))
    # Persistence, which skill is measured against, needs a reading to repeat.
    has_history = np.logical_or.accumulate(actuals.notna().to_numpy().reshape(fleet.power.shape), axis=1)
    found = (chosen >= 0) & has_history[:, schedule.cutoffs].T[..., None]
    if not found.any():
        raise _nothing_to_score(fleet)
    mean, quantiles = values[chosen, 0], values[chosen, 1:] if alpha else None
    return BacktestResult.from_arrays(
        actuals, schedule.cutoffs, schedule.leads, mean, quantiles, alpha, wanted=found, capacity=rating
    )


def _as_issued(entries: pd.DataFrame, fleet: RegularFleet, first: int) -> tuple[Schedule, np.ndarray]:
    """A cutoff for each issue, and the log's row for each [cutoff, site, lead], or -1."""
    entries = entries[(entries["cutoff"] >= first) & (entries["cutoff"] < entries["target"])]
    entries = entries.drop_duplicates(["site", "cutoff", "target"], keep="last")
    if entries.empty:
        raise _nothing_to_score(fleet)
    cutoffs, at_cutoff = np.unique(entries["cutoff"], return_inverse=True)
    leads, at_lead = np.unique(entries["target"] - entries["cutoff"], return_inverse=True)
    chosen = _no_entries(len(cutoffs), len(fleet.sites), len(leads))
    chosen[at_cutoff, entries["site"], at_lead] = entries["row"]
    return Schedule(cutoffs, leads, chosen.max(axis=1) >= 0), chosen


def _as_they_stood(
    entries: pd.DataFrame, fleet: RegularFleet, schedule: Schedule, deadlines: pd.DatetimeIndex
) -> tuple[Schedule, np.ndarray]:
    """The schedule's cutoffs over the log's span, and the newest row issued by each one's deadline."""
    spanned = (deadlines >= entries["issued"].min()) & (schedule.cutoffs < entries["target"].max())
    if not spanned.any():
        raise _nothing_to_score(fleet)
    schedule = Schedule(schedule.cutoffs[spanned], schedule.leads, schedule.wanted[spanned])
    chosen = _no_entries(len(schedule.cutoffs), len(fleet.sites), len(schedule.leads))
    at_cutoff, at_lead = schedule.wanted.nonzero()
    requests = pd.DataFrame(
        {
            "issued": deadlines[spanned][at_cutoff].astype(entries["issued"].dtype),
            "target": schedule.cutoffs[at_cutoff] + schedule.leads[at_lead],
        }
    )
    for site, own in entries.groupby("site"):
        newest = pd.merge_asof(requests, own, on="issued", by="target")
        chosen[at_cutoff, site, at_lead] = newest["row"].fillna(-1)
    return schedule, chosen


def _no_entries(n_cutoffs: int, n_sites: int, n_leads: int) -> np.ndarray:
    if n_cutoffs * n_sites * n_leads > MAX_VALUES:
        raise ValueError(
            f"{n_cutoffs:,} cutoffs at {n_sites:,} sites and {n_leads:,} leads are more than {MAX_VALUES:,} "
            "values. Pass a shorter fh, or a part of the log."
        )
    return np.full((n_cutoffs, n_sites, n_leads), -1)


def _nothing_to_score(fleet: RegularFleet) -> ValueError:
    return ValueError(
        f"log has no forecast that was issued in time for a row of y, from {fleet.times[0]} to "
        f"{fleet.times[-1]}. Check both spans and the gate, and that issue_time comes before valid_time."
    )
