"""A fit of 134 simulated turbines on the CPU, and on a GPU."""

import pytest
from tiny_models import needs_gpu

from sktime_wind import MSTGCNForecaster, TimeAttentionForecaster, make_wind_farm


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("cls", [MSTGCNForecaster, TimeAttentionForecaster])
def test_fit_of_a_fleet(benchmark, cls, device):
    benchmark.group = f"{cls.__name__} on 134 simulated turbines"
    y, _ = make_wind_farm(30_000, freq="10min", n_sites=134)
    model = cls(device=device, random_state=0)
    model.clone().set_params(max_steps=8).fit(y.groupby("site").head(300), fh=12)  # starts the device
    loss = benchmark.pedantic(model.fit, (y,), {"fh": 12}).history_["validation_loss"].min()
    benchmark.extra_info["validation_loss"] = loss
    assert loss < model.history_["validation_loss"].iloc[0]
