"""Weather runs from tables and from Open-Meteo's JSON."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sktime_wind import WindFeatures, align_runs, read_measurements, read_runs
from sktime_wind.datasets import load_gefcom2012

ISSUED = pd.date_range("2024-03-14", periods=3, freq="12h").repeat(4)
LEADS = np.tile([0, 6, 12, 30], 3)
VALID = ISSUED + pd.to_timedelta(LEADS, unit="h")
RUNS = pd.DataFrame(
    {"speed": np.arange(12.0)},
    pd.MultiIndex.from_arrays(
        [ISSUED.as_unit("us"), VALID.as_unit("us")], names=["issue_time", "valid_time"]
    ),
)


def text(header, row, **arguments):
    rows = zip(ISSUED, VALID, LEADS, strict=True)
    lines = (row.format(i=i, v=v, h=h, m=60 * h, n=n) for n, (i, v, h) in enumerate(rows))
    return read_runs(io.StringIO("\n".join([header, *lines])), **arguments)


@pytest.mark.parametrize(
    ("header", "row", "arguments"),
    [
        ("issue_time,valid_time,speed", "{i},{v},{n}", {}),
        ("Time;Model run;speed", "{v:%d.%m.%Y %R};{i:%d.%m.%Y %R};{n},0", {}),
        ("time,step,valid_time,latitude,longitude,speed", "{i},0 days {h}:00:00,{v},53.5,8.0,{n}", {}),
        ("init_date,init_time,lead,speed", "{i:%F},{i:%R},{h},{n}", {}),
        ("run_date,run_hour,lead,speed", "{i:%F},{i.hour},{h},{n}", {}),
        ("date,cycle,fxx,speed", "{i:%Y%m%d},{i:%H},{h},{n}", {"issue_time": "date"}),
        ("Issue date,Issue time,Date,Hour,speed", "{i:%F},{i:%H%M},{v:%F},{v.hour},{n}", {}),
        ("reference_time,Lead (min),speed", "{i},{m},{n}", {}),
        ("ref_datetime,horizon,speed", "{i},{h}h,{n}", {}),
        ("target_time,fxx,speed", "{v},{h},{n}", {}),
        ("date,hors,speed", "{i:%Y%m%d%H},{h},{n}", {"issue_time": "date"}),
        ("A,B,C,speed", "{i:%F},{i.hour},{h}:00,{n}", {"issue_time": ("A", "B"), "lead": "C"}),
    ],
)
def test_two_of_issue_time_valid_time_and_lead_make_runs(header, row, arguments):
    assert_frame_equal(text(header, row, **arguments), RUNS)


def test_runs_come_in_any_container():
    by_lead = pd.DataFrame({"run": ISSUED, "step": VALID - ISSUED, "speed": RUNS["speed"].to_numpy()})
    halves = [io.BytesIO(gzip.compress(part.to_csv().encode())) for part in (RUNS[4:], RUNS[:8])]
    for source in (RUNS, by_lead, io.BytesIO(by_lead.to_parquet()), halves):
        assert_frame_equal(read_runs(source), RUNS)


def test_files_of_one_run_each_take_their_issue_times():
    files = [run.droplevel(0).rename_axis("time") for _, run in RUNS.groupby(level=0)]
    assert_frame_equal(read_runs(files, issued=ISSUED.unique()), RUNS)


@pytest.mark.parametrize(
    ("header", "row", "arguments", "message"),
    [
        ("time,lead,speed", "{i},{h},{n}", {}, "issue_time=, valid_time="),
        ("time,speed", "{v},{n}", {}, "issued="),
        ("run,published,valid,speed", "{i},{i},{v},{n}", {}, "issue_time="),
        ("run,lead,speed", "{i},{m},{n}", {}, "unit in the heading"),
        ("run,lead,speed", "{i},soon,{n}", {}, "Row 2 has 'soon'"),
        ("run,valid,speed", "{v},{i},{n}", {}, "No valid time follows"),
        ("run,valid,speed", "{i}Z,{v},{n}", {}, "tz="),
        ("run,valid,speed", "2024-03-14,{v},{n}", {}, "several values for 2024-03-14 12:00.*duplicates="),
        ("run,valid,speed", "{i},{v},{n}", {"issued": "2024-03-14"}, "Leave issued= out"),
        ("time,speed", "{v},{n}", {"issued": "03/04/2024"}, "issued must be"),
        ("time,speed", "{v},{n}", {"issued": "2024-03-14", "tz": "Europe/Berlin"}, "Write its zone"),
        ("time,speed", "{v},{n}", {"issued": ["2024-03-14"] * 2}, "one for each"),
    ],
)
def test_runs_that_are_in_doubt_are_refused(header, row, arguments, message):
    with pytest.raises(ValueError, match=message):
        text(header, row, **arguments)


def test_each_run_passes_the_repeated_hour_on_its_own():
    hours = pd.date_range("2024-10-26 23:00", periods=8, freq="h", tz="Europe/Berlin")
    lines = [f"{run:%F %R},{hour:%F %R},{n}" for run in hours[:2] for n, hour in enumerate(hours[2:])]
    runs = read_runs(io.StringIO("\n".join(["run,valid,speed", *lines])), tz="Europe/Berlin")
    assert runs.loc[hours[1], "speed"].to_dict() == {hour: n for n, hour in enumerate(hours[2:])}


def test_sites_and_models_are_found_in_their_columns_and_the_result_aligns():
    table = pd.concat(
        RUNS.assign(Farm=farm, Model=model, speed=RUNS["speed"] + more)
        for farm, model, more in [("east", "icon", 0), ("EAST", "gfs", 20), ("west", "icon", 40)]
    )
    runs = read_runs(table)
    assert_frame_equal(
        runs.loc["east"], pd.concat([RUNS.add_prefix("gfs_") + 20, RUNS.add_prefix("icon_")], axis=1)
    )
    aligned = align_runs(runs, pd.date_range("2024-03-14", periods=2, freq="6h"), "0h", horizon=1)
    assert aligned.loc["west", "icon_speed[t+1]"].tolist() == [41, 42]


def test_members_become_a_mean_and_a_spread_with_speeds_as_speeds_and_directions_on_the_circle():
    members = [
        RUNS.drop(columns="speed").assign(member=member, u100=u, v100=v, direction=direction)
        for member, (u, v, direction) in enumerate([(6, 8, 350), (-3, -4, 30)])
    ]
    runs = read_runs(pd.concat(members))
    means = {"u100": 1.5, "v100": 2, "direction": 10, "speed100": 7.5}
    spreads = {"u100_std": 4.5, "v100_std": 6, "direction_std": 20, "speed100_std": 2.5}
    assert runs.iloc[0].to_dict() == pytest.approx(means | spreads)
    features = WindFeatures().fit_transform(runs.reset_index(drop=True))
    assert (features["speed100"] == 7.5).all()
    assert "direction_std_sin" not in features


def test_gefcom2012_reads_as_its_loader_does(data_dir):
    runs = read_runs(data_dir / "gefcom2012" / "windforecasts_wf1.csv", issue_time="date")
    expected = load_gefcom2012(data_dir / "gefcom2012")[1].dropna()
    assert_frame_equal(runs[["u", "v"]].dropna(), expected[["u", "v"]], check_index_type=False)


HOURS = pd.date_range("2024-10-26", periods=96, freq="h", tz="UTC")


def reply(unit="km/h", offset=0, latitude=53.5, **variables):
    times = (HOURS + pd.Timedelta(seconds=offset)).strftime("%Y-%m-%dT%H:%M").tolist()
    return {
        "latitude": latitude,
        "longitude": 8.0,
        "utc_offset_seconds": offset,
        "timezone": "Europe/Berlin" if offset else "GMT",
        "hourly_units": {"time": "iso8601"} | dict.fromkeys(variables, unit),
        "hourly": {"time": times} | {name: np.resize(one, 96).tolist() for name, one in variables.items()},
    }


@pytest.mark.parametrize(
    ("unit", "value", "expected", "converted"),
    [
        ("km/h", 36, 10, "m/s"),
        ("kn", 3600, 1852, "m/s"),
        ("mp/h", 100, 44.704, "m/s"),
        ("m/s", 7, 7, "m/s"),
        ("°F", 50, 10, "°C"),
    ],
)
def test_open_meteos_units_are_converted(unit, value, expected, converted):
    runs = read_runs(reply(unit, x=value), issued=HOURS[0])
    assert runs["x"].to_numpy() == pytest.approx(expected)
    assert runs.attrs["units"] == {"x": converted}


def test_open_meteos_times_keep_one_offset_and_start_at_the_issue_time(tmp_path):
    local, unix = reply("m/s", 7200, speed=[*range(95), None]), reply("m/s", 7200, speed=[*range(95), None])
    unix["hourly"]["time"] = HOURS.as_unit("s").asi8.tolist()
    (tmp_path / "run.json").write_text(json.dumps(local))
    for source in (tmp_path / "run.json", unix):
        speed = read_runs(source, issued="2024-10-26 06:00").loc[HOURS[6], "speed"]
        assert list(speed.index) == list(HOURS[6:])
        np.testing.assert_array_equal(speed, [*range(6, 95), np.nan])


def test_open_meteos_locations_and_members_become_sites_and_a_spread():
    replies = [
        reply("m/s", wind_speed_10m_icon=4, wind_speed_10m_member01_icon=6),
        reply("m/s", latitude=53.51, wind_speed_10m_icon=8, wind_speed_10m_member01_icon=8)
        | {"location_id": 1},
    ]
    runs = read_runs(replies, {"b": (53.52, 8), "a": (53.53, 8)}, issued=HOURS[0])
    assert list(runs) == ["wind_speed_10m_icon", "wind_speed_10m_icon_std"]
    assert runs.groupby("site").mean().T.to_dict("list") == {"a": [8, 0], "b": [5, 1]}
    assert list(read_runs(io.StringIO(json.dumps(replies)), issued=HOURS[0]).index.levels[0]) == [0, 1]
    with pytest.raises(ValueError, match="50 km from every site"):
        read_runs(replies, {"far": (8, 53.5)}, issued=HOURS[0])


def test_previous_days_are_read_only_once_they_were_known():
    hour = np.arange(96.0)
    source = reply("m/s", x=hour, x_previous_day1=hour + 100, x_previous_day2=hour + 200)
    aligned = align_runs(read_runs(source), HOURS[:48], delay="0h", horizon=40)
    days_before, valid = np.divmod(aligned.to_numpy(), 100)
    row, lead = np.indices(aligned.shape)
    np.testing.assert_array_equal(valid, row + lead)
    assert (24 * days_before >= lead).all()
    assert (days_before[:, :19] == 1).all()


def test_models_stand_side_by_side():
    runs = read_runs({"meteo": reply(speed=36), "own": RUNS}, issued={"meteo": HOURS[0]}, tz="UTC")
    assert runs.sum().to_dict() == pytest.approx({"meteo_speed": 960, "own_speed": 66})
    with pytest.raises(ValueError, match=r"Only some .* zone.*tz="):
        read_runs({"meteo": reply(speed=36), "own": RUNS}, issued={"meteo": HOURS[0]})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (reply(speed=1), "issued="),
        ({"error": True, "reason": "Latitude must be in range"}, "Latitude must be in range"),
        (b'{"hourly": {"time": [', "not valid JSON"),
        (b'{"time": "2024-01-01", "speed": 1}', "not a reply of Open-Meteo"),
        (reply(speed=1) | {"hourly_units": {}}, "incomplete"),
    ],
)
def test_json_that_holds_no_run_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        read_runs(source)


@pytest.mark.parametrize("numbers", [(0, 1), (1, 0), (7, 3)])
def test_a_location_is_the_nearest_site_whatever_its_number(numbers):
    replies = [
        reply("m/s", latitude=latitude, speed=latitude) | {"location_id": number}
        for latitude, number in zip((53.5, 53.8), numbers, strict=True)
    ]
    runs = read_runs(replies, {"north": (53.8, 8), "south": (53.5, 8)}, issued=HOURS[0])
    assert runs["speed"].groupby("site").mean().to_dict() == pytest.approx({"north": 53.8, "south": 53.5})
    assert set(read_runs(replies, {"north": (53.8, 8)}, issued=HOURS[0])["speed"]) == {53.8}


def test_a_sites_files_are_all_read_when_its_cell_moves(tmp_path):
    for name, latitude, rows in (("a", 53.5, slice(48)), ("b", 53.52, slice(48, None))):
        own = reply("m/s", latitude=latitude, speed=1)
        own["hourly"] = {heading: values[rows] for heading, values in own["hourly"].items()}
        (tmp_path / name).write_text(json.dumps(own))
    assert len(read_runs([tmp_path / "a", tmp_path / "b"], {"site": (53.5, 8)}, issued=HOURS[0])) == 96


def test_a_short_fine_section_is_carried_on_by_the_hourly_one():
    own = reply("m/s", speed=5)
    own["minutely_15"] = {"time": ["2024-10-26T00:00", "2024-10-26T00:15"], "speed": [6, 7]}
    speed = read_runs(own | {"minutely_15_units": own["hourly_units"]}, issued=HOURS[0])["speed"]
    assert speed.tolist() == [6, 7] + [5] * 95


def test_day_0_is_the_current_run_and_day_1_alone_is_too_short_for_a_bid():
    assert set(read_runs(reply("m/s", x_previous_day0=4), issued=HOURS[0])["x"]) == {4}
    with pytest.warns(UserWarning, match="_previous_day2 too"):
        read_runs(reply("m/s", x_previous_day1=4))


def as_csv(*replies):
    """As Open-Meteo writes it, with a table of the current values before the hourly one."""
    places = pd.DataFrame(replies).assign(elevation=0)[
        ["latitude", "longitude", "elevation", "utc_offset_seconds"]
    ]
    hourly = pd.concat(
        {
            number: pd.DataFrame(own["hourly"]).set_index("time").add_suffix(" (km/h)")
            for number, own in enumerate(replies)
        },
        names=["location_id"],
    )
    tables = places.rename_axis("location_id"), 0 * hourly.groupby("location_id").head(1), hourly
    return io.StringIO("\n".join(table.to_csv() for table in tables))


def test_open_meteos_csv_is_read_as_its_json():
    in_two_zones = [reply(speed=np.arange(96.0)), reply(offset=7200, latitude=40, speed=np.arange(96.0))]
    in_two_zones[1]["location_id"] = 1
    runs = read_runs(as_csv(*in_two_zones), issued=HOURS[0], columns=["speed (km/h)"])
    assert_frame_equal(runs, read_runs(in_two_zones, issued=HOURS[0]))
    assert runs.xs(HOURS[36], level="valid_time")["speed"].tolist() == pytest.approx([10, 10])
    previous = reply(x=36, x_previous_day1=18, x_previous_day2=9)
    assert_frame_equal(read_runs(as_csv(previous)), read_runs(previous))
    assert set(read_runs(as_csv(previous))["x"]) == {5, 2.5}


def test_json_records_are_a_table():
    records = json.loads(RUNS.reset_index().to_json(orient="records", date_format="iso"))
    for source in (records, io.StringIO(json.dumps({"total": 12, "result": {"records": records}}))):
        assert_frame_equal(read_runs(source), RUNS)
    measured = read_measurements([{"utc": f"2024-03-14T0{hour}:00Z", "mw": hour} for hour in range(3)])
    assert measured["mw"].tolist() == [0, 1, 2]


def test_days_across_and_hours_down_are_one_run():
    table = "Wind forecast\nHour Ending,03/14/2024,03/15/2024\n" + "".join(
        f"{hour},{hour},{100 + hour}\n" for hour in range(1, 25)
    )
    values = read_runs(io.StringIO(table), issued="2024-03-13").droplevel(0)["value"]
    assert values.tolist() == [*range(1, 25), *range(101, 125)]
    assert values.index[0] == pd.Timestamp("2024-03-14")


def test_serial_dates_are_found_under_the_usual_headings():
    table = io.StringIO("issue_time,valid_time,speed\n45365,45365.25,7\n45365,45365.5,8\n")
    speed = read_runs(table, origin="1899-12-30").loc["2024-03-14 00:00", "speed"]
    assert speed.to_dict() == {pd.Timestamp("2024-03-14 06:00"): 7, pd.Timestamp("2024-03-14 12:00"): 8}


def test_the_words_that_name_a_series_are_proposed_and_not_a_batch_number():
    rows = [(hour, area, kind) for hour in range(3) for area in ("N", "S") for kind in ("Wind", "Solar")]
    table = "time,hub,kind,batch,mw\n" + "".join(
        f"2024-03-14 0{hour}:00,{area},{kind},{n % 4 + 1},{n}.5\n"
        for n, (hour, area, kind) in enumerate(rows)
    )
    with pytest.raises(ValueError, match=r"site=\['hub', 'kind'\]") as error:
        read_measurements(io.StringIO(table))
    assert "batch" not in str(error.value)
    assert len(read_measurements(io.StringIO(table), site=["hub", "kind"])) == 12


SECTIONS = """latitude,longitude,elevation,utc_offset_seconds
54.1,8.2,2.0,0

