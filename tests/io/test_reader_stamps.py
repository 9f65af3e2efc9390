"""Spellings of stamps, and the columns that they come in."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_index_equal

# Two days that could be read with day and month swapped.
INDEX = pd.date_range("2024-03-04 11:00", "2024-03-05 13:00", freq="30min", name="time")
STEP = pd.Timedelta("30min")


def lines(header, row, index=INDEX):
    """`row` is a template with a row's start `a`, its end `b` and its number `n`."""
    return [header, *(row.format(a=stamp, b=stamp + STEP, n=n) for n, stamp in enumerate(index))]


def assert_counts_along(data, index=INDEX):
    assert_index_equal(data.index, index)
    assert data.index.freq == index.freq
    assert data.to_dict("list") == {"P": list(range(len(index)))}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%dt%H:%M:%S.000",
        "%Y-%m-%d %H:%M:%S,000000000",
        "%Y/%m/%d %H:%M",
        "%Y.%m.%d. %H:%M",
        "%Y_%m_%d_%H_%M",
        "%Y-%m-%d-%H-%M",
        "%Y年%m月%d日 %H:%M",
        "%d.%m.%Y %H:%M",
        "%d.%m.%Y, %H:%M Uhr",
        "%d.%m.%Y %H.%M",
        "%d/%m/%Y %Hh%M",
        "%d-%m-%Y  %H:%M:%S",
        "%d %m %Y %H:%M",
        "%d.%m.%y %H:%M",
        "%y-%m-%d %H:%M",
        "%m/%d/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%m/%d/%Y %I:%M%p",
        "%b %d, %Y %I:%M %p",
        "%d %B %Y %H:%M",
        "%d. März %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%d%b%Y:%H:%M:%S",
        "%a, %d %b %Y %H:%M:%S",
        "%H:%M %d.%m.%Y",
        "%Y%m%d%H%M",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H:%M",
        "%Y%m%d_%H%M",
        "%d%m%Y %H%M",
    ],
)
def test_every_spelling_gives_the_same_index(read, spelling):
    assert_counts_along(read(*lines("When;P", f"{{a:{spelling}}};{{n}}")))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("When;P", "{a.month}/{a.day}/{a.year} {a.hour}:{a:%M};{n}"),
        ("Date;Time;P", "{a:%d.%m.%Y};{a:%H:%M};{n}"),
        ("P;Clock;Date", "{n};{a:%I:%M %p};{a:%b %d, %Y}"),
        ("Date;Time;P", "{a:%Y-%m-%d} 00:00:00;{a:%H:%M:%S};{n}"),
        ("Date;Time;P", "{a:%F};1900-01-01 {a:%T};{n}"),
        ("DATE;TIME;P", "{a:%Y%m%d};{a.hour}{a:%M};{n}"),
        ("Date;Hour;Minute;P", "{a:%Y-%m-%d};{a.hour};{a.minute};{n}"),
        ("Year;Month;Day;Hour;Minute;P", "{a.year};{a.month};{a.day};{a.hour};{a.minute};{n}"),
        ("YEAR;MO;DY;HR;Minute;P", "{a.year};{a.month};{a.day};{a.hour};{a.minute};{n}"),
        ("YYYYMMDD;HH;Minute;P", "{a:%Y%m%d};{a.hour};{a.minute};{n}"),
        ("Datum;Anfang;Ende;P", "{a:%d.%m.%Y};{a:%H:%M};{b:%H:%M};{n}"),
        ("Datum;von;bis;P", "{a:%d.%m.%Y};{a:%H:%M};{b:%H:%M};{n}"),
        ("End date;End time;Start date;Start time;P", "{b:%F};{b:%R};{a:%F};{a:%R};{n}"),
        ("Datum bis;Datum von;P", "{b:%d.%m.%Y %H:%M};{a:%d.%m.%Y %H:%M};{n}"),
        ("endTime;startTime;P", "{b};{a};{n}"),
        ("Koniec;Początek;P", "{b};{a};{n}"),
        ("MTU;P", "{a:%d.%m.%Y %H:%M} - {b:%d.%m.%Y %H:%M};{n}"),
        ("MTU;P", "{a:%FT%R}/{b:%FT%R};{n}"),
        ("MTU;P", "{a:%F %R}-{b:%F %R};{n}"),
        ("MTU;P", "{a:%F %R} – {b:%R};{n}"),
        ("MTU;P", "{a:%F %R}-{b:%R};{n}"),
        ("Date;Period;P", "{a:%d/%m/%Y};{a:%R} - {b:%R};{n}"),
        ("Date;Period;P", "{a:%d/%m/%Y};{a:%R}-{b:%R};{n}"),
        ("Exported;When;P", "2024-04-01 09:00;{a};{n}"),
        ("Exported;Date;Time;P", "2024-04-01 09:00;{a:%F};{a:%R};{n}"),
        ("Date;Timestamp;P", "{a:%F};{a};{n}"),
    ],
)
def test_time_is_found_in_its_columns_and_intervals_are_labelled_by_their_start(read, header, row):
    assert_counts_along(read(*lines(header, row)))


