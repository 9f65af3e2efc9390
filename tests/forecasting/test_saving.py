"""A saved forecaster is plain data under a public name."""

import io
import pickle

import pytest
from sktime.base import load
from sktime.forecasting.compose import ForecastingPipeline
from sktime.transformations.exponent import ExponentTransformer
from tiny_models import LEADS, NEURAL, PAPERS, farm, first_rows, fitted, fleet, weather_driven

from sktime_wind import saving


class Recorder(pickle.Unpickler):
    def __init__(self, model):
        super().__init__(io.BytesIO(pickle.dumps(model)))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


def reopen(model, cls):
    """The model as it comes back from a pickle, which must name only `cls` of ours, and nothing of torch."""
    recorder = Recorder(model)
    loaded = recorder.load()
    assert {name for name in recorder.names if name.startswith(("sktime_wind", "torch"))} == {
        f"sktime_wind.{cls.__name__}"
    }
    return loaded


@pytest.mark.parametrize("holder", ["alone", "pipeline", "panel"])
@pytest.mark.parametrize("cls", NEURAL)
def test_a_reopened_forecaster_predicts_and_updates_as_the_original_does(cls, holder):
    model, (y, X) = weather_driven(cls), fleet(("a", "b"), cls=cls) if holder == "panel" else farm(150, cls)
    if holder == "pipeline":
        model = ForecastingPipeline([ExponentTransformer(1, offset=0), model])
    old, new = (first_rows(y, n) if holder == "panel" else y[:n] for n in (130, 140))
    forecast = model.fit(old, X=X, fh=LEADS).predict_quantiles(X=X)
    loaded = reopen(model, cls)
    assert loaded.predict_quantiles(X=X).equals(forecast)
    assert loaded.update(new, X=X).predict(X=X).equals(model.update(new, X=X).predict(X=X))
    reopen(model, cls)


@pytest.mark.parametrize("cls", PAPERS)
def test_pretrained_weights_are_saved_before_and_after_fit(cls):
    model, (y, X) = weather_driven(cls).pretrain(*fleet(), fh=LEADS), farm()
    loaded = reopen(model, cls).fit(y[:40], X=X, fh=LEADS)
    assert reopen(loaded, cls).predict(X=X).equals(model.fit(y[:40], X=X, fh=LEADS).predict(X=X))


@pytest.mark.parametrize("cls", NEURAL)
def test_sktimes_save_and_load_keep_the_forecast(cls, tmp_path):
    model, _, X = fitted(cls)
    model.save(tmp_path / "model")
    assert load(tmp_path / "model.zip").predict(X=X).equals(model.predict(X=X))


@pytest.mark.parametrize("cls", NEURAL)
def test_a_newer_format_is_refused(cls, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(saving, "FORMAT", saving.FORMAT + 1)
        saved = pickle.dumps(fitted(cls)[0])
    with pytest.raises(ValueError, match=f"saved in format {saving.FORMAT + 1}.*Upgrade sktime_wind"):
        pickle.loads(saved)
