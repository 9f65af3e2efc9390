"""A CSV or Excel file as columns of text."""

import csv
import datetime as dt
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..extras import import_extra
from .header import Header, Row, find_header
from .numerals import is_number
from .spelling import kind_of
from .table import Column, as_mask

HEAD_ROWS = 200
_HEAD_CHARACTERS = 2_000_000
_WORKBOOKS = {".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"}
_SEPARATORS = "\t;|,"  # A comma comes last, as it may be a decimal mark.
_PADDING = ' \t\0"'
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|mean|average|avg|min|max)(?:imum)?\b", re.I)
_NO_TABLE = f"has no rows of stamps and measurements among its first {HEAD_ROWS}"


@dataclass(frozen=True)
class Table:
    """The rows of data in a file."""

    columns: list[Column]
    comma_separated: bool


def read_table(path: Path, sheet: str | int | None, encoding: str) -> Table:
    """Read the table in a file, without title rows, empty rows and closing notes."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path.name} is empty.")
    if path.suffix.lower() in _WORKBOOKS:
        return _read_workbook(path, sheet)
    if sheet is not None:
        raise ValueError(f"sheet= is for Excel files, and {path.name} is not one.")
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding} text ({error}). Pass its encoding, such as encoding='cp1252' "
            "or encoding='utf-16'."
        ) from None
    try:
        return _read_text(text.rstrip("\n\x1a") + "\n", path.name)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise ValueError(
            f"{path.name} cannot be split into cells ({error}). Look for a stray quote."
        ) from None


def _read_text(text: str, name: str) -> Table:
    head = text[:_HEAD_CHARACTERS]
    found = []
    for separator in _SEPARATORS:
        if separator in head:
            records = islice(_records(head, separator), HEAD_ROWS)
            rows = [[cell.strip().strip(_PADDING) for cell in row] for row in records]
            if (header := find_header(rows)) and len(rows[header.start]) > 1:
                found.append((separator, rows, header))
    if not found:
        raise ValueError(f"{name} {_NO_TABLE}, with commas, semicolons, tabs or bars between the cells.")
    separator, rows, header = max(found, key=lambda one: (one[2].dated, len(one[2].headings) > 1))
    _require_headings(header, name)

    stream = io.StringIO(head)
    for _ in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), header.start):
        pass
    body = text[stream.tell() :].encode()
    width = mode(len(row) for row in rows[header.start :] if len(row) > 1)
    cells, lengths = _split(body, separator, width)
    if len(lengths) != body.count(b"\n"):
        _refuse_open_quote(cells, separator, width, header)
    return Table(_data_rows(cells, lengths, header, rows), separator == ",")


def _records(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _split(body: bytes, separator: str, width: int) -> tuple[list[pa.Array], np.ndarray]:
    """The cells by column, and how many each row has."""
    uneven: dict[int, Row] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = next(_records(row.text, separator), [])
        return "skip"

    names = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # Arrow numbers the rows that it sets aside only when it reads on one thread.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in body,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    cells = [column.combine_chunks() for column in table.columns]
    lengths = np.full(table.num_rows + len(uneven), width)
    if uneven:
        lengths[list(uneven)] = [len(row) for row in uneven.values()]
        order = np.argsort(np.append(np.delete(np.arange(len(lengths)), list(uneven)), list(uneven)))
        # One more column is enough to show that a row is too long.
        rest = _by_column([[*row[:width], "".join(row[width:])] for row in uneven.values()], width + 1)
        cells.append(_empty(table.num_rows))
        cells = [pa.concat_arrays(pair).take(order) for pair in zip(cells, rest, strict=True)]
    return [pc.ascii_trim(column, _PADDING) for column in cells], lengths


def _refuse_open_quote(cells: list[pa.Array], separator: str, width: int, header: Header) -> None:
    """A stray quote makes one cell of the rows below it."""
    row_inside = rf"\n(?:[^\n{separator}]*[{separator}]){{{min(width - 1, 50)}}}"
    swallowed = np.any([as_mask(pc.match_substring_regex(column, row_inside)) for column in cells], axis=0)
    if swallowed.any():
        raise ValueError(
            f"Row {header.start + 1 + swallowed.argmax()} opens a quote that runs over the rows below it. "
            "Close or delete the quote."
        )


def _read_workbook(path: Path, sheet: str | int | None) -> Table:
    calamine = import_extra("python_calamine", "excel")
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            names = workbook.sheet_names
            if sheet is not None:
                if sheet not in names and sheet not in range(len(names)):
                    raise ValueError(f"sheet={sheet!r} is not in {path.name}, whose sheets are {names}.")
                names = [sheet if isinstance(sheet, str) else names[sheet]]
            sheets = {
                name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names
            }
    except calamine.CalamineError as error:
        raise ValueError(
            f"{path.name} is not an Excel workbook ({error}). If it is text, name it .csv."
        ) from None
    heads = {name: [list(map(_as_text, row)) for row in rows[:HEAD_ROWS]] for name, rows in sheets.items()}
    headers = {name: header for name, rows in heads.items() if (header := find_header(rows))}
    if not headers:
        raise ValueError(f"{path.name} {_NO_TABLE}.")
    tables = [name for name, header in headers.items() if header.dated and header.headings] or list(headers)
    if len(tables) > 1:
        raise ValueError(f"{path.name} has tables on the sheets {tables}. Choose one with sheet=.")
    header, head = headers[tables[0]], heads[tables[0]]
    _require_headings(header, path.name)
    rows = [list(map(_as_text, row)) for row in sheets[tables[0]][header.start :]]
    headings = [re.sub(r"^(-?\d+\.\d+)e0$", r"\1", heading) for heading in header.headings]
    width = len(rows[0])
    header = Header(headings, header.start, header.dated)
    return Table(_data_rows(_by_column(rows, width), np.full(len(rows), width), header, head), False)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # The exponent shows that the point in a true number separates no thousands.
        return f"{text}e0" if "." in text and "e" not in text else text
    # Excel keeps times as fractions of a day, which drift when filled down a column.
    if isinstance(cell, dt.datetime):
        return str((cell + dt.timedelta(seconds=0.5)).replace(microsecond=0))
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        seconds = round(cell.total_seconds())
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return str(cell).strip()


def _require_headings(header: Header, name: str) -> None:
    if not header.headings:
        raise ValueError(
            f"{name} has no headings above its data, in row {header.start + 1}. Add a header row."
        )


def _empty(size: int) -> pa.Array:
    return pa.repeat(pa.scalar("", pa.large_string()), size)


def _by_column(rows: list[Row], width: int) -> list[pa.Array]:
    padded = (row + [""] * (width - len(row)) for row in rows)
    return [pa.array(column, pa.large_string()) for column in zip(*padded, strict=True)]


def _data_rows(cells: list[pa.Array], lengths: np.ndarray, header: Header, head: list[Row]) -> list[Column]:
    rows = np.arange(len(lengths)) + header.start + 1
    cells = cells + [_empty(len(rows))] * (len(header.headings) - len(cells))
    filled = [as_mask(pc.not_equal(column, "")) for column in cells]
    keep = np.any(filled, axis=0)
    # Files joined end to end repeat their titles and headings.
    for title in filter(any, head[: header.start]):
        same = keep.copy()
        for column, cell in zip(cells, title + [""] * len(cells), strict=False):
            if same.any():
                same &= as_mask(pc.equal(column, cell))
        keep &= ~same
    for position in np.flatnonzero(keep)[:0:-1][:HEAD_ROWS]:
        if not _is_closing_note([column[position].as_py() for column in cells], head[header.start]):
            break
        keep[position] = False

    n_headings = len(header.headings)
    too_long = keep & np.any([np.zeros_like(keep), *filled[n_headings:]], axis=0)
    last_measured = max((n for n, column in enumerate(cells) if _holds_numbers(column)), default=0)
    if (uneven := too_long | (keep & (lengths <= min(last_measured, n_headings - 1)))).any():
        raise ValueError(
            f"Row {rows[uneven][0]} has {lengths[uneven][0]} cells under {n_headings} headings, so its "
            "values cannot be matched to columns. Correct the row; quote decimal commas between commas."
        )
    columns = [Column(heading, column, rows) for heading, column in zip(header.headings, cells, strict=False)]
    return columns if keep.all() else [column.take(np.flatnonzero(keep)) for column in columns]


def _holds_numbers(cells: pa.Array) -> bool:
    return any(map(is_number, cells[:: 1 + len(cells) // 50].to_pylist()))


def _is_closing_note(row: Row, first_row: Row) -> bool:
    """A line of totals or words below the data; anything that may be a measurement is not."""
    cells = [cell for cell in row if cell]
    if any(kind_of(cell) and kind_of(first) for cell, first in zip(row, first_row, strict=False)):
        return False
    if any(_SUMMARY.match(cell) for cell in cells if not is_number(cell)):
        return True
    return not any(is_number(cell) or re.search(rf"^\d|[{_SEPARATORS}]-?\d", cell) for cell in cells)
