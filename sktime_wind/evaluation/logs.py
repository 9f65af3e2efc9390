"""A table of issued forecasts, as the result of a backtest."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..checks import to_duration
from ..data.frames import check_distinct_columns, describe_site, to_numbers
from ..data.names import as_known
from ..data.panel import Panel
from ..data.sites import MAX_VALUES, find_totals
from ..data.tally import one_warning
from ..data.timegrid import TimeGrid
from ..market.gate import Gate
from ..market.intervals import Intervals
from .backtests.inputs import choose_capacity, read_power, to_series
from .backtests.schedule import CutoffSchedule, Step, row_before
from .backtests.screening import screen_actuals
from .indexes import name_sites, split_by_site
from .log_screening import without_impossible
from .result import BacktestResult

_TIMES = ["issue_time", "valid_time"]


@one_warning()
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
    A value that was issued after its row was known is never scored. Nor is an error code such as -9999, or
    a value over four times the capacity or below its negative, and these give an `ImpossibleReadingsWarning`.
    A log in another unit than y is refused.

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
    y, panel = read_power(y)
    intervals = Intervals.of(panel.grid, "start" if stamps is None else stamps)
    delay = to_duration("meter_delay", 0 if meter_delay is None else meter_delay)
    entries, values, alpha = _read_log(log, panel)
    rating = choose_capacity(capacity, panel, y, None)
    actuals, _ = screen_actuals(panel, y, None, rating)
    panel = replace(panel, values=split_by_site(actuals, actuals.index)[..., None])
    entries = without_impossible(entries, values, panel, rating)
    _check_any(len(entries), panel)

    first = 0 if start is None else row_before(start, panel, y.index)
    if fh is None and gate is None:
        if step != 1:
            raise ValueError("step spaces the cutoffs of fh. Pass fh too, or leave out step.")
        entries["cutoff"] = intervals.last_complete(pd.DatetimeIndex(entries["issued"]) - delay)
        schedule, chosen = _at_each_issue(entries, panel, first)
    else:
        schedule = CutoffSchedule.of(panel, first, fh, step, gate)
        deadlines = intervals.starts(schedule.cutoffs + 1) + delay if gate is None else schedule.gate_closures
        schedule, chosen = _newest_by_deadline(entries, panel, schedule, deadlines)

    actuals = to_series(schedule.pad(panel), y)
    # Persistence, which skill is measured against, needs a reading to repeat.
    has_history = np.logical_or.accumulate(split_by_site(actuals.notna(), actuals.index), axis=1)
    found = (chosen >= 0) & has_history[:, schedule.cutoffs].T[..., None]
    _check_any(found.any(), panel)
    mean, quantiles = values[chosen, 0], values[chosen, 1:] if alpha else None
    return BacktestResult.from_arrays(
        actuals, schedule.cutoffs, schedule.leads, mean, quantiles, alpha, wanted=found, capacity=rating
    )


def _at_each_issue(entries: pd.DataFrame, panel: Panel, first: int) -> tuple[CutoffSchedule, np.ndarray]:
    """A cutoff for each issue, and the log's row for each [cutoff, site, lead], or -1."""
    entries = entries[(entries["cutoff"] >= first) & (entries["cutoff"] < entries["target"])]
    entries = entries.drop_duplicates(["site", "cutoff", "target"], keep="last")
    _check_any(len(entries), panel)
    cutoffs, at_cutoff = np.unique(entries["cutoff"], return_inverse=True)
    leads, at_lead = np.unique(entries["target"] - entries["cutoff"], return_inverse=True)
    chosen = _no_entries(len(cutoffs), len(panel.sites), len(leads))
    chosen[at_cutoff, entries["site"], at_lead] = entries["row"]
    return CutoffSchedule(cutoffs, leads, chosen.max(axis=1) >= 0), chosen


def _newest_by_deadline(
    entries: pd.DataFrame, panel: Panel, schedule: CutoffSchedule, deadlines: pd.DatetimeIndex
) -> tuple[CutoffSchedule, np.ndarray]:
    """The schedule's cutoffs over the log's span, and the newest row issued by each one's deadline."""
    spanned = (deadlines >= entries["issued"].min()) & (schedule.cutoffs < entries["target"].max())
    _check_any(spanned.any(), panel)
    schedule = CutoffSchedule(schedule.cutoffs[spanned], schedule.leads, schedule.wanted[spanned])
    chosen = _no_entries(len(schedule.cutoffs), len(panel.sites), len(schedule.leads))
    at_cutoff, at_lead = schedule.wanted.nonzero()
    requests = pd.DataFrame({"target": schedule.cutoffs[at_cutoff] + schedule.leads[at_lead]})
    requests["issued"] = deadlines[spanned][at_cutoff].astype(entries["issued"].dtype)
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


def _check_any(has_forecasts: Any, panel: Panel) -> None:
    if not has_forecasts:
        raise ValueError(
            f"log has no forecast that was issued in time for a row of y, from {panel.times[0]} to "
            f"{panel.times[-1]}. Check both spans and the gate, and that issue_time comes before valid_time."
        )


