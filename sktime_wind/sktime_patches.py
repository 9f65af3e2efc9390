"""All that this package overrides of sktime's private methods, and what it knows of sktime's insides.

`tests/test_sktime_patches.py` shows what goes wrong without each patch. pyproject.toml bounds sktime to
the minor version that those tests have seen.
"""

import traceback
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.transformations.base import BaseTransformer
from sktime.utils.validation.forecasting import check_fh

from .by_site import BySite, Split, call, join
from .checks import check_horizon_size
from .data import tally
from .data.frames import VARIANCES
from .data.journal import Journal
from .saving import Versioned

ANY_FRAME = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]  # a series, a panel or a hierarchy
# sktime's functions that predict from the end of whatever they have just passed to `update`.
_LOOPS = {
    ("sktime.forecasting.model_evaluation._functions", "_evaluate_window"),
    ("sktime.forecasting.base._base", "update_predict"),
    ("sktime.forecasting.base._base", "update_predict_single"),
}
_in_our_loop = ContextVar("in_our_loop", default=False)
Estimator = TypeVar("Estimator", bound=Versioned)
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


@contextmanager
def in_a_loop(is_so: bool = True) -> Iterator[None]:
    """Say that the block replays history, so that `called_from_a_loop` holds inside it."""
    token = _in_our_loop.set(is_so)
    try:
        yield
    finally:
        _in_our_loop.reset(token)


@contextmanager
def next_state(estimator: Estimator, is_a_fit: bool = False) -> Iterator[Estimator]:
    """A copy to work on, whose state becomes the estimator's if no error ends the block.

    sktime changes a state piece by piece. So our attributes must be replaced, never changed in place.
    """
    draft = copy(estimator)
    with _one_warning_of_news(draft, Journal() if is_a_fit else getattr(draft, "_journal", None)):
        yield draft
    estimator.__dict__ = draft.__dict__


@contextmanager
def _one_warning_of_news(estimator: Any, journal: Journal | None) -> Iterator[None]:
    """A fitted forecaster notes the block's faults in its journal, and warns only of those that are new."""
    with tally.collecting() as found:
        yield
    news = found
    if journal is not None and (found or journal.events) and hasattr(estimator, "_fitted"):
        estimator._journal, news = journal.after(found, estimator.cutoff[0])
    tally.report(found, news)


