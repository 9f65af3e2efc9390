import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss, r2_score
from sktime.forecasting.naive import NaiveForecaster
from sktime.performance_metrics.forecasting import mean_absolute_error, mean_squared_error

from sktime_wind import NielsenForecaster, backtest
from sktime_wind.evaluation import BacktestResult

y = pd.Series([0.0, 10, 50, np.nan, 20, 20], pd.date_range("2024-02-27", periods=6, freq="D"))
mean = np.array([[20.0, 20], [40, 99], [99, 30], [30, 60]])  # errors: 10, -30 | -10, gap | gap, 10 | 10, 40
quantiles = np.stack([mean - 10, mean + 20], axis=-1)


def result(capacity=100.0, series=y):
    cutoffs, leads = np.arange(4), np.array([1, 2])
    return BacktestResult.from_arrays(series, cutoffs, leads, mean, quantiles, [0.1, 0.9], capacity=capacity)


def test_overall_scores_pool_every_observed_target():
    actual, forecast = np.array([10, 50, 50, 20, 20, 20]), np.array([20, 20, 40, 30, 30, 60])
    mse = mean_squared_error(actual, forecast)
    losses = [mean_pinball_loss(actual, forecast + shift, alpha=a) for shift, a in ((-10, 0.1), (20, 0.9))]
    assert result().scores().loc["overall"].to_dict() == pytest.approx(
        {
            "n": 6,
            "mse": mse,
            "rmse": mse**0.5,
            "mae": mean_absolute_error(actual, forecast),
            "bias": 5,
            "r2": r2_score(actual, forecast),
            "skill": 1 - 2900 / (100 + 2500 + 1600 + 3 * 900),
            "nmae": 110 / 600,
            "nrmse": mse**0.5 / 100,
            "nbias": 0.05,
            "accuracy": 1 - mse**0.5 / 100,
            "qualification_rate": 4 / 6,
            "pinball": np.mean(losses),
            "coverage": 4 / 6,
        }
    )


@pytest.mark.parametrize(
    ("by", "labels", "mse"),
    [
        ("lead", ["1", "2"], [100, 2600 / 3]),
        ("season", ["DJF", "MAM"], [1100 / 3, 600]),
        ("month", ["2024-02", "2024-03"], [1100 / 3, 600]),
    ],
)
@pytest.mark.parametrize("series", [y, y.to_period(), y.tz_localize("Asia/Shanghai")])
def test_a_forecast_is_grouped_by_its_target(series, by, labels, mse):
    table = result(series=series).scores(by)
    assert list(map(str, table.index)) == labels
    assert table.mse.tolist() == pytest.approx(mse)


def test_a_group_with_no_observed_target_keeps_its_row():
    table = result().select([y.index[1]]).scores("lead")
    assert table["n"].tolist() == [1, 0]
    assert table.loc[2].drop("n").isna().all()


def test_r2_of_constant_actuals_is_undefined():
    assert result(series=y * 0 + 0.1).scores("lead")["r2"].isna().all()


def test_capacity_may_vary_or_be_unknown():
    assert "nmae" not in result(None).scores()
    varying = pd.Series([100.0, 100, 100, 100, 50, 50], y.index)
    assert result(varying).scores().nmae.item() == pytest.approx((0.5 + 1.2) / 6)


def test_capacity_comes_from_the_argument_before_the_series():
    rated = y.copy()
    rated.attrs["capacity"] = 80
    assert backtest(NaiveForecaster(), rated, fh=1).capacity == 80
    assert backtest(NielsenForecaster(), rated, fh=1, capacity=60).capacity == 60


def test_ramps_are_counted_within_each_forecast():
    assert result().ramp_scores(window=1).to_dict() == {"n_ramps": 1, "hit_rate": 0, "false_alarm_rate": 1}


def test_select_keeps_the_frames_in_step():
    part = result().select(slice("2024-02-29", None), [2])
    assert part.errors[2].tolist() == [10, 40]
    assert part.quantiles[0.9][2].tolist() == [50, 80]
    assert part.scores().coverage.item() == 0.5


def test_a_diverged_forecast_is_not_dropped_as_if_skipped():
    with pytest.raises(ValueError, match="infinite"):
        BacktestResult.from_arrays(y, np.arange(4), np.array([1, 2]), mean * np.inf, None, None)


def test_seasons_need_dates():
    with pytest.raises(ValueError, match="need dates"):
        result(series=y.reset_index(drop=True)).scores("season")
