"""From an operator's CSV or Excel export to a frame on a regular time grid."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, tzinfo
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.frequencies import to_offset

from ..checks import check_choice
from .delimited import read_delimited
from .duplicates import fill_slots, refuse_repeated_hour
from .grid import build_grid
from .numerals import read_numbers
from .sites import read_sites, refuse_unnamed_sites
from .stamps import read_stamps
from .table import Column, find_column
from .time_columns import find_time
from .workbooks import WORKBOOK_SUFFIXES, read_workbook
from .zones import to_instants

_INDEX_HEADING = re.compile(r"|unnamed: ?\d+(?:\.\d+)?|index|level_0|#", re.IGNORECASE)


def read_measurements(
    path: str | os.PathLike[str],
    time: str | Sequence[str] | None = None,
    tz: str | tzinfo | None = None,
    *,
    site: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    origin: str | date | None = None,
    freq: str | pd.Timedelta | pd.DateOffset | None = None,
    duplicates: Literal["first", "last", "mean"] | None = None,
    repeated_hour: Literal["summer", "winter"] | None = None,
    decimal: Literal[".", ","] | None = None,
    missing: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a SCADA or grid-operator export onto a regular time grid.

    The separator, header row, decimal mark, time columns, date order and step are worked out from the
    file. Where it leaves one of them open, the error names the row and the argument that settles it.

    Parameters
    ----------
    path : str or path
        A CSV file, or an Excel workbook (which needs the ``excel`` extra).
    time : str or sequence of str, optional
        The heading of the stamps, or the headings of a date and a clock.
    tz : str or tzinfo, optional
        The zone of the file's clock, such as ``"Europe/Berlin"``. Stamps that state their own zone or
        offset are converted to it.
    site : str or sequence of str, optional
        The heading that tells turbines or sites apart. The result is then an sktime panel.
    columns : str or sequence of str, optional
        The measurements to read. By default, every numeric column.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February.
    origin : str or date, optional
        The date of day 0, for files that number their days.
    freq : str, Timedelta or DateOffset, optional
        The step. Stamps up to a tenth of a step off the grid are moved onto it.
    duplicates : {"first", "last", "mean"}, optional
        What to keep of rows that share a stamp and disagree. Exact copies always count once.
    repeated_hour : {"summer", "winter"}, optional
        What a stamp in autumn's repeated hour means when it first appears, if the order of rows cannot tell.
    decimal : {".", ","}, optional
        The decimal mark.
    missing : str or sequence of str, optional
        Further cell texts that mean a gap, beside the usual ones such as ``-`` and ``n/a``.
    sheet : str or int, optional
        The sheet's name or position from 0, where several hold tables.
    encoding : str, default "utf-8"
        The encoding of a CSV file.

    Returns
    -------
    pandas.DataFrame
        Float columns under the file's headings, with NaN in the gaps, on a ``DatetimeIndex`` named "time"
        with ``freq`` set. With `site`, the index is (site, time), and all sites share one grid.
        A file with one row a day and a column per time of day gives one column, "value".

    Raises
    ------
    ValueError
        If the file is ambiguous or damaged, or its grid would pass 20 million rows.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sktime_wind import read_measurements
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "farm.csv")
    ...     _ = path.write_text("Zeit;kW\\n31.1.2024 0:00;1.401,5\\n31.1.2024 0:15;-\\n31.1.2024 0:45;7")
    ...     data = read_measurements(path)
    >>> data["kW"].tolist(), data.index.freqstr
    ([1401.5, nan, nan, 7.0], '15min')
    """
    time_names, site_names = _texts("time", time), _texts("site", site)
    wanted, missing_words = _texts("columns", columns), _texts("missing", missing)
    zone, step, day_zero = _zone(tz), _step(freq), _origin(origin)
    check_choice("dayfirst", dayfirst, (None, True, False))
    check_choice("duplicates", duplicates, (None, "first", "last", "mean"))
    check_choice("repeated_hour", repeated_hour, (None, "summer", "winter"))
    check_choice("decimal", decimal, (None, ".", ","))

    table, separator = _read_table(Path(path), sheet, encoding)
    site_columns = [find_column(table, name, "site") for name in site_names]
    others = _without(table, site_columns)
    found = find_time(others, time_names, day_zero)
    others = _without(others, found.used + found.across)
    if not site_columns and not wanted:
        refuse_unnamed_sites(others)

    if found.across:
        if set(wanted) - {"value"}:
            raise ValueError("A file with one row a day has one measurement, 'value'. Leave columns= out.")
        # With one row a day, each cell becomes a row of its own.
        days = np.repeat(np.arange(len(table[0])), len(found.across))
        site_columns, others = ([column.take(days) for column in group] for group in (site_columns, others))
        measured, required = [_day_by_day(found.across)], True
    else:
        measured, required = [find_column(others, name, "columns") for name in wanted] or others, bool(wanted)
    sites, site_of_row = read_sites(site_columns, len(found.stamps))
    stamps = read_stamps(found, dayfirst, site_of_row)
    numbers = read_numbers(measured, decimal, missing_words, comma_separated=separator == ",")
    headings, values = _numeric_columns(measured, numbers, required)

    instants = to_instants(stamps, zone, site_of_row, values, repeated_hour)
    times, cells = instants.times, stamps.column
    if not instants.exists.all():
        kept = np.flatnonzero(instants.exists)
        times, site_of_row, values, cells = times[kept], site_of_row[kept], values[:, kept], cells.take(kept)
        others = [column.take(kept) for column in others]
    n_sites = 1 if sites is None else len(sites)
    index, positions = build_grid(times, instants.zone, step, cells, n_sites, len(headings))
    slots = site_of_row * len(index) + positions
    if instants.zone is None and duplicates is None:
        refuse_repeated_hour(index, slots, cells)
    grid = fill_slots(slots, n_sites * len(index), values, duplicates, cells, others)
    return pd.DataFrame(grid.T, index if sites is None else _panel_index(sites, index), headings, copy=False)


