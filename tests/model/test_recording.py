"""A replayed computation must give what the plain one would, to the last bit."""

import numpy as np
import pytest
import torch
from tiny_models import (
    ALPHA,
    LEADS,
    PAPERS,
    as_fleet_runs,
    farm,
    first_rows,
    fitted,
    fleet,
    tiny,
    weather_driven,
)
from torch import nn

from sktime_wind import MSTGCNForecaster, NetworkForecaster, WeatherToPowerForecaster, ZeroShotForecaster
from sktime_wind.model.recording import Replayer, _Recording
from sktime_wind.model.threads import map_on_cores, on_one_thread


def never_replay(monkeypatch):
    monkeypatch.setattr(Replayer, "run", lambda self, compute, varying, key=None: compute())


def test_python_runs_twice_and_later_results_follow_the_inputs():
    replayer, weights, runs = Replayer(), torch.arange(6.0).view(2, 3), []

    def compute(x):
        runs.append(x)
        first, second = (x @ weights.exp().T).unbind(-1)
        return torch.cat([first, second.clamp(max=first)]), x.sum()

    for x in torch.randn(5, 4, 3):
        replayed = replayer.run(lambda x=x: compute(x), [x])
        n_runs = len(runs)
        assert all(map(torch.equal, replayed, compute(x)))
        runs.pop()
    assert n_runs == 2


def test_another_shape_or_key_is_another_computation():
    replayer = Replayer()
    for size, factor in 3 * [(2, 1), (3, 1), (3, 5)]:
        x = torch.rand(size)
        result = replayer.run(lambda x=x, factor=factor: x * len(x) * factor, [x], key=factor)
        assert torch.equal(result, x * size * factor)


def test_draws_are_repeated_even_if_unused():
    def draws(run):
        generator = torch.Generator().manual_seed(0)
        return [run(lambda: [torch.rand(2, generator=generator) for _ in range(2)][1], []) for _ in range(4)]

    assert all(map(torch.equal, draws(Replayer().run), draws(lambda compute, _: compute())))


@pytest.mark.parametrize(
    "compute", [lambda x: x * x.sum().item(), lambda x: x if x.sum() > 0 else -x, lambda x: (2 * x).add_(1)]
)
def test_reading_or_changing_values_is_refused(compute):
    replayer, x = Replayer(), torch.ones(2)
    replayer.run(lambda: compute(x), [x])
    with pytest.raises(RuntimeError, match="cannot be replayed"):
        replayer.run(lambda: compute(x), [x])


def service(model, y, X):
    """Fit, then forecast from five cutoffs in turn, for two sets of leads."""
    times = y.index.get_level_values(-1)
    stamps, forecasts = times.unique()[-10:], []
    model.fit(y[times < stamps[0]], X, fh=12 if X is None else LEADS)
    for stamp in stamps[:5]:
        model.update(y[times == stamp], X)
        forecasts += [model.predict_quantiles(leads, X, ALPHA) for leads in ([1, 2], [3, 4])]
    return np.array(forecasts)


def with_limit():
    y, X = farm()
    limit = y.clip(upper=20).where(y.index.hour < 6)
    return y.where(limit.isna(), limit), X.assign(cap=limit)


def fleet_with_runs():
    y, X = fleet()
    return y, as_fleet_runs(X["nwp_speed"])


CASES = {
    "power alone": (tiny, {}, lambda: (farm()[0], None)),
    "weather and dropout": (weather_driven, {"dropout": 0.2, "n_members": 2}, farm),
    "plain": (weather_driven, {"recipe": "plain"}, farm),
    "limit": (weather_driven, {"limit": "cap"}, with_limit),
    "fleet": (tiny, {}, lambda: (fleet()[0], None)),
    "fleet with weather": (weather_driven, {}, fleet),
    "fleet with runs": (tiny, {}, fleet_with_runs),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("cls", PAPERS)
def test_replay_changes_no_forecast(cls, case, monkeypatch):
    make, params, data = CASES[case]
    replays, replay = [], _Recording.replay
    monkeypatch.setattr(_Recording, "replay", lambda *call: replays.append(call) or replay(*call))
    replayed = service(make(cls, max_steps=20, **params), *data())
    assert len(replays) > 10
    never_replay(monkeypatch)
    np.testing.assert_array_equal(replayed, service(make(cls, max_steps=20, **params), *data()))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (tiny(WeatherToPowerForecaster, max_steps=6), fleet(cls=WeatherToPowerForecaster)),
        (ZeroShotForecaster(), (fleet()[0], None)),
    ],
)
def test_replay_changes_no_forecast_of_the_other_models(model, data, monkeypatch):
    replayed = service(model.clone(), *data)
    never_replay(monkeypatch)
    np.testing.assert_array_equal(replayed, service(model.clone(), *data))


def test_the_pretrained_model_is_not_replayed_at_another_step(monkeypatch):
    y = farm()[0]
    finer = y.set_axis(y.index[0] + (y.index - y.index[0]) / 4)
    for _ in range(3):
        ZeroShotForecaster().fit(y).predict(LEADS)
    replayed = ZeroShotForecaster().fit(finer).predict(LEADS)
    never_replay(monkeypatch)
    assert replayed.equals(ZeroShotForecaster().fit(finer).predict(LEADS))


class Branching(nn.Module):
    n_calls = 0

    def __init__(self, shape):
        super().__init__()
        self.layer = nn.Linear(shape.n_variables, 2)

    def forward(self, past, future):
        Branching.n_calls += 1
        return self.layer(past[:, -1] if past.sum() > 0 else past[:, 0]).relu_()


def test_a_users_module_is_always_called():
    model, _, X = fitted(NetworkForecaster, network=Branching, max_steps=6)
    model.predict(X=X)
    before = Branching.n_calls
    for _ in range(4):
        model.predict(X=X)
    assert Branching.n_calls == before + 4


def test_small_work_takes_one_thread_and_gives_the_others_back(monkeypatch):
    model, counts = tiny(MSTGCNForecaster).fit(first_rows(fleet()[0], 140), fh=LEADS), []
    before = torch.get_num_threads()
    monkeypatch.setattr(
        Replayer, "run", lambda self, compute, *_, **key: counts.append(torch.get_num_threads()) or compute()
    )
    torch.set_num_threads(2)
    try:
        model.predict()
        assert set(counts) == {1}
        assert map_on_cores(lambda _: torch.get_num_threads(), range(3)) == [1, 1, 1]
        with on_one_thread():
            assert torch.get_num_threads() == 1
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
