"""Weather runs from a table with issue and valid times, or with one of them and leads."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..tables.numbers import is_number, read_numbers
from ..tables.sites import is_site_column, read_labels
from ..tables.sources import SourceFile, read_table
from ..tables.table import CellTable, distinct, find_heading, headings_like, matches, refuse, sample
from ..tables.time_columns import HOURS, PERIOD, TIME_OF_DAY, TimeColumns, column_time_kind
from ..tables.times import read_times
from ..tables.zones import to_index, to_instants
from .keys import ISSUE, LATITUDE, LEAD, LONGITUDE, MEMBER, MODEL, PATTERNS, SITE, VALID, RunRequest, RunRows

_LEAD_UNITS = {
    "min": r"min",
    "s": r"sec|[(\[_]s\b",
    "D": r"day|[(\[_]d\b",
    "h": r"hour|hors|hr|fxx|[(\[_ ]h\b",
}
_USUAL_HOURS_APART, _MOST_HOURS = (0, 1, 2, 3, 6, 12, 24), 46 * 24


def read_run_table(files: Sequence[SourceFile], request: RunRequest) -> Iterator[RunRows]:
    """The rows of the one table that the files make."""
    table = read_table(files, request.options)
    cells = table.cells
    kinds = {heading: column_time_kind(column) for heading, column in cells.items()}
    names = _find_keys(cells, kinds, request)
    used = {heading for headings in names.values() for heading in headings}
    if request.columns:
        variables = [find_heading(cells, name, "columns") for name in request.columns]
    elif TIME_OF_DAY in used:  # Other numbers are daily totals.
        variables = ["value"]
    else:
        used.update(headings_like(cells, f"{LATITUDE}|{LONGITUDE}"))
        variables = [heading for heading in cells if heading not in used and kinds[heading] is None]
    headings, values = read_numbers(table, variables, request.options, required=bool(request.columns))

    keys = {
        SITE if len(names[SITE]) == 1 else heading: read_labels(cells[heading]) for heading in names[SITE]
    }
    keys |= {key: read_labels(cells[names[key][0]], key) for key in (MEMBER, MODEL) if names[key]}
    if names[LEAD] and not (names[ISSUE] and names[VALID]):
        keys[LEAD] = _read_leads(cells[names[LEAD][0]], request)
    if names[ISSUE]:
        # A run's rows share one issue time, which must not be taken for autumn's repeated hour.
        runs = cells.groupby(names[ISSUE], sort=False).ngroup().to_numpy()
        first_rows = table._replace(cells=cells.iloc[np.unique(runs, return_index=True)[1]])
        ones = np.ones(len(first_rows.cells), np.int64)
        keys[ISSUE] = _read_instants(first_rows, names[ISSUE], request, ones, ones[None])[runs]
    if names[VALID]:
        labels = pd.DataFrame(dict(enumerate([cells.index.codes[0], *keys.values()])))
        series = labels.groupby(list(labels), dropna=False).ngroup().to_numpy()
        keys[VALID] = _read_instants(table, names[VALID], request, series, values)
    yield RunRows(keys, pd.DataFrame(values.T, columns=headings), {})


def _find_keys(
    cells: pd.DataFrame, kinds: dict[str, str | None], request: RunRequest
) -> dict[str, list[str]]:
    """The headings of each key: those given, or else those that are named like it."""
    names = {key: [find_heading(cells, name, key) for name in given] for key, given in request.names.items()}
    free = [heading for heading in cells if not any(heading in given for given in names.values())]
    times = [one for one in free if kinds[one] in ("stamp", "date") or _holds_numbered_times(cells[one])]
    for key, pattern in PATTERNS.items():
        found = headings_like(times if key in (ISSUE, VALID) else free, pattern)
        if not names[key] and len(found) > 1:
            raise ValueError(f"The columns {found} could each be the {key}. Name one with {key}=.")
        names[key] = names[key] or found
    names[SITE] = names[SITE] or [heading for heading in free if _holds_sites(cells[heading])]

    unnamed = [one for one in times if kinds[one] and one not in names[ISSUE] + names[VALID]]
    known = [bool(names[ISSUE]) or request.issued is not None, bool(names[VALID]), bool(names[LEAD])]
    if known in ([True, False, False], [False, True, False]) and len(unnamed) == 1:
        names[VALID if known[0] else ISSUE] = unnamed
    elif sum(known) < 2:
        raise ValueError(
            f"Runs need two of an issue time, a valid time and a lead. Name them among {list(cells)[:40]} "
            "with issue_time=, valid_time= and lead=. For a single run, pass its time as issued=."
        )
    for key in (ISSUE, VALID):
        if len(names[key]) == 1 and kinds[names[key][0]] == "date":
            taken = {heading for headings in names.values() for heading in headings}
            rest = {one: kinds[one] for one in free if one not in taken and one not in times}
            names[key] = names[key] + _clock_columns(key, rest)[:1]
    return names


def _clock_columns(key: str, kinds: dict[str, str | None]) -> list[str]:
    """The columns that may hold the time of day of an issue date or a valid date, the likeliest first."""
    clocks = [heading for heading in kinds if kinds[heading] == "clock"]
    pattern = PATTERNS[key]
    named = headings_like(clocks, pattern) + headings_like(kinds, f"(?:{pattern})(?:hour|hr|time)(?:utc)?")
    if key == ISSUE:
        return named + headings_like(kinds, "cycle")
    return named + clocks + headings_like(kinds, f"{HOURS}|{PERIOD}")


def _holds_sites(column: pd.Series) -> bool:
    return is_site_column(column) or bool(headings_like([column.name], "site|farm|turbine|station"))


def _holds_numbered_times(column: pd.Series) -> bool:
    """Unix times, or Excel's serial dates."""
    return all(
        re.fullmatch(r"\d{10}|\d{13}|[3-6]\d{4}(?:[.,]\d+(?:e0)?)?", cell) for cell in sample(column) or [""]
    )


def _read_instants(
    table: CellTable, headings: list[str], request: RunRequest, series: np.ndarray, values: np.ndarray
) -> pd.DatetimeIndex:
    """NaT stands for an empty row in spring's skipped hour."""
    stamps = read_times(table, TimeColumns(headings), request.options, series)
    return to_index(*to_instants(stamps, request.options, series, values))


def _read_leads(column: pd.Series, request: RunRequest) -> pd.TimedeltaIndex:
    cells, codes = distinct(column)
    if not any(map(is_number, cells)):
        written = cells.mask(matches(cells, r"\d+:\d\d"), cells + ":00")
        leads = pd.to_timedelta(written.tolist(), errors="coerce")
    else:
        table = CellTable(cells.to_frame(), {}, comma_separated=True)
        numbers = read_numbers(table, [column.name], request.options, required=True)[1][0]
        unit = next(
            (unit for unit, words in _LEAD_UNITS.items() if re.search(words, column.name, re.I)), None
        )
        leads = pd.to_timedelta(numbers, unit=unit or "h")
        spacing = np.gcd.reduce(np.diff(np.unique(np.nan_to_num(numbers)).astype(np.int64)))
        if unit is None and (spacing not in _USUAL_HOURS_APART or np.nanmax(numbers) > _MOST_HOURS):
            raise ValueError(
                f"The leads in {column.name!r} do not look like hours. Put their unit in the heading, as in "
                f"'{column.name} (min)' or '{column.name} (h)'."
            )
    refuse(cells, leads.isna(), "which is not a lead such as 6, 6h or 06:00. Correct the row.")
    return leads[codes]
