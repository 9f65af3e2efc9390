"""A simulated fleet in service for a year, with every kind of fault at some sites, in any combination."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest

from sktime_wind import InputFaultWarning, MSTGCNForecaster, align_runs, make_wind_farm

N_TRAINING, N_DAYS, LEADS, ALPHA = 24 * 90, 365, list(range(1, 25)), [0.1, 0.5, 0.9]
# With SKTIME_WIND_SEEDS=5, it runs that many seeds with the default settings.
N_SEEDS = int(os.environ.get("SKTIME_WIND_SEEDS", 0))
SETTINGS = {} if N_SEEDS else {"max_steps": 40, "n_members": 1, "width": 8, "window_length": 24}
STARTS, ENDS = 0.04, 0.3  # the daily chances of each fault at each faulty site


def in_a_cell(value):
    def fault(frame, rng):
        frame = frame.astype(object) if isinstance(value, str) else frame.copy()
        frame.iloc[rng.integers(len(frame)), rng.integers(frame.shape[1])] = value
        return frame

    return fault


def in_a_stamp(shift):
    def fault(frame, rng):
        stamps = frame.index.to_series()
        stamps.iloc[rng.integers(len(frame))] += pd.Timedelta(shift)
        return frame.set_axis(pd.DatetimeIndex(stamps))

    return fault


OF_ANY_FRAME = [
    *map(in_a_cell, [np.nan, -999.0, np.inf, -np.inf, 1e30, "n/a"]),
    *map(in_a_stamp, ["1s", "-7min", "3650D", "-3650D", "30D", "NaT"]),
    lambda frame, rng: frame.sample(frac=1, random_state=rng),
    lambda frame, rng: pd.concat([frame, frame[:3]]),
    lambda frame, rng: pd.concat([frame, frame[-1:].map(lambda value: 1.0)]),
    lambda frame, rng: frame[:-1] if len(frame) > 1 else frame,
    lambda frame, rng: frame.set_axis(frame.index + pd.Timedelta("1s")),
    lambda frame, rng: frame[:0],
]
OF_POWER = [
    *(lambda frame, rng, factor=factor: frame * factor for factor in (1000, 0.001, -1, 0, np.nan)),
    lambda frame, rng: frame.set_axis(frame.index + pd.Timedelta("2D")),
    *OF_ANY_FRAME,
]
OF_WEATHER = [
    *(lambda frame, rng, factor=factor: frame * factor for factor in (3.6, np.nan)),
    lambda frame, rng: frame.filter(regex="^(?!late)"),
    lambda frame, rng: frame.filter(like="late"),
    *OF_ANY_FRAME,
]
OF_NAMES = [lambda name: f" {name} ", str.upper, lambda name: f"{name} II"]


class Faults:
    """Each fault comes and goes by itself, at each faulty site."""

    def __init__(self, sites, rng):
        self.rng, self.active = rng, {site: {} for site in sites}

    def apply(self, frame, faults):
        parts = {}
        for site, own in frame.groupby("site"):
            own, name = own.droplevel("site"), site
            for fault in self._in_force(site, faults):
                own = fault(own, self.rng) if own.size else own
            for fault in self._in_force(site, OF_NAMES):
                name = fault(name)
            parts[name] = own
        return pd.concat(parts, names=["site", "time"])

    def _in_force(self, site, faults):
        if site not in self.active:
            return []
        draws, was = self.rng.random(len(faults)), self.active[site].get(id(faults), False)
        now = self.active[site][id(faults)] = np.where(was, draws > ENDS, draws < STARTS)
        return [fault for fault, is_on in zip(faults, now, strict=True) if is_on]


def runs_of(speed, rng):
    """A second weather model, with an error of its own, twice a day."""
    stamps = speed.index.unique("time")
    issued = stamps[:-48:12].repeat(48)
    valid = issued + pd.to_timedelta(np.arange(len(issued)) % 48 + 1, unit="h")
    times = pd.MultiIndex.from_arrays([issued, valid], names=["issue_time", "valid_time"])
    by_site = {
        site: pd.DataFrame(
            {"late_speed": np.abs(own[site][valid].to_numpy() + rng.normal(0, 1, len(valid)))}, times
        )
        for site, own in speed.groupby("site")
    }
    return pd.concat(by_site, names=["site"])


@pytest.mark.filterwarnings("ignore::sktime_wind.StaleRunWarning")
@pytest.mark.parametrize("seed", range(N_SEEDS or 1))
def test_every_site_always_gets_a_forecast_and_the_healthy_lose_nothing(seed):
    rng = np.random.default_rng(seed)
    y, X = make_wind_farm(N_TRAINING + 24 * (N_DAYS + 3), freq="h", n_sites=7, random_state=seed)
    sites, stamps, capacity = y.index.unique("site"), y.index.unique("time"), y.attrs["capacity"]
    y.attrs, X.attrs, faulty = {}, {}, rng.choice(sites, 3, replace=False)
    rows = np.tile(np.arange(len(stamps)), len(sites))

    runs, columns = runs_of(X["nwp_speed"], rng), X[["mast_speed", "nwp_speed"]]
    X = columns.join(align_runs(runs, y.index, delay="5h", horizon=24))
    issued = runs.index.get_level_values("issue_time")
    is_faulty = runs.index.isin(faulty, level="site") & (issued > stamps[N_TRAINING])
    is_late = is_faulty & (rng.random(367)[issued.dayofyear] < 0.15)
    runs[is_faulty & (rng.random(len(runs)) < 0.01)] = -999
    with pytest.warns(InputFaultWarning):
        faulty_X = columns.join(align_runs(runs[~is_late], y.index, delay="5h", horizon=24))

    model = MSTGCNForecaster(known_future=("nwp_speed",), capacity=capacity, random_state=seed, **SETTINGS)
    model.fit(y[rows < N_TRAINING], X[rows < N_TRAINING], fh=LEADS)
    ends = N_TRAINING + 24 * np.arange(1, N_DAYS + 1)
    fault_free, _ = model.predict_rolling(y, X, stamps[ends - 1], LEADS)

    faults, means = Faults(faulty, rng), []
    tops = np.array([capacity[site] for site in sites])[:, None, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputFaultWarning)
        for end in ends:
            is_today = (rows >= end - 24) & (rows < end)
            weather = faults.apply(faulty_X[(rows >= end - 24) & (rows < end + 24)], OF_WEATHER)
            model.update(faults.apply(y[is_today], OF_POWER), weather, update_params=False)
            mean, quantiles = model.predict(X=weather), model.predict_quantiles(X=weather, alpha=ALPHA)
            assert mean.index.equals(y.index[(rows >= end) & (rows < end + 24)])
            values = np.hstack([mean, quantiles]).reshape(len(sites), len(LEADS), -1)
            assert ((values >= 0) & (values <= tops)).all()
            assert (np.diff(values[..., 1:]) >= 0).all()
            means.append(values[..., 0])

    truth = y.to_numpy().reshape(len(sites), -1)[:, ends[:, None] + np.arange(24)].swapaxes(0, 1)
    with_faults, without = (
        np.sqrt(((own - truth) ** 2).mean((0, 2))) for own in (np.array(means), fault_free)
    )
    print(
        "RMSE, as a share of the fault-free run's:",
        dict(zip(sites, (with_faults / without).round(4), strict=True)),
    )
    assert (with_faults / without)[~sites.isin(faulty)].max() < 1.02
