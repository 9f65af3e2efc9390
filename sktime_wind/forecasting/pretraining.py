"""What passes between a fleet that networks are pretrained on, and a farm that starts from them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ..data import stamps, tally
from ..data.frames import describe_site, naming_site, split_sites
from ..data.layout import Layout
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.screen import Screen, tally_of
from ..data.sites import Capacity
from ..data.stretches import check_one_step
from ..data.timegrid import TimeGrid, rows_per_day
from ..data.triage import report_left_out, triage
from ..data.winds import WIND_UNIT, in_another_unit
from ..training.job import Pretrained

_FEWEST_ROWS = 4


def each_farm(
    y: pd.DataFrame, X: pd.DataFrame | None, roles: Roles, capacity: Capacity
) -> Iterator[tuple[Panel, Screen]]:
    """A screened panel for each site and column of y, less those that cannot be learned from.

    Farms need not share their dates.
    """
    check_one_step(Layout(columns=tuple(y.columns) if y.shape[1] > 1 else ()).power(y))
    power, weather = split_sites(y), {} if X is None else split_sites(X)
    step, errors = TimeGrid.infer(max(power.values(), key=len).index).step, {}
    for (site, frame), column in product(power.items(), range(y.shape[1])):
        try:
            own, grid = stamps.for_training(pd.concat({site: frame.iloc[:, [column]]}))
            if X is not None and site not in weather:
                raise ValueError("X has no rows for it.")
            panel = Panel.from_frames(
                own.droplevel(list(range(own.index.nlevels - 1))),
                weather.get(site),
                roles,
                TimeGrid(grid.origin, step),
            )
            if roles.n_weather and np.isnan(panel.select([*roles.ahead, *roles.runs])).all():
                raise ValueError("It has no weather forecast.")
            history, screened, _ = triage(replace(panel, sites=(site,)), capacity)
        except ValueError as error:
            errors[site, column] = error
        else:
            yield screened.panel, history.screen
    if len(errors) == len(power) * y.shape[1]:
        with naming_site(site):
            raise errors[site, column]
    report_left_out({site: str(error) for (site, _), error in errors.items()})


def in_its_units(start: Pretrained | None, panel: Panel) -> Panel:
    """A farm's weather is scaled as the fleet's was, so a site's speeds in another unit cannot be read."""
    if start is None:
        return panel
    winds = tuple(wind for wind in start.winds if wind.column in panel.roles.columns)
    is_false = np.array([in_another_unit(winds, panel, site) for site in range(len(panel.sites))])
    if is_false.any((1, 2)).all():
        column = panel.roles.columns[is_false[0].any(0).argmax() - 1]
        raise ValueError(
            f"No weather explains the speeds in the column {column!r}{describe_site(panel.sites[0])}, so "
            "they must be in another unit, such as km/h for m/s. Convert it to that of pretrain."
        )
    is_false = is_false.any(1, keepdims=True) & ~np.isnan(panel.values)
    tally.report(tally_of(panel, is_false, WIND_UNIT))
    return replace(panel, values=np.where(is_false, np.nan, panel.values))


def leads_within(start: Pretrained, panel: Panel, leads: np.ndarray | None) -> np.ndarray:
    """The leads to train for. Refuses columns, a step or leads that do not suit the pretrained weights."""
    pretrained, roles = start.networks.configuration, panel.roles
    fleet = (start.derivation or pretrained).roles
    if (roles.measured, roles.ahead, roles.runs) != (fleet.measured, fleet.ahead, fleet.runs):
        raise ValueError(
            f"The weights were pretrained on the columns {list(fleet.columns)} with known_future "
            f"{list(fleet.ahead)}, but these are {list(roles.columns)} with {list(roles.ahead)}."
        )
    variables = start.derivation.variables if start.derivation else ()
    if roles.capacity != fleet.capacity and any(variable.formula == "share" for variable in variables):
        raise ValueError(
            f"The weights were pretrained on a forecast of power as a share of {fleet.capacity[0]!r}. "
            "Pass that column as capacity here too."
        )
    if rows_per_day(panel.grid.step) != pretrained.rows_per_day:
        raise ValueError(
            f"The weights were pretrained at a step of {pretrained.step}, but y has a step of "
            f"{panel.grid.step}. Resample one to the other."
        )
    if leads is None:
        leads = roles.run_leads if roles.runs else np.arange(1, pretrained.horizon + 1)
        leads = leads[leads <= pretrained.horizon]
    if leads.max() > pretrained.horizon:
        raise ValueError(
            f"fh asks for lead {leads.max()}, but the weights were pretrained for leads up to "
            f"{pretrained.horizon}. Pass the longest horizon that you need as fh to pretrain."
        )
    if (n_rows := panel.n_measured.max()) < _FEWEST_ROWS:
        raise ValueError(
            f"A pretrained forecaster needs {_FEWEST_ROWS} rows of measured power, but y has {n_rows}."
        )
    return leads
