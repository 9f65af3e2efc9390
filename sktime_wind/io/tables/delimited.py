"""Delimited text as a table."""

import csv
import io
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from .header import HEAD_ROWS, NO_TABLE, Header, Row, dates_down, find_header
from .rows import PADDING, SEPARATORS, data_rows, table_of
from .table import TEXT, CellTable

_HEAD_CHARACTERS = 2_000_000
_KEEP_ALL_LINES = {"newlines_in_values": True, "ignore_empty_lines": False}


def read_delimited(name: str, text: str) -> CellTable:
    """The table in a CSV file."""
    if not text:
        raise ValueError(f"{name} is empty.")
    try:
        separator, header = _find_layout(name, text)
        if len(text) <= _HEAD_CHARACTERS and dates_down(header.rows):
            rows = dates_down([[cell.strip(PADDING) for cell in row] for row in _csv_reader(text, separator)])
            if rows and (stacked := find_header(rows[:HEAD_ROWS])):
                return table_of(name, rows, stacked)._replace(comma_separated=separator == ",")
        cells = _split(text, separator, header)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise ValueError(f"{name} cannot be split into cells ({error}). Look for a stray quote.") from None
    if '"' in text:
        _check_quotes(name, cells, separator, len(header.zones))
    return data_rows(name, cells, header)._replace(comma_separated=separator == ",")


def _check_quotes(name: str, cells: pd.DataFrame, separator: str, width: int) -> None:
    whole_row = rf"\n(?:[^\n{separator}]*[{separator}]){{{min(width - 1, 50)}}}"
    for _, column in cells.items():
        if (opens := column.str.contains(whole_row, na=False)).any():
            raise ValueError(f"Row {opens.idxmax()} opens a quote that runs over the rows below in {name}.")


def _csv_reader(text: str, separator: str) -> Any:
    lines = io.StringIO(text[:_HEAD_CHARACTERS], newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_layout(name: str, text: str) -> tuple[str, Header]:
    """The separator that splits the first lines into stamps and values, and their header."""
    headers = {}
    for separator in SEPARATORS:
        records = islice(_csv_reader(text, separator), HEAD_ROWS)
        header = find_header([[cell.strip().strip(PADDING) for cell in row] for row in records])
        if header and len(header.rows[header.start]) > 1:
            headers[separator] = header
    if not headers:
        remedy = "Load it with pandas, and pass the frame; or if it is UTF-16, pass encoding='utf-16'"
        raise ValueError(f"{name} {NO_TABLE}, split by commas, semicolons, tabs or bars. {remedy}.")
    return max(headers.items(), key=lambda found: (found[1].has_stamps, found[1].has_headings))


def _split(text: str, separator: str, header: Header) -> pd.DataFrame:
    """The cells below the header by row number, null where a row is short."""
    titles = _csv_reader(text, separator)
    list(islice(titles, header.start))
    width = mode(len(row) for row in header.rows[header.start :] if len(row) > 1)
    names = [str(number) for number in range(width)]
    uneven: dict[int, dict[int, str]] = {}

    def set_aside(row: Any) -> str:
        cells: Row = next(_csv_reader(row.text, separator), [])
        if len(cells) > (last := max(width, len(header.zones))):
            cells[last:] = ["".join(cells[last:])]  # One more column shows that a row is too long.
        uneven[row.number - 1 - titles.line_num] = dict(enumerate(cells))
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        # Arrow numbers the rows that it sets aside only when it reads on one thread.
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=titles.line_num, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside, **_KEEP_ALL_LINES),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    cells = table.to_pandas(types_mapper=lambda _: TEXT).rename(columns=int)
    if uneven:
        cells.index = np.delete(np.arange(len(cells) + len(uneven)), list(uneven))
        cells = pd.concat([cells, pd.DataFrame([*uneven.values()], list(uneven), dtype=TEXT)]).sort_index()
    return cells.set_axis(cells.index + header.start + 1)
