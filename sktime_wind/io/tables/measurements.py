"""From an operator's export to a frame on a regular time grid."""

from collections.abc import Sequence
from datetime import date, tzinfo
from functools import partial
from typing import Any, Literal

import pandas as pd

from ...checks import check_choice
from .duplicates import describe_conflict, fill_slots, refuse_repeated_hour
from .grid import build_grid
from .numbers import read_numbers
from .options import ReadOptions, as_step, as_texts
from .sites import read_sites, refuse_unnamed_sites
from .sources import open_files, read_table
from .table import find_heading
from .time_columns import TIME_OF_DAY, find_time
from .time_formats import time_kind
from .times import read_times
from .zone_names import stated_zone
from .zones import to_instants


def read_measurements(
    path: Any,
    time: str | Sequence[str] | None = None,
    tz: str | tzinfo | None = None,
    *,
    site: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    origin: str | date | None = None,
    freq: str | pd.Timedelta | pd.DateOffset | None = None,
    off_grid: Literal["drop"] | None = None,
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
    path : path, open file, DataFrame, or a list of them
        Delimited text, Parquet or a workbook (with the ``excel`` extra); as it is, or in zip, gzip, bzip2,
        xz or zstd up to 500 MB. Several files make one table, whose overlaps follow `duplicates`.
    time : str or sequence of str, optional
        The heading of the stamps, or the headings of a date and a clock or period.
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
    off_grid : {"drop"}, optional
        Leave out the rows that lie off the grid, instead of refusing them.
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
        The encoding of text.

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
    >>> from io import StringIO
    >>> from sktime_wind import read_measurements
    >>> data = read_measurements(StringIO("Zeit;kW\\n31.1.2024 0:00;1.401,5\\n31.1.2024 0:15;-"))
    >>> data["kW"].tolist(), data.index.freqstr
    ([1401.5, nan], '15min')
    """
    options = ReadOptions(tz, dayfirst, origin, duplicates, repeated_hour, decimal, missing, sheet, encoding)
    step = None if freq is None else as_step(freq)
    wanted = as_texts("columns", columns)
    check_choice("off_grid", off_grid, (None, "drop"))

    table = read_table(list(open_files(path, encoding)), options)
    site_names = [find_heading(table.zones, name, "site") for name in as_texts("site", site)]
    sites, site_of_row = read_sites(table.cells[site_names])
    others = table.cells.drop(columns=site_names)
    found = find_time(others, table.zones, as_texts("time", time), site_of_row)
    others = others.drop(columns=found.used)
    if not site_names and not wanted:
        refuse_unnamed_sites(others)
    # Each site of each file passes through a clock change on its own.
    series = site_of_row * len(others.index.levels[0]) + others.index.codes[0]
    stamps = read_times(table, found, options, series, step)
    if time_kind(stamps.cells.iloc[0]) == "date" and len(found.parts) == 1:
        # A title's zone would move the days.
        stamps = stamps._replace(header_zone=stated_zone(found.parts, []))
    if not wanted and TIME_OF_DAY in found.used:
        wanted = ["value"]
    headings = [find_heading(others, name, "columns") for name in wanted] or list(others)
    headings, values = read_numbers(table, headings, options, required=bool(wanted))

    times, zone = to_instants(stamps, options, series, values)
    index, slots = build_grid(times, zone, site_of_row, stamps.cells, step, off_grid, len(headings))
    if zone is None and duplicates is None:
        refuse_repeated_hour(index, slots, stamps.cells)
    rows = index
    if sites is not None:
        rows = pd.concat([pd.DataFrame(index=index)] * len(sites), keys=sites).index
    describe = partial(describe_conflict, slots, stamps.cells, others)
    grid = fill_slots(slots, len(rows), values, duplicates, describe)
    return pd.DataFrame(grid.T, rows, headings, copy=False)
