"""Guards for the places where sktime's base class would fail, or give a wrong forecast without a word."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.datatypes import convert_to
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.forecasting.base._base import _format_moving_cutoff_predictions
from sktime.utils.validation.forecasting import check_fh

from ..timegrid import positions


class GuardedForecaster(BaseForecaster):
    """A subclass must replace its fitted state, never change it in place, so that it can be put back."""

    _step: Any  # of the time grid, as `infer_step` gives it

    def update(self, y: Any, X: Any = None, update_params: bool = True) -> Self:
        """Move the cutoff to the end of y. With `update_params`, also learn from it, if the model can.

        If the update fails or is interrupted, the forecaster is left as it was.
        """
        with self._all_or_nothing():
            return super().update(y, X=X, update_params=update_params)

    def update_predict_single(
        self, y: Any = None, fh: Any = None, X: Any = None, update_params: bool = True
    ) -> Any:
        """`update`, then `predict`. If either fails, the forecaster is left as it was."""
        with self._all_or_nothing():
            return self.update(y, X=X, update_params=update_params).predict(fh=fh, X=X)

    def update_predict(
        self, y: Any, cv: Any = None, X: Any = None, update_params: bool = True, reset_forecaster: bool = True
    ) -> Any:
        """`update` and `predict` for each window of `cv`. If one fails, the forecaster is left as it was."""
        with self._all_or_nothing():
            return super().update_predict(y, cv, X, update_params, reset_forecaster)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        state = dict(vars(self))
        self._converter_store_y: dict = dict(self._converter_store_y)  # sktime changes it in place
        try:
            yield
        except BaseException:
            self.__dict__ = state
            raise

    def _predict_moving_cutoff(
        self,
        y: pd.DataFrame,
        cv: Any,
        X: Any = None,
        update_params: bool = True,
        reset_forecaster: bool = True,
    ) -> Any:
        """sktime's own loop needs a freq, and sets a cutoff that the history may not end at."""
        forecaster, forecasts, cutoffs = deepcopy(self) if reset_forecaster else self, [], []
        metadata, store = self._y_metadata, self._converter_store_y
        for window, _ in cv.split(y):
            forecast = forecaster.update_predict_single(y.iloc[window], cv.get_fh(), X, update_params)
            forecasts.append(convert_to(forecast, metadata["mtype"], store=store, store_behaviour="freeze"))
            cutoffs.append(forecaster.cutoff)
        # The windows were frames, whatever the caller's y was.
        self._y_metadata: dict = metadata
        self._converter_store_y = store
        return _format_moving_cutoff_predictions(forecasts, cutoffs)

    def _leads(self, fh: ForecastingHorizon) -> np.ndarray:
        """The horizon as steps after the cutoff."""
        values = fh.to_pandas()
        if isinstance(values, pd.TimedeltaIndex):
            values = values + self._cutoff[0]
        elif fh.is_relative:
            return values.to_numpy(np.int64)
        return positions(values, self._cutoff[0], self._step)

    def _check_fh(self, fh: Any, pred_int: bool = False) -> ForecastingHorizon | None:
        """Accept a horizon that plainly lies ahead, and leave any other to sktime.

        sktime's check is a tenth of a prediction's time, leaves warning filters behind, and counts leads
        in local time, in which the hour of an autumn clock change occurs twice.
        """
        horizon = self._fh if fh is None else fh
        if horizon is None or not self._lies_ahead(checked := check_fh(horizon)):
            with warnings.catch_warnings():
                return super()._check_fh(fh, pred_int)
        self._fh: ForecastingHorizon | None = checked
        return checked

    def _lies_ahead(self, fh: ForecastingHorizon) -> bool:
        values = fh.to_pandas()
        if fh.is_relative:
            return values.dtype.kind == "i" and values.to_numpy().min() > 0
        zoned = all(getattr(index, "tz", None) for index in (values, self._cutoff))
        return zoned and values.min() > self._cutoff[0]

    def _vectorize(self, methodname: str, **kwargs: Any) -> Any:
        """sktime pairs series with each other and with forecasters by position, whatever their names."""
        given = {
            name: kwargs[name][1] for name in ("y", "X") if name in kwargs and kwargs[name][0] is not None
        }
        sites, columns = (given["y"] if methodname == "fit" else self._y_schema).get_iter_indices()
        for name, schema in given.items():
            own_sites, own_columns = schema.get_iter_indices() if schema else (None, None)
            _check_order(name, "site", own_sites, sites)
            if name == "y":
                _check_order(name, "column", own_columns, columns)
        if methodname == "update":
            # A failed update must leave the old ones whole, and a deep copy of this forecaster shares them.
            self.forecasters_: pd.DataFrame = self.forecasters_.map(copy)
        return super()._vectorize(methodname, **kwargs)


def _check_order(name: str, kind: str, found: pd.Index | None, expected: pd.Index | None) -> None:
    for one, other in zip_longest(*(() if labels is None else labels for labels in (found, expected))):
        if one != other:
            raise ValueError(
                f"{name} has the {kind} {one!r} where the y given to fit has {other!r}. "
                f"Pass the same {kind}s in the same order, with NaN where there is no value."
            )
