"""A user's frame as sktime and a panel need it. Rows and cells that cannot be used are set aside."""

from collections.abc import Collection, Hashable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from .frames import check_unique
from .names import as_known, name_key, number_sites, site_numbers
from .tally import IMPOSSIBLE, Fault, Problem, report, report_one, subject_of

_FEW_ROWS = 3
_NO_LABEL = Problem("Rows with no site, no stamp, or none of the others' time zone are set aside")
_TEXT = Problem("Cells that hold text are treated as missing")
REPEATED = Problem(
    "Stamps that occur more than once, with different values, are treated as missing",
    "If the repeat is a clock change, give the index a time zone.",
)


def tidied(data: Any, name: str, known: Collection[Hashable] = ()) -> Any:
    """y or X with finite numbers, each site's stamps once and in order, and its sites spelt as the `known`.

    What is not a frame on time, or is wrong throughout, is left for the caller to refuse.
    """
    if isinstance(data, pd.Series):
        if data.dtype == np.float64 and _is_in_order(data.index) and not np.isinf(data.to_numpy()).any():
            return data
        return tidied(data.to_frame(), name, known).iloc[:, 0].rename(data.name)
    if not isinstance(data, pd.DataFrame) or data.empty or not data.columns.is_unique:
        return data
    frame = _labelled(data, name)
    if not _is_time(times := _times(frame.index)) or times.hasnans:
        return frame
    if frame.index.nlevels > 1:
        frame = _respelt(frame, known)
    frame = _finite(_without_text(frame, name), name)
    return frame if _is_in_order(frame.index) else _in_order(frame, name)


def set_aside(frame: pd.DataFrame, is_bad: np.ndarray, subject: str, problem: Problem) -> pd.DataFrame:
    """The frame less these rows, which are reported."""
    if not is_bad.any():
        return frame
    _report(frame.index[is_bad], subject, problem)
    return frame[~is_bad]


def is_widespread(index: pd.Index, is_bad: np.ndarray) -> bool:
    """Whether so many rows are bad at every site that the call is wrong as a whole."""
    sites = site_numbers(index)
    n_bad = np.bincount(sites, is_bad)
    n_rows = np.bincount(sites)
    return bool(((n_bad == n_rows) | ((3 * n_bad >= n_rows) & (n_bad > _FEW_ROWS))).all())


def _report(
    index: pd.Index, subject: str, problem: Problem, values: Any = np.nan, site: Hashable = None
) -> None:
    numbers, sites = number_sites(index)
    for number, own in pd.Series(values, index.get_level_values(-1), float).groupby(numbers):
        report({Fault(sites[number] if index.nlevels > 1 else site, subject, problem): own})


def _report_cells(frame: pd.DataFrame, is_bad: np.ndarray, name: str, problem: Problem) -> None:
    for place in np.flatnonzero(is_bad.any(0)):
        cells = frame.iloc[is_bad[:, place], place]
        column = frame.columns[place]
        subject, is_site = ("y", frame.shape[1] > 1) if name == "y" else (subject_of(column), False)
        values = cells.to_numpy(float) if problem == IMPOSSIBLE else np.nan
        _report(cells.index, subject, problem, values, column if is_site else None)


def _times(index: pd.Index) -> pd.Index:
    return index.levels[-1] if index.nlevels > 1 else index


def _is_time(times: pd.Index) -> bool:
    return isinstance(times, pd.PeriodIndex) or times.dtype.kind in "Mmiu"


