"""What is read from a frame of scenarios path by path: a portfolio's power, energy, and ramps."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_choice
from ..data.frames import check_unique, describe_stamp, to_numbers
from ..data.panel import index_of
from ..data.sites import find_totals
from ..market.intervals import as_instants, hours_in_step, step_length
from ..market.steps import grid_of, to_step
from .capacities import capacity_by_site
from .indexes import sites_of, split_by_site, times_of
from .scores import formulas, path_formulas


def total_paths(paths: pd.DataFrame) -> pd.DataFrame:
    """The scenarios of a portfolio's power, on time: the sum of its sites', path by path.

    `paths` is what `predict_scenarios` returned. A hierarchy's totals are not counted again.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import total_paths
    >>> east, west = pd.DataFrame([[10.0, 20.0]]), pd.DataFrame([[5.0, 1.0]])
    >>> total_paths(pd.concat({"east": east, "west": west})).to_numpy().tolist()
    [[15.0, 21.0]]
    """
    paths = site_paths(paths)
    return pd.DataFrame(split_by_site(paths, paths.index).sum(axis=0), times_of(paths.index), paths.columns)


def block_energy(
    paths: pd.DataFrame,
    block: str | timedelta | None = None,
    *,
    by_site: bool = False,
    stamps: str = "start",
    freq: str | timedelta | None = None,
) -> pd.DataFrame:
    """Each path's energy over a block of leads: MWh, if power is in MW.

    Parameters
    ----------
    paths : pd.DataFrame
        What `predict_scenarios` returned, or some of its rows. A hierarchy's totals are not counted again.
    block : str or timedelta, optional
        Blocks such as "4h" or "1D", counted from midnight as by `to_step`. Those that the leads do not
        fill are left out. By default all the leads are one block, and none between them may be absent.
    by_site : bool, default=False
        Whether to give each site's energy, in place of the portfolio's.
    stamps : {"start", "end"}, default="start"
        Which end of its interval a stamp marks, in `paths` and in the result.
    freq : str or timedelta, optional
        The step of y, if the leads do not show it. Without dates, a step counts as an hour.

    Returns
    -------
    pd.DataFrame
        A row for each block, or each (site, block), and a column for each path.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import block_energy
    >>> paths = pd.DataFrame([[10.0, 40], [30, 80]], pd.date_range("2024-01-01", periods=2, freq="30min"))
    >>> block_energy(paths).to_numpy().tolist()
    [[20.0, 60.0]]
    """
    check_choice("by_site", by_site, (True, False))
    check_choice("stamps", stamps, ("start", "end"))
    paths = site_paths(paths) if by_site else total_paths(paths)
    times = times_of(paths.index)
    grid = grid_of(times, freq)
    if block is None:
        rows = grid.rows(times)
        if len(absent := np.setdiff1d(np.arange(rows[0], rows[-1]), rows)):
            stamp = grid.stamp(absent[0])
            raise ValueError(f"paths has no row for {stamp}. Forecast every lead of the block.")
        energy = hours_in_step(grid) * split_by_site(paths, paths.index).sum(axis=1)
        block_stamp = times[-1:] if stamps == "end" else times[:1]
        return pd.DataFrame(energy, _at_times(paths.index, block_stamp), paths.columns)
    step = step_length(grid)
    energy = hours_in_step(grid) * paths.set_axis(_at_times(paths.index, as_instants(times)))
    blocks = to_step(energy, block, stamps=stamps, min_share=1, energies=energy.columns, freq=step).dropna()
    if blocks.empty:
        raise ValueError(
            f"The leads from {times[0]} to {times[-1]} fill no block of {block!r}, counted from midnight. "
            "Forecast more leads, or leave out block to sum these."
        )
    return blocks


def ramp_probability(
    paths: pd.DataFrame,
    capacity: float | Mapping[Any, float],
    threshold: float = formulas.RAMP_THRESHOLD,
    window: int = formulas.RAMP_WINDOW,
    *,
    by_site: bool = False,
    freq: str | timedelta | None = None,
) -> pd.DataFrame:
    """The share of paths with a ramp, in each window of the leads.

    Parameters
    ----------
    paths : pd.DataFrame
        What `predict_scenarios` returned. A hierarchy's totals are not counted again.
    capacity : float or mapping by site
        Each site's rated power, as for a forecaster. The portfolio's is their sum.
    threshold : float, default=0.2
        The smallest change that is a ramp, as a share of capacity.
    window : int, default=4
        Steps that the change is taken over.
    by_site : bool, default=False
        Whether to give each site's ramps, in place of the portfolio's.
    freq : str or timedelta, optional
        The step of y, if the leads do not show it.

    Returns
    -------
    pd.DataFrame
        On the time, or (site, time), at which a window ends. The columns are rise, fall, and ramp for either.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import ramp_probability
    >>> paths = pd.DataFrame([[50.0, 50, 50, 50], [80, 75, 55, 20]])
    >>> ramp_probability(paths, capacity=100, window=1)
       rise  fall  ramp
    1   0.5  0.25  0.75
    """
    formulas.check_ramp(threshold, window)
    check_choice("by_site", by_site, (True, False))
    paths = site_paths(paths)
    rated = capacity_by_site(capacity, sites := sites_of(paths.index))
    if unrated := [site for site in sites if site not in rated]:
        raise ValueError(f"capacity has no value for the site {unrated[0]!r}. Pass it with every site.")
    ratings = np.array(list(rated.values()))
    if not by_site:
        paths, ratings = total_paths(paths), ratings.sum(keepdims=True)
    times = times_of(paths.index)
    rows = grid_of(times, freq).rows(times)
    if not np.isin(rows - window, rows).any():
        raise ValueError(f"No two leads of these paths are window={window} steps apart. Shorten it.")
    change = formulas.changes(split_by_site(paths, paths.index), rows, window) / ratings[:, None, None]
    rise, fall = map(np.ravel, path_formulas.ramp_shares(change, threshold))
    return pd.DataFrame({"rise": rise, "fall": fall, "ramp": rise + fall}, paths.index).dropna()


def site_paths(paths: Any) -> pd.DataFrame:
    """Scenarios on time or (site, time), without a hierarchy's totals. A gap would shrink a sum."""
    check_scenarios(paths)
    check_unique(paths.index)
    if paths.columns.nlevels > 1:
        paths = paths.rename_axis(columns=["site", paths.columns.names[-1]])
        paths = paths.stack(level=0, future_stack=True).swaplevel()
    labels = sites_of(paths.index)
    totals = find_totals(labels)
    sites = [site for site in labels if site not in totals]
    index = index_of(sites, times_of(paths.index), paths.index.names)
    values = to_numbers(paths.reindex(index))
    if (has_gap := np.isnan(values).any(axis=1)).any():
        raise ValueError(
            f"paths has no value for {describe_stamp(index[has_gap][0])}. Drop that site, or that time at "
            "every site."
        )
    return pd.DataFrame(values, index, paths.columns)


def check_scenarios(paths: Any) -> None:
    """Require a frame with rows, and with numbered columns."""
    is_frame = isinstance(paths, pd.DataFrame) and not paths.empty and paths.columns.nlevels <= 2
    if not (is_frame and paths.columns.get_level_values(-1).inferred_type == "integer"):
        raise TypeError(
            "paths must be what predict_scenarios returned: a frame with rows, and a numbered column for "
            "each path. Quantiles will not do, since they do not add up."
        )


def _at_times(index: pd.Index, times: pd.Index) -> pd.Index:
    return index_of(sites_of(index), times, index.names)
