"""A file's cells as text, each with the row number that an error should quote."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T")

_SAMPLE_SIZE = 200
_THREADED_ROWS = 50_000


@dataclass(frozen=True)
class Column:
    """Trimmed cells, as Arrow's large strings, under a heading. An empty cell is "", never null."""

    heading: str
    cells: pa.Array
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    def with_cells(self, cells: pa.Array) -> "Column":
        """The same rows, spelled another way."""
        return replace(self, cells=cells)

    def take(self, positions: np.ndarray) -> "Column":
        """The cells at `positions`."""
        return Column(self.heading, self.cells.take(positions), self.rows[positions])

    def sample(self) -> list[str]:
        """Filled cells from all over the column."""
        spread = self.cells.take(np.arange(0, len(self), 1 + len(self) // _SAMPLE_SIZE))
        return [cell for cell in spread.to_pylist() if cell]

    def matches(self, pattern: str) -> np.ndarray:
        """Which cells match the whole of `pattern`."""
        return as_mask(pc.match_substring_regex(self.cells, f"^(?:{pattern})$"))

    def quote(self, where: np.ndarray | int) -> str:
        """The start of an error message about one cell: that at a position, or the first of a mask."""
        position = int(where.argmax() if isinstance(where, np.ndarray) else where)
        cell = self.cells[position].as_py().removesuffix("e0")  # Our own mark on a workbook's numbers.
        return f"Row {self.rows[position]} has {cell[:60]!r} in column {self.heading!r}"


def as_mask(flags: pa.Array) -> np.ndarray:
    """Arrow's booleans as numpy's; null is False."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def as_bytes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Views of where each cell starts, with the last one's end, and of the cells' bytes end to end."""
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    return starts - starts[0] if starts[0] else starts, np.frombuffer(text, np.uint8)[starts[0] : starts[-1]]


def are_filled(cells: pa.Array) -> np.ndarray:
    """Which cells are not empty."""
    starts = as_bytes(cells)[0]
    return starts[1:] > starts[:-1]


def from_bytes(starts: np.ndarray, text: np.ndarray, filled: np.ndarray | None = None) -> pa.Array:
    """The inverse of `as_bytes`; cells that are not `filled` become null."""
    valid = None if filled is None else pa.py_buffer(np.packbits(filled, bitorder="little"))
    return pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(text), valid)


def map_columns(function: Callable[[Any], T], columns: Sequence[Any]) -> list[T]:
    """Apply `function` to each column, on as many threads as Arrow may use if the columns are long."""
    if not columns or len(columns[0]) < _THREADED_ROWS:
        return list(map(function, columns))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, columns))


def find_column(columns: Sequence[Column], heading: str, argument: str) -> Column:
    """The column that an argument names, forgiving letter case and spaces."""
    found = [column for column in columns if column.heading == heading] or [
        column for column in columns if plain(column.heading) == plain(heading)
    ]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(column.heading) for column in columns[:40])
    count = "heads several columns" if found else "is not a heading"
    raise ValueError(f"{argument}= names {heading!r}, which {count}. The file has {listed}.")


def plain(text: str) -> str:
    """`text` without letter case and spaces."""
    return "".join(text.casefold().split())
