import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import ForecastingPipeline
from sktime.transformations.compose import Id

from sktime_wind import MSTGCNForecaster, WeatherToPowerForecaster, backtest, make_wind_farm

y, X = make_wind_farm(n_rows=200)
X = X[["mast_speed", "nwp_speed"]]
tiny = {"max_steps": 3, "n_members": 1, "random_state": 0}


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (MSTGCNForecaster(window_length=8, known_future=("nwp_speed",), **tiny), X.columns),
        (WeatherToPowerForecaster(**tiny), ["nwp_speed"]),
    ],
)
def test_the_batches_of_a_network_equal_the_loop_over_its_pipeline(model, columns):
    gappy_y, gappy_X = y.drop(y.index[[30, 173]]), X[columns].drop(y.index[181])
    settings = {"fh": [1, 3], "start": y.index[160], "step": 7, "alpha": [0.1, 0.9]}
    batched = backtest(model, gappy_y, gappy_X, **settings)
    looped = backtest(ForecastingPipeline([Id(), model]), gappy_y, gappy_X, **settings)
    assert list(batched.skipped) == list(looped.skipped) == [y.index[180]]
    assert looped.n_fits == 1
    np.testing.assert_allclose(batched.forecasts, looped.forecasts, atol=1e-3)
    np.testing.assert_allclose(batched.quantiles, looped.quantiles, atol=1e-3)


def test_known_future_keeps_measurements_out_of_the_weather_model():
    model = WeatherToPowerForecaster(**tiny)
    named = backtest(model, y, X, fh=2, known_future=["nwp_speed"])
    pd.testing.assert_frame_equal(named.forecasts, backtest(model, y, X[["nwp_speed"]], fh=2).forecasts)
