"""Serve three months of bids from files that arrive late, twice, broken and corrected, with random kills.

    python examples/replay_service.py FOLDER

FOLDER holds the GEFCom2012 wind track (Hong et al., 2014); `load_gefcom2012` says where to get it.
The faults, the prices, the farms' sizes and their time zone are simulated. Cairo changed its clocks three
times in these months of 2010, each time at midnight, so the bids are for days of 23, 24 and 25 hours.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from sktime_wind import Service, align_runs, backtest, load_model
from sktime_wind.datasets import load_gefcom2012

ZONE, FIRST_DAY, CAPACITY = "Africa/Cairo", "2010-07-15", 100.0
DELAY = pd.Timedelta("9h")  # the data does not say when a run came out
FAULTS, CHANCE_OF_EACH, CHANCE_OF_A_KILL = ("late", "doubled", "broken", "corrected"), 0.04, 0.3
SETTINGS = """
zone = "{zone}"
step = "1h"
sites = [{sites}]
measurements = [{{ files = "measurements/*.csv", power = "power", site = "site" }}]
weather = [{{ name = "nwp", files = "weather/*.csv", delay = "{delay}" }}]
forecast = {{ gate = "12:00", quantiles = [0.1, 0.9] }}
prices = {{ day_ahead = 50, surplus = 40, shortfall = 80, currency = "EUR" }}
model.parameters = {{ {parameters} }}
"""


def load(folder: str) -> tuple[pd.Series, pd.DataFrame]:
    """Power on the local clock, and the weather runs in UTC."""
    farms = {f"farm {number}": load_gefcom2012(folder, number) for number in range(1, 8)}
    y = {
        name: (CAPACITY * own.tz_localize("UTC").tz_convert(ZONE)).round(2)
        for name, (own, _) in farms.items()
    }
    runs = pd.concat({name: own[["u", "v"]] for name, (_, own) in farms.items()}, names=["site"])
    runs = runs.tz_localize("UTC", level="issue_time").tz_localize("UTC", level="valid_time")
    return pd.concat(y, names=["site", "time"]).rename("power"), runs


def files_between(
    y: pd.Series, runs: pd.DataFrame, since: pd.Timestamp, now: pd.Timestamp
) -> dict[str, pd.DataFrame]:
    """The readings that ended, with stamps that state no zone, and the runs that came out."""
    times, published = y.index.get_level_values("time"), runs.index.get_level_values("issue_time") + DELAY
    readings = y[(times >= since) & (times < now)].reset_index("time")
    readings = readings.set_index(readings.pop("time").dt.tz_localize(None), append=True)
    return {
        f"measurements/{now.date()}.csv": readings,
        f"weather/{now.date()}.csv": runs[(published > since) & (published <= now)],
    }


def deliveries(name: str, table: pd.DataFrame, fault: str | None) -> list[tuple[int, str, str]]:
    """The days from now on which a file comes, under what name, and with what text."""
    text, again = table.to_csv(), name.replace(".csv", " (2).csv")
    return {
        None: [(0, name, text)],
        "late": [(2, name, text)],
        "doubled": [(0, name, text), (1, again, text)],
        "broken": [(0, name, text[: text.index("\n", len(text) // 2) - 1]), (1, name, text)],
        "corrected": [(0, name, (table / 2).to_csv()), (1, again, text)],
    }[fault]


def run_and_kill(service: Service, now: pd.Timestamp, seconds: float) -> bool:
    """Whether the run was still going when it was killed."""
    process = multiprocessing.Process(target=service.run, args=(now,))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode != 0


def replay(service: Service, y: pd.Series, runs: pd.DataFrame, noons: pd.DatetimeIndex) -> list[pd.Timestamp]:
    """Deliver each day's files, and run at noon. Gives the noons by which every file had come, and right."""
    rng, due, counts, clean, seconds = np.random.default_rng(0), defaultdict(list), Counter(), [], 1.0
    right_from = 0
    for day, now in enumerate(noons[1:]):
        for name, table in files_between(y, runs, noons[day], now).items():
            fault = (
                rng.choice(FAULTS)
                if day + 3 < len(noons) and rng.random() < len(FAULTS) * CHANCE_OF_EACH
                else None
            )
            for wait, *file in deliveries(name, table, fault):
                due[day + wait].append(file)
                right_from = right_from if fault == "doubled" else max(right_from, day + wait)
            counts.update([f"{fault} files"] if fault else [])
        for name, text in due.pop(day, []):
            (service.folder / name).write_text(text)
        if rng.random() < CHANCE_OF_A_KILL:
            counts["killed runs"] += run_and_kill(service, now, rng.uniform(0, 1.2 * seconds))
        began, outcome = time.perf_counter(), service.run(now)
        seconds = time.perf_counter() - began
        counts["degraded runs" if outcome.exit_code else "clean runs"] += 1
        clean += [now] * (day >= right_from)
    print(", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    return clean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--days", type=int, default=92)
    parser.add_argument("--max-steps", type=int, help="cut the training short, for a quick look")
    arguments = parser.parse_args()
    (y, runs), folder = load(arguments.folder), Path(tempfile.mkdtemp(prefix="replay ", dir="."))
    sites = ", ".join(f'{{ name = "{name}", capacity = {CAPACITY} }}' for name in y.index.unique("site"))
    parameters = f"max_steps = {arguments.max_steps}" if arguments.max_steps else ""
    (folder / "wind.toml").write_text(
        SETTINGS.format(zone=ZONE, sites=sites, delay=DELAY, parameters=parameters)
    )
    noons = pd.date_range(f"{FIRST_DAY} 12:00", periods=arguments.days + 1).tz_localize(ZONE)
    for name, table in files_between(y, runs, y.index[0][1], noons[0]).items():
        (folder / name).parent.mkdir()
        table.to_csv(folder / name)

    service = Service(folder)
    service.fit(noons[0])
    model = load_model(folder / "state" / "model")
    clean = replay(service, y, runs, noons)

    log = pd.read_csv(folder / "forecasts" / "log.csv").query("site != '__total'")
    log = log.assign(**{name: pd.to_datetime(log[name], utc=True) for name in ("issue_time", "valid_time")})
    hours = log.dropna().groupby("issue_time").size() / len(model.sites_)
    lengths = sorted(set(hours.astype(int)))
    print(f"{len(hours)} of {arguments.days} bids were issued, for days of {lengths} hours.")
    kept = service.history(noons[-1])[0]["power"]
    print(f"{(kept != y.reindex(kept.index)).sum()} of {len(kept):,} readings differ in the archive.")

    y = y[y.index.get_level_values("time") < noons[-1] + pd.Timedelta("2D")]
    X = align_runs(runs.add_prefix("nwp_"), y.index, DELAY, model.horizon_)
    expected = backtest(model, y, X, gate="12:00", fit=False, alpha=[0.1, 0.9]).stitched()
    served = log[log["issue_time"].isin(clean)].set_index(["site", "valid_time"]).tz_convert(ZONE, level=1)
    gaps = served[["forecast", "0.1", "0.9"]].to_numpy() - expected.loc[served.index, ["forecast", 0.1, 0.9]]
    largest = np.abs(gaps.to_numpy()).max()
    print(f"On {len(clean)} clean days, the largest difference from backtest is {largest:.5f} MW.")
    print(service.report(noons[-1]).path)


if __name__ == "__main__":
    main()
