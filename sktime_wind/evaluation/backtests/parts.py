"""What a forecaster reads ahead and whether it updates, as told by the estimators nested in it."""

from collections.abc import Hashable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import pandas as pd
from sktime.forecasting.base import BaseForecaster
from sktime.transformations.base import BaseTransformer
from sktime.transformations.difference import Differencer
from sktime.transformations.impute import Imputer

from ...checks import name_list
from ...data.quantities import quantity
from ...data.roles import declares_all
from ...data.run_columns import parse_run_column
from ...forecasting.base import PanelForecaster
from ...protocols import DeclaredTransformer, RollingForecaster
from ...saving import Versioned
from .chains import PIPELINES, Chain, by_series, declared_ahead, limit_of


def parts_of(whole: Any, kind: type = BaseForecaster) -> list[Any]:
    """`whole` and every estimator of this kind inside it, be it a parameter or a fitted component."""
    found = [whole]
    for part in found:
        found += [child for child in _children(part, kind) if not any(child is seen for seen in found)]
    return found


def _children(parent: Any, kind: type) -> Iterator[Any]:
    if isinstance(parent, RollingForecaster | DeclaredTransformer):
        pending = by_series(parent)
    elif type(parent) in PIPELINES:
        pending = list(parent.steps_)
    else:
        pending = [*vars(parent).values(), *by_series(parent)]
    while pending:
        value = pending.pop()
        if isinstance(value, kind):
            yield value
        elif isinstance(value, list | tuple | dict):
            pending.extend(value.values() if isinstance(value, dict) else value)


def independent_copy(estimator: Any) -> Any:
    """A deep copy, down to the estimators in sktime's tables by site, which `deepcopy` leaves shared."""
    copies: dict[int, Any] = {}
    twin = deepcopy(estimator, copies)
    for part in copies.values():
        # This package's estimators replace a site's estimator at `update`, so they can share it.
        if isinstance(part, BaseForecaster | BaseTransformer) and not isinstance(part, Versioned):
            for name in ("forecasters_", "transformers_"):
                if isinstance(table := vars(part).get(name), pd.DataFrame):
                    setattr(part, name, table.map(independent_copy))
    return twin


def forecasters_by_site(fitted: BaseForecaster, sites: Sequence[Hashable]) -> list[BaseForecaster] | None:
    """The forecaster of each of these sites, if sktime fitted one for each."""
    table = getattr(fitted, "forecasters_", None)
    if not isinstance(table, pd.DataFrame) or table.size != len(sites):
        return None
    members = dict(table.iloc[:, 0].items() if table.shape[1] == 1 else table.iloc[0].items())
    return [members[site] for site in sites] if members.keys() == set(sites) else None


def check_order_of_sites(fitted: BaseForecaster, sites: Sequence[Hashable]) -> None:
    """Refuse a forecaster that would be given one site's rows for another's: sktime's match by position."""
    for part in parts_of(fitted):
        members = None if isinstance(part, Versioned) else forecasters_by_site(part, sites)
        if members and list(map(id, members)) != list(map(id, by_series(part))):
            raise ValueError(
                f"This {type(part).__name__} matches sites by position, and was not fitted on sorted ones. "
                "Sort the sites by name and fit it again, or pass fit=True."
            )


def _knows_all_ahead(forecaster: BaseForecaster) -> bool:
    """Whether the `known_future` of some part is "all"."""
    return any(declares_all(getattr(part, "known_future", None)) for part in parts_of(forecaster))


def limit_columns(forecaster: BaseForecaster) -> list[str]:
    """The columns that some part names as its `limit`, or that a search may give to one."""
    names = []
    for part in parts_of(forecaster):
        names.append(limit_of(part))
        grids = getattr(part, "param_grid", getattr(part, "param_distributions", None))
        for grid in grids if isinstance(grids, list | tuple) else [grids]:
            for parameter, choices in grid.items() if isinstance(grid, dict) else ():
                if parameter.rpartition("__")[-1] == "limit" and isinstance(choices, list | tuple):
                    names += choices
    return [name for name in names if isinstance(name, str)]


def needed_columns(fitted: BaseForecaster, known: Sequence[Hashable]) -> list[Hashable]:
    """Those of the known columns without which there is no forecast: all but the limits."""
    parts = [part for part in parts_of(fitted) if part.is_fitted]
    as_weather = [name for part in parts for name in declared_ahead(part) if name != limit_of(part)]
    limits = limit_columns(fitted)
    return [name for name in known if name not in limits or name in as_weather]


def restrict_to_forecasts(forecaster: BaseForecaster, X: Any, known_future: Any) -> pd.DataFrame | None:
    """X without the columns that `known_future` leaves out, if the forecaster would take them for forecasts.

    Otherwise it would be trained on a measurement whose future is then withheld.
    """
    columns = [] if X is None else list(X.columns)
    known = name_list("known_future", known_future)
    if absent := [name for name in known if name not in columns]:
        raise ValueError(f"known_future names {absent[0]!r}, which is not among X's columns: {columns}.")
    if X is None or known_future is None or not _knows_all_ahead(forecaster):
        return X
    return X.drop(columns=_undeclared_columns(forecaster, columns, known_future))


