"""Sites' names, which differ from file to file in spaces, case and type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_TEXT = re.compile(rf"[\W\d]|(true|false)$|({_MONTHS})[a-z]*\W*\d", re.IGNORECASE)


def normalise(text: str) -> str:
    """`text` without letter case and spaces."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: Hashable) -> Hashable:
    """What the spellings of one name share. A CSV reader makes 7 of "007", and a spreadsheet needs "'007"."""
    if isinstance(name, tuple):
        return tuple(map(name_key, name))
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", normalise(str(name)).removeprefix("'"))


def for_a_spreadsheet(name: str) -> str:
    """With an apostrophe if it would be taken for a formula, a number, a date or a truth value."""
    return f"'{name}" if _NOT_TEXT.match(name) else name


def as_known(names: Iterable[Hashable], known: Collection[Hashable]) -> list[Hashable]:
    """Each name as it is spelt among the `known`. One that is like none of them, or several, stays."""
    names, exact = list(names), set(known)
    if exact.issuperset(names):
        return names
    counts = Counter(map(name_key, exact))
    spelling = {key: name for name in exact if counts[key := name_key(name)] == 1}
    return [name if name in exact else spelling.get(name_key(name), name) for name in names]


def find_named(name: Hashable, sites: Collection[Hashable]) -> list[Hashable]:
    """The sites that a user means. In a hierarchy, a site may be named in full or by its last level."""
    if (known := as_known([name], sites)[0]) in sites:
        return [known]
    return [site for site in sites if isinstance(site, tuple) and name_key(site[-1]) == name_key(name)]


def in_order_of_name(sites: Sequence[Hashable] | pd.Index) -> np.ndarray:
    """The places that sort these sites. Numbers beside text are sorted as text."""
    try:
        return pd.Index(sites).argsort()
    except TypeError:
        return np.argsort(list(map(str, sites)), kind="stable")


def sites_in(index: pd.Index) -> pd.Index:
    """A panel's sites, in the order in which they first occur."""
    return index.unique(0) if index.nlevels == 2 else index.droplevel(-1).unique()


def places_among(sites: Sequence[Hashable], index: pd.Index) -> np.ndarray:
    """The place of each row's site among these, or -1. A name is looked up once, not for every row."""
    if index.nlevels == 1:
        return np.zeros(len(index), int)
    return pd.Index(sites).get_indexer(sites_in(index))[site_numbers(index)]


def number_sites(index: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Each row's site as a number, and the site of each number."""
    if index.nlevels == 1:
        return np.zeros(len(index), int), pd.Index([None])
    return site_numbers(index), sites_in(index)


def site_numbers(index: pd.Index) -> np.ndarray:
    """Each row's site as a number, in the order in which they first occur."""
    if index.nlevels == 1:
        return np.zeros(len(index), int)
    return pd.factorize(np.ravel_multi_index(index.codes[:-1], index.levshape[:-1]))[0]
