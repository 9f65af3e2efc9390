"""Missing weather degrades a forecast, and neither stops it nor lets it see the future."""

from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from tiny_models import (
    ALPHA,
    LEADS,
    NEURAL,
    as_runs,
    assert_batch_equals_loop,
    assert_close,
    farm,
    tiny,
    weather_driven,
)

from sktime_wind import InputFaultWarning, MSTGCNForecaster, align_runs, backtest, make_wind_farm
from sktime_wind.model.weather import USELESS
from sktime_wind.model.wind_model import WindModel

pytestmark = pytest.mark.filterwarnings("ignore::sktime_wind.InputFaultWarning")
Y, X = make_wind_farm(4000, freq="h")
NOISE = np.random.default_rng(0).normal(0, 0.7, (2, len(X)))
MODELS = pd.DataFrame(
    {f"{name}_speed": (X["nwp_speed"] + own).abs() for name, own in zip("ab", NOISE, strict=True)}
)
DAY, IS_TEST = list(range(1, 25)), np.arange(len(Y)) >= 3000


def trained(weather):
    model = tiny(MSTGCNForecaster, known_future="all", max_steps=150, batch_size=64, capacity=99.0)
    return model.fit(Y[:3000], weather, fh=DAY)


def scored(model, weather):
    return backtest(model, Y, weather, fit=False, step=5, alpha=ALPHA)


def width(result):
    return (result.quantiles[0.9] - result.quantiles[0.1]).to_numpy().mean()


@pytest.fixture(scope="module")
def both():
    return trained(MODELS)


def test_with_less_weather_the_intervals_widen_and_still_cover(both):
    whole, half, none = (
        scored(both, MODELS.mask(IS_TEST[:, None] & np.array(is_down)))
        for is_down in ([False, False], [True, False], [True, True])
    )
    assert (whole.n_degraded, half.n_degraded, none.n_skipped) == (0, len(whole.forecasts), 0)
    assert half.scores()["rmse"].item() < 1.08 * whole.scores()["rmse"].item()
    assert width(none) > 1.3 * width(whole)
    assert 0.73 < none.scores()["coverage"].item() < 0.87
    assert none.scores()["pinball"].item() < 1.03 * scored(trained(None), None).scores()["pinball"].item()


def test_a_short_archive_costs_no_training_cutoff():
    model = trained(MODELS.assign(b_speed=MODELS["b_speed"][2300:]))
    assert model.n_skipped_ == 0
    alone = scored(trained(MODELS[["a_speed"]]), MODELS[["a_speed"]])
    assert scored(model, MODELS).scores()["rmse"].item() < 1.02 * alone.scores()["rmse"].item()


def test_a_model_of_short_reach_stands_beside_a_long_one_without_a_warning(recwarn):
    runs = as_runs(MODELS["a_speed"], DAY).join(as_runs(MODELS["b_speed"], DAY[:6]))
    model = tiny(MSTGCNForecaster).fit(Y[:500], runs, fh=DAY)
    assert (model.n_skipped_, len(model.predict()), len(recwarn)) == (0, 24, 0)
    assert backtest(model, Y[:600], runs, fit=False).n_degraded == 0
    assert model.status(runs)[["state", "missing_weather"]].to_numpy().tolist() == [
        ["ok", "b_speed (18 of 24 leads)"]
    ]


def test_a_neighbours_weather_stands_in():
    y, weather = make_wind_farm(900, freq="h", n_sites=2)
    weather = pd.concat({site: weather.loc["site_0", ["nwp_speed"]] for site in ("site_0", "site_1")})
    model = weather_driven(MSTGCNForecaster).fit(y.groupby("site").head(800), weather, fh=LEADS)
    assert model.status(weather.drop("site_1"))["weather_lost"]["site_1"] < 0.3
    assert model.status(weather * np.nan)["weather_lost"].min() > 0.1


def test_an_absent_weather_model_is_a_missing_one_and_is_told_once(both):
    model = deepcopy(both)
    with pytest.warns(InputFaultWarning, match="Weather is missing.*'b_speed'") as caught:
        forecasts = [model.predict(X=own) for own in (MODELS[["a_speed"]], MODELS.assign(b_speed=np.nan))]
    assert (len(caught), forecasts[0].equals(forecasts[1])) == (1, True)
    status = model.status(MODELS[["a_speed"]]).iloc[0]
    assert status["missing_weather"] == "b_speed (24 of 24 leads)"
    assert 0 < status["weather_lost"] < 0.2


