"""Values of a log that cannot be forecasts of y: error codes, and power in another unit."""

import numpy as np
import pandas as pd

from ..data.frames import describe_site
from ..data.lookalikes import KILO
from ..data.panel import Panel
from ..data.ranges import ABSURD, is_usual_code, within
from ..data.sites import Capacity, rating_of
from ..data.tally import IMPOSSIBLE, Fault, report
from ..market.intervals import step_length

# How many times a site's size a bad forecast can be. A short y may have seen only a calm.
_REACH_OF_CAPACITY, _REACH_OF_PEAK, _REACH_OF_EARLY_PEAK = 4, 10, 100
_TIME_TO_PEAK = pd.Timedelta(days=14)
_TIME_TO_TELL_SHARES = pd.Timedelta(days=7)  # a true forecast can miss a few days by as much
_FEWEST_VALUES = 6  # different ones in a row, which neither spikes nor codes give


def without_impossible(
    entries: pd.DataFrame, values: np.ndarray, panel: Panel, capacity: Capacity
) -> pd.DataFrame:
    """The entries whose `values` [row, output] can be forecasts of the screened panel. Reports the rest."""
    ratings = np.array([rating_of(capacity, site) or 0 for site in panel.sites], float)
    lows, peaks = np.nanmin(panel.power, 1, initial=0), np.nanmax(panel.power, 1, initial=0)
    is_long = panel.n_measured * step_length(panel.grid) >= _TIME_TO_PEAK
    # A site that has drawn about as much as it has given stood still, which says nothing of its size.
    sizes = np.select([ratings > 0, peaks > -4 * lows], [ratings, peaks], np.inf)
    reaches = np.select([ratings > 0, is_long], [_REACH_OF_CAPACITY, _REACH_OF_PEAK], _REACH_OF_EARLY_PEAK)
    sure_sizes = np.where((ratings > 0) | is_long, sizes, np.inf)
    _refuse_shares_of_capacity(entries, values[entries["row"], 0], panel, sure_sizes)
    is_kept = np.ones(len(entries), bool)
    for site, own in entries.sort_values(["issued", "target"]).groupby("site"):
        name = panel.sites[site]
        power = panel.power[site]
        forecasts = values[own["row"]]
        stamps, size, reach = panel.times[own["target"]], sizes[site], reaches[site]
        plausible = 2 * lows[site], 1.1 * (ratings[site] or peaks[site])
        is_code = is_usual_code(forecasts) & ~within(forecasts, plausible)
        is_code |= np.abs(forecasts) >= ABSURD
        is_wrong = is_code | (forecasts > reach * size) | (forecasts < -size)
        mean = np.where(is_code.any(1) | (forecasts[:, 0] == 0), np.nan, forecasts[:, 0])
        highest = np.fmax.reduce(np.where(is_code, np.nan, forecasts), axis=1)
        is_large = highest > reach * size
        is_small = _in_a_larger_unit(mean, own["issued"].to_numpy(), power, own["target"].to_numpy(), size)
        is_told = ~np.isnan(mean)
        for is_other, is_refused, remedy in (
            (is_large, _long_runs(is_large, highest), "Divide"),
            (is_small, np.zeros_like(is_small), "Multiply"),
        ):
            if is_other[is_told].sum() > is_told.sum() / 2:
                is_refused = is_other & is_told
            if is_refused.any():
                first = is_refused.argmax()
                raise ValueError(
                    f"From {stamps[first]}{describe_site(name)}, where it is {highest[first]:.4g}, log is in "
                    f"another unit than y, whose size is {size:.4g}. {remedy} those forecasts by 1000 if one "
                    "is in kW and the other in MW. If y only stood still, pass its capacity."
                )
        if (is_out := is_wrong.any(1) | is_small).any():
            found = pd.Series(forecasts[is_out, is_wrong[is_out].argmax(1)], stamps[is_out])
            report({Fault(name, "log", IMPOSSIBLE): found})
            is_kept[own.index[is_out]] = False
    return entries[is_kept]


def _refuse_shares_of_capacity(
    entries: pd.DataFrame, mean: np.ndarray, panel: Panel, sizes: np.ndarray
) -> None:
    """Refuse a log that tops out as shares or percentages do, and is far nearer to y if it is read so."""
    size, actual = sizes[entries["site"]], panel.power[entries["site"], entries["target"]]
    is_telling = np.isfinite(size + actual) & ~is_usual_code(mean) & (np.abs(mean) < ABSURD)
    if entries["target"][is_telling].nunique() * step_length(panel.grid) < _TIME_TO_TELL_SHARES:
        return
    mean, size, actual = mean[is_telling], size[is_telling], actual[is_telling]
    if 0.5 < np.quantile(mean / size, 0.99) < 1.5:  # it reaches about as high as the sites do
        return
    for whole, unit in ((1, "a share"), (100, "a percentage")):
        given, in_kilo, in_unit = (np.abs(mean * factor - actual).sum() for factor in (1, KILO, size / whole))
        is_nearer = in_unit < min(0.75 * given, in_kilo)
        if is_nearer and 0.3 * whole < np.quantile(mean, 0.99) < 1.1 * whole:
            raise ValueError(
                f"log seems to be in another unit than y: {unit} of capacity. Convert it to y's unit. "
                "If y was held far below its capacity throughout, pass that capacity."
            )


def _in_a_larger_unit(
    mean: np.ndarray, issued: np.ndarray, power: np.ndarray, targets: np.ndarray, size: float
) -> np.ndarray:
    """Whole issues that are next to nothing, and nearer to what happened if MW is read for kW."""
    is_tiny = ~(pd.Series(np.abs(mean)).groupby(issued).transform("max").to_numpy() > 2 * size / KILO)
    actual = power[targets]
    errors = pd.DataFrame({"given": np.abs(mean - actual), "scaled": np.abs(KILO * mean - actual)})
    totals = errors[is_tiny].groupby(np.cumsum(~is_tiny)[is_tiny]).transform("sum").reindex(errors.index)
    # Persistence repeats the idle readings of a stop that has ended.
    is_long = is_tiny.all() | _long_runs(is_tiny, np.where(np.isin(mean, power), np.nan, mean))
    return is_long & (totals["scaled"] < 0.9 * totals["given"]).to_numpy()


def _long_runs(is_marked: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which of the marked rows lie in a run of them that holds many different values."""
    runs = pd.Series(values).where(is_marked).groupby(np.cumsum(~is_marked))
    return is_marked & (runs.transform("nunique").to_numpy() >= _FEWEST_VALUES)
