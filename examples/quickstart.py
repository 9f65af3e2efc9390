"""Forecast a wind farm 12 steps ahead, score it beside persistence, and plot the last days.

With no argument the farm is simulated, and a simulated fleet follows. A State Grid file gives a real farm.
"""

import argparse

from sktime_wind import MSTGCNForecaster, NielsenForecaster, backtest, compare, make_wind_farm
from sktime_wind.datasets import load_stategrid
from sktime_wind.evaluation import plot_forecast

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", help="one site's xlsx or CSV file")
parser.add_argument("--plot", default="quickstart.png", help="where to save the plot (%(default)s)")
parser.add_argument("--max-steps", type=int, help="cut training short, for a quick look")
args = parser.parse_args()

if args.path:
    try:
        y, X = load_stategrid(args.path)
    except (OSError, ValueError, ImportError) as error:
        parser.error(str(error))
    known_future = ()  # every column is a measurement
else:
    y, X = make_wind_farm()
    known_future = ("nwp_speed", "nwp_direction")
print(f"{args.path or 'Simulated farm'}: {len(y):,} rows. Fitting on the first 80%, forecasting the rest.")

model = MSTGCNForecaster(
    known_future=known_future, capacity=y.attrs.get("capacity"), max_steps=args.max_steps, random_state=0
)
result = backtest(model, y, X, fh=12, start=0.8, alpha=[0.1, 0.25, 0.75, 0.9])
table = compare({"MST-GCN": result, "Nielsen": NielsenForecaster()}, y, fh=12, start=0.8)

print(f"\n{len(result.forecasts):,} forecasts of 12 steps; skill is the share of persistence's MSE removed.")
print(table[["rmse", "mae", "r2", "skill", "dm_pvalue", "fit_seconds"]].round(3).to_string(na_rep=""))
print(f"\nMST-GCN's 80% interval held {table.coverage['MST-GCN']:.0%} of the actuals.")

if not args.path:
    fleet, _ = make_wind_farm(4000, freq="h", n_sites=8)
    models = {
        "sites read each other": MSTGCNForecaster(max_steps=args.max_steps or 300, random_state=0),
        "each reads itself": MSTGCNForecaster(
            max_steps=args.max_steps or 300, random_state=0, use_graph=False
        ),
    }
    print("\nSimulated fleet: one network for 8 farms, 6 hours ahead, from power alone.")
    print(compare(models, fleet, fh=6)[["nrmse", "skill", "fit_seconds"]].round(3).to_string())

try:
    ax = plot_forecast(result.select(result.forecasts.index[-384:]), lead=4)
except ModuleNotFoundError as error:
    print(f"No plot was drawn. {error}")
else:
    ax.figure.savefig(args.plot, dpi=150)
    print(f"Saved the plot as {args.plot}.")
