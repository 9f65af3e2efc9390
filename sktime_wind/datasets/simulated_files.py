"""A simulated fleet as the tables that an operator's files hold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .simulated import make_wind_farm

_RUN_HOURS, _HOURS_BETWEEN_RUNS = 72, 12


def simulated_tables(
    capacity: Mapping[str, float], first: pd.Timestamp, n_days: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hourly readings of sites of these sizes, and weather runs whose error grows with the lead."""
    n_rows, rng = 24 * n_days, np.random.default_rng(0)
    y, X = make_wind_farm(n_rows + _RUN_HOURS + 1, freq="h", n_sites=len(capacity))
    stamps = pd.date_range(first, periods=n_rows, freq="h")
    issued = np.arange(0, n_rows, _HOURS_BETWEEN_RUNS).repeat(_RUN_HOURS)
    leads, readings, runs = np.arange(len(issued)) % _RUN_HOURS + 1, [], []
    for (name, size), (site, rating) in zip(capacity.items(), y.attrs["capacity"].items(), strict=True):
        power = size / rating * y["power"][site].to_numpy()[:n_rows]
        readings.append(pd.DataFrame({"time": stamps, "site": name, "power": power.round(2)}))
        speed, direction = X.loc[site, ["nwp_speed", "nwp_direction"]].to_numpy()[issued + leads].T
        speed = np.abs(speed + rng.normal(0, 0.2 + leads / _RUN_HOURS))
        keys = {"issue_time": stamps[issued], "lead": leads, "site": name}
        runs.append(pd.DataFrame(keys | {"speed": speed.round(1), "direction": direction.round()}))
    return pd.concat(readings, ignore_index=True), pd.concat(runs, ignore_index=True)
