"""GEFCom2014's wind track, by the competition's protocol.

Usage: python examples/gefcom2014.py DATA_FOLDER [--months 2013-01 ...] [--climatology]

For each month, train on all ten farms' earlier rows, and forecast 99 quantiles for every hour of the month
from weather forecasts alone. The months of 2013 are the competition's; choose settings on those of 2012.
--climatology forecasts each farm's past quantiles instead: the organisers' benchmark, which scored 0.08671.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from sktime_wind import WeatherToPowerForecaster
from sktime_wind.datasets import load_gefcom2014

PERCENTILES = np.arange(1, 100) / 100


def with_speeds(X):
    return X.assign(speed10=np.hypot(X.u10, X.v10), speed100=np.hypot(X.u100, X.v100))


def pinball(truth, quantiles):
    """The mean loss over the measured hours."""
    misses = np.asarray(truth).reshape(-1, 1) - np.asarray(quantiles)
    return np.nanmean(misses * (PERCENTILES - (misses < 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--months", nargs="+", default=[f"2013-{month:02}" for month in range(1, 13)])
    parser.add_argument("--climatology", action="store_true")
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    options = parser.parse_args()
    y, X = load_gefcom2014(options.data / "gefcom2014")
    X, times, losses = with_speeds(X), y.index.get_level_values("time"), []
    for month in options.months:
        # Stamps mark the hour's end, so midnight on the first belongs to the month before.
        start = pd.Timestamp(month)
        past, ahead = times <= start, (times > start) & (times <= start + pd.offsets.MonthBegin())
        n_hours, began = times[ahead].nunique(), time.perf_counter()
        if options.climatology:
            by_site = y["power"][past].groupby(level="site").quantile(PERCENTILES).unstack()
            quantiles = by_site.to_numpy().repeat(n_hours, axis=0)
        else:
            model = WeatherToPowerForecaster(
                known_future="all", capacity=1.0, max_steps=options.max_steps, random_state=0
            ).fit(y[past], X=X[past])
            quantiles = model.predict_quantiles(range(1, n_hours + 1), X=X[ahead], alpha=list(PERCENTILES))
        losses.append(pinball(y[ahead], quantiles))
        print(f"{month}  {losses[-1]:.5f}  {time.perf_counter() - began:.0f} s", flush=True)
    print(f"mean     {np.mean(losses):.5f}")


if __name__ == "__main__":
    main()