@pytest.mark.parametrize(
    "row", ["{a:%F};{a.hour};{n}", "{a:%F};{a:%H}-{c:%H};{n}", "{a:%F};{a:%H} - {c:%H};{n}"]
)
def test_whole_hours_make_a_clock(read, row):
    index = INDEX[::2]
    rows = [row.format(a=stamp, c=stamp + 2 * STEP, n=n) for n, stamp in enumerate(index)]
    assert_counts_along(read("Date;Hour;P", *rows), index)


def test_an_unnamed_pair_in_a_backward_file_is_not_labelled_by_its_end(read):
    header, *rows = lines("A;B;P", "{a};{b};{n}")
    assert_counts_along(read(header, *rows[::-1]))


def test_two_unrelated_times_need_a_choice(read):
    rows = lines("Issued;Valid;P", "{a};{b};{n}")
    with pytest.raises(ValueError, match=r"'Issued' and 'Valid'.*time="):
        read(*rows)
    assert_counts_along(read(*rows, time="valid"), INDEX + STEP)


@pytest.mark.parametrize("time", [("D", "C"), ("C", "D"), "D"])
def test_time_names_a_date_and_a_clock(read, time):
    assert_counts_along(read(*lines("D;C;P", "{a:%F};{a:%R};{n}"), time=time))


def test_a_date_written_once_a_day_holds_for_the_rows_below(read):
    rows = ["Date;Time;P", "04.03.2024;23:00;0", ";23:30;1", "05.03.2024;00:00;2", ";00:30;3"]
    assert_counts_along(read(*rows), INDEX[24:28])
    with pytest.raises(ValueError, match=r"Row 4 .*Fill in the date"):
        read(*rows[:3], rows[4], dayfirst=True)


def test_calendar_columns_are_found_below_numeric_titles(read):
    rows = lines("Year,Month,Day,Hour,Minute,P", "{a.year},{a.month},{a.day},{a.hour},{a.minute},{n}")
    assert_counts_along(read("Site,123", "Longitude,-100.1", *rows))


def test_a_duration_is_not_a_clock(read):
    assert read("Date;Downtime;P", "2024-03-04;01:30;0", "2024-03-05;02:30;1").index.freqstr == "D"


def test_a_site_that_starts_at_midnight_does_not_close_the_day_of_the_site_above(read):
    rows = [f"{site};{stamp};1" for site in "ABC" for stamp in ONE_DAY]
    assert len(read("Site;Time;P", *rows[1:], site="Site")) == len(rows)


def test_a_day_number_needs_an_origin(read):
    rows = lines("Day;Tmstamp;P", "{a.day};{a:%R};{n}")
    with pytest.raises(ValueError, match=r"Row 2 has '4'.*origin="):
        read(*rows)
    assert_counts_along(read(*rows, origin="2024-02-29"))


def test_serial_dates_need_an_origin(read):
    serials = (INDEX - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    rows = ["Time;P", *(f"{serial:.6f};{n}" for n, serial in enumerate(serials))]
    with pytest.raises(ValueError, match="origin='1899-12-30'"):
        read(*rows)
    assert_counts_along(read(*rows, origin="1899-12-30"))


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_unix_times_are_utc(read, unit):
    rows = (f"{count};{n}" for n, count in enumerate(INDEX.as_unit(unit).asi8))
    assert_counts_along(
        read("timestamp;P", *rows), pd.date_range(INDEX[0], INDEX[-1], freq=STEP, tz="UTC", name="time")
    )


def test_a_meter_reading_that_looks_like_a_date_is_a_measurement(read):
    data = read("Time;Meter", "2024-01-31 00:00;20110101", "2024-01-31 01:00;20110112")
    assert data["Meter"].tolist() == [20110101, 20110112]


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("Date,0:00:00,6:00:00,12:00:00,18:00:00", "00:00"),
        ("Date,00:00-06:00,06:00-12:00,12:00-18:00,18:00-00:00", "00:00"),
        ("Date,06:00,12:00,18:00,24:00", "06:00"),
        ("Date,6:00,12:00,18:00,0:00", "06:00"),
    ],
)
def test_one_row_a_day_becomes_one_series(read, header, first):
    data = read(header, "05/03/2024,5,6,-,8", "04/03/2024,1,2,3,4")
    assert_index_equal(data.index, pd.date_range(f"2024-03-04 {first}", periods=8, freq="6h", name="time"))
    np.testing.assert_array_equal(data["value"], [1, 2, 3, 4, 5, 6, np.nan, 8])


def test_one_row_a_day_and_site_becomes_a_panel(read):
    data = read("Farm,Date,00:00,12:00,Sum", "A,2024-03-04,1,2,3", "B,2024-03-04,4,5,9", site="Farm")
    assert data["value"].unstack().to_numpy().tolist() == [[1, 2], [4, 5]]


ONE_DAY = pd.date_range("2024-03-04", periods=48, freq=STEP, name="time")


