"""A saved forecaster is plain data under a public name."""

import inspect
import io
import pickle

import pandas as pd
import pytest
from sktime.base import load
from sktime.forecasting.compose import ForecastingPipeline
from sktime.transformations.exponent import ExponentTransformer
from tiny_models import LEADS, NEURAL, PAPERS, farm, first_rows, fitted, fleet, tiny, weather_driven

import sktime_wind
from sktime_wind import MSTGCNForecaster, NielsenForecaster, backtest, baselines, evaluation
from sktime_wind.saving import plain


class Recorder(pickle.Unpickler):
    def __init__(self, model):
        super().__init__(io.BytesIO(pickle.dumps(model)))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


def reopen(model, cls):
    """The model as it comes back from a pickle, which must hold its public name and plain data."""
    recorder = Recorder(model)
    loaded = recorder.load()
    assert f"sktime_wind:{cls.__name__}".encode() in pickle.dumps(model)
    forbidden = ("sktime_wind", "torch", *(("pandas", "sktime", "zoneinfo") if type(model) is cls else ()))
    assert not {name for name in recorder.names if name.startswith(forbidden)}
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


def test_sktimes_save_and_load_keep_the_forecast_and_name_no_file_of_ours(tmp_path):
    model, _, X = fitted(MSTGCNForecaster)
    archive = model.save(tmp_path / "model")
    assert not any(b"sktime_wind." in archive.read(name) for name in archive.namelist())
    assert load(tmp_path / "model.zip").predict(X=X).equals(model.predict(X=X))


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(plain, "FORMAT", plain.FORMAT + 1)
        saved = pickle.dumps(fitted(MSTGCNForecaster)[0])
    with pytest.raises(ValueError, match=f"saved in format {plain.FORMAT + 1}.*Upgrade sktime_wind"):
        pickle.loads(saved)


def test_a_users_subclass_pickles_under_its_own_name(monkeypatch):
    subclass = type("Mine", (NielsenForecaster,), {"__module__": "tiny_models"})
    monkeypatch.setattr("tiny_models.Mine", subclass, raising=False)
    model = subclass().fit(farm()[0], fh=LEADS)
    loaded = pickle.loads(pickle.dumps(model))
    assert type(loaded) is subclass
    assert loaded.predict().equals(model.predict())


def test_a_backtests_result_holds_no_pandas_object():
    y = farm()[0].tz_localize("Europe/Berlin")
    result = backtest(tiny(MSTGCNForecaster), y, fh=LEADS, alpha=[0.1, 0.9])
    loaded = Recorder(result)
    pd.testing.assert_frame_equal(loaded.load().scores(by="lead"), result.scores(by="lead"))
    assert not {name for name in loaded.names if name.startswith("pandas")}


@pytest.mark.parametrize("package", [sktime_wind, baselines, evaluation])
def test_the_source_of_every_public_class_can_be_read(package):
    classes = [found for name in package.__all__ if inspect.isclass(found := getattr(package, name))]
    assert classes
    assert all(f"class {cls.__name__}" in inspect.getsource(cls) for cls in classes)
