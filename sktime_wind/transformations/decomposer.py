"""What the decomposers share: part names, gaps, and the history that makes chunks equal the whole."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_choice
from ..data import tally
from ..data.frames import to_numbers
from ..data.panel import Panel
from ..data.ranges import Ranges
from ..data.roles import Roles
from ..data.screen import tally_of
from ..schema import saved_as
from .base import RememberingTransformer

# Trailing modes are float32, which ends at 3e38.
MAX_VALUE = 1e30


class Decomposer(RememberingTransformer):
    """Splits each column into parts and a residual. Subclasses supply `_reach` and the last three methods."""

    causal: bool

    _tags = {
        "capability:multivariate": True,
        "capability:inverse_transform": True,
        "capability:categorical_in_X": False,
    }

    _spare_rows = 10_000
    _saved = saved_as("columns_ part_columns_ _recent _limits _series_name _by_site")

    @property
    def is_causal(self) -> bool:
        return self.causal

    def _sources(self, column: Hashable) -> list[Hashable]:
        """The column of the input that a part was split from."""
        parts_each = len(self.part_columns_) // len(self.columns_)
        return [self.columns_[self.part_columns_.get_loc(column) // parts_each]]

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
        self._recent = Panel.blank(X.index, Roles(measured=tuple(self.columns_), has_power=False))
        self._limits = Ranges.of_any_signal(to_numbers(X, self.columns_, allow_infinite=True))
        self._recent, _ = self._read(X)
        return self

    def _update(self, X: pd.DataFrame, y: Any = None) -> Self:
        if len(X):
            self._remember(self._read(X)[0])
        return self

    def _transform(self, X: pd.DataFrame, y: Any = None) -> pd.DataFrame:
        panel, removed = self._read(X)
        tally.report(removed)
        if len(X) == 0:
            return pd.DataFrame(index=X.index, columns=self.part_columns_, dtype=float)
        panel = self._after_history(panel) if self.causal else panel
        series, rows = panel.values[0], panel.grid.rows(X.index) - panel.first_row
        # The backward fill reaches only rows before a column's first value, whose parts are all NaN.
        filled = pd.DataFrame(series).ffill().bfill().fillna(0.0).to_numpy(copy=True)
        values, parts = series[rows], self._split(filled, rows).astype(np.float64)
        parts[np.isnan(values)] = np.nan
        parts = np.concatenate([parts, (values - parts.sum(axis=2))[..., None]], axis=2)
        return pd.DataFrame(parts.reshape(len(X), -1), X.index, self.part_columns_, copy=False)

    def _inverse_transform(self, X: pd.DataFrame, y: Any = None) -> pd.DataFrame:
        # These are the names that sktime gives to the columns of an array.
        numbers = list(range(len(self.part_columns_)))
        if list(X.columns) in (numbers, [f"var_{number}" for number in numbers]):
            X = X.set_axis(self.part_columns_, axis=1)
        _check_same_columns(X, self.part_columns_)
        parts = to_numbers(X, self.part_columns_, allow_infinite=True)
        parts = parts.reshape(len(X), len(self.columns_), len(self._part_names()) + 1)
        return pd.DataFrame(parts.sum(axis=2), X.index, self.columns_)

    def _read(self, X: pd.DataFrame) -> tuple[Panel, tally.Tally]:
        """X with a gap for each reading that cannot be true, which would spread to the rows after it."""
        blank = self._blank(X.index)
        _check_same_columns(X, self.columns_)
        panel = blank.merge(None, X, allow_infinite=True)
        if (impossible := np.abs(panel.values[0]) > MAX_VALUE).any():
            time, column = np.argwhere(impossible)[0]
            raise ValueError(
                f"Column {self.columns_[column]!r} is {panel.values[0, time, column]} at "
                f"{panel.grid.stamp(panel.first_row + time)}, which cannot be a measurement. "
                "Replace it with NaN."
            )
        masked = self._limits.impossible(panel.values[0])[None]
        return replace(panel, values=np.where(masked, np.nan, panel.values)), tally_of(panel, masked)

    def _remembered(self, first: int, last: int) -> Panel:
        """A gap holds the last value however long it is, so the first row's are filled from further back."""
        recent, panel = self._recent, self._recent.span(first, last)
        gaps = np.isnan(panel.values[0, 0])
        if first <= recent.first_row or not gaps.any():
            return panel
        values = panel.values.copy()
        earlier = recent.values[0, : first - recent.first_row][:, gaps]
        values[0, 0, gaps] = pd.DataFrame(earlier).ffill().to_numpy()[-1]
        return replace(panel, values=values)

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _part_names(self) -> list[str]:
        """The parts of a column, without the residual."""
        raise NotImplementedError

    def _split(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The parts of `series[row, column]` at `rows`, as [row, column, part]."""
        raise NotImplementedError


def _check_same_columns(X: pd.DataFrame, columns: pd.Index) -> None:
    absent = [column for column in columns if column not in X.columns]
    extra = [column for column in X.columns if column not in columns]
    if absent or extra:
        raise ValueError(
            f"The columns differ from the fitted ones: {absent} are absent and {extra} are new. "
            "Rename or select them to match, or fit again."
        )
