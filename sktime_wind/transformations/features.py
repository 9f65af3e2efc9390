"""Wind speed, direction, shear and air density from what a mast or a weather model gives."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_choice, check_real, name_list
from ..data.frames import to_numbers
from ..data.quantities import ANGLES, is_kelvin, pairs_of, pascals_per_unit, quantity, rename_kind
from ..data.ranges import Ranges
from ..data.run_columns import parse_run_column, run_column
from ..schema import saved_as
from ..sktime_patches import ANY_FRAME
from .base import WindTransformer
from .inputs import check_named, check_not_renamed, is_auto, rows_to_learn_from

# A formula's name, its input columns and its constants.
Feature = tuple[str, tuple[Hashable, ...], tuple[float, ...]]

_DRY_AIR = 287.05
# The ratio of two near-zero speeds is noise.
_LIGHTEST_WIND = 0.5
_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "speed": np.hypot,
    "direction": lambda u, v: (180 + np.degrees(np.arctan2(u, v))) % 360,
    "sin": lambda degrees: np.sin(np.radians(degrees)),
    "cos": lambda degrees: np.cos(np.radians(degrees)),
    "shear": lambda upper, lower, log_heights: (
        np.log(np.maximum(upper, _LIGHTEST_WIND) / np.maximum(lower, _LIGHTEST_WIND)) / log_heights
    ),
    "air_density": lambda pressure, temperature, pascals, degree, zero: (
        pascals * pressure / (_DRY_AIR * (degree * temperature + zero))
    ),
}


class WindFeatures(WindTransformer):
    """Add speed and direction from u and v, directions as sine and cosine, shear and air density.

    Each new value depends on its own row alone. "auto" finds the inputs by name, and combines only columns
    of one source: ``nwp_u`` with ``nwp_v``, never ``nwp_temperature`` with ``pressure``. Shear and density
    carry the names of both their inputs, so that no measurement hides in a column that looks like a
    forecast. The columns of `align_runs` give new ones of the same kind, lead by lead. A new column is
    left out where X already has its name, or lacks its inputs. None turns a feature off.

    Parameters
    ----------
    components : list of (u, v) column pairs, "auto" or None, default="auto"
        Eastward and northward wind. ``U100`` and ``V100`` give ``speed100`` and ``direction100``, in
        degrees clockwise from north, where the wind comes from.
    directions : list of column names, "auto" or None, default="auto"
        Columns in degrees. Each gives ``<name>_sin`` and ``<name>_cos``.
    heights : dict of speed column to height, "auto" or None, default="auto"
        The highest and the lowest give the power-law exponent, ``shear(<upper>/<lower>)``.
    density : (pressure, temperature) column pair, "auto" or None, default="auto"
        Gives ``air_density(<pressure>/<temperature>)`` of dry air, in kg/m³. The units are told from the
        training rows: Pa, hPa, kPa, inHg or bar; kelvin, °C, or °F if so named or often above 55.
    drop_directions : bool, default=False
        Drop the columns in degrees. `known_future` must then name the sine and cosine in their place.

    Attributes
    ----------
    recipes_ : dict
        For each new column: its formula's name, its input columns and its constants.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind import WindFeatures
    >>> WindFeatures().fit_transform(pd.DataFrame({"u": [3.0], "v": [-4.0]})).round(1)
         u    v  speed  direction  direction_sin  direction_cos
    0  3.0 -4.0    5.0      323.1           -0.6            0.8
    """

    _tags = {
        "X_inner_mtype": ANY_FRAME,
        "y_inner_mtype": ANY_FRAME,
    }
    _saved = saved_as("columns_ recipes_ _limits")
    _test_params = [{}, {"heights": None, "drop_directions": True}]

    def __init__(
        self,
        components: Collection[tuple[Hashable, Hashable]] | str | None = "auto",
        directions: Collection[Hashable] | None = "auto",
        heights: Mapping[Hashable, float] | str | None = "auto",
        density: tuple[Hashable, Hashable] | str | None = "auto",
        drop_directions: bool = False,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _sources(self, column: Hashable) -> list[Hashable]:
        if column not in self.recipes_:
            return [column]
        return [source for name in self.recipes_[column][1] for source in self._sources(name)]

    def _fit(self, X: pd.DataFrame, y: pd.DataFrame | None = None) -> Self:
        check_choice("drop_directions", self.drop_directions, (False, True))
        X = rows_to_learn_from(X, y)
        self.columns_ = list(X.columns)
        # Each variable's columns by lead; None for a plain column. Leads never mix.
        columns: dict[Hashable, dict[int | None, Hashable]] = defaultdict(dict)
        for column in X.columns:
            variable, lead = parse_run_column(column) or (column, None)
            columns[variable][lead] = column
        self.recipes_: dict[Hashable, Feature] = {}
        for name, formula, variables, constants in self._features(columns):
            leads = [lead for lead in columns[variables[0]] if all(lead in columns[v] for v in variables)]
            for lead in leads:
                inputs = tuple(columns[variable][lead] for variable in variables)
                if lead not in columns[name]:
                    columns[name][lead] = name if lead is None else run_column(name, lead)
                    units = _density_units(X, *inputs) if formula == "air_density" else ()
                    self.recipes_[columns[name][lead]] = (formula, inputs, constants + units)
        used = self._used()
        values = to_numbers(X, used, allow_infinite=True)
        self._limits = {name: Ranges.learn(values[:, [place]], [name]) for place, name in enumerate(used)}
        return self

    def _used(self) -> list[Hashable]:
        """The columns of X that a feature is made from."""
        inputs = {column for _, columns, _ in self.recipes_.values() for column in columns}
        return [name for name in self.columns_ if name in inputs]

    def _transform(self, X: pd.DataFrame, y: pd.DataFrame | None = None) -> pd.DataFrame:
        used = self._used()
        check_not_renamed(X.columns, used, self.columns_)
        present = [name for name in used if name in X.columns]
        known = dict(zip(present, to_numbers(X, present).T, strict=True))
        # The sine of a code would pass for a reading. The column itself stays, for the next step to report.
        for name in known.keys() & self._limits.keys():
            is_code = self._limits[name].impossible(known[name][:, None])[:, 0]
            known[name] = np.where(is_code, np.nan, known[name])
        for name, (formula, inputs, constants) in self.recipes_.items():
            if name not in X.columns and all(column in known for column in inputs):
                known[name] = _FORMULAS[formula](*(known[column] for column in inputs), *constants)
        new = {name: values for name, values in known.items() if name not in X.columns}
        result = pd.concat([X, pd.DataFrame(new, X.index)], axis=1) if new else X.copy()
        if not self.drop_directions:
            return result
        angles = [inputs[0] for formula, inputs, _ in self.recipes_.values() if formula == "sin"]
        return result.drop(columns=angles, errors="ignore")

    def _features(self, variables: Collection[Hashable]) -> Iterator[tuple[str, str, tuple, tuple]]:
        """Name, formula, input variables and constants. `variables` grows as the caller adds them."""
        for u, v in _pairs("components", self.components, variables, ("u", "v")):
            for formula in ("speed", "direction"):
                # The short name is safe only where both components are of one source.
                alike = quantity(u) == quantity(v)._replace(kind="u") and quantity(v).kind == "v"
                yield rename_kind(u, "u", formula) if alike else f"{formula}({u}/{v})", formula, (u, v), ()
        for name in self._directions(variables):
            for formula in ("sin", "cos"):
                yield f"{name}_{formula}", formula, (name,), ()
        for heights in self._masts(variables):
            upper, lower = (pick(heights, key=heights.__getitem__) for pick in (max, min))
            log_heights = float(np.log(heights[upper] / heights[lower]))
            yield f"shear({upper}/{lower})", "shear", (upper, lower), (log_heights,)
        density = self.density if self.density is None or is_auto(self.density) else [self.density]
        for pressure, temperature in _pairs("density", density, variables, ("pressure", "temperature")):
            yield f"air_density({pressure}/{temperature})", "air_density", (pressure, temperature), ()

    def _directions(self, variables: Collection[Hashable]) -> list[Hashable]:
        if is_auto(self.directions):
            derived = [name for name in variables if str(name).startswith("direction(")]
            return [name for name in variables if name in derived or quantity(name).kind in ANGLES]
        return check_named("directions", self.directions, variables)

    def _masts(self, variables: Collection[Hashable]) -> list[Mapping[Hashable, float]]:
        if self.heights is None:
            return []
        if is_auto(self.heights):
            masts: dict[tuple, dict[Hashable, float]] = defaultdict(dict)
            for name in variables:
                if (what := quantity(name)).kind == "speed" and what.height:
                    masts[what.source][name] = what.height
            return [heights for heights in masts.values() if len(set(heights.values())) > 1]
        if not isinstance(self.heights, Mapping):
            raise TypeError(f"heights must map speed columns to their heights, not {self.heights!r}.")
        for name in check_named("heights", self.heights, variables):
            check_real("heights", self.heights[name], 0, strict=True)
        if len(set(self.heights.values())) < 2:
            raise ValueError(f"heights must hold two different heights, not {self.heights!r}.")
        return [self.heights]


def _pairs(
    parameter: str, given: Any, variables: Collection[Hashable], kinds: tuple[str, str]
) -> list[tuple]:
    """The pairs that a parameter names, or else those of the two kinds that share a source."""
    if is_auto(given):
        return pairs_of(variables, kinds)
    pairs = name_list(parameter, given)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"{parameter} takes its columns in pairs of {kinds}, not {given!r}.")
    check_named(parameter, [name for pair in pairs for name in pair], variables)
    return pairs


def _density_units(X: pd.DataFrame, pressure: Hashable, temperature: Hashable) -> tuple[float, float, float]:
    """Pascals per unit of pressure; kelvins per degree, and at zero degrees."""
    pressures, degrees = map(pd.Series, to_numbers(X, [pressure, temperature]).T)
    pascals = pascals_per_unit(pressures[pressures > 0].median())
    if np.isnan(pascals) and pressures.notna().any():
        raise ValueError(
            f"{pressure!r} is no air pressure in Pa, hPa, kPa, inHg or bar. Convert it, or set density=None."
        )
    if is_kelvin(degrees.median()):
        return pascals, 1.0, 0.0
    # The upper limit keeps a sentinel from passing for a hot day.
    if "°F" in str(temperature) or degrees.between(55, 130).mean() > 0.01:
        return pascals, 5 / 9, 459.67 * 5 / 9
    return pascals, 1.0, 273.15