def test_status_gives_the_time_since_a_run_arrived():
    issued = Y.index[:600:12].repeat(60)
    valid = issued + pd.to_timedelta(np.arange(len(issued)) % 60 + 1, unit="h")
    speed = X["nwp_speed"][valid].to_numpy() + np.random.default_rng(0).random(len(valid))
    runs = pd.DataFrame({"issue_time": issued, "valid_time": valid, "speed": speed})
    aligned = align_runs(runs, Y.index[:613], delay="5h", horizon=4)
    assert tiny(MSTGCNForecaster).fit(Y[:613], aligned).status(aligned)["run_age"].item() == pd.Timedelta(
        "19h"
    )


def with_holes(weather, seed):
    """Gaps of every length, at the same rows in all the columns or in some."""
    rng = np.random.default_rng(seed)
    is_down = (rng.random(len(weather) // 15 + 1) < 0.3).repeat(15)[: len(weather), None]
    return weather.mask(is_down | (rng.random(weather.shape) < 0.1))


@pytest.mark.parametrize("cls", NEURAL)
@pytest.mark.parametrize("kind", ["columns", "runs"])
def test_with_holes_a_backtest_is_what_service_gives_and_sees_no_future(cls, kind, monkeypatch):
    y, weather = farm(400, cls)
    model = weather_driven(cls)
    if kind == "runs":
        model, weather = tiny(cls), weather.drop(columns="nwp_speed").join(as_runs(weather["nwp_speed"]))
    weather, run = with_holes(weather, 0), partial(backtest, fh=LEADS, start=y.index[300], step=3)

    later = y.index > y.index[350]
    other = weather.mask(later[:, None] & (weather.columns != "nwp_speed"), with_holes(weather * 0.5, 1))
    changed = run(model, y.mask(later, 0.3 * y), other, alpha=[0.1, 0.9])
    result = assert_batch_equals_loop(partial(run, y=y, X=weather), model, monkeypatch)
    assert (result.n_skipped, result.n_degraded > 5) == (0, True)
    assert_close(changed.quantiles[: y.index[350]], result.quantiles[: y.index[350]])
    assert_close(changed.forecasts[: y.index[350]], result.forecasts[: y.index[350]])


@pytest.mark.parametrize("cls", NEURAL)
def test_with_holes_a_lead_does_not_depend_on_the_others_and_its_parts_sum_to_it(cls):
    y, weather = farm(400, cls)
    model = weather_driven(cls).fit(y[:300], weather, fh=DAY)
    weather = weather.mask((np.arange(400) > 304)[:, None] & (weather.columns == "nwp_speed"))
    forecast, parts = model.predict(DAY, weather), model.explain(DAY, weather)
    assert_close(model.predict([7, 20], weather), forecast.iloc[[6, 19]])
    assert_close(parts.sum(axis=1), forecast)
    assert (parts["missing weather"].to_numpy().ravel()[[0, -1]].round(3) != 0).tolist() == [False, True]


def test_a_missing_capacity_is_held():
    y, weather = farm(300)
    weather = weather.assign(available=np.where(np.arange(300) < 250, 99.0, 60.0))
    model = weather_driven(MSTGCNForecaster, capacity="available")
    model.fit(y.clip(upper=weather["available"])[:280], weather, fh=LEADS)
    assert_close(model.predict(X=weather.assign(available=np.nan)), model.predict(X=weather))


def test_old_runs_are_read_at_their_first_lead_alone_and_that_changes_nothing(monkeypatch):
    runs = as_runs(MODELS["a_speed"], DAY)
    runs.iloc[880:890] = np.nan
    model = tiny(MSTGCNForecaster, max_steps=20).fit(Y[:1000], runs, fh=DAY)
    forecast = model.predict_quantiles(alpha=ALPHA)
    monkeypatch.setattr(WindModel, "_read_for", lambda own, panel, _: own._read(panel, USELESS))
    assert_close(forecast, model.predict_quantiles(alpha=ALPHA))
