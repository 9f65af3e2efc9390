"""The loaders on small written files, and every real file against counts and sums from the csv module."""

import csv
import math

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from sktime.datatypes import check_is_mtype

from sktime_wind import WindFeatures, read_measurements
from sktime_wind.data.quantities import turn
from sktime_wind.datasets import (
    load_gefcom2012,
    load_gefcom2014,
    load_german_tso,
    load_kaggle_site,
    load_stategrid,
)


def cells(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))[1:]


def assert_holds(data, rows, places, number=float):
    """Each column of `data` has the count and the sum of the numbers at its place in `rows`."""
    data = pd.DataFrame(data)
    for heading, place in zip(data, places, strict=True):
        values = [number(row[place]) for row in rows if row[place] not in ("", "-", "NA")]
        assert data[heading].count() == len(values)
        assert data[heading].sum() == pytest.approx(math.fsum(values), rel=1e-12, abs=1e-9)


def assert_spans(data, first, last, freq, n_rows):
    index = data.index
    assert (index[0], index[-1]) == (pd.Timestamp(first), pd.Timestamp(last))
    assert (index.freqstr, len(index)) == (freq, n_rows)


def test_smard(data_dir):
    path = data_dir / "exports/smard_2024-10.csv"
    data = read_measurements(path, tz="Europe/Berlin")
    assert_spans(data, "2024-10-05 00:00+02:00", "2024-10-15 23:45+02:00", "15min", 1056)
    assert_holds(
        data, cells(path, ";"), range(2, 14), lambda cell: float(cell.replace(".", "").replace(",", "."))
    )


@pytest.mark.parametrize(("tz", "n_rows"), [("Europe/Brussels", 2972), (None, 2976)])
def test_elia(data_dir, tz, n_rows):
    path = data_dir / "exports/elia_2019-03.xls"
    data = read_measurements(path, tz=tz)
    assert_spans(
        data, pd.Timestamp("2019-03-01", tz=tz), pd.Timestamp("2019-03-31 23:45", tz=tz), "15min", n_rows
    )
    with CalamineWorkbook.from_path(path) as workbook:
        assert_holds(
            data, workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()[6:], [1, 2, 3, 4, 5, 7]
        )


@pytest.mark.parametrize("site", [None, "Wind_turbine_name"])
def test_la_haute_borne(data_dir, site):
    path = data_dir / "exports/la_haute_borne_9_rows.csv"
    data = read_measurements(path, site=site)
    turbine = data.loc["R80711"] if site else data
    assert_spans(turbine, "2013-01-05 21:10+01:00", "2013-01-11 02:10+01:00", "10min", 751)
    assert_holds(data, cells(path, ";"), range(2, 138))


def test_sdwpf(data_dir):
    path = data_dir / "exports/sdwpf_two_days.csv"
    data = read_measurements(path, site="TurbID", origin="2020-01-01")
    assert len(data) == 134 * 288
    assert_spans(data.loc[134], "2020-01-16", "2020-01-17 23:50", "10min", 288)
    assert_holds(data, cells(path), range(3, 13))
    assert_holds(data.loc[77], [row for row in cells(path) if row[0] == "77"], range(3, 13))


def test_stategrid_with_weather(data_dir):
    path = data_dir / "stategrid/site1_first_20000.csv"
    y, X = load_stategrid(path)
    assert_spans(y, "2019-01-01", "2019-07-28 07:45", "15min", 20_000)
    assert_holds(X.join(y), cells(path), range(2, 14))
    assert list(X)[5:] == [
        "direction_50m",
        "speed_hub",
        "direction_hub",
        "temperature",
        "pressure",
        "humidity",
    ]


@pytest.mark.parametrize(("site", "capacity"), [(1, 99), (4, 66)])
def test_stategrid_with_power_alone(data_dir, site, capacity):
    path = data_dir / f"stategrid/site{site}_last_10527.csv"
    y, X = load_stategrid(path)
    assert (X, y.name, y.attrs) == (None, "power", {"capacity": capacity})
    assert_spans(y, "2020-09-13 08:15", "2020-12-31 23:45", "15min", 10_527)
    assert_holds(y, cells(path), [1])


@pytest.mark.parametrize("operator", ["50Hertz", "Amprion"])
def test_german_tso(data_dir, operator):
    path = data_dir / f"german-tso/{operator}.csv"
    y, X = load_german_tso(path)
    assert X is None
    assert_spans(y, "2019-08-23", "2020-09-22 23:45", "15min", 397 * 96)
    assert y.tolist() == [float(cell) for row in cells(path) for cell in row[1:]]


@pytest.mark.parametrize("site", [1, 2])
def test_kaggle_site(data_dir, site):
    path = data_dir / f"kaggle-sites/Location{site}.csv"
    y, X = load_kaggle_site(path)
    assert_spans(y, "2017-01-02", "2021-12-31 23:00", "h", 43_800)
    assert_holds(X.join(y), cells(path), range(1, 10))


