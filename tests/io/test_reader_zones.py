"""UTC offsets, zone abbreviations and clock changes."""

import numpy as np
import pandas as pd
import pytest

BERLIN = "Europe/Berlin"


def span(start, periods=24, freq="15min", tz=BERLIN):
    return pd.date_range(start, periods=periods, freq=freq, tz=tz)


SPRING, AUTUMN, WINTER, SUMMER = map(span, ["2024-03-31", "2024-10-27", "2024-01-15", "2024-07-15"])


def rows(index, template="{a:%d.%m.%Y %R}"):
    return [f"{template.format(a=a, b=a + index.freq)};{n}" for n, a in enumerate(index)]


def assert_counts_along(data, index):
    assert list(data.index) == list(index)
    assert data.index.freq == index.freq
    assert data["P"].tolist() == list(range(len(index)))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "index",
    [
        SPRING,
        AUTUMN,
        span("2024-10-27", freq="h"),
        span("2024-11-03", tz="America/New_York"),
        span("2024-04-07", tz="Australia/Sydney"),
        span("2024-10-27", tz="Europe/Dublin"),
        span("2024-10-20", freq="D"),
        span("2023-10-01", periods=10_000, freq="h"),
    ],
    ids=lambda index: f"{index[0]:%F} {index.tz} {index.freqstr}",
)
def test_local_time_crosses_clock_changes(read, index, order):
    data = read("Time;P", *rows(index, "{a:%F %R}")[::order], tz=str(index.tz))
    assert_counts_along(data, index)
    assert str(data.index.tz) == str(index.tz)


@pytest.mark.parametrize("tz", [None, BERLIN, "UTC"])
@pytest.mark.parametrize("index", [SPRING, AUTUMN, WINTER, SUMMER], ids=lambda index: f"{index[0]:%b}")
@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Time", "{a:%FT%T%z}"),
        ("Time", "{a}"),
        ("Time", "{a:%d.%m.%Y %R %Z}"),
        ("Time", "{a:%F %R UTC%z}"),
        ("MTU", "{a:%d.%m.%Y %R} - {b:%d.%m.%Y %R} (CET/CEST)"),
        ("MTU", "{a:%d/%m/%Y %T (%Z)} - {b:%d/%m/%Y %T (%Z)}"),
        ("MTU (CET/CEST)", "{a:%d.%m.%Y %R} - {b:%d.%m.%Y %R}"),
        ("Date;Heure;Date et Heure", "{a:%F;%R;%FT%T%z}"),
        ("Datum;von;Zeitzone von;bis;Zeitzone bis", "{a:%d.%m.%Y;%R;%Z};{b:%R;%Z}"),
    ],
)
def test_a_stated_zone_fixes_the_instant(read, header, template, index, tz):
    data = read(f"{header};P", *rows(index, template), tz=tz)
    assert_counts_along(data, index)
    assert tz is None or str(data.index.tz) == tz


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Time", "{a:%FT%T}Z"),
        ("Time", "{a:%F %R} utc"),
        ("Time", "{a:%F %R} GMT"),
        ("MTU", "{a:%F %R} - {b:%F %R} (UTC)"),
        ("MTU (UTC)", "{a:%F %R}"),
        ("utc_timestamp", "{a:%F %R}"),
        ("HourUTC", "{a:%F %R}"),
    ],
)
def test_utc_is_converted_to_tz_and_not_taken_for_local_time(read, header, template):
    assert_counts_along(read(f"{header};P", *rows(AUTUMN.tz_convert("UTC"), template), tz=BERLIN), AUTUMN)


def test_of_utc_and_local_columns_utc_is_read(read):
    lines = (f"{a:%F %R};{a.tz_convert('UTC'):%F %R};{n}" for n, a in enumerate(AUTUMN))
    assert_counts_along(read("HourDK;HourUTC;P", *lines), AUTUMN)


@pytest.mark.parametrize("template", ["{a}", "{a:%F %R%z}", "{a:%F %R %Z}"])
def test_a_western_offset_is_not_taken_for_an_interval(read, template):
    index = span("2024-11-03", tz="America/New_York")
    assert_counts_along(read("Time;P", *rows(index, template)), index)


