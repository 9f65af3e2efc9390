"""Weather runs from xarray's grids."""

import tracemalloc

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

from sktime_wind import align_runs, read_runs
from sktime_wind.io.weather import grids

ISSUED = pd.date_range("2024-03-01", periods=3, freq="12h")
STEPS = pd.to_timedelta([0, 90, 180], unit="min")
SITES = {"west": (51.2, -2.9), "east": (53.9, 8.6)}


def with_runs(grid):
    """Variables that tell their cell, and the hours from the first run to their issue and valid times."""
    grid = grid.assign_coords(time=ISSUED, step=STEPS)
    hours = (grid["time"] - ISSUED[0].to_numpy()) / np.timedelta64(1, "h")
    fields = [grid["latitude"], grid["longitude"], hours, hours + grid["step"] / np.timedelta64(1, "h")]
    names = ["north", "east", "made", "due"]
    return xr.Dataset(
        dict(zip(names, (one.variable for one in xr.broadcast(*fields)), strict=True)), grid.coords
    )


def regular(longitudes=range(-10, 20)):
    axes = {"latitude": np.arange(60.0, 45, -1), "longitude": np.array(longitudes, float)}
    return with_runs(xr.Dataset(coords=axes))


def cells(runs):
    return {site: tuple(own.iloc[0][["north", "east"]]) for site, own in runs.groupby("site")}


@pytest.mark.parametrize(
    ("longitudes", "west"), [(range(-10, 20), -3), (range(360), 357), ([*range(350, 360), *range(20)], 357)]
)
def test_a_regular_grid_is_read_at_the_nearest_cell(longitudes, west):
    runs = read_runs(regular(longitudes), SITES)
    assert cells(runs) == {"east": (54, 9), "west": (51, west)}
    for level, variable in (("issue_time", "made"), ("valid_time", "due")):
        hours = (runs.index.get_level_values(level) - ISSUED[0].tz_localize("UTC")) / pd.Timedelta("1h")
        np.testing.assert_array_equal(runs[variable], hours)
    aligned = align_runs(
        runs, pd.date_range(ISSUED[0], periods=2, freq="h", tz="UTC"), "0h", horizon=1, freq="h"
    )
    assert aligned.loc["east", "due[t+1]"].tolist() == [1, 2]


def test_coordinates_are_a_mapping_a_frame_or_one_pair():
    runs = read_runs(regular(), SITES)
    frame = pd.DataFrame(SITES, ["Lat", "Lon"]).T[["Lon", "Lat"]].assign(capacity=9)
    assert_frame_equal(read_runs(regular(), frame), runs)
    assert_frame_equal(read_runs(regular(), frame.rename_axis("Farm").reset_index()), runs)
    assert_frame_equal(read_runs(regular(), SITES["east"]), runs.loc["east"])
    assert_frame_equal(read_runs(regular().sel(latitude=54, longitude=9), (53.9, 8.9)), runs.loc["east"])


LAMBERT = pyproj.CRS("+proj=lcc +lat_0=52 +lon_0=3 +lat_1=52 +lat_2=52 +R=6371229")
ROTATED = pyproj.CRS.from_cf(
    {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_latitude": 38.0,
        "grid_north_pole_longitude": -177.0,
    }
)


def projected(crs=LAMBERT, reach=600_000):
    x, y = np.linspace(-reach, reach, 41), np.linspace(-reach, reach, 31)
    east, north = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(*np.meshgrid(x, y))
    coordinates = {"x": x, "y": y, "latitude": (("y", "x"), north), "longitude": (("y", "x"), east % 360)}
    return with_runs(xr.Dataset(coords=coordinates)).assign_coords(crs=((), 0, crs.to_cf()))


def reduced():
    rings = [(north, round(120 * np.cos(np.radians(north)))) for north in np.arange(88.5, -90, -3)]
    north, east = np.array([(north, 360 * n / count) for north, count in rings for n in range(count)]).T
    return with_runs(xr.Dataset(coords={"latitude": ("values", north), "longitude": ("values", east)}))


@pytest.mark.parametrize(
    ("grid", "corners"),
    [
        (regular(), [(46, -10), (60, 19)]),
        (projected(), [(48, -4), (56, 10)]),
        (reduced(), [(-90, -180), (90, 180)]),
    ],
    ids=["regular", "projected", "reduced"],
)
def test_the_cell_is_the_nearest_along_the_great_circle(grid, corners):
    sites = dict(enumerate(np.random.default_rng(0).uniform(*corners, (200, 2))))
    north, east = (grid[name].isel(time=0, step=0).to_numpy().ravel() for name in ("north", "east"))
    sphere = pyproj.Geod(a=1, b=1)
    found = cells(read_runs(grid, sites))
    assert found.keys() == sites.keys()
    for site, cell in found.items():
        nearest = sphere.inv(*np.broadcast_arrays(*sites[site][::-1], east, north))[2].argmin()
        assert cell == (north[nearest], east[nearest])


