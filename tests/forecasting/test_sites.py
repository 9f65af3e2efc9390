"""Sites and columns are matched by name, and every error on a panel names its site."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from tiny_models import LEADS, farm, first_rows, fleet, last_rows, tiny, weather_driven

from sktime_wind import (
    MSFDecomposer,
    MSTGCNForecaster,
    NetworkForecaster,
    ScadaCleaner,
    WeatherToPowerForecaster,
)
from sktime_wind.baselines import RidgeBaseline

Y, X = fleet(("west", "east"), n_rows=400)
Y = Y.mul(np.repeat([1, 0.1], 400), axis=0)


def test_a_forecaster_takes_its_sites_in_any_order():
    model = weather_driven(NetworkForecaster).fit(first_rows(Y, 380), X=X.sort_index(), fh=LEADS)
    new = last_rows(first_rows(Y, 390), 10)
    expected = deepcopy(model).update(new, X=X).predict(X=X)
    by_time = new.sort_index(level="time")
    assert model.update(by_time, X=X.sort_index()).predict(X=X.sort_index()).equals(expected)


def test_the_columns_of_a_wide_frame_come_in_any_order():
    wide = Y["power"].unstack("site")
    model = tiny(NetworkForecaster).fit(wide[:390], fh=LEADS)
    assert deepcopy(model).update(wide.iloc[390:, ::-1]).predict().equals(model.update(wide[390:]).predict())


@pytest.mark.parametrize("transformer", [ScadaCleaner(), MSFDecomposer()], ids=type)
def test_a_transformer_takes_its_sites_in_any_order_or_only_some(transformer):
    data = Y.join(X)
    model, new = transformer.clone().fit(first_rows(data, 300)), last_rows(data, 100)
    expected = deepcopy(model).update(new).transform(new)
    assert expected.notna().mean(axis=None) > 0.99
    pd.testing.assert_frame_equal(
        model.update(new.sort_index()).transform(new.sort_index()), expected.sort_index()
    )
    pd.testing.assert_frame_equal(model.transform(new.loc[["east"]]), expected.loc[["east"]])
    with pytest.raises(ValueError, match="site 'north'"):
        model.transform(new.rename({"east": "north"}))
    with pytest.raises(ValueError, match="panel"):
        model.transform(new.loc["east"])


def test_the_power_cleaner_reads_each_sites_own_wind_and_reports_what_it_removes():
    cleaner = ScadaCleaner().fit(Y, X.sort_index())
    y = Y.sort_index().copy()
    y.iloc[X.loc["east", "mast_speed"].argmin()] = 9.0
    removed = cleaner.transform(y, X).isna()["power"]
    assert list(cleaner.report(y, X).index) == list(y.index[removed])
    assert 0 < removed.sum() < 10


def test_one_series_is_no_update_of_a_panel():
    model = weather_driven(NetworkForecaster, per_site=True).fit(first_rows(Y, 380), X=X, fh=LEADS)
    with pytest.raises(ValueError, match="none of the series that fit saw"):
        model.update(*farm())


def at_east(frame, change):
    return pd.concat({"west": frame.loc["west"], "east": change(frame.loc["east"])}, names=["site"])


FAULTS = {
    "negative": (lambda y: -y, lambda X: X),
    "infinite": (lambda y: y.replace(y.iloc[5, 0], np.inf), lambda X: X),
    "empty": (lambda y: y * np.nan, lambda X: X),
    "no weather": (lambda y: y, lambda X: X * np.nan),
    "stray stamp": (lambda y: y.rename({y.index[-1]: y.index[-1] + pd.Timedelta("7min")}), lambda X: X),
    "mistyped year": (lambda y: y.rename({y.index[-1]: y.index[-1] + pd.Timedelta("3650D")}), lambda X: X),
}
FITS = {
    "each site": weather_driven(NetworkForecaster, per_site=True).fit,
    "fleet": weather_driven(NetworkForecaster).fit,
    "ridge": RidgeBaseline(4, known_future=["nwp_speed"]).fit,
    "all sites": tiny(WeatherToPowerForecaster, known_future=["nwp_speed"]).fit,
    "pretrain": weather_driven(MSTGCNForecaster).pretrain,
}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_training_is_named_with_its_site(fault, fit):
    with pytest.warns(UserWarning, match="site 'east'"):
        FITS[fit](*map(at_east, (Y, X), FAULTS[fault]), LEADS)
