"""A causal cleaner for SCADA and met-mast data."""

from collections.abc import Collection, Hashable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import POSITIVE, check_parameters, integer, one_of, optional
from ..data.curtailment import TOLERANCE
from ..data.frames import naming_site, split_sites
from ..data.panel import Panel
from ..data.quantities import quantity
from ..data.ranges import find_peak, implausible_codes, within, without_codes
from ..data.roles import Roles
from ..data.run_columns import parse_run_column
from ..schema import saved_as
from . import cleaning_rules as rules
from .base import RememberingTransformer
from .ceilings import ceilings_over, find_ceilings, lowest_ceiling
from .inputs import check_named, is_auto, rows_to_learn_from, training_rows


class ScadaCleaner(RememberingTransformer):
    """Turn readings that cannot be right into NaN, and say which and why.

    It removes sentinels, impossible values, stuck sensors and power far off the power curve; calm spells,
    rated power and storms stay. Limits come from the rows of `fit`, up to y's end, and a verdict depends
    on no later row. What a column measures is read from its name; a lone column whose name says nothing
    is power. Use it on power in a ``TransformedTargetForecaster``, on weather in a ``ForecastingPipeline``.
    A setpoint or a capacity column is no sensor: it loses only its sentinels, and power held at it stays.

    Parameters
    ----------
    capacity : float, optional
        Rated power. Power below -10% or above 110% of it is impossible.
    speed : column name, "auto" or None, default="auto"
        The wind speed of the power curve. "auto" takes the measured speed that follows power best, if
        any does: from the second argument, which is the weather in a ``TransformedTargetForecaster``,
        or without one from X. None turns the rule off.
    sentinels : collection of float or "auto", default="auto"
        Codes for a missing value. "auto" takes -99, -999, 9999 and their like, in each column whose
        readings come nowhere near them.
    ranges : dict of column name to (low, high), optional
        Possible values, in place of the physical range of the column's kind. Those are 0 to 90 for a
        speed, or more in another unit than m/s; -180 to 360 for a direction; -720 to 720 for yaw; -90 to
        200 for a temperature, or 180 to 345 in kelvin; 0 to 105 for humidity; and for a pressure,
        within 20% of its median.
    stuck_after : int or None, default=6
        Remove equal readings from this one in a row on; later for a sensor so coarse that it often
        repeats itself. None turns the rule off.
    whisker : float, optional
        Turns on the box-plot rule, at this many interquartile ranges; the usual figure is 1.5.
        It spares power, wind and forecasts.
    fill : {None, "forward", "linear"}, default=None
        How to fill gaps in weather; power is never filled. "linear" reads the row after a gap, though
        never past y's end, so that training sees smoother inputs than service will.
    fill_limit : int, default=4
        The most steps that a reading is carried on, or the longest gap that is interpolated.

    Attributes
    ----------
    report_ : pd.DataFrame
        How many training readings each rule removed, by column. `report` lists them one by one.
    limits_ : dict
        For each column, its kind and the limits of each rule.
    speed_ : column name or None
        The speed of the power curve.
    power_curve_ : pd.DataFrame or None
        ``low``, ``median`` and ``high`` power by speed.

    Examples
    --------
    >>> from sktime_wind import ScadaCleaner, make_wind_farm
    >>> _, X = make_wind_farm(n_rows=500)
    >>> X.loc["2024-01-02 06:00", "temperature"] = -99
    >>> ScadaCleaner().fit(X).report(X)
                              column  value    reason
    2024-01-02 06:00:00  temperature  -99.0  sentinel
    """

    _tags = {
        "y_inner_mtype": "pd.DataFrame",
        "skip-inverse-transform": True,
        "capability:categorical_in_X": False,
    }
    _constraints = {
        "capacity": optional(POSITIVE),
        "stuck_after": optional(integer(2)),
        "whisker": optional(POSITIVE),
        "fill": one_of(None, "forward", "linear"),
        "fill_limit": integer(1),
    }
    _spare_rows = 200
    _saved = saved_as("columns_ limits_ speed_ power_curve_ report_ _powers _recent _observed_until _by_site")
    _test_params = [{}, {"sentinels": (-1,), "stuck_after": 3, "whisker": 1.5, "speed": None}]

    def __init__(
        self,
        capacity: float | None = None,
        speed: Hashable = "auto",
        sentinels: Collection[float] | str = "auto",
        ranges: Mapping[Hashable, tuple[float, float]] | None = None,
        stuck_after: int | None = 6,
        whisker: float | None = None,
        fill: str | None = None,
        fill_limit: int = 4,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    @property
    def is_causal(self) -> bool:
        return self.fill != "linear"

    def _sources(self, column: Hashable) -> list[Hashable]:
        """The column itself, and any wind speed or ceiling that it is judged by."""
        limits = self.limits_[column]
        speeds = [limits.get("anemometer"), self.speed_ if column in self._powers else None]
        return [column, *(name for name in speeds if name is not None), *limits.get("ceilings", ())]

    def report(self, X: pd.DataFrame | pd.Series, y: pd.DataFrame | pd.Series | None = None) -> pd.DataFrame:
        """The readings that ``transform(X, y)`` removes, on X's index: ``column``, ``value``, ``reason``."""
        self.check_is_fitted()
        if hasattr(self, "_by_site"):
            beside = {} if y is None else split_sites(y)
            reports = {}
            for site, own in split_sites(X).items():
                if (site, None) not in self._by_site.estimators:
                    raise ValueError(f"X has the site {site!r}, which fit did not see. Fit again to add it.")
                with naming_site(site):
                    reports[site] = self._by_site.estimators[site, None].report(own, beside.get(site))
            return pd.concat(reports, names=X.index.names[:-1])
        X, y = pd.DataFrame(X), None if y is None else pd.DataFrame(y)
        readings = self._after_history(self._read(X, y))
        verdicts, times = self._verdicts(readings), readings.grid.rows(X.index) - readings.first_row
        codes = np.column_stack([verdicts[name][times] for name in self._names(X)])
        rows, columns = np.nonzero(codes != rules.KEPT)
        removed = {
            "column": X.columns[columns],
            "value": X.to_numpy(float)[rows, columns],
            "reason": np.array(rules.REASONS)[codes[rows, columns]],
        }
        return pd.DataFrame(removed, X.index[rows])

    def _fit(self, X: pd.DataFrame, y: pd.DataFrame | None = None) -> Self:
        self._check_parameters(X.columns)
        X = rows_to_learn_from(X, y)
        self.columns_ = list(X.columns)
        speeds = self._speed_candidates(X, y)
        ceilings, possible_ceilings = find_ceilings(X, y)
        kinds = {name: "ceiling" if name in ceilings else self._kind(name) for name in X.columns}
        self._check_roles(kinds)
        over_power = self._ceilings_over_power(X, y, ceilings)
        kinds = dict.fromkeys(over_power, "ceiling") | kinds
        inputs = tuple(dict.fromkeys([*X.columns, *speeds, *over_power]))
        self._recent = Panel.blank(X.index, Roles(measured=inputs, has_power=False))
        readings = self._read(X, y)
        self.limits_ = {
            name: self._learn_limits(name, kinds.get(name, self._kind(name)), values)
            for name, values in _by_column(readings).items()
        }
        for name, peak in possible_ceilings.items():
            # A constant value below the peak may be a setpoint, so it is not flagged as stuck.
            lowest, *others = self.limits_[name]["moving"]
            self.limits_[name]["moving"] = (max(lowest, peak), *others)
        self.speed_, self.power_curve_ = None, None
        if over_power:
            peak = find_peak(self._cleaned(readings)[self._powers[0]], widest_gap=2)
            self.limits_[self._powers[0]] |= {"ceilings": tuple(over_power), "peak": peak}
        self._learn_curve(readings, speeds)
        verdicts = self._verdicts(readings)
        counts = [np.bincount(verdicts[name] + 1, minlength=len(rules.REASONS) + 1)[1:] for name in X]
        self.report_ = pd.DataFrame(counts, X.columns, list(rules.REASONS))
        self._recent = readings.tail(self._reach() + self._spare_rows)
        self._observed_until = readings.last_row
        return self

    def _update(self, X: pd.DataFrame | None, y: pd.DataFrame | None = None) -> Self:
        if X is not None and len(observed := training_rows(X, y)):
            readings = self._read(observed, y)
            self._remember(readings)
            self._observed_until = readings.last_row
        return self

    def _transform(self, X: pd.DataFrame, y: pd.DataFrame | None = None) -> pd.DataFrame:
        readings = self._after_history(self._read(X, y))
        cleaned, times = self._cleaned(readings), readings.grid.rows(X.index) - readings.first_row
        result = np.empty(X.shape, order="F")
        for number, name in enumerate(self._names(X)):
            values, limits = cleaned[name], self.limits_[name]
            if limits["fillable"] and self.fill == "forward":
                values = pd.Series(values).ffill(limit=self.fill_limit).to_numpy()
            elif limits["fillable"] and self.fill == "linear":
                end = self._observed_until - readings.first_row
                values = rules.fill_linearly(values, self.fill_limit, end, limits["kind"])
            result[:, number] = values[times]
        return pd.DataFrame(result, X.index, X.columns, copy=False)

    def _kind(self, name: Hashable) -> str | None:
        what = quantity(name)
        return "power" if self.columns_ == [name] and not (what.kind or what.is_forecast) else what.kind

    def _ceilings_over_power(self, X: pd.DataFrame, y: pd.DataFrame | None, own: list) -> list[Hashable]:
        if len(self._powers) != 1:
            return []
        frames = [X[own]] if y is None else [X[own], y.drop(columns=X.columns, errors="ignore")]
        return [name for frame in frames for name in ceilings_over(frame, X[self._powers[0]])]

    def _learn_limits(self, name: Hashable, kind: str | None, values: np.ndarray) -> dict[str, Any]:
        """The limits of each rule, from a column's training values."""
        what, valid, codes = quantity(name), without_codes(values), self.sentinels
        if self.ranges and name in self.ranges:
            possible = self.ranges[name]
        else:
            possible = rules.possible_range(kind, valid, self.capacity)
        valid = valid[within(valid, possible)]
        if is_auto(codes) and kind == "power":
            codes = rules.power_codes(values, valid, self.capacity)
        elif is_auto(codes):
            codes = implausible_codes(valid)
        valid = valid[~np.isin(valid, tuple(codes))]
        limits: dict[str, Any] = {
            "kind": kind,
            "sentinels": tuple(codes),
            "range": tuple(possible),
            "moving": rules.moving_range(kind, valid),
            "stuck_after": np.inf,
            "box_plot": rules.box_plot_fences(kind, valid, None if what.is_forecast else self.whisker),
            # A gap in a ceiling means no limit, and a run column's previous row is for another valid time.
            "fillable": kind not in ("power", "ceiling") and parse_run_column(name) is None,
        }
        # Yaw is constant for hours; ceilings and forecasts are not sensors.
        if self.stuck_after is None or kind in ("yaw", "ceiling") or what.is_forecast:
            return limits
        moving = rules.is_moving(values, limits["moving"]) & np.isin(values, valid)
        limits["stuck_after"] = rules.stuck_limit(rules.run_lengths(values)[moving], self.stuck_after)
        if kind == "direction":
            beside, columns = what._replace(kind="speed"), self._recent.roles.columns
            limits["anemometer"] = next((c for c in columns if quantity(c) == beside), None)
        return limits

    def _speed_candidates(self, X: pd.DataFrame, y: pd.DataFrame | None) -> list[Hashable]:
        if self.speed == "auto":
            # In a ForecastingPipeline, y is power and has no speed: measured wind judges no column of X.
            columns = X.columns if y is None else y.columns
            return [c for c in columns if (what := quantity(c)).kind == "speed" and not what.is_forecast]
        if self.speed is None:
            return []
        return check_named("speed", [self.speed], [*X.columns, *(() if y is None else y.columns)])

    def _learn_curve(self, readings: Panel, speeds: list[Hashable]) -> None:
        if speeds and len(self._powers) == 1:
            cleaned = self._cleaned(readings)
            power = cleaned[self._powers[0]]
            power = np.where(np.isnan(self._ceiling(self._powers[0], cleaned)), power, np.nan)
            ranks = pd.DataFrame(np.column_stack([power, *(cleaned[name] for name in speeds)])).rank()
            fit = np.nan_to_num(ranks.corr().to_numpy()[0, 1:])
            if self.speed != "auto" or fit.max() >= rules.WEAKEST_CURVE:
                self.power_curve_ = rules.learn_power_curve(cleaned[speeds[fit.argmax()]], power)
                self.speed_ = None if self.power_curve_ is None else speeds[fit.argmax()]
        if self.speed not in ("auto", None) and self.power_curve_ is None:
            raise ValueError(
                f"A power curve over {self.speed!r} needs one power column and {rules.FEWEST_CURVE_ROWS} "
                "uncurtailed training rows with both, in m/s. Give those, or set speed=None."
            )

    def _verdicts(self, readings: Panel) -> dict[Hashable, np.ndarray]:
        columns = _by_column(readings)
        verdicts = {}
        for name, limits in self.limits_.items():
            # A vane rests when there is no wind.
            beside = limits.get("anemometer")
            calm = beside is not None and within(columns[beside], (0, rules.CALM_SPEED))
            held = columns[name] >= self._ceiling(name, columns) - TOLERANCE * limits.get("peak", 0)
            verdicts[name] = rules.verdicts(columns[name], calm | held, limits)
        if self.power_curve_ is not None:
            power = self._powers[0]
            trusted = (verdicts[power] == rules.KEPT) & (verdicts[self.speed_] == rules.KEPT)
            share = self._ceiling(power, columns) / self.limits_[power].get("peak", 1)
            off = rules.off_curve(self.power_curve_, columns[self.speed_], columns[power], share)
            verdicts[power][trusted & off] = rules.POWER_CURVE
        return verdicts

    def _ceiling(self, name: Hashable, columns: dict[Hashable, np.ndarray]) -> np.ndarray:
        limits = self.limits_[name]
        ceilings = [columns[ceiling] for ceiling in limits.get("ceilings", ())]
        return lowest_ceiling(columns[name], ceilings, limits.get("peak", 0))

    def _cleaned(self, readings: Panel) -> dict[Hashable, np.ndarray]:
        verdicts = self._verdicts(readings)
        return {c: np.where(verdicts[c] == rules.KEPT, v, np.nan) for c, v in _by_column(readings).items()}

    def _names(self, X: pd.DataFrame) -> list[Hashable]:
        """The name that each column had at `fit`. A Series often loses its name on the way."""
        if len(self.columns_) == 1 and list(X.columns) == [0]:
            return self.columns_
        if new := [name for name in X.columns if name not in self.columns_]:
            raise ValueError(f"X has the column {new[0]!r}, which fit did not see. Rename it, or drop it.")
        return list(X.columns)

    def _read(self, X: pd.DataFrame, y: pd.DataFrame | None) -> Panel:
        """X, and any speed or ceiling that y lends it. Absent columns are NaN."""
        blank = self._blank(X.index)
        names = self._names(X)
        panel = blank.merge(None, X.set_axis(names, axis=1), names, allow_infinite=True)
        if y is None:
            return panel
        lent = [name for name in blank.roles.columns[len(self.columns_) :] if name in y]
        return panel.merge(None, y, lent, allow_infinite=True) if lent else panel

    def _reach(self) -> int:
        runs = [limits["stuck_after"] for limits in self.limits_.values()]
        return int(max(filter(np.isfinite, runs), default=0)) + self.fill_limit + 1

    def _check_roles(self, kinds: dict[Hashable, str | None]) -> None:
        powers = [name for name, kind in kinds.items() if kind == "power"]
        self._powers = [name for name in powers if not quantity(name).is_forecast]
        if self.capacity is not None and not powers:
            raise ValueError("capacity is given, but no column is named as power. Rename it, or use ranges.")
        if self.fill is not None and powers == self.columns_:
            raise ValueError(
                f"fill is for weather, and {powers[0]!r} is taken for power, where a filled value would "
                "become a training target. Set fill=None, or name the column for what it measures."
            )

    def _check_parameters(self, columns: pd.Index) -> None:
        check_parameters(self.get_params(), self._constraints)
        if not isinstance(self.speed, Hashable):
            raise TypeError(f"speed must be one column name, 'auto' or None, not {self.speed!r}.")
        if not (is_auto(self.sentinels) or _numbers(self.sentinels)):
            raise TypeError(f"sentinels must be 'auto' or a list of numbers, not {self.sentinels!r}.")
        if self.ranges is not None:
            if not isinstance(self.ranges, Mapping) or not all(
                _numbers(pair) and len(pair) == 2 and pair[0] < pair[1] for pair in self.ranges.values()
            ):
                raise ValueError(f"ranges must map column names to (low, high), not {self.ranges!r}.")
            check_named("ranges", self.ranges, columns)


def _by_column(readings: Panel) -> dict[Hashable, np.ndarray]:
    return dict(zip(readings.roles.columns, np.ascontiguousarray(readings.values[0].T), strict=True))


def _numbers(values: Any) -> bool:
    return isinstance(values, Collection) and all(isinstance(value, Real) for value in values)
