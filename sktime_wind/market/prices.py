"""What an imbalance costs, and what is known of that at the gate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..checks import check_choice, check_real, to_duration
from ..data.frames import check_unique, to_numbers
from ..data.stretches import finest_spacings, own_steps
from ..data.timegrid import TimeGrid
from .intervals import DAY, STAMPS, as_instants, hours_in_step

_NAMES = ("day_ahead", "surplus", "shortfall")
_AVERAGING_PERIOD = 28 * DAY  # of settled prices, to estimate tomorrow's


class Penalties(NamedTuple):
    """What an hour of imbalance loses against a perfect bid: for each unit over the bid, and under it."""

    surplus: np.ndarray
    shortfall: np.ndarray
    impact: float = 0.0  # times the squared imbalance
    bands: Sequence[tuple[np.ndarray, float, float]] = ()  # an imbalance, and what each side adds beyond it

    def cost(self, bid: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """The money lost in an hour of this imbalance."""
        excess = actual - bid
        linear = (
            over * np.maximum(excess - edge, 0) + under * np.maximum(-excess - edge, 0)
            for edge, over, under in self._slopes
        )
        return sum(linear, self.impact * excess**2)

    def marginal_cost(
        self, bid: np.ndarray, cdf: Callable[[np.ndarray], np.ndarray], mean: np.ndarray
    ) -> np.ndarray:
        """What a further unit of bid adds to the expected cost, for power of this distribution."""
        linear = (
            under * cdf(bid - edge) - over * (1 - cdf(bid + edge)) for edge, over, under in self._slopes
        )
        return sum(linear, 2 * self.impact * (bid - mean))

    @property
    def _slopes(self) -> tuple[tuple[Any, Any, Any], ...]:
        return ((0.0, self.surplus, self.shortfall), *self.bands)


@dataclass(frozen=True, eq=False)
class Prices:
    """The prices that settle a bid, each a number or a Series at y's step or a longer one.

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
    impact : float, default=0
        Takes off this times the square of each period's imbalance in energy, as HEFTCom2024 did with 0.07.
    bands : mapping, optional
        Charges for large imbalances, as ``{0.15: 5, 0.25: 10}``: a further 5 for each unit beyond 15% of
        capacity, and 10 in all for each beyond 25%. A pair gives those for a surplus and for a shortfall.
    stamps : {"start", "end"}, default="start"
        Which end of its period a price's stamp marks, as in y. It matters for a longer step than y's.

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
    impact: float = 0.0
    bands: Mapping[float, float | tuple[float, float]] | None = None
    stamps: str = "start"

    def __post_init__(self) -> None:
        for name in _NAMES:
            _check_price(name, getattr(self, name))
        check_choice("known_ahead", self.known_ahead, (True, False))
        check_choice("stamps", self.stamps, STAMPS)
        check_real("impact", self.impact, 0)
        if any(min(over, under) < 0 for _, over, under in self._band_steps):
            raise ValueError("The charges in bands must not be negative, nor fall as the imbalance grows.")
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

    def shaped(self, penalties: Penalties, hours: float | None, capacity: Any) -> Penalties:
        """The penalties with the impact and the bands, for periods of these hours and for this capacity."""
        if self.impact and hours is None:
            raise ValueError("impact needs the length of a period. Pass the forecaster's cutoff, or a freq.")
        if self.bands and (capacity is None or np.isnan(capacity).all()):
            raise ValueError("bands are shares of capacity, which is not known. Pass capacity=.")
        bands = [(share * np.nan_to_num(capacity), over, under) for share, over, under in self._band_steps]
        return penalties._replace(impact=self.impact * (hours or 0), bands=bands)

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
        stamps = pd.concat(self._series, axis=1, sort=True).index
        _check_time_zones("The prices", stamps, cutoffs)
        held = [self._held(price, stamps) for price in self._series.values()]
        is_whole = ~np.isnan([values for values, _ in held]).any(0)
        # A whole step is added to a price's stamp, which is safe whichever end of its period that marks.
        ends = np.maximum.accumulate(np.max([ends for _, ends in held], 0)[is_whole])
        stamps = stamps[is_whole]
        published = pd.DatetimeIndex(ends) + to_duration("delay", self.delay)
        known_at = pd.DatetimeIndex(_nanoseconds(cutoffs))
        n_known = published.searchsorted(known_at, side="right")
        if not n_known.all():
            raise ValueError(
                f"No price had been published by the cutoff {cutoffs[n_known == 0][0]}. Pass earlier prices."
            )
        if (is_stale := known_at - published[n_known - 1] > _AVERAGING_PERIOD).any():
            raise ValueError(
                f"The last prices before the cutoff {cutoffs[is_stale][0]} are over {_AVERAGING_PERIOD.days} "
                "days old. Pass newer ones."
            )
        penalties = pd.DataFrame(np.column_stack(self.settled(stamps)[:2]), published)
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

    def hours_of(self, index: pd.Index) -> float | None:
        """The longest step that holds a few stamps of y, after `check_step`. One alone needs a freq."""
        times = index.unique(-1) if index.nlevels > 1 else index
        if not isinstance(times, pd.DatetimeIndex):
            return hours_in_step(TimeGrid.infer(times))
        spacing = np.gcd.reduce(np.diff(_nanoseconds(times)))
        if (step := to_offset(pd.Timedelta(spacing)) if spacing else times.freq) is None:
            return None
        self.check_step(grid := TimeGrid(times.min(), step))
        return hours_in_step(grid)

    @property
    def _series(self) -> dict[str, pd.Series]:
        return {name: price for name in _NAMES if isinstance(price := getattr(self, name), pd.Series)}

    def _at(self, name: str, times: pd.Index) -> np.ndarray:
        price = getattr(self, name)
        if not isinstance(price, pd.Series):
            return np.full(len(times), float(price))
        _check_time_zones(f"The {name} prices", price.index, times)
        values = self._held(price, times)[0]
        if np.isnan(values).any():
            raise ValueError(f"There is no {name} price for {times[np.isnan(values)].min()}. Fill it in.")
        return values

    def _held(self, price: pd.Series, times: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The price of the period that holds each time, or NaN; and its stamp plus its step, in ns."""
        if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
            return price.reindex(times).to_numpy(float, na_value=np.nan), np.zeros(len(times), np.int64)
        sign = 1 if self.stamps == "start" else -1  # with time reversed, an end is a start
        price = price.sort_index(ascending=sign > 0)
        stamps, wanted = (sign * _nanoseconds(own) for own in (price.index, times))
        steps = own_steps(stamps, finest_spacings([stamps])) if len(stamps) > 1 else np.ones(1, np.int64)
        places = (np.searchsorted(stamps, wanted, side="right") - 1).clip(0)
        is_held = (wanted >= stamps[places]) & (wanted < (stamps + steps)[places])
        values = np.where(is_held, price.to_numpy(float, na_value=np.nan)[places], np.nan)
        return values, (sign * stamps + steps)[places]

    @property
    def _band_steps(self) -> list[tuple[float, float, float]]:
        """Each band's share of capacity, and what it adds to the charges of the band before."""
        shares = sorted(self.bands or ())
        for share in shares:
            check_real("A share in bands", share, 0, 1)
        charges = np.reshape([np.broadcast_to(self.bands[own], 2) for own in shares if self.bands], (-1, 2))
        return list(zip(shares, *np.diff(charges, axis=0, prepend=0).T, strict=True))


def check_prices(prices: Any, grid: TimeGrid | None = None) -> None:
    """Require a `Prices`, and given the grid of y, one that is stamped as y is."""
    if not isinstance(prices, Prices):
        kind = type(prices).__name__
        raise TypeError(f"prices must be a Prices(day_ahead, surplus, shortfall), not {kind}.")
    if grid is not None:
        prices.check_step(grid)


def _check_price(name: str, price: Any) -> None:
    if isinstance(price, pd.Series) and price.index.nlevels == 1 and price.notna().any():
        check_unique(price.index)
        to_numbers(price.to_frame(name), [name])
    elif not (isinstance(price, Real) and math.isfinite(price)):
        raise TypeError(f"{name} must be a number, or a Series of prices on time alone.")


def _check_time_zones(subject: str, stamps: pd.Index, wanted: pd.Index) -> None:
    if (getattr(stamps, "tz", None) is None) != (getattr(wanted, "tz", None) is None):
        raise ValueError(f"{subject} and the power must both have a time zone, or neither. Use tz_localize.")


def _nanoseconds(times: pd.Index) -> np.ndarray:
    return as_instants(times).as_unit("ns").asi8
