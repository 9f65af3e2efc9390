"""Which rows below a header are data, in a CSV file and a workbook alike."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .header import Header, Row
from .numerals import MISSING, are_gaps, is_number
from .spelling import kind_of
from .table import Column, are_filled, as_bytes, as_mask

HEAD_ROWS = 200
SEPARATORS = "\t;|,"  # A comma comes last, as it may be a decimal mark.
NO_TABLE = f"has no rows of stamps and measurements among its first {HEAD_ROWS}"

_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|mean|average|avg|min|max)(?:imum)?\b", re.I)


def empty_cells(size: int) -> pa.Array:
    """A column with nothing in it."""
    return pa.repeat(pa.scalar("", pa.large_string()), size)


def by_column(rows: list[Row], width: int) -> list[pa.Array]:
    """Rows of at most `width` cells as columns."""
    padded = (row + [""] * (width - len(row)) for row in rows)
    return [pa.array(column, pa.large_string()) for column in zip(*padded, strict=True)]


def data_rows(cells: list[pa.Array], lengths: np.ndarray, header: Header, head: list[Row]) -> list[Column]:
    """The columns without empty rows, repeated titles and closing notes.

    `lengths` counts the cells that each row had, and `head` holds the file's first rows.
    """
    if not header.headings:
        raise ValueError(f"Row {header.start + 1} is data, with no headings above it. Add a header row.")
    rows = np.arange(len(lengths)) + header.start + 1
    cells = cells + [empty_cells(len(rows))] * (len(header.headings) - len(cells))
    keep = ~_are_blank(cells)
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
    too_long = keep & np.any([np.zeros_like(keep), *map(are_filled, cells[n_headings:])], axis=0)
    last_measured = max((n for n, column in enumerate(cells) if _holds_numbers(column)), default=0)
    if (uneven := too_long | (keep & (lengths <= min(last_measured, n_headings - 1)))).any():
        raise ValueError(
            f"Row {rows[uneven][0]} has {lengths[uneven][0]} cells under {n_headings} headings, so its "
            "values cannot be matched to columns. Correct the row; quote decimal commas between commas."
        )
    columns = [Column(heading, column, rows) for heading, column in zip(header.headings, cells, strict=False)]
    return columns if keep.all() else [column.take(np.flatnonzero(keep)) for column in columns]


def _are_blank(cells: list[pa.Array]) -> np.ndarray:
    """Which rows hold nothing but words for "missing"."""
    words = pa.array(MISSING, pa.large_string())
    # The longest column is likely the stamps, which rule out nearly every row by their length alone.
    longest = max(cells, key=lambda column: len(as_bytes(column)[1]))
    blank = np.diff(as_bytes(longest)[0]) <= max(map(len, MISSING))
    for column in cells:
        positions = np.flatnonzero(blank)
        blank[positions] = are_gaps(column.take(positions), words)
    return blank


def _holds_numbers(cells: pa.Array) -> bool:
    return any(map(is_number, cells[:: 1 + len(cells) // 50].to_pylist()))


def _is_closing_note(row: Row, first_row: Row) -> bool:
    """A line of totals or words below the data; anything that may be a measurement is not."""
    cells = [cell for cell in row if cell]
    if any(kind_of(cell) and kind_of(first) for cell, first in zip(row, first_row, strict=False)):
        return False
    if any(_SUMMARY.match(cell) for cell in cells if not is_number(cell)):
        return True
    unsplit = cells[0][0].isdigit() or any(re.search(rf"[{SEPARATORS}]-?\d", cell) for cell in cells)
    return not unsplit and not any(map(is_number, cells))
