"""Arrays of forecasts as the frames of a result."""

import numpy as np
import pandas as pd

from ..data.frames import describe_stamp
from .site_index import number_sites, times_of


def label_forecasts(
    y: pd.Series,
    cutoffs: np.ndarray,
    leads: np.ndarray,
    mean: np.ndarray,
    quantiles: np.ndarray | None,
    alpha: list[float] | None,
    wanted: np.ndarray | bool,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None, pd.Index]:
    """The forecasts, actuals and quantiles of the usable cutoffs, and the labels of the others."""
    n_sites = len(number_sites(y.index)[1])
    shape = len(cutoffs), n_sites, len(leads)
    wanted = np.broadcast_to(wanted, shape)
    is_used = wanted.any(axis=(0, 1))

    def by_site(values: np.ndarray) -> np.ndarray:
        """[cutoff, site, lead, k] as [site and cutoff, lead that is used, k]."""
        values = values.reshape(*shape, -1).swapaxes(0, 1).reshape(n_sites * len(cutoffs), len(leads), -1)
        return values if is_used.all() else values[:, is_used]

    wanted = by_site(wanted)
    outputs = [
        np.where(wanted, by_site(values), np.nan) for values in (mean, quantiles) if values is not None
    ]
    rows, stamps = _rows_of_each_site(y, cutoffs), label_cutoffs(y, cutoffs)
    usable = _usable(outputs, wanted, stamps)

    kept, columns, levels = stamps[usable], pd.Index(leads[is_used], name="lead"), None
    forecasts = pd.DataFrame(outputs[0][usable, :, 0], kept, columns, dtype=float)
    observed = y.to_numpy()[rows[usable, None] + leads[is_used]]
    actuals = pd.DataFrame(np.where(wanted[usable, :, 0], observed, np.nan), kept, columns)
    if quantiles is not None:
        labels = pd.MultiIndex.from_product([alpha, columns], names=["alpha", "lead"])
        levels = pd.DataFrame(outputs[1][usable].swapaxes(1, 2).reshape(len(kept), -1), kept, labels, float)
    return forecasts, actuals, levels, stamps[~usable]


def label_cutoffs(y: pd.Series, cutoffs: np.ndarray) -> pd.Index:
    """The index of a result's frames, if every site were forecast from each of these rows."""
    stamps = y.index[_rows_of_each_site(y, cutoffs)].set_names([*y.index.names[:-1], "cutoff"])
    return stamps.remove_unused_levels() if stamps.nlevels > 1 else stamps


def _rows_of_each_site(y: pd.Series, cutoffs: np.ndarray) -> np.ndarray:
    n_sites = len(number_sites(y.index)[1])
    return (np.arange(n_sites)[:, None] * (len(y) // n_sites) + cutoffs).ravel()


def _usable(outputs: list[np.ndarray], wanted: np.ndarray, stamps: pd.Index) -> np.ndarray:
    """Which forecasts have every value that is wanted of them."""
    usable = np.asarray(wanted.any(axis=(1, 2)))
    for values in outputs:
        if (infinite := np.isinf(values).any(axis=(1, 2))).any():
            origin = describe_stamp(stamps[infinite][0])
            raise ValueError(f"The forecast from {origin} is infinite: the model diverged.")
        usable &= ~(np.isnan(values) & wanted).any(axis=(1, 2))
    if not usable.any():
        cutoffs = times_of(stamps)
        raise ValueError(
            f"None of the {len(cutoffs):,} cutoffs from {cutoffs[0]} has a usable forecast. "
            "Check that X covers the test rows."
        )
    return usable
