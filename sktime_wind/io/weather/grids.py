"""Weather runs at the sites, from an xarray Dataset."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...data.quantities import pairs_of, quantity, rename_kind
from ..tables.sources import SourceFile
from ..tables.table import find_heading, headings_like
from .cells import describe_outside, find_axes, find_cells, tilts
from .keys import ISSUE, LEAD, MEMBER, PATTERNS, VALID, RunRequest, RunRows, site_key

MAX_VALUES = 100_000_000
_VALUES_AT_ONCE = 4_000_000
# CF's name for a valid time, "time", is given to issue times too.
_STANDARD_NAMES = {
    ISSUE: "forecast_reference_time",
    VALID: "",
    LEAD: "forecast_period",
    MEMBER: "realization",
}
_TIMES_REMEDY = (
    "Name variables that share their times in columns=, or the times in issue_time= and valid_time=."
)
_TILT = "tilt of "  # before a component's name, until it has been turned
_WRF_WINDS, _WRF_TILT = ("U10", "V10", "U", "V"), ("SINALPHA", "COSALPHA")
_LEVEL = r"(?:height|level|lev|altitude|isobaric|pressure|plev|hybrid).*"
_TEXT_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[_T ](\d\d:\d\d(?::\d\d)?)Z?")
_UNITS_OF_TIME = {"d", "day", "days", "h", "hr", "hour", "hours", "min", "minute", "minutes", "s", "seconds"}


def read_grids(files: Sequence[SourceFile], request: RunRequest) -> Iterator[RunRows]:
    """The rows of each grid that has any of the wanted variables: cfgrib splits a file into several."""
    datasets = [_as_dataset(source, request) for _, source in files]
    if (sites := request.coordinates) is None:
        raise ValueError("A grid needs the sites' coordinates, as in coordinates={'east': (53.9, 8.7)}.")
    available = dict.fromkeys(name for dataset in datasets for name in dataset.data_vars)
    wanted = [find_heading(available, name, "columns") for name in request.columns]
    is_read = np.zeros(len(sites), bool)
    for dataset in datasets:
        if (names := [name for name in wanted if name in dataset.data_vars]) or not wanted:
            cells, inside = find_cells(dataset, sites)  # a delivery may have a grid for each area
            if inside.any():
                cells = {dimension: along[inside] for dimension, along in cells.items()}
                yield _read_grid(dataset, cells, sites[inside], request, names)
            is_read |= inside
    if not is_read.all():
        raise ValueError(describe_outside(datasets[0], sites[~is_read]))


def turned_to_north(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs with components along a grid as eastward and northward ones. They may be from two files."""
    tilted = [name.removeprefix(_TILT) for name in runs if str(name).startswith(_TILT)]
    # Names must match but for the letter: U10 is at 10 m, and V_10 at the model's tenth level.
    pairs = pairs_of(tilted, ("u", "v"))
    pairs = [(u, v) for u, v in pairs if rename_kind(u, "u", "") == rename_kind(v, "v", "")]
    if alone := sorted(set(tilted).difference(*pairs)):
        raise ValueError(f"{alone[0]!r} lies along the grid. Read both components, to turn them to north.")
    for u, v in pairs:
        wind = (runs[u] + 1j * runs[v]) * np.exp(1j * runs[f"{_TILT}{u}"].fillna(0))
        runs = runs.assign(**{str(u): np.real(wind), str(v): np.imag(wind)})
    return runs.loc[:, [not str(name).startswith(_TILT) for name in runs]]


