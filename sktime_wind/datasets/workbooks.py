"""An Excel sheet as columns of text."""

import datetime as dt
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..extras import import_extra
from .header import find_header
from .rows import HEAD_ROWS, NO_TABLE, by_column, data_rows
from .table import Column

WORKBOOK_SUFFIXES = {".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"}


def read_workbook(path: Path, sheet: str | int | None) -> list[Column]:
    """The table on `sheet`, or on the only sheet that has one."""
    sheets = _load_sheets(path, sheet)
    heads = {name: [list(map(_as_text, row)) for row in rows[:HEAD_ROWS]] for name, rows in sheets.items()}
    headers = {name: header for name, rows in heads.items() if (header := find_header(rows))}
    if not headers:
        raise ValueError(f"{path.name} {NO_TABLE}.")
    tables = [name for name, header in headers.items() if header.dated and header.headings] or list(headers)
    if len(tables) > 1:
        raise ValueError(f"{path.name} has tables on the sheets {tables}. Choose one with sheet=.")
    header, head = headers[tables[0]], heads[tables[0]]
    rows = [list(map(_as_text, row)) for row in sheets[tables[0]][header.start :]]
    headings = [re.sub(r"^(-?\d+\.\d+)e0$", r"\1", heading) for heading in header.headings]
    width = len(rows[0])
    return data_rows(
        by_column(rows, width), np.full(len(rows), width), replace(header, headings=headings), head
    )


def _load_sheets(path: Path, sheet: str | int | None) -> dict[str, list[list[Any]]]:
    calamine = import_extra("python_calamine", "excel")
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            names = [
                one.name for one in workbook.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            if sheet is not None:
                if sheet not in names and sheet not in range(len(names)):
                    raise ValueError(f"sheet={sheet!r} is not in {path.name}, whose sheets are {names}.")
                names = [sheet if isinstance(sheet, str) else names[sheet]]
            return {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in names
            }
    except calamine.CalamineError as error:
        raise ValueError(
            f"{path.name} is not an Excel workbook ({error}). If it is text, name it .csv."
        ) from None


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # The exponent shows that the point in a true number separates no thousands.
        return f"{text}e0" if "." in text and "e" not in text else text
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
