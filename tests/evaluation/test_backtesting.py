import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.forecasting.compose import (
    DirectReductionForecaster,
    EnsembleForecaster,
    ForecastingPipeline,
    TransformedTargetForecaster,
    make_reduction,
)
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.forecasting.naive import NaiveForecaster
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import SingleWindowSplitter
from sktime.transformations.compose import Id
from sktime.transformations.difference import Differencer
from sktime.transformations.lag import Lag

from sktime_wind import NielsenForecaster, backtest
from sktime_wind.baselines import PersistenceBaseline


def random_walk(n=60, index=None):
    index = pd.date_range("2024-03-30", periods=n, freq="h") if index is None else index
    return pd.Series(100 + np.random.default_rng(0).normal(size=len(index)).cumsum(), index, name="power")


class NoUpdate(BaseForecaster):
    """Repeats the last value that `fit` saw."""

    _tags = {"requires-fh-in-fit": False, "y_inner_mtype": "pd.Series", "capability:exogenous": True}

    def _fit(self, y, X, fh):
        assert X is None or X.index[-1] == y.index[-1]
        self.last_ = y.iloc[-1]
        return self

    def _predict(self, fh, X):
        return pd.Series(self.last_, fh.to_absolute_index(self.cutoff), name="power")


class EmptyUpdate(NoUpdate):
    def _update(self, y, X=None, update_params=True):
        return self


class Echo(NoUpdate):
    """Forecasts whatever future it is shown of one column, plus a trace of the last power."""

    def __init__(self, column="nwp", known_future=(), capacity=None):
        self.column, self.known_future, self.capacity = column, known_future, capacity
        super().__init__()

    def _update(self, y, X=None, update_params=True):
        return self._fit(y, X, None)

    def _predict(self, fh, X):
        return X[self.column].loc[fh.to_absolute_index(self.cutoff)].rename("power") + 1e-12 * self.last_


class WeatherOnly(Echo):
    reads_recent_power = False

    def __init__(self, column="nwp", known_future="all", capacity=None):
        super().__init__(column, known_future, capacity)


def search(forecaster, grid):
    return ForecastingGridSearchCV(
        forecaster, SingleWindowSplitter(fh=[1, 2]), grid, scoring=MeanSquaredError(), backend=None
    )


WRAPPERS = {
    "bare": lambda inner: inner,
    "pipeline": lambda inner: ForecastingPipeline([Id(), inner]),
    "target pipeline": lambda inner: TransformedTargetForecaster([Id(), inner]),
    "ensemble": lambda inner: EnsembleForecaster([("a", inner), ("b", inner.clone())]),
    "search": lambda inner: search(inner, {}),
}
wrapped = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)

y = random_walk()
X = pd.DataFrame({"nwp": y, "mast": y})
few = {"fh": 2, "start": 0.8, "step": 4}


def sees_the_future(result):
    return np.allclose(result.forecasts, result.actuals)


def is_persistence(result):
    return np.allclose(result.forecasts, result.persistence().forecasts)


def test_frames_are_cutoffs_by_leads():
    result = backtest(NaiveForecaster(), y, fh=3, start=0.8, step=2)
    assert list(result.forecasts.columns) == [1, 2, 3]
    assert list(result.forecasts.index) == list(y.index[47:57:2])
    assert result.actuals.iloc[1].tolist() == y.iloc[50:53].tolist()
    assert result.forecasts[3].tolist() == y.iloc[47:57:2].tolist()
    assert (result.n_fits, result.n_skipped, result.quantiles) == (1, 0, None)
    assert result.forecaster.cutoff[0] == y.index[47]
    assert min(result.fit_seconds, result.predict_seconds) > 0


