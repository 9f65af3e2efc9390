"""Bid tomorrow's hourly power of seven farms at noon, as one portfolio, and write two reports.

    python examples/day_ahead_bid.py FOLDER

FOLDER holds the GEFCom2012 wind track (Hong et al., 2014); `load_gefcom2012` says where to get it.
The prices are simulated. So are the farms' sizes, since the data gives only shares of capacity.
"""

import argparse
from functools import partial

import pandas as pd

from sktime_wind import MSTGCNForecaster, align_runs, backtest
from sktime_wind.datasets import load_gefcom2012
from sktime_wind.evaluation import BacktestResult, write_report
from sktime_wind.market import Gate, Prices

GATE = Gate("12:00")
FIRST_GATE = pd.Timestamp("2010-12-31 12:00")
# The data does not say when a run came out. Nine hours suits ECMWF, and lets the bid use midnight's run.
DELAY = pd.Timedelta("9h")
BETWEEN_RUNS = pd.Timedelta("12h")
CAPACITY = 100.0  # MW at each farm
PRICES = Prices(day_ahead=50, surplus=40, shortfall=80)  # for each MWh
ALPHA = [0.1, 0.25, 0.5, 0.75, 0.9]


def load_portfolio(folder: str) -> tuple[pd.Series, pd.DataFrame]:
    """The farms' power, and the weather runs that were out at each hour."""
    farms = {f"farm {number}": load_gefcom2012(folder, number) for number in range(1, 8)}
    power = pd.concat({name: y for name, (y, _) in farms.items()}, names=["site", "time"])
    runs = pd.concat({name: own[["u", "v", "speed"]] for name, (_, own) in farms.items()}, names=["site"])
    # Power goes on after the last run, and no bid is made from those rows.
    times = power.index.get_level_values("time")
    last_run, last_forecast = (
        runs.index.get_level_values(name).max() for name in ("issue_time", "valid_time")
    )
    with_runs = power.index[times < last_run + DELAY + BETWEEN_RUNS]
    X = align_runs(runs, with_runs, DELAY, horizon=max(GATE.all_leads(power.index)))
    return CAPACITY * power[times <= last_forecast], X


def print_money(farms: BacktestResult, total: BacktestResult) -> None:
    costs = {
        settled: {
            "bidding the mean": result.costs(PRICES).sum(),
            "the optimal bid": result.optimal_bid(PRICES).costs(PRICES).sum(),
        }
        for settled, result in {"farm by farm": farms, "as a portfolio": total}.items()
    }
    print("\nMoney lost to imbalance, at simulated prices:")
    print(pd.DataFrame(costs).to_string(float_format="{:,.0f}".format))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    arguments = parser.parse_args()
    y, X = load_portfolio(arguments.folder)

    model = MSTGCNForecaster(capacity=CAPACITY, max_steps=arguments.max_steps, random_state=0)
    farms = backtest(model, y, X, gate=GATE, start=FIRST_GATE, alpha=ALPHA, n_scenarios=500)
    total = farms.total()
    results = {"farms": farms, "total": total}

    print(f"{len(total.forecasts)} daily bids; {total.n_skipped} days skipped for want of a weather run.")
    print_money(farms, total)

    coverage = pd.DataFrame({name: result.scores("month")["coverage"] for name, result in results.items()})
    coverage.loc["lowest"] = coverage.min()
    print("\nThe share of hours inside the 80% interval:")
    print(coverage.to_string(float_format="{:.1%}".format))

    scores = pd.DataFrame(
        {name: {**each.scores().iloc[0], **each.scenario_scores()} for name, each in results.items()}
    )
    print("\nErrors, and the coverage of an hour's power and of a day's energy:")
    print(scores.loc[["nmae", "nrmse", "coverage", "energy_coverage"]].round(3))
    print("\nRamps of 20% of capacity in 4 hours:")
    print(scores.loc["ramp_brier":"fall_skill"].round(4))

    bids = {"mean": total, "optimal bid": total.optimal_bid(PRICES)}
    note = "GEFCom2012 (Hong et al., 2014), at simulated prices and sizes"
    report = partial(write_report, prices=PRICES, unit="MW")
    print("\nWrote", report(bids, "day_ahead_bids.html", title=f"Portfolio bids: {note}"))
    print("Wrote", report(farms, "day_ahead_farms.html", title=f"Seven farms: {note}", X=X))


if __name__ == "__main__":
    main()
