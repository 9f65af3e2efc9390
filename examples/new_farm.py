"""What pretraining is worth to a farm with a few days of history, on GEFCom2014.

Usage: python examples/new_farm.py DATA_FOLDER [--no-weather] [--days 14] [--start 2013-01-01]

Each of the ten farms is new in turn, and forecasts 24 hours from every fifth hour of the next 60 days,
without refitting. With weather forecasts, it starts from a model of the other half of the farms, less any
that shares its weather series, trained up to the same day. Without, it has the package's pretrained member.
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


def pretrained_on_the_others(model, y, X, new, cutoff):
    sites, times = (y.index.get_level_values(level) for level in ("site", "time"))
    fleet = [site for site in sites.unique() if not any(np.allclose(X.loc[site], X.loc[own]) for own in new)]
    known = sites.isin(fleet) & (times <= cutoff)
    return model.clone().pretrain(y[known], X=X[known], fh=list(LEADS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-weather", action="store_true")
    parser.add_argument("--days", type=int, default=14)
    parser.add_argument("--start", type=pd.Timestamp, default="2013-01-01")
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    options = parser.parse_args()
    y, X = load_gefcom2014(options.data / "gefcom2014")
    X, cutoff = with_speeds(X), options.start + pd.Timedelta(days=options.days)
    period, losses = slice(options.start, cutoff + pd.Timedelta(days=60)), {}
    default = MSTGCNForecaster(known_future="all", capacity=1.0, max_steps=options.max_steps, random_state=0)
    cold = default.clone().set_params(use_zero_shot=False)
    for new in np.array_split(y.index.unique("site"), 2):
        warm = default if options.no_weather else pretrained_on_the_others(default, y, X, new, cutoff)
        for site in new:
            farm = y["power"].loc[site][period], None if options.no_weather else X.loc[site][period], cutoff
            losses[site] = {"from nothing": loss(cold, *farm), "pretrained": loss(warm, *farm)}
    table = pd.DataFrame(losses).T
    table.loc["mean"] = table.mean()
    print(table.assign(change=table["pretrained"] / table["from nothing"] - 1).round(4))


if __name__ == "__main__":
    main()
