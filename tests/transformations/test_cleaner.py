import pickle

import numpy as np
import pandas as pd
import pytest
from sktime.utils import check_estimator

from sktime_wind import ScadaCleaner, make_wind_farm


@pytest.fixture
def farm():
    return make_wind_farm(n_rows=3000, freq="h", random_state=1)


def removed(cleaner, X, y=None):
    """The report as a set of (row number, column, reason)."""
    report = cleaner.report(X, y)
    return set(zip(X.index.get_indexer(report.index), report["column"], report["reason"], strict=True))


def spoil(X, rows, column, value):
    X.loc[X.index[rows], column] = value


def test_passes_the_checks_of_sktime():
    assert check_estimator(ScadaCleaner, raise_exceptions=True, verbose=False)


def test_faults_become_nan_with_their_reasons_and_nothing_else_changes(farm):
    X = farm[1]
    faults = {
        (5, "temperature", "sentinel"): -99,
        (6, "mast_direction", "sentinel"): -99,
        (7, "pressure", "sentinel"): 9999,
        (8, "mast_speed", "range"): -3,
        (9, "mast_direction", "range"): 400,
        (10, "pressure", "range"): 0,
        (11, "temperature", "range"): -272.73,
        (12, "nwp_speed", "range"): np.inf,
    }
    for (row, column, _), value in faults.items():
        spoil(X, row, column, value)
    spoil(X, slice(100, 108), "mast_speed", 7.5)
    spoil(X, 20, "pressure", 999)
    given = X.copy()
    cleaner = ScadaCleaner().fit(X)
    assert removed(cleaner, X) == {*faults, *((row, "mast_speed", "stuck") for row in (105, 106, 107))}
    cleaned = cleaner.transform(X)
    assert cleaned.isna().sum().sum() == cleaner.report_.sum().sum() == 11
    pd.testing.assert_frame_equal(cleaned.fillna(X), given)
    pd.testing.assert_frame_equal(X, given)


def test_calm_spells_rated_power_and_storms_stay(farm):
    data = farm[1].assign(power=farm[0])
    cleaner = ScadaCleaner(capacity=99, whisker=1.5).fit(data[:2000])
    later = data[2000:2150][["power", "mast_speed", "mast_direction"]].copy()
    later.iloc[:50] = [-0.3, 0.4, 120.0]
    later.iloc[50:100, :2] = np.column_stack([np.full(50, 99), np.linspace(13, 24, 50)])
    later.iloc[100:, :2] = np.column_stack([np.zeros(50), np.linspace(25, 45, 50)])
    pd.testing.assert_frame_equal(cleaner.transform(later), later)


def test_rated_power_stays_after_training_on_light_winds(farm):
    data = farm[1][["mast_speed"]].assign(power=farm[0])
    cleaner = ScadaCleaner().fit(data[data["mast_speed"] < 7])
    assert cleaner.transform(data)[data["power"] > 90].notna().all().all()


def test_a_coarse_sensor_a_setting_and_an_upsampled_column_may_repeat_themselves(farm):
    X = farm[1][["pressure"]].round().assign(price=np.repeat(np.arange(250.0) % 7, 12))
    X["available"] = np.repeat([99, 60, 30], 1000)
    assert ScadaCleaner().fit(X).report(X).empty


def test_units_are_told_from_the_training_rows(farm):
    X = farm[1].eval("temperature = temperature + 273.15\n pressure = 100 * pressure")
    X["mast_speed"] *= 3.6
    spoil(X, 5, "mast_speed", 140)
    spoil(X, 6, "temperature", 0)
    assert removed(ScadaCleaner().fit(X), X) == {(6, "temperature", "range")}


def test_own_sentinels_ranges_and_capacity_apply(farm):
    X = farm[1].assign(power=farm[0])
    for row, (column, value) in enumerate([("pressure", 999), ("temperature", 45), ("power", 120)]):
        spoil(X, row, column, value)
    cleaner = ScadaCleaner(99, None, [999], {"temperature": (-30, 40)}, stuck_after=None).fit(X)
    expected = {(0, "pressure", "sentinel"), (1, "temperature", "range"), (2, "power", "range")}
    assert removed(cleaner, X) == expected


