import numpy as np
import pandas as pd
import pytest

from sktime_wind.market import to_step


def series(values, freq="10min", start="2024-01-01", tz=None):
    return pd.Series(values, pd.date_range(start, periods=len(values), freq=freq, tz=tz), float, "power")


@pytest.mark.parametrize("step", ["5min", "15min", "30min", "h", "4h", "1D"])
def test_periods_are_the_means_of_their_minutes(step):
    y = series(np.random.default_rng(0).uniform(0, 99, 288))
    minutes = series(y.to_numpy().repeat(10), "min")
    pd.testing.assert_series_equal(to_step(y, step), minutes.resample(step).mean(), check_freq=False)


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
@pytest.mark.parametrize("step", ["15min", "1h", "2h", "4h", "1D"])
def test_energy_is_conserved_across_a_clock_change(day, hours, step):
    y = series(np.random.default_rng(0).uniform(0, 99, 6 * hours), start=day, tz="Europe/Paris")
    table = to_step(pd.DataFrame({"power": y, "meter": y / 6}), step, energies=["meter"])
    lengths = table.index.append(y.index[-1:] + y.index.freq).diff()[1:] / pd.Timedelta("1h")
    assert table["power"] @ lengths == pytest.approx(y.sum() / 6)
    assert table["meter"].sum() == pytest.approx(y.sum() / 6)
    assert step != "4h" or table.index.hour.tolist() == [0, 4, 8, 12, 16, 20]


def test_an_unfinished_period_is_never_given_and_a_given_one_never_changes():
    y = series(np.arange(12.0), start="2024-01-01 00:10")
    whole = to_step(y, "15min")
    assert whole.index[0].minute == 15
    for n_rows in range(1, 13):
        so_far = to_step(y[:n_rows], "15min", min_share=0)
        assert len(so_far) == (10 + 10 * n_rows) // 15 - 1
        np.testing.assert_allclose(so_far, whole[: len(so_far)])


def test_end_stamps_stay_end_stamps():
    result = to_step(series([30, 60, 90, 5], start="2024-01-01 00:10"), "15min", stamps="end")
    assert dict(zip(result.index.minute, result, strict=True)) == pytest.approx({15: 40, 30: 80})


def test_too_few_readings_leave_a_gap():
    y = series([1, np.nan, 3, np.nan, np.nan, 6, 7, 8, 9])
    np.testing.assert_allclose(to_step(y, "30min"), [2, np.nan, 8])
    np.testing.assert_allclose(to_step(y.dropna()[::-1], "30min", freq="10min"), [2, np.nan, 8])
    np.testing.assert_allclose(to_step(y, "30min", min_share=1), [np.nan, np.nan, 8])


def test_directions_are_averaged_as_angles():
    degrees = series([350, 10, 90, 270, 9999, 20], "30min")
    table = pd.DataFrame({"wind_direction": degrees, "heading": degrees})
    result = to_step(table, "1h", min_share=0.5)
    np.testing.assert_allclose(result["wind_direction"], [0, np.nan, 20])
    assert result["heading"].iloc[0] == 180
    assert to_step(table, "1h", directions=["heading"])["heading"].iloc[0] == 0


def test_each_sites_scenarios_are_converted_over_its_own_rows():
    times = pd.date_range("2024-01-01", periods=12, freq="15min", tz="Asia/Kolkata")
    index = pd.MultiIndex.from_product([["west", "east"], times], names=["site", "time"])
    paths = pd.DataFrame(np.random.default_rng(0).uniform(size=(24, 500)), index)[:-1]
    hourly = to_step(paths, "1h")
    assert hourly.groupby("site").size().to_dict() == {"east": 2, "west": 3}
    np.testing.assert_allclose(hourly.loc["west"], paths.loc["west"].resample("h").mean())
    assert hourly.columns.equals(paths.columns)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (series([1, 2]), {"step": "7min"}, "divide a day"),
        (series([1, 2]), {"step": 15}, "with a unit"),
        (series([1, 2]), {"step": "1ns"}, "more than"),
        (series([1, 2]), {"step": "1h", "energies": ["kwh"]}, "energies names 'kwh'"),
        (series([1, 2]).to_frame(0.9), {"step": "1h"}, "Convert scenarios"),
        (series([1, 2]).to_frame("u[t+1]"), {"step": "1h"}, "align_runs"),
        (series([1, 2]).astype(str), {"step": "1h"}, "not real numbers"),
        (pd.Series([1, 2]), {"step": "1h"}, "dates"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        to_step(data, **options)
