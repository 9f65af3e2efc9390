"""From paths, open files, archives and frames to one table."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ...data.names import normalise
from .delimited import read_delimited
from .options import ReadOptions
from .table import TEXT, CellTable, make_unique
from .time_columns import stack_days
from .typed_sources import read_frame, read_workbook

MAX_UNPACKED_BYTES = 500_000_000
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1\x15"
_WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")
_GRIDS = (b"GRIB", b"\x89HDF", b"CDF")
_JSON = "[\ufeff\\s\\[]*{"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_NOT_DATA = re.compile(r"/$|(?:^|/)(?:\.|read_?me|licen[cs]e|metadat)[^/]*$", re.IGNORECASE)
# RuntimeError is zipfile's for a password or an unknown compression, and Python's for endless nesting.
_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowInvalid)

SourceFile = tuple[str, Any]  # A name, and text, a workbook's bytes, a frame, parsed JSON or a grid.


def open_files(source: Any, encoding: str) -> Iterator[SourceFile]:
    """The content of a source or of each in a list, unpacked."""
    if isinstance(source, list | tuple | Iterator) and not hasattr(source, "read"):
        if (records := _records(source)) is None:
            yield from (file for item in source for file in open_files(item, encoding))
            return
        source = records
    name = f"the {type(source).__name__}"
    if isinstance(source, str | os.PathLike):
        name, source = Path(source).name, Path(source).read_bytes()
    elif callable(getattr(source, "read", None)):
        name, source = Path(str(getattr(source, "name", name))).name, source.read()
    try:
        files = _unpack(name, source, []) if isinstance(source, bytes) else [(name, source)]
        yield from ((own, _parsed(own, content, encoding)) for own, content in files)
    except _ERRORS as error:
        raise ValueError(f"{name} cannot be unpacked ({error}). It may be damaged or cut.") from None


def _parsed(name: str, content: Any, encoding: str) -> Any:
    """Text decoded, and JSON as a frame of its records, or if it has none as it is."""
    if isinstance(content, bytes) and not content.startswith(_WORKBOOKS):
        # JSON is UTF-8, whatever the tables beside it are.
        content = _decode(name, content, "utf-8" if re.match(_JSON.encode(), content) else encoding)
    if isinstance(content, str) and re.match(_JSON, content := content.removeprefix("\ufeff")):
        try:
            content = json.loads(content)
        except ValueError as error:
            raise ValueError(f"{name} is not valid JSON ({error}).") from None
    lists = [own for part in _lists_in(content) if (own := _records(part)) is not None]
    return max(lists, key=len, default=content)


def _decode(name: str, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeError:
        remedy = "Pass its encoding, such as encoding='cp1252' or encoding='utf-16'"
        if content.startswith(_GRIDS):
            remedy = "Open GRIB or NetCDF with xarray, and pass the Dataset to read_runs"
        raise ValueError(f"{name} is not {encoding} text, a workbook or Parquet. {remedy}.") from None


def _lists_in(content: Any) -> Iterator[list]:
    if isinstance(content, list):
        yield content
    elif isinstance(content, dict):
        yield from (found for part in content.values() for found in _lists_in(part))


def _records(items: Any) -> pd.DataFrame | None:
    """A list of objects as a frame, unless each holds whole series, as Open-Meteo's locations do."""
    if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
        return None
    return None if any(_lists_in(items[0])) else pd.json_normalize(items)


def _unpack(name: str, content: bytes, sizes: list[int]) -> Iterator[SourceFile]:
    """The files in `content`, at any depth. `sizes` gathers what each layer unpacks to."""
    for magic, decompress in _DECOMPRESSORS.items():
        if content.startswith(magic):
            content = decompress(io.BytesIO(content)).read(MAX_UNPACKED_BYTES + 1)
            _add_size(name, len(content), sizes)
    if content.startswith(_PARQUET):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        _add_size(name, 8 * file.metadata.num_rows * file.metadata.num_columns, sizes)
        yield name, file.read(use_pandas_metadata=True).to_pandas()
    elif content.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(content))
        _add_size(name, sum(member.file_size for member in archive.infolist()), sizes)
        if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            for path in filterfalse(_NOT_DATA.search, sorted(archive.namelist())):
                yield from _unpack(path, archive.read(path), sizes)
        else:
            # calamine refuses a zip whose entries disagree on their dates, as shared drives leave them.
            with zipfile.ZipFile(workbook := io.BytesIO(), "w") as copy:
                for path in archive.namelist():
                    copy.writestr(path, archive.read(path))
            yield name, workbook.getvalue()
    else:
        yield name, content


def _add_size(name: str, size: int, sizes: list[int]) -> None:
    sizes.append(size)
    if sum(sizes) > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"With {name}, the file unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB. If "
            "you trust it, unpack it yourself, and pass the files or a DataFrame."
        )


def read_table(files: Sequence[SourceFile], options: ReadOptions) -> CellTable:
    """The files' tables end to end. A file may lack some of the columns of the widest."""
    if not files:
        raise ValueError("There is no file to read: the list or the archive is empty.")
    names = make_unique(name for name, _ in files)
    tables = [_read_file(name, content, options) for name, content in files]
    widest = max(tables, key=lambda table: len(table.zones))
    known = {normalise(heading): heading for heading in widest.zones}
    frames, zones = {}, dict(widest.zones)
    for name, table in zip(names, tables, strict=True):
        headings = [own if own in zones else known.get(normalise(own)) for own in table.zones]
        for (own, zone), heading in zip(table.zones.items(), headings, strict=True):
            if heading is None:
                raise ValueError(f"{name} has the heading {own!r}, where another has {list(zones)[:40]}.")
            if zone != widest.zones[heading]:
                zones[heading] = f"{widest.zones[heading] or 'none'} and {zone or 'none'}"
        frames[name] = table.cells.set_axis(headings, axis=1).reindex(columns=list(zones), fill_value="")
    comma_separated = all(table.comma_separated for table in tables)
    return stack_days(CellTable(pd.concat(frames).astype(TEXT), zones, comma_separated))


def _read_file(name: str, content: Any, options: ReadOptions) -> CellTable:
    if isinstance(content, bytes):
        return read_workbook(name, content, options.sheet)
    if options.sheet is not None:
        raise ValueError(f"sheet= is for Excel workbooks, and {name} is not one.")
    if isinstance(content, pd.DataFrame | pd.Series):
        return read_frame(name, pd.DataFrame(content))
    if isinstance(content, dict | list):
        raise ValueError(f"{name} is JSON with no list of records. For a reply of Open-Meteo, use read_runs.")
    if not isinstance(content, str):
        raise TypeError(f"Pass a path, an open file, a DataFrame or a list of them, not {name}.")
    return read_delimited(name, content)
