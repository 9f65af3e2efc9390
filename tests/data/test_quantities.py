import pytest

from sktime_wind.data.quantities import quantity


@pytest.mark.parametrize(
    ("name", "kind", "height"),
    [
        ("Wind speed at height of 10 meters (m/s)", "speed", 10),
        ("Wind speed - at the height of wheel hub (˚)", "direction", None),
        ("Air temperature  (°C) ", "temperature", None),
        ("Atmosphere (hpa)", "pressure", None),
        ("total_cloud_cover_atmosphere", None, None),
        ("winddirection_100m", "direction", 100),
        ("WindSpeed85m", "speed", 85),
        ("U100", "u", 100),
        ("wind_speed_v[t+3]", "v", None),
        ("Ws2_avg", "speed", None),
        ("nacelle_direction", "yaw", None),
        ("Patv", "power", None),
        ("x_wind_10m", "u", 10),
        ("meps_y_wind_80m[t+1]", "v", 80),
        ("max_wind_speed", "speed", None),
        ("si10", "speed", 10),
        ("sp", "pressure", None),
        ("ifs_sp", "pressure", None),
        ("power_sp", "power", None),
        ("P_SP", None, None),
        ("t2m", "temperature", 2),
        ("wind_speed_10km", "speed", None),
        ("rotor_speed", None, None),
        ("Wa_std", None, None),
        ("direction_sin", None, None),
        ("reactive_power", None, None),
        ("direct_radiation", None, None),
        (0, None, None),
    ],
)
def test_a_name_tells_kind_and_height(name, kind, height):
    assert (quantity(name).kind, quantity(name).height) == (kind, height)


def test_forecasts_are_told_from_measurements():
    assert all(quantity(name).is_forecast for name in ["NWP_speed", "speedForecast", "u[t+0]"])
    assert not quantity("mast_speed").is_forecast
