"""Training power that is wrong as a whole: its sign, its unit, or the capacity that is given for it."""

import numpy as np

from .lookalikes import is_small
from .meter import Meter
from .panel import Panel
from .ranges import OVERLOAD
from .timegrid import rows_in_a_day

FAR_ABOVE = 20.0  # times the size of a site
_EVIDENCE = 48  # different readings, which no handful of codes gives


def check_sign(site: Panel, power: np.ndarray) -> None:
    """Refuse power that is metered as negative, throughout or in part. An idle draw has no calms."""
    calm, size = np.nanquantile(np.abs(power), [0.1, 0.95])
    is_large = np.abs(power) > 0.2 * size
    is_negative = is_large & (power < 0)
    n_turns = np.count_nonzero(np.diff(np.sign(power[is_large])))
    # A mode or a detrended series changes sign with nearly every swell.
    keeps_its_sign = 20 * n_turns < np.count_nonzero(np.diff(is_large))
    is_measured = len(np.unique(power[is_negative])) >= _EVIDENCE and keeps_its_sign and calm < 0.2 * size
    if is_measured and Meter.learn(np.abs(power), 0, rows_in_a_day(site.grid.step)).knows_unit:
        first = site.grid.stamp(site.first_row + int(is_negative.argmax()))
        raise ValueError(
            f"{'Part of y' if n_turns else 'y'} is metered as negative, first at {first}. "
            "Generation must be positive: multiply y by -1."
        )


def check_one_unit(site: Panel, is_false: np.ndarray, size: float) -> None:
    """Refuse power in two units, if it is not plain which is meant. A short stretch in another is a gap."""
    times = np.flatnonzero(site.power[0] > 0)
    readings = site.power[0, times]
    is_false = is_false[times]
    is_odd = is_false & (is_small(readings, size) | (readings > FAR_ABOVE * size))
    if len(np.unique(readings[is_odd])) >= _EVIDENCE and (is_odd.mean() > 0.2 or is_false[-_EVIDENCE:].all()):
        change = site.grid.stamp(site.first_row + times[np.diff(is_false).argmax() + 1])
        raise ValueError(f"Near {change} y turns to another unit, such as kW for MW. Convert it to one unit.")


def check_capacity(power: np.ndarray, meter: Meter, capacity: float, name: str) -> None:
    """Refuse a capacity that is not the farm's. `meter` is of power alone; `name` is as the user gave it."""
    is_above = (power > OVERLOAD * capacity) & (power <= 1.5 * meter.peak)
    if meter.peak > OVERLOAD * capacity and is_above.sum() > 0.01 * np.count_nonzero(~np.isnan(power)):
        finding = f"y often reaches {meter.peak:.4g}, above"
    elif meter.is_settled and any(0.9 < capacity / meter.peak / unit < 1.6 for unit in (1e3, 1e6)):
        finding = f"y never passes {meter.peak:.4g}, far below"
    else:
        return
    raise ValueError(
        f"{finding} {name}. Give the farm's true capacity, in y's unit. "
        "If it came from y.attrs, note that pandas keeps those when y is rescaled."
    )
