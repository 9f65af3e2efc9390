"""The cell of a weather model's grid that each site lies in."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ...data.quantities import turn
from ...extras import import_extra
from ..tables.table import headings_like
from .keys import LATITUDE, LONGITUDE

_EARTH_RADIUS_KM = 6371.0
_LONE_CELL_DEGREES = 0.25  # How far a cell reaches where there are too few to show their spacing.
_FEWEST_CELLS = 9
_NEIGHBOURS = 64  # Enough to surround a site even near a pole, where cells are long and thin.


def find_cells(dataset: Any, sites: pd.DataFrame) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The position of each site's nearest cell along each horizontal dimension, and which are inside."""
    latitude, longitude = (
        np.degrees(axis) if axis is not None and str(axis.attrs.get("units")).startswith("radian") else axis
        for axis in find_axes(dataset)
    )
    if latitude is None or longitude is None:
        return _on_projected_grid(dataset, sites)
    if latitude.ndim == longitude.ndim == 1 and latitude.dims != longitude.dims:
        return _on_regular_grid(latitude, longitude, sites)
    if latitude.dims == longitude.dims and latitude.ndim <= 2:
        return _on_irregular_grid(latitude, longitude, sites)
    raise ValueError(f"The latitudes lie along {latitude.dims}, which is no grid. Select one time of them.")


def describe_outside(dataset: Any, sites: pd.DataFrame) -> str:
    """The error for the first of these sites."""
    (site, north, east), (latitude, longitude), extent = next(sites.itertuples()), find_axes(dataset), ""
    if latitude is not None and longitude is not None:
        extent = (
            f", whose latitudes run from {latitude.min():.2f} to {latitude.max():.2f} and longitudes "
            f"from {longitude.min():.2f} to {longitude.max():.2f}"
        )
    return (
        f"The site{'' if site is None else f' {site!r}'} at latitude {north:g}, longitude {east:g} is "
        f"outside the grid{extent}. Check the order of its coordinates, or leave it out."
    )


def tilts(dataset: Any, cells: dict[str, np.ndarray], is_reversed: bool) -> np.ndarray:
    """The angle from east to the grid's x at each cell, anticlockwise. x may be stored in reverse."""
    latitude, longitude = find_axes(dataset)
    if latitude is None or latitude.ndim != 2:
        return np.zeros(1)
    rows, columns = (cells[dimension] for dimension in latitude.dims)
    north, east = latitude.to_numpy(), longitude.to_numpy()
    before, after = ((rows, (columns + side).clip(0, north.shape[1] - 1)) for side in (-1, 1))
    eastwards = turn(east[before], east[after]) * np.cos(np.radians(north[rows, columns]))
    return np.arctan2(north[after] - north[before], eastwards) + np.pi * is_reversed


def find_axes(dataset: Any) -> list[Any]:
    """The variables that hold the cells' latitudes and longitudes, or None for one that is absent."""
    return [_find_variable(dataset, "latitude", LATITUDE), _find_variable(dataset, "longitude", LONGITUDE)]


def _find_variable(dataset: Any, standard_names: str, pattern: str) -> Any:
    stated = {name: str(variable.attrs.get("standard_name")) for name, variable in dataset.variables.items()}
    standard = [name for name in stated if stated[name] in standard_names.split()]
    names = standard or headings_like(stated, pattern)
    return dataset[names[0]] if names else None


def _nearest(axis: np.ndarray, places: np.ndarray, is_circular: bool) -> tuple[np.ndarray, np.ndarray]:
    """The nearest point of an axis to each place, and whether it is within half a step."""
    difference = turn if is_circular else np.subtract
    distances = np.abs(difference(axis.astype(float), places[:, None]))
    reach = np.median(np.abs(difference(axis[:-1], axis[1:]))) / 2 if len(axis) > 1 else _LONE_CELL_DEGREES
    # Gaussian latitudes are not quite evenly spaced.
    return distances.argmin(axis=1), distances.min(axis=1) <= 1.01 * reach