def _labelled(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without the rows that cannot be placed. pandas holds stamps of several zones as objects."""
    index = frame.index
    if _times(index).dtype == object:
        times = index.get_level_values(-1)
        zones = [stamp.tzinfo if isinstance(stamp, datetime) else None for stamp in times]
        if zone := next(filter(None, zones), None):
            times = pd.to_datetime(times.where(pd.notna(zones), None), utc=True).tz_convert(zone)
            sites = [index.get_level_values(level) for level in range(index.nlevels - 1)]
            frame = frame.set_axis(index := pd.MultiIndex.from_arrays([*sites, times]) if sites else times)
    is_bad = index.isna() if index.nlevels == 1 else np.any([codes < 0 for codes in index.codes], 0)
    if is_bad.all():
        raise ValueError(f"No row of {name} has a stamp{' and a site' * (index.nlevels > 1)}.")
    if not is_bad.any():
        return frame
    for site in index[is_bad].droplevel(-1).unique() if index.nlevels > 1 else [None]:
        report_one(None if pd.isna(site) else site, name, _NO_LABEL)
    return frame[~is_bad]


def _respelt(frame: pd.DataFrame, known: Collection[Hashable]) -> pd.DataFrame:
    """With none `known`, two spellings are one site unless they share a stamp."""
    index = frame.index
    paths = [site if index.nlevels > 2 else (site,) for site in known]
    levels, codes = list(index.levels), list(index.codes)
    for depth, level in enumerate(levels[:-1]):
        names = level.tolist()
        spellings = [path[depth] for path in paths if isinstance(path, tuple) and depth < len(path)]
        spelt = as_known(names, spellings or {name_key(name): name for name in names[::-1]}.values())
        if spelt != names:
            numbers, levels[depth] = pd.Index(spelt, tupleize_cols=False).factorize()
            codes[depth] = numbers[codes[depth]]
    if all(new is old for new, old in zip(levels, index.levels, strict=True)):
        return frame
    respelt = pd.MultiIndex(levels, codes, names=index.names)
    return frame.set_axis(respelt) if known or respelt.nunique() == index.nunique() else frame


def _without_text(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """One cell of text at one site makes a whole column of objects."""
    texts = [place for place, dtype in enumerate(frame.dtypes.tolist()) if dtype in (object, "string", "str")]
    if not texts:
        return frame
    frame, is_text = frame.copy(), np.zeros(frame.shape, bool)
    for place in texts:
        cells = frame.iloc[:, place]
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        is_bad = (numbers.isna() & cells.notna()).to_numpy()
        is_a_label = is_bad.any() and (numbers.isna().all() or is_widespread(frame.index, is_bad))
        if numbers.dtype.kind in "biuf" and not is_a_label:
            frame.isetitem(place, numbers.astype(float))
            is_text[:, place] = is_bad
    _report_cells(frame, is_text, name, _TEXT)
    return frame


def _finite(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    is_float = np.array([dtype.kind == "f" for dtype in frame.dtypes.tolist()])
    floats = (frame if is_float.all() else frame.loc[:, is_float]).to_numpy(float)
    if not np.isinf(floats).any() or (name == "y" and not np.isfinite(floats).any()):
        return frame
    is_infinite = np.zeros(frame.shape, bool)
    is_infinite[:, is_float] = np.isinf(floats)
    _report_cells(frame, is_infinite, name, IMPOSSIBLE)
    return frame.mask(is_infinite)


def _is_in_order(index: pd.Index) -> bool:
    if index.nlevels == 1:
        return index.is_monotonic_increasing and index.is_unique
    is_labelled = _is_time(_times(index)) and all(codes.min(initial=0) >= 0 for codes in index.codes)
    return is_labelled and bool((np.diff(_sort_keys(index)) > 0).all())


def _sort_keys(index: pd.Index) -> np.ndarray:
    ranks = _times(index).factorize(sort=True)[0]
    return site_numbers(index) * len(ranks) + (ranks[index.codes[-1]] if index.nlevels > 1 else ranks)


def _in_order(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Sites in the order in which they first occur. A stamp's rows become one, of what they agree on."""
    keys = _sort_keys(frame.index)
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    if (counts == 1).all():
        return frame.iloc[firsts]
    by_stamp = frame.groupby(keys)
    index = frame.index[firsts]
    differs = by_stamp.nunique().to_numpy() > 1
    if is_widespread(index, differs.any(1)):
        check_unique(frame.index)
    merged = by_stamp.first().set_axis(index)
    _report_cells(merged, differs, name, REPEATED)
    return merged.mask(differs)
