"""`predict_proba`, which needs skpro."""

import numpy as np
import pytest
from sktime.performance_metrics.forecasting.probabilistic import CRPS
from tiny_models import ALPHA, LEADS, fitted, fleet, tiny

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
    model, _, X = fitted(NetworkForecaster)
    drawn = model.predict_proba(X=X, marginal=marginal).sample(100).to_numpy(float).reshape(100, len(LEADS))
    assert (np.corrcoef(drawn.T)[2, 3] > 0.5) != marginal


@pytest.mark.parametrize("per_site", [False, True])
def test_a_fleet_has_one(per_site):
    model = tiny(NetworkForecaster, per_site=per_site).fit(fleet(("b", "a"))[0], fh=LEADS)
    mean = model.predict_proba().mean()
    np.testing.assert_allclose(mean.loc[model.predict().index].astype(float), model.predict(), atol=0.3)
