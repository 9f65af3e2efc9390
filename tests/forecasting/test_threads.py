"""A predict in another thread sees the forecaster's old state or its new, and never a mixture."""

import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from tiny_models import LEADS, farm, tiny

from sktime_wind import NetworkForecaster, NielsenForecaster
from sktime_wind.baselines import RidgeBaseline

Y = farm()[0]
CHANGES = {
    "update": lambda model: model.update(Y[150:170]),
    "fit": lambda model: model.fit(Y[:170], fh=LEADS),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("model", [tiny(NetworkForecaster), RidgeBaseline(4), NielsenForecaster()], ids=type)
def test_a_predict_between_any_two_calls_of_a_change_is_wholly_old_or_new(model, change):
    model = model.clone().fit(Y[:150], fh=LEADS)
    old, new, seen = model.predict(), CHANGES[change](deepcopy(model)).predict(), []

    def predict_meanwhile(frame, event, _):
        if "sktime" in frame.f_code.co_filename and frame.f_code.co_name.startswith(
            ("_fit", "_up", "_rem", "_set")
        ):
            seen.append(other_thread.submit(model.predict).result())

    with ThreadPoolExecutor(1) as other_thread:
        sys.setprofile(predict_meanwhile)
        try:
            CHANGES[change](model)
        finally:
            sys.setprofile(None)
    assert len(seen) > 5
    assert all(forecast.equals(old) for forecast in seen)
    assert model.predict().equals(new)


def test_an_update_in_the_middle_of_a_predict_does_not_reach_it(monkeypatch):
    model = NielsenForecaster().fit(Y[:150], fh=LEADS)
    old, predict = model.predict(), NielsenForecaster._predict

    def update_first(self, fh, X):
        model.update(Y[150:170].to_frame("renamed"))
        return predict(self, fh, X)

    monkeypatch.setattr(NielsenForecaster, "_predict", update_first)
    assert model.predict().equals(old)
    assert model.cutoff[0] == Y.index[169]


def test_a_failed_fit_leaves_the_fitted_forecaster():
    model = tiny(NetworkForecaster).fit(Y[:150], fh=LEADS)
    before = model.predict()
    with pytest.raises(ValueError, match="Training needs"):
        model.fit(Y[:5], fh=LEADS)
    assert model.predict().equals(before)
