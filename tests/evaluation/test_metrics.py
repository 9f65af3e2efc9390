import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.forecasting.naive import NaiveForecaster
from sktime.split import ExpandingWindowSplitter
from sktime.utils.estimator_checks import check_estimator

from sktime_wind import NielsenForecaster
from sktime_wind.evaluation import metrics

actual = pd.Series([0.0, 40, 40, 80, 30], range(2, 7))
forecast = pd.Series([10.0, 30, 70, 70, 100], range(2, 7))  # errors: 10, -10, 30, -10, 70
history = pd.Series([40.0, 20.0])

BY_HAND = [
    (metrics.R2Score(), 1 - 6100 / 3280),
    (metrics.NormalizedMAE(100), 0.26),
    (metrics.NormalizedRMSE(100), 0.122**0.5),
    (metrics.NormalizedBias(100), 0.18),
    (metrics.GridAccuracy(100), 1 - 0.122**0.5),
    (metrics.ImbalanceCost(50, 40, 80), (30 * 110 + 10 * 20) / 5),
    (metrics.QualificationRate(100), 3 / 5),
    (metrics.QualificationRate(100, threshold=0.1), 0),
    (metrics.SkillScore(), 1 - 6100 / 4900),
    (metrics.SkillScore(NaiveForecaster("mean")), 1 - 6100 / 3600),
    (metrics.RampHitRate(100, window=1), 1 / 3),  # one met, one missed, one the wrong way
    (metrics.RampFalseAlarmRate(100, window=1), 1),
]


@pytest.mark.parametrize(("metric", "expected"), BY_HAND, ids=lambda value: getattr(value, "name", ""))
def test_gives_the_value_worked_by_hand_and_skips_unobserved_rows(metric, expected):
    assert metric(actual, forecast, y_train=history) == pytest.approx(expected)
    longer = [each.reindex(range(2, 8), fill_value=last) for each, last in ((actual, np.nan), (forecast, 0))]
    assert metric(*longer, y_train=history) == pytest.approx(expected)
    assert np.isnan(metric(actual, forecast.mask(forecast == 30), y_train=history))


@pytest.mark.parametrize("name", metrics.__all__)
def test_passes_check_estimator(name):
    np.random.seed(0)  # noqa: NPY002  # sktime's checks draw their data from the global generator
    # That check wants a panel to score as its sites laid end to end, where each join would be a ramp.
    wrong_for_ramps = "test_uniform_average_time" if name.startswith("Ramp") else None
    outcomes = check_estimator(
        getattr(metrics, name), raise_exceptions=True, tests_to_exclude=wrong_for_ramps, verbose=False
    )
    assert set(outcomes.values()) == {"PASSED"}


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (metrics.NormalizedMAE(100), [0.1, 0.1, 0.3, 0.1, 0.7]),
        (metrics.NormalizedRMSE(100), [0.1, 0.1, 0.3, 0.1, 0.7]),
        (metrics.NormalizedBias(100), [0.1, -0.1, 0.3, -0.1, 0.7]),
        (metrics.GridAccuracy(100), [0.9, 0.9, 0.7, 0.9, 0.3]),
        (metrics.QualificationRate(100), [1, 1, 0, 1, 0]),
        (metrics.R2Score(), 1 - np.array([100, 100, 900, 100, 4900]) / 656),
        (metrics.SkillScore(), 1 - np.array([100, 100, 900, 100, 4900]) / 980),
        (metrics.RampHitRate(100, window=1), [np.nan, 1, np.nan, 0, 0]),
        (metrics.RampFalseAlarmRate(100, window=1), [np.nan, np.nan, 1, np.nan, np.nan]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_by_index_gives_each_rows_own_score(metric, expected):
    scores = metric.clone().set_params(by_index=True)(actual, forecast, y_train=history)
    pd.testing.assert_series_equal(scores, pd.Series(expected, actual.index, float), check_names=False)


@pytest.mark.parametrize("multilevel", ["uniform_average", "uniform_average_time"])
def test_the_join_of_two_sites_is_no_ramp(multilevel):
    panels = [pd.concat({"a": each, "b": each + 500}).to_frame() for each in (actual, forecast)]
    assert metrics.RampHitRate(100, window=1, multilevel=multilevel)(*panels) == pytest.approx(1 / 3)


def test_r2_by_index_leaves_a_missing_forecasts_row_out_of_the_variance():
    by_row = metrics.R2Score(by_index=True)
    scores = by_row(actual, forecast.mask(forecast == 100))
    pd.testing.assert_series_equal(scores.dropna(), by_row(actual[:-1], forecast[:-1]))


def test_r2_of_constant_power_is_undefined():
    assert np.isnan(metrics.R2Score()(actual * 0 + 0.1, forecast))


@pytest.mark.parametrize("multilevel", ["uniform_average", "uniform_average_time"])
def test_each_site_of_a_panel_has_its_own_persistence(multilevel):
    panels = [pd.concat({"a": each, "b": each + 500}).to_frame() for each in (actual, forecast, history)]
    skill = metrics.SkillScore(multilevel=multilevel)(panels[0], panels[1], y_train=panels[2])
    assert skill == pytest.approx(1 - 6100 / 4900)


trend = pd.Series(np.arange(40.0) * 2, pd.date_range("2024", periods=40, freq="h"))
folds = ExpandingWindowSplitter(fh=[1, 2, 3], initial_window=30, step_length=6)


def test_all_score_in_evaluate():
    scoring = list({metric.name: metric for metric, _ in BY_HAND}.values())
    table = evaluate(NaiveForecaster(), folds, trend, scoring=scoring, error_score="raise")
    assert table["test_NormalizedBias"].tolist() == pytest.approx([-0.04, -0.04])
    assert table["test_RampFalseAlarmRate"].tolist() == [0, 0]


@pytest.mark.parametrize(
    "metric",
    [
        metrics.R2Score(),
        metrics.NormalizedMAE(100),
        metrics.NormalizedRMSE(100),
        metrics.NormalizedBias(100, absolute=True),
        metrics.GridAccuracy(100),
        metrics.QualificationRate(100),
        metrics.SkillScore(NielsenForecaster()),
        metrics.RampHitRate(100, threshold=0.01, window=1),
    ],
    ids=lambda metric: metric.name,
)
def test_a_search_picks_the_better_forecast(metric):
    assert search(metric).fit(trend).best_params_ == {"strategy": "drift"}


def test_a_search_refuses_to_minimise_signed_bias():
    with pytest.raises(ValueError, match="absolute=True"):
        search(metrics.NormalizedBias(100)).fit(trend)


def search(metric):
    grid = {"strategy": ["mean", "drift"]}
    return ForecastingGridSearchCV(
        NaiveForecaster(), folds, grid, scoring=metric, backend=None, error_score="raise"
    )


def test_a_bad_capacity_fails_before_any_fit():
    with pytest.raises(ValueError, match="capacity must be above 0"):
        metrics.NormalizedMAE(0)
