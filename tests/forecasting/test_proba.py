"""`predict_proba`, which needs skpro."""

import numpy as np
import pytest
from sktime.performance_metrics.forecasting.probabilistic import CRPS
from tiny_models import ALPHA, LEADS, autoregression, fitted, fleet, hourly, tiny

from sktime_wind import NetworkForecaster

pytest.importorskip("skpro")


def test_the_distribution_is_the_models_own():
    model, y, X = fitted(NetworkForecaster, capacity=99.0)
    distribution = model.predict_proba(X=X)
    np.testing.assert_allclose(
        distribution.quantile(ALPHA), model.predict_quantiles(X=X, alpha=ALPHA), atol=0.3
    )
    np.testing.assert_allclose(distribution.mean()["power"].astype(float), model.predict(X=X), atol=0.3)
    np.testing.assert_allclose(distribution.var().astype(float), model.predict_var(X=X), rtol=0.01)
    assert (distribution.quantile([0.001]) >= 0).all(axis=None)
    assert 0 < CRPS()(y[150:154].to_frame(), distribution) < 99


@pytest.mark.parametrize("marginal", [True, False])
def test_its_samples_are_whole_paths_unless_it_is_marginal(marginal):
    """This autoregression's errors at leads 3 and 4 have a correlation of 0.84."""
    y = hourly(50 + autoregression(np.random.default_rng(0).normal(0, 2, 1000), 0.95))
    distribution = tiny(NetworkForecaster).fit(y, fh=LEADS).predict_proba(marginal=marginal)
    drawn, paths = (
        table.to_numpy(float).reshape(-1, len(LEADS))
        for table in (distribution.sample(1000), distribution.spl)
    )
    assert np.corrcoef(drawn.T)[2, 3] == pytest.approx(0 if marginal else 0.84, abs=0.2)
    assert (set(map(tuple, drawn)) <= set(map(tuple, paths))) != marginal


@pytest.mark.parametrize("per_site", [False, True])
def test_a_fleet_has_one(per_site):
    model = tiny(NetworkForecaster, per_site=per_site).fit(fleet(("b", "a"))[0], fh=LEADS)
    mean = model.predict_proba().mean()
    np.testing.assert_allclose(mean.loc[model.predict().index].astype(float), model.predict(), atol=0.3)
