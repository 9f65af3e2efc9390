import numpy as np
import pandas as pd
import pytest
from tiny_models import tiny

from sktime_wind import ImpossibleReadingsWarning, MSTGCNForecaster
from sktime_wind.market import Prices, to_step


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
    with pytest.warns(ImpossibleReadingsWarning):
        result, named = to_step(table, "1h", min_share=0.5), to_step(table, "1h", directions=["heading"])
    np.testing.assert_allclose(result["wind_direction"], [0, np.nan, 20])
    assert result["heading"].iloc[0] == 180
    assert named["heading"].iloc[0] == 0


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


def logged(freq, days=2, start="2024-01-01", stamps="start", seed=0):
    """Whole days of random readings at one step."""
    step = pd.Timedelta(freq)
    values = np.random.default_rng(seed).uniform(10, 99, pd.Timedelta(days=days) // step)
    return series(values, freq, pd.Timestamp(start) + int(stamps == "end") * step, "Europe/Paris")


@pytest.mark.parametrize("stamps", ["start", "end"])
@pytest.mark.parametrize("step", ["5min", "15min", "1h", "1D"])
@pytest.mark.parametrize(
    "freqs", [("10min", "15min"), ("15min", "10min"), ("1h", "15min"), ("5min", "1h", "30min"), ("3h", "1h")]
)
def test_each_site_column_and_stretch_is_converted_by_its_own_step(freqs, step, stamps):
    def convert(y, **options):
        table = pd.DataFrame({"power": y, "meter": y, "direction": 3.6 * y})
        return to_step(table, step, stamps=stamps, energies=["meter"], **options)

    sites = {freq: logged(freq, stamps=stamps).where(lambda y: y.index.hour != 6) for freq in sorted(freqs)}
    alone = pd.concat({freq: convert(y, freq=freq) for freq, y in sites.items()})
    pd.testing.assert_frame_equal(convert(pd.concat(sites).dropna()), alone)
    wide = to_step(pd.DataFrame(sites), step, stamps=stamps)
    pd.testing.assert_frame_equal(wide, alone["power"].unstack(0), check_freq=False)
    parts = [logged(freq, 2, f"2024-01-0{1 + 2 * place}", stamps) for place, freq in enumerate(freqs)]
    parts = [part.mask(np.arange(len(part)) == 5) for part in parts]
    joined = pd.concat([convert(part, freq=part.index.freqstr) for part in parts])
    pd.testing.assert_frame_equal(convert(pd.concat(parts).dropna()), joined, check_freq=False)


@pytest.mark.parametrize("missing", [0.05, 0.3, 0.5, 0.8, 0.95])
def test_scattered_gaps_are_no_longer_step(missing):
    y = logged("10min", 300)
    y = y[np.random.default_rng(1).uniform(size=len(y)) > missing]
    pd.testing.assert_series_equal(to_step(y, "10min"), to_step(y, "10min", freq="10min"))


def test_a_gap_between_two_steps_stays_a_gap_and_freq_is_the_step_of_all_rows():
    y = pd.concat([logged("15min"), logged("1h", start="2024-01-04"), logged("15min", start="2024-01-07")])
    assert to_step(y, "1h").isna().groupby(lambda stamp: stamp.day).sum().tolist() == [
        0,
        0,
        24,
        0,
        0,
        24,
        0,
        0,
    ]
    assert to_step(y, "1h", freq="15min")["2024-01-04"].isna().all()


def test_a_period_that_one_column_has_not_finished_is_left_out():
    table = pd.DataFrame({"hourly": logged("1h"), "scada": logged("10min")})
    assert to_step(table[:"2024-01-02 10:30"], "1h").index[-1].hour == 9


def test_prices_that_change_their_step_settle_at_either():
    hourly, quarterly = logged("1h", 1, "2025-09-30"), logged("15min", 1, "2025-10-01")
    for step, expected in [
        ("15min", [*hourly.repeat(4), *quarterly]),
        ("1h", [*hourly, *quarterly.resample("h").mean()]),
    ]:
        price = to_step(pd.concat([hourly, quarterly]), step)
        np.testing.assert_allclose(Prices(price, 0, 200).settled(price.index).surplus, expected)


@pytest.mark.parametrize("n_rows", [6, 288])
@pytest.mark.parametrize(
    ("name", "junk"),
    [("power", 9999), (None, -9999), (None, 65535), ("price", -999), (None, 1e20), ("wind_speed", 300)],
)
def test_a_reading_that_cannot_be_true_is_a_gap_before_the_averaging(name, junk, n_rows):
    y = logged("10min")[:n_rows].rename(name) / 5
    is_junk = np.arange(n_rows) == 2
    with pytest.warns(ImpossibleReadingsWarning, match="1 reading") as caught:
        result = to_step(y.mask(is_junk, junk), "1h")
    assert len(caught) == 1
    pd.testing.assert_series_equal(result, to_step(y.mask(is_junk), "1h"))


@pytest.mark.parametrize(("size", "junk"), [(8200, 9999), (600, 999), (2000, 2e5)])
def test_power_is_held_to_what_the_site_has_reached(size, junk):
    y = logged("10min") * size / 99
    with pytest.warns(ImpossibleReadingsWarning):
        assert to_step(y.mask(np.arange(len(y)) == 2, junk), "10min").isna().sum() == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "values"),
    [
        (None, [*logged("10min"), 15_000, -500, 60]),
        ("power_price", [*logged("10min"), 4000, 700, 999, -70, -99, 30]),
        ("pressure", [999] * 6),
        ("pressure", [1001, 1000, 999, 999, 998]),
        ("power", [999] * 6),
        ("power", [400, 999, 999, 999]),
        ("power", [*20 * logged("10min"), *[999] * 30]),
        ("power", [*logged("10min") / 1000, 40]),
        ("power", [*logged("10min") / 1000, 40, 55, 50, 70]),
    ],
)
def test_what_a_true_event_explains_is_kept(name, values):
    np.testing.assert_allclose(to_step(series(values).rename(name), "10min"), values)


@pytest.mark.filterwarnings("error")
def test_scenarios_may_leap_to_a_setpoint():
    paths = pd.DataFrame(np.random.default_rng(0).uniform(0, 2000, (4, 500)), series([0] * 4, "15min").index)
    np.testing.assert_allclose(to_step(paths.clip(upper=999), "1h").iloc[0], paths.clip(upper=999).mean())


def test_blocks_are_counted_from_the_start_of_the_markets_day():
    y = series(np.arange(72), "h", "2024-03-29", "Europe/London")
    blocks = to_step(y, "4h", day_start="23:00")
    assert set(blocks.index.hour) == {23, 3, 7, 11, 15, 19}
    assert blocks["2024-03-30 23:00"] == y["2024-03-30 23:00":"2024-03-31 02:00"].mean() == 48
    assert to_step(y, "1D", day_start="04:00").iloc[0] == y[4:28].mean()


@pytest.mark.parametrize("method", ["predict_quantiles", "predict_interval", "predict_var"])
def test_no_measure_of_spread_is_averaged(method):
    model = tiny(MSTGCNForecaster).fit(series(np.random.default_rng(0).uniform(0, 99, 288)), fh=range(1, 13))
    with pytest.raises(ValueError, match="Convert scenarios"):
        to_step(getattr(model, method)(), "h")
