"""All that this package overrides of sktime's private methods, and what it knows of sktime's insides.

`tests/test_sktime_patches.py` shows what goes wrong without each patch. pyproject.toml bounds sktime to
the minor version that those tests have seen.
"""

import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.transformations.base import BaseTransformer
from sktime.utils.validation.forecasting import check_fh

from .by_site import Call, Key, Series, fit_each, run_each, split
from .checks import check_horizon_size
from .data.frames import split_sites
from .data.tally import one_warning

ANY_FRAME = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]  # a series, a panel or a hierarchy
# sktime changes these dicts in place, so a copy of an estimator needs its own.
_CHANGED_IN_PLACE = ("_converter_store_y", "_converter_store_X", "_tags_dynamic", "_config_dynamic")
# sktime's functions that predict from the end of whatever they have just passed to `update`.
_LOOPS = {
    ("sktime.forecasting.model_evaluation._functions", "_evaluate_window"),
    ("sktime.forecasting.base._base", "update_predict"),
    ("sktime.forecasting.base._base", "update_predict_single"),
}
_in_our_loop = ContextVar("in_our_loop", default=False)
_NO_IN_SAMPLE = (
    "can not perform in-sample prediction: it keeps only its recent rows, and its errors on rows that it has "
    "learned would flatter it. Ask for leads after the cutoff, or use backtest. A reconciler that needs such "
    "errors, as mint_shrink does, cannot work; use bu or ols."
)


def called_from_a_loop() -> bool:
    """Whether the caller, however far up, replays history, so that `update` may have to step back.

    Nothing in the arguments tells such a call from a correction of old rows.
    """
    return _in_our_loop.get() or any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) in _LOOPS
        for frame, _ in traceback.walk_stack(None)
    )


