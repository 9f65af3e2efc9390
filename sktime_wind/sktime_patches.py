"""All that this package overrides of sktime's private methods, and the private state that it touches.

`tests/test_sktime_patches.py` shows what goes wrong without each patch. pyproject.toml bounds sktime to
the minor version that those tests have seen.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from itertools import zip_longest
from typing import Any, Self

import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.utils.validation.forecasting import check_fh

# sktime changes these dicts in place, so a copy of an estimator needs its own.
_CHANGED_IN_PLACE = ("_converter_store_y", "_converter_store_X", "_tags_dynamic", "_config_dynamic")
# On a panel, these frames hold an estimator for each site.
_ESTIMATORS_BY_SITE = ("forecasters_", "transformers_")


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
        for name in _ESTIMATORS_BY_SITE:
            if name in vars(draft):
                setattr(draft, name, getattr(draft, name).map(copy))
        yield draft
        self.__dict__ = draft.__dict__


class PatchedForecaster(Atomic, BaseForecaster):
    """sktime's base class, mended where it would fail or give a wrong forecast without a word."""

    _fh: ForecastingHorizon | None

    @contextmanager
    def _snapshot(self) -> Iterator[Self]:
        """A copy to predict from, which no other thread's call can change."""
        snapshot = copy(self)
        yield snapshot
        self._fh = snapshot._fh  # sktime remembers the last horizon that was asked for

    def _keep_pretrained(self, name: str, value: Any) -> None:
        """Put back an attribute that `pretrain` set, which `set_params` drops."""
        self._restore_pretrained_state({name: value, "_pretrained_attrs": [name]})

    def _check_fh(self, fh: Any, pred_int: bool = False) -> ForecastingHorizon | None:
        """Accept a horizon that plainly lies ahead, and leave any other to sktime.

        sktime's check needs a freq, is a tenth of a prediction's time, leaves warning filters behind, and
        counts leads in local time, in which the hour of an autumn clock change occurs twice.
        """
        horizon = self._fh if fh is None else fh
        if horizon is None or not self._lies_ahead(checked := check_fh(horizon)):
            with warnings.catch_warnings():
                return super()._check_fh(fh, pred_int)
        self._fh = checked
        return checked

    def _lies_ahead(self, fh: ForecastingHorizon) -> bool:
        first = fh.to_pandas()[0]
        if fh.is_relative:
            return pd.api.types.is_integer(first) and first > 0
        cutoff = self.cutoff[0]
        return isinstance(first, pd.Timestamp) and isinstance(cutoff, pd.Timestamp) and first > cutoff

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
        return super()._vectorize(methodname, **kwargs)


def _check_order(name: str, kind: str, found: pd.Index | None, expected: pd.Index | None) -> None:
    for label, fitted in zip_longest(*(() if labels is None else labels for labels in (found, expected))):
        if label != fitted:
            raise ValueError(
                f"{name} has the {kind} {label!r} where the y given to fit has {fitted!r}. "
                f"Pass the same {kind}s in the same order, with NaN where there is no value."
            )
