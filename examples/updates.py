"""A year of daily updates on GEFCom2014's farms: sktime's default `update()` beside frozen weights.

Usage: python examples/updates.py DATA_FOLDER [--farms 1 2 3] [--days 365] [--max-steps N]

Each farm is fitted on January to November 2012, and then forecasts 24 hours ahead once a day. In two further
runs the farm is out for three weeks of the second month, with zeros or with no readings. Those weeks are
never scored.
"""

import argparse
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import gefcom_weather

from sktime_wind import MSTGCNForecaster
from sktime_wind.datasets import load_gefcom2014

DAY = 24
N_TRAINING = 334 * DAY
OUTAGE = slice(N_TRAINING + 35 * DAY, N_TRAINING + 56 * DAY)


def rmse(fitted, readings, X, n_days, update_params):
    model, errors = deepcopy(fitted), np.full(len(readings), np.nan)
    for start in range(N_TRAINING, N_TRAINING + n_days * DAY, DAY):
        day = slice(start, start + DAY)
        errors[day] = model.predict(X=X[day]) - readings[day]
        model.update(readings[day], X[day], update_params)
    errors[OUTAGE] = np.nan
    return np.sqrt(np.nanmean(errors**2))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--farms", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    options = parser.parse_args()
    rows = {}
    for farm in options.farms:
        y, X = load_gefcom2014(options.data / "gefcom2014", site=farm)
        X = gefcom_weather(X)
        model = MSTGCNForecaster(
            known_future="all", capacity=1.0, max_steps=options.max_steps, random_state=0
        )
        model.fit(y[:N_TRAINING], X, fh=DAY)
        for outage, reading in {"none": y[OUTAGE], "zeros": 0.0, "no readings": np.nan}.items():
            readings = y.copy()
            readings[OUTAGE] = reading
            frozen, updated = (rmse(model, readings, X, options.days, learns) for learns in (False, True))
            rows[farm, outage] = {"frozen": frozen, "updated": updated, "ratio": updated / frozen}
    print("RMSE as a share of capacity")
    print(pd.DataFrame(rows).T.rename_axis(["farm", "outage"]).round(4))


if __name__ == "__main__":
    main()
