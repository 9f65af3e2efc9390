"""The regular grid, duplicate stamps and panels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sktime.datatypes import check_is_mtype
from sktime.forecasting.naive import NaiveForecaster


def at(*clocks):
    return ["Time,P", *(f"2024-01-31 {clock},{n}" for n, clock in enumerate(clocks))]


TEN_MINUTES = [f"{stamp:%R}" for stamp in pd.date_range("2024-01-31", periods=20, freq="10min")]


@pytest.mark.parametrize(
    ("clocks", "freq"),
    [
        (["00:00", "00:10", "00:30", "00:50"], "10min"),
        (["00:05", "01:05", "03:05"], "h"),
        (["00:00", "01:10", "02:10", "03:30", "09:00"], "10min"),
        (["00:00:00.5", "00:00:01.0"], "500ms"),
    ],
)
def test_the_step_is_inferred_through_gaps(read, clocks, freq):
    data = read(*at(*clocks))
    assert (data.index.freqstr, data["P"].count()) == (freq, len(clocks))


@pytest.mark.parametrize("stray", ["00:07", "00:05"])
def test_a_stray_stamp_does_not_refine_the_grid_unasked(read, stray):
    with pytest.raises(ValueError, match=rf"Row 22 has '2024-01-31 {stray}'.*10min.*freq="):
        read(*at(*TEN_MINUTES, stray))
    with pytest.raises(ValueError, match=r"Row 22 .*off the grid"):
        read(*at(*TEN_MINUTES, stray), freq="10min")
    assert read(*at(*TEN_MINUTES, stray), freq="1min")["P"].count() == 21


def test_freq_takes_in_a_logger_that_runs_late(read):
    lines = at("00:00:02", "00:09:59", "00:20:01", "00:30:07")
    with pytest.raises(ValueError, match="freq='10min' holds them all"):
        read(*lines)
    assert [f"{stamp:%R}" for stamp in read(*lines, freq="10min").index] == TEN_MINUTES[:4]


def test_one_row_needs_freq(read):
    with pytest.raises(ValueError, match=r"only stamp.*freq="):
        read(*at("00:00"))
    assert read(*at("00:00"), freq="h").index.freqstr == "h"


@pytest.mark.parametrize("year", [2023, 2042, 2124])
def test_a_mistyped_year_is_named(read, year):
    lines = at(*TEN_MINUTES)
    lines[5] = lines[5].replace("2024", str(year))
    with pytest.raises(ValueError, match=rf"Row 6 has '{year}.*mistyped"):
        read(*lines)


def test_a_mistyped_year_is_named_in_a_file_with_one_row_a_day(read):
    with pytest.raises(ValueError, match=r"Row 3 has '2042.*mistyped"):
        read("Date,00:00,12:00", "2024-03-14,1,2", "2042-03-15,1,2", "2024-03-16,1,2")


def test_a_grid_past_the_limit_is_refused_before_it_is_built(read):
    with pytest.raises(ValueError, match=r"Row 4 has '2124.* 3,155,673,601 rows.*limit is 20,000,000"):
        read(*at("00:00:00", "00:00:01"), "2124-01-31 00:00:00,2", freq="s")


def test_a_long_outage_is_only_a_gap(read):
    lines = at(*TEN_MINUTES)
    assert read(*lines, *(line.replace("2024", "2025") for line in lines[1:]))["P"].count() == 40


def test_copies_count_once_and_an_empty_row_yields(read):
    lines = at("00:00", "00:10")
    assert read(*lines, lines[1], "2024-01-31 00:10,")["P"].tolist() == [0, 1]


@pytest.mark.parametrize(("duplicates", "expected"), [("first", 1), ("last", 3), ("mean", 2)])
def test_duplicates_that_disagree_need_a_rule(read, duplicates, expected):
    lines = at("00:00", "00:10", "00:20", "00:10")
    with pytest.raises(ValueError, match=r"Row 3 has '2024-01-31 00:10'.*row 5 .*duplicates="):
        read(*lines)
    assert read(*lines, duplicates=duplicates)["P"].tolist() == [0, expected, 2]


PANEL = [
    "Unit,Time,P",
    "10,2024-01-31 00:10,3",
    "2,2024-01-31 00:00,1",
    "2,2024-01-31 00:10,2",
    "10,2024-01-31 00:20,4",
]


def test_a_site_column_gives_an_sktime_panel(read):
    data = read(*PANEL, site="Unit")
    assert check_is_mtype(data, "pd-multiindex", msg_return_dict="dict")
    assert data.index.names == ["Unit", "time"]
    assert list(data.index.levels[0]) == [2, 10]
    assert data.loc[10].index.freqstr == "10min"
    np.testing.assert_array_equal(data["P"], [1, 2, np.nan, np.nan, 3, 4])
    assert NaiveForecaster().fit(data).predict([1])["P"].tolist() == [2, 4]


def test_several_site_columns_give_a_hierarchy(read):
    lines = [f"{farm},{line}" for farm in ("NA", "007") for line in PANEL[1:]]
    data = read(f"Farm,{PANEL[0]}", *lines, site=["Farm", "Unit"])
    assert data.groupby(level=[0, 1])["P"].sum().to_dict() == {
        ("007", 2): 3,
        ("007", 10): 7,
        ("NA", 2): 3,
        ("NA", 10): 7,
    }


def test_the_column_that_tells_duplicates_apart_is_suggested(read):
    lines = (f"{kind},2024-01-31 0{hour}:00,{len(kind)}.5" for kind in ("Wind", "Solar") for hour in (0, 1))
    with pytest.raises(ValueError, match="site='Production Type'"):
        read("Production Type,Time,P", *lines)


def test_turbines_that_share_no_stamp_are_not_merged_unasked(read):
    lines = ["Turbine name,Time,P", "T1,2024-01-31 00:00,1", "T2,2024-01-31 00:10,2"]
    with pytest.raises(ValueError, match=r"Row 3 has 'T2'.*site='Turbine name'"):
        read(*lines)
    assert read(*lines, columns="P")["P"].tolist() == [1, 2]


def test_a_row_without_a_site_is_refused(read):
    with pytest.raises(ValueError, match=r"Row 6 .*no site"):
        read(*PANEL, ",2024-01-31 00:30,5", site="Unit")


@settings(
    max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    seed=st.integers(0, 2**32),
    freq=st.sampled_from(["10min", "15min", "h"]),
    tz=st.sampled_from([None, "Europe/Berlin", "America/Chicago"]),
    near=st.sampled_from(
        ["2021-03-13", "2021-03-27", "2021-10-30", "2021-11-06", "2019-12-31", "2024-02-28"]
    ),
    date=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", "%m-%d-%y"]),
    clock=st.sampled_from(["%H:%M", "%H:%M:%S", "%I:%M %p", "%H:%M:%S%z", "%H:%M %Z"]),
    marks=st.sampled_from([",.", ";.", ";,", ";,.", "\t.,", "\t, "]),
    shape=st.sampled_from(["stamp", "date and clock", "from and to", "interval"]),
    case=st.sampled_from([str, str.upper, str.lower]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    titles=st.lists(
        st.sampled_from(["", "Farm North", "Exported 2024-05-06 07:08", "Capacity: 99 MW"]), max_size=3
    ),
    gap=st.sampled_from(["", "-", "n/a"]),
)
def test_random_series_survive_every_form(
    read, seed, freq, tz, near, date, clock, marks, shape, case, line_end, titles, gap
):
    rng = np.random.default_rng(seed)
    index = pd.date_range(near, pd.Timestamp(near) + pd.Timedelta(days=2), freq=freq, tz=tz, name="time")
    expected = pd.DataFrame(
        rng.normal(0, 2000, (len(index), 2)).round(2), index, [case("Power"), case("Speed")]
    )
    expected[rng.random(expected.shape) < 0.05] = np.nan
    # Rows around a clock change stay, as their order tells its two passes apart.
    absent = (rng.random(len(index)) < 0.1) & (index.hour > 3)
    expected[absent] = np.nan
    separator, decimal, thousands = marks[0], marks[1], marks[2:]

    def number(value):
        return gap if np.isnan(value) else f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal})

    stamp = f"{date} {clock}"
    headings, template = {
        "stamp": (["Time"], [f"{{a:{stamp}}}"]),
        "date and clock": (["Date", "Time"], [f"{{a:{date}}}", f"{{a:{clock}}}"]),
        "from and to": (["From", "To"], [f"{{a:{stamp}}}", f"{{b:{stamp}}}"]),
        "interval": (["MTU"], [f"{{a:{stamp}}} - {{b:{stamp}}}"]),
    }[shape]
    lines = []
    for start, *values in expected[~absent].itertuples():
        cells = [part.format(a=start, b=start + index.freq) for part in template] + list(map(number, values))
        lines += [separator.join(cells)] * rng.choice([1, 1, 1, 2]) + [""] * (rng.random() < 0.02)
    if tz is None or "%z" in clock.lower():
        rng.shuffle(lines)
    text = case(line_end.join([*titles, separator.join([*headings, "Power", "Speed"]), *lines]))
    assert_frame_equal(read(text, tz=tz), expected)


def test_sites_that_differ_only_in_case_spaces_or_a_full_stop_are_one(read):
    lines = ["Turbine,Time,P", "WTG 1,2024-01-31 00:00,1", "wtg1.,2024-01-31 00:10,2"]
    assert read(*lines, site="Turbine")["P"].groupby(level=0).sum().to_dict() == {"WTG 1": 3}
    assert read(*lines)["P"].tolist() == [1, 2]


@pytest.mark.parametrize("freq", [None, "10min"])
def test_rows_off_the_grid_are_dropped_on_request(read, freq):
    clocks = [clock[:-1] + "5" for clock in TEN_MINUTES]
    lines = at(*clocks, "00:01", "00:15:20", "01:07:20")
    with pytest.raises(ValueError, match=r"Row 22 has '2024-01-31 00:01'.*off_grid='drop'"):
        read(*lines, freq=freq)
    data = read(*lines, freq=freq, off_grid="drop")
    assert (data["P"].tolist(), f"{data.index[0]:%R}") == (list(range(20)), "00:05")


def test_rows_with_one_stamp_fill_each_others_gaps(read):
    data = read("Time,A,B", "2024-01-31 00:00,1,", "2024-01-31 00:00,,2", "2024-01-31 00:10,3,4")
    assert data.to_numpy().tolist() == [[1, 2], [3, 4]]