@pytest.mark.parametrize(
    ("index", "start"),
    [
        (y.index, "2024-04-01"),
        (y.index, pd.Timestamp("2024-03-31 23:30")),
        (pd.DatetimeIndex(list(y.index)), 0.8),
        (pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Berlin"), "2024-04-01 01:00"),
        (y.index.to_period(), "2024-04-01 00:00"),
        (pd.RangeIndex(10, 70), 58),
    ],
)
@pytest.mark.parametrize("forecaster", [NaiveForecaster(), NielsenForecaster()])
def test_start_is_the_first_test_row_on_any_index(forecaster, index, start):
    result = backtest(
        forecaster, random_walk(index=index), fh=ForecastingHorizon([1, 3]), start=start, step=4
    )
    assert list(result.forecasts.index) == list(index[[47, 51, 55]])


def test_batches_equal_the_loop_across_gaps():
    gappy = y.mask(y.index.isin(y.index[[10, 50, 51]])).drop(y.index[[20, 54]])
    batched = backtest(NielsenForecaster(), gappy, fh=[1, 3])
    looped = backtest(TransformedTargetForecaster([Id(), NielsenForecaster()]), gappy, fh=[1, 3])
    pd.testing.assert_frame_equal(batched.forecasts, looped.forecasts)


@pytest.mark.parametrize("treatment", ["concurrent", "shifted"])
def test_direct_reduction_earns_no_skill_when_X_is_y(treatment):
    walk = random_walk(300)
    copy = walk.to_frame("copy")
    model = DirectReductionForecaster(LinearRegression(), window_length=2, X_treatment=treatment)
    result = backtest(model, walk, copy, fh=2, start=0.6, step=10)
    assert abs(result.scores().skill.item()) < 0.15


def test_changing_the_future_changes_no_earlier_forecast():
    model = make_reduction(LinearRegression(), window_length=2, strategy="recursive")
    noise = pd.DataFrame({"mast": np.random.default_rng(1).normal(size=60) + y})
    later = y.index > y.index[51]
    before = backtest(model, y, noise, **few).forecasts
    after = backtest(model, y + 9 * later, noise.add(9 * later, axis=0), **few).forecasts
    pd.testing.assert_frame_equal(before.iloc[:2], after.iloc[:2])
    assert not np.allclose(before.iloc[2], after.iloc[2])


@wrapped
def test_only_columns_known_ahead_are_handed_past_the_cutoff(wrap):
    assert sees_the_future(backtest(wrap(Echo("nwp", known_future=("nwp",))), y, X, **few))
    assert is_persistence(backtest(wrap(Echo("mast", known_future=("nwp",))), y, X, **few))


@pytest.mark.parametrize(
    ("forecaster", "options"),
    [
        (Echo(), {"known_future": "nwp"}),
        (Echo(capacity="nwp"), {}),
        (WeatherOnly(), {}),
        (ForecastingPipeline([Id(), WeatherOnly()]), {}),
        (search(Echo(), {"known_future": [("nwp",)]}), {}),
    ],
)
def test_each_way_to_declare_a_column_known(forecaster, options):
    assert sees_the_future(backtest(forecaster, y, X, **few, **options))


def test_columns_of_X_reach_the_forecaster_with_their_types():
    class Checking(Echo):
        def _predict(self, fh, X):
            assert X.dtypes.equals(mixed.dtypes)
            return super()._predict(fh, X)

    mixed = X.assign(count=1, is_day=True, single=y.astype("float32"))
    assert sees_the_future(backtest(Checking(), y, mixed, known_future=["nwp", "count"], **few))


def test_a_forecast_for_other_stamps_is_refused():
    class Late(Echo):
        def _predict(self, fh, X):
            return super()._predict(fh, X).shift(1, freq="h")

    with pytest.raises(ValueError, match="no row for 2024-04-01 08:00"):
        backtest(Late(), y, X, **few)


def test_known_future_keeps_measurements_from_a_weather_only_forecaster():
    with pytest.raises(KeyError, match="mast"):
        backtest(WeatherOnly("mast"), y, X, known_future=["nwp"], **few)


def test_a_weather_only_member_does_not_open_the_future_to_the_others():
    ensemble = EnsembleForecaster([("weather", WeatherOnly()), ("other", Echo("mast"))])
    with pytest.raises(ValueError, match="Give that member known_future="):
        backtest(ensemble, y, X, **few)


def test_later_weather_runs_stay_hidden():
    runs = y.to_frame("speed[t+1]")
    assert is_persistence(backtest(WeatherOnly("speed[t+1]"), y, runs, **few))
    with pytest.raises(ValueError, match="issued after"):
        backtest(Echo("speed[t+1]"), y, runs, known_future=["speed[t+1]"], **few)


def test_a_column_made_inside_a_pipeline_needs_its_sources_named():
    with pytest.raises(ValueError, match="made from"):
        backtest(ForecastingPipeline([Id(), Echo(known_future=("nwp_cubed",))]), y, X, **few)


@wrapped
@pytest.mark.parametrize("stale", [NoUpdate, EmptyUpdate])
def test_a_forecaster_that_ignores_update_is_refitted(wrap, stale):
    with pytest.warns(UserWarning, match="refitted at each of 3 cutoffs"):
        result = backtest(wrap(stale()), y, **few)
    assert is_persistence(result)
    assert result.n_fits == 3


def test_one_stale_member_is_enough_to_refit_an_ensemble():
    ensemble = EnsembleForecaster([("live", NaiveForecaster()), ("stale", NoUpdate())])
    with pytest.warns(UserWarning, match="NoUpdate"):
        assert is_persistence(backtest(ensemble, y, **few))


def test_a_pipeline_step_that_loses_its_history_is_refitted():
    with pytest.warns(UserWarning, match="Differencer"):
        drifting = backtest(Differencer() * NaiveForecaster("mean"), y, **few)
    np.testing.assert_allclose(drifting.forecasts[1], drifting.persistence().forecasts[1], atol=0.5)
    with pytest.raises(ValueError, match="Lag does not follow update"):
        backtest(ForecastingPipeline([Id() * Lag(0), Echo()]), y, X, refit_every=8, **few)


def test_exponential_smoothing_is_refitted_although_tagged_updatable():
    pytest.importorskip("statsmodels")
    from sktime.forecasting.exp_smoothing import ExponentialSmoothing

    with pytest.warns(UserWarning, match="ExponentialSmoothing does not follow"):
        assert backtest(ExponentialSmoothing(), y, **few).n_fits == 3


def test_a_stale_forecaster_is_refused_where_it_may_not_be_refitted():
    with pytest.raises(ValueError, match="stale"):
        backtest(NoUpdate().fit(y[:48]), y, fit=False, **few)
    with pytest.raises(ValueError, match="stale"):
        backtest(NoUpdate(), y, refit_every=8, **few)


def test_refits_use_all_rows_up_to_their_cutoff():
    result = backtest(NielsenForecaster(), y, fh=2, refit_every=4)
    assert result.n_fits == 3
    expected = NielsenForecaster().fit(y[:52]).update(y[52:54], update_params=False).predict([1, 2])
    np.testing.assert_allclose(result.forecasts.loc[y.index[53]], expected)


@pytest.mark.parametrize("forecaster", [NaiveForecaster(), NielsenForecaster()])
def test_a_fitted_forecaster_is_used_as_it_is_and_never_on_its_training_rows(forecaster):
    fitted = forecaster.clone().fit(y[:48], fh=[1, 2])
    before = fitted.predict()
    result = backtest(fitted, y, fit=False)
    pd.testing.assert_frame_equal(result.forecasts, backtest(fitted, y, fh=2).forecasts)
    pd.testing.assert_series_equal(fitted.predict(), before)
    assert result.n_fits == 0
    with pytest.raises(ValueError, match="trained on rows up to 2024-03-31 23:00"):
        backtest(fitted, y, start=y.index[47], fit=False)


def test_rows_seen_only_by_update_may_be_backtested_in_batches():
    fitted = NielsenForecaster().fit(y[:48]).update(y[48:], update_params=False)
    expected = backtest(fitted, y, **few).forecasts
    pd.testing.assert_frame_equal(backtest(fitted, y, fit=False, **few).forecasts, expected)


def test_gaps_are_filled_for_a_forecaster_that_needs_it_but_never_scored():
    gappy = y.mask(y.index.isin(y.index[[0, 52]])).drop(y.index[53])
    given = gappy.copy()
    result = backtest(Echo("mast"), gappy, X, fh=1, start=y.index[48])
    assert result.actuals[1].isna().sum() == 2
    assert result.scores().n.item() == 10
    pd.testing.assert_series_equal(gappy, given)


def test_cutoffs_without_a_weather_forecast_are_skipped_and_counted():
    result = backtest(Echo(known_future=("nwp",)), y, X.drop(y.index[52]), fh=[1, 3])
    assert list(result.skipped) == list(y.index[[49, 51]])
    assert len(result.forecasts) == 8
    assert sees_the_future(result)


def test_a_cutoff_inside_an_outage_is_forecast():
    gappy = y.mask(y.index.isin(y.index[50:54]))
    model = PersistenceBaseline(window_length=2)
    looped = backtest(TransformedTargetForecaster([Id(), model]), gappy, fh=1)
    assert looped.n_skipped == 0
    assert looped.forecasts.equals(backtest(model, gappy, fh=1).forecasts)


def test_moving_a_cutoff_back_does_not_hide_the_training_rows():
    fitted = (
        TransformedTargetForecaster([Id(), NielsenForecaster()]).fit(y).update(y[:48], update_params=False)
    )
    with pytest.raises(ValueError, match="trained on rows up to 2024-04-01 11:00"):
        backtest(fitted, y, fit=False, **few)


def test_quantiles_are_those_of_the_forecaster():
    result = backtest(NaiveForecaster(), y, alpha=[0.9, 0.1], **few)
    expected = NaiveForecaster().fit(y[:48]).predict_quantiles([1, 2], alpha=[0.9])
    np.testing.assert_allclose(result.quantiles[0.9].iloc[0], expected.iloc[:, 0])


def test_a_result_pickles_under_its_public_name():
    result = backtest(NielsenForecaster(), y, **few)
    saved = pickle.dumps(result)
    assert b"evaluation.result" not in saved
    pd.testing.assert_frame_equal(pickle.loads(saved).scores(), result.scores())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forecaster": NaiveForecaster}, "instance of an sktime forecaster"),
        ({"y": y.to_numpy()}, "pandas Series"),
        ({"y": pd.concat({"a": X, "b": X})}, "one column of power"),
        ({"y": pd.concat({"a": y, "b": y}).swaplevel()}, "time in the last level"),
        ({"y": pd.concat([y, y + 1])}, "more than once"),
        ({"y": y + np.inf}, "infinite at 2024-03-30 00:00"),
        ({"y": y.set_axis(y.index.astype(str))}, "indexed by dates"),
        ({"y": y.mask(y.index < y.index[50])}, "no value up to"),
        ({"X": X.shift(999, freq="h")}, "X has no row"),
        ({"X": X.tz_localize("UTC")}, "time zone"),
        ({"fh": None}, "fh is required"),
        ({"fh": [0, 1]}, "at least 1"),
        ({"fh": 1.5}, "fh must be an integer"),
        ({"fh": 30}, "shorten fh"),
        ({"start": 1.0}, "start must be above 0 and below 1"),
        ({"start": 48}, "start must be a fraction"),
        ({"start": "soon"}, "start must be a fraction"),
        ({"start": "2020"}, "leaves no history"),
        ({"step": 0}, "step must be at least 1"),
        ({"fit": False}, "needs a fitted forecaster"),
        ({"alpha": [0.5]}, "gives no quantiles"),
        ({"alpha": [50]}, "alpha must be"),
        ({"known_future": ["gust"]}, "'gust'"),
        ({"capacity": -1}, "capacity must be above 0"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        backtest(**{"forecaster": NielsenForecaster(), "y": y, "X": X, "fh": 2} | options)
