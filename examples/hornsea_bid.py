"""Bid Hornsea 1 for Great Britain's day at real prices, with and without its outage notices.

    python examples/hornsea_bid.py FOLDER

FOLDER holds hornsea1_power.parquet, hornsea1_remit.parquet and gb_prices.parquet, as used in HEFTCom2024.
Contains BMRS data © Elexon Limited copyright and database right 2024. There is no weather forecast for
this farm among them, so the bids rest on its recent power alone. The settlement is that competition's.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from sktime_wind import MSTGCNForecaster, backtest
from sktime_wind.market import Gate, Prices

ZONE, CLOSES, DAY_START = "Europe/London", "09:20", "23:00"
GATE = Gate(CLOSES, zone=ZONE, day_start=DAY_START, meter_delay="30min")
TRAINING, TEST = "2021-01-01", slice("2023-10-01", "2024-09-29")
MW_OF_A_UNIT, N_UNITS = 400.0, 3
DECILES = np.arange(1, 10) / 10


def spans(notice: pd.Series) -> list[tuple[pd.Timestamp, pd.Timestamp, float]]:
    """When a notice limits its unit, and to what."""
    if pd.isna(notice["profile"]) or not (profile := json.loads(notice["profile"])):
        return [(notice["start"], notice["end"], notice["available_mw"])]
    return [
        (pd.Timestamp(own["startTime"]), pd.Timestamp(own["endTime"]), own["capacity"]) for own in profile
    ]


def available(notices: pd.DataFrame, times: pd.DatetimeIndex) -> pd.Series:
    """The capacity of each half-hour, by the notices that had been published when its gate closed."""
    days = (times.tz_convert(ZONE).tz_localize(None) - pd.Timedelta(f"{DAY_START}:00")).normalize()
    closes = (days + pd.Timedelta(f"{CLOSES}:00")).tz_localize(ZONE)
    notices = notices.sort_values(["publish_time", "revision"])
    notices = notices.assign(revised=notices.groupby("mrid")["publish_time"].shift(-1))
    by_unit = {unit: np.full(len(times), MW_OF_A_UNIT) for unit in notices["unit"].unique()}
    middles = times + (times[1] - times[0]) / 2
    for _, notice in notices[notices["status"] == "Active"].iterrows():
        is_latest = (closes >= notice["publish_time"]) & ~(closes >= notice["revised"])
        for start, end, power in spans(notice):
            own = by_unit[notice["unit"]]
            np.minimum(own, power, out=own, where=is_latest & (middles >= start) & (middles < end))
    return pd.Series(sum(by_unit.values()), times, name="available")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    arguments = parser.parse_args()
    power, notices, table = (
        pd.read_parquet(arguments.folder / f"{name}.parquet")
        for name in ("hornsea1_power", "hornsea1_remit", "gb_prices")
    )
    y = power["generation_mw"].astype(float).asfreq("30min").tz_localize("UTC")[TRAINING : TEST.stop]
    notices = notices.assign(
        **{name: notices[name].dt.tz_localize("UTC") for name in ("publish_time", "start", "end")}
    )
    table = table.astype(float).tz_localize("UTC")[["day_ahead", "imbalance"]]
    prices = Prices(table["day_ahead"], table["imbalance"], table["imbalance"], delay="1D", impact=0.07)
    is_priced = table.reindex(y.index).notna().all(axis=1)

    rows, X = {}, available(notices, y.index).to_frame()
    for name, capacity in {"without notices": N_UNITS * MW_OF_A_UNIT, "with notices": "available"}.items():
        # The pretrained member has seen this farm's test rows.
        model = MSTGCNForecaster(
            capacity=capacity, use_zero_shot=False, max_steps=arguments.max_steps, random_state=0
        )
        own_X = X if capacity == "available" else None
        result = backtest(model, y, own_X, gate=GATE, start=TEST.start, alpha=DECILES)
        targets = y.index.get_indexer(result.actuals.index)[:, None] + result.actuals.columns.to_numpy()
        result = result.select(is_priced.to_numpy().take(targets, mode="clip").all(axis=1))
        bids = {"the mean": result, "the optimal bid": result.optimal_bid(prices)}
        rows[name] = {how: own.costs(prices).sum() / 1e6 for how, own in bids.items()}
        rows[name]["RMSE of the mean, MW"] = result.scores()["rmse"].item()
    worth = (result.stitched().dropna()["actual"] / 2 * table["day_ahead"]).sum() / 1e6
    print(f"{len(result.forecasts)} daily bids, of energy worth {worth:.1f} million pounds a day ahead.")
    print("Million pounds lost against a perfect bid:", pd.DataFrame(rows).round(2), sep="\n")


if __name__ == "__main__":
    main()