@pytest.mark.parametrize("grid", [projected(), projected(ROTATED, 6)], ids=["Lambert", "rotated"])
def test_a_grid_mapping_stands_in_for_latitudes_and_longitudes(grid):
    bare = grid.drop_vars(["latitude", "longitude"])
    assert_frame_equal(read_runs(bare, SITES), read_runs(grid, SITES))
    with pytest.raises(ValueError, match="outside the grid"):
        read_runs(bare, (40, 3))


@pytest.mark.parametrize(
    ("grid", "place"),
    [
        (regular(), (8.6, 53.9)),
        (regular(), (60.6, 0)),
        (regular([*range(350, 360), *range(20)]), (50, 180)),
        (projected(), (57.65, 3)),
        (projected(), (46.5, 12)),  # Within the latitudes and longitudes that it spans.
        (projected(), (-52, -177)),
        (reduced().isel(values=slice(500, 1500)), (90, 0)),
    ],
)
def test_a_site_outside_the_grid_is_refused(grid, place):
    with pytest.raises(ValueError, match=f"'lost' at latitude {place[0]}.*outside the grid"):
        read_runs(grid, {"lost": place})


def test_latitudes_and_longitudes_may_be_in_radians():
    grid = reduced()
    axes = {name: np.radians(grid[name]).assign_attrs(units="radian") for name in ("latitude", "longitude")}
    assert_frame_equal(read_runs(grid.assign_coords(axes), SITES), read_runs(grid, SITES))


def test_columns_are_chosen_from_all_the_datasets_of_a_list():
    parts = [regular()[[name]] for name in ("north", "east", "due")]
    assert cells(runs := read_runs(parts, SITES, columns=["NORTH", "east"]))["east"] == (54, 9)
    assert list(runs) == ["north", "east"]
    with pytest.raises(ValueError, match=r"'speed'.*'north', 'east', 'due'"):
        read_runs(parts, SITES, columns="speed")


def test_levels_become_columns_and_members_a_mean_and_a_spread():
    heights = xr.DataArray([10.0, 100.0], dims="level", attrs={"units": "m"})
    sign = xr.DataArray([1, -1], dims="number")
    calm = 0 * regular()["north"]
    wind = xr.Dataset({"u": calm + 0.3 * heights * sign, "v": calm + 0.4 * heights * sign})
    wind["u"].attrs["units"] = "m s**-1"
    runs = read_runs(wind.assign_coords(level=heights, number=[0, 1]), SITES)
    assert runs.iloc[0][["u_100m", "u_100m_std", "speed_10m", "speed_100m"]].tolist() == [0, 30, 5, 50]
    assert runs.attrs["units"]["u_10m"] == "m s**-1"
    assert_frame_equal(read_runs(wind.assign_coords(level=heights), SITES), runs)


def by_valid_time(run):
    return run.assign_coords(valid=run["time"] + run["step"]).swap_dims(step="valid").drop_vars("step")


def test_a_second_axis_of_times_is_not_taken_for_levels():
    run = by_valid_time(regular().isel(time=0)).rename(time="reftime", valid="time")
    mixed = run[["north"]].assign(due=run["due"].rename(time="time1"))
    for arguments in ({}, {"valid_time": "time"}):
        with pytest.raises(ValueError, match="share their times in columns="):
            read_runs(mixed, SITES, **arguments)
    assert read_runs(mixed, SITES, columns="due").loc["east", "due"].tolist() == [0, 1.5, 3]


def test_times_are_found_under_other_names_and_in_one_dataset_a_run():
    grid = regular()
    expected = read_runs(grid, SITES)
    hours = ("valid_datetime", STEPS / pd.Timedelta("1h"), {"units": "hours"})
    renamed = grid.rename(time="ref_datetime", step="valid_datetime").assign_coords(valid_datetime=hours)
    each = [
        by_valid_time(grid.isel(time=n)).rename(time="forecast_reference_time", valid="time")
        for n in range(3)
    ]
    for source in (renamed, each, [grid[["north", "east"]], grid[["made", "due"]]]):
        assert_frame_equal(read_runs(source, SITES), expected)
    unstated = [run.drop_vars("forecast_reference_time") for run in each]
    assert_frame_equal(read_runs(unstated, SITES, issued=ISSUED), expected)
    with pytest.raises(ValueError, match=r"issued=.*reanalysis"):
        read_runs(unstated, SITES)


