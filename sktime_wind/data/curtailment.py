"""What power under a limit says of the power that was possible."""

import numpy as np

from .frames import describe_site
from .panel import Panel
from .ranges import find_peak, is_usual_code, without_codes

TOLERANCE = 0.02  # of the peak: power this near its limit is held by it
FAR_ABOVE = 0.1  # of the peak
_FEWEST_ROWS = 10  # that show a limit to be in another unit
MOST_IGNORED = 0.2  # the share of limits that power may lie far above, as while it ramps down
OTHER_UNIT = 20  # times the peak


def censoring(power: np.ndarray, limit: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """The level above which each reading [site, time] says nothing, or NaN. It is the reading, if held."""
    nearly = limit - TOLERANCE * peak[:, None]
    level = np.where(power >= nearly, power, nearly)
    return np.where(limit < (1 - TOLERANCE) * peak[:, None], level, np.nan)


def likely_power(power: np.ndarray, level: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Power with each held reading put halfway to the peak, as a network's first guess of the past."""
    return np.where(power >= level, np.maximum(power, (power + peak[:, None]) / 2), power)


def check_limits(panel: Panel) -> None:
    """Refuse a limit column that cannot be in y's unit."""
    for name in panel.roles.limit:
        for site, power, limit in zip(panel.sites, panel.power, panel.select([name])[..., 0], strict=True):
            both = ~(np.isnan(power + limit) | is_usual_code(power) | is_usual_code(limit))
            if both.sum() < _FEWEST_ROWS:
                continue
            peak = find_peak(without_codes(power), widest_gap=2)
            first = panel.grid.stamp(panel.first_row + int(both.argmax()))
            is_ignored = (power[both] > limit[both] + FAR_ABOVE * peak).mean() > MOST_IGNORED
            is_out_of_reach = limit[both].min() > OTHER_UNIT * peak > 0 and len(np.unique(limit[both])) > 3
            if is_ignored or is_out_of_reach:
                raise ValueError(
                    f"From {first}{describe_site(site)}, the limit column {name!r} lies far "
                    f"{'below' if is_ignored else 'above'} power. Give it in y's unit, with NaN, not 0, "
                    "where there is no limit."
                )
