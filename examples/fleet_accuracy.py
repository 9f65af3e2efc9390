"""Score one network for a whole fleet on four fixed tasks, as shares of persistence's errors.

Usage: python examples/fleet_accuracy.py DATA_FOLDER [--tasks NAME ...] [--no-graph] [--seeds 0 1 2]

Each model is fitted on the first 80% of the rows and forecasts from 160 cutoffs spread over the rest. A
site's errors are divided by its peak. Choose settings with --validation, which drops the last 20% first.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import sktime_wind
from sktime_wind.datasets import load_gefcom2014

DECILES = np.arange(1, 10) / 10
N_CUTOFFS = 160
HORIZONS = {"aemo-12h": 12, "gefcom-12h": 12, "gefcom-24h-nwp": 24, "sdwpf-2h": 12}
FILES = {"aemo-12h": "aemo_2020_power.parquet", "sdwpf-2h": "sdwpf_2021_power.parquet"}


def load(folder, task):
    """Power with a column for each site, sorted, and any weather forecasts on (site, time)."""
    if task in FILES:
        return pd.read_parquet(folder / "fleets" / FILES[task]).astype(float).sort_index(axis=1), None
    y, X = load_gefcom2014(folder / "gefcom2014")
    weather = X[["u100", "v100"]].assign(
        speed_100m=np.hypot(X.u100, X.v100), speed_10m=np.hypot(X.u10, X.v10)
    )
    return y["power"].unstack("site")[:"2013-12-01 00:00"], weather if task.endswith("nwp") else None


def as_panel(power):
    return pd.concat(dict(power.items()), names=["site", "time"]).to_frame("power")


def score(model, table, X, horizon):
    split, leads, power = int(0.8 * len(table)), np.arange(1, horizon + 1), table.to_numpy()
    began = time.perf_counter()
    model.fit(as_panel(table[:split]), X, fh=leads)
    seconds = time.perf_counter() - began

    cutoffs = np.linspace(split, len(table) - horizon, N_CUTOFFS).astype(int) - 1
    cutoffs = cutoffs[np.isfinite(power[cutoffs]).mean(1) > 0.5]
    mean, quantiles = model.predict_rolling(as_panel(table), X, table.index[cutoffs], leads, DECILES)
    peaks = table[:split].quantile(0.995).to_numpy()[:, None]
    truth = power[cutoffs[:, None] + leads].swapaxes(1, 2)  # [cutoff, site, lead]
    persistence_errors = (truth - power[cutoffs, :, None]) / peaks
    known = np.isfinite(persistence_errors)
    errors, misses = (
        ((truth - mean) / peaks)[known],
        ((truth[..., None] - quantiles) / peaks[..., None])[known],
    )
    mse = np.mean(errors**2) / np.mean(persistence_errors[known] ** 2)
    pinball = np.mean(misses * (DECILES - (misses < 0))) / (np.abs(persistence_errors[known]).mean() / 2)
    covered = np.mean((misses[:, 0] >= 0) & (misses[:, -1] <= 0))
    return f"MSE {mse:.4f}  pinball {pinball:.4f}  80% interval covers {covered:.1%}  fit {seconds:.0f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=HORIZONS, default=list(HORIZONS))
    parser.add_argument("--models", nargs="+", default=["MSTGCNForecaster", "TimeAttentionForecaster"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--no-graph", action="store_true", help="leave no path between the sites")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    for task in options.tasks:
        table, X = load(options.data, task)
        table = table[: int(0.8 * len(table))] if options.validation else table
        for name, seed in product(options.models, options.seeds):
            model = getattr(sktime_wind, name)(
                known_future="all", use_graph=not options.no_graph, random_state=seed
            )
            print(f"{task:15} {name:24} seed {seed}  {score(model, table, X, HORIZONS[task])}", flush=True)


if __name__ == "__main__":
    main()
