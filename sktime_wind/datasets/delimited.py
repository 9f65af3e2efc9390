"""A CSV file as columns of text."""

import csv
import io
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .header import Header, Row, find_header
from .rows import HEAD_ROWS, NO_TABLE, SEPARATORS, by_column, data_rows, empty_cells
from .table import Column, as_bytes, as_mask, map_columns

_HEAD_CHARACTERS = 2_000_000
_PADDING = ' \t\0"'


def read_delimited(path: Path, encoding: str) -> tuple[list[Column], str]:
    """The table in a CSV file, and its separator."""
    try:
        with path.open(encoding=encoding) as file:
            head = file.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
        separator, rows, header = _find_layout(head, path.name)
        titles = _records(head, separator)
        list(islice(titles, header.start))
        width = mode(len(row) for row in rows[header.start :] if len(row) > 1)
        cells, lengths = _split(path, encoding, titles.line_num, separator, width)
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        raise ValueError(
            f"{path.name} cannot be read as {encoding} text in cells ({error}). Pass its encoding, such as "
            "encoding='cp1252' or encoding='utf-16'; if that is right, look for a stray quote."
        ) from None
    _refuse_open_quote(cells, separator, width, header)
    return data_rows(map_columns(_trim, cells), lengths, header, rows), separator


def _records(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _find_layout(head: str, name: str) -> tuple[str, list[Row], Header]:
    """The separator that splits the first lines into stamps and values, those rows, and their header."""
    found = []
    for separator in SEPARATORS:
        if separator in head:
            records = islice(_records(head, separator), HEAD_ROWS)
            rows = [[cell.strip().strip(_PADDING) for cell in row] for row in records]
            if (header := find_header(rows)) and len(rows[header.start]) > 1:
                found.append((separator, rows, header))
    if not found:
        raise ValueError(f"{name} {NO_TABLE}, with commas, semicolons, tabs or bars between the cells.")
    return max(found, key=lambda one: (one[2].dated, len(one[2].headings) > 1))


def _split(
    path: Path, encoding: str, skip: int, separator: str, width: int
) -> tuple[list[pa.Array], np.ndarray]:
    """The cells below the first `skip` lines by column, and how many each row has."""
    names = [str(place) for place in range(width)]
    uneven: dict[int, Row] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1 - skip] = next(_records(row.text, separator), [])
        return "skip"

    def read(handler: Callable[[Any], str] | None) -> pa.Table:
        # Arrow numbers the rows that it sets aside only when it reads on one thread.
        threads = handler is None
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skip, encoding=encoding, use_threads=threads
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )

    try:
        chunked = read(None).columns
    except pa.ArrowInvalid:
        chunked = read(set_aside).columns
    # Each column's chunks are freed for the next one to use.
    cells = [chunked.pop(0).combine_chunks() for _ in names]
    lengths = np.full(len(cells[0]) + len(uneven), width)
    if uneven:
        lengths[list(uneven)] = [len(row) for row in uneven.values()]
        order = np.append(np.delete(np.arange(len(lengths)), list(uneven)), list(uneven)).argsort(
            kind="stable"
        )
        # One more column is enough to show that a row is too long.
        rest = by_column([[*row[:width], "".join(row[width:])] for row in uneven.values()], width + 1)
        cells.append(empty_cells(len(cells[0])))
        cells = [pa.concat_arrays(pair).take(order) for pair in zip(cells, rest, strict=True)]
    return cells, lengths


def _trim(cells: pa.Array) -> pa.Array:
    may_be_padded = as_bytes(cells)[1].min(initial=255) <= ord(max(_PADDING))
    return pc.ascii_trim(cells, _PADDING) if may_be_padded else cells


def _refuse_open_quote(cells: list[pa.Array], separator: str, width: int, header: Header) -> None:
    """A stray quote makes one cell of the rows below it."""
    row_inside = rf"\n(?:[^\n{separator}]*[{separator}]){{{min(width - 1, 50)}}}"
    for column in cells:
        if (
            ord("\n") in as_bytes(column)[1]
            and (opens := as_mask(pc.match_substring_regex(column, row_inside))).any()
        ):
            raise ValueError(
                f"Row {header.start + 1 + opens.argmax()} opens a quote that runs over the rows below it. "
                "Close or delete the quote."
            )
