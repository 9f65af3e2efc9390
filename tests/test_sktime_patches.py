"""Why each of sktime's private methods is patched. If a test's second half fails, the patch can go."""

import warnings
from copy import copy
from importlib import import_module
from pkgutil import walk_packages

import pandas as pd
import pytest
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.model_evaluation import evaluate
from sktime.performance_metrics.forecasting import MeanSquaredError
from sktime.split import SlidingWindowSplitter
from sktime.transformations.base import BaseTransformer
from sktime.transformations.compose import Id
from tiny_models import LEADS, NEURAL, farm, first_rows, fleet, last_rows, weather_driven

import sktime_wind
from sktime_wind import MSTGCNForecaster, NielsenForecaster, ScadaCleaner, ZeroShotForecaster
from sktime_wind.baselines import BoostedTreesBaseline
from sktime_wind.sktime_patches import PatchedForecaster, PatchedTransformer, called_from_a_loop

Y = farm()[0]
# What sktime's extension templates ask an estimator to implement.
EXTENSION_POINTS = {
    "_fit",
    "_update",
    "_predict",
    "_predict_quantiles",
    "_predict_var",
    "_pretrain",
    "_transform",
    "_inverse_transform",
}


@pytest.fixture
def unpatch(monkeypatch):
    return lambda name: monkeypatch.delattr(PatchedForecaster, name)


def test_no_other_file_overrides_a_private_method_of_sktime():
    overridden = {}
    for module in walk_packages(sktime_wind.__path__, "sktime_wind."):
        for cls in vars(import_module(module.name)).values():
            if isinstance(cls, type) and cls.__module__ == module.name:
                for base in filter(cls.__mro__.__contains__, (BaseForecaster, BaseTransformer)):
                    private = {name for name in vars(cls) if name[0] == "_" and name[-1] != "_"}
                    methods = {name for name in private if callable(getattr(base, name, None))}
                    overridden |= dict.fromkeys(methods - EXTENSION_POINTS, module.name)
    patched = ["_check_fh", "_check_X_y", "_update_y_X", "_vectorize"]
    assert overridden == dict.fromkeys(patched, "sktime_wind.sktime_patches")


def test_check_fh_takes_the_second_of_an_autumns_two_equal_hours(unpatch):
    index = pd.date_range(end="2024-10-27 01:00", periods=len(Y), freq="h", tz="UTC").tz_convert(
        "Europe/Berlin"
    )
    model = NielsenForecaster().fit(Y.set_axis(index)[:-1])
    assert model.predict(index[-1:]).index.equals(index[-1:])
    unpatch("_check_fh")
    with pytest.raises((NotImplementedError, ValueError)):
        model.predict(index[-1:])


def test_check_fh_leaves_the_users_warning_filter_in_front(unpatch):
    model = NielsenForecaster().fit(Y[:150])
    warnings.simplefilter("ignore", FutureWarning)
    before = list(warnings.filters)
    model.predict(LEADS)
    assert warnings.filters == before
    unpatch("_check_fh")
    model.predict(LEADS)
    assert warnings.filters != before


def test_one_site_is_never_given_the_rows_of_another():
    y, _ = fleet(("a", "b"))
    old, new = first_rows(y, 140), last_rows(y, 10)
    expected = NielsenForecaster().fit(old).update(new, update_params=False).predict(LEADS)
    shuffled = NielsenForecaster().fit(old).update(new.loc[["b", "a"]], update_params=False)
    assert shuffled.predict(LEADS).equals(expected)


def test_vectorize_never_gives_one_site_the_transformer_of_another(monkeypatch):
    y = pd.concat({"west": Y, "east": Y / 3}, names=["site", "time"]).to_frame()
    cleaner = ScadaCleaner().fit(y)
    table = cleaner.transformers_
    table.loc["east"].item().limits_["power"]["range"] = (0, 34)
    assert cleaner.transform(y.sort_index()).notna().all(axis=None)
    monkeypatch.delattr(PatchedTransformer, "_vectorize")
    assert cleaner.transform(y.sort_index()).isna().any(axis=None)


@pytest.mark.parametrize("loop", ["evaluate", "update_predict", "update_predict_single"])
def test_sktimes_loops_are_recognised_through_a_pipeline(loop, monkeypatch):
    answers, update = [], NielsenForecaster._update
    monkeypatch.setattr(
        NielsenForecaster,
        "_update",
        lambda *args, **kw: answers.append(called_from_a_loop()) or update(*args, **kw),
    )
    model = (Id() * NielsenForecaster()).fit(Y[:150], fh=LEADS)
    model.update(Y[150:160])
    assert answers == [False]
    cv = SlidingWindowSplitter(LEADS, window_length=20, step_length=10)
    if loop == "evaluate":
        evaluate(model, cv, Y[:50], strategy="update", scoring=MeanSquaredError(), error_score="raise")
    else:
        getattr(model, loop)(Y[160:], cv if loop == "update_predict" else LEADS)
    assert set(answers[1:]) == {True}


@pytest.mark.parametrize("module", ["sktime_jobs", "sktime.my_jobs", "jobs"])
@pytest.mark.parametrize("function", ["update_predict", "update_predict_single", "_evaluate_window"])
def test_a_users_function_is_no_loop_whatever_it_is_called(module, function):
    model, namespace = NielsenForecaster().fit(Y[:150], fh=LEADS), {"__name__": module}
    exec(f"def {function}(model, y): return model.update(y)", namespace)
    assert namespace[function](model, Y[130:138]).cutoff[0] == Y.index[149]


@pytest.mark.parametrize("cls", [*NEURAL, NielsenForecaster, ZeroShotForecaster, BoostedTreesBaseline])
def test_a_forecaster_is_at_most_five_of_our_classes_deep(cls):
    assert sum(base.__module__.startswith("sktime_wind") for base in cls.__mro__) <= 5


def outcome(call):
    try:
        return call()
    except (TypeError, ValueError) as error:
        return type(error)


Y_FORMS = {
    "series": lambda y: y,
    "nameless": lambda y: y.rename(None),
    "frame": lambda y: y.to_frame(),
    "renamed": lambda y: y.to_frame("other"),
    "integers": lambda y: y.astype(int),
    "nullable": lambda y: y.astype("Float64"),
}
X_FORMS = {
    "frame": lambda X: X,
    "text": lambda X: X.assign(note="calm"),
    "repeated column": lambda X: X[["mast_speed", "nwp_speed", "nwp_speed"]],
}


@pytest.mark.parametrize("at_fit", ["series", "nameless", "frame"])
@pytest.mark.parametrize(
    ("y_form", "X_form"), [*((name, "frame") for name in Y_FORMS), *(("series", name) for name in X_FORMS)]
)
def test_the_short_cuts_give_what_sktimes_own_checks_and_conversions_do(at_fit, y_form, X_form, unpatch):
    y, X = farm()
    model = weather_driven(MSTGCNForecaster).fit(Y_FORMS[at_fit](y[:150]), X, fh=LEADS)
    new_y, new_X = Y_FORMS[y_form](y[150:160]), X_FORMS[X_form](X)
    ours = outcome(lambda: copy(model).update(new_y, new_X).predict(X=new_X))
    unpatch("_check_X_y")
    unpatch("_update_y_X")
    theirs = outcome(lambda: BaseForecaster.predict(copy(model).update(new_y, new_X), X=new_X))
    if isinstance(theirs, type):
        assert ours is theirs
    elif isinstance(theirs, pd.Series):
        pd.testing.assert_series_equal(ours, theirs)
    else:
        pd.testing.assert_frame_equal(ours, theirs)
