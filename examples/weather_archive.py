"""From a NetCDF archive of simulated weather runs to a fleet's backtest. It needs the grids extra.

The archive is written to a temporary folder, in the layout that cfgrib gives ECMWF's runs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from sktime_wind import MSTGCNForecaster, align_runs, backtest, make_wind_farm, read_runs

HORIZON = 24
DELAY = "9h"
CELL_DEGREES = 0.25


def simulate_archive(forecasts: pd.DataFrame, coordinates: dict, path: Path) -> None:
    """Two runs a day. A cell takes the nearest farm's simulated forecast, with errors that grow with lead."""
    places = np.array(list(coordinates.values()))
    latitude, longitude = (np.arange(axis.min() - 1, axis.max() + 1, CELL_DEGREES) for axis in places.T)
    cells = np.stack(np.meshgrid(latitude, longitude, indexing="ij"), axis=-1)
    nearest = np.linalg.norm(cells[..., None, :] - places, axis=-1).argmin(axis=-1)

    hours, leads = forecasts.index.unique("time"), np.arange(0, 49, 3)
    starts = np.arange(0, len(hours), 12)
    rows = np.minimum(starts[:, None] + leads, len(hours) - 1)
    speed, direction = (
        forecasts[name].unstack("site")[list(coordinates)].to_numpy()[rows][..., nearest]
        for name in ("nwp_speed", "nwp_direction")
    )
    errors = np.random.default_rng(0).normal(0, leads / 48, rows.shape)[..., None, None]
    speed, towards = np.maximum(speed + errors, 0), np.radians(direction + 180)
    dimensions = ("time", "step", "latitude", "longitude")
    xr.Dataset(
        {"u100": (dimensions, speed * np.sin(towards)), "v100": (dimensions, speed * np.cos(towards))},
        {
            "time": hours[starts].to_numpy(),
            "step": ("step", leads, {"units": "hours"}),
            "latitude": latitude,
            "longitude": longitude % 360,
        },
    ).to_netcdf(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-steps", type=int, default=300, help="training steps (%(default)s)")
    max_steps = parser.parse_args().max_steps

    y, weather = make_wind_farm(n_rows=3000, freq="h", n_sites=5)
    capacity, coordinates = y.attrs["capacity"], y.attrs["coordinates"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.nc")
        simulate_archive(weather, coordinates, path)
        with xr.open_dataset(path, decode_timedelta=False) as archive:
            runs = read_runs(archive, coordinates)
    print(f"Read {len(runs.index.unique('issue_time'))} simulated runs for {len(coordinates)} farms.")

    y = y.tz_localize("UTC", level="time")  # A grid's times are in UTC.
    runs["speed100"] = np.hypot(runs["u100"], runs["v100"])
    X = align_runs(runs, y.index, DELAY, horizon=HORIZON)
    model = MSTGCNForecaster(capacity=capacity, max_steps=max_steps, random_state=0)
    for name, inputs in {"From power alone": None, "With the runs": X}.items():
        scores = backtest(model, y, inputs, fh=HORIZON).scores(by="site")
        print(f"\n{name}:", scores[["nrmse", "skill"]].round(3), sep="\n")


if __name__ == "__main__":
    main()
