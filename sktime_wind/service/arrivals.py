"""The files that are new or have changed, read into the archive."""

import glob  # with os, since pathlib is slow on a year of files
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .. import read_measurements, read_runs
from ..data.names import as_known
from .archive import Archive
from .config import MeasurementsSection, Settings, WeatherSection, fingerprint

EVERY_SITE, POWER = "", "power"
_NANOSECONDS_TO_WRITE = pd.Timedelta("1h").value


def take_in(folder: Path, settings: Settings, archive: Archive) -> Iterator[str]:
    """Read what is new, oldest first. Gives a line for each file that is skipped, or has an unknown site."""
    for feed, pattern, source, read in _sources(settings):
        known = archive.files(source)
        changed = []
        names = {EVERY_SITE, *settings.names}
        ends_lines = 2 * sum(ends for *_, ends in known.values()) > len(known)
        for name in glob.glob(pattern, root_dir=folder, recursive=True):  # noqa: PTH207
            with suppress(OSError):  # it has just been moved away
                facts = os.stat(f"{folder}/{name}")  # noqa: PTH116
                if known.get(name, ())[:2] != (facts.st_size, facts.st_mtime_ns):
                    changed.append((facts.st_mtime_ns, name, facts.st_size))
        if not (changed or known):
            yield f"No file matches {pattern!r}."
        for modified, name, size in sorted(changed):
            try:
                ends_a_line = (folder / name).read_bytes().endswith(b"\n")
                if ends_lines and not ends_a_line and time.time_ns() - modified < _NANOSECONDS_TO_WRITE:
                    raise ValueError("It stops within a line, so it may be half written.")
                frame = read(folder / name)
            except Exception as error:  # each format's library has its own kinds
                yield f"{name} is skipped, and will be tried again. {error}"
                continue
            archive.add(feed, frame, (source, name, size, modified, ends_a_line))
            if unknown := set(as_known(frame.index.unique(0), names)) - names:
                yield f"{name} has the site {unknown.pop()!r}. Name it in `sites`, or as a site's alias."


def _sources(settings: Settings) -> Iterator[tuple[str, str, str, Callable[[Path], pd.DataFrame]]]:
    """Each source's feed, its files, the settings with which they are read, and its reader."""
    for number, meter in enumerate(settings.measurements):
        source = fingerprint(number, meter, settings.zone, settings.step, meter.power or settings.names)
        yield f"measurements {number}", meter.files, source, partial(_read_measurements, meter, settings)
    places = {site.name: site.coordinates for site in settings.sites if site.coordinates}
    for own in settings.weather:
        source = fingerprint(own.name, own.issued_in_name, own.read, places)
        yield f"weather {own.name}", own.files, source, partial(_read_weather, own, places)
    if (prices := settings.prices) and prices.files:
        options: dict[str, Any] = {"tz": settings.zone, "duplicates": "last"} | prices.read
        read: Callable[..., pd.DataFrame] = partial(read_measurements, **options)
        yield "prices", prices.files, fingerprint(options), lambda path: _keyed(read(path), "time")


def _read_measurements(source: MeasurementsSection, settings: Settings, path: Path) -> pd.DataFrame:
    columns = [source.power, *source.sensors] if source.power else None
    options: dict[str, Any] = {"tz": settings.zone, "duplicates": "last"} | source.read
    read = partial(read_measurements, path, site=source.site, freq=source.step or settings.step, **options)
    try:
        frame = read(columns=columns)
    except ValueError as error:  # one stray stamp must not cost every site the file
        frame = read(columns=columns, off_grid="drop")
        warnings.warn(f"{path.name} is read without its rows off the grid. {error}", stacklevel=1)
    if source.power:
        return _keyed(frame.set_axis([POWER, *source.sensors], axis=1), "time", site=source.belongs_to)
    frame = frame.set_axis(as_known(frame, settings.names), axis=1)
    if not (sites := [site for site in frame if site in settings.names]):
        raise ValueError(f"None of its columns, {list(frame)[:9]}, is a site. Set `power` and `site`.")
    return _keyed(frame[sites].T.stack(future_stack=True).to_frame(POWER), "time")


def _read_weather(source: WeatherSection, places: dict, path: Path) -> pd.DataFrame:
    options: dict[str, Any] = {"tz": "UTC", "duplicates": "last", "coordinates": places or None} | source.read
    if source.issued_in_name:
        options["issued"] = pd.to_datetime(path.name, format=source.issued_in_name, utc=True)
    return _keyed(read_runs(path, **options), "issue_time", "valid_time")


def _keyed(frame: pd.DataFrame, *times: str, site: str | None = None) -> pd.DataFrame:
    """The frame on the site's name as text, and on these times in UTC."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    sites = levels[0].astype(str) if len(levels) > len(times) else [site or EVERY_SITE] * len(frame)
    stamps = [level.tz_convert("UTC").as_unit("us") for level in levels[-len(times) :]]
    return frame.set_axis(pd.MultiIndex.from_arrays([sites, *stamps], names=["site", *times]))
