"""How old the weather run behind each row is, and a warning for a stale one."""

import warnings

import numpy as np
import pandas as pd

from ...data.frames import describe_stamp

LONGEST_DAY = pd.Timedelta(hours=25)  # so a daily run is never stale while it keeps coming


class StaleRunWarning(UserWarning):
    """Some rows hold the forecast of an old weather run, since newer ones are missing.

    Examples
    --------
    >>> import warnings
    >>> from sktime_wind import StaleRunWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", StaleRunWarning)  # refuse to forecast from them instead
    """


def ages_at(
    stamps: np.ndarray, wait: int, issued: np.ndarray, valid: np.ndarray, table: pd.DataFrame
) -> np.ndarray:
    """The age at each stamp of the oldest variable's run; NaN where none reaches past the stamp.

    Times are nanoseconds, and the runs are in order of issue, then validity.
    """
    ages = np.full(len(stamps), np.nan)
    for present in table.notna().to_numpy().T:
        if not present.any():
            continue
        issues, targets = issued[present], valid[present]
        # An older run stands in for one that is cut short, so a run counts only if it reaches as far.
        is_furthest = targets >= np.maximum.accumulate(targets)
        issues, targets = issues[is_furthest], targets[is_furthest]
        newest = np.searchsorted(issues + wait, stamps, side="right") - 1
        reaches = (newest >= 0) & (targets[newest] > stamps)
        ages = np.fmax(ages, np.where(reaches, stamps - issues[newest], np.nan))
    return ages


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
