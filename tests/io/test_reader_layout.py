"""Finding the table in a file, and its numbers."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sktime_wind import read_measurements

HEADER = "Time,Power,Speed"
ROWS = ["2024-01-31 00:00,1401.5,7.25", "2024-01-31 00:15,,8", "2024-01-31 00:45,-3,0.5"]
CLEAN = pd.DataFrame(
    {"Power": [1401.5, np.nan, np.nan, -3], "Speed": [7.25, 8, np.nan, 0.5]},
    pd.date_range("2024-01-31", periods=4, freq="15min", name="time"),
)
LINES = [HEADER, *ROWS]

LAYOUTS = {
    "plain": LINES,
    "semicolons": [line.replace(",", ";") for line in LINES],
    "tabs": [line.replace(",", "\t") for line in LINES],
    "bars": [line.replace(",", "|") for line in LINES],
    "decimal commas": [line.replace(",", ";").replace(".", ",") for line in LINES],
    "quoted": ['"' + line.replace(",", '","') + '"' for line in LINES],
    "quoted decimal commas": ['"' + line.replace(",", '","').replace(".", ",") + '"' for line in LINES],
    "spaces": [line.replace(",", " , ") for line in LINES],
    "byte-order mark": ["\ufeff" + HEADER, *ROWS],
    "Windows line ends": [line + "\r" for line in LINES],
    "old Mac line ends": ["\r".join(LINES)],
    "titles": ["Farm North; monthly report", "", "Exported,2024-02-01 09:00", "Capacity,99", *LINES],
    "title that is a date": ["2024-02-01", *LINES],
    "title over two lines": ['"Farm', 'North",,', *LINES],
    "separator line": ["sep=,", *LINES],
    "commented header": ["# Turbine: T1", "#", "# " + HEADER, *ROWS],
    "units row": [HEADER, ",kW,m/s", *ROWS],
    "logger header": ["TOA5,Mast,CR1000,4711", HEADER, "TS,kW,meters/second", ",Avg,Avg", *ROWS],
    "group row": [",Turbine,Mast", *LINES],
    "empty rows": ["", HEADER, "", ROWS[0], "   ", ",,", ROWS[1], "NaN,-,-", ROWS[2], ",,", ""],
    "trailing separators": [line + "," for line in LINES],
    "trailing separators on data alone": [HEADER, *(row + "," for row in ROWS)],
    "index column": ["," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))],
    "named index column": ["Unnamed: 0," + HEADER, *(f"{5 * n + 9},{row}" for n, row in enumerate(ROWS))],
    "text column": [HEADER + ",Status", *(row + ",ok" for row in ROWS)],
    "text with a line break": [HEADER + ",Note", ROWS[0] + ',"two\nlines"', ROWS[1] + ",", ROWS[2] + ",x"],
    "text left off short rows": [HEADER + ",Note", ROWS[0], ROWS[1] + ",iced", ROWS[2]],
    "status with a code": [HEADER + ",Status", ROWS[0] + ",ok", ROWS[1] + ",17", ROWS[2] + ",stop"],
    "totals": [*LINES, "Total,1398.5,15.75"],
    "closing note": [*LINES, "", "Source: the operator, 2024 edition"],
    "closing count": [*LINES, "Rows,3"],
    "padded closing count": [*LINES, "C,END OF REPORT,5,"],
    "joined files": [HEADER, ROWS[0], ROWS[1], HEADER, ROWS[1], ROWS[2]],
    "unsorted": [HEADER, ROWS[2], ROWS[0], ROWS[1]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_frame(read, layout):
    assert_frame_equal(read(*LAYOUTS[layout]), CLEAN)


def test_numbers_may_be_headings(read):
    assert list(read("Time,1,2", *ROWS)) == ["1", "2"]
    assert list(read(",0,1", *ROWS)) == ["0", "1"]


def test_repeated_headings_stay_apart(read):
    assert list(read("Time,P,P", *ROWS)) == ["P", "P (2)"]
    assert list(read(",T1,T2", "Time,P,P", *ROWS)) == ["T1 P", "T2 P"]
    assert list(read("Time,T1,T1", ",kW,m/s", *ROWS)) == ["T1 kW", "T1 m/s"]


def test_measurements_without_a_heading_are_kept(read):
    assert read("Time,Power,", *ROWS)["unnamed"].sum() == 15.75


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        ([HEADER], "no rows of stamps"),
        ([HEADER, *ROWS, "2024-01-31 01:00,12,5,7"], "Row 5 has 4 cells under 3 headings"),
        ([HEADER, *ROWS, "2024-01-31 01:00,12"], "Row 5 has 2 cells"),
        ([HEADER, *ROWS, "2024-01-31 01:00;12;7"], "Row 5 has 1 cells"),
        (["Farm", "", HEADER, "", *ROWS, "2024-01-31 01:00,12"], "Row 8 has 2 cells"),
        ([HEADER, ",1,", "soon,1,2", *ROWS], "Row 2 has ''"),
        (["Area," + HEADER, "A," + ROWS[0], "A," + ROWS[1], 'A,"' + ROWS[2]], "Row 4 has 2 cells"),
        ([HEADER, "soon,1,2", *ROWS], "Row 2 has 'soon'"),
        ([HEADER, ",1,2", *ROWS], "Row 2 has ''"),
        ([HEADER, "", *ROWS, ",1,2"], "Row 6 has ''"),
        (["Area," + HEADER, *("A," + row for row in ROWS), "A,,5,"], "Row 5 has ''"),
        ([HEADER, *ROWS, "Time,Speed,Power", "2024-01-31 01:00,7,12"], "Row 5 has 'Time'"),
        ([HEADER + ",Note", ROWS[0] + ",a", ROWS[1] + ',"b', ROWS[2] + ",c"], "quote"),
        (["Time,Status", "2024-01-31 00:00,ok", "2024-01-31 00:15,ok"], "no column of numbers"),
        (["A,B", "1,2", "3,4"], "time="),
        ([line.replace(",", " ") for line in LINES], "Load it with pandas"),
        ([*LINES, "", "Day,Peak", "2024-01-31,1401.5"], "Row 6 .*one table to a file"),
    ],
)
def test_a_damaged_table_is_refused_with_the_cause(read, lines, message):
    with pytest.raises(ValueError, match=message):
        read(*lines)


def column(*cells, separator=";"):
    return [f"Time{separator}P", *(f"2024-01-31 {n:02}:00{separator}{cell}" for n, cell in enumerate(cells))]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.401,50", "573,25"], [1401.5, 573.25]),
        (["1,401.50", "573.25"], [1401.5, 573.25]),
        (["1.401", "2,5"], [1401, 2.5]),
        (["1.401", "2.5"], [1.401, 2.5]),
        (["1.401", "0.500"], [1.401, 0.5]),
        (["1.401", "1.234.567"], [1401, 1234567]),
        (["1\u00a0401,5", "1'402"], [1401.5, 1402]),
        (["−3,5", "+2"], [-3.5, 2]),
        (["1,5E-3", "1,5"], [0.0015, 1.5]),
        (["12.5 kW", "13kW"], [12.5, 13]),
        (["-", "n/a", "N/e", "NaN", "#N/A", "N.A.", "1"], [np.nan] * 6 + [1]),
        (["-", "-"], [np.nan] * 2),
    ],
)
def test_numbers_are_read_as_written(read, cells, expected):
    np.testing.assert_array_equal(read(*column(*cells))["P"], expected)


@pytest.mark.parametrize(
    ("cells", "decimal", "first"),
    [
        (["1.401", "987"], ",", 1401),
        (["1,401", "2,500"], ",", 1.401),
        (["1.401", "987"], ".", 1.401),
        (["1,401", "2,500"], ".", 1401),
    ],
)
def test_an_open_decimal_mark_is_asked_for(read, cells, decimal, first):
    with pytest.raises(ValueError, match=r"Row 2 has '1[.,]401'.*decimal="):
        read(*column(*cells))
    assert read(*column(*cells), decimal=decimal)["P"].iloc[0] == first


def test_many_whole_numbers_show_their_thousands_points(read):
    values = list(range(800, 1700, 40))
    assert read(*column(*(f"{value:,}".replace(",", ".") for value in values)))["P"].tolist() == values


def test_a_long_file_is_read_whole(read):
    stamps = pd.date_range("2024-01-01", periods=60_000, freq="min").astype(str)
    data = read("Time,A,B", *(f"{stamp},{n}.5,{n}" for n, stamp in enumerate(stamps)), "End of report")
    np.testing.assert_array_equal(data, np.arange(60_000)[:, None] + np.array([0.5, 0]))


def test_another_column_settles_the_decimal_mark(read):
    data = read("Time;A;B", "2024-01-31 00:00;1.401;0,5", "2024-01-31 01:00;987;1")
    assert data["A"].tolist() == [1401, 987]


def test_between_commas_a_point_is_decimal(read):
    assert read(*column("1.401", "2.500", separator=","))["P"].tolist() == [1.401, 2.5]


@pytest.mark.parametrize(("early", "late", "expected"), [("7", "1.401,5", 1401.5), ("7,5", "1.401", 1401)])
def test_a_mark_far_down_the_file_is_read(read, early, late, expected):
    stamps = pd.date_range("2024-01-01", periods=1000, freq="h")
    lines = [f"{stamp};{early}" for stamp in stamps[:-1]]
    assert read("Time;P", *lines, f"{stamps[-1]};{late}")["P"].iloc[-1] == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "about 3"], r"Row 4 has 'about 3' in column 'P'.*missing=\['about 3'\]"),
        (["Bad", "Bad", "Bad", "1.5"], "Row 2 has 'Bad'"),
        (["(1)", "(2)", "3"], r"Row 2 has '\(1\)'"),
        (["1 kW", "2 MW", "3 MW"], "Row 3 has '2 MW'"),
        (["1,5", "2,5", "3.5"], "Row 4 has '3.5'.*decimal mark ','"),
        (["1.5", "inf"], "Row 3 has 'inf'"),
        (["1.5", "1e999"], "not finite"),
    ],
)
def test_a_column_of_numbers_is_never_dropped_for_a_bad_cell(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(*column(*cells))


def test_missing_and_columns_settle_a_bad_cell(read):
    lines = ["Time,A,B", "2024-01-31 00:00,Bad,-99", "2024-01-31 01:00,1.5,2"]
    assert read(*lines, missing=["bad", "-99"]).count().tolist() == [1, 1]
    assert list(read(*lines, columns="b")) == ["B"]


def test_an_encoding_is_asked_for_and_not_guessed(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("\n".join(["Time,Power,°C", *ROWS]), encoding="cp1252")
    with pytest.raises(ValueError, match="encoding="):
        read_measurements(path)
    assert list(read_measurements(path, encoding="cp1252")) == ["Power", "°C"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"time": 0},
        {"time": "Zeit"},
        {"tz": "Mars/Olympus"},
        {"tz": 1},
        {"site": "Turbine"},
        {"columns": ["Power", 2]},
        {"dayfirst": "yes"},
        {"origin": "01/02/2020"},
        {"origin": "2020-01-01"},
        {"freq": "fast"},
        {"freq": "-1h"},
        {"freq": 15},
        {"off_grid": "keep"},
        {"duplicates": "drop"},
        {"repeated_hour": "first"},
        {"decimal": ";"},
        {"missing": -99},
        {"sheet": 0},
        {"encoding": "runes"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(read, arguments):
    with pytest.raises((TypeError, ValueError, LookupError), match=next(iter(arguments))):
        read(*LINES, **arguments)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SHEET = [
    ["Farm North"],
    [],
    [None, "Time", "Power", "Speed"],
    [None, dt.datetime(2024, 1, 31), "1.401,5", 7.25],
    [None, dt.datetime(2024, 1, 31, 0, 14, 59, 997000), "-", 8],
    [None, dt.datetime(2024, 1, 31, 0, 45), -3, 0.5],
]


def test_a_workbook_gives_the_clean_frame(tmp_path):
    path = workbook(tmp_path / "export.XLSX", notes=[["Read me"]], data=SHEET)
    assert_frame_equal(read_measurements(path), CLEAN)


def test_a_true_number_in_a_workbook_has_no_thousands_point(tmp_path):
    day = dt.date(2024, 1, 31)
    rows = [["Date", "Clock", "A", "B"], [day, dt.time(23), 1.401, "2,5"], [day, dt.timedelta(1), 2.002, "3"]]
    data = read_measurements(workbook(tmp_path / "export.xlsx", data=rows))
    assert data["A"].to_dict() == {pd.Timestamp("2024-01-31 23:00"): 1.401, pd.Timestamp("2024-02-01"): 2.002}


def test_several_tables_in_a_workbook_need_a_choice(tmp_path):
    path = workbook(tmp_path / "export.xlsx", north=SHEET[:-1], south=SHEET)
    with pytest.raises(ValueError, match=r"'north', 'south'.*sheet="):
        read_measurements(path)
    with pytest.raises(ValueError, match="sheet='west'"):
        read_measurements(path, sheet="west")
    assert_frame_equal(read_measurements(path, sheet="south"), CLEAN)
    assert len(read_measurements(path, sheet=0)) == 2


def test_text_named_as_a_workbook_is_read_as_text(tmp_path):
    path = tmp_path / "export.xls"
    path.write_text("\n".join(LAYOUTS["tabs"]))
    assert_frame_equal(read_measurements(path), CLEAN)


def test_a_workbook_whose_zip_entries_disagree_on_their_dates_is_read(tmp_path):
    path = workbook(tmp_path / "export.xlsx", data=SHEET)
    content = bytearray(path.read_bytes())
    content[10] ^= 1  # The time in the first entry's own header, which the directory repeats.
    path.write_bytes(content)
    assert_frame_equal(read_measurements(path), CLEAN)


def test_without_a_header_columns_are_named_by_position(read):
    data = read(*(row.replace(",", ",WIND_ACTUAL,", 1) for row in ROWS))
    assert_frame_equal(data, CLEAN.set_axis(["column 3", "column 4"], axis=1))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["quantity,speed,speed", "z,20,90"], ["speed 20", "speed 90"]),
        (["variable_name,speed,pressure", "height,80,0"], ["speed 80", "pressure 0"]),
        ([",speed,speed", ",20,90", "time,,"], ["speed 20", "speed 90"]),
    ],
)
def test_a_second_header_row_of_heights_tells_columns_apart(read, header, names):
    assert_frame_equal(read(*header, *ROWS), CLEAN.set_axis(names, axis=1))


def test_a_report_is_read_between_its_opening_line_and_its_count(read):
    rows = [f'D,SCADA,1,"2024/01/31 00:{minute}:00",{unit},{minute}' for minute in (10, 15) for unit in "AB"]
    lines = ["C,REPORT,SCADA,PUBLIC,2024/01/31,00:20:07,4711,SCADA", "I,SCADA,1,DATE,UNIT,MW", *rows]
    data = read(*lines, 'C,"END OF REPORT",7', site="UNIT", columns="MW")
    assert data["MW"].tolist() == [10, 15, 10, 15]


def test_a_stamp_with_nothing_after_it_is_a_gap(read):
    data = read(*LINES, "2024-01-31 01:00", "2024-01-31 01:15,")
    assert_frame_equal(data, CLEAN.reindex(pd.date_range("2024-01-31", periods=6, freq="15min", name="time")))
