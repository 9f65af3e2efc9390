"""Choose the columns of X that go with y."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from ..checks import check_choice, check_integer, check_real
from ..data.panel import Panel
from ..data.quantities import quantity
from ..data.ranges import Ranges
from ..data.roles import Roles
from ..data.run_columns import parse_run_column
from ..schema import saved_as
from ..sktime_patches import ANY_FRAME
from .base import WindTransformer
from .ceilings import is_named_ceiling
from .inputs import check_named, check_not_renamed, is_auto, rows_to_learn_from

Measure = Callable[[np.ndarray, np.ndarray], float]

_FEWEST_ROWS = 4
_MOST_MIC_ROWS = 100_000
_MOST_SHIFTED_ROWS = 2_000
# Beating 19 shifts is a test at about the 5% level.
_SHIFTS = np.linspace(0.1, 0.9, 19)


class CorrelationSelector(WindTransformer):
    """Keep the columns of X that go with y in the training rows, by Pearson's correlation or by MIC.

    With neither `threshold` nor `n_features`, a column stays if it goes better with y than with each of
    19 copies of y shifted in time. That adapts to the number of rows and to the weather's persistence,
    both of which let unrelated series score well above zero. X is never left empty. A variable
    from `align_runs` is scored once, at its shortest well-filled lead, and stays or goes with all its
    leads. A panel is pooled, so that every series keeps the same columns. `update` keeps the choice.

    Parameters
    ----------
    method : {"pearson", "mic"}, default="pearson"
        Pearson's correlation sees straight lines; :func:`mic` sees any shape, such as that of a
        direction. It reads at most 100,000 evenly spaced rows.
    threshold : float, optional
        The least absolute score to stay, from 0 to 1.
    n_features : int, optional
        The most columns to choose, besides those in `keep`.
    keep : list of column names or "auto", default="auto"
        Columns that stay whatever their score, as those in a forecaster's `known_future` must.
        "auto" keeps those with "nwp" or "forecast" in their name, and those named as a limit or a capacity.

    Attributes
    ----------
    scores_ : pd.Series
        Each variable's score, the strongest over y's columns; 0 if it is constant or empty.
    selected_ : list
        The columns that stay, in X's order.

    Examples
    --------
    >>> from sktime_wind import CorrelationSelector, make_wind_farm
    >>> y, X = make_wind_farm()
    >>> CorrelationSelector(threshold=0.8).fit(X, y).selected_
    ['mast_speed', 'nwp_speed', 'nwp_direction']
    """

    _tags = {
        "X_inner_mtype": ANY_FRAME,
        "y_inner_mtype": ANY_FRAME,
        "requires_y": True,
        "capability:categorical_in_X": False,
        "capability:categorical_in_y": False,
    }
    _saved = saved_as("columns_ scores_ selected_")
    _test_params = [{}, {"method": "mic", "n_features": 1}]

    def __init__(
        self,
        method: str = "pearson",
        threshold: float | None = None,
        n_features: int | None = None,
        keep: Collection[Hashable] = "auto",
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _fit(self, X: pd.DataFrame, y: pd.DataFrame) -> Self:
        check_choice("method", self.method, _MEASURES)
        if self.threshold is not None:
            check_real("threshold", self.threshold, 0, 1)
        if self.n_features is not None:
            check_integer("n_features", self.n_features, 1)
        X = rows_to_learn_from(X, y)
        if not X.index.isin(y.index).any():
            raise ValueError("X and y share no stamp. Put them on the same index.")
        variables: dict[Hashable, list[Hashable]] = defaultdict(list)
        for column in X.columns:
            variables[(parse_run_column(column) or (column,))[0]].append(column)
        if is_auto(self.keep):
            kept = [name for name in variables if quantity(name).is_forecast or is_named_ceiling(name)]
        else:
            kept = check_named("keep", self.keep, variables)

        measure = _MEASURES[self.method]
        scores, pairs = {}, {}
        roles = Roles(measured=tuple(X.columns))
        panels = [
            _without_faults(Panel.from_frames(y.iloc[:, [target]], X, roles)) for target in range(y.shape[1])
        ]
        for variable, columns in variables.items():
            each = [(measure(*pair), pair) for pair in (_pair(panel, columns) for panel in panels)]
            scores[variable], pairs[variable] = max(each, key=lambda scored: abs(scored[0]))
        ranked = sorted((name for name in variables if name not in kept), key=lambda name: -abs(scores[name]))
        if self.threshold is not None:
            chosen = [name for name in ranked if abs(scores[name]) >= self.threshold]
        elif self.n_features is None:
            chosen = [name for name in ranked if _beats_shifts(measure, *pairs[name])]
        else:
            chosen = ranked
        stay = {
            column for name in kept + chosen[: self.n_features] or ranked[:1] for column in variables[name]
        }
        self.columns_ = list(X.columns)
        self.scores_ = pd.Series(scores, name=self.method)
        self.selected_ = [column for column in X.columns if column in stay]
        # Otherwise a pipeline makes up a y at every predict, which fails on an index without freq.
        self.set_tags(requires_y=False)
        return self

    def _transform(self, X: pd.DataFrame, y: pd.DataFrame | None = None) -> pd.DataFrame:
        check_not_renamed(X.columns, self.selected_, self.columns_)
        return X[[column for column in self.selected_ if column in X.columns]]


def _without_faults(panel: Panel) -> Panel:
    """One code is enough to hide a correlation."""
    names = ["power", *panel.roles.columns]
    impossible = [Ranges.learn(values, names).impossible(values) for values in panel.values]
    return replace(panel, values=np.where(impossible, np.nan, panel.values))


def _pair(panel: Panel, columns: list[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """A variable beside power at the time that it is about, without the rows where either is NaN."""
    values = panel.select(columns)
    filled = np.count_nonzero(~np.isnan(values), axis=(0, 1))
    leads = [(parse_run_column(name) or (name, 0))[1] for name in columns]
    lead, place = min((leads[place], place) for place in np.flatnonzero(filled >= filled.max() / 2))
    power = panel.power[:, lead:]
    variable = values[:, : power.shape[1], place]
    complete = ~(np.isnan(variable) | np.isnan(power))
    return variable[complete], power[complete]


def _beats_shifts(measure: Measure, x: np.ndarray, y: np.ndarray) -> bool:
    x, y = (_thinned(values, _MOST_SHIFTED_ROWS) if measure is _mic else values for values in (x, y))
    score = abs(measure(x, y))
    return all(score > abs(measure(x, np.roll(y, max(1, int(share * len(y)))))) for share in _SHIFTS)


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).astype(int)]


def _pearson(x: np.ndarray, y: np.ndarray) -> float:
    varies = len(x) >= _FEWEST_ROWS and np.ptp(x) > 0 and np.ptp(y) > 0
    return float(np.corrcoef(x, y)[0, 1]) if varies else 0.0


def _mic(x: np.ndarray, y: np.ndarray) -> float:
    # numba takes a second to import, which Pearson's users need not wait for.
    from ..kernels.mic import mic

    return mic(_thinned(x, _MOST_MIC_ROWS), _thinned(y, _MOST_MIC_ROWS)) if len(x) >= _FEWEST_ROWS else 0.0


_MEASURES: dict[str, Measure] = {"pearson": _pearson, "mic": _mic}
