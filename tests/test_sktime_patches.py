"""Why each of sktime's private methods is patched. If a test's second half fails, the patch can go."""

import warnings
from importlib import import_module
from pkgutil import walk_packages

import pandas as pd
import pytest
from sktime.forecasting.base import BaseForecaster
from sktime.transformations.base import BaseTransformer
from tiny_models import LEADS, assert_close, farm, first_rows, fleet, last_rows

import sktime_wind
from sktime_wind import NielsenForecaster
from sktime_wind.sktime_patches import PatchedForecaster

Y = farm()[0]
# What sktime's extension templates ask an estimator to implement.
EXTENSION_POINTS = {
    "_fit",
    "_update",
    "_predict",
    "_predict_quantiles",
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
    assert overridden == dict.fromkeys(["_check_fh", "_vectorize"], "sktime_wind.sktime_patches")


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


def test_vectorize_never_gives_one_site_the_rows_of_another(unpatch):
    y, _ = fleet(("a", "b"))
    old, new = first_rows(y, 140), last_rows(y, 10)
    expected = NielsenForecaster().fit(old).update(new, update_params=False).predict(LEADS)
    with pytest.raises(ValueError, match="site 'b'"):
        NielsenForecaster().fit(old).update(new.loc[["b", "a"]])
    unpatch("_vectorize")
    swapped = NielsenForecaster().fit(old).update(new.loc[["b", "a"]], update_params=False).predict(LEADS)
    with pytest.raises(AssertionError):
        assert_close(swapped.loc["a"], expected.loc["a"])
