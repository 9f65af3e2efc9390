"""The turbine or site that each row belongs to."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from .numerals import is_number
from .table import Column

_SITE_HEADING = re.compile(
    r"(?:wind)?(?:turbine|turb|wtg|wec|wea|site|farm|park|plant|asset|station|zone|area|region|anlage)"
    r"(?P<id>id|name|no|nr|number|code)?"
)


def read_sites(columns: Sequence[Column], n_rows: int) -> tuple[pd.MultiIndex | None, np.ndarray]:
    """The sites in order, with one level for each of `columns`, and each row's position among them."""
    if not columns:
        return None, np.zeros(n_rows, np.int64)
    levels, codes = zip(*map(_labels, columns), strict=True)
    shape = [len(level) for level in levels]
    positions, present = pd.factorize(np.ravel_multi_index(codes, shape), sort=True)
    names = [column.heading for column in columns]
    return pd.MultiIndex(levels, np.unravel_index(present, shape), names=names), positions


def _labels(column: Column) -> tuple[pd.Index, np.ndarray]:
    encoded = column.cells.dictionary_encode()
    labels = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    if "" in labels:
        raise ValueError(f"{column.quote(column.matches(''))}, so it belongs to no site. Correct the row.")
    numbered = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", label) for label in labels)
    codes, level = pd.factorize(pd.Index(list(map(int, labels)) if numbered else labels), sort=True)
    return level, codes[encoded.indices.to_numpy()]


def refuse_unnamed_sites(columns: Sequence[Column]) -> None:
    """Rows of several turbines need not share stamps, and would then pass for one series."""
    for column in columns:
        match = _SITE_HEADING.fullmatch(re.sub(r"[\W_]", "", column.heading.casefold()))
        if match and (match["id"] or not any(map(is_number, column.sample()))):
            labels = [label for label in pc.unique(column.cells).to_pylist() if label]
            if len(labels) > 1:
                raise ValueError(
                    f"{column.quote(pc.index(column.cells, labels[1]).as_py())}, and an earlier row has "
                    f"{labels[0]!r}. Pass site={column.heading!r} for a series per site, or, if the rows "
                    "make one series, name its measurements with columns=."
                )
