"""One network learned from a fleet, as the start for a farm with a short history."""

from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon

from ..backend.context import autocorrelation
from ..backend.scaling import Scaling, learn_scaling
from ..timegrid import infer_step, positions, rows_per_day
from .columns import all_columns, assign_roles, split_sites
from .rolling import RollingForecaster
from .units import Units, learn_units, variables_of

Series = tuple[pd.DataFrame, pd.DataFrame | None]


class PretrainableForecaster(RollingForecaster):
    """Farms share one scaling, with power as a share of each farm's capacity or peak."""

    _tags = {"capability:pretrain": True}
    _architecture: tuple[str, ...] = ()  # parameters that pretrained weights depend on

    pretrained_: dict[str, Any]

    def set_params(self, **params: Any) -> Self:
        """Set parameters, keeping pretrained weights; one that they depend on cannot be changed."""
        pretrained = getattr(self, "pretrained_", None)
        if pretrained is None:
            return super().set_params(**params)
        for name in ("window_length", "recipe", "width", *self._architecture):
            if name in params and not np.array_equal(params[name], getattr(self, name)):
                raise ValueError(
                    f"{name}={params[name]!r} does not fit the weights pretrained with "
                    f"{name}={getattr(self, name)!r}. Set it before pretrain."
                )
        try:
            return super().set_params(**params)
        finally:
            self._restore_pretrained_state({"pretrained_": pretrained, "_pretrained_attrs": ["pretrained_"]})

    def _check_X_y(
        self, X: Any = None, y: Any = None, y_inner_mtype: Any = None, multivariate: Any = None
    ) -> Any:
        """For pretraining, sktime lets y be a panel but would refuse an X that is one."""
        if y_inner_mtype is None:
            return super()._check_X_y(X, y, y_inner_mtype, multivariate)
        own = self.get_tag("X_inner_mtype")
        self.set_tags(X_inner_mtype=y_inner_mtype)
        try:
            return super()._check_X_y(X, y, y_inner_mtype, multivariate)
        finally:
            self.set_tags(X_inner_mtype=own)

    def _pretrain(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, fh: ForecastingHorizon | None = None
    ) -> Self:
        leads = None if fh is None else fh.to_numpy()
        if fh is not None and not (fh.is_relative and fh.to_pandas().dtype.kind == "i" and min(fh) > 0):
            raise ValueError(
                "pretrain takes fh as leads, such as range(1, 25), since its series share no cutoff."
            )
        # On a copy, so that only the outcome stays with this forecaster.
        self.pretrained_ = copy(self)._learn_fleet(list(_each_series(y, X)), leads)
        return self

    def _learn_fleet(self, fleet: list[Series], leads: np.ndarray | None) -> dict[str, Any]:
        self._check_settings()
        earlier = getattr(self, "pretrained_", None)
        self._roles = assign_roles(fleet[0][1], self.known_future, self.capacity)
        self._step = infer_step(max((y.index for y, _ in fleet), key=len))
        origins = [y.index.min() for y, _ in fleet]
        rows = [np.arange(positions(y.index, y.index.min(), self._step).max() + 1) for y, _ in fleet]
        arrays = [self._read(*series, *grid) for series, *grid in zip(fleet, rows, origins, strict=True)]
        sites = [learn_units(values, self._roles, self.capacity) for values in arrays]
        if earlier:
            leads, shared = self._adopt(earlier, leads), earlier["scaling"]
        else:
            leads = self._settle_shape(leads, max(int((~np.isnan(values[:, 0])).sum()) for values in arrays))
            variables = [variables_of(values, self._roles) for values in arrays]
            for own, units in zip(variables, sites, strict=True):
                own[0] = own[0] / units["peak"]
            shared = learn_scaling([np.concatenate(pooled) for pooled in zip(*variables, strict=True)])
        sites = [_in_fleet_units(units, shared) for units in sites]
        tables = [self._table(*parts) for parts in zip(arrays, rows, sites, origins, strict=True)]
        if not earlier:
            self._shape["correlation"] = autocorrelation([t.targets[:, 0] for t in tables], int(leads.max()))
        # Bounds differ little between farms in these units, and fit calibrates anew.
        weights, _ = self._train(self._windows(tables), leads, sites[:1], earlier and earlier["weights"])
        return {
            "weights": weights,
            "shape": self._shape,
            "roles": self._roles,
            "scaling": shared,
            "step": self._step,
            "until": _later(max(y.index.max() for y, _ in fleet), earlier and earlier["until"]),
        }

    def _adopt(self, pretrained: dict[str, Any], leads: np.ndarray | None) -> np.ndarray:
        """Take the pretrained shape, if the columns and leads suit it; return the leads to train for."""
        roles = pretrained["roles"]
        if any(self._roles[role] != roles[role] for role in ("measured", "ahead", "runs")):
            raise ValueError(
                f"The weights were pretrained on the columns {all_columns(roles)} with known_future "
                f"{roles['ahead']}, but these are {all_columns(self._roles)} with {self._roles['ahead']}."
            )
        if rows_per_day(self._step) != rows_per_day(pretrained["step"]):
            raise ValueError(
                f"The weights were pretrained at a step of {pretrained['step']}, but y has a step of "
                f"{self._step}. Resample one to the other."
            )
        self._shape = deepcopy(pretrained["shape"])
        horizon = self._shape["horizon"]
        if leads is not None and leads.max() > horizon:
            raise ValueError(
                f"fh asks for lead {leads.max()}, but the weights were pretrained for leads up to {horizon}. "
                "Pass the longest horizon that you need as fh to pretrain."
            )
        return np.arange(1, horizon + 1) if leads is None else leads

    def _fit_networks(self, values: np.ndarray, rows: np.ndarray, leads: np.ndarray | None) -> None:
        if not hasattr(self, "pretrained_"):
            return super()._fit_networks(values, rows, leads)
        self._fit_leads = self._adopt(self.pretrained_, leads)
        if (n_rows := int((~np.isnan(values[:, 0])).sum())) < 4:
            raise ValueError(
                f"Fitting a pretrained forecaster needs 4 rows of measured power, but y has {n_rows}."
            )
        self._units = _in_fleet_units(self._units, self.pretrained_["scaling"])
        windows = self._windows([self._table(values, rows, self._units)])
        self._keep(*self._train(windows, self._fit_leads, [self._units], self.pretrained_["weights"]))
        # Farms share their weather, so another farm's later power would flatter a backtest too.
        self.trained_until_ = _later(self.trained_until_, self.pretrained_["until"])