def test_the_box_plot_rule_uses_tukeys_fences():
    X = pd.DataFrame({"temperature": [1.0, 2, 3, 4, 5], "speed": [1.0, 2, 3, 4, 5]})
    later = pd.DataFrame({"temperature": [-1.1, -1, 7, 7.1], "speed": 30.0}, range(5, 9))
    cleaner = ScadaCleaner(whisker=1.5).fit(X)
    assert removed(cleaner, later) == {(0, "temperature", "box_plot"), (3, "temperature", "box_plot")}


def test_power_off_the_curve_goes_unless_the_anemometer_is_at_fault(farm):
    y, X = farm
    cleaner = ScadaCleaner().fit(y[:2000], X)
    later = pd.Series([0, 80, 80, 80, 80, 60.0], y.index[2000:2006], name="power")
    weather = pd.DataFrame({"mast_speed": [12, 3, -99, 0, np.nan, 10]}, later.index)
    assert cleaner.speed_ == "mast_speed"
    assert removed(cleaner, later, weather) == {(0, "power", "power_curve"), (1, "power", "power_curve")}
    pd.testing.assert_series_equal(cleaner.transform(later), later)


@pytest.mark.parametrize("fill", [None, "forward", "linear"])
def test_rows_past_the_end_of_y_change_nothing_before_it(farm, fill):
    y, X = farm
    spoil(X, slice(1998, 2000), "temperature", np.nan)
    changed = X.copy()
    changed.iloc[2000:] = 3 * X.iloc[2000:].round()
    first, second = (ScadaCleaner(whisker=1.5, fill=fill).fit(data, y[:2000]) for data in (X, changed))
    assert first.limits_ == second.limits_
    pd.testing.assert_frame_equal(first.transform(X)[:2000], second.transform(changed)[:2000])


@pytest.mark.parametrize("size", [1, 7])
def test_chunks_through_update_equal_the_whole_and_memory_stays_flat(farm, size):
    X = farm[1].tz_localize("UTC").drop(farm[1].index[2030:2033].tz_localize("UTC"))
    spoil(X, slice(1997, 2015), "mast_speed", 7.5)
    cleaner = ScadaCleaner(fill="forward").fit(X[:2000])
    whole = cleaner.transform(X[:2042])
    assert whole["mast_speed"].isna().sum() == 18 - 5 - 4
    chunks, sizes = [], []
    for start in range(2000, 2042, size):
        chunk = X[start : start + size]
        chunks.append(cleaner.update(chunk, update_params=False).transform(chunk))
        sizes.append(len(pickle.dumps(cleaner)))
    pd.testing.assert_frame_equal(pd.concat(chunks), whole[2000:])
    assert sizes[-1] <= sizes[1] + 50


def test_filling_is_limited_circular_and_spares_power_and_runs():
    gap = [350, np.nan, 30, np.nan, np.nan, np.nan, 50]
    X = pd.DataFrame({"direction": gap, "power": gap, "direction[t+1]": gap})
    for fill, expected in [
        ("forward", [350, 350, 30, 30, 30, np.nan, 50]),
        ("linear", [350, 10, 30, np.nan, np.nan, np.nan, 50]),
    ]:
        filled = ScadaCleaner(fill=fill, fill_limit=2).fit_transform(X)
        pd.testing.assert_frame_equal(filled, X.assign(direction=expected))


def test_absent_stamps_count_towards_the_fill_limit():
    X = pd.DataFrame({"speed": [3, 4, 5, np.nan]}, [0, 1, 2, 50])
    assert np.isnan(ScadaCleaner(fill="forward").fit_transform(X).iloc[-1, 0])