def as_a_loop(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call the function so that `called_from_a_loop` holds inside it."""
    token = _in_our_loop.set(True)
    try:
        return function(*args, **kwargs)
    finally:
        _in_our_loop.reset(token)


class Atomic:
    """An estimator whose state changes in one assignment, where sktime changes it piece by piece.

    Its attributes must be replaced, never changed in place.
    """

    def __copy__(self) -> Self:
        state = dict(self.__dict__)
        twin = object.__new__(type(self))
        twin.__dict__ = state | {name: copy(state[name]) for name in _CHANGED_IN_PLACE if name in state}
        return twin

    @contextmanager
    def _next_state(self) -> Iterator[Self]:
        """A copy to work on, whose state becomes this estimator's if no error ends the block."""
        draft = copy(self)
        with one_warning():
            yield draft
        self.__dict__ = draft.__dict__


class PatchedForecaster(Atomic, BaseForecaster):
    """sktime's base class, mended where it would fail or give a wrong forecast without a word."""

    _fh: ForecastingHorizon | None
    forecasters_: pd.DataFrame

    def __sklearn_clone__(self) -> Self:
        # `ConformalIntervals` clones with scikit-learn, which would drop pretrained weights.
        return self.clone()

    @contextmanager
    def _snapshot(self) -> Iterator[Self]:
        """A copy to predict from, which no other thread's call can change."""
        snapshot = copy(self)
        with one_warning():
            yield snapshot
        self._fh = snapshot._fh  # sktime remembers the last horizon that was asked for

    def _keep_pretrained(self, name: str, value: Any) -> None:
        """Put back an attribute that `pretrain` set, which `set_params` drops."""
        self._restore_pretrained_state({name: value, "_pretrained_attrs": [name]})

    def _label_forecasts(self, columns: Sequence[Hashable]) -> None:
        """sktime labels a forecast's columns in the order of the last y, whatever their order at fit."""
        self._y_metadata: dict[str, Any] = self._y_metadata | {"feature_names": list(columns)}

    def _predict_like_y(self, fh: Any, X: Any) -> Any:
        """sktime's `predict`, less its slow search for the type of a frame that we have just made."""
        self.check_is_fitted()
        if self._is_vectorized or (kind := self._y_metadata["mtype"]) not in ("pd.Series", *ANY_FRAME):
            return BaseForecaster.predict(self, fh, X)
        X, _ = self._check_X(X=X)
        forecast = self._predict(self._check_fh(fh), X)
        if kind != "pd.Series":
            return forecast
        return pd.Series(forecast.to_numpy()[:, 0], forecast.index, name=self._converter_store_y.get("name"))

    def _check_X_y(self, X: Any = None, y: Any = None, **inner_types: Any) -> tuple[Any, Any, Any, Any]:
        """Accept plain frames like the last ones, and leave any other to sktime, whose check is slow."""
        if inner_types or not self._is_fitted or self._is_vectorized:
            return super()._check_X_y(X, y, **inner_types)
        knows_y = y is None or (self._is_like_last_y(y) and _is_plain(y))
        knows_X = X is None or (
            isinstance(X, pd.DataFrame) and _is_plain(X) and self.get_tag("capability:exogenous")
        )
        if knows_y and knows_X:
            return X, y.to_frame() if isinstance(y, pd.Series) else y, None, None
        return super()._check_X_y(X, y)

    def _is_like_last_y(self, y: Any) -> bool:
        kind, names = self._y_metadata["mtype"], self._y_metadata["feature_names"]
        if isinstance(y, pd.Series):
            return kind == "pd.Series" and y.name == self._converter_store_y.get("name")
        return isinstance(y, pd.DataFrame) and kind == "pd.DataFrame" and list(y.columns) == names

    def _update_y_X(self, y: Any, X: Any = None, enforce_index_type: Any = None) -> None:
        """sktime's search for y's cutoff is a fifth of an update's time, and an update sets its own."""
        if not self._is_fitted or self.get_config()["remember_data"]:
            super()._update_y_X(y, X, enforce_index_type)

    def _check_fh(self, fh: Any, pred_int: bool = False) -> ForecastingHorizon | None:
        """Accept a horizon that plainly lies ahead, and leave any other to sktime.

        sktime's check needs a freq, is a tenth of a prediction's time, leaves warning filters behind, and
        counts leads in local time, in which the hour of an autumn clock change occurs twice.
        """
        check_horizon_size(fh)
        horizon = self._fh if fh is None else fh
        if horizon is None or not self._lies_ahead(checked := check_fh(horizon)):
            try:
                with warnings.catch_warnings():
                    return super()._check_fh(fh, pred_int)
            except NotImplementedError as error:
                raise NotImplementedError(f"{type(self).__name__} {_NO_IN_SAMPLE}") from error
        self._fh = checked
        return checked

    def _lies_ahead(self, fh: ForecastingHorizon) -> bool:
        first = fh.to_pandas()[0]
        if fh.is_relative:
            return pd.api.types.is_integer(first) and first > 0
        cutoff = self.cutoff[0]
        return isinstance(first, pd.Timestamp) and isinstance(cutoff, pd.Timestamp) and first > cutoff

    def _vectorize(self, methodname: str, y: Any = (None, None), X: Any = (None, None), **kwargs: Any) -> Any:
        """sktime pairs series with each other and with forecasters by position, whatever their names."""
        if methodname == "fit":
            self._y_schema = y[1]
            self.forecasters_ = fit_each(self, "forecasters", ("y", split(*y)), ("X", split(*X)), kwargs)
            return self
        table, estimators, power, weather = self.forecasters_, self._by_series(), split(*y), split(*X)
        wrapper = as_a_loop if methodname == "update" and called_from_a_loop() else None
        call = Call(methodname, kwargs, wrapper, is_numbered="seed" in kwargs)
        if methodname == "update":
            updated = run_each(self, estimators, call, ("y", power), ("X", weather), needs_all=True)
            self.forecasters_ = _like(table, [updated[key] for key in estimators])
            self._set_cutoff(max((each.cutoff for each in updated.values()), key=lambda cutoff: cutoff[0]))
            return self
        forecasts = run_each(self, estimators, call, None, ("X", weather), needs_all=True)
        several = table.shape[1] > 1
        joined = self._y_schema.reconstruct(
            list(forecasts.values()), col_multiindex="multiindex" if several else "none"
        )
        return joined.droplevel(1, axis=1) if several else joined

    def _call_predictor(self, method: str, fh: Any, X: Any, **options: Any) -> pd.DataFrame:
        """Call a method with the `fh` and `X` that `_predict` would get, for each series if need be."""
        fh, (X, schema) = self._check_fh(fh, pred_int=True), self._check_X(X=X)
        if self._is_vectorized:
            return self._vectorize(method, fh=fh, X=(X, schema), **options)
        return getattr(self, method)(fh, X, **options)

    def _by_series(self) -> dict[Key, Any]:
        sites, columns = self._y_schema.get_iter_indices()
        keys = [(site, column) for site in _or_none(sites) for column in _or_none(columns)]
        return dict(zip(keys, self.forecasters_.to_numpy().ravel(), strict=True))

    def _call_each_series(
        self, method: str, y: pd.DataFrame, X: pd.DataFrame | None, shared: dict[str, Any]
    ) -> list[Any]:
        """Call a method of each series' forecaster with its rows. The results are sorted by name."""
        power = {
            (site, column if y.shape[1] > 1 else None): frame[[column]]
            for site, frame in _by_site(y).items()
            for column in y.columns
        }
        weather: Series = {} if X is None else {(site, None): frame for site, frame in _by_site(X).items()}
        call = Call(method, shared if weather else shared | {"X": None}, is_numbered="seed" in shared)
        results = run_each(self, self._by_series(), call, ("y", power), ("X", weather), needs_all=True)
        return [results[key] for key in sorted(results)]


class PatchedTransformer(Atomic, BaseTransformer):
    """sktime's base class, mended where it would give one site another's transformer."""

    transformers_: pd.DataFrame

    def _vectorize(self, methodname: str, X: Any, y: Any = (None, None)) -> Any:
        """sktime pairs series with each other and with transformers by position, whatever their names."""
        if methodname == "fit":
            self.transformers_ = fit_each(self, "transformers", ("X", split(*X)), ("y", split(*y)), {})
            return self
        if X[1] is None or not hasattr(self, "transformers_"):
            raise ValueError("X must be a panel if, and only if, the X given to fit was. Fit again.")
        table = self.transformers_
        estimators: dict[Key, Any] = {(site, None): estimator for site, estimator in table.iloc[:, 0].items()}
        results = run_each(
            self, estimators, Call(methodname, {}), ("X", split(*X)), ("y", split(*y)), needs_all=False
        )
        if methodname == "update":
            self.transformers_ = _like(table, list((estimators | results).values()))
            return self
        return X[1].reconstruct(list(results.values()))


def _is_plain(data: pd.Series | pd.DataFrame) -> bool:
    """Whether it holds floats on stamps in order, which sktime would pass as they are."""
    if not (isinstance(data.index, pd.DatetimeIndex) and data.index.is_monotonic_increasing):
        return False
    if isinstance(data, pd.Series):
        return data.dtype == np.float64
    return data.columns.is_unique and all(dtype == np.float64 for dtype in data.dtypes.tolist())


def _by_site(frame: pd.DataFrame) -> dict[Hashable, pd.DataFrame]:
    return split_sites(frame) if frame.index.nlevels > 1 else {None: frame}


def _or_none(labels: pd.Index | None) -> list[Any]:
    return [None] if labels is None else list(labels)


def _like(table: pd.DataFrame, estimators: list[Any]) -> pd.DataFrame:
    width = table.shape[1]
    rows = [estimators[first : first + width] for first in range(0, len(estimators), width)]
    return pd.DataFrame(rows, table.index, table.columns)