time,low (m/s)
2024-03-14T00:00,7.0
2024-03-14T00:15,7.2

time,high (m/s),temperature (°F)
2024-03-14T00:00,8.0,50
2024-03-14T01:00,8.5,50
"""


def test_the_rows_of_a_finer_section_go_with_its_variables():
    runs = read_runs(io.StringIO(SECTIONS), issued="2024-03-14", columns=["high (m/s)"])
    assert runs["high"].tolist() == [8, 8.5]
    assert len(read_runs(io.StringIO(SECTIONS), issued="2024-03-14", columns=["high", "low"])) == 3


def test_open_meteos_csv_is_read_in_the_encoding_given_and_its_json_in_utf_8():
    in_json = json.dumps(reply("°F", temperature=50), ensure_ascii=False).encode("utf-8-sig")
    for content in (SECTIONS.encode("cp1252"), in_json):
        runs = read_runs(io.BytesIO(content), issued="2024-03-14", columns="temperature", encoding="cp1252")
        assert runs["temperature"].to_numpy() == pytest.approx(10)


def test_a_row_a_day_and_a_column_for_each_time_are_runs():
    table = "issued,date,00:00,12:00,total\n2024-03-13 06:00,2024-03-14,7,8,15\n"
    runs = read_runs(io.StringIO(table)).loc["2024-03-13 06:00"]
    assert runs.to_dict() == {"value": {pd.Timestamp("2024-03-14"): 7, pd.Timestamp("2024-03-14 12:00"): 8}}