def _read_grid(
    dataset: Any, cells: dict, sites: pd.DataFrame, request: RunRequest, wanted: list[str]
) -> RunRows:
    """Each variable at each site's nearest cell, with a column for each of its levels."""
    if wanted:  # The other variables may have times of their own.
        used = {dimension for name in wanted for dimension in dataset[name].dims}
        dataset = dataset.drop_dims(set(_time_coords(dataset)) & (dataset.sizes.keys() - used))
    keys = _find_keys(dataset, request)
    sizes = {dimension: size for key in keys.values() for dimension, size in key.sizes.items()}
    if not sizes.keys().isdisjoint(cells):
        raise ValueError(f"The dataset's times or members vary across its grid, along {list(cells)}.")
    variables = _gridded_variables(dataset, cells, wanted)

    n_sites, n_times = len(sites), math.prod(sizes.values())
    shared = {*sizes, *cells}
    levels = {name: [one for one in field.dims if one not in shared] for name, field in variables.items()}
    if other_times := [name for name in levels if set(levels[name]) & set(_time_coords(dataset))]:
        raise ValueError(f"{other_times} have times of their own. {_TIMES_REMEDY}")
    n_columns = sum(math.prod(dataset.sizes[level] for level in own) for own in levels.values())
    if (n_values := n_sites * n_times * n_columns) > MAX_VALUES:
        raise ValueError(
            f"The sites' runs would hold {n_values:,} values, and the limit is {MAX_VALUES:,}. Name fewer "
            "variables in columns=, or select levels, leads or dates with the dataset's sel."
        )
    shape = {"site": n_sites} | sizes
    columns, units = {}, {}
    for name, variable in variables.items():
        values, angles = _read_at_sites(variable, cells), _tilts_of(name, dataset, cells)
        for positions in product(*(range(dataset.sizes[level]) for level in levels[name])):
            chosen = dict(zip(levels[name], positions, strict=True))
            own = [dataset[level][position] for level, position in chosen.items()]
            heading = _heading(name, own or _single_level(dataset, name))
            columns[heading] = _flatten(values.isel(chosen), shape)
            if angles.any():
                columns[f"{_TILT}{heading}"] = angles.repeat(n_times)
            units[heading] = variable.attrs.get("units")

    labels: dict[str, Any] = {key: pd.Index(_flatten(values, shape)) for key, values in keys.items()}
    labels |= {key: labels[key].tz_localize("UTC") for key in (ISSUE, VALID) if key in labels}
    labels |= site_key(sites, np.arange(n_sites).repeat(n_times))
    return RunRows(labels, pd.DataFrame(columns), {name: unit for name, unit in units.items() if unit})


def _tilts_of(name: str, dataset: Any, cells: dict[str, np.ndarray]) -> np.ndarray:
    """The angle that turns a variable to true north at each cell. It is 0 but for winds along the grid."""
    if name in _WRF_WINDS and dataset.variables.keys() >= set(_WRF_TILT):
        sine, cosine = (_read_at_sites(dataset.variables[own], cells).to_numpy() for own in _WRF_TILT)
        return np.arctan2(sine, cosine).reshape(-1, sine.shape[-1])[0]  # WRF repeats them at each time
    marks = dataset[name].attrs
    if marks.get("GRIB_uvRelativeToGrid") and quantity(name).kind in ("u", "v"):
        return tilts(dataset, cells, bool(marks.get("GRIB_iScansNegatively")))
    return np.zeros(1)


def _as_dataset(source: Any, request: RunRequest) -> Any:
    """A Dataset with a grid, even if one cell was selected, and with a coordinate for its members."""
    dataset = source if hasattr(source, "data_vars") else source.to_dataset(name=source.name or "value")
    axes = [axis for axis in find_axes(dataset) if axis is not None]
    dataset = _with_dates_for_text(dataset.set_coords([axis.name for axis in axes]))
    for axis in (axis for axis in axes if axis.ndim == 3):  # WRF repeats them at each time
        first = axis.variable.isel({axis.dims[0]: 0})
        if (axis.variable == first).all():
            dataset = dataset.assign_coords({axis.name: first})
    if selected := [axis.name for axis in axes if axis.ndim == 0]:
        dataset = dataset.expand_dims(selected)
    members = request.names[MEMBER] or headings_like(dataset.sizes, PATTERNS[MEMBER])
    return dataset.assign_coords({name: dataset[name] for name in members if name in dataset.sizes})