def test_one_day_does_not_settle_the_order_of_day_and_month(read):
    rows = lines("Time;P", "{a:%d/%m/%Y %R};{n}", ONE_DAY)
    with pytest.raises(ValueError, match=r"Row 2 .* 2024-03-04 or 2024-04-03.*dayfirst="):
        read(*rows)
    assert_counts_along(read(*rows, dayfirst=True), ONE_DAY)
    assert read(*rows, dayfirst=False).index[0] == pd.Timestamp("2024-04-03")


@pytest.mark.parametrize("header, gap", [("From;To;P", ";"), ("MTU;P", " - ")])  # noqa: PT006
def test_the_end_of_the_last_interval_settles_one_day(read, header, gap):
    assert_counts_along(
        read(*lines(header, f"{{a:%d.%m.%Y %R}}{gap}{{b:%d.%m.%Y %R}};{{n}}", ONE_DAY)), ONE_DAY
    )


def test_an_interval_of_dates_is_not_a_date_and_a_clock(read):
    data = read("Period;P", "13.03.24 - 14.03.24;0", "14.03.24 - 15.03.24;1")
    assert_counts_along(data, pd.date_range("2024-03-13", periods=2, name="time"))


def test_days_that_could_be_months_are_not_guessed(read):
    rows = ["Date;P", "01/01/2024;0", "01/02/2024;1", "01/03/2024;2"]
    with pytest.raises(ValueError, match="dayfirst="):
        read(*rows)
    assert read(*rows, dayfirst=True).index.freqstr == "MS"
    assert read(*rows, dayfirst=False).index.freqstr == "D"


def test_midnight_that_closes_each_day_belongs_to_the_next(read):
    index = pd.date_range("2024-03-14 00:30", periods=96, freq=STEP, name="time")
    rows = ["Date;Time;P", *(f"{stamp - STEP:%F};{stamp:%R};{n}" for n, stamp in enumerate(index))]
    assert_counts_along(read(*rows), index)
    with pytest.raises(ValueError, match=r"Row 49 .*24:00"):
        read(*rows[:49])


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("30/02/2024 00:00", "Row 4 has '30/02/2024 00:00'.*not a date"),
        ("01/14/2024 00:00", "Row 4 has '01/14/2024 00:00'.*day first"),
        ("13/01/2024 25:00", "Row 4 .*not a time of day"),
        ("13/01/2024 02:61", "Row 4 .*not a time of day"),
        ("13/01/0224 02:00", "Row 4 .*from 1900 to 2199"),
        ("13/01/20244 02:00", "Row 4 .*not a date and time"),
        ("1-3/01/2024 02:00", "Row 4 .*not a date and time"),
        ("13/01/2024 -2:00", "Row 4"),
        ("13//1/2024 02:00", "Row 4 .*not a date and time"),
        ("2024-01-13 02:00", "Row 4 .*one way"),
    ],
)
def test_a_wrong_stamp_is_named(read, last, message):
    with pytest.raises(ValueError, match=message):
        read("Time;P", "13/01/2024 00:00;0", "13/01/2024 01:00;1", f"{last};2")


def test_dotted_dates_are_not_taken_month_first_for_looking_regular(read):
    rows = ["Zeit;P", *(f"01.{month:02}.2023 {hour}:00;{month}" for month in (1, 2, 3) for hour in range(24))]
    with pytest.raises(ValueError, match=r"2023-01-02 or 2023-02-01.*dayfirst="):
        read(*rows)
    assert read(*rows, dayfirst=True)["P"]["2023-03-01 23:00"] == 3
    assert_counts_along(read(*lines("When;P", "{a:%m.%d.%Y %R};{n}"), dayfirst=False))
    assert read("When;P", "03.13.2024;0", "03.14.2024;1").index[0] == pd.Timestamp("2024-03-13")


DAYS = pd.date_range("2024-05-01", periods=8, name="time")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,P,published", "{a:%F},{n},{a.year}-06-1{n} 06:00"),
        ("time,sunrise (iso8601),sunset (iso8601),P", "{a:%F},{a:%F}T05:3{n},{a:%F}T20:1{n},{n}"),
        ("peak_time,Day,P", "{a:%F} 1{n}:00,{a:%F},{n}"),
        ("Updated,Timestamp,P", "2024-06-1{n},{a:%F} 00:00,{n}"),
    ],
)
def test_daily_rows_go_by_their_date_beside_a_column_of_other_times(read, header, row):
    assert_counts_along(read(*lines(header, row, DAYS)), DAYS)


def test_a_date_and_a_clock_outrank_the_time_of_publication(read):
    assert_counts_along(read(*lines("PublishTime;Date;Time;P", "{b};{a:%F};{a:%R};{n}")))


def test_a_date_beside_stamps_needs_a_choice_if_no_heading_settles_it(read):
    rows = lines("A,B,C,P", "{a:%F},{a:%F} 0{n}:10,{a:%F} 1{n}:00,{n}", DAYS)
    with pytest.raises(ValueError, match=r"'A' and 'B' and 'C'.*time="):
        read(*rows)
    assert_counts_along(read(*rows, time="A"), DAYS)
