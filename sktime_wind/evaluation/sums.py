"""What is read from a frame of scenarios path by path: a portfolio's power, energy, and ramps."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_choice, check_integer, check_real
from ..data.frames import describe_site
from ..data.sites import capacity_of
from ..market.intervals import hours_in_step, step_length
from ..market.steps import grid_of, to_step
from . import formulas, path_formulas
from .paths import Paths


def total_paths(paths: pd.DataFrame) -> pd.DataFrame:
    """The scenarios of a portfolio's power: the sum of its sites', path by path.

    Parameters
    ----------
    paths : pd.DataFrame
        What `predict_scenarios` returned. A hierarchy's totals are not counted again.

    Returns
    -------
    pd.DataFrame
        On time, with a column for each path.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind.evaluation import total_paths
    >>> east, west = pd.DataFrame([[10.0, 20.0]]), pd.DataFrame([[5.0, 1.0]])
    >>> total_paths(pd.concat({"east": east, "west": west})).to_numpy().tolist()
    [[15.0, 21.0]]
    """
    return Paths.of(paths).total().frame()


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
    drawn = Paths.of(paths) if by_site else Paths.of(paths).total()
    grid, times = grid_of(drawn.times, freq), drawn.times
    if block is None:
        rows = grid.rows(times)
        if len(absent := np.setdiff1d(np.arange(rows[0], rows[-1]), rows)):
            raise ValueError(
                f"paths has no row for {grid.stamp(absent[0])}. Forecast every lead of the block."
            )
        energy = hours_in_step(grid) * drawn.values.sum(axis=1, keepdims=True)
        return drawn._replace(times=times[-1:] if stamps == "end" else times[:1], values=energy).frame()
    step = step_length(grid)
    starts = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    energy = drawn._replace(times=starts, values=hours_in_step(grid) * drawn.values).frame()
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
    check_real("threshold", threshold, 0, 1, strict=True)
    check_integer("window", window, 1)
    check_choice("by_site", by_site, (True, False))
    drawn = Paths.of(paths)
    ratings = _ratings(capacity, drawn.sites)
    if not by_site:
        drawn, ratings = drawn.total(), ratings.sum(keepdims=True)
    starts, ends = formulas.ramp_windows(grid_of(drawn.times, freq).rows(drawn.times), window)
    if not len(ends):
        raise ValueError(f"No two leads of these paths are window={window} steps apart. Shorten it.")
    change = (drawn.values[:, ends] - drawn.values[:, starts]) / ratings[:, None, None]
    rise, fall = path_formulas.ramp_shares(change, threshold)
    shares = np.stack([rise, fall, rise + fall], axis=-1)
    return Paths(drawn.sites, drawn.times[ends], pd.Index(["rise", "fall", "ramp"]), shares).frame()


def _ratings(capacity: Any, sites: pd.Index) -> np.ndarray:
    capacity, ratings = capacity.to_dict() if isinstance(capacity, pd.Series) else capacity, []
    for site in sites.tolist():
        ratings.append(capacity_of(capacity, site))
        check_real(f"capacity{describe_site(site)}", ratings[-1], 0, strict=True)
    return np.array(ratings, float)
