"""Public wind data sets as (y, X), from files that the user has downloaded."""

import os
import re
from pathlib import Path

import pandas as pd

from ..checks import check_integer
from ..io.tables.measurements import read_measurements
from ..io.weather.runs import read_runs

_STATEGRID_CAPACITY = {1: 99.0, 2: 200.0, 3: 99.0, 4: 66.0, 5: 36.0, 6: 96.0}
# The direction at the hub is headed "Wind speed", so its unit has to tell it from the speed.
_STATEGRID_NAMES = {
    r"windspeed.*?(\d+)meters.*": r"speed_\1m",
    r"winddirection.*?(\d+)meters.*": r"direction_\1m",
    r"windspeed.*hub.*m/s.*": "speed_hub",
    r"wind.*hub.*": "direction_hub",
    r"airtemperature.*": "temperature",
    r"atmosphere.*": "pressure",
    r"relativehumidity.*": "humidity",
    r"power\(mw\)|true_t\+1": "power",
}
_GEFCOM2014_WEATHER = ["u10", "v10", "u100", "v100"]


def load_stategrid(path: str | os.PathLike[str]) -> tuple[pd.Series, pd.DataFrame | None]:
    """Load a wind farm of the Chinese State Grid forecasting competition (Chen and Xu, 2022).

    Download it from https://doi.org/10.6084/m9.figshare.17304221.

    Parameters
    ----------
    path : str or path
        One site's xlsx file, a CSV file with the same headings, or one with power alone under ``true_t+1``.

    Returns
    -------
    y : pandas.Series
        Power in MW, every 15 minutes. ``y.attrs["capacity"]`` is set if the file's name gives the
        capacity or the site's number.
    X : pandas.DataFrame or None
        Measured ``speed_10m``, ``direction_10m``, the same at 30 m and 50 m, ``speed_hub``,
        ``direction_hub``, ``temperature``, ``pressure`` and ``humidity``. None if the file has power alone.

    Examples
    --------
    >>> y, X = load_stategrid("Wind farm site 1 (Nominal capacity-99MW).xlsx")  # doctest: +SKIP
    """
    data = read_measurements(path)
    names = {}
    for heading in data.columns:
        compact = "".join(heading.lower().split())
        for pattern, name in _STATEGRID_NAMES.items():
            if heading not in names and (match := re.fullmatch(pattern, compact)):
                names[heading] = match.expand(name)
    data = data[list(names)].rename(columns=names)
    _require(data, ["power"], path, "a State Grid file, which has 'Power (MW)'")
    X = data.drop(columns="power")
    return _power(data["power"], _stategrid_capacity(Path(path).name)), X if X.shape[1] else None


def _stategrid_capacity(name: str) -> float | None:
    if stated := re.search(r"(\d+(?:\.\d+)?) ?MW", name, re.IGNORECASE):
        return float(stated[1])
    site = re.search(r"site[ _-]?(\d+)", name, re.IGNORECASE)
    return _STATEGRID_CAPACITY.get(int(site[1])) if site else None


def load_german_tso(path: str | os.PathLike[str]) -> tuple[pd.Series, None]:
    """Load one German grid operator from Kaggle's "Wind Power Generation Data" (Jorge Sandoval).

    Download it from https://www.kaggle.com/datasets/jorgesandoval/wind-power-generation.

    Returns
    -------
    y : pandas.Series
        Generation every 15 minutes. The files give every day 96 values, so the index has no zone.
    X : None
        The data set has no weather.

    Examples
    --------
    >>> y, _ = load_german_tso("50Hertz.csv")  # doctest: +SKIP
    """
    data = read_measurements(path, dayfirst=True)
    _require(data, ["value"], path, "a file with one row a day and one column a quarter-hour")
    return _power(data["value"], None), None


def load_kaggle_site(path: str | os.PathLike[str]) -> tuple[pd.Series, pd.DataFrame]:
    """Load one site from Kaggle's "Wind Power Generation Data - Forecasting" (mubashirrahim).

    Download it from https://www.kaggle.com/datasets/mubashirrahim/wind-power-generation-data-forecasting.
    Its power looks interpolated between points several hours apart, which flatters scores at short leads.

    Returns
    -------
    y : pandas.Series
        Hourly power as a share of capacity, so ``y.attrs["capacity"]`` is 1.
    X : pandas.DataFrame
        The weather under the file's own headings, such as ``windspeed_100m`` and ``windgusts_10m``.

    Examples
    --------
    >>> y, X = load_kaggle_site("Location1.csv")  # doctest: +SKIP
    """
    data = read_measurements(path, dayfirst=True).rename(columns=str.lower)
    _require(data, ["power", "windspeed_100m"], path, "one of the data set's Location files")
    return _power(data["power"], 1.0), data.drop(columns="power")


