"""The turbine or site that each row belongs to."""

import re

import numpy as np
import pandas as pd

from ...data.names import normalise
from .numbers import is_number
from .table import distinct, refuse, sample

_SITE = "turbine|turb|wtg|wec|wea|site|farm|park|plant|asset|station|zone|area|region|anlage|location"


def read_sites(cells: pd.DataFrame) -> tuple[pd.MultiIndex | None, np.ndarray]:
    """The sites in order, with one level for each column, and each row's position among them."""
    if cells.columns.empty:
        return None, np.zeros(len(cells), np.int64)
    groups = pd.DataFrame({heading: read_labels(cells[heading]) for heading in cells}).groupby(list(cells))
    return pd.MultiIndex.from_frame(groups.size().index.to_frame()), groups.ngroup().to_numpy()


def read_labels(column: pd.Series, kind: str = "site") -> pd.Index:
    """Each row's label. Of those that differ only in case, spaces or a last dot, the commonest is kept."""
    cells, codes = distinct(column)
    refuse(cells, cells == "", f"so it belongs to no {kind}. Correct the row.")
    written = cells.str.normalize("NFC").to_numpy()
    rarest_first = written[np.argsort(-np.bincount(codes), kind="stable")[::-1]]
    commonest = {_plain(label): label for label in rarest_first}
    labels = [commonest[_plain(label)] for label in written]
    are_numbers = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", label) for label in labels)
    return pd.Index(list(map(int, labels)) if are_numbers else labels)[codes]


def _plain(label: str) -> str:
    return normalise(label.rstrip("."))


def is_site_column(column: pd.Series) -> bool:
    """Whether a column's heading says that it tells turbines or sites apart."""
    heading = re.sub(r"[\W_]", "", column.name.casefold())
    match = re.fullmatch(rf"(?:wind)?(?:{_SITE})(id|name|no|nr|number|code)?", heading)
    return bool(match and (match[1] or not any(map(is_number, sample(column)))))


def refuse_unnamed_sites(cells: pd.DataFrame) -> None:
    """Refuse several sites without `site=`. If their stamps differ, they would be read as one series."""
    for column in filter(is_site_column, (cells[heading] for heading in cells)):
        labels = column[column != ""].drop_duplicates()
        remedy = f"Pass site={column.name!r}, or, if the rows make one series, name its values in columns=."
        refuse(labels, pd.factorize(labels.map(_plain))[0] > 0, f"a second site. {remedy}")
