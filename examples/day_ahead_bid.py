"""Bid tomorrow's hourly power at noon, from the weather runs published by then.

    python examples/day_ahead_bid.py FOLDER

FOLDER holds the GEFCom2012 wind track (Hong et al., 2014); `load_gefcom2012` says where to get it.
"""

import argparse

import pandas as pd

from sktime_wind import MSTGCNForecaster, align_runs, backtest
from sktime_wind.datasets import load_gefcom2012
from sktime_wind.market import Gate

GATE = Gate("12:00")
FIRST_GATE = pd.Timestamp("2010-12-31 12:00")
# The data does not say when a run came out. Five hours lets the bid use midnight's run, and not noon's.
DELAY = "5h"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    y, runs = load_gefcom2012(parser.parse_args().folder, farm=1)
    y = y[: runs.index.get_level_values("valid_time").max()]
    X = align_runs(runs[["u", "v", "speed"]], y.index, DELAY, horizon=max(GATE.all_leads(y.index)))

    model = MSTGCNForecaster(capacity=1.0, random_state=0)
    result = backtest(model, y, X, gate=GATE, start=FIRST_GATE, alpha=[0.1, 0.5, 0.9])

    training = y[y.index < FIRST_GATE]
    hourly_mean = training.groupby(training.index.hour).mean().to_numpy()
    errors = {
        type(model).__name__: result.errors,
        "climatology": hourly_mean - result.actuals,
        "persistence": result.persistence().errors,
    }
    scores = {
        name: {"MAE": error.abs().stack().mean(), "RMSE": (error**2).stack().mean() ** 0.5}
        for name, error in errors.items()
    }
    print(f"{len(result.forecasts)} daily bids; {result.n_skipped} days skipped for want of a weather run.")
    print("Errors as a share of capacity:", pd.DataFrame(scores).T.round(3), sep="\n")
    print(f"The 80% interval held {result.scores()['coverage'].iloc[0]:.0%} of the hours.")

    print("\nThe last bid:", result.stitched().tail(24).round(2), sep="\n")


if __name__ == "__main__":
    main()