@pytest.mark.parametrize(
    ("grid", "coordinates", "message"),
    [
        (regular(), None, "needs the sites' coordinates"),
        (regular(), {"east": (153.9, 8.6)}, r"of 'east' must be \(latitude, longitude\)"),
        (regular(), {"east": 53.9}, "must be"),
        (regular().drop_vars("latitude"), SITES, "needs latitudes"),
        (regular().assign_coords(step=[0, 1, 2]), SITES, "states no unit"),
        (regular().assign_coords(time=[0, 12, 24]), SITES, "not dates. Let xarray decode"),
        (regular().isel(step=0), SITES, "issue_time='time' or valid_time='time'"),
    ],
)
def test_a_grid_that_is_in_doubt_is_refused(grid, coordinates, message):
    with pytest.raises(ValueError, match=message):
        read_runs(grid, coordinates)


def test_too_many_values_are_refused_before_any_is_read():
    wide = regular()["north"].expand_dims(level=10_000, number=1000)
    with pytest.raises(ValueError, match="limit is 100,000,000"):
        read_runs(wide, SITES)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("storage", ["contiguous", "tiles", "fields", "dask", "zarr"])
def test_an_archive_is_read_without_loading_it(tmp_path, monkeypatch, storage):
    monkeypatch.setattr(grids, "_VALUES_AT_ONCE", 200_000)
    axes = {"latitude": np.linspace(45, 60, 400), "longitude": np.linspace(-10, 20, 500)}
    grid = with_runs(xr.Dataset(coords=axes)).transpose("time", "step", ...)[["north", "east", "due"]]
    if storage == "zarr":
        grid.to_zarr(tmp_path / "runs.zarr", encoding={name: {"chunks": (1, 3, 50, 50)} for name in grid})
        opened = xr.open_zarr(tmp_path / "runs.zarr", decode_timedelta=True)
    else:
        chunks = {"tiles": (3, 3, 50, 50), "fields": (1, 1, 400, 500)}.get(storage)
        grid.to_netcdf(tmp_path / "runs.nc", encoding={name: {"chunksizes": chunks} for name in grid})
        chunks = {"time": 1, "step": 1} if storage == "dask" else None
        opened = xr.open_dataset(tmp_path / "runs.nc", chunks=chunks, decode_timedelta=True)
    expected = read_runs(grid, SITES)
    with opened:
        tracemalloc.start()
        runs = read_runs(opened, SITES)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_frame_equal(runs, expected, check_like=True)
    assert peak < grid["north"].nbytes / 2