def _read_table(path: Path, sheet: str | int | None, encoding: str) -> tuple[list[Column], str | None]:
    if path.stat().st_size == 0:
        raise ValueError(f"{path.name} is empty.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return read_workbook(path, sheet), None
    if sheet is not None:
        raise ValueError(f"sheet= is for Excel files, and {path.name} is not one.")
    return read_delimited(path, encoding)


def _texts(name: str, value: Any) -> list[str]:
    texts = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(texts, Collection) or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{name} must be a string or a list of strings, not {value!r}.")
    return list(texts)


def _zone(tz: Any) -> tzinfo | None:
    if not isinstance(tz, str | tzinfo | None):
        raise TypeError(f"tz must be a zone's name, such as 'Europe/Berlin', not {tz!r}.")
    try:
        return None if tz is None else pd.DatetimeTZDtype(tz=tz).tz
    except (KeyError, ValueError, TypeError, IndexError, OSError):
        raise ValueError(f"tz={tz!r} is not a known zone. Use a name such as 'Europe/Berlin'.") from None


def _step(freq: Any) -> int | None:
    """`freq` in microseconds."""
    if freq is None:
        return None
    try:
        step = to_offset(freq).nanos // 1000
    except (ValueError, TypeError):
        step = 0
    if step <= 0:
        raise ValueError(f"freq must be a fixed, positive step such as '15min', not {freq!r}.")
    return step


def _origin(origin: Any) -> pd.Timestamp | None:
    if origin is None:
        return None
    day = (
        pd.to_datetime(origin, format="ISO8601", errors="coerce")
        if isinstance(origin, str | date)
        else pd.NaT
    )
    if day is pd.NaT or day.tz is not None:
        raise ValueError(f"origin must be a date without a zone, such as '2020-01-31', not {origin!r}.")
    return day


def _without(columns: list[Column], taken: list[Column]) -> list[Column]:
    return [column for column in columns if not any(column is other for other in taken)]


def _day_by_day(across: list[Column]) -> Column:
    order = np.arange(len(across) * len(across[0])).reshape(len(across), -1).T.ravel()
    cells = pa.concat_arrays([column.cells for column in across]).take(order)
    return Column("value", cells, np.repeat(across[0].rows, len(across)))


def _numeric_columns(
    columns: list[Column], numbers: list[np.ndarray | None], required: bool
) -> tuple[list[str], np.ndarray]:
    """The headings of the measurements, made distinct, and their values by column and row."""
    kept = []
    for column, values in zip(columns, numbers, strict=True):
        if values is None and required:
            raise ValueError(f"{column.quote(0)}, which holds text, not measurements.")
        if values is not None and (required or not _is_leftover(column.heading, values)):
            kept.append((column.heading or "unnamed", values))
    if not kept:
        example = f" {columns[0].quote(0)}." if columns else ""
        raise ValueError(f"The file has no column of numbers beside its stamps.{example}")
    seen: Counter[str] = Counter()
    headings = []
    for heading, _ in kept:
        seen[heading] += 1
        headings.append(heading if seen[heading] == 1 else f"{heading} ({seen[heading]})")
    return headings, np.array([values for _, values in kept])


def _is_leftover(heading: str, values: np.ndarray) -> bool:
    """An empty column with no heading, or the row numbers of the frame that was saved."""
    if not _INDEX_HEADING.fullmatch(heading):
        return False
    if np.isnan(values).all():
        return True
    if not ((values >= 0) & (values == np.floor(values))).all():
        return False
    return bool(
        (np.diff(values) > 0).all() or np.mean(np.diff(np.sort(pd.unique(values)), prepend=-1) == 1) > 0.5
    )


def _panel_index(sites: pd.MultiIndex, index: pd.DatetimeIndex) -> pd.MultiIndex:
    codes = [np.repeat(level, len(index)) for level in sites.codes]
    times = np.tile(np.arange(len(index)), len(sites))
    return pd.MultiIndex([*sites.levels, index], [*codes, times], names=[*sites.names, index.name])
