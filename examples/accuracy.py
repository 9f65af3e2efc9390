"""Score the default forecasters on five fixed tasks, as shares of persistence's errors.

Usage: python examples/accuracy.py DATA_FOLDER [--models NAME ...] [--validation]

Each model is fitted on the first 80% of a series and forecasts from 250 cutoffs spread over the rest.
NAME is a forecaster of sktime_wind or a baseline. Choose settings with --validation, which drops the last
20% of every series first.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import sktime_wind
from sktime_wind.baselines import BASELINES, make_baseline
from sktime_wind.datasets import load_gefcom2014, load_german_tso, load_kaggle_site, load_stategrid

DECILES = np.arange(1, 10) / 10
N_CUTOFFS = 250


def tasks(folder):
    """Name, power, X, horizon, and whether X is known ahead."""
    y, X = load_stategrid(folder / "stategrid" / "site1_first_20000.csv")
    speeds = X[["speed_10m", "speed_50m", "speed_hub"]]
    yield "stategrid-3h", y, speeds.where(speeds >= 0), 12, False
    yield "50hertz-24h", *load_german_tso(folder / "german-tso" / "50Hertz.csv"), 96, False
    y, X = load_kaggle_site(folder / "kaggle-sites" / "Location1.csv")
    speeds = X[["windspeed_100m", "windspeed_10m", "windgusts_10m"]]
    yield "location1-48h", y, speeds, 48, False
    yield "location1-48h-nwp", y, speeds, 48, True
    y, X = (part[:"2013-12-01 00:00"] for part in load_gefcom2014(folder / "gefcom2014", site=1))
    weather = X[["u100", "v100"]].assign(
        speed_100m=np.hypot(X.u100, X.v100), speed_10m=np.hypot(X.u10, X.v10)
    )
    yield "gefcom1-24h-nwp", y, weather, 24, True


def score(name, y, X, horizon, known_ahead):
    known_future = tuple(X) if known_ahead else ()
    if name in BASELINES:
        model = make_baseline(name, known_future=known_future)
    else:
        model = getattr(sktime_wind, name)(known_future=known_future, random_state=0)
    split, leads, power = int(0.8 * len(y)), np.arange(1, horizon + 1), y.to_numpy()
    began = time.perf_counter()
    model.fit(y.iloc[:split], X=None if X is None else X.iloc[:split], fh=leads)
    seconds = time.perf_counter() - began

    cutoffs = np.linspace(split, len(y) - horizon, N_CUTOFFS).astype(int) - 1
    cutoffs = cutoffs[np.isfinite(power[cutoffs[:, None] + np.arange(horizon + 1)]).all(1)]
    truth = power[cutoffs[:, None] + leads]
    persistence_errors = truth - power[cutoffs, None]
    alpha = DECILES if model.get_tag("capability:pred_int") else None
    mean, quantiles = model.predict_rolling(y, X, y.index[cutoffs], leads, alpha)
    line = f"MSE {np.mean((truth - mean) ** 2) / np.mean(persistence_errors**2):.3f}"
    if quantiles is not None:
        misses = truth[..., None] - quantiles
        pinball = np.mean(misses * (DECILES - (misses < 0))) / (np.abs(persistence_errors).mean() / 2)
        covered = np.mean((misses[..., 0] >= 0) & (misses[..., -1] <= 0))
        line += f"  pinball {pinball:.3f}  80% interval covers {covered:.1%}"
    return f"{line}  fit {seconds:.0f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["MSTGCNForecaster", "TimeAttentionForecaster"])
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    for task, y, X, horizon, known_ahead in tasks(options.data):
        rows = int(0.8 * len(y)) if options.validation else len(y)
        for name in options.models:
            result = score(name, y.iloc[:rows], None if X is None else X.iloc[:rows], horizon, known_ahead)
            print(f"{task:18} {name:24} {result}", flush=True)


if __name__ == "__main__":
    main()
