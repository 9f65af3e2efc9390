"""`explain`: parts that sum to the forecast, and give credit where it is due."""

import numpy as np
import pandas as pd
import pytest
from tiny_models import (
    LEADS,
    NEURAL,
    WINDOWED,
    as_fleet_runs,
    assert_close,
    farm,
    first_rows,
    fitted,
    fleet,
    weather_driven,
)

from sktime_wind import MSTGCNForecaster, NetworkForecaster, make_wind_farm


@pytest.mark.parametrize("cls", NEURAL)
def test_the_parts_sum_to_the_forecast_and_the_reference_ignores_the_inputs(cls):
    model, y, X = fitted(cls, max_steps=10)
    parts = model.explain(X=X)
    assert_close(parts.sum(axis=1), model.predict(X=X))
    assert ("weather", "nwp_speed") in parts
    assert ("recent power" in parts) == (("measurement", "mast_speed") in parts) == (cls in WINDOWED)
    other = model.update(0.5 * y[140:150], 0.8 * X, update_params=False).explain(X=0.8 * X)
    assert_close(other["reference"], parts["reference"])
    assert not np.allclose(other["weather"], parts["weather"])


@pytest.mark.parametrize("cls", NEURAL)
@pytest.mark.parametrize("runs", [False, True])
def test_so_they_do_in_a_fleet(cls, runs):
    y, X = fleet(("b", "a", "c"), 200, cls)
    options = {}
    if runs:
        X = as_fleet_runs(X["nwp_speed"])
        options = {"known_future": ()}
    model = weather_driven(cls, **options).fit(first_rows(y, 150), X, LEADS)
    parts = model.explain(X=X)
    assert parts.index.equals(model.predict(X=X).index)
    assert_close(parts.sum(axis=1), model.predict(X=X)["power"])
    other = model.update(0.5 * first_rows(y, 150).groupby("site").tail(9), 0.8 * X, False).explain(X=0.8 * X)
    assert_close(other["reference"], parts["reference"])


@pytest.mark.parametrize("options", [{}, {"per_site": True}, {"use_graph": False}])
def test_a_column_for_each_site_is_the_first_level(options):
    y = fleet()[0]["power"].unstack("site")
    model = weather_driven(NetworkForecaster, known_future=(), **options).fit(y, fh=LEADS)
    parts = model.explain()
    assert_close(parts["b"].sum(axis=1), model.predict()["b"])
    assert ("neighbour" in parts["b"]) == (not options)


def test_a_limit_is_a_part():
    y, X = farm()
    model = weather_driven(NetworkForecaster, limit="cap").fit(y[:150], X.assign(cap=np.nan), LEADS)
    capped, possible = (model.predict(X=X.assign(cap=cap)) for cap in (2.0, np.nan))
    assert_close(model.explain(X=X.assign(cap=2.0))["limit", "cap"], capped - possible)


def test_the_upwind_farm_gets_the_credit_and_noise_almost_none():
    y, _ = make_wind_farm(4600, freq="h", n_sites=5)
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=len(y))}, y.index)
    model = MSTGCNForecaster(known_future=("noise",), max_steps=200, n_members=1, random_state=0)
    model.fit(first_rows(y, 4000), X, fh=4)
    sizes = []
    for stop in range(4000, 4590, 40):
        sizes.append(model.update(first_rows(y, stop), X, False).explain(X=X).loc["site_2"].abs().mean())
    size = pd.concat(sizes, axis=1).mean(axis=1)
    assert size["neighbour"].idxmax() in ("site_0", "site_1")
    assert size["neighbour"][["site_0", "site_1"]].sum() > 2 * size["neighbour"][["site_3", "site_4"]].sum()
    assert size["weather", "noise"] < 0.03 * size.drop("reference").sum()