class PatchedForecaster(Versioned, BaseForecaster):
    """sktime's base class, mended where it would fail or give a wrong forecast without a word.

    A call that fails leaves the forecaster as it was, and another thread sees its old state or its new.
    """

    _fh: ForecastingHorizon | None
    _journal = Journal()

    def fit(self, y: Any, X: Any = None, fh: Any = None) -> Self:
        """Fit to power `y` and the columns of `X`, for the leads `fh`; see sktime's `BaseForecaster.fit`."""
        with next_state(self, is_a_fit=True) as draft:
            BaseForecaster.fit(draft, y, X, fh)
        return self

    def update(self, y: Any, X: Any = None, update_params: bool = True) -> Self:
        """Take in new rows, and move the cutoff to their end. With `update_params`, also learn from them.

        Rows that end before the cutoff are a correction: they replace the remembered ones, and the cutoff
        stays. It moves back only in sktime's loops, or if y spans all the rows of fit.
        """
        with next_state(self) as draft:
            BaseForecaster.update(draft, y, X, update_params)
        return self

    def fit_predict(self, y: Any, X: Any = None, fh: Any = None, X_pred: Any = None) -> Any:
        """`fit`, then `predict` with `X_pred`, or without it with `X`."""
        with next_state(self, is_a_fit=True) as draft:
            return draft.fit(y, X, fh).predict(fh, X if X_pred is None else X_pred)

    def update_predict_single(
        self, y: Any = None, fh: Any = None, X: Any = None, update_params: bool = True
    ) -> Any:
        """`update`, then `predict`."""
        with next_state(self) as draft, in_a_loop():
            return draft.update(y, X, update_params).predict(fh, X)

    def predict(self, fh: Any = None, X: Any = None) -> Any:
        """The mean at the leads `fh`. `X` holds what is known ahead."""
        with self._snapshot() as snapshot:
            return snapshot._predict_like_y(fh, X)

    def predict_quantiles(self, fh: Any = None, X: Any = None, alpha: Any = None) -> Any:
        """Quantiles at the levels `alpha`, by default 0.05 and 0.95."""
        with self._snapshot() as snapshot:
            return BaseForecaster.predict_quantiles(snapshot, fh, X, alpha)

    def predict_interval(self, fh: Any = None, X: Any = None, coverage: Any = 0.9) -> Any:
        """Central intervals with the given `coverage`."""
        with self._snapshot() as snapshot:
            return BaseForecaster.predict_interval(snapshot, fh, X, coverage)

    def predict_var(self, fh: Any = None, X: Any = None, cov: bool = False) -> Any:
        """The variance at each lead."""
        with self._snapshot() as snapshot:
            variances = BaseForecaster.predict_var(snapshot, fh, X, cov)
        variances.attrs[VARIANCES] = True
        return variances

    def __sklearn_clone__(self) -> Self:
        # `ConformalIntervals` clones with scikit-learn, which would drop pretrained weights.
        return self.clone()

    @contextmanager
    def _snapshot(self) -> Iterator[Self]:
        """A copy to predict from, which no other thread's call can change."""
        snapshot = copy(self)
        with _one_warning_of_news(snapshot, journal := snapshot._journal):
            yield snapshot
        if snapshot._journal != journal and self._journal is journal:
            self._journal = snapshot._journal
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
        if (kind := self._y_metadata["mtype"]) not in ("pd.Series", *ANY_FRAME):
            return BaseForecaster.predict(self, fh, X)
        X, _ = self._check_X(X=X)
        forecast = self._predict(self._check_fh(fh), X)
        if kind != "pd.Series":
            return forecast
        return pd.Series(forecast.to_numpy()[:, 0], forecast.index, name=self._converter_store_y.get("name"))

    def _check_X_y(self, X: Any = None, y: Any = None, **inner_types: Any) -> tuple[Any, Any, Any, Any]:
        """Set aside the rows for which sktime would refuse a whole frame.

        Then accept plain frames like the last ones, and leave any other to sktime, whose check is slow.
        """
        y, X = self._tidied(y, X)
        if inner_types or not self._is_fitted:
            return super()._check_X_y(X, y, **inner_types)
        knows_y = y is None or (self._is_like_last_y(y) and _is_plain(y))
        is_read = isinstance(X, pd.DataFrame) and self.get_tag("capability:exogenous")
        knows_X = X is None or (is_read and _is_plain(X))
        if knows_y and knows_X:
            return X, y.to_frame() if isinstance(y, pd.Series) else y, None, None
        return super()._check_X_y(X, y)

    def _tidied(self, y: Any, X: Any) -> tuple[Any, Any]:
        """y and X as sktime accepts them, with their sites spelt alike."""
        raise NotImplementedError

    def _is_like_last_y(self, y: Any) -> bool:
        kind = self._y_metadata["mtype"]
        names = self._y_metadata["feature_names"]
        if isinstance(y, pd.Series):
            is_alike = kind == "pd.Series" and y.index.nlevels == 1
            return is_alike and y.name == self._converter_store_y.get("name")
        is_alike = isinstance(y, pd.DataFrame) and kind == ANY_FRAME[min(y.index.nlevels, 3) - 1]
        return is_alike and list(y.columns) == names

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

    def _checked_horizon_and_X(
        self, fh: Any, X: Any
    ) -> tuple[ForecastingHorizon | None, pd.DataFrame | None]:
        """`fh` and `X` as `_predict` would get them."""
        return self._check_fh(fh, pred_int=True), self._check_X(X=X)[0]


class PatchedTransformer(Versioned, BaseTransformer):
    """sktime's base class, mended where it would give one site another's transformer."""

    _by_site: BySite  # after a fit on a panel

    @property
    def transformers_(self) -> pd.DataFrame:
        """After a fit on a panel, the transformer of each site."""
        return self._by_site.table("transformers")

    def _vectorize(self, methodname: str, X: Any, y: Any = (None, None)) -> Any:
        """sktime pairs series with each other and with transformers by position, whatever their names."""
        data, beside = Split.of("X", X[0]), Split.of("y", y[0])
        if methodname == "fit":
            self._by_site = BySite.clones(self, data)
        elif X[1] is None or not hasattr(self, "_by_site"):
            raise ValueError("X must be a panel if, and only if, the X given to fit was. Fit again.")
        results = self._by_site.map(partial(call, methodname), self.get_config(), beside, data)
        if methodname in ("fit", "update"):
            self._by_site = BySite(self._by_site.estimators | results)
            return self
        return join(results, X[0].index.names[:-1])


def _is_plain(data: pd.Series | pd.DataFrame) -> bool:
    """Whether tidy data holds floats on stamps, which sktime would pass as they are."""
    if not isinstance(data.index.levels[-1] if data.index.nlevels > 1 else data.index, pd.DatetimeIndex):
        return False
    if isinstance(data, pd.Series):
        return data.dtype == np.float64
    return data.columns.is_unique and all(dtype == np.float64 for dtype in data.dtypes.tolist())