def _with_dates_for_text(dataset: Any) -> Any:
    """With a coordinate of dates for a variable of them as text, unless its dimension has one."""
    dated = {dimension for own in dataset.coords.values() if own.dtype.kind == "M" for dimension in own.dims}
    for name, own in dataset.variables.items():
        if own.dtype.kind in "SUO" and own.ndim == 1 and own.size and own.dims[0] not in dated:
            found = [_TEXT_TIME.fullmatch(text) for text in own.to_numpy().astype(str)]
            if all(found):
                stamps = pd.to_datetime(["T".join(match.groups()) for match in found if match])
                dataset = dataset.drop_vars(name).assign_coords({name: (own.dims, stamps)})
    return dataset


def _single_level(dataset: Any, name: str) -> list[Any]:
    """The one height or pressure that a variable is at, if it states one. Surfaces and layers are level 0."""
    scalars = [
        own for own, values in dataset.coords.items() if not values.ndim and values.dtype.kind in "iuf"
    ]
    if stated := dataset[name].attrs.get("GRIB_typeOfLevel"):
        levels = [stated]
    elif quantity(name).kind in ("u", "v", "speed", "direction"):
        levels = headings_like(scalars, _LEVEL)
    else:
        return []
    return [dataset[level] for level in levels if level in scalars and dataset[level].item()][:1]


def _flatten(variable: Any, shape: dict[str, int]) -> np.ndarray:
    return variable.set_dims(shape).transpose(*shape).to_numpy().ravel()


def _find_keys(dataset: Any, request: RunRequest) -> dict[str, Any]:
    """The variables that hold the issue times, valid times, leads and members."""
    names = _named_keys(dataset, request)
    unnamed = [name for name in _time_coords(dataset) if name not in names.values()]
    if len(unnamed) > 1 and len(names.keys() - {MEMBER}) < 2:
        raise ValueError(f"{unnamed} each hold times. {_TIMES_REMEDY}")
    if len(unnamed) == 1 and (key := _infer_time_key(unnamed[0], dataset, names)):
        names[key] = unnamed[0]
    keys = {key: dataset.variables[name].to_base_variable() for key, name in names.items()}
    for key in keys.keys() & {ISSUE, VALID}:
        if keys[key].dtype.kind != "M":
            raise ValueError(
                f"{names[key]!r} holds {keys[key].dtype}, not dates. Let xarray decode it, without cftime."
            )
    if LEAD in keys and keys[LEAD].dtype.kind != "m":
        keys[LEAD] = _as_durations(names[LEAD], keys[LEAD])
    return keys


def _time_coords(dataset: Any) -> list[str]:
    """The coordinates that hold dates, or should."""
    return [name for name, one in dataset.coords.items() if one.dtype.kind == "M" or name == "time"]


def _named_keys(dataset: Any, request: RunRequest) -> dict[str, str]:
    """Each key's variable: the one given, or else the one with its standard name or a usual name."""
    taken = {name for given in request.names.values() for name in given}
    free = {name: one.attrs for name, one in dataset.variables.items() if name not in taken}
    names = {}
    for key, standard_name in _STANDARD_NAMES.items():
        given = [find_heading(dataset.variables, name, key) for name in request.names[key]]
        stated = [name for name in free if standard_name and free[name].get("standard_name") == standard_name]
        if found := given or stated or headings_like(free, PATTERNS[key]):
            names[key] = found[0]
    if VALID in names and LEAD not in names and dataset[names[VALID]].dtype.kind in "iufm":
        names[LEAD] = names.pop(VALID)  # Some archives give the valid time in hours from the issue time.
    return names


def _infer_time_key(time: str, dataset: Any, names: dict[str, str]) -> str | None:
    """Whether a coordinate with an unusual name holds issue or valid times; None if it is not needed."""
    if ISSUE in names:
        return None if VALID in names or LEAD in names else VALID
    if VALID in names:
        return None if dataset[time].dims == dataset[names[VALID]].dims else ISSUE
    if LEAD not in names:
        return VALID
    if set(dataset[names[LEAD]].dims) <= set(dataset[time].dims):
        raise ValueError(f"Say what {time!r} holds: issue_time={time!r} or valid_time={time!r}.")
    return ISSUE  # The convention where leads have a dimension of their own.


