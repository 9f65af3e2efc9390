import numpy as np
import pandas as pd
import pytest

from sktime_wind.data.timegrid import TimeGrid, rows_per_day

GRIDS = {
    "minutes": pd.date_range("2024-01-01 00:05", periods=40, freq="15min"),
    "seconds unit": pd.date_range("2024-01-01", periods=40, freq="10min", unit="s"),
    "clock change": pd.date_range("2024-10-26 12:00", periods=40, freq="h", tz="Europe/Berlin"),
    "days": pd.date_range("2024-03-20", periods=40, freq="2D"),
    "local days": pd.date_range("2024-03-20", periods=40, freq="D", tz="Europe/Berlin"),
    "months": pd.date_range("2020-01-31", periods=40, freq="ME"),
    "periods": pd.period_range("2024-01-01", periods=40, freq="15min"),
    "monthly periods": pd.period_range("2020-01", periods=40, freq="M"),
    "durations": pd.timedelta_range("1h", periods=40, freq="10min"),
    "integers": pd.RangeIndex(7, 47),
}
HOURS = pd.date_range("2024-01-01", periods=40, freq="h")


@pytest.mark.parametrize("name", GRIDS)
def test_stamps_and_rows_are_inverses_on_either_side_of_the_origin(name):
    index, rows = GRIDS[name], np.array([0, 1, 9, 10, 11, 25, 39])
    grid = TimeGrid(index[10], TimeGrid.infer(index).step)
    assert grid.rows(index[rows]).tolist() == list(rows - 10)
    assert list(grid.stamps(rows - 10)) == list(index[rows])


@pytest.mark.parametrize("name", [name for name in GRIDS if name != "months"])
def test_the_step_is_found_although_stamps_are_missing(name):
    index = GRIDS[name]
    assert TimeGrid.infer(index.delete([1, 20, 21, 22])) == TimeGrid.infer(index)


def test_scattered_rows_lie_on_their_loggers_grid():
    assert TimeGrid.infer(GRIDS["minutes"][[0, 2, 5, 12, 23]]).step == pd.offsets.Minute(15)


def test_a_stray_stamp_is_named_and_does_not_set_the_step():
    index = HOURS.insert(3, pd.Timestamp("2024-01-01 02:07"))
    with pytest.raises(ValueError, match="02:07:00 is off the grid of step h"):
        TimeGrid.infer(index).rows(index)


def test_a_repeated_stamp_is_named():
    with pytest.raises(ValueError, match="02:00:00 occurs more than once"):
        TimeGrid.infer(HOURS[[0, 1, 2, 2, 3]])


def test_one_row_without_a_freq_has_no_step():
    with pytest.raises(ValueError, match="Set the index's freq"):
        TimeGrid.infer(pd.DatetimeIndex(["2024-01-01"]))


def test_another_time_zone_means_the_same_instants():
    index = GRIDS["clock change"]
    assert TimeGrid.infer(index).rows(index.tz_convert("Asia/Kolkata")).tolist() == list(range(40))


@pytest.mark.parametrize("other", [HOURS.tz_localize("UTC"), HOURS.to_period(), pd.RangeIndex(3)])
def test_an_index_of_another_kind_is_refused(other):
    with pytest.raises(ValueError, match="the series has dates without a time zone"):
        TimeGrid.infer(HOURS).rows(other)


def test_a_mistyped_year_is_refused_before_any_grid_is_built():
    index = pd.DatetimeIndex(["2024-01-01", "2204-01-01"])
    with pytest.raises(ValueError, match="mistyped date"):
        TimeGrid(index[0], pd.offsets.Minute()).rows(index)


def test_the_time_of_day_ignores_clock_changes():
    index = GRIDS["clock change"]
    np.testing.assert_allclose(
        24 * TimeGrid.infer(index).time_of_day(np.arange(40)), index.tz_convert("UTC").hour
    )
    assert np.isnan(TimeGrid(0, 1).time_of_day(np.arange(3))).all()


@pytest.mark.parametrize(("freq", "count"), [("15min", 96), ("h", 24), ("7min", 0), ("D", 0), ("ME", 0)])
def test_rows_per_day(freq, count):
    assert rows_per_day(pd.tseries.frequencies.to_offset(freq)) == count
