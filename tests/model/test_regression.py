"""The regression of each site on the fleet."""

import numpy as np

from sktime_wind.model import regression
from sktime_wind.model.regression import Regression

NO_MEMORY = np.zeros((6, 4))


def noise(n_rows=3000):
    return np.random.default_rng(0).normal(size=(6, n_rows)).astype(np.float32)


def test_it_finds_which_site_leads_which_through_gaps():
    power = noise()
    power[1, 1:], power[3, 2:] = power[0, :-1], -power[5, :-2]
    seen = np.where(np.random.default_rng(1).random(power.shape) < 0.05, np.nan, power)
    model, ridge_forecast = Regression.learn(seen, NO_MEMORY)
    assert np.corrcoef(ridge_forecast[1, :-1, 0], power[1, 1:])[0, 1] > 0.9
    assert np.corrcoef(ridge_forecast[3, :-2, 1], power[3, 2:])[0, 1] > 0.9
    terms = np.array([model.terms(power, time) for time in range(100, 150)])
    assert np.abs(terms[:, 1, :, 0]).mean(0).argmax() == 0
    np.testing.assert_allclose(
        terms.sum(2).swapaxes(0, 1), model.forecast(power, np.arange(100, 150)), atol=1e-4
    )


def test_what_training_is_shown_has_not_seen_its_targets(monkeypatch):
    monkeypatch.setattr(regression, "_PENALTIES", np.array([1.0]))
    power = noise(300)
    model, left_out = Regression.learn(power, NO_MEMORY)
    by_heart = model.forecast(power, np.arange(300))
    honest, flattered = (
        np.corrcoef(own[:, :-1, 0].ravel(), power[:, 1:].ravel())[0, 1] for own in (left_out, by_heart)
    )
    assert abs(honest) < 0.1 < 0.25 < flattered


def test_it_reads_no_later_row_and_no_other_group(monkeypatch):
    monkeypatch.setattr(regression, "_LARGEST_GROUP", 3)
    power = noise() + np.array([[1], [-1]] * 3) * noise()[0, ::-1]
    model, times = Regression.learn(power, NO_MEMORY)[0], np.arange(5, 200)
    assert len(set(model.groups[::2])) == len(set(model.groups[1::2])) == 1
    changed = power.copy()
    changed[:, 200:], changed[1::2] = 0, 0
    np.testing.assert_array_equal(model.forecast(changed, times)[::2], model.forecast(power, times)[::2])
