"""How old the weather run behind each row is, and a warning for a stale one."""

import warnings

import numpy as np
import pandas as pd

from ...data.frames import describe_stamp
from .run_sites import SiteRuns, to_nanoseconds

LONGEST_DAY = pd.Timedelta(hours=25)  # so that a daily run that arrives on time is never stale


class StaleRunWarning(UserWarning):
    """Some rows hold the forecast of an old weather run, since newer ones are missing.

    Examples
    --------
    >>> import warnings
    >>> from sktime_wind import StaleRunWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", StaleRunWarning)  # refuse to forecast from them instead
    """


def run_ages(index: pd.Index, sites: list[SiteRuns], delay_ns: int) -> pd.Series:
    """The age at each row of the oldest variable's run; NaT where none reaches past the row."""
    stamps = to_nanoseconds(index.get_level_values(-1))
    ages = np.full(len(index), np.nan)
    for issued, valid, table, positions in sites:
        for present in filter(np.any, table.notna().to_numpy().T):
            variable_ages = _ages_at(stamps[positions], issued[present], valid[present], delay_ns)
            ages[positions] = np.fmax(ages[positions], variable_ages)
    return pd.Series(pd.to_timedelta(ages, unit="ns"), index, name="run_age")


def _ages_at(stamps: np.ndarray, issued: np.ndarray, valid: np.ndarray, delay_ns: int) -> np.ndarray:
    # An older run stands in for one that is cut short, so a run counts only if it reaches as far.
    is_furthest = valid >= np.maximum.accumulate(valid)
    issued, valid = issued[is_furthest], valid[is_furthest]
    newest = np.searchsorted(issued + delay_ns, stamps, side="right") - 1
    reaches = (newest >= 0) & (valid[newest] > stamps)
    return np.where(reaches, stamps - issued[newest], np.nan)


def warn_of_stale_runs(ages: pd.Series, max_age: pd.Timedelta) -> None:
    """Say how many rows rest on a run older than `max_age`, and how old the oldest is."""
    if len(stale := ages[ages > max_age]):
        warnings.warn(
            f"{len(stale):,} of {len(ages):,} rows hold a weather run more than {_hours(max_age)} old. At "
            f"{describe_stamp(stale.idxmax())} it is {_hours(stale.max())} old. Fetch the newer runs, or "
            "raise max_age. run_age gives the age at each row.",
            StaleRunWarning,
            stacklevel=3,
        )


def _hours(duration: pd.Timedelta) -> str:
    return f"{duration / pd.Timedelta(hours=1):.4g} hours"