def load_gefcom2014(
    folder: str | os.PathLike[str], site: int | None = None
) -> tuple[pd.Series | pd.DataFrame, pd.DataFrame]:
    """Load the ten farms of the GEFCom2014 wind track (Hong et al., 2016).

    The data is the appendix of https://doi.org/10.1016/j.ijforecast.2016.02.001.

    Parameters
    ----------
    folder : str or path
        Holds, at any depth, ``Task15_W_Zone*.csv``, and for December 2013 ``TaskExpVars15_W_Zone*.csv``
        and ``solution15_W.csv``.
    site : int, optional
        One farm, from 1 to 10. By default, all of them as an sktime panel.

    Returns
    -------
    y : pandas.DataFrame or pandas.Series
        Hourly power as a share of capacity, for 2012 and 2013; stamps mark the hour's end. A frame with
        the column "power" and the index (site, time), or a series if `site` is given.
    X : pandas.DataFrame
        Forecast wind components ``u10``, ``v10``, ``u100`` and ``v100``, on the same index.

    Examples
    --------
    >>> y, X = load_gefcom2014("GEFCom2014-W", site=1)  # doctest: +SKIP
    """
    if site is not None:
        check_integer("site", site, 1, 10)
    solution = _read_gefcom2014(folder, "solution15_W.csv", ["targetvar"])
    farms = {}
    for zone in range(1, 11) if site is None else [site]:
        history = _read_gefcom2014(folder, f"Task15_W_Zone{zone}.csv", ["targetvar", *_GEFCOM2014_WEATHER])
        weather = _read_gefcom2014(folder, f"TaskExpVars15_W_Zone{zone}.csv", _GEFCOM2014_WEATHER)
        december = weather.loc[zone].join(solution.loc[zone], how="outer")
        farms[zone] = pd.concat([history.loc[zone], december]).asfreq("h")
    if site is not None:
        return _power(farms[site]["targetvar"], 1.0), farms[site][_GEFCOM2014_WEATHER]
    panel = pd.concat(farms, names=["site"])
    return _power(panel["targetvar"], 1.0).to_frame(), panel[_GEFCOM2014_WEATHER]


def _read_gefcom2014(folder: str | os.PathLike[str], name: str, columns: list[str]) -> pd.DataFrame:
    return read_measurements(_find(folder, name), site="ZONEID", columns=columns).rename(columns=str.lower)


def load_gefcom2012(folder: str | os.PathLike[str], farm: int = 1) -> tuple[pd.Series, pd.DataFrame]:
    """Load one farm of the GEFCom2012 wind track (Hong et al., 2014), with its weather forecasts as issued.

    The data is the appendix of https://doi.org/10.1016/j.ijforecast.2013.07.001. Kaggle's copy, at
    https://www.kaggle.com/c/GEF2012-wind-forecasting, lacks the power of the test periods.

    Parameters
    ----------
    folder : str or path
        Holds, at any depth, ``windforecasts_wf<farm>.csv``, and ``windpowermeasurements.csv`` or Kaggle's
        ``train.csv``.
    farm : int, default 1
        From 1 to 7.

    Returns
    -------
    y : pandas.Series
        Hourly power as a share of capacity.
    runs : pandas.DataFrame
        Forecast ``u``, ``v``, ``speed`` and ``direction`` on the index (issue_time, valid_time), ready for
        `align_runs`. Runs come every 12 hours and reach 48 hours ahead; some are empty. The direction is
        where the wind comes from, as everywhere in this package.

    Examples
    --------
    >>> y, runs = load_gefcom2012("GEFCom2012/Wind", farm=1)  # doctest: +SKIP
    """
    check_integer("farm", farm, 1, 7)
    power = read_measurements(_find(folder, "windpowermeasurements.csv", "train.csv"), columns=f"wp{farm}")
    path = _find(folder, f"windforecasts_wf{farm}.csv")
    runs = read_runs(path, issue_time="date", lead="hors", columns=["u", "v", "ws", "wd"])
    runs.columns = ["u", "v", "speed", "direction"]
    runs["direction"] = (runs["direction"] + 180) % 360  # the files give where the wind blows to
    return _power(power.iloc[:, 0], 1.0), runs


def _find(folder: str | os.PathLike[str], *names: str) -> Path:
    if not Path(folder).is_dir():
        raise NotADirectoryError(f"{folder} is not a folder. Pass the folder that holds {names[0]}.")
    for name in names:
        if found := sorted(Path(folder).rglob(name), key=lambda path: (len(path.parts), path)):
            return found[0]
    raise FileNotFoundError(f"There is no {names[0]} under {folder}. Unpack the whole download there.")


def _require(data: pd.DataFrame, columns: list[str], path: str | os.PathLike[str], expected: str) -> None:
    if not set(columns) <= set(data.columns):
        raise ValueError(f"{Path(path).name} is not {expected}. Read other files with read_measurements.")


def _power(values: pd.Series, capacity: float | None) -> pd.Series:
    y = values.rename("power")
    if capacity is not None:
        y.attrs["capacity"] = capacity
    return y
