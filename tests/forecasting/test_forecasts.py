"""What a forecast looks like: horizons, bounds, units, columns and panels."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import (
    ALPHA,
    LEADS,
    NEURAL,
    PAPERS,
    WINDOWED,
    assert_close,
    differs,
    farm,
    first_rows,
    fitted,
    fleet,
    hourly,
    last_rows,
    tiny,
    weather_driven,
)
from torch import nn

from sktime_wind import MSTGCNForecaster, NetworkForecaster, TimeAttentionForecaster, make_wind_farm
from sktime_wind.kernels import trailing_vmd

few_examples = settings(max_examples=4)


@st.composite
def gappy_farms(draw):
    """A seed for a farm, the rows before its cutoff, and the share of its measurements that is missing."""
    return draw(st.integers(0, 1000)), draw(st.integers(60, 140)), draw(st.sampled_from([0, 0.1, 0.5]))


def build(cls, seed, n_rows, missing):
    y, X = farm(n_rows + 10, cls, seed)
    return y.mask(np.random.default_rng(seed).random(len(y)) < missing)[:n_rows], X


def mean_and_quantiles(model, X, alpha=ALPHA):
    return np.column_stack([model.predict(X=X), model.predict_quantiles(X=X, alpha=alpha)])


@pytest.mark.parametrize("cls", WINDOWED)
@few_examples
@given(case=gappy_farms(), junk=st.floats(-1e6, 1e6) | st.just(np.nan))
def test_any_values_after_the_cutoff_give_the_same_forecast(cls, case, junk):
    y, X = build(cls, *case)
    other = X.copy()
    other.loc[y.index[-1] + y.index.freq :, "mast_speed"] = junk
    other.iloc[len(y) + max(LEADS) :] = junk
    one, other = (mean_and_quantiles(weather_driven(cls).fit(y, X=x, fh=LEADS), x) for x in (X, other))
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("cls", NEURAL)
@few_examples
@given(case=gappy_farms(), power_unit=st.floats(1e-6, 1e6), speed_unit=st.floats(1e-3, 1e3))
def test_units_do_not_matter(cls, case, power_unit, speed_unit):
    y, X = build(cls, *case)
    one, other = (
        mean_and_quantiles(weather_driven(cls, capacity=99 * a).fit(a * y, X=b * X, fh=LEADS), b * X) / a
        for a, b in ((1, 1), (power_unit, speed_unit))
    )
    np.testing.assert_allclose(one, other, atol=0.01)


@pytest.mark.parametrize("cls", NEURAL)
@few_examples
@given(
    case=gappy_farms(),
    idle_draw=st.sampled_from([0, 2]),
    storm=st.floats(0, 90),
    alpha=st.lists(st.floats(1e-9, 1 - 1e-9), min_size=2, max_size=8, unique=True),
)
def test_forecasts_are_bounded_and_quantiles_ordered(cls, case, idle_draw, storm, alpha):
    y, X = build(cls, *case)
    model = weather_driven(cls, capacity=99.0, learning_rate=0.1).fit(y - idle_draw, X=X, fh=LEADS)
    forecasts = mean_and_quantiles(model, 0 * X + storm, sorted(alpha))
    assert ((forecasts >= min(0, y.min() - idle_draw)) & (forecasts <= 99)).all()
    assert (np.diff(forecasts[:, 1:]) >= 0).all()


@pytest.mark.parametrize("calm", [0.0, -15.0])
@pytest.mark.parametrize("cls", NEURAL)
def test_zero_and_negative_power_are_predicted(cls, calm):
    windy = np.repeat(np.random.default_rng(0).random(40) < 0.5, 10) & (np.arange(400) < 370)
    y = hourly(np.where(windy, 30.0, calm))
    X = hourly(np.where(windy, 10.0, 1.0)).to_frame("nwp_speed")
    model = weather_driven(cls, max_steps=60, learning_rate=0.03).fit(y[:390], X=X, fh=LEADS)
    assert (model.predict_quantiles(X=X, alpha=[0.01]) == calm).any(axis=None)
    assert model.predict(X=X).min() < calm + 10


@pytest.mark.parametrize("level", [0.0, 40.0])
@pytest.mark.parametrize("cls", NEURAL)
def test_constant_power_and_a_constant_column_give_a_finite_forecast(cls, level):
    y, X = farm(cls=cls)
    model = weather_driven(cls).fit(0 * y[:150] + level, X=0 * X, fh=LEADS)
    assert np.isfinite(mean_and_quantiles(model, X)).all()


def test_an_interval_is_a_pair_of_quantiles():
    model, _, X = fitted(NetworkForecaster)
    assert_close(model.predict_interval(X=X, coverage=0.8), model.predict_quantiles(X=X, alpha=[0.1, 0.9]))


def test_the_order_of_columns_does_not_matter():
    y, X = make_wind_farm(200, freq="1h")
    one, other = (weather_driven(NetworkForecaster).fit(y[:150], X=x, fh=LEADS) for x in (X, X.iloc[:, ::-1]))
    assert one.predict(X=X.iloc[:, ::-1]).equals(other.predict(X=X))


@pytest.mark.parametrize("fh", [None, range(1, 25), range(1, 97)])
@pytest.mark.parametrize("cls", NEURAL)
def test_300_rows_fit_at_the_default_sizes(cls, fh):
    y, X = make_wind_farm(400)
    forecast = (
        cls(known_future=["nwp_speed", "nwp_direction"], max_steps=1)
        .fit(y[:300], X=X, fh=fh)
        .predict(fh or range(1, 25), X=X)
    )
    assert forecast.index.equals(y.index[300 : 300 + len(forecast)])
    assert forecast.notna().all()


def test_a_lead_past_the_horizon_gets_the_remedy():
    model = tiny(NetworkForecaster).fit(farm()[0])
    assert_close(model.predict([model.horizon_]), model.predict(model.horizon_)[-1:])
    with pytest.raises(ValueError, match=f"leads up to {model.horizon_}. Pass the longest horizon"):
        model.predict([model.horizon_ + 1])


@pytest.mark.parametrize("cls", NEURAL)
def test_a_capacity_column_scales_and_bounds_the_forecast(cls):
    y, X = farm(cls=cls)
    X = X.assign(available=99.0)
    model = weather_driven(cls, capacity="available").fit(y[:150], X=X, fh=LEADS)
    available = np.array([99, 0, 33, 99.0])
    forecasts = mean_and_quantiles(model, X[150:154].assign(available=available))
    assert_close(forecasts, mean_and_quantiles(model, X[:154]) * available[:, None] / 99)
    assert (forecasts <= available[:, None]).all()
    for value in (np.nan, -1.0):
        with pytest.warns(UserWarning, match=f"'available' .first.* at {y.index[152]}"):
            forecast = model.predict(X=X[150:154].assign(available=[99, 99, value, 99]))
        assert_close(forecast, model.predict(X=X[:154]))


@pytest.mark.parametrize("cls", NEURAL)
def test_training_sees_power_as_a_share_of_capacity_and_nothing_of_an_outage(cls):
    y, X = farm(cls=cls)
    y, outage = y.clip(lower=0), (np.arange(200) >= 100) & (np.arange(200) < 120)
    share = np.where(outage, 0, np.where(np.arange(200) < 60, 0.5, 1))
    derated, whole = (
        weather_driven(cls, capacity="available").fit(power[:150], X=X.assign(available=available), fh=LEADS)
        for power, available in ((y * share + 7 * outage, 99 * share), (y.mask(outage), 99.0))
    )
    assert_close(*(model.predict(X=X.assign(available=99.0)) for model in (derated, whole)))


def test_each_site_of_a_panel_gets_the_forecaster_that_it_would_get_alone():
    y, X = fleet(("b", "a"))
    model = weather_driven(NetworkForecaster, per_site=True)
    model.fit(first_rows(y, 130), X=first_rows(X, 130), fh=LEADS)
    new = [last_rows(first_rows(frame, 140), 10) for frame in (y, X)]
    forecast = model.update(*new).predict(X=last_rows(X, 10))
    for site in "ab":
        alone = weather_driven(NetworkForecaster).fit(y.loc[site][:130], X=X.loc[site], fh=LEADS)
        expected = alone.update(y.loc[site][130:140], X=X.loc[site]).predict(X=X.loc[site])
        assert forecast.loc[site].index.equals(expected.index)
        assert_close(forecast.loc[site], expected)


def test_updating_a_copy_of_a_fleet_leaves_the_original():
    y, _ = fleet(("a", "b"))
    model = tiny(NetworkForecaster).fit(first_rows(y, 140), fh=LEADS)
    before = model.predict()
    assert differs(deepcopy(model).update(last_rows(y, 10)).predict(), before)
    assert model.predict().equals(before)


def test_a_panel_built_by_set_index_may_have_missing_stamps():
    y, _ = fleet(("a", "b"))
    y = y.reset_index().drop([5, 200]).set_index(["site", "time"])
    forecast = tiny(NetworkForecaster).fit(first_rows(y, 148), fh=LEADS).update(last_rows(y, 1)).predict()
    assert list(forecast.loc["b"].index) == list(farm(154)[0].index[150:])


@pytest.mark.parametrize("cls", NEURAL)
def test_each_column_of_y_gets_its_own_forecaster(cls):
    model, y, X = fitted(cls, **({"per_site": True} if cls in WINDOWED else {}))
    both = model.clone().fit(pd.DataFrame({"mw": y, "kw": 1000 * y})[:150], X=X[:150], fh=LEADS)
    assert_close(both.predict(X=X)[["mw", "kw"]] / [1, 1000], np.tile(model.predict(X=X), (2, 1)).T)
    assert both.predict_quantiles(X=X, alpha=ALPHA).shape == (4, 6)


@pytest.mark.parametrize("n_members", [1, 2])
def test_the_history_holds_both_losses_by_step(n_members):
    history = fitted(NetworkForecaster, n_members=n_members, max_steps=30)[0].history_
    assert list(history.columns) == ["train_loss", "validation_loss"]
    assert history.index.is_unique
    assert (history.index.name, history.index[-1]) == ("step", 30)
    assert (history > 0).all(axis=None)


def test_the_graphs_are_labelled_by_column():
    model, _, X = fitted(MSTGCNForecaster)
    assert model.graphs_
    for graph in model.graphs_.values():
        assert list(graph.index) == list(graph.columns)
        assert [name for name in graph.index if not name.startswith("(")] == ["power", *X.columns]
        assert_close(graph.sum(axis=1), 1)


@pytest.mark.parametrize("cls", PAPERS)
def test_the_published_settings_train_and_can_be_overridden(cls):
    y, X = farm(250)
    model = cls.as_published(max_steps=2, batch_size=4).fit(y, X=X, fh=LEADS)
    assert model.history_.index[-1] == 2
    assert model.predict().notna().all()


@pytest.mark.parametrize(
    ("cls", "switch"),
    [
        *((MSTGCNForecaster, {name: False}) for name in ("use_decomposition", "use_graph", "use_temporal")),
        (TimeAttentionForecaster, {"n_modes": 0}),
        (TimeAttentionForecaster, {"patch_length": 1}),
        (TimeAttentionForecaster, {"cross_variable": False}),
        (TimeAttentionForecaster, {"separate_modes": True}),
    ],
)
def test_each_ablation_changes_the_forecast(cls, switch):
    (whole, _, X), (ablated, _, _) = (fitted(cls, recipe="plain", **params) for params in ({}, switch))
    assert differs(mean_and_quantiles(whole, X), mean_and_quantiles(ablated, X))


@pytest.mark.parametrize("cls", [TimeAttentionForecaster, NetworkForecaster])
def test_no_window_is_decomposed_twice_in_training(cls, monkeypatch):
    monkeypatch.setattr("sktime_wind.model.probing.probed", lambda calibration, *_: calibration)
    ends, decompose = [], trailing_vmd.trailing_modes
    monkeypatch.setattr(
        trailing_vmd, "trailing_modes", lambda x, rows, *rest: ends.extend(rows) or decompose(x, rows, *rest)
    )
    fitted(cls, n_modes=2, n_members=2)
    assert len(ends) == len(set(ends)) > 100


class PerLead(nn.Module):
    shapes = set()

    def __init__(self, shape, width):
        super().__init__()
        self.layer = nn.Linear(shape.n_variables + shape.n_future, width)

    def forward(self, past, future):
        self.shapes.add((past.shape[1:], future.shape[1:]))
        weights = self.layer.weight.split([past.shape[-1], future.shape[-1]], 1)
        return past[:, -1:] @ weights[0].T + future @ weights[1].T


@pytest.mark.parametrize("recipe", ["tuned", "plain"])
def test_a_users_module_gets_the_documented_shapes(recipe):
    model, _, X = fitted(
        NetworkForecaster, network=PerLead, network_params={"width": 3}, n_modes=2, recipe=recipe
    )
    assert model.predict([2], X).notna().all()
    assert PerLead.shapes == {((12, 3 * (1 + 2)), (4, 1))}


def test_a_users_module_that_returns_the_wrong_shape_is_told_the_right_one():
    class Windowed(nn.Module):
        def forward(self, past, future):
            return past

    with pytest.raises(ValueError, match=r"\[batch, k\] or \[batch, lead, k\]"):
        fitted(NetworkForecaster, network=lambda shape: Windowed())
