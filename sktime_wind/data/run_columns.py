"""Names of the columns that hold a weather run as it was known: one per variable and lead."""

import re
from collections.abc import Hashable

_RUN_COLUMN = re.compile(r"(.+)\[t\+(\d+)\]", re.DOTALL)


def run_column(variable: Hashable, lead: int) -> str:
    """Name of the column whose row t forecasts `variable` at `lead` steps after t."""
    return f"{variable}[t+{lead}]"


def parse_run_column(column: Hashable) -> tuple[str, int] | None:
    """The variable and lead of a run column, or None for any other column."""
    match = _RUN_COLUMN.fullmatch(column) if isinstance(column, str) else None
    return (match[1], int(match[2])) if match else None
