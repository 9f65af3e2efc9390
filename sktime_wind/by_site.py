"""An estimator for each series of a panel, matched to its data by name."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import Any, NamedTuple

import pandas as pd
from sktime.utils.parallel import parallelize

from .data import tally
from .data.frames import naming_site
from .data.sites import find_totals, rating_of

Key = tuple[Hashable, Hashable]  # a site and a column, each None where the data is not split by it
Series = dict[Key, pd.DataFrame]
Argument = tuple[str, Series]  # the argument's name, and its data


class Call(NamedTuple):
    """A method to call on each estimator, with the arguments that all of them share."""

    method: str
    shared: dict[str, Any]
    wrapper: Callable[..., Any] | None = None  # is given the method and its arguments, in the worker
    is_numbered: bool = False  # whether each estimator is told its place, as `stream`


def split(frame: pd.DataFrame | None, schema: Any) -> Series:
    """A frame's series, by the `VectorizedDF` that sktime made of it, if it made one."""
    if frame is None:
        return {}
    if schema is None:
        return {(None, None): frame}
    return {(site, column): part for site, column, part in schema.items(frame)}


def fit_each(
    parent: Any, label: str, data: Argument, beside: Argument, shared: dict[str, Any]
) -> pd.DataFrame:
    """A clone fitted to each series, in a table of sites by columns. `label` stands in for an absent axis."""
    totals = find_totals(list(dict.fromkeys(site for site, _ in data[1])))
    clones = {key: _clone_for(parent, key, totals) for key in data[1]}
    fitted = run_each(parent, clones, Call("fit", shared), data, beside, needs_all=True)
    sites, columns = (list(dict.fromkeys(axis)) for axis in zip(*fitted, strict=True))
    rows = [[fitted[site, column] for column in columns] for site in sites]
    return pd.DataFrame(rows, *(pd.Index([label] if axis == [None] else axis) for axis in (sites, columns)))


def _clone_for(parent: Any, key: Key, totals: dict[Hashable, list[Hashable]]) -> Any:
    """A clone with the series' own capacity. A total's is the sum of its sites'."""
    (site, column), capacity = key, getattr(parent, "capacity", None)
    if isinstance(capacity, str | None) or not (isinstance(capacity, Mapping) or site in totals):
        return parent.clone()
    names = [column if member is None else member for member in totals.get(site, [site])]
    return parent.clone().set_params(capacity=sum(rating_of(capacity, name) or 0 for name in names))


def run_each(
    parent: Any,
    estimators: dict[Key, Any],
    call: Call,
    data: Argument | None,
    beside: Argument,
    needs_all: bool,
) -> dict[Key, Any]:
    """Call a copy of the estimator of each series in `data`, or of every one, on the parent's backend."""
    if data is not None:
        _check_names(data[0], list(data[1]), list(estimators), needs_all)
    tasks, places = [], {key: place for place, key in enumerate(estimators)}
    for key in estimators if data is None else data[1]:
        arguments: dict[str, Any] = {} if data is None else {data[0]: data[1][key]}
        if call.is_numbered:
            arguments["stream"] = places[key]
        if beside[1]:
            if (key[0], None) not in beside[1]:
                raise ValueError(
                    f"{beside[0]} has no rows for the site {key[0]!r}. Pass some, as NaN if need be."
                )
            arguments[beside[0]] = beside[1][key[0], None]
        tasks.append((key, copy(estimators[key]), arguments))
    config = parent.get_config()
    backend = None if call.is_numbered else config["backend:parallel"]  # a generator cannot leave a worker
    outcomes = parallelize(_run, tasks, {"call": call}, backend, config["backend:parallel:params"])
    for _, found in outcomes:
        tally.report(found)
    return {task[0]: result for task, (result, _) in zip(tasks, outcomes, strict=True)}


def _run(task: tuple[Key, Any, dict[str, Any]], meta: dict[str, Call]) -> tuple[Any, tally.Tally]:
    (site, column), estimator, arguments = task
    call = meta["call"]
    method, arguments = getattr(estimator, call.method), arguments | call.shared
    name = site if column is None else column if site is None else (site, column)
    with naming_site(name), tally.collecting() as found:
        result = call.wrapper(method, **arguments) if call.wrapper else method(**arguments)
    return result, {(name, label): readings for (_, label), readings in found.items()}


def _check_names(argument: str, given: list[Key], fitted: list[Key], needs_all: bool) -> None:
    for axis, kind in enumerate(("site", "column")):
        own, known = (dict.fromkeys(key[axis] for key in keys) for keys in (given, fitted))
        if new := [name for name in own if name not in known]:
            found = "only one series" if new[0] is None else f"the {kind} {new[0]!r}"
            raise ValueError(f"{argument} has {found}, but fit saw {list(known)}. Fit again to change them.")
        if needs_all and (absent := [name for name in known if name not in own]):
            raise ValueError(
                f"{argument} lacks the {kind} {absent[0]!r}, which fit saw. "
                "Pass it too, with NaN where there is no value."
            )
