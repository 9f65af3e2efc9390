"""pandas' objects, and sktime's horizon, as numbers and names that mean the same under every version."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from pandas.tseries.frequencies import to_offset
from sktime.forecasting.base import ForecastingHorizon


def take_apart(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The kind and contents of a pandas object, or None for any other value."""
    if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period):
        return "stamp", {"index": pd.Index([value])}
    if isinstance(value, pd.offsets.BaseOffset):
        return ("offset", {"name": value.freqstr}) if _is_named(value) else None
    if isinstance(value, pd.Index):
        return _take_index_apart(value)
    if isinstance(value, ForecastingHorizon):
        values = value.to_pandas()
        # As a range it would take far less room in a file than in memory, which `load_model` refuses.
        values = pd.Index(values.to_numpy()) if isinstance(values, pd.RangeIndex) else values
        return "ForecastingHorizon", {"values": values, "is_relative": value.is_relative, "freq": value.freq}
    if isinstance(value, pd.Series | pd.DataFrame):
        labels = {"index": value.index, "attrs": value.attrs}
        if isinstance(value, pd.Series):
            return "Series", {"data": _cells(value), "name": value.name, **labels}
        data = [_cells(column) for _, column in value.items()]
        return "DataFrame", {"data": data, "columns": value.columns, **labels}
    return None


def put_together(kind: str, contents: dict[str, Any]) -> Any:
    """The inverse of `take_apart`."""
    if kind == "stamp":
        return contents["index"][0]
    if kind == "offset":
        return to_offset(contents["name"])
    if kind == "ForecastingHorizon":
        return ForecastingHorizon(pd.Index(contents.pop("values")), **contents)
    if kind not in ("Series", "DataFrame"):
        return _put_index_together(kind, contents)
    columns = [contents["data"]] if kind == "Series" else contents["data"]
    # pandas would repeat a single value for every row.
    if any(len(cells) != len(contents["index"]) or isinstance(cells, str) for cells in columns):
        raise ValueError("A table's columns are not as long as its index.")
    if kind == "Series":
        table = pd.Series(columns[0], contents["index"], name=contents["name"])
    else:
        table = pd.DataFrame(dict(enumerate(columns)), contents["index"])
        table.columns = contents["columns"]
    table.attrs = contents["attrs"]
    return table


def _take_index_apart(index: pd.Index) -> tuple[str, dict[str, Any]]:
    if isinstance(index, pd.MultiIndex):
        return "MultiIndex", {"levels": list(index.levels), "codes": list(index.codes)}
    if isinstance(index, pd.RangeIndex):
        return "RangeIndex", {key: getattr(index, key) for key in ("start", "stop", "step", "name")}
    if isinstance(index, pd.PeriodIndex):
        return "PeriodIndex", {"ordinals": index.asi8, "freq": index.freq, "name": index.name}
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return "Index", {"data": _cells(index), "name": index.name}
    contents = {"ticks": index.asi8, "unit": index.unit, "freq": index.freq, "name": index.name}
    if isinstance(index, pd.TimedeltaIndex):
        return "TimedeltaIndex", contents
    # Arrow gives one name to a zone, whichever library's object it is.
    return "DatetimeIndex", contents | {"zone": pyarrow.timestamp("s", index.tz).tz}


def _put_index_together(kind: str, contents: dict[str, Any]) -> pd.Index:
    if kind == "MultiIndex":
        return pd.MultiIndex(**contents, names=[level.name for level in contents["levels"]])
    if kind == "RangeIndex":
        return pd.RangeIndex(**contents)
    if kind == "PeriodIndex":
        return pd.PeriodIndex.from_ordinals(**contents)
    if kind == "Index":
        return pd.Index(**contents, tupleize_cols=False)
    ticks, unit, freq, name = (contents[key] for key in ("ticks", "unit", "freq", "name"))
    if kind == "TimedeltaIndex":
        return pd.TimedeltaIndex(ticks.view(f"m8[{unit}]"), freq=freq, name=name)
    if kind != "DatetimeIndex":
        raise ValueError(f"{kind!r} is no kind of value that this sktime_wind saves.")
    times = pd.DatetimeIndex(ticks.view(f"M8[{unit}]"))
    if contents["zone"] is not None:
        times = times.tz_localize("UTC").tz_convert(contents["zone"])
    return pd.DatetimeIndex(times, freq=freq, name=name)


def _cells(column: pd.Series | pd.Index) -> np.ndarray | list[Any]:
    """Numbers as an array, and anything else as a list."""
    if column.dtype.kind not in "biuf":
        return column.to_numpy(object, na_value=None).tolist()
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.to_numpy(float, na_value=np.nan)


def _is_named(offset: pd.offsets.BaseOffset) -> bool:
    """Whether the offset's name says all of it; that of a calendar with holidays does not."""
    try:
        return to_offset(offset.freqstr) == offset
    except ValueError:
        return False
