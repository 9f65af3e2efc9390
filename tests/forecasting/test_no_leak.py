"""No forecast sees the future, whoever calls."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import ForecastingPipeline
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import CutoffSplitter, ExpandingWindowSplitter
from sktime.transformations.exponent import ExponentTransformer
from tiny_models import (
    ALPHA,
    LEADS,
    NEURAL,
    PAPERS,
    WINDOWED,
    as_runs,
    assert_close,
    autoregression,
    differs,
    farm,
    fitted,
    hourly,
    tiny,
)

from sktime_wind import NetworkForecaster, backtest

# Each route trains on the rows up to the first cutoff, and returns forecasts [cutoff, lead].


def by_evaluate(model, y, X, cutoffs, leads, strategy):
    cv = ExpandingWindowSplitter(leads, initial_window=cutoffs[0] + 1, step_length=cutoffs.step)
    options = {"strategy": strategy, "scoring": MeanSquaredError(), "error_score": "raise"}
    return np.stack(evaluate(model, cv, y, X, return_data=True, **options)["y_pred"])


def by_update_predict(model, y, X, cutoffs, leads, update_params):
    model.fit(y[: cutoffs[0] + 1], X=X, fh=leads)
    cv = ExpandingWindowSplitter(leads, initial_window=1, step_length=cutoffs.step)
    table = model.update_predict(y[cutoffs[0] :], cv, X=X, update_params=update_params)
    return np.stack([table[cutoff].dropna() for cutoff in table])


def by_updates(model, y, X, cutoffs, leads):
    """Every call gets the whole of X."""
    model.fit(y[: cutoffs[0] + 1], X=X, fh=leads)
    chunks = (y[cutoff + 1 - cutoffs.step : cutoff + 1] for cutoff in cutoffs)
    return np.stack([model.update(chunk, X=X, update_params=False).predict(X=X) for chunk in chunks])


def by_grid_search(model, y, X, cutoffs, leads):
    search = ForecastingGridSearchCV(
        model,
        CutoffSplitter(np.array([cutoffs[0] - 25]), leads, window_length=cutoffs[0] - 24),
        {"random_state": [0, 1]},
        scoring=MeanSquaredError(),
        error_score="raise",
        return_n_best_forecasters=0,
        update_behaviour="inner_only",
        backend=None,
    )
    return by_updates(search, y, X, cutoffs, leads)


def by_pipeline(model, y, X, cutoffs, leads):
    return by_updates(ForecastingPipeline([ExponentTransformer(1, offset=0), model]), y, X, cutoffs, leads)


def by_backtest(model, y, X, cutoffs, leads):
    return backtest(model, y, X, leads, y.index[cutoffs[0] + 1], cutoffs.step).forecasts.to_numpy()


ROUTES = {
    "evaluate-refit": partial(by_evaluate, strategy="refit"),
    "evaluate-update": partial(by_evaluate, strategy="update"),
    "evaluate-no-update_params": partial(by_evaluate, strategy="no-update_params"),
    "update_predict": partial(by_update_predict, update_params=False),
    "update_predict-update_params": partial(by_update_predict, update_params=True),
    "grid-search": by_grid_search,
    "pipeline": by_pipeline,
    "backtest": by_backtest,
}


# A route reaches the networks only through the shared adapter, so each route and each network is tried once.
each_route_and_network = pytest.mark.parametrize(
    ("cls", "route"),
    [
        *((NetworkForecaster, route) for route in ROUTES),
        *((cls, "backtest") for cls in PAPERS),
        *((cls, "evaluate-update") for cls in PAPERS),
    ],
)


def share_of_persistence(forecasts, y, cutoffs, leads):
    values = y.to_numpy()
    actuals = values[np.array(cutoffs)[:, None] + leads]
    return np.mean((forecasts - actuals) ** 2) / np.mean((values[cutoffs, None] - actuals) ** 2)


@each_route_and_network
def test_changing_what_follows_a_cutoff_changes_no_forecast_from_it(cls, route):
    (y, X), cutoffs = farm(115), range(100, 111, 10)
    later = X.index > X.index[100]
    other_y, other_X = y.mask(later, 99 - y), X.assign(mast_speed=X["mast_speed"].mask(later, 3.0))
    one, other = (
        ROUTES[route](tiny(cls, max_steps=1, known_future=("nwp_speed",)), *data, cutoffs, LEADS)
        for data in ((y, X), (other_y, other_X))
    )
    np.testing.assert_array_equal(one[0], other[0])
    assert differs(one[1], other[1])


def walk_with_a_copy(n_rows):
    """A random walk, pulled back gently so that the test rows stay within the range of the training rows."""
    y = hourly(50 + autoregression(np.random.default_rng(0).normal(size=n_rows - 1), 0.98))
    return y, y.to_frame("copy")


def learner(cls, **params):
    return tiny(cls, max_steps=30, batch_size=32, learning_rate=0.03, **params)


@each_route_and_network
def test_a_copy_of_y_in_x_earns_no_skill_on_a_random_walk(cls, route):
    n_cutoffs, leads = (2 if route == "evaluate-refit" else 4), list(range(1, 25))
    (y, X), cutoffs = walk_with_a_copy(401 + 24 * n_cutoffs), range(400, 400 + 24 * n_cutoffs, 24)
    assert share_of_persistence(ROUTES[route](learner(cls), y, X, cutoffs, leads), y, cutoffs, leads) > 0.5


@pytest.mark.parametrize("cls", WINDOWED)
def test_the_same_copy_earns_much_skill_once_it_is_declared_known_ahead(cls):
    """So the test above would notice a leak."""
    (y, X), cutoffs, leads = walk_with_a_copy(497), range(400, 496, 24), list(range(1, 25))
    forecasts = by_backtest(learner(cls, known_future=("copy",)), y, X, cutoffs, leads)
    assert share_of_persistence(forecasts, y, cutoffs, leads) < 0.25


@pytest.mark.parametrize("cls", WINDOWED)
def test_white_noise_cannot_be_forecast(cls):
    y = hourly(np.random.default_rng(0).normal(50, 1, 1200))
    modes = {"n_modes": 3} if cls is NetworkForecaster else {}
    result = backtest(learner(cls, **modes), y, y.to_frame("copy"), LEADS, start=0.5)
    actuals = result.actuals.to_numpy()
    assert np.mean((result.forecasts.to_numpy() - actuals) ** 2) > 0.98 * actuals.var()


@pytest.mark.parametrize("cls", NEURAL)
def test_a_leads_forecast_does_not_depend_on_which_others_are_asked_for(cls):
    model, _, X = fitted(cls)
    every_lead = model.predict_quantiles(LEADS, X, ALPHA)
    for leads in ([1], [3], [2, 4]):
        assert_close(model.predict_quantiles(leads, X, ALPHA), every_lead.iloc[np.array(leads) - 1])
    assert differs(model.predict([2], X), model.predict([2], X[151:152]))
    assert differs(model.predict(X=X), model.predict(X=X + 3))


@pytest.mark.parametrize("cls", NEURAL)
def test_fit_learns_nothing_from_rows_of_x_past_y(cls):
    model, y, X = fitted(cls)
    longer = model.clone().fit(y[:150], X=pd.concat([X[:150], 100 * X[150:]]), fh=LEADS)
    assert longer.predict(X=X).equals(model.predict(X=X))


@pytest.mark.parametrize("cls", NEURAL)
def test_a_run_is_read_at_the_cutoff_alone_even_if_it_is_declared_known_ahead(cls):
    y, X = farm()
    runs = as_runs(X["nwp_speed"])
    declared = {"known_future": tuple(runs.columns)} if cls in WINDOWED else {}
    model = tiny(cls, **declared).fit(y[:150], X=runs, fh=LEADS)
    forecast = model.predict(X=runs)
    assert forecast.equals(model.predict(X=runs.add(5 * (runs.index != y.index[149]), axis=0)))
    newer = model.predict(X=runs + 5)
    assert differs(forecast, newer)
    assert forecast.equals(model.predict(X=runs * np.nan))
    assert newer.equals(model.update(y[149:150], X=runs[149:150] + 5, update_params=False).predict())


@pytest.mark.parametrize("cls", WINDOWED)
def test_backtest_refuses_cutoffs_that_an_update_may_have_learned(cls):
    model, y, X = fitted(cls)
    assert model.update(y[150:160], X=X, update_params=False).trained_until_ == y.index[149]
    assert model.update(y[160:170], X=X).trained_until_ == y.index[169]
    with pytest.raises(ValueError, match="trained on rows up to"):
        backtest(model, y, X, LEADS, start=y.index[165], fit=False)
