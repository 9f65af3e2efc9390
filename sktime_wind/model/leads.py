"""What varies smoothly with the lead is held at a few leads, the knots, and interpolated between them."""

import math
from functools import cache
from typing import TypeVar

import numpy as np

Values = TypeVar("Values")  # an array or a tensor
_N_KNOTS = 6


@cache
def knot_leads(horizon: int) -> np.ndarray:
    """Leads from 1 to `horizon`, evenly spaced on a log scale."""
    return np.unique(np.geomspace(1, horizon, _N_KNOTS).round().astype(int))


def thin(values: Values, at_most: int) -> Values:
    """Evenly spaced values, from the first."""
    return values[:: math.ceil(len(values) / at_most)]  # type: ignore[index, arg-type]


def knot_shares(leads: np.ndarray, horizon: int) -> np.ndarray:
    """Each knot's share in each lead, [knot, lead]. A lead past the horizon is the last knot's."""
    knots = np.log(knot_leads(horizon))
    return np.array([np.interp(np.log(leads), knots, knot) for knot in np.eye(len(knots))])
