"""Weather runs from any source, on one index that `align_runs` takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, tzinfo
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...extras import import_extra
from ..tables.duplicates import fill_slots
from ..tables.options import ReadOptions, as_texts
from ..tables.sources import SourceFile, open_files
from .ensembles import summarise_ensemble
from .grids import read_grids, turned_to_north
from .keys import ISSUE, LEAD, MEMBER, MODEL, SITE, VALID, RunRequest, RunRows, as_coordinates
from .open_meteo import is_open_meteo, is_reply, read_open_meteo
from .run_tables import read_run_table

_GRID_SUFFIXES = (".nc", ".grib", ".grib2", ".grb", ".grb2")


def read_runs(
    source: Any,
    coordinates: Mapping[Any, tuple[float, float]] | pd.DataFrame | tuple[float, float] | None = None,
    *,
    issue_time: str | Sequence[str] | None = None,
    valid_time: str | Sequence[str] | None = None,
    lead: str | None = None,
    issued: Any = None,
    site: str | Sequence[str] | None = None,
    member: str | None = None,
    model: str | None = None,
    columns: str | Sequence[str] | None = None,
    tz: str | tzinfo | None = None,
    dayfirst: bool | None = None,
    origin: str | date | None = None,
    duplicates: Literal["first", "last", "mean"] | None = None,
    repeated_hour: Literal["summer", "winter"] | None = None,
    decimal: Literal[".", ","] | None = None,
    missing: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read weather runs from a table, Open-Meteo's JSON or CSV, or a grid, ready for `align_runs`.

    Parameters
    ----------
    source : table, JSON, xarray.Dataset, a list of them, or a mapping of them by weather model
        A table is anything that `read_measurements` takes. JSON is a file or a parsed reply. A grid is a
        Dataset, or the path of a NetCDF or GRIB file.
        Models stand side by side, each with its name before its variables'.
    coordinates : mapping, DataFrame or pair, optional
        Each site's (latitude, longitude), or one site's. A grid is read at the nearest cells, and
        Open-Meteo's locations take the sites' names.
    issue_time, valid_time, lead : str, optional
        The headings or coordinates that hold two of these, where their names do not tell. A table's time
        may be a date and a clock. Its leads are hours, unless the cells or the heading give a unit.
    issued : time, list of times or mapping by model, optional
        The issue time of a source that does not state it, or that of each in a list.
    site, member, model : str, optional
        The headings that tell sites, ensemble members and weather models apart, where their names do not.
        `member` can also name a grid's dimension.
    columns : str or sequence of str, optional
        The variables to read. By default, every numeric one.
    tz : str or tzinfo, optional
        The zone of the result, and of a table's times that state none. Grids and JSON give UTC without it.
    dayfirst, origin, duplicates, repeated_hour, decimal, missing, sheet, encoding : optional
        As in `read_measurements`.

    Returns
    -------
    pandas.DataFrame
        Float columns on the sorted index (issue_time, valid_time), after "site" for a fleet. A variable has
        a column for each of its levels, as in ``u_100m``. An ensemble gives its mean under the variable's
        name and its spread under ``<name>_std``. ``attrs["units"]`` holds the units of a grid or of JSON.

    Examples
    --------
    >>> from io import StringIO
    >>> from sktime_wind import read_runs
    >>> text = "run,lead,member,speed\\n2024-03-01 12:00,6,0,7.0\\n2024-03-01 12:00,6,1,9.0"
    >>> read_runs(StringIO(text))
                                             speed  speed_std
    issue_time          valid_time
    2024-03-01 12:00:00 2024-03-01 18:00:00    8.0        1.0
    """
    names = {ISSUE: issue_time, VALID: valid_time, LEAD: lead, SITE: site, MEMBER: member, MODEL: model}
    request = RunRequest(
        {key: as_texts(key, given) for key, given in names.items()},
        as_texts("columns", columns),
        None if coordinates is None else as_coordinates(coordinates),
        ReadOptions(tz, dayfirst, origin, duplicates, repeated_hour, decimal, missing, sheet, encoding),
    )
    by_model = source if isinstance(source, dict) and not is_reply(source) else {None: source}
    frames = []
    units: dict[str, str] = {}
    for name, model_source in by_model.items():
        model_issued = issued.get(name) if isinstance(issued, Mapping) else issued
        pieces = list(_read_source(model_source, model_issued, request))
        rows = _concat([_to_frame(piece, request.options.tz) for piece in pieces], axis=0)
        for label, members in rows.groupby(level=MODEL):
            prefix = "".join(f"{part}_" for part in (name, label) if part not in (None, ""))
            if label != "":  # A model need not give every variable.
                members = members.dropna(axis=1, how="all")
            frames.append(_merge_members(members.droplevel(MODEL), duplicates).add_prefix(prefix))
            units |= {prefix + variable: unit for own in pieces for variable, unit in own.units.items()}
    runs = _concat(frames, axis=1).sort_index()
    runs.attrs = {"units": {name: units[name] for name in runs if name in units}} if units else {}
    return runs


def _read_source(source: Any, issued: Any, request: RunRequest) -> Iterator[RunRows]:
    """The rows of one model's files, replies and grids, with the issue time that was given for each."""
    if pd.api.types.is_list_like(issued):
        sources = list(source) if isinstance(source, list | tuple | Iterator) else [source]
        if len(sources) != len(issued):
            raise ValueError(f"issued has {len(issued)} times for {len(sources)} sources. Give one for each.")
        for item, time in zip(sources, issued, strict=True):
            yield from _read_source(item, time, request)
        return
    request = replace(request, issued=issued)
    with ExitStack() as opened:
        by_reader: dict[Callable, list] = {read_grids: [], read_open_meteo: [], read_run_table: []}
        for name, content in open_files(_with_grids_opened(source, opened), request.options.encoding):
            by_reader[_reader_of(content)].append((name, content))
        for read, files in by_reader.items():
            if not files:
                continue
            for rows in read(files, request):
                yield rows if issued is None else _with_issue_time(rows, issued, request.options.tz)


