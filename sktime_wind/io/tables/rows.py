"""Which rows below a header are data, in text and in a workbook alike."""

import re

import pandas as pd

from .header import HEAD_ROWS, NO_TABLE, Header, Row
from .numbers import MISSING, is_number
from .table import TEXT, CellTable, sample
from .time_formats import time_kind

SEPARATORS = "\t;|,"  # A comma comes last, as it may be a decimal mark.
PADDING = ' \t\0"\u00a0'

_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|mean|average|avg|min|max)(?:imum)?\b", re.I)


def table_of(name: str, rows: list[Row], header: Header) -> CellTable:
    """`data_rows` of a table that is all at hand."""
    return data_rows(name, pd.DataFrame(rows, range(1, len(rows) + 1), dtype=TEXT)[header.start :], header)


def data_rows(name: str, raw: pd.DataFrame, header: Header) -> CellTable:
    """The table without empty rows, repeated titles and closing notes. Short rows end in nulls."""
    width = len(header.zones)
    raw = raw.reindex(columns=range(max(width, raw.shape[1]))).astype(TEXT)
    cells = raw.apply(lambda column: column.fillna("").str.strip(PADDING))
    # Files joined end to end repeat their titles and headings.
    titles = [list(filter(None, title)) for title in header.rows[: header.start]]
    in_titles = {cell.lower() for title in titles for cell in title}
    unstamped = cells[cells[header.time_column].str.lower().isin(MISSING | in_titles)]
    skipped = [
        number
        for number, *row in unstamped.itertuples()
        if MISSING.issuperset(map(str.lower, row)) or list(filter(None, row)) in titles
    ]
    cells = cells.drop(skipped) if skipped else cells
    for _ in range(min(HEAD_ROWS, len(cells) - 1)):
        if not _ends_with_note(cells, header.rows[header.start]):
            break
        cells = cells.iloc[:-1]
    if cells.empty:
        raise ValueError(f"{name} {NO_TABLE}.")

    last_measured = max((n for n in range(width) if any(map(is_number, sample(cells[n])))), default=0)
    short = cells.loc[raw.index[raw[last_measured].isna()].intersection(cells.index)]
    # A stamp with nothing after it is a gap.
    uneven = [number for number, *row in short.itertuples() if not time_kind(list(filter(None, row))[-1])]
    if uneven := uneven + list(cells.index[(cells.iloc[:, width:] != "").any(axis=1)]):
        raise ValueError(
            f"Row {min(uneven)} has {raw.loc[min(uneven)].count()} cells under {width} headings. "
            f"Correct it in {name}: keep one table to a file, and quote decimal commas between commas."
        )
    return CellTable(cells.iloc[:, :width].set_axis(list(header.zones), axis=1), header.zones)


def _ends_with_note(cells: pd.DataFrame, first_row: Row) -> bool:
    """Whether the last row is totals, words or a count, and cannot be a measurement."""
    row = cells.iloc[-1].tolist()
    if any(time_kind(cell) and time_kind(first) for cell, first in zip(row, first_row, strict=False)):
        return False
    filled = list(filter(None, row))
    if any(map(_SUMMARY.match, filled)):
        return True
    if filled[0][0].isdigit() or any(re.search(rf"[{SEPARATORS}]-?\d", cell) for cell in filled):
        return False
    with_digits = [cell for cell in filled if re.search(r"\d", cell)]
    is_label_new = (cells[row.index(filled[0])] == filled[0]).sum() == 1
    is_count = len(with_digits) == 1 and with_digits[0].isdigit() and is_label_new
    return is_count or not any(map(is_number, filled))
