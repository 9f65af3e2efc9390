"""The screen believes real series, wherever a fit begins and however short it is.

With SKTIME_WIND_STARTS=3, the sweep takes every series from that many starts for each length of fit.
"""

import os
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from tiny_models import tiny

from sktime_wind import MSTGCNForecaster, NetworkForecaster, NielsenForecaster, backtest
from sktime_wind.baselines import PersistenceBaseline
from sktime_wind.data import tally
from sktime_wind.datasets import (
    load_gefcom2012,
    load_gefcom2014,
    load_german_tso,
    load_kaggle_site,
    load_stategrid,
)

DAY = pd.Timedelta("1D")
NOT_POWER = r"^(?:fc_|capacity|boa)"


def table(path):
    frame = pd.read_parquet(path)
    frame = frame.set_index("time") if "time" in frame else frame
    return frame.loc[:, ~frame.columns.astype(str).str.contains(NOT_POWER)].astype(float)


@pytest.fixture(scope="module")
def series(data_dir):
    paths = [*data_dir.glob("*/*_power.parquet"), *data_dir.glob("totals/[be][pl]*[am].parquet")]
    found = {f"{path.stem} {name}": y for path in sorted(paths) for name, y in table(path).items()}
    for folder, load in [
        ("stategrid", load_stategrid),
        ("german-tso", load_german_tso),
        ("kaggle-sites", load_kaggle_site),
    ]:
        for path in sorted(data_dir.glob(f"{folder}/*.csv")):
            found[path.stem] = load(path)[0]
    for site, y in load_gefcom2014(data_dir / "gefcom2014")[0]["power"].groupby(level=0):
        found[f"gefcom2014 {site}"] = y.droplevel(0)
    found |= {f"gefcom2012 {n}": load_gefcom2012(data_dir / "gefcom2012", n)[0] for n in range(1, 8)}
    # Horns Rev's first days are three-hourly, which fit refuses as mixed steps.
    return {name: y.iloc[100:] if "horns" in name else y for name, y in found.items()}


def serve(y, start, n_days):
    """Fit on some days, then update daily for two weeks and monthly to the end. Gives each doubted stamp."""
    fitted_until = y.index[start] + n_days * DAY
    days = np.r_[0:14, 14 : (y.index[-1] - fitted_until).days + 31 : 30]
    edges = np.unique(y.index.searchsorted([fitted_until + day * DAY for day in days]))
    with tally.collecting() as doubted:
        model = NielsenForecaster().fit(y.iloc[start : edges[0]], fh=1)
        for first, stop in pairwise(edges):
            model.update(y.iloc[first:stop], update_params=False)
    return pd.concat([y.iloc[:0], *(own for fault, own in doubted.items() if fault.problem.sets_aside)])


def sweep(series, n_starts, rng):
    """For each fit, how many readings followed it, and how many were ever doubted."""
    for name, y in series.items():
        for n_days in (1, 3, 14, 90):
            n_rows = n_days * DAY // y.index.to_series().diff().median()
            is_measured = y.notna().iloc[::-1].rolling(n_rows).mean().iloc[::-1] > 0.5
            for start in rng.choice(np.flatnonzero(is_measured), n_starts) if is_measured.any() else ():
                yield name, n_days, start, y.iloc[start:].count(), len(serve(y, start, n_days))


def test_no_real_series_is_refused_and_under_one_reading_in_10000_is_doubted(series):
    rng, n_starts = np.random.default_rng(0), int(os.environ.get("SKTIME_WIND_STARTS", 0))
    names = (
        list(series) if n_starts else [*rng.choice(list(series), 8), "aemo_2020_power GRANWF1", "bpa power"]
    )
    fits = sweep({name: series[name] for name in names}, n_starts or 1, rng)
    counts = pd.DataFrame(fits, columns=["series", "days", "start", "readings", "doubted"])
    print(counts[["readings", "doubted"]].agg(["count", "sum"]), counts.nlargest(40, "doubted"), sep="\n")
    assert counts["doubted"].sum() < 1e-4 * counts["readings"].sum()


@pytest.mark.filterwarnings("error::sktime_wind.ImpossibleReadingsWarning")
@pytest.mark.parametrize("capacity", [None, 2050])
def test_a_turbine_that_was_fitted_in_a_calm_is_believed_when_the_wind_returns(series, capacity):
    y = series["la_haute_borne_power R80736"]["2014-03-30 07:40":]
    last = 172 + int((y.iloc[172:] > 1200).to_numpy().argmax())
    for model in (
        PersistenceBaseline(capacity=capacity),
        MSTGCNForecaster(capacity=capacity, random_state=0),
    ):
        model.fit(y.iloc[:172], fh=1).update(y.iloc[172 : last + 1])
        assert model.predict().item() > 0.6 * y.iloc[last]


def test_a_fleet_is_backtested_and_served_while_a_farm_is_being_built(data_dir):
    wide = table(data_dir / "fleets" / "aemo_2020_power.parquet")
    y = wide.rename_axis(index="time", columns="site").unstack().to_frame("power")
    result = backtest(NielsenForecaster(), y, fh=2, start=0.1, step=48)
    assert result.actuals.loc["GRANWF1"].max(axis=None) > 0.8 * wide["GRANWF1"].max()
    model = NielsenForecaster().fit(wide[:"2020-02-14"], fh=2)
    for _, rows in wide["2020-02-15":].groupby(lambda stamp: stamp.date()):
        model.update(rows)
    assert model.cutoff[0] == wide.index[-1]


def test_a_farm_that_was_fitted_in_an_outage_is_believed_when_it_restarts(series):
    y = series["aemo_2020_power BALDHWF1"]
    for day in (5, 10, 15, 20):
        assert len(serve(y, y.index.searchsorted(f"2020-06-{day:02}"), 3)) < 12


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_operators_forecast_of_power_is_not_taken_for_wind(data_dir):
    y = table(data_dir / "day-ahead" / "longyuan_power.parquet")["f02"]
    runs = pd.read_parquet(data_dir / "day-ahead" / "longyuan_nwp.parquet").query("site == 'f02'")
    X = runs.groupby("valid_time")[["operator_fc_mw"]].first().reindex(y.index)
    model = tiny(NetworkForecaster, known_future="all").fit(y[:"2022-07-10"], X, fh=4)
    assert model.update(y["2022-07-11":], X, update_params=False).cutoff[0] == y.index[-1]


def test_a_gale_is_not_taken_for_wind_in_another_unit(data_dir):
    power = table(data_dir / "day-ahead" / "cnr_power.parquet")
    runs = pd.read_parquet(data_dir / "day-ahead" / "cnr_nwp.parquet")
    speeds = runs.assign(speed=np.hypot(runs["u"], runs["v"]).astype(float), time=runs["valid_time"])
    X = speeds.pivot_table("speed", ["site", "time"], "model", observed=True).add_prefix("speed_")
    y = power.rename_axis(index="time", columns="site").unstack().to_frame("power")
    X = X.reindex(y.index).groupby("site").ffill().groupby("site").bfill()
    result = backtest(tiny(NetworkForecaster, known_future="all"), y, X, fh=4, start=0.5, step=24)
    assert result.forecasts.index.get_level_values(-1).max().month == power.index[-1].month