def _with_grids_opened(source: Any, opened: ExitStack) -> Any:
    if isinstance(source, list | tuple):
        return [_with_grids_opened(item, opened) for item in source]
    if not (isinstance(source, str | PathLike) and Path(source).suffix.lower() in _GRID_SUFFIXES):
        return source
    if Path(source).suffix.lower() == ".nc":
        return opened.enter_context(import_extra("xarray", "grids").open_dataset(source))
    # cfgrib would otherwise write an index beside the file.
    return import_extra("cfgrib", "grids").open_datasets(str(source), backend_kwargs={"indexpath": ""})


def _reader_of(content: Any) -> Callable[[list[SourceFile], RunRequest], Iterator[RunRows]]:
    if hasattr(type(content), "coords"):  # So that only those who have a grid need xarray.
        return read_grids
    return read_open_meteo if is_open_meteo(content) else read_run_table


def _with_issue_time(rows: RunRows, issued: Any, tz: tzinfo | None) -> RunRows:
    if ISSUE in rows.keys:
        raise ValueError("The source states its own issue times. Leave issued= out.")
    is_time = isinstance(issued, str | date | np.datetime64)
    time = pd.to_datetime(issued, format="ISO8601", errors="coerce") if is_time else None
    if not isinstance(time, pd.Timestamp):
        raise ValueError(f"issued must be a time such as '2024-03-01 06:00Z', not {issued!r}.")
    if time.tz is None and tz is not None and str(tz) != "UTC":
        raise ValueError(f"issued={issued!r} may be in UTC or in {tz}. Write its zone, as in '{time}Z'.")
    if time.tz is None and (tz or getattr(rows.keys.get(VALID), "tz", None)):
        time = time.tz_localize("UTC")
    return rows._replace(keys=rows.keys | {ISSUE: pd.DatetimeIndex([time]).repeat(len(rows.values))})


def _to_frame(rows: RunRows, tz: tzinfo | None) -> pd.DataFrame:
    """The values on the levels (model, member, site..., issue time, valid time)."""
    keys, length = dict(rows.keys), len(rows.values)
    issue, valid, lead = (keys.pop(key, None) for key in (ISSUE, VALID, LEAD))
    if sum(times is not None for times in (issue, valid, lead)) < 2:
        raise ValueError(
            "The source does not say when its forecasts were issued, or for when. Pass the time of a single "
            "run as issued=. A reanalysis, or a series pieced together from the latest runs, is not a run."
        )
    if issue is None:
        issue = valid - lead
    elif valid is None:
        valid = issue + lead
    if (issue.tz is None) != (valid.tz is None):
        raise ValueError("Only one of the issue and valid times states a zone. Pass the other's as tz=.")
    if (valid < issue).any() and not (valid > issue).any():
        raise ValueError("No valid time follows its issue time. Check which is which, and issued=.")
    if issue.tz is not None:
        issue, valid = (times.tz_convert(tz or valid.tz) for times in (issue, valid))
    labels = {MODEL: np.full(length, ""), MEMBER: np.zeros(length, np.int64)} | keys
    labels |= {ISSUE: issue.as_unit("us"), VALID: valid.as_unit("us")}
    frame = rows.values.set_axis(pd.MultiIndex.from_arrays(list(labels.values()), names=list(labels)))
    # Rows before the issue time, such as Open-Meteo's past days, are not of this run.
    return frame[valid >= issue]


def _concat(frames: list[pd.DataFrame], axis: int) -> pd.DataFrame:
    """Frames one below another, or side by side, if their indexes are of one kind."""
    if not frames:
        raise ValueError("The source holds no runs.")
    if len({tuple(frame.index.names) for frame in frames}) > 1:
        raise ValueError("Only some of the sources name their sites. Read them in separate calls.")
    zones = [frame.index.levels[-1].tz for frame in frames]
    if len({zone is None for zone in zones}) > 1:
        raise ValueError("Only some of the sources state a time zone. Pass that of the others as tz=.")
    if zones[0] is not None:
        frames = [
            frame.tz_convert(zones[0], level=ISSUE).tz_convert(zones[0], level=VALID) for frame in frames
        ]
    return pd.concat(frames, axis=axis)


def _merge_members(members: pd.DataFrame, duplicates: str | None) -> pd.DataFrame:
    """One model's rows, with repeats merged and an ensemble summarised."""
    index = members.index
    if not index.is_unique:
        slots = members.groupby(level=index.names, sort=False).ngroup().to_numpy()

        def describe(conflicts: np.ndarray) -> str:
            *site, issue, valid = index[conflicts[0]][1:]
            return (
                f"The run of {issue} has several values for {valid}{f' at {site}' if site else ''}. If a "
                "table's column tells them apart, name it with site=, member= or model=. If they are "
                "different variables under one name, rename them. Or pass"
            )

        values = fill_slots(slots, slots.max() + 1, members.to_numpy().T, duplicates, describe)
        members = pd.DataFrame(values.T, index[~index.duplicated()], members.columns)
    members = turned_to_north(members)
    if len(index.unique(MEMBER)) > 1:
        return summarise_ensemble(members, list(index.names[1:]))
    return members.droplevel(MEMBER)
