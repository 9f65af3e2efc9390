"""What the decomposers share: part names, gaps, and the history that makes chunks equal the whole."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.transformations.base import BaseTransformer

from ..checks import check_choice
from ..saving import Versioned
from ..timegrid import check_unique, infer_step, positions

# Trailing modes are float32, which ends at 3e38.
MAX_VALUE = 1e30
# Rows kept beyond those that the newest update needs, for a later one that overlaps it or steps back.
_SPARE_ROWS = 10_000


class Decomposer(Versioned, BaseTransformer):
    """Splits each column into parts and a residual. Subclasses supply the last four methods."""

    causal: bool

    _tags = {
        "authors": "sktime_wind developers",
        "maintainers": "sktime_wind developers",
        "fit_is_empty": False,
        "transform-returns-same-time-index": True,
        "capability:multivariate": True,
        "capability:inverse_transform": True,
        "capability:missing_values": True,
        "capability:categorical_in_X": False,
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the columns and time step of `X`, and remember its rows. `y` is ignored."""
        super().fit(X, y)
        self._series_name = (X.name,) if isinstance(X, pd.Series) else ()
        return self

    def inverse_transform(self, X: Any, y: Any = None) -> Any:
        """Sum the parts of each column; a Series, if the decomposer was fitted on one. `y` is ignored."""
        total = super().inverse_transform(X, y)
        # sktime would return the type of X, which has several columns.
        if self._series_name and isinstance(total, pd.DataFrame):
            return total.iloc[:, 0].rename(*self._series_name)
        return total

    def update(self, X: Any, y: Any = None, update_params: bool = True) -> Self:
        """Remember the rows of `X`, so that the rows after them are decomposed as in the whole series.

        Parameters
        ----------
        X : time series in an sktime format
            New rows. They replace remembered rows from their first stamp to their last.
        y : ignored
        update_params : ignored
            Nothing is learned, and the rows are needed either way.

        Returns
        -------
        self
        """
        # Each series of a panel has its own transformer, and one of them may fail after others succeeded.
        members = self.transformers_.map(copy) if hasattr(self, "transformers_") else None
        try:
            return super().update(X, y, update_params=True)
        except BaseException:
            if members is not None:
                self.transformers_: pd.DataFrame = members
            raise

    def _fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        check_choice("causal", self.causal, (False, True))
        self._check_parameters()
        if len(X) == 0:
            raise ValueError(f"{type(self).__name__} needs at least one row to fit.")
        self.columns_ = X.columns
        parts = [*self._part_names(), "residual"]
        self.part_columns_ = pd.Index([f"{column}_{part}" for column in X.columns for part in parts])
        if not self.part_columns_.is_unique:
            repeated = self.part_columns_[self.part_columns_.duplicated()][0]
            raise ValueError(f"Two columns would both have a part called {repeated!r}. Rename one.")
        self._origin, self._step = X.index[0], infer_step(X.index)
        self._rows, self._values = self._read(X)
        return self

    def _update(self, X: pd.DataFrame, y: Any = None) -> Self:
        rows, values = self._read(X)
        if len(rows):
            earlier_rows, earlier_values = self._history(rows[0], self._reach() + _SPARE_ROWS)
            later = np.searchsorted(self._rows, rows[-1], side="right")
            self._rows = np.concatenate([earlier_rows, rows, self._rows[later:]])
            self._values = np.concatenate([earlier_values, values, self._values[later:]])
        return self

    def _transform(self, X: pd.DataFrame, y: Any = None) -> pd.DataFrame:
        rows, values = self._read(X)
        if len(rows) == 0:
            return pd.DataFrame(index=X.index, columns=self.part_columns_, dtype=float)
        parts = self._split(*self._on_grid(rows, values)).astype(np.float64)
        parts[np.isnan(values)] = np.nan
        parts = np.concatenate([parts, (values - parts.sum(axis=2))[..., None]], axis=2)
        return pd.DataFrame(parts.reshape(len(X), -1), X.index, self.part_columns_, copy=False)

    def _inverse_transform(self, X: pd.DataFrame, y: Any = None) -> pd.DataFrame:
        # These are the names that sktime gives to the columns of an array.
        numbers = list(range(len(self.part_columns_)))
        unnamed = list(X.columns) in (numbers, [f"var_{number}" for number in numbers])
        parts = X.to_numpy(np.float64) if unnamed else _select(X, self.part_columns_)
        parts = parts.reshape(len(X), len(self.columns_), len(self._part_names()) + 1)
        return pd.DataFrame(parts.sum(axis=2), X.index, self.columns_)

    def _read(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers on the fitted grid, and a copy of the values in the fitted column order."""
        check_unique(X.index)
        values = _select(X, self.columns_)
        if (impossible := np.abs(values) > MAX_VALUE).any():
            row, column = np.argwhere(impossible)[0]
            raise ValueError(
                f"Column {self.columns_[column]!r} is {values[row, column]} at {X.index[row]}, "
                "which cannot be a measurement. Replace the value with NaN."
            )
        return positions(X.index, self._origin, self._step), values

    def _history(self, row: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` remembered rows before `row`, the oldest with its gaps filled from further back."""
        stop = int(np.searchsorted(self._rows, row))
        start = max(0, stop - count)
        values = self._values[start:stop].copy()
        if len(values) and (gaps := np.isnan(values[0])).any():
            values[0, gaps] = pd.DataFrame(self._values[: start + 1, gaps]).ffill().to_numpy()[-1]
        return self._rows[start:stop], values

    def _on_grid(self, rows: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A gapless series that covers `rows` and the history that they need, and where `rows` lie in it."""
        count = len(rows)
        if self.causal:
            earlier_rows, earlier_values = self._history(rows[0], self._reach())
            rows, values = np.concatenate([earlier_rows, rows]), np.concatenate([earlier_values, values])
        if np.isnan(values).any():
            # The backward fill reaches only rows before a column's first value, whose parts are all NaN.
            values = pd.DataFrame(values).ffill().bfill().fillna(0.0).to_numpy()
        repeats = np.diff(rows, append=rows[-1] + 1)
        if self.causal:
            # No window sees more of an outage than this.
            repeats = np.minimum(repeats, self._reach() + 1)
        return np.repeat(values, repeats, axis=0), (np.cumsum(repeats) - repeats)[-count:]

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _part_names(self) -> list[str]:
        """The parts of a column, without the residual."""
        raise NotImplementedError

    def _reach(self) -> int:
        """How many earlier rows a causal row depends on."""
        raise NotImplementedError

    def _split(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The parts of `series[row, column]` at `rows`, as [row, column, part]."""
        raise NotImplementedError


def _select(X: pd.DataFrame, columns: pd.Index) -> np.ndarray:
    """A copy of the values of exactly `columns`, in that order."""
    if not X.columns.equals(columns):
        absent = [column for column in columns if column not in X.columns]
        extra = [column for column in X.columns if column not in columns]
        if absent or extra:
            raise ValueError(
                f"The columns differ from the fitted ones: {absent} are absent and {extra} are new. "
                "Rename or select them to match, or fit again."
            )
        X = X[columns]
    for column, dtype in X.dtypes.items():
        if dtype.kind not in "biuf":
            raise TypeError(f"Column {column!r} holds {dtype}, not real numbers. Convert or drop it.")
    return X.to_numpy(np.float64, copy=True, na_value=np.nan)
