"""Settlement periods, and hours that go by their end."""

import re

import pandas as pd
import pytest

LONDON, CHICAGO = "Europe/London", "America/Chicago"


def two_days(start, freq, tz):
    end = pd.Timestamp(start) + pd.Timedelta(days=2)
    return pd.date_range(start, end, freq=freq, tz=tz, inclusive="left", name="time")


def periods(index, date="%F"):
    numbers = index.to_series().groupby(index.date).cumcount() + 1
    return [f"{stamp:{date}},{number},{n}" for n, (stamp, number) in enumerate(numbers.items())]


def assert_counts_along(data, index):
    assert list(data.index) == list(index)
    assert data.index.freq == index.freq
    assert data.to_dict("list") == {"P": list(range(len(index)))}


@pytest.mark.parametrize(
    ("header", "start", "freq", "tz", "date"),
    [
        ("SETTLEMENT_DATE,SETTLEMENT_PERIOD", "2024-10-26", "30min", LONDON, "%d-%b-%Y"),
        ("Settlement Date,SP", "2024-03-30", "30min", LONDON, "%d/%m/%Y"),
        ("settlementDate,settlementPeriod", "2024-07-01", "30min", LONDON, "%FT00:00:00Z"),
        ("SETTLEMENTDATE,PERIODID", "2024-07-01", "30min", "Australia/Brisbane", "%Y/%m/%d 00:00:00"),
        ("Date,PTU", "2024-10-27", "15min", "Europe/Amsterdam", "%F"),
        ("TradingDate,TradingPeriod", "2024-04-06", "30min", "Pacific/Auckland", "%F"),
        ("Date,Period", "2024-03-31", "h", "Europe/Madrid", "%F"),
    ],
)
def test_periods_count_from_local_midnight(read, header, start, freq, tz, date):
    index = two_days(start, freq, tz)
    assert_counts_along(read(f"{header},P", *periods(index, date)[::-1], tz=tz), index)


def test_periods_ask_for_what_they_need(read):
    index = two_days("2024-07-01", "15min", "Europe/Berlin")[:48]
    lines = ["Date,Period,P", *periods(index)]
    with pytest.raises(ValueError, match=r"Row 2 has '1'.*tz=") as error:
        read(*lines)
    assert "site=" not in str(error.value)
    with pytest.raises(ValueError, match="freq="):
        read(*lines, tz="Europe/Berlin")
    assert_counts_along(read(*lines, tz="Europe/Berlin", freq="15min"), index)


def test_a_period_past_the_end_of_its_day_is_refused(read):
    with pytest.raises(ValueError, match=r"Row 98 has '49'.*past the end"):
        read("Date,Period,P", *periods(two_days("2024-07-01", "30min", LONDON)), "2024-07-01,49,0", tz=LONDON)


def test_a_period_in_daily_rows_is_a_measurement(read):
    assert read("Date,Period", "2024-07-01,7", "2024-07-02,9")["Period"].tolist() == [7, 9]


@pytest.mark.parametrize(
    ("header", "time"), [("Kind,Date,Slot,P", ["Date", "Slot"]), ("HDR,OUTTURN", ["column 2", "column 3"])]
)
def test_periods_under_another_heading_or_none_are_read_as_the_error_advises(read, header, time):
    index = two_days("2024-10-26", "30min", LONDON)
    lines = [header, *(f"WIND,{row}" for row in periods(index, "%Y%m%d")), "FTR,98"]
    with pytest.raises(ValueError, match=re.escape(f"time={time}")):
        read(*lines, tz=LONDON)
    assert_counts_along(read(*lines, time=time, tz=LONDON).set_axis(["P"], axis=1), index)


def test_a_25th_hour_under_a_plain_heading_is_told_its_heading(read):
    with pytest.raises(ValueError, match=r"Row 50 .*head them 'hour ending'"):
        read("Fecha,Hora,P", *periods(two_days("2024-10-26", "h", "Europe/Madrid")), tz="Europe/Madrid")


@pytest.mark.parametrize("row", ["{day:%m/%d/%Y},{hour}", "{day:%F},{hour:02}:00"])
@pytest.mark.parametrize(
    ("start", "hours"),
    [
        ("2024-03-09", [1, 2, *range(4, 25)]),
        ("2024-03-09", [1, *range(3, 25)]),
        ("2024-03-09", range(1, 24)),
        ("2024-11-02", [1, 2, *range(2, 25)]),
        ("2024-11-02", range(1, 26)),
        ("2024-11-02", [1, 2, 25, *range(3, 25)]),
    ],
)
def test_hours_that_go_by_their_end_are_labelled_by_their_start(read, row, start, hours):
    index = two_days(start, "h", CHICAGO)
    ends = zip(index, [*range(1, 25), *hours], strict=True)
    lines = (f"{row.format(day=day, hour=hour)},{n}" for n, (day, hour) in enumerate(ends))
    assert_counts_along(read("Date,Hour Ending,P", *lines, tz=CHICAGO), index)


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
@pytest.mark.parametrize("absent", [[], [40]])
def test_stamps_may_give_the_hour_ending(read, start, absent):
    index = two_days(start, "h", CHICAGO)
    lines = [f"{a:%m/%d/%Y} {a.hour + 1:02}:00{' DST' * a.fold},{n}" for n, a in enumerate(index)]
    data = read("Hour Ending,P", *(line for n, line in enumerate(lines) if n not in absent), tz=CHICAGO)
    assert data["P"].dropna().to_dict() == {a: n for n, a in enumerate(index) if n not in absent}


def test_a_25th_hour_needs_the_zone(read):
    with pytest.raises(ValueError, match=r"Row 50 has '25'.*tz="):
        read("Date,HE,P", *periods(two_days("2024-11-02", "h", CHICAGO)))