def test_forecasts_are_never_stuck_and_columns_may_be_absent(farm):
    X = farm[1].assign(**{"speed[t+1]": farm[1]["nwp_speed"]})
    ahead = pd.DataFrame({"nwp_speed": 9.0, "speed[t+1]": 9.0}, X.index[2000:2024])
    pd.testing.assert_frame_equal(ScadaCleaner().fit(X[:2000]).transform(ahead), ahead)


def test_a_panel_is_cleaned_and_reported_by_turbine(farm):
    X = pd.concat({"a": farm[1][:200], "b": farm[1][:200]}, names=["turbine", "time"])
    spoil(X, 205, "temperature", -99)
    cleaner = ScadaCleaner().fit(X)
    assert removed(cleaner, X) == {(205, "temperature", "sentinel")}
    assert cleaner.transform(X).isna().sum().sum() == 1


def test_the_sources_after_a_fit_on_a_panel_are_those_of_any_site(farm):
    data = farm[1].assign(power=farm[0])[:400]
    X = pd.concat({"a": data.assign(mast_speed=np.nan), "b": data}, names=["turbine", "time"])
    cleaner = ScadaCleaner().fit(X)
    assert cleaner.sources("power") == ["power", "mast_speed"]
    assert cleaner.sources("temperature") == ["temperature"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("capacity", -1),
        ("capacity", 99),
        ("speed", "hub"),
        ("speed", "mast_speed"),
        ("speed", ["mast_speed"]),
        ("sentinels", -99),
        ("ranges", {"hub": (0, 1)}),
        ("ranges", {"pressure": (2, 1)}),
        ("stuck_after", 1),
        ("whisker", "wide"),
        ("fill", "backward"),
        ("fill_limit", 0),
    ],
)
def test_a_parameter_that_cannot_apply_is_named(farm, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        ScadaCleaner(**{name: value}).fit(farm[1][:200])


def test_filled_power_a_new_column_and_a_repeated_stamp_are_refused(farm):
    y, X = farm
    with pytest.raises(ValueError, match="training target"):
        ScadaCleaner(fill="forward").fit(y.rename(None))
    cleaner = ScadaCleaner().fit(X[:200])
    with pytest.raises(ValueError, match="'hub'"):
        cleaner.transform(X.rename(columns={"mast_speed": "hub"}))
    with pytest.raises(ValueError, match="more than once"):
        cleaner.update(X.iloc[[200, 200]])


def test_state_grid_loses_its_frozen_mast_and_keeps_its_extremes(data_dir):
    data = pd.read_csv(data_dir / "stategrid/site1_first_20000.csv", index_col=1, parse_dates=True).iloc[
        :, 1:
    ]
    cleaner = ScadaCleaner(capacity=99).fit(data)
    gone, speed = cleaner.transform(data).isna(), data[cleaner.speed_]
    # Five freezes of 12, 13, 18, 19 and 22 rows, each of which keeps its first five.
    assert gone["Atmosphere (hpa)"].sum() == 84 - 25
    assert 0 < gone["Power (MW)"].mean() < 0.005
    assert not gone[speed > 20].any().any()
    assert not gone[speed < 1.5].filter(regex="m/s|MW").any().any()


def test_sdwpf_loses_its_broken_thermometers_and_keeps_idle_and_rated_power(data_dir):
    data = pd.read_csv(data_dir / "exports/sdwpf_two_days.csv").drop(columns=["TurbID", "Day", "Tmstamp"])
    gone = ScadaCleaner().fit_transform(data).isna() & data.notna()
    assert gone["Etmp"][data["Etmp"].abs() > 200].all()
    assert not gone["Patv"][(data["Wspd"] < 3) & (data["Patv"] <= 0) | (data["Patv"] > 1500)].any()
    assert not gone[["Wspd", "Wdir", "Ndir"]].any().any()


def test_an_empty_chunk_passes_through(farm):
    cleaner, empty = ScadaCleaner(fill="linear").fit(farm[1]), farm[1][:0]
    assert cleaner.update(empty).transform(empty).shape == (0, 6)
    assert cleaner.report(empty).empty