def test_gefcom2014(data_dir):
    folder = data_dir / "gefcom2014"
    y, X = load_gefcom2014(folder)
    assert check_is_mtype(y, "pd-multiindex", msg_return_dict="dict")
    assert (y.index.names, y.attrs, list(X)) == (
        ["site", "time"],
        {"capacity": 1},
        ["u10", "v10", "u100", "v100"],
    )
    solution = cells(folder / "solution15_W.csv")
    for site in range(1, 11):
        history, december = (cells(folder / f"Task{part}15_W_Zone{site}.csv") for part in ("", "ExpVars"))
        assert_spans(y.loc[site], "2012-01-01 01:00", "2014-01-01", "h", 17_544)
        assert_holds(y.loc[site], history + [row for row in solution if row[0] == str(site)], [2])
        assert_holds(X.loc[site], history + december, range(-4, 0))
    pd.testing.assert_series_equal(load_gefcom2014(folder, site=3)[0], y.loc[3]["power"])


def test_gefcom2012(data_dir):
    folder = data_dir / "gefcom2012"
    y, runs = load_gefcom2012(folder)
    assert_spans(y, "2009-07-01", "2012-07-12", "h", 26_569)
    assert_holds(y, cells(folder / "windpowermeasurements.csv"), [1])
    assert_holds(
        read_measurements(folder / "windpowermeasurements.csv"),
        cells(folder / "windpowermeasurements.csv"),
        range(1, 8),
    )
    assert len(runs) == 104_832
    assert_holds(runs[["u", "v", "speed"]], cells(folder / "windforecasts_wf1.csv"), range(2, 5))
    windy = runs[runs["speed"] > 3]
    from_components = WindFeatures().fit_transform(windy[["u", "v"]].reset_index(drop=True))["direction"]
    assert np.abs(turn(from_components.to_numpy(), windy["direction"].to_numpy())).max() < 1


def test_a_stategrid_workbook_gets_short_names_and_its_capacity(tmp_path):
    book = openpyxl.Workbook()
    hub = "Wind speed - at the height of wheel hub"
    book.active.append(
        ["Time(year-month-day h:m:s)", f"{hub}(m/s)", f"{hub}  (˚)", "Air temperature  (°C) ", "Power (MW)"]
    )
    book.active.append(["2019-01-01 23:30:00", 5.125, 270, -3, 10])
    book.active.append(["2019-01-01 23:45:00", 6, 280, "--", 20])
    book.active.append(["2019-01-01 24:00:00", 7, 290, -4, 30])
    path = tmp_path / "Wind farm site 2 (Nominal capacity-200MW).xlsx"
    book.save(path)
    y, X = load_stategrid(path)
    assert (y.tolist(), y.attrs) == ([10, 20, 30], {"capacity": 200})
    assert X.iloc[0].to_dict() == {"speed_hub": 5.125, "direction_hub": 270, "temperature": -3}


def test_gefcom2012_runs_are_indexed_by_issue_and_valid_time(tmp_path):
    (tmp_path / "wind").mkdir()
    (tmp_path / "wind/train.csv").write_text("date,wp1,wp2\n2010030400,0.1,0.5\n2010030401,0.2,0.6\n")
    runs = [f"20100304{issue},{lead},{issue},{lead},3,90" for issue in ("00", "12") for lead in (1, 2)]
    (tmp_path / "wind/windforecasts_wf2.csv").write_text("\n".join(["date,hors,u,v,ws,wd", *runs]))
    y, runs = load_gefcom2012(tmp_path, farm=2)
    assert y.tolist() == [0.5, 0.6]
    assert runs.index.names == ["issue_time", "valid_time"]
    assert runs.loc[("2010-03-04 12:00", "2010-03-04 14:00")].to_dict() == {
        "u": 12,
        "v": 2,
        "speed": 3,
        "direction": 270,
    }


@pytest.mark.parametrize("load", [load_stategrid, load_german_tso, load_kaggle_site])
def test_a_loader_refuses_another_kind_of_file(tmp_path, load):
    path = tmp_path / "other.csv"
    path.write_text("Time,P\n2024-01-31 00:00,1\n2024-01-31 01:00,2\n")
    with pytest.raises(ValueError, match=r"other\.csv is not"):
        load(path)


@pytest.mark.parametrize(("load", "argument"), [(load_gefcom2012, "farm"), (load_gefcom2014, "site")])
def test_a_folder_loader_names_what_is_wrong(tmp_path, load, argument):
    with pytest.raises(FileNotFoundError, match=r"There is no .*\.csv under"):
        load(tmp_path)
    with pytest.raises(NotADirectoryError):
        load(tmp_path / "absent")
    with pytest.raises(ValueError, match=argument):
        load(tmp_path, 11)
