"""Workbooks and frames, whose cells have types, as tables of text."""

import datetime as dt
import io
from typing import Any

import pandas as pd
import pyarrow as pa

from ...extras import import_extra
from .header import HEAD_ROWS, NO_TABLE, dates_down, find_header
from .rows import table_of
from .table import NUMBER_SUFFIX, TEXT, CellTable, make_unique, matches
from .zone_names import stated_zone


def read_workbook(name: str, content: bytes, sheet: str | int | None) -> CellTable:
    """The table on `sheet`, or on the only sheet that has one."""
    sheets = {title: dates_down(rows) or rows for title, rows in _load_sheets(name, content, sheet).items()}
    headers = {title: header for title, rows in sheets.items() if (header := find_header(rows[:HEAD_ROWS]))}
    if not headers:
        raise ValueError(f"{name} {NO_TABLE}.")
    complete = [title for title, header in headers.items() if header.has_stamps and header.has_headings]
    tables = complete or list(headers)
    if len(tables) > 1:
        raise ValueError(f"{name} has tables on the sheets {tables}. Choose one with sheet=.")
    return table_of(name, sheets[tables[0]], headers[tables[0]])


def _load_sheets(name: str, content: bytes, sheet: Any) -> dict[str, list[list[str]]]:
    calamine = import_extra("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [page.name for page in book.sheets_metadata if page.typ == calamine.SheetTypeEnum.WorkSheet]
        if sheet is not None:
            if sheet not in titles and sheet not in range(len(titles)):
                raise ValueError(f"sheet={sheet!r} is not in {name}, whose sheets are {titles}.")
            titles = [sheet if isinstance(sheet, str) else titles[sheet]]
        sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
        return {page.name: [list(map(_as_text, row)) for row in page.to_python(False)] for page in sheets}
    except calamine.CalamineError as error:
        raise ValueError(f"{name} cannot be read as a workbook ({error}).") from None


def read_frame(name: str, frame: pd.DataFrame) -> CellTable:
    """A frame's columns, after its index unless that only counts the rows."""
    if frame.empty:
        raise ValueError(f"{name} has no rows of stamps and measurements.")
    is_row_number = frame.index.name is None and frame.index.dtype.kind in "iu"
    frame = frame.reset_index(drop=is_row_number, allow_duplicates=True)
    labels = (label if isinstance(label, tuple) else (label,) for label in frame.columns)
    frame.columns = make_unique(" ".join(map(str, label)).strip() or "unnamed" for label in labels)
    zones = {name: stated_zone([str(getattr(frame[name].dtype, "tz", "")), name], []) for name in frame}
    return CellTable(frame.apply(_as_cells), zones)


def _as_cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind not in "iufM":
        return column.astype(object).map(_as_text, na_action="ignore").astype(TEXT).fillna("")
    cells = pd.Series(pa.array(column).cast(pa.large_string()), dtype=TEXT).fillna("")
    return cells.mask(matches(cells, r"-?\d+\.\d+"), cells + NUMBER_SUFFIX)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else str(cell)
        return text + NUMBER_SUFFIX if "." in text and "e" not in text else text
    # Excel keeps times as fractions of a day, which drift when filled down a column.
    if isinstance(cell, dt.datetime):
        return str((cell + dt.timedelta(seconds=0.5)).replace(microsecond=0))
    if cell == dt.date(1900, 1, 1):
        return "24:00:00"  # Day 1, in a column of clock times.
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        seconds = round(cell.total_seconds())
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return str(cell).strip()
