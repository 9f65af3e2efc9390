"""What an imbalance costs, and what is known of that at the gate."""

import math
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..checks import check_choice, to_duration
from ..data.frames import check_unique, to_numbers
from ..data.timegrid import TimeGrid
from .intervals import DAY, step_length

_NAMES = ("day_ahead", "surplus", "shortfall")
_AVERAGING_PERIOD = 28 * DAY  # of settled prices, to estimate tomorrow's


class Penalties(NamedTuple):
    """What each unit of energy over the bid, and under it, loses against a perfect bid."""

    surplus: np.ndarray
    shortfall: np.ndarray

    def cost(self, bid: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """The money lost in an hour of this imbalance."""
        return self.surplus * np.maximum(actual - bid, 0) + self.shortfall * np.maximum(bid - actual, 0)


@dataclass(frozen=True, eq=False)
class Prices:
    """The prices that settle a bid, each a number or a Series stamped as y is.

    They are for a unit of power over an hour: per MWh, if y is in MW. Prices that vary may choose a bid
    only if `delay` or `known_ahead` says when they are known.

    Parameters
    ----------
    day_ahead : float or pd.Series
        Paid for the bid.
    surplus : float or pd.Series
        Paid for energy above the bid.
    shortfall : float or pd.Series
        Charged for energy below it. With a single imbalance price, pass it as `surplus` too.
    delay : str or timedelta, optional
        For settled prices: the time from a period's end until they are published. A bid is then chosen by
        their mean over the last 28 days that had been published at its cutoff.
    known_ahead : bool, default=False
        For a tariff or a forecast of prices, whose every value was known at the gate before it.

    Examples
    --------
    >>> from sktime_wind.market import Prices
    >>> Prices(day_ahead=50, surplus=40, shortfall=80).is_constant
    True
    """

    day_ahead: float | pd.Series
    surplus: float | pd.Series
    shortfall: float | pd.Series
    _: KW_ONLY
    delay: str | timedelta | None = None
    known_ahead: bool = False

    def __post_init__(self) -> None:
        for name in _NAMES:
            _check_price(name, getattr(self, name))
        check_choice("known_ahead", self.known_ahead, (True, False))
        if self.delay is not None:
            to_duration("delay", self.delay)
            if self.known_ahead:
                raise ValueError("Prices are either settled after a delay or known ahead. Pass only one.")
        if self.is_constant and self.surplus > self.shortfall:
            raise ValueError(
                f"surplus={self.surplus} is above shortfall={self.shortfall}, so any error would earn money. "
                "They are the prices paid for energy above the bid, and charged for energy below it."
            )

    @property
    def is_constant(self) -> bool:
        """Whether all three are numbers."""
        return not self._series

    def settled(self, times: pd.Index) -> Penalties:
        """The penalties at these stamps. Refuses a stamp that has no price."""
        day_ahead, surplus, shortfall = (self._at(name, times) for name in _NAMES)
        return Penalties(day_ahead - surplus, shortfall - day_ahead)

    def expected(self, times: pd.Index, cutoffs: pd.Index | None) -> Penalties:
        """The penalties at these stamps, as far as they could be told at each one's cutoff."""
        if self.is_constant or self.known_ahead:
            return self.settled(times)
        if self.delay is None:
            raise ValueError(
                "Settled prices are not known at the gate, so they cannot choose a bid. Say how late they "
                "are published, as in Prices(..., delay='1D'), to bid on their recent mean. For a tariff "
                "or a forecast of prices, pass known_ahead=True."
            )
        if cutoffs is None:
            raise TypeError("Pass the forecaster's cutoff as cutoff=, to tell which prices were published.")
        stamps = pd.concat(self._series, axis=1, join="inner").dropna().index.sort_values()
        _check_time_zones("The prices", stamps, cutoffs)
        # A whole step is added, which is safe whichever end of a period its stamp marks.
        published = _instants(stamps) + step_length(TimeGrid.infer(stamps)) + to_duration("delay", self.delay)
        n_known = published.searchsorted(_instants(cutoffs), side="right")
        if not n_known.all():
            raise ValueError(
                f"No price had been published by the cutoff {cutoffs[n_known == 0][0]}. Pass earlier prices."
            )
        penalties = pd.DataFrame(np.column_stack(self.settled(stamps)), published)
        means = penalties.rolling(_AVERAGING_PERIOD).mean()
        return Penalties(*means.to_numpy()[n_known - 1].T)

    def check_step(self, grid: TimeGrid) -> None:
        """Refuse prices between the stamps of y, of which only one in each row would count."""
        for name, price in self._series.items():
            try:
                grid.rows(price.index)
            except ValueError as error:
                raise ValueError(
                    f"The {name} prices must be stamped as y is; to_step converts them. {error}"
                ) from error

    def check_stamps(self, index: pd.Index) -> None:
        """`check_step` for a few stamps of y, at the longest step that holds them. One alone needs a freq."""
        times = index.unique(-1) if index.nlevels > 1 else index
        if self.is_constant or not isinstance(times, pd.DatetimeIndex):
            return
        spacing = np.gcd.reduce(np.diff(_instants(times).asi8))
        if (step := to_offset(pd.Timedelta(spacing)) if spacing else times.freq) is not None:
            self.check_step(TimeGrid(times.min(), step))

    @property
    def _series(self) -> dict[str, pd.Series]:
        return {name: price for name in _NAMES if isinstance(price := getattr(self, name), pd.Series)}

    def _at(self, name: str, times: pd.Index) -> np.ndarray:
        price = getattr(self, name)
        if not isinstance(price, pd.Series):
            return np.full(len(times), float(price))
        _check_time_zones(f"The {name} prices", price.index, times)
        values = price.reindex(times).to_numpy(float, na_value=np.nan)
        if np.isnan(values).any():
            raise ValueError(
                f"There is no {name} price for {times[np.isnan(values)].min()}. Fill it in, or if the "
                "prices have a longer step than y, convert them with to_step."
            )
        return values


def check_prices(prices: Any, index: pd.Index | None = None) -> None:
    """Require a `Prices`, and given the index of y, one that is stamped as y is."""
    if not isinstance(prices, Prices):
        kind = type(prices).__name__
        raise TypeError(f"prices must be a Prices(day_ahead, surplus, shortfall), not {kind}.")
    if index is not None:
        prices.check_step(TimeGrid.infer(index))


def _check_price(name: str, price: Any) -> None:
    if isinstance(price, pd.Series) and price.index.nlevels == 1 and price.notna().any():
        check_unique(price.index)
        to_numbers(price.to_frame(name), [name])
    elif not (isinstance(price, Real) and math.isfinite(price)):
        raise TypeError(f"{name} must be a number, or a Series of prices on time alone.")


def _check_time_zones(subject: str, stamps: pd.Index, wanted: pd.Index) -> None:
    if (getattr(stamps, "tz", None) is None) != (getattr(wanted, "tz", None) is None):
        raise ValueError(f"{subject} and the power must both have a time zone, or neither. Use tz_localize.")


def _instants(index: pd.Index) -> pd.DatetimeIndex:
    return (index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index).as_unit("ns")
