import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sktime_wind import make_wind_farm


@pytest.fixture(scope="module")
def years():
    return make_wind_farm(n_rows=4 * 8760, freq="h")


def test_a_seed_fixes_the_farm_and_a_longer_series_extends_it():
    y, X = make_wind_farm(n_rows=5000, random_state=3)
    y_short, X_short = make_wind_farm(n_rows=2000, random_state=3)
    pd.testing.assert_series_equal(y[:2000], y_short)
    pd.testing.assert_frame_equal(X[:2000], X_short)
    assert not y_short.equals(make_wind_farm(n_rows=2000, random_state=4)[0])


def test_wind_is_weibull_persistent_and_strongest_in_the_afternoon(years):
    speed = years[1]["mast_speed"]
    shape, _, scale = stats.weibull_min.fit(speed[::10], floc=0)
    assert 1.9 < shape < 2.3
    assert 8 < scale < 9
    assert speed.autocorr(1) > 0.9 > 0.3 > speed.autocorr(72)
    assert 13 <= speed.groupby(speed.index.hour).mean().idxmax() <= 17


def test_power_follows_a_curve_with_cut_in_cut_out_and_outages(years):
    y, speed = years[0], years[1]["mast_speed"]
    assert y.attrs["capacity"] == y.max() == 99
    assert (y[speed < 2.4] == 0).all()
    assert y[speed.between(16, 20)].median() == 99
    assert y[speed > 26].median() == 0
    assert 0 < (y[speed.between(8, 20)] == 0).mean() < 0.02


def test_the_weather_forecast_is_useful_and_wrong(years):
    error = years[1]["nwp_speed"] - years[1]["mast_speed"]
    assert 1.4 < np.sqrt((error**2).mean()) < 2.0
    assert error.autocorr(1) > 0.5


def test_capacity_only_scales_power():
    np.testing.assert_allclose(make_wind_farm(300, capacity=99_000)[0], 1000 * make_wind_farm(300)[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_rows", 0),
        ("n_rows", 1e3),
        ("n_rows", 10**12),
        ("freq", "MS"),
        ("freq", "-1h"),
        ("freq", None),
        ("capacity", 0),
        ("n_sites", 0),
        ("n_sites", 10**9),
        ("random_state", "a"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        make_wind_farm(**{name: value})


def test_a_fleet_is_a_panel_of_sites_with_their_own_size_and_place():
    y, X = make_wind_farm(2000, n_sites=12)
    assert y.index.names == ["site", "time"]
    assert y.index.is_monotonic_increasing
    assert y.index.equals(X.index)
    assert list(y.columns) == ["power"]
    assert list(X.columns) == list(make_wind_farm(5)[1].columns)
    capacity = pd.Series(y.attrs["capacity"])
    assert capacity.max() == 99 > 3 * capacity.min()
    assert y["power"].groupby("site").max().div(capacity).between(0.9, 1).all()
    assert list(y.attrs["coordinates"]) == list(capacity.index)
    assert len(set(y.attrs["coordinates"].values())) == 12


def test_a_seed_fixes_the_fleet_and_a_longer_one_extends_it():
    long, short = (make_wind_farm(n_rows, n_sites=3, random_state=3) for n_rows in (900, 400))
    for whole, part in zip(long, short, strict=True):
        pd.testing.assert_frame_equal(whole.groupby("site").head(400), part)


@pytest.mark.parametrize(("freq", "rows_per_hour"), [("15min", 4), ("h", 1)])
def test_upwind_sites_foretell_downwind_ones_and_not_the_reverse(freq, rows_per_hour):
    y, _ = make_wind_farm(6000, freq, n_sites=3)
    change = y["power"].unstack("site").diff(rows_per_hour)
    lags = range(rows_per_hour, 4 * rows_per_hour)
    assert max(change["site_1"].corr(change["site_0"].shift(lag)) for lag in lags) > 0.5
    assert max(change["site_0"].corr(change["site_1"].shift(lag)) for lag in lags) < 0.1
    assert y.attrs["coordinates"]["site_0"][1] < y.attrs["coordinates"]["site_2"][1]
