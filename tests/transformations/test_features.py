import numpy as np
import pandas as pd
import pytest
from sktime.utils import check_estimator

from sktime_wind import WindFeatures, make_wind_farm


def added(columns, **parameters):
    X = pd.DataFrame(columns)
    return WindFeatures(**parameters).fit_transform(X).drop(columns=X.columns)


def test_passes_the_checks_of_sktime():
    assert check_estimator(WindFeatures, raise_exceptions=True, verbose=False)


def test_direction_is_where_the_wind_comes_from():
    new = added({"U10": [0, -2, 0, 3.0], "V10": [-1, 0, 5, 0.0]})
    assert new["speed10"].tolist() == [1, 2, 5, 3]
    assert new["direction10"].tolist() == [0, 90, 180, 270]
    np.testing.assert_allclose(new["direction10_sin"], [0, 1, 0, -1], atol=1e-12)


def test_359_degrees_lies_next_to_1():
    X = pd.DataFrame({"wd": [359, 1, 180]})
    points = WindFeatures(drop_directions=True).fit_transform(X)
    assert list(points.columns) == ["wd_sin", "wd_cos"]
    np.testing.assert_allclose(np.linalg.norm(points.diff()[1:], axis=1), [0.0349, 2], atol=1e-4)


def test_shear_is_the_power_law_exponent_and_finite_in_a_calm():
    new = added({"speed_10m": [5, 0, np.nan], "speed_50m": 1, "speed_100m": [5 * 10**0.14, 0, 3]})
    np.testing.assert_allclose(new["shear(speed_100m/speed_10m)"], [0.14, 0, np.nan])


@pytest.mark.parametrize(("pressure", "temperature"), [(1013.25, 15), (101325, 288.15), (101.325, 59)])
def test_the_standard_atmosphere_has_its_density_in_any_unit(pressure, temperature):
    new = added({"pressure": [pressure], "temperature": [temperature]})
    assert new["air_density(pressure/temperature)"][0] == pytest.approx(1.225, abs=1e-4)


def test_units_are_learned_up_to_the_end_of_y():
    X = pd.DataFrame({"pressure": 1013.25, "temperature": [15, 15, 300, 300, 300]})
    assert WindFeatures().fit_transform(X, pd.Series([0.0, 1])).iloc[0, -1] == pytest.approx(1.225, abs=1e-4)


def test_sources_are_never_mixed_unasked_and_both_are_named_when_asked():
    X = {"nwp_u": [1], "v": [1], "nwp_temperature": [9], "pressure": [990]}
    assert added({**X, "mast_speed_10m": [3], "nwp_speed_100m": [5]}).columns.empty
    new = added(X, components=[("nwp_u", "v")], density=("pressure", "nwp_temperature"))
    assert all("nwp_u/v" in name or "pressure/nwp_temperature" in name for name in new.columns)
    assert len(new.columns) == 5


def test_named_columns_need_no_telling_names():
    new = added({"a": [4.0], "b": [8.0], "c": [90.0]}, heights={"a": 20, "b": 80}, directions=["c"])
    assert new.iloc[0].to_dict() == pytest.approx({"c_sin": 1, "c_cos": 0, "shear(b/a)": 0.5})


def test_run_columns_give_run_columns_lead_by_lead():
    new = added({"u[t+0]": [3], "v[t+0]": [4], "u[t+1]": [5], "v[t+1]": [12], "u[t+2]": [1], "v": [1]})
    assert new.filter(like="speed").iloc[0].to_dict() == {"speed[t+0]": 5, "speed[t+1]": 13}
    assert "direction_cos[t+1]" in new.columns


def test_a_column_of_the_same_name_is_never_overwritten():
    X = pd.DataFrame({"u": [3.0], "v": [4.0], "speed": [9.0]})
    once = WindFeatures().fit_transform(X)
    assert once["speed"][0] == 9
    pd.testing.assert_frame_equal(WindFeatures().fit_transform(once), once)


def test_forecast_columns_alone_give_their_own_features():
    _, X = make_wind_farm(n_rows=50)
    features = WindFeatures().fit(X)
    ahead = features.transform(X[40:][["nwp_speed", "nwp_direction"]])
    pd.testing.assert_frame_equal(ahead, features.transform(X)[40:].filter(like="nwp"))


def test_renamed_text_and_infinite_columns_are_named():
    features = WindFeatures().fit(pd.DataFrame({"wd": [1.0]}))
    for columns in {"bearing": [1.0]}, {"wd": ["NW"]}, {"wd": [np.inf]}:
        with pytest.raises((TypeError, ValueError), match="'wd'"):
            features.transform(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("components", ("a", "b")),
        ("components", [("a", "z")]),
        ("directions", 5),
        ("directions", ["z"]),
        ("heights", {"a": 10, "b": 10}),
        ("heights", {"a": 0, "b": 10}),
        ("heights", ["a", "b"]),
        ("density", ("a", "b")),
        ("density", "a"),
        ("drop_directions", "yes"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        added({"a": [5.0], "b": [6.0]}, **{name: value})
