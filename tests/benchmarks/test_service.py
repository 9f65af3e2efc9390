"""The CPU time of `sktime-wind run` for 100 simulated sites, in a new process."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

from sktime_wind import Service
from sktime_wind.datasets.simulated_files import simulated_tables

CAPACITY = {f"site {number}": 50.0 for number in range(100)}
FIRST, DAY, N_RUNS = pd.Timestamp("2024-01-01", tz="UTC"), pd.Timedelta("1D"), 5
SETTINGS = f"""
zone = "Europe/Berlin"
step = "1h"
sites = [{", ".join(f'{{ name = "{name}", capacity = 50 }}' for name in CAPACITY)}]
measurements = [{{ files = "measurements/*.csv", power = "power", site = "site" }}]
weather = [{{ name = "nwp", files = "weather/*.csv", delay = "9h" }}]
forecast = {{ gate = "12:00", quantiles = [0.1, 0.25, 0.5, 0.75, 0.9] }}
prices = {{ day_ahead = 50, surplus = 40, shortfall = 80 }}
model = {{ history = "60D", parameters = {{ max_steps = 50 }} }}
"""


def deliver(folder, tables, edges):
    """A file of readings and one of runs for the time between each two edges."""
    for kind, (table, column) in tables.items():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for span, rows in table.groupby(pd.cut(table[column], edges, right=False), observed=True):
            rows.to_csv(folder / kind / f"{span.right:%Y-%m-%d %H}.csv", index=False)


def cpu_seconds(folder, now):
    before = os.times()
    subprocess.run([sys.executable, "-m", "sktime_wind", "run", folder, "--now", str(now)], check=True)
    return sum(np.subtract(os.times(), before)[2:4])


def test_a_run_after_a_week_and_after_a_year_of_daily_files(tmp_path, capsys):
    readings, runs = simulated_tables(CAPACITY, FIRST, 365 + N_RUNS + 1)
    tables = {"measurements": (readings, "time"), "weather": (runs, "issue_time")}
    days = pd.date_range(FIRST + pd.Timedelta("11h"), periods=365 + N_RUNS)
    edges = {"a week": days[[365 - 65, *range(365 - 8, 365)]], "a year": days[:365]}
    for name, own in edges.items():
        deliver(tmp_path / name, tables, own)
        (tmp_path / name / "wind.toml").write_text(SETTINGS)
        Service(tmp_path / name).fit(own[-1])
    seconds = {name: [] for name in edges}
    for now in days[365:]:
        for name in edges:
            deliver(tmp_path / name, tables, [now - DAY, now])
            seconds[name].append(cpu_seconds(tmp_path / name, now))
    with capsys.disabled():
        print("\nCPU seconds of a run:", pd.DataFrame(seconds).agg(["median", "max"]).round(2), sep="\n")
    assert all(Service(tmp_path / name).status().exit_code == 0 for name in edges)
