"""sktime's public calls, each on one state from start to end."""

from typing import Any, Self

from sktime.forecasting.base import BaseForecaster

from ..sktime_patches import PatchedForecaster, as_a_loop


class AtomicForecaster(PatchedForecaster):
    """A call that fails leaves the forecaster as it was, and another thread sees its old state or its new."""

    def fit(self, y: Any, X: Any = None, fh: Any = None) -> Self:
        """Fit to power `y` and the columns of `X`, for the leads `fh`; see sktime's `BaseForecaster.fit`."""
        with self._next_state() as draft:
            BaseForecaster.fit(draft, y, X, fh)
        return self

    def update(self, y: Any, X: Any = None, update_params: bool = True) -> Self:
        """Take in new rows, and move the cutoff to their end. With `update_params`, also learn from them.

        Rows that end before the cutoff are a correction: they replace the remembered ones, and the cutoff
        stays. It moves back only in sktime's loops, or if y spans all the rows of fit.
        """
        with self._next_state() as draft:
            BaseForecaster.update(draft, y, X, update_params)
        return self

    def fit_predict(self, y: Any, X: Any = None, fh: Any = None, X_pred: Any = None) -> Any:
        """`fit`, then `predict` with `X_pred`, or without it with `X`."""
        with self._next_state() as draft:
            return draft.fit(y, X, fh).predict(fh, X if X_pred is None else X_pred)

    def update_predict_single(
        self, y: Any = None, fh: Any = None, X: Any = None, update_params: bool = True
    ) -> Any:
        """`update`, then `predict`."""
        with self._next_state() as draft:
            return as_a_loop(draft.update, y, X, update_params).predict(fh, X)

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
            return BaseForecaster.predict_var(snapshot, fh, X, cov)
