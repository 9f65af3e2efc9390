"""What pretraining on a fleet is worth to a farm with 14 days of history, on GEFCom2014.

Usage: python examples/new_farm.py DATA_FOLDER [--start 2013-01-01]

Each half of the ten farms is new in turn. The fleet is the other half, less any farm that shares a new
farm's weather series, up to the end of those 14 days.
Both models then forecast 24 hours from every fifth hour of the next 60 days, without refitting.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from gefcom2014 import PERCENTILES, pinball, with_speeds

from sktime_wind import MSTGCNForecaster, backtest
from sktime_wind.datasets import load_gefcom2014

LEADS = range(1, 25)


def loss(model, power, weather, cutoff):
    result = backtest(
        model, power, weather, LEADS, start=cutoff + power.index.freq, step=5, alpha=PERCENTILES
    )
    quantiles = np.stack([result.quantiles[level].to_numpy().ravel() for level in PERCENTILES], 1)
    return pinball(result.actuals, quantiles)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--start", type=pd.Timestamp, default="2013-01-01")
    options = parser.parse_args()
    y, X = load_gefcom2014(options.data / "gefcom2014")
    X, cutoff = with_speeds(X), options.start + pd.Timedelta(days=14)
    sites, times = (y.index.get_level_values(level) for level in ("site", "time"))
    period, losses = slice(options.start, cutoff + pd.Timedelta(days=60)), {}
    cold = MSTGCNForecaster(known_future=tuple(X), capacity=1.0, random_state=0)
    for new in np.array_split(sites.unique(), 2):
        fleet = [site for site in sites.unique() if not any(np.allclose(X.loc[site], X.loc[n]) for n in new)]
        known = sites.isin(fleet) & (times <= cutoff)
        warm = cold.clone().pretrain(y[known], X=X[known], fh=list(LEADS))
        for site in new:
            farm = y["power"].loc[site][period], X.loc[site][period], cutoff
            losses[site] = {"from nothing": loss(cold, *farm), "pretrained": loss(warm, *farm)}
    table = pd.DataFrame(losses).T
    table.loc["mean"] = table.mean()
    print(table.assign(change=table["pretrained"] / table["from nothing"] - 1).round(4))


if __name__ == "__main__":
    main()