@pytest.mark.parametrize(
    "name", ["lambert_grid", "reduced_gg", "regular_ll_sfc", "step_60m", "uv_on_different_levels"]
)
def test_grib_gives_what_eccodes_finds_nearest(data_dir, name):
    import cfgrib
    import eccodes

    path = data_dir / "grib" / f"{name}.grib"
    corners = {"lambert_grid": [(49.5, -4), (58, 9)], "step_60m": [(45, 9), (46, 10)]}
    places = np.random.default_rng(0).uniform(*corners.get(name, [(-88, -180), (88, 180)]), (10, 2))
    datasets = cfgrib.open_datasets(str(path), indexpath="", decode_timedelta=True)
    runs = read_runs(datasets, dict(enumerate(places))).droplevel("issue_time")
    n_compared = 0
    with path.open("rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):
            variable, kind, level, day, clock = (
                eccodes.codes_get(message, key)
                for key in ("cfVarName", "typeOfLevel", "level", "validityDate", "validityTime")
            )
            column = f"{variable}_{level}hPa" if kind == "isobaricInhPa" else variable
            valid = pd.Timestamp(f"{day} {clock:04}", tz="UTC")
            for site, place in enumerate(places):
                value = eccodes.codes_grib_find_nearest(message, *place)[0].value
                is_missing = value == eccodes.codes_get(message, "missingValue")
                np.testing.assert_equal(
                    runs.loc[(site, valid), column], np.nan if is_missing else np.float32(value)
                )
                n_compared += 1
            eccodes.codes_release(message)
    assert n_compared == runs.size


def test_a_netcdf_file_is_read_by_its_path(tmp_path):
    regular().to_netcdf(tmp_path / "runs.nc")
    assert read_runs(tmp_path / "runs.nc", SITES).equals(read_runs(regular(), SITES))


def field(name, value, latitudes=(53, 54, 55), **coordinates):
    axes = {"latitude": list(latitudes), "longitude": [7, 8, 9]}
    times = {"reference_time": ISSUED[0], "step": STEPS[1]}
    return xr.Dataset({name: (list(axes), np.full((3, 3), value))}, axes | times | coordinates)


def test_a_single_level_is_in_the_name_whatever_else_is_read():
    low, high = field("u", 8.0, heightAboveGround=80.0), field("u", 12.0, heightAboveGround=120.0)
    assert read_runs([low, high], (54, 8)).iloc[0].to_dict() == {"u_80m": 8, "u_120m": 12}
    assert list(read_runs(low, (54, 8))) == ["u_80m"]
    assert list(read_runs(field("u10", 1.0, heightAboveGround=10.0), (54, 8))) == ["u10"]


def test_each_site_is_read_from_the_area_that_holds_it():
    north, south, sites = field("u10", 4.0), field("u10", 9.0, (23, 24, 25)), {"n": (54, 8), "s": (24, 8)}
    for areas in ([north, south], [[north], [south]]):
        assert read_runs(areas, sites)["u10"].droplevel([1, 2]).to_dict() == {"n": 4, "s": 9}
    with pytest.raises(ValueError, match=r"'far' .* outside the grid"):
        read_runs([north, south], sites | {"far": (40, 8)})


def test_wrfs_times_are_text_and_its_coordinates_repeat():
    dimensions = "Time", "south_north", "west_east"
    north, east = np.meshgrid([53.0, 54, 55], [7.0, 8, 9], indexing="ij")
    grid = xr.Dataset(
        {
            "Times": ("Time", np.array([b"2024-03-01_06:00:00", b"2024-03-01_07:00:00"])),
            "U10": (dimensions, np.arange(18.0).reshape(2, 3, 3)),
        },
        {
            "XLAT": (dimensions, [north] * 2, {"units": "degree_north"}),
            "XLONG": (dimensions, [east] * 2, {"units": "degree_east"}),
        },
    )
    wind = read_runs(grid, (54, 8), issued="2024-03-01")["U10"].droplevel(0)
    assert dict(zip(wind.index.hour, wind, strict=True)) == {6: 4, 7: 13}


def test_winds_along_a_grid_are_turned_to_true_north():
    grid = projected()
    along = {"GRIB_uvRelativeToGrid": 1}
    u, v = (
        xr.Dataset(
            {
                name: (0 * grid["north"] + value).assign_attrs(along),
                "north": grid["north"],
                "east": grid["east"],
            }
        )
        for name, value in (("u10", 10.0), ("v10", 0.0))
    )
    corner = float(grid["latitude"][3, 3]), float(grid["longitude"][3, 3])
    row = read_runs([u, v], corner).iloc[0]
    tilt = -np.radians(pyproj.Proj(LAMBERT).get_factors(corner[1], corner[0]).meridian_convergence)
    assert abs(tilt) > 0.05
    assert [row["u10"], row["v10"]] == pytest.approx([10 * np.cos(tilt), 10 * np.sin(tilt)], abs=0.01)
    with pytest.raises(ValueError, match="Read both components"):
        read_runs(u, corner)


def test_a_regular_grid_stored_from_east_to_west_is_not_turned():
    along = {"GRIB_uvRelativeToGrid": 1, "GRIB_iScansNegatively": 1}
    calm = 0 * regular(range(20, -10, -1))["north"]
    grid = xr.Dataset({"u10": (calm + 3).assign_attrs(along), "v10": (calm + 4).assign_attrs(along)})
    assert read_runs(grid, (54, 8)).iloc[0].tolist() == [3, 4]


def test_wrfs_winds_are_turned_to_true_north_by_its_own_angles():
    calm = 0 * projected()["north"]
    levels = calm.expand_dims(bottom_top=11)
    winds = {"U10": calm + 10, "V10": calm, "U": levels, "V": levels + 5, "u_earth": calm + 1}
    angle = xr.where(calm["x"] > 0, 0.6, -0.6) + calm
    grid = xr.Dataset(winds | {"SINALPHA": angle, "COSALPHA": calm + 0.8})
    runs = read_runs(grid, SITES, columns=list(winds))[["U10", "V10", "U_10", "V_10", "u_earth"]]
    np.testing.assert_allclose(runs.loc["east"], [[8, 6, -3, 4, 1]] * 9)
    np.testing.assert_allclose(runs.loc["west"], [[8, -6, 3, 4, 1]] * 9)
    with pytest.raises(ValueError, match="Read both components"):
        read_runs(grid, SITES, columns="U10")
