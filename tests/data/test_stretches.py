"""Mixed steps are refused where a panel is made for training, and gaps are not."""

import numpy as np
import pandas as pd
import pytest
from tiny_models import tiny

from sktime_wind import MSTGCNForecaster, NielsenForecaster, ZeroShotForecaster, backtest, make_wind_farm
from sktime_wind.data.stretches import check_one_step
from sktime_wind.market import to_step


def power(freq, days=6, start="2024-01-01"):
    n_rows = pd.Timedelta(days=days) // pd.Timedelta(freq)
    return make_wind_farm(n_rows, freq=freq)[0].set_axis(pd.date_range(start, periods=n_rows, freq=freq))


@pytest.mark.parametrize("minutes", [15, 20, 60])
def test_a_site_at_another_step_is_set_aside_unless_each_has_its_own_forecaster(minutes):
    sites = {"east": power("10min"), "west": power(f"{minutes}min")}
    long, wide = pd.concat(sites).to_frame(), pd.DataFrame(sites)
    message = f"10 minutes .* 'east'.* {minutes} minutes from 2024-01-01 00:00:00 at site 'west'.*to_step"
    for y in (long, wide):
        with pytest.warns(UserWarning, match="another step.*'west'.*to_step"):
            assert ZeroShotForecaster().fit(y, fh=4).sites_ == ["east"]
        with pytest.warns(UserWarning, match="another step.*'west'.*to_step"):
            assert backtest(ZeroShotForecaster(), y, fh=4).sites == ["east"]
        assert ZeroShotForecaster().fit(to_step(y, "1h"), fh=4).predict().notna().all(axis=None)
    with pytest.raises(ValueError, match=message):
        tiny(MSTGCNForecaster).pretrain(long, fh=[1, 2])
    for model in (NielsenForecaster(), tiny(MSTGCNForecaster, per_site=True)):
        stamps = model.fit(long, fh=[1, 2]).predict().loc["west"].index
        assert stamps[1] - stamps[0] == pd.Timedelta(minutes=minutes)


@pytest.mark.parametrize(
    ("first", "second", "days"), [(60, 15, 4), (10, 15, 4), (15, 10, 1), (60, 5, 0.25), (10, 60, 4)]
)
def test_a_long_stretch_at_another_step_is_refused(first, second, days):
    y = pd.concat([power(f"{first}min", 20), power(f"{second}min", days, "2024-01-21")])
    with pytest.raises(ValueError, match=f"{first} minutes .* {second} minutes from 2024-01-21 00:00"):
        NielsenForecaster().fit(y)


@pytest.mark.parametrize("missing", [0.1, 0.5, 0.9, 0.99])
def test_gaps_are_not_refused(missing):
    y = power("10min", 60)
    skips = (y.index.day == 9) & (y.index.minute > 0)
    gappy = y[(np.random.default_rng(0).uniform(size=len(y)) > missing)]
    check_one_step(pd.concat({"a": y[~skips], "b": gappy, "c": y[:1]}).to_frame())


def test_a_real_logger_that_skips_rows_for_days_is_not_refused(data_dir):
    y = pd.read_parquet(data_dir / "day-ahead" / "hornsrev_power.parquet")
    for days in (5, 14, 90, 2000):
        check_one_step(y[: 24 * days])