def test_cet_in_summer_needs_tz(read):
    lines = ["Time;P", *rows(SUMMER, "{a:%F %R} CET")]
    with pytest.raises(ValueError, match=r"Row 2 .*marked CET when CEST.*tz='\+01:00'"):
        read(*lines)
    assert_counts_along(read(*lines, tz=BERLIN), SUMMER)
    assert_counts_along(read(*lines, tz="+01:00"), SUMMER + pd.Timedelta("1h"))


def test_an_abbreviation_of_several_zones_is_left_to_tz(read):
    index = span("2024-01-15", tz="Asia/Shanghai")
    lines = ["Time;P", *rows(index, "{a:%F %R %Z}")]
    assert read(*lines).index.tz is None
    assert_counts_along(read(*lines, tz="Asia/Shanghai"), index)
    with pytest.raises(ValueError, match="marked CST"):
        read(*lines, tz=BERLIN)


def test_rows_without_an_offset_among_rows_with_one_need_tz(read):
    lines = ["Time;P", *rows(WINTER, "{a}")[:-1], rows(WINTER, "{a:%F %T}")[-1]]
    with pytest.raises(ValueError, match=r"Row 25 .*tz="):
        read(*lines)
    assert_counts_along(read(*lines, tz=BERLIN), WINTER)


@pytest.mark.parametrize("calm", [False, True])
def test_a_repeated_hour_needs_tz_even_if_both_passes_agree(read, calm):
    lines = ["Time;P", *(f"{a:%F %R};{0 if calm else n}" for n, a in enumerate(AUTUMN))]
    with pytest.raises(ValueError, match=r"Row 10 has '2024-10-27 02:00'.*tz="):
        read(*lines)
    assert read(*lines, tz=BERLIN)["P"].count() == 24


def test_gaps_and_copies_in_the_repeated_hour_keep_their_pass(read):
    lines = rows(AUTUMN)
    data = read("Time;P", *(line for n, line in enumerate(lines) if n not in (8, 11, 13)), tz=BERLIN)
    assert data["P"].dropna().to_dict() == {a: n for n, a in enumerate(AUTUMN) if n not in (8, 11, 13)}
    assert_counts_along(read("Time;P", *np.repeat(lines, 2), tz=BERLIN), AUTUMN)
    assert_counts_along(read("Time;P", *lines, *lines, tz=BERLIN), AUTUMN)


def test_the_passes_may_be_marked_2a_and_2b(read):
    index = span("2024-10-27 01:00", periods=4, freq="h")
    hours = (f"27.10.2024 {hour}:00:00;{n}" for n, hour in enumerate(["01", "2A", "2B", "03"]))
    assert_counts_along(read("Zeit;P", *hours), index)


def test_a_local_time_beside_another_is_not_taken_for_an_end(read):
    with pytest.raises(ValueError, match="time="):
        read("time;local_time;P", *rows(span("2024-01-15", freq="h"), "{a:%F %R};{b:%F %R}"), tz=BERLIN)


def test_rows_sorted_by_wall_clock_have_summer_first(read):
    assert_counts_along(read("Time;P", *sorted(rows(AUTUMN), key=lambda row: row[:16]), tz=BERLIN), AUTUMN)


def test_each_site_passes_the_repeated_hour_on_its_own(read):
    lines = (f"{site};{row}" for row in rows(AUTUMN) for site in "AB")
    data = read("Site;Time;P", *lines, site="Site", tz=BERLIN)
    assert data["P"].tolist() == 2 * list(range(24))


def test_a_repeated_hour_in_shuffled_rows_is_not_guessed(read):
    shuffled = np.random.default_rng(0).permutation(rows(AUTUMN))
    with pytest.raises(ValueError, match=r"not in time order.*repeated_hour="):
        read("Time;P", *shuffled, tz=BERLIN)


@pytest.mark.parametrize(("repeated_hour", "gap"), [("summer", 12), ("winter", 8)])
def test_a_repeated_hour_that_is_written_once_is_not_guessed(read, repeated_hour, gap):
    lines = ["Time;P", *rows(AUTUMN)[:12], *rows(AUTUMN)[16:]]
    with pytest.raises(ValueError, match=r"Row 10 .*only once.*repeated_hour="):
        read(*lines, tz=BERLIN)
    data = read(*lines, tz=BERLIN, repeated_hour=repeated_hour)
    assert list(np.flatnonzero(data["P"].isna())) == list(range(gap, gap + 4))


