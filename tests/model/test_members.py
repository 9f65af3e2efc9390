"""A new kind of member takes its own class and one line of `training/blending.py`."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from tiny_models import LEADS, assert_close, differs, first_rows, hourly, tiny

from sktime_wind import MSTGCNForecaster, backtest, load_model, save_model
from sktime_wind.model.forecast import LEVELS
from sktime_wind.model.members.base import Member
from sktime_wind.schema import Schema
from sktime_wind.training import blending

PERIOD = 37  # longer than the networks' window, and no day, so only the toy can know it


@dataclass(frozen=True, eq=False)
class Echo(Member):
    """Power repeats itself after `PERIOD` rows, give or take each site's usual error."""

    errors: np.ndarray  # [site]
    n_rows_learned: int

    schema = Schema("test_echo", "errors n_rows_learned")
    memory = PERIOD

    @classmethod
    def learn(cls, lesson):
        power = lesson.panel.power
        return cls(np.nanstd(power[:, PERIOD:] - power[:, :-PERIOD], axis=1), power.shape[1])

    def inputs(self, panel):
        return [("echo", "")]

    def outputs(self, query):
        panel, _, times, leads, with_quantiles, _ = query
        earlier = panel.power[:, np.maximum(times[:, None] + leads - PERIOD, 0)].swapaxes(0, 1)
        offsets = np.r_[0, ndtri(LEVELS)] if with_quantiles else np.zeros(1)
        return np.nan_to_num(earlier)[..., None] + self.errors[:, None, None] * offsets

    def with_sites(self, change, recent, scaling):
        return replace(self, errors=change.apply(self.errors, self.errors.mean()))


@pytest.fixture(autouse=True)
def with_echo(monkeypatch):
    monkeypatch.setattr(blending, "FURTHER_MEMBERS", (*blending.FURTHER_MEMBERS, Echo.learn))


def repeating(n_rows=4000, seed=0):
    generator = np.random.default_rng(seed)
    return hourly(np.resize(generator.uniform(10, 90, PERIOD), n_rows) + generator.normal(0, 1, n_rows))


def test_it_is_blended_with_the_others_and_lowers_the_error(monkeypatch):
    y, model = repeating(), tiny(MSTGCNForecaster)
    result = backtest(model, y, fh=LEADS, start=0.9)
    fitted = result.forecaster._model
    assert [member.schema.kind for member in fitted.members] == [
        "networks",
        "zero_shot",
        "shortfall",
        "test_echo",
    ]
    assert_close(fitted.blend.sum(0), 1)
    assert (fitted.blend[-1] > 0.5).all()
    monkeypatch.undo()
    assert (
        result.scores()["mse"].item() < 0.3 * backtest(model, y, fh=LEADS, start=0.9).scores()["mse"].item()
    )


def test_it_is_judged_on_rows_that_it_has_not_learned_and_serves_having_learned_them(monkeypatch):
    judged, outputs = [], Echo.outputs

    def watched(self, query):
        judged.append((self.n_rows_learned, query.panel.first_row + query.times.min()))
        return outputs(self, query)

    monkeypatch.setattr(Echo, "outputs", watched)
    model = tiny(MSTGCNForecaster).fit(repeating(500), fh=LEADS)
    n_rows_learned, first_cutoff = judged[0]
    assert n_rows_learned == first_cutoff + 1 < 500
    assert model._model.members[-1].n_rows_learned == 500


def test_it_is_saved_updated_and_explained(tmp_path):
    y = repeating(700)
    model = tiny(MSTGCNForecaster).fit(y[:300], fh=LEADS)
    save_model(model, tmp_path / "model")
    expected = model.update(y[300:]).predict_quantiles()
    for reopened in (load_model(tmp_path / "model").update(y[300:]), pickle.loads(pickle.dumps(model))):
        assert reopened.predict_quantiles().equals(expected)
    parts = model.explain()
    assert_close(parts.sum(axis=1), model.predict())
    assert differs(parts["echo"], 0)


def test_it_takes_a_site_that_joins():
    y = pd.concat({site: repeating(300, seed) for seed, site in enumerate("abc")}, names=["site", "time"])
    y = y.to_frame()
    model = tiny(MSTGCNForecaster).fit(first_rows(y.drop("b", level="site"), 280), fh=LEADS).update(y)
    assert model._model.members[-1].errors.shape == (3,)
    assert model.predict().loc["b"].notna().all(axis=None)