def _read_log(log: Any, panel: Panel) -> tuple[pd.DataFrame, np.ndarray, list[float]]:
    """The forecasts for rows of y in order of issue, all values as [row, 1 + alpha], and the levels.

    An entry has its `row` in the log, its `site` and `target` as positions in y, and when it was `issued`.
    """
    if not isinstance(log, pd.DataFrame | pd.Series):
        raise TypeError(f"log must be a pandas DataFrame, not {type(log).__name__}.")
    table = log.to_frame("forecast") if isinstance(log, pd.Series) else log
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(levels) if levels else table
    check_distinct_columns(table, "log")
    site_columns = _site_columns(table, panel)
    if absent := [name for name in [*_TIMES, *site_columns] if name not in table.columns]:
        raise ValueError(f"log needs a column or level named {absent[0]!r}. It has {list(table.columns)}.")
    mean, quantiles = _value_columns([name for name in table if name not in [*_TIMES, *site_columns]])
    issued, valid = (_dates(table[name], getattr(panel.grid.origin, "tz", None)) for name in _TIMES)
    values = to_numbers(table[[mean, *quantiles.values()]].set_axis(valid), [mean, *quantiles.values()])
    grid = panel.grid
    if isinstance(grid.origin, pd.Period):
        grid = TimeGrid(grid.origin.start_time, grid.step)
    sites = _site_positions(table[site_columns], panel) if panel.is_fleet else 0
    entries = pd.DataFrame({"site": sites, "issued": issued, "target": grid.rows(valid)})
    is_scored = (entries["site"] >= 0) & entries["target"].between(0, panel.last_row)
    entries = entries[is_scored & ~np.isnan(values[:, 0])]
    _check_entries(entries, panel)
    return entries.sort_values("issued", kind="stable").reset_index(names="row"), values, list(quantiles)


def _check_entries(entries: pd.DataFrame, panel: Panel) -> None:
    if len(repeats := entries[entries.duplicated()]):
        site, issued, target = next(repeats.itertuples(index=False))
        raise ValueError(
            f"The issue of {issued} has several rows for {panel.times[target]}"
            f"{describe_site(panel.sites[site])}. Keep one forecaster's rows, and each only once."
        )
    spacing = np.gcd.reduce(np.diff(entries["target"].unique()))
    if spacing > 1 and entries.duplicated(["site", "issued"]).any():
        raise ValueError(
            f"log has a forecast only for one row in {spacing} of y, so its step is longer. Convert y to "
            "that step with to_step, or if the forecasts are for these rows alone, keep only those of y."
        )


def _site_columns(table: pd.DataFrame, panel: Panel) -> list[Hashable]:
    own = list(panel.index_names[:-1])
    if not own and "site" in table.columns and table["site"].nunique() > 1:
        raise ValueError("log has several sites, and y is one series. Pass one site's rows, or the fleet.")
    return ["site"] if len(own) == 1 and own[0] not in table.columns else own


def _site_positions(labels: pd.DataFrame, panel: Panel) -> np.ndarray:
    """Each row's position among the sites of y; -1 for a hierarchy's total."""
    sites = pd.MultiIndex.from_frame(labels) if labels.shape[1] > 1 else pd.Index(labels.iloc[:, 0])
    codes, names = sites.factorize(use_na_sentinel=False)
    sites = pd.Index(as_known(names, panel.sites)).take(codes)
    positions = pd.Index(panel.sites).get_indexer(sites)
    totals = find_totals(sites.unique().tolist())
    if unknown := [site for site in sites[positions < 0].unique() if site not in totals]:
        raise ValueError(f"log has the site {unknown[0]!r}, and y has only {name_sites(panel.sites)}.")
    return positions


def _value_columns(names: list[Hashable]) -> tuple[Hashable, dict[float, Hashable]]:
    """The column of the mean, and those of the quantiles by rising level."""
    levels = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
    quantiles = {float(level): name for level, name in zip(levels, names, strict=True) if 0 < level < 1}
    others = ["forecast"] if "forecast" in names else [n for n in names if n not in quantiles.values()]
    if len(others) != 1:
        raise ValueError(f"Name the log's column of mean power 'forecast'. It has {names}.")
    return others[0], dict(sorted(quantiles.items()))


def _dates(column: pd.Series, zone: Any) -> pd.DatetimeIndex:
    """A column of dates, periods or ISO 8601 text, on y's clock."""
    problem = f"Every {column.name} of log must be a date. Convert them with pd.to_datetime."
    if column.dtype.kind in "biuf" or column.hasnans:
        raise ValueError(problem)
    dates = column.dt.start_time if isinstance(column.dtype, pd.PeriodDtype) else column
    try:
        is_zoned = {pd.Timestamp(date).tz is not None for date in dates.unique()}
        # In UTC, since a text's offset changes with the clocks.
        instants = pd.DatetimeIndex(pd.to_datetime(dates, format="ISO8601", utc=True))
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if is_zoned - {zone is not None}:
        raise ValueError(
            f"Only one of y and the {column.name} of log has a time zone. Give the other its own with "
            "tz_localize."
        )
    return instants.tz_convert(zone).as_unit("ns")
