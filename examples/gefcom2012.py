"""GEFCom2012's wind track, by the competition's protocol but with no row from after a window.

Usage: python examples/gefcom2012.py DATA_FOLDER [--refit-every 26] [--max-steps N]

Seven farms are forecast for 156 windows of 48 hours, whose power stays hidden for good. The winner, who
could also train on the rows after each window, had an RMSE of 0.14567.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from sktime_wind import MSTGCNForecaster, align_runs
from sktime_wind.datasets import load_gefcom2012

HORIZON = 48
WINDOWS = pd.date_range("2011-01-01 01:00", periods=156, freq="84h")  # the first hour of each


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--refit-every", type=int, default=len(WINDOWS), help="in windows")
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    options = parser.parse_args()
    farms = {f"wp{number}": load_gefcom2012(options.data / "gefcom2012", number) for number in range(1, 8)}
    truth = pd.concat({name: y for name, (y, _) in farms.items()}, names=["site", "time"]).rename("power")
    runs = pd.concat({name: own[["u", "v", "speed"]] for name, (_, own) in farms.items()}, names=["site"])
    X, times = align_runs(runs, truth.index, "0h", HORIZON), truth.index.get_level_values("time")
    hidden = np.add.outer(WINDOWS.to_numpy(), np.arange(HORIZON) * np.timedelta64(1, "h"))
    y = truth.mask(times.isin(hidden.ravel())).to_frame()

    model, errors = MSTGCNForecaster(max_steps=options.max_steps, random_state=0), []
    for number, start in enumerate(WINDOWS):
        if number % options.refit_every == 0:
            model.fit(y[times < start], X[times < start], fh=HORIZON)
        else:
            new = (times >= WINDOWS[number - 1]) & (times < start)
            model.update(y[new], X[new], update_params=False)
        forecast = model.predict()["power"]
        errors.append(forecast - truth.loc[forecast.index])
    print(f"RMSE {np.sqrt(np.mean(np.square(errors))):.5f}")


if __name__ == "__main__":
    main()
