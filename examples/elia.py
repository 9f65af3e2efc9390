"""Score Elia's day-ahead forecast of Belgium's wind power, and improve on it up to 13 hours ahead.

    python examples/elia.py FILE

The data is Elia's (CC BY 4.0): "Wind power production estimation and forecast on Belgian grid", from its
open data portal, summed over the regions. FILE is a Parquet table on the start of each quarter-hour in UTC,
with the columns power (measured, in MW), capacity (monitored) and fc_day_ahead_11h.
"""

import argparse

import pandas as pd

from sktime_wind import MSTGCNForecaster, compare
from sktime_wind.baselines import RidgeBaseline
from sktime_wind.evaluation import backtest_each, score_log, write_report

ZONE = "Europe/Brussels"
# Elia's forecast lost most of its bias in mid-2023, so most training rows show one that is gone.
FIRST_ROW, FIRST_TEST_ROW = "2022-01-01", "2024-01-01"
STEP, N_LEADS = pd.Timedelta("15min"), 52
# Elia publishes each day's forecast at 11:00 the day before, so every value is out 13 hours ahead or more.
PUBLISHED, SHORTEST_NOTICE = pd.Timedelta("11h"), pd.Timedelta("13h")


def as_log(forecast: pd.Series) -> pd.DataFrame:
    """Each value, with the time at which it was published."""
    day_before = forecast.index.tz_localize(None).normalize() - pd.Timedelta(days=1)
    issued = (day_before + PUBLISHED).tz_localize(ZONE)
    return pd.DataFrame({"issue_time": issued, "valid_time": forecast.index, "forecast": forecast})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    options = parser.parse_args()
    data = pd.read_parquet(options.file).tz_localize("UTC").tz_convert(ZONE)[FIRST_ROW:]
    y, X = data["power"], data[["fc_day_ahead_11h"]]
    log, capacity = as_log(X["fc_day_ahead_11h"]), float(data["capacity"][FIRST_TEST_ROW:].iloc[0])

    bids = score_log(log, y, start=FIRST_TEST_ROW, gate="12:00", capacity=capacity)
    print(f"Elia's forecast as {len(bids.forecasts)} day-ahead bids:")
    print(compare({"Elia": bids})[["n", "rmse", "mae", "bias", "nrmse"]].round(3))

    shared = {"known_future": ("fc_day_ahead_11h",), "capacity": capacity}
    models = {
        "MST-GCN": MSTGCNForecaster(**shared, max_steps=options.max_steps, random_state=0),
        "ridge": RidgeBaseline(**shared, window_length=N_LEADS),
    }
    results = backtest_each(models, y, X, N_LEADS, FIRST_TEST_ROW, alpha=[0.1, 0.5, 0.9])
    for result in results.values():
        if result.forecaster.rows_read_ahead(result.forecasts.columns) * STEP > SHORTEST_NOTICE:
            raise SystemExit("These leads read Elia's forecast before it was published. Use align_runs.")
    results["Elia"] = score_log(log, y, N_LEADS, FIRST_TEST_ROW, capacity=capacity)

    rmse = pd.DataFrame(
        {
            lead: compare({name: result.select(leads=[lead]) for name, result in results.items()})["rmse"]
            for lead in range(1, N_LEADS + 1)
        }
    ).T
    print("\nRMSE in MW, by quarter-hours ahead:", rmse.round(1), sep="\n")
    for name in models:
        print(f"{name} beats Elia at {(rmse[name] < rmse['Elia']).sum()} of {N_LEADS} leads.")
    longest = {name: result.select(leads=[N_LEADS]) for name, result in results.items()}
    print("\nAt the last lead:")
    print(compare(longest, reference="Elia")[["n", "rmse", "skill", "coverage", "dm_pvalue"]].round(3))
    title = "Belgian wind power in MW (data: Elia, CC BY 4.0)"
    print("Wrote", write_report(results, "elia.html", title=title, reference="Elia"))


if __name__ == "__main__":
    main()
