import numpy as np
import pandas as pd
import pytest
from sktime.utils import check_estimator

from sktime_wind import CorrelationSelector, make_wind_farm, mic


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["line", "bowl", "noise"]).assign(flat=1.0)
    return X, X["bowl"] ** 2 - X["line"]


def test_passes_the_checks_of_sktime():
    assert check_estimator(CorrelationSelector, raise_exceptions=True, verbose=False)


def test_scores_are_pearsons_or_mic_over_complete_pairs(data):
    X, y = data
    X.iloc[::7, 0], y.iloc[::11] = np.nan, np.nan
    scores = CorrelationSelector().fit(X, y).scores_
    assert scores.tolist() == pytest.approx([*X.iloc[:, :3].corrwith(y), 0])
    assert CorrelationSelector("mic", 0.5).fit(X, y).scores_["line"] == mic(X["line"], y)


def test_mic_finds_the_curve_that_pearson_misses_and_neither_takes_noise(data):
    assert CorrelationSelector(threshold=0.3).fit(*data).selected_ == ["line"]
    assert CorrelationSelector("mic").fit(*data).selected_ == ["line", "bowl"]


def test_persistent_but_unrelated_weather_is_seldom_chosen():
    y, X = make_wind_farm(n_rows=3000)
    others = {seed: make_wind_farm(n_rows=3000, random_state=seed)[1]["mast_speed"] for seed in range(1, 31)}
    selector = CorrelationSelector().fit(pd.DataFrame({**others, 0: X["mast_speed"]}), y)
    assert (selector.scores_.abs() > 0.1).sum() > 10
    assert 0 in selector.selected_
    assert len(selector.selected_) <= 6


def test_kept_columns_come_on_top_of_n_features(data):
    assert CorrelationSelector(n_features=1, keep=["flat"]).fit(*data).selected_ == ["line", "flat"]


def test_the_best_column_stays_when_none_meets_the_threshold(data):
    assert CorrelationSelector(threshold=1.0).fit(*data).selected_ == ["line"]


def test_rows_past_the_end_of_y_are_not_read(data):
    X, y = data
    changed = X.copy()
    changed.iloc[300:] = np.inf
    first, second = (CorrelationSelector().fit(frame, y[:300]).scores_ for frame in (X, changed))
    pd.testing.assert_series_equal(first, second)


def test_forecast_columns_stay_and_may_come_alone():
    y, X = make_wind_farm(n_rows=500)
    selector = CorrelationSelector(n_features=1).fit(X, y)
    assert selector.selected_ == ["mast_speed", "nwp_speed", "nwp_direction"]
    pd.testing.assert_frame_equal(selector.transform(X[["nwp_speed", "pressure"]]), X[["nwp_speed"]])
    with pytest.raises(ValueError, match=r"'mast_speed'.*'hub'"):
        selector.transform(X.rename(columns={"mast_speed": "hub"}))


def test_a_column_named_as_a_limit_stays(data):
    X, y = data
    assert "setpoint" in CorrelationSelector(n_features=1).fit(X.assign(setpoint=40.0), y).selected_


def test_a_run_variable_is_scored_at_its_valid_time_and_keeps_all_its_leads(data):
    X, y = data
    runs = pd.DataFrame({"a[t+0]": np.nan, "a[t+2]": y.shift(-2), "a[t+3]": X["noise"], "b[t+2]": y})
    selector = CorrelationSelector(threshold=0.5, keep=()).fit(runs.drop([5, 9]), y.drop([5, 9]))
    assert selector.scores_["a"] == pytest.approx(1)
    assert selector.selected_ == ["a[t+0]", "a[t+2]", "a[t+3]"]


def test_every_series_of_a_panel_keeps_the_same_columns(data):
    X, y = data
    X = pd.concat({"a": X, "b": X}, names=["site", "time"])
    y = pd.concat({"a": y[:400], "b": y[:300]}, names=["site", "time"]).to_frame("power")
    pd.testing.assert_frame_equal(CorrelationSelector(n_features=1).fit_transform(X, y), X[["line"]])


def test_a_refit_needs_y_and_some_rows_in_common(data):
    X, y = data
    selector = CorrelationSelector().fit(X, y)
    with pytest.raises(ValueError, match="requires `y`"):
        selector.fit(X)
    with pytest.raises(ValueError, match="share no stamp"):
        selector.fit(X[:100], y[100:])


@pytest.mark.parametrize(
    ("name", "value"), [("method", "spearman"), ("threshold", 2), ("n_features", 0), ("keep", ["hub"])]
)
def test_a_bad_parameter_is_named(data, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        CorrelationSelector(**{name: value}).fit(*data)
