"""Archives, Parquet, open files, frames and lists of files."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from sktime_wind import read_measurements
from sktime_wind.io.tables import sources

CLEAN = pd.DataFrame(
    {"Power": [1.401, np.nan, 2.002, 3.003], "Speed": [7, 8, 1e-7, 0.1 + 0.2]},
    pd.date_range("2024-01-31", periods=4, freq="15min", name="time"),
)
TEXT = CLEAN.to_csv()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKED = {
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zstd": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "zip": zipped(**{"farm/": "", "farm/a.csv": TEXT, "__MACOSX/farm/._a.csv": b"\0\0\xff"}),
    "zip of months": zipped(b=CLEAN[2:].to_csv(), a=CLEAN[:2].to_csv()),
    "zip with notes": zipped(**{"a.csv": TEXT, "README.txt": "Farm North", "doc/Licence": "CC BY"}),
    "zip of archives": zipped(a=zipped(a=CLEAN[:2].to_csv()), b=gzip.compress(CLEAN[2:].to_csv().encode())),
    "Parquet": CLEAN.to_parquet(),
}


@pytest.mark.parametrize("kind", PACKED)
def test_a_packed_table_is_read_whatever_its_name(tmp_path, kind):
    path = tmp_path / "export.csv"
    path.write_bytes(PACKED[kind])
    assert_frame_equal(read_measurements(path), CLEAN)
    with path.open("rb") as file:
        assert_frame_equal(read_measurements(file), CLEAN)
        assert not file.closed


@pytest.mark.parametrize("kind", PACKED)
def test_a_cut_file_is_not_told_to_try_an_encoding(kind):
    with pytest.raises(ValueError, match="cannot be unpacked") as error:
        read_measurements(io.BytesIO(PACKED[kind][:-30]))
    assert "encoding" not in str(error.value)


@pytest.mark.parametrize("content", [b"\x89HDF\r\n\x1a\n\0\0\0", zipped(inner=b"GRIB\0\0\xff")])
def test_a_file_that_is_no_text_is_not_told_to_try_an_encoding(content):
    with pytest.raises(ValueError, match="is not utf-8 text") as error:
        read_measurements(io.BytesIO(content))
    assert "encoding" not in str(error.value)


@pytest.mark.parametrize("kind", PACKED)
def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch, kind):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 90)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_measurements(io.BytesIO(PACKED[kind]))


def test_archives_within_an_archive_share_the_limit(monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 15_000)
    padded = zipped(a=TEXT + 10_000 * "\n")
    assert_frame_equal(read_measurements(io.BytesIO(zipped(a=padded))), CLEAN)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_measurements(io.BytesIO(zipped(a=padded, b=padded)))


def test_a_workbook_in_a_zip_is_read():
    book = io.BytesIO()
    CLEAN.to_excel(book)
    assert_frame_equal(read_measurements(io.BytesIO(zipped(a=book.getvalue()))), CLEAN)


def test_a_workbook_with_a_damaged_part_is_refused():
    book = io.BytesIO()
    CLEAN.to_excel(book)
    content, sheet = bytearray(book.getvalue()), zipfile.ZipFile(book).getinfo("xl/worksheets/sheet1.xml")
    content[sheet.header_offset + sheet.compress_size // 2] ^= 0xFF
    with pytest.raises(ValueError, match="may be damaged"):
        read_measurements(io.BytesIO(content))


def test_utf_16_without_its_mark_is_told_the_encoding():
    content = TEXT.encode("utf-16-le")
    with pytest.raises(ValueError, match="encoding='utf-16'"):
        read_measurements(io.BytesIO(content))
    assert_frame_equal(read_measurements(io.BytesIO(content), encoding="utf-16"), CLEAN)


FRAMES = {
    "indexed": CLEAN,
    "unnamed index": CLEAN.rename_axis(None),
    "periods": CLEAN.to_period(),
    "column of stamps": CLEAN.reset_index().sample(frac=1, random_state=0),
    "text": pd.read_csv(io.StringIO(TEXT.replace("2.002", "2.0020")), dtype=str),
    "objects": CLEAN.reset_index().astype(object),
    "nullable": CLEAN.convert_dtypes().assign(status=pd.Categorical([None, "ok", "ok", "stop"])),
    "date and clock": CLEAN.assign(Date=CLEAN.index.date, Clock=CLEAN.index.time).reset_index(drop=True),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_read_exactly_and_left_as_it_was(kind):
    before = FRAMES[kind].copy()
    assert_frame_equal(read_measurements(FRAMES[kind]), CLEAN, check_exact=True)
    assert_frame_equal(FRAMES[kind], before)


def test_a_frame_keeps_its_zone_and_its_sites():
    index = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin", name="time")
    panel = pd.concat({site: pd.DataFrame({"P": np.arange(6.0)}, index) for site in "ab"}, names=["site"])
    assert_frame_equal(read_measurements(io.BytesIO(panel.to_parquet()), site="site"), panel)
    assert str(read_measurements(panel.loc["a"], tz="UTC").index[0]) == "2024-10-26 22:00:00+00:00"


def test_missing_applies_to_a_frames_numbers():
    assert read_measurements(CLEAN, missing=["2.002", "7"]).count().tolist() == [2, 3]


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        for name, lines in texts.items():
            (tmp_path / f"{name}.csv").write_text("\n".join(lines))
        return [tmp_path / f"{name}.csv" for name in texts]

    return write


def test_files_settle_each_others_dates_and_may_gain_a_column(files):
    paths = files(
        first=["Time;Power", "12/01/2024 22:00;1", "12/01/2024 23:00;2"],
        second=["Farm North", "SPEED,time, power", "7,12/01/2024 23:00,2", "8,13/01/2024 00:00,3"],
    )
    data = read_measurements(paths)
    assert data.index[0] == pd.Timestamp("2024-01-12 22:00")
    np.testing.assert_array_equal(data, [[np.nan, 1], [7, 2], [8, 3]])


@pytest.mark.parametrize(("duplicates", "added"), [("first", 0), ("last", 10), ("mean", 5)])
def test_overlaps_follow_duplicates_even_in_the_repeated_hour(files, duplicates, added):
    index = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin")
    old, new = (["Time,P", *(f"{a:%F %R},{n + more}" for n, a in enumerate(index))] for more in (0, 10))
    paths = files(old=old, new=new)
    with pytest.raises(ValueError, match=r"Row 2 of old.csv .* row 2 of new.csv .*duplicates="):
        read_measurements(paths, tz="Europe/Berlin")
    data = read_measurements(paths, tz="Europe/Berlin", duplicates=duplicates)
    assert data["P"].tolist() == [n + added for n in range(6)]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (["Time,P [MW]", "2024-02-01 00:00,2"], r"second.csv has the heading 'P \[MW\]'"),
        (["Times in UTC", "Time,P [kW]", "2024-02-01 00:00,2"], "zone is given as none and UTC"),
        (["Time,P [kW]", "2024-02-30 00:00,2"], "Row 2 of second.csv"),
    ],
)
def test_files_that_do_not_fit_together_are_refused(files, second, message):
    with pytest.raises(ValueError, match=message):
        read_measurements(files(first=["Time,P [kW]", "2024-01-31 23:00,1"], second=second))


@pytest.mark.parametrize(("source", "message"), [([], "no file"), (7, "not the int"), (CLEAN[:0], "no rows")])
def test_a_source_with_no_table_is_refused(source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_measurements(source)