def _on_regular_grid(latitude: Any, longitude: Any, sites: pd.DataFrame) -> tuple[dict, np.ndarray]:
    north, east = sites.to_numpy().T
    columns, inside = _nearest(longitude.to_numpy(), east, is_circular=True)
    inside &= _nearest(latitude.to_numpy(), north, is_circular=False)[1]
    # Along the great circle, the nearest row is not always that of the nearest latitude.
    meridians = _unit_vectors(latitude.to_numpy(), longitude.to_numpy()[columns, None])
    rows = np.einsum("srk,sk->sr", meridians, _unit_vectors(north, east)).argmax(axis=1)
    return {latitude.dims[0]: rows, longitude.dims[0]: columns}, inside


def _on_irregular_grid(latitude: Any, longitude: Any, sites: pd.DataFrame) -> tuple[dict, np.ndarray]:
    """Projected, reduced and unstructured grids, which give every cell's latitude and longitude."""
    points = _unit_vectors(latitude.to_numpy().ravel(), longitude.to_numpy().ravel())
    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    tree = KDTree(points[known], balanced_tree=False)
    places = _unit_vectors(*sites.to_numpy().T)
    ranks = range(1, min(_NEIGHBOURS, len(known)) + 1)
    distances, near = tree.query(places, ranks)
    if len(known) < _FEWEST_CELLS:
        inside = distances[:, 0] <= np.radians(_LONE_CELL_DEGREES)
    else:
        spacings = tree.query(tree.data[near[:, 0]], ranks)[0]
        among_cells = _are_surrounded(sites, tree.data[near]) & (distances[:, 0] <= spacings[:, -1])
        inside = among_cells | (distances[:, 0] <= spacings[:, 1] / 2)
    return dict(zip(latitude.dims, np.unravel_index(known[near[:, 0]], latitude.shape), strict=True)), inside


def _are_surrounded(sites: pd.DataFrame, neighbours: np.ndarray) -> np.ndarray:
    """Whether each site's neighbours [site, neighbour, xyz] leave no half of its horizon empty."""
    north, east = sites.to_numpy().T
    axes = (_unit_vectors(np.zeros_like(east), east + 90), _unit_vectors(north + 90, east))
    bearings = np.sort(np.arctan2(*(np.einsum("snk,sk->sn", neighbours, axis) for axis in axes)), axis=1)
    return np.diff(bearings, axis=1, append=bearings[:, :1] + 2 * np.pi).max(axis=1) < np.pi


def _on_projected_grid(dataset: Any, sites: pd.DataFrame) -> tuple[dict, np.ndarray]:
    """Grids that give only x, y and a CF grid mapping."""
    mappings = [
        variable.attrs
        for variable in dataset.variables.values()
        if {"grid_mapping_name", "crs_wkt"} & {*variable.attrs}
    ]
    x = _find_variable(dataset, "projection_x_coordinate grid_longitude", "x|rlon")
    y = _find_variable(dataset, "projection_y_coordinate grid_latitude", "y|rlat")
    if not mappings or x is None or y is None:
        raise ValueError("The dataset needs latitudes and longitudes, or x and y with a CF grid mapping.")
    pyproj = import_extra("pyproj", "grids")
    crs = pyproj.CRS.from_cf(mappings[0])
    transformer = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    places = transformer.transform(sites["longitude"].tolist(), sites["latitude"].tolist())
    cells, inside = {}, np.ones(len(sites), bool)
    for axis, along in zip((x, y), places, strict=True):
        positions = axis.to_numpy() * (1000 if axis.attrs.get("units") == "km" else 1)
        cells[axis.dims[0]], within = _nearest(positions, np.array(along), crs.is_geographic and axis is x)
        inside &= within
    return cells, inside


def distances_km(sites: pd.DataFrame, latitude: float, longitude: float) -> np.ndarray:
    """How far each site is from a point, in a straight line."""
    chords = _unit_vectors(*sites.to_numpy().T) - _unit_vectors(latitude, longitude)
    return _EARTH_RADIUS_KM * np.linalg.norm(chords, axis=-1)


def _unit_vectors(latitude: Any, longitude: Any) -> np.ndarray:
    north, east = np.radians(latitude, dtype=float), np.radians(longitude, dtype=float)
    xyz = np.broadcast_arrays(np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north))
    return np.stack(xyz, axis=-1)
