"""What power under a limit says of the power that was possible."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .frames import describe_site
from .meter import Meter
from .panel import Panel
from .ranges import find_peak, is_usual_code, without_codes
from .tally import Problem, report_one, subject_of
from .timegrid import rows_in_a_day

TOLERANCE = 0.02  # of the peak: power this near its limit is held by it
FAR_ABOVE = 0.1  # of the peak
_FEWEST_ROWS = 10  # that show a limit to be in another unit
MOST_IGNORED = 0.2  # the share of limits that power may lie far above, as while it ramps down
OTHER_UNIT = 20  # times the peak
_HELD = Problem(
    "X ends under a limit, which is held for the later leads",
    "Pass their rows, with NaN where there is none.",
    sets_aside=False,
)


def censoring(power: np.ndarray, limit: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """The level above which each reading [site, time] says nothing, or NaN. It is the reading, if held."""
    nearly = limit - TOLERANCE * peak[:, None]
    level = np.where(power >= nearly, power, nearly)
    return np.where(limit < (1 - TOLERANCE) * peak[:, None], level, np.nan)


def likely_power(power: np.ndarray, level: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Power with each held reading put halfway to the peak, as a network's first guess of the past."""
    return np.where(power >= level, np.maximum(power, (power + peak[:, None]) / 2), power)


def with_limits_held(
    panel: Panel, X: pd.DataFrame | None, cutoff: int, last_asked: int | None = None
) -> Panel:
    """The panel with each limit that is in force where X ends held from there on. Only NaN lifts one."""
    if X is None or not panel.roles.limit:
        return panel
    (name,), values = panel.roles.limit, panel.values.copy()
    limits = values[..., panel.roles.places([name])[0]]
    rows = pd.Series(panel.grid.rows(X.index), X.index)
    ends = rows.groupby(X.index.droplevel(-1)).max() if panel.is_fleet else {None: rows.max()}
    for site, own in zip(panel.sites, limits, strict=True):
        end = int(np.fmax(ends.get(site, cutoff), cutoff))
        if panel.first_row <= end < panel.last_row and not np.isnan(held := own[end - panel.first_row]):
            own[end - panel.first_row :] = held
            if last_asked is not None and end < last_asked:
                report_one(site, subject_of(name), _HELD, panel.grid.stamps(np.arange(end, last_asked) + 1))
    return replace(panel, values=values)


def check_limits(panel: Panel) -> None:
    """Refuse a limit column that cannot be in y's unit."""
    day = rows_in_a_day(panel.grid.step)
    for name in panel.roles.limit:
        for site, power, limit in zip(panel.sites, panel.power, panel.select([name])[..., 0], strict=True):
            both = ~(np.isnan(power + limit) | is_usual_code(power) | is_usual_code(limit))
            if both.sum() < _FEWEST_ROWS:
                continue
            peak = find_peak(without_codes(power), widest_gap=2)
            first = panel.grid.stamp(panel.first_row + int(both.argmax()))
            is_ignored = (power[both] > limit[both] + FAR_ABOVE * peak).mean() > MOST_IGNORED
            is_too_high = limit[both].min() > OTHER_UNIT * peak and len(np.unique(limit[both])) > 3
            # A calm or an outage can lie any way below a true limit.
            if is_ignored or (is_too_high and Meter.learn(power, 0, day).knows_unit):
                raise ValueError(
                    f"From {first}{describe_site(site)}, the limit column {name!r} lies far "
                    f"{'below' if is_ignored else 'above'} power. Give it in y's unit, with NaN, not 0, "
                    "where there is no limit."
                )