def test_the_hour_skipped_in_spring_may_be_listed_only_if_empty(read):
    before, after = rows(SPRING)[:8], rows(SPRING)[8:]
    assert_counts_along(read("Time;P", *before, "31.03.2024 02:00;", *after, tz=BERLIN), SPRING)
    with pytest.raises(ValueError, match=r"Row 10 .*skip in spring.*tz="):
        read("Time;P", *before, "31.03.2024 02:00;5", *after, tz=BERLIN)
    with pytest.raises(ValueError, match="skip in spring"):
        read("Time;P", "31.03.2024 02:00;", tz=BERLIN)


def test_one_row_a_day_may_have_a_spare_column_for_the_repeated_hour(read):
    lines = ["Date;01:00;02:00;02:00;03:00", "26.10.2024;1;2;;3", "27.10.2024;4;5;6;7"]
    assert read(*lines, tz=BERLIN)["value"].dropna().tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("above", "clock"),
    [
        (["Time;P", "UTC;MW"], "UTC"),
        (["Time;P", "[UTC+2];[MW]"], "+02:00"),
        (["All times are in UTC", "Time;P"], "UTC"),
        (["# Time zone: UTC", "# Turbine: T1", "# Time;P"], "UTC"),
        (["Time zone;America/New_York", "", "Time;P"], "America/New_York"),
        (["Farm North, MEZ/MESZ", "Time;P"], BERLIN),
        (["utc_offset_seconds;timezone;timezone_abbreviation", "3600;Europe/Berlin;CET", "Time;P"], "+01:00"),
        (["SiteID;7;Site Timezone;1;Data Timezone;0;Longitude;8.1", "Time;P"], "UTC"),
        (["Source;Time Zone;Elevation;Local Time Zone", "Model;-7;1500;1", "Time;P"], "-07:00"),
        (["Farm;Time Zone", "North;1", "Time;P"], BERLIN),
        (["location_id;utc_offset_seconds", "0;7200", "1;7200", "", "Time;P"], "+02:00"),
        (["Exported: 2024-11-01 09:00 UTC by the portal", "Time;P"], BERLIN),
        (["(UTC+01:00) Amsterdam, Berlin, Bern", "Time;P"], BERLIN),
        (["Units: Time in UTC, local_time in Europe/London", "Time;P"], "UTC"),
        (["WEST RIDGE, EST. OUTPUT", "Time;P"], BERLIN),
        (["From 2024-07-01 00:00 UTC to 2024-11-01 00:00 UTC", "Time;P"], "UTC"),
        (["Converted from UTC", "Local time;P"], BERLIN),
    ],
)
@pytest.mark.parametrize("index", [SUMMER, AUTUMN], ids=["summer", "autumn"])
def test_a_zone_in_a_title_or_among_the_units_is_the_clocks(read, above, clock, index):
    assert_counts_along(
        read(*above, *rows(span(index[0].tz_convert(clock), tz=None), "{a:%F %R}"), tz=BERLIN), index
    )


def test_a_titles_zone_moves_no_date(read):
    data = read("utc_offset_seconds;timezone", "7200;Europe/Berlin", "Day;P", "2024-01-15;0", "2024-01-16;1")
    assert_counts_along(data, span("2024-01-15", periods=2, freq="D", tz=None))


def test_titles_that_give_two_zones_settle_nothing(read):
    lines = ["Logged in UTC at a farm in Europe/Berlin", "Time;P", *rows(SUMMER, "{a:%F %R}")]
    with pytest.raises(ValueError, match=r"Europe/Berlin and UTC.*without tz="):
        read(*lines, tz=BERLIN)
    assert_counts_along(read(*lines), span(SUMMER[0].tz_localize(None), tz=None))


def test_locations_at_different_offsets_do_not_all_take_the_first(read):
    titles = ["location_id;utc_offset_seconds", "0;0", "1;-14400", "", "location_id;Time;P"]
    lines = [*titles, *(f"{site};{row}" for site in (0, 1) for row in rows(SUMMER))]
    with pytest.raises(ValueError, match="UTC-04:00"):
        read(*lines, site="location_id", tz="UTC")
    assert_counts_along(read(*lines, site="location_id").loc[1], span("2024-07-15", tz=None))


def test_a_label_that_is_out_of_season_is_refused(read):
    with pytest.raises(ValueError, match=r"Row 26 .*CET is not in force"):
        read("Time;P", *rows(SUMMER, "{a:%F %R %Z}"), "2024-07-15 06:00 CET;24")
