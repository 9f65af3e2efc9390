"""An ensemble's members as a mean and a spread."""

import re

import numpy as np
import pandas as pd

from ...data.quantities import ANGLES, pairs_of, quantity, rename_kind, turn


def _with_speeds(members: pd.DataFrame) -> pd.DataFrame:
    """Add each member's speed. The speed of the mean components is too low, as opposed winds cancel."""
    # CF calls the components on a projected grid x_wind and y_wind.
    aliased = members.rename(columns=lambda name: re.sub("^x_wind", "u", re.sub("^y_wind", "v", name)))
    speeds = {}
    for u, v in pairs_of(aliased.columns, ("u", "v")):
        if (speed := rename_kind(u, "u", "speed")) not in members:
            speeds[speed] = np.hypot(aliased[u], aliased[v])
    return members.assign(**speeds)


def summarise_ensemble(members: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """The mean and the standard deviation of the rows that share `levels`; of directions, on the circle."""
    members = _with_speeds(members)
    groups = members.groupby(level=levels)
    means = groups.mean()
    spreads = groups.std(ddof=0)
    group_of_row = groups.ngroup().to_numpy()
    for name in (name for name in members if quantity(name).kind in ANGLES):
        radians = np.radians(members[name])
        east, north = (part(radians).groupby(group_of_row).mean().to_numpy() for part in (np.sin, np.cos))
        means[name] = np.degrees(np.arctan2(east, north)) % 360
        turns = turn(means[name].to_numpy()[group_of_row], members[name])
        spreads[name] = np.sqrt(pd.Series(turns**2).groupby(group_of_row).mean().to_numpy())
    return pd.concat([means, spreads.add_suffix("_std")], axis=1)