def _later(stamp: Any, other: Any) -> Any:
    """The later of two stamps; the first, if the other is absent or on another kind of index."""
    if isinstance(stamp, pd.Timestamp) and isinstance(other, pd.Timestamp):
        other = other.tz_convert(stamp.tz) if other.tz else other.tz_localize("UTC").tz_convert(stamp.tz)
    try:
        return max(stamp, other)
    except (TypeError, ValueError):
        return stamp


def _in_fleet_units(units: Units, shared: Scaling) -> Units:
    size = np.r_[units["peak"], np.ones(len(shared["centre"]) - 1)]
    own = units["scaling"]
    # The fleet has seen more weather than a new farm has, so it knows better what is plausible.
    low, high = np.minimum(shared["low"] * size, own["low"]), np.maximum(shared["high"] * size, own["high"])
    scaling = Scaling(centre=shared["centre"] * size, scale=shared["scale"] * size, low=low, high=high)
    return {**units, "scaling": scaling}


def _each_series(y: pd.DataFrame, X: pd.DataFrame | None) -> Iterator[Series]:
    weather = None if X is None else split_sites(X)
    for site, frame in split_sites(y).items():
        if weather is not None and site not in weather:
            raise ValueError(f"X has no rows for site {site!r}, which y has.")
        for number in range(frame.shape[1]):
            yield frame.iloc[:, [number]], None if weather is None else weather[site]