def _undeclared_columns(forecaster: BaseForecaster, columns: list[Any], known_future: Any) -> list[Any]:
    """The columns that are not in `known_future`, nor a weather run, a capacity or a limit."""
    capacities = [getattr(part, "capacity", None) for part in parts_of(forecaster)]
    declared = [*name_list("known_future", known_future), *capacities, *limit_columns(forecaster)]
    return [name for name in columns if name not in declared and not parse_run_column(name)]


def known_columns(fitted: BaseForecaster, X: pd.DataFrame | None, known_future: Any) -> list[Hashable]:
    """The columns of X that may be read after a cutoff: `known_future`, and the forecaster's own."""
    columns = [] if X is None else list(X.columns)
    known, parts = name_list("known_future", known_future), parts_of(fitted)
    made_from = chain.read_ahead() if (chain := Chain.of(fitted)) else {}
    declared = [
        (part, name) for part in parts if part.is_fitted or not chain for name in declared_ahead(part)
    ]
    known += [name for _, name in declared if name in columns]
    for part, name in declared:
        if name in columns or part is fitted or known_future is not None:
            continue
        # A pipeline step makes this column. Giving that step a measurement's future would leak it.
        sources = made_from.get(name, [None])
        if not all(source in known or quantity(source).is_forecast for source in sources):
            raise ValueError(
                f"{type(part).__name__} reads {name!r} ahead, and X has no such column. If a pipeline "
                "step makes it, pass known_future= with the columns of X that it is made from."
            )
        known += sources
    if runs := [name for name in known if parse_run_column(name)]:
        raise ValueError(
            f"known_future names {runs[0]!r}, whose later rows come from weather runs issued after the "
            "cutoff. Leave it out: its row at the cutoff already holds the forecast."
        )
    if _knows_all_ahead(fitted):
        _check_no_reader_of_measurements(parts)
        if known_future is not None and (withheld := _undeclared_columns(fitted, columns, known_future)):
            raise ValueError(
                f'known_future="all" was chosen, and reads {withheld[0]!r} ahead. Drop it from X.'
            )
        known += [name for name in columns if not parse_run_column(name)]
    return [name for name in columns if name in known]


def _check_no_reader_of_measurements(parts: list[BaseForecaster]) -> None:
    for part in parts:
        if part.get_tag("capability:exogenous") and not _knows_all_ahead(part):
            raise ValueError(
                f"One member of this forecaster takes every column to be known ahead, but its "
                f"{type(part).__name__} may be reading measurements. Give that member known_future= "
                "with the columns of X that are forecasts."
            )


def part_without_update(fitted: BaseForecaster) -> Any:
    """A fitted forecaster or pipeline step that `update` does not bring up to date, or None."""
    for part in parts_of(fitted):
        # sktime tags all its statsmodels wrappers as updatable, but can only update through `append`.
        results = getattr(part, "_fitted_forecaster", None)
        cannot_append = type(results).__module__.startswith("statsmodels") and not hasattr(results, "append")
        # These reconcilers fit some levels of a hierarchy, and then try to update all of them.
        mixes_levels = hasattr(part, "reconciler_transform_") and part.method.startswith(("bu", "td"))
        if part.is_fitted and (type(part)._update is BaseForecaster._update or cannot_append or mixes_levels):
            return part
        # Only a pipeline's steps count: a reducer's own transformers are given the whole history.
        steps = [step for _, step in getattr(part, "steps_", ()) if isinstance(step, BaseTransformer)]
        for step in steps:
            if forgetful := list(filter(_loses_history, parts_of(step, BaseTransformer))):
                return forgetful[0]
    return None


def _loses_history(step: BaseTransformer) -> bool:
    # At `update`, sktime's Lag and its kin keep only the newest rows, and Differencer only the training rows.
    if isinstance(step, DeclaredTransformer) or type(step).update is not BaseTransformer.update:
        return False
    looks_back = isinstance(step, Differencer) or step.get_tag("remember_data", False, raise_error=False)
    return step.is_fitted and looks_back and not isinstance(step, Imputer)


def does_without_weather(fitted: BaseForecaster) -> bool:
    """Whether all its fitted forecasters that read X are this package's, or only hand X on to those."""
    parts = [part for part in parts_of(fitted) if part.is_fitted and part.get_tag("capability:exogenous")]
    readers = [part for part in parts if not any(own.is_fitted for own in parts_of(part)[1:])]
    return bool(readers) and all(isinstance(part, PanelForecaster) for part in readers)


def own_forecaster(fitted: BaseForecaster) -> PanelForecaster | None:
    """This package's forecaster at the end of any pipelines and searches, if that is what they end in."""
    chain = Chain.of(_last_step(fitted))
    inner = by_series(chain.forecaster)[0] if chain else None
    return inner if isinstance(inner, PanelForecaster) else None


def declares_update(fitted: BaseForecaster) -> bool:
    """Whether the forecaster says that it follows `update`, or some part that it reads no recent power."""
    ignores_power = any(not getattr(part, "reads_recent_power", True) for part in parts_of(fitted))
    return ignores_power or Chain.of(_last_step(fitted)) is not None


def _last_step(fitted: BaseForecaster) -> BaseForecaster:
    return _last_step(fitted.forecaster_) if type(fitted) in PIPELINES else fitted
