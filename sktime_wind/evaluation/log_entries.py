"""The columns of a log of forecasts, checked and matched to the rows of y."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.frames import check_distinct_columns, describe_site, to_numbers
from ..data.sites import find_totals
from ..data.timegrid import TimeGrid
from .regular_fleet import RegularFleet
from .site_index import name_sites

_TIMES = ["issue_time", "valid_time"]


def read_log(log: Any, fleet: RegularFleet, grid: TimeGrid) -> tuple[pd.DataFrame, np.ndarray, list[float]]:
    """The forecasts for rows of y in order of issue, all values as [row, 1 + alpha], and the levels.

    An entry has its `row` in the log, its `site` and `target` as places in y, and when it was `issued`.
    """
    if not isinstance(log, pd.DataFrame | pd.Series):
        raise TypeError(f"log must be a pandas DataFrame, not {type(log).__name__}.")
    table = log.to_frame("forecast") if isinstance(log, pd.Series) else log
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(levels) if levels else table
    check_distinct_columns(table, "log")
    site_columns = _site_columns(table, fleet)
    if absent := [name for name in [*_TIMES, *site_columns] if name not in table.columns]:
        raise ValueError(f"log needs a column or level named {absent[0]!r}. It has {list(table.columns)}.")
    mean, quantiles = _value_columns([name for name in table if name not in [*_TIMES, *site_columns]])
    issued, valid = (_dates(table[name], getattr(fleet.times, "tz", None)) for name in _TIMES)
    values = to_numbers(table[[mean, *quantiles.values()]].set_axis(valid), [mean, *quantiles.values()])
    if isinstance(fleet.times, pd.PeriodIndex):
        grid = TimeGrid(grid.origin.start_time, grid.step)
    entries = pd.DataFrame(
        {"site": _site_places(table[site_columns], fleet), "issued": issued, "target": grid.rows(valid)}
    )
    is_scored = (entries["site"] >= 0) & entries["target"].between(0, len(fleet.times) - 1)
    entries = entries[is_scored & ~np.isnan(values[:, 0])]
    _check_entries(entries, fleet)
    return entries.sort_values("issued", kind="stable").reset_index(names="row"), values, list(quantiles)


def _check_entries(entries: pd.DataFrame, fleet: RegularFleet) -> None:
    if len(repeats := entries[entries.duplicated()]):
        site, issued, target = next(repeats.itertuples(index=False))
        raise ValueError(
            f"The issue of {issued} has several rows for {fleet.times[target]}"
            f"{describe_site(fleet.sites.tolist()[site])}. Keep one forecaster's rows, and each only once."
        )
    spacing = np.gcd.reduce(np.diff(entries["target"].unique()))
    if spacing > 1 and entries.duplicated(["site", "issued"]).any():
        raise ValueError(
            f"log has a forecast only for one row in {spacing} of y, so its step is longer. Convert y to "
            "that step with to_step, or if the forecasts are for these rows alone, keep only those of y."
        )


def _site_columns(table: pd.DataFrame, fleet: RegularFleet) -> list[Hashable]:
    if fleet.form == "series":
        if "site" in table.columns and table["site"].nunique() > 1:
            raise ValueError(
                "log has several sites, and y is one series. Pass one site's rows, or the fleet."
            )
        return []
    own = list(fleet.sites.names)
    return own if len(own) > 1 or own[0] in table.columns else ["site"]


def _site_places(labels: pd.DataFrame, fleet: RegularFleet) -> np.ndarray:
    """Each row's place among the sites of y; -1 for a hierarchy's total."""
    if fleet.form == "series":
        return np.zeros(len(labels), int)
    sites = pd.MultiIndex.from_frame(labels) if labels.shape[1] > 1 else pd.Index(labels.iloc[:, 0])
    places = fleet.sites.get_indexer(sites)
    totals = find_totals(sites.unique().tolist())
    if unknown := [site for site in sites[places < 0].unique() if site not in totals]:
        raise ValueError(f"log has the site {unknown[0]!r}, and y has only {name_sites(fleet.sites)}.")
    return places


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
