"""A million-row CSV file, against pandas.read_csv with the format given."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sktime_wind import read_measurements

N_ROWS = 1_000_000
FORMS = {
    "ISO": {"date_format": "%Y-%m-%d %H:%M:%S", "sep": ",", "decimal": "."},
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


@pytest.mark.parametrize("reader", [with_sktime_wind, with_pandas])
def test_read_a_million_rows(benchmark, export, reader):
    name, path, index, values = export
    benchmark.group = f"read a million rows, {name}"
    data = benchmark.pedantic(reader, (path, FORMS[name]), rounds=3)
    assert (data.index == index).all()
    np.testing.assert_allclose(data, values)
