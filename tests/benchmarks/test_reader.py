"""A million-row CSV file, against pandas.read_csv with the format given, and a 2 GB weather archive."""

import subprocess
import sys
import time

import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sktime_wind import read_measurements

N_ROWS = 1_000_000
FORMS = {
    "ISO": {"date_format": "%Y-%m-%d %H:%M:%S", "sep": ",", "decimal": "."},
    "slashes": {"date_format": "%Y/%m/%d %H:%M:%S", "sep": ",", "decimal": "."},
    "day first": {"date_format": "%d.%m.%Y %H:%M", "sep": ";", "decimal": ","},
}


@pytest.fixture(scope="module", params=FORMS)
def export(request, tmp_path_factory):
    form = FORMS[request.param]
    index = pd.date_range("2005-01-01", periods=N_ROWS, freq="10min", unit="s")
    values = np.random.default_rng(0).uniform(0, [3000, 25, 360, 30], (N_ROWS, 4)).round(2)
    # Arrow writes the file in a fraction of the time that to_csv takes.
    numbers = [
        pc.replace_substring(pa.array(column).cast(pa.string()), ".", form["decimal"]) for column in values.T
    ]
    rows = pc.binary_join_element_wise(
        pc.strftime(pa.array(index), form["date_format"]), *numbers, form["sep"]
    )
    path = tmp_path_factory.mktemp("reader") / "export.csv"
    header = form["sep"].join(["time", "power", "speed", "direction", "temperature"])
    path.write_text("\n".join([header, *rows.to_pylist(), ""]))
    return request.param, path, index, values


def with_pandas(path, form):
    return pd.read_csv(path, index_col="time", parse_dates=["time"], **form)


def with_sktime_wind(path, form):
    return read_measurements(path)


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("reader", [with_sktime_wind, with_pandas])
def test_read_a_million_rows(benchmark, export, reader):
    name, path, index, values = export
    benchmark.group = f"read a million rows, {name}"
    data = benchmark.pedantic(reader, (path, FORMS[name]), rounds=3)
    assert (data.index == index).all()
    np.testing.assert_allclose(data, values)


# Linux's own count of the peak starts afresh in a new process, where getrusage's does not.
READ_TEN_SITES = """
import pathlib, re, sys
import xarray as xr
from sktime_wind import read_runs

sites = {site: (41 + 2 * site, -9 + 4 * site) for site in range(10)}
runs = read_runs(xr.open_dataset(sys.argv[1], decode_timedelta=False), sites)
assert runs.shape == (10 * 51 * 25, 10)
assert (runs["u100"].groupby("site").mean() == [-9 + 4 * site for site in sites]).all()
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("chunks", [None, (1, 1, 200, 200)], ids=["contiguous", "by field"])
def test_read_a_2_gb_archive_for_ten_sites(benchmark, tmp_path, chunks):
    path = tmp_path / "runs.nc"
    axes = {
        "time": (12 * np.arange(51), "hours since 2024-01-01"),
        "step": (np.arange(25), "hours"),
        "latitude": (40 + np.arange(200) / 10, "degrees_north"),
        "longitude": (np.arange(200) / 5 - 10, "degrees_east"),
    }
    with netCDF4.Dataset(path, "w") as archive:
        for name, (values, units) in axes.items():
            archive.createDimension(name, len(values))
            archive.createVariable(name, "f8", [name]).units = units
            archive[name][:] = values
        for name in (f"{component}{height}" for component in "uv" for height in (10, 50, 100, 150, 200)):
            variable = archive.createVariable(name, "f4", list(axes), chunksizes=chunks, fill_value=False)
            for run in range(51):
                variable[run] = np.broadcast_to(axes["longitude"][0], (25, 200, 200))
    assert path.stat().st_size > 2e9
    command = [sys.executable, "-c", READ_TEN_SITES, path]
    megabytes = int(benchmark.pedantic(subprocess.check_output, (command,), rounds=1)) * 1024 / 1e6
    path.unlink()
    benchmark.extra_info["peak MB"] = megabytes
    assert megabytes < 500