def _as_durations(name: str, leads: Any) -> Any:
    unit = str(leads.attrs.get("units")).lower()
    if unit not in _UNITS_OF_TIME:
        raise ValueError(f"{name!r} states no unit of time. Set its attrs['units'], as to 'hours'.")
    durations = pd.to_timedelta(leads.to_numpy().ravel(), unit="D" if unit == "d" else unit)
    return leads.copy(data=durations.to_numpy().reshape(leads.shape))


def _gridded_variables(dataset: Any, cells: dict[str, np.ndarray], wanted: list[str]) -> dict[str, Any]:
    bounds = {variable.attrs.get("bounds") for variable in dataset.variables.values()}
    gridded = {
        name: field.variable
        for name, field in dataset.data_vars.items()
        if cells.keys() <= set(field.dims) and field.dtype.kind in "iuf" and name not in bounds
    }
    if not gridded:
        raise ValueError(f"The dataset has no numeric variable along {list(cells)}.")
    names = [find_heading(gridded, name, "columns") for name in wanted] or list(gridded)
    return {name: gridded[name] for name in names}


def _heading(name: str, levels: list[Any]) -> str:
    """The variable's name and its levels, as in u_100m or t_850hPa, unless it has them, as u10 does."""
    for level in levels:
        label = f"{level.item():g}" if level.dtype.kind == "f" else str(level.item())
        unit = str(level.attrs.get("units", "m" if "height" in level.name.lower() else ""))
        if label not in re.findall(r"\d+(?:\.\d+)?", name):
            name += f"_{label}{'' if unit == '1' else unit}"
    return name


def _read_at_sites(variable: Any, cells: dict[str, np.ndarray]) -> Any:
    """A variable with the dimension "site" in place of the grid's, read a block at a time."""
    others = {dimension: size for dimension, size in variable.sizes.items() if dimension not in cells}
    positions = pd.DataFrame(cells)
    values = np.empty((*others.values(), len(positions)))
    tile = _tile_shape(variable, list(cells))
    # A tile is unpacked whole, so the sites in it are read together.
    for _, sites in positions.groupby([positions[dimension] // tile[dimension] for dimension in cells]):
        box = {dimension: slice(along.min(), along.max() + 1) for dimension, along in sites.items()}
        within = (sites - sites.min()).to_numpy().T
        for block in _blocks(list(others.values()), math.prod(tile.values())):
            selection = box | dict(zip(others, block, strict=True))
            read = variable.isel(selection).load().transpose(*others, *cells)
            values[(*block, sites.index)] = read.to_numpy()[(..., *within)]
    _free_chunk_cache(variable)
    return type(variable)((*others, "site"), values)


def _tile_shape(variable: Any, dimensions: list[str]) -> dict[str, int]:
    """How many cells along each dimension are stored together. GRIB stores whole fields."""
    sizes = dict(variable.sizes) if "GRIB_gridType" in variable.attrs else {}
    sizes |= variable.encoding.get("preferred_chunks", {})
    sizes |= dict(zip(variable.dims, variable.chunks or (), strict=False))
    return {dimension: int(np.max(sizes.get(dimension, 1))) for dimension in dimensions}


def _free_chunk_cache(variable: Any) -> None:
    """netCDF keeps 64 MB of each variable that was read, until the size of that cache is set again."""
    # This uses xarray's private attributes, since `close` would work only once.
    # If they change, the only cost is memory.
    stored: Any = getattr(variable, "_data", None)
    while hasattr(stored, "array"):
        stored = stored.array
    if variable.encoding.get("chunksizes") and type(stored).__name__ == "NetCDF4ArrayWrapper":
        in_file = stored.get_array()
        in_file.set_var_chunk_cache(*in_file.get_var_chunk_cache())


def _blocks(sizes: list[int], cells_in_a_field: int) -> Iterator[tuple[slice, ...]]:
    """Slices along each dimension that together take a bounded number of fields."""
    room, slices = max(1, _VALUES_AT_ONCE // cells_in_a_field), []
    for size in reversed(sizes):
        length = max(1, min(size, room))
        slices.append([slice(start, start + length) for start in range(0, size, length)])
        room //= length
    return product(*reversed(slices))
