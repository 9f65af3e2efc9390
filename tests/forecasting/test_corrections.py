"""A correction replaces its own rows alone, and a loop that steps back gets the cutoff that it means."""

from copy import deepcopy

import numpy as np
import pytest
from sktime.forecasting.model_evaluation import evaluate
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import SlidingWindowSplitter
from sktime.transformations.compose import Id
from tiny_models import LEADS, assert_close, differs, first_rows, fleet, tiny

from sktime_wind import NetworkForecaster, NielsenForecaster, ScadaCleaner, make_wind_farm
from sktime_wind.baselines import RidgeBaseline

Y, X = make_wind_farm(3000)
X = X[["mast_speed"]]
MODELS = {
    "network": tiny(NetworkForecaster),
    "ridge": RidgeBaseline(200),
    "nielsen": NielsenForecaster(),
    "pipeline": ScadaCleaner(speed=None) * tiny(NetworkForecaster),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param].clone().fit(Y[:2400], X, fh=LEADS)


def moved(model, y, weather=X):
    return deepcopy(model).update(y, weather, update_params=False)


def test_a_correction_gives_the_forecast_that_the_right_rows_would_have(model):
    wrong = Y.mask((Y.index >= Y.index[2500]) & (Y.index < Y.index[2596]), Y / 2)
    corrected, expected = moved(moved(model, wrong[2400:2600]), Y[2500:2596]), moved(model, Y[2400:2600])
    assert corrected.predict().equals(expected.predict())
    assert moved(corrected, Y[2600:2610]).predict().equals(moved(expected, Y[2600:2610]).predict())


@pytest.mark.parametrize(
    "rows", [slice(2300, 2396), slice(10, 20), slice(0, 4)], ids=["sent again", "long forgotten", "the first"]
)
def test_old_rows_leave_the_forecast_as_it_was(model, rows):
    assert moved(model, Y[rows]).predict().equals(model.predict())


def test_a_backfill_leaves_the_cutoff_where_it_is():
    model = NielsenForecaster().fit(Y[1000:2400], fh=LEADS)
    assert moved(model, Y[900:1000]).predict().equals(model.predict())


def test_power_can_be_corrected_without_x_and_one_site_of_a_panel_alone():
    y, weather = fleet(("a", "b"))
    model = tiny(NetworkForecaster, known_future=["nwp_speed"], use_graph=False)
    model.fit(first_rows(y, 140), weather, fh=LEADS)
    before = model.predict(X=weather)
    correction = first_rows(y, 139).groupby("site").tail(5).mul(np.repeat([0.5, 1], 5), axis=0)
    after = model.update(correction).predict(X=weather)
    assert after.index.equals(before.index)
    assert model.cutoff[0] == y.index[139][1]
    assert differs(after.loc["a"], before.loc["a"])
    assert after.loc["b"].equals(before.loc["b"])


def test_the_whole_series_up_to_an_earlier_stamp_moves_the_cutoff_back_and_loses_nothing():
    model = MODELS["network"].clone().fit(Y[:2400], X, fh=LEADS)
    back = moved(moved(model, Y[2400:2600]), Y[:2500])
    assert_close(back.predict(), moved(model, Y[2400:2500]).predict())
    assert_close(moved(back, Y[2600:2610]).predict(), moved(model, Y[2400:2610]).predict())


class Backwards(SlidingWindowSplitter):
    """The first fold, and then the others from the last."""

    def _split(self, y):
        first, *others = super()._split(y)
        yield from [first, *reversed(others)]


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: Id() * model], ids=["bare", "pipeline"])
def test_evaluate_may_step_back_and_sees_no_later_row(wrap):
    def forecasts(y):
        cv = Backwards(LEADS, window_length=2400, step_length=150)
        options = {"scoring": MeanSquaredError(), "return_data": True, "error_score": "raise"}
        table = evaluate(wrap(tiny(NetworkForecaster)), cv, y, strategy="no-update_params", **options)
        assert all(row.y_pred.index.equals(row.y_test.index) for row in table.itertuples())
        return table.set_index("cutoff")["y_pred"]

    grown = forecasts(Y.mask(Y.index > Y.index[2549], 2 * Y))
    assert grown[Y.index[2549]].equals(forecasts(Y)[Y.index[2549]])


def test_update_predict_over_rows_already_seen_starts_from_each_window(model):
    cv = SlidingWindowSplitter(LEADS, window_length=5, step_length=20)
    ahead = moved(model, Y[2400:2600])
    table = ahead.update_predict(Y[2550:2600], cv, X, update_params=False)
    assert list(table.columns) == list(Y.index[[2554, 2574, 2594]])
    assert table.iloc[:, 0].dropna().index.equals(Y.index[2555:2559])
    other = moved(model, Y.mask(Y.index > Y.index[2554], Y / 2)[2400:2600])
    assert_close(
        other.update_predict(Y[2550:2600], cv, X, update_params=False).iloc[:4, 0], table.iloc[:4, 0]
    )
