"""Between the user's units and the backend's standardised ones, physical limits included."""

from typing import Any, TypedDict

import numpy as np

from ..backend.quantiles import Bounds, interpolate, widen
from ..backend.scaling import Scaling, learn_scaling, restore_sustained, standardise
from ..backend.windows import Table
from .columns import Roles, place, run_layout

_DEAD_BAND = 0.01  # of power's standard deviation


class Units(TypedDict):
    """What one series' training rows say of its units. With a capacity column, power is a share of it."""

    scaling: Scaling
    floor: float  # always in the user's units
    lowest: float
    peak: float
    ceiling: float
    has_zeros: bool


def power_of(values: np.ndarray, roles: Roles) -> np.ndarray:
    """Power as the network learns it; rows with no capacity available say nothing of the wind."""
    if not roles["capacity"]:
        return values[:, 0]
    available = values[:, place(roles, roles["capacity"])[0]]
    if (available < 0).any():
        raise ValueError(
            f"The capacity column {roles['capacity'][0]!r} has negative values. Use 0 for an outage."
        )
    return values[:, 0] / np.where(available > 0, available, np.nan)


def variables_of(values: np.ndarray, roles: Roles, site: Any = None) -> list[np.ndarray]:
    """The values of each variable that gets a scale of its own; a run's leads share one."""
    columns = [*roles["measured"], *roles["ahead"]]
    variables = [power_of(values, roles), *values.T[1 : 1 + len(columns)]]
    layout = run_layout(roles)
    for number in range(len(roles["run_variables"])):
        variables.append(values[:, [column for column, _, variable in layout if variable == number]].ravel())
    names = ["y", *(f"Column {name!r} of X" for name in (*columns, *roles["run_variables"]))]
    for name, variable in zip(names, variables, strict=True):
        if np.isnan(variable).all():
            where = "" if site is None else f" of site {site!r}"
            raise ValueError(
                f"{name} has no usable value in the training rows{where}. Drop it, or check its stamps."
            )
    return variables


def learn_units(values: np.ndarray, roles: Roles, capacity: float | str | None, site: Any = None) -> Units:
    """Learn from the training rows [row, column] of one series."""
    variables = variables_of(values, roles, site)
    ceiling = 1.0 if isinstance(capacity, str) else capacity
    scaling = learn_scaling(variables, ceiling)
    plausible = (variables[0] >= scaling["low"][0]) & (variables[0] <= scaling["high"][0])
    power = variables[0][plausible]
    peak = float(np.quantile(np.abs(power), 0.995)) or 1.0
    if ceiling is not None and np.quantile(power, 0.9) > 10 * ceiling:
        raise ValueError(f"Power is often over 10 times capacity={capacity!r}. Give both in the same unit.")
    return Units(
        scaling=scaling,
        floor=min(0.0, float(values[plausible, 0].min())),
        lowest=min(0.0, float(power.min())),
        peak=peak if ceiling is None else float(ceiling),
        ceiling=np.inf if ceiling is None else float(ceiling),
        has_zeros=bool((power == 0).any()),
    )


def make_table(
    values: np.ndarray, roles: Roles, units: Units, horizon: int, time_of_day: np.ndarray
) -> Table:
    """Standardise one series' [row, column]."""
    scaling, power = units["scaling"], power_of(values, roles)
    first_ahead = 1 + len(roles["measured"])
    first_run = first_ahead + len(roles["ahead"])
    # A storm's forecast is extreme but no fault, so weather is clipped where a measurement is dropped.
    ahead = standardise(values[:, first_ahead:first_run], scaling, slice(first_ahead, first_run), clip=True)
    measured = standardise(np.column_stack([power, values[:, 1:first_ahead]]), scaling, slice(first_ahead))
    targets = measured[:, :1].copy()
    restore_sustained(measured[:, 0], power, scaling)
    runs = np.full((len(values), horizon, len(roles["run_variables"])), np.nan)
    for column, lead, variable in run_layout(roles):
        if lead <= horizon:
            runs[:, lead - 1, variable] = values[:, column]
    runs = standardise(runs, scaling, slice(first_run, None), clip=True)
    return Table(targets, np.hstack([measured, ahead]), ahead[:, None], runs[:, :, None], time_of_day)


def standard_bounds(sites: list[Units]) -> Bounds:
    """The limits in standardised units, each shaped [site, 1]."""
    rows = []
    for units in sites:
        centre, scale = units["scaling"]["centre"][0], units["scaling"]["scale"][0]
        limits = (np.array([units["lowest"], units["ceiling"], 0]) - centre) / scale
        rows.append([*limits, _DEAD_BAND * units["has_zeros"]])
    return Bounds(*np.array(rows).T[..., None])


def to_power(
    outputs: np.ndarray, units: Units, available: np.ndarray, spread: float, alpha: list[float] | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean and the quantiles in the user's units, from outputs [..., output].

    `available` is the capacity column's value for each forecast, [..., 1], or [..., 0] without one.
    """
    centre, scale = units["scaling"]["centre"][0], units["scaling"]["scale"][0]
    bounds = Bounds(units["lowest"], units["ceiling"], 0.0, _DEAD_BAND * scale * units["has_zeros"])
    power = centre + scale * outputs.astype(np.float64)
    forecasts = np.clip(power[..., :1], bounds.low, bounds.high)
    if alpha is not None:
        quantiles = bounds.hold(interpolate(widen(power[..., 1:], spread), alpha))
        forecasts = np.concatenate([forecasts, quantiles], -1)
    if available.shape[-1]:
        forecasts = np.maximum(forecasts * available, units["floor"])
    return forecasts[..., 0], None if alpha is None else forecasts[..., 1:]
